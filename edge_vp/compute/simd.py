"""A vector of float32 lanes for Numba kernels.

LLVM's own vectoriser will not keep a tile of sums in registers, which costs a matrix product half its speed. These
operations are plain LLVM vector instructions, so the same kernel becomes AVX on x86 and NEON on ARM.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import models, register_model

from edge_vp.compute.kernel import kernel

LANES = 16
AVX512 = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTEGERS = ir.VectorType(ir.IntType(32), LANES // 2)
_ROOT_HALF_BITS = 0x3F3504F3

# Typed loosely, because what Numba returns has another signature than the function that it is given.
intrinsic: Callable[..., Any] = extending.intrinsic


class _Vector(types.Type):
    def __init__(self, name: str) -> None:
        super().__init__(name=name)


_lanes, _sums = _Vector("Lanes"), _Vector("Sums")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS if numba_type == _lanes else _INTEGERS)


def _address(context: Any, builder: Any, array_type: Any, array: Any, index: Any) -> Any:
    first = builder.gep(context.make_array(array_type)(context, builder, array).data, [index])
    return builder.bitcast(first, ir.VectorType(context.get_data_type(array_type.dtype), LANES).as_pointer())


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """The lanes at a flat index of a contiguous float32 array. There is no bounds check."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, array, *args), align=1)

    if array.layout == "C" and array.dtype == types.float32:
        return _lanes(array, types.intp), generate
    return None


@intrinsic
def column(_: Any, array: Any, index: Any) -> Any:
    """One column of a contiguous float32 matrix of LANES rows. There is no bounds check."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        matrix, lanes = context.make_array(array)(context, builder, args[0]), ir.Constant(_FLOATS, ir.Undefined)
        width = builder.extract_value(matrix.shape, 1)
        for lane in range(LANES):
            at = builder.gep(matrix.data, [builder.add(args[1], builder.mul(width, width.type(lane)))])
            lanes = builder.insert_element(lanes, builder.load(at), ir.IntType(32)(lane))
        return lanes

    if array.layout == "C" and array.dtype == types.float32:
        return _lanes(array, types.intp), generate
    return None


@intrinsic
def store(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes at a flat index of a contiguous float32 array. There is no bounds check."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, array, *args[:2]), align=1)

    if array.layout == "C" and array.dtype == types.float32:
        return types.none(array, types.intp, _lanes), generate
    return None


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.insert_element(ir.Constant(_FLOATS, ir.Undefined), args[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(ir.IntType(32), LANES), None))

    return _lanes(types.float32), generate


@intrinsic
def fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c in every lane."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(function, args)

    return _lanes(_lanes, _lanes, _lanes), generate


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args), *args)

    return _lanes(_lanes, _lanes), generate


@intrinsic
def above(_: Any, a: Any, b: Any) -> Any:
    """An integer with bit i set where lane i of a is greater than that of b."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(builder.fcmp_ordered(">", *args), ir.IntType(LANES)), ir.IntType(64))

    return types.int64(_lanes, _lanes), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), generate


@intrinsic
def lane_maximum(_: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(ir.FloatType(), [_FLOATS])
        function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.vector.reduce.fmax.v{LANES}f32")
        return builder.call(function, args, fastmath=("fast",))

    return types.float32(_lanes), generate


@intrinsic
def no_sums(_: Any) -> Any:
    """Running 32-bit sums, one for each pair of lanes."""
    return _sums(), lambda *_: ir.Constant(_INTEGERS, None)


@intrinsic
def add_products(_: Any, sums: Any, a: Any, b: Any, index: Any) -> Any:
    """Add the products of LANES entries of two small-integer arrays. Numba would widen them to 64 bits first."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        narrow = (
            builder.load(_address(context, builder, *array, args[3]), align=1)
            for array in zip((a, b), args[1:3], strict=True)
        )
        products = builder.mul(*(builder.sext(x, ir.VectorType(_INTEGERS.element, LANES)) for x in narrow))
        halves = (ir.Constant(_INTEGERS, list(range(first, LANES, 2))) for first in (0, 1))
        return builder.add(args[0], builder.add(*(builder.shuffle_vector(products, products, half) for half in halves)))

    if a.layout == b.layout == "C":
        return _sums(_sums, a, b, types.intp), generate
    return None


@intrinsic
def sum_up(_: Any, sums: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        signature = ir.FunctionType(_INTEGERS.element, [_INTEGERS])
        name = f"llvm.vector.reduce.add.v{_INTEGERS.count}i32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), args)

    return types.int32(_sums), generate


@kernel(forceinline=True)
def largest(row: Any) -> Any:
    """The maximum of a row of whole vectors."""
    best = load(row, 0)
    for i in range(LANES, len(row), LANES):
        best = maximum(best, load(row, i))
    return lane_maximum(best)


@kernel(forceinline=True)
def exp(x: np.float32) -> np.float32:
    """For x <= 0, to a relative 1e-5. Numba's own would stay a scalar call."""
    y = max(x, np.float32(-60)) * np.float32(1.44269504)
    whole = np.int32(y - np.float32(0.5))
    f = y - np.float32(whole)
    series = np.float32(0.2402265) + f * (np.float32(0.0555041) + f * (np.float32(0.0096718) + f * np.float32(0.00134)))
    scale = np.int32((whole + 127) << 23).view(np.float32)
    return scale * (np.float32(1) + f * (np.float32(0.6931472) + f * series))


@kernel(forceinline=True)
def log(x: np.float32) -> np.float32:
    """For x > 0, as exact as float32 is."""
    bits = np.float32(x).view(np.int32)
    twos = np.int32((bits - _ROOT_HALF_BITS) >> 23)
    rest = np.int32(bits - (twos << 23)).view(np.float32)
    s = (rest - np.float32(1)) / (rest + np.float32(1))
    series = np.float32(2) + s * s * (np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7)))
    return np.float32(twos) * np.float32(0.69314718) + s * series


@kernel(forceinline=True)
def copy(source: np.ndarray, target: np.ndarray) -> None:
    """To the start of another vector. Numba's slice assignment is several times slower, and slow to compile."""
    for i in range(len(source)):
        target[i] = source[i]


@kernel()
def aligned_empty(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line."""
    room = np.empty(rows * columns + LANES, np.float32)
    first = -np.intp(room.ctypes.data) // 4 % LANES
    return room[first : first + rows * columns].reshape(rows, columns)


@kernel()
def indices(count: int) -> np.ndarray:
    """np.arange, which Numba takes long to compile."""
    out = np.empty(count, np.intp)
    for i in range(count):
        out[i] = i
    return out


@kernel(forceinline=True)
def squared_length(vector: np.ndarray) -> np.float32:
    total = np.float32(0)
    for i in range(len(vector)):
        total += vector[i] * vector[i]
    return total
