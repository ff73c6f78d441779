"""Numbering the distinct cells of a column in one pass, where NumPy would sort them and Python box each one."""

from __future__ import annotations

import functools
import secrets
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from sigma.vm.entry import exposed

Indices = NDArray[np.int64]

# No result depends on it. It is random so that no table can be made to collide.
_MULTIPLIER = secrets.randbits(63) | 1


def numbered(cells: NDArray[Any]) -> tuple[Indices, Indices]:
    """Where each distinct cell first appears, in order, and each cell's number among those.

    Cells are compared by their bytes, which must come in fours, and so objects by identity.
    """
    words = np.frombuffer(np.ascontiguousarray(cells), np.uint32)
    firsts, numbers = np.empty(len(cells), np.int64), np.empty(len(cells), np.int64)
    bits = len(cells).bit_length() + 1
    count = _compiled()(words, cells.itemsize // 4, _MULTIPLIER, bits, np.zeros(1 << bits, np.uint32), firsts, numbers)
    return firsts[:count], numbers


def _number(words: Any, width: int, multiplier: int, bits: int, slots: Any, firsts: Any, numbers: Any) -> int:
    """`slots` is a hash table, which holds 1 more than a number, or 0."""
    count, mask = 0, len(slots) - 1
    for row in range(len(numbers)):
        start, mixed = row * width, np.int64(0)
        for k in range(width):
            mixed = (mixed + words[np.uint64(start + k)]) * multiplier
            mixed ^= mixed >> 29
        slot = (mixed * multiplier >> 64 - bits) & mask
        while slots[slot] != 0:
            other, k = firsts[slots[slot] - 1] * width, 0
            while k < width and words[np.uint64(start + k)] == words[np.uint64(other + k)]:
                k += 1
            if k == width:
                break
            slot = (slot + 1) & mask
        if slots[slot] == 0:
            firsts[count], slots[slot] = row, count + 1
            count += 1
        numbers[row] = slots[slot] - 1
    return count


@functools.cache
def _compiled() -> Callable[..., int]:
    words, whole = numba.typeof(np.frombuffer(b"", np.uint32)), numba.int64
    return exposed(_number, whole(words, whole, whole, whole, numba.uint32[::1], whole[::1], whole[::1]))
