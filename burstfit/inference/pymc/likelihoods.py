"""Each model's total log-likelihood as a PyTensor graph, on either back end."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from scipy.special import gammaln

from burstfit.errors import UsageError
from burstfit.inference.pymc.ops import Tensor, Totals
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.kinetics.telegraph.stack import Layout, Stack, bucket
from burstfit.models.base import Model


class Packed(NamedTuple):
    """Grids as named arrays, whose first axis is the genes'. A graph can hold them as constants or as `pm.Data`."""

    arrays: Mapping[str, Any]
    layout: Layout = Layout(0, False)


def log_likelihood(model: Model, x: Tensor, grids: Sequence[Grid]) -> Tensor:
    """Each gene's total, (genes,), for `x` (genes, parameters) and each gene's `Likelihood.grid`."""
    return packed_log_likelihood(model, x, pack(model, grids))


def pack(model: Model, grids: Sequence[Grid]) -> Packed:
    if any(np.any(grid.times != STEADY) for grid in grids):
        raise UsageError("A time course has no gradient, which NUTS needs. Use --sampler importance or tempering.")
    stack = Stack.of(grids)
    if model.name != "telegraph":
        return Packed(_statistics(stack))
    return Packed(stack._asdict(), stack.layout)


def packed_log_likelihood(model: Model, x: Tensor, packed: Packed) -> Tensor:
    """As `log_likelihood`. The arrays may have been replaced by variables."""
    data = {name: pt.as_tensor(values) for name, values in packed.arrays.items()}
    if model.name == "telegraph":
        return Totals(model.copies, packed.layout).make_node(x, *(data[name] for name in Stack._fields)).outputs[0]
    log_scale = x[:, -1:] + pt.log(data["sizes"])
    shared = (data["molecules"] * log_scale).sum(axis=1) - data["log_factorials"]
    if model.name == "poisson":
        return shared - (data["cells"] * pt.exp(log_scale)).sum(axis=1)
    shape = pt.exp(x[:, :1]) * model.copies
    coefficients = data["repeats"] * (pt.gammaln(data["counts"] + shape) - pt.gammaln(shape))
    exponents = data["cells"] * shape + data["molecules"]
    return shared + coefficients.sum(axis=1) - (exponents * pt.softplus(log_scale)).sum(axis=1)


def _statistics(stack: Stack) -> dict[str, NDArray[Any]]:
    """All that the Poisson and the negative binomial need: sums over each level, and over each distinct count."""
    distinct = [np.unique(counts, return_inverse=True) for counts in stack.counts]
    columns, levels = bucket(max(len(values) for values, _ in distinct), 16), stack.sizes.shape[1]

    def sums(places: Any, values: NDArray[Any], length: int) -> NDArray[Any]:
        return np.array([np.bincount(*pair, length) for pair in zip(places, values, strict=True)])

    return {
        "sizes": stack.sizes,
        "cells": sums(stack.levels, stack.weights, levels),
        "molecules": sums(stack.levels, stack.weights * stack.counts, levels),
        "counts": np.array([np.pad(values, (0, columns - len(values))) for values, _ in distinct], float),
        "repeats": sums([places for _, places in distinct], stack.weights, columns),
        "log_factorials": (stack.weights * gammaln(stack.counts + 1)).sum(axis=1),
    }
