"""Planning the elimination of one slice, once it is known which of its tracks are observed.

Each other track has a *stage*, which takes its row into the frontier and sums out the rows that no later table names.
An observed row is no axis of anything: its value only picks a part of each table.
"""

from __future__ import annotations

from sigma.vm.addressing import LOW
from sigma.vm.header import FAULT
from sigma.vm.inference.batched import batches
from sigma.vm.inference.batched.batches import Batch, Member, Network
from sigma.vm.inference.batched.slices import (
    Chain,
    Edge,
    Row,
    Table,
    Track,
    edges_of,
    member_of,
    row_at,
    tables_of,
    track_of,
    tracks_of,
)
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.records import Record, record
from sigma.vm.storage import arenas
from sigma.vm.storage.arenas import claim

# A row's role in a stage. The cells of a stage are laid out with the first of these innermost.
SUMMED, NEW, KEPT, OUTSIDE = range(4)
# A graph can choose any order, and visits only the support of each row, but each table costs it as much as this many
# cells of a stage. A cell of a stage's matrix counts for the second, since those go by vectors.
TABLE_COST, MATRIX_COST = 64, 0.25
# From this many steps on, planning a graph and holding it cost the second times as much as to solve it.
LONG_CHAIN, LONG_COST = 2**14, 8


@record
class Product(Record):
    """That of some tables. Those that are the same from step to step are multiplied once, into STEADY."""

    COUNT: int
    STEADY_TABLES: int  # a linked list
    TABLES: int
    LOW: int  # the steps for which STEADY holds
    HIGH: int
    STEADY: int
    CELLS: int
    LATEST: int  # one of those two


@record
class Stage(Record):
    """The frontier before it is [kept, summed]. The tables are [kept, new, summed] if they name a summed row."""

    TRACK: int  # 0 if all are observed
    TABLES: int  # the first
    KEPT: int  # the cells of each kind of axis
    NEW: int
    SUMMED: int
    AFTER: int  # and those of the frontier after it
    TARGETS: int  # the cell of that for each [kept, new]
    MATRIX: int = Product.SIZE
    VECTOR: int = Product.SIZE
    SUMS: int  # [kept, new]
    WEIGHTS: int  # the message back to those
    BELIEF: int  # [new]
    FRONTIER: int  # the one after it, unless that is an interface
    BACK: int  # the message back to that
    BEFORE: int  # where the frontier before it lay at the latest step
    MASS: int  # and the total of its belief then


@record
class Pick(Record):
    """Where the value of a row that is no axis lies at step 0, how far that moves, and its stride in a table."""

    VALUE: int
    STEP: int
    STRIDE: int


@inlined
def stages_of(ints: Ints, chain: int) -> range:
    return range(ints[chain + Chain.STAGES], ints[chain + Chain.STAGES_END], Stage.SIZE)


@inlined
def _rows_of(ints: Ints, chain: int) -> range:
    return range(ints[chain + Chain.ROWS], ints[chain + Chain.ROWS_END], Row.SIZE)


@inlined
def is_axis(ints: Ints, track: int) -> bool:
    return ints[track + Track.WIDTH] > 1 and ints[track + Track.STEP] != 0


@inlined
def _width_of(ints: Ints, row: int) -> int:
    return ints[ints[row + Row.TRACK] + Track.WIDTH]


@inlined
def _assign_roles(ints: Ints, chain: int, first: int, end: int) -> int:
    """For a stage over some positions. Gives the cells of the frontier after it, where each row has its STRIDE."""
    cells = 1
    for row in _rows_of(ints, chain):
        position, last = ints[row + Row.POSITION], ints[row + Row.LAST]
        is_inside = is_axis(ints, ints[row + Row.TRACK]) and position < end and last >= first
        ints[row + Row.ROLE] = (
            OUTSIDE if not is_inside else NEW if position >= first else KEPT if last >= end else SUMMED
        )
        ints[row + Row.STRIDE] = cells if is_inside and last >= end else 0
        cells *= _width_of(ints, row) if is_inside and last >= end else 1
    return cells


@kernel
def _cells_of(ints: Ints, chain: int, role: int) -> float:
    cells = 1.0
    for row in _rows_of(ints, chain):
        cells = min(cells * _width_of(ints, row), 1e18) if ints[row + Row.ROLE] == role else cells
    return cells


@kernel
def _index(ints: Ints, chain: int, innermost: int, count: int) -> int:
    """An array of the offsets that the rows' strides give, for the cells of a stage from one role outward."""
    index, done = claim(ints, chain + Chain.WORK, count), 1
    if index == 0:
        return 0
    ints[index] = 0
    for role in range(innermost, OUTSIDE):
        for row in _rows_of(ints, chain):
            end = done * _width_of(ints, row) if ints[row + Row.ROLE] == role else done
            for cell in range(done, end):
                ints[index + cell] = ints[index + cell - done] + ints[row + Row.STRIDE]
            done = end
    return index


@inlined
def _add_pick(ints: Ints, table: int, edge: int) -> bool:
    """Gives whether it moves."""
    track, pick = track_of(ints, edge), ints[table + Table.PICKS_END]
    spacing = ints[member_of(ints, track) + Member.SUPPORT_STEP]
    support = ints[member_of(ints, track) + Member.SUPPORTS] + row_at(ints, edge, 0) * spacing
    ints[pick + Pick.VALUE] = support + LOW if ints[track + Track.WIDTH] == 1 else track + Track.VALUE
    ints[pick + Pick.STEP], ints[pick + Pick.STRIDE] = ints[track + Track.STEP] * spacing, ints[edge + Edge.STRIDE]
    ints[table + Table.PICKS_END] += Pick.SIZE
    return ints[pick + Pick.STEP] != 0


@kernel
def _add_table(ints: Ints, chain: int, stage: int, table: int) -> None:
    picks = claim(ints, chain + Chain.WORK, len(edges_of(ints, table)) * Pick.SIZE)
    if picks == 0:
        return
    ints[table + Table.PICKS] = ints[table + Table.PICKS_END] = picks
    for row in _rows_of(ints, chain):
        ints[row + Row.STRIDE] = 0
    innermost, moves = NEW, ints[table + Table.OFFSETS] != 0 or ints[table + Table.OFFSET_STEP] != 0
    for edge in edges_of(ints, table):
        row = ints[edge + Edge.ROW]
        ints[row + Row.STRIDE] += ints[edge + Edge.STRIDE]
        innermost = min(innermost, ints[row + Row.ROLE])
        if ints[row + Row.ROLE] == OUTSIDE:
            moves |= _add_pick(ints, table, edge)
    product = stage + (Stage.MATRIX if innermost == SUMMED else Stage.VECTOR)
    head = product + (
        Product.TABLES if moves and ints[table + Table.HIGH] > ints[table + Table.LOW] + 1 else Product.STEADY_TABLES
    )
    ints[table + Table.STAGE], ints[table + Table.IS_MATRIX] = stage, innermost == SUMMED
    ints[table + Table.INDEX] = _index(ints, chain, innermost, ints[product + Product.COUNT])
    ints[table + Table.NEXT], ints[head] = ints[head], table


@inlined
def _cells_for(ints: Ints, table: int, perceiving: bool) -> int:
    """Where a table's offsets count from, or 0 if it is left out."""
    batch, track = ints[table + Table.BATCH], track_of(ints, ints[table + Table.EDGES])
    if batch == 0:
        return ints[member_of(ints, track) + Member.BELIEFS] if ints[track + Track.WIDTH] > 1 else 0
    if ints[table + Table.HIGH] == 0 or (not perceiving and ints[batch + Batch.IS_BARREN] != 0):
        return 0
    return ints[batch + (Batch.SCALES if ints[table + Table.IS_SCALES] != 0 else Batch.CELLS)]


@kernel
def _add_stage(ints: Ints, chain: int, stage: int, track: int, first: int, end: int, allowed: float) -> float:
    """Gives its cost, and does no more if that is not allowed."""
    after = _assign_roles(ints, chain, first, end)
    kept, new, summed = _cells_of(ints, chain, KEPT), _cells_of(ints, chain, NEW), _cells_of(ints, chain, SUMMED)
    cost = kept * new * (1.0 + MATRIX_COST * summed)
    if cost > allowed:
        return cost
    count, arena = int(kept * new), chain + Chain.WORK
    ints[stage + Stage.KEPT], ints[stage + Stage.NEW], ints[stage + Stage.SUMMED] = int(kept), int(new), int(summed)
    ints[stage + Stage.TRACK], ints[stage + Stage.AFTER], ints[stage + Stage.TABLES] = track, after, 0
    ints[stage + Stage.TARGETS] = _index(ints, chain, NEW, count)
    for field in range(Stage.SUMS, Stage.BACK + 1):
        ints[stage + field] = claim(ints, arena, count)
    for product, size in ((stage + Stage.MATRIX, count * int(summed)), (stage + Stage.VECTOR, count)):
        ints[product + Product.STEADY], ints[product + Product.CELLS] = (
            claim(ints, arena, size),
            claim(ints, arena, size),
        )
        ints[product + Product.COUNT], ints[product + Product.TABLES], ints[product + Product.STEADY_TABLES] = (
            size,
            0,
            0,
        )
    for table in tables_of(ints, chain):
        if first <= ints[table + Table.POSITION] < end:
            ints[stage + Stage.TABLES] = ints[stage + Stage.TABLES] or table
            if ints[table + Table.CELLS] != 0:
                _add_table(ints, chain, stage, table)
    return cost


@inlined
def _allowance(ints: Ints, reals: Reals, chain: int) -> float:
    """What a step would cost in a graph. Stages read whole rows, so they get none if a factor was not built whole."""
    allowed = 0.0
    for table in tables_of(ints, chain):
        batch, cells, is_ragged = ints[table + Table.BATCH], 1.0, False
        for edge in edges_of(ints, table):
            track = track_of(ints, edge)
            cells *= reals[track + Track.MEAN_WIDTH]
            is_ragged |= reals[track + Track.MEAN_WIDTH] != ints[track + Track.WIDTH]
        if is_ragged and batch != 0 and ints[table + Table.CELLS] != 0 and batches.is_narrowed(ints, batch):
            return 0.0
        allowed += TABLE_COST + cells if ints[table + Table.HIGH] != 0 else 0.0
    return allowed * (LONG_COST if ints[chain + Chain.STEPS] >= LONG_CHAIN else 1)


@kernel
def plan(ints: Ints, reals: Reals, network: int, perceiving: bool) -> bool:
    """Whether the stages are small enough, and their messages fit the budget."""
    chain = ints[network + Network.CHAIN]
    arenas.rewind(ints, chain + Chain.WORK, arenas.START)
    for table in tables_of(ints, chain):
        ints[table + Table.CELLS] = _cells_for(ints, table, perceiving)
    cases, positions, budget = 1.0, ints[chain + Chain.POSITIONS], ints[network + Network.BUDGET]
    for track in tracks_of(ints, chain):
        cases = min(cases * ints[track + Track.WIDTH], 1e18) if ints[track + Track.STEP] == 0 else cases
    allowed = min(_allowance(ints, reals, chain) / cases, float(budget))
    stage = ints[chain + Chain.STAGES] = claim(ints, chain + Chain.WORK, positions * Stage.SIZE)
    first = new = 0
    for position in range(positions + 1):
        track = ints[chain + Chain.TRACKS] + position * Track.SIZE
        if position == positions or (new != 0 and is_axis(ints, track)):
            if ints[FAULT] == 0:
                allowed -= _add_stage(ints, chain, stage, new, first, position, allowed)
            if allowed < 0.0 or ints[FAULT] != 0:
                return False
            stage, first = stage + Stage.SIZE, position
        new = track if position < positions and is_axis(ints, track) else new
    ints[chain + Chain.STAGES_END], ints[chain + Chain.CASES] = stage, int(cases)
    ints[chain + Chain.INTERFACE] = ints[stage - Stage.SIZE + Stage.AFTER]
    return ints[chain + Chain.INTERFACE] * ints[chain + Chain.STEPS] <= budget
