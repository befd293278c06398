"""Matrices that were counted against several genomes, as of mixed species or of a graft and its host."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from burstfit.arrays import Mask
from burstfit.errors import InputError, UsageError
from burstfit.io.count_table import CountTable
from burstfit.io.names import sample
from burstfit.io.numerals import MISSING_MARKS
from burstfit.io.other_features import take_genes
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote, quoted_option, spelling, suggestion

_PREFIX = re.compile(
    r"(GRC[a-z]\d+|(?:hg|mm|rn|dm|ce)\d{1,2}|HUMAN|MOUSE)[-_]+(?=\w)"  # before any name
    r"|([\w.-]+?)_+(?=ENS[A-Z]*G\d)"  # before an Ensembl ID
)
"""Cell Ranger puts the genome before each gene's name and ID, as in `mm10___Actb`, and other programs keep it."""
_MOST_GENOMES = 5
"""More prefixes than this are something else, such as symbols before IDs."""
_SMALLEST_SPECIES = 0.1
"""A genome with a smaller share of the genes is a virus or a transgene, and has no cells of its own."""


def choose_genome(source: str, genomes: list[str], wanted: str | None) -> str:
    """The one of a file's `genomes` that the user `wanted`, in any letter case. Among several, they must choose."""
    if wanted is None:
        if len(genomes) > 1:
            raise InputError(
                f"{source} holds the genomes {listing(genomes)}, which cannot be fitted together. "
                f"Choose one, as with {quoted_option('genome', quote(genomes[0]))}."
            )
        return genomes[0]
    for genome in genomes:
        if spelling(genome) == spelling(str(wanted)):
            return genome
    raise InputError(f"{source} has no genome {quote(str(wanted))}. {suggestion(str(wanted), genomes, 'genomes')}")


def one_genome(table: CountTable, wanted: str | None) -> CountTable:
    """The table with the genes of one genome, and with the cells of other species marked.

    A gene of no genome stays, as spike-ins do. Each gene then answers to its name without the genome too.
    """
    of_genes = _genomes_of_genes(table)
    genomes = [genome for genome in pd.unique(of_genes) if genome and "ercc" not in genome.lower()]
    if not genomes and wanted is not None:
        raise UsageError(f"{table.source} does not say which genome its genes are of. Leave out {option('genome')}.")
    if not genomes:
        return table
    chosen = choose_genome(table.source, genomes, wanted)
    if len(genomes) == 1:
        return table

    is_other = np.isin(of_genes, genomes) & (of_genes != chosen)
    note(f"Left out {counted(int(is_other.sum()), 'gene')} of other genomes than {quote(chosen)}.")
    own = take_genes(table, np.flatnonzero(~is_other))
    prefix = re.compile(rf"^{re.escape(chosen)}[-_]+")
    plain_names = [[prefix.sub("", name) for name in names] for names in own.gene_names]
    species = [genome for genome in genomes if (of_genes == genome).mean() >= _SMALLEST_SPECIES]
    is_foreign = _of_other_species(table, of_genes, chosen, species) if chosen in species else None
    return replace(own, gene_names=own.gene_names + plain_names, is_foreign=is_foreign)


def _genomes_of_genes(table: CountTable) -> np.ndarray:
    """Each gene's genome, from a column or else from its names; `""` if it has none. Empty if no gene has one."""
    column = table.gene_columns.find("genome") if table.row_cells is None else None
    if column is not None and not column.is_numeric:
        codes, levels = column.labels
        of_rows = np.array(["" if level in MISSING_MARKS else level for level in levels], dtype=object)[codes]
        if table.row_genes is None:
            return of_rows
        of_genes = np.full(len(table.gene_names[0]), "", dtype=object)
        is_known = of_rows != ""
        of_genes[table.row_genes[is_known]] = of_rows[is_known]
        return of_genes
    for names in table.gene_names:
        prefixes = pd.Series([_prefix(name) for name in sample(names)])
        is_usual = (prefixes != "").mean() > 1 / 2
        if is_usual and prefixes.nunique() <= min(_MOST_GENOMES, len(prefixes) / 2):
            return np.array([_prefix(name) for name in names], dtype=object)
    return np.array([], dtype=object)


def _prefix(name: str) -> str:
    """The genome at the start of a gene's name, or `""`."""
    match = _PREFIX.match(name)
    return "" if match is None else match[1] or match[2]


def _of_other_species(table: CountTable, of_genes: np.ndarray, chosen: str, species: list[str]) -> Mask:
    """Per cell: whether it has more molecules of another species. Its counts of the chosen one are then ambient RNA."""
    totals = {name: sum(store.totals(of_genes == name) for store in table.counts.values()) for name in species}
    is_foreign = np.max(list(totals.values()), axis=0) > totals[chosen]
    if is_foreign.all():
        raise InputError(
            f"{table.source}: every cell has more molecules of another genome than of {quote(chosen)}. "
            f"Choose another {option('genome')}."
        )
    if is_foreign.any():
        note(f"Left out {counted(int(is_foreign.sum()), 'cell')} whose molecules are mostly of another genome.")
    return is_foreign
