"""The models that NUTS can sample, each written again as a PyTensor graph so that it has a gradient.

`GRAPHS` is the one list of them. A graph must agree with its model's own `constrain` and `log_pmf`.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import pytensor.tensor as pt

from burstfit.errors import UsageError
from burstfit.inference.pymc.ops import Entries, Tensor
from burstfit.kinetics.telegraph.stack import Layout, Stack
from burstfit.messages import option
from burstfit.models.base import Model


class GraphData(NamedTuple):
    """What a graph needs to know of some genes."""

    arrays: Mapping[str, Any]
    """By name, the fields of a `Stack` among them. A graph can hold them as constants, or as `pm.Data`."""
    layout: Layout
    """What must be fixed when the telegraph's graph is compiled. The other models have no use for it."""


class ModelGraph(NamedTuple):
    """One model in PyTensor."""

    constrain: Callable[[Tensor], tuple[Tensor, Tensor | float]]
    """From one draw `z` (parameters,) to `x` (parameters,) and log |dx/dz|."""
    log_pmf: Callable[[Tensor, GraphData, int], Tensor]
    """From `x` (genes, parameters), the arrays as tensors and the number of copies to log P, (genes, entries)."""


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


def _telegraph_log_pmf(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """One PyTensor operation, which runs the compiled likelihood and its derivatives."""
    arrays = [data.arrays[name] for name in Stack._fields]
    return Entries(copies, data.layout).make_node(x, *arrays).outputs[0]


def _nb_constrain(z: Tensor) -> tuple[Tensor, float]:
    """From (log mean, log φ) to (log kon, log burst size), where φ = 1 / kon and mean = kon × burst size."""
    return pt.stack([-z[1], z[0] + z[1]]), 0.0


def _nb_log_pmf(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """The negative binomial with shape r = copies × kon and scale b = burst size × size factor:

    log P(n) = log Γ(n + r) - log Γ(r) - log n! + n log b - (n + r) log(1 + b).
    """
    counts = data.arrays["counts"]
    shape = pt.exp(x[:, 0, None]) * copies
    log_scale = x[:, 1, None] + _log_sizes(data)
    log_coefficients = pt.gammaln(counts + shape) - pt.gammaln(shape) - pt.gammaln(counts + 1.0)
    return log_coefficients + counts * log_scale - (counts + shape) * pt.softplus(log_scale)


def _poisson_constrain(z: Tensor) -> tuple[Tensor, float]:
    """Both `z` and `x` are the log of the mean."""
    return z, 0.0


def _poisson_log_pmf(x: Tensor, data: GraphData, copies: int) -> Tensor:
    """log P(n) = n log m - log n! - m, where m = mean × size factor. The mean is of all copies."""
    counts = data.arrays["counts"]
    log_mean = x[:, 0, None] + _log_sizes(data)
    return counts * log_mean - pt.gammaln(counts + 1.0) - pt.exp(log_mean)


def _log_sizes(data: GraphData) -> Tensor:
    """The log of each entry's size node, (genes, entries)."""
    return pt.take_along_axis(pt.log(data.arrays["sizes"]), data.arrays["levels"], axis=1)


GRAPHS = {
    "telegraph": ModelGraph(_telegraph_constrain, _telegraph_log_pmf),
    "nb": ModelGraph(_nb_constrain, _nb_log_pmf),
    "poisson": ModelGraph(_poisson_constrain, _poisson_log_pmf),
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
