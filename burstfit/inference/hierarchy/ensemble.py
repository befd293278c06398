"""Several candidates for each gene's rates, over which the population's update averages (Neal 2011, ensemble MCMC).

One candidate is the chain's own. The others come from the chart of one fixed population, a candidate to each stratum of
log koff. Weighing them under another population needs no likelihood, and comes close to integrating the gene out. That
frees a wide population of koff, in which carrying a gene along takes it through very unlike shapes of its likelihood.
"""

import math

import numpy as np
from scipy.special import expit, logit

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.hierarchy.genes import GeneBlock, Height, log_reference
from burstfit.models.population import ATANH_RHO, MU_KOFF, SD_FREQUENCY, SD_KOFF, SD_SIZE, log_density, rate_mean
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, fma, load, maximum, splat, store

CANDIDATES = 16
_STRETCH = 1.4
"""Of `u[2]`. Candidates that reach further than the posterior leave little to chance in the outer strata."""


class Ensemble:
    """For a block of `telegraph` genes. Arrays are (CHAINS × CANDIDATES, genes), after the rates."""

    def __init__(self, block: GeneBlock) -> None:
        self._block = block

    def gather(self, charted: Floats, theta: Floats) -> Height:
        """Draw new candidates beside the chains' own rates."""
        block, thetas = self._block, np.tile(charted, (CHAINS * CANDIDATES, 1))
        own = block.chart.standardise(thetas[:CHAINS], block.features, block.point.x)[0]
        u = block.draw(len(thetas))
        first = np.floor(CANDIDATES * expit(own[2, :, None] / _STRETCH)).clip(max=CANDIDATES - 1)
        strata = (first + np.arange(CANDIDATES)[:, None]) % CANDIDATES
        u[2] = _STRETCH * logit((strata.reshape(u[2].shape) + expit(u[2])) / CANDIDATES)
        u[:, ::CANDIDATES] = own
        self._x, density = block.chart.place(thetas, block.features, u)
        u[2] /= _STRETCH
        log_proposal = log_reference(u) + log_density(thetas, block.features, self._x) - density
        ratios = block.log_likelihoods(self._x) - log_proposal
        self._log_ratios = np.where(np.isfinite(ratios), ratios, -1e300)
        return self.weigh(theta)

    def weigh(self, theta: Floats) -> Height:
        values, scores = _averaged(theta, self._block.features, self._x, self._log_weights(theta))
        return self._block.summed(values, scores)

    def choose(self, theta: Floats) -> None:
        """Move each chain to a candidate, by its weight in this population."""
        logs = self._log_weights(theta).reshape(CHAINS, CANDIDATES, -1)
        below = np.exp(logs - logs.max(axis=1, keepdims=True)).cumsum(axis=1)
        chosen = (below < below[:, -1:] * self._block.rng.random(below[:, :1].shape)).sum(axis=1)
        rows = chosen + CANDIDATES * np.arange(CHAINS)[:, None]
        self._block.move_to(np.take_along_axis(self._x, rows[None], axis=1))

    def _log_weights(self, theta: Floats) -> Floats:
        return self._log_ratios + log_density(np.repeat(theta, CANDIDATES, axis=0), self._block.features, self._x)


@kernel
def _averaged(thetas: Floats, features: Floats, x: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """Each gene's log total weight (CHAINS, genes), and its gradient in the shared parameters (CHAINS, 7, genes)."""
    values, scores = np.empty((CHAINS, x.shape[2])), np.zeros((CHAINS, SD_KOFF + 1, x.shape[2]))
    for chain in range(CHAINS):
        theta, rows = thetas[chain], range(chain * CANDIDATES, (chain + 1) * CANDIDATES)
        rho, stretch = math.tanh(theta[ATANH_RHO]), math.cosh(theta[ATANH_RHO])
        by_kon, by_size, by_koff = 1 / theta[SD_FREQUENCY], 1 / theta[SD_SIZE], 1 / theta[SD_KOFF]
        for column in range(0, x.shape[2], WIDTH):
            top, total = splat(-np.inf), splat(0.0)
            for row in rows:
                top = maximum(load(log_weights, row, column), top)
            for row in rows:
                kon = (load(x[0], row, column) - rate_mean(theta, features, 0, column)) * by_kon
                size = (load(x[1], row, column) - rate_mean(theta, features, 1, column)) * by_size
                koff = (load(x[2], row, column) - theta[MU_KOFF]) * by_koff
                kon_pull, size_pull = fma(size, -rho, kon) * stretch**2, fma(kon, -rho, size) * stretch**2
                own = (
                    kon_pull * by_kon,
                    size_pull * by_size,
                    fma(kon, kon_pull, -1.0) * by_kon,
                    fma(size, size_pull, -1.0) * by_size,
                    fma(kon_pull * size_pull, stretch**-2, rho),
                    koff * by_koff,
                    fma(koff, koff, -1.0) * by_koff,
                )
                weight = exp(maximum(load(log_weights, row, column) - top, -700.0))
                total += weight
                for entry in range(len(own)):
                    store(scores[chain], entry, column, fma(own[entry], weight, load(scores[chain], entry, column)))
            store(values, chain, column, top + log(total))
            for entry in range(SD_KOFF + 1):
                store(scores[chain], entry, column, load(scores[chain], entry, column) / total)
    return values, scores
