"""The compiled forms of the functions that ask the processor, or Python, what Numba cannot."""

from __future__ import annotations

import operator
import sys
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sigma.vm.native.process import C_LIBRARY
from sigma.vm.numba_support import python_api
from sigma.vm.numba_support.dispatch import keep_branch
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.interrupts import is_interrupted
from sigma.vm.numba_support.jit import as_reals

INT, WORD, VOID = ir.IntType(32), ir.IntType(64), ir.VoidType()
_EVERY_FLAG = 0x1F if sys.platform == "win32" else -1  # elsewhere, bits that are no flag are ignored


def call_c(builder: Any, result: Any, name: str, *arguments: Any) -> Any:
    shape = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, shape, name), arguments)


def _raised_by(a: float, b: float) -> int:
    C_LIBRARY.feclearexcept(_EVERY_FLAG)
    operator.mul(a, b)
    return C_LIBRARY.fetestexcept(_EVERY_FLAG)


# The flags' values differ between platforms, so they are found by raising them. Any rounding raises "inexact" too.
_OUT_OF_RANGE = INT((_raised_by(1e300, 1e300) | _raised_by(1e-300, 1e-300)) & ~_raised_by(0.1, 0.1))


def _ask_processor(_context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
    raised = cgutils.is_not_null(builder, call_c(builder, INT, "fetestexcept", _OUT_OF_RANGE))
    with cgutils.if_unlikely(builder, raised):  # clearing is much the slower
        call_c(builder, INT, "feclearexcept", _OUT_OF_RANGE)
    return raised


def _ask_python(_context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
    lock = call_c(builder, INT, "PyGILState_Ensure")
    waiting = cgutils.is_not_null(builder, call_c(builder, INT, "PyOS_InterruptOccurred"))
    with builder.if_then(waiting):
        call_c(builder, VOID, "PyErr_SetInterrupt")  # asking has cleared it
    call_c(builder, VOID, "PyGILState_Release", lock)
    return waiting


def _empty_assembly(context: Any, builder: Any, _signature: Any, _values: Any) -> Any:
    builder.asm(ir.FunctionType(VOID, []), "", "", [], side_effect=True)
    return context.get_dummy_value()


def _as_reals(_context: Any, ints: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        reals = context.get_value_type(signature.return_type)
        return builder.load(builder.bitcast(cgutils.alloca_once_value(builder, values[0]), reals.as_pointer()))

    is_array = isinstance(ints, types.Array)
    return (types.float64[::1] if is_array else types.CPointer(types.float64))(ints), generate


def _call_python(_context: Any, name: Any, *words: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return call_c(builder, WORD, name.literal_value, *cgutils.unpack_tuple(builder, values[1]))

    return types.int64(name, types.StarArgTuple.from_types([types.int64] * len(words))), generate


def _read_word(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    return builder.load(builder.inttoptr(values[0], WORD.as_pointer()))


def _prefetch_object(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
    for offset in (0, 56):  # a short text or tuple often lies across two cache lines
        prefetch_line(builder, builder.inttoptr(builder.add(values[0], WORD(offset)), cgutils.voidptr_t))
    return context.get_dummy_value()


def prefetch_line(builder: Any, pointer: Any) -> None:
    reading, every_cache, data = INT(0), INT(3), INT(1)
    call_c(builder, VOID, "llvm.prefetch.p0", builder.bitcast(pointer, cgutils.voidptr_t), reading, every_cache, data)


INTRINSICS: dict[Any, Any] = {
    left_range: lambda _context: (types.boolean(), _ask_processor),
    is_interrupted: lambda _context: (types.boolean(), _ask_python),
    keep_branch: lambda _context: (types.none(), _empty_assembly),
    as_reals: _as_reals,
    python_api.call: _call_python,
    python_api.word_at: lambda _context, _address: (types.int64(types.int64), _read_word),
    python_api.prefetch: lambda _context, _address: (types.none(types.int64), _prefetch_object),
}
