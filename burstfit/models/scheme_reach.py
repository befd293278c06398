"""Draws of a scheme's rates whose counts would reach far beyond any that were seen.

A solve takes time in proportion to that reach. Samplers and searches propose many such draws, which have no weight in
the posterior, so they are found from the rates alone and never solved.
"""

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.data.cells import Cells
from burstfit.models.priors import LogNormal
from burstfit.models.scheme import Scheme

_FAR = 3.0
"""A count is far if it is this many times the largest, with `_SLACK` added first."""
_SLACK = 20
_MOST_FAR_CELLS = 20.0
"""If this many cells are expected to have far counts, the chance that none has is e^-20."""
_PRIOR_SDS = 4.5
"""A rate this far above its prior's median has a prior probability of 3 in a million."""


def overreaching(scheme: Scheme, prior: LogNormal, x: Floats, cells: Cells) -> Mask:
    """Which draws of `x`, (parameters, draws), have no weight in the posterior of these cells, for one of two reasons.

    1. Many cells should have had far counts, and none has.
    2. One stay in some state makes a far count, at a rate of synthesis that the prior all but excludes. Such stays may
       be too rare to be seen, but no count speaks for them.

    Both are judged for one copy, in a cell of median exposure.
    """
    far = _FAR * (cells.counts.max() + _SLACK) / np.median(cells.exposures)
    switching, synthesis = scheme.rate_arrays(x)
    leaving = switching.sum(axis=0)
    shares, mean, phi = scheme.moments(x)
    with np.errstate(all="ignore"):
        # A stay in one state reaches the far count at the age t where synthesis × (1 - e^-t) = far.
        age = -np.log1p(-np.minimum(far / synthesis, 1))
        by_one_stay = (shares * np.exp(-leaving * age)).sum(axis=0)
        by_the_mean = np.maximum(1 - far / mean, 0) ** 2 / (1 + phi)  # the inequality of Paley and Zygmund
    expected_far_cells = np.fmax(by_one_stay, by_the_mean) * len(cells) / 2  # half have at least the median exposure

    limits = np.array(prior.means) + _PRIOR_SDS * np.array(prior.sds)
    rows = scheme.molecule_rows
    is_excluded = (x[rows] > limits[rows, None]).any(axis=0)
    one_stay_is_far = (synthesis / (1 + leaving) > far).any(axis=0)
    return (expected_far_cells > _MOST_FAR_CELLS) | (is_excluded & one_stay_is_far)
