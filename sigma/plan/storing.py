"""The decision for a closed predicate that has real arguments: made on the work grids, and stored on bounded ones."""

from __future__ import annotations

from sigma.kernels import grids, instructions as op
from sigma.kernels.header import ONE, ZERO
from sigma.kernels.memory import DENY, SUM
from sigma.plan.assembler import site
from sigma.plan.degrees import pieces_for
from sigma.plan.linear import Linear, held_in
from sigma.plan.reals import as_mass
from sigma.plan.regridding import blocks_of, cell_of, project_row
from sigma.plan.space import Space
from sigma.plan.stores import ClosedRows


def decide_fact(store: ClosedRows, row: Linear, changed: int) -> None:
    """max(old times the negations, actions), on the work grids."""
    asm = store.asm
    asm.do(op.COPY, store.held.hull(row), store.whole(row), Linear(2))
    with asm.block():
        cell = store.each_cell(row)
        old = cell_of(store, store.held, cell)
        kept = asm.calculate("*", old, asm.calculate("-", ONE, cell_of(store, store.negations, cell)))
        new = asm.calculate("max", kept, cell_of(store, store.actions, cell))
        moved = asm.calculate(">", asm.calculate("abs", asm.calculate("-", new, old)), asm.constant(1e-9))
        asm.merge(changed, moved, mode=DENY)
        asm.merge(cell + store.held.data, new)


def store_row(space: Space, store: ClosedRows, row: Linear) -> None:
    """Store a decided row on grids of a bounded size."""
    asm = store.asm
    smooth, fact = int(pieces_for(space.degrees.stored[store.name]) > 0), int(store.predicate.kind == "fact")
    new = [store.grid(store.grids, position, row) for position in store.reals]
    for position, grid in zip(store.reals, new, strict=True):
        store.extents.remember(grid)
        asm.do(
            op.CONDENSE, grid, store.live(position, row), store.held.row(row), *blocks_of(store, position), smooth, fact
        )
    store.content.reshape(row, store.whole(row, store.grids), lasting=True)
    old = [store.live(position, row) for position in store.reals]
    project_row(store, store.held.row(row), old, new, store.content.row(row))


def weigh_points(store: ClosedRows, row: Linear) -> None:
    """Under `best` and `boltzmann`, an exact point is one candidate, and its score is what was written to it."""
    asm, sheet = store.asm, store.actions
    if store.predicate.select not in ("best", "boltzmann") or not sheet or store.twin:
        return
    with asm.block():
        column = store.each_column(row)
        offset = store.columns.index(column)
        score, weight = sheet.row(row) + offset, store.weights(row) + offset
        asm.require(asm.fetch(weight), "=", asm.constant(grids.ATOM_WEIGHT))
        written = asm.fetch(score)
        mass = as_mass(asm, written)
        asm.weigh(asm.calculate("+", asm.calculate("!=", mass, written), asm.calculate("=", written, ZERO)))
        asm.merge(score, mass)
        asm.merge(weight, ONE)
        # Beside a mass, rounding lost the score of an interval that covers the point.
        asm.require(mass, "!=", written)
        position, terms = store.reals[0], asm.cells(grids.TERMS)
        grid, stride = store.live(position, row), store.columns.stride(position)
        asm.test(op.NEAR, terms, grid, asm.fetch(store.extents.positions(grid) + column[position]), ZERO, grids.READ)
        asm.merge(score, asm.result(op.INTERPOLATE, terms, score - column[position] * stride, stride, ONE), mode=SUM)


def _place_of(space: Space, store: ClosedRows, position: int, row: Linear, node: Linear) -> int:
    """Where a chosen node lies. A draw, or a tie along a level piece, may fall anywhere in the node's piece."""
    asm, grid, place = store.asm, store.live(position, row), store.asm.cells()
    asm.merge(place, asm.fetch(store.extents.positions(grid) + node))
    peaks = store.predicate.select == "best" and space.degrees.working[(store.twin or store).name]
    if store.predicate.select != "mean" and not peaks:
        with asm.block():
            piece = held_in(asm.result(op.DIGIT, node, store.extents.order, store.extents.nodes))
            asm.require(asm.number(piece + 1), "<", asm.number(store.extents.cut_count(grid)))
            left, right = (asm.fetch(store.extents.cuts(grid) + piece + end) for end in range(2))
            draw = asm.result(op.DRAW, site(store.name, store.predicate.arguments[position].name), 0, 1, row)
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
            store.extents.remember(grid)
            asm.set(grid + grids.CUTS, 0)
            asm.set(grid + grids.ATOMS, 1)
            asm.merge(store.extents.atoms(grid), mean)
            asm.do(op.FINISH_GRID, grid, 0)
            place[position] = Linear()
        else:
            neighbours = asm.cells(4)
            asm.do(op.SPLIT, neighbours, asm.calculate("+", mean, asm.constant(0.5)), 0)  # rounds to the nearest
            place[position] = held_in(neighbours)
    store.content.clear(row, lasting=True)
    density = asm.constant(grids.ATOM_WEIGHT ** -len(store.reals))
    asm.do(op.STORE, store.content.address, row, store.columns.index(place), density)
