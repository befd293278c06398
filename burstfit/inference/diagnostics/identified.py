"""Which rates the data determine.

A rate is identified where its log has under half the default prior's standard deviation, and the best draw beats the
best zero-inflated Poisson by over 2 in log-likelihood. That is the limit of a promoter that never switches: data which
it describes hold no information on any rate, however narrow the prior's tails make a posterior.

A rate of one kind of cell in a mixture needs two things more: a log evidence for two kinds that exceeds that for one
by 2, and the same margin in log-likelihood over a mixture in which that kind is Poisson.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.inference import importance
from burstfit.inference.posterior import Posterior
from burstfit.kinetics.grid import Grid
from burstfit.likelihood.gene import Likelihood
from burstfit.models.modes import climb
from burstfit.models.nb_mixture import NbMixture
from burstfit.models.priors import DEFAULT_PRIORS
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, maximum, splat, store

RATES = ("burst_frequency", "burst_size", "koff")
_MARGIN = 2.0
_LOG_POISSON_SHAPE = 20.0


def identified(likelihood: Likelihood, posterior: Posterior) -> list[str]:
    """`posterior` must be that under the default prior: a narrow prior is no reason to list a rate."""
    model, x, weights = likelihood.model, posterior.x, posterior.weights
    variances = np.einsum("ij,ij,j->i", x, x, weights) - np.einsum("ij,j->i", x, weights) ** 2
    narrow = [
        name
        for name, variance in zip(model.parameters, variances.tolist(), strict=True)
        if (rate := name.rstrip("_12")) in RATES and variance < (DEFAULT_PRIORS[rate][1] / 2) ** 2
    ]
    best = np.nanmax(posterior.log_likelihood)
    if not narrow or best <= frozen_log_likelihood(likelihood.grid, model.copies) + _MARGIN:
        return []
    if not isinstance(model, NbMixture):
        return narrow
    one_kind = importance.sample(Likelihood(model.component, likelihood.cells), 1000, np.random.default_rng(0))
    if posterior.log_evidence <= one_kind.log_evidence + _MARGIN:
        return []
    bursty = tuple(f"_{kind + 1}" for kind in range(2) if _beats_poisson(likelihood, posterior, kind))
    return [name for name in narrow if name.endswith(bursty)]


def _beats_poisson(likelihood: Likelihood, posterior: Posterior, kind: int) -> bool:
    """Whether the best draw beats the best mixture near it in which this kind, 0 or 1, is Poisson."""
    best, shape = np.nanargmax(posterior.log_likelihood), 2 * kind

    def log_likelihood(free: Floats) -> Floats:
        x = np.insert(free, shape, _LOG_POISSON_SHAPE, axis=0)
        x[shape + 1] -= _LOG_POISSON_SHAPE
        return likelihood.log_likelihood(x)

    start = np.delete(posterior.x[:, best], shape)
    start[shape] += posterior.x[shape, best]  # now the kind's log mean
    return bool(posterior.log_likelihood[best] > climb(log_likelihood, start[None])[1][0] + _MARGIN)


@kernel
def frozen_log_likelihood(grid: Grid, copies: int) -> float:
    """The best total log-likelihood where each copy is ON or OFF for good: for one, the zero-inflated Poisson.

    Sixteen odds of being ON are tried at once, and closed in on. Each one's rate follows by expectation-maximisation.
    """
    exposures = np.empty(len(grid.counts))
    molecules = exposure = constant = 0.0
    for level in range(len(grid.sizes)):
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            count, weight = grid.counts[entry], grid.weights[entry]
            if count > 0 and grid.sites[entry] == 0:
                return -math.inf
            exposures[entry] = -grid.sizes[level] * math.expm1(-grid.times[level])
            molecules, exposure = molecules + weight * count, exposure + weight * exposures[entry]
            constant += weight * (count * math.log(exposures[entry]) - math.lgamma(count + 1)) if count else 0.0
    ways, logs = np.empty(copies + 1), np.zeros(copies + 1)
    for on in range(copies + 1):
        ways[on] = math.lgamma(copies + 1) - math.lgamma(on + 1) - math.lgamma(copies - on + 1)
        logs[on] = math.log(max(on, 1))

    tried, values = np.empty(WIDTH), np.empty(WIDTH)
    centre, step, best = 0.0, 1.5, -math.inf
    while step > 0.01:
        for lane in range(WIDTH):
            tried[lane] = centre + step * (lane - WIDTH // 2)
        log_odds = load(tried, 0, 0)
        rate = (1.0 + exp(0.0 - log_odds)) * (molecules / (copies * exposure))
        for _ in range(3):
            total, active = _expect(grid, exposures, ways, logs, log_odds, rate)
            store(values, 0, 0, fma(log(rate), molecules, total) + constant)
            rate = molecules / active
        for lane in range(WIDTH):
            if values[lane] > best:
                best, centre = values[lane], tried[lane]
        step /= 8
    return best


@part
def _expect(
    grid: Grid, exposures: Floats, ways: Floats, logs: Floats, log_odds: Lanes, rate: Lanes
) -> tuple[Lanes, Lanes]:
    """The log-likelihood less its terms in the counts alone, and the expected exposure of the copies that are ON."""
    copies = len(ways) - 1
    all_off, total, active = log1p(exp(log_odds)) * -copies, splat(0.0), splat(0.0)
    for entry in range(len(grid.counts)):
        count, sites = grid.counts[entry], grid.sites[entry]
        fewest, most = (min(count, 1), copies) if sites == NO_SITE_CALL else (sites, sites)
        per_copy = fma(rate, -exposures[entry], log_odds)
        value, on_copies = fma(per_copy, most, ways[most] + count * logs[most]), splat(most)
        if fewest < most:
            for on in range(fewest, most):
                value = maximum(fma(per_copy, on, ways[on] + count * logs[on]), value)
            mass, on_copies = splat(0.0), splat(0.0)
            for on in range(fewest, most + 1):
                term = exp(fma(per_copy, on, ways[on] + count * logs[on]) - value)
                mass, on_copies = mass + term, fma(term, on, on_copies)
            value, on_copies = value + log(mass), on_copies / mass
        total = fma(value + all_off, grid.weights[entry], total)
        active = fma(on_copies, grid.weights[entry] * exposures[entry], active)
    return total, active
