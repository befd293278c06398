"""A block of genes in every chain, and the moves that need their likelihoods.

One call of the kernel takes sixteen draws of a gene: for each of four chains its rates, and three neighbours whose
differences give the gradient. A block is filled to whole `Lanes` with genes that have no data, which no sum includes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.inference.hierarchy import CHAINS, PooledGenes
from burstfit.inference.hierarchy.chart import Chart
from burstfit.inference.hierarchy.survey import first_chart, next_chart
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.gene_set import GeneSet
from burstfit.likelihood.size_nodes import size_grid
from burstfit.simd.lanes import WIDTH, padded

_STEP = 1e-6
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
    chart: Chart
    _in_use: Chart

    def __init__(self, problem: PooledGenes, span: slice) -> None:
        self.problem, self.span, self.genes = problem, span, span.stop - span.start
        self.model, self.features = problem.population.model, padded(problem.population.features[:, span])
        rates, shared = problem.population.rates, len(problem.population.names)
        self._rate_steps = _STEP * np.eye(rates, WIDTH // CHAINS, 1)[:, None, :, None]
        self._theta_steps = _STEP * np.eye(shared + 1, len(problem.population.prior_sds), -1)

    def start(self) -> None:
        """From each gene's own posterior."""
        self.set_resolutions(self.problem.resolutions[self.span])
        self.point = self._evaluate(self._starts()[:, :CHAINS])

    def survey(self, theta: Floats) -> None:
        """Fit the chart to this one population."""
        if hasattr(self, "chart"):
            self.chart = next_chart(self._genes, theta, self.features, self.chart)
        else:
            self.chart = first_chart(self._genes, theta, self.features, self._starts())

    def set_resolutions(self, resolutions: Ints) -> None:
        pairs = zip(self.problem.cells(self.span), resolutions.tolist(), strict=True)
        self.resolutions, self._genes = resolutions, GeneSet(self.model, [size_grid(*pair) for pair in pairs])

    def refine(self, thetas: Floats) -> None:
        """Choose the size levels afresh, for where the posterior lies in these populations."""
        x = self.chart.place(thetas, self.features, self.draw(len(thetas)))[0]
        likelihoods = [Likelihood(self.model, cells) for cells in self.problem.cells(self.span)]
        for gene, likelihood in enumerate(likelihoods):
            likelihood.refine(x[:, :, gene])
        self.resolutions = np.array([likelihood.resolution for likelihood in likelihoods])
        self._genes = GeneSet(self.model, [likelihood.grid for likelihood in likelihoods])
        self.point = self._evaluate(self.point.x)

    def refresh(self, theta: Floats, blank: bool = False) -> Height:
        """Update each gene, mostly by a fresh draw and else by a short step, and hold its `u` for `carry`."""
        self._in_use = self.chart.blank() if blank else self.chart
        u, density = self._in_use.standardise(theta, self.features, self.point.x)
        (choice, threshold), drawn = self.rng.random((2, *u.shape[1:])), self.draw(CHAINS)
        fresh = choice > _LOCAL_SHARE
        proposed = np.where(fresh, drawn, u + drawn * choice / _LOCAL_SHARE)
        x, new_density = self._in_use.place(theta, self.features, proposed)
        new = self._evaluate(x)
        before = density + self.point.log_likelihood - np.where(fresh, log_reference(u), 0)
        after = new_density + new.log_likelihood - np.where(fresh, log_reference(drawn), 0)
        accepted = after - np.log(threshold) > np.where(np.isfinite(before), before, -np.inf)
        self._take(new, accepted)
        self._held = np.where(accepted, proposed, u)
        return self._height(*self._neighbours(theta), self.point)

    def moments(self) -> Floats:
        """The sums over genes of x xᵀ, x and x featuresᵀ, side by side: (CHAINS, rates, rates + 1 + features)."""
        x = self.point.x[:, :, : self.genes].transpose(1, 0, 2)
        return np.concatenate((x @ x.mT, x.sum(axis=2, keepdims=True), x @ self.features[:, : self.genes].T), axis=2)

    def carry(self, theta: Floats) -> Height:
        """Try another population, with the `u` that is held."""
        x, density = self._neighbours(theta)
        self._carried = self._evaluate(x[:, :, 0])
        return self._height(x, density, self._carried)

    def settle(self, accepted: NDArray[np.bool_]) -> Floats:
        """Keep what `carry` tried, in these chains. Returns `moments`."""
        self._take(self._carried, accepted[:, None])
        return self.moments()

    def move_to(self, x: Floats) -> None:
        self.point = self._evaluate(x)

    def log_likelihoods(self, x: Floats) -> Floats:
        """(rows, genes), for `x` whose rows fill whole `Lanes`."""
        return np.vstack(
            [self._genes.log_likelihoods(rows.copy()) for rows in np.split(x, x.shape[1] // WIDTH, axis=1)]
        )

    def summed(self, values: Floats, scores: Floats) -> Height:
        """From each gene's log density (CHAINS, genes) and its gradient in the shared parameters."""
        effects = (scores[:, :2, None] * self.features)[..., : self.genes].reshape(CHAINS, -1, self.genes)
        return Height(values[:, : self.genes].sum(axis=1), np.concatenate((scores[..., : self.genes], effects), axis=1))

    def _starts(self) -> Floats:
        starts = self.problem.starts[:, :, self.span]
        return padded(starts.reshape(-1, self.genes)).reshape(*starts.shape[:2], -1)

    def draw(self, rows: int) -> Floats:
        """`u` with the density `log_reference`."""
        u = np.empty((self.problem.population.rates, rows, self.features.shape[1]))
        u[:2] = self.rng.standard_normal(u[:2].shape) * np.sqrt(_FREEDOM / self.rng.chisquare(_FREEDOM, u.shape[1:]))
        u[2:] = self.rng.logistic(size=u[2:].shape)
        return u

    def _take(self, new: Point, accepted: NDArray[np.bool_]) -> None:
        self.point = Point._make(np.where(accepted, *pair) for pair in zip(new, self.point, strict=True))

    def _evaluate(self, x: Floats) -> Point:
        neighbours = (x[:, :, None] + self._rate_steps).reshape(len(x), WIDTH, -1)
        totals = self._genes.log_likelihoods(np.ascontiguousarray(neighbours)).reshape(CHAINS, -1, x.shape[2])
        slope = (totals[:, 1 : len(x) + 1] - totals[:, :1]) / _STEP
        return Point(np.ascontiguousarray(x), totals[:, 0], slope.transpose(1, 0, 2))

    def _neighbours(self, theta: Floats) -> tuple[Floats, Floats]:
        """`x` (rates, CHAINS, steps, genes) and its density, at `theta` and then a step along each shared parameter."""
        steps = len(self._theta_steps)
        thetas = (theta[:, None] + self._theta_steps).reshape(CHAINS * steps, -1)
        x, density = self._in_use.place(thetas, self.features, np.repeat(self._held, steps, axis=1))
        return x.reshape(len(x), CHAINS, steps, -1), density.reshape(CHAINS, steps, -1)

    def _height(self, x: Floats, density: Floats, point: Point) -> Height:
        linear = density + np.einsum("rcsg,rcg->csg", x, point.slope)
        return self.summed(density[:, 0] + point.log_likelihood, (linear[:, 1:] - linear[:, :1]) / _STEP)


def log_reference(u: Floats) -> Floats:
    """What a chart would make exact, but with a Student-t for the normal, to guard the tails. Up to a constant."""
    logistic = -abs(u[2:]) - 2 * np.log1p(np.exp(-abs(u[2:])))
    return logistic.sum(axis=0) - (_FREEDOM / 2 + 1) * np.log(_FREEDOM + u[0] ** 2 + u[1] ** 2)
