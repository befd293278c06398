"""Whether a table's blanks are those of allele counts that were shared out upstream, and not just missing values.

Such a blank is a cell with molecules of which none could be assigned to an allele. That leaves two marks on the
well-expressed genes.

- A deeper cell has fewer blanks.
- Blanks go with zeros. If g is the chance that no molecule of one allele is assigned, a count is zero or blank with the
  chance g, and blank with at most g². A table with more blanks counts one allele of genes whose other is silent, or
  has blanks for another reason.
"""

import math
from typing import NamedTuple

import numpy as np

from burstfit.arrays import Floats, Mask
from burstfit.data.dataset import Dataset
from burstfit.data.stores import MISSING, Counts

FEWEST_GENES = 100
"""In a smaller table, a cell's number of blanks is too uncertain."""

_MOST_ENTRIES = 20_000_000
"""A larger table is judged by evenly spaced genes."""
_WELL_EXPRESSED = 2.0
"""A mean count. A fainter gene has more blanks in a deeper cell, which more often has a molecule to assign."""
_FEWEST_WELL_EXPRESSED = 10
_FEWEST_CELLS = 20
_LEAST_Z = 3.5
"""How many standard errors below 0 the correlation with depth must lie."""
_DEPTH_CLASSES = 5
_SLACK = 1.1
"""A factor on the bound g², since whatever else both alleles of a cell share makes blanks more common."""
_MOST_OVER_BOUND = 0.1
"""The share of genes that may have too many blanks, as imprinted and X-linked ones do."""


class Blanks(NamedTuple):
    """What a table's blanks look like."""

    correlation: float = math.nan
    """Over cells, between log depth and the number of blanks."""
    fall_with_depth: bool = False
    fit_two_alleles: bool = False
    """Whether they are few enough for the table's zeros."""


def examine_blanks(table: Dataset) -> Blanks:
    """Look for both marks in a data set that has all of its file's genes."""
    genes = np.flatnonzero(~table.is_spike_in)
    if not table.shares_cells or len(genes) < FEWEST_GENES or not table.missing:
        return Blanks()
    genes = genes[:: math.ceil(len(genes) * len(table.cells) / _MOST_ENTRIES)]
    # Two alleles of a gene have the same blanks, so one count column says it all.
    counts = table.stores[0].rows(genes)
    is_blank = counts == MISSING
    means = counts.clip(min=0).sum(axis=1) / np.maximum((~is_blank).sum(axis=1), 1)
    # Not the total, which blanks at random would lower too.
    depths = counts.clip(min=0).sum(axis=0) / np.maximum(np.einsum("g,gc->c", means, ~is_blank), 1e-9)

    counts = counts[means >= _WELL_EXPRESSED][:, depths > 0]
    depths = depths[depths > 0]
    blanks = (counts == MISSING).sum(axis=0)
    if len(counts) < _FEWEST_WELL_EXPRESSED or len(depths) < _FEWEST_CELLS or not (np.ptp(blanks) and np.ptp(depths)):
        return Blanks()
    correlation = float(np.corrcoef(np.log(depths), blanks)[0, 1])
    fall_with_depth = correlation < -math.tanh(_LEAST_Z / math.sqrt(len(depths) - 3))  # Fisher's transformation
    return Blanks(correlation, fall_with_depth, float(_have_too_many_blanks(counts, depths).mean()) < _MOST_OVER_BOUND)


def _have_too_many_blanks(counts: Counts, depths: Floats) -> Mask:
    """Per gene: whether it clearly has more blanks than two alleles can give. g is estimated in cells of like depth."""
    bounds = np.zeros(len(counts))
    for cells in np.array_split(np.argsort(depths, kind="stable"), _DEPTH_CLASSES):
        zero_or_blank = (counts[:, cells] <= 0).sum(axis=1)
        bounds += zero_or_blank**2 / len(cells)
    bounds *= _SLACK
    return (counts == MISSING).sum(axis=1) > bounds + 2 * np.sqrt(bounds + 1)
