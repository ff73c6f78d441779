"""Hashing all that a kernel is compiled from, so that an edit recompiles only the kernels that it can affect.

Numba freezes the globals that a function reads, and copies the helpers that it calls. So both are followed, from the
bytecode. Comments, line numbers and paths play no part.
"""

from __future__ import annotations

import dis
import hashlib
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from sigma.vm.numba_support.dispatch import DISPATCHERS
from sigma.vm.numba_support.jit import KERNELS, Kernel

_LITERALS = (type(None), type(...), int, float, str, bytes, slice)
# What these define changes only with their versions.
_LIBRARIES = ("builtins", "math", "numpy")


def fingerprints(root: Callable[..., Any]) -> dict[Kernel, str]:
    """Those of a kernel, and of every kernel that it reaches."""
    hasher, found = _Hasher(), {}
    hasher.describe(root)
    for kernel in hasher.reached:  # which grows meanwhile
        found[kernel] = hasher.hashed([*kernel[1:], kernel.symbol, kernel.types, _contents(kernel.function)])
    return found


def kernels_called(root: Callable[..., Any], may_call: Callable[[Any, Any], bool]) -> set[Kernel]:
    """Those that can be reached from a kernel by the calls that `may_call(caller, callee)` allows."""
    reached, waiting = {root}, [root]
    while waiting:
        caller = waiting.pop()
        callees = {callee for callee in _functions_in(_contents(caller)) if may_call(caller, callee)} - reached
        reached |= callees
        waiting += callees
    return {KERNELS[function] for function in reached if function in KERNELS}


def _functions_in(value: Any) -> Iterator[FunctionType]:
    if isinstance(value, FunctionType):
        yield value
    elif isinstance(value, tuple | list):
        for item in value:
            yield from _functions_in(item)


class _Hasher:
    def __init__(self) -> None:
        self.reached: list[Kernel] = []
        self._functions: dict[FunctionType, str] = {}

    def hashed(self, value: Any) -> str:
        return hashlib.sha256(self.describe(value).encode()).hexdigest()[:32]

    def describe(self, value: Any) -> str:
        if isinstance(value, np.generic):  # whose own repr follows NumPy's print options
            return f"np.{type(value).__name__}({value.item()!r})"
        if isinstance(value, _LITERALS):
            return repr(value)
        if not isinstance(value, FunctionType):
            return f"{type(value).__name__}({','.join(map(self.describe, _parts(value)))})"
        if value not in self._functions:
            if kernel := KERNELS.get(value):  # it is called through its symbol, so its body is no part of a caller
                self._functions[value] = f"{kernel.symbol}{kernel.types}"
                self.reached.append(kernel)
            else:
                self._functions[value] = self.hashed(_contents(value))
        return self._functions[value]


def _contents(function: Any) -> Any:
    if function in DISPATCHERS:
        cases, opcode_at = DISPATCHERS[function]
        return list(cases().items()), opcode_at
    cells = [cell.cell_contents for cell in function.__closure__ or ()]
    read = list(_globals_read(function.__code__, function.__globals__))
    return function.__module__, function.__code__, function.__defaults__, function.__kwdefaults__, cells, read


def _parts(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [*getattr(value, "_fields", ()), *value]
    if isinstance(value, frozenset):
        return sorted(value, key=repr)
    if isinstance(value, CodeType):
        names = value.co_name, value.co_names, value.co_varnames, value.co_freevars
        return value.co_code, value.co_exceptiontable, value.co_consts, value.co_argcount, names
    if isinstance(value, np.ndarray):
        return value.dtype.str, value.shape, value.tobytes()
    if isinstance(value, ModuleType) and value.__spec__ is None:  # a record
        return [item for item in vars(value).items() if isinstance(item[1], int)]
    if isinstance(value, type) and issubclass(value, tuple):
        return value.__name__, getattr(value, "_fields", ()), list(getattr(value, "_field_defaults", {}).items())
    if isinstance(value, np.ufunc) or getattr(value, "__module__", "").partition(".")[0] in _LIBRARIES:
        return getattr(value, "__module__", ""), value.__name__
    raise TypeError(f"a kernel cannot depend on {value!r}, since a change in it would not be noticed")


def _globals_read(code: CodeType, namespace: dict[str, Any]) -> Iterator[Any]:
    """The value of each global, or of `module.attribute`, that some code or the code within it reads."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    for index, instruction in enumerate(instructions):
        if instruction.opname == "LOAD_GLOBAL" and instruction.argval in namespace:
            value = namespace[instruction.argval]
            for following in instructions[index + 1 :]:
                if not isinstance(value, ModuleType) or following.opname not in ("LOAD_ATTR", "LOAD_METHOD"):
                    break
                value = getattr(value, following.argval)
            yield value
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant, namespace)
