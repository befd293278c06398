"""Proposals for importance sampling: mixtures of multivariate Student-t distributions.

A mixture in d dimensions is an array (components, d + 2, d). Of a component, rows `:d` are the Cholesky factor of its
scale matrix, row `CENTRE` is its centre, and `[SHARE, 0]` is its share. Draws are arrays (d, a multiple of `WIDTH`).
"""

import math
from functools import cache

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, Lanes, fma, lane_sum, load, splat, store, where

CENTRE, SHARE = -2, -1
BLOCK = 64
"""Draws come in independent blocks, each a randomly shifted lattice: more even than chance, with an honest error."""

_ATOMS = 1 << 13
_LATTICE = np.array([1, 19, 27, 11, 29, 23, 5, 13, 7, 25, 17, 3, 21, 9, 15, 31])
_GAMMA_OF_HALF = np.array([math.inf, *(math.gamma(twice / 2) for twice in range(1, 24))])
_SHRINKAGE = 3.0
"""How many draws' worth of the pooled scale each component gets, so that none collapses."""


@part
def _exponent(dimensions: int) -> int:
    """(ν + d) / 2. It is whole, with ν 6 or 7, so that densities need no `pow`."""
    return (dimensions + 7) // 2


def equal_mixture(centres: Floats, scales: Floats) -> Floats:
    """From centres (components, d) and scale matrices (components, d, d), or from one of each."""
    dimensions = centres.shape[-1]
    components = centres.size // dimensions
    mixture = np.full((components, dimensions + 2, dimensions), 1 / components)
    mixture[:, :CENTRE], mixture[:, CENTRE] = np.linalg.cholesky(scales), centres
    return mixture


def draw(mixture: Floats, blocks: int, rng: np.random.Generator) -> Floats:
    dimensions = mixture.shape[2]
    return _draw(mixture, rng.random((blocks, dimensions + 2)), *_quantile_tables(7 - (dimensions + 7) % 2), _LATTICE)


@cache
def _quantile_tables(freedom: int) -> tuple[Floats, Floats]:
    """Equally likely values of a standard normal, and of the factor √(ν / χ²) that makes it a Student-t."""
    edges = np.linspace(-8, 8, 1 << 15)
    middles, levels = (edges[1:] + edges[:-1]) / 2, (np.arange(_ATOMS) + 0.5) / _ATOMS

    def invert(log_density: Floats) -> Floats:
        cumulative = np.append(0, np.cumsum(np.exp(log_density)))
        return np.interp(levels, cumulative / cumulative[-1], edges)

    log_chi_squared = invert(freedom / 2 * middles - np.exp(middles) / 2)
    return invert(-(middles**2) / 2), np.sqrt(freedom / np.exp(log_chi_squared))


@kernel
def _draw(mixture: Floats, shifts: Floats, normals: Floats, stretches: Floats, lattice: Ints) -> Floats:
    dimensions = mixture.shape[2]
    z, standard = np.empty((dimensions, len(shifts) * BLOCK)), np.empty((dimensions + 2, BLOCK))
    for block in range(len(shifts)):
        for axis in range(dimensions + 2):
            first, step = int(shifts[block, axis] * _ATOMS), lattice[axis] * (_ATOMS // BLOCK)
            table = normals if axis < dimensions else stretches
            for point in range(BLOCK):
                atom = (first + point * step) & (_ATOMS - 1)
                standard[axis, point] = (atom + 0.5) / _ATOMS if axis == dimensions else table[atom]
        for point in range(0, BLOCK, WIDTH):
            choice, stretch = load(standard, dimensions, point), load(standard, dimensions + 1, point)
            for row in range(dimensions):
                value, passed = splat(0.0), 0.0
                for component in range(len(mixture)):
                    offset = splat(0.0)
                    for axis in range(row + 1):
                        offset = fma(load(standard, axis, point), mixture[component, row, axis], offset)
                    value = where(choice > passed, fma(offset, stretch, mixture[component, CENTRE, row]), value)
                    passed += mixture[component, SHARE, 0]
                store(z, row, block * BLOCK + point, value)
    return z


@kernel
def density(mixture: Floats, z: Floats) -> Floats:
    """Not its logarithm. Shares need not sum to 1."""
    out, work = np.zeros(z.shape[1]), np.empty((len(z), WIDTH))
    for component in mixture:
        add_density(component, z, 0, out, work)
    return out


@part
def add_density(component: Floats, z: Floats, first: int, out: Floats, work: Floats) -> None:
    """For the draws from `first` on. `work` is (d, WIDTH)."""
    height = _height(component)
    for column in range(first, z.shape[1], WIDTH):
        fall = _power(_closeness(component, z, column, work), _exponent(len(z)))
        store(out, 0, column, fma(fall, height, load(out, 0, column)))


@part
def _height(component: Floats) -> float:
    """The component's density at its centre, times its share."""
    dimensions = component.shape[1]
    freedom = 2 * _exponent(dimensions) - dimensions
    height = _GAMMA_OF_HALF[freedom + dimensions] / _GAMMA_OF_HALF[freedom] * component[SHARE, 0]
    for row in range(dimensions):
        height /= component[row, row] * math.sqrt(freedom * math.pi)
    return height


@part
def _closeness(component: Floats, z: Floats, column: int, work: Floats) -> Lanes:
    """1 / (1 + squared Mahalanobis distance / ν)."""
    dimensions = len(z)
    freedom = 2 * _exponent(dimensions) - dimensions
    squared = splat(freedom)
    for row in range(dimensions):
        value = load(z, row, column) - component[CENTRE, row]
        for axis in range(row):
            value = fma(load(work, axis, 0), -component[row, axis], value)
        value *= 1 / component[row, row]
        store(work, row, 0, value)
        squared = fma(value, value, squared)
    return freedom / squared


@part
def _power(base: Lanes, exponent: int) -> Lanes:
    result = base
    for _ in range(exponent - 1):
        result *= base
    return result


@kernel
def fit(z: Floats, weights: Floats, ess: float, components: int, steps: int) -> Floats:
    """Fit a mixture to weighted draws by expectation-maximisation, splitting the widest component to add each next."""
    dimensions = len(z)
    mixture, pooled = np.zeros((components, dimensions + 2, dimensions)), np.zeros((dimensions, dimensions))
    sums = np.empty((components, 2 + dimensions * (dimensions + 3) // 2, WIDTH))
    work = np.empty((2 * components + dimensions, WIDTH))
    # From a component so wide that every draw is close, one step gives the weighted mean and covariance.
    mixture[0, SHARE, 0] = 1.0
    for row in range(dimensions):
        mixture[0, row, row], pooled[row, row] = 1e3, 1e-12
    for used in range(1, components + 1):
        if used > 1:
            _split(mixture[:used])
        for step in range(1 if used == 1 and components > 1 else steps):
            _expect(mixture[:used], z, weights, sums, work)
            _maximise(mixture[:used], sums, ess, pooled, used == 1 and step == 0)
    return mixture


@part
def _split(mixture: Floats) -> None:
    """Make the last component from half of the one with most variance, along that one's widest coordinate."""
    dimensions = mixture.shape[2]
    parent, widest, variance, most = 0, 0, 1.0, -1.0
    for component in range(len(mixture) - 1):
        for row in range(dimensions):
            spread = _scale_entry(mixture[component], row, row)
            if spread * mixture[component, SHARE, 0] > most:
                parent, widest, variance, most = component, row, spread, spread * mixture[component, SHARE, 0]
    for row in range(dimensions):
        shift = 0.8 * _scale_entry(mixture[parent], row, widest) / math.sqrt(variance)
        mixture[-1, CENTRE, row] = mixture[parent, CENTRE, row] + shift
        mixture[parent, CENTRE, row] -= shift
    for row in range(dimensions):
        for axis in range(row + 1):
            mixture[-1, row, axis] = mixture[parent, row, axis] = 0.8 * mixture[parent, row, axis]
    mixture[-1, SHARE, 0] = mixture[parent, SHARE, 0] = mixture[parent, SHARE, 0] / 2


@part
def _scale_entry(component: Floats, row: int, other: int) -> float:
    total = 0.0
    for axis in range(min(row, other) + 1):
        total += component[row, axis] * component[other, axis]
    return total


@part
def _expect(mixture: Floats, z: Floats, weights: Floats, sums: Floats, work: Floats) -> None:
    """Per component, lane-wise sums of: weight, then robust weight times 1, z, and z zᵀ about the present centre."""
    dimensions, components = len(z), len(mixture)
    rest = work[2 * components :]
    for component in range(components):
        for row in range(sums.shape[1]):
            store(sums[component], row, 0, 0.0)
        mixture[component, SHARE, 0] = _height(mixture[component])  # `_maximise` puts a share back
    for column in range(0, len(weights), WIDTH):
        total = splat(1e-300)
        for component in range(components):
            closeness = _closeness(mixture[component], z, column, rest)
            height = _power(closeness, _exponent(dimensions)) * mixture[component, SHARE, 0]
            store(work, 2 * component, 0, closeness)
            store(work, 2 * component + 1, 0, height)
            total += height
        per_density = load(weights, 0, column) / total
        for component in range(components):
            mine, own = load(work, 2 * component + 1, 0) * per_density, sums[component]
            robust, place = mine * load(work, 2 * component, 0), 2 + dimensions
            store(own, 0, 0, load(own, 0, 0) + mine)
            store(own, 1, 0, load(own, 1, 0) + robust)
            for row in range(dimensions):
                offset = load(z, row, column) - mixture[component, CENTRE, row]
                store(rest, row, 0, offset)
                offset *= robust
                store(own, 2 + row, 0, load(own, 2 + row, 0) + offset)
                for axis in range(row + 1):
                    store(own, place, 0, fma(offset, load(rest, axis, 0), load(own, place, 0)))
                    place += 1


@part
def _maximise(mixture: Floats, sums: Floats, ess: float, pooled: Floats, set_pooled: bool) -> None:
    dimensions, shares = mixture.shape[2], 0.0
    for index in range(len(mixture)):
        component, own = mixture[index], sums[index]
        share, robust = lane_sum(load(own, 0, 0)), lane_sum(load(own, 1, 0)) + 1e-300
        trust, place = 1.0 if set_pooled else share * ess / (share * ess + _SHRINKAGE), 2 + dimensions
        for row in range(dimensions):
            shift = lane_sum(load(own, 2 + row, 0)) / robust
            component[CENTRE, row] += shift
            for axis in range(row + 1):
                scale = lane_sum(load(own, place, 0)) / robust - shift * lane_sum(load(own, 2 + axis, 0)) / robust
                place += 1
                if set_pooled:
                    scale = pooled[row, axis] = pooled[row, axis] + scale
                # The Cholesky factor, built in the same order as the entries.
                scale = trust * scale + (1 - trust) * pooled[row, axis]
                for earlier in range(axis):
                    scale -= component[row, earlier] * component[axis, earlier]
                component[row, axis] = math.sqrt(max(scale, 1e-14)) if axis == row else scale / component[axis, axis]
        component[SHARE, 0] = share + 0.02
        shares += share + 0.02
    for index in range(len(mixture)):
        mixture[index, SHARE, 0] /= shares
