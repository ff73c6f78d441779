"""The compiled forms of `simd`'s functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import models, register_model

from sigma.vm.codegen.intrinsics import prefetch_line
from sigma.vm.numba_support import simd

_INDEX, _INT = ir.IntType(64), types.int64
_FAST = ["reassoc", "contract", "nsz"]


class _VectorType(types.Type):
    """An array of parts, since LLVM takes apart a vector whose width is no power of two."""

    def __init__(self, width: int) -> None:
        self.width, self.part = width, ir.VectorType(ir.DoubleType(), min(width, simd.TAIL))
        self.firsts = range(0, width, self.part.count)
        self.lowered = ir.ArrayType(self.part, len(self.firsts))
        super().__init__(f"Vector{width}")

    def all_of(self, value: float) -> Any:
        return self.part([value] * self.part.count)

    def parts(self, builder: Any, vector: Any) -> list[Any]:
        return cgutils.unpack_tuple(builder, vector, len(self.firsts))


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, vector.lowered)


def _pointer(context: Any, builder: Any, kind: Any, reals: Any, at: Any, count: int) -> Any:
    if isinstance(kind, types.Array):  # so bounds are being checked
        array = context.make_array(kind)(context, builder, reals)
        for index in (at, builder.add(at, _INDEX(count - 1))):
            cgutils.get_item_pointer(context, builder, kind, array, [index], boundscheck=True)
        reals = array.data
    return builder.gep(reals, [at])


def _addresses(context: Any, builder: Any, signature: Any, values: Any) -> Iterator[Any]:
    """That of each part, from the cells, an index, perhaps a length, and a vector."""
    (kind, *_, vector), (reals, at, *lengths, _) = signature.args, values
    offsets, size = list(map(_INDEX, vector.firsts)), vector.part.count
    for offset in [*offsets[:-1], builder.sub(lengths[0], _INDEX(size))] if lengths else offsets:
        pointer = _pointer(context, builder, kind, reals, builder.add(at, offset), size)
        yield builder.bitcast(pointer, vector.part.as_pointer())


def _repeated(builder: Any, value: Any, width: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, width)(ir.Undefined), value, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), width)([0] * width))


def _zeros(_context: Any, width: Any) -> Any:
    vector = _VectorType(width.literal_value)
    return vector(width), lambda *_: vector.lowered([vector.all_of(0.0) for _ in vector.firsts])


def _width(_context: Any, vector: _VectorType) -> Any:
    return types.int64(vector), lambda *_: _INDEX(vector.width)


def _spread(_context: Any, _value: Any, like: _VectorType) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return cgutils.pack_array(builder, [_repeated(builder, values[0], like.part.count)] * len(like.firsts))

    return like(types.float64, like), generate


def _loading(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    addresses = _addresses(context, builder, signature, values)
    return cgutils.pack_array(builder, [builder.load(address, align=8) for address in addresses])


def _storing(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    parts = signature.args[-1].parts(builder, values[-1])
    for part, address in zip(parts, _addresses(context, builder, signature, values), strict=True):
        builder.store(part, address, align=8)
    return context.get_dummy_value()


def _prefetching(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    prefetch_line(builder, _pointer(context, builder, signature.args[0], values[0], values[1], 1))
    return context.get_dummy_value()


def _by_parts(operation: Callable[..., Any], *vectors: _VectorType) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        operands = zip(*(vectors[0].parts(builder, value) for value in values), strict=True)
        return cgutils.pack_array(builder, [operation(builder, *parts) for parts in operands])

    return vectors[0](*vectors), generate


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    return builder.fadd(builder.fmul(a, b, flags=_FAST), c, flags=_FAST)


def _maximum(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _quotient(builder: Any, a: Any, b: Any) -> Any:
    zeros, ones = (b.type([value] * b.type.count) for value in (0.0, 1.0))
    return builder.fdiv(a, builder.select(builder.fcmp_ordered("==", b, zeros), ones, b))


def _without_first(_context: Any, vector: _VectorType, _count: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        size, parts = vector.part.count, []
        for first, part in zip(vector.firsts, vector.parts(builder, values[0]), strict=True):
            lanes = ir.VectorType(_INDEX, size)(list(range(first, first + size)))
            kept = builder.icmp_signed(">=", lanes, _repeated(builder, values[1], size))
            parts.append(builder.select(kept, part, vector.all_of(0.0)))
        return cgutils.pack_array(builder, parts)

    return vector(vector, types.int64), generate


def _sum(_context: Any, vector: _VectorType) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        shape, name = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), vector.part]), f"v{vector.part.count}f64"
        lanes = cgutils.get_or_insert_function(builder.module, shape, f"llvm.vector.reduce.fadd.{name}")
        total = reduce(partial(builder.fadd, flags=_FAST), vector.parts(builder, values[0]))
        return builder.call(lanes, [ir.DoubleType()(0.0), total], fastmath=_FAST)

    return types.float64(vector), generate


INTRINSICS: dict[Any, Any] = {
    simd.zeros: _zeros,
    simd.width_of: _width,
    simd.spread: _spread,
    simd.load: lambda _context, reals, _at, like: (like(reals, _INT, like), _loading),
    simd.store: lambda _context, reals, _at, vector: (types.none(reals, _INT, vector), _storing),
    simd.load_line: lambda _context, reals, _at, _length, like: (like(reals, _INT, _INT, like), _loading),
    simd.store_line: lambda _context, reals, _at, _length, vector: (types.none(reals, _INT, _INT, vector), _storing),
    simd.prefetch: lambda _context, reals, _at: (types.none(reals, _INT), _prefetching),
    simd.product: lambda _context, a, b: _by_parts(ir.IRBuilder.fmul, a, b),
    simd.maximum: lambda _context, a, b: _by_parts(_maximum, a, b),
    simd.multiply_add: lambda _context, a, b, c: _by_parts(_multiply_add, a, b, c),
    simd.quotient: lambda _context, a, b: _by_parts(_quotient, a, b),
    simd.without_first: _without_first,
    simd.sum_of: _sum,
}
