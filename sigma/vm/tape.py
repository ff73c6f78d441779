"""The tape, on which percepts reach the machine: records of a head, a row, a column and a weight.

A head is an address times KINDS, plus a kind. The tape is trusted: whatever writes it has checked every field.
"""

from __future__ import annotations

from sigma.vm.header import FAULT, TAPE_AT
from sigma.vm.interpreter import execute
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage import relations, row_buffers
from sigma.vm.storage.memory import DENY, REPLACE, SCALE, merged, remember

RECORD = 4
KINDS = 32
(
    END,
    SEE,  # a sheet that is emptied before each solve
    SEE_NOT,
    PUT,  # a relation, with the key as the column
    PUT_NOT,
    SCALE_FACT,
    SIGNAL,  # an open signal's percepts, with its size as the row
    ADD,
    SET,  # any cell, to the bits of the weight
    SET_LASTING,
    SCALE_LASTING,
    CLEAR_ROW,  # a lasting sheet
    STORE,
    SCALE_STORED,
    NORMALISE,
    CALL,  # instructions
    SET_WORD,  # any cell, to the column
    RESERVE,  # an empty relation, with a count of tuples as the column
    NOTHING,
    REACH,  # the length of an open-ended type, which is raised to the column
    SEE_EACH,  # the first row, the count of rows and their stride; then a column for each, or -1
    SEE_ALL,  # the first row, the count of rows and of columns; then the weights
    SIGNALS,  # the size, the first cell and the count of cells; then the values
) = range(23)


@inlined
def _padded(count: int) -> int:
    return (count + RECORD - 1) // RECORD * RECORD


@kernel
def _perceive_run(ints: Ints, reals: Reals, words: Ints, weights: Reals, at: int) -> int:
    """Read a record that is followed by many values. Gives the words that those take."""
    kind, target = words[at] % KINDS, words[at] // KINDS
    first, second, third, start = words[at + 1], words[at + 2], words[at + 3], at + RECORD
    if kind == SEE_EACH:
        for k in range(second):
            if words[start + k] >= 0:
                reals[row_buffers.reach(ints, target, first + k * third, words[start + k])] = 1.0
        return _padded(second)
    if kind == SEE_ALL:
        for k in range(second):
            row_buffers.reach(ints, target, first + k, third - 1)
            address = row_buffers.reach(ints, target, first + k, 0)
            for column in range(third):
                reals[address + column] = weights[start + k * third + column]
        return _padded(second * third)
    for k in range(third):
        reals[target + second + k], reals[target + first + second + k] = weights[start + k], 1.0
    reals[target + 2 * first] = 1.0
    return _padded(third)


@kernel
def perceive(code: Ints, ints: Ints, reals: Reals, words: Ints, weights: Reals) -> bool:
    """Read records up to the next END."""
    at = ints[TAPE_AT]
    while words[at] != END and ints[FAULT] == 0:
        kind, target = words[at] % KINDS, words[at] // KINDS
        row, column, weight = words[at + 1], words[at + 2], weights[at + 3]
        at += RECORD
        if kind == SEE:
            reals[row_buffers.reach(ints, target, row, column)] = weight
        elif kind == SEE_NOT:
            address = row_buffers.reach(ints, target, row, column)
            reals[address] = merged(reals[address], weight, DENY)
        elif kind == SIGNAL:  # the values, a flag for each, and one for all
            reals[target + column], reals[target + row + column], reals[target + 2 * row] = weight, 1.0, 1.0
        elif kind in (PUT, PUT_NOT, SCALE_FACT):
            relations.put(
                ints, reals, target, column, weight, REPLACE if kind == PUT else DENY if kind == PUT_NOT else SCALE
            )
        elif kind == ADD:
            reals[target + column] += weight
        elif kind == SET:
            reals[target] = weight
        elif kind in (SET_LASTING, SCALE_LASTING):
            if remember(ints, target, 1):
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
        elif kind == RESERVE:
            relations.enlarge(ints, target, column)
        elif kind == REACH:
            if column > ints[target] and remember(ints, target, 1):
                ints[target] = column
        elif kind > REACH:
            at += _perceive_run(ints, reals, words, weights, at - RECORD)
    ints[TAPE_AT] = at + RECORD
    return ints[FAULT] == 0
