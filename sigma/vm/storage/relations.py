"""Relations: sets of tuples with values, hashed on each combination of arguments that a join looks up.

A tuple is packed into an integer key, so an index is just a mask. Entries are numbered from 1 in the order in which
they came, and hold their value, their key, and a link to the previous entry of their bucket in each index. A fact that
is removed stays as a 0 until its relation is tidied.

A key too wide for one word has a *tail* of further words. Only the first word is passed as `key`: whoever seeks or puts
a tuple first writes its tail at SOUGHT.

Index 0 has the whole key. An index links new entries only when it is searched, since many serve only for incremental
maintenance. The first few entries are searched without it, so a small relation never links any.
A link also has a tag bit for each key from there on, so most searches end without visiting another key's entry.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.header import DIRTY_RELATIONS, UNDO_LOG
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.prng import GOLDEN, mix
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import RAISE, REPLACE, SCALE, allocate, copy, extend, log_for_undo, merged
from sigma.vm.storage.tasks import wake

(
    COUNT,
    LIVE,  # entries that are not 0
    CAPACITY,
    ENTRIES,
    SHIFT,
    CLUSTERED,  # the entries that are in its copy; see `clusters`
    INDEXES,
    WIDTH,  # cells in an entry
    TAIL,  # words in a key's tail
    MASKS,  # the address of the record of each index
    LIFE,
    CHANGES,  # a relation that collects the old values of the keys that change, if any rule wants them
    NEXT_DIRTY,
    VERSION,  # counts its changes, those that undo others included
    LISTENER,  # a task to schedule or wake when it is written, or 0
    PERCEIVED,  # a relation with the same keys that notes each percept, or 0
    COPY,  # the address of the record of its copy, if it is lasting
    SOUGHT,  # a tail, and after it the tail of each index's mask
) = range(18)

# Lives: emptied before each solve; emptied by instructions; or lasting, and so logged for undoing.
TRANSIENT, MANAGED, LASTING = range(3)

# An entry. Its links come after the key's tail, with that of index 0 last.
VALUE, KEY, KEY_TAIL = range(3)

# The undo log's record of a put. Its entry is negated if it was added, and it has IS_PUT where others have their count.
OLD_VALUE, PUT_ENTRY, PUT_RELATION, PUT_MARK, PUT_RECORD = range(5)
IS_PUT = -1

# An index: its mask, and the count of the entries that it has linked.
MASK, LINKED, INDEX = range(3)


@record
class Copy(Record):
    INDEX: int
    MISSES: int  # steps between entries that were not side by side, since it was made
    ROOM: int
    PLACES: int  # by entry
    KEYS: int  # by position
    VALUES: int


SMALLEST_CAPACITY = 4
# To compare a key with so many others is quicker than to link them, hash it and unlink them.
FEW = 4
TOLERATED_ZEROS = 8
# A link's tags lie above its entry number, and this many bits of a key's hash choose one.
FIRST_TAG, TAG_CHOICE = 2**30, 5
ENTRY_BITS = FIRST_TAG - 1
# With up to this many buckets for each entry, clearing them all is quicker than hashing.
WORTH_WIPING = 16


@inlined
def entry_at(ints: Ints, relation: int, entry: int) -> int:
    return ints[relation + ENTRIES] + (entry - 1) * ints[relation + WIDTH]


@inlined
def bits_at(ints: Ints, at: int, first: int) -> int:
    """An entry's key from one bit on, counted through all its words."""
    return ints[at + KEY + (first >> 6)] >> (first & 63)


@inlined
def link_at(ints: Ints, relation: int, index: int, at: int) -> int:
    return at + ints[relation + WIDTH] - 1 - index


@inlined
def mask_of(ints: Ints, relation: int, index: int) -> int:
    return ints[ints[relation + MASKS] + INDEX * index + MASK]


@inlined
def _linked_at(ints: Ints, relation: int, index: int) -> int:
    return ints[relation + MASKS] + INDEX * index + LINKED


@inlined
def buckets_at(ints: Ints, relation: int, index: int) -> int:
    return ints[relation + ENTRIES] + ints[relation + CAPACITY] * (ints[relation + WIDTH] + index)


@kernel
def _with_tail(ints: Ints, relation: int, index: int, masked: int, tail: int) -> int:
    """One word that stands for all of a masked key."""
    masks = relation + SOUGHT + (1 + index) * ints[relation + TAIL]
    for word in range(ints[relation + TAIL]):
        masked = mix(masked, ints[tail + word] & ints[masks + word])
    return int(masked)


@kernel
def _tails_agree(ints: Ints, relation: int, index: int, tail: int, other: int) -> bool:
    differences, masks = 0, relation + SOUGHT + (1 + index) * ints[relation + TAIL]
    for word in range(ints[relation + TAIL]):
        differences |= (ints[tail + word] ^ ints[other + word]) & ints[masks + word]
    return differences == 0


@inlined
def hash_of(masked: int, shift: int) -> int:
    return int(np.int64((np.uint64(masked) * GOLDEN) >> np.uint64(shift - TAG_CHOICE)))


@inlined
def bucket_and_tag(buckets: int, bits: int) -> tuple[int, int]:
    return buckets + (bits >> TAG_CHOICE), FIRST_TAG << (bits & (2**TAG_CHOICE - 1))


@inlined
def _hashed(ints: Ints, relation: int, index: int, key: int, tail: int) -> tuple[int, int]:
    """The address of the link to the newest entry of a key's bucket under an index, and the key's tag.

    `tail` is the address of the key's tail, or 0 if it has none.
    """
    masked = key & mask_of(ints, relation, index)
    if tail != 0:
        masked = _with_tail(ints, relation, index, masked, tail)
    return bucket_and_tag(buckets_at(ints, relation, index), hash_of(masked, ints[relation + SHIFT]))


@inlined
def _search(ints: Ints, relation: int, index: int, key: int, tail: int, entry: int) -> int:
    bucket, tag = _hashed(ints, relation, index, key, tail)
    link = ints[bucket if entry == 0 else link_at(ints, relation, index, entry_at(ints, relation, entry))]
    while link & tag != 0:
        entry = link & ENTRY_BITS
        at = entry_at(ints, relation, entry)
        if ints[at + KEY] & mask_of(ints, relation, index) == key and (
            tail == 0 or _tails_agree(ints, relation, index, tail, at + KEY_TAIL)
        ):
            return entry
        link = ints[link_at(ints, relation, index, at)]
    return 0


@kernel
def _search_with_tail(ints: Ints, relation: int, index: int, key: int, entry: int) -> int:
    """A search that goes on takes its tail from the last entry found, since an inner loop may have sought another."""
    tail = relation + SOUGHT if entry == 0 else entry_at(ints, relation, entry) + KEY_TAIL
    return _search(ints, relation, index, key, tail, entry)


@inlined
def _compare_each(ints: Ints, relation: int, index: int, key: int, entry: int) -> int:
    while entry != 0 and ints[entry_at(ints, relation, entry) + KEY] & mask_of(ints, relation, index) != key:
        entry -= 1
    return entry


@inlined
def _is_small(ints: Ints, relation: int) -> bool:
    return ints[relation + COUNT] <= FEW and ints[relation + TAIL] == 0


@inlined
def find_before(ints: Ints, relation: int, index: int, key: int, entry: int) -> int:
    """The newest entry that agrees with the key under an index and is older than `entry`, if that is not 0; or 0."""
    if ints[relation + TAIL] != 0:
        return _search_with_tail(ints, relation, index, key, entry)
    if 0 < entry <= FEW:
        return _compare_each(ints, relation, index, key, entry - 1)
    return _search(ints, relation, index, key, 0, entry)


@inlined
def _hashed_entry(ints: Ints, relation: int, index: int, at: int) -> tuple[int, int]:
    return _hashed(ints, relation, index, ints[at + KEY], at + KEY_TAIL if ints[relation + TAIL] != 0 else 0)


@inlined
def _link(ints: Ints, relation: int, index: int, entry: int) -> None:
    at = entry_at(ints, relation, entry)
    bucket, tag = _hashed_entry(ints, relation, index, at)
    ints[link_at(ints, relation, index, at)] = ints[bucket]
    ints[bucket] = ints[bucket] & -FIRST_TAG | tag | entry
    ints[_linked_at(ints, relation, index)] = entry


@kernel
def _link_all(ints: Ints, relation: int, index: int, after: int, last: int) -> None:
    for entry in range(after + 1, last + 1):
        _link(ints, relation, index, entry)


@inlined
def link_new(ints: Ints, relation: int, index: int) -> None:
    if ints[_linked_at(ints, relation, index)] != ints[relation + COUNT]:
        _link_all(ints, relation, index, ints[_linked_at(ints, relation, index)], ints[relation + COUNT])


@inlined
def find(ints: Ints, relation: int, index: int, key: int) -> int:
    if ints[relation + COUNT] == 0:
        return 0
    if _is_small(ints, relation):
        return _compare_each(ints, relation, index, key, ints[relation + COUNT])
    link_new(ints, relation, index)
    return find_before(ints, relation, index, key, 0)


@inlined
def _extent(ints: Ints, relation: int, capacity: int) -> int:
    return capacity * (ints[relation + WIDTH] + ints[relation + INDEXES])


@kernel
def enlarge(ints: Ints, relation: int, count: int) -> bool:
    """Make room for a count of entries. They keep their numbers and order, so a scan that is under way can go on."""
    capacity = SMALLEST_CAPACITY
    while capacity < count:
        capacity *= 2
    start = allocate(ints, _extent(ints, relation, capacity))
    if start == 0:
        return False
    copy(ints, start, ints[relation + ENTRIES], ints[relation + COUNT] * ints[relation + WIDTH])
    ints[relation + ENTRIES] = start
    ints[relation + CAPACITY] = capacity
    ints[relation + SHIFT] = 64
    while capacity > 1:
        capacity //= 2
        ints[relation + SHIFT] -= 1
    for index in range(ints[relation + INDEXES]):
        _link_all(ints, relation, index, 0, ints[_linked_at(ints, relation, index)])
    return True


@kernel
def _copy_tail(ints: Ints, relation: int, target: int, source: int) -> None:
    copy(ints, target, source, ints[relation + TAIL])


@inlined
def make_room(ints: Ints, relation: int, more: int) -> bool:
    """For up to so many more entries, of which at least one must then be added."""
    count = ints[relation + COUNT]
    if count + more > ints[relation + CAPACITY] and not enlarge(ints, relation, count + more):
        return False
    if count == 0 and ints[relation + LIFE] == TRANSIENT:
        ints[relation + NEXT_DIRTY] = ints[DIRTY_RELATIONS]
        ints[DIRTY_RELATIONS] = relation
    return True


@inlined
def _append(ints: Ints, relation: int, key: int) -> int:
    """A new entry with the value 0, or 0 after a fault. Its key must just have been sought."""
    is_linked = not _is_small(ints, relation)
    if not make_room(ints, relation, 1):
        return 0
    ints[relation + COUNT] = entry = ints[relation + COUNT] + 1
    at = entry_at(ints, relation, entry)
    ints[at + KEY] = key
    ints[at + VALUE] = 0
    if ints[relation + TAIL] != 0:
        _copy_tail(ints, relation, at + KEY_TAIL, relation + SOUGHT)
    if is_linked:
        _link(ints, relation, 0, entry)
    return entry


@kernel
def _drop_last(ints: Ints, relation: int) -> None:
    at = entry_at(ints, relation, ints[relation + COUNT])
    for index in range(ints[relation + INDEXES]):
        if ints[_linked_at(ints, relation, index)] == ints[relation + COUNT]:
            ints[_hashed_entry(ints, relation, index, at)[0]] = ints[link_at(ints, relation, index, at)]
            ints[_linked_at(ints, relation, index)] -= 1
    ints[relation + COUNT] -= 1
    ints[relation + CLUSTERED] = min(ints[relation + CLUSTERED], ints[relation + COUNT])


@kernel
def _note_change(ints: Ints, reals: Reals, changes: int, at: int) -> None:
    if find(ints, changes, 0, key_for(ints, changes, at)) == 0:
        entry = _append(ints, changes, ints[at + KEY])
        if entry != 0:
            reals[entry_at(ints, changes, entry) + VALUE] = reals[at + VALUE]


@inlined
def _assign(ints: Ints, reals: Reals, relation: int, entry: int, value: float) -> None:
    at = entry_at(ints, relation, entry)
    ints[relation + VERSION] += 1
    ints[relation + LIVE] += int(value != 0.0) - int(reals[at + VALUE] != 0.0)
    if ints[relation + CHANGES] != 0:
        _note_change(ints, reals, ints[relation + CHANGES], at)
    reals[at + VALUE] = value
    if entry <= ints[relation + CLUSTERED]:
        copied = ints[relation + COPY]
        reals[ints[copied + Copy.VALUES] + (ints[ints[copied + Copy.PLACES] + entry] & ENTRY_BITS)] = value


@kernel
def put(ints: Ints, reals: Reals, relation: int, key: int, value: float, mode: int) -> float:
    """Merge a value into a tuple's, and return by how much that changed."""
    entry = find(ints, relation, 0, key)
    added = entry == 0
    lasting = ints[relation + LIFE] == LASTING
    old = 0.0
    if not added:
        old = reals[entry_at(ints, relation, entry) + VALUE]
        value = merged(old, value, mode)
        if value == old:
            return 0.0
        if mode == RAISE:  # the tuple moves to the end, where the iteration will meet it again
            _assign(ints, reals, relation, entry, 0.0)
            added = True
    elif mode == SCALE or (lasting and value == 0.0):
        return 0.0
    if lasting:
        wake(ints, ints[relation + LISTENER])
    if added:
        entry = _append(ints, relation, key)
        if entry == 0:
            return 0.0
    if lasting:
        logged = extend(ints, ints[UNDO_LOG], PUT_RECORD)
        if logged == 0:
            if added:
                _drop_last(ints, relation)
            return 0.0
        reals[logged + OLD_VALUE] = old
        ints[logged + PUT_ENTRY] = -entry if added else entry
        ints[logged + PUT_RELATION] = relation
        ints[logged + PUT_MARK] = IS_PUT
    _assign(ints, reals, relation, entry, value)
    return abs(value - old)


@inlined
def key_for(ints: Ints, relation: int, at: int) -> int:
    """The key of an entry of another relation with the same keys, made ready to be sought in this one."""
    if ints[relation + TAIL] != 0:
        _copy_tail(ints, relation, relation + SOUGHT, at + KEY_TAIL)
    return ints[at + KEY]


@inlined
def value_of(ints: Ints, reals: Reals, relation: int, key: int) -> float:
    entry = find(ints, relation, 0, key)
    return reals[entry_at(ints, relation, entry) + VALUE] if entry != 0 else 0.0


@kernel
def note_percept(ints: Ints, reals: Reals, relation: int, key: int) -> None:
    """Before a tuple is put: note .5 if it is new, and otherwise 1, unless it has a note already."""
    notes = ints[relation + PERCEIVED]
    _copy_tail(ints, notes, notes + SOUGHT, relation + SOUGHT)
    if value_of(ints, reals, relation, key) == 0.0:
        put(ints, reals, notes, key, 0.5, REPLACE)
    elif value_of(ints, reals, notes, key) == 0.0:
        put(ints, reals, notes, key, 1.0, REPLACE)


@kernel
def undo_put(ints: Ints, reals: Reals, logged: int) -> None:
    entry, relation = ints[logged + PUT_ENTRY], ints[logged + PUT_RELATION]
    _assign(ints, reals, relation, abs(entry), reals[logged + OLD_VALUE])
    if entry < 0:
        _drop_last(ints, relation)


@kernel
def _unlink(ints: Ints, relation: int, index: int) -> None:
    linked, ints[_linked_at(ints, relation, index)] = ints[_linked_at(ints, relation, index)], 0
    if linked > SMALLEST_CAPACITY and linked * WORTH_WIPING > ints[relation + CAPACITY]:
        start = buckets_at(ints, relation, index)
        for bucket in range(start, start + ints[relation + CAPACITY]):
            ints[bucket] = 0
    else:
        for entry in range(1, linked + 1):
            ints[_hashed_entry(ints, relation, index, entry_at(ints, relation, entry))[0]] = 0


@inlined
def _unlink_all(ints: Ints, relation: int) -> None:
    for index in range(ints[relation + INDEXES]):
        if ints[_linked_at(ints, relation, index)] != 0:
            _unlink(ints, relation, index)


@kernel
def empty(ints: Ints, reals: Reals, relation: int) -> None:
    if ints[relation + CHANGES] != 0:
        for entry in range(1, ints[relation + COUNT] + 1):
            if reals[entry_at(ints, relation, entry) + VALUE] != 0.0:  # a raised tuple leaves a 0 behind it
                _assign(ints, reals, relation, entry, 0.0)
    _unlink_all(ints, relation)
    ints[relation + COUNT] = ints[relation + CLUSTERED] = 0
    ints[relation + LIVE] = 0
    ints[relation + VERSION] += 1


@inlined
def empty_transient(ints: Ints, reals: Reals) -> None:
    while ints[DIRTY_RELATIONS] != 0:
        relation = ints[DIRTY_RELATIONS]
        ints[DIRTY_RELATIONS] = ints[relation + NEXT_DIRTY]
        empty(ints, reals, relation)


@kernel
def _drop_zeros(ints: Ints, reals: Reals, relation: int) -> None:
    ints[relation + CLUSTERED] = 0  # before it is logged, since the copy may be made again before an undo
    if ints[relation + LIFE] == LASTING:
        extent = _extent(ints, relation, ints[relation + CAPACITY])
        if not (log_for_undo(ints, relation, INDEXES) and log_for_undo(ints, ints[relation + ENTRIES], extent)):
            return
        if not log_for_undo(ints, ints[relation + MASKS], INDEX * ints[relation + INDEXES]):
            return
    _unlink_all(ints, relation)
    kept = 0
    for entry in range(1, ints[relation + COUNT] + 1):
        at = entry_at(ints, relation, entry)
        if reals[at + VALUE] != 0.0:
            kept += 1
            copy(ints, entry_at(ints, relation, kept), at, KEY_TAIL + ints[relation + TAIL])
    ints[relation + COUNT] = kept


@inlined
def is_untidy(ints: Ints, relation: int) -> bool:
    """Whether its zeros outnumber the rest, or are about to have a relation of one tuple hashed."""
    count, live = ints[relation + COUNT], ints[relation + LIVE]
    return count > 2 * live + TOLERATED_ZEROS or (count == FEW and live == 1)


@inlined
def tidy(ints: Ints, reals: Reals, relation: int) -> None:
    if is_untidy(ints, relation):
        _drop_zeros(ints, reals, relation)
