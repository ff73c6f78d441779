"""Joining and parting the records of many cycles, whose lengths differ, with no Python object for each."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.vm.input_buffer import RECORD
from sigma.vm.native.loading import loaded
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import HalfWords, Ints, as_reals, exposed
from sigma.vm.numba_support.python_api import word_at

Indices = NDArray[np.int64]
# In place of the size of a part that starts with the count of the cells that follow.
COUNTED = -1


def joined(cells: NDArray[Any], starts: Indices, lengths: Indices) -> NDArray[Any]:
    """Some spans of an array, end to end. Its cells must be whole multiples of four bytes."""
    out, scale = np.empty(lengths.sum(), cells.dtype), cells.itemsize // 4
    halves = [each.view(np.uint32) for each in (np.ascontiguousarray(cells), out)]
    loaded(copy_spans)(*halves, (starts * scale).ravel(), (lengths * scale).ravel(), starts.size)
    return out


def edges_of(words: Indices, count: int, sizes: Sequence[int]) -> Indices:
    """Where each part of so many records starts, and where the last ends, as [records, parts + 1]."""
    edges = np.empty((count, len(sizes) + 1), np.int64)
    loaded(find_edges)(words, count, np.array(sizes, np.int64), len(sizes), edges)
    return edges


@exposed
def copy_spans(cells: HalfWords, out: HalfWords, starts: Ints, lengths: Ints, count: int) -> int:
    at = 0
    for span in range(count):
        start, length = starts[span], lengths[span]
        for k in range(length):
            out[at + k] = cells[start + k]
        at += length
    return at


@exposed
def find_edges(words: Ints, count: int, sizes: Ints, parts: int, edges: Ints) -> int:
    at = 0
    for first in range(0, count * (parts + 1), parts + 1):
        for part in range(parts):
            edges[first + part] = at
            at += 1 + words[at] if sizes[part] == COUNTED else sizes[part]
        edges[first + parts] = at
    return at


@exposed
def pick_records(stock: Ints, firsts: Ints, codes: Ints, width: int, start: int, stop: int, out: Ints) -> int:
    """Write `width` input records for each of some cycles. Each is a first in the stock plus the cycle's code, if any.

    `codes` has the addresses of arrays, which the caller keeps alive.
    """
    at, record = 0, simd.zeros(RECORD)
    for cycle in range(start, stop):
        for k in range(width):
            choice = firsts[k] + (word_at(codes[k] + 8 * cycle) if codes[k] != 0 else 0)
            simd.store(as_reals(out), at, simd.load(as_reals(stock), choice * RECORD, record))
            at += RECORD
    return at
