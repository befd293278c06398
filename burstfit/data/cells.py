"""The per-cell record of one gene, and a block of genes packed for a worker.

Worker processes import this module, so it must not need pandas.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats, Ints, Mask
from burstfit.data.totals import Totals, sum_over_cells

_CELLS_FOR_A_MEAN = 5
NO_SITE_CALL = -1
"""Stands for the number of active transcription sites in a cell where they were not counted."""
ALL_CELLS = slice(None)
MAX_FITTED_COUNT = 100_000
"""A gene with a larger count has the status `too_large`, and is left out of the cells' totals."""


class Storage(NamedTuple):
    """How one field of `Cells` is kept in a run's `posterior.nc`."""

    name: str
    dtype: type[np.generic]
    observed: bool = False
    """Whether the model predicts the field, as it does a count, or takes it as given, like a size factor."""


class Apportioning(NamedTuple):
    """How a gene's counts arise from one allele's molecules a; see `likelihood.apportioning`."""

    assigned_share: float
    """The chance that a molecule could be assigned to its allele."""
    chances: Floats
    """[a, n]: the chance of the count n. More molecules than this has rows for are counted as they are."""
    blanks: Floats
    """Per a: the chance of a blank."""
    power: float
    """At most 1. The likelihood is raised to it, since the chances were themselves estimated from these cells."""


class Measurement(NamedTuple):
    """How a gene's counts differ from the molecules that were detected. By default they do not."""

    technical_fano: float = 0.0
    """What overcounting adds to the Fano factor; see `likelihood.overcounting`."""
    outlier_share: float = 0.0
    """The most that the share of outlying cells is expected to be; see `likelihood.outliers`."""
    apportioning: Apportioning | None = None
    """If given, this takes the place of overcounting, and `technical_fano` only says how much variance it adds."""


@dataclass(frozen=True, kw_only=True)
class Cells:
    """What is known of one gene in each of some cells. Every array has an entry for each cell, or is None.

    The entries belong to the gene, so two genes may give one cell different values of any field.

    Derive one record from another with `subset`, `without`, `joined` or `changed`. Those carry every
    field, and saving follows the fields too. A further fact about cells is then one more field here.
    """

    counts: Ints = field(metadata={"storage": Storage("count", np.int32, observed=True)})
    """The molecules detected."""
    sizes: Floats = field(metadata={"storage": Storage("size_factor", np.float32)})
    """The size factor, by which the cell's size or sequencing depth multiplies the synthesis rate."""
    sites: Ints | None = field(default=None, metadata={"storage": Storage("site", np.int8, observed=True)})
    """The number of active transcription sites, or `NO_SITE_CALL`."""
    times: Floats | None = field(default=None, metadata={"storage": Storage("time", np.float64)})
    """The time since induction or labelling began: in mRNA lifetimes, or in hours where the half-life is estimated.

    None at steady state.
    """
    extrinsic: Floats | None = field(default=None, metadata={"storage": Storage("extrinsic_factor", np.float32)})
    """The factor by which the cell's type, state or batch multiplies this gene's synthesis rate. None is 1."""
    replicates: Ints | None = field(default=None, metadata={"storage": Storage("replicate", np.int32)})
    """The number of the donor, mouse or dish that the cell comes from, where a command allows for replicates."""
    copies: Ints | None = field(default=None, metadata={"storage": Storage("copies", np.int8)})
    """The number of gene copies. None where every cell has the model's number; otherwise the model's is 1."""
    nascent: Ints | None = field(default=None, metadata={"storage": Storage("nascent", np.int32, observed=True)})
    """The nascent molecules detected, where they were counted apart. `counts` are then the mature ones."""
    nascent_exposures: Floats | None = field(
        default=None, metadata={"storage": Storage("nascent_exposure", np.float32)}
    )
    """The nascent counts' own size factor, times any extrinsic factor of theirs."""
    measurement: Measurement = field(default_factory=Measurement)
    """One for all the cells."""
    is_spike_in: bool = False
    """Whether the molecules were added to the wells, and so are not a gene's."""

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def exposures(self) -> Floats:
        """All that multiplies the gene's synthesis rate in each cell: the size factor, and any extrinsic factor."""
        return self.sizes if self.extrinsic is None else self.sizes * self.extrinsic

    @property
    def steady_exposures(self) -> Floats:
        """What each cell's mean count is roughly in proportion to: exposure × own copies × (1 - e^-t)."""
        exposures = self.exposures if self.copies is None else self.exposures * self.copies
        return exposures if self.times is None else exposures * np.maximum(-np.expm1(-self.times), 1e-12)

    @cached_property
    def totals(self) -> Totals:
        return Totals(*sum_over_cells(self.counts, self.steady_exposures))

    @property
    def nascent_layer(self) -> "Cells":
        """The nascent counts as a record of their own, with their exposures as its sizes."""
        assert self.nascent is not None and self.nascent_exposures is not None
        return Cells(counts=self.nascent, sizes=self.nascent_exposures, measurement=self.measurement)

    @property
    def usual_exposures(self) -> Floats:
        """As `steady_exposures`, but in a time course by each time's observed mean, which a stimulus may move any way.

        That takes enough cells at a time. Where most have a time to themselves, it is `steady_exposures`.
        """
        if self.times is None:
            return self.steady_exposures
        times, time_of_cell = np.unique(self.times, return_inverse=True)
        if len(self) < _CELLS_FOR_A_MEAN * len(times) and not self.counts[self.times == 0].any():
            return self.steady_exposures
        exposures = self.changed(times=None).steady_exposures
        means = (np.bincount(time_of_cell, self.counts) + 0.5) / np.bincount(time_of_cell, exposures)
        return exposures * (means / means.max())[time_of_cell]

    def by_copies(self, default: int) -> list[tuple[int, slice | Mask]]:
        """Each number of gene copies, ascending, and which cells have it. Without their own, all have the `default`."""
        if self.copies is None:
            return [(default, ALL_CELLS)]
        return [(copies, self.copies == copies) for copies in np.unique(self.copies).tolist()]

    def copies_or(self, default: int) -> Ints:
        """Each cell's number of gene copies, which is `default` unless they have their own."""
        return np.full(len(self), default) if self.copies is None else self.copies

    def most_copies(self, default: int) -> int:
        """The largest of `copies_or`."""
        return default if self.copies is None else int(self.copies.max(initial=default))

    @classmethod
    def storage(cls) -> dict[str, Storage]:
        """How each array is saved, by the field's name."""
        return {own.name: own.metadata["storage"] for own in fields(cls) if "storage" in own.metadata}

    def arrays(self) -> dict[str, NDArray[Any]]:
        """The arrays that are not None, by name."""
        return {name: values for name, values in vars(self).items() if isinstance(values, np.ndarray)}

    def subset(self, kept: slice | Mask | Ints) -> Self:
        """The record of the cells that `kept` selects, as it would from a NumPy array."""
        if kept is ALL_CELLS:
            return self
        return self.changed(**{name: values[kept] for name, values in self.arrays().items()})

    def without(self, dropped: slice | Ints) -> Self:
        """The record of all cells but those at these positions."""
        return self.subset(np.delete(np.arange(len(self)), dropped))

    @staticmethod
    def joined[C: Cells](records: Sequence[C]) -> C:
        """The cells of records that have the same arrays, one record after another, with the first's measurement."""
        first = records[0]
        return first.changed(**{name: np.concatenate([vars(own)[name] for own in records]) for name in first.arrays()})

    def distinct(self) -> tuple[Self, Ints]:
        """One cell for each set of cells that agree in every field, and each cell's position among those."""
        arrays = list(self.arrays().values())
        order = np.lexsort(arrays)
        is_new = np.zeros(len(self), bool)
        is_new[:1] = True
        for values in arrays:
            ordered = values[order]
            is_new[1:] |= ordered[1:] != ordered[:-1]
        positions = np.empty(len(self), np.int64)
        positions[order] = np.cumsum(is_new) - 1
        return self.subset(order[is_new]), positions

    def changed(self, **new_fields: Any) -> Self:
        """As `dataclasses.replace`, in a fifth of its time, which every gene spends several times over."""
        assert new_fields.keys() <= vars(self).keys()
        record = object.__new__(type(self))
        vars(record).update(vars(self), **new_fields)
        vars(record).pop("totals", None)  # which was cached for the old fields
        return record


class NoiseFound(NamedTuple):
    """What the rest of the table says of one gene's noise, beyond what its `Cells` hold."""

    extrinsic_share: float = math.nan
    """The share of its variance beyond Poisson and size that factors and covariates explain. NaN if none was sought."""
    cautions: tuple[str, ...] = ()
    """Why no rate of it should be called identified, as the column `caution` has it."""
    doubt: float = 0.0
    """The log sd of the error that noisy scores leave in the variance that is put down to bursting."""


class Unit(NamedTuple):
    """One gene in one group of cells: what a row of `fit` describes."""

    gene: str
    group: str
    """Empty where the cells are not grouped."""
    cells: Cells
    cell_index: Ints
    """Each cell's row in `Dataset.cells`, ascending."""
    missing: float
    """The share of the group's cells that were left out for want of a count."""
    half_life: float | None
    """The mRNA's half-life in hours. NaN where the source of half-lives lacks the gene, None where none was given."""
    noise: NoiseFound = NoiseFound()

    def with_nascent(self, nascent: "Unit") -> "Unit":
        """This unit of mature counts with the same gene's nascent ones, in the cells that have both.

        What was found of the noise is the worse of the two layers'.
        """
        cell_index, own, other = np.intersect1d(self.cell_index, nascent.cell_index, True, return_indices=True)
        layer = nascent.cells.subset(other)
        cells = self.cells.subset(own).changed(nascent=layer.counts, nascent_exposures=layer.exposures)
        noise = NoiseFound(
            extrinsic_share=float(np.fmax(self.noise.extrinsic_share, nascent.noise.extrinsic_share)),
            cautions=tuple(dict.fromkeys(self.noise.cautions + nascent.noise.cautions)),
            doubt=max(self.noise.doubt, nascent.noise.doubt),
        )
        missing = self.missing + (1 - self.missing) * (len(self.cells) - len(cells)) / max(len(self.cells), 1)
        return self._replace(cells=cells, cell_index=cell_index, missing=missing, noise=noise)


@dataclass(frozen=True, kw_only=True)
class Block(ABC):
    """Some genes in every group, as a worker is sent them. Unit `g * len(groups) + k` is gene `g` in group `k`."""

    genes: list[str]
    groups: list[str]
    """`[""]` where the cells are not grouped."""
    half_lives: Floats | None
    """Per gene, in hours."""
    spike_ins: frozenset[str] = frozenset()
    """The names of the table's spike-ins, of which some may be among `genes`."""

    def __len__(self) -> int:
        """The number of units."""
        return len(self.genes) * len(self.groups)

    @abstractmethod
    def units_of(self, gene: int) -> list[Unit]:
        """The units of the gene at this position, one for each group. A cell whose count is missing is left out."""

    def unit(self, position: int) -> Unit:
        """The unit at this position."""
        gene, group = divmod(position, len(self.groups))
        return self.units_of(gene)[group]

    def by_gene(self) -> Iterator[list[Unit]]:
        """Each gene's units."""
        return map(self.units_of, range(len(self.genes)))


@dataclass(frozen=True, kw_only=True)
class FlatBlock(Block):
    """A block whose units' cells lie one after another: those of a unit are `starts[unit]:starts[unit + 1]`."""

    starts: Ints
    missing: Floats
    """Per unit: the share of the group's cells that were left out for want of a count."""
    cell_index: Ints
    """Per entry: the cell's row in `Dataset.cells`, ascending within a unit."""
    entries: Cells

    @classmethod
    def of(cls, block: Block, units: Sequence[Unit], no_cells: Cells | None = None) -> Self:
        """The block's genes with these as their units. If there may be none, give the record of `no_cells`."""
        records = [unit.cells for unit in units]
        return cls(
            genes=block.genes,
            groups=block.groups,
            half_lives=block.half_lives,
            spike_ins=block.spike_ins,
            starts=np.cumsum([0, *map(len, records)]),
            missing=np.array([unit.missing for unit in units]),
            cell_index=np.concatenate([np.zeros(0, np.int64), *(unit.cell_index for unit in units)]),
            entries=Cells.joined(records if no_cells is None else [no_cells, *records]).changed(is_spike_in=False),
        )

    def units_of(self, gene: int) -> list[Unit]:
        name = self.genes[gene]
        half_life = None if self.half_lives is None else self.half_lives[gene]
        units = []
        for position, group in enumerate(self.groups, gene * len(self.groups)):
            span = slice(self.starts[position], self.starts[position + 1])
            cells = self.entries.subset(span).changed(is_spike_in=name in self.spike_ins)
            units.append(Unit(name, group, cells, self.cell_index[span], self.missing[position], half_life))
        return units
