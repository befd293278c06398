"""Finding each cell's row in a side table about cells."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from burstfit.arrays import Ints, Mask
from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.conditions import categories
from burstfit.io.count_table import CountTable
from burstfit.io.labels import combine_codes, count_distinct, first_rows
from burstfit.io.sheet import ArrowValues, Column, Sheet
from burstfit.messages import note
from burstfit.quoting import listing, quote

NO_ROW = -1
_MOST_FURTHER_KEYS = 2
"""Such as the slide and the field of view, in each of which the cells' numbers start again."""
_BARCODE = re.compile(r"(?P<before>.*?)(?P<bases>[ACGT]{12,})(?P<after>.*)")


class _Names(NamedTuple):
    """The side table's column of names, and a code for each name that is equal for the same cell."""

    column: Column
    codes: Ints
    """For each of the table's cells, and then for each row of the side table."""
    matches: int
    """How many names both have."""


def rows_of_cells(table: CountTable, info: Sheet) -> Ints:
    """Per cell: its row in `info`, or `NO_ROW`.

    Rows are found by the cell's name. Where names start again, as in each sample or field of view, a column that both
    tables have tells them apart.
    """
    cell_count = len(table.cell_names)
    names = _match_names(table, info)
    codes = _with_further_keys(names, table, info)
    cell_codes = codes[:cell_count]
    row_codes, distinct = pd.factorize(codes[cell_count:])
    found = pd.Index(distinct).get_indexer(cell_codes)
    if (found < 0).all():
        raise InputError(
            f"{info.source} has no row for any cell of {table.source}, such as {listing(table.cell_names[:3])}. Its "
            f"column {names.column.title} has {listing(names.column.labels.levels, 2)}. Give the cells the same names "
            "in both, and the same values in any column that both have."
        )
    _refuse_conflicting_rows(info, names.column, row_codes, is_used=np.isin(row_codes, found))
    return np.where(found < 0, NO_ROW, first_rows(row_codes)[found])


def take_or_empty(sheet: Sheet, rows: Ints) -> Sheet:
    """As `Sheet.take`, with empty fields for `NO_ROW`."""
    if (rows != NO_ROW).all():
        return sheet.take(rows)

    def padded(values: ArrowValues) -> ArrowValues:
        """The values with an empty one after them."""
        chunks = values.chunks if isinstance(values, pa.ChunkedArray) else [values]
        return pa.chunked_array([*chunks, pa.nulls(1, values.type)])

    def pad(column: Column) -> Column:
        """The column with an empty last row, which `NO_ROW` is the position of."""
        verbatim = column.origin.verbatim
        origin = column.origin._replace(verbatim=verbatim and (lambda position: padded(verbatim(position))))
        own_rows = np.arange(len(column)) if column.rows is None else column.rows
        return replace(
            column, stored=padded(column.stored), origin=origin, rows=np.append(own_rows, len(column.stored))
        )

    return replace(sheet, columns=[pad(column) for column in sheet]).take(rows)


def _match_names(table: CountTable, info: Sheet) -> _Names:
    """The column that holds most of the cells' names: as they are, or else as R or Seurat has rewritten them."""
    candidates = [
        column
        for column in info
        if column.position == 0 or not column.is_numeric or vocabulary.names_cells(column.name)
    ]

    def best(form: Callable[[list[str]], list[str]]) -> _Names:
        """The column that matches most when all names are in this form, or else the one headed as cell names."""
        matched = [_match_column(table.cell_names, column, form) for column in candidates or info.columns]
        return max(matched, key=lambda names: (names.matches, vocabulary.names_cells(names.column.name)))

    exact = best(list)
    if exact.matches == len(set(table.cell_names)):
        return exact
    for form in (_as_r_writes, _bare_barcodes):
        loose = best(form)
        # Unrelated samples share a few barcodes by chance.
        is_most = loose.matches > min(len(set(table.cell_names)), len(loose.column.labels.levels)) / 2
        if loose.matches > exact.matches and is_most:
            _note_rewritten(loose, table, info)
            return loose
    return exact


def _match_column(cell_names: list[str], column: Column, form: Callable[[list[str]], list[str]]) -> _Names:
    """How one column matches the cells' names, with both put in some `form`."""
    cell_codes, cell_levels = pd.factorize(np.array(cell_names, dtype=object))
    row_codes, row_levels = column.labels
    of_cells = form(cell_levels.tolist())
    of_rows = form(row_levels)
    codes, _ = pd.factorize(np.array(of_cells + of_rows, dtype=object))
    both = np.concatenate([codes[cell_codes], codes[len(of_cells) + row_codes]])
    return _Names(column, both, matches=len(set(of_cells).intersection(of_rows)))


def _as_r_writes(names: list[str]) -> list[str]:
    """Names as R's `make.names` has them: `AAAC-1` is `AAAC.1`, and `7B` is `X7B`. Unchanged if two would merge."""
    rewritten = [re.sub(r"^(?=[\d_]|[^\w.])", "X", name) for name in names]
    rewritten = [re.sub(r"[^\w.]", ".", name) for name in rewritten]
    return rewritten if len(set(rewritten)) == len(names) else names


def _bare_barcodes(names: list[str]) -> list[str]:
    """Barcodes without what stands round them, as in `pbmc_AAAC-1`. Unchanged if that differs, as between samples."""
    parts = [match for match in map(_BARCODE.fullmatch, names) if match]
    if len(parts) < len(names) or len({match.group("before", "after") for match in parts}) > 1:
        return names
    return [match["bases"] for match in parts]


def _note_rewritten(names: _Names, table: CountTable, info: Sheet) -> None:
    """Show one pair of names that are taken for the same cell, although they differ."""
    cell_codes, row_codes = np.split(names.codes, [len(table.cell_names)])
    _, cells, rows = np.intersect1d(cell_codes, row_codes, return_indices=True)
    written = names.column.labels.tolist()
    pairs = ((table.cell_names[cell], written[row]) for cell, row in zip(cells, rows, strict=True))
    cell_name, row_name = next(pair for pair in pairs if pair[0] != pair[1])
    note(f"{info.source} spells the cells' names otherwise: its {quote(row_name)} is taken for {quote(cell_name)}.")


def _with_further_keys(names: _Names, table: CountTable, info: Sheet) -> Ints:
    """The names' codes, refined by the fewest of the columns that both tables have that tell namesakes apart."""
    cell_count = len(table.cell_names)

    def repeats(codes: Ints) -> int:
        """How many cells have the code of another, and how many rows."""
        return sum(len(side) - len(pd.unique(side)) for side in np.split(codes, [cell_count]))

    if not repeats(names.codes):
        return names.codes
    keys = {}
    for column in info.without(names.column):
        own = table.cell_columns.find(column.name) if column.name else None
        is_measurement = column.is_numeric and (column.numbers(strict=False) % 1 > 0).any()
        if own is not None and not is_measurement:
            first = own if table.row_cells is None else own.take(first_rows(table.row_cells))
            texts = categories(first).tolist() + categories(column).tolist()
            keys[column.name] = pd.factorize(np.array(texts, dtype=object))[0]
    by_levels = sorted(keys, key=lambda name: count_distinct(keys[name]))  # The coarsest that will do is taken.
    choices = [chosen for size in range(_MOST_FURTHER_KEYS + 1) for chosen in combinations(by_levels, size)]
    chosen = min(choices, key=lambda chosen: repeats(combine_codes(names.codes, *(keys[name] for name in chosen))))
    if chosen:
        note(f"{info.source} is joined on the cells' names and {listing(chosen)}.")
    return combine_codes(names.codes, *(keys[name] for name in chosen))


def _refuse_conflicting_rows(info: Sheet, name_column: Column, codes: Ints, is_used: Mask) -> None:
    """Refuse a second row for a cell, among the rows that are used, unless it only repeats the first."""
    earlier_rows = first_rows(codes)[codes]
    is_second_row = is_used & (earlier_rows != np.arange(len(codes)))
    if not is_second_row.any():
        return
    for column in info:
        agrees = column.labels.codes == column.labels.codes[earlier_rows]
        problem = (
            f"has an earlier row with another {column.title}. Keep one row for each cell, or give both tables the "
            "column that tells such cells apart."
        )
        name_column.require(agrees | ~is_second_row, problem)
