"""A vector of int8 lanes for Numba kernels, with sums that saturate and stay in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from edge_vp.compute.simd import intrinsic

BYTE_LANES = 64
_BYTES = ir.VectorType(ir.IntType(8), BYTE_LANES)


class _Bytes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Bytes")


_bytes = _Bytes()


@register_model(_Bytes)
class _BytesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _BYTES)


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [_BYTES] * len(arguments))
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.v{BYTE_LANES}i8")
    return builder.call(function, arguments)


@intrinsic
def zero_bytes(_: Any) -> Any:
    return _bytes(), lambda *_: ir.Constant(_BYTES, None)


@intrinsic
def add_bytes(_: Any, sums: Any, array: Any, index: Any) -> Any:
    """`sums` plus the lanes at a flat index of a contiguous int8 array. There is no bounds check."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        first = builder.gep(context.make_array(array)(context, builder, args[1]).data, [args[2]])
        lanes = builder.load(builder.bitcast(first, _BYTES.as_pointer()), align=1)
        return _call(builder, "sadd.sat", _BYTES, args[0], lanes)

    if array.layout == "C" and array.dtype == types.int8:
        return _bytes(_bytes, array, types.intp), generate
    return None


@intrinsic
def largest_byte(_: Any, lanes: Any) -> Any:
    return types.int8(_bytes), lambda _, builder, __, args: _call(builder, "vector.reduce.smax", ir.IntType(8), *args)
