"""Finding the schedule of a network of unary and pairwise factors that has no loop, by peeling off its leaves.

The schedule is a list of *runs*: instances of one batch whose rows advance by fixed steps. So a plate or a chain is a
few runs, however long it is, and only an irregular tree takes room.

While this works, the first cell of each row's belief holds the row's tally: 1 plus its remaining pairwise factors in
the low bits, and the exclusive or of their serial numbers above, which for a leaf is the number of its one factor.
"""

from __future__ import annotations

from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import OFFSET, Batch, Condact, Member, Network, batches_of, row_of
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage.memory import START, USED, extend

FINISHED, ALONE, LEAF = range(3)
COUNT_BITS = 32
COUNT_MASK = (1 << COUNT_BITS) - 1


@record
class Run(Record):
    """Each instance sends a message from a leaf to its parent. A run of roots has only the parents."""

    BATCH: int
    LEAF: int  # a condact; a unary batch has a second one, on a row with the single cell 1
    PARENT: int
    COUNT: int
    LEAF_ROW: int
    PARENT_ROW: int
    OFFSET: int
    LEAF_STEP: int
    PARENT_STEP: int
    OFFSET_STEP: int


@inlined
def runs_in(ints: Ints, buffer: int) -> range:
    return range(ints[buffer + START], ints[buffer + START] + ints[buffer + USED], Run.SIZE)


@inlined
def _append(ints: Ints, buffer: int, batch: int, leaf: int, parent: int, place: tuple[int, int, int]) -> None:
    """`place` has the leaf's row, the parent's row and the factor's offset."""
    (leaf_row, parent_row, offset), run = place, ints[buffer + START] + ints[buffer + USED] - Run.SIZE
    if ints[buffer + USED] != 0 and ints[run + Run.PARENT] == parent:
        count = ints[run + Run.COUNT]
        moved = leaf_row - ints[run + Run.LEAF_ROW], parent_row - ints[run + Run.PARENT_ROW]
        if count == 1:
            ints[run + Run.LEAF_STEP], ints[run + Run.PARENT_STEP] = moved
            ints[run + Run.OFFSET_STEP] = offset - ints[run + Run.OFFSET]
        in_step = moved == (count * ints[run + Run.LEAF_STEP], count * ints[run + Run.PARENT_STEP])
        if in_step and offset == ints[run + Run.OFFSET] + count * ints[run + Run.OFFSET_STEP]:
            ints[run + Run.COUNT] = count + 1
            return
    run = extend(ints, buffer, Run.SIZE)
    if run != 0:
        ints[run + Run.BATCH], ints[run + Run.LEAF], ints[run + Run.PARENT] = batch, leaf, parent
        ints[run + Run.LEAF_ROW], ints[run + Run.PARENT_ROW], ints[run + Run.OFFSET] = place
        ints[run + Run.COUNT] = 1


@inlined
def _tally_at(ints: Ints, condact: int, row: int) -> int:
    member = ints[condact + Condact.MEMBER]
    return ints[member + Member.BELIEFS] + row * ints[member + Member.WIDTH]


@inlined
def _other(ints: Ints, batch: int, condact: int) -> int:
    return 2 * ints[batch + Batch.CONDACTS] + Condact.SIZE - condact


@kernel
def _set_tallies(ints: Ints, network: int, value: int) -> None:
    for batch in batches_of(ints, network):
        for condact in batches.condacts_of(ints, batch):
            for number in range(ints[batch + Batch.COUNT]):
                ints[_tally_at(ints, condact, row_of(ints, batch, number, condact))] = value


@kernel
def _count_pairs(ints: Ints, network: int) -> int:
    serial = 0
    for batch in batches_of(ints, network):
        if ints[batch + Batch.ARITY] == 2:
            for condact in batches.condacts_of(ints, batch):
                for number in range(ints[batch + Batch.COUNT]):
                    at = _tally_at(ints, condact, row_of(ints, batch, number, condact))
                    ints[at] = (ints[at] ^ ((serial + number) << COUNT_BITS)) + 1
            serial += ints[batch + Batch.COUNT]
    return serial


@kernel
def _add_root(ints: Ints, network: int, condact: int, row: int) -> None:
    ints[_tally_at(ints, condact, row)] = FINISHED
    _append(ints, network + Network.ROOTS, 0, 0, condact, (0, row, 0))


@inlined
def _peel(ints: Ints, network: int, batch: int, number: int, serial: int, leaf: int) -> int:
    """Schedule an instance if its row of one condact is a leaf. Gives the address of the parent's tally, or 0."""
    parent, leaf_row = _other(ints, batch, leaf), row_of(ints, batch, number, leaf)
    leaf_at = _tally_at(ints, leaf, leaf_row)
    if ints[leaf_at] != (serial << COUNT_BITS) + LEAF:
        return 0
    parent_row = row_of(ints, batch, number, parent)
    place, at = (
        (leaf_row, parent_row, batches.coordinate(ints, batch, number, OFFSET)),
        _tally_at(ints, parent, parent_row),
    )
    _append(ints, network + Network.RUNS, batch, leaf, parent, place)
    ints[leaf_at], ints[at] = FINISHED, (ints[at] ^ (serial << COUNT_BITS)) - 1
    if ints[at] == ALONE:
        _add_root(ints, network, parent, parent_row)
    return at


@kernel
def _peel_upward(ints: Ints, network: int, at: int) -> int:
    """Peel a row that has become a leaf, and so on up the tree. Gives the count peeled."""
    peeled = 0
    while ints[at] & COUNT_MASK == LEAF:
        number = serial = ints[at] >> COUNT_BITS
        batch = ints[network + Network.BATCHES]
        while ints[batch + Batch.ARITY] != 2 or number >= ints[batch + Batch.COUNT]:
            number -= ints[batch + Batch.COUNT] if ints[batch + Batch.ARITY] == 2 else 0
            batch += Batch.SIZE
        leaf = ints[batch + Batch.CONDACTS]
        if _tally_at(ints, leaf, row_of(ints, batch, number, leaf)) != at:
            leaf += Condact.SIZE
        at, peeled = _peel(ints, network, batch, number, serial, leaf), peeled + 1
    return peeled


@kernel
def _peel_in_order(ints: Ints, network: int, climbing: bool) -> int:
    """Without `climbing`, each batch is done before the next, which keeps the runs long. Gives the count peeled."""
    serial = peeled = 0
    for batch in batches_of(ints, network):
        leaf, count = ints[batch + Batch.CONDACTS], ints[batch + Batch.COUNT] if ints[batch + Batch.ARITY] == 2 else 0
        for number in range(count):
            for _ in range(2):
                at = _peel(ints, network, batch, number, serial + number, leaf)
                if at != 0:
                    peeled += 1 + (_peel_upward(ints, network, at) if climbing else 0)
                    break
                leaf = _other(ints, batch, leaf)
        serial += count
    return peeled


@kernel
def _add_unary(ints: Ints, network: int, batch: int, as_roots: bool) -> None:
    condact = ints[batch + Batch.CONDACTS]
    for number in range(ints[batch + Batch.COUNT] if ints[batch + Batch.ARITY] == 1 else 0):
        row = row_of(ints, batch, number, condact)
        if not as_roots:
            place = 0, row, batches.coordinate(ints, batch, number, OFFSET)
            _append(ints, network + Network.RUNS, batch, _other(ints, batch, condact), condact, place)
        elif ints[_tally_at(ints, condact, row)] == ALONE:
            _add_root(ints, network, condact, row)


@inlined
def _has_mixed_factor(ints: Ints, reals: Reals, network: int) -> bool:
    for batch in batches_of(ints, network):
        for number in range(ints[batch + Batch.COUNT] if ints[batch + Batch.ENTRY_SIZE] != 0 else 0):
            if batches.is_mixed(ints, reals, batch, number):
                return True
    return False


@inlined
def _count_rows(ints: Ints, network: int) -> None:
    """Each linked row is a leaf once, or else a root."""
    for member in batches.members_of(ints, network):
        ints[member + Member.LINKED_ROWS] = 0
    for buffer, side in ((Network.RUNS, Run.LEAF), (Network.ROOTS, Run.PARENT)):
        for run in runs_in(ints, network + buffer):
            ints[ints[ints[run + side] + Condact.MEMBER] + Member.LINKED_ROWS] += ints[run + Run.COUNT]


@kernel
def schedule(ints: Ints, reals: Reals, network: int) -> bool:
    """Whether the network is a forest whose factors can all be read as they lie. If so, its runs are ready."""
    ints[network + Network.RUNS + USED] = ints[network + Network.ROOTS + USED] = 0
    if _has_mixed_factor(ints, reals, network):
        return False
    _set_tallies(ints, network, ALONE)
    for batch in batches_of(ints, network):
        _add_unary(ints, network, batch, False)
    left = _count_pairs(ints, network) - _peel_in_order(ints, network, False)
    if left != 0 and left != _peel_in_order(ints, network, True):
        _set_tallies(ints, network, FINISHED)
        return False
    for batch in batches_of(ints, network):
        _add_unary(ints, network, batch, True)
    _count_rows(ints, network)
    return True
