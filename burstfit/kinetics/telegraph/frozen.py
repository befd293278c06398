"""The telegraph model's limit in which nothing switches: each gene copy is ON or OFF for good.

With k of c copies ON, which has a binomial probability, a count is Poisson(k × rate × exposure). For one copy that is
the zero-inflated Poisson distribution.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp, log, log1p
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, maximum, splat, store

_FIRST_SPACING = 1.5
_LAST_SPACING = 0.01
"""Of the log odds of being ON that are tried together."""
_EM_STEPS = 3


@kernel
def frozen_log_likelihood(grid: Grid, copies: int) -> float:
    """The highest total log-likelihood of the grid's counts, over the odds of being ON and the synthesis rate.

    Sixteen odds are tried at once, on ever finer spacings about the best so far. The best rate for each follows by
    expectation-maximisation.
    """
    exposures = np.empty(len(grid.counts))
    molecules = total_exposure = constant = 0.0
    for level in range(len(grid.sizes)):
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            count = grid.counts[entry]
            weight = grid.weights[entry]
            if count > 0 and grid.sites[entry] == 0:
                return -math.inf  # molecules with no site show that a copy has switched
            exposures[entry] = -grid.sizes[level] * math.expm1(-grid.times[level])
            molecules += weight * count
            total_exposure += weight * exposures[entry]
            constant += weight * (count * math.log(exposures[entry]) - math.lgamma(count + 1)) if count else 0.0
    log_choices = np.empty(copies + 1)
    log_on = np.zeros(copies + 1)
    for on in range(copies + 1):
        log_choices[on] = math.lgamma(copies + 1) - math.lgamma(on + 1) - math.lgamma(copies - on + 1)
        log_on[on] = math.log(max(on, 1))

    tried = np.empty(WIDTH)
    log_likelihoods = np.empty(WIDTH)
    best = -math.inf
    best_log_odds = 0.0
    spacing = _FIRST_SPACING
    while spacing > _LAST_SPACING:
        for lane in range(WIDTH):
            tried[lane] = best_log_odds + spacing * (lane - WIDTH // 2)
        log_odds = load(tried, 0, 0)
        rate = (1.0 + exp(0.0 - log_odds)) * (molecules / (copies * total_exposure))  # which matches the mean
        for _ in range(_EM_STEPS):
            partial_sum, exposure_on = _expectation(grid, exposures, log_choices, log_on, log_odds, rate)
            store(log_likelihoods, 0, 0, fma(log(rate), molecules, partial_sum) + constant)
            rate = molecules / exposure_on
        for lane in range(WIDTH):
            if log_likelihoods[lane] > best:
                best = log_likelihoods[lane]
                best_log_odds = tried[lane]
        spacing /= 8
    return best


@part
def _expectation(
    grid: Grid, exposures: Floats, log_choices: Floats, log_on: Floats, log_odds: Lanes, rate: Lanes
) -> tuple[Lanes, Lanes]:
    """The E step: a sum over each cell's possible numbers of copies that are ON.

    `log_choices[k]` is log C(copies, k), and `log_on[k]` is log k. Returns the log-likelihood without its terms
    count × log(rate × exposure) - log count!, and the expected exposure summed over the copies that are ON.
    """
    copies = len(log_choices) - 1
    log_all_off = log1p(exp(log_odds)) * -copies
    total = splat(0.0)
    exposure_on = splat(0.0)
    for entry in range(len(grid.counts)):
        count = grid.counts[entry]
        sites = grid.sites[entry]
        fewest, most = (min(count, 1), copies) if sites == NO_SITE_CALL else (sites, sites)
        per_copy = fma(rate, -exposures[entry], log_odds)
        log_sum = fma(per_copy, most, log_choices[most] + count * log_on[most])
        expected_on = splat(most)
        if fewest < most:
            largest = log_sum
            for on in range(fewest, most):
                largest = maximum(fma(per_copy, on, log_choices[on] + count * log_on[on]), largest)
            mass = splat(0.0)
            expected_on = splat(0.0)
            for on in range(fewest, most + 1):
                term = exp(fma(per_copy, on, log_choices[on] + count * log_on[on]) - largest)
                mass += term
                expected_on = fma(term, on, expected_on)
            log_sum = largest + log(mass)
            expected_on = expected_on / mass
        total = fma(log_sum + log_all_off, grid.weights[entry], total)
        exposure_on = fma(expected_on, grid.weights[entry] * exposures[entry], exposure_on)
    return total, exposure_on
