"""Which of a table's rows are spike-ins: RNA that was added to each well, and that no cell made."""

import re
from os import PathLike
from pathlib import Path

import numpy as np

from burstfit.data.dataset import Dataset
from burstfit.errors import InputError, UsageError
from burstfit.io.count_table import CountTable
from burstfit.io.request import read_gene_list
from burstfit.messages import counted, note, option
from burstfit.quoting import listing, quote
from burstfit.settings import FilePath
from burstfit.settings.reading import NO_SPIKE_INS, ONLY_NAMED_SPIKE_INS

_USUAL_NAME = re.compile(r"ERCC(-|[._]\d{5})", re.IGNORECASE)
"""How the names of ERCC's controls start, also once R has written `ERCC.00002`. The gene ERCC1 is none of them."""


def find_spike_ins(table: CountTable, names: list[str], choice: FilePath | None) -> list[int]:
    """The positions of the spike-ins among the table's genes. The user is told of any.

    Args:
        table: The table, any of whose kinds of gene name may match.
        names: The genes' unique names.
        choice: The option `spike_ins`: a file of names, a prefix, `none`, or None for the usual names.
    """
    if choice in (NO_SPIKE_INS, ONLY_NAMED_SPIKE_INS):
        return []
    kinds = [names, *table.gene_names]
    if choice is None:
        matches = [[bool(_USUAL_NAME.match(name)) for name in kind] for kind in kinds]
    elif isinstance(choice, PathLike) or (Path(choice).exists() and not Path(choice).is_dir()):
        listed = set(read_gene_list(choice))
        matches = [[name in listed for name in kind] for kind in kinds]
    else:
        matches = [[name.startswith(choice) for name in kind] for kind in kinds]
    positions = np.flatnonzero(np.any(matches, axis=0)).tolist()

    found = [names[gene] for gene in positions]
    if found:
        note(f"Spike-ins, which are neither fitted nor part of the totals: {len(found):,} ({listing(found, 3)}).")
    elif choice is not None:
        raise InputError(
            f"{table.source} has no gene that starts with {quote(str(choice))}, or that a file of that name lists. "
            f"Give {option('spike_ins')} the start of the spike-ins' names, or a file with one name on each line."
        )
    return positions


def refuse_assumed_spike_ins(dataset: Dataset) -> None:
    """For the textbook model: refuse a data set whose spike-ins were taken out of the totals unasked."""
    if dataset.spike_ins and not dataset.spike_ins_were_named:
        raise UsageError(
            f"With {option('plain', True)} spike-ins are genes, but read_counts has set "
            f"{counted(len(dataset.spike_ins), 'spike-in')} aside. Give it {option('spike_ins', NO_SPIKE_INS)}, or "
            f"{option('spike_ins', 'ERCC-')} to keep them apart."
        )
