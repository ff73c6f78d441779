"""Sum-product or max-product on a chain of slices, by the frontier algorithm (Zweig, 1996; Murphy, 2002).

The forward pass keeps only the message across each interface between two slices, and the backward pass works out the
rest again. Rows that all the steps share are conditioned on: each of their cases is a chain with a scale of its own,
since over many steps the odds between two cases leave the range of floats.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.header import FAULT, IMPOSSIBLE, LOG_TOTAL, TOTAL
from sigma.vm.inference import rows
from sigma.vm.inference.batched import batches, slices, stages, two_pass
from sigma.vm.inference.batched.batches import Batch, Member, Network, begin_total, log_total
from sigma.vm.inference.batched.forests import Run, runs_in
from sigma.vm.inference.batched.slices import ABSENT, Chain, Table, Track, member_of, offset_at, runs_of, tracks_of
from sigma.vm.inference.batched.stages import Pick, Product, Stage, stages_of
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.arenas import claim
from sigma.vm.storage.memory import fill, larger, may_go_on
from sigma.vm.tensor import lines
from sigma.vm.tensor.contraction import plane
from sigma.vm.tensor.log_domain import (
    LEAST_SHARE,
    LOG_DOMAIN,
    MAXIMISING,
    PLAIN,
    accumulate,
    inverse,
    merge,
    narrowed,
    times,
)
from sigma.vm.tensor.strided import Loop

# Steps between looks for Ctrl-C.
TURNS = 2**12
# A block with no more cells than this is not worth a call, or vectors.
MOST_INLINED = 12


@kernel
def _gather(code: Ints, ints: Ints, reals: Reals, chain: int, track: int, perceiving: bool, arithmetic: int) -> None:
    """Find a track's local evidence, and so its width. If it is observed, that is just a factor of the total."""
    count = live = 0
    for run in runs_of(ints, chain, track):
        count, live = count + ints[run + Run.COUNT], live + two_pass.gather(code, ints, reals, run, True, perceiving)
    width = ints[track + Track.WIDTH] = batches.breadth(code, ints, member_of(ints, track)) if live > count else 1
    reals[track + Track.MEAN_WIDTH] = live / count if live > count else 1.0
    if stages.is_axis(ints, track) and arithmetic & MAXIMISING == 0:  # a row that nothing names is summed all the same
        reals[LOG_TOTAL] -= (ints[chain + Chain.STEPS] - count) * np.log(width)
    for run in runs_of(ints, chain, track):
        these = two_pass.rows_of(code, ints, run, True)
        for index in range(ints[run + Run.COUNT] if width == 1 and ints[run + Run.LABELS] == 0 else 0):
            cell = these.cells + index * these.step + two_pass.live_range(ints, these, index)[0]
            if reals[cell] == 0.0:
                member, row, step = two_pass.place_of(ints, run, True)
                rows.fail_as_impossible(ints, ints[member + Member.DISTRIBUTION], row + index * step)
            elif reals[cell] != 1.0:
                accumulate(reals, TOTAL, reals[cell])
                reals[cell] = 1.0


@inlined
def _multiply(
    ints: Ints, reals: Reals, out: int, source: int, count: int, table: int, step: int, arithmetic: int
) -> int:
    """Multiply some cells by those of a list of tables that are present at a step. Gives where the product lies."""
    while table != 0:
        cells = offset_at(ints, table, step)
        if cells != ABSENT:
            cells, pick, index, i = (
                cells + ints[table + Table.CELLS],
                ints[table + Table.PICKS],
                ints[table + Table.INDEX],
                0,
            )
            while pick < ints[table + Table.PICKS_END]:
                cells += ints[ints[pick + Pick.VALUE] + step * ints[pick + Pick.STEP]] * ints[pick + Pick.STRIDE]
                pick += Pick.SIZE
            while i < count:
                reals[out + i], i = times(reals[source + i], reals[cells + ints[index + i]], arithmetic), i + 1
            source = out
        table = ints[table + Table.NEXT]
    return source


@kernel
def _renew(ints: Ints, reals: Reals, product: int, step: int, arithmetic: int) -> None:
    """Multiply the steady tables, and note how far each way none of them comes or goes."""
    cells, count, table = (
        ints[product + Product.STEADY],
        ints[product + Product.COUNT],
        ints[product + Product.STEADY_TABLES],
    )
    fill(reals, cells, count, 1.0)
    _multiply(ints, reals, cells, cells, count, table, step, arithmetic)
    low, high = 0, batches.MAX_INSTANCES << 32
    while table != 0:
        for end in (ints[table + Table.LOW], ints[table + Table.HIGH]):
            low, high = (max(low, end), high) if end <= step else (low, min(high, end))
        table = ints[table + Table.NEXT]
    ints[product + Product.LOW], ints[product + Product.HIGH] = low, high


@inlined
def _product(ints: Ints, reals: Reals, product: int, count: int, step: int, arithmetic: int) -> int:
    if not ints[product + Product.LOW] <= step < ints[product + Product.HIGH]:
        _renew(ints, reals, product, step, arithmetic)
    out, steady, table = ints[product + Product.CELLS], ints[product + Product.STEADY], ints[product + Product.TABLES]
    latest = ints[product + Product.LATEST] = _multiply(ints, reals, out, steady, count, table, step, arithmetic)
    return latest


@kernel
def _by_blocks(ints: Ints, reals: Reals, stage: int, out: int, vector: int, forward: bool, arithmetic: int) -> None:
    new, summed = (ints[stage + Stage.NEW], ints[stage + Stage.SUMMED]), (ints[stage + Stage.SUMMED], 1)
    (outer, inner), matrix = (new, summed) if forward else (summed, new), ints[stage + Stage.MATRIX + Product.LATEST]
    for block in range(ints[stage + Stage.KEPT]):
        cells = matrix + block * new[0] * summed[0]
        lines.matrix_vector(
            ints, reals, out + block * outer[0], cells, vector + block * inner[0], outer, inner, arithmetic
        )


@inlined
def _by_small_blocks(
    ints: Ints, reals: Reals, stage: int, shape: tuple[int, int, int], out: int, vector: int, forward: bool
) -> None:
    (kept, new, summed), matrix = shape, ints[stage + Stage.MATRIX + Product.LATEST]
    outer, inner = (
        (Loop(new, 1, summed, 0), Loop(summed, 0, 1, 1))
        if forward
        else (Loop(summed, 1, 1, 0), Loop(new, 0, summed, 1))
    )
    while kept > 0:
        plane(reals, out, matrix, vector, outer, inner, 1.0, False, PLAIN)
        kept, out, vector, matrix = kept - 1, out + outer.turns, vector + inner.turns, matrix + new * summed


@inlined
def _apply(
    ints: Ints, reals: Reals, stage: int, shape: tuple[int, int, int], out: int, vector: int, forward: bool,
    arithmetic: int,
) -> None:  # fmt: skip
    """For each kept cell, the stage's matrix or its transpose times a vector."""
    kept, new, summed = shape
    if new * summed > MOST_INLINED or arithmetic != PLAIN:
        _by_blocks(ints, reals, stage, out, vector, forward, arithmetic)
    elif new == summed == 2:  # with the commonest widths as constants, the compiler unrolls the loops
        _by_small_blocks(ints, reals, stage, (kept, 2, 2), out, vector, forward)
    else:
        _by_small_blocks(ints, reals, stage, shape, out, vector, forward)


@inlined
def _advance(
    ints: Ints, reals: Reals, stage: int, shape: tuple[int, int, int], step: int, before: int, after: int,
    arithmetic: int,
) -> bool:  # fmt: skip
    """Move the frontier over a stage, unless that leaves it no value. With no place for it, only the SUMS are found."""
    count, sums, targets = shape[0] * shape[1], ints[stage + Stage.SUMS], ints[stage + Stage.TARGETS]
    _product(ints, reals, stage + Stage.MATRIX, count * shape[2], step, arithmetic)
    vector = _product(ints, reals, stage + Stage.VECTOR, count, step, arithmetic)
    _apply(ints, reals, stage, shape, sums, before, True, arithmetic)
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
def _retreat(
    ints: Ints, reals: Reals, stage: int, shape: tuple[int, int, int], step: int, back: int, belief: int, share: float,
    arithmetic: int,
) -> None:  # fmt: skip
    """Send the message back over a stage, and give its row its belief. With a share, that is one part of a mixture."""
    (kept, new, summed), sums, weights = shape, ints[stage + Stage.SUMS], ints[stage + Stage.WEIGHTS]
    vector, targets, later = (
        ints[stage + Stage.VECTOR + Product.LATEST],
        ints[stage + Stage.TARGETS],
        ints[stage + Stage.BACK],
    )
    mass, j = 0.0, 0
    while j < new:
        total, i = 0.0, j
        while i < kept * new:
            reals[weights + i] = weight = times(reals[vector + i], reals[later + ints[targets + i]], arithmetic)
            total, i = merge(total, times(weight, reals[sums + i], arithmetic), arithmetic), i + new
        reals[belief + j], mass, j = total, merge(mass, total, arithmetic), j + 1
    _apply(ints, reals, stage, shape, back, weights, False, arithmetic)
    if not lines.is_moderate(mass):
        lines.scale(reals, back, kept * summed, inverse(mass, arithmetic), arithmetic)
    track = ints[stage + Stage.TRACK]
    offset, j = offset_at(ints, ints[track + Track.LOCAL], step) if track != 0 else ABSENT, 0
    while offset != ABSENT and j < new:
        value = reals[belief + j] / mass if arithmetic == PLAIN else _quotient(reals[belief + j], mass, arithmetic)
        if share == 0.0:
            reals[ints[member_of(ints, track) + Member.BELIEFS] + offset + j] = value
        elif value != 0.0:
            _mix(reals, ints[member_of(ints, track) + Member.LOCAL] + offset + j, value, share, arithmetic)
        j += 1


@inlined
def _quotient(part: float, whole: float, arithmetic: int) -> float:
    if part == whole:
        return 1.0
    return narrowed(times(part, inverse(whole, arithmetic), arithmetic), arithmetic)


@inlined
def _mix(reals: Reals, cell: int, value: float, share: float, arithmetic: int) -> None:
    """However unlikely a case is, what it allows stays possible."""
    reals[cell] = merge(reals[cell], larger(value, LEAST_SHARE / share) * share, arithmetic & MAXIMISING)


@inlined
def _shape_of(ints: Ints, stage: int) -> tuple[int, int, int]:
    return ints[stage + Stage.KEPT], ints[stage + Stage.NEW], ints[stage + Stage.SUMMED]


@kernel
def _fail_at(ints: Ints, stage: int, step: int) -> None:
    table = ints[stage + Stage.TABLES]
    while offset_at(ints, table, step) == ABSENT:
        table += Table.SIZE
    edge = ints[table + Table.EDGES]
    distribution = ints[member_of(ints, slices.track_of(ints, edge)) + Member.DISTRIBUTION]
    rows.fail_as_impossible(ints, distribution, slices.row_at(ints, edge, step))


@inlined
def _over_slice(ints: Ints, reals: Reals, chain: int, step: int, before: int, out: int, arithmetic: int) -> bool:
    stage, last = ints[chain + Chain.STAGES], ints[chain + Chain.STAGES_END] - Stage.SIZE
    while stage <= last:
        shape, after = _shape_of(ints, stage), ints[stage + Stage.FRONTIER] if stage != last else out
        if not _advance(ints, reals, stage, shape, step, before, after, arithmetic):
            _fail_at(ints, stage, step)
            return False
        stage, before = stage + Stage.SIZE, after
    return True


@inlined
def _forward(ints: Ints, reals: Reals, chain: int, spacing: int, arithmetic: int) -> None:
    message, count = ints[chain + Chain.MESSAGES], ints[chain + Chain.INTERFACE]
    fill(reals, message, count, 0.0)
    reals[message] = 1.0
    for step in range(ints[chain + Chain.STEPS]):
        if not _over_slice(ints, reals, chain, step, message, message + spacing, arithmetic):
            return
        if step % TURNS == TURNS - 1 and not may_go_on(ints):
            return
        message += spacing
    accumulate(reals, TOTAL, lines.summary(reals, message, count, arithmetic))


@inlined
def _backward(ints: Ints, reals: Reals, chain: int, work: int, share: float, arithmetic: int) -> None:
    first, last, count = (
        ints[chain + Chain.STAGES],
        ints[chain + Chain.STAGES_END] - Stage.SIZE,
        ints[chain + Chain.INTERFACE],
    )
    fill(reals, ints[last + Stage.BACK], count, 1.0)
    for step in range(ints[chain + Chain.STEPS] - 1, -1, -1):
        _over_slice(ints, reals, chain, step, ints[chain + Chain.MESSAGES] + step * count, 0, arithmetic)
        stage = last
        while stage >= first:
            back = ints[(stage - Stage.SIZE if stage != first else last) + Stage.BACK]
            _retreat(ints, reals, stage, _shape_of(ints, stage), step, back, work, share, arithmetic)
            stage -= Stage.SIZE
        if step % TURNS == TURNS - 1 and not may_go_on(ints):
            return


@kernel
def _collect(ints: Ints, reals: Reals, chain: int, case: int, spacing: int, arithmetic: int) -> float:
    """Pass forward in one case, and give the logarithm of its total."""
    for track in tracks_of(ints, chain):
        if ints[track + Track.STEP] == 0:
            case, ints[track + Track.VALUE] = divmod(case, ints[track + Track.WIDTH])
    for stage in stages_of(ints, chain):
        ints[stage + Stage.MATRIX + Product.HIGH] = ints[stage + Stage.VECTOR + Product.HIGH] = 0
    begin_total(reals)
    if arithmetic == PLAIN:  # as a constant, so that the loops test nothing
        _forward(ints, reals, chain, spacing, PLAIN)
    else:
        _forward(ints, reals, chain, spacing, arithmetic)
    return log_total(reals) if ints[FAULT] == 0 else -np.inf


@kernel
def _distribute(ints: Ints, reals: Reals, chain: int, work: int, share: float, arithmetic: int) -> None:
    if arithmetic == PLAIN:
        _backward(ints, reals, chain, work, share, PLAIN)
    else:
        _backward(ints, reals, chain, work, share, arithmetic)
    for track in tracks_of(ints, chain):
        if ints[track + Track.STEP] == 0 and ints[track + Track.WIDTH] > 1:
            cells = batches.local_at(ints, member_of(ints, track), ints[track + Track.FIRST])
            _mix(reals, cells + ints[track + Track.VALUE], 1.0, share, arithmetic)


@kernel
def _settle_mixtures(code: Ints, ints: Ints, reals: Reals, chain: int, beginning: bool) -> None:
    """They are added up in the rows' room for local evidence. Clear that, or at the end make it their beliefs."""
    for track in tracks_of(ints, chain):
        member, width = member_of(ints, track), ints[track + Track.WIDTH]
        for run in runs_of(ints, chain, track):
            these = two_pass.rows_of(code, ints, run, True)
            for index in range(ints[run + Run.COUNT] if width > 1 else 0):
                belief = these.cells + index * these.step
                mixture = belief - ints[member + Member.BELIEFS] + ints[member + Member.LOCAL]
                mass = lines.summary(reals, mixture, width, PLAIN) if not beginning else 0.0
                for column in range(width if not beginning else 0):
                    reals[belief + column] = reals[mixture + column] / mass
                fill(reals, mixture, width, 0.0)


@inlined
def _share(log: float, whole: float) -> float:
    return np.exp(larger(log - whole, np.log(LEAST_SHARE)))


@inlined
def _weigh_cases(ints: Ints, reals: Reals, chain: int, logs: int, spacing: int, arithmetic: int) -> float:
    """Find the logarithm of each one's total, and give that of them all. It is a fault only if all are impossible."""
    cases, peak, total = ints[chain + Chain.CASES], -np.inf, 0.0
    for case in range(cases):
        if ints[FAULT] == 0:
            reals[logs + case] = _collect(ints, reals, chain, case, spacing, arithmetic)
            peak = larger(peak, reals[logs + case])
        if ints[FAULT] == IMPOSSIBLE and (case + 1 < cases or peak > -np.inf):
            ints[FAULT] = 0
    for case in range(cases if ints[FAULT] == 0 else 0):
        total = merge(total, _share(reals[logs + case], peak), arithmetic & MAXIMISING)
    return peak + np.log(total)


@kernel
def solve(
    code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool, distributing: bool, arithmetic: int
) -> bool:
    """Multiply the network's total into TOTAL, and give the rows any beliefs, unless its slice proves too costly."""
    chain = ints[network + Network.CHAIN]
    for track in tracks_of(ints, chain):
        _gather(code, ints, reals, chain, track, perceiving, arithmetic)
    for slot in batches.batches_of(ints, network):
        batch = ints[slot]
        if not perceiving and ints[batch + Batch.IS_BARREN] != 0:
            reals[LOG_TOTAL] += ints[batch + Batch.COUNT] * np.log(batches.flat_weight(code, ints, batch))
    if ints[FAULT] != 0 or not stages.plan(ints, reals, network, perceiving):
        return ints[FAULT] != 0
    cases, spacing, log = ints[chain + Chain.CASES], ints[chain + Chain.INTERFACE] * distributing, log_total(reals)
    logs = claim(ints, chain + Chain.WORK, cases + ints[chain + Chain.INTERFACE] + spacing * ints[chain + Chain.STEPS])
    ints[chain + Chain.MESSAGES] = logs + cases
    whole = _weigh_cases(ints, reals, chain, logs, spacing, arithmetic)
    if distributing and ints[FAULT] == 0:
        is_mixture = cases > 1 or arithmetic & MAXIMISING != 0
        if is_mixture:
            _settle_mixtures(code, ints, reals, chain, True)
        for case in range(cases - 1, -1, -1):
            if reals[logs + case] > -np.inf and case != cases - 1 and ints[FAULT] == 0:
                _collect(ints, reals, chain, case, spacing, arithmetic)
            if reals[logs + case] > -np.inf and ints[FAULT] == 0:
                share = _share(reals[logs + case], whole) if is_mixture else 0.0
                _distribute(ints, reals, chain, ints[network + Network.WORK], share, arithmetic)
        if is_mixture:
            _settle_mixtures(code, ints, reals, chain, False)
        for run in runs_in(ints, chain + Chain.RUNS):
            two_pass.finish(code, ints, reals, run, True, arithmetic & ~LOG_DOMAIN)
    reals[TOTAL], reals[LOG_TOTAL] = 1.0, log + whole
    return True
