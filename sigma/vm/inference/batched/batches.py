"""A batched network's records, which lie in memory, and the instances of its batches.

A batch is all the instances of one conditional. Either they fill a *box* of its universal variables, and are worked
out from their numbers, or its gates put them in a *list* in each cycle. So nothing here grows with a type's length.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from sigma.vm.addressing import HIGH, RANGE, Cell, Real
from sigma.vm.header import LOG_TOTAL, ONE, TOO_MANY_INSTANCES, TOTAL
from sigma.vm.inference import rows
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage.arenas import Arena
from sigma.vm.storage.memory import BUFFER, START, USED, extend, fail
from sigma.vm.tensor.log_domain import PLAIN

MAX_INSTANCES = 2**22
# A gate above this is 1.
NEARLY_ONE = 1 - 1e-9


@record
class Network(Record):
    """The predicates that some conditionals link, with those conditionals."""

    MEMBERS: int  # the first of their records, which lie together
    MEMBERS_END: int
    BATCHES: int  # the addresses of their records, in order; one that is dispatched is here only while it has instances
    BATCHES_END: int
    ARITHMETIC: int
    BUDGET: int
    ARITY: int  # the most condacts in a conditional
    IS_PAIRWISE: int  # whether `two_pass` can read every factor
    CHAIN: int  # the record of the slice that it repeats, or 0
    DETAILED_MODES: int  # those that need more than beliefs, which is all that `two_pass` and `chains` give
    BELIEF_MODES: int  # those that want any belief
    BACKWARD_MODES: int  # and those that want any message back
    IS_QUIET: int  # whether it can neither fail nor teach while it has no evidence and no open gate
    IS_PLATE: int  # whether it falls into many components, so that they are worth solving on demand
    HAS_FIXED_NORMALISER: int  # whether its partition function without evidence depends only on its instances and gates
    WIDTH: int  # that of its widest row
    WORK: int  # four rows of that width
    PACKED: int  # room for a small factor that is copied so as to be read faster
    AXES: int  # room for those of one contraction
    SENDING: int  # for the record of one message that is to be explained
    VIEW: int  # and for that of one factor that is to teach
    # The rest changes at run time. A stamp says in which solve something was done, and a version for which structure.
    VERSION: int
    BEGUN: int
    SOLVED: int
    SOLVED_COMPONENTS: int  # a linked list
    FOREST_VERSION: int
    IS_FOREST: int
    RUNS: int = BUFFER
    ROOTS: int = BUFFER
    NORMALISER_VERSION: int
    LOG_NORMALISER: int
    NORMALISED: int  # the normaliser has been found already
    DECODED: int  # a forest's likeliest values have been chosen
    LOG_PEAK: int  # and this is the logarithm of their weight
    COLLECTED: int  # a forest's messages have gone to its roots and not come back; negated if floats would not do
    GRAPH_VERSION: int
    GRAPH: int  # counts the graphs that have been begun
    TICK: int  # marks the nodes that one search has met
    ARENA: int = Arena.SIZE


@record
class Member(Record):
    """One predicate of a network."""

    NETWORK: int
    DISTRIBUTION: int
    WIDTH: int
    BELIEFS: int  # the cells of its rows
    SUPPORTS: int  # where `two_pass` finds their live ranges
    SUPPORT_STEP: int
    COMMON_SUPPORT: int = RANGE  # that of them all, if none has evidence
    HAS_ONLY_PERCEPTS: int
    LOCAL: int  # the cells of each row's local evidence
    NARROWED: int  # each row's live range, for the instructions that build factors
    NODES: int  # for each row, the graph that last had it and its node there
    CHOICES: int  # and its likeliest value
    BELIEF_MODES: int
    LENGTHS: int  # the addresses of the live ranges of its universal arguments
    LENGTHS_END: int
    IS_BARREN: int  # whether only percepts and barren factors bear on it
    LINKED_ROWS: int
    IS_PARENT: int  # whether any row is sent a message on the way to a forest's roots
    IS_COVERED: int  # whether every live row is linked


@record
class Batch(Record):
    NETWORK: int
    CONDACTS: int  # the first of their records
    ARITY: int
    CELLS: int  # where the factors lie: in the function, unless they are built
    SPAN: int  # the cells from a factor's first to its last
    COPY: int  # room for one factor that is not simply read in place
    INCOMING: int  # where the incoming messages go: those of all the built factors, or that of one factor at a time
    NEEDS: int  # the modes that want those of built factors
    IS_BUILT: int
    FUNCTION: int  # its record, if the factors are read from it and it learns
    SCALES: int  # the address of the scale of the function's first row, if its rows are left unnormalised
    SCALE_STEP: int
    ROW_WIDTH: int
    COUNTS_OBSERVED: int  # whether an instance that is wholly observed simply adds one to its cell
    TARGETED: int  # the condact whose row actions may set a target for
    CHILD: int  # the condact over whose row each factor sums to 1
    IS_BARREN: int  # whether they can all be left out when nothing is perceived
    ROLE: int  # when a factor is evidence by itself, as `learning.evidence` has it
    DIMENSIONS: int  # of a box, outermost first
    DIMENSIONS_END: int
    ORIGINS: int  # each coordinate of the instance whose variables are all 0
    ENTRY_SIZE: int  # that of an entry of the list, or 0 for a box
    STAGED: int  # the entry that is about to be listed
    BUILDS_COUNTS: int  # whether each built factor has expected counts of its own
    POOL: int  # two tables in which the instances add up what they teach, or 0
    IS_DISPATCHED: int  # whether its list is written only if an alpha index finds its constants
    # The rest changes at run time.
    COUNTS: int  # where the expected counts go, which lie as the factors do, or 0
    COUNT: int
    IS_POOLING: int
    COPIED: int  # the solve in which COPY was given the whole of a scaled factor, if it still has that
    COPIED_FROM: int
    LIST: int = BUFFER
    BUILT: int = BUFFER
    LOGARITHMS: int  # for each built factor that teaches, a flag and the logarithms of its incoming message
    FACTORS: int  # the first of their records in the graph


@record
class Condact(Record):
    MEMBER: int
    COORDINATE: int  # which one gives its row
    STRIDE: int  # in the factor
    SCALE_STRIDE: int
    HAS_CHILD: int  # whether evidence passes through the factor to and from its row


@record
class Dimension(Record):
    """A variable of a box. Its record goes on with its stride in each coordinate."""

    LOW: int
    HIGH: int
    BOUNDS: int  # what else holds it down
    BOUNDS_END: int
    COUNT: int


@record
class Bound(Record):
    """The variable plus SHIFT must lie below the end of a live range."""

    RANGE: int
    SHIFT: int


# An instance's coordinates are the offset of its factor and then its row of each condact. An entry of a list is the
# instance's gate, its coordinates, and the values of its variables. A box has one more coordinate, for `lookups`.
OFFSET, ROWS = range(2)
GATE, COORDINATES = range(2)


@inlined
def batches_of(ints: Ints, network: int) -> range:
    """The cells that hold their addresses."""
    return range(ints[network + Network.BATCHES], ints[network + Network.BATCHES_END])


@inlined
def members_of(ints: Ints, network: int) -> range:
    return range(ints[network + Network.MEMBERS], ints[network + Network.MEMBERS_END], Member.SIZE)


@inlined
def condacts_of(ints: Ints, batch: int) -> range:
    first = ints[batch + Batch.CONDACTS]
    return range(first, first + ints[batch + Batch.ARITY] * Condact.SIZE, Condact.SIZE)


@inlined
def entry_at(ints: Ints, batch: int, number: int) -> int:
    return ints[batch + Batch.LIST + START] + number * ints[batch + Batch.ENTRY_SIZE]


@inlined
def gate_at(ints: Ints, batch: int, number: int) -> int:
    return ONE if ints[batch + Batch.ENTRY_SIZE] == 0 else entry_at(ints, batch, number) + GATE


@inlined
def is_mixed(ints: Ints, reals: Reals, batch: int, number: int) -> bool:
    """Whether a factor that is read from its function has a gate below 1, and so is mixed with a flat one."""
    return ints[batch + Batch.IS_BUILT] == 0 and reals[gate_at(ints, batch, number)] != 1.0


@inlined
def has_mixed_factor(ints: Ints, reals: Reals, network: int) -> bool:
    for slot in batches_of(ints, network):
        batch = ints[slot]
        for number in range(ints[batch + Batch.COUNT] if ints[batch + Batch.ENTRY_SIZE] != 0 else 0):
            if is_mixed(ints, reals, batch, number):
                return True
    return False


@inlined
def is_narrowed(ints: Ints, batch: int) -> bool:
    """Whether its factors are built only over the live ranges of their rows."""
    return ints[batch + Batch.IS_BUILT] != 0 and ints[batch + Batch.IS_BARREN] != 0


@inlined
def count_instances(ints: Ints, network: int) -> int:
    count = 0
    for slot in batches_of(ints, network):
        count += ints[ints[slot] + Batch.COUNT]
    return count


@inlined
def _dimension_size(ints: Ints, batch: int) -> int:
    return Dimension.SIZE + ROWS + ints[batch + Batch.ARITY] + 1


@inlined
def dimensions_of(ints: Ints, batch: int) -> range:
    return range(ints[batch + Batch.DIMENSIONS], ints[batch + Batch.DIMENSIONS_END], _dimension_size(ints, batch))


@inlined
def coordinate(ints: Ints, batch: int, number: int, which: int) -> int:
    if ints[batch + Batch.ENTRY_SIZE] != 0:
        return ints[entry_at(ints, batch, number) + COORDINATES + which]
    if which == OFFSET and ints[batch + Batch.IS_BUILT] != 0:
        return number * ints[batch + Batch.SPAN]
    return _coordinate_in_box(ints, batch, number, which)


@inlined
def _coordinate_in_box(ints: Ints, batch: int, number: int, which: int) -> int:
    """Its OFFSET is in the function, even if the factor is built."""
    value, size = ints[ints[batch + Batch.ORIGINS] + which], _dimension_size(ints, batch)
    dimension = ints[batch + Batch.DIMENSIONS_END] - size
    while dimension > ints[batch + Batch.DIMENSIONS]:
        rest = number // ints[dimension + Dimension.COUNT]
        value += (number - rest * ints[dimension + Dimension.COUNT]) * ints[dimension + Dimension.SIZE + which]
        number, dimension = rest, dimension - size
    return value + number * ints[dimension + Dimension.SIZE + which]


class Column(NamedTuple):
    """One coordinate of all of a batch's instances, in the form that is quickest to read in a loop over them."""

    batch: int
    which: int
    form: int
    first: int
    step: int


# Its forms: a value and its step, an address and its step, or neither.
LINEAR, LISTED, BOXED = range(3)


@inlined
def column_of(ints: Ints, batch: int, which: int) -> Column:
    dimension = ints[batch + Batch.DIMENSIONS]
    if ints[batch + Batch.ENTRY_SIZE] != 0:
        return Column(
            batch, which, LISTED, entry_at(ints, batch, 0) + COORDINATES + which, ints[batch + Batch.ENTRY_SIZE]
        )
    if which == OFFSET and ints[batch + Batch.IS_BUILT] != 0:
        return Column(batch, which, LINEAR, 0, ints[batch + Batch.SPAN])
    form = LINEAR if dimension + _dimension_size(ints, batch) == ints[batch + Batch.DIMENSIONS_END] else BOXED
    return Column(
        batch, which, form, ints[ints[batch + Batch.ORIGINS] + which], ints[dimension + Dimension.SIZE + which]
    )


@inlined
def line_length(ints: Ints, batch: int) -> int:
    """A line of instances is a whole list, or the innermost dimension of a box."""
    if ints[batch + Batch.ENTRY_SIZE] != 0:
        return ints[batch + Batch.COUNT]
    return ints[ints[batch + Batch.DIMENSIONS_END] - _dimension_size(ints, batch) + Dimension.COUNT]


@inlined
def lines_of(ints: Ints, batch: int) -> range:
    """The first instance of each."""
    return range(0, ints[batch + Batch.COUNT], max(line_length(ints, batch), 1))


@inlined
def varies_only_along_lines(ints: Ints, batch: int, which: int) -> bool:
    """Whether a coordinate of a box is the same in all of its lines."""
    size, moves = _dimension_size(ints, batch), False
    for dimension in range(ints[batch + Batch.DIMENSIONS], ints[batch + Batch.DIMENSIONS_END] - size, size):
        moves |= ints[dimension + Dimension.SIZE + which] != 0
    return not moves


@inlined
def line_of_box(ints: Ints, batch: int, which: int, first: int) -> Column:
    step = ints[ints[batch + Batch.DIMENSIONS_END] - _dimension_size(ints, batch) + Dimension.SIZE + which]
    return Column(batch, which, LINEAR, _coordinate_in_box(ints, batch, first, which) - first * step, step)


@inlined
def along_line(ints: Ints, column: Column, first: int) -> Column:
    """The same column, in a form that needs no division, for the line that starts with some instance."""
    return line_of_box(ints, column.batch, column.which, first) if column.form == BOXED else column


@inlined
def value_in(ints: Ints, column: Column, number: int) -> int:
    if column.form == BOXED:
        return coordinate(ints, column.batch, number, column.which)
    value = column.first + number * column.step
    return ints[value] if column.form == LISTED else value


@inlined
def row_of(ints: Ints, batch: int, number: int, condact: int) -> int:
    return coordinate(ints, batch, number, ints[condact + Condact.COORDINATE])


@inlined
def breadth(code: Ints, ints: Ints, member: int) -> int:
    """The live cells of a discrete row."""
    return rows.whole(code, ints, ints[member + Member.DISTRIBUTION], 0)


@inlined
def flat_weight(code: Ints, ints: Ints, batch: int) -> float:
    """The constant factor that sums to 1 over the child."""
    return 1.0 / breadth(code, ints, ints[ints[batch + Batch.CHILD] + Condact.MEMBER])


@inlined
def _note_change(ints: Ints, batch: int) -> None:
    ints[ints[batch + Batch.NETWORK] + Network.VERSION] += 1


@fallible
@kernel
def enlist(ints: Ints, reals: Reals, batch: Cell, gate: Real, matched: Cell) -> None:
    """Add the staged instance to the list. The schedule stands for as long as each cycle lists the same instances."""
    ints[matched] = 1
    size, staged = ints[batch + Batch.ENTRY_SIZE], ints[batch + Batch.STAGED]
    if ints[batch + Batch.LIST + USED] == MAX_INSTANCES * size:
        fail(ints, TOO_MANY_INSTANCES, batch)
        return
    if ints[batch + Batch.IS_BUILT] != 0:
        ints[staged + COORDINATES + OFFSET] = ints[batch + Batch.LIST + USED] // size * ints[batch + Batch.SPAN]
    entry = extend(ints, batch + Batch.LIST, size)
    if entry == 0:
        _note_change(ints, batch)
        return
    gate = 1.0 if gate > NEARLY_ONE else gate
    same = ints[batch + Batch.IS_BUILT] != 0 or (reals[entry + GATE] == 1.0) == (gate == 1.0)
    reals[entry + GATE] = gate
    for field in range(COORDINATES, size):
        same &= ints[entry + field] == ints[staged + field]
        ints[entry + field] = ints[staged + field]
    if not same:
        _note_change(ints, batch)


@operation
@kernel
def empty_lists(ints: Ints, network: Cell) -> None:
    """Those of the dispatched batches, which this solve may not write. Any that was empty already is dropped."""
    end = ints[network + Network.BATCHES]
    for slot in batches_of(ints, network):
        ints[end] = batch = ints[slot]
        if ints[batch + Batch.IS_DISPATCHED] != 0:
            ints[batch + Batch.LIST + USED] = 0
        end += int(ints[batch + Batch.IS_DISPATCHED] == 0 or ints[batch + Batch.COUNT] != 0)
    ints[network + Network.BATCHES_END] = end


@operation
@kernel
def admit(ints: Ints, batch: Cell) -> None:
    """Give a dispatched batch its place in its network, unless it has kept one by having instances."""
    network = ints[batch + Batch.NETWORK]
    if ints[batch + Batch.COUNT] == 0 and ints[batch + Batch.LIST + USED] != 0:
        slot = ints[network + Network.BATCHES_END]
        ints[network + Network.BATCHES_END] += 1
        while slot > ints[network + Network.BATCHES] and ints[slot - 1] > batch:
            ints[slot], slot = ints[slot - 1], slot - 1
        ints[slot] = batch


@inlined
def _measure_box(ints: Ints, batch: int) -> int:
    count = 1
    for dimension in dimensions_of(ints, batch):
        high = ints[dimension + Dimension.HIGH]
        for bound in range(ints[dimension + Dimension.BOUNDS], ints[dimension + Dimension.BOUNDS_END], Bound.SIZE):
            high = min(high, ints[ints[bound + Bound.RANGE] + HIGH] - ints[bound + Bound.SHIFT])
        length = max(high - ints[dimension + Dimension.LOW], 0)
        if length != ints[dimension + Dimension.COUNT]:
            ints[dimension + Dimension.COUNT] = length
            _note_change(ints, batch)
        count = min(count * length, MAX_INSTANCES + 1)
    return count


@kernel
def measure(ints: Ints, batch: int) -> bool:
    """Count a batch's instances, once any list is complete, and make room for the factors that are to be built."""
    size = ints[batch + Batch.ENTRY_SIZE]
    count = _measure_box(ints, batch) if size == 0 else ints[batch + Batch.LIST + USED] // size
    if count != ints[batch + Batch.COUNT]:
        ints[batch + Batch.COUNT] = count
        _note_change(ints, batch)
    if count > MAX_INSTANCES:
        fail(ints, TOO_MANY_INSTANCES, batch)
        return False
    if ints[batch + Batch.IS_BUILT] != 0 and count != 0:
        cells, ints[batch + Batch.BUILT + USED] = count * ints[batch + Batch.SPAN], 0
        room = cells if ints[batch + Batch.NEEDS] == 0 else 3 * cells + count
        start = extend(ints, batch + Batch.BUILT, room + cells * ints[batch + Batch.BUILDS_COUNTS])
        ints[batch + Batch.COUNTS] = (start + room) * ints[batch + Batch.BUILDS_COUNTS]
        ints[batch + Batch.CELLS], ints[batch + Batch.INCOMING] = start, start + cells
        ints[batch + Batch.LOGARITHMS] = start + 2 * cells
        return start != 0
    return True


@inlined
def count_live_rows(ints: Ints, member: int) -> int:
    count = 1
    for length in range(ints[member + Member.LENGTHS], ints[member + Member.LENGTHS_END]):
        count *= ints[ints[length] + HIGH]
    return count


@inlined
def note_cover(ints: Ints, network: int) -> None:
    """Once the linked rows have been counted, note the members that have no others."""
    for member in members_of(ints, network):
        ints[member + Member.IS_COVERED] = count_live_rows(ints, member) == ints[member + Member.LINKED_ROWS]


@inlined
def begin_total(reals: Reals) -> None:
    reals[TOTAL], reals[LOG_TOTAL] = 1.0, 0.0


@inlined
def log_total(reals: Reals) -> float:
    return np.log(reals[TOTAL]) + reals[LOG_TOTAL]


@inlined
def gather(code: Ints, ints: Ints, reals: Reals, member: int, row: int, out: int, live: int, perceiving: bool) -> None:
    """A row's local evidence and live range. Without percepts, one cell can stand for all those of a barren row."""
    distribution, sums = (
        ints[member + Member.DISTRIBUTION],
        ints[ints[member + Member.NETWORK] + Network.ARITHMETIC] == PLAIN,
    )
    if not perceiving and ints[member + Member.IS_BARREN] != 0:
        rows.set_range(ints, live, 0, 1)
        reals[out] = breadth(code, ints, member)
    elif not (perceiving and rows.gather_one_value(code, ints, reals, distribution, row, out, live)):
        rows.gather(code, ints, reals, distribution, row, out, live, perceiving, sums)


@inlined
def local_at(ints: Ints, member: int, row: int) -> int:
    return ints[member + Member.LOCAL] + row * ints[member + Member.WIDTH]
