"""Moving the loops of a join on to their next binding. `at` is the address of an instruction's operands."""

from __future__ import annotations

from sigma.vm.addressing import form
from sigma.vm.numba_support.jit import Ints, Reals, inlined
from sigma.vm.storage import relations


@inlined
def skip_zeros(code: Ints, ints: Ints, reals: Reals, at: int, index: int, end: int, start: int) -> int:
    """Move to the first cell from an index on that is not 0 when weighed. Returns its index, or the end."""
    weight = reals[code[at + 5]]
    while index < end:
        value = reals[start + index * code[at + 4]] * weight
        if value != 0.0:
            ints[code[at]], reals[code[at + 2]] = index, value
            break
        index += 1
    return index


@inlined
def advance_scan(code: Ints, ints: Ints, reals: Reals, at: int, first: bool) -> bool:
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
                entry = relations.find_before(ints, relation, index, ints[cursor + 1], entry)
            if entry == 0:
                return False
        found = relations.entry_at(ints, relation, entry)
        value = reals[found + relations.VALUE]
        if value != 0.0 or code[at + 5] != 0:
            break
    ints[cursor], reals[cursor + 2], reals[cursor + 3] = entry, value, value * reals[code[at + 4]]
    key, field = found + relations.KEY, at + 7
    while field < at + 7 + 3 * code[at + 6]:
        bit = code[field + 1]  # counted through all the words of the key
        ints[code[field]] = ints[key + (bit >> 6)] >> (bit & 63) & code[field + 2]
        field += 3
    return True
