"""Loops that fill columns, in the order in which the scalar ones go. A relation's keys must fit in one word."""

from __future__ import annotations

from sigma.vm.addressing import HIGH, LOW, Cell, Flag, Index, Number, Out
from sigma.vm.columnar.tuples import find_each
from sigma.vm.instructions import NO_INDEX
from sigma.vm.numba_support import simd
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation, repeats
from sigma.vm.records import Record, record
from sigma.vm.storage import clusters, relations
from sigma.vm.storage.memory import count_work
from sigma.vm.storage.relations import COPY, COUNT, ENTRY_BITS, KEY, VALUE, WIDTH, Copy, entry_at

# The columns of a join then fit in the processor's first cache.
LANES = 128


@record
class Span(Record):
    """A range of lanes, and how far the scan that fills them has come."""

    LOW: int
    HIGH: int
    ROW: int  # the entry in the first lane, if there is no index
    LISTS: int  # the count of the outer loop's lanes that find anything
    LIST: int  # which of those it is going through
    ENTRY: int  # the next one, or 0
    POSITION: int  # the next in the relation's clustered copy, or in a range
    END: int


@kernel
def _has_as_many(ints: Ints, relation: int, index: int, key: int, least: int) -> bool:
    entry = relations.find(ints, relation, index, key)
    while entry != 0 and least > 1:
        entry, least = relations.find_before(ints, relation, index, key, entry), least - 1
    return entry != 0


@operation
def are_many(ints: Ints, relation: Cell, index: Number, key: Index, least: Number, inner: Cell) -> bool:
    """Whether a scan would find at least so many tuples. Two will do if it has an inner scan of a large relation."""
    if inner != 0 and ints[inner + COUNT] >= clusters.LEAST_CLUSTERED:
        least = min(least, 2)
    if ints[relation + relations.LIVE] < least:
        return False
    if index == NO_INDEX:
        return ints[relation + COUNT] - key >= least
    return _has_as_many(ints, relation, index, key, least)


@inlined
def _activate(ints: Ints, reals: Reals, span: int, active: int, values: int, zeros: bool) -> bool:
    found = 0
    for lane in range(ints[span + HIGH]):
        ints[active + lane] = is_active = int(zeros | (reals[values + lane] != 0.0))
        found |= is_active
    count_work(ints, ints[span + HIGH])
    return found != 0


@inlined
def _take_in_order(ints: Ints, span: int, keys: int, values: int, lane: int, relation: int) -> int:
    """Each `_take` fills lanes from one on, and gives where it stopped."""
    first, width = ints[span + Span.ENTRY], ints[relation + WIDTH]
    count, at = min(ints[relation + COUNT] + 1 - first, LANES - lane), entry_at(ints, relation, first)
    for i in range(count):
        ints[keys + lane + i], ints[values + lane + i] = ints[at + i * width + KEY], ints[at + i * width + VALUE]
    ints[span + Span.ENTRY] = first + count if first + count <= ints[relation + COUNT] else 0
    return lane + count


@inlined
def _take_linked(ints: Ints, span: int, keys: int, values: int, lane: int, relation: int, index: int, key: int) -> int:
    entry, copied, misses = ints[span + Span.ENTRY], clusters.clustered(ints, relation, index), 0
    while entry > copied and lane < LANES:
        at, last = entry_at(ints, relation, entry), entry
        ints[keys + lane], ints[values + lane] = ints[at + KEY], ints[at + VALUE]
        entry, lane = relations.find_before(ints, relation, index, key, entry), lane + 1
        misses += int(0 < entry < last - 1)
    clusters.note_misses(ints, relation, misses)
    if 0 < entry <= copied:
        place = ints[ints[ints[relation + COPY] + Copy.PLACES] + entry]
        ints[span + Span.POSITION], entry = place & ENTRY_BITS, 0
        ints[span + Span.END] = (place & ENTRY_BITS) + place // clusters.ONE_COPY
    ints[span + Span.ENTRY] = entry
    return lane


@inlined
def _take_copied(ints: Ints, span: int, keys: int, values: int, lane: int, relation: int, index: int, key: int) -> int:
    """Other keys may share the bucket."""
    kept, first, mask = ints[relation + COPY], ints[span + Span.POSITION], relations.mask_of(ints, relation, index)
    count = min(ints[span + Span.END] - first, LANES - lane)
    copied_keys, copied_values = ints[kept + Copy.KEYS] + first, ints[kept + Copy.VALUES] + first
    ints[span + Span.POSITION], others = first + count, 0
    for i in range(count):
        ints[keys + lane + i], ints[values + lane + i] = ints[copied_keys + i], ints[copied_values + i]
        others |= ints[copied_keys + i] & mask ^ key
    if others == 0:
        return lane + count
    for i in range(count):
        ints[keys + lane], ints[values + lane] = ints[copied_keys + i], ints[copied_values + i]
        lane += int(ints[copied_keys + i] & mask == key)
    return lane


@inlined
def _prefetch_lists(ints: Ints, reals: Reals, span: int, firsts: int, relation: int, index: int) -> None:
    """Ask for the copies of the next list, and the place of the one after, since each lies far from the last."""
    copied, kept, last = clusters.clustered(ints, relation, index), ints[relation + COPY], ints[span + Span.LISTS] - 1
    if copied != 0:
        places, now = ints[kept + Copy.PLACES], ints[span + Span.LIST]
        simd.prefetch(reals, places + min(ints[firsts + min(now + 3, last)], copied))
        count, first = divmod(ints[places + min(ints[firsts + min(now + 1, last)], copied)], clusters.ONE_COPY)
        for position in range(first, first + min(count, LANES), simd.TAIL):
            simd.prefetch(reals, ints[kept + Copy.KEYS] + position)
            simd.prefetch(reals, ints[kept + Copy.VALUES] + position)


@kernel
def _scan_on(
    ints: Ints, reals: Reals, span: int, active: int, keys: int, values: int, relation: int, zeros: bool
) -> bool:
    while ints[span + Span.ENTRY] != 0:
        ints[span + Span.ROW] = ints[span + Span.ENTRY]
        ints[span + HIGH] = _take_in_order(ints, span, keys, values, 0, relation)
        if _activate(ints, reals, span, active, values, zeros):
            return True
    return False


@fallible
def scan(
    ints: Ints, reals: Reals, span: Out, active: Out, keys: Out, values: Out, relation: Cell, zeros: Flag, after: Index
) -> bool:
    """The entries after one, in order."""
    ints[span + Span.ENTRY] = after + 1 if after < ints[relation + COUNT] else 0
    return _scan_on(ints, reals, span, active, keys, values, relation, zeros)


@repeats(scan)
def scan_next(
    ints: Ints, reals: Reals, span: Out, active: Out, keys: Out, values: Out, relation: Cell, zeros: Flag, after: Number
) -> bool:
    return _scan_on(ints, reals, span, active, keys, values, relation, zeros)


@kernel
def _fill(
    ints: Ints, reals: Reals, span: int, keys: int, values: int, parents: int, finders: int, firsts: int, relation: int,
    index: int, sought: int,
) -> int:  # fmt: skip
    lane = 0
    while lane < LANES and ints[span + Span.LIST] < ints[span + Span.LISTS]:
        start, parent = lane, ints[finders + ints[span + Span.LIST]]
        if ints[span + Span.ENTRY] == 0:
            lane = _take_copied(ints, span, keys, values, lane, relation, index, ints[sought + parent])
        elif index == NO_INDEX:
            lane = _take_in_order(ints, span, keys, values, lane, relation)
        else:
            lane = _take_linked(ints, span, keys, values, lane, relation, index, ints[sought + parent])
        for i in range(start, lane):
            ints[parents + i] = parent
        if ints[span + Span.ENTRY] == 0 and ints[span + Span.POSITION] == ints[span + Span.END]:
            ints[span + Span.LIST] += 1
            ints[span + Span.ENTRY] = ints[firsts + min(ints[span + Span.LIST], LANES - 1)]
            _prefetch_lists(ints, reals, span, firsts, relation, index)
    return lane


@fallible
@kernel
def join(
    ints: Ints, reals: Reals, span: Out, active: Out, keys: Out, values: Out, parents: Out, finders: Out, firsts: Out,
    relation: Cell, zeros: Flag, index: Number, sought: Cell, outer_span: Cell, outer_active: Cell,
) -> bool:  # fmt: skip
    """For each lane of an outer loop, the tuples that have the key which it seeks. `parents` gets those lanes."""
    lanes, lists = ints[outer_span + HIGH], 0
    if ints[relation + COUNT] == 0:
        return False
    if index == NO_INDEX:
        for lane in range(lanes):
            ints[finders + lists], ints[firsts + lists] = lane, ints[sought + lane] + 1
            lists += ints[outer_active + lane] & int(ints[sought + lane] < ints[relation + COUNT])
    else:
        lists = find_each(ints, firsts, finders, lanes, outer_active, relation, index, sought)
    ints[span + Span.LISTS], ints[span + Span.ENTRY] = lists, ints[firsts]
    ints[span + Span.LIST] = ints[span + Span.POSITION] = ints[span + Span.END] = 0
    return join_next(
        ints, reals, span, active, keys, values, parents, finders, firsts, relation, zeros, index, sought, 0, 0
    )


@repeats(join)
@kernel
def join_next(
    ints: Ints, reals: Reals, span: Out, active: Out, keys: Out, values: Out, parents: Out, finders: Out, firsts: Out,
    relation: Cell, zeros: Flag, index: Number, sought: Cell, outer_span: Cell, outer_active: Cell,
) -> bool:  # fmt: skip
    while ints[span + Span.LIST] < ints[span + Span.LISTS]:
        ints[span + HIGH] = _fill(ints, reals, span, keys, values, parents, finders, firsts, relation, index, sought)
        if _activate(ints, reals, span, active, values, zeros):
            return True
    return False


@fallible
@kernel
def each(
    ints: Ints, span: Out, active: Out, counts: Out, parents: Out, bounds: Cell, outer_span: Cell, outer_active: Cell
) -> bool:
    """For each lane of an outer loop, the integers of a range. `parents` gets those lanes."""
    ints[span + Span.LIST], ints[span + Span.POSITION] = 0, ints[bounds + LOW]
    return each_next(ints, span, active, counts, parents, bounds, outer_span, outer_active)


@repeats(each)
@kernel
def each_next(
    ints: Ints, span: Out, active: Out, counts: Out, parents: Out, bounds: Cell, outer_span: Cell, outer_active: Cell
) -> bool:
    lane, parent, first = 0, ints[span + Span.LIST], ints[span + Span.POSITION]
    while lane < LANES and parent < ints[outer_span + HIGH]:
        left = max(ints[bounds + HIGH] - first, 0) * ints[outer_active + parent]
        count = min(left, LANES - lane)
        for i in range(count):
            ints[active + lane + i], ints[counts + lane + i], ints[parents + lane + i] = 1, first + i, parent
        lane, first = lane + count, first + count
        if count == left:
            parent, first = parent + 1, ints[bounds + LOW]
    ints[span + HIGH], ints[span + Span.LIST], ints[span + Span.POSITION] = lane, parent, first
    count_work(ints, lane)
    return lane != 0
