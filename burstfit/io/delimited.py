"""Delimited text as a sheet. The first lines settle the dialect, and Arrow parses the rest."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from burstfit.errors import InputError
from burstfit.io.dialect import commented_header, find_header, find_separator, split, usual_width
from burstfit.io.numerals import MISSING_MARKS, is_number_or_missing
from burstfit.io.sheet import Column, Origin, Sheet, Values
from burstfit.messages import counted, note
from burstfit.quoting import listing, quote

_HEAD_LINES = 40
_LARGEST_BLOCK = 1 << 26
_LINE = re.compile(rb"[^\n]+")
# Comments, and rows with nothing in them. `#3` is a cell's name, and `#N/A` a spreadsheet's error.
_NO_DATA = rb'(?:"?#(?!\d|N/A|NAME\?|REF!|DIV/0!|VALUE!|NUM!)[^\n]*|"?sep=.[^\n]*|```[a-z]*|[ \t,;"]+)(?![^\n])'


def as_utf8(data: bytes, source: str) -> bytes:
    """Text as UTF-8 with `\\n` line ends. It stays bytes, since each copy of a large table takes time."""
    if not data.isascii():
        from bs4.dammit import UnicodeDammit

        text = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""
        data = text.encode(errors="replace")
    if len(re.findall(rb"[\x00-\x08\x0e-\x1a]", data[:2000])) > 2 + len(data[:2000]) // 50:
        raise InputError(f"{source} is not a table in a known format. Save it as CSV, TSV, Parquet, xlsx or h5ad.")
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def text_sheet(text: bytes, source: str, separator: str | None = None, line_word: str = "line") -> Sheet:
    """`text` is as `as_utf8` gives it, and `line_word` is what messages call a line."""
    clean = re.sub(rb"\n" + _NO_DATA, b"\n", text)  # Emptied, not removed, so that line numbers hold.
    head = [line for line in islice(_LINE.finditer(clean), _HEAD_LINES) if not re.match(_NO_DATA, line[0])]
    lines = [line[0].decode() for line in head]
    if not lines:
        raise InputError(f"{source} is empty. Check the step that wrote it.")
    separator = separator or find_separator(lines)
    try:
        rows = [split(line, separator) for line in lines]
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table ({error}). Check its quotation marks.") from None
    width = usual_width(rows)
    first, header = find_header(rows, width)
    if first == len(rows):
        raise InputError(f"{source} has no rows of data below {quote(lines[-1])}. Check the step that wrote it.")
    if titles := [line.strip(separator) for line in lines[: first - (header is not None)]]:
        note(f"{source}: skipped {counted(len(titles), line_word)} above the table: {listing(titles, 2)}.")
    start = head[first].start()
    if header is None and (above := clean.count(b"\n", 0, start)):
        header = commented_header(text.split(b"\n", above)[above - 1].decode(), separator, width)
    names = header or [str(number + 1) for number in range(width)]
    body = _Body(clean, start, source, separator, len(names), line_word)
    origin = Origin(source, body.place, separator, body.verbatim)
    columns = [Column(names[j], j, values, origin) for j, values in enumerate(body.parse())]
    kept = [column for column in columns if (header and column.name) or column.stored.null_count < len(column)]
    return Sheet(source, kept or columns[:1], header is not None)


class _Body:
    """The rows of data, which begin at the byte `start`."""

    def __init__(self, text: bytes, start: int, source: str, separator: str, width: int, line_word: str) -> None:
        self.text, self.start, self.source, self.line_word = text, start, source, line_word
        self.separator, self.mark, self.width = separator, separator.encode(), width
        self.is_aligned = False
        if separator == " ":
            aligned = text[start:].replace(b"\t", b" ")
            self.is_aligned = bool(re.search(rb"(?m)^ |  \S", aligned))
            self.text = text[:start] + re.sub(rb'("[^"\n]*")|(?m:^ +| +$)|( ) +', rb"\1\2", aligned)
        elif self.mark + b' "' in text[start : start + 100_000]:
            self.text = text[:start] + re.sub(rb'([%b]) +"' % self.mark, rb'\1"', text[start:])
        # Unless commas part the fields, `1.000` may be a thousand. With no decimal mark to go by, Arrow leaves such
        # columns as text, for `parse_numbers` to judge.
        is_doubtful = separator == ";" or (separator != "," and re.search(rb"\.000(?!\d)", text))
        self.decimal = "\x01" if is_doubtful else "."

    def parse(self) -> list[Values]:
        self._refuse_cut_end()
        self._refuse_open_quote()
        try:
            # Told the types, Arrow works through small blocks and lets each go, which saves time and memory.
            return self._read(self._first_types(), block=(1 << 18) + (self.width << 12)).columns
        except pa.ArrowInvalid:
            return self._parse_irregular()

    def verbatim(self, position: int) -> Values:
        return self._read({str(position): pa.string()})[0]

    def place(self, row: int) -> str:
        return self._line_at(next(islice(self._records(), row, None)).start())

    def _line_at(self, offset: int) -> str:
        return f"{self.line_word} {self.text.count(b'\n', 0, offset) + 1:,}"

    def _fault(self, offset: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self._line_at(offset)}: {problem}")

    def _records(self) -> Iterator[re.Match[bytes]]:
        """The rows. A quoted field may hold line ends."""
        quoted = rb'(?:(?<![^\n%b])"(?:[^"]|"")*+"|[^\n])++' % self.mark
        return (re.compile(quoted) if b'"' in self.text else _LINE).finditer(self.text, self.start)

    def _read(
        self, types: dict[str, pa.DataType] | None = None, stop: int | None = None, block: int = _LARGEST_BLOCK
    ) -> pa.Table:
        """The columns of `types`, or all of them with types inferred. `block` is the bytes parsed at a time."""
        names = [str(position) for position in range(self.width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self.text)[self.start : stop]),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=min(block, _LARGEST_BLOCK), column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in self.text),
            pyarrow.csv.ConvertOptions(
                null_values=MISSING_MARKS, decimal_point=self.decimal, column_types=types, include_columns=types
            ),
        )

    def _first_types(self) -> dict[str, pa.DataType]:
        """The columns' types, going by the first rows."""
        *_, last = islice(self._records(), _HEAD_LINES)
        schema = self._read(stop=last.end()).schema
        usual = pa.float64() if 2 * schema.types.count(pa.float64()) > self.width else pa.int32()
        types = {pa.null(): usual, pa.int64(): pa.int32(), pa.float64(): pa.float64()}
        return {field.name: types.get(field.type, pa.string()) for field in schema}

    def _parse_irregular(self) -> list[Values]:
        """For columns that change their type further down, and lines of uneven length."""
        with suppress(pa.ArrowInvalid):
            return self._read().columns
        try:
            self.text = b"".join(self._evened())
            return self._read().columns
        except (pa.ArrowInvalid, csv.Error) as error:
            problem = f"cannot be read as a table ({quote(str(error))}). Check its quotation marks."
            raise InputError(f"{self.source} {problem}") from None

    def _refuse_cut_end(self) -> None:
        """Text that stops just after a separator, as none of its lines does."""
        if self.text.endswith(self.mark) and self.mark + b"\n" not in self.text and self.text.count(b"\n") > 5:
            problem = "the last value is absent, so the file looks cut short. Copy it again, or write NA there."
            raise self._fault(len(self.text), problem)

    def _refuse_open_quote(self) -> None:
        """A field that opens a quotation and never closes it would swallow the lines after it."""
        if b'"' in self.text and self.text.count(b'"', self.start) % 2:
            opened = re.compile(rb'(?<![^\n%b])"(?:[^"\n]|"")*+(?![^\n])' % self.mark)
            if match := opened.search(self.text, self.start):
                raise self._fault(match.start(), "a quotation mark is never closed. Close or remove it.")

    def _evened(self) -> Iterator[bytes]:
        """The text, with surplus empty fields trimmed and ragged columns padded. Other uneven lines are refused."""
        first = self._fields(next(self._records())[0])
        is_ragged = all(map(is_number_or_missing, first)) and self.text.endswith(b"\n")
        done, narrowest = 0, self.width
        for record in self._records():
            line, fields = record[0], self._fields(record[0])
            if len(fields) > self.width and not "".join(fields[self.width :]).strip():
                line = line.rsplit(self.mark, len(fields) - self.width)[0]
            elif is_ragged and self.is_aligned and len(fields) < self.width:
                problem = f"{counted(len(fields), 'value')} for {self.width} columns that are lined up with spaces"
                raise self._fault(record.start(), f"{problem}. Save the table as CSV, or write NA in the gaps.")
            elif is_ragged and len(fields) <= narrowest:
                narrowest = len(fields)
                line += self.mark * (self.width - narrowest)
            elif len(fields) != self.width or narrowest < self.width:
                is_cut = len(fields) < self.width and not self.text[record.end() :].strip()
                remedy = "The file looks cut short: copy it again, or remove the line" if is_cut else "Correct the line"
                problem = f"{quote(line.decode())} has {counted(len(fields), 'field')}, not {narrowest:,}"
                raise self._fault(record.start(), f"{problem}. {remedy}.")
            yield self.text[done : record.start()] + line
            done = record.end()

    def _fields(self, record: bytes) -> list[str]:
        return split(record.decode().replace("\n", " "), self.separator)
