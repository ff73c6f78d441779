"""The decision for a closed predicate that has real arguments: made on the work grids, and stored on bounded ones."""

from __future__ import annotations

from sigma.compiler.backend.assembler import site
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.continuous.motion import diffuses, has_floor, is_only_reweighed
from sigma.compiler.continuous.point_masses import place_of_cell
from sigma.compiler.continuous.remeshing import cell_of, project_row
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import ClosedRows
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import Linear, held_in
from sigma.vm import instructions as op
from sigma.vm.continuous import coarsening, grids, tails
from sigma.vm.continuous.coarsening import DIFFUSING, FACT, JOINT, MIXING, MOVING, SMOOTH, STORED_PIECES
from sigma.vm.header import APPROXIMATE, ONE, ZERO
from sigma.vm.inference import decisions
from sigma.vm.storage.memory import DENY, SUM

# The most pieces of a fact that is no polynomial, since none of them blurs.
FINE_PIECES = 512


def decide_fact(store: ClosedRows, row: Linear, changed: int) -> None:
    """max(old times the negations, actions), on the work grids."""
    asm = store.asm
    asm.do(op.copy, store.held.support(row), store.whole(row), Linear(2))
    with asm.block():
        cell = store.each_cell(row)
        old = cell_of(store, store.held, cell)
        kept = asm.calculate("*", old, asm.calculate("-", ONE, cell_of(store, store.negations, cell)))
        new = asm.calculate("max", kept, cell_of(store, store.actions, cell))
        moved = asm.calculate(">", asm.calculate("abs", asm.calculate("-", new, old)), asm.constant(1e-9))
        asm.merge(changed, moved, mode=DENY)
        asm.merge(cell + store.held.data, new)


def _mixes(space: Space, store: ClosedRows) -> bool:
    """Whether a stored place may go to several, so that pieces multiply. It cannot if one action maps it alone."""
    if store.twin or len(space.writers[store.name]) != 1:
        return True
    ((rule, action),) = space.writers[store.name]
    read = [condition for condition in rule.conditions if condition.predicate == store.name]
    return len(read) != 1 or pattern_variables(*read) != pattern_variables(action)


def _cells_in(store: ClosedRows, row: Linear) -> Linear:
    return held_in(store.asm.fetch(store.whole(row) + 1))


def decide_distribution(space: Space, store: ClosedRows, row: Linear, decision: int) -> None:
    asm = store.asm
    if store.predicate.select or diffuses(space, store):
        weigh_points(store, row)
        asm.do(decisions.decide_row, decision, row)
        if has_floor(space, store):
            asm.do(tails.raise_to_floor, store.held.row(row), store.weights(row), _cells_in(store, row))
        return
    before = asm.cells(store.columns.size, store.name)
    count = _cells_in(store, row)
    asm.do(op.copy, Linear(before), store.held.row(row), count)
    asm.do(decisions.decide_row, decision, row)
    reweighed, new, weights = is_only_reweighed(space, store.name), store.held.row(row), store.weights(row)
    axes = [(store.live(p, row), store.blocks(p)) for p in store.reals if reweighed and store.uses.curved]
    actions = (store.twin or store).actions
    for grid, blocks in axes:
        asm.do(tails.mark_lost, grid, new, before, actions.row(row) if actions else Linear(), weights, *blocks)
    asm.do(tails.squeeze, new, before, weights, count, int(reweighed))
    for grid, blocks in axes:
        asm.do(tails.refuse_lost, grid, new, weights, *blocks)


def store_row(space: Space, store: ClosedRows, row: Linear) -> None:
    """Store a decided row on grids of a bounded size."""
    asm = store.asm
    smooth, fact = pieces_for(space.degrees.stored[store.name]) > 0, store.predicate.kind == "fact"
    moving = not is_only_reweighed(space, store.name)
    pieces = FINE_PIECES if fact else STORED_PIECES
    kind = SMOOTH * smooth | FACT * fact | MOVING * moving | MIXING * (moving and _mixes(space, store))
    kind |= DIFFUSING * diffuses(space, store)
    kind |= JOINT if kind & DIFFUSING and len(store.reals) > 1 else 0
    new = [store.grid(store.grids, position, row) for position in store.reals]
    for position, grid in zip(store.reals, new, strict=True):
        store.extents.log_for_undo(grid)
        source = store.live(position, row), store.held.row(row), *store.blocks(position)
        asm.do(coarsening.coarsen, grid, *source, pieces, kind)
    store.content.reshape(row, store.whole(row, store.grids), lasting=True)
    old = [store.live(position, row) for position in store.reals]
    project_row(store, store.held.row(row), old, new, store.content.row(row))
    with asm.block():
        asm.is_zero(held_in(APPROXIMATE), passing=False)
        note_inexact(space, 1)
    if kind & DIFFUSING and not store.joint and not has_floor(space, store):
        asm.do(tails.continue_normal_tails, new[0], store.content.row(row))


def note_inexact(space: Space, flag: int) -> None:
    """What a stored row has lost stays lost, so no later cycle is exact until working memory is cleared."""
    if any(isinstance(store, ClosedRows) and store.reals for store in space.stores.values()):
        space.asm.do(op.log_for_undo, Linear(space.inexact), Linear(1))
        space.asm.set(space.inexact, flag)


def weigh_points(store: ClosedRows, row: Linear) -> None:
    """Under `best` and `boltzmann`, an exact point is one candidate, and its score is what was written to it."""
    asm, row_buffer = store.asm, store.actions
    if not store.is_scored or not row_buffer or store.follows_twin:
        return
    with asm.block():
        if store.twin:
            asm.is_zero(store.twin.seen.end(row) + store.twin.denied.end(row))
        column = store.each_column(row)
        offset = store.columns.index(column)
        score, weight = row_buffer.row(row) + offset, store.weights(row) + offset
        asm.require(asm.fetch(weight), "=", asm.constant(grids.ATOM_WEIGHT))
        place, written = place_of_cell(store, row_buffer, row, column), asm.result(op.fetch, score)
        is_mass = place.holds_mass(store.reals[0])
        asm.weigh(asm.calculate("+", is_mass, asm.calculate("=", written, ZERO)))
        asm.merge(weight, ONE)
        asm.weigh(is_mass)
        # Beside a mass, rounding lost the score of an interval that covers the point.
        asm.merge(score, place.around(store.reals[0]))
        asm.merge(score, written, asm.constant(grids.ATOM_WEIGHT), SUM)


def _place_of(space: Space, store: ClosedRows, position: int, row: Linear, node: Linear) -> int:
    """Where a chosen node lies. A draw, or a tie along a level piece, may fall anywhere in the node's piece."""
    asm, grid, place = store.asm, store.live(position, row), store.asm.cells()
    asm.merge(place, asm.fetch(store.extents.positions(grid) + node))
    peaks = store.predicate.select == "best" and space.degrees.working[(store.twin or store).name]
    if store.predicate.select != "mean" and not peaks:
        with asm.block():
            piece = held_in(asm.result(op.digit, node, store.extents.order, store.extents.nodes))
            asm.require(asm.number(piece + 1), "<", asm.number(store.extents.cut_count(grid)))
            left, right = (asm.fetch(store.extents.cuts(grid) + piece + end) for end in range(2))
            draw = asm.result(op.draw, site(store.name, store.predicate.arguments[position].name), 0, 1, row)
            asm.merge(place, asm.calculate("+", left, asm.calculate("*", draw, asm.calculate("-", right, left))))
    return place


def store_point(space: Space, store: ClosedRows, row: Linear) -> None:
    """Store the mean of a decided row, which for all but `select=mean` is the one cell that was chosen."""
    asm = store.asm
    means = {position: asm.zeroed() for position in store.columns.positions}
    with asm.block():
        column = store.each_column(row)
        offset = store.columns.index(column)
        mass = asm.weigh(store.held.row(row) + offset, asm.fetch(store.weights(row) + offset))
        for position, index in column.items():
            value = _place_of(space, store, position, row, index) if position in store.reals else asm.number(index)
            asm.merge(means[position], mass, value, SUM)
    place = {}
    for position, mean in means.items():
        if position in store.reals:
            grid = store.grid(store.grids, position, row)
            store.extents.log_for_undo(grid)
            asm.set(grid + grids.CUTS, 0)
            asm.set(grid + grids.ATOMS, 1)
            asm.merge(store.extents.atoms(grid), mean)
            asm.do(grids.finish, grid, 0)
            place[position] = Linear()
        else:
            neighbours = asm.cells(4)
            asm.do(op.split, neighbours, asm.calculate("+", mean, asm.constant(0.5)), 0)  # rounds to the nearest
            place[position] = held_in(neighbours)
    store.content.clear(row, lasting=True)
    density = asm.constant(grids.ATOM_WEIGHT ** -len(store.reals))
    asm.do(op.store, store.content.address, row, store.columns.index(place), density)
