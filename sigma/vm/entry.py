"""The function through which Python runs a program, compiled once per installation and cached."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from sigma.piecewise import grid
from sigma.vm.cycle import perform
from sigma.vm.numba_support.jit import (
    CHECKS_BOUNDS,
    INTERPRETED,
    cache_folder,
    compiled,
    discard_outdated,
    link_kernels,
    pointer,
)

Entry = Callable[[NDArray[np.int64], NDArray[np.int64], bytes | memoryview, int, int], int]


_ONCE = "This is done once, and takes about a minute."
_EACH_TIME = "This takes about a minute. To do it only once, set NUMBA_CACHE_DIR to a writable folder."


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _event: Any) -> None:
        if not self.announced:
            with suppress(OSError):
                print("Compiling Sigma's kernels.", _ONCE if cache_folder() else _EACH_TIME, file=sys.stderr)
        self.announced = True

    def on_end(self, _event: Any) -> None:
        pass


def _enter(
    code: NDArray[np.int64], memory: NDArray[np.int64], inputs: bytes | memoryview, request: int, count: int
) -> int:
    words, weights = pointer(inputs, np.int64), pointer(inputs, np.float64)
    ints, reals = pointer(memory, np.int64), pointer(memory, np.float64)
    return perform(pointer(code, np.int64), ints, reals, words, weights, request, count)


@functools.cache
def _fingerprint() -> str:
    """A hash of all that kernels are compiled from, which includes the constants that they take from `grid`."""
    paths = [*sorted(Path(__file__).parent.rglob("*.py")), Path(grid.__file__)]
    return hashlib.sha256(b"".join(map(Path.read_bytes, paths))).hexdigest()[:12]


def exposed(function: Callable[..., int], signature: Any) -> Callable[..., int]:
    """A function for Python to call, without the GIL. Counting references would nearly double the cost of a call."""
    if INTERPRETED:
        return np.errstate(all="ignore")(function)
    return compiled(function, signature, _fingerprint(), nogil=True, _nrt=CHECKS_BOUNDS).entry_point


@functools.cache
def entry() -> Entry:
    """`entry()(code, memory, inputs, request, count)` performs a task; see `sigma.vm.cycle`."""
    cells = numba.int64[::1]
    with event.install_listener("numba:compile", announcer := _Announcer()):
        if not INTERPRETED:
            link_kernels(_fingerprint())
        enter = exposed(_enter, numba.int64(cells, cells, numba.typeof(b""), numba.int64, numba.int64))
    if announcer.announced:
        discard_outdated(_fingerprint())
    return enter
