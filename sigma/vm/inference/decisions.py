"""The decision for a closed distribution: each row becomes its candidates' scores, or a value selected from them."""

from __future__ import annotations

import numpy as np

from sigma.vm import prng
from sigma.vm.addressing import ITEMS, LENGTH, Index, Real, Table
from sigma.vm.header import NEGATIVE_SCORE, STALE
from sigma.vm.inference import rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import copy, fail, fill, larger

(
    STORED,
    SCORES,
    CANDIDATES,
    NEGATIONS,
    TWIN,  # the distribution whose belief gives the scores, if any
    PREVIEWED,  # whether that twin is only read, and so gives the scores only of rows that are perceived
    APPLIED,  # for each row, the bits of the operators whose actions wrote it, if their proposals read it
    SELECTION,
    TEMPERATURE,
    IS_OPERATOR,
    STALE_BIT,
    SITE,
    CHANCE,  # a flag to set when a draw is made, or 0
    ROW_COUNT,
    MEASURE,
    MEASURE_STEP,
    WORK,  # a row of cells
    SHAPE,  # the number of unique arguments, then the stride and size of each
) = range(18)

KEEP, BEST, SAMPLE, BOLTZMANN, MEAN = range(5)

# Scores this close are equal.
TIE = 1e-9
# The score of what is no candidate, since 0 and negative scores can win.
ABSENT = -np.inf
# Scores above this are scaled down, lest their sum overflow.
HUGE = 1e100
LARGEST = float(np.finfo(np.float64).max)


@record
class Argument(Record):
    """One of the unique arguments that a decision's SHAPE lists."""

    STRIDE: int
    COUNT: int


@inlined
def _measure_at(code: Ints, decision: int, row: int) -> int:
    return code[decision + MEASURE] + row * code[decision + MEASURE_STEP]


@inlined
def _draw(code: Ints, ints: Ints, decision: int, row: int) -> float:
    if code[decision + CHANCE] != 0:
        ints[code[decision + CHANCE]] = 1
    return prng.uniform(prng.mix(prng.begin_draw(ints, code[decision + SITE]), row))


@inlined
def top_score(reals: Reals, work: int, low: int, high: int) -> float:
    top = ABSENT
    for column in range(low, high):
        top = larger(top, reals[work + column])
    return top


@inlined
def score_actions(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> tuple[int, int]:
    """Put the candidates' scores in the work row, and return the span that they lie in."""
    candidates, work = code[decision + CANDIDATES], code[decision + WORK]
    low, high = row_buffers.support(ints, candidates, row)
    first, last, marks = 0, 0, row_buffers.row_at(ints, candidates, row) if high != 0 else 0
    fill(reals, work + low, high - low, ABSENT)
    for column in range(low, high):
        if reals[marks + column] != 0.0:
            kept = 1.0 - row_buffers.cell(ints, reals, code[decision + NEGATIONS], row, column)
            if kept > 0.0:
                score = row_buffers.cell(ints, reals, code[decision + SCORES], row, column)
                reals[work + column] = score * kept if score >= 0.0 else score / kept
                first, last = (column if last == 0 else first), column + 1
    return first, last


@kernel
def score_row(ints: Ints, reals: Reals, row_buffer: int, negations: int, row: int, work: int) -> tuple[int, int]:
    low, high = row_buffers.support(ints, row_buffer, row)
    first = last = 0
    for column in range(low, high):
        score = row_buffers.cell(ints, reals, row_buffer, row, column) * (
            1.0 - row_buffers.cell(ints, reals, negations, row, column)
        )
        reals[work + column] = score if score > 0.0 else ABSENT
        if score > 0.0:
            first, last = (column if last == 0 else first), column + 1
    return first, last


@kernel
def _has_evidence(code: Ints, ints: Ints, reals: Reals, twin: int, row: int) -> bool:
    for field in (rows.PRIOR, rows.PERCEPTS, rows.DENIALS, rows.NEGATIONS, rows.SENDERS):
        if row_buffers.written(ints, code[twin + field], row):
            return True
    return rows.has_mass(ints, reals, twin, code[twin + rows.ACTIONS], row)


@inlined
def _follows_twin(code: Ints, ints: Ints, decision: int, row: int) -> bool:
    twin = code[decision + TWIN]
    return twin != 0 and (code[decision + PREVIEWED] == 0 or rows.is_perceived(code, ints, twin, row))


@inlined
def score(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> tuple[int, int]:
    """As `score_actions`, unless the twin's belief gives the scores."""
    twin = code[decision + TWIN]
    if not _follows_twin(code, ints, decision, row):
        return score_actions(code, ints, reals, decision, row)
    if not _has_evidence(code, ints, reals, twin, row):
        return 0, 0
    return score_row(ints, reals, code[twin + rows.BELIEF], 0, row, code[decision + WORK])


@inlined
def wins_ties(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, column: int) -> bool:
    return (
        code[decision + IS_OPERATOR] == 0 and row_buffers.cell(ints, reals, code[decision + STORED], row, column) > 0.5
    )


@inlined
def _best(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int) -> int:
    """A tie goes to the stored value, unless this is the operator, and otherwise to chance."""
    work = code[decision + WORK]
    top = top_score(reals, work, low, high)
    tied, chosen = 0, low
    for column in range(low, high):
        if reals[work + column] >= top - TIE:
            if wins_ties(code, ints, reals, decision, row, column):
                return column
            tied, chosen = tied + 1, column
    if tied > 1:
        place = int(_draw(code, ints, decision, row) * tied)
        for column in range(low, high):
            if reals[work + column] >= top - TIE:
                chosen, place = (column if place == 0 else chosen), place - 1
    return chosen


@kernel
def to_masses(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int, how: int) -> None:
    """Turn the scores in the work row into probabilities."""
    work, measure = code[decision + WORK], _measure_at(code, decision, row)
    top = top_score(reals, work, low, high)
    mass = 0.0
    for column in range(low, high):
        score = reals[work + column]
        if score == ABSENT:
            score = 0.0
        elif how == BOLTZMANN:
            score = np.exp((score - top) / reals[code[decision + TEMPERATURE]])
        elif score < 0.0:
            fail(ints, NEGATIVE_SCORE, decision)
        elif top == 0.0:
            score = 1.0
        elif top > HUGE:
            score /= top
        reals[work + column] = score * rows.weight(reals, measure, column)
        mass += reals[work + column]
    for column in range(low, high):
        reals[work + column] /= mass


@kernel
def _sample(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int) -> int:
    left = _draw(code, ints, decision, row)
    chosen = low
    for column in range(low, high):
        mass = reals[code[decision + WORK] + column]
        if mass > 0.0 and left >= 0.0:
            chosen = column
        left -= mass
    return chosen


@kernel
def _mean(code: Ints, reals: Reals, decision: int, low: int, high: int) -> int:
    chosen = 0
    first = decision + SHAPE + ITEMS
    for axis in range(first, first + Argument.SIZE * code[decision + SHAPE + LENGTH], Argument.SIZE):
        mean = 0.0
        for column in range(low, high):
            mean += reals[code[decision + WORK] + column] * (
                column // code[axis + Argument.STRIDE] % code[axis + Argument.COUNT]
            )
        chosen += min(int(mean + 0.5 + TIE), code[axis + Argument.COUNT] - 1) * code[axis + Argument.STRIDE]
    return chosen


@operation
def make_stale(ints: Ints, operators: Real) -> None:
    ints[STALE] |= int(operators)


@kernel
def _store(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, work: int, low: int, high: int) -> None:
    stored = code[decision + STORED]
    measure = _measure_at(code, decision, row)
    start = row_buffers.row_at(ints, stored, row)
    if row_buffers.written(ints, code[decision + APPLIED], row):
        change = 1.0 if high == 0 else 0.0
        for column in range(low, high):
            old = reals[start + column] * rows.weight(reals, measure, column)
            change = max(change, abs(reals[work + column] - old))
        if change > TIE:
            make_stale(ints, row_buffers.cell(ints, reals, code[decision + APPLIED], row, 0))
    if row_buffers.reshape_lasting(ints, reals, stored, row, low, high):
        copy(ints, start + low, work + low, high - low)
        for column in range(low, high if measure != 0 else low):
            reals[start + column] /= reals[measure + column] if reals[start + column] != 0.0 else 1.0


@fallible
@kernel
def decide_row(code: Ints, ints: Ints, reals: Reals, decision: Table, row: Index) -> None:
    twin, work, how = code[decision + TWIN], code[decision + WORK], code[decision + SELECTION]
    operator = code[decision + IS_OPERATOR] != 0
    low = high = 0
    if ints[STALE] & code[decision + STALE_BIT] == 0:
        as_it_is = how == KEEP and code[decision + MEASURE] == 0 and _follows_twin(code, ints, decision, row)
        if as_it_is and _has_evidence(code, ints, reals, twin, row):  # the belief is what is to be stored
            belief = code[twin + rows.BELIEF]
            low, high = row_buffers.support(ints, belief, row)
            _store(code, ints, reals, decision, row, row_buffers.row_at(ints, belief, row), low, high)
            return
        low, high = score(code, ints, reals, decision, row)
    if high == 0 and not operator:
        low, high = score_row(ints, reals, code[decision + STORED], code[decision + NEGATIONS], row, work)
        how = KEEP
    if high == 0:
        if not row_buffers.written(ints, code[decision + STORED], row):
            return
    elif how == BEST:
        low = _best(code, ints, reals, decision, row, low, high)
    else:
        to_masses(code, ints, reals, decision, row, low, high, how)
        if how == MEAN:
            low = _mean(code, reals, decision, low, high)
        elif how != KEEP:
            low = _sample(code, ints, reals, decision, row, low, high)
    if high != 0 and how != KEEP:
        high, reals[work + low] = low + 1, 1.0
    _store(code, ints, reals, decision, row, work, low, high)


@fallible
@kernel
def decide(code: Ints, ints: Ints, reals: Reals, decision: Table) -> None:
    """Decide every row that can change."""
    if code[decision + TWIN] != 0 or code[decision + IS_OPERATOR] != 0:
        for row in range(code[decision + ROW_COUNT]):
            decide_row(code, ints, reals, decision, row)
        return
    candidates = code[decision + CANDIDATES]
    for row_buffer in (candidates, code[decision + NEGATIONS]):
        if row_buffer != 0:
            for i in range(ints[row_buffer + row_buffers.COUNT]):
                row = ints[ints[row_buffer + row_buffers.TOUCHED] + i]
                if row_buffer == candidates or not row_buffers.written(ints, candidates, row):
                    decide_row(code, ints, reals, decision, row)
