"""Sum-product or max-product on a network that repeats a slice, by the frontier algorithm.

Rows that all the steps share are conditioned on. Each of their *cases* is a chain with a scale of its own, since over
many steps the odds between two cases leave the range of floats.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.header import FAULT, IMPOSSIBLE, LOG_TOTAL, STAMP, TOTAL
from sigma.vm.inference import rows
from sigma.vm.inference.batched import batches, frontier, stages, two_pass
from sigma.vm.inference.batched.batches import Batch, Member, Network, begin_total, log_total
from sigma.vm.inference.batched.forests import Run, runs_in
from sigma.vm.inference.batched.slices import Chain, Table, Track, member_of, runs_of, tracks_of
from sigma.vm.inference.batched.stages import Stage
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.arenas import claim
from sigma.vm.storage.memory import copy, fill, larger
from sigma.vm.tensor import lines
from sigma.vm.tensor.log_domain import LEAST_SHARE, LOG_DOMAIN, MAXIMISING, PLAIN, accumulate, merge

# What a pass is to give. Each has those before it, and the last keeps all that `revisit` needs.
TOTAL_ONLY, BELIEFS, MESSAGES = range(3)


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


@kernel
def _set_aside(code: Ints, ints: Ints, reals: Reals, chain: int, beginning: bool) -> None:
    """Move the local evidence out of the beliefs, so that they can be added up. Or at the end, normalise them."""
    for track in tracks_of(ints, chain):
        member, width = member_of(ints, track), ints[track + Track.WIDTH]
        moved = ints[member + Member.LOCAL] - ints[member + Member.BELIEFS]
        ints[ints[track + Track.LOCAL] + Table.CELLS] = ints[member + Member.LOCAL] * (width > 1)
        for run in runs_of(ints, chain, track):
            these = two_pass.rows_of(code, ints, run, True)
            for index in range(ints[run + Run.COUNT] if width > 1 else 0):
                belief = these.cells + index * these.step
                mass = 1.0 if beginning else lines.summary(reals, belief, width, PLAIN)
                for cell in range(belief, belief + width):
                    if beginning:
                        reals[cell + moved] = reals[cell]
                    reals[cell] = 0.0 if beginning else reals[cell] / mass


@kernel
def _collect(ints: Ints, reals: Reals, chain: int, case: int, spacing: int, arithmetic: int) -> float:
    """Pass forward in one case, and give the logarithm of its total."""
    for track in tracks_of(ints, chain):
        if ints[track + Track.STEP] == 0:
            case, ints[track + Track.VALUE] = divmod(case, ints[track + Track.WIDTH])
    frontier.forget_products(ints, chain)
    begin_total(reals)
    frontier.forward(ints, reals, chain, spacing, arithmetic)
    return log_total(reals) if ints[FAULT] == 0 else -np.inf


@kernel
def _distribute(ints: Ints, reals: Reals, chain: int, share: float, arithmetic: int) -> None:
    back, count = ints[frontier.last_stage(ints, chain) + Stage.BACK], ints[chain + Chain.INTERFACE]
    kept, steps = ints[chain + Chain.MESSAGES_BACK], ints[chain + Chain.STEPS]
    fill(reals, back, count, 1.0)
    frontier.backward(ints, reals, chain, 0, steps if kept == 0 else 0, share, arithmetic)
    for step in range(steps - 1 if kept != 0 else -1, -1, -1):
        copy(ints, kept + step * count, back, count)
        frontier.backward(ints, reals, chain, step, step + 1, share, arithmetic)
    for track in tracks_of(ints, chain):
        member = member_of(ints, track)
        if ints[track + Track.STEP] == 0 and ints[track + Track.WIDTH] > 1:
            cells = ints[member + Member.BELIEFS] + ints[track + Track.FIRST] * ints[member + Member.WIDTH]
            frontier.believe(reals, cells + ints[track + Track.VALUE], 1.0, share, arithmetic)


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


@inlined
def _mix_cases(code: Ints, ints: Ints, reals: Reals, chain: int, logs: int, whole: float, arithmetic: int) -> None:
    """The messages of the last case are still there."""
    last = ints[chain + Chain.CASES] - 1
    is_summed = last > 0 or arithmetic & MAXIMISING != 0 or ints[chain + Chain.MESSAGES_BACK] != 0
    if is_summed:
        _set_aside(code, ints, reals, chain, True)
    for case in range(last, -1, -1):
        if reals[logs + case] > -np.inf and case != last and ints[FAULT] == 0:
            _collect(ints, reals, chain, case, ints[chain + Chain.INTERFACE], arithmetic)
        if reals[logs + case] > -np.inf and ints[FAULT] == 0:
            _distribute(
                ints, reals, chain, _share(reals[logs + case], whole) if is_summed else frontier.ALL, arithmetic
            )
    if is_summed:
        _set_aside(code, ints, reals, chain, False)
    for run in runs_in(ints, chain + Chain.RUNS):
        two_pass.finish(code, ints, reals, run, True, arithmetic & ~LOG_DOMAIN)


@kernel
def solve(code: Ints, ints: Ints, reals: Reals, network: int, perceiving: bool, goal: int, arithmetic: int) -> bool:
    """Multiply the network's total into TOTAL, unless it declines. Even so, the beliefs have been overwritten."""
    chain = ints[network + Network.CHAIN]
    for track in tracks_of(ints, chain):
        _gather(code, ints, reals, chain, track, perceiving, arithmetic)
    for slot in batches.batches_of(ints, network):
        batch = ints[slot]
        if not perceiving and ints[batch + Batch.IS_BARREN] != 0:
            reals[LOG_TOTAL] += ints[batch + Batch.COUNT] * np.log(batches.flat_weight(code, ints, batch))
    ints[chain + Chain.REVISITABLE], ints[chain + Chain.ARITHMETIC] = 0, arithmetic
    if ints[FAULT] != 0 or not stages.plan(ints, reals, network, perceiving):
        return ints[FAULT] != 0
    cases, count, log = ints[chain + Chain.CASES], ints[chain + Chain.INTERFACE], log_total(reals)
    if goal == MESSAGES and cases > 1:
        return False
    each_way = count * ints[chain + Chain.STEPS]
    logs = claim(ints, chain + Chain.WORK, cases + count + goal * each_way)
    ints[chain + Chain.MESSAGES] = logs + cases
    ints[chain + Chain.MESSAGES_BACK] = logs + cases + count + each_way if goal == MESSAGES else 0
    whole = _weigh_cases(ints, reals, chain, logs, count * (goal != TOTAL_ONLY), arithmetic)
    if goal != TOTAL_ONLY and ints[FAULT] == 0:
        _mix_cases(code, ints, reals, chain, logs, whole, arithmetic)
    ints[chain + Chain.REVISITABLE] = ints[STAMP] if goal == MESSAGES and ints[FAULT] == 0 else 0
    reals[TOTAL], reals[LOG_TOTAL] = 1.0, log + whole
    return True


@kernel
def revisit(ints: Ints, reals: Reals, chain: int, step: int, arithmetic: int) -> None:
    """Go over one slice again, between the messages that were kept, for `frontier.add_belief`."""
    back, count = ints[frontier.last_stage(ints, chain) + Stage.BACK], ints[chain + Chain.INTERFACE]
    copy(ints, back, ints[chain + Chain.MESSAGES_BACK] + step * count, count)
    frontier.backward(ints, reals, chain, step, step + 1, 0.0, arithmetic)


@kernel
def incoming(ints: Ints, reals: Reals, chain: int, table: int, step: int, out: int) -> None:
    """Write the product of all but one factor, summed down to that factor's rows and laid out as it is."""
    batch, high, arithmetic = ints[table + Table.BATCH], ints[table + Table.HIGH], ints[chain + Chain.ARITHMETIC]
    scales = table + Table.SIZE * (ints[batch + Batch.SCALES] != 0)
    ints[table + Table.HIGH] = ints[scales + Table.HIGH] = 0
    frontier.forget_products(ints, chain)
    revisit(ints, reals, chain, step, arithmetic | LOG_DOMAIN)
    fill(reals, out, ints[batch + Batch.SPAN], 0.0)
    frontier.add_belief(ints, reals, table, step, out, 1.0, arithmetic | LOG_DOMAIN)
    ints[table + Table.HIGH] = ints[scales + Table.HIGH] = high
