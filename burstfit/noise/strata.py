"""Strata: the sets of cells within which extrinsic factors describe variation, and between which they describe none."""

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.dataset import Dataset

_FEWEST_CELLS_OF_A_TIME = 10
_RANK_TOLERANCE = 1e-6


def find_strata(dataset: Dataset, further: Ints | None) -> Ints:
    """Each cell's stratum, numbered from 0: its group, crossed with its time, copies and label in `further`."""
    labels = [dataset.cell_groups]
    if dataset.has_times:
        labels.append(_time_points(dataset.cells["time"].to_numpy()))
    if dataset.has_copies:
        labels.append(dataset.cells["copies"].to_numpy())
    if further is not None:
        labels.append(further)
    strata = np.zeros(len(dataset.cells), np.int64)
    for label in labels:
        levels, codes = np.unique(label, return_inverse=True)
        strata = np.unique(strata * len(levels) + codes, return_inverse=True)[1]
    return strata


def _time_points(times: Floats) -> Ints:
    """A label for each cell's time. Where nearly every cell has a time of its own, neighbouring times share one."""
    _, codes, cells = np.unique(times, return_inverse=True, return_counts=True)
    if cells.mean() >= _FEWEST_CELLS_OF_A_TIME:
        return codes
    earlier_cells = np.cumsum(cells) - cells
    return earlier_cells[codes] // (2 * _FEWEST_CELLS_OF_A_TIME)


def centred(values: Floats, strata: Ints) -> Floats:
    """`values`, (rows, cells), less each row's mean in each stratum."""
    result = np.empty(values.shape)
    cells = np.maximum(np.bincount(strata), 1)
    for row, own in enumerate(values):
        result[row] = own - (np.bincount(strata, own) / cells)[strata]
    return result


def basis(terms: Floats, strata: Ints) -> Floats:
    """Uncorrelated rows of variance 1 that span what `terms`, (rows, cells) and of order 1, vary by within strata."""
    within = centred(terms, strata)
    variances, directions = np.linalg.eigh(within @ within.T / len(strata))
    varies = variances > _RANK_TOLERANCE
    return (directions[:, varies] / np.sqrt(variances[varies])).T @ within


def residuals(values: Floats, terms: Floats, strata: Ints) -> Floats:
    """`values`, (rows, cells), less what the strata and `terms`, (terms, cells), explain by least squares."""
    known = basis(terms, strata)
    within = centred(values, strata)
    within -= (within @ known.T / len(strata)) @ known
    return within


def without_extremes(values: Floats) -> Floats:
    """`values`, (rows, cells), with each row's two highest and two lowest drawn in to the third."""
    extremes = min(2, (values.shape[1] - 1) // 2)
    ordered = np.partition(values, [extremes, -1 - extremes], axis=1)
    return values.clip(ordered[:, [extremes]], ordered[:, [-1 - extremes]])
