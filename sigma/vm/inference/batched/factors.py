"""Reading the factors of a component, and the local evidence and beliefs of its rows."""

from __future__ import annotations

from sigma.vm.addressing import ITEMS
from sigma.vm.header import RECORDING, STAMP
from sigma.vm.inference import rows
from sigma.vm.inference.batched import batches, graphs
from sigma.vm.inference.batched.batches import Batch, Member
from sigma.vm.inference.batched.graphs import Edge, Factor, Node, distribution_of, edges_of
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel

NO_CELL = -1


@inlined
def first_cell(ints: Ints, factor: int) -> int:
    """Begin a walk over a factor's live cells, as offsets. Each row's POSITION follows it."""
    offset = 0
    for edge in edges_of(ints, factor):
        node = ints[edge + Edge.NODE]
        ints[node + Node.POSITION] = ints[node + Node.LOW]
        offset += ints[node + Node.LOW] * ints[edge + Edge.STRIDE]
    return offset


@inlined
def next_cell(ints: Ints, factor: int, offset: int) -> int:
    first = factor + Factor.SIZE + ITEMS
    edge = first + (graphs.arity_of(ints, factor) - 1) * Edge.SIZE
    while edge >= first:
        node = ints[edge + Edge.NODE]
        if ints[node + Node.POSITION] + 1 < ints[node + Node.HIGH]:
            ints[node + Node.POSITION] += 1
            return offset + ints[edge + Edge.STRIDE]
        offset -= (ints[node + Node.POSITION] - ints[node + Node.LOW]) * ints[edge + Edge.STRIDE]
        ints[node + Node.POSITION], edge = ints[node + Node.LOW], edge - Edge.SIZE
    return NO_CELL


@kernel
def copy_scaled(ints: Ints, reals: Reals, factor: int, weight: float, floor: float) -> float:
    """Write weight * the function + floor over the live cells of the batch's COPY. Gives their mean."""
    batch, start = ints[factor + Factor.BATCH], ints[factor + Factor.CELLS]
    cells, out, width = ints[batch + Batch.CELLS] + start, ints[batch + Batch.COPY], ints[batch + Batch.ROW_WIDTH]
    scales, scale_step = ints[batch + Batch.SCALES], ints[batch + Batch.SCALE_STEP]
    last, ints[batch + Batch.COPIED] = edges_of(ints, factor).stop - Edge.SIZE, 0
    node, stride = ints[last + Edge.NODE], ints[last + Edge.STRIDE]
    length, offset = ints[node + Node.HIGH] - ints[node + Node.LOW], first_cell(ints, factor)
    low, high, scale, mass, count = 0, 0 if scales != 0 else 1 << 62, weight, 0.0, 0
    while offset != NO_CELL:
        for cell in range(offset, offset + length * stride, stride):
            if not low <= start + cell < high:  # it has left one row of the function for another
                row = (start + cell) // width
                low, high, scale = row * width, (row + 1) * width, weight * reals[scales + row * scale_step]
            reals[out + cell] = value = floor if weight == 0.0 else scale * reals[cells + cell] + floor
            mass += value
        ints[node + Node.POSITION], count = ints[node + Node.HIGH] - 1, count + length
        offset = next_cell(ints, factor, offset + (length - 1) * stride)
    return mass / count


@inlined
def is_mixed(ints: Ints, reals: Reals, factor: int) -> bool:
    return batches.is_mixed(ints, reals, ints[factor + Factor.BATCH], ints[factor + Factor.NUMBER])


@inlined
def gate_of(ints: Ints, reals: Reals, factor: int) -> float:
    return reals[batches.gate_at(ints, ints[factor + Factor.BATCH], ints[factor + Factor.NUMBER])]


@inlined
def in_place(ints: Ints, reals: Reals, factor: int, perceiving: bool) -> int:
    """The address of a factor's cells, or 0 if they must be worked out."""
    batch = ints[factor + Factor.BATCH]
    left_out = not perceiving and ints[batch + Batch.IS_BARREN] != 0
    if left_out or ints[batch + Batch.SCALES] != 0 or is_mixed(ints, reals, factor):
        return 0
    return ints[batch + Batch.CELLS] + ints[factor + Factor.CELLS]


@inlined
def _is_whole(code: Ints, ints: Ints, factor: int) -> bool:
    for edge in edges_of(ints, factor):
        node = ints[edge + Edge.NODE]
        if ints[node + Node.HIGH] - ints[node + Node.LOW] != batches.breadth(code, ints, ints[node + Node.MEMBER]):
            return False
    return graphs.arity_of(ints, factor) == ints[ints[factor + Factor.BATCH] + Batch.ARITY]


@kernel
def cells_of(code: Ints, ints: Ints, reals: Reals, factor: int, perceiving: bool) -> int:
    """The address of a factor's cells, which are good until those of another in its batch are asked for."""
    batch, cells = ints[factor + Factor.BATCH], in_place(ints, reals, factor, perceiving)
    if cells != 0:
        return cells
    if not perceiving and ints[batch + Batch.IS_BARREN] != 0:
        copy_scaled(ints, reals, factor, 0.0, batches.flat_weight(code, ints, batch))
    elif is_mixed(ints, reals, factor):
        copy_scaled(ints, reals, factor, gate_of(ints, reals, factor), reals[factor + Factor.FLOOR])
    elif ints[batch + Batch.COPIED] != ints[STAMP] or ints[batch + Batch.COPIED_FROM] != ints[factor + Factor.CELLS]:
        copy_scaled(ints, reals, factor, 1.0, 0.0)
        if _is_whole(code, ints, factor):  # then it serves the other instances too
            ints[batch + Batch.COPIED], ints[batch + Batch.COPIED_FROM] = ints[STAMP], ints[factor + Factor.CELLS]
    return ints[batch + Batch.COPY]


@kernel
def widen(code: Ints, ints: Ints, node: int) -> None:
    """Make all of a row's cells live."""
    rows.set_range(ints, node, 0, rows.whole(code, ints, distribution_of(ints, node), ints[node + Node.ROW]))


@kernel
def find_floor(code: Ints, ints: Ints, reals: Reals, factor: int) -> None:
    """With a gate g, a factor is g f + (1 - g) mean(f)."""
    batch = ints[factor + Factor.BATCH]
    if ints[batch + Batch.CHILD] != 0:
        mean = batches.flat_weight(code, ints, batch)
    else:
        for edge in edges_of(ints, factor):
            widen(code, ints, ints[edge + Edge.NODE])
        mean = copy_scaled(ints, reals, factor, 1.0, 0.0)
    reals[factor + Factor.FLOOR] = (1.0 - gate_of(ints, reals, factor)) * mean


@kernel
def gather(code: Ints, ints: Ints, reals: Reals, component: int, perceiving: bool) -> None:
    """Give each row its local evidence and its live range."""
    for at in graphs.factors_of(ints, component):
        if is_mixed(ints, reals, ints[at]):
            find_floor(code, ints, reals, ints[at])
    for at in graphs.nodes_of(ints, component):
        node = ints[at]
        member, row = ints[node + Node.MEMBER], ints[node + Node.ROW]
        batches.gather(code, ints, reals, member, row, graphs.local_at(ints, node), node, perceiving)
        rows.note_solved(code, ints, distribution_of(ints, node), row)


@inlined
def wants_belief(ints: Ints, node: int, mode: int) -> bool:
    return ints[ints[node + Node.MEMBER] + Member.BELIEF_MODES] & mode != 0


@inlined
def believe(code: Ints, ints: Ints, reals: Reals, node: int, messages: int, mode: int, arithmetic: int) -> None:
    """Store a row's belief, and any prediction, given the product of the messages to it."""
    distribution, row = distribution_of(ints, node), ints[node + Node.ROW]
    rows.believe(
        code, ints, reals, distribution, row, rows.BELIEF, graphs.local_at(ints, node), node, messages, arithmetic
    )
    if mode & RECORDING != 0 and code[distribution + rows.PREDICTION] != 0:
        rows.predict(code, ints, reals, distribution, row, messages, arithmetic)


@inlined
def fail_at(ints: Ints, node: int) -> None:
    rows.fail_as_impossible(ints, distribution_of(ints, node), ints[node + Node.ROW])
