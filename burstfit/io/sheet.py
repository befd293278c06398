"""Named columns that remember where each value came from, so that a message can point at it.

Every format of rows and columns becomes a `Sheet`. It says nothing yet about which columns hold counts.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.stores import MAX_COUNT, MISSING, Counts, to_counts
from burstfit.errors import InputError
from burstfit.io.labels import Labels
from burstfit.io.names import are_tidy, key, sample, tidy
from burstfit.io.numerals import MISSING_MARKS, AmbiguousNumberError, is_number, parse_numbers
from burstfit.messages import option
from burstfit.quoting import listing, quote, spelling, suggestion

type ArrowValues = pa.Array | pa.ChunkedArray

_MISSING_COUNT = pa.scalar(MISSING, pa.int32())
_SAMPLED_ROWS = 100
"""Enough rows to tell a column of numbers from one of text."""
_MOST_MISSPELT_ROWS = 2
"""A spelling on more rows than this is taken to be meant."""
_USUAL_SPELLING_FOLD = 3
"""How many times commoner the usual spelling must be, for another to be a slip."""


class Origin(NamedTuple):
    """Where the columns of one sheet came from."""

    source: str
    """What messages call the file."""
    place: Callable[[int], str]
    """From a row's position to what a message calls it, such as `line 12`."""
    separator: str = ""
    """Between the fields of a text file. It hints at the decimal mark."""
    verbatim: Callable[[int], ArrowValues] | None = None
    """From a column's position to its text as written, where parsing may have changed that (`007`, `NA`)."""


@dataclass(frozen=True, eq=False)
class Column:
    """One column of a file, to be had as text (`labels`), as `numbers` or as `counts`.

    Taking rows copies nothing and forgets nothing, so an error still names the file's own line.
    """

    name: str
    """The header; empty if the column has none."""
    position: int
    """In the file, from 0."""
    stored: ArrowValues
    """All of the file's rows, as they were parsed."""
    origin: Origin
    rows: Ints | None = None
    """The stored rows that the column now consists of; all by default."""

    def __len__(self) -> int:
        return len(self.stored if self.rows is None else self.rows)

    def take(self, rows: Ints) -> "Column":
        """The column with only these rows, in this order. They may repeat."""
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    @cached_property
    def is_parsed(self) -> bool:
        """Whether the values are stored as numbers, so that none of them can be text."""
        kind = self.stored.type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values are numbers. A stray word among them is then a fault, not a reason to skip the column."""
        if self.is_parsed:
            return True
        rows = np.array(sample(range(len(self)), _SAMPLED_ROWS), dtype=np.int64)
        texts = [text for text in self.take(rows).labels.tolist() if text not in MISSING_MARKS]
        numerals = [text for text in texts if is_number(text)]
        if len(numerals) >= len(texts) / 2:
            return True
        # One word for "not detected" can be commoner than all the counts together, so go by the distinct values too.
        return len(set(numerals)) >= 3 / 4 * len(set(texts))

    @cached_property
    def labels(self) -> Labels:
        """The values as the text that was written, tidied."""
        values = self.stored
        if self.origin.verbatim and not pa.types.is_string(values.type):
            values = self.origin.verbatim(self.position)
        if self.rows is not None:
            values = values.take(self.rows)
        return _to_labels(values)

    def numbers(self, *, strict: bool = True) -> Floats:
        """The values as numbers, with NaN where one is missing.

        Text that is no number, or an ambiguous one, is refused. Without `strict`, which serves for a look at a column
        whose role is still open, the first is NaN and the second is read with a decimal point.
        """
        if self.is_parsed:
            values = np.asarray(self.stored.to_numpy(zero_copy_only=False), dtype=np.float64)
            return values if self.rows is None else values[self.rows]

        codes, levels = self.labels
        separator = self.origin.separator if strict else ","  # Between commas, no number is ambiguous.
        try:
            level_values = np.array(parse_numbers(levels, separator))
        except AmbiguousNumberError as error:
            level = levels.index(error.text) if error.text in levels else 0
            problem = "could hold a decimal mark or a thousands separator. Save it without thousands separators."
            raise self.fault(int(np.argmax(codes == level)), problem) from None
        if strict:
            is_missing = np.isin(np.array(levels, dtype=object), MISSING_MARKS)
            is_valid = is_missing | ~np.isnan(level_values)
            self.require(is_valid[codes], "is not a number. Correct it, or leave it empty if unknown.")
        return level_values[codes]

    def counts(self) -> Counts:
        """The values as counts, with `MISSING` for an empty field. Anything else is refused."""
        if self.stored.type == _MISSING_COUNT.type and self.rows is None:  # The usual case, which needs no floats.
            values = pyarrow.compute.coalesce(self.stored, _MISSING_COUNT).to_numpy()
            only_missing_are_negative = np.count_nonzero(values < 0) == self.stored.null_count
            if only_missing_are_negative and values.max() <= MAX_COUNT:
                return values
        return to_counts(self.numbers(), self.fault)

    def text(self, row: int) -> str:
        """One row's value as it was written."""
        return self.take(np.array([row])).labels.levels[0]

    def peek(self, rows: Sequence[int]) -> list[str]:
        """A few rows' values as text. Unlike `text`, it is quick, but writes numbers anew: `007` may come as `7`."""
        stored_rows = np.asarray(rows, dtype=np.int64) if self.rows is None else self.rows[np.asarray(rows)]
        values = (self.stored[row].as_py() for row in stored_rows.tolist())
        return ["" if value is None else tidy(str(value)) for value in values]

    @property
    def title(self) -> str:
        """What a message calls the column: its quoted header, or else its number from 1."""
        return quote(self.name) if self.name else str(self.position + 1)

    def show(self, row: int) -> str:
        """What a message calls one row's value."""
        text = self.text(row)
        return quote(text) if text else "an empty field"

    def place(self, row: int) -> str:
        """What a message calls one row, such as `line 12`."""
        stored_row = row if self.rows is None else self.rows[row]
        return self.origin.place(int(stored_row))

    def fault(self, row: int, problem: str) -> InputError:
        """An error that names the file, the place and the value. `problem` goes on from there: `is not a number.`"""
        return InputError(f"{self.origin.source}, {self.place(row)}, column {self.title}: {self.show(row)} {problem}")

    def require(self, valid: Mask, problem: str) -> None:
        """Refuse the first row that is not `valid`, with the `problem` as for `fault`."""
        if not valid.all():
            raise self.fault(int(valid.argmin()), problem)

    def refuse_misspellings(self) -> None:
        """Refuse a label, on a row or two, that differs from a common one only as `g1` does from `G1`."""
        if self.is_parsed:
            return
        codes, levels = self.labels
        frequency = np.bincount(codes, minlength=len(levels))
        commonest_first = np.argsort(-frequency, kind="stable").tolist()
        usual_levels: dict[str, int] = {}
        for level in commonest_first:
            usual = usual_levels.setdefault(spelling(levels[level]), level)
            if frequency[level] <= min(_MOST_MISSPELT_ROWS, frequency[usual] / _USUAL_SPELLING_FOLD):
                self.require(codes != level, f"is spelt {quote(levels[usual])} in other rows. Spell them alike.")


@dataclass(frozen=True)
class Sheet:
    """Columns of one length. Iterating gives the columns."""

    source: str
    """What messages call the file."""
    columns: list[Column]
    has_header: bool = True
    """Without one, the columns are named 1, 2, and so on."""

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def height(self) -> int:
        """The number of rows of data."""
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: Ints) -> "Sheet":
        """The sheet with only these rows, in this order. They may repeat."""
        return replace(self, columns=[column.take(rows) for column in self])

    def headed_by_first_row(self) -> "Sheet":
        """The sheet with its first row of data taken as the header."""
        columns = [replace(column, name=column.text(0)) for column in self]
        return Sheet(self.source, columns).take(np.arange(1, self.height))

    def without(self, *columns: Column | None) -> list[Column]:
        """The other columns. `None`, for a column that was not found, removes nothing."""
        taken = set(columns)
        return [column for column in self if column not in taken]

    def find(self, name: str) -> Column | None:
        """The column of that name or, failing that, of that name in another case or with other punctuation.

        Several such columns are refused, unless they hold the same values.
        """
        name = tidy(name)
        for form in (str, spelling, key):
            wanted = form(name)
            matches = [column for column in self if wanted and form(column.name) == wanted]
            if not matches:
                continue
            if any(not column.stored.equals(matches[0].stored) for column in matches[1:]):
                names = listing(column.name for column in matches)
                raise InputError(f"{self.source} has several columns named {names}. Rename all but one.")
            return matches[0]
        return None

    def get(self, name: str, keyword: str) -> Column:
        """As `find`, for a column that must be there because the option `keyword` names it."""
        column = self.find(name)
        if column is None:
            hint = suggestion(name, (other.name for other in self), "columns")
            raise InputError(f"{self.source} has no column {quote(name)} for {option(keyword)}. {hint}")
        return column


def frame_sheet(frame: pd.DataFrame, source: str) -> Sheet:
    """A DataFrame as a sheet. Its index makes the first columns, if it is more than row numbers."""
    index = frame.index
    named_values = list(frame.items())
    if not isinstance(index, pd.RangeIndex) or index.name is not None:
        index_levels = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
        named_values = index_levels + named_values

    origin = Origin(source, place=lambda row: f"row {row + 1:,}")
    columns = []
    for position, (name, values) in enumerate(named_values):
        header = "" if name is None else tidy(str(name))
        columns.append(Column(header, position, _to_arrow(values), origin))
    return Sheet(source, columns)


def _to_arrow(values: pd.Series | pd.Index) -> ArrowValues:
    """A pandas column as Arrow's numbers, or else as its text. NaN becomes null."""
    if isinstance(values.dtype, pd.SparseDtype):
        return pa.array(np.asarray(values), from_pandas=True)
    holds_numbers = values.dtype.kind in "iuf"
    return pa.array(values if holds_numbers else values.astype("str"), from_pandas=True)


def _to_labels(values: ArrowValues) -> Labels:
    """Arrow's values as a factor. Texts that are equal once tidied share a level."""
    texts = values.cast(pa.large_string()).fill_null("")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    encoded = texts.dictionary_encode()
    codes = encoded.indices.to_numpy()
    levels = encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
    if are_tidy(levels):
        return Labels(codes.astype(np.int64), levels)

    tidy_levels: dict[str, int] = {}
    tidy_codes = [tidy_levels.setdefault(tidy(level), len(tidy_levels)) for level in levels]
    return Labels(np.array(tidy_codes, dtype=np.int64)[codes], list(tidy_levels))
