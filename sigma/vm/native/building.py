"""Getting each kernel's object code: from the cache, or else from processes that compile side by side."""

from __future__ import annotations

import marshal
import math
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path
from subprocess import PIPE
from typing import Any

from sigma import cache
from sigma.errors import SigmaError
from sigma.vm.native.fingerprints import fingerprints, kernels_called
from sigma.vm.native.process import key_of, settings
from sigma.vm.numba_support import jit
from sigma.vm.numba_support.jit import Kernel

# Each process takes a second and 300 MB to start, and compiles again the helpers that it shares with the others.
_MOST_PROCESSES, _KERNELS_FOR_A_PROCESS = 4, 20


def keys_of(root: Callable[..., Any]) -> dict[Kernel, str]:
    """The name in the cache of a kernel, and of each that it reaches."""
    compiler = key_of([Path(jit.__file__), *sorted(cache.PACKAGE.glob("vm/codegen/*.py"))])
    return {kernel: f"{compiler}-{fingerprint}" for kernel, fingerprint in fingerprints(root).items()}


def object_files(root: Callable[..., Any], may_call: Callable[[Any, Any], bool]) -> tuple[list[bytes], list[str]]:
    """Those that are cached or that `may_call` allows to be reached, and the symbols of the other kernels."""
    keys = keys_of(root)
    codes = {kernel: code for kernel, key in keys.items() if (code := cache.read(key))}
    needed = kernels_called(root, may_call) - codes.keys()
    # The outermost modules come first, since the interpreter takes longest.
    missing = deque(sorted(needed, key=lambda kernel: (kernel.symbol.count("."), kernel.symbol)))

    def feed(worker: subprocess.Popen[bytes], take: Callable[[], Kernel]) -> None:
        with suppress(IndexError):
            while kernel := take():
                codes[kernel] = _compiled(worker, kernel, keys[kernel])

    if len(missing) > 1:
        _announce()
    count = min(_cores(), _MOST_PROCESSES, math.ceil(len(missing) / _KERNELS_FOR_A_PROCESS))
    with ThreadPoolExecutor(_MOST_PROCESSES) as threads, ExitStack() as workers:
        # Neighbours share helpers, so the workers start from both ends.
        ends = islice(cycle([missing.popleft, missing.pop]), count)
        for feeding in as_completed([threads.submit(feed, workers.enter_context(_worker(root)), end) for end in ends]):
            feeding.result()
    return [codes[kernel] for kernel in keys if kernel in codes], [each.symbol for each in keys if each not in codes]


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _announce() -> None:
    once = "This is done once." if cache.writable() else "To do it only once, set NUMBA_CACHE_DIR to a writable folder."
    with suppress(OSError):
        print("Compiling the kernels that this needs.", once, file=sys.stderr)


@contextmanager
def _worker(root: Callable[..., Any]) -> Iterator[subprocess.Popen[bytes]]:
    """It imports what this process would. Of Numba's settings, it gets only those that the cache's keys include."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= settings() | {"NUMBA_DISABLE_JIT": "0", "NUMBA_DISABLE_INTEL_SVML": "1"}
    environment["PYTHONPATH"] = os.pathsep.join([str(cache.PACKAGE.parent), *map(str, sys.path)])
    command = [sys.executable, "-P", "-Wignore", "-m", "sigma.vm.codegen", root.__module__, root.__name__]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


def _compiled(worker: Any, kernel: Kernel, key: str) -> bytes:
    try:
        os.write(worker.stdin.fileno(), f"{key}\n".encode())
        code = marshal.load(worker.stdout)
    except (EOFError, BrokenPipeError):
        cause = worker.stderr.read().decode(errors="replace").strip() or f"exit status {worker.wait()}"
        raise SigmaError(f"cannot compile {kernel.symbol}: {cause}") from None
    cache.write(key, code)
    return code
