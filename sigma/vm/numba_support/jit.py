"""How kernels are compiled.

Numba optimises a function together with a copy of all that it calls, so a deep program takes many minutes. Here only
small helpers are copied. Each kernel is compiled and cached by itself, and called through a symbol.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numpy as np
from llvmlite import binding
from numba import config, njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, overload, register_jitable, type_callable

from sigma.vm.numba_support.interrupts import uninterrupted

# Pointers when compiled; arrays under NUMBA_DISABLE_JIT or NUMBA_BOUNDSCHECK.
Ints: TypeAlias = Any
Reals: TypeAlias = Any

Function = TypeVar("Function", bound=Callable[..., Any])

CHECKS_BOUNDS, INTERPRETED = (bool(getattr(config, name)) for name in ("BOUNDSCHECK", "DISABLE_JIT"))

_TYPES = {
    "Ints": types.int64[::1] if CHECKS_BOUNDS else types.CPointer(types.int64),
    "Reals": types.float64[::1] if CHECKS_BOUNDS else types.CPointer(types.float64),
    "int": types.int64,
    "float": types.float64,
    "bool": types.boolean,
    "None": types.none,
    "tuple[int, int]": types.UniTuple(types.int64, 2),
}
# No reference counting, and division as IEEE 754 has it.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

# In the order of their definition, which puts each after those that it calls.
_KERNELS: list[tuple[Callable[..., Any], Any, dict[str, Any]]] = []

# Numba has a cache folder for each package.
_CACHE_FOLDERS: set[Path] = set()


def inlined(function: Function) -> Function:
    """A helper that is copied into its callers."""
    return register_jitable(forceinline=True, fastmath=False, **_OPTIONS)(function)


def kernel(function: Function, **options: Any) -> Function:
    """A function that is compiled once, for the types in its annotations."""
    *arguments, result = (_type_named(name, function) for name in function.__annotations__.values())
    signature = result(*arguments)
    _KERNELS.append((function, signature, options))

    def call(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        shape = context.call_conv.get_function_type(result, arguments)
        callee = cgutils.get_or_insert_function(builder.module, shape, _symbol(function))
        status, value = context.call_conv.call_function(builder, callee, result, arguments, values)
        if CHECKS_BOUNDS:
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
        return value

    typer = functools.wraps(function)(lambda *_arguments: signature)
    type_callable(function)(lambda _context: typer)
    lower_builtin(function, *arguments)(call)
    return function


def _type_named(name: str, function: Callable[..., Any]) -> Any:
    """Any name that is not in the table is an alias of an `Annotated` type."""
    return _TYPES[name if name in _TYPES else function.__globals__[name].__origin__.__name__]


def is_kernel(function: Callable[..., Any]) -> bool:
    return any(function is other for other, _, _ in _KERNELS)


def vectorised(function: Function) -> Function:
    """A kernel whose sums may be reordered."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz"})


def _symbol(function: Callable[..., Any]) -> str:
    return f"{function.__module__}.{function.__name__}"


def compiled(function: Callable[..., Any], signature: Any, fingerprint: str, **options: Any) -> Any:
    """Numba's cache does not notice an edit in another file, so its files are named for all of the sources."""
    function.__qualname__ = f"{function.__name__}_{fingerprint}{'_checked' * CHECKS_BOUNDS}"
    with uninterrupted():  # LLVM's callbacks would print a traceback, and carry on
        dispatcher = njit(cache=cache_folder() is not None, **options)(function)
        if folder := dispatcher.stats.cache_path:
            _CACHE_FOLDERS.add(Path(folder))
        try:
            dispatcher.compile(signature)
        except Exception:  # a damaged file can raise anything
            if folder:
                _discard(Path(folder).glob(f"*.{function.__qualname__}-*"))
            if not dispatcher.overloads:  # it has one if only the saving failed
                dispatcher = njit(signature, **options)(function)
    return dispatcher.overloads[signature.args]


@functools.cache
def cache_folder() -> Path | None:
    """Where Numba keeps the kernels, if it can write anywhere."""
    try:
        return Path(str(njit(cache=True)(pointer).stats.cache_path))
    except RuntimeError:
        return None


def discard_outdated(fingerprint: str) -> None:
    _discard(file for folder in _CACHE_FOLDERS for file in folder.glob("*.nb[ic]*") if fingerprint not in file.name)


def _discard(files: Iterable[Path]) -> None:
    for file in files:
        with suppress(OSError):
            file.unlink()


def link_kernels(fingerprint: str) -> None:
    for function, signature, options in _KERNELS:
        result = compiled(function, signature, fingerprint, no_cpython_wrapper=True, **_OPTIONS, **options)
        binding.add_symbol(_symbol(function), result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def pointer(buffer: Any, kind: Any) -> Any:
    """A buffer's cells. Indexing a pointer skips the test for negative indices, which would stop vectorisation."""
    return np.frombuffer(buffer, kind)


@intrinsic
def _data(_context: Any, buffer: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(buffer)(context, builder, arguments[0]).data
        return builder.bitcast(data, context.get_value_type(signature.return_type))

    return types.CPointer(kind.instance_type)(buffer, kind), generate


@overload(pointer, strict=False)
def _pointer(buffer: Any, kind: Any) -> Any:
    if not CHECKS_BOUNDS:
        return lambda buffer, kind: _data(buffer, kind)  # type: ignore[call-arg]
    if buffer.mutable:
        return lambda buffer, kind: np.frombuffer(buffer, kind)
    return lambda buffer, kind: np.frombuffer(buffer, kind).copy()
