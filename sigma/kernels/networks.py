"""Passing the messages of one network: a set of rows that condacts link.

A network is three lists of steps. The first gathers what its rows are told. The second multiplies and summarises
its factors down to a total, then runs backward, which gives each factor and row the product of all the others.
The third finds the total without the percepts. Where a loop was cut, steps repeat until its two sides agree.
"""

from __future__ import annotations

import numpy as np

from sigma.kernels import header, products, rows, sheets
from sigma.kernels.contraction import contract, contract_line, live_span, scale_live
from sigma.kernels.header import EVIDENCE, FAULT, IMPOSSIBLE, LOG_EVIDENCE, LOG_TOTAL, MODE, SAID, STAMP, TOTAL
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import fail, fill, larger, may_go_on, total

# A network's table in the code, and its cells in memory.
GATHERING, PASSING, PASSING_BACK, TEACHING, STATE, MAXIMISES = range(6)
BASELINE_GATHERING, BASELINE_PASSING, CONSTANT_BASELINE, FIELDS = range(6, 10)
GATHERED, SOLVED, TOLD, BASELINE_KNOWN, LOG_BASELINE, NEXT_TEACHER, STATE_FIELDS = range(7)

# A step is its kind, the modes that need it, its length, and its operands.
KIND, NEEDS, LENGTH, OPERANDS = range(4)
(
    END,
    END_UNLESS,  # modes
    GATHER,  # distribution, row, out, live range
    GATHER_WHOLE,  # the same without the percepts, and 0 outside the live range
    CONTRACT,  # out, a, b, whether the scale counts, how to clear, axes
    CONTRACT_LINE,  # the same, where the axes are one that is kept, with a stride of 1, and one that is summed
    MULTIPLY,  # out, work, the address of the inputs, axes
    LEAVE_OUT,  # out, back, own, step, work, axes
    TALLY,  # a root
    BELIEVE,  # distribution, row, told, live range, back
    PREDICT,  # distribution, row, back
    NORMALISE,  # tensor, axes
    RESET_CUT,  # live range, copies, (guess, back) for each
    MEND_CUT,
    BEGIN_REPEATING,
    REPEAT,  # the step to go back to
) = range(16)

# Loopy propagation has settled when no normalised message moves by more than this.
SETTLED = 1e-8
MAX_ITERATIONS = 5000
# Damping starts light, and grows whenever this many iterations pass without halving the change.
LEAST_DAMPING, MOST_DAMPING, PATIENCE = 0.1, 0.9, 20


@inlined
def accumulate(reals: Reals, product: int, factor: float) -> None:
    """Multiply into a product that spills into the logarithm in the next cell before it can leave the floats."""
    if 1e-100 < factor < 1e100 and 1e-100 < reals[product] < 1e100:
        reals[product] *= factor
    else:
        reals[product + 1] += np.log(reals[product]) + np.log(factor)
        reals[product] = 1.0


@inlined
def _mend_copies(
    code: Ints, reals: Reals, at: int, low: int, high: int, copies: int, damping: float, maximise: bool
) -> None:
    """Give each copy of a cut variable the product of what came back to the others, and correct the total."""
    pairs, work, most = at + 3, code[at + 2], reals[header.CHANGE]
    for own in range(copies):
        guess, back = code[pairs + 2 * own], code[pairs + 2 * own + 1]
        mass = counted = joint = 0.0
        for i in range(low, high):
            others = 1.0
            for other in range(copies):
                others *= 1.0 if other == own else reals[code[pairs + 2 * other + 1] + i]
            reals[work + i] = others
            mass += others
            here, all_copies = reals[guess + i] * reals[back + i], others * reals[back + i]
            counted = max(counted, here) if maximise else counted + here
            joint = max(joint, all_copies) if maximise else joint + all_copies
        if not joint > 0.0:
            reals[TOTAL] = 0.0
            return
        accumulate(reals, TOTAL, (joint if own == 0 else 1.0) / counted)
        for i in range(low, high):
            change = reals[work + i] / mass - reals[guess + i]
            most = larger(most, abs(change))
            reals[guess + i] = 0.0 if reals[work + i] == 0.0 else reals[guess + i] + (1.0 - damping) * change
    reals[header.CHANGE] = most


@kernel
def _mend_cut(code: Ints, ints: Ints, reals: Reals, at: int, damping: float, maximise: bool) -> None:
    low, high, copies = ints[code[at]], ints[code[at] + 1], code[at + 1]
    if low == 0 and high == copies == 2 and not maximise:  # as constants, so that the loops unroll
        _mend_copies(code, reals, at, 0, 2, 2, damping, False)
    else:
        _mend_copies(code, reals, at, low, high, copies, damping, maximise)


@kernel
def run_steps(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int) -> None:
    maximise = code[network + MAXIMISES] != 0
    iterations, damping, change_before, total_before, log_before = 0, LEAST_DAMPING, 1.0, 1.0, 0.0
    reals[TOTAL], reals[LOG_TOTAL], reals[header.CHANGE] = 1.0, 0.0, 0.0
    while code[step + KIND] != END:
        kind, needed, at = code[step + KIND], code[step + NEEDS] & mode != 0, step + OPERANDS
        step += code[step + LENGTH]
        if not needed:
            continue
        if kind in (CONTRACT, CONTRACT_LINE):
            out, a, b = code[at], code[at + 1], code[at + 2]
            peak = -1.0 if kind == CONTRACT or maximise else contract_line(code, ints, reals, at + 5, out, a, b)
            if peak < 0.0:
                peak = contract(code, ints, reals, at + 5, out, a, b, 1.0, code[at + 4], maximise)
            if products.needs_rescaling(peak):
                ints[header.APPROXIMATE] |= int(peak < products.DOUBTFUL)
                scale_live(code, ints, reals, at + 5, code[at], products.rescaling(reals, peak, code[at + 3] != 0))
        elif kind == GATHER:
            distribution, row = code[at], code[at + 1]
            ints[SAID] |= rows.gather(
                code, ints, reals, distribution, row, code[at + 2], code[at + 3], True, not maximise
            )
        elif kind == GATHER_WHOLE:
            fill(reals, code[at + 2], rows.whole(code, ints, code[at], code[at + 1]), 0.0)
            rows.gather(code, ints, reals, code[at], code[at + 1], code[at + 2], code[at + 3], False, not maximise)
        elif kind == MULTIPLY:
            first, span = live_span(code, ints, at + 3)
            if span == 2:  # as a constant, so that the loops over a Boolean unroll
                products.multiply(code, ints, reals, code[at + 2], first, 2, code[at], code[at + 1])
            else:
                products.multiply(code, ints, reals, code[at + 2], first, span, code[at], code[at + 1])
        elif kind == LEAVE_OUT:
            first, span = live_span(code, ints, at + 5)
            out, back, own, stride, work = code[at], code[at + 1], code[at + 2], code[at + 3], code[at + 4]
            if span == 2:
                products.leave_one_out(ints, reals, first, 2, out, back, own, stride, work)
            else:
                products.leave_one_out(ints, reals, first, span, out, back, own, stride, work)
        elif kind == TALLY:
            if not reals[code[at]] > 0.0:
                fail(ints, IMPOSSIBLE, network)
                return
            accumulate(reals, TOTAL, reals[code[at]])
        elif kind == BELIEVE:
            belief = code[code[at] + rows.BELIEF]
            rows.believe(
                code,
                ints,
                reals,
                code[at],
                code[at + 1],
                belief,
                code[at + 2],
                code[at + 3],
                code[at + 4],
                not maximise,
            )
        elif kind == PREDICT:
            rows.predict(code, ints, reals, code[at], code[at + 1], code[at + 2], not maximise)
        elif kind == NORMALISE:
            first, span = live_span(code, ints, at + 1)
            mass = total(reals, code[at] + first, span)
            for i in range(code[at] + first, code[at] + first + span):
                reals[i] /= mass
        elif kind == RESET_CUT:
            low, high = ints[code[at]], ints[code[at] + 1]
            for copy in range(code[at + 1]):
                fill(reals, code[at + 3 + 2 * copy] + low, high - low, 1.0 / (high - low))
        elif kind == MEND_CUT:
            _mend_cut(code, ints, reals, at, damping, maximise)
            if reals[TOTAL] == 0.0:
                fail(ints, IMPOSSIBLE, network)
                return
        elif kind == END_UNLESS:
            if mode & code[at] == 0:
                return
        elif kind == BEGIN_REPEATING:
            total_before, log_before = reals[TOTAL], reals[LOG_TOTAL]
        elif kind == REPEAT:
            iterations += 1
            ints[header.APPROXIMATE] = 1
            ints[header.ITERATIONS] += 1
            if reals[header.CHANGE] > SETTLED:
                if iterations == MAX_ITERATIONS:
                    fail(ints, header.UNSETTLED, network)
                    return
                if iterations % 8 == 0 and not may_go_on(ints):
                    return
                if iterations % PATIENCE == 0:
                    if reals[header.CHANGE] > change_before / 2:
                        damping = min(damping + 0.1, MOST_DAMPING)
                    change_before = reals[header.CHANGE]
                reals[TOTAL], reals[LOG_TOTAL], reals[header.CHANGE] = total_before, log_before, 0.0
                step = code[at]


@inlined
def prepare(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    state = code[network + STATE]
    if ints[state + GATHERED] != ints[STAMP]:
        ints[SAID] = 0
        run_steps(code, ints, reals, network, code[network + GATHERING], ints[MODE])
        ints[state + GATHERED], ints[state + TOLD] = ints[STAMP], ints[SAID]


@kernel
def _find_baseline(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """The total without the percepts. If the network's own steps find it, the percepts must be gathered again."""
    state, iterations = code[network + STATE], ints[header.ITERATIONS]
    run_steps(code, ints, reals, network, code[network + BASELINE_GATHERING], header.ALWAYS)
    run_steps(code, ints, reals, network, code[network + BASELINE_PASSING], header.ALWAYS)
    reals[state + LOG_BASELINE] = np.log(reals[TOTAL]) + reals[LOG_TOTAL]
    ints[state + BASELINE_KNOWN] = code[network + CONSTANT_BASELINE] if ints[FAULT] == 0 else 0
    ints[header.ITERATIONS] = iterations
    if code[network + BASELINE_PASSING] == code[network + PASSING]:
        run_steps(code, ints, reals, network, code[network + GATHERING], header.ALWAYS)


@kernel
def solve(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    """Solve a network, unless that has been done since the percepts came."""
    state = code[network + STATE]
    if ints[state + SOLVED] == ints[STAMP] or ints[FAULT] != 0:
        return
    prepare(code, ints, reals, network)
    ints[state + SOLVED] = ints[STAMP]
    weighing = ints[MODE] & header.WEIGHING != 0 and ints[state + TOLD] & header.PERCEIVED != 0
    if weighing and ints[state + BASELINE_KNOWN] == 0:
        _find_baseline(code, ints, reals, network)
    if ints[FAULT] == 0:
        run_steps(code, ints, reals, network, code[network + PASSING], ints[MODE])
    if code[network + TEACHING] != 0:
        ints[state + NEXT_TEACHER], ints[header.TEACHERS] = ints[header.TEACHERS], network
    if weighing and ints[FAULT] == 0:
        accumulate(reals, EVIDENCE, reals[TOTAL])
        reals[LOG_EVIDENCE] += reals[LOG_TOTAL] - reals[state + LOG_BASELINE]


@kernel
def _baseline_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int, said: int) -> float:
    live = code[distribution + rows.WORK]
    plain = code[distribution + rows.MEASURE] == 0 and code[distribution + rows.PRIOR] == 0
    if plain and said & header.ACTED == 0:
        return float(rows.whole(code, ints, distribution, row))
    rows.gather(code, ints, reals, distribution, row, live + 2, live, False, True)
    return total(reals, live + 2 + ints[live], ints[live + 1] - ints[live])


@kernel
def _solve_alone(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> int:
    """A row that no condact names believes what it is told."""
    live, stamps = code[distribution + rows.WORK], code[distribution + rows.STAMPS] + 2 * row
    if ints[stamps] == ints[STAMP]:
        return ints[stamps + 1]
    said = rows.gather(code, ints, reals, distribution, row, live + 2, live, True, True)
    ints[stamps], ints[stamps + 1] = ints[STAMP], said
    mass = rows.believe(code, ints, reals, distribution, row, code[distribution + rows.BELIEF], live + 2, live, 0, True)
    if not mass > 0.0:
        fail(ints, IMPOSSIBLE, distribution)
        ints[header.FAULT_ROW] = row
    elif ints[MODE] & header.WEIGHING != 0 and said & header.PERCEIVED != 0:
        accumulate(reals, EVIDENCE, mass / _baseline_alone(code, ints, reals, distribution, row, said))
    if code[distribution + rows.PREDICTION] != 0:
        rows.predict(code, ints, reals, distribution, row, 0, True)
    return said


@inlined
def ensure(code: Ints, ints: Ints, reals: Reals, distribution: int, row: int) -> int:
    """Have a row's belief ready. Returns what it, and the rows linked to it, were told by."""
    table = code[distribution + rows.NETWORKS]
    if table == 0 or code[table + row] == 0:
        return _solve_alone(code, ints, reals, distribution, row)
    state = code[code[table + row] + STATE]
    if ints[state + SOLVED] != ints[STAMP]:
        solve(code, ints, reals, code[table + row])
    return ints[state + TOLD]


@kernel
def ensure_touched(code: Ints, ints: Ints, reals: Reals, distribution: int) -> None:
    """Solve the rows that were told something, since they may teach or be impossible. The rest wait to be read."""
    for field in range(rows.PERCEPTS, rows.BACKUP_NEGATIONS + 1):
        sheet = code[distribution + field]
        if sheet != 0:
            for i in range(ints[sheet + sheets.COUNT]):
                ensure(code, ints, reals, distribution, ints[ints[sheet + sheets.TOUCHED] + i])
