"""The records of a network that repeats one *slice* along an axis, and the steps at which each part of it is present.

A slice has one row of each *track*, in a fixed order, so each row has a position: that of its track, less a whole
slice for each step that it lies back. A track that does not move is a single row, which all the steps share.
"""

from __future__ import annotations

from sigma.vm.header import FAULT
from sigma.vm.inference.batched import batches, forests
from sigma.vm.inference.batched.batches import OFFSET, Batch, Dimension, Member, Network
from sigma.vm.inference.batched.forests import Run
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage import arenas
from sigma.vm.storage.arenas import Arena, claim
from sigma.vm.storage.memory import BUFFER, START, USED, extend

ABSENT = -1
# The digit of the dimension that runs along the axis.
ALONG = -1
# Instances that lie further apart than this are too few to be worth a visit to every step.
MOST_STEPS_EACH = 8


@record
class Chain(Record):
    TRACKS: int  # in the order of their positions, and then those that do not move
    TRACKS_END: int
    POSITIONS: int
    ROWS: int  # all that a slice names or passes on, those that are needed longest last
    ROWS_END: int
    TABLES: int  # in the order of their positions
    TABLES_END: int
    # The rest changes at run time.
    VERSION: int
    IS_SUITED: int
    STEPS: int
    RUNS: int = BUFFER  # of the rows that some instance names
    PRESENCE: int = Arena.SIZE
    STAGES: int
    STAGES_END: int
    INTERFACE: int  # the cells of the message between two slices
    MESSAGES: int  # those before each step
    MESSAGES_BACK: int  # and those back to it, if they are kept
    REVISITABLE: int  # the solve in which they were
    ARITHMETIC: int
    CASES: int  # the combinations of the values of the rows that do not move
    WORK: int = Arena.SIZE


@record
class Track(Record):
    CONDACT: int  # one that has its member
    FIRST: int  # its row at step 0
    STEP: int
    LOCAL: int  # the table of its local evidence
    # The rest changes at run time.
    RUNS: int  # offsets among the chain's
    RUNS_END: int
    WIDTH: int  # 1 if each of its rows has a single live value
    MEAN_WIDTH: int
    VALUE: int  # the one being tried, if it does not move


@record
class Row(Record):
    TRACK: int
    LAG: int
    POSITION: int
    LAST: int  # the position of the last table that names it
    # For planning.
    ROLE: int
    STRIDE: int


@record
class Table(Record):
    """A factor that each step may have, the scales of that factor's function, or a track's local evidence."""

    BATCH: int  # 0 for local evidence
    IS_SCALES: int
    POSITION: int  # that of its last row
    EDGES: int
    EDGES_END: int
    DIGITS: int  # in a box, its place along each dimension
    START: int  # the steps that there is room for
    STOP: int
    # The rest changes at run time.
    LOW: int  # the steps outside which it is absent
    HIGH: int
    OFFSETS: int  # one for each step and then any listed instances' numbers, or 0 if they advance evenly
    OFFSET: int
    OFFSET_STEP: int
    CELLS: int
    STAGE: int
    IS_MATRIX: int  # which of that stage's products it is in
    INDEX: int  # the offset of its cell for each of that product's
    PICKS: int
    PICKS_END: int
    NEXT: int  # in that product


@record
class Edge(Record):
    ROW: int
    STRIDE: int
    COORDINATE: int


@inlined
def tracks_of(ints: Ints, chain: int) -> range:
    return range(ints[chain + Chain.TRACKS], ints[chain + Chain.TRACKS_END], Track.SIZE)


@inlined
def tables_of(ints: Ints, chain: int) -> range:
    return range(ints[chain + Chain.TABLES], ints[chain + Chain.TABLES_END], Table.SIZE)


@inlined
def edges_of(ints: Ints, table: int) -> range:
    return range(ints[table + Table.EDGES], ints[table + Table.EDGES_END], Edge.SIZE)


@inlined
def runs_of(ints: Ints, chain: int, track: int) -> range:
    start = ints[chain + Chain.RUNS + START]
    return range(start + ints[track + Track.RUNS], start + ints[track + Track.RUNS_END], Run.SIZE)


@inlined
def track_of(ints: Ints, edge: int) -> int:
    return ints[ints[edge + Edge.ROW] + Row.TRACK]


@inlined
def member_of(ints: Ints, track: int) -> int:
    return ints[ints[track + Track.CONDACT] + batches.Condact.MEMBER]


@inlined
def _own_step(ints: Ints, edge: int, step: int) -> int:
    """That of the row which an edge names at some step."""
    return step - ints[ints[edge + Edge.ROW] + Row.LAG] if ints[track_of(ints, edge) + Track.STEP] != 0 else 0


@inlined
def row_at(ints: Ints, edge: int, step: int) -> int:
    track = track_of(ints, edge)
    return ints[track + Track.FIRST] + _own_step(ints, edge, step) * ints[track + Track.STEP]


@inlined
def step_naming(ints: Ints, edge: int, row: int) -> int:
    """The one step at which an edge may name a row of its member."""
    step, moved = ints[track_of(ints, edge) + Track.STEP], row - row_at(ints, edge, 0)
    return max(moved if step <= 1 else moved // step, 0)


@inlined
def offset_at(ints: Ints, table: int, step: int) -> int:
    if not ints[table + Table.LOW] <= step < ints[table + Table.HIGH]:
        return ABSENT
    offsets = ints[table + Table.OFFSETS]
    return ints[offsets + step] if offsets != 0 else ints[table + Table.OFFSET] + step * ints[table + Table.OFFSET_STEP]


@inlined
def _offset_of(ints: Ints, table: int, number: int) -> int:
    batch = ints[table + Table.BATCH]
    offset = batches.coordinate(ints, batch, number, OFFSET)
    if ints[table + Table.IS_SCALES] != 0:
        return offset // ints[batch + Batch.ROW_WIDTH] * ints[batch + Batch.SCALE_STEP]
    return offset


@inlined
def _include(ints: Ints, table: int, low: int, high: int) -> None:
    ints[table + Table.LOW] = min(ints[table + Table.LOW], low) if ints[table + Table.HIGH] != 0 else low
    ints[table + Table.HIGH] = max(ints[table + Table.HIGH], high)


@kernel
def _make_offsets(ints: Ints, chain: int, table: int) -> bool:
    offsets = ints[table + Table.OFFSETS] = claim(ints, chain + Chain.PRESENCE, 2 * ints[table + Table.HIGH])
    for step in range(ints[table + Table.HIGH] if offsets != 0 else 0):
        ints[offsets + step] = ABSENT
    return offsets != 0


@inlined
def _numbers_in_box(ints: Ints, table: int) -> tuple[int, int, int]:
    """The number of a table's first instance, the step between their numbers, and their count."""
    number, step, count, digits = 0, 0, 1, ints[table + Table.DIGITS]
    for dimension in batches.dimensions_of(ints, ints[table + Table.BATCH]):
        length, digit, digits = ints[dimension + Dimension.COUNT], ints[digits], digits + 1
        number, step = number * length + max(digit, 0), 1 if digit == ALONG else step * length
        count *= length if digit == ALONG else int(digit < length)
    return number, step, count


@inlined
def number_at(ints: Ints, table: int, step: int) -> int:
    """That of the instance which a factor's table is at some step."""
    if ints[table + Table.OFFSETS] != 0:
        return ints[ints[table + Table.OFFSETS] + ints[table + Table.HIGH] + step]
    first, spacing, _ = _numbers_in_box(ints, table)
    return first + (step - ints[table + Table.START]) * spacing


@kernel
def _place_in_box(ints: Ints, table: int) -> None:
    (number, step, count), start = _numbers_in_box(ints, table), ints[table + Table.START]
    if count != 0:
        first = _offset_of(ints, table, number)
        moved = _offset_of(ints, table, number + step) - first if count > 1 else 0
        ints[table + Table.OFFSET], ints[table + Table.OFFSET_STEP] = first - start * moved, moved
        _include(ints, table, start, start + count)


@inlined
def _step_of_entry(ints: Ints, table: int, number: int) -> int:
    """That at which a listed instance is this table, if any."""
    batch, step = ints[table + Table.BATCH], ABSENT
    for edge in edges_of(ints, table):
        row, track = batches.coordinate(ints, batch, number, ints[edge + Edge.COORDINATE]), track_of(ints, edge)
        if step == ABSENT and ints[track + Track.STEP] != 0:
            step = step_naming(ints, edge, row)
        if row != row_at(ints, edge, step):
            return ABSENT
    return max(step, 0) if ints[table + Table.START] <= max(step, 0) < ints[table + Table.STOP] else ABSENT


@kernel
def _place_in_list(ints: Ints, table: int) -> None:
    """Without OFFSETS, this finds only how many are needed."""
    for number in range(ints[ints[table + Table.BATCH] + Batch.COUNT]):
        step = _step_of_entry(ints, table, number)
        if step != ABSENT and ints[table + Table.OFFSETS] != 0:
            at = ints[table + Table.OFFSETS] + step
            ints[at], ints[at + ints[table + Table.HIGH]] = _offset_of(ints, table, number), number
        elif step != ABSENT:
            _include(ints, table, step, step + 1)


@kernel
def _place_track(ints: Ints, chain: int, track: int) -> None:
    """Its local evidence is present where a factor names it. Mostly, factors with no gaps overlap to cover all that."""
    local, width = ints[track + Track.LOCAL], ints[member_of(ints, track) + Member.WIDTH]
    first, moved = ints[track + Track.FIRST] * width, ints[track + Track.STEP] * width
    ints[local + Table.OFFSET], ints[local + Table.OFFSET_STEP], covered = first, moved, (0, 0)
    for marking in (False, True):
        for table in tables_of(ints, chain):
            for edge in edges_of(ints, table):
                if track_of(ints, edge) != track or table == local or ints[table + Table.HIGH] == 0:
                    continue
                low = _own_step(ints, edge, ints[table + Table.LOW])
                high = _own_step(ints, edge, ints[table + Table.HIGH] - 1) + 1
                _include(ints, local, low, high)
                if ints[table + Table.OFFSETS] == 0 and (covered[1] == 0 or (low <= covered[1] and covered[0] <= high)):
                    covered = min(covered[0], low) if covered[1] != 0 else low, max(covered[1], high)
                for step in range(ints[table + Table.LOW], ints[table + Table.HIGH] if marking else 0):
                    if offset_at(ints, table, step) != ABSENT:
                        ints[ints[local + Table.OFFSETS] + _own_step(ints, edge, step)] = (
                            row_at(ints, edge, step) * width
                        )
        is_whole = covered == (ints[local + Table.LOW], ints[local + Table.HIGH])
        if marking or is_whole or not _make_offsets(ints, chain, local):
            return


@kernel
def _add_runs(ints: Ints, chain: int, track: int) -> None:
    local = ints[track + Track.LOCAL]
    step, high, ints[track + Track.RUNS] = (
        ints[local + Table.LOW],
        ints[local + Table.HIGH],
        ints[chain + Chain.RUNS + USED],
    )
    while step < high and ints[FAULT] == 0:
        end = high if ints[local + Table.OFFSETS] == 0 else step
        while offset_at(ints, local, end) != ABSENT:
            end += 1
        run = extend(ints, chain + Chain.RUNS, Run.SIZE) if end > step else 0
        if run != 0:
            ints[run + Run.PARENT], ints[run + Run.PARENT_STEP] = ints[track + Track.CONDACT], ints[track + Track.STEP]
            ints[run + Run.PARENT_ROW], ints[run + Run.COUNT] = (
                row_at(ints, ints[local + Table.EDGES], step),
                end - step,
            )
        step = end + 1
    ints[track + Track.RUNS_END] = ints[chain + Chain.RUNS + USED]


@kernel
def _place(ints: Ints, network: int, chain: int) -> bool:
    arenas.rewind(ints, chain + Chain.PRESENCE, arenas.START)
    ints[chain + Chain.STEPS] = ints[chain + Chain.RUNS + USED] = 0
    for table in tables_of(ints, chain):
        batch = ints[table + Table.BATCH]
        ints[table + Table.LOW] = ints[table + Table.HIGH] = ints[table + Table.OFFSETS] = 0
        if batch != 0 and ints[batch + Batch.ENTRY_SIZE] == 0:
            _place_in_box(ints, table)
        elif batch != 0:
            _place_in_list(ints, table)
            if ints[table + Table.HIGH] > MOST_STEPS_EACH * batches.count_instances(ints, network):
                return False
            if not _make_offsets(ints, chain, table):
                return False
            _place_in_list(ints, table)
        ints[chain + Chain.STEPS] = max(ints[chain + Chain.STEPS], ints[table + Table.HIGH])
    if ints[chain + Chain.STEPS] > MOST_STEPS_EACH * batches.count_instances(ints, network):
        return False
    for track in tracks_of(ints, chain):
        _place_track(ints, chain, track)
        _add_runs(ints, chain, track)
    return ints[FAULT] == 0


@kernel
def schedule(ints: Ints, reals: Reals, network: int) -> bool:
    """Whether the network has a slice, and factors that can all be read as they lie. If so, each is placed."""
    chain = ints[network + Network.CHAIN]
    if chain == 0 or ints[FAULT] != 0:
        return False
    if ints[chain + Chain.VERSION] != ints[network + Network.VERSION]:
        is_plain = not batches.has_mixed_factor(ints, reals, network)
        ints[chain + Chain.IS_SUITED] = is_plain and _place(ints, network, chain)
        ints[chain + Chain.VERSION] = ints[network + Network.VERSION] if ints[FAULT] == 0 else 0
    if ints[chain + Chain.IS_SUITED] != 0:
        forests.count_rows(ints, network, chain + Chain.RUNS)
    return ints[chain + Chain.IS_SUITED] != 0
