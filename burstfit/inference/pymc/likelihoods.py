"""Genes' log-likelihoods as a PyTensor graph, for any model in `graphs` and on either back end.

The graph takes the steps of `Likelihood`, from the same arrays: the model's log probabilities, any overcounting, the
grid's sums, and any outliers. Every array has the genes on its first axis, and is padded to one of a few lengths.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray

from burstfit.errors import UsageError
from burstfit.inference.pymc.graphs import GraphData, graph_of
from burstfit.inference.pymc.ops import Tensor
from burstfit.kinetics.grid import STEADY
from burstfit.kinetics.telegraph.stack import Stack, bucket
from burstfit.likelihood.gene import Likelihood
from burstfit.likelihood.measured import MeasuredGrid
from burstfit.likelihood.outliers import Outliers
from burstfit.messages import option
from burstfit.models.base import Model

type _Arrays = dict[str, NDArray[Any]]

_LEAST_LENGTH = 8
_NEVER = -1e30
"""A log probability for padding. Unlike -inf, it leaves the gradient finite."""


def log_likelihood(x: Tensor, likelihoods: Sequence[Likelihood]) -> Tensor:
    """Each gene's `Likelihood.log_likelihood`, (genes,). The counts are constants of the graph.

    Within a `pymc.Model`, `pm.Potential("counts", log_likelihood(x, likelihoods).sum())` conditions on all the genes.

    Args:
        x: Each gene's log parameters, (genes, parameters).
        likelihoods: One for each gene, as `pack` takes them. The model's prior plays no part.
    """
    return packed_log_likelihood(likelihoods[0].model, x, pack(likelihoods))


def steps_of(likelihood: Likelihood) -> tuple[bool, bool]:
    """Whether the gene's graph has the step for overcounting, and whether it has that for outliers."""
    return likelihood.measured.overcounting is not None, likelihood.outliers is not None


def pack(likelihoods: Sequence[Likelihood]) -> GraphData:
    """The arrays that the graph reads, for genes of one model that agree in `steps_of`. Refuses a time course."""
    measured = [likelihood.measured for likelihood in likelihoods]
    if any(np.any(own.grid.times != STEADY) for own in measured):
        raise UsageError(
            f"A time course has no gradient, which NUTS needs. Use {option('sampler', 'importance')} or "
            f"{option('sampler', 'tempering')}."
        )
    graph_of(likelihoods[0].model)
    stack = Stack.of([own.grid if own.overcounting is None else own.overcounting.molecules for own in measured])
    is_overcounted, _ = steps_of(likelihoods[0])
    arrays = stack._asdict()
    # Without overcounting, the entries that are summed are the stack's own.
    least_entries = _LEAST_LENGTH if is_overcounted else stack.counts.shape[1]
    arrays["entry_weights"] = _stacked([own.grid.weights for own in measured], least=least_entries)
    arrays["entry_rows"] = _stacked([own.grid.rows for own in measured], least=least_entries)
    if is_overcounted:
        terms = [_overcounting_terms(own) for own in measured]
        arrays |= {name: _stacked([own[name] for own in terms]) for name in terms[0]}
        constants = [own.overcounting.constants[own.grid.counts] for own in measured if own.overcounting is not None]
        arrays["constants"] = _stacked(constants, fill=1.0)
    outliers = [likelihood.outliers for likelihood in likelihoods if likelihood.outliers is not None]
    if outliers:
        arrays |= _outlier_arrays(outliers)
    return GraphData(arrays, stack.layout)


def packed_log_likelihood(model: Model, x: Tensor, data: GraphData) -> Tensor:
    """Each gene's log-likelihood, (genes,), at its log parameters `x` (genes, parameters).

    `data` is what `pack` gave for this model. Its arrays may have been replaced by `pm.Data`; others are ignored.
    """
    arrays = {name: pt.as_tensor(values) for name, values in data.arrays.items()}
    log_pmf = graph_of(model).log_pmf(x, data._replace(arrays=arrays), model.copies)
    is_possible = log_pmf[:, 0] > -math.inf  # rates that cannot be solved give -inf in every entry
    log_pmf = pt.switch(is_possible[:, None], log_pmf, 0.0)
    if "term_chances" in arrays:
        terms = arrays["term_chances"] * pt.take_along_axis(pt.exp(log_pmf), arrays["term_molecules"], axis=1)
        log_pmf = pt.log(_sums_by_group(terms, arrays["term_entries"], arrays["constants"]) + arrays["constants"])
    weighted = arrays["entry_weights"] * log_pmf
    if "log_wide" in arrays:
        totals = _mixture_total(_sums_by_group(weighted, arrays["entry_rows"], arrays["log_wide"]), arrays)
    else:
        totals = weighted.sum(axis=1)
    return pt.switch(is_possible, totals, -math.inf)


def _overcounting_terms(measured: MeasuredGrid) -> _Arrays:
    """Every term P(n | m) P(m) of the overcounting sums: its entry n, the model's entry m, and its chance P(n | m)."""
    assert measured.overcounting is not None
    molecules, zero_rows, fewest, offsets, chances, _ = measured.overcounting
    counts = measured.grid.counts
    lengths = np.diff(offsets)[counts]
    entries = np.repeat(np.arange(len(counts)), lengths)
    places = np.arange(len(entries)) - (np.cumsum(lengths) - lengths)[entries]  # from 0, within each sum
    entry_of_row = np.argsort(molecules.rows)
    return {
        "term_entries": entries,
        "term_molecules": entry_of_row[(zero_rows + fewest[counts])[entries] + places],
        "term_chances": chances[offsets[counts][entries] + places],
    }


def _outlier_arrays(outliers: Sequence[Outliers]) -> _Arrays:
    """The genes' `Outliers`. `log_wide` and `is_suspect` have a place for each row of the grid, row 0 included."""
    return {
        "log_wide": _stacked([np.append(0.0, own.log_wide) for own in outliers]),
        "is_suspect": _stacked([np.append(0.0, np.ones(len(own.suspects))) for own in outliers]),
        "shares": _stacked([own.shares for own in outliers], fill=0.5, least=1),
        "log_constants": _stacked([own.log_constants for own in outliers], fill=_NEVER, least=1),
    }


def _mixture_total(sums: Tensor, arrays: Mapping[str, Tensor]) -> Tensor:
    """`outliers.mixture_total`, (genes,), from the grids' sums (genes, rows)."""
    shares = arrays["shares"][:, :, None]
    mixed = pt.logaddexp(pt.log1p(-shares) + sums[:, None], pt.log(shares) + arrays["log_wide"][:, None])
    by_share = (arrays["is_suspect"][:, None] * mixed).sum(axis=2) + arrays["log_constants"]
    return sums[:, 0] + pt.logsumexp(by_share, axis=1)


def _sums_by_group(values: Tensor, groups: Tensor, like: Tensor) -> Tensor:
    """Each gene's sum of `values` in each of its `groups`, both (genes, items), in an array of the shape of `like`."""
    places = groups + like.shape[1] * pt.arange(like.shape[0])[:, None]
    return pt.zeros_like(like).ravel()[places.ravel()].inc(values.ravel()).reshape(like.shape)


def _stacked(rows: Sequence[NDArray[Any]], fill: float = 0, least: int = _LEAST_LENGTH) -> NDArray[Any]:
    """The genes' arrays as the rows of one, each filled up at its end to a length of at least `least`."""
    length = bucket(max(len(row) for row in rows), least)
    return np.array([np.pad(row, (0, length - len(row)), constant_values=fill) for row in rows])
