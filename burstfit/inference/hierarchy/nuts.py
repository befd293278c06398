"""The population model in PyMC, non-centred, sampled by NUTS."""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference import chains, named_rng
from burstfit.inference.hierarchy import CHAINS, HierarchicalDraws, PooledGenes, length_shortfall
from burstfit.inference.pymc import quietly
from burstfit.inference.pymc.likelihoods import log_likelihood
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.stack import bucket
from burstfit.likelihood.size_nodes import size_grid
from burstfit.messages import note, progress
from burstfit.models.population import ATANH_RHO, LKJ_SHAPE, MU_KOFF, SD_KOFF

with quietly():
    import pymc as pm
    import pytensor.tensor as pt

_TUNING, _LEAST_DRAWS, _ATTEMPTS = 400, 1000, 3


def sample(problem: PooledGenes, draws: int, seed: int, threads: int) -> HierarchicalDraws:
    """Chains that fall short are extended by those of a further run."""
    note("Compiling the model for NUTS.")
    nuts = chains.Nuts.compile(pymc_model(problem), problem.population.model.backend, ("theta", "x"))
    rng, length = named_rng(seed, "population"), max(draws, _LEAST_DRAWS)
    runs: list[chains.Chains] = []
    for _ in range(_ATTEMPTS):
        note(f"Running NUTS for {length:,} {'more ' if runs else ''}draws in each chain.")
        with progress("NUTS", CHAINS * (_TUNING + length)) as advance:
            runs.append(nuts.run(length, rng, _TUNING, cores=threads, advance=advance))
        theta: Floats = np.hstack([run.draws["theta"] for run in runs]).transpose(2, 0, 1)
        if (lacking := length_shortfall(theta, draws)) < 1:
            break
        length = math.ceil(theta.shape[2] * min(1.5 * lacking - 1, 3))
    stride = math.ceil(theta.shape[2] / problem.most_kept)
    x = np.hstack([run.draws["x"] for run in runs])[:, ::stride].transpose(2, 3, 0, 1).astype(np.float32)
    return HierarchicalDraws(theta, x, stride, problem.resolutions, sum(run.divergences for run in runs))


def pymc_model(problem: PooledGenes) -> pm.Model:
    """With the deterministic variables `theta` and `x` (genes, rates)."""
    population = problem.population
    cells = problem.cells(slice(0, population.genes))
    grids = [size_grid(*pair) for pair in zip(cells, problem.resolutions.tolist(), strict=True)]
    means = np.setdiff1d(np.arange(len(population.prior_sds)), [*population.sds, ATANH_RHO])
    with pm.Model() as model:
        sds = pm.HalfNormal("sds", population.prior_sds[population.sds])
        rho = 2 * pm.Beta("half_rho", LKJ_SHAPE, LKJ_SHAPE) - 1
        theta = pt.zeros(len(population.prior_sds))[population.sds].set(sds)[ATANH_RHO].set(pt.arctanh(rho))
        theta = theta[means].set(pm.Normal("means", population.prior_means[means], population.prior_sds[means]))
        centres = theta[population.coefficients] @ np.vstack([np.ones(population.genes), population.features])
        z = pm.Normal("z", shape=(population.rates, population.genes))
        rates = [centres[0] + sds[0] * z[0], centres[1] + sds[1] * (rho * z[0] + pt.sqrt(1 - rho**2) * z[1])]
        if population.rates == 3:
            rates.append(theta[MU_KOFF] + theta[SD_KOFF] * z[2])
        pm.Deterministic("theta", theta)
        x = pm.Deterministic("x", pt.stack(rates, axis=1))
        for levels, genes in _by_levels(grids).items():
            own = log_likelihood(population.model, x[genes], [grids[gene] for gene in genes])
            pm.Potential(f"counts_{levels}", own.sum())
    return model


def _by_levels(grids: list[Grid]) -> dict[int, list[int]]:
    """Genes with about as many size levels, since JAX solves as many for each gene of a stack as for the finest."""
    groups: dict[int, list[int]] = {}
    for gene, grid in enumerate(grids):
        groups.setdefault(bucket(math.ceil(len(grid.sizes) / 3), 4), []).append(gene)
    return groups
