"""Factors that a distribution looks up in a function, as the features of a conditional random field do.

Each is the mean of some slices of the function, weighed by one row's belief. Mostly that row has a single value.
"""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW, RANGE, Cell, Table
from sigma.vm.header import ONE
from sigma.vm.inference import networks, rows
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import OFFSET, ROWS, Batch, Column, value_in
from sigma.vm.learning.weights import use_row
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.numba_support.simd import TAIL
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.tensor import lines

# Only so many of a slice's cells are asked for ahead. The processor sees that the rest follow.
MOST_PREFETCHED = 32


@record
class Lookup(Record):
    """It lies in the code."""

    BATCH: int
    DISTRIBUTION: int
    CELLS: int  # of the function
    STRIDE: int  # from one value's slice to the next


@inlined
def _places(ints: Ints, batch: int, first: int) -> tuple[Column, Column]:
    """For a line of instances, the rows that they read and the offsets of their first slices."""
    read = ROWS + ints[batch + Batch.ARITY]
    return batches.line_of_box(ints, batch, read, first), batches.line_of_box(ints, batch, OFFSET, first)


@inlined
def _labels_of(code: Ints, ints: Ints, distribution: int) -> int:
    """The supports of the percepts, if a row with just one is sure to have that value. Otherwise 0."""
    supports = ints[code[distribution + rows.PERCEPTS] + row_buffers.SUPPORTS]
    return supports if networks.has_labels(code, ints, distribution) else 0


@inlined
def _label(ints: Ints, labels: int, row: int) -> int:
    """That value, or -1."""
    support = labels + row * RANGE
    return ints[support + LOW] if labels != 0 and ints[support + HIGH] == ints[support + LOW] + 1 else -1


@inlined
def _belief(ints: Ints, beliefs: int, labels: int, row: int) -> tuple[int, int, int]:
    """The range of a row's possible values, and the address that their weights are counted from."""
    label = _label(ints, labels, row)
    if label >= 0:
        return label, label + 1, ONE - label
    low, high = row_buffers.support(ints, beliefs, row)
    if ints[beliefs + row_buffers.IS_DENSE] != 0:
        low, high = 0, ints[beliefs + row_buffers.WIDTH]
    return low, high, row_buffers.row_at(ints, beliefs, row)


@inlined
def _prefetch(reals: Reals, cells: int, count: int) -> None:
    for cell in range(0, MOST_PREFETCHED, TAIL):  # a fixed count, so that the loop is unrolled
        simd.prefetch(reals, cells + min(cell, count - 1))


@inlined
def _solve_rows_read(code: Ints, ints: Ints, reals: Reals, lookup: int) -> None:
    """The slices are scattered over a large table, so they are all asked for before any is waited on."""
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    function, stride, span = code[lookup + Lookup.CELLS], code[lookup + Lookup.STRIDE], ints[batch + Batch.SPAN]
    labels = _labels_of(code, ints, distribution)
    for first in batches.lines_of(ints, batch):
        read, offsets = _places(ints, batch, first)
        for number in range(first, first + batches.line_length(ints, batch)):
            label = _label(ints, labels, value_in(ints, read, number))
            if label >= 0:
                _prefetch(reals, function + value_in(ints, offsets, number) + label * stride, span)
            else:
                networks.ensure(code, ints, reals, distribution, value_in(ints, read, number))


@fallible
@kernel
def build(code: Ints, ints: Ints, reals: Reals, lookup: Table, matched: Cell) -> None:
    _solve_rows_read(code, ints, reals, lookup)
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    function, stride, span = code[lookup + Lookup.CELLS], code[lookup + Lookup.STRIDE], ints[batch + Batch.SPAN]
    beliefs, labels, factors = (
        code[distribution + rows.BELIEF],
        _labels_of(code, ints, distribution),
        ints[batch + Batch.CELLS],
    )
    for first in batches.lines_of(ints, batch):
        (read, offsets), ints[matched] = _places(ints, batch, first), 1
        for number in range(first, first + batches.line_length(ints, batch)):
            low, high, weights = _belief(ints, beliefs, labels, value_in(ints, read, number))
            cells, out = function + value_in(ints, offsets, number), factors + number * span
            lines.scaled_copy(reals, out, cells + low * stride, span, reals[weights + low])
            if high > low + 1:
                _add_slices(reals, out, cells, stride, span, weights, low + 1, high)


@kernel
def _add_slices(reals: Reals, out: int, cells: int, stride: int, span: int, weights: int, low: int, high: int) -> None:
    for column in range(low, high):
        weight, start = reals[weights + column], cells + column * stride
        for i in range(span if weight != 0.0 else 0):
            reals[out + i] += weight * reals[start + i]


@operation
@kernel
def pass_back(code: Ints, ints: Ints, reals: Reals, lookup: Table, slopes: Cell) -> None:
    """From the slopes in the factors' cells to those in the logarithms of the function's, which lie in a row buffer."""
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    function, stride, span = code[lookup + Lookup.CELLS], code[lookup + Lookup.STRIDE], ints[batch + Batch.SPAN]
    beliefs, labels = code[distribution + rows.BELIEF], _labels_of(code, ints, distribution)
    width, out = ints[slopes + row_buffers.WIDTH], ints[slopes + row_buffers.DATA]
    for first in batches.lines_of(ints, batch):
        read, offsets = _places(ints, batch, first)
        for number in range(first, first + batches.line_length(ints, batch)):
            low, high, weights = _belief(ints, beliefs, labels, value_in(ints, read, number))
            above = ints[batch + Batch.COUNTS] + number * span
            for column in range(low, high):
                offset, weight = value_in(ints, offsets, number) + column * stride, reals[weights + column]
                if weight != 0.0:
                    for used in range(offset // width, (offset + span - 1) // width + 1):
                        use_row(ints, slopes, used)
                    lines.add_product(reals, out + offset, above, function + offset, span, weight)
