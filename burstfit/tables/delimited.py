"""Delimited text as a sheet. The first lines settle the dialect, and Arrow parses the rest."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from burstfit.errors import InputError
from burstfit.reporting import counted, note
from burstfit.tables.head import commented_header, find_header, find_separator, split, usual_width
from burstfit.tables.names import listing, quote
from burstfit.tables.numerals import MISSING_MARKS, is_number_or_missing
from burstfit.tables.sheet import Column, Origin, Sheet, Values

_HEAD_LINES = 40
_LINE = re.compile(r"[^\n]+")
# `#3` is a cell's name and `#N/A` a spreadsheet's error; neither starts a comment.
_COMMENT = r'"?#(?!\d|N/A|NAME\?|REF!|DIV/0!|VALUE!|NUM!)[^\n]*'
_NO_DATA = re.compile(rf'\n(?:{_COMMENT}|```[a-z]*|[ \t,;"]+)(?=\n)')


def decode(data: bytes, source: str) -> str:
    """Text with `\\n` line ends."""
    if data.isascii():  # Importing bs4 takes longer than reading a transcriptome.
        text = data.decode()
    else:
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", text[:2000])) > 2 + len(text[:2000]) // 50:
        raise InputError(f"{source} is not a table in a known format. Save it as CSV, TSV, Parquet, xlsx or h5ad.")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def text_sheet(text: str, source: str, separator: str | None = None, line_word: str = "line") -> Sheet:
    """`line_word` is what messages call a line."""
    # Lines without data are emptied, not removed, so that line numbers hold.
    clean = _NO_DATA.sub("\n", f"\n{text}\n")
    head = [line for line in islice(_LINE.finditer(clean), _HEAD_LINES) if not re.match('"?sep=', line[0])]
    if not head:
        raise InputError(f"{source} is empty. Check the step that wrote it.")
    separator = separator or find_separator([line[0] for line in head])
    try:
        rows = [split(line[0], separator) for line in head]
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table ({error}). Check its quotation marks.") from None
    width = usual_width(rows)
    first, header = find_header(rows, width)
    if first == len(rows):
        raise InputError(f"{source} has no rows of data below {quote(head[-1][0])}. Check the step that wrote it.")
    if titles := [line[0].strip(separator) for line in head[: first - (header is not None)]]:
        note(f"{source}: skipped {counted(len(titles), line_word)} above the table: {listing(titles, 2)}.")
    above = clean.count("\n", 0, head[first].start()) - 1
    if header is None and above:
        header = commented_header(text.split("\n", above)[above - 1], separator, width)
    names = header or [str(number + 1) for number in range(width)]
    body = _Body(clean[head[first].start() :], source, separator, len(names), above, line_word)
    if not text.endswith("\n"):
        body.refuse_cut_end()
    origin = Origin(source, body.place, separator, body.verbatim)
    columns = [Column(names[j], j, values, origin) for j, values in enumerate(body.parse())]
    kept = [column for column in columns if (header and column.name) or column.stored.null_count < len(column)]
    return Sheet(source, kept or columns[:1], header is not None)


class _Body:
    """The lines of data, which `above` other lines precede."""

    def __init__(self, text: str, source: str, separator: str, width: int, above: int, line_word: str) -> None:
        if separator == " ":
            text = re.sub(r'("[^"\n]*")|(?m:^ +| +$)|( ) +', r"\1\2", text.replace("\t", " "))
        elif f'{separator} "' in text[:100_000]:
            text = re.sub(rf'([{separator}]) +"', r'\1"', text)
        self.text, self.source, self.separator, self.width = text, source, separator, width
        self.above, self.line_word = above, line_word

    def _line_at(self, offset: int) -> str:
        return f"{self.line_word} {self.above + self.text.count('\n', 0, offset) + 1:,}"

    def _fault(self, offset: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self._line_at(offset)}: {problem}")

    def _records(self) -> Iterator[re.Match[str]]:
        """The rows. A quoted field may hold line ends."""
        quoted = rf'(?:(?<![^\n{self.separator}])"(?:[^"]|"")*+"|[^\n])++'
        return re.finditer(quoted if '"' in self.text else _LINE, self.text)

    def place(self, row: int) -> str:
        return self._line_at(next(islice(self._records(), row, None)).start())

    def refuse_cut_end(self) -> None:
        """For text without a final line end: refuse it if it stops just after a separator, as no other line does."""
        end = self.separator + "\n"
        if self.text.endswith(end) and self.text.count(end) == 1 and self.text.count("\n") > 5:
            problem = "the last value is absent, so the file looks cut short. Copy it again, or write NA there."
            raise self._fault(len(self.text) - 1, problem)

    def parse(self) -> list[Values]:
        if '"' in self.text and self.text.count('"') % 2:
            self._refuse_open_quote()
        # Unless commas part the fields, `1.000` may be a thousand. With no decimal mark to go by, Arrow leaves such
        # columns as text, for `parse_numbers` to judge.
        is_doubtful = self.separator == ";" or (self.separator != "," and re.search(r"\.000\s", self.text))
        decimal = "\x01" if is_doubtful else "."
        try:
            # Told the types, Arrow works through small blocks and lets each go, which halves its time and memory.
            return self._read(self.text, decimal, self._first_types(decimal), self.width << 12).columns
        except pa.ArrowInvalid:
            return self._parse_irregular(decimal)

    def _first_types(self, decimal: str) -> dict[str, pa.DataType]:
        """The columns' types, going by the first rows."""
        *_, last = islice(self._records(), _HEAD_LINES)
        schema = self._read(self.text[: last.end()], decimal).schema
        usual = pa.float64() if 2 * schema.types.count(pa.float64()) > self.width else pa.int32()
        types = {pa.null(): usual, pa.int64(): pa.int32(), pa.float64(): pa.float64()}
        return {field.name: types.get(field.type, pa.string()) for field in schema}

    def _parse_irregular(self, decimal: str) -> list[Values]:
        """For columns that change their type further down, and lines of uneven length."""
        with suppress(pa.ArrowInvalid):
            return self._read(self.text, decimal).columns
        try:
            self.text = "".join(self._evened())
            return self._read(self.text, decimal).columns
        except (pa.ArrowInvalid, csv.Error) as error:
            problem = f"cannot be read as a table ({quote(str(error))}). Check its quotation marks."
            raise InputError(f"{self.source} {problem}") from None

    def verbatim(self, position: int) -> Values:
        return self._read(self.text, ".", {str(position): pa.string()})[0]

    def _read(
        self, text: str, decimal: str, types: dict[str, pa.DataType] | None = None, block: int = 1 << 26
    ) -> pa.Table:
        """The columns of `types`, or all of them with types inferred. `block` is the bytes parsed at a time."""
        names = [str(position) for position in range(self.width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(text.encode(errors="replace")),
            pyarrow.csv.ReadOptions(
                use_threads=False, block_size=min(max(block, 1 << 18), 1 << 26), column_names=names
            ),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values='"' in text),
            pyarrow.csv.ConvertOptions(
                null_values=MISSING_MARKS, decimal_point=decimal, column_types=types, include_columns=list(types or ())
            ),
        )

    def _refuse_open_quote(self) -> None:
        """A field that opens a quotation and never closes it would swallow the lines after it."""
        opened = re.compile(rf'(?<![^\n{self.separator}])"(?:[^"\n]|"")*+\n')
        if match := opened.search(self.text):
            raise self._fault(match.start(), "a quotation mark is never closed. Close or remove it.")

    def _evened(self) -> Iterator[str]:
        """The text, with surplus empty fields trimmed and ragged columns padded. Other uneven lines are refused."""
        first = split(self.text[: self.text.index("\n")], self.separator)
        is_ragged = all(map(is_number_or_missing, first)) and self.text.endswith("\n\n")
        done, narrowest = 0, self.width
        for record in self._records():
            line = record[0]
            fields = split(line.replace("\n", " "), self.separator)
            if len(fields) > self.width and not "".join(fields[self.width :]).strip():
                line = line.rsplit(self.separator, len(fields) - self.width)[0]
            elif is_ragged and len(fields) <= narrowest:
                narrowest = len(fields)
                line += self.separator * (self.width - narrowest)
            elif len(fields) != self.width or narrowest < self.width:
                is_cut = len(fields) < self.width and not self.text[record.end() :].strip()
                remedy = "The file looks cut short: copy it again, or remove the line" if is_cut else "Correct the line"
                problem = f"{quote(line)} has {counted(len(fields), 'field')} where the table has {narrowest:,}"
                raise self._fault(record.start(), f"{problem}. {remedy}.")
            yield self.text[done : record.start()] + line
            done = record.end()
        yield "\n"
