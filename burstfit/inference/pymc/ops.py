"""PyTensor Ops for the telegraph: the positive recursion under numba, the tridiagonal solve under JAX.

Each takes log rates (rows, 3), the logs of kon, burst size and koff, and gives log probabilities with their gradients.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.jax.ops import JAXOp
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from burstfit.kinetics.telegraph.stack import Layout, Stack, width_for
from burstfit.kinetics.telegraph.tangent import LOWEST, elementwise, totals
from burstfit.simd.compiler import source_stamp

type Tensor = Any
"""A PyTensor variable. Its own annotations lose the operators."""


class _LogProbability(JAXOp):
    """Deriving from `JAXOp` registers `perform_jax` without importing JAX, whose settings PyTensor would change."""

    __props__: Any = ()
    __repr__ = Op.__str__

    def __init__(self) -> None:
        pass

    def make_node(self, *inputs: Tensor) -> Apply:
        log_rates, *data = map(pt.as_tensor, inputs)
        length = data[0].type.shape[0]
        outputs = [pt.dvector(shape=(length,)), pt.dmatrix(shape=(length, 3))]
        return Apply(self, [log_rates.astype("float64"), *data], outputs)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[tuple[Any, ...]]:
        length = shapes[1][0]
        return [(length,), (length, 3)]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [[place == 0] * 2 for place in range(len(node.inputs))]

    def pullback(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list[Any]:
        if isinstance(cotangents[1].type, DisconnectedType):
            by_rates = self._collect(cotangents[0][:, None] * outputs[1], inputs)
        else:
            by_rates = grad_not_implemented(self, 0, inputs[0], "The telegraph has first derivatives only.")
        return [by_rates, *(disconnected_type() for _ in inputs[1:])]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        outputs[0][0], outputs[1][0] = self.kernel()(*inputs)

    def kernel(self) -> Callable[..., Any]:
        """The Op as a function that numba can compile."""
        raise NotImplementedError

    def _collect(self, by_output: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        return by_output


class Totals(_LogProbability):
    """Inputs: a row of log rates for each grid, then the fields of their `Stack`. Only JAX reads `layout`."""

    __props__ = ("copies", "layout")

    def __init__(self, copies: int, layout: Layout) -> None:
        self.copies, self.layout = copies, layout

    def kernel(self) -> Callable[..., Any]:
        copies = (self.copies,)

        def telegraph_totals(*inputs: Any) -> tuple[Any, Any]:
            jets = totals(*(inputs + copies))
            return jets[:, 0].copy(), jets[:, 1:].copy()

        return telegraph_totals

    def perform_jax(self, *inputs: Any) -> tuple[Any, Any]:
        from burstfit.kinetics.telegraph import tridiagonal

        return tridiagonal.totals(inputs[0], Stack._make(inputs[1:]), self.layout, self.copies)


class Elementwise(_LogProbability):
    """Inputs: the distinct log rates, each count's row among them, the counts (none negative), and their maximum."""

    def kernel(self) -> Callable[..., Any]:
        def telegraph_elementwise(log_rates: Any, which: Any, counts: Any, top: Any) -> tuple[Any, Any]:
            jets = elementwise(log_rates, which, counts)
            return jets[:, 0].copy(), jets[:, 1:].copy()

        return telegraph_elementwise

    def perform_jax(self, *inputs: Any) -> tuple[Any, Any]:
        import jax

        from burstfit.kinetics.telegraph import tridiagonal

        log_rates, which, counts, top = inputs
        if isinstance(top, jax.core.Tracer):
            raise NotImplementedError(
                "Under JAX, the counts of a Telegraph must be constants, since they set the size of its arrays. "
                "Pass them as `observed`, and freeze any pm.Data with pymc.model.transform.freeze_dims_and_data."
            )
        return tridiagonal.elementwise(log_rates, which, counts, LOWEST, width_for(int(top)))

    def _collect(self, by_output: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        return pt.zeros_like(inputs[0])[inputs[1]].inc(by_output)


@register_funcify_and_cache_key(_LogProbability)
def _for_numba(op: _LogProbability, **_: Any) -> tuple[Callable[..., Any], str]:
    # Under an unchanged key PyTensor would go on running old machine code.
    key = f"{type(op).__name__}{getattr(op, 'copies', '')}_{source_stamp(__name__)}"
    return numba_njit(op.kernel(), fastmath=False), key
