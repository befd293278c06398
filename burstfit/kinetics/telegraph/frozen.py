"""The telegraph model's limit in which nothing switches: each gene copy is ON or OFF for good.

With k of c copies ON, which has a binomial probability, a count is Poisson(k × rate × exposure). For one copy that is
the zero-inflated Poisson distribution. At time t after a start with no mRNA, the exposure is size × (1 - e^-t).
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import NO_SITE_CALL
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import add_entry, largest_count
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log_add_exp
from burstfit.simd.lanes import WIDTH, fma, load, padded, splat
from burstfit.simd.shared import shared_class

_IMPOSSIBLE = -1e15
"""Stands for the log of a probability of zero."""


def frozen_log_pmf(x: Floats, grid: Grid, copies: int) -> Floats:
    """The grid's sums, (rows, draws), for `x` (2, draws): the log odds of a copy being ON, and its log rate if so."""
    return _frozen_log_pmf(padded(x), grid, copies)[:, : x.shape[1]]


@shared_class
class FrozenCopies(NamedTuple):
    """`frozen_log_pmf` for kernels, whose draws fill their lanes."""

    copies: int

    def log_pmf(self, x: Floats, grid: Grid) -> Floats:
        return _frozen_log_pmf(x, grid, self.copies)


@kernel
def _frozen_log_pmf(x: Floats, grid: Grid, copies: int) -> Floats:
    log_choices = np.empty(copies + 1)  # log C(copies, k)
    for on in range(copies + 1):
        log_choices[on] = math.lgamma(copies + 1) - math.lgamma(on + 1) - math.lgamma(copies - on + 1)
    log_factorials = np.zeros(largest_count(grid) + 1)
    for count in range(2, len(log_factorials)):
        log_factorials[count] = log_factorials[count - 1] + math.log(count)

    sums = np.zeros((grid.n_rows, x.shape[1]))
    for column in range(0, x.shape[1], WIDTH):
        log_odds = load(x, 0, column)
        log_all_off = log_add_exp(log_odds, splat(0.0)) * -copies
        for level in range(len(grid.sizes)):
            exposure = -grid.sizes[level] * math.expm1(-grid.times[level])
            log_mean = load(x, 1, column) + math.log(max(exposure, 1e-300))  # of one copy that is ON
            per_copy = log_odds - exp(log_mean)
            for entry in range(grid.starts[level], grid.starts[level + 1]):
                count = grid.counts[entry]
                sites = grid.sites[entry]
                fewest = max(sites, min(count, 1))  # molecules need a copy that is ON
                most = copies if sites == NO_SITE_CALL else sites
                total = splat(_IMPOSSIBLE)
                for on in range(fewest, most + 1):
                    term = fma(per_copy, on, log_choices[on] + (count * math.log(on) if on > 1 else 0.0))
                    total = term if on == fewest else log_add_exp(total, term)
                add_entry(total + log_all_off + fma(log_mean, count, -log_factorials[count]), grid, entry, sums, column)
    return sums
