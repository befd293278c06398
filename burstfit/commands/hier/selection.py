"""Which of a table's genes make up the population, and which model suits them."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from burstfit.arrays import Ints, Mask
from burstfit.commands.hier.covariates import Terms, make_terms
from burstfit.commands.hier.gene import POOLED
from burstfit.commands.hier.settings import HierSettings
from burstfit.commands.statuses import ALL_ZERO, NO_COVARIATE, OK, SPIKE_IN, reason_not_to_fit
from burstfit.data.cells import Cells
from burstfit.data.dataset import Dataset
from burstfit.errors import InputError
from burstfit.messages import counted, note, option
from burstfit.models.population import LEAST_GENES
from burstfit.noise import Noise
from burstfit.runs.chunks import gene_spans

_MANY_GENES = 1000
_FAINT_MEAN = 0.1
"""In molecules per cell. Below this, hardly a cell has the three molecules that it takes to show a burst's length."""


@dataclass(frozen=True)
class GeneSelection:
    """A data set, with its noise, the status of each gene, and the covariates of those that are pooled."""

    dataset: Dataset
    noise: Noise
    statuses: list[str]
    pooled: Ints
    """The positions in `dataset` of the genes that are sampled: the population's, and any silent genes or freaks."""
    all_zero: Mask
    """Per pooled gene: whether it has no molecule."""
    terms: Terms

    @property
    def checksum(self) -> str:
        """A digest of which genes are pooled, and of their covariates."""
        return hashlib.sha256(self.pooled.tobytes() + self.terms.values.tobytes()).hexdigest()

    def cells(self, span: slice) -> list[Cells]:
        """The cells of each gene in this span of the pooled ones."""
        return [self.noise.applied(unit).cells for (unit,) in self.dataset.block(self.pooled[span]).by_gene()]


def default_model(dataset: Dataset) -> str:
    """`telegraph`, but `nb` for a large table most of whose genes with molecules are faint, as in droplet data.

    Such counts leave the population of koff open along a thin ridge, which the chains would take hours to travel.
    """
    if len(dataset.genes) <= _MANY_GENES:
        return "telegraph"
    means = []
    for span in gene_spans(len(dataset.genes), dataset.entries):
        means += [unit.cells.counts.mean() for (unit,) in dataset.block(span).by_gene() if unit.cells.counts.any()]
    if not means or np.median(means) >= _FAINT_MEAN:
        return "telegraph"
    note(
        f"Model: nb, with instant bursts, since most genes have under {_FAINT_MEAN} molecules per cell, too few to "
        f"show how long a burst lasts. {option('model', 'telegraph')} asks for that anyway, and may not converge."
    )
    return "nb"


def select_genes(
    dataset: Dataset,
    noise: Noise,
    covariates: pd.DataFrame,
    baselines: Mapping[str, str],
    settings: HierSettings,
    max_count: int,
) -> GeneSelection:
    """Pool the genes that have all `covariates` and can be fitted, or have no molecule. Refuses too few of them."""
    statuses = []
    for span in gene_spans(len(dataset.genes), dataset.entries):
        for (unit,) in dataset.block(span).by_gene():
            statuses.append(reason_not_to_fit(unit.cells, settings.min_cells, max_count) or OK)
    for gene in np.flatnonzero(covariates.isna().any(axis=1)):
        if statuses[gene] != SPIKE_IN:
            statuses[gene] = NO_COVARIATE
    tally = Counter(statuses)
    if tally[OK] < LEAST_GENES:
        others = ", ".join(f"{number:,} {status}" for status, number in tally.items() if status != OK)
        raise InputError(
            f"hier needs at least {LEAST_GENES} genes with molecules to learn a population from, and {dataset.source} "
            f"gives {tally[OK]}{f' (besides {others})' if others else ''}. Give more genes, or use burstfit fit."
        )
    if tally[ALL_ZERO] and settings.plain:
        silent = counted(tally[ALL_ZERO], "gene")
        note(f"The population includes {silent} with no molecule, as its most weakly expressed.")
    pooled = np.flatnonzero(np.isin(statuses, POOLED))
    all_zero = np.array(statuses)[pooled] == ALL_ZERO
    terms = make_terms(covariates.iloc[pooled], baselines, typical=~all_zero | settings.plain)
    return GeneSelection(dataset, noise, statuses, pooled, all_zero, terms)
