"""Charts: coordinates `u` in which a gene's rates are nearly standard normal, whatever the population.

A gene's likelihood is approximated by a Gaussian factor, and its log rates `x` as linear, both in the chart's
coordinates `z`. With the population's normal distribution that gives a Gaussian in `z`, which `u` standardises. Holding
`u` while the population moves leaves a rate alone where the data fix it, and takes it along where they do not. The
approximations decide only how well chains mix: every density that is accepted on is exact.

Arrays are (rates, populations, genes), with genes in full `Lanes`.
"""

from typing import NamedTuple

import numpy as np

from burstfit.counts import Floats
from burstfit.kinetics.compiler import kernel, part
from burstfit.kinetics.elementary import log
from burstfit.kinetics.lanes import WIDTH, fma, load, splat, sqrt, store
from burstfit.models import population
from burstfit.models.base import Model
from burstfit.models.population import rate_mean, set_whitening

STEP = 1e-6
"""Of the finite differences."""


class Chart(NamedTuple):
    straightening: Model | None
    """The model whose `z` is used. None is for `x` itself, which suits a population narrower than the likelihoods."""
    factor: Floats
    """(rates + 1, rates, genes): the rows of Λ and then η, of the log-likelihood η·z - z·Λz / 2."""
    line: Floats
    """(rates + 1, rates, genes): dx/dz for each `z`, and then the `x` at z = 0."""

    def standardise(self, thetas: Floats, features: Floats, x: Floats) -> Floats:
        """`u`."""
        z = x if self.straightening is None else _fold(x)
        return _convert(self.factor, self.line, thetas, features, z, False)[0]

    def place(self, thetas: Floats, features: Floats, u: Floats) -> tuple[Floats, Floats]:
        """`x`, and the log density that the population gives `u`."""
        z, log_volume = _convert(self.factor, self.line, thetas, features, u, True)
        x, log_jacobian = _unfold(self.straightening, z)
        return x, population.log_density(thetas, features, x) + log_volume + log_jacobian


def fit_chart(straightening: Model | None, x: Floats, slope: Floats) -> Chart:
    """From posterior draws `x` (rates, draws, genes), and the log-likelihood's gradient at each.

    A regression of gradients is far less noisy than the draws' own moments, and exact for a Gaussian likelihood.
    """
    rates = len(x)
    z = x if straightening is None else _fold(x)
    moved = [_unfold(straightening, z + step[:, None, None]) for step in STEP * np.eye(rates + 1, rates)]
    tangents = np.array([(other - moved[-1][0]) / STEP for other, _ in moved[:-1]])
    slope = np.einsum("zxdg,xdg->zdg", tangents, slope)
    slope += np.reshape([(log_jacobian - moved[-1][1]) / STEP for _, log_jacobian in moved[:-1]], z.shape)
    centre, tangent = z.mean(axis=1), tangents.mean(axis=2)
    offsets = (z - centre[:, None]).transpose(2, 0, 1) / np.sqrt(z.shape[1])
    root = np.linalg.cholesky(offsets @ offsets.mT + 1e-10 * np.eye(rates))
    inverse = np.linalg.inv(root)
    curvature = -root.mT @ slope.transpose(2, 0, 1) @ offsets.mT @ inverse.mT / np.sqrt(z.shape[1])
    # Curving upward is left out, so that the factor is proper in every population.
    values, vectors = np.linalg.eigh((curvature + curvature.mT) / 2)
    axes = inverse.mT @ vectors
    precision = ((axes * np.maximum(values, 0)[:, None]) @ axes.mT).transpose(1, 2, 0)
    pull = slope.mean(axis=1) + np.einsum("ijg,jg->ig", precision, centre)
    origin = x.mean(axis=1) - np.einsum("zxg,zg->xg", tangent, centre)
    return Chart(straightening, np.array([*precision, pull]), np.array([*tangent, origin]))


def _fold(x: Floats) -> Floats:
    """The reverse of `Telegraph.unfold`."""
    switching = np.exp(x[0]) + np.exp(x[2])
    return np.array([x.sum(axis=0) - np.log(switching), x[2] - x[0] - np.log1p(switching), x[2]])


def _unfold(straightening: Model | None, z: Floats) -> tuple[Floats, Floats]:
    if straightening is None:
        return z, np.zeros(z.shape[1:])
    x, log_jacobian = straightening.unfold(z.reshape(len(z), -1))
    return x.reshape(z.shape), np.reshape(log_jacobian, z.shape[1:])


@kernel
def _convert(
    factor: Floats, line: Floats, thetas: Floats, features: Floats, given: Floats, placing: bool
) -> tuple[Floats, Floats]:
    """`z` from `u` if placing, else the reverse; and log |dz/du|. With L and c from `_factorise`, u = Lᵀz - c."""
    rates = len(given)
    out, log_volume, whitening = np.empty(given.shape), np.empty(given.shape[1:]), np.zeros((rates, rates))
    white, root = np.empty((rates + 1, rates, WIDTH)), np.empty((rates + 1, rates, WIDTH))
    for row in range(len(thetas)):
        set_whitening(thetas[row], whitening)
        for column in range(0, given.shape[2], WIDTH):
            _whiten(line, thetas[row], features, whitening, column, white)
            _factorise(factor, white, column, root)
            z, determinant = out if placing else given, splat(1.0)
            for rate in range(rates - 1, -1, -1):
                rest, diagonal = 0.0 - load(root[rates], rate, 0), load(root[rate], rate, 0)
                for later in range(rate + 1, rates):
                    rest = fma(load(root[later], rate, 0), load(z[later], row, column), rest)
                value = load(given[rate], row, column)
                store(out[rate], row, column, (value - rest) / diagonal if placing else fma(value, diagonal, rest))
                determinant *= diagonal
            store(log_volume, row, column, 0.0 - log(determinant))
    return out, log_volume


@part
def _whiten(line: Floats, theta: Floats, features: Floats, whitening: Floats, column: int, white: Floats) -> None:
    """In the population's standard units: each dx/dz, and then the way from the `x` at z = 0 to its mean."""
    rates = len(whitening)
    for vector in range(rates + 1):
        for rate in range(rates):
            store(white[vector], rate, 0, 0.0)
        for rate in range(rates):
            value = load(line[vector], rate, column)
            if vector == rates:
                value = rate_mean(theta, features, rate, column) - value
            for later in range(rate, rates):
                store(white[vector], later, 0, fma(value, whitening[later, rate], load(white[vector], later, 0)))


@part
def _factorise(factor: Floats, white: Floats, column: int, root: Floats) -> None:
    """The Cholesky factor L of the Gaussian's precision, and as one more row c = Lᵀ times its mean."""
    rates = root.shape[1]
    for row in range(rates + 1):
        for axis in range(min(row + 1, rates)):
            value = load(factor[row], axis, column)
            for rate in range(rates):
                value = fma(load(white[row], rate, 0), load(white[axis], rate, 0), value)
            for earlier in range(axis):
                value -= load(root[row], earlier, 0) * load(root[axis], earlier, 0)
            store(root[row], axis, 0, sqrt(value) if axis == row else value / load(root[axis], axis, 0))
