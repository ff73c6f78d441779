"""The loop that runs instructions."""

from __future__ import annotations

import numpy as np

from sigma.vm import instructions as op, prng
from sigma.vm.addressing import form
from sigma.vm.chores import do_chore
from sigma.vm.continuous import grids
from sigma.vm.header import FAULT, FAULT_AT, MODE, NOT_FINITE
from sigma.vm.inference import networks
from sigma.vm.learning import teaching
from sigma.vm.loops import advance_scan, skip_zeros
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operators import calculate, compare
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import fail, fill, finite, may_go_on, merged, total
from sigma.vm.tensor import vectors

# An affine's value this close to an integer is that integer, so that .1 * 30 is not split.
ROUNDING = 1e-9
# A sum of probabilities can miss 1 by this much, and its negation must then still be whole.
SUM_ROUNDING = 1e-14
# Turns of a loop between looks for Ctrl-C.
TURNS = 2**21


@kernel
def _find(code: Ints, keys: int, count: int, key: int) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if code[keys + middle] < key:
            low = middle + 1
        else:
            high = middle
    return low if low < count and code[keys + low] == key else -1


@inlined
def _split(ints: Ints, reals: Reals, terms: int, x: float) -> None:
    x = min(max(x, -1e18), 1e18)
    below = np.floor(x + ROUNDING)
    above = x - below if x - below > ROUNDING else 0.0
    ints[terms], ints[terms + 1] = int(below), int(below) + (2 if above > 0.0 else 1)
    reals[terms + 2], reals[terms + 3] = 1.0 - above, above


@inlined
def _write(code: Ints, ints: Ints, reals: Reals, at: int, row: int, column: int, value: float) -> None:
    address = row_buffers.reach(ints, code[at], row, column)
    reals[address] = merged(reals[address], value, code[at + 4])
    if code[at + 5] != 0:
        reals[row_buffers.reach(ints, code[at + 5], row, column)] = 1.0


@inlined
def _write_along(code: Ints, ints: Ints, reals: Reals, at: int) -> int:
    """Returns the turns that it took."""
    row, column = form(code, ints, at + 1), form(code, ints, at + 2)
    span, start = form(code, ints, at + 6), form(code, ints, at + 7)
    index, end = ints[span], ints[span + 1]
    turns = end - index
    while index < end:
        value = reals[start + index * code[at + 8]] * reals[code[at + 3]]
        if value != 0.0:
            _write(code, ints, reals, at, row, column + index, value)
        index += 1
    return turns


@kernel
def _draw(code: Ints, ints: Ints, at: int) -> float:
    state = prng.begin_draw(ints, code[at + 1])
    for operand in range(at + 4, at + 4 + code[at + 3]):
        state = prng.mix(state, form(code, ints, operand))
    return prng.normal(state) if code[at + 2] != 0 else prng.uniform(state)


@inlined
def _turns_left(ints: Ints, turns: int) -> int:
    if turns > 1:
        return turns - 1
    return TURNS if may_go_on(ints) else 0


@kernel
def execute(code: Ints, ints: Ints, reals: Reals, here: int) -> bool:
    """Run from `here` to a STOP, or to a fault, whose instruction is noted."""
    turns = TURNS
    while True:
        operation, at, passed = code[here + op.OPERATION], here + op.OPERANDS, True
        if operation == op.EACH:
            span = form(code, ints, at + 1)
            ints[code[at]], ints[code[at] + 1] = ints[span], ints[span + 1]
            passed = ints[span] < ints[span + 1]
        elif operation == op.EACH_NEXT:
            ints[code[at]] += 1
            passed = ints[code[at]] < ints[code[at] + 1]
            turns = _turns_left(ints, turns)
            if turns == 0:
                break
        elif operation == op.EACH_WEIGHED:
            span, start = form(code, ints, at + 1), form(code, ints, at + 3)
            low, high = ints[span], ints[span + 1]
            ints[code[at] + 1], ints[code[at + 2] + 1] = high, start
            index = skip_zeros(code, ints, reals, at, low, high, start)
            passed, turns = index < high, turns - (index - low)
        elif operation == op.EACH_WEIGHED_NEXT:
            low, high = ints[code[at]] + 1, ints[code[at] + 1]
            index = skip_zeros(code, ints, reals, at, low, high, ints[code[at + 2] + 1])
            passed, turns = index < high, _turns_left(ints, turns - (index - low))
            if turns == 0:
                break
        elif operation == op.SCAN:
            passed = advance_scan(code, ints, reals, at, True)
        elif operation == op.SCAN_NEXT:
            passed = advance_scan(code, ints, reals, at, False)
            turns = _turns_left(ints, turns)
            if turns == 0:
                break
        elif operation == op.INSIDE:
            span = form(code, ints, at + 1)
            passed = ints[span] <= form(code, ints, at) < ints[span + 1]
        elif operation == op.WEIGH:
            value = reals[form(code, ints, at + 1)] * reals[code[at + 2]]
            reals[code[at]], passed = value, value != 0.0
        elif operation == op.LOOK_UP:
            entry = relations.find(ints, code[at + 1], 0, form(code, ints, at + 2))
            value, passed = 0.0, False
            if entry != 0:
                value = reals[relations.entry_at(ints, code[at + 1], entry) + relations.VALUE] * reals[code[at + 3]]
                passed = value != 0.0 or code[at + 4] != 0
            reals[code[at]] = value
        elif operation == op.FIND:
            ints[code[at]] = _find(code, code[at + 1], code[at + 2], form(code, ints, at + 3))
            passed = ints[code[at]] >= 0
        elif operation == op.WHEN:
            passed = ints[MODE] & code[at] != 0
        elif operation == op.ANY:
            start, i = form(code, ints, at), 0
            while i < code[at + 1] and reals[start + i] == 0.0:
                i += 1
            passed = i < code[at + 1]
        elif operation == op.WHOLE:
            value = reals[code[at + 1]]
            passed = abs(value) < 1e18 and abs(value - np.floor(value + 0.5)) <= ROUNDING
            ints[code[at]] = int(np.floor(value + 0.5)) if passed else 0
        elif operation == op.SET:
            ints[form(code, ints, at)] = form(code, ints, at + 1)
        elif operation == op.FETCH:
            ints[code[at]] = ints[form(code, ints, at + 1)]
        elif operation == op.CLAMP:
            span = form(code, ints, at + 2)
            ints[code[at]] = min(max(form(code, ints, at + 1), ints[span]), ints[span + 1] - 1)
        elif operation == op.DIGIT:
            ints[code[at]] = form(code, ints, at + 1) // code[at + 2] % code[at + 3]
        elif operation == op.AFFINE:
            value, term = reals[code[at + 1]], at + 3
            while term < at + 3 + 2 * code[at + 2]:
                value += reals[code[term]] * ints[code[term + 1]]
                term += 2
            reals[code[at]] = value
        elif operation == op.CALCULATE:
            reals[code[at]] = calculate(code[at + 1], reals[code[at + 2]], reals[code[at + 3]])
        elif operation == op.COMPARE:
            passed = compare(code[at], reals[code[at + 1]], reals[code[at + 2]])
        elif operation == op.LACK:
            value = 1.0 - reals[code[at + 1]]
            reals[code[at]], passed = value * reals[code[at + 2]], value > SUM_ROUNDING
        elif operation == op.MAP:
            vectors.map_along(code, ints, reals, at)
        elif operation == op.ADD_ALONG:
            turns -= vectors.add_along(code, ints, reals, at)
        elif operation == op.DRAW:
            reals[code[at]] = _draw(code, ints, at)
        elif operation == op.SPLIT:
            value = reals[code[at + 1]]
            if code[at + 2] != 0:
                value = min(max(value, 0.0), ints[code[at + 2] + 1] - 1.0)
            _split(ints, reals, code[at], value)
        elif operation == op.TOTAL:
            span = form(code, ints, at + 2)
            reals[code[at]] = total(reals, form(code, ints, at + 1) + ints[span], ints[span + 1] - ints[span])
        elif operation == op.MERGE:
            address = form(code, ints, at)
            reals[address] = merged(reals[address], reals[code[at + 1]] * reals[code[at + 2]], code[at + 3])
        elif operation == op.FILL:
            fill(reals, form(code, ints, at), code[at + 1], reals[code[at + 2]])
        elif operation == op.CLEAR_ONCE:
            if reals[code[at]] == 0.0:
                reals[code[at]] = 1.0
                fill(reals, code[at + 1], code[at + 2], 0.0)
        elif operation == op.OVERRIDE:
            if reals[code[at + 1] + 2 * code[at + 2]] != 0.0:
                vectors.override(reals, code[at], code[at + 1], code[at + 2])
        elif operation == op.BLOCK:
            vectors.add_block(code, ints, reals, at)
        elif operation == op.WRITE:
            row, column = form(code, ints, at + 1), form(code, ints, at + 2)
            _write(code, ints, reals, at, row, column, reals[code[at + 3]])
        elif operation == op.WRITE_ALONG:
            turns -= _write_along(code, ints, reals, at)
        elif operation == op.NODE:
            grid, node = form(code, ints, at + 1), form(code, ints, at + 2)
            weight = reals[grids.weights_at(ints, grid) + node]
            reals[code[at]], reals[code[at] + 2] = reals[grids.positions_at(ints, grid) + node], weight
            reals[code[at] + 1] = 1.0 if weight == grids.ATOM_WEIGHT else 0.0
        elif operation == op.NEAR:
            grid, point = form(code, ints, at + 1), reals[code[at + 3]] != 0.0
            passed = grids.near(ints, reals, grid, reals[code[at + 2]], point, code[at + 4], code[at])
        elif operation == op.ENDS:
            passed = grids.ends(ints, reals, form(code, ints, at + 1), reals[code[at + 2]], code[at])
        elif operation == op.INTERPOLATE:
            terms, start, value = code[at + 1], form(code, ints, at + 2), 0.0
            node = ints[terms]
            while node < ints[terms + 1]:
                value += reals[start + node * code[at + 3]] * reals[terms + 2 + node - ints[terms]]
                node += 1
            reals[code[at]], passed = value * reals[code[at + 4]], value != 0.0
        elif operation == op.FINITE:
            reals[code[at]] = value = reals[code[at + 1]] * reals[code[at + 2]]
            if not finite(value):
                fail(ints, NOT_FINITE, 0)
                break
        elif operation == op.STOP:
            return True
        else:
            if operation == op.PUT:
                key = form(code, ints, at + 1)
                passed = (
                    relations.put(ints, reals, code[at], key, reals[code[at + 2]], code[at + 3]) > reals[code[at + 4]]
                )
            elif operation == op.ENSURE:
                ints[code[at]] = networks.ensure(code, ints, reals, code[at + 1], form(code, ints, at + 2))
            elif operation == op.HEAR:
                row, column = form(code, ints, at), form(code, ints, at + 5)
                place, value, arriving = reals[code[at + 1]], reals[code[at + 2]], reals[code[at + 3]]
                teaching.hear(ints, reals, row, place, value, arriving, reals[code[at + 4]], column)
            elif operation == op.HEAR_ENTRY:
                row, address, column = form(code, ints, at), form(code, ints, at + 1), form(code, ints, at + 4)
                value = reals[address] * reals[code[at + 2]]
                teaching.hear(ints, reals, row, float(address), value, reals[code[at + 3]], 1.0, column)
            elif operation == op.ASCEND:
                if reals[code[at + 4]] != 0.0:
                    teaching.ascend(ints, reals, code[at], code[at + 1], code[at + 2], reals[code[at + 3]])
            else:
                do_chore(code, ints, reals, operation, at)
            if ints[FAULT] != 0:
                break
        here = code[here + op.THEN] if passed else code[here + op.OTHERWISE]
    ints[FAULT_AT] = here
    return False
