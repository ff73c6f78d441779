"""A sparse accumulator (Gilbert, Moler and Schreiber, 1992), for a join that writes to a relation of one argument.

Its values lie in an array by key, beside a list of the keys in use, and so need no hashing. The relation gets each key
once, when the join has ended.
"""

from __future__ import annotations

from sigma.vm.addressing import HIGH, Cell, Merging
from sigma.vm.columnar.lanes import sum_or_max
from sigma.vm.columnar.tuples import is_plain, note_written
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage import relations
from sigma.vm.storage.memory import MAX, SUM, allocate, copy

# Keys from this on go straight to the relation.
MOST_KEYS = 2**22


@record
class Accumulator(Record):
    VALUES: int  # one that is in use is never 0, but may be -0
    KEYS: int
    COUNT: int
    ROOM: int


@operation
def begin(ints: Ints, accumulator: Cell) -> None:
    """Drop what a fault left."""
    for i in range(ints[accumulator + Accumulator.COUNT]):
        ints[ints[accumulator + Accumulator.VALUES] + ints[ints[accumulator + Accumulator.KEYS] + i]] = 0
    ints[accumulator + Accumulator.COUNT] = 0


@inlined
def _enlarge(ints: Ints, accumulator: int, room: int) -> bool:
    values = allocate(ints, 2 * room + 1)
    if values == 0:
        return False
    keys, count = ints[accumulator + Accumulator.KEYS], ints[accumulator + Accumulator.COUNT]
    copy(ints, values + room, keys, count)
    for i in range(count):
        ints[values + ints[keys + i]] = ints[ints[accumulator + Accumulator.VALUES] + ints[keys + i]]
    ints[accumulator + Accumulator.VALUES], ints[accumulator + Accumulator.KEYS] = values, values + room
    ints[accumulator + Accumulator.ROOM] = room
    return True


@inlined
def _merge(
    ints: Ints,
    reals: Reals,
    relation: int,
    accumulator: int,
    lanes: int,
    active: int,
    keys: int,
    values: int,
    mode: int,
) -> None:
    sums, used = ints[accumulator + Accumulator.VALUES], ints[accumulator + Accumulator.KEYS]
    count = ints[accumulator + Accumulator.COUNT]
    for lane in range(lanes):
        simd.prefetch(reals, sums + (ints[keys + lane] & MOST_KEYS - 1))
    for lane in range(lanes):
        key, value = ints[keys + lane], reals[values + lane]
        if ints[active + lane] != 0 and key < MOST_KEYS:
            is_new, old = ints[sums + key] == 0, reals[sums + key]
            value = value if is_new and mode != SUM else sum_or_max(old, value, mode)
            reals[sums + key], ints[used + count] = value if value != 0.0 else -0.0, key
            count += int(is_new)
        elif ints[active + lane] != 0:
            relations.put(ints, reals, relation, key, value, mode)
    ints[accumulator + Accumulator.COUNT] = count


@fallible
@kernel
def put(
    ints: Ints, reals: Reals, relation: Cell, accumulator: Cell, span: Cell, active: Cell, keys: Cell, values: Cell,
    mode: Merging,
) -> None:  # fmt: skip
    lanes, top = ints[span + HIGH], 0
    for lane in range(lanes):
        top = max(top, ints[keys + lane] * (ints[active + lane] & int(ints[keys + lane] < MOST_KEYS)))
    if top >= ints[accumulator + Accumulator.ROOM] and not _enlarge(ints, accumulator, min(2 * top + 2, MOST_KEYS)):
        return
    if mode == SUM:  # as a constant, it leaves the loop no test of it
        _merge(ints, reals, relation, accumulator, lanes, active, keys, values, SUM)
    else:
        _merge(ints, reals, relation, accumulator, lanes, active, keys, values, MAX)


@fallible
@kernel
def finish(ints: Ints, reals: Reals, relation: Cell, accumulator: Cell, mode: Merging) -> None:
    sums, used = ints[accumulator + Accumulator.VALUES], ints[accumulator + Accumulator.KEYS]
    count = ints[accumulator + Accumulator.COUNT]
    are_new = count != 0 and ints[relation + relations.COUNT] == 0 and is_plain(ints, relation)
    if are_new and not relations.make_room(ints, relation, count):
        return
    at, width, live = relations.entry_at(ints, relation, 1), ints[relation + relations.WIDTH], 0
    for i in range(count):
        key = ints[used + i]
        value, ints[sums + key] = reals[sums + key] + 0.0, 0
        if are_new:
            ints[at + i * width + relations.KEY], reals[at + i * width + relations.VALUE] = key, value
            live += int(value != 0.0)
        else:
            relations.put(ints, reals, relation, key, value, mode)
    if are_new:
        note_written(ints, relation, count, live)
    ints[accumulator + Accumulator.COUNT] = 0
