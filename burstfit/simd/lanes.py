"""`Lanes`: sixteen doubles that compiled code treats as one number.

Kernels put one parameter draw in each lane. The type maps to an LLVM vector, so it becomes vector instructions on any
processor, with no reliance on loop vectorisation. `+ - * /` mix lanes and plain numbers; `< <= > >=` give lanes of
1.0 and 0.0. Nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from burstfit.arrays import Floats

WIDTH = 16

type Lanes = Any
"""For annotations: such a value exists only inside compiled code."""

intrinsic: Callable[[Any], Callable[..., Lanes]] = extending.intrinsic
"""Callers do not pass the first argument, which numba's own annotations overlook."""

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_EXPONENT_BIAS = 2.0**52 + 1023


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def padded(draws: Floats) -> Floats:
    """A contiguous (rows, draws) array with its last column repeated up to a multiple of `WIDTH`."""
    extra = -draws.shape[1] % WIDTH
    return np.ascontiguousarray(np.hstack((draws, draws[:, -1:].repeat(extra, 1))) if extra else draws, np.float64)


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    if numba_type == _lanes:
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    first = builder.insert_element(_DOUBLES(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pairs = zip(arguments, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, value, kind) for value, kind in pairs))

    return lower


def _define_operator(function: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda left, right: _lanes if _lanes in (left, right) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(_lowering(emit))


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), _DOUBLES(1.0), _DOUBLES(0.0))


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define_operator(getattr(operator, _name), getattr(ir.IRBuilder, _instruction))
    _define_operator(getattr(operator, "i" + _name), getattr(ir.IRBuilder, _instruction))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
    _define_operator(getattr(operator, _name), _comparison(_symbol))


def _llvm(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(values))
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f64"), values)


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    """The same number in every lane."""
    return _lanes(x), _lowering(lambda builder, x: x)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c."""
    return _lanes(a, b, c), _lowering(lambda builder, *values: _llvm(builder, "fmuladd", *values))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    return _lanes(x), _lowering(lambda builder, x: _llvm(builder, "sqrt", x))


@intrinsic
def absolute(typing: Any, x: Any) -> Any:
    return _lanes(x), _lowering(lambda builder, x: _llvm(builder, "fabs", x))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger; `b` where either is NaN."""
    return _lanes(a, b), _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """The smaller; `b` where either is NaN."""
    return _lanes(a, b), _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    def emit(builder: Any, condition: Any, a: Any, b: Any) -> Any:
        return builder.select(builder.fcmp_unordered("!=", condition, _DOUBLES(0.0)), a, b)

    return _lanes(condition, a, b), _lowering(emit)


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    def emit(builder: Any, condition: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_unordered("!=", condition, _DOUBLES(0.0)), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(condition), _lowering(emit)


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        values = [builder.extract_element(x, ir.IntType(32)(lane)) for lane in range(WIDTH)]
        while len(values) > 1:
            half = len(values) // 2
            values = [builder.fadd(a, b) for a, b in zip(values[:half], values[half:], strict=True)]
        return values[0]

    return types.float64(x), _lowering(emit)


@intrinsic
def exponent(typing: Any, x: Any) -> Any:
    """floor(log2 x) for positive x, and -1023 for 0."""

    def emit(builder: Any, x: Any) -> Any:
        field = builder.lshr(builder.bitcast(x, _BITS), _BITS(52))
        return builder.fsub(builder.bitcast(builder.or_(field, _BITS(0x433 << 52)), _DOUBLES), _DOUBLES(_EXPONENT_BIAS))

    return _lanes(x), _lowering(emit)


@intrinsic
def power_of_two(typing: Any, power: Any) -> Any:
    """2 to a whole power from -1022 to 1023, and 0 for -1023."""

    def emit(builder: Any, power: Any) -> Any:
        field = builder.bitcast(builder.fadd(power, _DOUBLES(_EXPONENT_BIAS)), _BITS)
        return builder.bitcast(builder.shl(field, _BITS(52)), _DOUBLES)

    return _lanes(power), _lowering(emit)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    if kind.layout != "C" or kind.dtype != types.float64:
        raise TypeError(f"lanes need a C-contiguous array of doubles, not {kind}")
    array = context.make_array(kind)(context, builder, arguments[0])
    row, column = (context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.add(builder.mul(row, cgutils.unpack_tuple(builder, array.shape)[-1]), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _DOUBLES.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`array[row, column : column + WIDTH]`. A one-dimensional array is row 0."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=8, typ=_DOUBLES)

    return _lanes(array, row, column), lower


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, x: Any) -> Any:
    """The reverse of `load`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = _as_lanes(context, builder, arguments[3], signature.args[3])
        builder.store(value, _address(context, builder, signature, arguments), align=8)
        return context.get_dummy_value()

    return types.none(array, row, column, x), lower
