"""Working memory: where each predicate's content lies, and what is gathered for it during a cycle.

Arguments are laid out in the order of their names, so the order in which they were declared changes no result.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cached_property

from msgspec import Struct

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.storage.extents import Extents
from sigma.compiler.storage.relations import Relation
from sigma.errors import LimitError
from sigma.ir.linear import Linear, dot, held_in, strides_of
from sigma.language.model import Predicate
from sigma.piecewise import Reals, is_open_ended, varies
from sigma.vm import instructions as op, learning
from sigma.vm.addressing import HIGH, RANGE
from sigma.vm.header import ALWAYS, ONE, READING, RECORDING
from sigma.vm.inference import batched, networks, rows
from sigma.vm.storage import row_buffers
from sigma.vm.storage.relations import LASTING, TRANSIENT

# Cells in a predicate that is held densely: a signal or a distribution.
MAX_DENSE_CELLS = 2**27
# A joint row whose last argument has this many values is read a line at a time.
WORTH_A_LINE = 8


class Uses(Struct, frozen=True):
    """What the model's conditionals, and the agent, do with a predicate."""

    read: bool = False
    actions: bool = False
    negations: bool = False
    backups: bool = False
    backup_negations: bool = False
    condacts: bool = False
    watched: bool = False  # proposals read it, and an operator's action writes to it
    stale: int = 0  # if every action on it makes the same operators stale, their bits
    feeds_objective: bool = False
    recorded: bool = False
    twinned: bool = False
    curved: bool = False  # its pieces may be exponentials
    refined: bool = False  # its grids are checked against its values


class Layout:
    """Some of a predicate's arguments, as one row-major index."""

    def __init__(self, predicate: Predicate, extents: Extents, positions: Sequence[int]) -> None:
        self.positions = sorted(positions, key=lambda position: predicate.arguments[position].name)
        self.sizes = [extents.capacity(predicate.arguments[position].domain) for position in self.positions]
        self.strides = strides_of(self.sizes)
        self.size = math.prod(self.sizes)

    def index(self, indices: Sequence[Linear] | dict[int, Linear]) -> Linear:
        return dot((indices[position] for position in self.positions), self.strides)

    def stride(self, position: int) -> int:
        return self.strides[self.positions.index(position)]


class Store:
    decision = 0  # the task that decides it, if anything but its actions must schedule that

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        self.predicate, self.name, self.uses = predicate, predicate.name, uses
        self.asm, self.extents = extents.asm, extents
        self.is_scored = predicate.select in ("best", "boltzmann")  # so an amount of 0 or less makes a candidate
        self.domains = [argument.domain for argument in predicate.arguments]
        self.capacities = [extents.capacity(domain) for domain in self.domains]
        self.size = math.prod(self.capacities)
        self.growing = any(map(varies, self.domains))
        # For each open-ended argument, the cell that percepts of it raise: if it is closed, a bound on what it holds.
        self.ends = {
            position: self.asm.cells() if predicate.closed else extents.length(domain).perceived
            for position, domain in enumerate(self.domains)
            if is_open_ended(domain)
        }

    def span(self, position: int) -> int:
        """The address of the range of a discrete argument's indices at which there may be something."""
        lengthens = self.predicate.closed and not self.uses.twinned
        return (self.extents.written if lengthens else self.extents.live)(self.domains[position])

    def each(self, position: int) -> Linear:
        return (
            self.asm.each(self.span(position)) if position in self.ends else self.extents.each(self.domains[position])
        )

    def check_dense(self) -> None:
        if self.size > MAX_DENSE_CELLS:
            raise LimitError(
                f"{self.name} is too large to hold: it has {self.size:,} cells, and a {self.predicate.kind} "
                f"can have {MAX_DENSE_CELLS:,}; a fact holds only the tuples that are true"
            )


class FactStore(Store):
    """A fact on discrete arguments. `written` gathers a closed fact's actions, or an open one's prediction."""

    perceived: Relation  # if it is declarative, where percepts of it are noted

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses, life: int) -> None:
        super().__init__(predicate, extents, uses)
        self.content = self.relation(LASTING if predicate.closed else life)
        self.negations = self.relation()
        self.percepts = self.relation() if uses.actions and not predicate.closed else self.content
        self.applied = self.relation() if uses.watched and not uses.stale else None

    @cached_property
    def written(self) -> Relation:
        return self.relation()

    def relation(self, life: int = TRANSIENT) -> Relation:
        return Relation(self.asm, self.name, self.capacities, life)


class SparseSignalStore(FactStore):
    """A signal of a memory, which has as few cells as there are memories, and so is held as a fact is.

    As with a fact, a condition that does not name its value matches only the cells that are not 0.
    """

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        super().__init__(predicate, extents, uses, TRANSIENT)
        self.sums = self.written = self.relation() if predicate.closed else self.content


class SignalStore(Store):
    """`sums` gathers the actions, and is an open signal's content. `place_*` lay out what each solve clears."""

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        super().__init__(predicate, extents, uses)
        self.check_dense()
        self.layout = Layout(predicate, extents, range(len(self.domains)))
        self.content = self.asm.cells(self.size, self.name) if predicate.closed else 0
        self.prediction = self.asm.cells(self.size, self.name) if uses.recorded and not predicate.closed else 0
        self.sums = self.percepts = self.matched = self.applied = 0
        self.missing = 0  # if an objective depends on it, a flag for each cell that was given as None in this cycle
        self.any_missing = 0  # one more flag, which all signals share
        # A closed one that is written sparsely has a row of these for each cell, in place of `matched`.
        self.written: RowBuffer | None = None
        self.applications: RowBuffer | None = None
        # A sparse input is perceived straight into `written`, and has this for negated percepts.
        self.denied: RowBuffer | None = None

    def place_sparsely(self) -> None:
        self.written = RowBuffer(self.asm, self.name, self.size, 1)
        self.applications = RowBuffer(self.asm, self.name, self.size, 1) if self.uses.watched else None
        self.sums, self.applied = self.written.data, self.applications.data if self.applications else 0
        if not self.predicate.closed:
            self.content, self.denied = self.sums, RowBuffer(self.asm, self.name, self.size, 1)

    def place_sums(self) -> None:
        self.sums = self.asm.cells(self.size, self.name)
        self.content = self.content or self.sums

    def place_marks(self, any_missing: int) -> None:
        if self.uses.feeds_objective:
            self.missing, self.any_missing = self.asm.cells(self.size, self.name), any_missing
        if self.predicate.closed and not self.written:
            self.matched = self.asm.cells(self.size, self.name)
            self.applied = self.asm.cells(self.size, self.name) if self.uses.watched else 0
        elif not (self.written or self.percepts):
            self.place_percepts()

    def place_percepts(self) -> tuple[int, int]:
        """The values, a flag for each, and one for all. Gives their address and their count."""
        self.percepts = self.asm.cells(count := 2 * self.size + 1, self.name)
        return self.percepts, count


class RowBuffer:
    """Rows of cells, each with its support: the span outside which it is 0. See `sigma.vm.storage.row_buffers`."""

    def __init__(self, asm: Assembler, name: str, count: int, width: int) -> None:
        self.asm, self.width, self.is_dense = asm, width, False
        self.data, self.supports, self.touched = asm.cells(count * width, name), asm.cells(2 * count), asm.cells(count)
        self.address = asm.cells(row_buffers.FIELDS)
        self.listener = self.address + row_buffers.LISTENER
        asm.preset(self.address, width, self.data, self.supports, self.touched)

    def row(self, row: Linear) -> Linear:
        return row * self.width + self.data

    def support(self, row: Linear) -> Linear:
        return Linear(self.asm.span(0, self.width)) if self.is_dense else row * RANGE + self.supports

    def drop_supports(self) -> None:
        """Take every row to be whole. Its rows must only ever be overwritten."""
        self.is_dense = True
        self.asm.preset(self.address + row_buffers.IS_DENSE, 1)

    def allow_overlay(self) -> None:
        """Let rows that each hold a single 1 share their cells. None may be read outside its support."""
        self.asm.preset(self.address + row_buffers.OWN_WIDTH, self.width)

    @property
    def rows_written(self) -> Linear:
        """How many rows this solve has written to."""
        return held_in(self.address + row_buffers.COUNT)

    def each_written(self) -> Linear:
        """Loop over the rows that this solve has written to."""
        span = self.asm.cells(RANGE)
        self.asm.set(span + HIGH, self.rows_written)
        return held_in(self.asm.fetch(self.asm.each(span) + self.touched))

    def end(self, row: Linear) -> Linear:
        """Where a row's support ends, which is 0 only if it is empty."""
        return held_in(self.asm.fetch(self.support(row) + 1))

    def write(self, row: Linear, column: Linear, value: int, mode: int, marking: RowBuffer | None = None) -> None:
        self.asm.do(op.write, self.address, row, column, value, mode, address_of(marking))

    def reshape(self, row: Linear, support: Linear, lasting: bool = False) -> None:
        """Zero a row, and give it the range at an address as its support. A lasting change is logged for undoing."""
        self.asm.do(op.reshape, self.address, row, support, int(lasting))

    def clear(self, row: Linear, lasting: bool = False) -> None:
        self.reshape(row, Linear(self.asm.span(0, 0)), lasting)


def address_of(row_buffer: RowBuffer | None) -> int:
    return row_buffer.address if row_buffer else 0


class RowStore(Store):
    """A distribution, whose columns are its unique arguments, or a fact whose columns are its real ones.

    Each row has a grid for each real argument: `work_grids`, which are made anew in each cycle for what is written;
    `grids` for the content, which for an open predicate are the same; and `percept_grids`.
    """

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        super().__init__(predicate, extents, uses)
        self.check_dense()
        self.reals = [position for position, domain in enumerate(self.domains) if isinstance(domain, Reals)]
        columns = [p for p, argument in enumerate(predicate.arguments) if argument.unique or p in self.reals]
        self.columns = Layout(predicate, extents, columns)
        self.rows = Layout(predicate, extents, [p for p in range(len(self.domains)) if p not in columns])
        self.joint, self.growing_columns = len(columns) > 1, any(varies(self.domains[p]) for p in columns)
        self.content = self.row_buffer()
        self.actions = self.row_buffer() if uses.actions else None
        self.negations = self.row_buffer() if uses.negations else None
        self.grids = self.work_grids = self._grids()
        self.refinements = {p: extents.cut_lists(self.domains[p], self.rows.size) for p in self.reals if uses.refined}
        self.doubts = self.errors = self.shares = 0  # see `sigma.compiler.continuous.underflow`
        self.measure = 0
        if self.joint and (self.reals or self.growing):
            self.measure = self.asm.cells(self.size if self.reals else self.columns.size, self.name)

    @property
    def keeps_doubts(self) -> bool:
        return self.predicate.closed and self.uses.curved

    def row_buffer(self, width: int | None = None) -> RowBuffer:
        return RowBuffer(self.asm, self.name, self.rows.size, width or self.columns.size)

    def _grids(self) -> dict[int, int]:
        return {p: self.extents.grids(self.domains[p], self.rows.size, self.name, self.uses.curved) for p in self.reals}

    def grid(self, grids: dict[int, int], position: int, row: Linear) -> Linear:
        return row * self.extents.grid_size + grids[position]

    def refinements_of(self, position: int, row: Linear) -> Linear:
        """The cuts that this cycle's checks have asked for."""
        return row * self.extents.cut_list_size + self.refinements[position]

    def live(self, position: int, row: Linear, grids: dict[int, int] | None = None) -> Linear:
        """The address of the range of one column argument in a row."""
        if position in self.reals:
            return self.grid(grids or self.work_grids, position, row)
        return Linear(self.span(position))

    def whole(self, row: Linear, grids: dict[int, int] | None = None) -> Linear:
        """The address of the range of a row's columns."""
        if self.joint:
            return Linear(self.asm.span(0, self.columns.size))
        return self.live(self.columns.positions[0], row, grids)

    def weights(self, row: Linear) -> Linear:
        """The address of the weights of a row's columns, or 0 where all are 1."""
        if self.joint:
            return row * (self.columns.size if self.reals else 0) + self.measure
        return self.extents.weights(self.grid(self.work_grids, self.reals[0], row)) if self.reals else Linear()

    def blocks(self, position: int) -> tuple[int, int]:
        """The `outer` and `inner` with which `sigma.vm.continuous.projection` walks one real axis of a row."""
        inner = self.columns.stride(position)
        return self.columns.size // inner // self.extents.nodes, inner

    def each_row(self) -> Linear:
        return self.rows.index({p: self.each(p) for p in self.rows.positions})

    def each_column(self, row: Linear, grids: dict[int, int] | None = None) -> dict[int, Linear]:
        return {p: self.asm.each(self.live(p, row, grids)) for p in self.columns.positions}

    def each_value(self, row: Linear, weight: int = ONE) -> tuple[dict[int, Linear], int]:
        """Loop over the cells of a discrete row that are not 0: their indices, and their values times a weight."""
        asm, layout = self.asm, self.columns
        cells, support = self.content.row(row), self.content.support(row)
        axes = list(zip(layout.positions, layout.strides, layout.sizes, strict=True))

        def digits(column: Linear) -> dict[int, Linear]:
            return {position: held_in(asm.result(op.digit, column, stride, size)) for position, stride, size in axes}

        if self.joint and asm.graph.passes.runs("strip-mining", layout.sizes[-1] >= WORTH_A_LINE):
            innermost, _, size = axes.pop()
            asm.do(op.each_line, line := asm.cells(op.LINE), support, size)
            indices = digits(start := held_in(line + op.LINE_START)) | {innermost: asm.each(line)}
            return indices, asm.weigh(cells + start + indices[innermost], weight)
        column = asm.each(support)
        value = asm.weigh(cells + column, weight)
        return digits(column) if self.joint else dict.fromkeys(layout.positions, column), value

    def each_cell(self, row: Linear) -> Linear:
        """Loop over a row's live cells, as offsets into any of the row buffers."""
        return row * self.columns.size + self.columns.index(self.each_column(row))


def start_and_step(address_in: Callable[[Linear], Linear]) -> tuple[int, int]:
    """An address that depends on the row, as that of row 0 and the step to the next."""
    address = address_in(held_in(1))  # any register will do, since only its coefficient is read
    return address.offset, address.stride(1)


class OpenRows(RowStore):
    """`seen` and `denied` are the percepts as they come. For reals they are then moved onto the work grids."""

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        super().__init__(predicate, extents, uses)
        self.percepts, self.denials = self.row_buffer(), self.row_buffer()
        self.seen, self.denied = (self.row_buffer(), self.row_buffer()) if self.reals else (self.percepts, self.denials)
        self.percept_grids = self._grids()
        self.backups = self.row_buffer() if uses.backups else None
        self.backup_negations = self.row_buffer() if uses.backup_negations else None
        self.prediction = self.row_buffer() if uses.recorded else None
        self.senders = self.row_buffer(2) if predicate.twin_of else None
        self.prior: RowBuffer | None = None
        self.local = self.asm.cells(self.size, self.name) if uses.condacts else 0
        self.narrowed = self.asm.cells(2 * self.rows.size) if uses.condacts else 0
        self.barren = False  # whether its rows can be left out when nothing is perceived
        self.recut = 0  # if its grids can outlast a cycle, a flag that is set when they are made
        self.member = 0  # its record in a batched network
        self.table = self.asm.record(rows.FIELDS, {})

    def describe(self) -> None:
        """Fill in `table`, in the order of the fields in `sigma.vm.inference.rows`."""
        buffers_of = (self.percepts, self.denials, self.actions, self.negations, self.backups, self.backup_negations)
        only_sees = not (self.joint or self.reals or self.actions or self.negations or self.prior or self.prediction)
        if only_sees and not (self.predicate.hidden or self.predicate.twin_of):
            self.percepts.allow_overlay()
        words = [
            *map(address_of, (*buffers_of, self.prior, self.senders, self.content, self.prediction)),
            *start_and_step(self.whole),
            *start_and_step(self.weights),
            int(not self.joint and not self.reals),
            int(bool(self.reals)),
            int(only_sees),
            0,  # its ground networks, and its place in a batched one, which are planned later
            0,
            self.asm.cells(self.rows.size),
            self.asm.cells(RANGE + self.columns.size),
            self.asm.cells(2 * self.rows.size if self.uses.condacts else 0),
        ]
        for field, word in enumerate(words):
            self.asm.code[self.table + field] = word

    def focus(self, position: int, row: Linear) -> Linear:
        """The address of the range of a column argument that percepts and actions have left possible."""
        return self.live(position, row) if self.joint else row * 2 + self.narrowed

    @property
    def has_only_percepts(self) -> bool:
        return not (self.actions or self.negations or self.prior)

    @property
    def belief_modes(self) -> int:
        """Those in which a network must work out its beliefs, or its predictions."""
        return (ALWAYS if self.uses.read else READING) | (RECORDING if self.prediction else 0)

    def ensure(self, row: Linear) -> None:
        """Have a row solved."""
        self.asm.do(networks.ensure, self.table, row)

    def ensure_all(self) -> None:
        if self.member:
            self.asm.test(batched.solving.solve_linked, self.member, passing=False)
        self.ensure(self.each_row())

    def has_evidence(self, row: Linear, factor: Linear) -> Linear:
        """Not 0 if evidence reaches a row other than through the factor with this key. A condition's key is 0."""
        return held_in(self.asm.result(learning.evidence.note_reached, self.table, row, factor))


class ClosedRows(RowStore):
    """`held` is the stored content on the work grids, where the decision is made."""

    def __init__(self, predicate: Predicate, extents: Extents, uses: Uses) -> None:
        super().__init__(predicate, extents, uses)
        self.candidates = self.row_buffer() if uses.actions else None
        self.applied = self.row_buffer(1) if uses.watched else None
        self.held = self.row_buffer() if self.reals else self.content
        if not uses.twinned:
            self.work_grids = self._grids()
        self.twin: OpenRows | None = None
        self.row_register = self.asm.cells()
        self.finish_grids = 0  # the routine that lays out the nodes of the row in the register

    @property
    def follows_twin(self) -> bool:
        """Whether the belief in its twin gives the scores."""
        return self.twin is not None and not self.twin.predicate.preview

    def join(self, twin: OpenRows) -> None:
        self.twin, twin.prior = twin, self.held
        twin.is_scored = self.is_scored and twin.predicate.preview
        self.work_grids, self.measure = twin.work_grids, twin.measure
