"""The hierarchical model in PyMC, sampled by the No-U-Turn Sampler (Hoffman and Gelman 2014).

It is far slower than `gibbs`, and shares none of its moves, so it serves as an independent check.

Counts fix a gene's mean far more closely than the population does, and its z-scores in the population would then lie
on a thin, curved ridge. So NUTS moves in coordinates `u` that standardise each rate's approximate posterior, given the
population and the rates before it. The approximation decides only how quickly it mixes.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import chains, named_rng
from burstfit.inference.hierarchy import CHAINS, HierarchicalDraws, PooledGenes, needed_length_ratio
from burstfit.inference.pymc import quietly
from burstfit.inference.pymc.graphs import graph_of
from burstfit.inference.pymc.likelihoods import log_likelihood, steps_of
from burstfit.inference.pymc.ops import Tensor
from burstfit.kinetics.telegraph.stack import bucket
from burstfit.likelihood.gene import Likelihood
from burstfit.messages import note, progress
from burstfit.models.population import (
    ATANH_RHO,
    LKJ_SHAPE,
    LOG_KOFF,
    LOG_KON,
    LOG_SIZE,
    MU_KOFF,
    SD_FREQUENCY,
    SD_KOFF,
    SD_SIZE,
    Population,
)

with quietly():
    import pymc as pm
    import pytensor.tensor as pt

_TUNING_DRAWS = 400
_LEAST_DRAWS = 1000
"""In each chain's first run."""
_MOST_RUNS = 3
_LENGTH_MARGIN = 1.5
"""A further run aims at this many times the total length that seems to be needed, since that is only an estimate."""
_MOST_GROWTH = 3
"""A further run is at most this many times as long as all before it."""
_LEVELS_IN_UNIT = 3
_FEWEST_UNITS = 4
"""Genes are grouped by their number of size levels: up to 3 × 4 = 12, then up to 24, up to 48, and so on."""


def sample(pooled: PooledGenes, draws: int, seed: int, threads: int) -> HierarchicalDraws:
    """Sample the posterior of the population and of every gene's rates.

    Chains that have not converged are extended by those of a further run, which is tuned afresh.

    Args:
        pooled: The model and the data.
        draws: The effective sample size that every hyperparameter is to reach.
        seed: Fixes the result.
        threads: How many chains to run at once.

    Returns:
        The draws after tuning. They may have hit `_MOST_RUNS`: `needed_length_ratio` tells if they converged.
    """
    note("Compiling the model for NUTS.")
    nuts = chains.Nuts.compile(pymc_model(pooled), pooled.population.model.backend, ("theta", "x", "member"))
    rng = named_rng(seed, "population")
    length = max(draws, _LEAST_DRAWS)
    runs: list[chains.NutsTrace] = []
    for _ in range(_MOST_RUNS):
        note(f"Running NUTS for {length:,} {'more ' if runs else ''}draws in each chain.")
        with progress("NUTS", CHAINS * (_TUNING_DRAWS + length)) as advance:
            runs.append(nuts.run(length, rng, _TUNING_DRAWS, cores=threads, advance=advance))
        theta: Floats = np.hstack([run.draws["theta"] for run in runs]).transpose(2, 0, 1)
        shortfall = needed_length_ratio(theta, draws)
        if shortfall < 1:
            break
        length = math.ceil(theta.shape[2] * min(_LENGTH_MARGIN * shortfall - 1, _MOST_GROWTH))

    thinning = math.ceil(theta.shape[2] / pooled.most_kept)
    x = np.hstack([run.draws["x"] for run in runs])  # (CHAINS, draws, genes, rates)
    member = np.hstack([run.draws["member"] for run in runs])
    x[rng.random(member.shape) > member] = np.nan
    return HierarchicalDraws(
        theta=theta,
        x=x[:, ::thinning].transpose(2, 3, 0, 1).astype(np.float32),
        thinning=thinning,
        resolutions=pooled.resolutions,
        divergences=sum(run.divergences for run in runs),
    )


def pymc_model(pooled: PooledGenes) -> pm.Model:
    """The model of `burstfit.models.population`, with the genes' counts as its data.

    Its free variables are the hyperparameters and the coordinates `u` of each gene. From them come the deterministic
    variables `theta` (dimension,), the log rates `x` (genes, rates), and `member` (genes,), the probability of being
    one. The classes are summed out. A freak's `x` has the default prior in place of the population's, and a silent
    gene's has the population's and no likelihood.
    """
    population = pooled.population
    likelihoods = pooled.likelihoods(slice(0, population.genes), pooled.resolutions)
    sd_indices = population.sd_indices
    normal_indices = np.setdiff1d(np.arange(population.dimension), [*population.positive_indices, ATANH_RHO])
    with pm.Model() as model:
        sds = pm.HalfNormal("sds", population.prior_sds[sd_indices])
        rho = 2 * pm.Beta("half_rho", LKJ_SHAPE, LKJ_SHAPE) - 1
        means = pm.Normal("means", population.prior_means[normal_indices], population.prior_sds[normal_indices])
        theta = pt.zeros(population.dimension)
        theta = theta[sd_indices].set(sds)
        theta = theta[ATANH_RHO].set(pt.arctanh(rho))
        theta = theta[normal_indices].set(means)
        silent_share = pt.as_tensor(0.0)
        if population.has_silent:
            silent_share = pm.Beta("silent_share", 0.5, 0.5)
            theta = theta[population.silent_index].set(pt.arcsin(pt.sqrt(silent_share)))

        rates = _log_rates(pooled, theta, pm.Flat("u", shape=(population.rates, population.genes)))
        pm.Deterministic("theta", theta)
        x = pm.Deterministic("x", pt.stack([rate.value for rate in rates], axis=1))
        log_prior = sum(rate.log_prior for rate in rates)
        log_likelihoods = pt.zeros(population.genes)
        for group in _like_genes(likelihoods):
            of_group = log_likelihood(x[group], [likelihoods[gene] for gene in group])
            log_likelihoods = log_likelihoods[group].set(of_group)

        as_member = log_likelihoods + pt.log1p(-silent_share) + math.log1p(-population.freak_share)
        totals = as_member
        if population.freak_share:
            totals = totals + pt.softplus(_log_odds_of_a_freak(population, x, log_prior))
        if population.has_silent:
            all_zero = np.flatnonzero(pooled.all_zero)
            totals = totals[all_zero].set(pt.logaddexp(totals[all_zero], pt.log(silent_share)))
        pm.Potential("rates", pt.sum(log_prior + sum(rate.log_jacobian for rate in rates)))
        pm.Potential("counts", totals.sum())
        pm.Deterministic("member", pt.exp(as_member - totals))
    return model


def _log_odds_of_a_freak(population: Population, x: Tensor, as_member: Tensor) -> Tensor:
    """The log odds (genes,) that the log rates `x` are a freak's, given the sum of their `_Rate.log_prior`."""
    prior = population.model.default_prior()
    prior_z = (x - np.array(prior.means)) / np.array(prior.sds)
    as_freak = -(prior_z**2).sum(axis=1) / 2 - np.log(prior.sds).sum()
    return as_freak - as_member + math.log(population.freak_share / (1 - population.freak_share))


class _Rate(NamedTuple):
    """One log rate of every gene. Each field is a tensor (genes,)."""

    value: Tensor
    log_prior: Tensor
    """Its log density in the population, given the rates before it, without the constant log √(2π)."""
    log_jacobian: Tensor
    """log(d value / du)."""

    @classmethod
    def at(cls, u: Tensor, mean: Tensor, sd: Tensor, estimate: Tensor = 0.0, precision: Floats | float = 0.0) -> Self:
        """The rate whose z-score is `u`, under Normal(mean, sd²) times a normal likelihood about the `estimate`."""
        variance = 1 / (sd**-2 + precision)
        value = mean + variance * precision * (estimate - mean) + pt.sqrt(variance) * u
        return cls(value, -(((value - mean) / sd) ** 2) / 2 - pt.log(sd), pt.log(variance) / 2)


def _log_rates(pooled: PooledGenes, theta: Tensor, u: Tensor) -> list[_Rate]:
    """The genes' log rates, in the order of `x`, at the coordinates `u` (rates, genes) in the population `theta`.

    Counts say little of koff, so it just follows the population. At that koff, the gene's φ (its squared coefficient of
    variation beyond Poisson) gives an estimate of kon. At both, its mean gives one of burst size.
    """
    population = pooled.population
    moments = _log_moments(pooled.starts)
    log_mean, log_phi = moments.mean(axis=1)
    may_be_silent = pooled.all_zero & population.has_silent
    mean_precision, phi_precision = np.where(may_be_silent, 0, 1 / moments.var(axis=1))
    means = theta[population.coefficient_indices] @ population.design_matrix
    sd_kon = theta[SD_FREQUENCY]

    koffs = [_Rate.at(u[LOG_KOFF], theta[MU_KOFF], theta[SD_KOFF])] if population.has_koff else []
    estimates, _ = graph_of(population.model).constrain(pt.stack([log_mean, log_phi, *(koff.value for koff in koffs)]))
    kon = _Rate.at(u[LOG_KON], means[LOG_KON], sd_kon, estimates[LOG_KON], phi_precision)

    rho = pt.tanh(theta[ATANH_RHO])
    size_mean = means[LOG_SIZE] + rho * theta[SD_SIZE] * (kon.value - means[LOG_KON]) / sd_kon
    size_estimate = log_mean + pt.log(sum(pt.exp(-rate.value) for rate in [kon, *koffs]))
    size = _Rate.at(u[LOG_SIZE], size_mean, theta[SD_SIZE] * pt.sqrt(1 - rho**2), size_estimate, mean_precision)
    return [kon, size, *koffs]


def _log_moments(x: Floats) -> Floats:
    """One copy's log mean and log φ, (2, ...), at the log rates `x` (rates, ...).

    mean = burst size / (1 / kon + 1 / koff),    φ = koff / (kon (1 + kon + koff)),    with koff infinite for `nb`.
    """
    kon = np.exp(x[LOG_KON])
    burst_length = np.exp(-x[LOG_KOFF]) if len(x) > LOG_KOFF else 0.0
    log_mean = x[LOG_SIZE] - np.log(1 / kon + burst_length)
    return np.array([log_mean, -x[LOG_KON] - np.log1p((1 + kon) * burst_length)])


def _like_genes(likelihoods: list[Likelihood]) -> list[list[int]]:
    """The genes' indices, in groups whose graphs have the same steps and about as many size nodes.

    JAX solves as many levels for every gene of a group as for its finest, so unlike genes are best kept apart.
    """
    groups: dict[object, list[int]] = {}
    for gene, likelihood in enumerate(likelihoods):
        units = bucket(math.ceil(len(likelihood.grid.sizes) / _LEVELS_IN_UNIT), _FEWEST_UNITS)
        groups.setdefault((units, steps_of(likelihood)), []).append(gene)
    return list(groups.values())
