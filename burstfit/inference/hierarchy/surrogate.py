"""A cheap stand-in for each gene's likelihood, under which its posterior in any population has a closed form.

The likelihood is far from Gaussian in log koff. At a fixed koff it is close to Gaussian in

    w = (log kon, log mean),    where    log burst size = log mean + log(1/kon + 1/koff)

and "mean" is the gene's mean count. So the surrogate has evenly spaced *knots* of log koff, and at each a *quadratic*:

    log-likelihood ≈ c + η·w - wᵀ Λ w / 2        log burst size ≈ log mean + slope × log kon + intercept

The second formula makes the population's normal density a Gaussian in w too. Their product is the gene's *conditional
posterior* of w at that koff, and its integral, the knot's *mass*, is the likelihood of that koff with w integrated out.
`nb` has no koff, and so a single knot.
"""

from typing import NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.models.population import LOG_KON, LOG_SIZE, rate_mean, set_whitening
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import log
from burstfit.simd.lanes import WIDTH, Lanes, absolute, fma, load, maximum, minimum, sqrt, store

QUADRATIC_ROWS = 8
(
    PRECISION_KON,  # Λ[0, 0]
    PRECISION_CROSS,  # Λ[0, 1]
    PRECISION_MEAN,  # Λ[1, 1]
    LINEAR_KON,  # η[0]
    LINEAR_MEAN,  # η[1]
    SIZE_SLOPE,
    SIZE_INTERCEPT,
    CONSTANT,  # c
) = range(QUADRATIC_ROWS)
"""The rows of an array of quadratics, (QUADRATIC_ROWS, knots, genes)."""


class Surrogate(NamedTuple):
    """The surrogate likelihoods of a block of genes, whose number is a multiple of `WIDTH`."""

    quadratics: Floats
    """(QUADRATIC_ROWS, knots, genes)."""
    first_knot: Floats
    """(genes,): the log koff of the first knot."""
    knot_spacing: Floats
    """(genes,): the step in log koff from one knot to the next."""
    lowest_log_koff: Floats
    """(genes,): the gene's counts rule out a log koff under this. It is -inf if they set no such bound."""
    highest_log_koff: Floats
    """(genes,): likewise from above, or +inf."""
    slope_changes: Floats
    """(knots - 1, genes): the log mass as a broken line through the knots, in the population that was fitted to.

    At a position p among the knots it is Σₖ slope_changes[k] × max(p - k, 0), up to a constant.
    """

    def flattened(self) -> Self:
        """A surrogate of the same shape for a constant likelihood, under which a posterior is just the population."""
        genes = len(self.first_knot)
        return self._replace(
            quadratics=np.zeros_like(self.quadratics),
            first_knot=np.zeros(genes),
            knot_spacing=np.ones(genes),
            lowest_log_koff=np.full(genes, -np.inf),
            highest_log_koff=np.full(genes, np.inf),
            slope_changes=np.zeros_like(self.slope_changes),
        )


class Gaussians(NamedTuple):
    """A Gaussian in w for each knot and gene. Every field is (knots, genes).

    The precision matrix is L Lᵀ, with the Cholesky factor L = [[root_kon, 0], [root_cross, root_mean]].
    """

    log_kon: Floats
    """The centre's first coordinate."""
    log_mean: Floats
    """The centre's second coordinate."""
    root_kon: Floats
    root_cross: Floats
    root_mean: Floats


class Conditional(NamedTuple):
    """The conditional posterior of w at one koff, for `WIDTH` genes: Lᵀ w - shift is standard normal.

    L is the Cholesky factor of the precision, as in `Gaussians`, and shift = (shift_kon, shift_mean).
    """

    root_kon: Lanes
    root_cross: Lanes
    root_mean: Lanes
    shift_kon: Lanes
    shift_mean: Lanes
    size_offset: Lanes
    """Minus the population's z-score of log burst size given log kon, at w = 0. It enters the knot's mass."""


@kernel
def knot_posteriors(quadratics: Floats, theta: Floats, features: Floats) -> tuple[Gaussians, Floats]:
    """The conditional posterior of w at every knot, and the knot's log mass, in the one population `theta`.

    In the terms of `Conditional`, log mass = c + (|shift|² - size_offset²) / 2 - log det L, up to a constant that is
    the same at all of a gene's knots.

    Args:
        quadratics: (QUADRATIC_ROWS, knots, genes).
        theta: (dimension,).
        features: (features, genes).

    Returns:
        The posteriors, and the log masses (knots, genes).
    """
    shape = quadratics.shape[1:]
    gaussians = Gaussians(np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape), np.empty(shape))
    log_masses = np.empty(shape)
    whitening = np.zeros((2, 2))
    set_whitening(theta, whitening)
    for column in range(0, quadratics.shape[2], WIDTH):
        mu_kon = rate_mean(theta, features, LOG_KON, column)
        mu_size = rate_mean(theta, features, LOG_SIZE, column)
        for knot in range(quadratics.shape[1]):
            posterior = conditional_posterior(quadratics, knot, column, whitening, mu_kon, mu_size)
            root_kon, root_cross, root_mean, shift_kon, shift_mean, size_offset = posterior

            # The centre solves Lᵀ w = shift.
            log_mean = shift_mean / root_mean
            store(gaussians.log_mean, knot, column, log_mean)
            store(gaussians.log_kon, knot, column, (shift_kon - root_cross * log_mean) / root_kon)
            store(gaussians.root_kon, knot, column, root_kon)
            store(gaussians.root_cross, knot, column, root_cross)
            store(gaussians.root_mean, knot, column, root_mean)

            peak = (shift_kon * shift_kon + shift_mean * shift_mean - size_offset * size_offset) * 0.5
            store(log_masses, knot, column, load(quadratics[CONSTANT], knot, column) + peak - log(root_kon * root_mean))
    return gaussians, log_masses


@part
def conditional_posterior(
    quadratics: Floats, knot: int, column: int, whitening: Floats, mu_kon: Lanes, mu_size: Lanes
) -> Conditional:
    """Multiply one knot's quadratic by the population's density, for the `WIDTH` genes from `column` on.

    The population's two independent z-scores are linear in w, and so can be written A w - b:

        kon_scale × log kon - kon_scale × mu_kon        size_by_kon × log kon + size_scale × log mean - size_offset

    The product then has the precision L Lᵀ = Λ + AᵀA, and shift = L⁻¹ (η + Aᵀ b).

    Args:
        quadratics: (rows, knots, genes). The row `CONSTANT` is not read.
        knot: Which knot.
        column: The first of the genes.
        whitening: The population's (2, 2) matrix from `set_whitening`.
        mu_kon: The population's mean of log kon for these genes.
        mu_size: Its mean of log burst size.
    """
    kon_scale = whitening[LOG_KON, LOG_KON]
    size_scale = whitening[LOG_SIZE, LOG_SIZE]
    coupling = whitening[LOG_SIZE, LOG_KON]
    size_by_kon = fma(load(quadratics[SIZE_SLOPE], knot, column), size_scale, coupling)
    size_offset = fma(mu_size - load(quadratics[SIZE_INTERCEPT], knot, column), size_scale, mu_kon * coupling)

    precision_kon = fma(size_by_kon, size_by_kon, load(quadratics[PRECISION_KON], knot, column) + kon_scale * kon_scale)
    precision_cross = fma(size_by_kon, size_scale, load(quadratics[PRECISION_CROSS], knot, column))
    precision_mean = load(quadratics[PRECISION_MEAN], knot, column) + size_scale * size_scale
    root_kon = sqrt(precision_kon)
    root_cross = precision_cross / root_kon
    root_mean = sqrt(precision_mean - root_cross * root_cross)

    linear_kon = fma(mu_kon, kon_scale * kon_scale, load(quadratics[LINEAR_KON], knot, column))
    linear_kon = fma(size_by_kon, size_offset, linear_kon)
    linear_mean = fma(size_offset, size_scale, load(quadratics[LINEAR_MEAN], knot, column))
    shift_kon = linear_kon / root_kon
    shift_mean = (linear_mean - root_cross * shift_kon) / root_mean
    return Conditional(root_kon, root_cross, root_mean, shift_kon, shift_mean, size_offset)


@part
def knot_position(surrogate: Surrogate, column: int, log_koff: Lanes) -> Lanes:
    """Where `log_koff` lies among the knots of the genes from `column` on: 0 at the first, 1 at the second, etc."""
    return (log_koff - load(surrogate.first_knot, 0, column)) / load(surrogate.knot_spacing, 0, column)


@part
def interpolate_quadratic(surrogate: Surrogate, column: int, log_koff: Lanes, out: Floats) -> None:
    """The quadratic of each gene from `column` on at its own `log_koff`: linear between knots, constant beyond them.

    It is written to `out`, (QUADRATIC_ROWS, 1, WIDTH), except for the last row, `CONSTANT`, which is left alone.
    """
    quadratics = surrogate.quadratics
    knots = quadratics.shape[1]
    position = minimum(maximum(knot_position(surrogate, column, log_koff), 0.0), knots - 1.0)
    for row in range(CONSTANT):
        store(out[row], 0, 0, 0.0)
    for knot in range(knots):
        weight = maximum(1.0 - absolute(position - knot), 0.0)
        for row in range(CONSTANT):
            store(out[row], 0, 0, fma(load(quadratics[row], knot, column), weight, load(out[row], 0, 0)))
