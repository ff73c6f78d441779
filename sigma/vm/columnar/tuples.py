"""Looking up and putting a column of keys, each of one word.

Relations that were written from one another have their tuples in the same order. So the keys are first sought as a run
of entries from a `row`, which is where a scan found them, and only then by their hashes.
"""

from __future__ import annotations

from sigma.vm import instructions
from sigma.vm.addressing import HIGH, Cell, Index, Merging, Number, Out
from sigma.vm.columnar.lanes import merged_run, sum_or_max
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage import relations
from sigma.vm.storage.memory import fill
from sigma.vm.storage.relations import COUNT, ENTRY_BITS, KEY, LIVE, VALUE, WIDTH, entry_at

# To compare a column with so many keys is as quick as to hash it.
MOST_COMPARED = 12


@kernel
def find_each(ints: Ints, out: int, found: int, lanes: int, active: int, relation: int, index: int, keys: int) -> int:
    """List in `found` the active lanes whose keys are there, and in `out` their entries, and give their count.

    Each loop is short and has no branch that is hard to predict, so its cache misses overlap.
    """
    relations.link_new(ints, relation, index)
    shift, buckets, tagged = ints[relation + relations.SHIFT], relations.buckets_at(ints, relation, index), 0
    for lane in range(lanes):
        ints[out + lane] = relations.hash_of(ints[keys + lane], shift)
    links = 0
    for lane in range(lanes):
        bucket, tag = relations.bucket_and_tag(buckets, ints[out + lane])
        ints[out + lane] = link = ints[bucket] & (tag | ENTRY_BITS) & -ints[active + lane]
        links |= link
    for lane in range(lanes if links > ENTRY_BITS else 0):
        ints[found + tagged] = lane
        tagged += int(ints[out + lane] > ENTRY_BITS)
    count, mask = 0, relations.mask_of(ints, relation, index)
    key_before_first, width = entry_at(ints, relation, 0) + KEY, ints[relation + WIDTH]
    for i in range(tagged):
        lane = ints[found + i]
        key, entry = ints[keys + lane], ints[out + lane] & ENTRY_BITS
        if ints[key_before_first + entry * width] & mask != key:
            entry = relations.find_before(ints, relation, index, key, entry)
        if entry != 0:
            ints[found + count], ints[out + count] = lane, entry
            count += 1
    return count


@inlined
def _run_at(ints: Ints, relation: int, row: int, lanes: int, keys: int) -> int:
    """The address of the entry at a row, if all the keys lie in order from there; or 0."""
    at, width, differences = entry_at(ints, relation, row), ints[relation + WIDTH], 0
    if not (0 < row <= ints[relation + COUNT] - lanes + 1 and ints[at + KEY] == ints[keys]):
        return 0
    if ints[at + (lanes - 1) * width + KEY] != ints[keys + lanes - 1]:
        return 0
    for lane in range(lanes):
        differences |= ints[at + lane * width + KEY] ^ ints[keys + lane]
    if ints[relation + LIVE] != ints[relation + COUNT] and ints[relation + relations.LIFE] != relations.LASTING:
        for lane in range(lanes):  # a 0 may have been left behind by a tuple that was raised
            differences |= int(ints[at + lane * width + VALUE] == 0)
    return at if differences == 0 else 0


@kernel
def _run_of(ints: Ints, relation: int, row: int, lanes: int, keys: int) -> int:
    at = _run_at(ints, relation, row, lanes, keys)
    return at if at != 0 else _run_at(ints, relation, relations.find(ints, relation, 0, ints[keys]), lanes, keys)


@inlined
def _compare_with_each(ints: Ints, reals: Reals, out: int, lanes: int, relation: int, keys: int) -> None:
    fill(reals, out, lanes, 0.0)
    for entry in range(1, ints[relation + COUNT] + 1 if ints[relation + LIVE] != 0 else 0):
        key, value = ints[entry_at(ints, relation, entry) + KEY], ints[entry_at(ints, relation, entry) + VALUE]
        for lane in range(lanes):
            if ints[keys + lane] == key:
                ints[out + lane] = value


@operation
@kernel
def look_up(
    ints: Ints, reals: Reals, out: Out, span: Cell, active: Cell, row: Index, relation: Cell, keys: Cell, found: Cell,
    entries: Cell,
) -> None:  # fmt: skip
    """It overwrites `found` and `entries`."""
    lanes, width = ints[span + HIGH], ints[relation + WIDTH]
    if ints[relation + LIVE] == 0 or ints[relation + COUNT] <= MOST_COMPARED:
        _compare_with_each(ints, reals, out, lanes, relation, keys)
        return
    at = _run_of(ints, relation, row, lanes, keys)
    if at != 0:
        for lane in range(lanes):
            reals[out + lane] = reals[at + lane * width + VALUE]
    else:
        count = find_each(ints, entries, found, lanes, active, relation, 0, keys)
        fill(reals, out, lanes, 0.0)
        for i in range(count):
            reals[out + ints[found + i]] = reals[entry_at(ints, relation, ints[entries + i]) + VALUE]


@operation
@kernel
def exists(
    ints: Ints, reals: Reals, out: Out, span: Cell, active: Cell, relation: Cell, index: Number, keys: Cell
) -> None:
    fill(reals, out, ints[span + HIGH], 0.0)
    for lane in range(ints[span + HIGH]):
        if ints[active + lane] != 0:
            instructions.exists(ints, reals, out + lane, relation, index, ints[keys + lane])


@inlined
def is_plain(ints: Ints, relation: int) -> bool:
    """Whether its entries can be written directly, since nothing undoes or watches their changes."""
    return ints[relation + relations.LIFE] != relations.LASTING and ints[relation + relations.CHANGES] == 0


@inlined
def note_written(ints: Ints, relation: int, added: int, live: int) -> None:
    ints[relation + COUNT] += added
    ints[relation + LIVE] += live
    ints[relation + relations.VERSION] += 1


@inlined
def _append(ints: Ints, reals: Reals, relation: int, lanes: int, active: int, keys: int, values: int) -> None:
    """New keys are not hashed until one is sought away from its row."""
    if not relations.make_room(ints, relation, lanes):
        return
    at, width, added, live = entry_at(ints, relation, ints[relation + COUNT] + 1), ints[relation + WIDTH], 0, 0
    for lane in range(lanes):
        if ints[active + lane] != 0:
            ints[at + KEY], ints[at + VALUE] = ints[keys + lane], ints[values + lane]
            at += width
    for lane in range(lanes):
        added, live = added + ints[active + lane], live + (ints[active + lane] & int(reals[values + lane] != 0.0))
    note_written(ints, relation, added, live)


@inlined
def _merge_run(
    ints: Ints, reals: Reals, relation: int, at: int, lanes: int, active: int, values: int, mode: int
) -> None:
    live, width = 0, ints[relation + WIDTH]
    for lane in range(lanes):
        if ints[active + lane] != 0:
            old = reals[at + lane * width + VALUE]
            reals[at + lane * width + VALUE] = value = sum_or_max(old, reals[values + lane], mode)
            live += int(value != 0.0) - int(old != 0.0)
    note_written(ints, relation, 0, live)


@fallible
@kernel
def put(
    ints: Ints, reals: Reals, relation: Cell, span: Cell, active: Cell, row: Index, keys: Cell, values: Cell,
    mode: Merging, rivals: Index,
) -> None:  # fmt: skip
    """If `rivals` is 0, then no key is in the relation already, and none comes twice."""
    lane, lanes = 0, ints[span + HIGH]
    at = _run_at(ints, relation, row, lanes, keys)
    if is_plain(ints, relation) and rivals == 0:
        _append(ints, reals, relation, lanes, active, keys, values)
    elif is_plain(ints, relation) and at != 0:
        _merge_run(ints, reals, relation, at, lanes, active, values, mode)
    else:
        while lane < lanes:
            end, value = merged_run(ints, reals, lane, lanes, active, keys, values, mode)
            if ints[active + lane] != 0:
                relations.put(ints, reals, relation, ints[keys + lane], value, mode)
            lane = end
