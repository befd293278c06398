"""Tables with a row for each molecule, as sequencers and imagers write them before anything is counted."""

import re

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.labels import combine_codes, count_distinct
from burstfit.io.layout.columns import LARGEST_PANEL, cell_name_column, gene_name_columns
from burstfit.io.layout.orientation import GENE_ID, mostly_match
from burstfit.io.layout.values import recurs
from burstfit.io.names import words
from burstfit.io.sheet import Column, Sheet

_SEQUENCE = re.compile(r"^[ACGTN]{6,}(-\d+)?$")
"""A cell's barcode or a molecule's UMI."""
_SAMPLED_ROWS = 20


def refuse_molecules(sheet: Sheet) -> None:
    """Refuse a table in which each cell has many rows that a UMI or a position tells apart, or that repeat a gene."""
    if len(sheet.columns) > LARGEST_PANEL:
        return
    texts = [column for column in sheet if not column.is_numeric]
    sequences = [column for column in texts if _starts_with(_SEQUENCE, column)]
    cell_column = cell_name_column(sheet) or min(sequences, key=lambda column: len(column.labels.levels), default=None)
    if cell_column is None or not recurs(cell_column.labels.codes):
        return
    gene_columns = gene_name_columns(sheet) or [column for column in texts if _starts_with(GENE_ID, column)]

    # Barcodes may recur on each plate, but the plates' own index sequences are fewer than they are.
    cells = len(cell_column.labels.levels)
    has_umis = any(len(column.labels.levels) > cells for column in sequences if column is not cell_column)
    if has_umis or (gene_columns and _repeats_genes(sheet, cell_column, gene_columns[0])):
        gene = gene_columns[0].title if gene_columns else "gene"
        raise InputError(
            f"{sheet.source} seems to have a row for each molecule or read, since a cell's barcode or name recurs with "
            f"other UMIs, positions or the like. Count the rows for each {cell_column.title} and {gene}, and save the "
            "result with the columns cell, gene and count."
        )


def _starts_with(pattern: re.Pattern[str], column: Column) -> bool:
    """Whether most of the column's first values have the pattern."""
    return mostly_match(pattern, column.peek(range(min(_SAMPLED_ROWS, len(column)))))


def _repeats_genes(sheet: Sheet, cell_column: Column, gene_column: Column) -> bool:
    """Whether genes come several times in a cell, with nothing that is headed as a count.

    Cell names may start again in each image or group. Under a plain header for genes, which messages about long tables
    can go by, only positions make the rows molecules.
    """
    if any(vocabulary.names_counts(column.name) for column in sheet):
        return False
    has_positions = {"x", "y"} <= {word for column in sheet for word in words(column.name).split()}
    has_numbers = any(column.is_numeric for column in sheet.without(cell_column, gene_column))
    if vocabulary.names_genes(gene_column.name) and has_numbers and not has_positions:
        return False
    groups = [column for column in sheet if vocabulary.names_design(column.name)]
    rows = combine_codes(*(column.labels.codes for column in (cell_column, gene_column, *groups)))
    return count_distinct(rows) < sheet.height
