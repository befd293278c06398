"""One gene's loadings: how its mean follows the cells' scores, by a negative-binomial regression with a ridge prior.

A cell of size s in the stratum j, whose scores are x, has a count y of

    mean μ = s exp(aⱼ + x·β)        variance μ (1 + φ μ)

Each stratum has its own intercept a, so the loadings β describe variation within strata alone. Their prior is normal
about 0. Its variance is the term's strength times a scale that is learned for each family of terms (MacKay 1992), so a
gene that shows little gets small loadings. The dispersion φ is found by moments.

In this file the lanes are cells. Each stratum is padded to whole lanes with cells of size 0, which weigh nothing.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.simd.compiler import kernel, part
from burstfit.simd.elementary import exp
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, maximum, minimum, splat, sqrt, store

_TYPICAL_SCALE = 0.1**2
"""The prior variance of a loading of strength 1, before the gene is seen."""
_TYPICAL_SCALE_WEIGHT = 0.1
"""As how many well-measured loadings that guess counts."""
_SCALE_UPDATES = 5
"""In each of Newton's steps."""
_MOST_STEPS = 30
_LONGEST_STEP = 3.0
"""The most that one step may move any cell's log mean."""
_LAST_GAIN = 0.1
"""The search ends after a step that was expected to add less than this to the log posterior."""
_LEAST_DISPERSION = 1e-3
_TILE = 16 * WIDTH
"""So many cells' scores stay in the processor's nearest cache."""
_TINY = 1e-12


class Regression(NamedTuple):
    """One gene's fit. The arrays over cells are in the order given."""

    loadings: Floats
    """β, (terms,)."""
    chance_squares: Floats
    """Per term: what sampling error adds to the square of its loading, on average."""
    dispersion: float
    """φ, or its standard error if that is larger."""
    log_rates: Floats
    """Per cell: a + x·β."""
    slopes: Floats
    """Per cell: the derivative of its log-likelihood in log μ."""
    curvatures: Floats
    """Per cell: minus the second derivative."""
    variances: Floats
    """Per cell: the posterior variance of x·β. Times the curvature, it is the cell's leverage."""


class _Cells(NamedTuple):
    """The cells, one stratum after another. Each array's last axis is over the padded cells."""

    starts: Ints
    """Where each stratum begins, and the last one ends."""
    counts: Floats
    sizes: Floats
    rows: Floats
    """A row for each term's scores, then a row of ones, and then the working residuals: slope over curvature."""
    log_rates: Floats
    """a + x·β."""
    means: Floats
    capped: Floats
    """The counts, each cut down to the most that is plausible at its mean, so that a stray cell bends no loading."""
    curvatures: Floats


def regress(
    counts: Ints, sizes: Floats, strata: Ints, scores: NDArray[np.float32], strengths: Floats, families: Ints
) -> Regression:
    """Fit one gene.

    Args:
        counts: (cells,).
        sizes: The size factors, (cells,).
        strata: Each cell's stratum, numbered from 0.
        scores: (terms, cells), each with a variance of about 1.
        strengths: (terms,). The prior variances of a family's loadings are in proportion to these.
        families: Each term's family, ascending from 0.

    Example:
        >>> scores = np.linspace(-2, 2, 200, dtype=np.float32)[None]
        >>> counts = np.rint(50 * np.exp(0.5 * scores[0])).astype(np.int64)
        >>> regress(counts, np.ones(200), np.zeros(200, int), scores, np.ones(1), np.zeros(1, int)).loadings.round(2)
        array([0.5])
    """
    return Regression(*_regress(counts, sizes, strata, scores, strengths, families))


@kernel
def _regress(
    counts: Ints, sizes: Floats, strata: Ints, scores: NDArray[np.float32], strengths: Floats, families: Ints
) -> tuple[Floats, Floats, float, Floats, Floats, Floats, Floats]:
    """The fields of `Regression`, by Newton's method."""
    terms = len(scores)
    starts = np.zeros(strata.max() + 2, np.int64)
    places = np.empty(len(counts), np.int64)
    _place(strata, starts, places)
    room = np.zeros((7, starts[-1]))
    cells = _Cells(starts, room[0], room[1], np.zeros((terms + 2, starts[-1])), room[2], room[3], room[4], room[5])
    spare = room[6]
    _fill(cells, places, counts, sizes, scores)

    gram = np.zeros((terms + 2, terms + 2))
    information = np.zeros((terms + 2, terms + 2))
    centres = np.zeros((len(starts) - 1, terms + 2))
    root = np.zeros((terms, terms))
    loadings = np.zeros(terms)
    step = np.zeros(terms)
    chance_squares = np.zeros(terms)
    scales = np.zeros(terms) + _TYPICAL_SCALE
    tail = math.log(len(counts)) + 1
    dispersion, error = _update_dispersion(cells, 1.0, tail, 1.0)
    fitted_terms = 0.0
    for _ in range(_MOST_STEPS):
        inflation = len(counts) / max(len(counts) - fitted_terms - 1, 1.0)
        previous = dispersion
        dispersion, error = _update_dispersion(cells, dispersion, tail, inflation)
        _update_residuals(cells, dispersion)
        _sum_information(cells, gram, information, centres)
        for _ in range(_SCALE_UPDATES):
            gain = _newton_step(information, loadings, scales, strengths, root, step)
            fitted_terms = _update_scales(loadings, step, root, strengths, families, scales, chance_squares)
        _take_step(cells, centres, step, loadings, spare)
        if gain < _LAST_GAIN and abs(dispersion - previous) < error:
            break
    _update_dispersion(cells, dispersion, tail, 1.0)  # for the last step's means
    _update_residuals(cells, dispersion)
    _predictive_variances(cells, centres, root, spare)

    found = np.empty((4, len(counts)))
    for cell in range(len(counts)):
        place = places[cell]
        found[0, cell] = cells.log_rates[place]
        found[1, cell] = cells.rows[terms + 1, place] * cells.curvatures[place]
        found[2, cell] = cells.curvatures[place]
        found[3, cell] = spare[place]
    return loadings, chance_squares, max(dispersion, error), found[0], found[1], found[2], found[3]


@part
def _place(strata: Ints, starts: Ints, places: Ints) -> None:
    """Fill `starts`, which holds zeros, and give each cell its place among the padded cells."""
    for cell in range(len(strata)):
        places[cell] = starts[strata[cell] + 1]
        starts[strata[cell] + 1] += 1
    for stratum in range(1, len(starts)):
        starts[stratum] = starts[stratum - 1] + (starts[stratum] + WIDTH - 1) // WIDTH * WIDTH
    for cell in range(len(strata)):
        places[cell] += starts[strata[cell]]


@part
def _fill(cells: _Cells, places: Ints, counts: Ints, sizes: Floats, scores: NDArray[np.float32]) -> None:
    """Copy the cells to their places, and start each at its stratum's mean."""
    for term in range(len(scores)):
        for cell in range(len(places)):
            cells.rows[term, places[cell]] = scores[term, cell]
    for cell in range(len(places)):
        cells.rows[len(scores), places[cell]] = 1.0
        cells.counts[places[cell]] = counts[cell]
        cells.sizes[places[cell]] = sizes[cell]
    for stratum in range(len(cells.starts) - 1):
        molecules = 0.0
        size = 0.0
        for place in range(cells.starts[stratum], cells.starts[stratum + 1]):
            molecules += cells.counts[place]
            size += cells.sizes[place]
        log_rate = math.log(molecules / size) if molecules else 0.0
        for place in range(cells.starts[stratum], cells.starts[stratum + 1]):
            cells.log_rates[place] = log_rate
            if not molecules:  # Such a stratum says nothing of the loadings.
                cells.sizes[place] = 0.0


@part
def _update_dispersion(cells: _Cells, dispersion: float, tail: float, inflation: float) -> tuple[float, float]:
    """Work out the means and the capped counts. Returns a better φ, and its standard error.

    A count passes its cap with a probability of about e^-tail. `inflation` makes up for the fitted terms.
    """
    excess = splat(0.0)
    squares = splat(0.0)
    for place in range(0, len(cells.counts), WIDTH):
        mean = load(cells.sizes, 0, place) * exp(load(cells.log_rates, 0, place))
        fano = mean * dispersion + 1.0
        count = minimum(load(cells.counts, 0, place), mean + sqrt(mean * fano * (2 * tail)) + fano * tail)
        store(cells.means, 0, place, mean)
        store(cells.capped, 0, place, count)
        excess += ((count - mean) * (count - mean) * inflation - count) / (fano * fano)
        squares += mean * mean / (fano * fano)
    return max(lane_sum(excess) / lane_sum(squares), _LEAST_DISPERSION), math.sqrt(2 / lane_sum(squares))


@part
def _update_residuals(cells: _Cells, dispersion: float) -> None:
    """Work out the curvatures and the working residuals."""
    for place in range(0, len(cells.counts), WIDTH):
        mean = load(cells.means, 0, place)
        count = load(cells.capped, 0, place)
        fano = mean * dispersion + 1.0
        curvature = maximum(mean * (count * dispersion + 1.0) / (fano * fano), _TINY)
        store(cells.curvatures, 0, place, curvature)
        store(cells.rows, len(cells.rows) - 1, place, (count - mean) / (fano * curvature))


@part
def _sum_information(cells: _Cells, gram: Floats, information: Floats, centres: Floats) -> None:
    """Fill the lower triangle of `information` with the rows' sums of products about their strata's `centres`.

    Sums and centres are weighted by the curvatures. So the terms' block is minus the Hessian with the intercepts
    eliminated, and the last row is the gradient. `gram` is scratch space.
    """
    ones = len(cells.rows) - 2
    for row in range(len(gram)):
        for column in range(row + 1):
            information[row, column] = 0.0
    for stratum in range(len(centres)):
        _sum_products(cells, cells.starts[stratum], cells.starts[stratum + 1], gram)
        weight = gram[ones, ones] + _TINY
        for row in range(len(gram)):
            centres[stratum, row] = gram[max(row, ones), min(row, ones)] / weight
            for column in range(row + 1):
                information[row, column] += (
                    gram[row, column] - centres[stratum, row] * centres[stratum, column] * weight
                )


@part
def _sum_products(cells: _Cells, start: int, end: int, gram: Floats) -> None:
    """Fill the lower triangle of `gram` with the rows' weighted sums of products over a stretch of cells."""
    for row in range(len(gram)):
        for column in range(row + 1):
            gram[row, column] = 0.0
    for tile in range(start, end, _TILE):
        for row in range(len(gram)):
            for first in range(0, row + 1, 4):
                totals = _four_products(cells, row, first, tile, min(tile + _TILE, end))
                for column in range(first, min(first + 4, row + 1)):
                    gram[row, column] += totals[column - first]


@part
def _four_products(cells: _Cells, row: int, first: int, start: int, end: int) -> tuple[float, float, float, float]:
    """A row's weighted sums of products with the four rows from `first` on, or with itself in place of later ones.

    Four sums share their loads, and keep the processor busy while each waits for its last addition.
    """
    total_0 = total_1 = total_2 = total_3 = splat(0.0)
    for place in range(start, end, WIDTH):
        weighted = load(cells.rows, row, place) * load(cells.curvatures, 0, place)
        total_0 = fma(weighted, load(cells.rows, first, place), total_0)
        total_1 = fma(weighted, load(cells.rows, min(first + 1, row), place), total_1)
        total_2 = fma(weighted, load(cells.rows, min(first + 2, row), place), total_2)
        total_3 = fma(weighted, load(cells.rows, min(first + 3, row), place), total_3)
    return lane_sum(total_0), lane_sum(total_1), lane_sum(total_2), lane_sum(total_3)


@part
def _newton_step(
    information: Floats, loadings: Floats, scales: Floats, strengths: Floats, root: Floats, step: Floats
) -> float:
    """Fill `step`, and the lower triangle of R, where RᵀR is the posterior covariance. Returns the expected gain."""
    terms = len(loadings)
    for row in range(terms):  # Cholesky's factor of the posterior precision
        for column in range(row + 1):
            rest = information[row, column]
            for inner in range(column):
                rest -= root[row, inner] * root[column, inner]
            if column < row:
                root[row, column] = rest / root[column, column]
            else:
                root[row, row] = math.sqrt(rest + 1 / (scales[row] * strengths[row]))
    for row in range(terms):  # its inverse, in place
        root[row, row] = 1 / root[row, row]
        for column in range(row):
            total = 0.0
            for inner in range(column, row):
                total += root[row, inner] * root[inner, column]
            root[row, column] = -total * root[row, row]

    gain = 0.0
    for row in range(terms):
        whitened = 0.0
        for column in range(row + 1):
            gradient = information[terms + 1, column] - loadings[column] / (scales[column] * strengths[column])
            whitened += root[row, column] * gradient
        gain += whitened**2 / 2
        step[row] = 0.0
        for column in range(row + 1):
            step[column] += root[row, column] * whitened
    return gain


@part
def _update_scales(
    loadings: Floats,
    step: Floats,
    root: Floats,
    strengths: Floats,
    families: Ints,
    scales: Floats,
    chance_squares: Floats,
) -> float:
    """Give each family the scale that its loadings show after the step, and fill `chance_squares`.

    Returns the effective number of loadings.
    """
    in_all = 0.0
    for family in range(families[-1] + 1):
        squares = _TYPICAL_SCALE_WEIGHT * _TYPICAL_SCALE
        measured = 0.0
        for term in range(len(loadings)):
            if families[term] == family:
                variance = 0.0
                for row in range(term, len(loadings)):
                    variance += root[row, term] ** 2
                squares += (loadings[term] + step[term]) ** 2 / strengths[term]
                from_data = 1 - variance / (scales[term] * strengths[term])
                measured += from_data
                chance_squares[term] = from_data * variance
        for term in range(len(loadings)):
            if families[term] == family:
                scales[term] = squares / (measured + _TYPICAL_SCALE_WEIGHT)
        in_all += measured
    return in_all


@part
def _take_step(cells: _Cells, centres: Floats, step: Floats, loadings: Floats, changes: Floats) -> None:
    """Move the loadings and the intercepts, by less than the step if it is too long. `changes` is scratch space."""
    for stratum in range(len(centres)):
        shift = centres[stratum, len(step) + 1]
        for term in range(len(step)):
            shift -= centres[stratum, term] * step[term]
        for place in range(cells.starts[stratum], cells.starts[stratum + 1], WIDTH):
            change = splat(shift)
            for term in range(len(step)):
                change = fma(load(cells.rows, term, place), step[term], change)
            store(changes, 0, place, change)
    longest = _LONGEST_STEP
    for change_of_cell in changes:
        longest = max(longest, abs(change_of_cell))
    share = _LONGEST_STEP / longest
    for term in range(len(step)):
        loadings[term] += share * step[term]
    for place in range(0, len(changes), WIDTH):
        store(cells.log_rates, 0, place, fma(load(changes, 0, place), share, load(cells.log_rates, 0, place)))


@part
def _predictive_variances(cells: _Cells, centres: Floats, root: Floats, variances: Floats) -> None:
    """Fill `variances` with |R (x - centre)|². The scores are left centred."""
    for stratum in range(len(centres)):
        for place in range(cells.starts[stratum], cells.starts[stratum + 1], WIDTH):
            variance = splat(0.0)
            for row in range(len(root)):
                store(cells.rows, row, place, load(cells.rows, row, place) - centres[stratum, row])
                whitened = splat(0.0)
                for column in range(row + 1):
                    whitened = fma(load(cells.rows, column, place), root[row, column], whitened)
                variance = fma(whitened, whitened, variance)
            store(variances, 0, place, variance)
