"""Moving the frontier over the stages of a chain, forward and back (Zweig, 1996; Murphy, 2002).

The forward pass keeps only the message across each interface between two slices, and the backward pass works out the
rest again. On a hidden Markov model this is the forward-backward algorithm.
"""

from __future__ import annotations

from sigma.vm.header import TOTAL
from sigma.vm.inference import rows
from sigma.vm.inference.batched import slices
from sigma.vm.inference.batched.batches import Member
from sigma.vm.inference.batched.slices import ABSENT, Chain, Table, Track, member_of, offset_at
from sigma.vm.inference.batched.stages import Pick, Product, Stage, stages_of
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fill, larger, may_go_on
from sigma.vm.tensor import lines
from sigma.vm.tensor.contraction import plane
from sigma.vm.tensor.log_domain import LEAST_SHARE, MAXIMISING, PLAIN, accumulate, inverse, merge, narrowed, times
from sigma.vm.tensor.strided import Loop

# Steps between looks for Ctrl-C.
TURNS = 2**12
# A block with no more cells than this is not worth a call, or vectors.
MOST_INLINED = 12
# In place of a share of the beliefs, to have them overwritten.
ALL = -1.0


@inlined
def picked_at(ints: Ints, table: int, step: int) -> int:
    """The offset that is given by the values of those of a table's rows that are no axes."""
    offset, pick = 0, ints[table + Table.PICKS]
    while pick < ints[table + Table.PICKS_END]:
        offset += ints[ints[pick + Pick.VALUE] + step * ints[pick + Pick.STEP]] * ints[pick + Pick.STRIDE]
        pick += Pick.SIZE
    return offset


@inlined
def _multiply(ints: Ints, reals: Reals, out: int, cells: int, count: int, table: int, step: int, how: int) -> int:
    """Multiply some cells by those of a list of tables that are present at a step. Gives where the product lies."""
    while table != 0:
        offset, index, i = offset_at(ints, table, step), ints[table + Table.INDEX], 0
        if offset != ABSENT:
            first = ints[table + Table.CELLS] + offset + picked_at(ints, table, step)
            while i < count:
                reals[out + i], i = times(reals[cells + i], reals[first + ints[index + i]], how), i + 1
            cells = out
        table = ints[table + Table.NEXT]
    return cells


@kernel
def _renew(ints: Ints, reals: Reals, product: int, step: int, arithmetic: int) -> None:
    """Multiply the steady tables, and note how far each way none of them comes or goes."""
    cells, table, low, high = ints[product + Product.STEADY], ints[product + Product.STEADY_TABLES], 0, 1 << 62
    fill(reals, cells, ints[product + Product.COUNT], 1.0)
    _multiply(ints, reals, cells, cells, ints[product + Product.COUNT], table, step, arithmetic)
    while table != 0:
        for end in (ints[table + Table.LOW], ints[table + Table.HIGH]):
            low, high = (max(low, end), high) if end <= step else (low, min(high, end))
        table = ints[table + Table.NEXT]
    ints[product + Product.LOW], ints[product + Product.HIGH] = low, high


@inlined
def forget_products(ints: Ints, chain: int) -> None:
    for stage in stages_of(ints, chain):
        ints[stage + Stage.MATRIX + Product.HIGH] = ints[stage + Stage.VECTOR + Product.HIGH] = 0


@inlined
def _product(ints: Ints, reals: Reals, product: int, count: int, step: int, arithmetic: int) -> int:
    if not ints[product + Product.LOW] <= step < ints[product + Product.HIGH]:
        _renew(ints, reals, product, step, arithmetic)
    out, steady, table = ints[product + Product.CELLS], ints[product + Product.STEADY], ints[product + Product.TABLES]
    latest = ints[product + Product.LATEST] = _multiply(ints, reals, out, steady, count, table, step, arithmetic)
    return latest


@inlined
def _by_blocks(
    ints: Ints, reals: Reals, stage: int, shape: tuple[int, int], out: int, vector: int, forward: bool, is_small: bool,
    arithmetic: int,
) -> None:  # fmt: skip
    """For each kept cell, a block of the stage's matrix, or its transpose, times a vector."""
    (new, summed), matrix, left = shape, ints[stage + Stage.MATRIX + Product.LATEST], ints[stage + Stage.KEPT]
    outer, inner = ((new, summed), (summed, 1)) if forward else ((summed, 1), (new, summed))
    down, across = Loop(outer[0], 1, outer[1], 0), Loop(inner[0], 0, inner[1], 1)
    while left > 0:
        if is_small:
            plane(reals, out, matrix, vector, down, across, 1.0, False, arithmetic)
        else:
            lines.matrix_vector(ints, reals, out, matrix, vector, outer, inner, arithmetic)
        left, out, vector, matrix = left - 1, out + outer[0], vector + inner[0], matrix + new * summed


@kernel
def _by_large_blocks(ints: Ints, reals: Reals, stage: int, out: int, vector: int, forward: bool, how: int) -> None:
    _by_blocks(
        ints, reals, stage, (ints[stage + Stage.NEW], ints[stage + Stage.SUMMED]), out, vector, forward, False, how
    )


@inlined
def _apply(ints: Ints, reals: Reals, stage: int, out: int, vector: int, forward: bool, arithmetic: int) -> None:
    new, summed = ints[stage + Stage.NEW], ints[stage + Stage.SUMMED]
    if new * summed > MOST_INLINED or arithmetic != PLAIN:
        _by_large_blocks(ints, reals, stage, out, vector, forward, arithmetic)
    elif new == summed == 2:  # with the commonest widths as constants, the compiler unrolls the loops
        _by_blocks(ints, reals, stage, (2, 2), out, vector, forward, True, PLAIN)
    else:
        _by_blocks(ints, reals, stage, (new, summed), out, vector, forward, True, PLAIN)


@inlined
def _advance(ints: Ints, reals: Reals, stage: int, step: int, before: int, after: int, arithmetic: int) -> bool:
    """Move the frontier over a stage, unless that leaves it no value. With no place for it, only the SUMS are found."""
    count, sums, targets = (
        ints[stage + Stage.VECTOR + Product.COUNT],
        ints[stage + Stage.SUMS],
        ints[stage + Stage.TARGETS],
    )
    _product(ints, reals, stage + Stage.MATRIX, ints[stage + Stage.MATRIX + Product.COUNT], step, arithmetic)
    vector, ints[stage + Stage.BEFORE] = _product(ints, reals, stage + Stage.VECTOR, count, step, arithmetic), before
    _apply(ints, reals, stage, sums, before, True, arithmetic)
    if after == 0:
        return True
    mass, i, merges = 0.0, 0, ints[stage + Stage.AFTER] != count
    if merges:
        fill(reals, after, ints[stage + Stage.AFTER], 0.0)
    while i < count:
        value, cell = times(reals[sums + i], reals[vector + i], arithmetic), after + ints[targets + i]
        reals[cell] = merge(reals[cell], value, arithmetic) if merges else value
        mass, i = merge(mass, value, arithmetic), i + 1
    if not lines.is_moderate(mass) and mass != 0.0:
        accumulate(reals, TOTAL, mass)
        lines.scale(reals, after, ints[stage + Stage.AFTER], inverse(mass, arithmetic), arithmetic)
    return mass != 0.0


@inlined
def _quotient(part: float, whole: float, arithmetic: int) -> float:
    if arithmetic == PLAIN:
        return part / whole
    return 1.0 if part == whole else narrowed(times(part, inverse(whole, arithmetic), arithmetic), arithmetic)


@inlined
def believe(reals: Reals, cell: int, value: float, share: float, arithmetic: int) -> None:
    """A share is that of one case in a mixture. However unlikely the case is, what it allows stays possible."""
    if share == ALL:
        reals[cell] = value
    elif share != 0.0 and value != 0.0:
        reals[cell] = merge(reals[cell], larger(value, LEAST_SHARE / share) * share, arithmetic & MAXIMISING)


@inlined
def _retreat(ints: Ints, reals: Reals, stage: int, step: int, back: int, share: float, arithmetic: int) -> None:
    """Send the message back over a stage, and give its row a share of its belief."""
    count, new = ints[stage + Stage.VECTOR + Product.COUNT], ints[stage + Stage.NEW]
    sums, weights, belief = ints[stage + Stage.SUMS], ints[stage + Stage.WEIGHTS], ints[stage + Stage.BELIEF]
    vector, targets = ints[stage + Stage.VECTOR + Product.LATEST], ints[stage + Stage.TARGETS]
    later, track, mass, j = ints[stage + Stage.BACK], ints[stage + Stage.TRACK], 0.0, 0
    while j < new:
        total, i = 0.0, j
        while i < count:
            reals[weights + i] = weight = times(reals[vector + i], reals[later + ints[targets + i]], arithmetic)
            total, i = merge(total, times(weight, reals[sums + i], arithmetic), arithmetic), i + new
        reals[belief + j], mass, j = total, merge(mass, total, arithmetic), j + 1
    reals[stage + Stage.MASS] = mass
    _apply(ints, reals, stage, back, weights, False, arithmetic)
    if not lines.is_moderate(mass):
        size = ints[stage + Stage.KEPT] * ints[stage + Stage.SUMMED]
        lines.scale(reals, back, size, inverse(mass, arithmetic), arithmetic)
    offset, j = offset_at(ints, ints[track + Track.LOCAL], step) if track != 0 else ABSENT, 0
    while offset != ABSENT and j < new:
        cell = ints[member_of(ints, track) + Member.BELIEFS] + offset + j
        believe(reals, cell, _quotient(reals[belief + j], mass, arithmetic), share, arithmetic)
        j += 1


@kernel
def _fail_at(ints: Ints, stage: int, step: int) -> None:
    table = ints[stage + Stage.TABLES]
    while offset_at(ints, table, step) == ABSENT:
        table += Table.SIZE
    edge = ints[table + Table.EDGES]
    distribution = ints[member_of(ints, slices.track_of(ints, edge)) + Member.DISTRIBUTION]
    rows.fail_as_impossible(ints, distribution, slices.row_at(ints, edge, step))


@inlined
def last_stage(ints: Ints, chain: int) -> int:
    return ints[chain + Chain.STAGES_END] - Stage.SIZE


@inlined
def _over_slice(ints: Ints, reals: Reals, chain: int, step: int, before: int, out: int, arithmetic: int) -> bool:
    stage, last = ints[chain + Chain.STAGES], last_stage(ints, chain)
    while stage <= last:
        after = ints[stage + Stage.FRONTIER] if stage != last else out
        if not _advance(ints, reals, stage, step, before, after, arithmetic):
            _fail_at(ints, stage, step)
            return False
        stage, before = stage + Stage.SIZE, after
    return step % TURNS != TURNS - 1 or may_go_on(ints)


@inlined
def _forward(ints: Ints, reals: Reals, chain: int, spacing: int, arithmetic: int) -> None:
    message, count = ints[chain + Chain.MESSAGES], ints[chain + Chain.INTERFACE]
    fill(reals, message, count, 0.0)
    reals[message] = 1.0
    for step in range(ints[chain + Chain.STEPS]):
        if not _over_slice(ints, reals, chain, step, message, message + spacing, arithmetic):
            return
        message += spacing
    accumulate(reals, TOTAL, lines.summary(reals, message, count, arithmetic))


@inlined
def _backward(ints: Ints, reals: Reals, chain: int, low: int, high: int, share: float, arithmetic: int) -> None:
    first, last, count = ints[chain + Chain.STAGES], last_stage(ints, chain), ints[chain + Chain.INTERFACE]
    for step in range(high - 1, low - 1, -1):
        if not _over_slice(ints, reals, chain, step, ints[chain + Chain.MESSAGES] + step * count, 0, arithmetic):
            return
        stage = last
        while stage >= first:
            back = ints[(stage - Stage.SIZE if stage != first else last) + Stage.BACK]
            _retreat(ints, reals, stage, step, back, share, arithmetic)
            stage -= Stage.SIZE


# Each pass is compiled twice, so that the usual one tests no arithmetic.


@kernel
def forward(ints: Ints, reals: Reals, chain: int, spacing: int, arithmetic: int) -> None:
    """Multiply the chain's total into TOTAL. With a spacing of 0, each message takes the place of the one before."""
    if arithmetic == PLAIN:
        _forward(ints, reals, chain, spacing, PLAIN)
    else:
        _forward(ints, reals, chain, spacing, arithmetic)


@kernel
def backward(ints: Ints, reals: Reals, chain: int, low: int, high: int, share: float, arithmetic: int) -> None:
    """Take the message that the last stage has back over some steps."""
    if arithmetic == PLAIN:
        _backward(ints, reals, chain, low, high, share, PLAIN)
    else:
        _backward(ints, reals, chain, low, high, share, arithmetic)


@kernel
def add_belief(ints: Ints, reals: Reals, table: int, step: int, out: int, weight: float, arithmetic: int) -> None:
    """Add the joint belief in a table's rows, laid out as it is, for the step that has just been gone back over."""
    stage, index, out = ints[table + Table.STAGE], ints[table + Table.INDEX], out + picked_at(ints, table, step)
    mass, matrix, summed = (
        reals[stage + Stage.MASS],
        ints[stage + Stage.MATRIX + Product.LATEST],
        ints[stage + Stage.SUMMED],
    )
    is_matrix = ints[table + Table.IS_MATRIX] != 0
    for i in range(ints[stage + Stage.VECTOR + Product.COUNT]):
        back, before = (
            reals[ints[stage + Stage.WEIGHTS] + i],
            ints[stage + Stage.BEFORE] + i // ints[stage + Stage.NEW] * summed,
        )
        for j in range(summed if is_matrix else 1):
            cell, value = out + ints[index + i], reals[ints[stage + Stage.SUMS] + i]
            if is_matrix:
                cell, value = (
                    out + ints[index + i * summed + j],
                    times(reals[before + j], reals[matrix + i * summed + j], arithmetic),
                )
            share = _quotient(times(value, back, arithmetic), mass, arithmetic)
            reals[cell] = merge(reals[cell], weight * share, arithmetic & MAXIMISING)
