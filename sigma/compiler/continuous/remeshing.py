"""The grids of rows that have real arguments, made anew in each cycle from the cuts of all that will be written."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec.structs import replace

from sigma.compiler.continuous import cutting, peaks, planes, projection, reals, sums
from sigma.compiler.continuous.degrees import SMOOTH_PIECES, pieces_for
from sigma.compiler.continuous.motion import stays_in_place
from sigma.compiler.passes import demand, reuse
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import ClosedRows, OpenRows, RowBuffer, RowStore
from sigma.errors import LimitError
from sigma.graph.rules import Rule, pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Affine, Pattern, Term, Variable, names_in, term_variables
from sigma.piecewise import Reals, Region
from sigma.vm import instructions as op
from sigma.vm.continuous import grids, refinement
from sigma.vm.continuous.projection import project
from sigma.vm.header import APPROXIMATE, ONE, REFINEMENTS, TOO_COARSE, ZERO
from sigma.vm.storage.memory import REPLACE

# A peak is passed along so many links at most.
LONGEST_LINK = 256
# The factor of a link has a cell for each combination of its reals' nodes.
MOST_LINKED_CELLS = 2**26


def make_grids(space: Space, store: RowStore) -> None:
    """Cut each row's grids, and move its percepts and what is stored onto them."""
    space.asm.attribute(store.predicate)
    with space.asm.block():
        if not peaks.links_of(space, store):
            reuse.require_new_grids(space, store)
            _cut(space, store)
        _finish(space, store)


def cut_linked(space: Space, stores: Sequence[OpenRows]) -> None:
    """Cut the grids that curves link, and then pass the places that matter along the links until all have them.

    However wide the types, each grid then shows a trace of each peak, from which refinement goes on.
    """
    asm, linked = space.asm, {store: links for store in stores if (links := peaks.links_of(space, store))}
    for store, ((rule, *_), *_) in linked.items():
        linked_reals = {name for name in pattern_variables(*rule.condacts) if rule.is_real(name)}
        if store.extents.nodes ** len(linked_reals) > MOST_LINKED_CELLS:
            raise LimitError(
                f"{rule.name} cannot be held on a grid to within 1e-3, since its peak is too narrow for the beliefs"
                " that it links; write it with normal(mean, deviation) over the type `real`, which needs no grid"
            )
        asm.attribute(store.predicate)
        _cut(space, store)
    if linked:
        with asm.block():
            asm.count(min(sum(store.rows.size for store in linked), LONGEST_LINK))
            for store, links in linked.items():
                for link in links:
                    peaks.follow_link(space, store, *link)


def _cut(space: Space, store: RowStore) -> None:
    asm = space.asm
    stored = space.stores[store.predicate.twin_of or store.name]
    with asm.block():
        row = _each_row(store)
        for position in store.reals:
            _begin(space, store, stored, position, row)
    for rule, action in space.writers[store.name]:
        if not rule.teaches_only(action):  # a backup reads these rows, so what it will write is not yet known
            _announce(space, store, rule, action, action)
    for rule in space.linkers[store.name]:
        for condact in rule.condacts:
            if condact.predicate == store.name:
                _announce(space, store, rule, condact, None)
    links = peaks.links_of(space, store)
    for rule, pattern, writer, position in peaks.curved_terms(space, store):
        if (rule, pattern, position) not in links:
            peaks.announce_curve(space, store, rule, pattern, writer, position)


def _finish(space: Space, store: RowStore) -> None:
    asm, pieces = space.asm, pieces_for(space.degrees.working[store.name])
    stored = space.stores[store.predicate.twin_of or store.name]
    if any(peaks.curved_terms(space, store)) and store.predicate.kind == "distribution" and not stored.predicate.select:
        pieces = SMOOTH_PIECES  # it has been cut evenly where that matters
    with asm.block():
        row = _each_row(store)
        for position in store.reals:
            asm.do(grids.finish, store.live(position, row), pieces)
            if store.refinements:
                _take_refinements(store, position, row)
        if isinstance(store, OpenRows):
            for source, target in ((store.seen, store.percepts), (store.denied, store.denials)):
                _move(store, row, source, store.percept_grids, target, listed=True)
        if isinstance(stored, ClosedRows):
            stored.held.clear(row)
            _move(store, row, stored.content, stored.grids, stored.held, listed=False)


def _each_row(store: RowStore) -> Linear:
    """A row for which there is only room may be linked to live ones, and so needs a grid for its silent factors."""
    return store.asm.count(store.rows.size) if store.growing and store.uses.condacts else store.each_row()


def drop_refinements(space: Space) -> None:
    """A cycle's first try starts with none, so that no result depends on what was asked before."""
    asm = space.asm
    for store in (store for store in space.stores.values() if isinstance(store, RowStore) and store.refinements):
        asm.attribute(store.predicate)
        with asm.block():
            asm.is_zero(held_in(REFINEMENTS))
            row = asm.count(store.rows.size)
            for position in store.reals:
                asm.set(store.refinements_of(position, row) + grids.CUTS, 0)


def _take_refinements(store: RowStore, position: int, row: Linear) -> None:
    asm, grid, cuts = store.asm, store.live(position, row), store.refinements_of(position, row)
    with asm.block():
        asm.is_zero(store.extents.cut_count(cuts), passing=False)
        asm.do(grids.borrow, grid, cuts, ONE, ZERO, 0)
        asm.do(grids.finish, grid, 0)


def check_grids(store: RowStore, row_buffer: RowBuffer | None) -> None:
    """Begin the cycle again, with more cuts, if any row of a row buffer has too large an error on its grids."""
    asm = store.asm
    if not (store.refinements and row_buffer):
        return
    asm.attribute(store.predicate)
    failed = asm.zeroed()
    with asm.block():
        asm.is_zero(held_in(APPROXIMATE), passing=False)
        row = store.each_row()
        if isinstance(store, OpenRows) and row_buffer is store.content:
            store.ensure(row)
        for position in store.reals:
            grid, cuts = store.live(position, row), store.refinements_of(position, row)
            with asm.block():
                values = Linear(asm.cells(store.extents.nodes)) if store.joint else row_buffer.row(row)
                if store.joint:
                    source = row_buffer.row(row), store.weights(row), *store.blocks(position)
                    asm.do(refinement.marginalise, values.offset, grid, *source)
                asm.test(refinement.refine, grid, cuts, values)
                asm.merge(failed, ONE)
    with asm.block():
        asm.weigh(failed)
        asm.do(op.fail, TOO_COARSE, 0)


def weigh_columns(store: RowStore) -> None:
    """The weight of each cell of a row that has several axes, some of which are real or can grow."""
    asm = store.asm
    with asm.block():
        row = _each_row(store) if store.reals else Linear()
        asm.do(op.fill, store.weights(row), store.columns.size, ZERO)
        column, weight = store.each_column(row), ONE
        for position in store.reals:
            weight = asm.weigh(store.extents.weights(store.live(position, row)) + column[position], weight)
        asm.merge(store.weights(row) + store.columns.index(column), weight)


def _begin(space: Space, store: RowStore, stored: object, position: int, row: Linear) -> None:
    asm, domain, grid = store.asm, store.domains[position], store.live(position, row)
    assert isinstance(domain, Reals)
    blank = store.extents.blank(domain.low, domain.high)
    asm.do(grids.begin, grid, blank, Linear())
    if store.uses.curved:
        asm.set(grid + grids.CURVED, grids.REWEIGHED if stays_in_place(space, store.name) else grids.UNSQUEEZED)
    projection.allow_for_signs(space, store, grid, domain)
    if isinstance(stored, ClosedRows):
        with asm.block():
            asm.is_zero(stored.content.end(row), passing=False)
            asm.do(grids.borrow, grid, stored.grid(stored.grids, position, row), ONE, ZERO, grids.WITH_ATOMS)
    if isinstance(store, OpenRows):
        percept = store.grid(store.percept_grids, position, row)
        with asm.block():
            seen = store.seen.end(row)
            asm.is_zero(seen + store.denied.end(row), passing=False)
            asm.do(grids.borrow, grid, percept, ONE, ZERO, grids.WITH_ATOMS)
            if store.barren and not store.prediction:
                asm.is_zero(seen, passing=False)
                asm.do(grids.begin, grid, blank, percept)
        demand.prune_grid(space, store, row, grid)


def holds_apart(rule: Rule, action: Pattern, term: Term) -> bool:
    """Whether what a term holds at a bound is written by a pass of its own, since no mass carries it there."""
    if not (isinstance(term, Affine) and (names := rule.reals_in(term))):
        return False
    return term.clamp if action.negated or rule.kind(action) == "fact" else not rule.unique.issuperset(names)


def _announce(space: Space, store: RowStore, rule: Rule, pattern: Pattern, action: Pattern | None) -> None:
    """Cut the grids of the rows that a pattern will write to."""
    asm, mixing = space.asm, planes.mixing_of(Join(space, rule), action)
    if mixing:
        with asm.block():
            matching.join_discrete(join := Join(space, rule))
            join.conditions = [condition for condition in rule.conditions if rule.has_reals(condition)]
            matching.bind_discrete(join, pattern_variables(pattern, *rule.conditions) + list(rule.function_variables))
            row = reals.row_of(join, store, pattern)
            asm.attribute(rule)
            planes.Plane(join, mixing, pattern).announce({p: store.live(p, row) for p in mixing.terms})
        asm.attribute(store.predicate)
    for position in (position for position in store.reals if not (mixing and position in mixing.terms)):
        term = pattern.terms[position]
        with asm.block():
            join = Join(space, rule)
            discrete = [name for name in term_variables(term) if not rule.is_real(name)]
            curved_sum = len(rule.reals_in(term)) > 1 and action and names_in("value", action.expression)
            if discrete or curved_sum or any(map(rule.is_real, names_in("variable", *rule.where))):
                matching.join_discrete(join)
            grid = store.live(position, reals.row_of(join, store, pattern))
            if isinstance(term, Region):
                cutting.cut_region(join, cutting.Image(grid), term)
                continue
            join.enumerate(discrete)
            carries = action is not None and not action.negated and store.predicate.kind == "distribution"
            target, domain = cutting.Image(grid, held=grids.HELD if carries else 0), store.domains[position]
            assert isinstance(domain, Reals)
            _announce_term(join, term, target, domain, action)


def _announce_term(
    join: Join, term: Variable | Affine, target: cutting.Image, domain: Reals, action: Pattern | None
) -> None:
    rule, names = join.rule, join.rule.reals_in(term)
    if isinstance(term, Affine) and term.clamp:
        target = replace(target, held=grids.HELD)
    if action and holds_apart(rule, action, term):
        cutting.cut_region(join, target, Region(labels=(domain.low, domain.high)))
    if not names:
        join.asm.do(grids.cut, target.grid, join.value_of(term), grids.WITH_ATOMS | target.held)
    elif len(names) > 1:
        sums.announce(join, term, target, action)
    else:
        own = reals.real_domain(join, names[0])
        image = cutting.image_through(join, term, names[0], target)
        cutting.cut_for(join, names[0], image, cutting.multiplied_by(rule, action), action)
        cutting.cut_region(join, image, Region(spans=((own.low, own.high),)))
        if image.scale < 0 and action and rule.kind(action) == "fact":  # a mirrored piece holds its right end
            reals.add_atoms_at_cuts(join, target.grid)


def project_row(store: RowStore, source: Linear, old: Sequence[Linear], new: Sequence[Linear], target: Linear) -> None:
    """Move a row's cells from some grids to others, an axis at a time."""
    asm = store.asm
    for position, before, after in zip(store.reals, old, new, strict=True):
        last = position == store.reals[-1]
        out = target if last else Linear(asm.cells(store.columns.size, store.name))
        if not last:
            asm.do(op.fill, out, store.columns.size, ZERO)
        asm.do(project, after, out, before, source, *store.blocks(position))
        source = out


def _move(
    store: RowStore, row: Linear, source: RowBuffer, old: dict[int, int], target: RowBuffer, listed: bool
) -> None:
    asm = store.asm
    with asm.block():
        asm.is_zero(source.end(row), passing=False)
        if listed:  # only a row that is written is listed as touched, and so emptied before the next solve
            target.write(row, Linear(), ZERO, REPLACE)
        target.reshape(row, store.whole(row))
        before = [store.grid(old, position, row) for position in store.reals]
        project_row(
            store, source.row(row), before, [store.live(position, row) for position in store.reals], target.row(row)
        )


def cell_of(store: RowStore, row_buffer: RowBuffer | None, cell: Linear) -> int:
    return store.asm.fetch(cell + row_buffer.data) if row_buffer else ZERO


def settle_open_fact(store: OpenRows) -> None:
    """A percept is held as its degree plus 1, so that a percept of 0 can be told from none."""
    asm = store.asm
    with asm.block():
        row = store.each_row()
        for row_buffer in filter(None, (store.content, store.prediction)):
            row_buffer.reshape(row, store.whole(row))
        cell = store.each_cell(row)
        value = cell_of(store, store.actions, cell)
        for negations in filter(None, (store.negations, store.denials)):
            value = asm.calculate("*", value, asm.calculate("-", ONE, cell_of(store, negations, cell)))
        for row_buffer in filter(None, (store.content, store.prediction)):
            asm.merge(cell + row_buffer.data, value)
        percept = cell_of(store, store.percepts, cell)
        asm.require(percept, ">", asm.constant(0.5))
        degree = asm.calculate("-", percept, ONE)
        asm.merge(cell + store.content.data, degree, asm.calculate(">", degree, asm.constant(1e-12)))
