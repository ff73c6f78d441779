"""Finding the schedule of a network of unary and pairwise factors that has no loop, by peeling off its leaves.

The schedule is a list of *runs*: instances of one batch whose rows advance by fixed steps. So a plate or a chain is a
few runs, however long it is, and only an irregular tree takes room.

While this works, the first cell of each row's belief holds the row's tally: 1 plus its remaining pairwise factors in
the low bits, and the exclusive or of their serial numbers above, which for a leaf is the number of its one factor.
"""

from __future__ import annotations

from typing import NamedTuple

from sigma.vm.header import FAULT
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import (
    LINEAR,
    OFFSET,
    Batch,
    Column,
    Condact,
    Member,
    Network,
    batches_of,
    column_of,
    value_in,
)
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
    LABELS: int  # if each row is just a perceived value, and stays so, the cells on which all those are 1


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
        ints[run + Run.COUNT], ints[run + Run.LABELS] = 1, 0


class Side(NamedTuple):
    """One condact of a batch: its row in each instance, and where the tallies of its predicate lie."""

    condact: int
    rows: Column
    tallies: int
    width: int


@inlined
def _side(ints: Ints, batch: int, which: int) -> Side:
    condact = ints[batch + Batch.CONDACTS] + which * Condact.SIZE
    member, rows = ints[condact + Condact.MEMBER], column_of(ints, batch, ints[condact + Condact.COORDINATE])
    return Side(condact, rows, ints[member + Member.BELIEFS], ints[member + Member.WIDTH])


@inlined
def _along_line(ints: Ints, side: Side, first: int) -> Side:
    return Side(side.condact, batches.along_line(ints, side.rows, first), side.tallies, side.width)


@inlined
def _tally_at(ints: Ints, side: Side, number: int) -> int:
    return side.tallies + value_in(ints, side.rows, number) * side.width


@inlined
def _count_of(ints: Ints, batch: int, arity: int) -> int:
    return ints[batch + Batch.COUNT] if ints[batch + Batch.ARITY] == arity else 0


@inlined
def _distinct_lines(ints: Ints, batch: int, which: int) -> range:
    """The lines that name all of a condact's rows. The first does, if the others only add factors on the same ones."""
    every = batches.lines_of(ints, batch)
    is_box = ints[batch + Batch.ENTRY_SIZE] == 0
    if is_box and batches.varies_only_along_lines(ints, batch, _side(ints, batch, which).rows.which):
        return range(0, min(every.stop, 1), 1)
    return every


@kernel
def _set_tallies(ints: Ints, network: int, value: int) -> None:
    for slot in batches_of(ints, network):
        batch = ints[slot]
        for which in range(ints[batch + Batch.ARITY]):
            for first in _distinct_lines(ints, batch, which):
                side = _along_line(ints, _side(ints, batch, which), first)
                for number in range(first, first + batches.line_length(ints, batch)):
                    ints[_tally_at(ints, side, number)] = value


@kernel
def _count_pairs(ints: Ints, network: int) -> int:
    serial = 0
    for slot in batches_of(ints, network):
        batch = ints[slot]
        first, second = _side(ints, batch, 0), _side(ints, batch, 1)
        for number in range(_count_of(ints, batch, 2)):
            for at in (_tally_at(ints, first, number), _tally_at(ints, second, number)):
                ints[at] = (ints[at] ^ (serial << COUNT_BITS)) + 1
            serial += 1
    return serial


@kernel
def _add_root(ints: Ints, network: int, condact: int, row: int, tally: int) -> None:
    ints[tally] = FINISHED
    _append(ints, network + Network.ROOTS, 0, 0, condact, (0, row, 0))


@inlined
def _peel(ints: Ints, network: int, leaf: Side, parent: Side, offsets: Column, number: int, serial: int) -> int:
    """Schedule an instance whose row on one side is a leaf. Gives the address of the parent's tally."""
    leaf_row, parent_row = value_in(ints, leaf.rows, number), value_in(ints, parent.rows, number)
    place, at = (leaf_row, parent_row, value_in(ints, offsets, number)), parent.tallies + parent_row * parent.width
    _append(ints, network + Network.RUNS, offsets.batch, leaf.condact, parent.condact, place)
    ints[leaf.tallies + leaf_row * leaf.width], ints[at] = FINISHED, (ints[at] ^ (serial << COUNT_BITS)) - 1
    if ints[at] == ALONE:
        _add_root(ints, network, parent.condact, parent_row, at)
    return at


@kernel
def _peel_upward(ints: Ints, network: int, at: int) -> int:
    """Peel a row that has become a leaf, and so on up the tree. Gives the count peeled."""
    peeled = 0
    while ints[at] & COUNT_MASK == LEAF:
        number = serial = ints[at] >> COUNT_BITS
        slot = ints[network + Network.BATCHES]
        while number >= _count_of(ints, ints[slot], 2):
            number, slot = number - _count_of(ints, ints[slot], 2), slot + 1
        batch = ints[slot]
        which = int(_tally_at(ints, _side(ints, batch, 0), number) != at)
        leaf, parent = _side(ints, batch, which), _side(ints, batch, 1 - which)
        at, peeled = _peel(ints, network, leaf, parent, column_of(ints, batch, OFFSET), number, serial), peeled + 1
    return peeled


@kernel
def _peel_in_order(ints: Ints, network: int, climbing: bool) -> int:
    """Without `climbing`, each batch is done before the next, which keeps the runs long. Gives the count peeled."""
    serial = peeled = 0
    for slot in batches_of(ints, network):
        batch = ints[slot]
        leaf, parent, offsets = _side(ints, batch, 0), _side(ints, batch, 1), column_of(ints, batch, OFFSET)
        for number in range(_count_of(ints, batch, 2)):
            sought = (serial << COUNT_BITS) + LEAF
            if ints[_tally_at(ints, leaf, number)] != sought:
                leaf, parent = parent, leaf
            if ints[_tally_at(ints, leaf, number)] == sought:
                at = _peel(ints, network, leaf, parent, offsets, number, serial)
                peeled += 1 + (_peel_upward(ints, network, at) if climbing else 0)
            serial += 1
    return peeled


@kernel
def _add_unary(ints: Ints, network: int, batch: int) -> None:
    """Once two instances in a line of a box are in one run, the rest of the line is in step with them."""
    for first in batches.lines_of(ints, batch):
        side = _along_line(ints, _side(ints, batch, 0), first)
        offsets = batches.along_line(ints, column_of(ints, batch, OFFSET), first)
        for number in range(first, first + batches.line_length(ints, batch)):
            place = 0, value_in(ints, side.rows, number), value_in(ints, offsets, number)
            _append(ints, network + Network.RUNS, batch, side.condact + Condact.SIZE, side.condact, place)
            run = ints[network + Network.RUNS + START] + ints[network + Network.RUNS + USED] - Run.SIZE
            if side.rows.form == LINEAR and ints[FAULT] == 0 and number > first and ints[run + Run.COUNT] > 1:
                ints[run + Run.COUNT] += first + batches.line_length(ints, batch) - number - 1
                break


@kernel
def _add_lone_roots(ints: Ints, network: int, batch: int) -> None:
    for first in _distinct_lines(ints, batch, 0):
        side = _along_line(ints, _side(ints, batch, 0), first)
        for number in range(first, first + batches.line_length(ints, batch)):
            at = _tally_at(ints, side, number)
            if ints[at] == ALONE:
                _add_root(ints, network, side.condact, value_in(ints, side.rows, number), at)


@inlined
def _has_too_many_pairs(ints: Ints, network: int) -> bool:
    """A forest has fewer than it has rows."""
    spare = 0
    for member in batches.members_of(ints, network):
        spare += batches.count_live_rows(ints, member)
    for slot in batches_of(ints, network):
        spare -= _count_of(ints, ints[slot], 2)
    return spare < 0


@kernel
def count_rows(ints: Ints, network: int, roots: int) -> None:
    """Those in a buffer of runs of roots."""
    for member in batches.members_of(ints, network):
        ints[member + Member.LINKED_ROWS] = 0
    for run in runs_in(ints, roots):
        ints[ints[ints[run + Run.PARENT] + Condact.MEMBER] + Member.LINKED_ROWS] += ints[run + Run.COUNT]


@inlined
def _count_leaves(ints: Ints, network: int) -> None:
    """Each linked row that is no root is a leaf once."""
    for member in batches.members_of(ints, network):
        ints[member + Member.IS_PARENT] = 0
    for run in runs_in(ints, network + Network.RUNS):
        ints[ints[ints[run + Run.LEAF] + Condact.MEMBER] + Member.LINKED_ROWS] += ints[run + Run.COUNT]
        ints[ints[ints[run + Run.PARENT] + Condact.MEMBER] + Member.IS_PARENT] = 1


@kernel
def schedule(ints: Ints, reals: Reals, network: int) -> bool:
    """Whether the network is a forest whose factors can all be read as they lie. If so, its runs are ready."""
    ints[network + Network.RUNS + USED] = ints[network + Network.ROOTS + USED] = 0
    is_pairwise = ints[network + Network.IS_PAIRWISE] != 0
    if not is_pairwise or _has_too_many_pairs(ints, network) or batches.has_mixed_factor(ints, reals, network):
        return False
    _set_tallies(ints, network, ALONE)
    for slot in batches_of(ints, network):
        batch = ints[slot]
        if ints[batch + Batch.ARITY] == 1:
            _add_unary(ints, network, batch)
    left = _count_pairs(ints, network) - _peel_in_order(ints, network, False)
    if left != 0 and left != _peel_in_order(ints, network, True):
        _set_tallies(ints, network, FINISHED)
        return False
    for slot in batches_of(ints, network):
        batch = ints[slot]
        if ints[batch + Batch.ARITY] == 1:
            _add_lone_roots(ints, network, batch)
    count_rows(ints, network, network + Network.ROOTS)
    _count_leaves(ints, network)
    return True
