"""The loop that runs instructions."""

from __future__ import annotations

import numpy as np

from sigma.kernels import (
    chance,
    condensing,
    decisions,
    densities,
    grids,
    instructions as op,
    networks,
    operators,
    projection,
    relations,
    sheets,
    teaching,
)
from sigma.kernels.contraction import ADD, contract
from sigma.kernels.gradient_rule import descend
from sigma.kernels.header import FAULT, FAULT_AT, MODE, NOT_FINITE, OUTPUT
from sigma.kernels.jit import Ints, Reals, inlined, kernel
from sigma.kernels.memory import copy, extend, fail, fill, finite, may_go_on, merged, remember, total
from sigma.kernels.operators import calculate, compare
from sigma.kernels.views import teach_solved

# An affine's value this close to an integer is that integer, so that .1 * 30 is not split.
ROUNDING = 1e-9
# A sum of probabilities can miss 1 by this much, and its negation must then still be whole.
SUM_ROUNDING = 1e-14
# Turns of a loop between looks for Ctrl-C.
TURNS = 2**21


@inlined
def form(code: Ints, ints: Ints, operand: int) -> int:
    at = code[operand]
    if at < 0:
        return ~at
    value, terms = code[at], code[at + 1]
    if terms > 0:
        value += ints[code[at + 2]] * code[at + 3]
        while terms > 1:
            value += ints[code[at + 2 * terms]] * code[at + 2 * terms + 1]
            terms -= 1
    return value


@inlined
def _advance_scan(code: Ints, ints: Ints, reals: Reals, at: int, first: bool) -> bool:
    """A scan of a whole relation counts up to where it ended at the start; one of an index follows a bucket."""
    cursor, relation, index = code[at], code[at + 1], code[at + 2]
    entry = ints[cursor]
    if first:
        entry = form(code, ints, at + 3) if index < 0 else 0
        ints[cursor + 1] = ints[relation + relations.COUNT] if index < 0 else form(code, ints, at + 3)
    while True:
        if index < 0:
            entry += 1
            if entry > ints[cursor + 1]:
                return False
        else:
            if entry == 0:
                entry = relations.find(ints, relation, index, ints[cursor + 1])
            else:
                earlier = ints[relations.entry_at(ints, relation, entry) + relations.LINKS + index]
                entry = relations.follow(ints, relation, index, ints[cursor + 1], earlier)
            if entry == 0:
                return False
        found = relations.entry_at(ints, relation, entry)
        value = reals[found + relations.VALUE]
        if value != 0.0 or code[at + 5] != 0:
            break
    ints[cursor], reals[cursor + 2], reals[cursor + 3] = entry, value, value * reals[code[at + 4]]
    key, field = ints[found + relations.KEY], at + 7
    while field < at + 7 + 3 * code[at + 6]:
        ints[code[field]] = key >> code[field + 1] & code[field + 2]
        field += 3
    return True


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


@kernel
def _block(code: Ints, ints: Ints, reals: Reals, at: int) -> None:
    out, a, b = form(code, ints, at), form(code, ints, at + 1), form(code, ints, at + 2)
    contract(code, ints, reals, at + 4, out, a, b, reals[code[at + 3]], ADD, False)


@inlined
def _map_line(reals: Reals, operator: int, out: int, a: int, da: int, b: int, db: int, count: int) -> None:
    for i in range(count):
        reals[out + i] = calculate(operator, reals[a + i * da], reals[b + i * db])


@kernel
def _map(code: Ints, ints: Ints, reals: Reals, at: int) -> None:
    out, operator, a, b = code[at], code[at + 1], form(code, ints, at + 2), form(code, ints, at + 3)
    da, db, count = code[at + 4], code[at + 5], ints[code[at + 6] + 1]
    # With the operator and the strides as constants, the arithmetic of a loss or a scaling vectorises.
    if operator == operators.SUBTRACT and da == db == 1:
        _map_line(reals, operators.SUBTRACT, out, a, 1, b, 1, count)
    elif operator == operators.DIVIDE and da == 1 and db == 0:
        _map_line(reals, operators.DIVIDE, out, a, 1, b, 0, count)
    elif operator == operators.MULTIPLY and da == db == 1:
        _map_line(reals, operators.MULTIPLY, out, a, 1, b, 1, count)
    elif operator == operators.POWER and da == 1 and db == 0 and reals[b] == 2.0:
        _map_line(reals, operators.MULTIPLY, out, a, 1, a, 1, count)
    else:
        _map_line(reals, operator, out, a, da, b, db, count)


@kernel
def _draw(code: Ints, ints: Ints, at: int) -> float:
    state = chance.begin_draw(ints, code[at + 1])
    for operand in range(at + 4, at + 4 + code[at + 3]):
        state = chance.mix(state, form(code, ints, operand))
    return chance.normal(state) if code[at + 2] != 0 else chance.uniform(state)


@kernel
def _shape_grid(code: Ints, ints: Ints, reals: Reals, operation: int, at: int) -> None:
    grid = form(code, ints, at)
    if operation == op.BEGIN_GRID:
        grids.begin(ints, reals, grid, code[at + 1], form(code, ints, at + 2))
    elif operation == op.CUT:
        grids.cut(ints, reals, grid, reals[code[at + 1]], code[at + 2])
    elif operation == op.BORROW:
        grids.borrow(
            ints, reals, grid, form(code, ints, at + 1), reals[code[at + 2]], reals[code[at + 3]], code[at + 4]
        )
    elif operation == op.MARK:
        grids.mark(ints, reals, grid, reals[code[at + 1]])
    elif operation == op.FINISH_GRID:
        grids.finish(ints, reals, grid, code[at + 1])
    elif operation == op.PROJECT:
        target, old, source = form(code, ints, at + 1), form(code, ints, at + 2), form(code, ints, at + 3)
        projection.project(ints, reals, grid, target, old, source, code[at + 4], code[at + 5])
    elif operation == op.MEND_ROW:
        values = form(code, ints, at + 1)
        projection.keep_positive(ints, reals, grid, values, code[at + 2], code[at + 3])
        projection.spread_to_atoms(ints, reals, grid, values, grid, values, code[at + 2], code[at + 3], False)
    elif operation == op.CONDENSE:
        old, source = form(code, ints, at + 1), form(code, ints, at + 2)
        condensing.condense(
            ints, reals, grid, old, source, code[at + 3], code[at + 4], code[at + 5] != 0, code[at + 6] != 0
        )


@kernel
def _do_seldom(code: Ints, ints: Ints, reals: Reals, operation: int, at: int) -> None:
    """The instructions that do enough work for a call not to matter, and that cannot fail as tests do."""
    if operation == op.EMPTY:
        relations.empty(ints, reals, code[at])
    elif operation == op.TIDY:
        relations.tidy(ints, reals, code[at])
    elif operation == op.REMEMBER:
        remember(ints, form(code, ints, at), form(code, ints, at + 1))
    elif operation == op.COPY:
        copy(ints, form(code, ints, at), form(code, ints, at + 1), form(code, ints, at + 2))
    elif operation == op.STORE:
        sheets.store(ints, reals, code[at], form(code, ints, at + 1), form(code, ints, at + 2), reals[code[at + 3]])
    elif operation == op.EMIT:
        count = form(code, ints, at + 1)
        target = extend(ints, OUTPUT, count)
        if target != 0:
            copy(ints, target, form(code, ints, at), count)
    elif operation == op.FAIL:
        fail(ints, code[at], code[at + 1])
    elif operation == op.ENSURE_TOUCHED:
        networks.ensure_touched(code, ints, reals, code[at])
    elif operation == op.PREPARE:
        for network in range(code[at], code[at] + code[at + 1]):
            networks.prepare(code, ints, reals, code[network])
    elif operation == op.SOLVE:
        for network in range(code[at], code[at] + code[at + 1]):
            networks.solve(code, ints, reals, code[network])
    elif operation == op.DECIDE:
        decisions.decide(code, ints, reals, code[at])
    elif operation == op.DECIDE_ROW:
        decisions.decide_row(code, ints, reals, code[at], form(code, ints, at + 1))
    elif operation == op.TEACH:
        teaching.teach(code, ints, reals, code[at], reals[code[at + 1]], code[at + 2], form(code, ints, at + 3))
    elif operation == op.TEACH_SOLVED:
        teach_solved(code, ints, reals)
    elif operation == op.LEARN:
        teaching.learn(code, ints, reals)
    elif operation == op.DESCEND:
        descend(code, ints, reals, code[at])
    elif operation == op.ASCEND:
        teaching.ascend(ints, reals, code[at], code[at + 1], code[at + 2], reals[code[at + 3]])
    elif operation == op.REDRAW:
        densities.redraw(code, ints, reals, code[at], form(code, ints, at + 1))
    elif operation == op.RESHAPE:
        row, span = form(code, ints, at + 1), form(code, ints, at + 2)
        if code[at + 3] != 0:
            sheets.reshape_lasting(ints, reals, code[at], row, ints[span], ints[span + 1])
        else:
            sheets.reshape(ints, reals, code[at], row, ints[span], ints[span + 1])
    else:
        _shape_grid(code, ints, reals, operation, at)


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
        elif operation == op.SCAN:
            passed = _advance_scan(code, ints, reals, at, True)
        elif operation == op.SCAN_NEXT:
            passed = _advance_scan(code, ints, reals, at, False)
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
            passed = entry != 0
            reals[code[at]] = reals[relations.entry_at(ints, code[at + 1], entry) + relations.VALUE] if passed else 0.0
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
            _map(code, ints, reals, at)
        elif operation == op.ADD_ALONG:
            out, a, b = form(code, ints, at), form(code, ints, at + 1), form(code, ints, at + 2)
            i = ints[code[at + 6] + 1]
            turns -= i
            while i > 0:
                reals[out] += reals[a] * reals[b]
                i, out, a, b = i - 1, out + code[at + 3], a + code[at + 4], b + code[at + 5]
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
        elif operation == op.OVERRIDE:
            percepts, size = code[at + 1], code[at + 2]
            if reals[percepts + 2 * size] != 0.0:
                for i in range(size):
                    if reals[percepts + size + i] != 0.0:
                        reals[code[at] + i] = reals[percepts + i]
        elif operation == op.BLOCK:
            _block(code, ints, reals, at)
        elif operation == op.WRITE:
            row, column = form(code, ints, at + 1), form(code, ints, at + 2)
            address = sheets.reach(ints, code[at], row, column)
            reals[address] = merged(reals[address], reals[code[at + 3]], code[at + 4])
            if code[at + 5] != 0:
                reals[sheets.reach(ints, code[at + 5], row, column)] = 1.0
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
            if not finite(reals[code[at]]):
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
            else:
                _do_seldom(code, ints, reals, operation, at)
            if ints[FAULT] != 0:
                break
        here = code[here + op.THEN] if passed else code[here + op.OTHERWISE]
    ints[FAULT_AT] = here
    return False
