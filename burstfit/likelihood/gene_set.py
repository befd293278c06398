"""The log-likelihoods of many genes in one compiled call, for the hierarchical sampler.

That sampler needs every gene's likelihood several times in each sweep, at only a few draws. A call from Python for each
gene would cost more than the arithmetic, so the loop over the genes is compiled too.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.closed_forms import nb_kernel
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.recursion import log_pmf_kernel
from burstfit.models.base import Model
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH

_GRID_ARRAYS = ("sizes", "times", "starts", "counts", "sites", "weights", "rows")


class GeneSet:
    """The counts of several genes, ready for their likelihoods to be evaluated together.

    Args:
        model: One of `POOLED_MODELS`.
        grids: For each gene, a grid with one row, which sums the log probabilities of all its cells.
    """

    def __init__(self, model: Model, grids: Sequence[Grid]) -> None:
        self.model = model
        solver = _SOLVERS[model.name]
        self._compiled_loop = solver.compiled_loop
        self._joined = _JoinedGrids.of(grids)
        uses_jax = model.backend == "jax" and solver.has_jax_backend
        self._jax_grids = grids if uses_jax else None

    def log_likelihoods(self, x: Floats) -> Floats:
        """Each gene's log-likelihood, summed over its cells, at `WIDTH` draws of its own rates.

        Args:
            x: Log rates, (rates, WIDTH, columns). Column `g` belongs to gene `g`, and there may be spare columns.

        Returns:
            (WIDTH, columns), with 0 in the spare columns.
        """
        if self._jax_grids is None:
            return self._compiled_loop(x, self._joined, self.model.copies)
        log_likelihoods = np.zeros(x.shape[1:])
        for gene, grid in enumerate(self._jax_grids):
            log_likelihoods[:, gene] = self.model.log_pmf(x[:, :, gene], grid)[0]
        return log_likelihoods


class _JoinedGrids(NamedTuple):
    """Many genes' grids laid end to end, since compiled code takes a few long arrays far faster than a list."""

    grid: Grid
    """Each array is the concatenation of the genes' own. It means nothing until `_grid_of` cuts a gene out."""
    level_offsets: Ints
    """(genes + 1,): where each gene's levels begin, and at last their total."""
    entry_offsets: Ints
    """(genes + 1,): the same for the entries."""
    tolerances: Floats
    """(genes,): the tolerance of each gene's grid."""

    @classmethod
    def of(cls, grids: Sequence[Grid]) -> Self:
        """Join grids that have the same number of rows and the same floor."""
        arrays: dict[str, Any] = {}
        for name in _GRID_ARRAYS:
            arrays[name] = np.concatenate([getattr(grid, name) for grid in grids])
        return cls(
            grid=grids[0]._replace(**arrays),
            level_offsets=np.cumsum([0, *(len(grid.sizes) for grid in grids)]),
            entry_offsets=np.cumsum([0, *(len(grid.counts) for grid in grids)]),
            tolerances=np.array([grid.tolerance for grid in grids]),
        )


@kernel
def _grid_of(joined: _JoinedGrids, gene: int) -> Grid:
    """One gene's own grid, as views into the joined arrays."""
    levels = slice(joined.level_offsets[gene], joined.level_offsets[gene + 1])
    entries = slice(joined.entry_offsets[gene], joined.entry_offsets[gene + 1])
    # Each gene has one more start than it has levels.
    starts = slice(levels.start + gene, levels.stop + gene + 1)
    return Grid(
        sizes=joined.grid.sizes[levels],
        times=joined.grid.times[levels],
        starts=joined.grid.starts[starts],
        counts=joined.grid.counts[entries],
        sites=joined.grid.sites[entries],
        weights=joined.grid.weights[entries],
        rows=joined.grid.rows[entries],
        n_rows=joined.grid.n_rows,
        tolerance=joined.tolerances[gene],
        floor=joined.grid.floor,
    )


@part
def _read_column(x: Floats, gene: int, draws: Floats) -> None:
    """Copy one gene's column of `x` (rates, WIDTH, columns) into the contiguous `draws` (rates, WIDTH)."""
    for rate in range(len(x)):
        for lane in range(WIDTH):
            draws[rate, lane] = x[rate, lane, gene]


@part
def _write_column(log_likelihoods: Floats, gene: int, values: Floats) -> None:
    """Copy `values` (1, WIDTH) into one gene's column of `log_likelihoods` (WIDTH, columns)."""
    for lane in range(WIDTH):
        log_likelihoods[lane, gene] = values[0, lane]


# The two loops differ in one call. numba cannot keep on disk a loop that is handed its kernel as an argument.


@kernel
def _telegraph_loop(x: Floats, joined: _JoinedGrids, copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the telegraph model."""
    log_likelihoods = np.zeros(x.shape[1:])
    draws = np.empty((len(x), WIDTH))
    for gene in range(len(joined.tolerances)):
        _read_column(x, gene, draws)
        _write_column(log_likelihoods, gene, log_pmf_kernel(draws, _grid_of(joined, gene), copies))
    return log_likelihoods


@kernel
def _nb_loop(x: Floats, joined: _JoinedGrids, copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the negative binomial."""
    log_likelihoods = np.zeros(x.shape[1:])
    draws = np.empty((len(x), WIDTH))
    for gene in range(len(joined.tolerances)):
        _read_column(x, gene, draws)
        _write_column(log_likelihoods, gene, nb_kernel(draws, _grid_of(joined, gene), copies))
    return log_likelihoods


class _Solver(NamedTuple):
    """How one model's likelihood is evaluated for many genes."""

    compiled_loop: Callable[[Floats, _JoinedGrids, int], Floats]
    has_jax_backend: bool
    """Whether the JAX back end has a solver of its own for the model. If not, the compiled loop serves it too."""


_SOLVERS = {
    "telegraph": _Solver(_telegraph_loop, has_jax_backend=True),
    "nb": _Solver(_nb_loop, has_jax_backend=False),
}
POOLED_MODELS = tuple(_SOLVERS)
"""The names of the models that `hier` supports."""
