"""Quick estimates, from moments alone, of how each gene differs between the conditions. `depth` decides from them."""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.commands.diff.conditions import Conditions
from burstfit.data.cells import MAX_FITTED_COUNT, FlatBlock
from burstfit.runs.chunks import gene_spans

_WELL_EXPRESSED_MOLECULES = 20
"""A gene is well expressed if each condition would show at least this many molecules, were the gene unchanged."""
_PSEUDOCOUNT = 0.5
"""Molecules added to a gene's total, so that a silent condition has a finite log mean."""
_LEAST_EXCESS_FANO = 0.3
"""Nearer to Poisson than this, a gene's burst size from moments is mostly noise."""
_TRIMMING_ROUNDS = 5
_TRIMMING_WIDTH = 2.5
"""In median absolute deviations, which is about 1.7 standard deviations of a normal."""


class LogRatios(NamedTuple):
    """Natural logs of B over A, all at size factor 1."""

    total: float
    """Of the sum of all the genes' means."""
    means: Floats
    """Of each well-expressed gene's mean."""
    standard_errors: Floats
    """The standard error of each of `means`."""
    burst_sizes: Floats
    """Of the burst size, for each well-expressed gene that is clearly overdispersed in both conditions."""


def moment_sums(conditions: Conditions, genes: list[str]) -> Floats:
    """The sums over cells of n, s, n (n - 1) and s², for counts n and size factors s, as (4, strata, genes).

    The strata are those of `Conditions.strata`.
    """
    spans = gene_spans(len(genes), len(genes) * conditions.entries_per_gene)
    return np.concatenate([_sums_of_block(conditions.block(genes[span]), conditions.strata) for span in spans], axis=2)


def with_sizes_scaled(sums: Floats, log_factors: Floats) -> Floats:
    """`moment_sums` after each stratum's size factors are multiplied by exp of its `log_factors`."""
    powers = np.array([0, 1, 0, 2])
    return sums * np.exp(np.outer(powers, log_factors))[:, :, None]


def log_ratios(sums_a: Floats, sums_b: Floats) -> LogRatios | None:
    """Compare the genes' moments between two sets of cells. Returns None if either has no molecule of any gene.

    Each set has its `moment_sums`, (4, genes). For instant bursts of mean size b, a cell of size factor s has
    E[n] = m s and E[n (n - 1)] = (m² + m b) s². So

        m = Σ n / Σ s,    b = Σ n (n - 1) / (m Σ s²) - m,    Var(log m) = (1 + b Σ s² / Σ s) / Σ n.
    """
    sums = np.stack([sums_a, sums_b], axis=1)
    has_cells_in_both = (sums[1] > 0).all(axis=0)
    sums = sums[:, :, has_cells_in_both]

    molecules, exposures, _, _ = sums
    totals = (molecules / exposures).sum(axis=1)
    if not totals.all():
        return None
    # An unchanged gene's molecules would be shared between the conditions in proportion to their depths.
    depths = exposures * totals[:, None]
    expected_in_shallower = molecules.sum(axis=0) * depths.min(axis=0) / depths.sum(axis=0)
    well_expressed = expected_in_shallower >= _WELL_EXPRESSED_MOLECULES

    molecules, exposures, molecule_pairs, squared_exposures = sums[:, :, well_expressed]
    means = (molecules + _PSEUDOCOUNT) / exposures
    burst_sizes = np.maximum(molecule_pairs / squared_exposures / means - means, 0)
    excess_fano = burst_sizes * squared_exposures / exposures
    log_mean_variances = (1 + excess_fano) / (molecules + _PSEUDOCOUNT)
    overdispersed = (excess_fano > _LEAST_EXCESS_FANO).all(axis=0)
    burst_sizes_a, burst_sizes_b = burst_sizes[:, overdispersed]
    return LogRatios(
        total=math.log(totals[1] / totals[0]),
        means=np.log(means[1] / means[0]),
        standard_errors=np.sqrt(log_mean_variances.sum(axis=0)),
        burst_sizes=np.log(burst_sizes_b / burst_sizes_a),
    )


def _sums_of_block(block: FlatBlock, strata: Ints) -> Floats:
    """All four are 0 where a gene has a count that is too large to fit, as if it had no cells in that stratum."""
    counts, sizes = block.entries.counts, block.entries.sizes
    genes = np.repeat(np.arange(len(block.genes)), np.diff(block.starts[:: len(block.groups)]))
    shape = (int(strata.max()) + 1, len(block.genes))
    places = strata[block.cell_index] * len(block.genes) + genes
    terms = (counts, sizes, counts * (counts - 1.0), sizes**2)
    sums = np.array([np.bincount(places, term, shape[0] * shape[1]) for term in terms], np.float64)
    sums[:, places[counts > MAX_FITTED_COUNT]] = 0
    return sums.reshape(len(terms), *shape)


def trimmed_median(values: Floats) -> float:
    """The centre of the bulk of `values`: their median, taken again and again over only those that lie near it.

    Unlike the plain median, it is hardly moved by a large minority of genes that all change in one direction.
    """
    centre = np.median(values)
    for _ in range(_TRIMMING_ROUNDS):
        distances = np.abs(values - centre)
        is_near = distances <= _TRIMMING_WIDTH * np.median(distances)
        centre = np.median(values[is_near])
    return float(centre)
