"""Facts about cells: which are kept, and their groups, times and transcription sites.

Here `kept` holds the positions of the cells that remain, among all those of the table.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.cells import NO_SITE_CALL
from burstfit.data.stores import Counts
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, UsageError
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable
from burstfit.io.labels import Labels, first_rows
from burstfit.io.numerals import is_number
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, spelling, suggestion

_WHOLE_NUMBER_WITH_ZEROS = re.compile(r"^(-?\d+)[.,]0+$")


@dataclass(frozen=True)
class CellMetadata:
    """The columns about cells, from the table of counts and from the side table that the option `cell_info` names."""

    table: CountTable
    cell_info: Sheet | None
    """The side table, with a row for each of the table's cells, in their order."""

    def find(self, name: str) -> Column | None:
        """The column of that name, with a row for each cell. If both tables have one, it is the side table's."""
        if self.cell_info is not None:
            column = self.cell_info.find(name)
            if column is not None:
                return column
        column = self.table.cell_columns.find(name)
        return None if column is None else self.table.per_cell(column)

    def get(self, name: str, keyword: str) -> Column:
        """As `find`, for a column that must be there because the option `keyword` names it."""
        column = self.find(name)
        if column is not None:
            return column

        source = self.table.source
        columns = self.table.cell_columns.columns
        if self.cell_info is not None:
            source += f" with {self.cell_info.source}"
            columns = columns + self.cell_info.columns
        known = [other.name for other in columns if other.name]
        if known:
            hint = suggestion(name, known, "columns about cells")
        else:
            hint = f"Give columns about cells with {option('cell_info')}."
            if keyword == "time":
                hint += f" If the headers are the times of one gene, give {option('time', TIME_IN_HEADERS)}."
        raise InputError(f"{source} has no column {quote(name)} for {option(keyword)}. {hint}")


def join_cell_info(table: CountTable, info: Sheet | None) -> CellMetadata:
    """The table's columns about cells, joined by cell name with those of a side table, if there is one.

    Every cell must have a row in `info`. Rows about other cells are ignored.
    """
    if info is None:
        return CellMetadata(table, None)
    name_column = _find_name_column(info, set(table.cell_names))
    codes, levels = name_column.labels
    cell_codes = pd.Index(levels).get_indexer(table.cell_names)
    absent = [table.cell_names[cell] for cell in np.flatnonzero(cell_codes < 0)]
    if absent:
        raise InputError(
            f"{info.source} has no row for {counted(len(absent), 'cell')} of {table.source}: {listing(absent, 3)}. Its "
            f"column {name_column.title} has {listing(levels, 2)}. Give every cell a row, under the same name."
        )
    _refuse_conflicting_rows(info, name_column, is_used=np.isin(codes, cell_codes))
    return CellMetadata(table, info.take(first_rows(codes)[cell_codes]))


def kept_cells(metadata: CellMetadata, request: Request) -> Ints:
    """The positions of the cells that meet every condition of `where`, and that have a value in the column `by`."""
    kept = np.arange(len(metadata.table.cell_names))
    for name, values in request.where.items():
        meets_condition = _meets_condition(metadata, name, values)
        kept = kept[meets_condition[kept]]
        if not len(kept):
            asked = " and ".join(f"{column}={'|'.join(allowed)}" for column, allowed in request.where.items())
            raise InputError(
                f"{metadata.table.source}: no cell has {asked}. Drop one of the {option('where')} conditions."
            )
    if request.by is None:
        return kept

    column = metadata.get(request.by, "by").take(kept)
    codes, levels = column.labels
    has_group = np.array([level != "" for level in levels])[codes]
    if not has_group.any():
        raise column.fault(0, f"is all that the column holds. Choose another for {option('by')}.")
    if not has_group.all():
        note(f"Left out {counted(int((~has_group).sum()), 'cell')} with nothing in column {column.title}.")
    return kept[has_group]


def cell_groups(metadata: CellMetadata, request: Request, kept: Ints) -> Labels:
    """Each kept cell's value in the column `by`. Without one, all cells are in the one group `""`.

    The groups are in order of appearance, or ascending if all are numbers.
    """
    if request.by is None:
        return Labels(np.zeros(len(kept), dtype=np.int64), [""])
    column = metadata.get(request.by, "by").take(kept)
    column.refuse_misspellings()
    codes, levels = _categories(column)
    if not all(map(is_number, levels)):
        return Labels(codes, levels)
    level_values = column.numbers(strict=False)[first_rows(codes)]
    order = np.argsort(level_values, kind="stable")
    ranks = np.argsort(order)
    return Labels(ranks[codes], [levels[level] for level in order])


def cell_times(metadata: CellMetadata, request: Request, kept: Ints) -> Floats | None:
    """Each kept cell's time since the start, in the unit that was asked for. None at steady state."""
    if request.time is None:
        return None
    if metadata.table.times is not None:
        return metadata.table.times[kept]
    time_for_all = as_number(request.time)
    if time_for_all is None:
        return _column_times(metadata.get(str(request.time), "time").take(kept), request)
    if not 0 <= time_for_all < np.inf:
        raise UsageError(f"{option('time')} is {time_for_all:g}; give the time since the start, which is zero or more.")
    return np.full(len(kept), time_for_all)


def convert_time(label: str, request: Request) -> float | None:
    """A label such as `10min` in the unit that was asked for, which a bare number is taken to have.

    None if the label is no time, or is a clock time where lifetimes were asked for.
    """
    time = vocabulary.parse_time(label)
    if time is None:
        return None
    if time.unit is None:
        return time.number
    if request.time_unit not in HOURS_PER_UNIT:
        return None
    hours = time.number * HOURS_PER_UNIT[time.unit]
    return hours / HOURS_PER_UNIT[request.time_unit]


def site_calls(column: Column) -> Counts:
    """A column as numbers of active transcription sites, with `NO_SITE_CALL` where a field is empty."""
    values = column.numbers()
    is_missing = np.isnan(values)
    is_whole = (values >= 0) & (values == np.floor(values))
    column.require(is_missing | is_whole, "is not a number of active sites. Give 0, 1, 2 and so on, or leave it empty.")
    return np.where(is_missing, NO_SITE_CALL, column.counts())


def _find_name_column(info: Sheet, cells: set[str]) -> Column:
    """The column of a side table that holds most of the cells' names."""
    candidates = [
        column
        for column in info
        if column.position == 0 or not column.is_numeric or vocabulary.names_cells(column.name)
    ]

    def merit(column: Column) -> tuple[int, bool]:
        """A key for sorting: the names that the column holds, and then whether it is headed as cell names."""
        return len(cells.intersection(column.labels.levels)), vocabulary.names_cells(column.name)

    return max(candidates or info.columns, key=merit)


def _refuse_conflicting_rows(info: Sheet, name_column: Column, is_used: Mask) -> None:
    """Refuse a second row for a cell, among the rows that are used, unless it only repeats the first."""
    codes = name_column.labels.codes
    earlier_rows = first_rows(codes)[codes]
    is_second_row = is_used & (earlier_rows != np.arange(len(codes)))
    if not is_second_row.any():
        return
    for column in info:
        agrees = column.labels.codes == column.labels.codes[earlier_rows]
        problem = f"has an earlier row with another {column.title}. Keep one row for each cell."
        name_column.require(agrees | ~is_second_row, problem)


def _categories(column: Column) -> Labels:
    """The column's labels, with `3.0` and `3` as one."""
    codes, levels = column.labels
    plain_levels = [_WHOLE_NUMBER_WITH_ZEROS.sub(r"\1", level) for level in levels]
    merged_codes, merged_levels = pd.factorize(np.array(plain_levels, dtype=object))
    return Labels(merged_codes[codes], merged_levels.tolist())


def _meets_condition(metadata: CellMetadata, name: str, values: list[str]) -> Mask:
    """Per cell: whether the column `name` has one of the `values`. The user is told of near misses."""
    column = metadata.get(name, "where")
    column.refuse_misspellings()
    matches = np.zeros(len(column), dtype=bool)
    for value in values:
        matches |= _has_value(column, value)

    spellings = {spelling(value) for value in values}
    left_out = column.take(np.flatnonzero(~matches)).labels.levels
    near_misses = [text for text in left_out if spelling(text) in spellings]
    if near_misses:
        note(f"{option('where')} {name} leaves out the cells where it is spelt {listing(near_misses)}.")
    return matches


def _has_value(column: Column, value: str) -> Mask:
    """Per row: whether it holds the value as text, or else as a number or a truth value. Some row must."""
    codes, levels = _categories(column)
    if value in levels:
        return codes == levels.index(value)
    if column.is_numeric:
        is_equal = column.numbers(strict=False) == as_number(value)
        if is_equal.any():
            return is_equal
    if value.lower() in ("true", "false"):  # R writes `TRUE`, and Python `True`.
        lowered = [level.lower() for level in levels]
        if value.lower() in lowered:
            return codes == lowered.index(value.lower())
    raise InputError(
        f"{column.origin.source}: no cell has {quote(value)} in column {column.title}, so {option('where')} keeps "
        f"none. {suggestion(value, levels, 'values')}"
    )


def _column_times(column: Column, request: Request) -> Floats:
    """A column of numbers, or of labels such as `10min`, as times in the unit that was asked for."""
    if column.is_numeric:
        header_unit = vocabulary.time_unit(column.name)
        if header_unit not in (None, request.time_unit):
            raise InputError(
                f"{column.origin.source}: column {column.title} seems to be in {header_unit}, but "
                f"{option('time_unit')} is {request.time_unit}. Change the option, or the column."
            )
        times = column.numbers()
    else:
        codes, levels = column.labels
        level_times = [convert_time(level, request) for level in levels]
        times = np.array(level_times, dtype=np.float64)[codes]  # None becomes NaN, and is refused below.
    problem = f"is not a time since the start, in {request.time_unit}. Give every cell a number that is zero or more."
    column.require((times >= 0) & (times < np.inf), problem)
    return times
