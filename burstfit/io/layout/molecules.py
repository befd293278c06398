"""Tables with a row for each molecule, as sequencers and imagers write them before anything is counted."""

import re

import numpy as np

from burstfit.errors import InputError
from burstfit.io import vocabulary
from burstfit.io.labels import combine_codes, count_distinct
from burstfit.io.layout.columns import LARGEST_PANEL, cell_name_column, coordinate_columns, gene_name_columns
from burstfit.io.layout.orientation import GENE_ID, mostly_match
from burstfit.io.layout.values import recurs
from burstfit.io.sheet import Column, Sheet

_SEQUENCE = re.compile(r"^[ACGTN]{6,}(-\d+)?$")
"""A cell's barcode or a molecule's UMI."""
_SAMPLED_ROWS = 20
_FEWEST_GENES = 5


def refuse_molecules(sheet: Sheet) -> None:
    """Refuse a table in which each cell has many rows that a UMI or a position tells apart, or that repeat a gene."""
    if len(sheet.columns) > LARGEST_PANEL:
        return
    texts = [column for column in sheet if not column.is_numeric]
    sequences = [column for column in texts if _starts_with(_SEQUENCE, column)]
    cell_column = cell_name_column(sheet) or min(sequences, key=lambda column: len(column.labels.levels), default=None)
    if cell_column is None or not recurs(cell_column.labels.codes):
        return
    others = [column for column in texts if column not in (cell_column, *sequences)]
    gene_column = _find_gene_column(sheet, others, has_barcodes=cell_column in sequences)

    # Barcodes may recur on each plate, but the plates' own index sequences are fewer than they are.
    cells = len(cell_column.labels.levels)
    has_umis = any(len(column.labels.levels) > cells for column in sequences if column is not cell_column)
    if has_umis or _rows_repeat(sheet, cell_column, gene_column):
        gene = "gene" if gene_column is None else gene_column.title
        raise InputError(
            f"{sheet.source} seems to have a row for each molecule or read, since a cell's barcode or name recurs with "
            f"other UMIs, positions or the like. Count the rows for each {cell_column.title} and {gene}, and save the "
            "result with the columns cell, gene and count."
        )


def _starts_with(pattern: re.Pattern[str], column: Column) -> bool:
    """Whether most of the column's first values have the pattern."""
    return mostly_match(pattern, column.peek(range(min(_SAMPLED_ROWS, len(column)))))


def _find_gene_column(sheet: Sheet, texts: list[Column], has_barcodes: bool) -> Column | None:
    """Of the `texts`, a column that is headed as genes or holds their IDs; beside barcodes, any with many names."""
    candidates = [column for column in gene_name_columns(sheet) if column in texts]
    candidates += [column for column in texts if _starts_with(GENE_ID, column)]
    if has_barcodes:
        candidates += [
            column
            for column in texts
            if len(column.labels.levels) >= _FEWEST_GENES and not vocabulary.describes_cells(column.name)
        ]
    return next(iter(candidates), None)


def _rows_repeat(sheet: Sheet, cell_column: Column, gene_column: Column | None) -> bool:
    """Whether a cell has several rows for one gene, with nothing that is headed as a count.

    Cell names may also start again in each image or group. So a table without genes needs positions, and each cell's
    rows together. Under a plain header for genes, numbers without positions are left to be judged as a long table.
    """
    if any(vocabulary.names_counts(column.name) for column in sheet):
        return False
    positions = coordinate_columns(sheet.columns)
    keys = [cell_column, *(column for column in sheet.without(*positions) if vocabulary.names_design(column.name))]
    if gene_column is None:
        are_together = (np.diff(cell_column.labels.codes) == 0).mean() > 1 / 2
        if not (positions and are_together):
            return False
    else:
        has_numbers = any(column.is_numeric for column in sheet.without(cell_column, gene_column))
        if vocabulary.names_genes(gene_column.name) and has_numbers and not positions:
            return False
        keys.append(gene_column)
    return count_distinct(combine_codes(*(column.labels.codes for column in keys))) < sheet.height
