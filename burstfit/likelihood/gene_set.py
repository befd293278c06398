"""The log-likelihoods of many genes in one compiled call, for the hierarchical sampler.

That sampler needs every gene's likelihood several times in each sweep, at only a few draws. A call from Python for each
gene would cost more than the arithmetic, so the loop over the genes is compiled too.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
from numba.typed import List

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.closed_forms import nb_kernel
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.recursion import log_pmf_kernel
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.outliers import Outliers, mixture_total
from burstfit.likelihood.overcounting import Overcounting, overcounted_sums
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import WIDTH

_NO_INTS: Ints = np.zeros(0, np.int64)
_NO_FLOATS: Floats = np.zeros(0)


class GeneSet:
    """The counts of several genes, ready for their likelihoods to be evaluated together.

    Args:
        likelihoods: One for each gene, at the resolution that is to be used. All have one of `POOLED_MODELS`.
    """

    def __init__(self, likelihoods: Sequence[Likelihood]) -> None:
        self.model = likelihoods[0].model
        solver = _SOLVERS[self.model.name]
        self._compiled_loop = solver.compiled_loop
        self._genes = _list_of(_Gene.of(likelihoods[0]))
        for likelihood in likelihoods[1:]:
            _append(self._genes, _Gene.of(likelihood))
        uses_jax = self.model.backend == "jax" and solver.has_jax_backend
        self._jax_likelihoods = likelihoods if uses_jax else None

    def log_likelihoods(self, x: Floats) -> Floats:
        """Each gene's `Likelihood.log_likelihood`, at `WIDTH` draws of its own rates.

        Args:
            x: Log rates, (rates, WIDTH, columns). Column `g` belongs to gene `g`, and there may be spare columns.

        Returns:
            (WIDTH, columns), with 0 in the spare columns.
        """
        if self._jax_likelihoods is None:
            return self._compiled_loop(x, self._genes, self.model.copies)
        log_likelihoods = np.zeros(x.shape[1:])
        for gene, likelihood in enumerate(self._jax_likelihoods):
            log_likelihoods[:, gene] = likelihood.log_likelihood(x[:, :, gene])
        return log_likelihoods


class _Gene(NamedTuple):
    """A `Likelihood` as compiled code takes it. That needs one type for all genes, so empty arrays stand for None."""

    grid: Grid
    overcounting: Overcounting
    """Its `molecules` are what the model is asked for: `grid` itself, where each molecule is counted once."""
    outliers: Outliers

    @classmethod
    def of(cls, likelihood: Likelihood) -> Self:
        grid, overcounting = likelihood.measured
        counted_once = Overcounting(grid, _NO_INTS, _NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS)
        no_outliers = Outliers(_NO_INTS, _NO_FLOATS, _NO_FLOATS, _NO_FLOATS, _NO_INTS)
        return cls(grid, overcounting or counted_once, likelihood.outliers or no_outliers)


# The list is built by kernels, which are kept on disk. Its own methods would be compiled anew in every process.


@kernel
def _list_of(gene: _Gene) -> list[_Gene]:
    genes: list[_Gene] = List()
    genes.append(gene)
    return genes


@kernel
def _append(genes: list[_Gene], gene: _Gene) -> None:
    genes.append(gene)


@kernel
def _measured_total(sums: Floats, gene: _Gene) -> Floats:
    """The gene's log-likelihood, (WIDTH,), from the model's answer `sums` to `gene.overcounting.molecules`."""
    if len(gene.overcounting.chances):
        sums = overcounted_sums(sums, gene.grid, gene.overcounting)
    outliers = gene.outliers
    if len(outliers.shares):
        return mixture_total(sums, outliers.log_wide, outliers.shares, outliers.log_constants)
    return sums[0]


@part
def _read_column(x: Floats, column: int, draws: Floats) -> None:
    """Copy one gene's column of `x` (rates, WIDTH, columns) into the contiguous `draws` (rates, WIDTH)."""
    for rate in range(len(x)):
        for lane in range(WIDTH):
            draws[rate, lane] = x[rate, lane, column]


@part
def _write_column(log_likelihoods: Floats, column: int, values: Floats) -> None:
    """Copy `values` (WIDTH,) into one gene's column of `log_likelihoods` (WIDTH, columns)."""
    for lane in range(WIDTH):
        log_likelihoods[lane, column] = values[lane]


# The two loops differ in one call. numba cannot keep on disk a loop that is handed its kernel as an argument.


@kernel
def _telegraph_loop(x: Floats, genes: list[_Gene], copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the telegraph model."""
    log_likelihoods = np.zeros(x.shape[1:])
    draws = np.empty((len(x), WIDTH))
    for column, gene in enumerate(genes):
        _read_column(x, column, draws)
        sums = log_pmf_kernel(draws, gene.overcounting.molecules, copies)
        _write_column(log_likelihoods, column, _measured_total(sums, gene))
    return log_likelihoods


@kernel
def _nb_loop(x: Floats, genes: list[_Gene], copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the negative binomial."""
    log_likelihoods = np.zeros(x.shape[1:])
    draws = np.empty((len(x), WIDTH))
    for column, gene in enumerate(genes):
        _read_column(x, column, draws)
        sums = nb_kernel(draws, gene.overcounting.molecules, copies)
        _write_column(log_likelihoods, column, _measured_total(sums, gene))
    return log_likelihoods


class _Solver(NamedTuple):
    """How one model's likelihood is evaluated for many genes."""

    compiled_loop: Callable[[Floats, list[_Gene], int], Floats]
    has_jax_backend: bool
    """Whether the JAX back end has a solver of its own for the model. If not, the compiled loop serves it too."""


_SOLVERS = {
    "telegraph": _Solver(_telegraph_loop, has_jax_backend=True),
    "nb": _Solver(_nb_loop, has_jax_backend=False),
}
POOLED_MODELS = tuple(_SOLVERS)
"""The names of the models that `hier` supports."""
