"""Extrinsic noise: variation that genes share, from the cells' type, state, phase or batch.

Each gene gets its own factor in each cell, exp(x·β), which multiplies its synthesis rate as the size factor does. The
cell's scores x are on factors that the other genes show, and on any covariates that the user names. The gene's
loadings β are fitted here, in the worker.

A stratum is the cells of one group and time and, if the caller says so, of one condition or replicate. Factors describe
variation within strata alone, so they leave each stratum's mean exposure as it was.
"""

import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT, Cells, Unit
from burstfit.noise.loadings import Regression, regress
from burstfit.simd.compiler import kernel

CAUTION = "extrinsic"
LARGEST_RELIABLE_SHARE = 0.5
"""Beyond this `extrinsic_share`, the correction is larger than the variance that it leaves for bursting."""
NO_FOLD = -1
"""The fold of the genes that had no part in finding the factors."""

_FEWEST_CELLS = 10
_FEWEST_MOLECULES = 5
_MOST_UNSEEN = 0.75
"""The largest share of a gene's remaining variance that is put down to error in the scores."""
_DOUBT_WHERE_EQUAL = 0.3
"""`NoiseFound.doubt` where the scores miss as much variance as bursts make. It goes as the root of that ratio.

Both the size and the root are empirical: they describe the errors in the tables of `benchmarks/extrinsic.py`.
"""
_LARGEST_LEVERAGE = 0.9
_LARGEST_MENDING = 2.0
"""The most that a cell's log factor is moved from what its scores predict."""
_LEAST_FACTOR = 1e-3
"""A gene is as good as silent in such a cell, and smaller factors would only cost size nodes."""


class Terms(NamedTuple):
    """What the genes of one fold are regressed on. None of it depends on their own counts."""

    scores: NDArray[np.float32]
    """(terms, cells): the factors, then depth, then the covariates."""
    doubts: Floats
    """Per term: the variance that its scores miss, where theirs is 1."""
    size_shares: NDArray[np.float32]
    """Per cell: the share of its size factor that is not the fold's own molecules, as part of a total is."""


@dataclass(frozen=True, kw_only=True)
class Extrinsic:
    """The cells' scores on factors and covariates. There may be none."""

    terms: Mapping[int, Terms]
    """By fold."""
    folds: Mapping[str, int]
    """By gene. One that is not here has `NO_FOLD`."""
    strengths: Floats
    """Per term: the typical square of a loading, relative to the others of its family."""
    families: Ints
    """Per term, ascending from 0. The factors are one family, depth is one, and so is each covariate."""
    strata: Ints
    """Per cell."""
    description: Mapping[str, Any]
    """For `Noise.describe`."""

    def for_genes(self, genes: Sequence[str]) -> Self:
        """As much of it as a worker needs for these genes."""
        folds = {gene: self.folds.get(gene, NO_FOLD) for gene in genes}
        return replace(self, folds=folds, terms={fold: self.terms[fold] for fold in set(folds.values())})

    def applied(self, unit: Unit) -> Unit:
        """The unit with its cells' extrinsic factors, its `extrinsic_share` and any caution."""
        if not len(self.families):
            return unit._replace(noise=unit.noise._replace(extrinsic_share=0.0))
        if _can_show_loadings(unit.cells):
            factors, share, doubt = self._fit(unit)
        else:
            factors, share, doubt = np.ones(len(unit.cells)), 0.0, 0.0
        cautions = (*unit.noise.cautions, CAUTION) if share > LARGEST_RELIABLE_SHARE else unit.noise.cautions
        found = unit.noise._replace(extrinsic_share=share, cautions=cautions, doubt=doubt)
        return unit._replace(cells=unit.cells.changed(extrinsic=factors), noise=found)

    def _fit(self, unit: Unit) -> tuple[Floats, float, float]:
        """The cells' extrinsic factors, and the gene's `extrinsic_share` and `doubt`."""
        counts = unit.cells.counts
        scores, doubts, size_shares = self.terms[self.folds.get(unit.gene, NO_FOLD)]
        strata = self.strata
        if len(counts) < len(strata):
            scores = scores.take(unit.cell_index, axis=1)
            size_shares = size_shares[unit.cell_index]
            strata = strata[unit.cell_index]
        fit = regress(counts, unit.cells.sizes * size_shares, strata, scores, self.strengths, self.families)

        # Each of these variances is a log(1 + CV²), so that those of independent factors add up.
        remaining = math.log1p(fit.dispersion)
        unseen = min(max(float(doubts @ (fit.loadings**2 - fit.chance_squares)), 0.0), _MOST_UNSEEN * remaining)
        normals = np.random.default_rng(zlib.crc32(unit.gene.encode())).standard_normal(len(counts))
        factors, seen = _factors(fit, unseen, normals, unit.cells.sizes, size_shares, strata)
        bursting = remaining - unseen
        share = 1 - math.expm1(bursting) / math.expm1(remaining + seen)
        return factors, share, _DOUBT_WHERE_EQUAL * math.sqrt(unseen / bursting)


def _can_show_loadings(cells: Cells) -> bool:
    """Whether the cells will be fitted, and hold enough molecules to say anything of a factor."""
    if cells.is_spike_in or len(cells) < _FEWEST_CELLS:
        return False
    return cells.totals.molecules >= _FEWEST_MOLECULES and cells.totals.largest <= MAX_FITTED_COUNT


@kernel
def _factors(
    fit: Regression, unseen: float, normals: Floats, sizes: Floats, size_shares: NDArray[np.float32], strata: Ints
) -> tuple[Floats, float]:
    """Each cell's extrinsic factor, and log(1 + CV²) of the part of them that the scores predict.

    That prediction errs in two ways, and each is mended.

    - The loadings were fitted to these counts, so they take some of the bursts. Each residual is given back its full
      variance, by inflating it 1 / √(1 - leverage) times.
    - Scores are noisy, so a part of the log factor, of variance τ² = `unseen`, is missed and would pass for bursting.
      It is drawn from its posterior given the count, whose mean is τ² × slope and whose variance is τ² - τ⁴ × curvature
      (Tweedie's formula; Efron 2011). `normals` has a standard normal for each cell.
    """
    predicted = np.empty(len(sizes))
    factors = np.empty(len(sizes))
    for cell in range(len(sizes)):
        kept = math.sqrt(1 - min(fit.variances[cell] * fit.curvatures[cell], _LARGEST_LEVERAGE))
        overfit = fit.slopes[cell] * fit.variances[cell] / (kept * (1 + kept))
        sd = math.sqrt(unseen * max(1 - unseen * fit.curvatures[cell], 0.0))
        missed = unseen * fit.slopes[cell] + sd * normals[cell]
        predicted[cell] = math.exp(fit.log_rates[cell]) * size_shares[cell]
        factors[cell] = predicted[cell] * math.exp(min(max(missed - overfit, -_LARGEST_MENDING), _LARGEST_MENDING))
    _keep_mean_exposures(predicted, sizes, strata)
    _keep_mean_exposures(factors, sizes, strata)
    mean_square = 0.0
    for cell in range(len(sizes)):
        mean_square += sizes[cell] * predicted[cell] ** 2
        factors[cell] = max(factors[cell], _LEAST_FACTOR)
    _keep_mean_exposures(factors, sizes, strata)
    return factors, max(math.log(mean_square / sizes.sum()), 0.0)


@kernel
def _keep_mean_exposures(factors: Floats, sizes: Floats, strata: Ints) -> None:
    """Scale the factors so that each stratum's exposures sum to its sizes."""
    sums = np.zeros((strata.max() + 1, 2))
    size = exposure = 0.0  # of a run of cells in one stratum, since adding to `sums` for each cell is slow
    for cell in range(len(sizes)):
        size += sizes[cell]
        exposure += sizes[cell] * factors[cell]
        if cell == len(sizes) - 1 or strata[cell + 1] != strata[cell]:
            sums[strata[cell], 0] += size
            sums[strata[cell], 1] += exposure
            size = exposure = 0.0
    scales = np.empty(len(sums))
    for stratum in range(len(sums)):
        scales[stratum] = sums[stratum, 0] / sums[stratum, 1]
    for cell in range(len(sizes)):
        factors[cell] *= scales[strata[cell]]
