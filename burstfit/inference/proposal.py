"""Proposals, which are mixtures of multivariate Student-t distributions: drawing from them, and their density.

In d dimensions, a component with centre μ, scale matrix L Lᵀ and ν degrees of freedom has the density

    t(z) = Γ((ν + d) / 2) / (Γ(ν / 2) (νπ)^(d/2) det L) × kernel_base(z)^((ν + d) / 2),
    kernel_base(z) = ν / (ν + |L⁻¹ (z - μ)|²).

Its tails are heavier than a Gaussian's, which keeps importance weights small far from the centre. ν is 6 or 7,
whichever makes the exponent a whole number, so that the density needs only multiplications.

So that compiled code can take it, a mixture is one array (components, d + 2, d). Within a component, the first d
rows are L, the row `CENTRE` is μ, and the entry `[SHARE, 0]` is its mixing proportion. Draws are arrays
(d, draws), where the number of draws is a multiple of the SIMD `WIDTH`.

>>> mixture = equal_mixture(np.array([5.0]), np.array([[4.0]]))
>>> z = draw(mixture, 10, np.random.default_rng(0))
>>> z.shape, density(mixture, z).shape, round(float(np.median(z)))
((1, 640), (640,), 5)
"""

import math
from collections.abc import Callable

import numpy as np

from burstfit.arrays import Floats
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH, Lanes, fma, load, splat, store, where
from burstfit.simd.shared import shared

CENTRE = -2
SHARE = -1

BLOCK = 64
"""The number of draws in a block. They are spread more evenly than chance, and blocks are independent of each other."""

_DEGREES_OF_FREEDOM = (6, 7)
"""ν, in an even and in an odd number of dimensions."""
_QUANTILES = 1 << 13
"""The length of the tables of quantiles."""
_STEPS = _QUANTILES // BLOCK
"""How many of them lie in each of a block's strata."""
_GOLDEN_STEP = round(_QUANTILES * (math.sqrt(5) - 1) / 2)
_LATTICE_GENERATOR = np.array([1, 19, 27, 11, 29, 23, 5, 13, 7, 25, 17, 3, 21, 9, 15, 31])
"""One number for each of a draw's d + 2 uniforms. They are odd, so that each uniform visits all `BLOCK` strata."""
_GAMMA_OF_HALF = np.array([math.inf, *(math.gamma(twice / 2) for twice in range(1, 24))])
"""Γ(n / 2) at the index n."""
_LEAST_PIVOT = 1e-14
"""Keeps a Cholesky factor real and invertible despite rounding."""


@shared
def equal_mixture(centres: Floats, scales: Floats) -> Floats:
    """A mixture whose components have equal shares.

    Args:
        centres: (components, d), or (d,) for a single component.
        scales: Positive definite scale matrices, (components, d, d), or (d, d) for a single component.
    """
    dimensions = centres.shape[-1]
    stacked_scales = np.ascontiguousarray(scales).reshape(-1, dimensions, dimensions)
    return _equal_mixture(np.ascontiguousarray(centres).reshape(-1, dimensions), stacked_scales)


@kernel
def _equal_mixture(centres: Floats, scales: Floats) -> Floats:
    components, dimensions = centres.shape
    mixture = np.zeros((components, dimensions + 2, dimensions))
    for index in range(components):
        for row in range(dimensions):
            for axis in range(row + 1):
                set_cholesky_entry(mixture[index], row, axis, scales[index % len(scales), row, axis])
            mixture[index, CENTRE, row] = centres[index, row]
        mixture[index, SHARE, 0] = 1 / components
    return mixture


@part
def set_cholesky_entry(component: Floats, row: int, column: int, scale_entry: float) -> None:
    """Set L[row, column] so that (L Lᵀ)[row, column] is `scale_entry`. Entries must be set in reading order."""
    remainder = scale_entry
    for earlier in range(column):
        remainder -= component[row, earlier] * component[column, earlier]
    if column == row:
        component[row, column] = math.sqrt(max(remainder, _LEAST_PIVOT))
    else:
        component[row, column] = remainder / component[column, column]


@shared
def draw(mixture: Floats, blocks: int, rng: np.random.Generator) -> Floats:
    """Draw from a mixture by randomised quasi-Monte Carlo, (d, blocks × BLOCK).

    A draw is z = μ + L n √(ν / χ²). It takes d + 2 uniforms: d for the standard normals n, one to choose the component
    and one for χ². In a block these are a lattice with one random shift (Cranley and Patterson 1976): point i has the
    uniforms (shift + i × generator / BLOCK) mod 1. Each draw has the mixture's distribution, yet averages over a block
    vary less than those of independent draws.

    Args:
        mixture: The proposal. Its shares must sum to 1.
        blocks: How many blocks to draw.
        rng: Gives each block's shift.
    """
    dimensions = mixture.shape[2]
    return _draw(mixture, rng.random(blocks * (dimensions + 2)).reshape(blocks, -1))


def _quantile_table(log_density: Callable[[Floats], Floats]) -> Floats:
    """`_QUANTILES` equally likely values under a log density that lies within ±8, and need not be normalised.

    The table is (`_STEPS`, `BLOCK`), so that a block reads one row: the same step within each of its strata.

    It comes from summing the density on a fine grid, which spares the time that SciPy takes to import.
    """
    edges = np.linspace(-8, 8, 1 << 15)
    middles = (edges[1:] + edges[:-1]) / 2
    cumulative = np.append(0, np.cumsum(np.exp(log_density(middles))))
    levels = (np.arange(BLOCK) * _STEPS + np.arange(_STEPS)[:, None] + 0.5) / _QUANTILES
    return np.interp(levels, cumulative / cumulative[-1], edges)


def _stretch_table(freedom: int) -> Floats:
    """The `_quantile_table` of √(ν / χ²), which stretches a normal to a Student-t with ν degrees of freedom."""
    log_chi_squared = _quantile_table(lambda log_value: freedom / 2 * log_value - np.exp(log_value) / 2)
    return np.sqrt(freedom / np.exp(log_chi_squared))


_NORMALS = _quantile_table(lambda value: -(value**2) / 2)
_STRETCHES = np.array([_stretch_table(freedom) for freedom in _DEGREES_OF_FREEDOM])


@kernel
def _draw(mixture: Floats, shifts: Floats) -> Floats:
    """The draws of `draw`, (d, blocks × BLOCK), for uniform `shifts` (blocks, d + 2)."""
    dimensions = mixture.shape[2]
    choice_row = dimensions
    stretch_row = dimensions + 1
    z = np.empty((dimensions, len(shifts) * BLOCK))
    variates = np.empty((dimensions + 2, BLOCK))  # Of one block: d normals, a uniform choice, and a stretch.
    for block in range(len(shifts)):
        for row in range(dimensions + 2):
            first_stratum, step = divmod(int(shifts[block, row] * _QUANTILES), _STEPS)
            table = _NORMALS[step] if row < dimensions else _STRETCHES[dimensions % 2, step]
            stride = _LATTICE_GENERATOR[row]
            for point in range(BLOCK):
                stratum = (first_stratum + point * stride) & (BLOCK - 1)  # the remainder, as BLOCK is a power of two
                if row == choice_row:
                    variates[row, point] = (stratum * _STEPS + step + 0.5) / _QUANTILES
                else:
                    variates[row, point] = table[stratum]
        for point in range(0, BLOCK, WIDTH):
            choice = load(variates, choice_row, point)
            stretch = load(variates, stretch_row, point)
            for row in range(dimensions):
                # Each lane ends with the last component whose predecessors' shares sum to less than its choice.
                value = splat(0.0)
                earlier_shares = 0.0
                for component in range(len(mixture)):
                    offset = splat(0.0)  # (L n)[row]
                    for axis in range(row + 1):
                        offset = fma(load(variates, axis, point), mixture[component, row, axis], offset)
                    candidate = fma(offset, stretch, mixture[component, CENTRE, row])
                    value = where(choice > earlier_shares, candidate, value)
                    earlier_shares += mixture[component, SHARE, 0]
                store(z, row, block * BLOCK + point, value)
    return z


@kernel
def even_normals(draws: int, shift: float) -> Floats:
    """Standard normal draws from one uniform `shift`. Their cumulative probabilities step by the golden ratio, mod 1.

    That covers the distribution more evenly than chance does, and falls into step with no lattice of `draw`.
    """
    normals = np.empty(draws)
    level = int(shift * _QUANTILES)
    for place in range(draws):
        level = (level + _GOLDEN_STEP) & (_QUANTILES - 1)
        normals[place] = _NORMALS[level % _STEPS, level // _STEPS]
    return normals


@kernel
def density(mixture: Floats, z: Floats) -> Floats:
    """The density Σ share × t(z) at each draw, (draws,). It is not a logarithm.

    Args:
        mixture: The proposal. Its shares need not sum to 1.
        z: The draws, (d, a multiple of `WIDTH`).
    """
    out = np.zeros(z.shape[1])
    work = np.empty((len(z), WIDTH))
    for component in mixture:
        add_density(component, z, 0, out, work)
    return out


@part
def add_density(component: Floats, z: Floats, first_draw: int, out: Floats, work: Floats) -> None:
    """Add one component's share × t(z) to `out` (draws,), from `first_draw` on. `work` is scratch, (d, WIDTH)."""
    peak = peak_density(component)
    for column in range(first_draw, z.shape[1], WIDTH):
        relative = relative_density(kernel_base(component, z, column, work), len(z))
        store(out, 0, column, fma(relative, peak, load(out, 0, column)))


@part
def peak_density(component: Floats) -> float:
    """share × t(μ): what a component adds to the mixture's density at its own centre."""
    dimensions = component.shape[1]
    freedom = _DEGREES_OF_FREEDOM[dimensions % 2]
    peak = _GAMMA_OF_HALF[freedom + dimensions] / _GAMMA_OF_HALF[freedom] * component[SHARE, 0]
    for row in range(dimensions):
        peak /= component[row, row] * math.sqrt(freedom * math.pi)
    return peak


@part
def kernel_base(component: Floats, z: Floats, column: int, work: Floats) -> Lanes:
    """ν / (ν + |L⁻¹ (z - μ)|²) for `WIDTH` draws from `column` on: 1 at the centre, and 0 far away.

    `work` is scratch, (d, WIDTH). It receives L⁻¹ (z - μ), by forward substitution.
    """
    dimensions = len(z)
    freedom = _DEGREES_OF_FREEDOM[dimensions % 2]
    denominator = splat(freedom)
    for row in range(dimensions):
        whitened = load(z, row, column) - component[CENTRE, row]
        for axis in range(row):
            whitened = fma(load(work, axis, 0), -component[row, axis], whitened)
        whitened *= 1 / component[row, row]
        store(work, row, 0, whitened)
        denominator = fma(whitened, whitened, denominator)
    return freedom / denominator


@part
def relative_density(base: Lanes, dimensions: int) -> Lanes:
    """t(z) / t(μ), which is the `kernel_base` of z to the power (ν + d) / 2."""
    exponent = (_DEGREES_OF_FREEDOM[dimensions % 2] + dimensions) // 2
    power = base
    for _ in range(exponent - 1):
        power *= base
    return power


@kernel
def widen(mixture: Floats, factor: float) -> None:
    """Multiply the width of every component by `factor`, in place."""
    for component in mixture:
        for row in range(mixture.shape[2]):
            for axis in range(row + 1):
                component[row, axis] *= factor
