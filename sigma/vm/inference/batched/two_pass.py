"""Sum-product or max-product on a forest, by the runs of `forests`: collect to the roots, then distribute from them.

This is the Hugin form (Jensen, Lauritzen and Olesen, 1990). Each row's belief is built up where it will be read, and on
the way back a parent's belief is divided by the message that it got. So it takes no room for messages, but gives only
beliefs. For a chain it is the forward-backward algorithm.
"""

from __future__ import annotations

from typing import NamedTuple

from sigma.vm.addressing import HIGH, LOW, RANGE
from sigma.vm.header import ONE, TOTAL
from sigma.vm.inference import rows
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import Batch, Condact, Member, Network
from sigma.vm.inference.batched.forests import Run, runs_in
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import START, USED, copy, fill
from sigma.vm.tensor import lines
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, WIDE, accumulate, inverse, narrowed

# A belief is normalised again once rounding has taken its sum this far from 1.
DRIFT = 1e-14
# A message with no more cells than this is worked out again on the way back, instead of being kept.
MOST_REDONE = 2


class Side(NamedTuple):
    """One row of a factor: its first live cell, their number, and its strides in the factor and in the scales."""

    cells: int
    width: int
    stride: int
    scaling: int


@kernel
def _gather(code: Ints, ints: Ints, reals: Reals, run: int, is_root: bool, perceiving: bool) -> None:
    """Start the beliefs of a run's leaves, or of its roots, as their local evidence."""
    member = ints[ints[run + (Run.PARENT if is_root else Run.LEAF)] + Condact.MEMBER]
    row, step = ints[run + Run.LEAF_ROW], ints[run + Run.LEAF_STEP]
    if is_root:
        row, step = ints[run + Run.PARENT_ROW], ints[run + Run.PARENT_STEP]
    distribution = ints[member + Member.DISTRIBUTION]
    beliefs, percepts, live = (
        code[distribution + rows.BELIEF],
        code[distribution + rows.PERCEPTS],
        rows.work_range(code, distribution),
    )
    simple, breadth = (
        perceiving and rows.has_only_percepts(code, ints, distribution),
        batches.breadth(code, ints, member),
    )
    for _ in range(ints[run + Run.COUNT]):
        low, high = row_buffers.hull(ints, percepts, row)
        source = row_buffers.row_at(ints, percepts, row)
        if not simple:
            source = rows.work_cells(code, distribution)
            batches.gather(code, ints, reals, member, row, source, live, perceiving)
            low, high = ints[live + LOW], ints[live + HIGH]
        row_buffers.overwrite(ints, reals, beliefs, row, low, high if high != 0 else breadth)
        if high != 0:
            copy(ints, row_buffers.row_at(ints, beliefs, row) + low, source + low, high - low)
        else:
            fill(reals, row_buffers.row_at(ints, beliefs, row), breadth, 1.0)
        if ints[member + Member.IS_COVERED] == 0:
            rows.note_solved(code, ints, distribution, row)
        row += step


@inlined
def _side(ints: Ints, condact: int, row: int, is_flat: bool) -> tuple[Side, int]:
    """With the index of its first live cell."""
    member = ints[condact + Condact.MEMBER]
    support = ints[member + Member.SUPPORTS] + row * RANGE
    low, start = ints[support + LOW], ints[member + Member.BELIEFS] + row * ints[member + Member.WIDTH]
    stride, scaling = (0, 0) if is_flat else (ints[condact + Condact.STRIDE], ints[condact + Condact.SCALE_STRIDE])
    return Side(start + low, ints[support + HIGH] - low, stride, scaling), low


@inlined
def _instance(ints: Ints, run: int, index: int, flat: int) -> tuple[Side, Side, int, int]:
    """Its leaf, its parent, and the first live cells of its factor, or of `flat` instead, and of any scales."""
    batch, offset = ints[run + Run.BATCH], ints[run + Run.OFFSET] + index * ints[run + Run.OFFSET_STEP]
    leaf, low = _side(
        ints, ints[run + Run.LEAF], ints[run + Run.LEAF_ROW] + index * ints[run + Run.LEAF_STEP], flat != 0
    )
    row = ints[run + Run.PARENT_ROW] + index * ints[run + Run.PARENT_STEP]
    parent, first = _side(ints, ints[run + Run.PARENT], row, flat != 0)
    if flat != 0:
        return leaf, parent, flat, 0
    scales = ints[batch + Batch.SCALES]
    if scales != 0:
        function_row = offset // ints[batch + Batch.ROW_WIDTH] if offset != 0 else 0
        scales += function_row * ints[batch + Batch.SCALE_STEP] + low * leaf.scaling + first * parent.scaling
    return leaf, parent, ints[batch + Batch.CELLS] + offset + low * leaf.stride + first * parent.stride, scales


@inlined
def _send(
    ints: Ints, reals: Reals, out: int, source: Side, target: Side, factor: int, scales: int, work: int, arithmetic: int
) -> None:
    """The message across a factor. The scales of its function's rows vary along at most one of the two sides."""
    (cells, count, stride, scaling), (_, target_count, target_stride, target_scaling) = source, target
    if scales != 0 and target_scaling == 0:
        lines.product(reals, work, cells, scales, scaling, count, arithmetic)
        cells = work
    lines.matrix_vector(ints, reals, out, factor, cells, (target_count, target_stride), (count, stride), arithmetic)
    if scales != 0 and target_scaling != 0:
        lines.product(reals, out, out, scales, target_scaling, target_count, arithmetic)


@inlined
def _kept_at(ints: Ints, run: int, index: int) -> int:
    """Where a message is kept for the way back, or 0. The leaf's own room for local evidence is free."""
    leaf, parent = ints[ints[run + Run.LEAF] + Condact.MEMBER], ints[ints[run + Run.PARENT] + Condact.MEMBER]
    if not MOST_REDONE < ints[parent + Member.WIDTH] <= ints[leaf + Member.WIDTH]:
        return 0
    return batches.local_at(ints, leaf, ints[run + Run.LEAF_ROW] + index * ints[run + Run.LEAF_STEP])


@inlined
def _is_two_by_two(leaf: Side, parent: Side, scales: int) -> bool:
    return leaf.width == 2 and parent.width == 2 and scales == 0


@inlined
def _as_two(side: Side) -> Side:
    """With the commonest count as a constant, the compiler unrolls the loops."""
    return Side(side.cells, 2, side.stride, 0)


@inlined
def _absorb(
    ints: Ints, reals: Reals, leaf: Side, parent: Side, factor: int, scales: int, out: int, work: int, arithmetic: int
) -> bool:
    """Multiply a leaf's message into its parent, unless that leaves the parent no value."""
    (source, leaf_count, _, _), (cells, count, stride, scaling) = leaf, parent
    if leaf_count == 1:
        mass = lines.weigh(
            reals, cells, count, reals[source], (factor, stride), (scales if scales != 0 else ONE, scaling), arithmetic
        )
    else:
        _send(ints, reals, out, leaf, parent, factor, scales, work, arithmetic)
        mass = lines.multiply(reals, cells, out, count, arithmetic)
    if lines.is_moderate(mass) or mass == 0.0:
        return mass != 0.0
    accumulate(reals, TOTAL, mass)
    lines.scale(reals, cells, count, inverse(mass, arithmetic), arithmetic)
    return True


@inlined
def _collect(code: Ints, ints: Ints, reals: Reals, network: int, run: int, flat: int, arithmetic: int) -> bool:
    work = ints[network + Network.WORK]
    message = work + ints[network + Network.WIDTH]
    for index in range(ints[run + Run.COUNT]):
        leaf, parent, factor, scales = _instance(ints, run, index, flat)
        kept = _kept_at(ints, run, index)
        out = kept if kept != 0 else message
        if arithmetic == PLAIN and _is_two_by_two(leaf, parent, scales):
            possible = _absorb(ints, reals, _as_two(leaf), _as_two(parent), factor, 0, out, work, PLAIN)
        else:
            possible = _absorb(ints, reals, leaf, parent, factor, scales, out, work, arithmetic)
        if not possible:
            member = ints[ints[run + Run.PARENT] + Condact.MEMBER]
            row = ints[run + Run.PARENT_ROW] + index * ints[run + Run.PARENT_STEP]
            rows.fail_as_impossible(ints, ints[member + Member.DISTRIBUTION], row)
            return False
    return True


@inlined
def _update(
    ints: Ints,
    reals: Reals,
    network: int,
    leaf: Side,
    parent: Side,
    factor: int,
    scales: int,
    kept: int,
    arithmetic: int,
) -> None:
    """Multiply into a leaf the message from its parent, whose belief is final."""
    (cells, count, _, _), (belief, parent_count, stride, scaling) = leaf, parent
    work, width = ints[network + Network.WORK], ints[network + Network.WIDTH]
    ratio, message = work + width, work + 2 * width
    if kept == 0:
        _send(ints, reals, message, leaf, parent, factor, scales, work, arithmetic)
    lines.divide(reals, ratio, belief, kept if kept != 0 else message, parent_count, arithmetic)
    _send(ints, reals, message, Side(ratio, parent_count, stride, scaling), leaf, factor, scales, work, arithmetic)
    mass = lines.multiply(reals, cells, message, count, arithmetic)
    if not abs(mass - 1.0) < DRIFT:
        lines.scale(reals, cells, count, inverse(mass, arithmetic), arithmetic)


@inlined
def _distribute(ints: Ints, reals: Reals, network: int, run: int, arithmetic: int) -> None:
    for index in range(ints[run + Run.COUNT] - 1, -1, -1):
        leaf, parent, factor, scales = _instance(ints, run, index, 0)
        cells, count, _, _ = leaf
        if count == 1:
            reals[cells] = 1.0
        elif arithmetic == PLAIN and _is_two_by_two(leaf, parent, scales):
            _update(ints, reals, network, _as_two(leaf), _as_two(parent), factor, 0, 0, PLAIN)
        else:
            _update(ints, reals, network, leaf, parent, factor, scales, _kept_at(ints, run, index), arithmetic)


# Each pass is compiled twice, so that the usual one tests no arithmetic.


@kernel
def _collect_run(code: Ints, ints: Ints, reals: Reals, network: int, run: int, flat: int, arithmetic: int) -> bool:
    if arithmetic == PLAIN:
        return _collect(code, ints, reals, network, run, flat, PLAIN)
    return _collect(code, ints, reals, network, run, flat, arithmetic)


@kernel
def _distribute_run(ints: Ints, reals: Reals, network: int, run: int, arithmetic: int) -> None:
    if arithmetic == PLAIN:
        _distribute(ints, reals, network, run, PLAIN)
    else:
        _distribute(ints, reals, network, run, arithmetic)


@inlined
def _is_pairwise(ints: Ints, run: int) -> bool:
    return ints[ints[run + Run.BATCH] + Batch.ARITY] == 2


@kernel
def collect(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool, arithmetic: int) -> bool:
    """Multiply the network's total into TOTAL, and leave the roots with their beliefs."""
    for run in runs_in(ints, network + Network.ROOTS):
        _gather(code, ints, reals, run, True, perceiving)
    for run in runs_in(ints, network + Network.RUNS):
        if _is_pairwise(ints, run):
            _gather(code, ints, reals, run, False, perceiving)
    for run in runs_in(ints, network + Network.RUNS):
        batch, flat = ints[run + Run.BATCH], 0
        if not perceiving and ints[batch + Batch.IS_BARREN] != 0:
            flat = ints[batch + Batch.COPY]
            reals[flat] = batches.flat_weight(code, ints, batch)
        if not _collect_run(code, ints, reals, network, run, flat, arithmetic):
            return False
    for run in runs_in(ints, network + Network.ROOTS):
        for index in range(ints[run + Run.COUNT]):
            row = ints[run + Run.PARENT_ROW] + index * ints[run + Run.PARENT_STEP]
            (cells, count, _, _), _ = _side(ints, ints[run + Run.PARENT], row, False)
            accumulate(reals, TOTAL, lines.summary(reals, cells, count, arithmetic))
            mass = lines.summary(reals, cells, count, arithmetic & ~MAXIMISING)
            lines.scale(reals, cells, count, inverse(mass, arithmetic), arithmetic)
    return True


@kernel
def _narrow(ints: Ints, reals: Reals, condact: int, row: int, step: int, count: int) -> None:
    for index in range(count):
        (cells, width, _, _), _ = _side(ints, condact, row + index * step, False)
        for cell in range(cells, cells + width):
            reals[cell] = narrowed(reals[cell], WIDE)


@kernel
def distribute(ints: Ints, reals: Reals, network: int, arithmetic: int) -> None:
    """Give every leaf its belief, in floats."""
    first = ints[network + Network.RUNS + START]
    for run in range(first + ints[network + Network.RUNS + USED] - Run.SIZE, first - 1, -Run.SIZE):
        if _is_pairwise(ints, run):
            _distribute_run(ints, reals, network, run, arithmetic)
    if arithmetic & WIDE != 0:
        for run in runs_in(ints, network + Network.RUNS):
            _narrow(
                ints,
                reals,
                ints[run + Run.LEAF],
                ints[run + Run.LEAF_ROW],
                ints[run + Run.LEAF_STEP],
                ints[run + Run.COUNT],
            )
        for run in runs_in(ints, network + Network.ROOTS):
            _narrow(
                ints,
                reals,
                ints[run + Run.PARENT],
                ints[run + Run.PARENT_ROW],
                ints[run + Run.PARENT_STEP],
                ints[run + Run.COUNT],
            )
