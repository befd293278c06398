"""How one gene's molecules were shared out between its alleles, judged from its counts and its share of blanks.

`likelihood.apportioning` has the model and its letters. Here both alleles are taken to be negative binomial, with one
shape r and one mean μ. Those two and q are chosen to give the gene's mean count, mean square and share of blanks.

The likelihood then takes them as known, which would leave intervals too narrow. In simulations, their errors raise the
variance of an estimate 1.5 to 2 times where apportioning adds d = 1 or more to the Fano factor. So the likelihood is
raised to the power 1 / (1 + min(d, 1) / 2). A lower one would draw these genes further to the prior than those with no
blanks.
"""

import math

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Apportioning, Cells, Measurement
from burstfit.likelihood.apportioning import apportioning_chances
from burstfit.simd.compiler import kernel
from burstfit.simd.elementary import exp, log1p
from burstfit.simd.lanes import WIDTH, fma, lane_sum, load, splat

_MOST_MOLECULES = 600
"""The work grows with the cube of the counts. Beyond this, the added variance is treated as overcounting."""
_SIZE_NODES = 5
_ROUNDS = 30
_SETTLED = 0.002
_SHAPES = (0.02, 30.0)
"""The least and the greatest shape. The moments of a few cells can point beyond any."""
_LEAST_ASSIGNED = 1e-4
_NARROWINGS = 4
_LANE_NUMBERS = np.arange(float(WIDTH))


def measurement_with_blanks(cells: Cells, missing: float, overcounting: float = 0.0) -> Measurement:
    """The measurement of a gene whose blanks are cells in which no molecule could be assigned to an allele.

    Args:
        cells: Those that have a count, with their exposures. At least one must have a molecule.
        missing: The share of all cells that are blank, above 0.
        overcounting: What overcounting adds to the Fano factor besides, as spike-ins show it. If it adds anything, the
            variance that apportioning adds is treated as more of it.
    """
    exposures = cells.usual_exposures
    largest, count, square = _capped_moments(cells.counts, exposures)
    nodes = _quantile_means(np.sort(exposures))
    shape, mean, q, added = _match_moments(count, square, missing, nodes)

    most = int(1.25 * largest) + 4
    if overcounting or most > _MOST_MOLECULES or cells.sites is not None:
        return cells.measurement._replace(technical_fano=overcounting + added)
    chances, blanks = apportioning_chances(_other_allele(shape, mean, nodes, most), q)
    power = 1 / (1 + min(added, 1.0) / 2)
    return cells.measurement._replace(technical_fano=added, apportioning=Apportioning(q, chances, blanks, power))


@kernel
def _capped_moments(counts: Ints, exposures: Floats) -> tuple[int, float, float]:
    """The largest n, and the means of n and of n² / exposure, once a stray cell's count is cut down.

    Such a cell must neither set the moments nor stretch the matrix.
    """
    largest = second_largest = 0
    for count in counts:
        second_largest = max(second_largest, min(largest, count))
        largest = max(largest, count)
    cap = min(largest, 3 * second_largest + 10) if len(counts) > 1 else largest
    molecules = squares = 0.0
    for cell in range(len(counts)):
        count = min(counts[cell], cap)
        molecules += count
        squares += count**2 / exposures[cell]
    return cap, molecules / len(counts), squares / len(counts)


@kernel
def _quantile_means(ascending: Floats) -> Floats:
    """The means of `_SIZE_NODES` equally long stretches of these exposures."""
    stretches = min(_SIZE_NODES, len(ascending))
    means = np.zeros(stretches)
    members = np.zeros(stretches)
    for cell in range(len(ascending)):
        stretch = cell * stretches // len(ascending)
        members[stretch] += 1
        means[stretch] += (ascending[cell] - means[stretch]) / members[stretch]
    return means


@kernel
def _match_moments(count: float, square: float, missing: float, nodes: Floats) -> tuple[float, float, float, float]:
    """r, μ, q and what apportioning adds to the Fano factor, by correcting each of the first three in turn.

    `count` and `square` are the means of n and of n² / exposure, and `nodes` are exposures of equally many cells.
    """
    mean = count / nodes.mean()
    shape = 1.0
    q = added = 0.0
    for _ in range(_ROUNDS):
        q = _assigned_share(shape, mean, missing, nodes)
        expected_count = expected_square = added = slope = 0.0
        for node in nodes:
            first, second, noise = _moments(shape, mean * node / shape, q)
            expected_count += first / len(nodes)
            expected_square += second / node / len(nodes)
            added += noise / len(nodes) / count
            slope += first**2 / node / len(nodes)  # of `expected_square` in 1 / r, roughly
        scale = count / expected_count
        mean *= scale
        dispersion = 1 / shape + 0.7 * (square / scale**2 - expected_square) / slope
        earlier = shape
        shape = 1 / min(max(dispersion, 1 / _SHAPES[1]), 1 / _SHAPES[0])
        if abs(scale - 1) + abs(shape / earlier - 1) < _SETTLED:
            break
    return shape, mean, q, added


@kernel
def _assigned_share(shape: float, mean: float, missing: float, nodes: Floats) -> float:
    """The q that gives this share of blanks. Its range is cut into `WIDTH` parts, again and again.

    A cell is blank with the chance β = G(1 - q) - G(0), where G is the generating function of a + b. `nodes` stand for
    the cells that are not blank, and to each of those there are β / (1 - β) that are.
    """
    low = math.log(_LEAST_ASSIGNED)
    width = -low
    empty = np.empty(len(nodes))
    for place, node in enumerate(nodes):
        empty[place] = (1 + mean * node / shape) ** (-2 * shape)
    for _ in range(_NARROWINGS):
        width /= WIDTH
        shares = exp(fma(load(_LANE_NUMBERS, 0, 0), width, low))
        odds = splat(0.0)
        for place, node in enumerate(nodes):
            blank = exp(log1p(shares * (mean * node / shape)) * (-2 * shape)) - empty[place]
            odds += blank / (1.0 - blank)
        too_low = lane_sum(odds > len(nodes) * missing / (1 - missing))
        low += width * max(too_low - 1, 0)
    return math.exp(low + width / 2)


@kernel
def _moments(shape: float, burst_size: float, q: float) -> tuple[float, float, float]:
    """The means of n, n² and (n - a)² in cells that are not blank, but for rounding.

    N = a + b is negative binomial. Given k = i + j, the share i / k has the mean 1/2 and the variance
    v + (1/4 - v) / k, where v = 1 / (8 r + 4). For a / N, put N in place of k.
    """
    v = 1 / (8 * shape + 4)
    mean = 2 * shape * burst_size
    chance = (1 + burst_size) ** (-2 * shape)  # of N
    ratio = burst_size / (1 + burst_size)
    none_assigned = 1.0
    reciprocal = 0.0  # the mean of 1 / k, with 0 for k = 0
    blank = first = second = noise = 0.0
    for total in range(1, int(mean + 6 * math.sqrt(mean * (1 + burst_size)) + 8 * burst_size) + 8):
        chance *= (2 * shape + total - 1) / total * ratio
        none_assigned *= 1 - q
        counted = 1 - none_assigned
        reciprocal = (1 - q) * reciprocal + counted / total
        blank += chance * none_assigned
        first += chance * counted * total / 2
        second += chance * total**2 * ((0.25 + v) * counted + (0.25 - v) * reciprocal)
        noise += chance * total**2 * (0.25 - v) * max(reciprocal - counted / total, 0.0)
    return first / (1 - blank), second / (1 - blank), noise / (1 - blank)


@kernel
def _other_allele(shape: float, mean: float, nodes: Floats, most: int) -> Floats:
    """P(b | a) as a matrix [a, b], each up to `most`. The alleles are independent but for the cell's exposure."""
    joint = np.zeros((most + 1, most + 1))
    pmf = np.empty(most + 1)
    for node in nodes:
        burst_size = mean * node / shape
        pmf[0] = (1 + burst_size) ** -shape
        for count in range(most):
            pmf[count + 1] = pmf[count] * (shape + count) / (count + 1) * burst_size / (1 + burst_size)
        for a in range(most + 1):
            for b in range(most + 1):
                joint[a, b] += (pmf[a] + 1e-100) * pmf[b]
    for a in range(most + 1):
        total = joint[a].sum()
        for b in range(most + 1):
            joint[a, b] /= total
    return joint
