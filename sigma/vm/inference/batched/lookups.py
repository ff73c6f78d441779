"""Factors that a distribution looks up in a function, as the features of a conditional random field do.

Each is the mean of some slices of the function, weighed by one row's belief. Mostly that row has a single value.
"""

from __future__ import annotations

from sigma.vm.addressing import Cell, Table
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
def _label(code: Ints, ints: Ints, distribution: int, row: int) -> int:
    """The one value that a row was perceived to have, if that is sure to be its belief. Otherwise -1."""
    low, high = row_buffers.support(ints, code[distribution + rows.PERCEPTS], row)
    return low if high == low + 1 and networks.has_labels(code, ints, distribution) else -1


@inlined
def _belief(code: Ints, ints: Ints, distribution: int, row: int) -> tuple[int, int, int]:
    """The range of a row's possible values, and the address that their weights are counted from."""
    beliefs, label = code[distribution + rows.BELIEF], _label(code, ints, distribution, row)
    if label >= 0:
        return label, label + 1, ONE - label
    low, high = row_buffers.support(ints, beliefs, row)
    if ints[beliefs + row_buffers.IS_DENSE] != 0:
        low, high = 0, ints[beliefs + row_buffers.WIDTH]
    return low, high, row_buffers.row_at(ints, beliefs, row)


@inlined
def _prefetch(reals: Reals, cells: int, count: int) -> None:
    for cell in range(0, min(count, MOST_PREFETCHED), TAIL):
        simd.prefetch(reals, cells + cell)
    simd.prefetch(reals, cells + count - 1)


@inlined
def _solve_rows_read(code: Ints, ints: Ints, reals: Reals, lookup: int) -> None:
    """The slices are scattered over a large table, so they are all asked for before any is waited on."""
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    for first in batches.lines_of(ints, batch):
        read, offsets = _places(ints, batch, first)
        for number in range(first, first + batches.line_length(ints, batch)):
            row = value_in(ints, read, number)
            label, cells = (
                _label(code, ints, distribution, row),
                code[lookup + Lookup.CELLS] + value_in(ints, offsets, number),
            )
            if label < 0:
                networks.ensure(code, ints, reals, distribution, row)
            else:
                _prefetch(reals, cells + label * code[lookup + Lookup.STRIDE], ints[batch + Batch.SPAN])


@fallible
@kernel
def build(code: Ints, ints: Ints, reals: Reals, lookup: Table, matched: Cell) -> None:
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    span, stride = ints[batch + Batch.SPAN], code[lookup + Lookup.STRIDE]
    _solve_rows_read(code, ints, reals, lookup)
    for first in batches.lines_of(ints, batch):
        read, offsets = _places(ints, batch, first)
        ints[matched] = 1
        for number in range(first, first + batches.line_length(ints, batch)):
            row, out = value_in(ints, read, number), ints[batch + Batch.CELLS] + number * span
            low, high, weights = _belief(code, ints, distribution, row)
            cells = code[lookup + Lookup.CELLS] + value_in(ints, offsets, number)
            lines.scaled_copy(reals, out, cells + low * stride, span, reals[weights + low])
            for column in range(low + 1, high):
                weight, start = reals[weights + column], cells + column * stride
                for i in range(span if weight != 0.0 else 0):
                    reals[out + i] += weight * reals[start + i]


@operation
@kernel
def pass_back(code: Ints, ints: Ints, reals: Reals, lookup: Table, slopes: Cell) -> None:
    """From the slopes in the factors' cells to those in the logarithms of the function's, which lie in a row buffer."""
    batch, distribution = code[lookup + Lookup.BATCH], code[lookup + Lookup.DISTRIBUTION]
    span, width = ints[batch + Batch.SPAN], ints[slopes + row_buffers.WIDTH]
    for first in batches.lines_of(ints, batch):
        read, offsets = _places(ints, batch, first)
        for number in range(first, first + batches.line_length(ints, batch)):
            row, above = value_in(ints, read, number), ints[batch + Batch.COUNTS] + number * span
            low, high, weights = _belief(code, ints, distribution, row)
            for column in range(low, high):
                weight = reals[weights + column]
                offset = value_in(ints, offsets, number) + column * code[lookup + Lookup.STRIDE]
                if weight != 0.0:
                    for used in range(offset // width, (offset + span - 1) // width + 1):
                        use_row(ints, slopes, used)
                    out, cells = ints[slopes + row_buffers.DATA] + offset, code[lookup + Lookup.CELLS] + offset
                    lines.add_product(reals, out, above, cells, span, weight)
