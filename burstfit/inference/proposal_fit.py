"""Fitting a mixture of Student-t distributions to weighted draws, by expectation-maximisation (EM).

The notation and a mixture's layout are those of `proposal`. With draws z_i of weight w_i, one step of EM (Peel and
McLachlan 2000) updates each component as follows:

    r_i   = w_i × share × t(z_i) / mixture's density at z_i     the component's part of the draw's weight
    u_i   = r_i × kernel_base(z_i)                              its robust weight, which discounts far draws
    share = Σ r_i
    μ     = Σ u_i z_i / Σ u_i
    L Lᵀ  = Σ u_i (z_i - μ)(z_i - μ)ᵀ / Σ u_i

Dividing the scale by Σ u_i and not Σ r_i speeds convergence (Kent, Tyler and Vardi 1994). A proposal must above all
not be too narrow, so scales are then shrunk towards the covariance of all the draws, and shares towards equality.
"""

import math

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.proposal import CENTRE, SHARE, kernel_base, peak_density, relative_density, set_cholesky_entry
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, splat, store

# The rows of a component's sums over draws. Offsets are measured from its centre before the step.
_WEIGHT = 0
"""Σ r."""
_ROBUST_WEIGHT = 1
"""Σ u."""
_MOMENTS = 2
"""The first of d rows of Σ u offset. The lower triangle of Σ u offset offsetᵀ follows them, row by row."""

_SHRINKAGE_DRAWS = 3.0
"""How many draws' worth of the overall covariance each component gets, so that none collapses."""
_EXTRA_SHARE = 0.02
"""Added to each share before they are normalised, so that every component goes on being drawn from."""
_SPLIT_SHIFT = 0.8
"""How far each half of a split component moves, in units of the component's scale."""
_SPLIT_WIDTH = 0.8
"""The width of each half, relative to the whole."""
_STARTING_WIDTH = 1e3
"""So wide that all draws are near the centre. One step from there gives their weighted mean and covariance."""
_RIDGE = 1e-12
"""Added to the overall variances, which draws that coincide would make zero."""
_TINY = 1e-300
"""Added to a divisor that may be zero."""


@kernel
def fit_mixture(z: Floats, weights: Floats, ess: float, components: int, steps: int) -> Floats:
    """A mixture fitted to weighted draws, (components, d + 2, d).

    It grows from one component, by splitting the widest and running EM again. Nothing is random.

    Args:
        z: The draws, (d, a multiple of `WIDTH`).
        weights: Their weights, (draws,), which sum to 1.
        ess: How many independent draws they are worth. The fewer, the more the components' scales are shrunk.
        components: How many components to fit.
        steps: How many steps of EM follow each split.

    >>> z = np.random.default_rng(0).normal(np.tile([-5.0, 5.0], 512), 1.0)[None]
    >>> mixture = fit_mixture(z, np.full(1024, 1 / 1024), 1024.0, components=2, steps=5)
    >>> mixture[:, CENTRE, 0].round()
    array([-5.,  5.])
    """
    dimensions = len(z)
    mixture = np.zeros((components, dimensions + 2, dimensions))
    overall_covariance = np.zeros((dimensions, dimensions))
    mixture[0, SHARE, 0] = 1.0
    for row in range(dimensions):
        mixture[0, row, row] = _STARTING_WIDTH
        overall_covariance[row, row] = _RIDGE

    triangle = dimensions * (dimensions + 1) // 2
    sums = np.empty((components, _MOMENTS + dimensions + triangle, WIDTH))
    peaks = np.empty(components)
    work = np.empty((2 * components + dimensions, WIDTH))
    for used in range(1, components + 1):
        if used > 1:
            _split_widest(mixture[:used])
        # A single component that is about to be split needs only the draws' mean and covariance.
        steps_now = 1 if used == 1 and components > 1 else steps
        for step in range(steps_now):
            is_first_step = used == 1 and step == 0
            _expectation(mixture[:used], z, weights, sums, peaks, work)
            _maximisation(mixture[:used], sums, ess, overall_covariance, is_first_step)
    return mixture


@part
def _split_widest(mixture: Floats) -> None:
    """Fill the last component, which is empty, by splitting another in two.

    The parent and the coordinate are those with the largest share × variance. The halves move apart along that
    coordinate, and along the others as far as they are correlated with it.
    """
    dimensions = mixture.shape[2]
    parent = 0
    widest_row = 0
    widest_variance = 1.0
    largest = -1.0
    for component in range(len(mixture) - 1):
        for row in range(dimensions):
            variance = _scale_entry(mixture[component], row, row)
            weighted_variance = variance * mixture[component, SHARE, 0]
            if weighted_variance > largest:
                largest = weighted_variance
                parent = component
                widest_row = row
                widest_variance = variance

    for row in range(dimensions):
        shift = _SPLIT_SHIFT * _scale_entry(mixture[parent], row, widest_row) / math.sqrt(widest_variance)
        mixture[-1, CENTRE, row] = mixture[parent, CENTRE, row] + shift
        mixture[parent, CENTRE, row] -= shift
    for row in range(dimensions):
        for axis in range(row + 1):
            mixture[parent, row, axis] *= _SPLIT_WIDTH
            mixture[-1, row, axis] = mixture[parent, row, axis]
    mixture[parent, SHARE, 0] /= 2
    mixture[-1, SHARE, 0] = mixture[parent, SHARE, 0]


@part
def _scale_entry(component: Floats, row: int, column: int) -> float:
    """One entry of a component's scale matrix, L Lᵀ."""
    entry = 0.0
    for axis in range(min(row, column) + 1):
        entry += component[row, axis] * component[column, axis]
    return entry


@part
def _expectation(mixture: Floats, z: Floats, weights: Floats, sums: Floats, peaks: Floats, work: Floats) -> None:
    """The E step: share each draw's weight among the components, and fill `sums` (components, rows, WIDTH).

    Each SIMD lane has sums of its own, which the M step adds up. `peaks` (components,) and `work`
    (2 × components + d, WIDTH) are scratch.
    """
    dimensions = len(z)
    components = len(mixture)
    bases = work[:components]
    densities = work[components : 2 * components]
    offsets = work[2 * components :]
    for component in range(components):
        peaks[component] = peak_density(mixture[component])
        for row in range(sums.shape[1]):
            store(sums[component], row, 0, 0.0)

    for column in range(0, len(weights), WIDTH):
        mixture_density = splat(_TINY)
        for component in range(components):
            base = kernel_base(mixture[component], z, column, offsets)
            density = relative_density(base, dimensions) * peaks[component]
            store(bases, component, 0, base)
            store(densities, component, 0, density)
            mixture_density += density
        weight_per_density = load(weights, 0, column) / mixture_density

        for component in range(components):
            own_sums = sums[component]
            weight = load(densities, component, 0) * weight_per_density
            robust_weight = weight * load(bases, component, 0)
            store(own_sums, _WEIGHT, 0, load(own_sums, _WEIGHT, 0) + weight)
            store(own_sums, _ROBUST_WEIGHT, 0, load(own_sums, _ROBUST_WEIGHT, 0) + robust_weight)
            product_row = _MOMENTS + dimensions
            for row in range(dimensions):
                offset = load(z, row, column) - mixture[component, CENTRE, row]
                store(offsets, row, 0, offset)
                weighted_offset = offset * robust_weight
                store(own_sums, _MOMENTS + row, 0, load(own_sums, _MOMENTS + row, 0) + weighted_offset)
                for axis in range(row + 1):
                    products = fma(weighted_offset, load(offsets, axis, 0), load(own_sums, product_row, 0))
                    store(own_sums, product_row, 0, products)
                    product_row += 1


@part
def _maximisation(mixture: Floats, sums: Floats, ess: float, overall_covariance: Floats, is_first_step: bool) -> None:
    """The M step: overwrite each component's share, centre and scale, from the E step's `sums`.

    A component that holds n of the `ess` effective draws gets the part n / (n + `_SHRINKAGE_DRAWS`) of its scale from
    them, and the rest from `overall_covariance` (d, d). The first step, whose one component holds all the draws, is
    what fills the lower triangle of that matrix.
    """
    dimensions = mixture.shape[2]
    total_share = 0.0
    for index in range(len(mixture)):
        component = mixture[index]
        own_sums = sums[index]
        share = lane_sum(load(own_sums, _WEIGHT, 0))
        robust_weight = lane_sum(load(own_sums, _ROBUST_WEIGHT, 0)) + _TINY
        own_draws = share * ess
        own_part = 1.0 if is_first_step else own_draws / (own_draws + _SHRINKAGE_DRAWS)
        product_row = _MOMENTS + dimensions
        for row in range(dimensions):
            shift = lane_sum(load(own_sums, _MOMENTS + row, 0)) / robust_weight
            component[CENTRE, row] += shift
            for axis in range(row + 1):
                mean_product = lane_sum(load(own_sums, product_row, 0)) / robust_weight
                product_of_means = shift * lane_sum(load(own_sums, _MOMENTS + axis, 0)) / robust_weight
                covariance = mean_product - product_of_means
                if is_first_step:
                    overall_covariance[row, axis] += covariance
                    covariance = overall_covariance[row, axis]
                shrunk = own_part * covariance + (1 - own_part) * overall_covariance[row, axis]
                set_cholesky_entry(component, row, axis, shrunk)
                product_row += 1
        component[SHARE, 0] = share + _EXTRA_SHARE
        total_share += component[SHARE, 0]
    for index in range(len(mixture)):
        mixture[index, SHARE, 0] /= total_share
