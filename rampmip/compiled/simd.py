"""Vector instructions for kernels.

A node has a few dozen rows and a few columns: too few for LLVM's loop vectoriser, whose set-up
cost assumes long loops. A `Vector` is `LANES` doubles, or `NARROW_LANES` numbers of a narrower
type, in a register. Arithmetic, comparisons, abs, & and | apply per lane, and a scalar operand is
broadcast. Arrays that are read as vectors are padded to a multiple of the lane count. On narrower
registers, LLVM splits the operations.
"""

import ctypes
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.imputils import lower_builtin
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import models, register_model
from numpy.typing import DTypeLike, NDArray

from rampmip.compiled.jit import CHECK_BOUNDS, inline

LANES, NARROW_LANES = 8, 16
CACHE_LINE_BYTES = 64
type Vector = Any  # of numbers, or a mask of booleans; it exists only in compiled code
intrinsic: Any = extending.intrinsic  # callers omit the first argument, which misleads mypy

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


class _VectorType(types.Type):
    """numba's type for a vector of `element`, or for the mask that a comparison returns."""

    def __init__(self, element: Any, lane_count: int = 0) -> None:
        self.element = element
        self.lane_count = lane_count or (LANES if element == types.float64 else NARROW_LANES)
        super().__init__(f"Vector({element}, {self.lane_count})")


_doubles = _VectorType(types.float64)


@register_model(_VectorType)
def _create_data_model(manager: Any, vector_type: Any) -> Any:
    element = manager.lookup(vector_type.element).get_value_type()
    vector = ir.VectorType(element, vector_type.lane_count)
    return models.PrimitiveModel(manager, vector_type, vector)


def round_up_to_lanes(count: int, lane_count: int = LANES) -> int:
    """Return the least multiple of `lane_count` that is at least `count`."""
    return -(-count // lane_count) * lane_count


def aligned_zeros(*shape: int, dtype: DTypeLike = np.float64) -> NDArray[Any]:
    """Return zeros of `shape` and `dtype`, aligned so that no vector spans two cache lines."""
    byte_count = math.prod(shape) * np.dtype(dtype).itemsize
    storage = np.zeros(byte_count + CACHE_LINE_BYTES, np.uint8)
    offset = -ctypes.addressof(ctypes.c_char.from_buffer(storage.data)) % CACHE_LINE_BYTES
    return np.ndarray(shape, dtype, storage, offset)


def _emit_shuffle(builder: Any, x: Any, y: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(x, y, ir.VectorType(_INT32, len(lanes))(list(lanes)))


def _emit_broadcast(builder: Any, value: Any, lane_count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lane_count)(None), value, _INT32(0))
    return _emit_shuffle(builder, first, first, [0] * lane_count)


def _emit_call(builder: Any, name: str, result: Any, *values: Any, **options: Any) -> Any:
    """Call the LLVM intrinsic `name`, which is overloaded on its first vector operand."""
    vector = next(value.type for value in values if isinstance(value.type, ir.VectorType))
    function_type = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    function = cgutils.get_or_insert_function(builder.module, function_type, name)
    return builder.call(function, values, **options)


def _infer_vector_type(*operands: Any) -> _VectorType:
    """Return the type of the first vector in `operands`. If all are scalars, float32 and int16
    give vectors of their own type, and other numbers give doubles."""
    narrow = [_VectorType(x) for x in operands if x in (types.float32, types.int16)]
    return next(iter([x for x in operands if isinstance(x, _VectorType)] + narrow), _doubles)


def _infer_mask_type(*operands: Any) -> _VectorType:
    return _VectorType(types.boolean, _infer_vector_type(*operands).lane_count)


def _broadcast_operands(emit: Callable[..., Any], first: int = 0) -> Callable[..., Any]:
    """Return a code generator that broadcasts scalar operands to the type of the operands from
    index `first` on, and then calls `emit`."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector_type = _infer_vector_type(*signature.args[first:])

        def to_vector(value: Any, numba_type: Any) -> Any:
            if isinstance(numba_type, _VectorType):
                return value
            scalar = context.cast(builder, value, numba_type, vector_type.element)
            return _emit_broadcast(builder, scalar, vector_type.lane_count)

        return emit(builder, *map(to_vector, values, signature.args, strict=True))

    return generate_code


def _register_operator(
    symbols: tuple[Any, ...],
    infer_result: Callable[..., Any],
    emit_for_floats: Callable[..., Any] | None,
    emit_for_integers: Callable[..., Any] | None,
) -> None:
    class Typing(AbstractTemplate):
        def generic(self, operands: Any, _: Any) -> Any:
            has_vector = any(isinstance(x, _VectorType) for x in operands)
            return infer_result(*operands)(*operands) if has_vector else None

    def emit_operation(builder: Any, *operands: Any) -> Any:
        is_integer = isinstance(operands[0].type.element, ir.IntType)
        emit = emit_for_integers if is_integer else emit_for_floats
        assert emit is not None, f"{symbols[0].__name__} is not defined for {operands[0].type}"
        return emit(builder, *operands)

    for symbol in symbols:
        infer_global(symbol)(Typing)
        for operands in (
            (_VectorType,),
            (_VectorType, _VectorType),
            (_VectorType, types.Number),
            (types.Number, _VectorType),
        ):
            lower_builtin(symbol, *operands)(_broadcast_operands(emit_operation))


def _register_arithmetic(name: str) -> None:
    _register_operator(
        (getattr(operator, name), getattr(operator, f"i{name}")),
        _infer_vector_type,
        lambda builder, x, y: getattr(builder, f"f{name}")(x, y, flags=["contract"]),
        getattr(ir.IRBuilder, name),  # wraps around
    )


def _register_comparison(symbol: Any, text: str) -> None:
    _register_operator(
        (symbol,),
        _infer_mask_type,
        lambda builder, x, y: builder.fcmp_ordered(text, x, y),
        lambda builder, x, y: builder.icmp_signed(text, x, y),
    )


_register_arithmetic("add")
_register_arithmetic("sub")
_register_arithmetic("mul")
_register_comparison(operator.lt, "<")
_register_comparison(operator.le, "<=")
_register_comparison(operator.gt, ">")
_register_comparison(operator.ge, ">=")
_register_comparison(operator.eq, "==")
_register_operator((operator.truediv,), _infer_vector_type, ir.IRBuilder.fdiv, None)
_register_operator((operator.rshift,), _infer_vector_type, None, ir.IRBuilder.ashr)
_register_operator((operator.and_,), _infer_vector_type, None, ir.IRBuilder.and_)
_register_operator((operator.or_, operator.ior), _infer_vector_type, None, ir.IRBuilder.or_)
_register_operator((abs,), _infer_vector_type, lambda b, x: _emit_call(b, "fabs", x.type, x), None)


def _emit_address(context: Any, builder: Any, signature: Any, values: Any, extent: Any) -> Any:
    """Return a pointer to array[index], the first two of `values`. Under `CHECK_BOUNDS`, raise
    IndexError unless `extent` elements from there lie within the last axis (None: no check)."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    typed_index = [(values[1], index_type)]
    if isinstance(index_type, types.BaseTuple):
        typed_index = list(zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True))
    index = [context.cast(builder, value, each, types.intp) for value, each in typed_index]
    if CHECK_BOUNDS and extent is not None:
        with builder.if_then(builder.icmp_signed(">", extent, _INT64(0))):
            last = [*index[:-1], builder.add(index[-1], builder.sub(extent, _INT64(1)))]
            for end in (index, last):
                cgutils.get_item_pointer(context, builder, array_type, array, end, boundscheck=True)
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


@intrinsic
def load(_: Any, array: Any, index: Any) -> Any:
    """Return the vector that starts at array[index]."""
    result = _VectorType(array.dtype)

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _emit_address(context, builder, signature, values, _INT64(result.lane_count))
        return builder.load(address, align=1, typ=context.get_value_type(result))

    return result(array, index), generate_code


def _emit_store(builder: Any, value: Any, address: Any) -> None:
    builder.store(value, builder.bitcast(address, value.type.as_pointer()), align=1)


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector`, whose element type must be the array's, starting at array[index]."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _emit_address(context, builder, signature, values, _INT64(vector.lane_count))
        _emit_store(builder, values[2], address)

    return types.none(array, index, _VectorType(array.dtype)), generate_code


@intrinsic
def prefetch_element(_: Any, array: Any, index: Any) -> Any:
    """Start fetching array[index] into the cache. The index may be out of range."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, int32 = _emit_address(context, builder, signature, values, None), ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, all levels, data

    return types.none(array, index), generate_code


@intrinsic
def compress_store(_: Any, array: Any, index: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes that `mask` selects, contiguously from array[index]; return their count."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        count = builder.zext(builder.ctpop(builder.bitcast(values[3], ir.IntType(LANES))), _INT64)
        address = _emit_address(context, builder, signature, values, count)
        _emit_call(builder, "masked.compressstore", ir.VoidType(), values[2], address, values[3])
        return count

    return types.int64(array, index, vector, mask), generate_code


@intrinsic
def store_scalar(_: Any, data: Any, index: Any, value: Any) -> Any:
    """Write the bytes of `value` from data[index], at any alignment; return their count."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        byte_count = _INT64(value.bitwidth // 8)
        address = _emit_address(context, builder, signature, values, byte_count)
        _emit_store(builder, values[2], address)
        return byte_count

    return types.int64(data, index, value), generate_code


@intrinsic
def broadcast(_: Any, x: Any) -> Any:
    """Return a vector with the scalar `x` in every lane."""
    return _infer_vector_type(x)(x), _broadcast_operands(lambda builder, x: x)


@intrinsic
def lane_indices(_: Any, first: Any) -> Any:
    """Return the vector first, first + 1, ..., in floating point."""
    return _infer_vector_type(first)(first), _broadcast_operands(
        lambda builder, x: builder.fadd(x, x.type(list(map(float, range(x.type.count)))))
    )


@intrinsic
def where(_: Any, mask: Any, x: Any, y: Any) -> Any:
    """Return `x` in the lanes that `mask` selects, and `y` in the others."""
    return _infer_vector_type(x, y)(mask, x, y), _broadcast_operands(ir.IRBuilder.select, 1)


@intrinsic
def sqrt(_: Any, x: Any) -> Any:
    """Return the square root of each lane of `x`."""
    return x(x), _broadcast_operands(lambda builder, x: _emit_call(builder, "sqrt", x.type, x))


@intrinsic
def reduce_sum(_: Any, x: Any) -> Any:
    """Return the sum of the lanes of `x`, in any order; rounding error bounds hold for all."""

    def emit_operation(builder: Any, x: Any) -> Any:
        zero = x.type.element(-0.0)
        return _emit_call(builder, "vector.reduce.fadd", zero.type, zero, x, fastmath=["reassoc"])

    return x.element(x), _broadcast_operands(emit_operation)


@intrinsic
def reduce_min(_: Any, x: Any) -> Any:
    """Return the minimum of the lanes of `x`, none of which may be NaN."""

    def emit_operation(builder: Any, x: Any) -> Any:
        flags = ["nnan", "nsz"]
        return _emit_call(builder, "vector.reduce.fmin", x.type.element, x, fastmath=flags)

    return x.element(x), _broadcast_operands(emit_operation)


@intrinsic
def subtract_saturating(_: Any, x: Any, y: Any) -> Any:
    """Return max(0, x - y), reading the bits of the int16 vectors `x` and `y` as unsigned."""
    return x(x, y), _broadcast_operands(lambda b, x, y: _emit_call(b, "usub.sat", x.type, x, y))


@intrinsic
def unsigned_to_float32(_: Any, x: Any) -> Any:
    """Convert the integer vector `x`, reading its bits as unsigned."""
    result = ir.VectorType(ir.FloatType(), NARROW_LANES)
    return _VectorType(types.float32)(x), _broadcast_operands(lambda b, x: b.uitofp(x, result))


@intrinsic
def round_to_int16(_: Any, x: Any) -> Any:
    """Round the float32 vector `x` to nearest, with saturation."""

    def emit_operation(builder: Any, x: Any) -> Any:
        wide = ir.VectorType(_INT32, NARROW_LANES)
        name, function_type = "llvm.lrint.v16i32.v16f32", ir.FunctionType(wide, [x.type])
        rounded = builder.call(
            cgutils.get_or_insert_function(builder.module, function_type, name), [x]
        )
        rounded = _emit_call(builder, "smax", wide, rounded, wide(-(2**15)))
        rounded = _emit_call(builder, "smin", wide, rounded, wide(2**15 - 1))
        return builder.trunc(rounded, ir.VectorType(ir.IntType(16), NARROW_LANES))

    return _VectorType(types.int16)(x), _broadcast_operands(emit_operation)


@intrinsic
def round_mantissa(_: Any, x: Any, unit: Any) -> Any:
    """Round the bits of the float32 vector `x` to a multiple of `unit`, a power of two."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        units = _emit_broadcast(builder, builder.trunc(values[1], _INT32), NARROW_LANES)
        half_units = builder.lshr(units, units.type(1))
        bits = builder.add(builder.bitcast(values[0], units.type), half_units)
        return builder.bitcast(builder.and_(bits, builder.neg(units)), values[0].type)

    return x(x, types.int64), generate_code


@intrinsic
def to_bitmask(_: Any, mask: Any) -> Any:
    """Return an integer whose bit k is lane k of `mask`."""

    def emit_operation(builder: Any, mask: Any) -> Any:
        return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), _INT64)

    return types.int64(mask), _broadcast_operands(emit_operation)


@intrinsic
def count_bits(_: Any, bitmask: Any) -> Any:
    """Return the number of set bits of `bitmask`."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.ctpop(values[0])


@intrinsic
def find_first_lane(_: Any, bitmask: Any) -> Any:
    """Return the index of the lowest set bit of `bitmask`, which must not be 0."""
    return types.int64(types.int64), lambda _, builder, __, values: builder.cttz(
        values[0], cgutils.true_bit
    )


@intrinsic
def tag_lanes(_: Any, x: Any, first: Any, tag_mask: Any) -> Any:
    """Replace the `tag_mask` bits of `x` by first, first + 1, ..., so a minimum holds its index."""

    def generate_code(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, tag_mask = (_emit_broadcast(builder, value, LANES) for value in values[1:])
        high_bits = builder.and_(builder.bitcast(values[0], first.type), builder.not_(tag_mask))
        tags = builder.add(first, first.type(list(range(LANES))))
        return builder.bitcast(builder.or_(high_bits, tags), values[0].type)

    return _doubles(x, types.int64, types.int64), generate_code


@inline
def minimum(x: Vector, y: Vector) -> Vector:
    """Return the minimum per lane; `y` where `x` is NaN."""
    return where(x < y, x, y)


@inline
def maximum(x: Vector, y: Vector) -> Vector:
    """Return the maximum per lane; `y` where `x` is NaN."""
    return where(x > y, x, y)
