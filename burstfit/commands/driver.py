"""The one loop over genes. A command says what to do with one gene, and the driver does it for a block of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.commands.saving import Pointwise, SaveOptions, add_counts, add_pointwise, group_dims
from burstfit.data.cells import Block, Cells, Unit
from burstfit.noise import Noise
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Columns, ResultTable, Row


class Task[Given](NamedTuple):
    """What a worker is sent."""

    block: Block
    given: Sequence[Given] | None = None
    """For each gene, whatever an earlier stage of the command found out about it."""
    noise: Noise = Noise()

    @staticmethod
    def of(block: Block, noise: Noise) -> "Task[None]":
        """The task of a block whose genes need nothing besides their share of the table's noise."""
        return Task(block, noise=noise.for_genes(block.genes))


class GeneArray(NamedTuple):
    """An array that an analysis returns for each gene. Where it returns none, the gene has NaN."""

    dims: tuple[str, ...]
    """Those of the saved variable, among which is `gene`."""
    shape: tuple[int, ...]
    """Of one gene's array, and so without `gene`."""
    dtype: type[np.floating] = np.float64

    @classmethod
    def of_draws(cls, chains: int, draws_per_chain: int) -> "GeneArray":
        """For a variable of the group `posterior`."""
        return cls(("chain", "draw", "gene"), (chains, draws_per_chain), np.float32)


@dataclass(frozen=True)
class Outcome:
    """What an analysis finds for one gene, or for one gene in one group."""

    rows: list[Row]
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """By their keys in `GeneAnalysis.arrays`."""
    pointwise: Mapping[str, Pointwise] = field(default_factory=dict)
    """For each fitted model, from `SaveOptions.pointwise`."""


@dataclass(frozen=True, kw_only=True)
class GeneAnalysis[Given](ABC):
    """What a command does with each gene. Calling it with a `Task` gives the block's `Batch`.

    It is sent to workers, so it holds settings and models, and no counts. Its randomness comes from
    `named_rng(seed, gene)`, so that a gene's result does not depend on the others in its block.
    """

    saving: SaveOptions = field(default_factory=SaveOptions)

    by_group: ClassVar[bool] = True
    """Whether a gene's groups are analysed one at a time, rather than together."""

    @abstractmethod
    def analyse(self, units: Sequence[Unit], given: Given, /) -> Outcome:
        """Analyse one gene: in a single group if `by_group`, and otherwise in all. `given` comes from the `Task`."""

    def columns(self, block: Block) -> Columns:
        """The columns of the outcomes' rows."""
        return {}

    def arrays(self) -> Mapping[str, GeneArray]:
        """The outcomes' arrays, by their keys `group/name` in `posterior.nc`."""
        return {}

    def labels(self) -> dict[str, list[str]]:
        """The names along any of the arrays' dimensions besides `gene` and `group`."""
        return {}

    def __call__(self, task: Task[Given]) -> Batch:
        block = task.block
        given: Sequence[Any] = [None] * len(block.genes) if task.given is None else task.given
        outcomes = []
        all_units = []
        for as_read, known in zip(block.by_gene(), given, strict=True):
            units = [task.noise.applied(unit) for unit in as_read]
            all_units += units
            subjects = [[unit] for unit in units] if self.by_group else [units]
            outcomes += [self.analyse(subject, known) for subject in subjects]

        rows = [row for outcome in outcomes for row in outcome.rows]
        variables = {key: self._gathered(key, array, outcomes, block) for key, array in self.arrays().items()}
        labels = {"gene": block.genes, "group": block.groups} | self.labels()
        batch = Batch(ResultTable.from_rows(self.columns(block), rows), variables, labels)
        if self.saving.counts:
            block = replace(block, entries=Cells.joined([unit.cells for unit in all_units]))  # with their exposures
            add_counts(batch, block)
        if self.saving.cell_names is not None:
            pointwise = [outcome.pointwise for outcome in outcomes]
            add_pointwise(batch, block, pointwise, self.saving.cell_names)
        return batch

    def _gathered(self, key: str, array: GeneArray, outcomes: Sequence[Outcome], block: Block) -> Variable:
        """One array of all the outcomes, along `gene` and then, where groups are analysed apart, `group`."""
        values = np.full((len(outcomes), *array.shape), np.nan, array.dtype)
        for place, outcome in enumerate(outcomes):
            if key in outcome.arrays:
                values[place] = outcome.arrays[key]
        axis = array.dims.index("gene")
        values = np.ascontiguousarray(np.moveaxis(values, 0, axis))
        if not (self.by_group and group_dims(block)):
            return Variable(array.dims, values)
        dims = (*array.dims[: axis + 1], "group", *array.dims[axis + 1 :])
        shape = (*array.shape[:axis], len(block.genes), len(block.groups), *array.shape[axis:])
        return Variable(dims, values.reshape(shape))
