"""What a run keeps in `posterior.nc` besides its draws: the counts, and one gene's pointwise log-likelihood."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.data.cells import Block
from burstfit.messages import note, option
from burstfit.runs.batch import Batch, Variable

if TYPE_CHECKING:
    from burstfit.data.dataset import Dataset

MOST_SAVED_ENTRIES = 50_000_000
"""A run keeps its counts, and a single gene its pointwise log-likelihood, up to this many values."""
_FEW_GENES = 100
_DRAWS_FOR_MANY = 200


def saved_draws(draws: int, genes: int, for_many: int = _DRAWS_FOR_MANY) -> int:
    """How many draws of each gene to save: all for a few genes, and fewer for a transcriptome.

    The table is computed from all the draws either way.
    """
    return draws if genes <= _FEW_GENES else min(draws, for_many)


@dataclass(frozen=True)
class SaveOptions:
    """What a run keeps of its cells. By default, nothing."""

    counts: bool = False
    """Whether to keep every gene's per-cell record, from which figures are drawn."""
    cell_names: list[str] | None = None
    """Given for a single gene, whose pointwise log-likelihood is then kept."""

    @classmethod
    def counts_of(cls, dataset: "Dataset") -> Self:
        """The counts, if they are not too many."""
        return cls(counts=dataset.entries <= MOST_SAVED_ENTRIES)

    @classmethod
    def all_of(cls, dataset: "Dataset", draws: int) -> Self:
        """The counts, and a single gene's pointwise log-likelihood at this many draws, if they are not too many."""
        if len(dataset.genes) > 1:
            return cls.counts_of(dataset)
        if dataset.entries * draws > MOST_SAVED_ENTRIES:
            note(f"The pointwise log-likelihood is too large to save; fewer {option('draws')} or cells would allow it.")
            return cls.counts_of(dataset)
        return cls(counts=True, cell_names=[str(name) for name in dataset.cells.index])

    @property
    def pointwise(self) -> bool:
        return self.cell_names is not None


def group_dims(block: Block) -> tuple[str, ...]:
    """The dimension `group`, if the cells are grouped."""
    return () if block.groups == [""] else ("group",)


def add_counts(batch: Batch, block: Block) -> None:
    """Add the group `counts`: each unit's cells one after another along `entry`, and how many `cells` each has."""
    storage = block.entries.storage()
    for field, values in block.entries.arrays().items():
        batch.variables[f"counts/{storage[field].name}"] = Variable(("entry",), values.astype(storage[field].dtype))
    dims = ("gene", *group_dims(block))
    shape = (len(block.genes), len(block.groups))[: len(dims)]
    batch.variables["counts/cells"] = Variable(dims, np.diff(block.starts).reshape(shape))


def add_pointwise(
    batch: Batch, block: Block, by_unit: Sequence[Mapping[str, Floats]], chains: int, cell_names: Sequence[str]
) -> None:
    """Add the groups that `arviz.loo` needs, over the units that any model fitted, for the models that fitted them all.

    `by_unit` has each unit's log-likelihoods (cells, chains × draws), by their names in the group `log_likelihood`.
    """
    fitted = [own for own in by_unit if own]
    if not fitted:
        return
    entries = np.flatnonzero(np.repeat([bool(own) for own in by_unit], np.diff(block.starts)))
    batch.labels["cell"] = [cell_names[index] for index in block.cell_index[entries]]
    storage = block.entries.storage()
    for field, values in block.entries.subset(entries).arrays().items():
        name, dtype, observed = storage[field]
        group = "observed_data" if observed else "constant_data"
        batch.variables[f"{group}/{name}"] = Variable(("cell",), values.astype(dtype))
    for name in fitted[0]:
        if all(name in own for own in fitted):
            by_cell = np.concatenate([own[name] for own in fitted], dtype=np.float32)
            by_chain = np.ascontiguousarray(by_cell.T).reshape(chains, -1, len(entries))
            batch.variables[f"log_likelihood/{name}"] = Variable(("chain", "draw", "cell"), by_chain)
