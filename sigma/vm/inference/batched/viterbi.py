"""The likeliest values of a forest's rows: collect by max-product, and then choose from the roots to the leaves.

On a chain this is the Viterbi algorithm. It overwrites the rows' beliefs, so a cycle does it before solving.
"""

from __future__ import annotations

from sigma.vm.addressing import Cell
from sigma.vm.header import ASKING, FAULT, IMPOSSIBLE, MODE, ONE, STAMP
from sigma.vm.inference.batched import batches, solving, two_pass
from sigma.vm.inference.batched.batches import Batch, Member, Network
from sigma.vm.inference.batched.forests import Run, runs_in
from sigma.vm.inference.batched.two_pass import Line
from sigma.vm.numba_support.float_flags import left_range
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import START, USED
from sigma.vm.tensor.log_domain import LOG_DOMAIN, MAXIMISING, PLAIN, merge, times


@record
class Choice(Record):
    """A row's likeliest column, and the solve in which it was chosen."""

    COLUMN: int
    STAMP: int


@inlined
def choice_at(ints: Ints, member: int, row: int) -> int:
    return ints[member + Member.CHOICES] + row * Choice.SIZE


@inlined
def likeliest(reals: Reals, line: Line, factor: int, scales: int, arithmetic: int) -> int:
    """The first of a line's cells whose product with a line of the factor is greatest."""
    best, peak = 0, 0.0
    for i in range(line.width if line.width > 1 else 0):
        weight = times(reals[factor + i * line.stride], reals[scales + i * line.scaling], arithmetic)
        weight = times(reals[line.cells + i], weight, arithmetic)
        is_greater = weight > peak if arithmetic == MAXIMISING else merge(peak, weight, arithmetic) != peak
        best, peak = i if is_greater else best, weight if is_greater else peak
    return best


@inlined
def _note(ints: Ints, member: int, row: int, cell: int) -> None:
    choice = choice_at(ints, member, row)
    ints[choice + Choice.COLUMN] = cell - ints[member + Member.BELIEFS] - row * ints[member + Member.WIDTH]
    ints[choice + Choice.STAMP] = ints[STAMP]


@inlined
def _choose_roots(code: Ints, ints: Ints, reals: Reals, run: int, arithmetic: int) -> None:
    (member, row, step), roots = two_pass.place_of(ints, run, True), two_pass.rows_of(code, ints, run, True)
    for index in range(ints[run + Run.COUNT]):
        low, count = two_pass.live_range(ints, roots, index)
        root = Line(roots.cells + index * roots.step + low, count, 0, 0)
        _note(ints, member, row + index * step, root.cells + likeliest(reals, root, ONE, ONE, arithmetic))


@inlined
def _choose_leaves(code: Ints, ints: Ints, reals: Reals, run: int, arithmetic: int) -> None:
    leaves, parents = two_pass.rows_of(code, ints, run, False), two_pass.rows_of(code, ints, run, True)
    (member, row, step), matrices = two_pass.place_of(ints, run, False), two_pass.matrices_of(ints, run)
    above, above_row, above_step = two_pass.place_of(ints, run, True)
    for index in range(ints[run + Run.COUNT] - 1, -1, -1):
        leaf, parent, factor, scales = two_pass.instance_of(ints, leaves, parents, matrices, index)
        column = ints[choice_at(ints, above, above_row + index * above_step) + Choice.COLUMN]
        factor += (column - two_pass.live_range(ints, parents, index)[0]) * parent.stride
        if matrices.scales == 0 or leaf.scaling == 0:  # scales that vary with the parent are alike for all
            best = likeliest(reals, Line(leaf.cells, leaf.width, leaf.stride, 0), factor, ONE, arithmetic)
        else:
            best = likeliest(reals, leaf, factor, scales, arithmetic)
        _note(ints, member, row + index * step, leaf.cells + best)


@inlined
def _trace_back(code: Ints, ints: Ints, reals: Reals, network: int, arithmetic: int) -> None:
    for run in runs_in(ints, network + Network.ROOTS):
        _choose_roots(code, ints, reals, run, arithmetic)
    first = ints[network + Network.RUNS + START]
    for run in range(first + ints[network + Network.RUNS + USED] - Run.SIZE, first - 1, -Run.SIZE):
        if ints[ints[run + Run.BATCH] + Batch.ARITY] == 2:
            _choose_leaves(code, ints, reals, run, arithmetic)


@kernel
def _choose(code: Ints, ints: Ints, reals: Reals, network: int) -> None:
    arithmetic = MAXIMISING
    left_range()
    while True:
        batches.begin_total(reals)
        possible = two_pass.collect(code, ints, reals, network, True, arithmetic)
        if possible and arithmetic == MAXIMISING:
            _trace_back(code, ints, reals, network, MAXIMISING)
        elif possible:
            _trace_back(code, ints, reals, network, MAXIMISING | LOG_DOMAIN)
        if arithmetic & LOG_DOMAIN != 0 or not left_range():
            break
        arithmetic, ints[FAULT] = arithmetic | LOG_DOMAIN, 0
    reals[network + Network.LOG_PEAK] = batches.log_total(reals)


@fallible
@kernel
def decode(code: Ints, ints: Ints, reals: Reals, network: Cell) -> None:
    """Choose the rows' values and find the normaliser, or leave that to bucket elimination if this is no forest."""
    # Instructions that read a factor's message also read its rows' live ranges, which the passes here overwrite.
    is_plain = ints[network + Network.ARITHMETIC] == PLAIN and ints[network + Network.DETAILED_MODES] & ints[MODE] == 0
    if not (is_plain and ints[network + Network.BEGUN] == ints[STAMP] and solving.has_runs(ints, reals, network)):
        return
    batches.note_cover(ints, network)
    _choose(code, ints, reals, network)
    if ints[FAULT] == 0:
        solving.normalise(code, ints, reals, network, ints[MODE] & ASKING == 0)
    if ints[FAULT] == 0:
        ints[network + Network.DECODED] = ints[STAMP]
    elif ints[FAULT] == IMPOSSIBLE and ints[network + Network.SOLVED] != ints[STAMP]:
        ints[FAULT] = 0  # whatever solves the network will say so
