"""Loading an exposed kernel, with all that it calls, as a Python function."""

from __future__ import annotations

import ctypes
import functools
import marshal
import mmap
import os
import time
from collections.abc import Callable
from ctypes import c_char_p, c_int, c_size_t, c_void_p, py_object
from pkgutil import resolve_name
from threading import Lock
from typing import Any

import numpy as np

from sigma import cache
from sigma.errors import SigmaError
from sigma.vm import IMPORTED_AT
from sigma.vm.native.process import C_LIBRARY, LINKS_ITSELF, address_of, key_of
from sigma.vm.numba_support.jit import CELL_TYPES, INTERPRETED, KERNELS

Parts = frozenset[str]
# The parts that it has, or None for all; the code; and the symbols of the kernels that are left out.
Image = tuple[Parts | None, Any, list[str]]

_FASTCALL = 0x80
_UNREACHABLE = "abort"  # stands in for a kernel that is left out


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p))


class Loader:
    """The machine code of an exposed kernel, of which only the parts that have been asked for need to be compiled.

    It is given by its symbol, and imported only if the cache lacks it. `may_call(parts, caller, callee)` tells
    whether a user of some parts can make a call.
    """

    def __init__(self, symbol: str, may_call: Callable[[Parts, Any, Any], bool]) -> None:
        self._symbol, self._may_call, self._lock = symbol, may_call, Lock()
        self._parts: Parts | None = frozenset()
        self._method = _forever(_MethodDef(symbol.encode(), None, _FASTCALL))
        new_function = ctypes.PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(address_of("PyCFunction_NewEx"))
        self._function = new_function(ctypes.addressof(self._method), np.ndarray, None)

    def load(self, parts: Parts | None = None) -> Callable[..., int]:
        """By default, the whole. The function is always the same one, so those who already hold it gain the parts."""
        if INTERPRETED:
            return _interpreted(resolve_name(self._symbol))
        with self._lock:
            if not (self._method.function and _covers(self._parts, parts)):
                held, content, absent = self._image(parts)
                address = _mapped(absent, *content) if LINKS_ITSELF else _linked_by_llvm(content, self._symbol, absent)
                self._parts, self._method.function = held, address
        return self._function

    def _image(self, parts: Parts | None) -> Image:
        """The cache may hold the whole, and one partial image, which only grows."""
        wanted, key = _union(parts, self._parts), _key(self._symbol)
        for name in (key, f"{key}-partial") if key else ():
            if stored := cache.kept(name):
                image: Image = marshal.loads(stored)
                if _covers(image[0], wanted):
                    return image
                wanted = _union(wanted, image[0])
        image = self._built(wanted)
        if key and _key(self._symbol):  # the build may have imported what was edited meanwhile
            cache.keep(key if image[0] is None else f"{key}-partial", marshal.dumps(image))
        return image

    def _built(self, parts: Parts | None) -> Image:
        from sigma.vm.native.building import object_files
        from sigma.vm.native.linking import link

        root = resolve_name(self._symbol)
        objects, absent = object_files(root, lambda *call: parts is None or self._may_call(parts, *call))
        return parts if absent else None, link(objects, self._symbol) if LINKS_ITSELF else objects, absent


@functools.cache
def loaded(function: Callable[..., int]) -> Callable[..., int]:
    return Loader(KERNELS[function].symbol, lambda *_: True).load()


def _covers(held: Parts | None, wanted: Parts | None) -> bool:
    return held is None or (wanted is not None and wanted <= held)


def _union(some: Parts | None, others: Parts | None) -> Parts | None:
    return None if some is None or others is None else some | others


def _key(symbol: str) -> str | None:
    """A hash of the machine's sources and of all that they may import, which is quicker than each kernel's fingerprint.

    If one has been edited under this process, it does not describe the kernels that were imported, and there is none.
    """
    key = f"{symbol}-{_hash_of_sources()}"
    return None if any(IMPORTED_AT <= os.path.getmtime(path) <= time.time() for path in _sources()) else key


@functools.cache
def _sources() -> list[str]:
    folders = next(os.walk(cache.PACKAGE)), *os.walk(cache.PACKAGE / "piecewise"), *os.walk(cache.PACKAGE / "vm")
    return sorted(f"{folder}/{name}" for folder, _, names in folders for name in names if name.endswith(".py"))


@functools.cache
def _hash_of_sources() -> str:
    return key_of(_sources())


def _forever(owner: Any) -> Any:
    """Another thread may be in a kernel even while Python exits."""
    ctypes.pythonapi.Py_IncRef(py_object(owner))
    return owner


def _mapped(absent: list[str], code: bytes, entry: int, addresses: list[tuple[int, str | int]]) -> int:
    memory = _forever(mmap.mmap(-1, len(code), mmap.MAP_PRIVATE))
    memory.write(code)
    start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    stand_ins: dict[str | int, str] = dict.fromkeys(absent, _UNREACHABLE)
    for at, place in addresses:
        target = stand_ins.get(place, place)
        c_void_p.from_address(start + at).value = address_of(target) if isinstance(target, str) else start + target
    if C_LIBRARY.mprotect(c_void_p(start), c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC):
        raise SigmaError("this system does not let a program run machine code that it has made")
    return start + entry


def _linked_by_llvm(objects: list[bytes], entry: str, absent: list[str]) -> int:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_default_triple().create_target_machine(jit=True)
    engine = _forever(binding.create_mcjit_compiler(binding.parse_assembly(""), target))
    for symbol in absent:
        binding.add_symbol(symbol, address_of(_UNREACHABLE))
    for content in objects:
        engine.add_object_file(binding.ObjectFileRef.from_data(content))
    engine.finalize_object()
    return engine.get_function_address(entry)


def _interpreted(function: Callable[..., int]) -> Callable[..., int]:
    kinds = [CELL_TYPES.get(name) for name in KERNELS[function].types[:-1]]

    @np.errstate(all="ignore")
    def call(*values: Any) -> int:
        return function(*(np.frombuffer(v, kind) if kind else v for v, kind in zip(values, kinds, strict=True)))

    return call
