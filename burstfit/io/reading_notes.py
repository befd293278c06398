"""Telling the user how a table was read, so that a wrong inference is seen at once."""

from collections.abc import Callable

import numpy as np

from burstfit.arrays import Ints
from burstfit.data.dataset import Dataset
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.count_table import CountTable
from burstfit.io.labels import first_rows
from burstfit.io.names import key
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.request import Request
from burstfit.io.sheet import Column
from burstfit.io.vocabulary import names_phase, names_times
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote

_MOST_GENES_NAMED = 6
_SMALLEST_SHARE_SHOWN = 0.001
"""A smaller share of missing counts is rounded up to this, since `0.0%` would read as none."""


def describe(dataset: Dataset, metadata: CellMetadata, request: Request, kept: Ints, gene_count: int) -> None:
    """Say what was read, which columns were not, and whether cells of different phases or times are pooled.

    `kept` holds the positions of the data set's cells in the table, which has `gene_count` genes.
    """
    note(_summary(dataset, metadata.table, gene_count))
    if dataset.nascent is not None:
        note(f"Nascent counts: {quote(str(request.nascent))}. Their size factor: {_size_factor(dataset.nascent)}.")
    unused = _unused_columns(metadata.table, request, dataset.size_factor)
    if unused:
        reasons = "; ".join(f"{listing(names, 12)} ({evidence})" for evidence, names in unused.items())
        note(f"Columns set aside: {reasons}.")
    phases = [] if dataset.has_copies else _pooled_values(metadata, kept, dataset.cell_groups, names_phase)
    if phases:
        options = f"{option('where')}, {option('by')} and {option('copies')}"
        note(f"Cell-cycle phases are pooled ({listing(phases)}), though gene copies double in S; see {options}.")
    times = [] if dataset.has_times else _pooled_values(metadata, kept, dataset.cell_groups, names_times)
    if times:
        options = f"{option('where')}, {option('by')} and {option('time')}"
        note(f"Times are pooled ({listing(times)}) as one steady state; see {options}.")


def _summary(dataset: Dataset, table: CountTable, gene_count: int) -> str:
    """A line with the layout, the genes, cells and groups, the share of missing counts and the size factor."""
    genes = _part_of(len(dataset.genes), gene_count, "gene")
    if len(dataset.genes) <= _MOST_GENES_NAMED:
        genes += f" ({listing(dataset.genes, _MOST_GENES_NAMED)})"
    cells = _part_of(len(dataset.cells), len(table.cell_names), "cell")
    if len(dataset.groups) > 1:
        cells += f", {len(dataset.groups):,} groups ({listing(dataset.groups, 4)})"
    missing = f"{max(dataset.missing, _SMALLEST_SHARE_SHOWN):.1%} of counts" if dataset.missing else "no counts"
    size_factor = _size_factor(dataset)
    return f"Read {table.source} as {table.layout}: {genes}, {cells}, {missing} missing. Size factor: {size_factor}."


def _size_factor(dataset: Dataset) -> str:
    """Where the size factors come from, in words."""
    without_column = {"none": "none", "total": "each cell's total"}
    return without_column.get(dataset.size_factor, f"column {quote(dataset.size_factor)}")


def _part_of(number: int, whole: int, noun: str) -> str:
    """`3 of 20 genes`, or `20 genes` if that is all of them."""
    if number == whole:
        return counted(whole, noun)
    return f"{number:,} of {counted(whole, noun)}"


def _unused_columns(table: CountTable, request: Request, size_factor: str) -> dict[str, list[str]]:
    """By the evidence, the columns that were set aside and that no option uses. An unheaded index is worth no word."""
    named = [size_factor, *request.where, *request.by, request.time, request.weight, request.half_life]
    named += [*request.site, request.copies, request.nascent_size_factor]
    used = {key(str(name)) for name in [*named, *request.adjust, *request.design] if name is not None}
    unused: dict[str, list[str]] = {}
    for column, evidence in table.set_aside.items():
        is_index = column.position == 0 and not column.name
        may_be_used = request.may_use is not None and request.may_use(column.name)
        if not (is_index or may_be_used or key(column.name) in used):
            unused.setdefault(evidence, []).append(column.name or f"column {column.title}")
    return unused


def _pooled_values(metadata: CellMetadata, kept: Ints, groups: Ints, is_wanted: Callable[[str], bool]) -> list[str]:
    """The values that are fitted as one, in the column whose header `is_wanted`.

    Empty if there is no such column, or if the kept cells of each of their `groups` agree in it.
    """
    column = _find_kept(metadata, kept, is_wanted)
    if column is None:
        return []
    codes, levels = column.labels
    is_known = np.isin(levels, MISSING_MARKS, invert=True)[codes]
    pairs = np.unique(groups[is_known] * len(levels) + codes[is_known])
    is_pooled = len(pairs) > len(np.unique(groups[is_known]))
    return [value for value in levels if value not in MISSING_MARKS] if is_pooled else []


def _find_kept(metadata: CellMetadata, kept: Ints, is_wanted: Callable[[str], bool]) -> Column | None:
    """The first column whose header `is_wanted`, with a row for each kept cell.

    Nobody asked for the column, so a long table's rows need not agree in it: each cell's first is taken.
    """
    for column in metadata.cell_info or ():
        if is_wanted(column.name):
            return column.take(kept)
    table = metadata.table
    for column in table.cell_columns:
        if is_wanted(column.name):
            return column.take(kept if table.row_cells is None else first_rows(table.row_cells)[kept])
    return None
