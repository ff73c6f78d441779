"""Numbering the distinct cells of a column in one pass, where NumPy would sort them and Python box each one."""

from __future__ import annotations

import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.vm.native.loading import loaded
from sigma.vm.numba_support.jit import HalfWords, Ints, exposed, inlined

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
    slots = np.zeros(1 << bits, np.uint32)
    count = loaded(number_cells)(words, len(cells), cells.itemsize // 4, _MULTIPLIER, bits, slots, firsts, numbers)
    return firsts[:count], numbers


@inlined
def _number(
    words: HalfWords, rows: int, width: int, multiplier: int, bits: int, slots: HalfWords, firsts: Ints, numbers: Ints
) -> int:
    count, mask = 0, (1 << bits) - 1
    for row in range(rows):
        start, mixed = row * width, np.int64(0)
        for k in range(width):
            mixed = (mixed + words[start + k]) * multiplier
            mixed ^= mixed >> 29
        slot = (mixed * multiplier >> 64 - bits) & mask
        while slots[slot] != 0:
            other, k = firsts[slots[slot] - 1] * width, 0
            while k < width and words[start + k] == words[other + k]:
                k += 1
            if k == width:
                break
            slot = (slot + 1) & mask
        if slots[slot] == 0:
            firsts[count], slots[slot] = row, count + 1
            count += 1
        numbers[row] = slots[slot] - 1
    return count


@exposed
def number_cells(
    words: HalfWords, rows: int, width: int, multiplier: int, bits: int, slots: HalfWords, firsts: Ints, numbers: Ints
) -> int:
    """`slots` is a hash table, which holds 1 more than a number, or 0. The commonest widths unroll as constants."""
    if width == 1:
        return _number(words, rows, 1, multiplier, bits, slots, firsts, numbers)
    if width == 2:
        return _number(words, rows, 2, multiplier, bits, slots, firsts, numbers)
    return _number(words, rows, width, multiplier, bits, slots, firsts, numbers)
