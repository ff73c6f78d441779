"""The grids of rows that have real arguments, made anew in each cycle from the cuts of all that will be written."""

from __future__ import annotations

from collections.abc import Sequence

from sigma.graph.rules import Rule, names_in, term_variables
from sigma.kernels import grids
from sigma.kernels import instructions as op
from sigma.kernels.header import ONE, ZERO
from sigma.kernels.memory import DENY, REPLACE, SUM
from sigma.language.model import Affine, Pattern, Variable
from sigma.piecewise import Reals, Region
from sigma.plan import matching, reals
from sigma.plan.degrees import INNER_PIECES, OUTER_PIECES, pieces_for
from sigma.plan.join import Join
from sigma.plan.linear import Linear, held_in
from sigma.plan.space import Space
from sigma.plan.stores import ClosedRows, OpenRows, RowStore, Sheet


def make_grids(space: Space, store: RowStore) -> None:
    """Cut each row's grids, and move its percepts and what is stored onto them."""
    asm = space.asm
    stored = space.stores[store.predicate.twin_of or store.name]
    asm.attribute(store.name)
    with asm.block():
        row = store.each_row()
        for position in store.reals:
            _begin(store, stored, position, row)
    for rule, action in space.writers[store.name]:
        if not rule.teaches_only(action):  # a backup reads these rows, so what it will write is not yet known
            _announce(space, store, rule, action, action)
    for rule in space.linkers[store.name]:
        for condact in rule.condacts:
            if condact.predicate == store.name:
                _announce(space, store, rule, condact, None)
    with asm.block():
        row = store.each_row()
        for position in store.reals:
            asm.do(op.FINISH_GRID, store.live(position, row), pieces_for(space.degrees.working[store.name]))
        if isinstance(store, OpenRows):
            for source, target in ((store.seen, store.percepts), (store.denied, store.denials)):
                _move(store, row, source, store.percept_grids, target, listed=True)
        if isinstance(stored, ClosedRows):
            asm.do(op.RESHAPE, stored.held.address, row, Linear(asm.span(0, 0)), 0)
            _move(store, row, stored.content, stored.grids, stored.held, listed=False)


def weigh_columns(store: RowStore) -> None:
    """The weight of each cell of a row that has several axes, some of which are real or can grow."""
    asm = store.asm
    with asm.block():
        row = store.each_row() if store.reals else Linear()
        asm.do(op.FILL, store.weights(row), store.columns.size, ZERO)
        column, weight = store.each_column(row), ONE
        for position in store.reals:
            weight = asm.weigh(store.extents.weights(store.live(position, row)) + column[position], weight)
        asm.merge(store.weights(row) + store.columns.index(column), weight)


def _begin(store: RowStore, stored: object, position: int, row: Linear) -> None:
    asm, domain, grid = store.asm, store.domains[position], store.live(position, row)
    assert isinstance(domain, Reals)
    blank = store.extents.blank(domain.low, domain.high)
    asm.do(op.BEGIN_GRID, grid, blank, Linear())
    if isinstance(stored, ClosedRows):
        with asm.block():
            asm.is_zero(stored.content.end(row), passing=False)
            asm.do(op.BORROW, grid, stored.grid(stored.grids, position, row), ONE, ZERO, grids.WITH_ATOMS)
    if isinstance(store, OpenRows):
        percept = store.grid(store.percept_grids, position, row)
        with asm.block():
            seen = store.seen.end(row)
            asm.is_zero(seen + store.denied.end(row), passing=False)
            asm.do(op.BORROW, grid, percept, ONE, ZERO, grids.WITH_ATOMS)
            if store.barren and not store.prediction:
                asm.is_zero(seen, passing=False)
                asm.do(op.BEGIN_GRID, grid, blank, percept)


def _announce(space: Space, store: RowStore, rule: Rule, pattern: Pattern, action: Pattern | None) -> None:
    """Cut the grids of the rows that a pattern will write to."""
    asm = space.asm
    for position in store.reals:
        term = pattern.terms[position]
        with asm.block():
            join = Join(space, rule)
            discrete = [name for name in term_variables(term) if not rule.is_real(name)]
            if discrete or any(map(rule.is_real, names_in("variable", *rule.where))):
                join.conditions = [condition for condition in join.conditions if not rule.has_reals(condition)]
                matching.join_each(join, matching.discrete_order(join))
            grid = store.live(position, reals.row_of(join, store, pattern))
            if isinstance(term, Region):
                reals.cut_region(join, reals.Image(grid), term)
                continue
            join.enumerate(discrete)
            carries = action is not None and not action.negated and store.predicate.kind == "distribution"
            _announce_term(join, term, grid, grids.HELD if carries else 0, action)


def _announce_term(join: Join, term: Variable | Affine, grid: Linear, held: int, action: Pattern | None) -> None:
    asm, rule, names = join.asm, join.rule, reals.real_variables(join, term)
    if not names:
        asm.do(op.CUT, grid, join.value_of(term), grids.WITH_ATOMS | held)
    for name in names:
        with asm.block():
            line, domain = join.fork(), rule.variables[name]
            assert isinstance(domain, Reals)
            reals.pin_others(line, term, name, action)
            image = reals.Image(grid, reals.slope(term, name), line.value_of(term, without=name), held)
            reals.cut_for(line, name, image, (*rule.conditions, *(rule.condacts if action else ())), action)
            reals.cut_region(line, image, Region(spans=((domain.low, domain.high),)))
    if len(names) > 1 and action:
        with asm.block():
            whole = join.fork()
            whole.conditions, whole.tests = [c for c in rule.conditions if rule.has_reals(c) and not c.named], []
            matching.bind_discrete(whole, matching.match_variables(whole))
            spread = ZERO
            for name in names:
                reals.integrate(whole, name, INNER_PIECES if name == names[-1] else OUTER_PIECES // 4, action=action)
                matching.apply_ready(whole)
                spread = asm.calculate("+", spread, asm.calculate("-", ONE, whole.points[name].exact))
            asm.require(spread, ">", ONE)
            asm.do(op.BLUR, grid, whole.value_of(term))


def _blocks(store: RowStore, position: int) -> tuple[int, int]:
    inner = store.columns.stride(position)
    return store.columns.size // inner // store.extents.nodes, inner


def project_row(store: RowStore, source: Linear, old: Sequence[Linear], new: Sequence[Linear], target: Linear) -> None:
    """Move a row's cells from some grids to others, an axis at a time."""
    asm = store.asm
    for position, before, after in zip(store.reals, old, new, strict=True):
        last = position == store.reals[-1]
        out = target if last else Linear(asm.cells(store.columns.size, store.name))
        if not last:
            asm.do(op.FILL, out, store.columns.size, ZERO)
        asm.do(op.PROJECT, after, out, before, source, *_blocks(store, position))
        source = out


def _move(store: RowStore, row: Linear, source: Sheet, old: dict[int, int], target: Sheet, listed: bool) -> None:
    asm = store.asm
    with asm.block():
        asm.is_zero(source.end(row), passing=False)
        if listed:
            target.write(row, Linear(), ZERO, REPLACE)
        asm.do(op.RESHAPE, target.address, row, store.whole(row), 0)
        before = [store.grid(old, position, row) for position in store.reals]
        project_row(
            store, source.row(row), before, [store.live(position, row) for position in store.reals], target.row(row)
        )


def mend_deposits(store: RowStore, backups: bool) -> None:
    """Deposits may dip below 0, and leave out of each atom the density that is there as well."""
    asm, sheet = store.asm, store.backups if backups and isinstance(store, OpenRows) else store.actions
    if sheet and store.predicate.kind == "distribution":
        with asm.block():
            row = store.each_row()
            asm.is_zero(sheet.end(row), passing=False)
            asm.do(op.COPY, sheet.hull(row), store.whole(row), Linear(2))
            for position in store.reals:
                asm.do(op.MEND_ROW, store.live(position, row), sheet.row(row), *_blocks(store, position))


def _cell(store: RowStore, sheet: Sheet | None, cell: Linear) -> int:
    return store.asm.fetch(cell + sheet.data) if sheet else ZERO


def settle_open_fact(store: OpenRows) -> None:
    """A percept is held as its degree plus 1, so that a percept of 0 can be told from none."""
    asm = store.asm
    with asm.block():
        row = store.each_row()
        for sheet in filter(None, (store.content, store.prediction)):
            asm.do(op.RESHAPE, sheet.address, row, store.whole(row), 0)
        cell = row * store.columns.size + store.columns.index(store.each_column(row))
        value = _cell(store, store.actions, cell)
        for negations in filter(None, (store.negations, store.denials)):
            value = asm.calculate("*", value, asm.calculate("-", ONE, _cell(store, negations, cell)))
        for sheet in filter(None, (store.content, store.prediction)):
            asm.merge(cell + sheet.data, value)
        percept = _cell(store, store.percepts, cell)
        asm.require(percept, ">", asm.constant(0.5))
        degree = asm.calculate("-", percept, ONE)
        asm.merge(cell + store.content.data, degree, asm.calculate(">", degree, asm.constant(1e-12)))


def decide_fact(store: ClosedRows, row: Linear, changed: int) -> None:
    """max(old times the negations, actions), on the work grids."""
    asm = store.asm
    asm.do(op.COPY, store.held.hull(row), store.whole(row), Linear(2))
    with asm.block():
        cell = row * store.columns.size + store.columns.index(store.each_column(row))
        old = _cell(store, store.held, cell)
        kept = asm.calculate("*", old, asm.calculate("-", ONE, _cell(store, store.negations, cell)))
        new = asm.calculate("max", kept, _cell(store, store.actions, cell))
        moved = asm.calculate(">", asm.calculate("abs", asm.calculate("-", new, old)), asm.constant(1e-9))
        asm.merge(changed, moved, mode=DENY)
        asm.merge(cell + store.held.data, new)


def store_row(space: Space, store: ClosedRows, row: Linear) -> None:
    """Store a decided row on grids of a bounded size."""
    asm, size = store.asm, store.extents.grid_size
    smooth, fact = int(pieces_for(space.degrees.stored[store.name]) > 0), int(store.predicate.kind == "fact")
    new = [store.grid(store.grids, position, row) for position in store.reals]
    for position, grid in zip(store.reals, new, strict=True):
        asm.do(op.REMEMBER, grid, Linear(size))
        asm.do(
            op.CONDENSE, grid, store.live(position, row), store.held.row(row), *_blocks(store, position), smooth, fact
        )
    asm.do(op.RESHAPE, store.content.address, row, store.whole(row, store.grids), 1)
    old = [store.live(position, row) for position in store.reals]
    project_row(store, store.held.row(row), old, new, store.content.row(row))


def store_point(store: ClosedRows, row: Linear) -> None:
    """Store the mean of a decided row, which for all but `select=mean` is the one cell that was chosen."""
    asm = store.asm
    means = {position: asm.zeroed() for position in store.columns.positions}
    with asm.block():
        column = store.each_column(row)
        offset = store.columns.index(column)
        mass = asm.weigh(store.held.row(row) + offset, asm.fetch(store.weights(row) + offset))
        for position, index in column.items():
            real = position in store.reals
            value = asm.fetch(store.extents.positions(store.live(position, row)) + index) if real else asm.number(index)
            asm.merge(means[position], mass, value, SUM)
    place = {}
    for position, mean in means.items():
        if position in store.reals:
            grid = store.grid(store.grids, position, row)
            asm.do(op.REMEMBER, grid, Linear(store.extents.grid_size))
            asm.set(grid + grids.CUTS, 0)
            asm.set(grid + grids.ATOMS, 1)
            asm.merge(grid + grids.FIELDS + store.extents.nodes, mean)
            asm.do(op.FINISH_GRID, grid, 0)
            place[position] = Linear()
        else:
            neighbours = asm.cells(4)
            asm.do(op.SPLIT, neighbours, asm.calculate("+", mean, asm.constant(0.5)), 0)
            place[position] = held_in(neighbours)
    asm.do(op.RESHAPE, store.content.address, row, Linear(asm.span(0, 0)), 1)
    density = asm.constant(grids.ATOM_WEIGHT ** -len(store.reals))
    asm.do(op.STORE, store.content.address, row, store.columns.index(place), density)
