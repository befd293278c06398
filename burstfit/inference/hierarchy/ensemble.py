"""The ensemble move: update the population while averaging over several candidates for each gene's rates.

This is ensemble MCMC (Neal 2011, "MCMC using ensembles of states for problems with fast and slow variables"). In each
chain, a gene gets `CANDIDATES` sets of rates. One is its current set. The others are drawn from q, its approximate
posterior in a fixed reference population. Candidate x then has, in any population `theta`, the importance weight

    weight = p(counts | x) p(x | theta) / q(x)

`theta` is updated on its prior times the product over genes of their total weights, after which each gene moves to one
candidate, chosen by weight. That leaves the posterior invariant, and comes close to integrating the genes' rates out.
Only p(x | theta) changes with `theta`, so a trajectory needs no new likelihoods. The mean weight is the
gene's evidence as a member, and a gene that is no member has all its candidates drawn from q; see `membership`.

The move helps where the population of koff is wide. There, holding `u` drags a gene through very different shapes of
its likelihood, and so the non-centred move can take only short steps.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.hierarchy.gene_block import GeneBlock
from burstfit.inference.hierarchy.hamiltonian import LogDensity
from burstfit.inference.hierarchy.membership import MEMBER
from burstfit.inference.hierarchy.noncentred import log_proposal_density, to_noncentred, to_rates
from burstfit.models.population import (
    ATANH_RHO,
    HYPERPARAMETERS,
    LOG_KOFF,
    LOG_KON,
    LOG_SIZE,
    MU_KOFF,
    SD_FREQUENCY,
    SD_KOFF,
    SD_SIZE,
    log_density,
    rate_mean,
)
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, maximum, splat, store

CANDIDATES = 16

_KOFF_WIDENING = 1.4
"""q is this much wider in `u[LOG_KOFF]` than the posterior, so that the outermost candidates carry little weight."""
_IMPOSSIBLE = -1e300
"""A finite log weight for a candidate that cannot have given the counts, so that differences are never NaN."""
_LOWEST_EXPONENT = -700.0
"""The exponential of anything much lower would underflow."""
_SHARED = len(HYPERPARAMETERS)


class Ensemble:
    """The candidates for one block of `telegraph` genes.

    A move calls `draw_candidates`, then `log_density` at each leapfrog step, then `choose_candidates`. Throughout,
    `theta` is (CHAINS, dimension). Arrays have a row for each candidate of each chain, the chain's current rates first.
    """

    _x: Floats
    """The candidates' log rates, (rates, CHAINS × CANDIDATES, genes)."""
    _log_likelihood_over_q: Floats
    """The part of their log weights that does not depend on `theta`, (CHAINS × CANDIDATES, genes)."""

    def __init__(self, block: GeneBlock) -> None:
        self._block = block

    def draw_candidates(self, reference: Floats, theta: Floats) -> LogDensity:
        """Draw new candidates beside each chain's current rates, and evaluate their exact likelihoods.

        Args:
            reference: The fixed population (dimension,) in which the genes' approximate posteriors q are taken.
            theta: Each chain's population.

        Returns:
            `log_density(theta)` for the new candidates.
        """
        block = self._block
        references = np.tile(reference, (CHAINS * CANDIDATES, 1))
        current_u, _ = to_noncentred(block.surrogate, references[:CHAINS], block.features, block.state.x)
        u = block.draw_u(len(references))
        drawn_u = u[:, ::CANDIDATES].copy()
        drawn_u[LOG_KOFF] *= _KOFF_WIDENING
        current_u = np.where(block.classes == MEMBER, current_u, drawn_u)
        u[LOG_KOFF] = _stratified(u[LOG_KOFF], current_u[LOG_KOFF])
        u[:, ::CANDIDATES] = current_u
        self._x, log_prior_of_u = to_rates(block.surrogate, references, block.features, u)

        # q(x) is the density of u over |dx/du|, and |dx/du| is the prior density of u over that of x.
        u[LOG_KOFF] /= _KOFF_WIDENING
        log_q = log_proposal_density(u) - math.log(_KOFF_WIDENING)
        log_q += log_density(references, block.features, self._x) - log_prior_of_u
        log_ratios = block.log_likelihoods(self._x) - log_q
        self._log_likelihood_over_q = np.where(np.isfinite(log_ratios), log_ratios, _IMPOSSIBLE)
        return self.log_density(theta)

    def log_density(self, theta: Floats) -> LogDensity:
        """The block's log density in `theta`, with the genes' candidates and classes summed out, and its gradient."""
        log_totals, scores = _log_total_weights(theta, self._block.features, self._x, self._log_weights(theta))
        return self._block.sum_over_genes(theta, log_totals - math.log(CANDIDATES), scores)

    def choose_candidates(self, theta: Floats) -> None:
        """Give each gene in each chain a class, and one of its candidates, by their weights in `theta`."""
        log_weights = self._log_weights(theta).reshape(CHAINS, CANDIDATES, -1)
        largest = log_weights.max(axis=1)
        cumulative = np.exp(log_weights - largest[:, None]).cumsum(axis=1)
        self._block.draw_classes(theta, largest + np.log(cumulative[:, -1] / CANDIDATES))
        total = cumulative[:, -1:]
        threshold = total * self._block.rng.random(total.shape)
        chosen = (cumulative < threshold).sum(axis=1)
        rows = chosen + CANDIDATES * np.arange(CHAINS)[:, None]
        self._block.move_to(np.take_along_axis(self._x, rows[None], axis=1))

    def _log_weights(self, theta: Floats) -> Floats:
        """Each candidate's log importance weight in its chain's population, (CHAINS × CANDIDATES, genes)."""
        thetas = np.repeat(theta, CANDIDATES, axis=0)
        return self._log_likelihood_over_q + log_density(thetas, self._block.features, self._x)


def _stratified(logistic: Floats, current: Floats) -> Floats:
    """Values of `u[LOG_KOFF]` that put one of a chain's candidates in each of `CANDIDATES` equally likely strata of q.

    A chain's first candidate gets the stratum of its current value, and the others follow in cyclic order.

    Args:
        logistic: Standard logistic draws, which place each candidate within its stratum, (CHAINS × CANDIDATES, genes).
        current: `u[LOG_KOFF]` of the chains' current rates, (CHAINS, genes).
    """
    current_quantile = expit(current[:, None] / _KOFF_WIDENING)
    current_stratum = np.floor(CANDIDATES * current_quantile).clip(max=CANDIDATES - 1)
    strata = (current_stratum + np.arange(CANDIDATES)[:, None]) % CANDIDATES
    quantiles = (strata.reshape(logistic.shape) + expit(logistic)) / CANDIDATES
    return _KOFF_WIDENING * logit(quantiles)


class _Spread(NamedTuple):
    """A population's covariance, in the forms that its scores need."""

    inverse_sd_kon: float
    inverse_sd_size: float
    inverse_sd_koff: float
    rho: float
    inverse_residual_sd: float
    """1 / √(1 - ρ²)."""


@kernel
def _log_total_weights(thetas: Floats, features: Floats, x: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
    """The log of the total weight of each gene's candidates, and its gradient in the shared hyperparameters.

    The gradient is the weighted average, over the candidates, of the gradient of log p(x | theta).

    Args:
        thetas: (CHAINS, dimension).
        features: (features, genes).
        x: The candidates' log rates, (rates, CHAINS × CANDIDATES, genes).
        log_weights: (CHAINS × CANDIDATES, genes).

    Returns:
        Arrays (CHAINS, genes) and (CHAINS, shared, genes).
    """
    genes = x.shape[2]
    log_totals = np.empty((CHAINS, genes))
    scores = np.zeros((CHAINS, _SHARED, genes))
    for chain in range(CHAINS):
        theta = thetas[chain]
        candidates = range(chain * CANDIDATES, (chain + 1) * CANDIDATES)
        spread = _Spread(
            inverse_sd_kon=1 / theta[SD_FREQUENCY],
            inverse_sd_size=1 / theta[SD_SIZE],
            inverse_sd_koff=1 / theta[SD_KOFF],
            rho=math.tanh(theta[ATANH_RHO]),
            inverse_residual_sd=math.cosh(theta[ATANH_RHO]),
        )
        for column in range(0, genes, WIDTH):
            largest = splat(-np.inf)
            for row in candidates:
                largest = maximum(load(log_weights, row, column), largest)

            total = splat(0.0)
            for row in candidates:
                kon_residual = load(x[LOG_KON], row, column) - rate_mean(theta, features, LOG_KON, column)
                size_residual = load(x[LOG_SIZE], row, column) - rate_mean(theta, features, LOG_SIZE, column)
                koff_residual = load(x[LOG_KOFF], row, column) - theta[MU_KOFF]
                candidate_scores = _population_scores(spread, kon_residual, size_residual, koff_residual)
                weight = exp(maximum(load(log_weights, row, column) - largest, _LOWEST_EXPONENT))
                total += weight
                for entry in range(_SHARED):
                    weighted_sum = fma(candidate_scores[entry], weight, load(scores[chain], entry, column))
                    store(scores[chain], entry, column, weighted_sum)

            store(log_totals, chain, column, largest + log(total))
            for entry in range(_SHARED):
                store(scores[chain], entry, column, load(scores[chain], entry, column) / total)
    return log_totals, scores


@part
def _population_scores(
    spread: _Spread, kon_residual: Lanes, size_residual: Lanes, koff_residual: Lanes
) -> tuple[Lanes, ...]:
    """The gradient of log p(x | theta) in the seven shared hyperparameters, given the residuals x - mean.

    With z a rate's residual over its sd, R the rates' correlation matrix and r = R⁻¹ z, the derivatives are r / sd for
    a mean, (z r - 1) / sd for a standard deviation, and ρ + (1 - ρ²) r_kon r_size for atanh ρ.
    """
    z_kon = kon_residual * spread.inverse_sd_kon
    z_size = size_residual * spread.inverse_sd_size
    z_koff = koff_residual * spread.inverse_sd_koff
    r_kon = fma(z_size, -spread.rho, z_kon) * spread.inverse_residual_sd**2
    r_size = fma(z_kon, -spread.rho, z_size) * spread.inverse_residual_sd**2
    return (
        r_kon * spread.inverse_sd_kon,  # MU_FREQUENCY
        r_size * spread.inverse_sd_size,  # MU_SIZE
        fma(z_kon, r_kon, -1.0) * spread.inverse_sd_kon,  # SD_FREQUENCY
        fma(z_size, r_size, -1.0) * spread.inverse_sd_size,  # SD_SIZE
        fma(r_kon * r_size, spread.inverse_residual_sd**-2, spread.rho),  # ATANH_RHO
        z_koff * spread.inverse_sd_koff,  # MU_KOFF
        fma(z_koff, z_koff, -1.0) * spread.inverse_sd_koff,  # SD_KOFF
    )
