"""Named columns that remember where each value came from, so that a message can point at it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute

from burstfit.arrays import Floats, Ints
from burstfit.data.stores import MAX_COUNT, MISSING, Counts, to_counts
from burstfit.errors import InputError
from burstfit.io.names import are_tidy, key, sample, tidy
from burstfit.io.numerals import MISSING_MARKS, AmbiguousNumberError, is_number, parse_numbers
from burstfit.messages import option
from burstfit.quoting import listing, quote, spelling, suggestion

type Values = pa.Array | pa.ChunkedArray

_NO_COUNT = pa.scalar(MISSING, pa.int32())


class Origin(NamedTuple):
    source: str
    place: Callable[[int], str]
    """From a row's position to, say, `line 12`."""
    separator: str = ""
    verbatim: Callable[[int], Values] | None = None
    """From a column's position to its text, where parsing may have changed it (`007`, `NA`)."""


class Labels(NamedTuple):
    """Text as the distinct values, in order of appearance, and each row's position among them."""

    codes: Ints
    levels: list[str]

    def tolist(self) -> list[str]:
        return np.array(self.levels, dtype=object)[self.codes].tolist()


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    position: int
    stored: Values
    origin: Origin
    rows: Ints | None = None
    """The stored rows that the column now consists of; all by default."""

    def __len__(self) -> int:
        return len(self.stored if self.rows is None else self.rows)

    def take(self, rows: Ints) -> "Column":
        return replace(self, rows=rows if self.rows is None else self.rows[rows])

    @property
    def title(self) -> str:
        return quote(self.name) if self.name else str(self.position + 1)

    @cached_property
    def is_parsed(self) -> bool:
        kind = self.stored.type
        return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_null(kind))

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most values are numbers. A stray word among them is then a fault, not a reason to skip the column."""
        if self.is_parsed:
            return True
        rows = np.array(sample(range(len(self)), 100), dtype=np.int64)
        texts = [text for text in self.take(rows).labels.tolist() if text not in MISSING_MARKS]
        numbers = list(filter(is_number, texts))
        # One word for "not detected" can be commoner than all the counts together.
        return 2 * len(numbers) >= len(texts) or 4 * len(set(numbers)) >= 3 * len(set(texts))

    @cached_property
    def labels(self) -> Labels:
        values = self.stored
        if self.origin.verbatim and not pa.types.is_string(values.type):
            values = self.origin.verbatim(self.position)
        if self.rows is not None:
            values = values.take(self.rows)
        values = values.cast(pa.large_string()).fill_null("")
        encoded = (values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values).dictionary_encode()
        codes, texts = encoded.indices.to_numpy(), encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
        if are_tidy(texts):
            return Labels(codes.astype(np.int64), texts)
        levels: dict[str, int] = {}
        merged = [levels.setdefault(tidy(text), len(levels)) for text in texts]
        return Labels(np.array(merged, dtype=np.int64)[codes], list(levels))

    def text(self, row: int) -> str:
        return self.take(np.array([row])).labels.levels[0]

    def show(self, row: int) -> str:
        return quote(text) if (text := self.text(row)) else "an empty field"

    def place(self, row: int) -> str:
        return self.origin.place(int(row if self.rows is None else self.rows[row]))

    def fault(self, row: int, problem: str) -> InputError:
        """An error that names the file, the place and the value; `problem` goes on from there."""
        return InputError(f"{self.origin.source}, {self.place(row)}, column {self.title}: {self.show(row)} {problem}")

    def numbers(self, *, strict: bool = True) -> Floats:
        """NaN where a value is missing, and, unless `strict`, where it is not a number."""
        if self.is_parsed:
            values = np.asarray(self.stored.to_numpy(zero_copy_only=False), dtype=np.float64)
            return values if self.rows is None else values[self.rows]
        codes, levels = self.labels
        try:
            parsed = np.array(parse_numbers(levels, self.origin.separator if strict else ","))
        except AmbiguousNumberError as error:
            row = int(np.argmax(codes == (levels.index(error.args[0]) if error.args[0] in levels else 0)))
            problem = "could hold a decimal mark or a thousands separator. Save it without thousands separators."
            raise self.fault(row, problem) from None
        wrong = np.isnan(parsed) & ~np.isin(np.array(levels, dtype=object), MISSING_MARKS)
        if strict and wrong.any():
            raise self.fault(int(wrong[codes].argmax()), "is not a number. Correct it, or leave it empty if unknown.")
        return parsed[codes]

    def counts(self) -> Counts:
        """The column as counts, with `MISSING` for an empty field. Anything else is refused."""
        if self.stored.type == _NO_COUNT.type and self.rows is None:  # The usual case, without a detour through floats.
            values = pyarrow.compute.coalesce(self.stored, _NO_COUNT).to_numpy()
            if np.count_nonzero(values < 0) == self.stored.null_count and values.max() <= MAX_COUNT:
                return values
        return to_counts(self.numbers(), self.fault)

    def require(self, valid: np.ndarray, problem: str) -> None:
        """Refuse the first row that is not `valid`."""
        if not valid.all():
            raise self.fault(int(valid.argmin()), problem)

    def refuse_misspellings(self) -> None:
        """Refuse a label, on a row or two, that differs from a common one only as `g1` does from `G1`."""
        if self.is_parsed:
            return
        codes, levels = self.labels
        frequency = np.bincount(codes, minlength=len(levels))
        commonest: dict[str, int] = {}
        for level in np.argsort(-frequency, kind="stable").tolist():
            usual = commonest.setdefault(spelling(levels[level]), level)
            if frequency[level] <= min(2, frequency[usual] / 3):
                self.require(codes != level, f"is spelt {quote(levels[usual])} in other rows. Spell them alike.")


@dataclass(frozen=True)
class Sheet:
    source: str
    columns: list[Column]
    has_header: bool = True
    """Without one, the columns are named 1, 2, and so on."""

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def height(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def take(self, rows: Ints) -> "Sheet":
        return replace(self, columns=[column.take(rows) for column in self])

    def headed_by_first_row(self) -> "Sheet":
        columns = [replace(column, name=column.text(0)) for column in self]
        return Sheet(self.source, columns).take(np.arange(1, self.height))

    def without(self, *columns: Column | None) -> list[Column]:
        taken = set(columns)
        return [column for column in self if column not in taken]

    def find(self, name: str) -> Column | None:
        """The column of that name or, failing that, of that name in another case or with other punctuation."""
        name = tidy(name)
        for form in (str, spelling, key):
            wanted = form(name)
            if matches := [column for column in self if wanted and form(column.name) == wanted]:
                if any(not column.stored.equals(matches[0].stored) for column in matches[1:]):
                    names = listing(column.name for column in matches)
                    raise InputError(f"{self.source} has several columns named {names}. Rename all but one.")
                return matches[0]
        return None

    def get(self, name: str, keyword: str) -> Column:
        if (column := self.find(name)) is None:
            hint = suggestion(name, (column.name for column in self), "columns")
            raise InputError(f"{self.source} has no column {quote(name)} for {option(keyword)}. {hint}")
        return column


def frame_sheet(frame: pd.DataFrame, source: str) -> Sheet:
    """A DataFrame's columns, after its index if that is more than row numbers."""
    index = frame.index
    named = []
    if not isinstance(index, pd.RangeIndex) or index.name is not None:
        named = [(name, index.get_level_values(level)) for level, name in enumerate(index.names)]
    origin = Origin(source, lambda row: f"row {row + 1:,}")
    columns = [
        Column("" if name is None else tidy(str(name)), position, _to_arrow(values), origin)
        for position, (name, values) in enumerate([*named, *frame.items()])
    ]
    return Sheet(source, columns)


def _to_arrow(values: pd.Series | pd.Index) -> Values:
    if isinstance(values.dtype, pd.SparseDtype):
        return pa.array(np.asarray(values), from_pandas=True)
    return pa.array(values if values.dtype.kind in "iuf" else values.astype("str"), from_pandas=True)
