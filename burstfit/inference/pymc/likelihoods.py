"""Genes' total log-likelihoods as a PyTensor graph, for any model in `graphs` and on either back end."""

from collections.abc import Sequence

import numpy as np
import pytensor.tensor as pt

from burstfit.errors import UsageError
from burstfit.inference.pymc.graphs import GraphData, graph_of
from burstfit.inference.pymc.ops import Tensor
from burstfit.kinetics.grid import STEADY, Grid
from burstfit.kinetics.telegraph.stack import Stack
from burstfit.messages import option
from burstfit.models.base import Model


def log_likelihood(model: Model, x: Tensor, grids: Sequence[Grid]) -> Tensor:
    """Each gene's log-likelihood, summed over its cells, (genes,). The counts are constants of the graph.

    Within a `pymc.Model`, `pm.Potential("counts", log_likelihood(model, x, grids).sum())` conditions on all the genes.

    Args:
        model: The model of every gene. Its prior plays no part.
        x: Each gene's log parameters, (genes, parameters).
        grids: Each gene's counts, as its `Likelihood.grid`.
    """
    return packed_log_likelihood(model, x, pack(model, grids))


def pack(model: Model, grids: Sequence[Grid]) -> GraphData:
    """The arrays that the graph of `model` reads, from each gene's `Likelihood.grid`. Refuses a time course."""
    if any(np.any(grid.times != STEADY) for grid in grids):
        raise UsageError(
            f"A time course has no gradient, which NUTS needs. Use {option('sampler', 'importance')} or "
            f"{option('sampler', 'tempering')}."
        )
    return graph_of(model).pack(Stack.of(grids))


def packed_log_likelihood(model: Model, x: Tensor, data: GraphData) -> Tensor:
    """Each gene's log-likelihood, (genes,), at its log parameters `x` (genes, parameters).

    `data` is what `pack` gave for this model. Its arrays may have been replaced by `pm.Data`; others are ignored.
    """
    tensors = {name: pt.as_tensor(values) for name, values in data.arrays.items()}
    return graph_of(model).log_likelihood(x, data._replace(arrays=tensors), model.copies)
