"""The hierarchical model in PyMC, fully non-centred, sampled by the No-U-Turn Sampler (Hoffman and Gelman 2014).

It is far slower than `gibbs`, and shares none of its moves, so it serves as an independent check.
"""

import math
from typing import Any

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import chains, named_rng
from burstfit.inference.hierarchy import CHAINS, HierarchicalDraws, PooledGenes, needed_length_ratio
from burstfit.inference.pymc import quietly
from burstfit.inference.pymc.likelihoods import log_likelihood, steps_of
from burstfit.kinetics.telegraph.stack import bucket
from burstfit.likelihood.gene import Likelihood
from burstfit.messages import note, progress
from burstfit.models.population import ATANH_RHO, LKJ_SHAPE, LOG_KOFF, LOG_KON, LOG_SIZE, MU_KOFF, SD_KOFF, Population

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

    Its free variables are the hyperparameters and a standard normal z-score for each rate of each gene. From them come
    the deterministic variables `theta` (dimension,), the log rates `x` (genes, rates), and `member` (genes,), the
    probability of being one. The classes are summed out. A freak's `x` has the default prior in place of the
    population's, and a silent gene's has the population's and no likelihood.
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

        z = pm.Normal("z", shape=(population.rates, population.genes))
        pm.Deterministic("theta", theta)
        x = pm.Deterministic("x", _log_rates(population, theta, sds, rho, z))
        log_likelihoods = pt.zeros(population.genes)
        for group in _like_genes(likelihoods):
            of_group = log_likelihood(x[group], [likelihoods[gene] for gene in group])
            log_likelihoods = log_likelihoods[group].set(of_group)

        as_member = log_likelihoods + pt.log1p(-silent_share) + math.log1p(-population.freak_share)
        totals = as_member
        if population.freak_share:
            totals = totals + pt.softplus(_log_odds_of_a_freak(population, x, z, sds, rho))
        if population.has_silent:
            all_zero = np.flatnonzero(pooled.all_zero)
            totals = totals[all_zero].set(pt.logaddexp(totals[all_zero], pt.log(silent_share)))
        pm.Potential("counts", totals.sum())
        pm.Deterministic("member", pt.exp(as_member - totals))
    return model


def _log_odds_of_a_freak(population: Population, x: Any, z: Any, sds: Any, rho: Any) -> Any:
    """The log odds (genes,) that the log rates `x`, whose z-scores are `z`, are a freak's rather than a member's."""
    prior = population.model.default_prior()
    prior_z = (x - np.array(prior.means)) / np.array(prior.sds)
    as_freak = -(prior_z**2).sum(axis=1) / 2 - np.log(prior.sds).sum()
    as_member = -(z**2).sum(axis=0) / 2 - pt.log(sds).sum() - pt.log1p(-(rho**2)) / 2
    return as_freak - as_member + math.log(population.freak_share / (1 - population.freak_share))


def _log_rates(population: Population, theta: Any, sds: Any, rho: Any, z: Any) -> Any:
    """The tensor of log rates (genes, rates) from the independent z-scores `z` (rates, genes).

    `sds` (rates,) and `rho` are the standard deviations and the correlation of the population `theta`.
    """
    means = theta[population.coefficient_indices] @ population.design_matrix
    correlated_z = rho * z[LOG_KON] + pt.sqrt(1 - rho**2) * z[LOG_SIZE]
    rates = [means[LOG_KON] + sds[LOG_KON] * z[LOG_KON], means[LOG_SIZE] + sds[LOG_SIZE] * correlated_z]
    if population.has_koff:
        rates.append(theta[MU_KOFF] + theta[SD_KOFF] * z[LOG_KOFF])
    return pt.stack(rates, axis=1)


def _like_genes(likelihoods: list[Likelihood]) -> list[list[int]]:
    """The genes' indices, in groups whose graphs have the same steps and about as many size nodes.

    JAX solves as many levels for every gene of a group as for its finest, so unlike genes are best kept apart.
    """
    groups: dict[object, list[int]] = {}
    for gene, likelihood in enumerate(likelihoods):
        units = bucket(math.ceil(len(likelihood.grid.sizes) / _LEVELS_IN_UNIT), _FEWEST_UNITS)
        groups.setdefault((units, steps_of(likelihood)), []).append(gene)
    return list(groups.values())
