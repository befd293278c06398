"""Facts about cells: which are kept, and their groups, times and transcription sites."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, UsageError
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable, first_rows
from burstfit.io.numerals import is_number
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Column, Labels, Sheet
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, spelling, suggestion


@dataclass(frozen=True)
class CellMetadata:
    """The columns of the table and of `--cell-info`, each with a row per cell. The side table's come first."""

    table: CountTable
    joined: Sheet | None

    def find(self, name: str) -> Column | None:
        if self.joined is not None and (column := self.joined.find(name)) is not None:
            return column
        column = self.table.cell_columns.find(name)
        return None if column is None else self.table.per_cell(column)

    def get(self, name: str, keyword: str) -> Column:
        if (column := self.find(name)) is not None:
            return column
        known = [column.name for column in (*self.table.cell_columns, *(self.joined or ())) if column.name]
        hint = (
            suggestion(name, known, "columns about cells")
            if known
            else f"Give columns about cells with {option('cell_info')}."
        )
        if keyword == "time" and not known:
            hint += f" If the headers are the times of one gene, give {option('time', TIME_IN_HEADERS)}."
        source = self.table.source if self.joined is None else f"{self.table.source} with {self.joined.source}"
        raise InputError(f"{source} has no column {quote(name)} for {option(keyword)}. {hint}")


def join_cell_info(table: CountTable, info: Sheet | None) -> CellMetadata:
    """Join on whichever column of `info` holds most of the cells' names."""
    if info is None:
        return CellMetadata(table, None)
    cells = set(table.cell_names)
    candidates = [
        c for c in info if c.position == 0 or not c.is_numeric or vocabulary.names_cells(c.name)
    ] or info.columns
    names = max(candidates, key=lambda c: (len(cells.intersection(c.labels.levels)), vocabulary.names_cells(c.name)))
    codes, levels = names.labels
    positions = pd.Index(levels).get_indexer(table.cell_names)
    if (positions < 0).any():
        absent = [table.cell_names[cell] for cell in np.flatnonzero(positions < 0)]
        raise InputError(
            f"{info.source} has no row for {counted(len(absent), 'cell')} of {table.source}: {listing(absent, 3)}. Its "
            f"column {names.title} has {listing(levels, 2)}. Give every cell a row, under the same name."
        )
    firsts = first_rows(codes)
    again = (firsts[codes] != np.arange(len(codes))) & np.isin(codes, positions)
    for column in info if again.any() else ():
        same = column.labels.codes == column.labels.codes[firsts[codes]]
        names.require(same | ~again, f"has an earlier row with another {column.title}. Keep one row for each cell.")
    return CellMetadata(table, info.take(firsts[positions]))


def _kinds(column: Column) -> Labels:
    """The column's labels, with `3.0` and `3` as one."""
    codes, levels = column.labels
    merged, kinds = pd.factorize(np.array([re.sub(r"^(-?\d+)[.,]0+$", r"\1", level) for level in levels], dtype=object))
    return Labels(merged[codes], kinds.tolist())


def kept_cells(facts: CellMetadata, request: Request) -> Ints:
    """The cells that `--where` keeps and that have a group."""
    kept = np.arange(len(facts.table.cell_names))
    for name, values in request.where.items():
        column = facts.get(name, "where")
        column.refuse_misspellings()
        matches = np.zeros(len(column), dtype=bool)
        for value in values:
            matches |= _matches(column, value)
        kept = kept[matches[kept]]
        alike = {spelling(value) for value in values}
        left = column.take(np.flatnonzero(~matches)).labels.levels
        if others := [text for text in left if spelling(text) in alike]:
            note(f"{option('where')} {name} leaves out the cells where it is spelt {listing(others)}.")
        if not len(kept):
            asked = " and ".join(f"{name}={'|'.join(values)}" for name, values in request.where.items())
            raise InputError(
                f"{facts.table.source}: no cell has {asked}. Drop one of the {option('where')} conditions."
            )
    if request.by is not None:
        column = facts.get(request.by, "by").take(kept)
        grouped = np.array([bool(level) for level in column.labels.levels])[column.labels.codes]
        if not grouped.any():
            raise column.fault(0, f"is all that the column holds. Choose another for {option('by')}.")
        if not grouped.all():
            note(f"Left out {counted(int((~grouped).sum()), 'cell')} with nothing in column {column.title}.")
        kept = kept[grouped]
    return kept


def _matches(column: Column, value: str) -> np.ndarray:
    codes, levels = _kinds(column)
    if value in levels:
        return codes == levels.index(value)
    if column.is_numeric and (equal := column.numbers(strict=False) == as_number(value)).any():
        return equal
    if value.lower() in ("true", "false") and value.lower() in (lowered := [level.lower() for level in levels]):
        return codes == lowered.index(value.lower())
    hint = suggestion(value, levels, "values")
    raise InputError(
        f"{column.origin.source}: no cell has {quote(value)} in column {column.title}, so {option('where')} keeps "
        f"none. {hint}"
    )


def cell_groups(facts: CellMetadata, request: Request, kept: Ints) -> Labels:
    """Groups in order of appearance, or by value if all are numbers."""
    if request.by is None:
        return Labels(np.zeros(len(kept), dtype=np.int64), [""])
    column = facts.get(request.by, "by").take(kept)
    column.refuse_misspellings()
    codes, levels = _kinds(column)
    if not all(map(is_number, levels)):
        return Labels(codes, levels)
    order = np.argsort(column.numbers(strict=False)[first_rows(codes)], kind="stable")
    return Labels(np.argsort(order)[codes], [levels[level] for level in order])


def site_calls(column: Column) -> Counts:
    values = column.numbers()
    valid = np.isnan(values) | ((values >= 0) & (values == np.floor(values)))
    column.require(valid, "is not a number of active sites. Give 0, 1, 2 and so on, or leave it empty.")
    return np.where(np.isnan(values), NO_SITE_CALL, column.counts())


def convert_time(label: str, request: Request) -> float | None:
    """A label such as `10min` in the unit of `--time-unit`, if it is a time and can be put so."""
    time = vocabulary.parse_time(label)
    if time is None or time[1] is None:
        return time and time[0]
    if request.time_unit not in HOURS_PER_UNIT:
        return None
    return time[0] * HOURS_PER_UNIT[time[1]] / HOURS_PER_UNIT[request.time_unit]


def cell_times(facts: CellMetadata, request: Request, kept: Ints) -> Floats | None:
    """In the unit of `--time-unit`."""
    if request.time is None:
        return None
    if facts.table.times is not None:
        return facts.table.times[kept]
    if (time := as_number(request.time)) is not None:
        if not 0 <= time < np.inf:
            raise UsageError(f"{option('time')} is {time:g}; give the time since the start, which is zero or more.")
        return np.full(len(kept), time)
    column = facts.get(str(request.time), "time").take(kept)
    if column.is_numeric:
        if (unit := vocabulary.time_unit(column.name)) not in (None, request.time_unit):
            raise InputError(
                f"{column.origin.source}: column {column.title} seems to be in {unit}, but {option('time_unit')} is "
                f"{request.time_unit}. Change the option, or the column."
            )
        times = column.numbers()
    else:
        codes, levels = column.labels
        times = np.array([convert_time(level, request) for level in levels], dtype=np.float64)[codes]
    problem = f"is not a time since the start, in {request.time_unit}. Give every cell a number that is zero or more."
    column.require((times >= 0) & (times < np.inf), problem)
    return times
