"""The models that NUTS can sample, each written again as a PyTensor graph so that it has a gradient.

`GRAPHS` is the one list of them. A graph must agree with its model's own `constrain` and `log_pmf`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from scipy.special import gammaln

from burstfit.errors import UsageError
from burstfit.inference.pymc.ops import Tensor, Totals
from burstfit.kinetics.telegraph.stack import Layout, Stack, bucket
from burstfit.messages import option
from burstfit.models.base import Model

_LEAST_DISTINCT_COUNTS = 16
"""The shortest list of distinct counts after padding, so that weakly expressed genes all have one shape."""


class GraphData(NamedTuple):
    """What a graph needs to know of some genes."""

    arrays: Mapping[str, Any]
    """By name. A graph can hold them as constants, or as `pm.Data` to be replaced by another gene's."""
    layout: Layout = Layout(0, False)
    """What must be fixed when the telegraph's graph is compiled. The other models have no use for it."""


class ModelGraph(NamedTuple):
    """One model in PyTensor."""

    constrain: Callable[[Tensor], tuple[Tensor, Tensor | float]]
    """From one draw `z` (parameters,) to `x` (parameters,) and log |dx/dz|."""
    pack: Callable[[Stack], GraphData]
    """From the genes' counts to the arrays that `log_likelihood` reads, each with the genes on its first axis."""
    log_likelihood: Callable[[Tensor, GraphData, int], Tensor]
    """From `x` (genes, parameters), the arrays as tensors and the number of copies to each gene's total, (genes,)."""


def _telegraph_constrain(z: Tensor) -> tuple[Tensor, Tensor]:
    """From (log mean, log φ, log koff) to (log kon, log burst size, log koff), where φ = koff / (kon (1 + kon + koff)).

    The mean of one copy is burst size / (1 / kon + 1 / koff), and rates are per mRNA lifetime.
    """
    koff = pt.exp(z[2])
    koff_over_phi = pt.exp(z[2] - z[1])
    # The positive root of kon² + (1 + koff) kon = koff / φ, in the form that does not cancel.
    kon = 2 * koff_over_phi / (1 + koff + pt.sqrt((1 + koff) ** 2 + 4 * koff_over_phi))
    x = pt.stack([pt.log(kon), z[0] + pt.log(1 / kon + 1 / koff), z[2]])
    log_jacobian = -pt.log1p(kon / (1 + kon + koff))
    return x, log_jacobian


def _telegraph_pack(stack: Stack) -> GraphData:
    """The whole stack, since the telegraph has no sufficient statistics."""
    return GraphData(stack._asdict(), stack.layout)


def _telegraph_log_likelihood(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """One PyTensor operation, which runs the compiled likelihood and its derivatives."""
    arrays = [data.arrays[name] for name in Stack._fields]
    return Totals(copies, data.layout).make_node(x, *arrays).outputs[0]


def _nb_constrain(z: Tensor) -> tuple[Tensor, float]:
    """From (log mean, log φ) to (log kon, log burst size), where φ = 1 / kon and mean = kon × burst size."""
    return pt.stack([-z[1], z[0] + z[1]]), 0.0


def _nb_log_likelihood(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """The negative binomial with shape r = copies × kon and scale b = burst size × size factor, summed over cells:

    log P(n) = log Γ(n + r) - log Γ(r) - log n! + n log b - (n + r) log(1 + b).
    """
    arrays = data.arrays
    log_scale, power_terms = _power_terms(x[:, -1:], arrays)
    shape = pt.exp(x[:, :1]) * copies
    gamma_terms = arrays["cells_by_count"] * (pt.gammaln(arrays["counts"] + shape) - pt.gammaln(shape))
    exponents = arrays["cells"] * shape + arrays["molecules"]
    return power_terms + gamma_terms.sum(axis=1) - (exponents * pt.softplus(log_scale)).sum(axis=1)


def _poisson_constrain(z: Tensor) -> tuple[Tensor, float]:
    """Both `z` and `x` are the log of the mean."""
    return z, 0.0


def _poisson_log_likelihood(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """log P(n) = n log m - log n! - m, summed over cells, where m = mean × size factor. The mean is of all copies."""
    log_mean, power_terms = _power_terms(x[:, -1:], data.arrays)
    return power_terms - (data.arrays["cells"] * pt.exp(log_mean)).sum(axis=1)


def _power_terms(log_parameter: Tensor, arrays: Mapping[str, Tensor]) -> tuple[Tensor, Tensor]:
    """What the Poisson and the negative binomial share, for a parameter (genes, 1) that scales with cell size.

    Returns log b = log(parameter × size factor), (genes, size nodes); and Σ (n log b - log n!) over cells, (genes,).
    """
    log_scaled = log_parameter + pt.log(arrays["sizes"])
    return log_scaled, (arrays["molecules"] * log_scaled).sum(axis=1) - arrays["log_factorials"]


def _sufficient_statistics(stack: Stack) -> GraphData:
    """All that the Poisson and the negative binomial need of each gene's counts n.

    - `sizes`, `cells` and `molecules`, (genes, size nodes): each node's size factor, its cells, and their Σ n.
    - `counts` and `cells_by_count`, (genes, distinct counts): each value of n and its cells, padded with zeros.
    - `log_factorials`, (genes,): Σ log n! over the cells.
    """
    nodes = stack.sizes.shape[1]
    distinct_counts, places = zip(*(np.unique(counts, return_inverse=True) for counts in stack.counts), strict=True)
    width = bucket(max(len(counts) for counts in distinct_counts), _LEAST_DISTINCT_COUNTS)
    arrays = {
        "sizes": stack.sizes,
        "cells": _sums_by_group(stack.levels, stack.weights, nodes),
        "molecules": _sums_by_group(stack.levels, stack.weights * stack.counts, nodes),
        "counts": np.array([np.pad(counts, (0, width - len(counts))) for counts in distinct_counts], float),
        "cells_by_count": _sums_by_group(np.array(places), stack.weights, width),
        "log_factorials": (stack.weights * gammaln(stack.counts + 1)).sum(axis=1),
    }
    return GraphData(arrays)


def _sums_by_group(groups: NDArray[Any], values: NDArray[Any], length: int) -> NDArray[Any]:
    """Each gene's sum of `values` in each group, (genes, length). `groups` and `values` are (genes, entries)."""
    genes = zip(groups, values, strict=True)
    return np.array([np.bincount(gene_groups, gene_values, length) for gene_groups, gene_values in genes])


GRAPHS = {
    "telegraph": ModelGraph(_telegraph_constrain, _telegraph_pack, _telegraph_log_likelihood),
    "nb": ModelGraph(_nb_constrain, _sufficient_statistics, _nb_log_likelihood),
    "poisson": ModelGraph(_poisson_constrain, _sufficient_statistics, _poisson_log_likelihood),
}
"""By the model's name."""


def graph_of(model: Model) -> ModelGraph:
    """The graph of `model`. Raises `UsageError` if it has none."""
    if model.name not in GRAPHS:
        raise UsageError(
            f"{option('sampler', 'nuts')} needs the likelihood's gradient, which only these models have: "
            f"{', '.join(GRAPHS)}. For {model.name}, use importance or tempering."
        )
    return GRAPHS[model.name]
