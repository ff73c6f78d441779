"""A twin that is only read shows what the decision is about to do, and must not fail where that would not.

Its actions are a copy of the scores. They are rewritten in the rows where normalising them would show anything else.
"""

from __future__ import annotations

from sigma.vm.addressing import Table
from sigma.vm.inference import decisions, rows
from sigma.vm.inference.decisions import (
    ABSENT,
    BEST,
    BOLTZMANN,
    CANDIDATES,
    NEGATIONS,
    SELECTION,
    STORED,
    TIE,
    TWIN,
    WORK,
)
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import fill, larger


@inlined
def _keep_best(code: Ints, ints: Ints, reals: Reals, decision: int, row: int, low: int, high: int) -> tuple[int, int]:
    work = code[decision + WORK]
    top = decisions.top_score(ints, work, low, high)
    for column in range(low, high):
        reals[work + column] = 1.0 if reals[work + column] >= top - TIE else 0.0
        if reals[work + column] != 0.0 and decisions.wins_ties(code, ints, reals, decision, row, column):
            return column, column + 1
    return low, high


@kernel
def _rewrite(code: Ints, ints: Ints, reals: Reals, twin: int, row: int, work: int, low: int, high: int) -> None:
    for field in range(rows.ACTIONS, rows.NEGATIONS + 1):
        first, last = row_buffers.support(ints, code[twin + field], row)
        if last != 0:
            fill(reals, row_buffers.row_at(ints, code[twin + field], row) + first, last - first, 0.0)
    for column in range(low, high):
        reals[row_buffers.reach(ints, code[twin + rows.ACTIONS], row, column)] = larger(reals[work + column], 0.0)


@kernel
def _preview_row(code: Ints, ints: Ints, reals: Reals, decision: int, row: int) -> None:
    twin, work, how = code[decision + TWIN], code[decision + WORK], code[decision + SELECTION]
    low, high = decisions.score_actions(code, ints, reals, decision, row)
    discrete = code[twin + rows.IS_REAL] == 0
    if high == 0:
        low, high = decisions.score_row(ints, reals, code[decision + STORED], code[decision + NEGATIONS], row, work)
        if high == 0:  # the row is about to be empty, which an open distribution shows as uniform
            high = rows.whole(code, ints, twin, row)
            fill(reals, work, high, 1.0)
        elif not row_buffers.written(ints, code[decision + CANDIDATES], row):
            return
    elif how == BEST and discrete:
        low, high = _keep_best(code, ints, reals, decision, row, low, high)
    elif how == BOLTZMANN and discrete:
        decisions.to_masses(code, ints, reals, decision, row, low, high, how)
    elif decisions.top_score(ints, work, low, high) <= 0.0:
        for column in range(low, high):
            reals[work + column] = 0.0 if reals[work + column] == ABSENT else 1.0
    elif how not in (BEST, BOLTZMANN):
        return
    _rewrite(code, ints, reals, twin, row, work, low, high)


@fallible
@kernel
def preview(code: Ints, ints: Ints, reals: Reals, decision: Table) -> None:
    for row_buffer in (code[decision + CANDIDATES], code[decision + NEGATIONS]):
        for i in range(ints[row_buffer + row_buffers.COUNT] if row_buffer != 0 else 0):
            row = ints[ints[row_buffer + row_buffers.TOUCHED] + i]
            if not rows.is_perceived(code, ints, code[decision + TWIN], row):
                _preview_row(code, ints, reals, decision, row)
