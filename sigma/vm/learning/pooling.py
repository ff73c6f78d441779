"""The statistics of a batch whose instances share one factor, such as a chain's transitions, added up in a table.

They are those of `teaching`, but are found a row of the function at a time, and given once for the whole batch.
"""

from __future__ import annotations

from sigma.vm.inference.batched import factors, graphs
from sigma.vm.inference.batched.batches import Batch
from sigma.vm.inference.batched.factors import NO_CELL
from sigma.vm.inference.batched.graphs import Edge, Node
from sigma.vm.learning import teaching
from sigma.vm.learning.teaching import FLAT, INFERRED, NEARLY_ALL, OBSERVED
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill, larger
from sigma.vm.tensor import lines


@inlined
def _child_of(ints: Ints, factor: int) -> int:
    return ints[graphs.edges_of(ints, factor).stop - Edge.SIZE + Edge.NODE]


@inlined
def suits(code: Ints, ints: Ints, reals: Reals, batch: int, factor: int) -> bool:
    """Whether the batch has a pool, and the factor has whole rows of the function."""
    if ints[batch + Batch.POOL] == 0 or graphs.arity_of(ints, factor) != ints[batch + Batch.ARITY]:
        return False
    child, breadth = _child_of(ints, factor), reals[code[ints[batch + Batch.FUNCTION] + teaching.BREADTH]]
    return ints[child + Node.LOW] == 0 and ints[child + Node.HIGH] == breadth


@inlined
def _next_row(ints: Ints, factor: int, offset: int, length: int) -> int:
    ints[_child_of(ints, factor) + Node.POSITION] = length - 1
    return factors.next_cell(ints, factor, offset + length - 1)


@inlined
def _scale_of(ints: Ints, reals: Reals, batch: int, offset: int) -> float:
    scales, row = ints[batch + Batch.SCALES], offset // ints[batch + Batch.ROW_WIDTH]
    return reals[scales + row * ints[batch + Batch.SCALE_STEP]] if scales != 0 else 1.0


@inlined
def _is_flat(reals: Reals, message: int, length: int) -> bool:
    least = most = reals[message]
    for i in range(1, length):
        least, most = min(least, reals[message + i]), larger(most, reals[message + i])
        if most - least > FLAT * most:
            return False
    return True


@inlined
def _table_of(ints: Ints, batch: int, field: int) -> int:
    return ints[batch + Batch.POOL] + ints[batch + Batch.SPAN] * (field == INFERRED)


@kernel
def add(ints: Ints, reals: Reals, batch: int, factor: int, message: int, gate: float) -> None:
    """Add each cell's posterior share, except in rows over which the message is flat."""
    cells, length = ints[batch + Batch.CELLS], ints[_child_of(ints, factor) + Node.HIGH]
    if ints[batch + Batch.IS_POOLING] == 0:
        ints[batch + Batch.IS_POOLING] = 1
        fill(reals, ints[batch + Batch.POOL], 2 * ints[batch + Batch.SPAN], 0.0)
    joint = given = heaviest = peak = 0.0
    offset = best = factors.first_cell(ints, factor)
    while offset != NO_CELL:
        mass = _scale_of(ints, reals, batch, offset) * lines.dot(reals, message + offset, cells + offset, length)
        joint += mass
        if not _is_flat(reals, message + offset, length):
            given, best, heaviest = given + mass, offset if mass > heaviest else best, larger(mass, heaviest)
        offset = _next_row(ints, factor, offset, length)
    for cell in range(best, best + length):
        peak = larger(peak, _scale_of(ints, reals, batch, best) * reals[cells + cell] * reals[message + cell])
    table = _table_of(ints, batch, OBSERVED if peak >= NEARLY_ALL * given else INFERRED)
    offset = factors.first_cell(ints, factor) if given > 0.0 else NO_CELL
    while offset != NO_CELL:
        if not _is_flat(reals, message + offset, length):
            weight = _scale_of(ints, reals, batch, offset) * gate / joint
            lines.add_product(reals, table + offset, message + offset, cells + offset, length, weight)
        offset = _next_row(ints, factor, offset, length)


@kernel
def give_all(code: Ints, ints: Ints, reals: Reals, batch: int) -> None:
    function, cells, width = ints[batch + Batch.FUNCTION], ints[batch + Batch.CELLS], ints[batch + Batch.ROW_WIDTH]
    for field in (OBSERVED, INFERRED):
        table = _table_of(ints, batch, field)
        for row in range(ints[batch + Batch.SPAN] // width):
            for cell in range(row * width, (row + 1) * width):
                teaching.give(code, ints, reals, function, row, float(cells + cell), reals[table + cell], field)
