"""Facts about genes from a side table: half-lives and covariates."""

import os
from collections.abc import Sequence
from typing import NamedTuple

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
from burstfit.quoting import listing, quote, suggestion
from burstfit.settings import FilePath

_MISSING_LEVELS = set(MISSING_MARKS) - {"None"}
"""What stands for no value in a column of text. `None` is an ordinary level, as of a motif."""
_CHROMOSOME_HEADERS = ("chr", "chrom", "chromosome")
"""Their numbers are names, and no quantity."""
_NEUTRAL_HEADERS = ("x", "value", "hours", "h")
"""Headers that do not say what was measured."""
_NOT_LISTED = -1
"""The code of a gene that a side table lacks."""


class _Join(NamedTuple):
    """Which rows of a table are about which genes: those whose codes are equal. A gene may have several, or none."""

    row_codes: Ints
    gene_codes: Ints

    def rows(self) -> Ints:
        """The rows that are about one of the genes."""
        return np.flatnonzero(np.isin(self.row_codes, self.gene_codes))


def read_gene_info(
    table: FilePath | pd.DataFrame, genes: Sequence[str], wanted: Sequence[str] | None = None
) -> pd.DataFrame:
    """Read a table about genes, such as their lengths or promoter motifs, and line it up with some genes.

    A gene that is listed several times gets the median of each column of numbers, and the first value of each other.

    Args:
        table: A path or a DataFrame. The genes' names may be in any of its columns.
        genes: The names to look up, exactly as the table spells them.
        wanted: The columns to read; by default all. The others are left empty, so that a fault in one is no obstacle.

    Returns:
        A row for each of `genes`, indexed by name, with NaN where the table lacks the gene or the value.

    Example:
        >>> info = pd.DataFrame({"gene": ["Myc", "Myc", "Sox2"], "length": [100, 300, 900]})
        >>> read_gene_info(info, ["Sox2", "Myc", "Nanog"])["length"].tolist()
        [900.0, 200.0, nan]
    """
    sheet = read_sheet(table)
    kinds = [list(genes)]
    name_column = _find_name_column(sheet, kinds)
    join = _Join(row_codes=name_column.labels.codes, gene_codes=_gene_codes(name_column, kinds))
    return _values_by_gene(sheet, sheet.without(name_column), join, genes, wanted)


def own_gene_info(table: CountTable, names: list[str], wanted: Sequence[str]) -> pd.DataFrame:
    """As `read_gene_info`, from the table's own columns about its genes, such as an AnnData's `var`."""
    genes = np.arange(len(names))
    join = _Join(row_codes=genes if table.row_genes is None else table.row_genes, gene_codes=genes)
    return _values_by_gene(table.gene_columns, list(table.gene_columns), join, names, wanted)


def _values_by_gene(
    sheet: Sheet, columns: Sequence[Column], join: _Join, genes: Sequence[str], wanted: Sequence[str] | None
) -> pd.DataFrame:
    """Some of a sheet's columns with a row for each of `genes`. Those that are not `wanted` are left empty."""
    rows = join.rows()
    codes = join.row_codes[rows]

    by_code = {}
    for column in columns:
        if not column.name:
            continue
        if wanted is not None and column.name not in wanted:
            by_code[column.name] = pd.Series()
            continue
        values = sheet.get(column.name, "gene_info").take(rows)  # `get` refuses two columns of one name.
        if column.is_numeric and column.name.lower() not in _CHROMOSOME_HEADERS:
            by_code[column.name] = pd.Series(values.numbers()).groupby(codes).median()
        else:
            text = pd.Series(values.labels.tolist(), dtype="str")
            by_code[column.name] = text.mask(text.isin(_MISSING_LEVELS)).groupby(codes).first()
    info = pd.DataFrame(by_code).reindex(join.gene_codes)
    return info.set_axis(pd.Index(genes, name="gene"))


def half_lives(table: CountTable, choice: float | FilePath, names: list[str], genes: Ints) -> Floats:
    """The mRNA half-life of each chosen gene in hours: the median if several are given, and NaN if none is.

    Args:
        table: The counts.
        choice: A number of hours for all genes, the name of a column of `table`, or the path of a side table.
        names: The unique names of all the table's genes.
        genes: The positions of the chosen genes among them.
    """
    hours_for_all = as_number(choice)
    if hours_for_all is not None:
        require_positive(option("half_life"), hours_for_all)
        return np.full(len(genes), hours_for_all)

    column, join = _find_half_lives(table, os.fspath(choice), names, genes)  # type: ignore[arg-type]
    rows = join.rows()
    by_code = pd.Series(_as_hours(column.take(rows))).groupby(join.row_codes[rows]).median()
    hours = by_code.reindex(join.gene_codes).to_numpy()
    lacking = [names[gene] for gene in genes[np.isnan(hours)]]
    if lacking:
        note(f"{column.origin.source} has no half-life for {counted(len(lacking), 'gene')}: {listing(lacking, 3)}.")
    return hours


def _find_half_lives(table: CountTable, choice: str, names: list[str], genes: Ints) -> tuple[Column, _Join]:
    """The column of half-lives, in the table itself or else in a file, and which of its rows are about the `genes`."""
    column = table.gene_columns.find(choice)
    if column is not None:
        row_genes = np.arange(len(names)) if table.row_genes is None else table.row_genes
        return column, _Join(row_codes=row_genes, gene_codes=genes)

    if not os.path.exists(choice):  # noqa: PTH110 (unlike Path.exists, it takes any text)
        hint = suggestion(choice, (other.name for other in table.gene_columns), "columns about genes")
        raise InputError(
            f"{option('half_life')} is {quote(choice)}: not a number of hours, a file, or a column of {table.source}. "
            f"{hint}"
        )
    sheet = read_sheet(choice)
    kinds = [names, *table.gene_names]
    name_column = _find_name_column(sheet, kinds)
    join = _Join(row_codes=name_column.labels.codes, gene_codes=_gene_codes(name_column, kinds)[genes])
    return _half_life_column(sheet, name_column), join


def _find_name_column(sheet: Sheet, kinds: list[list[str]]) -> Column:
    """The column of a side table that holds most of the genes' names. `kinds` has a list for each kind of name."""
    known = {name for names in kinds for name in names if name}
    candidates = [
        column
        for column in sheet
        if column is sheet.columns[0] or not column.is_numeric or vocabulary.names_genes(column.name)
    ]
    if not candidates:
        raise InputError(f"{sheet.source} has no columns. Give a table with a row for each gene.")

    def merit(column: Column) -> tuple[int, bool]:
        """A key for sorting: the names that the column holds, and then whether it is headed as gene names."""
        return len(known.intersection(column.labels.levels)), vocabulary.names_genes(column.name)

    best = max(candidates, key=merit)
    if known.isdisjoint(best.labels.levels):
        raise InputError(
            f"{sheet.source} names none of the genes, such as {listing(kinds[0][:3])}. "
            "Give it a column with the names that the counts have, in the same letter case."
        )
    return best


def _gene_codes(name_column: Column, kinds: list[list[str]]) -> Ints:
    """Per gene: the column's code for the first of the gene's `kinds` of name that it holds, or `_NOT_LISTED`."""
    levels = pd.Index([level or None for level in name_column.labels.levels])  # Two empty names are no match.
    codes = np.full(len(kinds[0]), _NOT_LISTED)
    for names in kinds:
        codes = np.where(codes == _NOT_LISTED, levels.get_indexer(names), codes)
    return codes


def _half_life_column(sheet: Sheet, name_column: Column) -> Column:
    """The one column headed as half-lives, or else the one column of numbers whose header says nothing else."""
    found = [column for column in sheet if vocabulary.names_half_life(column.name)]
    if not found:
        numeric = [column for column in sheet.without(name_column) if column.is_numeric]
        found = [column for column in numeric if key(column.name) in _NEUTRAL_HEADERS or column.name.isdigit()]
    if len(found) != 1:
        raise InputError(
            f"{sheet.source}: none of the columns {listing(column.name for column in sheet)} is clearly the half-life. "
            "Head just one 'half_life', and give it in hours."
        )
    return found[0]


def _as_hours(column: Column) -> Floats:
    """A column of half-lives in hours, converted if its header names another unit. NaN where one is missing."""
    values = column.numbers()
    valid = np.isnan(values) | ((values > 0) & (values < np.inf))
    column.require(valid, "is not a half-life, which must be positive. Correct it, or leave it empty.")
    unit = vocabulary.time_unit(column.name) or "h"
    if unit != "h":
        note(f"Half-lives in column {column.title} are converted from {unit} to hours.")
    return values * HOURS_PER_UNIT[unit]
