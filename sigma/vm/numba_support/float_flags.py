"""The processor's sticky flags for overflow and underflow, read through C's <fenv.h>."""

from __future__ import annotations

import ctypes
import operator
import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

# Python itself is linked with the maths library, so the process already has it.
_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)
_EVERY_FLAG = 0x1F if sys.platform == "win32" else -1  # elsewhere, bits that are no flag are ignored


def _raised_by(a: float, b: float) -> int:
    _LIBRARY.feclearexcept(_EVERY_FLAG)
    operator.mul(a, b)
    return _LIBRARY.fetestexcept(_EVERY_FLAG)


# The flags' values differ between platforms, so they are found by raising them. Any rounding raises "inexact" too.
_OUT_OF_RANGE = (_raised_by(1e300, 1e300) | _raised_by(1e-300, 1e-300)) & ~_raised_by(0.1, 0.1)

for _name in ("fetestexcept", "feclearexcept"):
    binding.add_symbol(f"{__name__}.{_name}", ctypes.cast(getattr(_LIBRARY, _name), ctypes.c_void_p).value)


def left_range() -> bool:
    """Whether any float has overflowed or underflowed since this was last asked. Interpreted code cannot tell."""
    return True


type_callable(left_range)(lambda _context: lambda: types.boolean)


@lower_builtin(left_range)
def _ask_processor(_context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    word = ir.IntType(32)

    def call(name: str) -> Any:
        function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(word, [word]), f"{__name__}.{name}")
        return builder.call(function, [word(_OUT_OF_RANGE)])

    raised = cgutils.is_not_null(builder, call("fetestexcept"))
    with cgutils.if_unlikely(builder, raised):  # clearing is much the slower
        call("feclearexcept")
    return raised
