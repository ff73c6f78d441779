"""Python's own objects, which a kernel knows by their `id`. It must hold the GIL to use them."""

from __future__ import annotations

from sigma.vm.numba_support.jit import inlined

TYPE_OFFSET = object.__basicsize__ - 8


def call(name: str, *words: int) -> int:
    """A function of the C API whose arguments and result each fit a word. The name must be a constant."""
    from ctypes import PYFUNCTYPE, c_int64, pythonapi

    try:
        return int(PYFUNCTYPE(c_int64, *[c_int64] * len(words))((name, pythonapi))(*map(int, words)))
    except UnicodeError:  # ctypes raises what compiled code sees as a null result
        return 0


def word_at(address: int) -> int:
    from ctypes import c_int64

    return c_int64.from_address(int(address)).value


@inlined
def type_of(address: int) -> int:
    return word_at(address + TYPE_OFFSET)


def prefetch(address: int) -> None:
    """Have the processor start to load an object that will soon be read."""
