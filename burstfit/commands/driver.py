"""The one loop over genes. A command says what to do with one gene, and the driver does it for a block of them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from burstfit.commands.saving import Pointwise, SaveOptions, add_counts, add_pointwise, group_dims
from burstfit.data.cells import Block, FlatBlock, Unit
from burstfit.noise import Noise
from burstfit.runs.batch import Batch, Variable
from burstfit.runs.table import Columns, ResultTable, Row

_GENES_IN_STEP = 16
"""Enough to hide the cost of moving from one step's code to the next, and few enough for their draws to stay cached."""
_CELLS_IN_STEP = 40_000
"""Fewer genes go together once they have so many cells between them, which would crowd the caches."""


class Task[Given](NamedTuple):
    """What a worker is sent."""

    block: Block
    given: Sequence[Given] | None = None
    """For each gene, whatever an earlier stage of the command found out about it."""
    noise: Noise = Noise()
    nascent: "Task[None] | None" = None
    """The same genes' nascent counts, with their own noise."""

    def by_gene(self, by_group: bool) -> Iterator[list[Unit]]:
        """Each gene's units, with their noise and any nascent counts. `by_group` is that of the analysis."""
        by_gene = (
            [self.noise.applied(unit) for unit in units] if by_group else self.noise.applied_together(units)
            for units in self.block.by_gene()
        )
        if self.nascent is None:
            return by_gene
        layers = zip(by_gene, self.nascent.by_gene(by_group), strict=True)
        return (list(map(Unit.with_nascent, mature, nascent)) for mature, nascent in layers)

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


type Subject[Given] = tuple[Sequence[Unit], Given]
"""The arguments of `GeneAnalysis.analyse`."""
type Steps[Result] = Generator[None, None, Result]
"""A computation that pauses with `yield` between its steps, and returns its result."""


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

    def analyse_each(self, subjects: Iterable[Subject[Given]]) -> list[Outcome]:
        """The outcome of `analyse` for each of these pairs of its arguments."""
        return [self.analyse(units, given) for units, given in subjects]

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
        _keep_freed_memory()
        block = task.block
        given: Sequence[Any] = [None] * len(block.genes) if task.given is None else task.given
        saved_units: list[Unit] = []

        def subjects() -> Iterator[Subject[Given]]:
            """They are made as they are needed, since all of a large table's block would not fit in memory."""
            for units, known in zip(task.by_gene(self.by_group), given, strict=True):
                if self.saving.counts:
                    saved_units.extend(map(self.saving.as_saved, units))
                yield from [([unit], known) for unit in units] if self.by_group else [(units, known)]

        outcomes = self.analyse_each(subjects())
        rows = [row for outcome in outcomes for row in outcome.rows]
        variables = {key: self._gathered(key, array, outcomes, block) for key, array in self.arrays().items()}
        labels = {"gene": block.genes, "group": block.groups} | self.labels()
        batch = Batch(ResultTable.from_rows(self.columns(block), rows), variables, labels)
        if self.saving.counts:
            saved = FlatBlock.of(block, saved_units)
            add_counts(batch, saved)
            if self.saving.cell_names is not None:
                add_pointwise(batch, saved, [outcome.pointwise for outcome in outcomes], self.saving.cell_names)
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


@dataclass(frozen=True, kw_only=True)
class SteppedAnalysis[Given](GeneAnalysis[Given]):
    """An analysis that is written for one gene, and run a step at a time for several.

    A gene takes under a millisecond, in more code than a processor's caches hold. Each step runs much faster if it has
    just been run for another gene. The results are the same.
    """

    @abstractmethod
    def steps(self, units: Sequence[Unit], given: Given, /) -> Steps[Outcome]:
        """As `analyse`, with a `yield` wherever the other genes should catch up."""

    def analyse(self, units: Sequence[Unit], given: Given, /) -> Outcome:
        return self.analyse_each([(units, given)])[0]

    def analyse_each(self, subjects: Iterable[Subject[Given]]) -> list[Outcome]:
        outcomes = []
        together = []
        cells = 0
        for units, given in subjects:
            together.append(self.steps(units, given))
            cells += sum(len(unit.cells) for unit in units)
            if len(together) == _GENES_IN_STEP or cells >= _CELLS_IN_STEP:
                outcomes += _in_step(together)
                together = []
                cells = 0
        return outcomes + _in_step(together)


def _keep_freed_memory() -> None:
    """Stop glibc from handing each gene's arrays back to the system, which must then clear them for the next gene.

    It keeps twice as much as the largest array, of up to 32 MB, that was freed: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(30_000_000, np.uint8)


def _in_step[Result](computations: Sequence[Steps[Result]]) -> list[Result]:
    """The result of each. All take their first step, then all their second, and so on."""
    results: dict[int, Result] = {}
    while len(results) < len(computations):
        for place, steps in enumerate(computations):
            if place not in results:
                try:
                    next(steps)
                except StopIteration as end:
                    results[place] = end.value
    return [results[place] for place in range(len(computations))]
