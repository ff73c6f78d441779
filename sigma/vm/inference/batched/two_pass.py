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
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.dispatch import keep_branch
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.numba_support.simd import TAIL, Vector, load_line, store_line
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import START, USED, copy
from sigma.vm.tensor import lines
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, PLAIN, accumulate, inverse, narrowed
from sigma.vm.tensor.strided import Loop

# A belief is normalised again once rounding has taken its sum this far from 1.
DRIFT = 1e-14
# A message with no more cells than this is worked out again on the way back, instead of being kept.
MOST_REDONE = 2
# A factor that a whole run shares is packed if it has no more cells than these, in all and for each instance.
MOST_PACKED, MOST_PACKED_EACH = 1024, 64


class Rows(NamedTuple):
    """A run's leaves or its parents: the first of each kind of address, and its step."""

    cells: int
    step: int
    supports: int
    support_step: int
    breadth: int


class Matrices(NamedTuple):
    """A run's factors, and the scales of their function's rows or 0. Each has strides along the leaf and the parent."""

    cells: int
    step: int
    strides: tuple[int, int]
    scales: int
    scale_step: int
    scalings: tuple[int, int]


class Line(NamedTuple):
    """The live cells of one row of an instance, and that row's strides in the factor and in the scales."""

    cells: int
    width: int
    stride: int
    scaling: int


@inlined
def place_of(ints: Ints, run: int, is_parent: bool) -> tuple[int, int, int]:
    """The member of a run's leaves or parents, the first row and the step."""
    if is_parent:
        return ints[ints[run + Run.PARENT] + Condact.MEMBER], ints[run + Run.PARENT_ROW], ints[run + Run.PARENT_STEP]
    return ints[ints[run + Run.LEAF] + Condact.MEMBER], ints[run + Run.LEAF_ROW], ints[run + Run.LEAF_STEP]


@inlined
def rows_of(code: Ints, ints: Ints, run: int, is_parent: bool) -> Rows:
    member, row, step = place_of(ints, run, is_parent)
    width, spacing = ints[member + Member.WIDTH], ints[member + Member.SUPPORT_STEP]
    supports = ints[member + Member.SUPPORTS] + row * spacing
    breadth = batches.breadth(code, ints, member) if width != 0 else 1
    return Rows(ints[member + Member.BELIEFS] + row * width, step * width, supports, step * spacing, breadth)


@inlined
def live_range(ints: Ints, these: Rows, index: int) -> tuple[int, int]:
    """A row's first live index, and their count. A percept's empty support stands for the whole row."""
    support = these.supports + index * these.support_step
    return ints[support + LOW], ints[support + HIGH] - ints[support + LOW] if ints[
        support + HIGH
    ] != 0 else these.breadth


@inlined
def _find_supports(code: Ints, ints: Ints, reals: Reals, member: int, row: int, perceiving: bool) -> tuple[int, int]:
    """Say where a member's live ranges lie. Unless each row must be gathered, give where its evidence does too."""
    distribution, alike = ints[member + Member.DISTRIBUTION], member + Member.COMMON_SUPPORT
    percepts, work = code[distribution + rows.PERCEPTS], rows.work_cells(code, distribution)
    if ints[member + Member.HAS_ONLY_PERCEPTS] == 0 or (perceiving and rows.has_denials(code, ints, distribution)):
        ints[member + Member.SUPPORTS], ints[member + Member.SUPPORT_STEP] = ints[member + Member.NARROWED], RANGE
        return 0, 0
    if perceiving and ints[percepts + row_buffers.COUNT] != 0:
        ints[member + Member.SUPPORTS], ints[member + Member.SUPPORT_STEP] = (
            ints[percepts + row_buffers.SUPPORTS],
            RANGE,
        )
        return ints[percepts + row_buffers.DATA], ints[percepts + row_buffers.WIDTH]
    ints[member + Member.SUPPORTS], ints[member + Member.SUPPORT_STEP] = alike, 0
    rows.set_range(ints, alike, 0, 0)
    if not perceiving and ints[member + Member.IS_BARREN] != 0:
        batches.gather(code, ints, reals, member, row, work, alike, False)
    return work, 0


@kernel
def gather(code: Ints, ints: Ints, reals: Reals, run: int, is_root: bool, perceiving: bool) -> int:
    """Start the beliefs of a run's leaves, or of its roots, as their local evidence. Gives the count of live cells."""
    member, row, step = place_of(ints, run, is_root)
    distribution, (seen, seen_step) = (
        ints[member + Member.DISTRIBUTION],
        _find_supports(code, ints, reals, member, row, perceiving),
    )
    these, beliefs, work = (
        rows_of(code, ints, run, is_root),
        code[distribution + rows.BELIEF],
        rows.work_cells(code, distribution),
    )
    cells, support, marking, live = these.cells, these.supports, ints[member + Member.IS_COVERED] == 0, 0
    for _ in range(ints[run + Run.COUNT]):
        if seen == 0:
            batches.gather(code, ints, reals, member, row, work, support, perceiving)
        low, high = ints[support + LOW], ints[support + HIGH]
        row_buffers.overwrite(ints, reals, beliefs, row, low, high if high != 0 else these.breadth)
        if high != 0:
            copy(ints, cells + low, (seen + row * seen_step if seen != 0 else work) + low, high - low)
        else:
            lines.set_to_one(reals, cells, these.breadth)
        if marking:
            rows.note_solved(code, ints, distribution, row)
        row, cells, support = row + step, cells + these.step, support + these.support_step
        live += high - low if high != 0 else these.breadth
    is_overlaid = seen != 0 and seen != work and seen_step == 0
    are_labels = is_overlaid and live == ints[run + Run.COUNT] and these.breadth > 1
    ints[run + Run.LABELS] = seen if are_labels and ints[member + Member.IS_PARENT] == 0 else 0
    return live


@inlined
def matrices_of(ints: Ints, run: int) -> Matrices:
    batch, leaf, parent = ints[run + Run.BATCH], ints[run + Run.LEAF], ints[run + Run.PARENT]
    offset, step = ints[run + Run.OFFSET], ints[run + Run.OFFSET_STEP] if ints[run + Run.COUNT] > 1 else 0
    scales, scale_step = ints[batch + Batch.SCALES], 0
    if scales != 0:  # then each factor is made of whole rows of the function
        width, spacing = ints[batch + Batch.ROW_WIDTH], ints[batch + Batch.SCALE_STEP]
        scales, scale_step = scales + offset // width * spacing, step // width * spacing
    strides = ints[leaf + Condact.STRIDE], ints[parent + Condact.STRIDE]
    scalings = ints[leaf + Condact.SCALE_STRIDE], ints[parent + Condact.SCALE_STRIDE]
    return Matrices(ints[batch + Batch.CELLS] + offset, step, strides, scales, scale_step, scalings)


@inlined
def _packed(
    reals: Reals, out: int, matrices: Matrices, leaves: Rows, parents: Rows, count: int, upward: bool
) -> Matrices:
    """A small factor that a long run shares, copied with its scales and laid out along the row that it sends to."""
    (leaf_stride, parent_stride), (leaf_scaling, parent_scaling) = matrices.strides, matrices.scalings
    is_ready = matrices.scales == 0 and (parent_stride if upward else leaf_stride) == 1
    if (
        is_ready
        or matrices.step != 0
        or leaves.breadth * parents.breadth > min(MOST_PACKED, MOST_PACKED_EACH * (count - 1))
    ):
        return matrices
    down, across = (parents.breadth, 1) if upward else (1, leaves.breadth)
    scales = matrices.scales if matrices.scales != 0 else ONE
    for i in range(leaves.breadth):
        at, cell, scale, left = (
            out + i * down,
            matrices.cells + i * leaf_stride,
            scales + i * leaf_scaling,
            parents.breadth,
        )
        if across == parent_stride == 1 and parent_scaling == 0:
            lines.scaled_copy(reals, at, cell, left, reals[scale])
            continue
        while left > 0:
            reals[at] = reals[cell] * reals[scale]
            at, cell, scale, left = at + across, cell + parent_stride, scale + parent_scaling, left - 1
    return Matrices(out, 0, (down, across), 0, 0, (0, 0))


@inlined
def instance_of(ints: Ints, leaves: Rows, parents: Rows, matrices: Matrices, index: int) -> tuple[Line, Line, int, int]:
    """Its leaf, its parent, and the first live cells of its factor and of any scales."""
    (low, count), (first, parent_count) = live_range(ints, leaves, index), live_range(ints, parents, index)
    (leaf_stride, parent_stride), (leaf_scaling, parent_scaling) = matrices.strides, matrices.scalings
    leaf = Line(leaves.cells + index * leaves.step + low, count, leaf_stride, leaf_scaling)
    parent = Line(parents.cells + index * parents.step + first, parent_count, parent_stride, parent_scaling)
    factor = matrices.cells + index * matrices.step + low * leaf_stride + first * parent_stride
    return (
        leaf,
        parent,
        factor,
        matrices.scales + index * matrices.scale_step + low * leaf_scaling + first * parent_scaling,
    )


@inlined
def _send(
    ints: Ints, reals: Reals, out: int, source: Line, target: Line, factor: int, scales: int, work: int, arithmetic: int
) -> None:
    """The message across a factor. The scales of its function's rows vary along at most one of the two lines."""
    cells, kept, summed = source.cells, (target.width, target.stride), (source.width, source.stride)
    if scales != 0 and target.scaling == 0:
        lines.product(reals, work, cells, scales, source.scaling, source.width, arithmetic)
        cells = work
    lines.matrix_vector(ints, reals, out, factor, cells, kept, summed, arithmetic)
    if scales != 0 and target.scaling != 0:
        lines.product(reals, out, out, scales, target.scaling, target.width, arithmetic)


@inlined
def kept_messages(ints: Ints, run: int, otherwise: int) -> tuple[int, int]:
    """Where a run's first message is kept for the way back, and the step. A leaf's room for local evidence is free."""
    (leaf, row, step), (parent, _, _) = place_of(ints, run, False), place_of(ints, run, True)
    if MOST_REDONE < ints[parent + Member.WIDTH] <= ints[leaf + Member.WIDTH]:
        return batches.local_at(ints, leaf, row), step * ints[leaf + Member.WIDTH]
    return otherwise, 0


@inlined
def _as_two(line: Line) -> Line:
    """With the commonest width as a constant, the compiler unrolls the loops."""
    return Line(line.cells, 2, line.stride, 0)


@inlined
def _absorb(
    ints: Ints, reals: Reals, leaf: Line, parent: Line, factor: int, scales: int, out: int, work: int, arithmetic: int
) -> bool:
    """Multiply a leaf's message into its parent, unless that leaves the parent no value."""
    if leaf.width != 1:
        _send(ints, reals, out, leaf, parent, factor, scales, work, arithmetic)
        mass = lines.multiply(reals, parent.cells, out, parent.width, arithmetic)
    elif reals[leaf.cells] == 1.0 and parent.stride == 1 and scales == 0:  # the message is a line of the factor
        mass = lines.multiply(reals, parent.cells, factor, parent.width, arithmetic)
    else:
        scaling = scales if scales != 0 else ONE, parent.scaling
        mass = lines.weigh(
            reals, parent.cells, parent.width, reals[leaf.cells], (factor, parent.stride), scaling, arithmetic
        )
    if lines.is_moderate(mass) or mass == 0.0:
        return mass != 0.0
    accumulate(reals, TOTAL, mass)
    lines.scale(reals, parent.cells, parent.width, inverse(mass, arithmetic), arithmetic)
    return True


@inlined
def _multiply_in(reals: Reals, cells: int, length: int, message: Vector) -> bool:
    """Multiply a message into a whole row, unless that would leave it no value."""
    belief = simd.product(load_line(reals, cells, length, message), message)
    mass = simd.sum_of(belief)
    if not lines.is_moderate(mass):
        if mass == 0.0:
            return False
        accumulate(reals, TOTAL, mass)
        belief = simd.product(belief, simd.spread(1.0 / mass, message))
    store_line(reals, cells, length, belief)
    return True


@inlined
def _collect_in_registers(
    ints: Ints, reals: Reals, leaves: Rows, parents: Rows, matrices: Matrices, count: int, kept: tuple[int, int],
    maximising: bool, zero: Vector,
) -> int:  # fmt: skip
    """As `_absorb`, for as long as each parent is whole and stays possible. Gives the count of instances done."""
    length = parents.breadth
    if leaves.step == 0 and leaves.breadth == 1 and reals[leaves.cells] == 1.0:  # each factor is its own message
        for index in range(count):
            message = load_line(reals, matrices.cells + index * matrices.step, length, zero)
            is_whole = live_range(ints, parents, index)[1] == length
            if not (is_whole and _multiply_in(reals, parents.cells + index * parents.step, length, message)):
                return index
        return count
    for index in range(count):
        leaf, parent, factor, _ = instance_of(ints, leaves, parents, matrices, index)
        if parent.width != length:
            return index
        message = lines.across_rows(
            reals, factor, leaf.cells, length, Loop(leaf.width, 0, leaf.stride, 1), maximising, zero
        )
        if not _multiply_in(reals, parent.cells, length, message):
            return index
        if leaf.width != 1:
            store_line(reals, kept[0] + index * kept[1], length, message)
    return count


@inlined
def _collect_whole_rows(
    ints: Ints, reals: Reals, leaves: Rows, parents: Rows, matrices: Matrices, count: int, kept: tuple[int, int],
    maximising: bool,
) -> int:  # fmt: skip
    """The first instances, if a parent fits a few vectors and the factor lies along it."""
    if matrices.scales != 0 or matrices.strides[1] != 1 or not TAIL <= parents.breadth <= 4 * TAIL:
        return 0
    if parents.breadth == TAIL:
        return _collect_in_registers(ints, reals, leaves, parents, matrices, count, kept, maximising, simd.zeros(8))
    if parents.breadth <= 2 * TAIL:
        return _collect_in_registers(ints, reals, leaves, parents, matrices, count, kept, maximising, simd.zeros(16))
    if parents.breadth <= 3 * TAIL:
        return _collect_in_registers(ints, reals, leaves, parents, matrices, count, kept, maximising, simd.zeros(24))
    return _collect_in_registers(ints, reals, leaves, parents, matrices, count, kept, maximising, simd.zeros(32))


@inlined
def _collect(code: Ints, ints: Ints, reals: Reals, network: int, run: int, perceiving: bool, arithmetic: int) -> bool:
    work, count, batch = ints[network + Network.WORK], ints[run + Run.COUNT], ints[run + Run.BATCH]
    leaves, parents, matrices = rows_of(code, ints, run, False), rows_of(code, ints, run, True), matrices_of(ints, run)
    if ints[run + Run.LABELS] != 0:  # which spares a miss in the cache for each wide row
        leaves = Rows(ints[run + Run.LABELS], 0, leaves.supports, leaves.support_step, leaves.breadth)
    if not perceiving and ints[batch + Batch.IS_BARREN] != 0:
        reals[ints[batch + Batch.COPY]], ints[batch + Batch.COPIED] = batches.flat_weight(code, ints, batch), 0
        matrices = Matrices(ints[batch + Batch.COPY], 0, (0, 0), 0, 0, (0, 0))
    elif arithmetic & LOG_DOMAIN == 0:
        matrices = _packed(reals, ints[network + Network.PACKED], matrices, leaves, parents, count, True)
    kept, kept_step = kept_messages(ints, run, work + ints[network + Network.WIDTH])
    done = 0
    if arithmetic & LOG_DOMAIN == 0:
        done = _collect_whole_rows(
            ints, reals, leaves, parents, matrices, count, (kept, kept_step), arithmetic != PLAIN
        )
    for index in range(done, count):
        (leaf, parent, factor, scales), out = (
            instance_of(ints, leaves, parents, matrices, index),
            kept + index * kept_step,
        )
        if arithmetic == PLAIN and leaf.width == parent.width == 2 and scales == 0:
            possible = _absorb(ints, reals, _as_two(leaf), _as_two(parent), factor, 0, out, work, PLAIN)
        else:
            possible = _absorb(ints, reals, leaf, parent, factor, scales, out, work, arithmetic)
        if not possible:
            member, row, step = place_of(ints, run, True)
            rows.fail_as_impossible(ints, ints[member + Member.DISTRIBUTION], row + index * step)
            return False
    return True


@inlined
def update(
    ints: Ints, reals: Reals, leaf: Line, parent: Line, factor: int, scales: int, kept: int, work: int, width: int,
    arithmetic: int,
) -> None:  # fmt: skip
    """Multiply into a leaf the message from its parent, whose belief is final."""
    ratio, message = Line(work + width, parent.width, parent.stride, parent.scaling), work + 2 * width
    if kept == 0:
        _send(ints, reals, message, leaf, parent, factor, scales, work, arithmetic)
    lines.divide(reals, ratio.cells, parent.cells, kept if kept != 0 else message, parent.width, arithmetic)
    _send(ints, reals, message, ratio, leaf, factor, scales, work, arithmetic)
    mass = lines.multiply(reals, leaf.cells, message, leaf.width, arithmetic)
    if not abs(mass - 1.0) < DRIFT:
        lines.scale(reals, leaf.cells, leaf.width, inverse(mass, arithmetic), arithmetic)


@inlined
def _distribute_in_registers(
    ints: Ints, reals: Reals, leaves: Rows, parents: Rows, matrices: Matrices, last: int, kept: tuple[int, int],
    ratio: int, zero: Vector,
) -> int:  # fmt: skip
    """As `update`, for as long as both rows are whole. Gives the last instance that is left."""
    length, belief, latest = leaves.breadth, zero, 0
    ones, shares = simd.spread(1.0, zero), lines.unrepeated(length, zero)
    for index in range(last, -1, -1):
        leaf, parent, factor, _ = instance_of(ints, leaves, parents, matrices, index)
        if leaf.width != length or parent.width != length:
            return index
        if parent.cells != latest:  # on a chain it is still in the registers
            belief = load_line(reals, parent.cells, length, zero)
        inverses = simd.quotient(ones, load_line(reals, kept[0] + index * kept[1], length, zero))
        store_line(reals, ratio, length, simd.product(belief, inverses))
        message = lines.across_rows(reals, factor, ratio, length, Loop(length, 0, parent.stride, 1), False, zero)
        belief, latest = simd.product(load_line(reals, leaf.cells, length, zero), message), leaf.cells
        mass = simd.sum_of(simd.product(belief, shares))
        if not abs(mass - 1.0) < DRIFT:
            belief = simd.product(belief, simd.spread(1.0 / mass, zero))
            keep_branch()
        store_line(reals, leaf.cells, length, belief)
    return -1


@inlined
def _distribute_whole_rows(
    ints: Ints, reals: Reals, leaves: Rows, parents: Rows, matrices: Matrices, last: int, kept: tuple[int, int],
    ratio: int,
) -> int:  # fmt: skip
    if matrices.scales != 0 or matrices.strides[0] != 1 or kept[0] == 0 or not TAIL <= leaves.breadth <= 4 * TAIL:
        return last
    if leaves.breadth == TAIL:
        return _distribute_in_registers(ints, reals, leaves, parents, matrices, last, kept, ratio, simd.zeros(8))
    if leaves.breadth <= 2 * TAIL:
        return _distribute_in_registers(ints, reals, leaves, parents, matrices, last, kept, ratio, simd.zeros(16))
    if leaves.breadth <= 3 * TAIL:
        return _distribute_in_registers(ints, reals, leaves, parents, matrices, last, kept, ratio, simd.zeros(24))
    return _distribute_in_registers(ints, reals, leaves, parents, matrices, last, kept, ratio, simd.zeros(32))


@inlined
def _distribute(code: Ints, ints: Ints, reals: Reals, network: int, run: int, arithmetic: int) -> None:
    work, width, last = ints[network + Network.WORK], ints[network + Network.WIDTH], ints[run + Run.COUNT] - 1
    leaves, parents, matrices = rows_of(code, ints, run, False), rows_of(code, ints, run, True), matrices_of(ints, run)
    while last >= 0:  # observed leaves need no factor, and often there are no others
        low, count = live_range(ints, leaves, last)
        if count != 1:
            break
        reals[leaves.cells + last * leaves.step + low], last = 1.0, last - 1
    if arithmetic == PLAIN:
        matrices = _packed(reals, ints[network + Network.PACKED], matrices, leaves, parents, last + 1, False)
    kept, kept_step = kept_messages(ints, run, 0)
    if arithmetic == PLAIN:
        last = _distribute_whole_rows(ints, reals, leaves, parents, matrices, last, (kept, kept_step), work)
    for index in range(last, -1, -1):
        leaf, parent, factor, scales = instance_of(ints, leaves, parents, matrices, index)
        if leaf.width == 1:
            reals[leaf.cells] = 1.0
        elif arithmetic == PLAIN and leaf.width == parent.width == 2 and scales == 0:
            update(ints, reals, _as_two(leaf), _as_two(parent), factor, 0, 0, work, width, PLAIN)
        else:
            update(ints, reals, leaf, parent, factor, scales, kept + index * kept_step, work, width, arithmetic)


# Each pass is compiled twice, so that the usual one tests no arithmetic.


@kernel
def _collect_run(
    code: Ints, ints: Ints, reals: Reals, network: int, run: int, perceiving: bool, arithmetic: int
) -> bool:
    if arithmetic == PLAIN:
        return _collect(code, ints, reals, network, run, perceiving, PLAIN)
    if arithmetic == MAXIMISING:
        return _collect(code, ints, reals, network, run, perceiving, MAXIMISING)
    return _collect(code, ints, reals, network, run, perceiving, arithmetic | LOG_DOMAIN)


@kernel
def _distribute_run(code: Ints, ints: Ints, reals: Reals, network: int, run: int, arithmetic: int) -> None:
    if arithmetic == PLAIN:
        _distribute(code, ints, reals, network, run, PLAIN)
    else:
        _distribute(code, ints, reals, network, run, arithmetic)


@inlined
def _is_pairwise(ints: Ints, run: int) -> bool:
    return ints[ints[run + Run.BATCH] + Batch.ARITY] == 2


@kernel
def collect(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool, arithmetic: int) -> bool:
    """Multiply the network's total into TOTAL, and leave the roots with their beliefs."""
    for run in runs_in(ints, network + Network.ROOTS):
        gather(code, ints, reals, run, True, perceiving)
    for run in runs_in(ints, network + Network.RUNS):
        if _is_pairwise(ints, run):
            gather(code, ints, reals, run, False, perceiving)
    for run in runs_in(ints, network + Network.RUNS):
        if not _collect_run(code, ints, reals, network, run, perceiving, arithmetic):
            return False
    for run in runs_in(ints, network + Network.ROOTS):
        roots = rows_of(code, ints, run, True)
        for index in range(ints[run + Run.COUNT]):
            low, count = live_range(ints, roots, index)
            cells = roots.cells + index * roots.step + low
            accumulate(reals, TOTAL, lines.summary(reals, cells, count, arithmetic))
            mass = lines.summary(reals, cells, count, arithmetic & ~MAXIMISING)
            lines.scale(reals, cells, count, inverse(mass, arithmetic), arithmetic)
            reals[cells] = 1.0 if count == 1 else reals[cells]
    return True


@kernel
def finish(code: Ints, ints: Ints, reals: Reals, run: int, is_root: bool, arithmetic: int) -> None:
    """Turn the beliefs of a run's leaves or roots into floats, and copy them if they are also predictions."""
    (member, row, step), these = place_of(ints, run, is_root), rows_of(code, ints, run, is_root)
    distribution, in_log_domain = ints[member + Member.DISTRIBUTION], arithmetic & LOG_DOMAIN != 0
    predictions = code[distribution + rows.PREDICTION] if rows.is_predicting(code, ints, distribution) else 0
    for index in range(ints[run + Run.COUNT] if in_log_domain or predictions != 0 else 0):
        low, count = live_range(ints, these, index)
        cells = these.cells + index * these.step + low
        for cell in range(cells, cells + count if in_log_domain else cells):
            reals[cell] = narrowed(reals[cell], LOG_DOMAIN)
        if predictions != 0:
            row_buffers.overwrite(ints, reals, predictions, row + index * step, low, low + count)
            copy(ints, row_buffers.row_at(ints, predictions, row + index * step) + low, cells, count)


@kernel
def distribute(code: Ints, ints: Ints, reals: Reals, network: int, arithmetic: int) -> None:
    """Give every leaf its belief."""
    first = ints[network + Network.RUNS + START]
    for run in range(first + ints[network + Network.RUNS + USED] - Run.SIZE, first - 1, -Run.SIZE):
        if _is_pairwise(ints, run) and ints[run + Run.LABELS] == 0:
            _distribute_run(code, ints, reals, network, run, arithmetic)
    for run in runs_in(ints, network + Network.RUNS):
        if _is_pairwise(ints, run):
            finish(code, ints, reals, run, False, arithmetic)
    for run in runs_in(ints, network + Network.ROOTS):
        finish(code, ints, reals, run, True, arithmetic)
