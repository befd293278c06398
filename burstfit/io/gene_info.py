"""Facts about genes from a side table: half-lives and covariates."""

import os
from collections.abc import Sequence

import numpy as np
import pandas as pd

from burstfit.arrays import Floats, Ints
from burstfit.data.time_units import HOURS_PER_UNIT
from burstfit.errors import InputError, require_positive
from burstfit.io import vocabulary
from burstfit.io.count_table import CountTable
from burstfit.io.files import read_sheet
from burstfit.io.names import key
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.request import as_number
from burstfit.io.sheet import Column, Sheet
from burstfit.messages import counted, note, option
from burstfit.options import FilePath
from burstfit.quoting import listing, quote, suggestion

_NO_LEVEL = set(MISSING_MARKS) - {"None"}
"""`None` is an ordinary level, as of a motif."""


def read_gene_info(
    table: FilePath | pd.DataFrame, genes: Sequence[str], wanted: Sequence[str] | None = None
) -> pd.DataFrame:
    """A side table with a row for each of `genes`, NaN where it lacks one.

    The names may be in any column. A gene listed several times gets the median of each numeric column and the first
    value of each other one. Columns other than the `wanted` ones are left empty, so that a fault in one is no obstacle.
    """
    sheet = read_sheet(table)
    names, (codes,) = _match(sheet, [list(genes)])
    rows = np.flatnonzero(np.isin(names.labels.codes, codes))
    owners = names.labels.codes[rows]
    columns = {}
    for column in sheet:
        if column is names or not column.name:
            continue
        if wanted is not None and column.name not in wanted:
            columns[column.name] = pd.Series()
            continue
        found = sheet.get(column.name, "gene_info").take(rows)
        if column.is_numeric and column.name.lower() not in ("chr", "chrom", "chromosome"):
            columns[column.name] = pd.Series(found.numbers()).groupby(owners).median()
        else:
            text = pd.Series(found.labels.tolist(), dtype="str")
            columns[column.name] = text.mask(text.isin(_NO_LEVEL)).groupby(owners).first()
    return pd.DataFrame(columns).reindex(codes).set_axis(pd.Index(genes, name="gene"))


def _match(sheet: Sheet, kinds: list[list[str]]) -> tuple[Column, list[Ints]]:
    """The column that names most of the genes, and for each kind of name each gene's label in it, or -1."""
    known = {name for names in kinds for name in names if name}
    candidates = [c for c in sheet if c is sheet.columns[0] or not c.is_numeric or vocabulary.names_genes(c.name)]
    if not candidates:
        raise InputError(f"{sheet.source} has no columns. Give a table with a row for each gene.")
    names = max(candidates, key=lambda c: (len(known.intersection(c.labels.levels)), vocabulary.names_genes(c.name)))
    if known.isdisjoint(names.labels.levels):
        raise InputError(
            f"{sheet.source} names none of the genes, such as {listing(kinds[0][:3])}. "
            "Give it a column with the names that the counts have, in the same letter case."
        )
    levels = pd.Index([level or None for level in names.labels.levels])
    return names, [levels.get_indexer(kind) for kind in kinds]


def half_lives(table: CountTable, choice: float | FilePath, names: list[str], genes: Ints) -> Floats:
    """Hours for each of the `genes`, from one number, a column of the table or a file; NaN where it has none."""
    if (hours := as_number(choice)) is not None:
        require_positive(option("half_life"), hours)
        return np.full(len(genes), hours)
    text = os.fspath(choice)  # type: ignore[arg-type]
    if (column := table.gene_columns.find(text)) is not None:
        owners, codes = np.arange(len(names)) if table.row_genes is None else table.row_genes, genes
    elif os.path.exists(text):  # noqa: PTH110 (unlike Path.exists, it takes any text)
        sheet = read_sheet(text)
        labels, matches = _match(sheet, [names, *table.gene_names])
        column, owners, codes = _half_life_column(sheet, labels), labels.labels.codes, matches[0][genes]
        for match in matches[1:]:
            codes = np.where(codes < 0, match[genes], codes)
    else:
        hint = suggestion(text, (column.name for column in table.gene_columns), "columns about genes")
        raise InputError(
            f"{option('half_life')} is {quote(text)}: not a number of hours, a file, or a column of {table.source}. "
            f"{hint}"
        )
    rows = np.flatnonzero(np.isin(owners, codes))
    medians = pd.Series(_hours(column.take(rows))).groupby(owners[rows]).median().reindex(codes).to_numpy()
    if lacking := [names[gene] for gene in genes[np.isnan(medians)]]:
        note(f"{column.origin.source} has no half-life for {counted(len(lacking), 'gene')}: {listing(lacking, 3)}.")
    return medians


def _half_life_column(sheet: Sheet, names: Column) -> Column:
    """One that is named so, or else the only numbers, unless their header says that they are something else."""
    found = [column for column in sheet if vocabulary.names_half_life(column.name)] or [
        column
        for column in sheet.without(names)
        if column.is_numeric and (key(column.name) in ("x", "value", "hours", "h") or column.name.isdigit())
    ]
    if len(found) != 1:
        raise InputError(
            f"{sheet.source}: none of the columns {listing(column.name for column in sheet)} is clearly the half-life. "
            "Head just one 'half_life', and give it in hours."
        )
    return found[0]


def _hours(column: Column) -> Floats:
    values = column.numbers()
    valid = np.isnan(values) | ((values > 0) & (values < np.inf))
    column.require(valid, "is not a half-life, which must be positive. Correct it, or leave it empty.")
    unit = vocabulary.time_unit(column.name) or "h"
    if unit != "h":
        note(f"Half-lives in column {column.title} are converted from {unit} to hours.")
    return values * HOURS_PER_UNIT[unit]
