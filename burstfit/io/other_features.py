"""Features that pipelines list among the genes, and that only their names give away: antibodies, controls and peaks.

They would be fitted as genes, and would add to every cell's total.
"""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Ints
from burstfit.io.count_table import CountTable
from burstfit.messages import counted, note
from burstfit.quoting import listing, spelling


class _Kind(NamedTuple):
    """One kind of feature that is no gene."""

    noun: str
    marks: tuple[str, ...]
    """Each such name holds one of these. Looking for them is far quicker than the pattern."""
    pattern: str
    """Found in the name, in lower case."""


_KINDS = (
    _Kind(
        "antibody tag",
        ("abo", "(ab)", "total", "adt", "hto", "hashtag", "cite"),
        r"\|(p|st)abo$|\(ab\)$|total[-_. ]?seq|^(adt|cite)[-_.:]|[-_.]adt$|^(hto|hashtag)[-_. ]?(\d+|[a-z])$",
    ),
    _Kind(
        "control probe",
        ("blank", "neg", "control", "code"),
        r"^(blank|negprb|negative|negprobe|systemcontrol|falsecode)[-_. ]?\d+$"
        r"|^(negcontrol(probe|codeword)|(unassigned|deprecated)codeword)[-_.]",
    ),
    _Kind("peak", ("chr",), r"^chr\w+[:_.-]\d+[_.-]\d+$"),
)


def without_other_features(table: CountTable, asked: list[str]) -> CountTable:
    """The table without its antibody tags, control probes and peaks, unless it holds nothing else.

    One that the user `asked` for by name stays, but is no part of the cells' totals.
    """
    if not table.gene_names:
        return table
    names = table.gene_names[0]
    found = _find(names)
    others = {position for positions in found.values() for position in positions}
    if len(others) in (0, len(names)):
        return table

    wanted = set(map(spelling, asked))
    left_out = {position for position in others if spelling(names[position]) not in wanted}
    for noun, positions in found.items():
        own_names = [names[position] for position in positions if position in left_out]
        if own_names:
            note(f"Left out {counted(len(own_names), noun)}: {listing(own_names, 3)}.")
    genes = np.delete(np.arange(len(names)), list(left_out))
    outside_totals = np.flatnonzero(np.isin(genes, list(others)))
    return replace(take_genes(table, genes), outside_totals=outside_totals.tolist())


def _find(names: list[str]) -> dict[str, list[int]]:
    """For each kind's noun, the positions of the names of that kind."""
    text = "\n".join(names).lower()
    if text.count("\n") >= len(names):  # A name holds a line end itself.
        text = "\n".join(name.replace("\n", " ") for name in names).lower()
    found = {}
    for kind in _KINDS:
        lines = {line for mark in kind.marks for line in _lines_with(text, mark)}
        found[kind.noun] = sorted(line for line in lines if re.search(kind.pattern, names[line].lower()))
    return found


def _lines_with(text: str, mark: str) -> list[int]:
    """The numbers, from 0, of the lines that hold the mark; a line comes as often as it does."""
    line_ends = [piece.count("\n") for piece in text.split(mark)[:-1]]
    return np.cumsum(line_ends, dtype=np.int64).tolist()


def take_genes(table: CountTable, genes: Ints) -> CountTable:
    """The table with only the genes at these positions, which ascend."""
    cells = np.arange(len(table.cell_names))
    rows = genes
    row_genes = None
    if table.row_genes is not None:
        rows = np.flatnonzero(np.isin(table.row_genes, genes))
        row_genes = np.searchsorted(genes, table.row_genes[rows])
    return replace(
        table,
        counts={name: store.select(genes, cells) for name, store in table.counts.items()},
        gene_names=[[names[gene] for gene in genes.tolist()] for names in table.gene_names],
        gene_columns=table.gene_columns.take(rows),
        row_genes=row_genes,
        sites=None if table.sites is None else table.sites.select(genes, cells),
    )
