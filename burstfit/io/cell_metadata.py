"""Facts about cells: which are kept, and their groups, times and gene copies.

Here `kept` holds the positions of the cells that remain, among all those of the table.
"""

from dataclasses import dataclass

import numpy as np

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, UsageError
from burstfit.io import vocabulary
from burstfit.io.cell_info import NO_ROW, rows_of_cells, take_or_empty
from burstfit.io.conditions import categories, meets, spell_out
from burstfit.io.count_table import CountTable
from burstfit.io.labels import Labels, first_rows
from burstfit.io.numerals import is_number
from burstfit.io.request import TIME_IN_HEADERS, Request, as_number
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note, option
from burstfit.models import MAX_COPIES
from burstfit.quoting import listing, quote, suggestion


@dataclass(frozen=True)
class CellMetadata:
    """The columns about cells, from the table of counts and from the side table that the option `cell_info` names."""

    table: CountTable
    cell_info: Sheet | None
    """The side table, with a row for each of the table's cells, in their order."""
    lacks_row: Mask | None = None
    """Per cell: whether the side table has nothing on it, so that its row there is empty."""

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

    Rows about other cells are ignored.
    """
    if info is None:
        return CellMetadata(table, None)
    rows = rows_of_cells(table, info)
    return CellMetadata(table, take_or_empty(info, rows), lacks_row=rows == NO_ROW)


def kept_cells(metadata: CellMetadata, request: Request) -> Ints:
    """The positions of the cells that meet every condition of `where`, and that have a value in each column `by`."""
    kept = _described_cells(metadata)
    for name, conditions in request.where.items():
        kept = kept[meets(metadata.get(name, "where"), conditions)[kept]]
        if not len(kept):
            asked = " and ".join(spell_out(*of_column) for of_column in request.where.items())
            raise InputError(
                f"{metadata.table.source}: no cell has {asked}. Drop one of the {option('where')} conditions."
            )
    for name in request.by:
        kept = kept[_has_group(metadata.get(name, "by").take(kept))]
    return kept


def cell_groups(metadata: CellMetadata, request: Request, kept: Ints) -> Labels:
    """Each kept cell's values in the columns `by`, as `T:treated`. Without any, all cells are in the one group `""`.

    The first column changes slowest, and only the combinations that some cell has are groups.
    """
    if not request.by:
        return Labels(np.zeros(len(kept), dtype=np.int64), [""])
    groups, *others = (_ordered_levels(metadata.get(name, "by").take(kept)) for name in request.by)
    for other in others:
        pairs, codes = np.unique(groups.codes * len(other.levels) + other.codes, return_inverse=True)
        outer, inner = np.divmod(pairs, len(other.levels))
        groups = Labels(codes, [f"{groups.levels[i]}:{other.levels[j]}" for i, j in zip(outer, inner, strict=True)])
    if len(set(groups.levels)) < len(groups.levels):
        raise InputError(
            f"{metadata.table.source}: joined by ':', the values of {listing(request.by)} give two groups one name. "
            "Take the colons out of the values."
        )
    return groups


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


def cell_copies(column: Column) -> Ints:
    """A column as each cell's number of gene copies."""
    copies = column.numbers()
    column.require(
        np.isin(copies, range(1, MAX_COPIES + 1)),
        f"is not a number of gene copies. Give a whole number from 1 to {MAX_COPIES}, or leave the cell out with "
        f"{option('where')}.",
    )
    return copies.astype(np.int64)


def _described_cells(metadata: CellMetadata) -> Ints:
    """The positions of the cells that are of the chosen species, and that any side table has a row for."""
    table = metadata.table
    cells = np.arange(len(table.cell_names)) if table.is_foreign is None else np.flatnonzero(~table.is_foreign)
    if metadata.cell_info is None or metadata.lacks_row is None:
        return cells
    lacking = cells[metadata.lacks_row[cells]]
    source = metadata.cell_info.source
    if len(lacking) == len(cells):
        raise InputError(f"{source} describes only cells of another species. Choose another {option('genome')}.")
    if len(lacking):
        names = listing((table.cell_names[cell] for cell in lacking), 3)
        note(f"Left out {counted(len(lacking), 'cell')} that {source} has no row for: {names}.")
    return np.setdiff1d(cells, lacking)


def _has_group(column: Column) -> Mask:
    """Per row: whether a column of the option `by` holds a value."""
    codes, levels = column.labels
    has_group = np.array([level != "" for level in levels])[codes]
    if not has_group.any():
        raise column.fault(0, f"is all that the column holds. Choose another for {option('by')}.")
    if not has_group.all():
        note(f"Left out {counted(int((~has_group).sum()), 'cell')} with nothing in column {column.title}.")
    return has_group


def _ordered_levels(column: Column) -> Labels:
    """The column's values in order of appearance, or ascending if all are numbers."""
    column.refuse_misspellings()
    codes, levels = categories(column)
    if not all(map(is_number, levels)):
        return Labels(codes, levels)
    level_values = column.numbers(strict=False)[first_rows(codes)]
    order = np.argsort(level_values, kind="stable")
    ranks = np.argsort(order)
    return Labels(ranks[codes], [levels[level] for level in order])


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
