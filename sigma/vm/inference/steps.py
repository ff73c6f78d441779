"""The steps of a ground network, and the loop that runs them. `sigma.ir.steps` says what each one means."""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.header import CHANGE, IMPOSSIBLE, LOG_TOTAL, SOURCES, TOTAL
from sigma.vm.inference import convergence, explaining, mini_buckets, rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import fail, fill
from sigma.vm.tensor import products
from sigma.vm.tensor.contraction import contract_afresh, contract_line, line_axes
from sigma.vm.tensor.live import keep_logarithms, live_span, rescale, trim
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, PLAIN, accumulate
from sigma.vm.tensor.strided import Axis, loop_over


class Step(Record):
    KIND: int  # its record's TAG
    NEEDS: int  # the modes in which it runs
    LENGTH: int  # with whatever follows the record


@record
class End(Step): ...


@record
class EndUnless(Step):
    MODES: int


@record
class Gather(Step):
    DISTRIBUTION: int
    ROW: int
    OUT: int
    RANGE: int
    PERCEIVING: int  # if not, the cells outside the live range are 0


@record
class Believe(Step):
    DISTRIBUTION: int
    ROW: int
    LOCAL: int
    RANGE: int
    BACK: int


@record
class Predict(Step):
    DISTRIBUTION: int
    ROW: int
    BACK: int


@record
class Tally(Step):
    ROOT: int


@record
class BeginIterating(Step): ...


@record
class Iterate(Step):
    DISTANCE: int  # back to the first step that is repeated


@record
class GatherEach(Step):
    """Some Gather follow."""


@record
class AbsorbEach(Step):
    """Some Contract follow, which each send a row's local evidence through a factor, to one short axis."""


# A list of axes follows each of these.


@record
class Contract(Step):
    OUT: int
    A: int
    B: int
    CLEARING: int
    IS_LINE: int  # whether the axes are one that is kept, with a stride of 1, and one that is summed


@record
class Multiply(Step):
    OUT: int
    INPUTS: int


@record
class LeaveOneOut(Step):
    BACK: int
    INPUTS: int


@record
class Rescale(Step):
    CELLS: int
    HOW: int


@record
class KeepLogarithms(Step):
    MESSAGE: int
    OUT: int


@record
class Trim(Step):
    FACTOR: int


# A mini_buckets.Duplicated follows each of these.


@record
class ResetCopies(Step): ...


@record
class UpdateCopies(Step): ...


@record
class Send(Step):
    """An explaining.Sending follows."""


@inlined
def _gather(code: Ints, ints: Ints, reals: Reals, at: int, sums: bool) -> None:
    distribution, row = code[at + Gather.DISTRIBUTION], code[at + Gather.ROW]
    out, live, perceiving = code[at + Gather.OUT], code[at + Gather.RANGE], code[at + Gather.PERCEIVING] != 0
    if not perceiving:
        fill(reals, out, rows.whole(code, ints, distribution, row), 0.0)
        rows.gather(code, ints, reals, distribution, row, out, live, False, sums)
    elif rows.gather_one_value(code, ints, reals, distribution, row, out, live):
        ints[SOURCES] |= header.SEEN
    else:
        ints[SOURCES] |= rows.gather(code, ints, reals, distribution, row, out, live, True, sums)


@inlined
def _contract(code: Ints, ints: Ints, reals: Reals, at: int, arithmetic: int) -> None:
    axes, out, a, b = at + Contract.SIZE, code[at + Contract.OUT], code[at + Contract.A], code[at + Contract.B]
    if code[at + Contract.IS_LINE] == 0 or arithmetic != PLAIN or not contract_line(code, ints, reals, axes, out, a, b):
        contract_afresh(code, ints, reals, axes, out, a, b, code[at + Contract.CLEARING], arithmetic)


@kernel
def _gather_each(code: Ints, ints: Ints, reals: Reals, at: int, end: int, sums: bool) -> None:
    while at < end:
        _gather(code, ints, reals, at, sums)
        at += Gather.SIZE


@kernel
def _absorb_each(code: Ints, ints: Ints, reals: Reals, at: int, end: int, arithmetic: int) -> None:
    """An observed row just picks a line of its factor. Cells are taken two at a time, as most lines are short."""
    low, line = loop_over(code, ints, line_axes(code, at + Contract.SIZE)[0])
    length = code[at + Contract.LENGTH]
    while at < end:
        kept, summed = line_axes(code, at + Contract.SIZE)
        first, row = loop_over(code, ints, summed)
        if row.turns == 1 and arithmetic & LOG_DOMAIN == 0:
            out, weight, i = code[at + Contract.OUT], reals[code[at + Contract.A] + first], low
            cells, stride = code[at + Contract.B] + first * row.b, code[kept + Axis.B]
            while i < low + line.turns:
                j = min(i + 1, low + line.turns - 1)
                reals[out + i], reals[out + j] = weight * reals[cells + i * stride], weight * reals[cells + j * stride]
                i += 2
        else:
            _contract(code, ints, reals, at, arithmetic)
        at += length


@inlined
def _believe(code: Ints, ints: Ints, reals: Reals, at: int, arithmetic: int) -> None:
    distribution, row = code[at + Believe.DISTRIBUTION], code[at + Believe.ROW]
    local, live, back = code[at + Believe.LOCAL], code[at + Believe.RANGE], code[at + Believe.BACK]
    rows.believe(code, ints, reals, distribution, row, rows.BELIEF, local, live, back, arithmetic)


@inlined
def _run(code: Ints, ints: Ints, reals: Reals, network: int, step: int, mode: int, arithmetic: int) -> None:
    iterations, damping, earlier_change, total_before, log_before = 0, convergence.LEAST_DAMPING, 1.0, 1.0, 0.0
    reals[TOTAL], reals[LOG_TOTAL], reals[CHANGE] = 1.0, 0.0, 0.0
    while code[step + End.KIND] != End.TAG:
        kind, at, step = code[step + End.KIND], step, step + code[step + End.LENGTH]
        if code[at + End.NEEDS] & mode == 0:
            continue
        if kind == Contract.TAG:
            _contract(code, ints, reals, at, arithmetic)
        elif kind == Gather.TAG:
            _gather(code, ints, reals, at, arithmetic & MAXIMISING == 0)
        elif kind == GatherEach.TAG:
            _gather_each(code, ints, reals, at + GatherEach.SIZE, step, arithmetic & MAXIMISING == 0)
        elif kind == AbsorbEach.TAG:
            _absorb_each(code, ints, reals, at + AbsorbEach.SIZE, step, arithmetic)
        elif kind == Trim.TAG:
            trim(code, ints, reals, at + Trim.SIZE, code[at + Trim.FACTOR])
        elif kind == Multiply.TAG:
            first, span = live_span(code, ints, at + Multiply.SIZE)
            products.multiply(code, reals, code[at + Multiply.INPUTS], first, span, code[at + Multiply.OUT], arithmetic)
        elif kind == LeaveOneOut.TAG:
            (first, span), back = live_span(code, ints, at + LeaveOneOut.SIZE), code[at + LeaveOneOut.BACK]
            products.leave_each_out(code, reals, code[at + LeaveOneOut.INPUTS], first, span, back, arithmetic)
        elif kind == Rescale.TAG:
            rescale(code, ints, reals, at + Rescale.SIZE, code[at + Rescale.CELLS], code[at + Rescale.HOW], arithmetic)
        elif kind == Tally.TAG:
            if reals[code[at + Tally.ROOT]] == 0.0:
                fail(ints, IMPOSSIBLE, network)
                return
            accumulate(reals, TOTAL, reals[code[at + Tally.ROOT]])
        elif kind == Believe.TAG:
            _believe(code, ints, reals, at, arithmetic)
        elif kind == Predict.TAG:
            distribution, row = code[at + Predict.DISTRIBUTION], code[at + Predict.ROW]
            rows.predict(code, ints, reals, distribution, row, code[at + Predict.BACK], arithmetic)
        elif kind == ResetCopies.TAG:
            mini_buckets.reset(code, ints, reals, at + ResetCopies.SIZE)
        elif kind == UpdateCopies.TAG:
            if not mini_buckets.update(code, ints, reals, at + UpdateCopies.SIZE, damping, arithmetic):
                fail(ints, IMPOSSIBLE, network)
                return
        elif kind == EndUnless.TAG:
            if mode & code[at + EndUnless.MODES] == 0:
                return
        elif kind == KeepLogarithms.TAG:
            message, out = code[at + KeepLogarithms.MESSAGE], code[at + KeepLogarithms.OUT]
            keep_logarithms(code, ints, reals, at + KeepLogarithms.SIZE, message, out, arithmetic)
        elif kind == Send.TAG:
            explaining.send(code, ints, reals, at + Send.SIZE, arithmetic)
        elif kind == BeginIterating.TAG:
            total_before, log_before = reals[TOTAL], reals[LOG_TOTAL]
        elif kind == Iterate.TAG:
            iterations += 1
            if convergence.goes_on(ints, reals, iterations, network):
                damping, earlier_change = convergence.adapted(reals, iterations, damping, earlier_change)
                reals[TOTAL], reals[LOG_TOTAL], reals[CHANGE] = total_before, log_before, 0.0
                step = at - code[at + Iterate.DISTANCE]
            elif ints[header.FAULT] != 0:
                return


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
