"""PyTensor Ops for the telegraph's steady state: the positive recursion under numba, the tridiagonal solve under JAX.

An Op is a step in a PyTensor graph. Each one here takes log rates, (rows, 3): the logs of kon, burst size and koff.
Data follow, with counts among them. It has two outputs: the counts' log probabilities, in their shape, and each one's
gradient by its own row of log rates, along a last axis of 3. One solve gives both, so differentiating the graph costs
no second one.
"""

from collections.abc import Callable, Sequence
from typing import Any

import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType, disconnected_type, grad_not_implemented
from pytensor.graph import Apply, Op
from pytensor.link.jax.ops import JAXOp
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from burstfit.kinetics.telegraph.stack import Layout, Stack, width_for
from burstfit.kinetics.telegraph.tangent import ELEMENTWISE_FLOOR, elementwise, entries
from burstfit.simd.compiler import source_stamp

type Tensor = Any
"""A PyTensor variable. Its own annotations lose the operators."""

_N_RATES = 3


class _LogProbability(JAXOp):
    """What the two Ops share. A subclass supplies `kernel` for numba and `perform_jax` for JAX.

    Deriving from `JAXOp` registers `perform_jax` without importing JAX, whose settings PyTensor would change.
    """

    __props__: Any = ()
    __repr__ = Op.__str__
    counts_place: int
    """Which of the data are the counts."""

    def __init__(self) -> None:
        """Take none of `JAXOp`'s arguments, which describe a wrapped function."""

    def make_node(self, *inputs: Tensor) -> Apply:
        """Apply the Op to log rates and data."""
        log_rates, *data = map(pt.as_tensor, inputs)
        shape = data[self.counts_place].type.shape
        outputs = [pt.tensor(dtype="float64", shape=shape), pt.tensor(dtype="float64", shape=(*shape, _N_RATES))]
        return Apply(self, [log_rates.astype("float64"), *data], outputs)

    def infer_shape(self, node: Apply, shapes: Sequence[Any]) -> list[tuple[Any, ...]]:
        """The two outputs' shapes from the inputs', so that PyTensor need not run the Op to learn them."""
        shape = shapes[1 + self.counts_place]
        return [tuple(shape), (*shape, _N_RATES)]

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        """For each input, whether each output has a derivative by it. Only the log rates count."""
        _, *data = node.inputs
        return [[True, True], *([False, False] for _ in data)]

    def pullback(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor], cotangents: Sequence[Tensor]) -> list[Any]:
        """The chain rule: a cost's derivatives by each input, given `cotangents`, those by the two outputs."""
        log_rates, *data = inputs
        _, gradients = outputs
        by_values, by_gradients = cotangents
        if isinstance(by_gradients.type, DisconnectedType):
            by_log_rates = self._sum_by_rate_row(by_values[..., None] * gradients, inputs)
        else:
            by_log_rates = grad_not_implemented(self, 0, log_rates, "The telegraph has first derivatives only.")
        return [by_log_rates, *(disconnected_type() for _ in data)]

    def perform(self, node: Apply, inputs: Sequence[Any], outputs: Any) -> None:
        """Evaluate the Op from Python. Each of `outputs` is a list whose one item receives a result."""
        values, gradients = self.kernel()(*inputs)
        outputs[0][0] = values
        outputs[1][0] = gradients

    def kernel(self) -> Callable[..., Any]:
        """The Op as a function that numba can compile, from its inputs to its two outputs."""
        raise NotImplementedError

    def _sum_by_rate_row(self, per_value: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Add up derivatives, shaped like the gradients, over the counts that share a row of log rates."""
        raise NotImplementedError


class Entries(_LogProbability):
    """The log probability of each entry of each grid in a `Stack`.

    Its inputs are a row of log rates for each grid, and then the stack's fields.

    Args:
        copies: The gene's independent copies in a cell.
        layout: That of the stack. Only JAX reads it.
    """

    __props__ = ("copies", "layout")
    counts_place = Stack._fields.index("counts")

    def __init__(self, copies: int, layout: Layout) -> None:
        self.copies = copies
        self.layout = layout

    def kernel(self) -> Callable[..., Any]:
        """`tangent.entries` for this number of copies."""
        last_arguments = (self.copies,)

        def telegraph_entries(*inputs: Any) -> tuple[Any, Any]:
            """The log probabilities and their gradients, each in an array of its own."""
            jets = entries(*(inputs + last_arguments))
            return jets[:, :, 0].copy(), jets[:, :, 1:].copy()

        return telegraph_entries

    def perform_jax(self, *inputs: Any) -> tuple[Any, Any]:
        """The log probabilities and their gradients, from JAX arrays."""
        from burstfit.kinetics.telegraph import tridiagonal

        log_rates, *stack_fields = inputs
        return tridiagonal.entries(log_rates, Stack(*stack_fields), self.layout, self.copies)

    def _sum_by_rate_row(self, per_value: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Add up derivatives, (grids, entries, 3), over each grid's entries."""
        return per_value.sum(axis=1)


class Elementwise(_LogProbability):
    """The log probability of each of some counts, for one gene copy.

    Its inputs are the log rates, each count's row among them, the counts, none of them negative, and their maximum.
    """

    counts_place = 1

    def kernel(self) -> Callable[..., Any]:
        """`tangent.elementwise`, which has no use for the maximum."""

        def telegraph_elementwise(log_rates: Any, rate_rows: Any, counts: Any, max_count: Any) -> tuple[Any, Any]:
            """The log probabilities and their gradients, each in an array of its own."""
            jets = elementwise(log_rates, rate_rows, counts)
            return jets[:, 0].copy(), jets[:, 1:].copy()

        return telegraph_elementwise

    def perform_jax(self, *inputs: Any) -> tuple[Any, Any]:
        """The log probabilities and their gradients, from JAX arrays. The maximum must be known while JAX traces."""
        import jax

        from burstfit.kinetics.telegraph import tridiagonal

        log_rates, rate_rows, counts, max_count = inputs
        if isinstance(max_count, jax.core.Tracer):
            raise NotImplementedError(
                "Under JAX, the counts of a Telegraph must be constants, since they set the size of its arrays. "
                "Pass them as `observed`, and freeze any pm.Data with pymc.model.transform.freeze_dims_and_data."
            )
        return tridiagonal.elementwise(log_rates, rate_rows, counts, ELEMENTWISE_FLOOR, width_for(int(max_count)))

    def _sum_by_rate_row(self, per_value: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Add up derivatives, (counts, 3), over the counts that share a row of log rates."""
        log_rates, rate_rows, *_ = inputs
        return pt.zeros_like(log_rates)[rate_rows].inc(per_value)


@register_funcify_and_cache_key(_LogProbability)
def _for_numba(op: _LogProbability, **_: Any) -> tuple[Callable[..., Any], str]:
    """What PyTensor's numba back end needs of an Op: its compiled function, and the key under which to cache it.

    The key follows the kernels' source, since under an unchanged key PyTensor would go on running old machine code.
    """
    copies = getattr(op, "copies", "")
    key = f"{type(op).__name__}{copies}_{source_stamp(__name__)}"
    return numba_njit(op.kernel(), fastmath=False), key
