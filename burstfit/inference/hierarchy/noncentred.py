"""The partially non-centred parameterisation: a one-to-one map between a gene's log rates x and coordinates `u`.

The map depends on the population `theta`. It standardises the posterior that the gene would have there if its
`Surrogate` were its true likelihood:

    u[LOG_KOFF] = the log odds that log koff is lower than it is, under its marginal posterior
    u[PAIR]     = the z-scores of (log kon, log mean), under their Gaussian posterior at that log koff

With a perfect surrogate the first would be standard logistic and the others standard normal, near the `theta` of
the reference population. So
when `theta` moves and `u` is held, a rate stays put where the counts fix it, and follows the population where they do
not. A flat surrogate gives the fully non-centred parameterisation. A poor one gives a map that is just as valid, since
its Jacobian is exact.
"""

from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.hierarchy.piecewise import (
    LOG_DENSITY,
    NODES,
    TABLE_ROWS,
    complete_table,
    from_log_odds,
    to_log_odds,
)
from burstfit.inference.hierarchy.surrogate import (
    PRECISION_MEAN,
    QUADRATIC_ROWS,
    SIZE_INTERCEPT,
    SIZE_SLOPE,
    Conditional,
    Surrogate,
    conditional_posterior,
    interpolate_quadratic,
    knot_position,
)
from burstfit.models.population import (
    LOG_KOFF,
    LOG_KON,
    LOG_SIZE,
    MU_KOFF,
    PAIR,
    SD_KOFF,
    log_density,
    rate_mean,
    set_whitening,
)
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import log, log_add_exp
from burstfit.simd.lanes import WIDTH, Lanes, any_lane, fma, load, maximum, minimum, splat, store

_STUDENT_DEGREES = 10.0
"""The degrees of freedom of proposals for `u[PAIR]`. Tails heavier than normal cover what the surrogate misses."""
_SDS_BELOW = 3.5
_SDS_ABOVE = 2.5
"""Log koff is tabulated this far either side of the population's mean. Likelihoods flatten out as koff rises."""
_LEAST_SDS_WIDE = 2
"""A table spans at least this many of the population's sds, or else all of the gene's knots."""
_INSTANT_LOG_KOFF = 1e3
"""Stands in for the log koff of `nb`, whose bursts are instantaneous."""


def to_noncentred(surrogate: Surrogate, thetas: Floats, features: Floats, x: Floats) -> tuple[Floats, Floats]:
    """Map log rates to their coordinates `u`.

    Args:
        surrogate: The genes' surrogate likelihoods.
        thetas: Populations, (rows, dimension).
        features: (features, genes).
        x: Log rates, (rates, rows, genes). Each row is mapped in its own population.

    Returns:
        `u`, shaped like `x`; and its log prior density, log p(x | theta) + log |dx/du|, (rows, genes).
    """
    u, log_jacobian = _transform(surrogate, thetas, features, x, False)
    return u, log_density(thetas, features, x) + log_jacobian


def to_rates(surrogate: Surrogate, thetas: Floats, features: Floats, u: Floats) -> tuple[Floats, Floats]:
    """Map coordinates `u` to log rates: the inverse of `to_noncentred`, with the same shapes.

    Returns:
        x, and the log prior density of `u` (not of x), log p(x | theta) + log |dx/du|.
    """
    x, log_jacobian = _transform(surrogate, thetas, features, u, True)
    return x, log_density(thetas, features, x) + log_jacobian


def draw_proposal(shape: tuple[int, int, int], rng: np.random.Generator) -> Floats:
    """Independent draws of `u`, in the `shape` (rates, rows, genes), from roughly its posterior in any population.

    `u[PAIR]` is bivariate Student-t, and `u[LOG_KOFF]`, if there is one, is standard logistic.
    """
    u = np.empty(shape)
    normal = rng.standard_normal(u[PAIR].shape)
    u[PAIR] = normal * np.sqrt(_STUDENT_DEGREES / rng.chisquare(_STUDENT_DEGREES, shape[1:]))
    u[LOG_KOFF:] = rng.logistic(size=u[LOG_KOFF:].shape)
    return u


def log_proposal_density(u: Floats) -> Floats:
    """The log density of `draw_proposal` at `u` (rates, rows, genes): (rows, genes)."""
    distance = abs(u[LOG_KOFF:])  # empty for `nb`
    log_logistic = -distance - 2 * np.log1p(np.exp(-distance))
    squared_radius = u[LOG_KON] ** 2 + u[LOG_SIZE] ** 2
    log_student = -(_STUDENT_DEGREES / 2 + 1) * np.log1p(squared_radius / _STUDENT_DEGREES) - np.log(2 * np.pi)
    return log_logistic.sum(axis=0) + log_student


class _Nodes(NamedTuple):
    """The evenly spaced values of log koff at which its marginal posterior is tabulated, for `WIDTH` genes."""

    first: Lanes
    spacing: Lanes


@kernel
def _transform(
    surrogate: Surrogate, thetas: Floats, features: Floats, given: Floats, from_u: bool
) -> tuple[Floats, Floats]:
    """Map `given` (rates, rows, genes) from `u` to x if `from_u`, and otherwise from x to `u`.

    Log koff is mapped first, since it selects the quadratic by which the other two rates are mapped.

    Returns:
        The other coordinates; and log |dx/du|, (rows, genes), whichever the direction.
    """
    has_koff = len(given) > LOG_KOFF
    mapped = np.empty(given.shape)
    log_jacobians = np.empty(given.shape[1:])
    whitening = np.zeros((2, 2))
    koff_table = np.empty((TABLE_ROWS, NODES, WIDTH))
    quadratic = np.empty((QUADRATIC_ROWS, 1, WIDTH))
    for column in range(0, given.shape[2], WIDTH):
        nodes = _Nodes(splat(0.0), splat(0.0))
        log_koff = splat(_INSTANT_LOG_KOFF)
        mapped_koff = splat(0.0)
        koff_log_jacobian = splat(0.0)
        if not has_koff:
            interpolate_quadratic(surrogate, column, log_koff, quadratic)
        for row in range(len(thetas)):
            theta = thetas[row]
            if has_koff:
                # Log koff is most of the work, and neighbouring rows can often share it.
                given_koff = load(given[LOG_KOFF], row, column)
                new_table = row == 0 or _koff_populations_differ(theta, thetas[row - 1])
                if new_table:
                    nodes = _tabulate_koff(surrogate, column, theta, koff_table)
                if new_table or any_lane(given_koff - load(given[LOG_KOFF], row - 1, column)):
                    mapped_koff, koff_log_jacobian = _transform_koff(koff_table, nodes, given_koff, from_u)
                    log_koff = mapped_koff if from_u else given_koff
                    interpolate_quadratic(surrogate, column, log_koff, quadratic)
                store(mapped[LOG_KOFF], row, column, mapped_koff)

            set_whitening(theta, whitening)
            mu_kon = rate_mean(theta, features, LOG_KON, column)
            mu_size = rate_mean(theta, features, LOG_SIZE, column)
            posterior = conditional_posterior(quadratic, 0, 0, whitening, mu_kon, mu_size)
            size_scale = whitening[LOG_SIZE, LOG_SIZE]
            given_kon = load(given[LOG_KON], row, column)
            given_size = load(given[LOG_SIZE], row, column)
            if from_u:
                log_kon, log_mean = _from_z_scores(posterior, given_kon, given_size)
                mapped_kon = log_kon
                mapped_size = log_mean + _log_size_over_mean(quadratic, size_scale, log_kon, log_koff)
            else:
                log_mean = given_size - _log_size_over_mean(quadratic, size_scale, given_kon, log_koff)
                mapped_kon, mapped_size = _to_z_scores(posterior, given_kon, log_mean)
            store(mapped[LOG_KON], row, column, mapped_kon)
            store(mapped[LOG_SIZE], row, column, mapped_size)
            store(log_jacobians, row, column, koff_log_jacobian - log(posterior.root_kon * posterior.root_mean))
    return mapped, log_jacobians


@part
def _to_z_scores(posterior: Conditional, log_kon: Lanes, log_mean: Lanes) -> tuple[Lanes, Lanes]:
    """The two z-scores Lᵀ w - shift of w = (log kon, log mean), under its conditional posterior."""
    z_kon = posterior.root_kon * log_kon + posterior.root_cross * log_mean - posterior.shift_kon
    z_mean = posterior.root_mean * log_mean - posterior.shift_mean
    return z_kon, z_mean


@part
def _from_z_scores(posterior: Conditional, z_kon: Lanes, z_mean: Lanes) -> tuple[Lanes, Lanes]:
    """The log kon and log mean that have these z-scores: the inverse of `_to_z_scores`."""
    log_mean = (z_mean + posterior.shift_mean) / posterior.root_mean
    log_kon = (z_kon + posterior.shift_kon - posterior.root_cross * log_mean) / posterior.root_kon
    return log_kon, log_mean


@part
def _log_size_over_mean(quadratic: Floats, size_scale: float, log_kon: Lanes, log_koff: Lanes) -> Lanes:
    """What the map adds to log mean to get log burst size: a blend of log(1/kon + 1/koff) and its linear form.

    The quadratic was fitted with the exact form, but the population's density was made Gaussian with the linear one.
    Each form is weighted by the precision that relies on it: that of log mean from the counts, and `size_scale`², that
    of log burst size in the population. The error thus falls on the looser of the two. The blend depends on neither log
    mean nor log burst size, so it adds nothing to the Jacobian.
    """
    exact = log_add_exp(0.0 - log_kon, 0.0 - log_koff)
    linear = fma(load(quadratic[SIZE_SLOPE], 0, 0), log_kon, load(quadratic[SIZE_INTERCEPT], 0, 0))
    mean_precision = load(quadratic[PRECISION_MEAN], 0, 0)
    exact_weight = mean_precision / (mean_precision + size_scale**2)
    return fma(exact - linear, exact_weight, linear)


@part
def _koff_populations_differ(theta: Floats, other: Floats) -> bool:
    """Whether two populations differ in the mean or the standard deviation of log koff."""
    return bool(theta[MU_KOFF] != other[MU_KOFF] or theta[SD_KOFF] != other[SD_KOFF])


@part
def _tabulate_koff(surrogate: Surrogate, column: int, theta: Floats, table: Floats) -> _Nodes:
    """Write an approximate posterior of log koff to a `piecewise` table, for the `WIDTH` genes from `column` on.

    It is the surrogate's mass in the reference population, interpolated between the knots, times the normal density of
    log koff in the population `theta`. Only that second factor follows `theta`.

    The nodes, which are returned, cover the range that both the gene's counts and the population allow.
    """
    mean = theta[MU_KOFF]
    sd = theta[SD_KOFF]
    last_knot = len(surrogate.slope_changes)
    knot_spacing = load(surrogate.knot_spacing, 0, column)
    gene_highest = load(surrogate.highest_log_koff, 0, column)

    lowest = maximum(load(surrogate.lowest_log_koff, 0, column), mean - _SDS_BELOW * sd)
    highest = minimum(gene_highest, mean + _SDS_ABOVE * sd)
    # Where the two ranges hardly overlap, or not at all, the table lies at the nearer end of the gene's.
    least_width = minimum(knot_spacing * last_knot, _LEAST_SDS_WIDE * sd)
    spacing = maximum(highest - lowest, least_width) * (1 / (NODES - 1))
    lowest = minimum(lowest, gene_highest - least_width)

    first_position = knot_position(surrogate, column, lowest)
    knots_per_node = spacing / knot_spacing
    for node in range(NODES):
        position = minimum(fma(knots_per_node, node, first_position), last_knot)
        log_mass = splat(0.0)
        for knot in range(last_knot):
            log_mass = fma(load(surrogate.slope_changes, knot, column), maximum(position - knot, 0.0), log_mass)
        z_score = (fma(spacing, node, lowest) - mean) * (1 / sd)
        store(table[LOG_DENSITY], node, 0, fma(z_score * -0.5, z_score, log_mass))
    complete_table(table)
    return _Nodes(lowest, spacing)


@part
def _transform_koff(table: Floats, nodes: _Nodes, given: Lanes, from_u: bool) -> tuple[Lanes, Lanes]:
    """Log koff from `u[LOG_KOFF]` if `from_u`, and otherwise the reverse; and either way log |d log koff / du|."""
    if from_u:
        position, log_jacobian = from_log_odds(table, given)
        mapped = fma(position, nodes.spacing, nodes.first)
    else:
        mapped, log_jacobian = to_log_odds(table, (given - nodes.first) / nodes.spacing)
    return mapped, log_jacobian + log(nodes.spacing)
