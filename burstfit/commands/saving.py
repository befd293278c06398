"""What a run keeps in `posterior.nc` besides its draws: the counts, and what ArviZ needs of a single gene."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from burstfit.arrays import Floats
from burstfit.commands.replicates import Replicates, draw_replicates
from burstfit.data.cells import Block, FlatBlock, Unit
from burstfit.likelihood.gene import Likelihood
from burstfit.messages import note
from burstfit.runs.batch import Batch, Variable

if TYPE_CHECKING:
    from burstfit.data.dataset import Dataset

MOST_SAVED_ENTRIES = 50_000_000
"""A run keeps its counts, and a single gene its pointwise log-likelihood, up to this many values."""
_SHARE_SAVED_OF_MORE = 0.1
"""A larger table's best expressed genes keep theirs, up to this share of that many values."""
_POINTWISE_VALUES = 5_000_000
_FEWEST_POINTWISE_DRAWS = 100
"""With many cells, leaving one out hardly moves the posterior, and this many draws are enough for `arviz.loo`."""
_FEW_GENES = 100
_DRAWS_FOR_MANY = 200


def saved_draws(draws: int, genes: int, for_many: int = _DRAWS_FOR_MANY) -> int:
    """How many draws of each gene to save: all for a few genes, and fewer for a transcriptome.

    The table is computed from all the draws either way.
    """
    return draws if genes <= _FEW_GENES else min(draws, for_many)


class Pointwise(NamedTuple):
    """What one model says of each cell, at the first of each chain's saved draws."""

    chains: int
    log_likelihood: Floats
    """Shape (cells, chains × draws)."""
    replicates: Replicates | None
    """None where simulating them would take too long."""


@dataclass(frozen=True)
class SaveOptions:
    """What a run keeps of its cells. By default, nothing."""

    counts: bool = False
    """Whether to keep the genes' per-cell records, from which figures are drawn."""
    only_genes: frozenset[str] | None = None
    """Where not all genes keep theirs, those that do."""
    cell_names: list[str] | None = None
    """Given for a single gene, whose pointwise log-likelihood is then kept."""
    pointwise_draws: int = 0
    """At how many draws, of all chains together."""

    @classmethod
    def counts_of(cls, dataset: "Dataset") -> Self:
        """The counts; or if they are too many, those of the best expressed genes."""
        if dataset.entries <= MOST_SAVED_ENTRIES:
            return cls(counts=True)
        genes = int(len(dataset.genes) * _SHARE_SAVED_OF_MORE * MOST_SAVED_ENTRIES / dataset.entries)
        return cls(counts=genes > 0, only_genes=frozenset(dataset.best_expressed(genes)))

    @classmethod
    def all_of(cls, dataset: "Dataset", draws: int) -> Self:
        """The counts, and a single gene's `Pointwise` at up to this many draws, if they are not too many."""
        if len(dataset.genes) > 1:
            return cls.counts_of(dataset)
        kept = min(draws, max(_POINTWISE_VALUES // max(dataset.entries, 1), _FEWEST_POINTWISE_DRAWS))
        if dataset.entries * kept > MOST_SAVED_ENTRIES:
            note("There are too many cells to save the pointwise log-likelihood and replicate counts for ArviZ.")
            return cls.counts_of(dataset)
        return cls(counts=True, cell_names=[str(name) for name in dataset.cells.index], pointwise_draws=kept)

    def as_saved(self, unit: Unit) -> Unit:
        """The unit, without its cells if its gene is not among those that keep them."""
        if self.only_genes is None or unit.gene in self.only_genes:
            return unit
        nothing = np.zeros(0, np.int64)
        return unit._replace(cells=unit.cells.subset(nothing), cell_index=nothing)

    def pointwise(self, name: str, likelihood: Likelihood, x: Floats, rng: np.random.Generator) -> dict[str, Pointwise]:
        """A model's entry in `Outcome.pointwise`, if one is kept, from its saved `x` (parameters, chains, draws)."""
        if self.cell_names is None:
            return {}
        parameters, chains, _ = x.shape
        kept = np.ascontiguousarray(x[:, :, : self.pointwise_draws // chains].reshape(parameters, -1))
        replicates = draw_replicates(likelihood.model, likelihood.cells, kept, rng)
        return {name: Pointwise(chains, likelihood.pointwise(kept), replicates)}


def group_dims(block: Block) -> tuple[str, ...]:
    """The dimension `group`, if the cells are grouped."""
    return () if block.groups == [""] else ("group",)


def add_counts(batch: Batch, block: FlatBlock) -> None:
    """Add the group `counts`: each unit's cells one after another along `entry`, and how many `cells` each has."""
    storage = block.entries.storage()
    for field, values in block.entries.arrays().items():
        batch.variables[f"counts/{storage[field].name}"] = Variable(("entry",), values.astype(storage[field].dtype))
    dims = ("gene", *group_dims(block))
    shape = (len(block.genes), len(block.groups))[: len(dims)]
    batch.variables["counts/cells"] = Variable(dims, np.diff(block.starts).reshape(shape))


def add_pointwise(
    batch: Batch, block: FlatBlock, by_unit: Sequence[Mapping[str, Pointwise]], cell_names: Sequence[str]
) -> None:
    """Add the groups for `arviz.loo` and the predictive plots.

    They cover the units that any model fitted, for the models that fitted them all. `by_unit` has each unit's values,
    by the name that their variable has in those groups.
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
            batch.variables.update(_model_variables(name, [own[name] for own in fitted]))
        if f"posterior_predictive/{name}" in batch.variables:  # ArviZ pairs replicates with observations by name.
            batch.variables[f"observed_data/{name}"] = batch.variables["observed_data/count"]


def _model_variables(name: str, units: Sequence[Pointwise]) -> dict[str, Variable]:
    """One model's log-likelihood and replicates over the cells of all these units, by their keys in a `Batch`."""

    def joined(by_unit: Sequence[NDArray[Any]], dtype: type[np.generic]) -> Variable:
        by_draw = np.ascontiguousarray(np.concatenate(by_unit, dtype=dtype).T)
        return Variable(("chain", "draw", "cell"), by_draw.reshape(units[0].chains, -1, by_draw.shape[1]))

    variables = {f"log_likelihood/{name}": joined([unit.log_likelihood for unit in units], np.float32)}
    replicates = [unit.replicates for unit in units if unit.replicates is not None]
    if len(replicates) == len(units):
        variables[f"posterior_predictive/{name}"] = joined([own.counts for own in replicates], np.int32)
        sites = [own.sites for own in replicates if own.sites is not None]
        if sites:
            variables["posterior_predictive/site"] = joined(sites, np.int8)
    return variables
