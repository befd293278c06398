"""A chart: coordinates `u` in which a gene's rates have nearly the same distribution, whatever the population.

Holding `u` while the population moves leaves a rate alone where the data fix it, and takes it along where they do not.

At each of some *knots* of log koff, the gene's likelihood is approximated by a Gaussian factor in (log kon, log mean).
With the population's normal distribution that gives a Gaussian at each log koff, which `u[:2]` standardise. Their
masses, times the population's density of log koff, give its marginal, of any shape: `u[2]` is the log odds of lying
lower. `nb` has one knot. The approximations decide only how well chains mix; what moves are accepted on is exact.

Arrays are (rates, populations, genes), with genes in full `Lanes`.
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.hierarchy.piecewise import NODES, from_logit, tabulate, to_logit
from burstfit.models import population
from burstfit.models.population import MU_KOFF, SD_KOFF, rate_mean, set_whitening
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import log, log_add_exp
from burstfit.simd.lanes import WIDTH, Lanes, absolute, any_lane, fma, load, maximum, minimum, splat, sqrt, store

KON_KON, KON_MEAN, MEAN_MEAN, KON, MEAN, SLOPE, INTERCEPT, HEIGHT = range(8)
"""The rows of a factor. With w = (log kon, log mean), the log-likelihood is about HEIGHT + η·w - w·Λw / 2, the first
three being Λ and the next two η; and log burst size is about log mean + SLOPE × log kon + INTERCEPT."""
FIRST, SPACING, LOWEST, HIGHEST = range(4)
"""The rows of `Chart.knots`. The last two bound the log koff that the gene's counts allow, and may be infinite."""

_BELOW, _ABOVE = 3.5, 2.5
"""How many of the population's sds from its mean are tabulated. Likelihoods flatten out as koff rises."""
_INSTANT = 1e3
"""A log koff that stands for the instant bursts of `nb`."""


class Chart(NamedTuple):
    factors: Floats
    """(rows, knots, genes)."""
    knots: Floats
    """(rows, genes)."""
    bends: Floats
    """(knots - 1, genes): the change in slope of the log mass at each knot, in the population that was charted."""

    def blank(self) -> "Chart":
        """One that knows nothing of the counts, in which `u` is the plain non-centred form of the rates."""
        knots = np.array([[0.0], [1.0], [-np.inf], [np.inf]]).repeat(self.knots.shape[1], axis=1)
        return Chart(np.zeros_like(self.factors), knots, np.zeros_like(self.bends))

    def standardise(self, thetas: Floats, features: Floats, x: Floats) -> tuple[Floats, Floats]:
        """`u`, and the log density that the population gives it."""
        u, log_volume = _convert(self, thetas, features, x, False)
        return u, population.log_density(thetas, features, x) + log_volume

    def place(self, thetas: Floats, features: Floats, u: Floats) -> tuple[Floats, Floats]:
        """`x`, and the log density that the population gives `u`."""
        x, log_volume = _convert(self, thetas, features, u, True)
        return x, population.log_density(thetas, features, x) + log_volume


@kernel
def slices(factors: Floats, theta: Floats, features: Floats) -> tuple[Floats, Floats]:
    """At each knot, the Gaussian (five rows: its means, and its precision's Cholesky factor) and its log mass."""
    out, whitening = np.empty((6, *factors.shape[1:])), np.zeros((2, 2))
    set_whitening(theta, whitening)
    for column in range(0, factors.shape[2], WIDTH):
        means = rate_mean(theta, features, 0, column), rate_mean(theta, features, 1, column)
        for knot in range(factors.shape[1]):
            first, shear, second, kon_pull, mean_pull, offset = _gaussian(factors, knot, column, whitening, means)
            log_mean = mean_pull / second
            values = ((kon_pull - shear * log_mean) / first, log_mean, first, shear, second)
            for row in range(5):
                store(out[row], knot, column, values[row])
            peak = (kon_pull * kon_pull + mean_pull * mean_pull - offset * offset) * 0.5
            store(out[5], knot, column, load(factors[HEIGHT], knot, column) + peak - log(first * second))
    return out[:5], out[5]


@kernel
def _convert(chart: Chart, thetas: Floats, features: Floats, given: Floats, placing: bool) -> tuple[Floats, Floats]:
    """`x` from `u` if placing, else the reverse; and log |dx/du|."""
    out, log_volumes, whitening = np.empty(given.shape), np.empty(given.shape[1:]), np.zeros((2, 2))
    table, factor = np.empty((3, NODES, WIDTH)), np.empty((HEIGHT, 1, WIDTH))
    for column in range(0, given.shape[2], WIDTH):
        log_koff, converted, log_volume = splat(_INSTANT), splat(0.0), splat(0.0)
        lowest = spacing = splat(0.0)
        for row in range(len(thetas)):
            theta = thetas[row]
            # koff is most of the work, and the rows of a gradient or an ensemble share much of it.
            fresh = row == 0 or (len(given) == 3 and _other_koff(theta, thetas[row - 1]))
            if fresh and len(given) == 3:
                lowest, spacing = _tabulate_koff(chart, column, theta, table)
            if fresh or (len(given) == 3 and any_lane(load(given[2], row, column) - load(given[2], row - 1, column))):
                if len(given) == 3:
                    value = load(given[2], row, column)
                    converted, log_volume = _convert_koff(table, lowest, spacing, value, placing)
                    log_koff = converted if placing else value
                _factor_at(chart.factors, column, _among_knots(chart.knots, column, log_koff), factor)
            if len(given) == 3:
                store(out[2], row, column, converted)
            set_whitening(theta, whitening)
            means = rate_mean(theta, features, 0, column), rate_mean(theta, features, 1, column)
            first, shear, second, kon_pull, mean_pull, _ = _gaussian(factor, 0, 0, whitening, means)
            one, other = load(given[0], row, column), load(given[1], row, column)
            if placing:
                log_mean = (other + mean_pull) / second
                one = (one + kon_pull - shear * log_mean) / first
            log_size_over_mean = _gap(factor, whitening[1, 1], one, log_koff)
            if placing:
                other = log_mean + log_size_over_mean
            else:
                log_mean = other - log_size_over_mean
                one, other = first * one + shear * log_mean - kon_pull, second * log_mean - mean_pull
            store(out[0], row, column, one)
            store(out[1], row, column, other)
            store(log_volumes, row, column, log_volume - log(first * second))
    return out, log_volumes


@part
def _gap(factor: Floats, size_scale: float, log_kon: Lanes, log_koff: Lanes) -> Lanes:
    """Log burst size less log mean: exact where the counts fix the mean, and linear where the population fixes size.

    The factor takes it as exact and the population's Gaussian as linear, so the looser of the two bears the error.
    """
    linear = fma(load(factor[SLOPE], 0, 0), log_kon, load(factor[INTERCEPT], 0, 0))
    precision = load(factor[MEAN_MEAN], 0, 0)
    return fma(log_add_exp(0.0 - log_kon, 0.0 - log_koff) - linear, precision / (precision + size_scale**2), linear)


@part
def _other_koff(theta: Floats, other: Floats) -> bool:
    return bool(theta[MU_KOFF] != other[MU_KOFF] or theta[SD_KOFF] != other[SD_KOFF])


@part
def _gaussian(
    factors: Floats, knot: int, column: int, whitening: Floats, means: tuple[Lanes, Lanes]
) -> tuple[Lanes, Lanes, Lanes, Lanes, Lanes, Lanes]:
    """Of a factor times the population's density: the precision's Cholesky factor L, and c with Lᵀw - c standard.

    Last comes how many of the population's conditional sds of log burst size lie between its mean and w = 0.
    """
    kon_scale, size_scale = whitening[0, 0], whitening[1, 1]
    by_kon = fma(load(factors[SLOPE], knot, column), size_scale, whitening[1, 0])
    offset = fma(means[1] - load(factors[INTERCEPT], knot, column), size_scale, means[0] * whitening[1, 0])
    first = sqrt(fma(by_kon, by_kon, load(factors[KON_KON], knot, column) + kon_scale * kon_scale))
    shear = fma(by_kon, size_scale, load(factors[KON_MEAN], knot, column)) / first
    second = sqrt(load(factors[MEAN_MEAN], knot, column) + size_scale * size_scale - shear * shear)
    kon_pull = fma(by_kon, offset, fma(means[0], kon_scale * kon_scale, load(factors[KON], knot, column))) / first
    mean_pull = (fma(offset, size_scale, load(factors[MEAN], knot, column)) - shear * kon_pull) / second
    return first, shear, second, kon_pull, mean_pull, offset


@part
def _tabulate_koff(chart: Chart, column: int, theta: Floats, table: Floats) -> tuple[Lanes, Lanes]:
    """Log koff's marginal, where both the gene and the population allow it. Returns the first node and the spacing."""
    knots, bends, mean, sd = chart.knots, chart.bends, theta[MU_KOFF], theta[SD_KOFF]
    least_width = minimum(load(knots, SPACING, column) * len(bends), 2 * sd)
    lowest = maximum(load(knots, LOWEST, column), mean - _BELOW * sd)
    highest = minimum(load(knots, HIGHEST, column), mean + _ABOVE * sd)
    spacing = maximum(highest - lowest, least_width) * (1 / (NODES - 1))
    lowest = minimum(lowest, load(knots, HIGHEST, column) - least_width)
    first, stride = _among_knots(knots, column, lowest), spacing / load(knots, SPACING, column)
    for node in range(NODES):
        place, log_mass = minimum(fma(stride, node, first), len(bends)), splat(0.0)
        for knot in range(len(bends)):
            log_mass = fma(load(bends, knot, column), maximum(place - knot, 0.0), log_mass)
        standard = (fma(spacing, node, lowest) - mean) * (1 / sd)
        store(table[0], node, 0, fma(standard * -0.5, standard, log_mass))
    tabulate(table)
    return lowest, spacing


@part
def _convert_koff(table: Floats, lowest: Lanes, spacing: Lanes, value: Lanes, placing: bool) -> tuple[Lanes, Lanes]:
    if placing:
        place, log_volume = from_logit(table, value)
        return fma(place, spacing, lowest), log_volume + log(spacing)
    log_odds, log_volume = to_logit(table, (value - lowest) / spacing)
    return log_odds, log_volume + log(spacing)


@part
def _among_knots(knots: Floats, column: int, log_koff: Lanes) -> Lanes:
    return (log_koff - load(knots, FIRST, column)) / load(knots, SPACING, column)


@part
def _factor_at(factors: Floats, column: int, place: Lanes, out: Floats) -> None:
    """Interpolate between the knots, each lane at its own place among them."""
    place = minimum(maximum(place, 0.0), factors.shape[1] - 1.0)
    for entry in range(HEIGHT):
        store(out[entry], 0, 0, 0.0)
    for knot in range(factors.shape[1]):
        share = maximum(1.0 - absolute(place - knot), 0.0)
        for entry in range(HEIGHT):
            store(out[entry], 0, 0, fma(load(factors[entry], knot, column), share, load(out[entry], 0, 0)))
