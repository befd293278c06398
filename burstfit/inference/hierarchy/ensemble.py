"""The ensemble move: update the population while averaging over many candidates for each gene's rates.

This is ensemble MCMC (Neal 2011, "MCMC using ensembles of states for problems with fast and slow variables"). In each
chain, a gene gets `CANDIDATES` sets of rates, of which its current set is one. They are spread over q, its approximate
posterior in a fixed reference population. Candidate x then has, in any population `theta`, the importance weight

    weight = p(counts | x) p(x | theta) / q(x)

`theta` is updated on its prior times the product over genes of their total weights, after which each gene moves to one
candidate, chosen by weight. That leaves the posterior invariant. The mean weight is the gene's evidence as a member.

The candidates are not independent draws. In the quantiles of q they form a *lattice* (Sloan and Joe 1994), shifted so
that it passes through the current rates, or at random for a gene that is no member; see `membership`. Any of its points
gives the same lattice again, which is all that exactness needs. And a lattice integrates so well that the rates are as
good as integrated out. So one set of candidates serves for many updates of `theta`, and they need no new likelihoods.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import CHAINS
from burstfit.inference.hierarchy.gene_block import GeneBlock
from burstfit.inference.hierarchy.hamiltonian import LogDensity
from burstfit.inference.hierarchy.membership import IMPOSSIBLE, MEMBER
from burstfit.inference.hierarchy.noncentred import to_noncentred, to_rates
from burstfit.models.population import (
    ATANH_RHO,
    LOG_KOFF,
    LOG_KON,
    LOG_SIZE,
    MU_FREQUENCY,
    MU_KOFF,
    MU_SIZE,
    SD_FREQUENCY,
    SD_KOFF,
    SD_SIZE,
    log_density,
    rate_mean,
)
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, maximum, splat, store, where

CANDIDATES = 32

_LATTICE_STEPS = (9, 7, 1)
"""From one candidate to the next, each coordinate of `u` goes up by so many `CANDIDATES`-ths of q, cyclically.

Of all odd steps, these have the least worst-case error over smooth periodic functions. Two rates take the last two.
"""
_WIDTHS = (0.75, 0.75, 1.4)
"""Under q, each coordinate of `u` is logistic with this scale. It is wider than the posterior, so that the weights
fade out towards the ends of the cycle, which is what makes a lattice accurate."""
_LOG_RATIO = -1
"""The last of a candidate's rows, after its rates. It holds log(p(counts | x) / q(x))."""
_LEAST_QUANTILE = 1e-300


class Ensemble:
    """The candidates for one block of genes, laid around each chain's current rates.

    A move calls `log_density` at each leapfrog step, and then `choose_candidates`. It may be repeated for as long as
    nothing else moves the genes. Throughout, `theta` is (CHAINS, dimension).

    Args:
        block: The genes.
        reference: The fixed population (dimension,) in which their approximate posteriors q are taken.
    """

    def __init__(self, block: GeneBlock, reference: Floats) -> None:
        self._block = block
        references = np.tile(reference, (CHAINS * CANDIDATES, 1))
        current_u, _ = to_noncentred(block.surrogate, references[:CHAINS], block.features, block.x)
        drawn_u = block.rng.logistic(size=current_u.shape) * np.reshape(_WIDTHS, (-1, 1, 1))[: len(current_u)]
        u, log_q_of_u = _lattice(np.where(block.classes == MEMBER, current_u, drawn_u))
        x, log_prior_of_u = to_rates(block.surrogate, references, block.features, u)

        # q(x) is the density of u over |dx/du|, and |dx/du| is the prior density of u over that of x.
        log_q = log_q_of_u + log_density(references, block.features, x) - log_prior_of_u
        self._candidates = _in_reading_order(x, block.log_likelihoods(x) - log_q)

    def log_density(self, theta: Floats) -> LogDensity:
        """The block's log density in `theta`, with the genes' candidates and classes summed out, and its gradient."""
        log_mean_weights, scores = _log_mean_weights(theta, self._block.features, self._candidates)
        return self._block.membership.summed_out(theta, log_mean_weights, scores)

    def choose_candidates(self, theta: Floats) -> None:
        """Give each gene in each chain a class, and one of its candidates, by their weights in `theta`."""
        block = self._block
        uniform = block.rng.random(block.classes.shape)
        log_mean_weights, x = _choose(theta, block.features, self._candidates, uniform)
        block.draw_classes(theta, log_mean_weights)
        block.move_to(x)


@kernel
def _lattice(first_u: Floats) -> tuple[Floats, Floats]:
    """The lattices through `first_u` (rates, CHAINS, genes).

    Returns:
        Their points `u`, (rates, CHAINS × CANDIDATES, genes), and log q(u), (CHAINS × CANDIDATES, genes).
    """
    rates, _, genes = first_u.shape
    u = np.empty((rates, CHAINS * CANDIDATES, genes))
    log_q = np.zeros(u.shape[1:])
    for rate in range(rates):
        width = _WIDTHS[rate]
        step = _LATTICE_STEPS[len(_LATTICE_STEPS) - rates + rate]
        for chain in range(CHAINS):
            for column in range(0, genes, WIDTH):
                # The masses of q below and above a point are kept apart, so that neither tail loses its digits.
                odds = exp(load(first_u[rate], chain, column) * (1 / width))
                first_above = 1.0 / (1.0 + odds)
                first_below = odds * first_above
                for candidate in range(CANDIDATES):
                    shift = candidate * step % CANDIDATES / CANDIDATES
                    net_shift = where(first_above > shift, shift, shift - 1.0)
                    log_below = log(maximum(first_below + net_shift, _LEAST_QUANTILE))
                    log_above = log(maximum(first_above - net_shift, _LEAST_QUANTILE))
                    row = chain * CANDIDATES + candidate
                    store(u[rate], row, column, (log_below - log_above) * width)
                    store(log_q, row, column, load(log_q, row, column) + log_below + log_above - math.log(width))
    return u, log_q


@kernel
def _in_reading_order(x: Floats, log_ratios: Floats) -> Floats:
    """The candidates in the order in which each update reads them, since its speed is that of memory.

    Args:
        x: Their log rates, (rates, CHAINS × CANDIDATES, genes).
        log_ratios: log(p(counts | x) / q(x)), (CHAINS × CANDIDATES, genes).

    Returns:
        (CHAINS, genes / WIDTH, rates + 1, CANDIDATES, WIDTH), with the log ratios at `_LOG_RATIO`.
    """
    rates, _, genes = x.shape
    candidates = np.empty((CHAINS, genes // WIDTH, rates + 1, CANDIDATES, WIDTH))
    for row in range(len(log_ratios)):
        chain, candidate = divmod(row, CANDIDATES)
        for column in range(0, genes, WIDTH):
            own = candidates[chain, column // WIDTH]
            for rate in range(rates):
                store(own[rate], candidate, 0, load(x[rate], row, column))
            store(own[_LOG_RATIO], candidate, 0, maximum(load(log_ratios, row, column), IMPOSSIBLE))
    return candidates


class _Normal(NamedTuple):
    """A population's distribution of the log rates of `WIDTH` genes, in the forms that weights and scores need."""

    mu_kon: Lanes
    mu_size: Lanes
    mu_koff: float
    inverse_sd_kon: float
    inverse_sd_size: float
    inverse_sd_koff: float
    """0 where there is no koff, which makes its z-score 0 whatever row is read for it."""
    rho: float
    inverse_residual_variance: float
    """1 / (1 - ρ²)."""
    log_peak: float
    """The log density at the mean."""


class _Residuals(NamedTuple):
    """A candidate's z-scores z = (x - mean) / sd, and r = R⁻¹ z, where R is the rates' correlation matrix."""

    z_kon: Lanes
    z_size: Lanes
    z_koff: Lanes
    r_kon: Lanes
    r_size: Lanes


@kernel
def _log_mean_weights(thetas: Floats, features: Floats, candidates: Floats) -> tuple[Floats, Floats]:
    """The log of the mean weight of each gene's candidates, and its gradient in the shared hyperparameters.

    The gradient is the weighted average, over the candidates, of the gradient of log p(x | theta). Its entries are
    r / sd for a mean, (z r - 1) / sd for a standard deviation, and ρ + (1 - ρ²) r_kon r_size for atanh ρ.

    Returns:
        Arrays (CHAINS, genes) and (CHAINS, shared, genes).
    """
    genes = features.shape[1]
    rates = candidates.shape[2] - 1
    log_mean_weights = np.empty((CHAINS, genes))
    scores = np.empty((CHAINS, 2 * rates + 1, genes))
    shares = np.empty((CANDIDATES, WIDTH))
    for chain in range(CHAINS):
        for column in range(0, genes, WIDTH):
            own = candidates[chain, column // WIDTH]
            normal = _normal(thetas[chain], features, column, rates)
            store(log_mean_weights, chain, column, _weigh(normal, own, shares))
            _average_scores(normal, own, shares, scores[chain], column)
    return log_mean_weights, scores


@kernel
def _choose(thetas: Floats, features: Floats, candidates: Floats, uniform: Floats) -> tuple[Floats, Floats]:
    """The log mean weights, and the log rates (rates, CHAINS, genes) of the candidates that `uniform` chooses."""
    genes = features.shape[1]
    rates = candidates.shape[2] - 1
    log_mean_weights = np.empty((CHAINS, genes))
    x = np.empty((rates, CHAINS, genes))
    shares = np.empty((CANDIDATES, WIDTH))
    for chain in range(CHAINS):
        for column in range(0, genes, WIDTH):
            own = candidates[chain, column // WIDTH]
            normal = _normal(thetas[chain], features, column, rates)
            store(log_mean_weights, chain, column, _weigh(normal, own, shares))
            for rate in range(rates):
                chosen = load(own[rate], 0, 0)
                share_left = load(uniform, chain, column)
                for candidate in range(1, CANDIDATES):
                    share_left -= load(shares, candidate - 1, 0)
                    chosen = where(share_left >= 0.0, load(own[rate], candidate, 0), chosen)
                store(x[rate], chain, column, chosen)
    return log_mean_weights, x


@part
def _normal(theta: Floats, features: Floats, column: int, rates: int) -> _Normal:
    """The population `theta`, for the genes from `column` on."""
    inverse_residual_sd = math.cosh(theta[ATANH_RHO])
    has_koff = rates > LOG_KOFF
    sd_koff = theta[SD_KOFF] if has_koff else 1.0
    volume = theta[SD_FREQUENCY] * theta[SD_SIZE] * sd_koff / inverse_residual_sd
    return _Normal(
        mu_kon=rate_mean(theta, features, LOG_KON, column),
        mu_size=rate_mean(theta, features, LOG_SIZE, column),
        mu_koff=theta[MU_KOFF] if has_koff else 0.0,
        inverse_sd_kon=1 / theta[SD_FREQUENCY],
        inverse_sd_size=1 / theta[SD_SIZE],
        inverse_sd_koff=1 / sd_koff if has_koff else 0.0,
        rho=math.tanh(theta[ATANH_RHO]),
        inverse_residual_variance=inverse_residual_sd**2,
        log_peak=-math.log(volume * (2 * math.pi) ** (rates / 2)),
    )


@part
def _residuals(normal: _Normal, own: Floats, candidate: int) -> _Residuals:
    """Those of one of the candidates `own`, (rates + 1, CANDIDATES, WIDTH)."""
    z_kon = (load(own[LOG_KON], candidate, 0) - normal.mu_kon) * normal.inverse_sd_kon
    z_size = (load(own[LOG_SIZE], candidate, 0) - normal.mu_size) * normal.inverse_sd_size
    z_koff = (load(own[LOG_KOFF], candidate, 0) - normal.mu_koff) * normal.inverse_sd_koff
    r_kon = fma(z_size, -normal.rho, z_kon) * normal.inverse_residual_variance
    r_size = fma(z_kon, -normal.rho, z_size) * normal.inverse_residual_variance
    return _Residuals(z_kon, z_size, z_koff, r_kon, r_size)


@part
def _weigh(normal: _Normal, own: Floats, shares: Floats) -> Lanes:
    """Write each candidate's share of the total weight to `shares` (CANDIDATES, WIDTH). Returns the log mean weight."""
    largest = splat(-math.inf)
    for candidate in range(CANDIDATES):
        z_kon, z_size, z_koff, r_kon, r_size = _residuals(normal, own, candidate)
        squared_distance = fma(z_kon, r_kon, fma(z_size, r_size, z_koff * z_koff))
        log_weight = fma(squared_distance, -0.5, load(own[_LOG_RATIO], candidate, 0))
        store(shares, candidate, 0, log_weight)
        largest = maximum(log_weight, largest)

    total = splat(0.0)
    for candidate in range(CANDIDATES):
        weight = exp(load(shares, candidate, 0) - largest)
        store(shares, candidate, 0, weight)
        total += weight
    inverse_total = 1.0 / total
    for candidate in range(CANDIDATES):
        store(shares, candidate, 0, load(shares, candidate, 0) * inverse_total)
    return largest + log(total * (1 / CANDIDATES)) + normal.log_peak


@part
def _average_scores(normal: _Normal, own: Floats, shares: Floats, scores: Floats, column: int) -> None:
    """Write the gradient of `_log_mean_weights` to `scores` (shared, genes), for the genes from `column` on."""
    kon = size = koff = kon_squared = size_squared = koff_squared = kon_by_size = splat(0.0)
    for candidate in range(CANDIDATES):
        z_kon, z_size, z_koff, r_kon, r_size = _residuals(normal, own, candidate)
        share = load(shares, candidate, 0)
        kon += share * r_kon
        size += share * r_size
        koff += share * z_koff
        kon_squared = fma(share * r_kon, z_kon, kon_squared)
        size_squared = fma(share * r_size, z_size, size_squared)
        koff_squared = fma(share * z_koff, z_koff, koff_squared)
        kon_by_size = fma(share * r_kon, r_size, kon_by_size)
    store(scores, MU_FREQUENCY, column, kon * normal.inverse_sd_kon)
    store(scores, MU_SIZE, column, size * normal.inverse_sd_size)
    store(scores, SD_FREQUENCY, column, (kon_squared - 1.0) * normal.inverse_sd_kon)
    store(scores, SD_SIZE, column, (size_squared - 1.0) * normal.inverse_sd_size)
    store(scores, ATANH_RHO, column, fma(kon_by_size, 1 / normal.inverse_residual_variance, normal.rho))
    if len(scores) > MU_KOFF:
        store(scores, MU_KOFF, column, koff * normal.inverse_sd_koff)
        store(scores, SD_KOFF, column, (koff_squared - 1.0) * normal.inverse_sd_koff)
