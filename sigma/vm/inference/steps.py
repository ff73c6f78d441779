"""The loop that runs a network's steps. Where a loop was cut, some repeat until its two sides agree."""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.header import CHANGE, IMPOSSIBLE, LOG_TOTAL, SAID, TOTAL
from sigma.vm.inference import mini_buckets, rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import fail, fill, may_go_on
from sigma.vm.tensor import products
from sigma.vm.tensor.contraction import contract_afresh, contract_line
from sigma.vm.tensor.live import live_span, rescale, trim
from sigma.vm.tensor.log_domain import MAXIMISING, PLAIN, WIDE, accumulate, logarithm

# A step is its kind, the modes that need it, its length, and its operands.
KIND, NEEDS, LENGTH, OPERANDS = range(4)
(
    END,
    END_UNLESS,  # modes
    GATHER,  # distribution, row, out, live range
    GATHER_WHOLE,  # the same without the percepts, and 0 outside the live range
    TRIM,  # a factor, axes
    CONTRACT,  # out, a, b, how to clear, axes
    CONTRACT_LINE,  # the same, where the axes are one that is kept, with a stride of 1, and one that is summed
    MULTIPLY,  # out, the product's record, axes
    LEAVE_OUT,  # what came back, the product's record, axes
    RESCALE,  # message, how, axes
    KEEP_LOGARITHMS,  # message, out (whether its weights are wide, and if so their logarithms), axes
    TALLY,  # a root
    BELIEVE,  # distribution, row, told, live range, back
    PREDICT,  # distribution, row, back
    RESET_CUT,  # the cut's record
    MEND_CUT,
    BEGIN_REPEATING,
    REPEAT,  # the step to go back to
) = range(18)

# Loopy propagation has settled when no normalised message moves by more than this.
SETTLED = 1e-8
MAX_ITERATIONS = 5000
# Damping starts light, and grows whenever this many iterations pass without halving the change.
LEAST_DAMPING, MOST_DAMPING, PATIENCE = 0.1, 0.9, 20


@inlined
def _run(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int, arithmetic: int) -> None:
    sums = arithmetic & MAXIMISING == 0
    iterations, damping, change_before, total_before, log_before = 0, LEAST_DAMPING, 1.0, 1.0, 0.0
    reals[TOTAL], reals[LOG_TOTAL], reals[CHANGE] = 1.0, 0.0, 0.0
    while code[step + KIND] != END:
        kind, needed, at = code[step + KIND], code[step + NEEDS] & mode != 0, step + OPERANDS
        step += code[step + LENGTH]
        if not needed:
            continue
        if kind in (CONTRACT, CONTRACT_LINE):
            out, a, b = code[at], code[at + 1], code[at + 2]
            if kind == CONTRACT or arithmetic != PLAIN or not contract_line(code, ints, reals, at + 4, out, a, b):
                contract_afresh(code, ints, reals, at + 4, out, a, b, code[at + 3], arithmetic)
        elif kind == GATHER:
            if rows.gather_one_value(code, ints, reals, code[at], code[at + 1], code[at + 2], code[at + 3]):
                ints[SAID] |= header.PERCEIVED
            else:
                said = rows.gather(code, ints, reals, code[at], code[at + 1], code[at + 2], code[at + 3], True, sums)
                ints[SAID] |= said
        elif kind == GATHER_WHOLE:
            fill(reals, code[at + 2], rows.whole(code, ints, code[at], code[at + 1]), 0.0)
            rows.gather(code, ints, reals, code[at], code[at + 1], code[at + 2], code[at + 3], False, sums)
        elif kind == TRIM:
            trim(code, ints, reals, at + 1, code[at])
        elif kind == MULTIPLY:
            first, span = live_span(code, ints, at + 2)
            products.multiply(code, reals, code[at + 1], first, span, code[at], arithmetic)
        elif kind == LEAVE_OUT:
            first, span = live_span(code, ints, at + 2)
            products.leave_each_out(code, reals, code[at + 1], first, span, code[at], arithmetic)
        elif kind == RESCALE:
            rescale(code, ints, reals, at + 2, code[at], code[at + 1], arithmetic)
        elif kind == KEEP_LOGARITHMS:
            ints[code[at + 1]] = arithmetic & WIDE
            if arithmetic & WIDE != 0:
                first, span = live_span(code, ints, at + 2)
                for cell in range(first, first + span):
                    reals[code[at + 1] + 1 + cell] = logarithm(reals[code[at] + cell])
        elif kind == TALLY:
            if reals[code[at]] == 0.0:
                fail(ints, IMPOSSIBLE, network)
                return
            accumulate(reals, TOTAL, reals[code[at]])
        elif kind == BELIEVE:
            distribution, row, told, live, back = code[at], code[at + 1], code[at + 2], code[at + 3], code[at + 4]
            rows.believe(code, ints, reals, distribution, row, rows.BELIEF, told, live, back, arithmetic)
        elif kind == PREDICT:
            rows.predict(code, ints, reals, code[at], code[at + 1], code[at + 2], arithmetic)
        elif kind == RESET_CUT:
            mini_buckets.reset(code, ints, reals, at)
        elif kind == MEND_CUT:
            if not mini_buckets.mend(code, ints, reals, at, damping, arithmetic):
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
            if reals[CHANGE] > SETTLED:
                if iterations == MAX_ITERATIONS:
                    fail(ints, header.UNSETTLED, network)
                    return
                if iterations % 8 == 0 and not may_go_on(ints):
                    return
                if iterations % PATIENCE == 0:
                    if reals[CHANGE] > change_before / 2:
                        damping = min(damping + 0.1, MOST_DAMPING)
                    change_before = reals[CHANGE]
                reals[TOTAL], reals[LOG_TOTAL], reals[CHANGE] = total_before, log_before, 0.0
                step = code[at]


@kernel
def _run_plainly(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int) -> None:
    _run(code, ints, reals, network, step, mode, PLAIN)


@kernel
def _run_otherwise(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int, arithmetic: int) -> None:
    _run(code, ints, reals, network, step, mode, arithmetic)


@inlined
def run(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int, arithmetic: int) -> None:
    """The loop is compiled twice, so that the usual one tests no arithmetic."""
    if arithmetic == PLAIN:
        _run_plainly(code, ints, reals, network, step, mode)
    else:
        _run_otherwise(code, ints, reals, network, step, mode, arithmetic)
