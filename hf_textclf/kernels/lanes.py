"""SIMD vectors for numba: a `Lanes` value is an LLVM vector, with arithmetic, loads and stores.

LLVM spreads them over whatever registers the CPU has. Unlike an array, they stay in those registers throughout a loop.
`at` counts from the start of a contiguous array, whatever its shape, and is not checked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from hf_textclf.kernels.compiling import CACHE_LINE, jit_inline

intrinsic: Any = extending.intrinsic  # its type hints would have callers pass the first argument
BLOCK_SIDE = 8
_INT32 = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Lanes({dtype}, {count})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count))


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, count: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, values, vector), align=1)

    return Lanes(array.dtype, count.literal_value)(array, types.intp, count), emit


@intrinsic
def store(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, values[2].type), align=1)

    return (types.void(array, types.intp, lanes), emit) if lanes.dtype == array.dtype else None


@intrinsic
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Prefetch the cache line at `at`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        read, keep, data = _INT32(0), _INT32(3), _INT32(1)
        address = _address(context, builder, array, values, ir.IntType(8))
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, read, keep, data)

    return types.void(array, types.intp), emit


@intrinsic(prefer_literal=True)
def filled(_: Any, value: Any, count: Any) -> Any:
    lanes = Lanes(types.unliteral(value), count.literal_value)
    return lanes(value, count), lambda context, builder, _, values: _as_lanes(context, builder, values[0], value, lanes)


@intrinsic
def converted(_: Any, lanes: Any, dtype: Any) -> Any:
    """As NumPy's astype: from integers to floats or back, or from one float to the other."""
    result = Lanes(dtype.dtype, lanes.count)
    to_float = "fpext" if result.dtype.bitwidth > lanes.dtype.bitwidth else "fptrunc"
    name = "sitofp" if not _is_float(lanes) else to_float if _is_float(result) else "fptosi"

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, name)(values[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@intrinsic
def viewed(_: Any, lanes: Any, dtype: Any) -> Any:
    """As NumPy's view: the same bits, as another type."""
    result = Lanes(dtype.dtype, lanes.count * lanes.dtype.bitwidth // dtype.dtype.bitwidth)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(values[0], context.get_value_type(result))

    return result(lanes, dtype), emit


@intrinsic
def as_float32(_: Any, lanes: Any) -> Any:
    """float32 as it is, or uint16 read as bfloat16, which is the upper half of a float32. NumPy has no such type."""
    result = Lanes(types.float32, lanes.count)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        if _is_float(lanes):
            return values[0]
        wide = ir.VectorType(_INT32, lanes.count)
        bits = builder.shl(builder.zext(values[0], wide), wide([16] * lanes.count))
        return builder.bitcast(bits, context.get_value_type(result))

    return result(lanes), emit


@intrinsic
def where_at_most(_: Any, left: Any, right: Any, chosen: Any, otherwise: Any) -> Any:
    """As NumPy's where(left <= right, chosen, otherwise), for floats `left` and `right`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<=", *values[:2]), *values[2:])

    return chosen(left, right, chosen, otherwise), emit


@intrinsic
def rounded(_: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, f"llvm.rint.v{lanes.count}f32", values[0].type, values[0])

    return lanes(lanes), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of the lanes."""
    return lanes.dtype(lanes), _reduction(_arithmetic("add"))


@intrinsic
def largest(_: Any, lanes: Any) -> Any:
    """The maximum of the lanes."""
    return lanes.dtype(lanes), _reduction(_choice(">"))


@intrinsic
def transpose_block(_: Any, source: Any, at: Any, stride: Any, target: Any, to: Any, target_stride: Any) -> Any:
    """Copy the transpose of the square of BLOCK_SIDE rows at `source[at]` to `target[to]`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector, half = context.get_value_type(Lanes(source.dtype, BLOCK_SIDE)), BLOCK_SIDE // 2

        def addresses(kind: Any, array: Any, first: Any, step: Any) -> list[Any]:
            places = [builder.add(first, builder.mul(step, step.type(row))) for row in range(BLOCK_SIDE)]
            return [_address(context, builder, kind, (array, place), vector) for place in places]

        rows = [builder.load(address, align=1) for address in addresses(source, *values[:3])]
        zipped = [lane + side for lane in range(BLOCK_SIDE) for side in (0, BLOCK_SIDE)]
        masks = [ir.VectorType(_INT32, BLOCK_SIDE)(part) for part in (zipped[:BLOCK_SIDE], zipped[BLOCK_SIDE:])]
        for _ in range(half.bit_length()):  # log₂(n) perfect shuffles transpose n rows
            rows = [builder.shuffle_vector(rows[row], rows[half + row], mask) for row in range(half) for mask in masks]
        for row, address in zip(rows, addresses(target, *values[3:]), strict=True):
            builder.store(row, address, align=1)

    return types.void(source, types.intp, types.intp, target, types.intp, types.intp), emit


def _reduction(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = values[0]
        while (half := vector.type.count // 2) > 0:
            vector = combine(builder, *(_pick(builder, vector, range(start, start + half)) for start in (0, half)))
        return builder.extract_element(vector, _INT32(0))

    return emit


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """Lets a Python operation take two Lanes, or Lanes and a number."""

    def typed(left: Any, right: Any) -> Any:
        return left if isinstance(left, Lanes) else right if isinstance(right, Lanes) else None

    def lowered(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(values, signature.args, strict=True)
        return emit(builder, *(_as_lanes(context, builder, *each, signature.return_type) for each in operands))

    type_callable(operation)(lambda _: typed)
    for kinds in ((Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)):
        lower_builtin(operation, *kinds)(lowered)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        if isinstance(x.type.element, ir.IntType):
            return getattr(builder, name)(x, y)
        return getattr(builder, f"f{name}")(x, y, flags=["contract"])  # allows fused multiply-add

    return emit


def _choice(comparison: str) -> Callable[[Any, Any, Any], Any]:
    def emit(builder: Any, x: Any, y: Any) -> Any:
        compare = builder.icmp_signed if isinstance(x.type.element, ir.IntType) else builder.fcmp_ordered
        return builder.select(compare(comparison, x, y), x, y)

    return emit


def _product(builder: Any, x: Any, y: Any) -> Any:
    if not isinstance(x.type.element, ir.IntType):
        return _arithmetic("mul")(builder, x, y)
    count = 2 * x.type.count
    halves = [builder.bitcast(each, ir.VectorType(ir.IntType(16), count)) for each in (x, y)]
    products = builder.mul(*(builder.sext(each, ir.VectorType(_INT32, count)) for each in halves))
    return builder.add(*(_pick(builder, products, range(start, count, 2)) for start in (0, 1)))


def product(left: Any, right: Any) -> Any:
    """Multiply floats. An int32 lane holds two int16, and gives the sum of their two products (pmaddwd)."""


def maximum(left: Any, right: Any) -> Any:
    """The elementwise maximum. It exists only in compiled code."""


def minimum(left: Any, right: Any) -> Any:
    """The elementwise minimum. It exists only in compiled code."""


_define(operator.add, _arithmetic("add"))
_define(operator.sub, _arithmetic("sub"))
_define(operator.mul, _arithmetic("mul"))
_define(operator.truediv, _arithmetic("div"))
_define(product, _product)
_define(maximum, _choice(">"))
_define(minimum, _choice("<"))


@jit_inline
def prefetch_all(values: np.ndarray) -> None:
    for at in range(0, len(values), CACHE_LINE // values.itemsize):
        prefetch(values, at)


@jit_inline
def exp(x: Any) -> Any:
    """eˣ for float32 lanes, to six digits, as 2ⁿ eʳ: n goes into the float's exponent, and eʳ is a Taylor series."""
    x = minimum(maximum(x, -60), 60)
    n = rounded(x * 1.442695041)
    r = x - n * 0.6931471806
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    return series * viewed(converted((n + 127) * 2**23, np.int32), np.float32)


@jit_inline
def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(0 - x))


@jit_inline
def tanh(x: Any) -> Any:
    return 1 - 2 / (1 + exp(x + x))


def _is_float(lanes: Lanes) -> bool:
    return isinstance(lanes.dtype, types.Float)


def _address(context: Any, builder: Any, array: Any, values: Any, pointee: Any) -> Any:
    data = context.make_array(array)(context, builder, values[0]).data
    return builder.bitcast(builder.gep(data, [values[1]]), pointee.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    empty = ir.Constant(context.get_value_type(lanes), ir.Undefined)
    first = builder.insert_element(empty, context.cast(builder, value, kind, lanes.dtype), _INT32(0))
    return _pick(builder, first, [0] * lanes.count)


def _pick(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(ir.VectorType(_INT32, len(places)), list(places)))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [each.type for each in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), arguments)
