"""The panel: the most variable genes of a table, from which its factors are learned."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import MAX_FITTED_COUNT
from burstfit.data.stores import MISSING, PIECE, Counts, Store

_MOST_GENES = 1000
_FEWEST_DETECTIONS = 5
"""A gene of the panel is seen in at least so many of the sampled cells."""
_LARGEST_DEVIATION = 6.0
"""In standard deviations. Values are cut off there."""


def summed_counts(stores: list[Store], genes: Ints) -> Counts:
    """(genes, cells): the sum over the count columns, which is missing if any of them is."""
    total = stores[0].rows(genes)
    for store in stores[1:]:
        counts = store.rows(genes)
        total = np.where((total == MISSING) | (counts == MISSING), MISSING, total + counts)
    return total


def variable_genes(stores: list[Store], candidates: Ints, sizes: Floats) -> Ints:
    """The candidates with the highest Fano factors beyond size, in order, among those counted in most cells."""
    fano = np.zeros(len(candidates))
    for piece in np.array_split(np.arange(len(candidates)), 1 + len(candidates) * len(sizes) // PIECE):
        counts = summed_counts(stores, candidates[piece])
        is_seen = (counts > 0).sum(axis=1) >= _FEWEST_DETECTIONS
        counts = counts[is_seen]
        is_counted = counts != MISSING
        is_usable = (is_counted.mean(axis=1) >= 0.5) & (counts.max(axis=1) <= MAX_FITTED_COUNT)
        values = counts.clip(min=0).astype(np.float64)
        molecules = values.sum(axis=1)
        size, squared_size = (is_counted @ np.column_stack([sizes, sizes**2])).T
        rates = molecules / size
        squares = np.einsum("gc,gc->g", values, values) - 2 * rates * (values @ sizes) + rates**2 * squared_size
        fano[piece[is_seen]] = is_usable * squares / molecules
    order = np.argsort(-fano.astype(np.float32), kind="stable")[:_MOST_GENES]  # rounded, so that ties are ties
    return candidates[order[fano[order] > 1e-6]]


@dataclass(frozen=True)
class Scaling:
    """Puts the panel's counts on one scale: log(1 + count / size factor), standardised. The fields are (genes, 1)."""

    means: Floats
    sds: Floats

    @classmethod
    def of(cls, counts: Counts, sizes: Floats) -> Self:
        """From the panel's counts in a sample of the cells, (genes, cells)."""
        logs = np.log1p(counts.clip(min=0) / sizes)
        is_counted = counts != MISSING
        return cls(
            logs.mean(axis=1, where=is_counted, keepdims=True), logs.std(axis=1, where=is_counted, keepdims=True) + 1e-6
        )

    def standardised(self, counts: Counts, sizes: Floats, genes: Ints) -> Floats:
        """(genes, cells), from the counts of the genes at these places in the panel. A missing count gives 0."""
        values = counts.astype(np.float32).clip(min=0)  # Single precision is enough, and faster.
        values /= sizes.astype(np.float32)
        np.log1p(values, out=values)
        values -= self.means[genes].astype(np.float32)
        values /= self.sds[genes].astype(np.float32)
        values[counts == MISSING] = 0.0
        return values.clip(-_LARGEST_DEVIATION, _LARGEST_DEVIATION, out=values).astype(np.float64)
