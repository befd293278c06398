"""Fitting a chart to the genes' likelihoods.

Each knot's factor is the least-squares quadratic through sixteen quadrature points of the Gaussian that it gives.
Repeating that leads to the best Gaussian in the variational sense. Knots close in on the log koff that a gene allows.
Gaussians are arrays (5, knots, genes), as `chart.slices` gives them.
"""

import numpy as np
from numpy.polynomial.hermite_e import hermegauss

from burstfit.arrays import Floats
from burstfit.inference.hierarchy.chart import FIRST, HEIGHT, SPACING, Chart, slices
from burstfit.likelihood.gene_set import GeneSet
from burstfit.models.population import MU_KOFF, SD_KOFF

KNOTS = 14

_WIDEST = (-12.0, 7.0)
_NEGLIGIBLE, _RULED_OUT = 7.0, 6.0
_LONGEST_STEP, _GROWTH = 1.0, 2

_nodes, _weights = hermegauss(4)
_U, _V = np.repeat(_nodes, 4), np.tile(_nodes, 4)
_PROJECTION = np.array([np.ones(16), _U, _V, 1 - _U**2, -_U * _V, 1 - _V**2]) * np.outer(_weights, _weights).ravel()
_PROJECTION /= _PROJECTION[0].sum()
"""From values at the points to their mean, mean gradient and mean downward curvature, by Stein's lemma."""


def first_chart(genes: GeneSet, theta: Floats, features: Floats, x: Floats) -> Chart:
    """From draws `x` (rates, draws, genes) that lie roughly where each gene's posterior does."""
    log_kon, log_mean, knots = x[0][None], x[0] + x[1], np.zeros((2, x.shape[2])) + np.array([[0.0], [1.0]])
    if len(x) == 3:
        knots = _spread(x[2].min(axis=0) - x[2].std(axis=0), x[2].max(axis=0) + 2 * x[2].std(axis=0))
        nearness = np.exp(-abs(x[2] - _log_koffs(knots)[:, None]) / knots[SPACING] * 2)
        log_kon = (nearness * x[0]).sum(axis=1, keepdims=True) / nearness.sum(axis=1, keepdims=True)
        log_mean = x[1] - np.logaddexp(-x[0], -x[2])
    narrow = 3 / (np.std([x[0], log_mean], axis=1) + 0.001)
    gaussians = np.array(np.broadcast_arrays(log_kon.mean(axis=1), log_mean.mean(axis=0), narrow[0], 0, narrow[1]))
    return _fit(genes, theta, features, knots, gaussians, 6)


def next_chart(genes: GeneSet, theta: Floats, features: Floats, chart: Chart) -> Chart:
    """A chart for the population `theta`, from one for a population near it."""
    gaussians, log_masses = slices(chart.factors, theta, features)
    knots = chart.knots[: SPACING + 1]
    if len(log_masses) > 1:
        # The population may yet move, so its koff is taken wider than it is.
        heights = log_masses - ((_log_koffs(knots) - theta[MU_KOFF]) / (theta[SD_KOFF] + 1)) ** 2 / 2
        matters = heights > heights.max(axis=0) - _NEGLIGIBLE
        ends = np.array([matters.argmax(axis=0) - 1, KNOTS - matters[::-1].argmax(axis=0)])
        ends += _GROWTH * np.array([-1 * matters[0], matters[-1]])
        old, knots = knots, _spread(*(knots[FIRST] + ends * knots[SPACING]))
        places = np.clip((_log_koffs(knots) - old[FIRST]) / old[SPACING], 0, KNOTS - 1)
        shares = np.maximum(1 - abs(places[:, None] - np.arange(KNOTS)[:, None]), 0)
        gaussians = np.einsum("nog,rog->rng", shares, gaussians)
    return _fit(genes, theta, features, knots, gaussians, 3)


def _spread(lowest: Floats, highest: Floats) -> Floats:
    lowest = np.clip(lowest, _WIDEST[0], _WIDEST[1] - 2)
    return np.array([lowest, np.maximum(np.minimum(highest, _WIDEST[1]) - lowest, 0.01) / (KNOTS - 1)])


def _log_koffs(knots: Floats) -> Floats:
    return knots[FIRST] + np.arange(KNOTS)[:, None] * knots[SPACING]


def _fit(genes: GeneSet, theta: Floats, features: Floats, knots: Floats, gaussians: Floats, steps: int) -> Chart:
    """A step that lowers the variational bound on a knot's mass is taken back, and tried shorter."""
    log_koffs = _log_koffs(knots) if gaussians.shape[1] > 1 else None
    factors, best, aim = np.zeros((HEIGHT + 1, *gaussians.shape[1:])), gaussians, gaussians
    log_masses, stride = np.full(gaussians.shape[1:], -np.inf), np.ones(gaussians.shape[1:])
    for _ in range(steps):
        fitted = _factors(genes, gaussians, log_koffs)
        implied, promised = slices(fitted, theta, features)
        # Until the two Gaussians agree, the quadratic promises a mass from where it has not been tried.
        doubt = _divergence(gaussians, implied)
        fitted[HEIGHT] -= doubt
        better = promised - doubt > log_masses
        factors, log_masses = np.where(better, fitted, factors), np.where(better, promised - doubt, log_masses)
        best, aim = np.where(better, gaussians, best), np.where(better, implied, aim)
        stride = np.where(better, np.minimum(2 * stride, _LONGEST_STEP / abs(aim - best)[:2].max(axis=0)), stride / 4)
        stride = np.minimum(stride, 1)
        gaussians = best + stride * (aim - best)
    ruled_out = log_masses[[0, -1]] < log_masses.max(axis=0) - _RULED_OUT
    bounds = np.where(ruled_out, _log_koffs(knots)[[0, -1]], [[-np.inf], [np.inf]])
    slopes = np.diff(np.maximum(log_masses - log_masses.max(axis=0), -1e4), axis=0)
    return Chart(factors, np.vstack([knots, bounds]), np.diff(slopes, axis=0, prepend=0))


def _divergence(tried: Floats, implied: Floats) -> Floats:
    """The Kullback-Leibler divergence of the first Gaussians from the second."""
    (kon, mean), (first, shear, second) = tried[:2] - implied[:2], implied[2:]
    ratios = np.array([first / tried[2], second / tried[4]])
    squares = (
        (first * kon + shear * mean) ** 2 + (second * mean) ** 2 + ((shear - ratios[0] * tried[3]) / tried[4]) ** 2
    )
    return (squares + np.sum(ratios**2 - 1 - 2 * np.log(ratios), axis=0)) / 2


def _factors(genes: GeneSet, gaussians: Floats, log_koffs: Floats | None) -> Floats:
    """`Chart.factors`."""
    log_kon, log_mean, first, shear, second = (values[:, None] for values in gaussians)
    offsets = _V[:, None] / second
    kons = log_kon + (_U[:, None] - shear * offsets) / first
    gaps = -kons if log_koffs is None else np.logaddexp(-kons, -log_koffs[:, None])
    rates = [kons, log_mean + offsets + gaps] + ([] if log_koffs is None else [log_koffs[:, None] + 0 * kons])
    totals = np.array([genes.log_likelihoods(x) for x in np.stack(rates, axis=1)])
    possible = np.isfinite(totals)
    worst = np.min(totals, axis=1, where=possible, initial=0.0, keepdims=True)
    totals = np.where(possible, totals, np.where(possible.any(axis=1, keepdims=True), worst, -1e9))
    mean, *gradient, uu, uv, vv = np.moveaxis(_PROJECTION @ totals, 1, 0)
    uu, uv, vv = _curving_down(uu, uv, vv)

    log_kon, log_mean, first, shear, second = gaussians
    u, v = -(first * log_kon + shear * log_mean), -second * log_mean  # at w = 0
    pull_u, pull_v = gradient[0] - uu * u - uv * v, gradient[1] - uv * u - vv * v
    height = mean + (uu + vv + u * (gradient[0] + pull_u) + v * (gradient[1] + pull_v)) / 2
    gap, gap_by_u = np.moveaxis(_PROJECTION[:2] @ gaps, 1, 0)
    precision = (
        first**2 * uu,
        first * (shear * uu + second * uv),
        shear**2 * uu + second * (2 * shear * uv + second * vv),
    )
    pulls = first * pull_u, shear * pull_u + second * pull_v
    return np.array([*precision, *pulls, gap_by_u * first, gap - gap_by_u * first * log_kon, height])


def _curving_down(uu: Floats, uv: Floats, vv: Floats) -> tuple[Floats, Floats, Floats]:
    """The symmetric matrix without its negative eigenvalues, so that a factor is proper in every population."""
    middle, radius = (uu + vv) / 2, np.hypot((uu - vv) / 2, uv) + 1e-300
    larger, smaller = np.maximum(middle + radius, 0), np.maximum(middle - radius, 0)
    share, level = (larger - smaller) / (2 * radius), (larger + smaller) / 2
    return level + share * (uu - middle), share * uv, level + share * (vv - middle)
