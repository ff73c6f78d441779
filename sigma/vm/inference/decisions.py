"""The decision. Each row of a closed distribution becomes its candidates' scores, or a value selected from them.

A closed fact loses what is negated, and then gains what is written.
"""

from __future__ import annotations

from typing import Annotated, TypeAlias

import numpy as np

from sigma.vm import prng
from sigma.vm.addressing import CELL, ITEMS, LENGTH, Cell, Index, Number, Real, RealFlag, Table, list_of
from sigma.vm.header import FAULT, NEGATIVE_SCORE, STALE
from sigma.vm.inference import rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import MAX, REPLACE, fail, larger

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
# Counting vectorises, so a tie is sought among more scores than this by counting those in each half.
WORTH_HALVING = 64
LARGEST = float(np.finfo(np.float64).max)


# The relation of a closed fact, and that of what has been written to it.
Facts: TypeAlias = Annotated[int, list_of(CELL, CELL)]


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
def _in_order(bits: int) -> int:
    """From the bits of a float to an integer in the same order, whose maximum vectorises, and back again."""
    return bits ^ (bits >> 63 & 2**63 - 1)


@kernel
def top_score(ints: Ints, work: int, low: int, high: int) -> float:
    top = _in_order(int(np.float64(ABSENT).view(np.int64)))
    for i in range(high - low):
        top = max(top, _in_order(ints[work + low + i]))
    return np.int64(_in_order(top)).view(np.float64)


@kernel
def _take_marked(reals: Reals, out: int, scores: int, marks: int, count: int) -> None:
    for i in range(count):
        score = reals[scores + i]
        reals[out + i] = score if reals[marks + i] != 0.0 else ABSENT


@inlined
def score_actions(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> tuple[int, int]:
    """Put the candidates' scores in the work row, and return the span that they lie in."""
    candidates, work = code[decision + CANDIDATES], code[decision + WORK]
    low, high = row_buffers.support(ints, candidates, row)
    first, last, marks = 0, 0, row_buffers.row_at(ints, candidates, row) if high != 0 else 0
    if high > low + 1 and not row_buffers.written(ints, code[decision + NEGATIONS], row):
        _take_marked(
            reals, work + low, row_buffers.row_at(ints, code[decision + SCORES], row) + low, marks + low, high - low
        )
        return low, high
    for column in range(low, high):
        reals[work + column] = ABSENT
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


@inlined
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
def _count_from(reals: Reals, start: int, count: int, least: float) -> int:
    found = 0
    for i in range(count):
        found += int(reals[start + i] >= least)
    return found


@kernel
def _best(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int) -> int:
    """A tie goes to the stored value, unless this is the operator, and otherwise to chance."""
    work = code[decision + WORK]
    least = top_score(ints, work, low, high) - TIE
    first, last = row_buffers.support(ints, code[decision + STORED], row)
    for column in range(max(low, first), min(high, last)):
        if reals[work + column] >= least and wins_ties(code, ints, reals, decision, row, column):
            return column
    tied = _count_from(reals, work + low, high - low, least)
    place = int(_draw(code, ints, decision, row) * tied) if tied > 1 else 0
    while high - low > WORTH_HALVING:
        half = (high - low) // 2
        before = _count_from(reals, work + low, half, least)
        low, high, place = (low, low + half, place) if place < before else (low + half, high, place - before)
    chosen = low
    for column in range(low, high):
        chosen, place = (column if place == 0 else chosen), place - int(reals[work + column] >= least)
    return chosen


@kernel
def to_masses(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int, how: int) -> None:
    """Turn the scores in the work row into probabilities."""
    work, measure = code[decision + WORK], _measure_at(code, decision, row)
    top = top_score(ints, work, low, high)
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


@inlined
def _put(ints: Ints, reals: Reals, fact: int, at: int, value: float, mode: int, applied: int, stale: int) -> None:
    if relations.put(ints, reals, fact, relations.key_for(ints, fact, at), value, mode) > TIE:
        ints[STALE] |= stale
        if applied != 0:
            make_stale(ints, relations.value_of(ints, reals, applied, relations.key_for(ints, applied, at)))


@kernel
def _change_fact(
    ints: Ints, reals: Reals, fact: int, negations: int, written: int, applied: int, stale: int, only_loses: bool
) -> None:
    relations.tidy(ints, reals, fact)  # first, so that the entries which the undo log names stay where they are
    for entry in range(1, ints[negations + relations.COUNT] + 1):
        at = relations.entry_at(ints, negations, entry)
        kept = relations.value_of(ints, reals, fact, relations.key_for(ints, fact, at))
        if kept != 0.0 and reals[at + relations.VALUE] != 0.0 and ints[FAULT] == 0:
            again = relations.value_of(ints, reals, written, relations.key_for(ints, written, at))
            kept = larger(kept * (1.0 - reals[at + relations.VALUE]), again)
            _put(ints, reals, fact, at, kept, REPLACE, applied, stale)
    for entry in range(1, 0 if only_loses else ints[written + relations.COUNT] + 1):
        at = relations.entry_at(ints, written, entry)
        if reals[at + relations.VALUE] != 0.0 and ints[FAULT] == 0:
            _put(ints, reals, fact, at, reals[at + relations.VALUE], MAX, applied, stale)


@fallible
def decide_fact(
    ints: Ints,
    reals: Reals,
    fact: Cell,
    negations: Cell,
    written: Cell,
    applied: Cell,
    stale: Number,
    only_loses: RealFlag,
) -> None:
    """A tuple that changes makes some operators stale: those in `stale`, and those that `applied` has for it."""
    if ints[negations + relations.COUNT] | ints[written + relations.COUNT] != 0 or relations.is_untidy(ints, fact):
        _change_fact(ints, reals, fact, negations, written, applied, stale, only_loses)


@operation
def will_change(code: Ints, ints: Ints, reals: Reals, asking: Index, facts: Facts) -> bool:
    """Whether the last tuple written to one of some facts is sure to change it, whatever else is written or negated."""
    for at in range(facts + ITEMS, facts + ITEMS + 2 * code[facts + LENGTH] if asking != 0 else 0, 2):
        fact, written = code[at], code[at + 1]
        if ints[written + relations.COUNT] != 0:
            last = relations.entry_at(ints, written, ints[written + relations.COUNT])
            old = relations.value_of(ints, reals, fact, relations.key_for(ints, fact, last))
            if reals[last + relations.VALUE] - old > TIE:
                return True
    return False


@inlined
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
    if row_buffers.replace_lasting(ints, reals, stored, row, work, low, high):
        for column in range(low, high if measure != 0 else low):
            reals[start + column] /= reals[measure + column] if reals[start + column] != 0.0 else 1.0


@kernel
def _select(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> tuple[int, int]:
    """Put what a row is to hold in the work row, and give its support."""
    work, how = code[decision + WORK], code[decision + SELECTION]
    low, high = score(code, ints, reals, decision, row)
    if high == 0 and code[decision + IS_OPERATOR] == 0:
        low, high = score_row(ints, reals, code[decision + STORED], code[decision + NEGATIONS], row, work)
        how = KEEP
    if high == 0:
        return 0, 0
    if how == BEST:
        low = _best(code, ints, reals, decision, row, low, high) if high > low + 1 else low
    else:
        to_masses(code, ints, reals, decision, row, low, high, how)
        if how == KEEP:
            return low, high
        low = (
            _mean(code, reals, decision, low, high)
            if how == MEAN
            else _sample(code, ints, reals, decision, row, low, high)
        )
    reals[work + low] = 1.0
    return low, low + 1


@inlined
def _keeps_belief(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> bool:
    as_it_is = code[decision + SELECTION] == KEEP and code[decision + MEASURE] == 0
    return (
        as_it_is
        and _follows_twin(code, ints, decision, row)
        and _has_evidence(code, ints, reals, code[decision + TWIN], row)
    )


@fallible
@kernel
def decide_row(code: Ints, ints: Ints, reals: Reals, decision: Table, row: Index) -> None:
    source, low, high = code[decision + WORK], 0, 0
    if ints[STALE] & code[decision + STALE_BIT] == 0:
        if _keeps_belief(code, ints, reals, decision, row):
            belief = code[code[decision + TWIN] + rows.BELIEF]
            source, (low, high) = row_buffers.row_at(ints, belief, row), row_buffers.support(ints, belief, row)
        else:
            low, high = _select(code, ints, reals, decision, row)
    if high != 0 or row_buffers.written(ints, code[decision + STORED], row):
        _store(code, ints, reals, decision, row, source, low, high)


@fallible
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
