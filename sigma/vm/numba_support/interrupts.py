"""Ctrl-C, which Python can act on only between calls of compiled code."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable


def is_interrupted() -> bool:
    """Whether Ctrl-C is waiting for the kernel to return. It never has to wait for one that is interpreted."""
    return False


type_callable(is_interrupted)(lambda _context: lambda: types.boolean)


@lower_builtin(is_interrupted)
def _ask_python(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    def call(name: str, result: Any) -> Any:
        return builder.call(cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, []), name), [])

    python = context.get_python_api(builder)
    lock = python.gil_ensure()
    waiting = cgutils.is_not_null(builder, call("PyOS_InterruptOccurred", ir.IntType(32)))
    with builder.if_then(waiting):
        call("PyErr_SetInterrupt", ir.VoidType())  # asking has cleared it
    python.gil_release(lock)
    return waiting


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C back until the block ends, unless it is pressed again."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    held = []
    signal.signal(signal.SIGINT, lambda *_: held.append(signal.signal(signal.SIGINT, handler)))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
