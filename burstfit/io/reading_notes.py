"""Telling the user how a table was read."""

from collections.abc import Callable

from burstfit.arrays import Ints
from burstfit.data.dataset import Dataset
from burstfit.io.cell_metadata import CellMetadata
from burstfit.io.count_table import CountTable, first_rows
from burstfit.io.names import key
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.request import Request
from burstfit.io.vocabulary import names_phase, names_time_column
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote


def describe(dataset: Dataset, facts: CellMetadata, request: Request, kept: Ints, all_genes: int) -> None:
    table = facts.table
    genes = _part(len(dataset.genes), all_genes, "gene")
    if len(dataset.genes) <= 6:
        genes += f" ({listing(dataset.genes)})"
    cells = _part(len(dataset.cells), len(table.cell_names), "cell")
    if len(dataset.groups) > 1:
        cells += f", {len(dataset.groups):,} groups ({listing(dataset.groups, 4)})"
    missing = f"{max(dataset.missing, 0.001):.1%} of counts" if dataset.missing else "no counts"
    plain = {"none": "none", "total": "each cell's total"}
    size = plain.get(dataset.size_factor, f"column {quote(dataset.size_factor)}")
    note(f"Read {table.source} as {table.layout}: {genes}, {cells}, {missing} missing. Size factor: {size}.")
    if unused := _unused_columns(table, request, dataset.size_factor):
        note(f"Columns set aside: {listing(unused, 12)}.")
    if phases := _pooled(facts, request, kept, names_phase):
        note(
            f"Cell-cycle phases are pooled ({listing(phases)}), though gene copies double in S; see {option('where')} "
            f"and {option('by')}."
        )
    if not dataset.has_times and (times := _pooled(facts, request, kept, names_time_column)):
        note(
            f"Times are pooled ({listing(times)}) as one steady state; see {option('where')}, {option('by')} and "
            f"{option('time')}."
        )


def _part(number: int, whole: int, noun: str) -> str:
    return counted(whole, noun) if number == whole else f"{number:,} of {counted(whole, noun)}"


def _unused_columns(table: CountTable, request: Request, size_factor: str) -> list[str]:
    named = [size_factor, *request.where, request.by, request.site, request.time, request.weight, request.half_life]
    used = {key(str(name)) for name in named if name is not None}
    shown = [column for column in table.set_aside if column.name or column.position]
    return [column.name or f"column {column.title}" for column in shown if key(column.name) not in used]


def _pooled(facts: CellMetadata, request: Request, kept: Ints, is_wanted: Callable[[str], bool]) -> list[str]:
    """The values that the kept cells have in a column of some kind, if there are several and they are not groups."""
    row_cells = facts.table.row_cells
    own_rows = kept if row_cells is None else first_rows(row_cells)[kept]
    for sheet, rows in ((facts.joined, kept), (facts.table.cell_columns, own_rows)):
        for column in sheet or ():
            if is_wanted(column.name):
                values = [value for value in column.take(rows).labels.levels if value not in MISSING_MARKS]
                return values if len(values) > 1 and key(column.name) != key(request.by or "") else []
    return []
