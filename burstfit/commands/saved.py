"""The variables of `posterior.nc` that describe a block of genes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints
from burstfit.data.cells import Block
from burstfit.likelihood.gene import Likelihood
from burstfit.messages import note
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Table

if TYPE_CHECKING:
    from burstfit.io import Dataset

type Fitted = tuple[Likelihood, Floats]
"""A likelihood, and the draws of `x` to save."""

MOST_SAVED_ENTRIES = 50_000_000
"""A run keeps its counts, and a single gene its pointwise log-likelihood, up to this many values."""
_FEW_GENES, _DRAWS_FOR_MANY = 100, 200


def saved_draws(draws: int, genes: int) -> int:
    """All the draws of a few genes. For a transcriptome, fewer: its table is computed from them all regardless."""
    return draws if genes <= _FEW_GENES else min(draws, _DRAWS_FOR_MANY)


@dataclass(frozen=True)
class Keeping:
    """What a run that takes its genes one by one keeps beside its table."""

    draws: int
    counts: bool
    cell_names: list[str] | None
    """Given for a single gene, whose pointwise log-likelihood is then kept."""

    @classmethod
    def of(cls, dataset: "Dataset", draws: int) -> Self:
        pointwise = len(dataset.genes) == 1 and dataset.entries * draws <= MOST_SAVED_ENTRIES
        if len(dataset.genes) == 1 and not pointwise:
            note("The pointwise log-likelihood is too large to save; fewer --draws or cells would allow it.")
        names = [str(name) for name in dataset.cells.index] if pointwise else None
        return cls(draws, dataset.entries <= MOST_SAVED_ENTRIES, names)

    def batch(
        self, block: Block, table: Table, draws: dict[str, Variable], fits: Sequence[Mapping[str, Fitted]], chains: int
    ) -> Batch:
        """`fits` has, for each unit, the models that were fitted to it, by their names in `log_likelihood`."""
        batch = Batch(table, draws | (count_variables(block) if self.counts else {}), labels(block))
        if self.cell_names is not None and (fitted := [own for own in fits if own]):
            # Over the groups that any model fitted, for the models that fitted them all.
            entries = np.flatnonzero(np.repeat(list(map(bool, fits)), np.diff(block.starts)))
            pointwise = {
                name: np.concatenate([own[name][0].pointwise(own[name][1]) for own in fitted], dtype=np.float32)
                for name in fitted[0]
                if all(name in own for own in fitted)
            }
            batch.variables.update(loo_variables(block, entries, pointwise, chains))
            batch.labels["cell"] = [self.cell_names[index] for index in block.cell_index[entries]]
        return batch


def labels(block: Block) -> dict[str, list[str]]:
    return {"gene": block.genes, "group": block.groups}


def per_unit(block: Block, dims: tuple[str, ...], values: NDArray[Any]) -> Variable:
    """`values` has the dimensions `dims` and then the units, which become `gene` and, if there are any, `group`."""
    if block.groups == [""]:
        return Variable((*dims, "gene"), values)
    return Variable((*dims, "gene", "group"), values.reshape(*values.shape[:-1], len(block.genes), len(block.groups)))


def draw_variables(block: Block, names: Sequence[str], draws: NDArray[Any], chains: int) -> dict[str, Variable]:
    """The group `posterior`, from `draws` (units, names, chains × draws per chain)."""
    arranged = np.ascontiguousarray(draws.transpose(1, 2, 0), np.float32).reshape(len(names), chains, -1, len(block))
    return {
        f"posterior/{name}": per_unit(block, ("chain", "draw"), values)
        for name, values in zip(names, arranged, strict=True)
    }


def count_variables(block: Block) -> dict[str, Variable]:
    """The group `counts`: each unit's cells one after another along `entry`, and how many `cells` each unit has."""
    variables = {f"counts/{name}": Variable(("entry",), values) for name, values in _entries(block).items()}
    return variables | {"counts/cells": per_unit(block, (), np.diff(block.starts))}


def loo_variables(
    block: Block, entries: Ints, pointwise: Mapping[str, NDArray[Any]], chains: int
) -> dict[str, Variable]:
    """The groups that `arviz.loo` needs. `pointwise` holds log-likelihoods (entries, chains × draws), by name."""
    variables = {
        f"{'observed_data' if name in ('count', 'site') else 'constant_data'}/{name}": Variable(("cell",), v[entries])
        for name, v in _entries(block).items()
    }
    for name, values in pointwise.items():
        arranged = np.ascontiguousarray(values.T).reshape(chains, -1, len(entries))
        variables[f"log_likelihood/{name}"] = Variable(("chain", "draw", "cell"), arranged)
    return variables


def _entries(block: Block) -> dict[str, NDArray[Any]]:
    storage = block.entries.storage()
    return {storage[name].name: values.astype(storage[name].dtype) for name, values in block.entries.arrays().items()}
