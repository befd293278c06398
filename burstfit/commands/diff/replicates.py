"""Which replicate each cell comes from: a donor, a mouse or a dish.

A replicate is the cells of one name in one condition. Two that share a name, in different conditions, are a pair.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from burstfit.arrays import Ints

_RELABELLINGS_TRIED = 200


@dataclass(frozen=True)
class Replicates:
    """The replicates of all the conditions, numbered together."""

    column: str
    """The table's column that names them."""
    names: list[str]
    conditions: Ints
    """Per replicate: its condition's number."""
    of_cells: Ints
    """Per cell: its replicate's number."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def name_codes(self) -> Ints:
        """Per replicate: a number that those of the same name share."""
        return np.unique(np.array(self.names, object), return_inverse=True)[1]

    @property
    def shared_names(self) -> int:
        """How many names are in more than one condition. With two conditions, that is the number of pairs."""
        return int((np.bincount(self.name_codes) > 1).sum())

    def relabelled(self, rng: np.random.Generator) -> Self:
        """These replicates given to other conditions, so that each draws on the true ones as evenly as it can.

        Those that share a name are exchanged among themselves, and so stay paired. The true assignment is never the
        result, and nor is one that only renames its conditions. Some condition must have several replicates.
        """
        is_alone = np.bincount(self.name_codes)[self.name_codes] == 1
        exchangeable = np.where(is_alone, -1, self.name_codes)
        in_order = np.argsort(exchangeable, kind="stable")
        sizes = np.bincount(self.conditions)
        even = np.outer(sizes, sizes) / len(self)
        candidates: list[tuple[float, Ints]] = []
        while len(candidates) < _RELABELLINGS_TRIED:
            conditions = np.empty_like(self.conditions)
            conditions[in_order] = self.conditions[np.lexsort((rng.random(len(self)), exchangeable))]
            moves = np.bincount(self.conditions * len(sizes) + conditions, minlength=even.size).reshape(even.shape)
            if np.count_nonzero(moves) > len(sizes):
                candidates.append((float(np.square(moves - even).sum().round(6)), conditions))
        _, most_even = min(candidates, key=lambda candidate: candidate[0])
        return replace(self, conditions=most_even)
