"""What machine code needs of the process that runs it, and what it is compiled for."""

from __future__ import annotations

import ctypes
import os
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import takewhile
from pathlib import Path

import numpy as np

from sigma import cache
from sigma.vm.numba_support.jit import CHECKS_BOUNDS

# Python itself is linked with the maths library, so the process already has it.
C_LIBRARY = ctypes.CDLL("ucrtbase" if sys.platform == "win32" else None)

# To import LLVM for its linker takes 40 MB and a fifth of a start. So the commonest platform has one in `linking`.
LINKS_ITSELF = sys.platform == "linux" and os.uname().machine == "x86_64"


def address_of(symbol: str) -> int:
    """Kernels can call C's library and Python's, but not Numba's, which has `math.ldexp` and `math.gamma`."""
    library = ctypes.pythonapi if symbol.startswith("Py") else C_LIBRARY
    return ctypes.cast(library[symbol], ctypes.c_void_p).value or 0


def processor() -> str:
    """Its model and its instruction sets, unless Numba has been told what to compile for."""
    if os.environ.get("NUMBA_CPU_NAME") == "generic" or {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"} <= os.environ.keys():
        return ""
    if LINKS_ITSELF and os.path.exists("/proc/cpuinfo"):
        with open("/proc/cpuinfo") as lines:
            first = takewhile(str.strip, lines)
            return "".join(line for line in first if line.startswith(("vendor_id", "cpu family", "model", "flags")))
    from llvmlite import binding

    return binding.get_host_cpu_name() + binding.get_host_cpu_features().flatten()


def settings() -> dict[str, str]:
    """Those of Numba's variables that apply to the kernels."""
    chosen = {name: os.environ[name] for name in ("NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES") if name in os.environ}
    return chosen | {"NUMBA_BOUNDSCHECK": str(int(CHECKS_BOUNDS))}


def key_of(sources: Iterable[str | Path]) -> str:
    """A hash of some files, of what compiles them, and of what they are compiled for."""
    specs = map(find_spec, ("numba", "llvmlite"))
    versions = [Path(spec.origin).with_name("_version.py") for spec in specs if spec and spec.origin]
    contents = map(_content, (*sources, *filter(Path.exists, versions)))
    return cache.key_of(sys.platform, np.__version__, LINKS_ITSELF, processor(), settings(), *contents)


def _content(path: str | Path) -> bytes:
    with open(path, "rb", buffering=0) as file:  # which takes half as long as `Path.read_bytes`
        return file.read()
