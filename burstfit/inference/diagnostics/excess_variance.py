"""Whether a gene's counts vary more than Poisson, by a test that needs no fit and holds for faint genes too."""

import math

import numpy as np

from burstfit.data.cells import Cells


def excess_variance_z(cells: Cells) -> float:
    """A z-score with mean 0 and sd 1 for Poisson counts, which grows with bursting. NaN under two molecules.

    Given their total T, Poisson counts n in C cells are multinomial, with chances p in proportion to the exposures. So

        Q = Σ n (n - 1) / (T p)    has the mean T - 1 and the variance 2 (C - 1) (T - 1) / T

    (Potthoff and Whittinghill 1966). Overcounting that adds d to the Fano factor adds about d (C - 1) to Q, and widens
    it about 1 + d times; that is taken out.

    Example:
        excess_variance_z(Cells(counts=np.array([0, 0, 9, 1]), sizes=np.ones(4)))  # 8.5
    """
    counts = cells.counts.astype(np.float64)
    total = counts.sum()
    if total < 2 or len(cells) < 2:
        return math.nan
    expected = total * cells.exposures / cells.exposures.sum()
    technical_fano = cells.measurement.technical_fano
    excess = np.sum(counts * (counts - 1) / expected) - (total - 1) - technical_fano * (len(cells) - 1)
    return float(excess / (1 + technical_fano) / math.sqrt(2 * (len(cells) - 1) * (total - 1) / total))
