"""Parsing the rows of delimited text with Arrow, and finding the line at fault when that fails."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import pyarrow as pa
import pyarrow.csv

from burstfit.errors import InputError
from burstfit.io.dialect import split_fields
from burstfit.io.numerals import MISSING_MARKS, is_number_or_missing
from burstfit.io.sheet import ArrowValues
from burstfit.messages import counted
from burstfit.quoting import quote

LINE = re.compile(rb"[^\n]+")
SAMPLED_LINES = 40
"""How many of the first lines show the dialect and the columns' types."""

# Arrow parses a block of bytes at a time, at a cost for each column in each block. So wide tables get larger blocks.
_SMALLEST_BLOCK = 1 << 18
_BLOCK_PER_COLUMN = 1 << 12
_LARGEST_BLOCK = 1 << 26

_NO_DECIMAL_MARK = "\x01"
"""A character that no number holds. With it for a decimal mark, Arrow leaves fractions as text."""
_SAMPLED_BYTES = 100_000
"""How far to look for spaces before quotation marks. A program that writes them does so from the start."""
_FEWEST_LINES_FOR_HABIT = 6
"""With fewer lines, it means nothing that only the last one ends in a separator."""


class TextRows:
    """The rows of data in a text. It keeps the lines above them too, so that messages can give true line numbers.

    Args:
        text: The whole file in UTF-8, with comment lines emptied.
        start: The byte at which the data begin.
        source: What messages call the file.
        separator: The mark between fields. A space stands for any run of spaces and tabs.
        width: The number of columns.
        line_word: What messages call a line.
    """

    def __init__(self, text: bytes, start: int, source: str, separator: str, width: int, line_word: str) -> None:
        self.source = source
        self.separator = separator
        self.width = width
        self._start = start
        self._line_word = line_word
        self._separator_byte = separator.encode()
        self._text = text
        self._is_lined_up = False
        if separator == " ":
            self._collapse_spaces()
        elif self._separator_byte + b' "' in text[start : start + _SAMPLED_BYTES]:
            self._drop_spaces_before_quotes()
        # Unless commas part the fields, `1.000` may be a thousand. That is for `numerals.parse_numbers` to judge.
        is_doubtful = separator == ";" or (separator != "," and re.search(rb"\.000(?!\d)", text))
        self._decimal_mark = _NO_DECIMAL_MARK if is_doubtful else "."

    def parse(self) -> list[ArrowValues]:
        """Each column's values: numbers where all of them plainly are, and text otherwise."""
        self._refuse_cut_end()
        self._refuse_open_quote()
        try:
            # Told the types, Arrow works through small blocks and lets each go, which saves time and memory.
            block_size = _SMALLEST_BLOCK + self.width * _BLOCK_PER_COLUMN
            return self._read(self._types_of_first_rows(), block_size=block_size).columns
        except pa.ArrowInvalid:
            return self._parse_irregular()

    def verbatim(self, position: int) -> ArrowValues:
        """The column at this position, parsed again as the text that was written."""
        return self._read({str(position): pa.string()})[0]

    def place(self, row: int) -> str:
        """What a message calls a row of data, such as `line 12`."""
        record = next(islice(self._records(), row, None))
        return self._line_at(record.start())

    def _collapse_spaces(self) -> None:
        """Leave one space between fields and none at the ends of lines, and record whether there were more."""
        rows = self._text[self._start :].replace(b"\t", b" ")
        self._is_lined_up = bool(re.search(rb"(?m)^ |  \S", rows))
        # Quoted text stays, spaces at either end go, and of any other run the first stays.
        rows = re.sub(rb'("[^"\n]*")|(?m:^ +| +$)|( ) +', rb"\1\2", rows)
        self._text = self._text[: self._start] + rows

    def _drop_spaces_before_quotes(self) -> None:
        """Turn `a, "b"` into `a,"b"`, since Arrow sees a quotation only at the very start of a field."""
        rows = re.sub(rb'([%b]) +"' % self._separator_byte, rb'\1"', self._text[self._start :])
        self._text = self._text[: self._start] + rows

    def _read(
        self, types: dict[str, pa.DataType] | None = None, stop: int | None = None, block_size: int = _LARGEST_BLOCK
    ) -> pa.Table:
        """Have Arrow parse the rows up to the byte `stop`, `block_size` bytes at a time.

        The columns are named `0`, `1` and so on. Only those in `types` are read; without it, all are, and Arrow infers
        their types.
        """
        names = [str(position) for position in range(self.width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(self._text)[self._start : stop]),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=min(block_size, _LARGEST_BLOCK), column_names=names),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values=b'"' in self._text),
            pyarrow.csv.ConvertOptions(
                null_values=MISSING_MARKS, decimal_point=self._decimal_mark, column_types=types, include_columns=types
            ),
        )

    def _types_of_first_rows(self) -> dict[str, pa.DataType]:
        """Each column's type, going by the first rows. A column that is empty so far is taken to be like most."""
        *_, last_record = islice(self._records(), SAMPLED_LINES)
        schema = self._read(stop=last_record.end()).schema
        mostly_floats = schema.types.count(pa.float64()) > self.width / 2
        type_to_read = {
            pa.null(): pa.float64() if mostly_floats else pa.int32(),
            pa.int64(): pa.int32(),
            pa.float64(): pa.float64(),
        }
        return {field.name: type_to_read.get(field.type, pa.string()) for field in schema}

    def _parse_irregular(self) -> list[ArrowValues]:
        """The slow way: for columns that change their type further down, and then for lines of uneven length."""
        with suppress(pa.ArrowInvalid):
            return self._read().columns
        try:
            self._text = b"".join(self._evened_text())
            return self._read().columns
        except (pa.ArrowInvalid, csv.Error) as error:
            problem = f"cannot be read as a table ({quote(str(error))}). Check its quotation marks."
            raise InputError(f"{self.source} {problem}") from None

    def _evened_text(self) -> Iterator[bytes]:
        """The text in pieces, with `width` fields in every row.

        Surplus fields are trimmed if they are empty. Columns of numbers may be ragged, with rows that only ever get
        shorter, and those are padded. Any other uneven row is refused.
        """
        first_row = self._fields(next(self._records()))
        may_be_ragged = all(map(is_number_or_missing, first_row)) and self._text.endswith(b"\n")
        narrowest = self.width
        copied_up_to = 0
        for record in self._records():
            line = record[0]
            fields = self._fields(record)
            surplus = fields[self.width :]
            if surplus and not "".join(surplus).strip():
                line = line.rsplit(self._separator_byte, len(surplus))[0]
            elif may_be_ragged and self._is_lined_up and len(fields) < self.width:
                problem = f"{counted(len(fields), 'value')} for {self.width} columns that are lined up with spaces"
                raise self._fault(record.start(), f"{problem}. Save the table as CSV, or write NA in the gaps.")
            elif may_be_ragged and len(fields) <= narrowest:
                narrowest = len(fields)
                line += self._separator_byte * (self.width - narrowest)
            elif len(fields) != self.width or narrowest < self.width:
                raise self._uneven_row(record, found=len(fields), expected=narrowest)
            yield self._text[copied_up_to : record.start()] + line
            copied_up_to = record.end()

    def _uneven_row(self, record: re.Match[bytes], found: int, expected: int) -> InputError:
        """The error for a row with the wrong number of fields."""
        is_last = not self._text[record.end() :].strip()
        remedy = "Correct the line"
        if is_last and found < self.width:
            remedy = "The file looks cut short: copy it again, or remove the line"
        problem = f"{quote(record[0].decode())} has {counted(found, 'field')}, not {expected:,}"
        return self._fault(record.start(), f"{problem}. {remedy}.")

    def _refuse_cut_end(self) -> None:
        """Refuse a text that stops just after a separator, as none of its lines does."""
        if not self._text.endswith(self._separator_byte) or self._separator_byte + b"\n" in self._text:
            return
        if self._text.count(b"\n") >= _FEWEST_LINES_FOR_HABIT:
            problem = "the last value is absent, so the file looks cut short. Copy it again, or write NA there."
            raise self._fault(len(self._text), problem)

    def _refuse_open_quote(self) -> None:
        """Refuse a field that opens a quotation and never closes it, since it would swallow the lines after it."""
        if b'"' not in self._text or self._text.count(b'"', self._start) % 2 == 0:
            return
        open_to_line_end = re.compile(self._field_start + rb'"(?:[^"\n]|"")*+(?![^\n])')
        match = open_to_line_end.search(self._text, self._start)
        if match:
            raise self._fault(match.start(), "a quotation mark is never closed. Close or remove it.")

    @property
    def _field_start(self) -> bytes:
        """A pattern for the place after a separator or a line end."""
        return rb"(?<![^\n%b])" % self._separator_byte

    def _records(self) -> Iterator[re.Match[bytes]]:
        """The rows of data. A row is a line, unless a quoted field in it holds line ends."""
        if b'"' not in self._text:
            return LINE.finditer(self._text, self._start)
        quoted_field = self._field_start + rb'"(?:[^"]|"")*+"'
        return re.compile(rb"(?:%b|[^\n])++" % quoted_field).finditer(self._text, self._start)

    def _fields(self, record: re.Match[bytes]) -> list[str]:
        """The fields of one of the `_records`."""
        return split_fields(record[0].decode().replace("\n", " "), self.separator)

    def _line_at(self, offset: int) -> str:
        """What a message calls the line that holds this byte."""
        number = self._text.count(b"\n", 0, offset) + 1
        return f"{self._line_word} {number:,}"

    def _fault(self, offset: int, problem: str) -> InputError:
        """An error that names the file and the line that holds this byte."""
        return InputError(f"{self.source}, {self._line_at(offset)}: {problem}")
