"""The input buffer, in which percepts reach the machine: records of a head, a row, a column and a weight.

A head is an address times KINDS, plus a kind. The input buffer is trusted: whatever writes it has checked every field.
"""

from __future__ import annotations

from sigma.vm.columnar import tuples
from sigma.vm.gaussian.records import EXACTLY
from sigma.vm.header import FAULT, INPUT_AT, MODE, REPEATING
from sigma.vm.interpreter import execute
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import DENY, REPLACE, SCALE, USED, extend, log_for_undo, merged

RECORD = 4
KINDS = 32
(
    END,
    SEE,  # a row buffer that is emptied before each solve
    SEE_NOT,
    PUT,  # a relation, with the key as the column
    PUT_NOT,
    SCALE_FACT,
    SIGNAL,  # an open signal's percepts, with its size as the row
    ADD,
    SET,  # any cell, to the bits of the weight
    SET_LASTING,
    SCALE_LASTING,
    CLEAR_ROW,  # a lasting row buffer
    STORE,
    SCALE_STORED,
    NORMALISE,
    CALL,  # instructions
    SET_WORD,  # any cell, to the column
    RESERVE,  # an empty relation, with a count of tuples as the column
    NOTHING,
    SEE_POINT,  # a row buffer of Gaussian percepts: the value, and its mark in the next column
    REACH,  # the length of an open-ended type, which is raised to the column
    SEE_ROWS,  # a run of rows of a row buffer: the first, their count and their stride
    WORDS,  # a buffer, which is to hold the words that follow; the row counts those, and the column their records
    ADD_TO_ROW,  # a row buffer that is emptied before each solve
) = range(24)


@inlined
def is_lasting(ints: Ints, head: int) -> bool:
    """Whether a record changes what is stored."""
    kind = head % KINDS
    if kind in (PUT, PUT_NOT, SCALE_FACT):
        return ints[head // KINDS + relations.LIFE] == relations.LASTING
    return SET_LASTING <= kind <= CALL or kind == RESERVE


@inlined
def _column(words: Ints, at: int, bits: int, k: int) -> int:
    return words[at + (bits * k >> 6)] >> (bits * k & 63) & (1 << bits) - 1


@inlined
def _put_run(
    ints: Ints, reals: Reals, relation: int, key: int, count: int, stride: int, weights: Reals, at: int
) -> None:
    """In an empty relation the keys are all new, so they need not be hashed until one is sought."""
    if ints[relation + relations.COUNT] != 0 or not tuples.is_plain(ints, relation):
        for k in range(count):
            relations.put(ints, reals, relation, key + k * stride, weights[at + k], REPLACE)
    elif relations.make_room(ints, relation, count):
        live = 0
        for k in range(count):
            entry = relations.entry_at(ints, relation, k + 1)
            ints[entry + relations.KEY], reals[entry + relations.VALUE] = key + k * stride, weights[at + k]
            live += int(weights[at + k] != 0.0)
        tuples.note_written(ints, relation, count, live)


@kernel
def _see_rows(ints: Ints, reals: Reals, words: Ints, weights: Reals, at: int) -> int:
    """Read a run of rows, and give its end. A second record has a size, and the count of the records that then follow.

    Those hold that many weights for each row or, if the size is negative, a column of that many bits. All ones is none.
    A size of 0 means that the target is an open fact, whose rows are keys with one weight each.
    """
    row_buffer, row, count, stride = words[at] // KINDS, words[at + 1], words[at + 2], words[at + 3]
    size, following, at = words[at + RECORD], words[at + RECORD + 1], at + 2 * RECORD
    if size == 0:
        _put_run(ints, reals, row_buffer, row, count, stride, weights, at)
    else:
        row_buffers.separate_rows(ints, reals, row_buffer)
    if size < 0:
        row_buffers.overlay_rows(ints, row_buffer)
    for k in range(count if size != 0 else 0):
        if size > 0:
            row_buffers.reach(ints, row_buffer, row + k * stride, size - 1)
            address = row_buffers.reach(ints, row_buffer, row + k * stride, 0)
            for column in range(size):
                reals[address + column] = weights[at + k * size + column]
        else:
            column = _column(words, at, -size, k)
            if column != (1 << -size) - 1:
                reals[row_buffers.reach(ints, row_buffer, row + k * stride, column)] = 1.0
    return at + following * RECORD


@kernel
def perceive(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals) -> bool:
    """Read records up to the next END. Percepts that are being repeated have stored what they had to."""
    at, repeating = ints[INPUT_AT], ints[MODE] & REPEATING != 0
    while words[at] != END and ints[FAULT] == 0:
        kind, target = words[at] % KINDS, words[at] // KINDS
        row, column, weight = words[at + 1], words[at + 2], weights[at + 3]
        at += RECORD
        if repeating and is_lasting(ints, words[at - RECORD]):
            continue
        if kind == SEE:
            row_buffers.separate_rows(ints, reals, target)
            reals[row_buffers.reach(ints, target, row, column)] = weight
        elif kind == SEE_NOT:
            address = row_buffers.reach(ints, target, row, column)
            reals[address] = merged(reals[address], weight, DENY)
        elif kind == SIGNAL:  # the values, a flag for each, and one for all
            reals[target + column], reals[target + row + column], reals[target + 2 * row] = weight, 1.0, 1.0
        elif kind in (PUT, PUT_NOT, SCALE_FACT):
            if kind == PUT and ints[target + relations.PERCEIVED] != 0 and weight != 0.0:
                relations.note_percept(ints, reals, target, column)
            relations.put(
                ints, reals, target, column, weight, REPLACE if kind == PUT else DENY if kind == PUT_NOT else SCALE
            )
        elif kind == ADD:
            reals[target + column] += weight
        elif kind == SET:
            reals[target] = weight
        elif kind in (SET_LASTING, SCALE_LASTING):
            if log_for_undo(ints, target, 1):
                reals[target] = weight if kind == SET_LASTING else merged(reals[target], weight, SCALE)
        elif kind == CLEAR_ROW:
            row_buffers.reshape_lasting(ints, reals, target, row, 0, 0)
        elif kind == STORE:
            row_buffers.store(ints, reals, target, row, column, weight)
        elif kind == SCALE_STORED:
            row_buffers.store(
                ints, reals, target, row, column, row_buffers.cell(ints, reals, target, row, column) * (1.0 - weight)
            )
        elif kind == NORMALISE:
            row_buffers.normalise_lasting(ints, reals, target, row)
        elif kind == CALL:
            execute(code, ints, reals, target)
        elif kind == SET_WORD:
            ints[target] = column
        elif kind == SEE_POINT:
            reals[row_buffers.reach(ints, target, row, column)] = weight
            reals[row_buffers.reach(ints, target, row, column + 1)] = EXACTLY
        elif kind == RESERVE:
            relations.enlarge(ints, target, column)
        elif kind == REACH:
            if column > ints[target] and log_for_undo(ints, target, 1):
                ints[target] = column
        elif kind == SEE_ROWS:
            at = _see_rows(ints, reals, words, weights, at - RECORD)
        elif kind == ADD_TO_ROW:
            reals[row_buffers.reach(ints, target, row, column)] += weight
        elif kind == WORDS:
            ints[target + USED] = 0
            start = extend(ints, target, row)
            for k in range(row if start != 0 else 0):
                ints[start + k] = words[at + k]
            at += column * RECORD
    ints[INPUT_AT] = at + RECORD
    return ints[FAULT] == 0
