"""Allele counts that were shared out upstream, in proportion to the few molecules that could be assigned.

A cell has a molecules of the counted allele and b of the other. Each is assigned to its allele with the chance q, which
gives i of the one and j of the other. The table then holds the count

    n = (a + b) i / (i + j), rounded,

or 0 if the cell has no molecule, or a blank if it has some but none was assigned. The blanks are left out, so

    P′(n) = Σ P(n | a) P(a) / (1 - Σ P(blank | a) P(a)).

The model gives P(a). The other allele is summed over beforehand, which makes both sums linear in it.
"""

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import NO_SITE_CALL, Apportioning
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.sums import largest_count
from burstfit.likelihood.overcounting import LEAST_PROBABILITY, Overcounting
from burstfit.simd.compiler import kernel

_NEGLIGIBLE = 1e-7
"""A smaller chance, given a, is left out."""
_RELATIVE_BIN_WIDTH = 0.25
"""Values of b that lie so close are taken as one. The sum over a smooths the steps that this leaves."""


@kernel
def apportioning_chances(others: Floats, q: float) -> tuple[Floats, Floats]:
    """The fields `chances` and `blanks` of an `Apportioning`, where `others[a, b]` is P(b | a), a square matrix."""
    size = len(others)
    assigned = np.zeros((size, size))  # [m, k]: the chance that k of m molecules are assigned
    assigned[0, 0] = 1.0
    for molecules in range(1, size):
        for k in range(molecules):
            assigned[molecules, k] += (1 - q) * assigned[molecules - 1, k]
            assigned[molecules, k + 1] += q * assigned[molecules - 1, k]

    chances = np.zeros((size, 2 * size - 1))
    blanks = np.zeros(size)
    for a in range(size):
        first = 0
        while first < size:
            end = min(first + max(int(first * _RELATIVE_BIN_WIDTH), 1), size)
            weight = 0.0
            moment = 0.0
            for b in range(first, end):
                weight += others[a, b]
                moment += others[a, b] * b
            if weight > _NEGLIGIBLE:
                b = int(moment / weight + 0.5)
                blanks[a] += _add_counts(assigned[a, : a + 1], assigned[b, : b + 1], weight, chances[a])
            first = end
    return chances, blanks


@kernel
def _add_counts(own: Floats, other: Floats, weight: float, chances: Floats) -> float:
    """Add `weight` × P(n | a, b) to `chances[n]`, and return `weight` × P(blank | a, b).

    `own` and `other` are the distributions of i and j, from 0 to a and to b.
    """
    total = len(own) + len(other) - 2
    if total == 0:
        chances[0] += weight
        return 0.0
    chances[0] += weight * own[0] * (1 - other[0])
    for i in range(1, len(own)):
        if weight * own[i] < _NEGLIGIBLE:
            continue
        for j in range(len(other)):
            chance = weight * own[i] * other[j]
            if chance >= _NEGLIGIBLE:
                count = total * i / (i + j)
                rounded = int(count + 0.5)
                if rounded == count + 0.5:  # A count that ends in a half goes up as often as down.
                    chance /= 2
                    chances[rounded - 1] += chance
                chances[rounded] += chance
    return weight * own[0] * other[0]


@kernel
def apportioned(grid: Grid, apportioning: Apportioning) -> tuple[Grid, Overcounting]:
    """A grid with the same sums as `grid` has for apportioned counts, and the map that answers it.

    The new grid also has entries for the denominator of P′, with the opposite weights. Their count is one more than
    any of `grid`'s. It must have no site calls.
    """
    not_blank = largest_count(grid) + 1
    starts, counts, weights, rows = _with_denominators(grid, not_blank)
    sites = np.full(len(counts), NO_SITE_CALL)
    extended = Grid(
        grid.sizes, grid.times, starts, counts, sites, weights, rows, grid.n_rows, grid.tolerance, grid.floor
    )

    fewest, offsets, chances, constants = _bands(apportioning.chances, apportioning.blanks, not_blank)
    starts, counts, zero_rows = _molecules_needed(starts, counts, fewest, offsets)
    size = len(counts)
    molecules = Grid(
        sizes=grid.sizes,
        times=grid.times,
        starts=starts,
        counts=counts,
        sites=np.full(size, NO_SITE_CALL),
        weights=np.ones(size),
        rows=np.arange(size),
        n_rows=size,
        tolerance=grid.tolerance,
        floor=grid.floor,
    )
    return extended, Overcounting(molecules, zero_rows, fewest, offsets, chances, constants)


@kernel
def _molecules_needed(starts: Ints, counts: Ints, fewest: Ints, offsets: Ints) -> tuple[Ints, Ints, Ints]:
    """From a grid's `starts` and `counts`, those of the table of P(a) that its bands need; and the `zero_rows`."""
    table_starts = np.zeros(len(starts), np.int64)
    zero_rows = np.empty(len(counts), np.int64)
    for level in range(len(starts) - 1):
        rows = 0
        for entry in range(starts[level], starts[level + 1]):
            count = counts[entry]
            rows = max(rows, fewest[count] + offsets[count + 1] - offsets[count])
            zero_rows[entry] = table_starts[level]
        table_starts[level + 1] = table_starts[level] + rows
    molecules = np.empty(table_starts[-1], np.int64)
    for level in range(len(starts) - 1):
        for row in range(table_starts[level], table_starts[level + 1]):
            molecules[row] = row - table_starts[level]
    return table_starts, molecules, zero_rows


@kernel
def _with_denominators(grid: Grid, not_blank: int) -> tuple[Ints, Ints, Floats, Ints]:
    """The grid's `starts`, `counts`, `weights` and `rows`, with one more entry for each level and row.

    That entry has the count `not_blank`, and a weight that cancels those of the others.
    """
    most = 2 * len(grid.counts)
    counts = np.full(most, not_blank)
    weights = np.zeros(most)
    rows = np.empty(most, np.int64)
    starts = np.zeros(len(grid.starts), np.int64)
    denominators = np.full(grid.n_rows, -1)  # per row: its latest such entry
    for level in range(len(grid.sizes)):
        shift = starts[level] - grid.starts[level]
        end = grid.starts[level + 1] + shift
        for entry in range(grid.starts[level], grid.starts[level + 1]):
            row = grid.rows[entry]
            counts[entry + shift] = grid.counts[entry]
            weights[entry + shift] = grid.weights[entry]
            rows[entry + shift] = row
            if denominators[row] < starts[level]:
                denominators[row] = end
                rows[end] = row
                end += 1
            weights[denominators[row]] -= grid.weights[entry]
        starts[level + 1] = end
    end = starts[-1]
    return starts, counts[:end], weights[:end], rows[:end]


@kernel
def _bands(chances: Floats, blanks: Floats, not_blank: int) -> tuple[Ints, Ints, Floats, Floats]:
    """The last four fields of an `Overcounting`, for each count below `not_blank` and then for that."""
    size, reach = chances.shape
    fewest = np.zeros(not_blank + 1, np.int64)
    offsets = np.zeros(not_blank + 2, np.int64)
    terms = np.empty(min(not_blank, reach) * reach + not_blank + size)
    for count in range(not_blank + 1):
        first = end = 0
        if count < not_blank and count >= size:  # More molecules than the matrix has are counted as they are.
            first = count
            end = count + 1
        if count < reach or count == not_blank:
            for a in range(size):
                if (blanks[a] if count == not_blank else chances[a, count]) >= _NEGLIGIBLE:
                    first = min(first, a) if end else a
                    end = max(end, a + 1)
        fewest[count] = first
        offsets[count + 1] = offsets[count] + end - first
        for a in range(first, end):
            place = offsets[count] + a - first
            if a >= size:
                terms[place] = a == count
            else:
                terms[place] = -blanks[a] if count == not_blank else chances[a, count]
    constants = np.full(not_blank + 1, LEAST_PROBABILITY)
    constants[not_blank] = 1.0
    return fewest, offsets, terms[: offsets[-1]], constants
