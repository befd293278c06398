"""Fitting each gene's `Surrogate` to its likelihood, where its posterior lies in one population.

At each knot of log koff, two steps alternate. The log-likelihood is evaluated at sixteen quadrature points of a
Gaussian in w = (log kon, log mean), and a quadratic is fitted through them by weighted least squares. That quadratic,
times the population's density, gives the next Gaussian. The fixed point is the best Gaussian in the variational sense
(Opper and Archambeau 2009). From one fit to the next, the knots close in on the log koff that the gene's counts allow.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from burstfit.arrays import Floats
from burstfit.inference.hierarchy import surrogate as rows
from burstfit.inference.hierarchy.surrogate import Gaussians, Surrogate, knot_posteriors
from burstfit.likelihood.gene_set import GeneSet
from burstfit.models.population import LOG_KOFF, LOG_KON, LOG_SIZE, MU_KOFF, SD_KOFF

KNOTS = 14

_LOWEST_KNOT = -12.0
_HIGHEST_KNOT = 7.0
"""The range of log koff that knots may cover. Beyond it, the likelihood no longer changes much with koff."""
_HIGHEST_FIRST_KNOT = _HIGHEST_KNOT - 2
_NARROWEST_SPAN = 0.01
"""These two keep a gene's knots from collapsing to a point."""
_NEGLIGIBLE = 7.0
"""A knot whose log posterior is this far under the best one's need not be covered by the next fit."""
_KNOTS_OF_GROWTH = 2
"""If an end knot is not negligible, the next fit reaches further out by this many more knots."""
_RULED_OUT = 6.0
"""An end knot whose log mass is this far under the best one's bounds the gene's log koff."""

_FIRST_ITERATIONS = 6
_LATER_ITERATIONS = 3
"""A later fit starts from the one before, and so needs fewer."""
_FIRST_NARROWING = 3
"""The first Gaussians are this many times narrower than the gene's posterior, which is spread over all the knots."""
_LEAST_FIRST_SD = 0.001
_LONGEST_STEP = 1.0
"""In one iteration, a Gaussian's centre moves at most this far in log kon or log mean."""
_STEP_GROWTH = 2
_STEP_SHRINKAGE = 4
"""A step is lengthened by the first factor after it succeeds, and shortened by the second after it fails."""
_IMPOSSIBLE = -1e9
"""A finite stand-in for the log-likelihood at a knot where no quadrature point could have given the counts."""
_LOWEST_LOG_MASS = -1e4
"""Relative to the best knot. Without a floor, one hopeless knot would cost the others their digits."""

# The 4 × 4 Gauss-Hermite rule for a standard normal z = (z1, z2). Its sixteen points fill one call of the likelihood.
_nodes, _weights = hermegauss(4)
_Z1 = np.repeat(_nodes, 4)
_Z2 = np.tile(_nodes, 4)
_PROJECTION = np.array([np.ones(16), _Z1, _Z2, 1 - _Z1**2, -_Z1 * _Z2, 1 - _Z2**2])
"""(6, points): takes a function's values at the points to six expectations, by Stein's lemma.

They are those of the function, of its gradient in z (two), and of minus its second derivatives (11, 12 and 22).
"""
_PROJECTION *= np.outer(_weights, _weights).ravel()
_PROJECTION /= _PROJECTION[0].sum()


class _Knots(NamedTuple):
    """Each gene's evenly spaced values of log koff. Both fields are (genes,)."""

    first: Floats
    spacing: Floats

    @classmethod
    def spanning(cls, lowest: Floats, highest: Floats) -> Self:
        """`KNOTS` knots from `lowest` to `highest` log koff, as far as that lies within the permitted range."""
        first = np.clip(lowest, _LOWEST_KNOT, _HIGHEST_FIRST_KNOT)
        span = np.maximum(np.minimum(highest, _HIGHEST_KNOT) - first, _NARROWEST_SPAN)
        return cls(first, span / (KNOTS - 1))

    @property
    def log_koffs(self) -> Floats:
        """(KNOTS, genes)."""
        return self.first + np.arange(KNOTS)[:, None] * self.spacing


def fit_surrogate(genes: GeneSet, theta: Floats, features: Floats, x: Floats) -> Surrogate:
    """Fit the genes' first surrogate.

    Args:
        genes: The exact likelihoods.
        theta: The population in which the surrogate is to be most accurate, (dimension,).
        features: (features, genes).
        x: Draws of the log rates that lie roughly where each gene's posterior does, (rates, draws, genes).
    """
    log_kon = x[LOG_KON]
    if len(x) > LOG_KOFF:
        log_koff = x[LOG_KOFF]
        log_mean = x[LOG_SIZE] - np.logaddexp(-log_kon, -log_koff)
        # The knots reach further up than down, since the likelihood's long tail is towards high koff.
        koff_sd = log_koff.std(axis=0)
        knots = _Knots.spanning(log_koff.min(axis=0) - koff_sd, log_koff.max(axis=0) + 2 * koff_sd)
        # Each knot starts from the log kon of the draws whose koff is near its own.
        nearness = np.exp(-abs(log_koff - knots.log_koffs[:, None]) / knots.spacing * 2)
        kon_centres = (nearness * log_kon).sum(axis=1) / nearness.sum(axis=1)
    else:
        log_mean = log_kon + x[LOG_SIZE]
        knots = _Knots(first=np.zeros(x.shape[2]), spacing=np.ones(x.shape[2]))
        kon_centres = log_kon[None].mean(axis=1)

    root_kon, root_mean = _FIRST_NARROWING / (np.std([log_kon, log_mean], axis=1) + _LEAST_FIRST_SD)
    gaussians = Gaussians(*np.broadcast_arrays(kon_centres, log_mean.mean(axis=0), root_kon, 0.0, root_mean))
    return _iterate(genes, theta, features, knots, gaussians, _FIRST_ITERATIONS)


def refit_surrogate(genes: GeneSet, theta: Floats, features: Floats, previous: Surrogate) -> Surrogate:
    """Fit a surrogate as `fit_surrogate` does, but starting from the `previous` one, for a population near `theta`."""
    gaussians, log_masses = knot_posteriors(previous.quadratics, theta, features)
    knots = _Knots(previous.first_knot, previous.knot_spacing)
    has_koff = len(log_masses) > 1
    if has_koff:
        moved_knots = _move_knots(knots, log_masses, theta)
        gaussians = _interpolate(gaussians, knots, moved_knots)
        knots = moved_knots
    return _iterate(genes, theta, features, knots, gaussians, _LATER_ITERATIONS)


def _move_knots(knots: _Knots, log_masses: Floats, theta: Floats) -> _Knots:
    """New knots, over the range where the posterior of log koff is not negligible, and a little beyond it.

    That is one old knot more each way, or three where the old ones end too soon. The population's sd is widened by 1.

    `log_masses` (KNOTS, genes) are those of the old knots in the population `theta`.
    """
    # The population may yet move, so its distribution of log koff is taken as wider than it is.
    widened_sd = theta[SD_KOFF] + 1
    log_posterior = log_masses - ((knots.log_koffs - theta[MU_KOFF]) / widened_sd) ** 2 / 2
    matters = log_posterior > log_posterior.max(axis=0) - _NEGLIGIBLE
    first_that_matters = matters.argmax(axis=0)
    last_that_matters = KNOTS - 1 - matters[::-1].argmax(axis=0)
    lowest = first_that_matters - 1 - _KNOTS_OF_GROWTH * matters[0]
    highest = last_that_matters + 1 + _KNOTS_OF_GROWTH * matters[-1]
    return _Knots.spanning(knots.first + lowest * knots.spacing, knots.first + highest * knots.spacing)


def _interpolate(gaussians: Gaussians, old: _Knots, new: _Knots) -> Gaussians:
    """The Gaussians at the `new` knots, from those at the `old`: linear between them, and constant beyond."""
    positions = np.clip((new.log_koffs - old.first) / old.spacing, 0, KNOTS - 1)
    weights = np.maximum(1 - abs(positions[:, None] - np.arange(KNOTS)[:, None]), 0)  # (new, old, genes)
    return Gaussians(*np.einsum("nog,fog->fng", weights, np.array(gaussians)))


def _iterate(
    genes: GeneSet, theta: Floats, features: Floats, knots: _Knots, trial: Gaussians, iterations: int
) -> Surrogate:
    """Improve the Gaussian at each knot, starting from `trial`, and return the surrogate of the best ones found.

    An iteration fits a quadratic under the trial Gaussian, and scores it by the variational lower bound on the knot's
    log mass. The next trial lies on the way from the best Gaussian so far to the posterior that its quadratic implies.
    After a trial that is no better, the step is taken again, shorter.
    """
    shape = trial.log_kon.shape
    has_koff = shape[0] > 1
    log_koffs = knots.log_koffs if has_koff else None
    best_quadratics = np.zeros((rows.QUADRATIC_ROWS, *shape))
    best_bound = np.full(shape, -np.inf)
    best = np.array(trial)  # the fields of `Gaussians`, stacked
    target = best
    step = np.ones(shape)  # as a share of the way from `best` to `target`
    for _ in range(iterations):
        quadratics = _fit_quadratics(genes, trial, log_koffs)
        implied, log_masses = knot_posteriors(quadratics, theta, features)
        # Until the two Gaussians agree, the quadratic claims mass from where it has not been tested.
        divergence = _kl_divergence(trial, implied)
        quadratics[rows.CONSTANT] -= divergence
        bound = log_masses - divergence

        improved = bound > best_bound
        best_bound = np.where(improved, bound, best_bound)
        best_quadratics = np.where(improved, quadratics, best_quadratics)
        best = np.where(improved, trial, best)
        target = np.where(improved, implied, target)

        way = Gaussians(*(target - best))
        distance = np.maximum(abs(way.log_kon), abs(way.log_mean))
        longer_step = np.minimum(_STEP_GROWTH * step, _LONGEST_STEP / distance)
        step = np.minimum(np.where(improved, longer_step, step / _STEP_SHRINKAGE), 1)
        trial = Gaussians(*(best + step * np.array(way)))
    return _assemble(best_quadratics, knots, best_bound)


def _assemble(quadratics: Floats, knots: _Knots, log_masses: Floats) -> Surrogate:
    """The surrogate with these quadratics, and with what `log_masses` (knots, genes) say about each gene's log koff."""
    best = log_masses.max(axis=0)
    ruled_out = log_masses < best - _RULED_OUT
    slopes = np.diff(np.maximum(log_masses - best, _LOWEST_LOG_MASS), axis=0)
    return Surrogate(
        quadratics=quadratics,
        first_knot=knots.first,
        knot_spacing=knots.spacing,
        lowest_log_koff=np.where(ruled_out[0], knots.log_koffs[0], -np.inf),
        highest_log_koff=np.where(ruled_out[-1], knots.log_koffs[-1], np.inf),
        slope_changes=np.diff(slopes, axis=0, prepend=0),
    )


def _kl_divergence(q: Gaussians, p: Gaussians) -> Floats:
    """The Kullback-Leibler divergence KL(q ‖ p) at each knot, (knots, genes).

    With L the Cholesky factors of the precisions, d the difference of the centres and M = L_q⁻¹ L_p, it is

        (|L_pᵀ d|² + Σ M² - 2) / 2 - log det M
    """
    kon_difference = q.log_kon - p.log_kon
    mean_difference = q.log_mean - p.log_mean
    z_kon = p.root_kon * kon_difference + p.root_cross * mean_difference
    z_mean = p.root_mean * mean_difference
    diagonal = np.array([p.root_kon / q.root_kon, p.root_mean / q.root_mean])
    off_diagonal = (p.root_cross - diagonal[0] * q.root_cross) / q.root_mean
    diagonal_terms = np.sum(diagonal**2 - 1 - 2 * np.log(diagonal), axis=0)
    return (z_kon**2 + z_mean**2 + off_diagonal**2 + diagonal_terms) / 2


def _fit_quadratics(genes: GeneSet, gaussians: Gaussians, log_koffs: Floats | None) -> Floats:
    """At each knot, the quadratic in w that is closest to the log-likelihood in mean square under the Gaussian.

    Any upward curvature is then set to zero.

    It is fitted in the Gaussian's z-scores, z = Lᵀ (w - centre), and then rewritten in w. The line that stands for log
    burst size - log mean is fitted at the same points. `log_koffs` is (knots, genes), or None for `nb`.

    Returns:
        `Surrogate.quadratics`, (QUADRATIC_ROWS, knots, genes).
    """
    x, log_size_over_mean = _quadrature_points(gaussians, log_koffs)
    log_likelihoods = _made_finite(np.array([genes.log_likelihoods(at_knot) for at_knot in x]))
    average, gradient_1, gradient_2, *curvatures = np.moveaxis(_PROJECTION @ log_likelihoods, 1, 0)
    curvature_11, curvature_12, curvature_22 = _without_negative_eigenvalues(*curvatures)

    # The quadratic's gradient in z, and its value, at the point where w = 0.
    log_kon, log_mean, root_kon, root_cross, root_mean = gaussians
    origin_1 = -(root_kon * log_kon + root_cross * log_mean)
    origin_2 = -root_mean * log_mean
    origin_gradient_1 = gradient_1 - curvature_11 * origin_1 - curvature_12 * origin_2
    origin_gradient_2 = gradient_2 - curvature_12 * origin_1 - curvature_22 * origin_2
    twice_rise_1 = origin_1 * (gradient_1 + origin_gradient_1)
    twice_rise_2 = origin_2 * (gradient_2 + origin_gradient_2)
    origin_value = average + (curvature_11 + curvature_22 + twice_rise_1 + twice_rise_2) / 2

    # Λ = L curvature Lᵀ, and η = L gradient.
    quadratics = np.empty((rows.QUADRATIC_ROWS, *log_kon.shape))
    quadratics[rows.PRECISION_KON] = root_kon**2 * curvature_11
    quadratics[rows.PRECISION_CROSS] = root_kon * (root_cross * curvature_11 + root_mean * curvature_12)
    quadratics[rows.PRECISION_MEAN] = root_cross**2 * curvature_11
    quadratics[rows.PRECISION_MEAN] += root_mean * (2 * root_cross * curvature_12 + root_mean * curvature_22)
    quadratics[rows.LINEAR_KON] = root_kon * origin_gradient_1
    quadratics[rows.LINEAR_MEAN] = root_cross * origin_gradient_1 + root_mean * origin_gradient_2
    quadratics[rows.CONSTANT] = origin_value

    size_average, size_gradient_1 = np.moveaxis(_PROJECTION[:2] @ log_size_over_mean, 1, 0)
    size_slope = size_gradient_1 * root_kon
    quadratics[rows.SIZE_SLOPE] = size_slope
    quadratics[rows.SIZE_INTERCEPT] = size_average - size_slope * log_kon
    return quadratics


def _quadrature_points(gaussians: Gaussians, log_koffs: Floats | None) -> tuple[Floats, Floats]:
    """The sixteen Gauss-Hermite points of each knot's Gaussian, w = centre + L⁻ᵀ z.

    Returns:
        Their log rates, (knots, rates, points, genes); and log burst size - log mean, (knots, points, genes).
    """
    at_knots = Gaussians(*(field[:, None] for field in gaussians))
    mean_offset = _Z2[:, None] / at_knots.root_mean
    log_mean = at_knots.log_mean + mean_offset
    log_kon = at_knots.log_kon + (_Z1[:, None] - at_knots.root_cross * mean_offset) / at_knots.root_kon
    if log_koffs is None:
        log_size_over_mean = -log_kon
        rates = [log_kon, log_mean + log_size_over_mean]
    else:
        log_koff = log_koffs[:, None]
        log_size_over_mean = np.logaddexp(-log_kon, -log_koff)
        rates = [log_kon, log_mean + log_size_over_mean, np.broadcast_to(log_koff, log_kon.shape)]
    return np.stack(rates, axis=1), log_size_over_mean


def _made_finite(log_likelihoods: Floats) -> Floats:
    """`log_likelihoods` (knots, points, genes), with each that is not finite replaced by its knot's worst that is."""
    finite = np.isfinite(log_likelihoods)
    worst = np.min(log_likelihoods, axis=1, where=finite, initial=0.0, keepdims=True)
    replacement = np.where(finite.any(axis=1, keepdims=True), worst, _IMPOSSIBLE)
    return np.where(finite, log_likelihoods, replacement)


def _without_negative_eigenvalues(a: Floats, b: Floats, c: Floats) -> tuple[Floats, Floats, Floats]:
    """The entries of the symmetric matrices [[a, b], [b, c]] once their negative eigenvalues are set to 0.

    A quadratic with such a curvature never curves upwards, so it gives a proper posterior in every population.
    """
    # The eigenvalues are middle ± radius. The tiny term avoids 0 / 0 where they are equal.
    middle = (a + c) / 2
    radius = np.hypot((a - c) / 2, b) + 1e-300
    larger = np.maximum(middle + radius, 0)
    smaller = np.maximum(middle - radius, 0)
    new_middle = (larger + smaller) / 2
    shrinkage = (larger - smaller) / (2 * radius)
    return new_middle + shrinkage * (a - middle), shrinkage * b, new_middle + shrinkage * (c - middle)
