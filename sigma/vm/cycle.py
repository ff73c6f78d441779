"""The cognitive cycle, and the other tasks that Python can ask of the machine.

Each task is all or nothing. The undo log of the last whole cycle is kept until the next one succeeds, so that it can
be undone and run again, which is how a belief that nothing needed is found when it is asked for.
"""

from __future__ import annotations

import numpy as np

from sigma.vm import header
from sigma.vm.addressing import RETURN
from sigma.vm.header import CYCLE, FAULT, INPUT_AT, MODE, OUTPUT, UNDO_LOG, UNDO_LOGS
from sigma.vm.inference.questions import answers
from sigma.vm.input_buffer import END, RECORD, perceive
from sigma.vm.interpreter import execute
from sigma.vm.numba_support.jit import Ints, Reals, as_reals, exposed, inlined, kernel
from sigma.vm.reflection import percepts
from sigma.vm.reflection.records import Reflection
from sigma.vm.requests import (
    APPROXIMATE,
    CYCLES,
    DEFERRED,
    FAILED,
    HOLD,
    ITERATIONS,
    LOG_EVIDENCE,
    NO_OPERATOR,
    QUERY,
    READ,
    STORE,
    SUMMARY,
    TASKS,
)
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import SAVED_COUNT, SAVED_FROM, START, TRAILER, USED, copy, extend, fill, log_for_undo


@kernel
def _undo(ints: Ints, reals: Reals, mark: int) -> None:
    """Unwind the undo log to a mark. A record is old cells, their address and their count, or a relation's entry."""
    undo_log = ints[UNDO_LOG]
    while ints[undo_log + USED] > mark:
        end = ints[undo_log + START] + ints[undo_log + USED]
        count = ints[end - TRAILER + SAVED_COUNT]
        if count == relations.IS_PUT:
            relations.undo_put(ints, reals, end - relations.PUT_RECORD)
            ints[undo_log + USED] -= relations.PUT_RECORD
        else:
            copy(ints, ints[end - TRAILER + SAVED_FROM], end - TRAILER - count, count)
            ints[undo_log + USED] -= count + TRAILER


@inlined
def _swap_undo_logs(ints: Ints) -> None:
    ints[UNDO_LOG] = UNDO_LOGS[0] + UNDO_LOGS[1] - ints[UNDO_LOG]


@inlined
def _summarise(ints: Ints, reals: Reals) -> bool:
    at = extend(ints, OUTPUT, SUMMARY)
    if at != 0:
        reals[at + LOG_EVIDENCE] = np.log(reals[header.EVIDENCE]) + reals[header.LOG_EVIDENCE]
        reals[at + APPROXIMATE], reals[at + ITERATIONS] = ints[header.APPROXIMATE], ints[header.ITERATIONS]
        reals[at + DEFERRED] = 0.0
    return at != 0


@kernel
def _clear_large_percepts(code: Ints, reals: Reals, at: int) -> None:
    """The last cell of each says whether any has been written. The list ends in 0."""
    while code[at] != 0:
        if reals[code[at] + code[at + 1] - 1] != 0.0:
            fill(reals, code[at], code[at + 1], 0.0)
        at += 2


@kernel
def _solve(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals) -> bool:
    if not log_for_undo(ints, CYCLE, 1):
        return False
    ints[CYCLE] += 1
    ints[header.STAMP] += 1
    ints[header.APPROXIMATE] = ints[header.ITERATIONS] = ints[header.STALE] = ints[header.TEACHERS] = 0
    ints[header.MESSAGE + USED] = ints[header.STATISTICS + USED] = ints[header.ROWS_TO_UPDATE + USED] = 0
    reals[header.EVIDENCE], reals[header.LOG_EVIDENCE] = 1.0, 0.0
    row_buffers.empty_dirty(ints, reals)
    relations.empty_transient(ints, reals)
    fill(reals, code[header.SIGNALS], code[header.SIGNAL_CELLS], 0.0)
    reals[code[header.CYCLE_SIGNAL]] = ints[CYCLE]
    if code[header.LARGE_PERCEPTS] != 0:
        _clear_large_percepts(code, reals, code[header.LARGE_PERCEPTS])
    if code[header.REFLECTION] != 0:
        perceived = percepts.attend(code, ints, reals, words, weights, code[header.REFLECTION])
    elif words[ints[INPUT_AT]] == END:
        ints[INPUT_AT], perceived = ints[INPUT_AT] + RECORD, True
    else:
        perceived = perceive(code, ints, reals, words, weights)
    return perceived and (code[header.SOLVE_PART] == RETURN or execute(code, ints, reals, code[header.SOLVE_PART]))


@inlined
def _cycle(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals) -> bool:
    _swap_undo_logs(ints)
    ints[ints[UNDO_LOG] + USED] = 0
    started_at, recorded = ints[INPUT_AT], ints[OUTPUT + USED]
    done = _solve(code, ints, reals, words, weights) and execute(code, ints, reals, code[header.CONCLUDE_PART])
    if done and ints[MODE] & header.RECORDING != 0:
        done = _summarise(ints, reals)
        if done and code[header.RECORD_PART] != 0:
            done = execute(code, ints, reals, code[header.RECORD_PART])
    if done:
        ints[header.LAST_CYCLE_AT] = started_at
        ints[header.CYCLES_DONE] += 1
    else:
        _undo(ints, reals, 0)
        _swap_undo_logs(ints)
        ints[INPUT_AT], ints[OUTPUT + USED] = started_at, recorded
    return done


@inlined
def _read_out(code: Ints, ints: Ints, reals: Reals, words: Ints) -> None:
    if ints[MODE] & header.ASKING != 0:
        answers.answer(code, words, ints, reals, ints[INPUT_AT])
    else:
        execute(code, ints, reals, code[header.EXPORT_PART])


@inlined
def _selected(code: Ints, ints: Ints, reals: Reals) -> int:
    row_buffer = code[header.SELECTED_BUFFER]
    low, high = row_buffers.support(ints, row_buffer, 0)
    for column in range(low + 1, high):
        if row_buffers.cell(ints, reals, row_buffer, 0, column) > row_buffers.cell(ints, reals, row_buffer, 0, low):
            low = column
    return low if high != 0 else NO_OPERATOR


@inlined
def _tries_again(ints: Ints) -> bool:
    """Whether a solve that has been undone failed only for grids that were too coarse, which now have more cuts."""
    if ints[FAULT] != header.TOO_COARSE:
        return False
    ints[header.REFINEMENTS] += 1
    ints[header.UNSOLVED] = 1
    ints[FAULT] = 0 if ints[header.REFINEMENTS] < header.MOST_REFINEMENTS else header.UNRESOLVED
    return ints[FAULT] == 0


@kernel
def _reflective_cycles(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals, count: int) -> int:
    """These also stop when there is a chunk to make. Only the real state's operator is given."""
    r, mode = code[header.REFLECTION], ints[MODE]
    ints[r + Reflection.PAUSED] = 0
    while ints[header.CYCLES_DONE] < count and ints[header.HALTED] == 0 and ints[r + Reflection.PAUSED] == 0:
        ints[MODE] = mode
        if not _cycle(code, ints, reals, words, weights):
            if _tries_again(ints):
                continue
            ints[header.UNSOLVED] = 1
            return FAILED
        ints[header.REFINEMENTS] = 0
        if mode & header.REPEATING != 0:
            ints[INPUT_AT] = 0
            decided = ints[r + Reflection.IDLE] != 0 or _selected(code, ints, reals) != NO_OPERATOR
            ints[r + Reflection.PAUSED] |= int(decided and ints[r + Reflection.DEPTH] == 0)
    return _selected(code, ints, reals) if ints[r + Reflection.DEPTH] == 0 else NO_OPERATOR


@kernel
def perform(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals, request: int, count: int) -> int:
    """`count` is the number of cycles, or the address of the instructions to READ with."""
    task, mark = request % TASKS, ints[ints[UNDO_LOG] + USED]
    ints[MODE], ints[header.REFINEMENTS] = request // TASKS, 0
    ints[FAULT] = ints[header.FAULT_AT] = ints[INPUT_AT] = ints[OUTPUT + USED] = ints[header.CYCLES_DONE] = 0
    if task == CYCLES:
        ints[header.HALTED] = 0
        if code[header.REFLECTION] != 0:
            return _reflective_cycles(code, ints, reals, words, weights, count)
        while ints[header.CYCLES_DONE] < count and ints[header.HALTED] == 0:
            if _cycle(code, ints, reals, words, weights):
                ints[header.REFINEMENTS] = 0
            elif not _tries_again(ints):
                break
    elif task == QUERY:
        solving = True
        while solving:
            ints[INPUT_AT] = 0
            if _solve(code, ints, reals, words, weights) and _summarise(ints, reals):
                _read_out(code, ints, reals, words)
            _undo(ints, reals, mark)
            solving = _tries_again(ints)
    elif task == STORE:
        if not perceive(code, ints, reals, words, weights):
            _undo(ints, reals, mark)
    elif task == READ:
        execute(code, ints, reals, count)
    elif task == HOLD:
        percepts.hold(ints, words, code[header.REFLECTION])
    else:
        _undo(ints, reals, 0)
    if ints[FAULT] != 0:
        ints[header.UNSOLVED] = 1
        return FAILED
    return _selected(code, ints, reals)


@exposed
def enter(code: Ints, memory: Ints, inputs: Ints, request: int, count: int) -> int:
    return perform(code, memory, as_reals(memory), inputs, as_reals(inputs), request, count)
