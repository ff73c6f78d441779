"""The one function that Python calls, compiled once per installation and cached."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from sigma.kernels.cycle import perform
from sigma.kernels.jit import CHECKS_BOUNDS, INTERPRETED, compiled, link_kernels, pointer

Entry = Callable[[NDArray[np.int64], NDArray[np.int64], bytes | memoryview, int, int], int]


class _Announcer(event.Listener):
    announced = False

    def on_start(self, _event: Any) -> None:
        if not self.announced:
            print("Compiling Sigma's kernels. This is done once, and takes about half a minute.", file=sys.stderr)
        self.announced = True

    def on_end(self, _event: Any) -> None:
        pass


def _enter(
    code: NDArray[np.int64], memory: NDArray[np.int64], tape: bytes | memoryview, request: int, count: int
) -> int:
    words, weights = np.frombuffer(tape, np.int64), np.frombuffer(tape, np.float64)
    ints, reals = pointer(memory), pointer(memory.view(np.float64))
    return perform(pointer(code), ints, reals, pointer(words), pointer(weights), request, count)


@functools.cache
def entry() -> Entry:
    """`entry()(code, memory, tape, request, count)` performs a task; see `sigma.kernels.cycle`."""
    if INTERPRETED:
        return np.errstate(all="ignore")(_enter)
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    fingerprint = hashlib.sha256(sources + bytes(CHECKS_BOUNDS)).hexdigest()[:12]
    cells = numba.int64[::1]
    signature = numba.int64(cells, cells, numba.typeof(b""), numba.int64, numba.int64)
    with event.install_listener("numba:compile", _Announcer()):
        link_kernels(fingerprint)
        return compiled(_enter, signature, fingerprint, nogil=True).entry_point
