"""Teaching the functions that are themselves factors of a network.

Most examples are either wholly observed, or say nothing of a child. Neither needs the message back to the factor, so
a network passes those messages only when one of its factors turns out to want them.
"""

from __future__ import annotations

from sigma.vm import header
from sigma.vm.inference import networks, rows
from sigma.vm.learning import evidence, teaching
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.tensor import strided
from sigma.vm.tensor.log_domain import WIDE, inverse, merge, nearest_float, times
from sigma.vm.tensor.strided import AXIS

# A factor's record in the code. CHILD is the distribution whose ROW actions may write, and NODE is the factor in its
# network's graph. UNSEEN has the addresses of the hulls of the percepts of a child that nothing else speaks to. SEEN
# counts the pairs that follow it, of a percept's hull and the function's stride, or is -1. Then come axes, which stride
# the message, the function and the child's row.
LENGTH, FUNCTION, MESSAGE, CELLS, CHILD, ROW, NODE, UNSEEN, UNDENIED, SEEN, PAIRS = range(11)


@inlined
def _observed_cell(code: Ints, ints: Ints, at: int) -> int:
    """The one cell that the percepts leave possible, or 0."""
    cell = code[at + CELLS] if code[at + SEEN] >= 0 else 0
    for pair in range(at + PAIRS, at + PAIRS + 2 * code[at + SEEN], 2):
        low = ints[code[pair]]
        if ints[code[pair] + 1] != low + 1:
            return 0
        cell += low * code[pair + 1]
    return cell


@inlined
def _child_has_evidence(code: Ints, ints: Ints, reals: Reals, at: int) -> bool:
    if code[at + UNSEEN] != 0:
        return ints[code[at + UNSEEN] + 1] + ints[code[at + UNDENIED] + 1] != 0
    return evidence.reaches_child(code, ints, reals, code[at + NODE])


@inlined
def _row_of(code: Ints, function: int, cell: int) -> int:
    return (cell - code[function + teaching.CELLS]) // code[function + teaching.WIDTH]


@kernel
def _scale_by_function(ints: Ints, reals: Reals, depth: int, message: int, cell: int) -> float:
    """What brings a wide message times its function to a sum of 1. Its own peak may lie where the function is 0."""
    joint, more = 0.0, True
    while more:
        joint = merge(joint, times(reals[message], reals[cell], WIDE), WIDE)
        more, message, cell, _ = strided.turn(ints, depth, message, cell, 0, 0)
    return inverse(joint, WIDE)


@kernel
def _teach_from_message(code: Ints, ints: Ints, reals: Reals, at: int, is_wide: bool) -> None:
    """A row's scale is a factor of its own, so the message already holds it."""
    function, message, cell, column, depth = code[at + FUNCTION], code[at + MESSAGE], code[at + CELLS], 0, 0
    axes = at + PAIRS + 2 * max(code[at + SEEN], 0)
    for axis in range(axes + 1, axes + 1 + AXIS * code[axes], AXIS):
        low, high = ints[code[axis]], ints[code[axis] + 1]
        message += low * code[axis + 1]
        cell, column = cell + low * code[axis + 2], column + low * code[axis + 3]
        if high - low > 1:
            strided.wind(ints, depth, (high - low, code[axis + 1], code[axis + 2], code[axis + 3]))
            depth += 1
    scale, more = _scale_by_function(ints, reals, depth, message, cell) if is_wide else 1.0, True
    while more:
        if reals[message] != 0.0:
            arriving = nearest_float(times(reals[message], scale, WIDE)) if is_wide else reals[message]
            teaching.hear(ints, reals, _row_of(code, function, cell), float(cell), reals[cell], arriving, 1.0, column)
        more, message, cell, column = strided.turn(ints, depth, message, cell, column, 0)
    teaching.teach(code, ints, reals, function, 1.0, code[at + CHILD], code[at + ROW])


@kernel
def teach_solved(code: Ints, ints: Ints, reals: Reals) -> None:
    """Teaching waits until every network is solved, since a backup reads the rows whose targets it sets."""
    network = ints[header.TEACHERS]
    while network != 0:
        at, state, passed_back = code[network + networks.TEACHING], code[network + networks.STATE], False
        while code[at + LENGTH] != 0:
            function, cell = code[at + FUNCTION], _observed_cell(code, ints, at)
            plain = not rows.is_target(code, ints, reals, code[at + CHILD], code[at + ROW])
            if plain and cell != 0:
                teaching.give(
                    code, ints, reals, function, _row_of(code, function, cell), float(cell), 1.0, teaching.OBSERVED
                )
            elif not plain or _child_has_evidence(code, ints, reals, at):
                if not passed_back:
                    networks.pass_back_to_teach(code, ints, reals, network)
                    passed_back = True
                _teach_from_message(code, ints, reals, at, ints[state + networks.ARITHMETIC] & WIDE != 0)
            at += code[at + LENGTH]
        network = ints[state + networks.NEXT_TEACHER]
