"""The function through which Python runs a program."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.vm.native.loading import Loader, Parts
from sigma.vm.numba_support.dispatch import DISPATCHERS
from sigma.vm.operation import OPERATIONS

Entry = Callable[[NDArray[np.int64], NDArray[np.int64], bytes | memoryview, int, int], int]

# What a question uses, and a function over reals, though these are no operations.
QUESTIONS = frozenset(["sigma.vm.inference.questions.answers"])
DENSITIES = frozenset(["sigma.vm.continuous.densities"])
# These modules call into these packages only for a program that uses some of the package.
_OPTIONAL_CALLS = {
    ("sigma.vm.cycle", "sigma.vm.reflection"),
    ("sigma.vm.cycle", "sigma.vm.inference.questions"),
    ("sigma.vm.inference.networks", "sigma.vm.inference.batched"),
    ("sigma.vm.inference.questions.forests", "sigma.vm.inference.batched"),
    ("sigma.vm.learning.teaching", "sigma.vm.continuous"),
    ("sigma.vm.learning.views", "sigma.vm.inference.batched"),
}


def _may_call(modules: Parts, caller: Any, callee: Any) -> bool:
    if caller in DISPATCHERS and callee in OPERATIONS:
        return callee.__module__ in modules
    package = callee.__module__.rpartition(".")[0]
    return (caller.__module__, package) not in _OPTIONAL_CALLS or any(name.startswith(package) for name in modules)


_LOADER = Loader("sigma.vm.cycle.enter", _may_call)


@functools.cache
def entry(modules: Parts | None = None) -> Entry:
    """`entry()(code, memory, inputs, request, count)` performs a task; see `sigma.vm.cycle`.

    Given the modules that declare a program's operations, it waits only for the kernels that those need.
    """
    return _LOADER.load(modules)
