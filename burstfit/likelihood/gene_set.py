"""The log-likelihoods of many genes in one compiled call, for the hierarchical sampler.

That sampler needs every gene's likelihood several times in each sweep, at only a few draws. A call from Python for each
gene would cost more than the arithmetic, so the loop over the genes is compiled too.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numba import types
from numba.typed import List

from burstfit.arrays import Floats, Ints
from burstfit.kinetics.closed_forms import nb_kernel
from burstfit.kinetics.grid import Grid
from burstfit.kinetics.telegraph.recursion import log_pmf_kernel
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.outliers import Outliers, mixture_total
from burstfit.likelihood.overcounting import Overcounting, overcounted_sums
from burstfit.simd.compiler import kernel, part
from burstfit.simd.lanes import intrinsic

_NO_INTS: Ints = np.zeros(0, np.int64)
_NO_FLOATS: Floats = np.zeros(0)


class GeneSet:
    """The counts of several genes, ready for their likelihoods to be evaluated together.

    Args:
        likelihoods: One for each gene, at the resolution that is to be used. All have one of `POOLED_MODELS`. Genes
            that are given the very same object are evaluated in one call of the solver, which is much quicker.
    """

    def __init__(self, likelihoods: Sequence[Likelihood]) -> None:
        self.model = likelihoods[0].model
        solver = _SOLVERS[self.model.name]
        self._compiled_loop = solver.compiled_loop
        self._owners = [_Gene.of(likelihood, columns) for likelihood, columns in distinct(likelihoods)]
        """These keep alive the arrays that `_genes` only borrows."""
        self._genes = _list_of(self._owners[0])
        for gene in self._owners[1:]:
            _append(self._genes, gene)
        uses_jax = self.model.backend == "jax" and solver.has_jax_backend
        self._jax_likelihoods = likelihoods if uses_jax else None

    def log_likelihoods(self, x: Floats) -> Floats:
        """Each gene's `Likelihood.log_likelihood`, at draws of its own rates.

        Args:
            x: Log rates, (rates, draws, columns), where the draws are a multiple of `WIDTH`. Column `g` belongs to
                gene `g`, and there may be spare columns.

        Returns:
            (draws, columns), with 0 in the spare columns.
        """
        if self._jax_likelihoods is None:
            return self._compiled_loop(x, self._genes, self.model.copies)
        log_likelihoods = np.zeros(x.shape[1:])
        for gene, likelihood in enumerate(self._jax_likelihoods):
            log_likelihoods[:, gene] = likelihood.log_likelihood(x[:, :, gene])
        return log_likelihoods


def distinct(likelihoods: Sequence[Likelihood]) -> list[tuple[Likelihood, Ints]]:
    """Each different object among the likelihoods, with the positions at which it stands."""
    positions: dict[Likelihood, list[int]] = {}
    for position, likelihood in enumerate(likelihoods):
        positions.setdefault(likelihood, []).append(position)
    return [(likelihood, np.array(own)) for likelihood, own in positions.items()]


class _Gene(NamedTuple):
    """A `Likelihood` as compiled code takes it. That needs one type for all genes, so empty arrays stand for None."""

    grid: Grid
    overcounting: Overcounting
    """Its `molecules` are what the model is asked for: `grid` itself, where each molecule is counted once."""
    outliers: Outliers
    columns: Ints
    """Those of the genes that have this likelihood."""

    @classmethod
    def of(cls, likelihood: Likelihood, columns: Ints) -> Self:
        grid, overcounting = likelihood.measured
        counted_once = Overcounting(grid, _NO_INTS, _NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS)
        no_outliers = Outliers(_NO_INTS, _NO_FLOATS, _NO_FLOATS, _NO_FLOATS, _NO_INTS)
        return cls(grid, overcounting or counted_once, likelihood.outliers or no_outliers, columns)


def _without_owners(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    """Emit the code for a copy of `value`, of the numba type `kind`, in which no array refers to its memory's owner."""
    if isinstance(kind, types.Array):
        array = context.make_array(kind)(context, builder, value)
        array.meminfo = array.meminfo.type(None)
        return array._getvalue()
    if isinstance(kind, types.NamedTuple):
        for place, field_kind in enumerate(kind.types):
            field = _without_owners(context, builder, field_kind, builder.extract_value(value, place))
            value = builder.insert_value(value, field, place)
    return value


@intrinsic
def _borrowed(_: Any, gene: Any) -> Any:
    """`_borrowed(gene)`: the gene, with arrays whose references are not counted. Something else must keep them alive.

    Counting them at every call would take several times as long as a faint gene's arithmetic.
    """
    return gene(gene), lambda context, builder, _, arguments: _without_owners(context, builder, gene, *arguments)


# The list is built by kernels, which are kept on disk. Its own methods would be compiled anew in every process.


@kernel
def _list_of(gene: _Gene) -> list[_Gene]:
    genes: list[_Gene] = List()
    genes.append(_borrowed(gene))
    return genes


@kernel
def _append(genes: list[_Gene], gene: _Gene) -> None:
    genes.append(_borrowed(gene))


@kernel
def _measured_total(sums: Floats, gene: _Gene) -> Floats:
    """The gene's log-likelihood, (draws,), from the model's answer `sums` to `gene.overcounting.molecules`."""
    if len(gene.overcounting.chances):
        sums = overcounted_sums(sums, gene.grid, gene.overcounting)
    outliers = gene.outliers
    if len(outliers.shares):
        return mixture_total(sums, outliers.log_wide, outliers.shares, outliers.log_constants)
    return sums[0]


@kernel
def _read_columns(x: Floats, columns: Ints) -> Floats:
    """The draws in these columns of `x` (rates, draws, columns), one column after another: (rates, their number)."""
    rates, draws, _ = x.shape
    gathered = np.empty((rates, len(columns) * draws))
    for place in range(len(columns)):
        for rate in range(rates):
            for draw in range(draws):
                gathered[rate, place * draws + draw] = x[rate, draw, columns[place]]
    return gathered


@part
def _write_columns(log_likelihoods: Floats, columns: Ints, values: Floats) -> None:
    """Copy `values`, in the order of `_read_columns`, into these columns of `log_likelihoods` (draws, columns)."""
    draws = len(log_likelihoods)
    for place in range(len(columns)):
        for draw in range(draws):
            log_likelihoods[draw, columns[place]] = values[place * draws + draw]


# The two loops differ in one call. numba cannot keep on disk a loop that is handed its kernel as an argument.


@kernel
def _telegraph_loop(x: Floats, genes: list[_Gene], copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the telegraph model."""
    log_likelihoods = np.zeros(x.shape[1:])
    for gene in genes:
        sums = log_pmf_kernel(_read_columns(x, gene.columns), gene.overcounting.molecules, copies)
        _write_columns(log_likelihoods, gene.columns, _measured_total(sums, gene))
    return log_likelihoods


@kernel
def _nb_loop(x: Floats, genes: list[_Gene], copies: int) -> Floats:
    """`GeneSet.log_likelihoods` for the negative binomial."""
    log_likelihoods = np.zeros(x.shape[1:])
    for gene in genes:
        sums = nb_kernel(_read_columns(x, gene.columns), gene.overcounting.molecules, copies)
        _write_columns(log_likelihoods, gene.columns, _measured_total(sums, gene))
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
