"""`Lanes`: sixteen doubles that compiled code treats as one number.

A kernel puts one parameter draw in each lane, and is then written as if for a single draw. The type maps to an LLVM
vector, so it becomes vector instructions on any processor, with no reliance on loop vectorisation.

- `+ - * /` work lane by lane, and mix lanes with plain numbers.
- `< <= > >=` give a *condition*: lanes of 1.0 for true and 0.0 for false. So `*` means "and", and `+` means "or".
- All lanes take the same branch. Use `where` to choose for each lane, and `any_lane` to branch or to end a loop.
- Nothing checks bounds. Pass draws through `padded`, so that the last `load` and `store` stay inside the array.

For example, this doubles a padded (1, draws) array in place:

    for column in range(0, draws.shape[1], WIDTH):
        store(draws, 0, column, 2.0 * load(draws, 0, column))

The functions marked `@intrinsic` exist only in compiled code. Their first argument, `typing`, is numba's own, and
callers leave it out. Each returns its type signature and a function that emits its LLVM instructions.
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
"""The number of lanes. It fills several registers, so the processor has work while one of them waits for a result."""

type Lanes = Any
"""For annotations: such a value exists only inside compiled code."""

type _Emitter = Callable[..., Any]
"""Takes an LLVM builder and one vector for each argument, emits instructions, and returns their result."""

intrinsic: Callable[[Any], Callable[..., Lanes]] = extending.intrinsic
"""Callers do not pass the first argument, which numba's own annotations overlook."""

_DOUBLES = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_LANE_INDEX = ir.IntType(32)
_BYTES_IN_DOUBLE = 8

# An IEEE 754 double keeps its exponent, plus 1023, above 52 bits of fraction. In 2^52 + n, for a small whole n, those
# 52 bits are n itself. That converts between a double and an integer with instructions that every processor has.
_FRACTION_BITS = 52
_BITS_OF_TWO_TO_52 = (1023 + 52) << _FRACTION_BITS
_EXPONENT_BIAS = 2.0**52 + 1023


def padded(draws: Floats) -> Floats:
    """A (rows, draws) array made fit for `load`: contiguous, with its last column repeated up to a multiple of `WIDTH`.

    An array that already fits is returned as it is, with no copy.
    """
    missing = -draws.shape[1] % WIDTH
    if missing:
        draws = np.hstack((draws, draws[:, -1:].repeat(missing, axis=1)))
    return np.ascontiguousarray(draws, np.float64)


class _LanesType(types.Type):
    """The type by which numba knows a `Lanes` value."""

    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    """Tells numba that a `Lanes` value is one LLVM vector of doubles."""

    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _DOUBLES)


def _as_lanes(context: Any, builder: Any, value: Any, numba_type: Any) -> Any:
    """An LLVM value as a vector: lanes stay as they are, and a plain number is copied into every lane."""
    if numba_type == _lanes:
        return value
    number = context.cast(builder, value, numba_type, types.float64)
    in_first_lane = builder.insert_element(_DOUBLES(ir.Undefined), number, _LANE_INDEX(0))
    all_from_first_lane = ir.VectorType(_LANE_INDEX, WIDTH)(None)
    return builder.shuffle_vector(in_first_lane, in_first_lane, all_from_first_lane)


def _lowering(emit: _Emitter) -> Callable[..., Any]:
    """The code generator that numba expects, from an emitter that takes only vectors."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        typed_arguments = zip(arguments, signature.args, strict=True)
        vectors = [_as_lanes(context, builder, value, numba_type) for value, numba_type in typed_arguments]
        return emit(builder, *vectors)

    return lower


def _llvm_function(name: str) -> _Emitter:
    """An emitter that calls one of LLVM's own vector functions, such as `sqrt`."""

    def emit(builder: Any, *vectors: Any) -> Any:
        function_type = ir.FunctionType(_DOUBLES, [_DOUBLES] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}.v{WIDTH}f64")
        return builder.call(function, vectors)

    return emit


def _comparison(symbol: str) -> _Emitter:
    """An emitter of 1.0 where `a symbol b` holds, and of 0.0 where it fails or meets a NaN."""
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(symbol, a, b), _DOUBLES(1.0), _DOUBLES(0.0))


def _is_true(builder: Any, condition: Any) -> Any:
    """One bit for each lane, set where the condition is not 0."""
    return builder.fcmp_unordered("!=", condition, _DOUBLES(0.0))


def _define_binary_operator(function: Any, emit: _Emitter) -> None:
    """Make a function of the `operator` module work between lanes, and between lanes and a plain number."""
    type_callable(function)(lambda context: lambda left, right: _lanes if _lanes in (left, right) else None)
    for operands in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *operands)(_lowering(emit))


def _define_operators() -> None:
    """Give `Lanes` its arithmetic, the forms such as `+=`, its comparisons, and `-x`, which is 0 - x."""
    for name, instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
        emit = getattr(ir.IRBuilder, instruction)
        _define_binary_operator(getattr(operator, name), emit)
        _define_binary_operator(getattr(operator, "i" + name), emit)
    for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items():
        _define_binary_operator(getattr(operator, name), _comparison(symbol))
    type_callable(operator.neg)(lambda context: lambda x: _lanes if x == _lanes else None)
    lower_builtin(operator.neg, _LanesType)(_lowering(lambda builder, x: builder.fsub(_DOUBLES(0.0), x)))


_define_operators()


@intrinsic
def splat(typing: Any, x: Any) -> Any:
    """`splat(x)`: the number x in every lane."""
    return _lanes(x), _lowering(lambda builder, x: x)


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """`fma(a, b, c)`: a × b + c. It is rounded only once on processors that have a fused multiply-add."""
    return _lanes(a, b, c), _lowering(_llvm_function("fmuladd"))


@intrinsic
def sqrt(typing: Any, x: Any) -> Any:
    """`sqrt(x)`: each lane's square root."""
    return _lanes(x), _lowering(_llvm_function("sqrt"))


@intrinsic
def absolute(typing: Any, x: Any) -> Any:
    """`absolute(x)`: each lane's absolute value."""
    return _lanes(x), _lowering(_llvm_function("fabs"))


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """`maximum(a, b)`: in each lane the larger of the two, or `b` where either is NaN."""
    return _lanes(a, b), _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    """`minimum(a, b)`: in each lane the smaller of the two, or `b` where either is NaN."""
    return _lanes(a, b), _lowering(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where(typing: Any, condition: Any, a: Any, b: Any) -> Any:
    """`where(condition, a, b)`: `a` in the lanes where the condition is not 0, and `b` in the others."""

    def emit(builder: Any, condition: Any, a: Any, b: Any) -> Any:
        return builder.select(_is_true(builder, condition), a, b)

    return _lanes(condition, a, b), _lowering(emit)


@intrinsic
def any_lane(typing: Any, condition: Any) -> Any:
    """`any_lane(condition)`: a plain bool, true if some lane is not 0."""

    def emit(builder: Any, condition: Any) -> Any:
        mask = builder.bitcast(_is_true(builder, condition), ir.IntType(WIDTH))
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(condition), _lowering(emit)


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    """`lane_sum(x)`: the sum of the lanes as a plain number. They are added in pairs, in a fixed order."""

    def emit(builder: Any, x: Any) -> Any:
        values = [builder.extract_element(x, _LANE_INDEX(lane)) for lane in range(WIDTH)]
        while len(values) > 1:
            half = len(values) // 2
            values = [builder.fadd(a, b) for a, b in zip(values[:half], values[half:], strict=True)]
        return values[0]

    return types.float64(x), _lowering(emit)


@intrinsic
def exponent(typing: Any, x: Any) -> Any:
    """`exponent(x)`: floor(log₂ x) for positive x, and -1023 for 0. It is read from the double's bits."""

    def emit(builder: Any, x: Any) -> Any:
        field = builder.lshr(builder.bitcast(x, _BITS), _BITS(_FRACTION_BITS))
        biased = builder.bitcast(builder.or_(field, _BITS(_BITS_OF_TWO_TO_52)), _DOUBLES)
        return builder.fsub(biased, _DOUBLES(_EXPONENT_BIAS))

    return _lanes(x), _lowering(emit)


@intrinsic
def power_of_two(typing: Any, power: Any) -> Any:
    """`power_of_two(power)`: exactly 2 to a whole power from -1022 to 1023, and 0 for -1023."""

    def emit(builder: Any, power: Any) -> Any:
        field = builder.bitcast(builder.fadd(power, _DOUBLES(_EXPONENT_BIAS)), _BITS)
        return builder.bitcast(builder.shl(field, _BITS(_FRACTION_BITS)), _DOUBLES)

    return _lanes(power), _lowering(emit)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """A pointer to the vector that starts at `array[row, column]`, where those three are the first arguments."""
    array_type = signature.args[0]
    if array_type.layout != "C" or array_type.dtype != types.float64:
        raise TypeError(f"lanes need a C-contiguous array of doubles, not {array_type}")
    array = context.make_array(array_type)(context, builder, arguments[0])
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    column = context.cast(builder, arguments[2], signature.args[2], types.intp)
    row_length = cgutils.unpack_tuple(builder, array.shape)[-1]
    offset = builder.add(builder.mul(row, row_length), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _DOUBLES.as_pointer())


@intrinsic
def load(typing: Any, array: Any, row: Any, column: Any) -> Any:
    """`load(array, row, column)`: `array[row, column : column + WIDTH]` as lanes.

    The array holds doubles and is C-contiguous. A one-dimensional array is row 0. With more than two dimensions,
    `row` counts through all but the last.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=_BYTES_IN_DOUBLE, typ=_DOUBLES)

    return _lanes(array, row, column), lower


@intrinsic
def store(typing: Any, array: Any, row: Any, column: Any, x: Any) -> Any:
    """`store(array, row, column, x)`: write lanes, or a plain number, where `load` would read them."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = _as_lanes(context, builder, arguments[3], signature.args[3])
        builder.store(value, _address(context, builder, signature, arguments), align=_BYTES_IN_DOUBLE)
        return context.get_dummy_value()

    return types.none(array, row, column, x), lower
