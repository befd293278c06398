"""A block of genes in every chain, and the moves that need their likelihoods.

One call of the kernel takes sixteen draws of a gene: for each of four chains its rates, and three neighbours whose
differences give the gradient. A block is filled to whole `Lanes` with genes that have no data, which no sum includes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.counts import Floats, Ints
from burstfit.kinetics.lanes import WIDTH, padded
from burstfit.models.gene_set import GeneSet
from burstfit.models.levels import level_grid
from burstfit.models.likelihood import Likelihood
from burstfit.samplers.hierarchy import CHAINS, Problem
from burstfit.samplers.hierarchy.chart import STEP, Chart, fit_chart

_FREEDOM = 10.0
_LOCAL_SHARE = 0.1


class Point(NamedTuple):
    x: Floats
    """(rates, CHAINS, genes)."""
    log_likelihood: Floats
    """(CHAINS, genes)."""
    slope: Floats
    """The gradient of the log-likelihood, like `x`."""


class Height(NamedTuple):
    """The log density of a block's `u` and counts, in each chain."""

    value: Floats
    scores: Floats
    """Each gene's share of its gradient in `theta`, (CHAINS, theta, genes)."""


class GeneBlock:
    rng: np.random.Generator
    point: Point
    charts: list[Chart]

    def __init__(self, problem: Problem, span: slice) -> None:
        self.problem, self.span, self.genes = problem, span, span.stop - span.start
        self.model, self.features = problem.population.model, padded(problem.population.features[:, span])
        rates, shared = problem.population.rates, len(problem.population.names)
        self.straightenings = [self.model, None] if rates == 3 else [None]
        self._rate_steps = STEP * np.eye(rates, WIDTH // CHAINS, 1)[:, None, :, None]
        self._theta_steps = STEP * np.eye(shared + 1, len(problem.population.prior_sds), -1)
        self._seen: list[Point] = []

    def start(self) -> None:
        """From each gene's own posterior."""
        starts = self.problem.starts[:, :, self.span]
        starts = padded(starts.reshape(-1, self.genes)).reshape(*starts.shape[:2], -1)
        self.set_resolutions(self.problem.resolutions[self.span])
        self._seen = [self._evaluate(x) for x in np.split(starts, starts.shape[1] // CHAINS, axis=1)]
        self.point = self._seen[0]
        self.adapt()

    def set_resolutions(self, resolutions: Ints) -> None:
        pairs = zip(self.problem.cells(self.span), resolutions.tolist(), strict=True)
        self.resolutions, self._genes = resolutions, GeneSet(self.model, [level_grid(*pair) for pair in pairs])

    def remember(self) -> None:
        """Keep the present rates, for `refine` and `adapt`."""
        self._seen.append(self.point)

    def refine(self) -> None:
        """Choose the size levels afresh, for where the posterior is now known to lie."""
        x = np.concatenate([point.x for point in self._seen[:: -max(len(self._seen) // 16, 1)][:16]], axis=1)
        likelihoods = [Likelihood(self.model, cells) for cells in self.problem.cells(self.span)]
        for gene, likelihood in enumerate(likelihoods):
            likelihood.refine(x[:, :, gene])
        self.resolutions = np.array([likelihood.resolution for likelihood in likelihoods])
        self._genes = GeneSet(self.model, [likelihood.grid for likelihood in likelihoods])
        self.point = self._evaluate(self.point.x)

    def adapt(self) -> None:
        x, _, slope = (np.concatenate(parts, axis=-2) for parts in zip(*self._seen, strict=True))
        self.charts = [fit_chart(model, x, np.nan_to_num(slope)) for model in self.straightenings]
        self._seen = []

    def forget(self) -> None:
        self._seen = []

    def refresh(self, theta: Floats, chart: Chart) -> Floats:
        """Update each gene, given the population. Returns the sums of x xᵀ, x and x featuresᵀ, side by side.

        The proposal is reversible for a Student-t in `u` (t-pCN). It is mostly a fresh draw, and else a short step.
        """
        u = chart.standardise(theta, self.features, self.point.x)
        shape, (choice, threshold) = (_FREEDOM + len(u)) / 2, self.rng.random((2, *u.shape[1:]))
        spread = _FREEDOM + np.square(u).sum(axis=0)
        step = np.minimum(choice / _LOCAL_SHARE, 1)
        scale = step * np.sqrt(spread / (2 * self.rng.standard_gamma(shape, spread.shape)))
        proposed = np.sqrt(1 - step**2) * u + scale * self.rng.standard_normal(u.shape)
        x, density = chart.place(theta, self.features, proposed)
        new = self._evaluate(x)
        gain = density + new.log_likelihood - chart.place(theta, self.features, u)[1] - self.point.log_likelihood
        gain += shape * np.log((_FREEDOM + np.square(proposed).sum(axis=0)) / spread)
        self._take(new, gain > np.log(threshold))
        return self.moments()

    def moments(self) -> Floats:
        """(CHAINS, rates, rates + 1 + features)."""
        x = self.point.x[:, :, : self.genes].transpose(1, 0, 2)
        return np.concatenate((x @ x.mT, x.sum(axis=2, keepdims=True), x @ self.features[:, : self.genes].T), axis=2)

    def hold(self, theta: Floats, chart: Chart) -> Height:
        """Fix `u`, for `carry`."""
        self._held = chart.standardise(theta, self.features, self.point.x)
        return self._height(theta, chart, self.point)

    def carry(self, theta: Floats, chart: Chart) -> Height:
        """Try another population, with the `u` that is held."""
        self._carried = self._evaluate(chart.place(theta, self.features, self._held)[0])
        return self._height(theta, chart, self._carried)

    def settle(self, accepted: NDArray[np.bool_]) -> None:
        """Keep what `carry` tried, in these chains."""
        self._take(self._carried, accepted[:, None])

    def _take(self, new: Point, accepted: NDArray[np.bool_]) -> None:
        self.point = Point._make(np.where(accepted, *pair) for pair in zip(new, self.point, strict=True))

    def _evaluate(self, x: Floats) -> Point:
        neighbours = (x[:, :, None] + self._rate_steps).reshape(len(x), WIDTH, -1)
        totals = self._genes.totals(np.ascontiguousarray(neighbours)).reshape(CHAINS, -1, x.shape[2])
        slope = (totals[:, 1 : len(x) + 1] - totals[:, :1]) / STEP
        return Point(np.ascontiguousarray(x), totals[:, 0], slope.transpose(1, 0, 2))

    def _height(self, theta: Floats, chart: Chart, point: Point) -> Height:
        steps = len(self._theta_steps)
        thetas = (theta[:, None] + self._theta_steps).reshape(CHAINS * steps, -1)
        x, density = chart.place(thetas, self.features, np.repeat(self._held, steps, axis=1))
        density = density.reshape(CHAINS, steps, -1)
        linear = density + np.einsum("rcsg,rcg->csg", x.reshape(len(x), *density.shape), point.slope)
        scores = (linear[:, 1:, : self.genes] - linear[:, :1, : self.genes]) / STEP
        effects = (scores[:, :2, None] * self.features[:, : self.genes]).reshape(CHAINS, -1, self.genes)
        value = (density[:, 0] + point.log_likelihood)[:, : self.genes].sum(axis=1)
        return Height(value, np.concatenate((scores, effects), axis=1))
