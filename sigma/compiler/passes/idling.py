"""Leaving without a grid a real row that nothing is said of and nobody asks for."""

from __future__ import annotations

from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows
from sigma.ir.linear import Linear, held_in
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.header import NO_NODES, READING

# Room is not kept for a factor with more cells than the first, or for a grid with more nodes than the second.
MOST_RESERVED_CELLS, MOST_RESERVED_NODES = 2**26, 2**17


def may_idle(space: Space, store: OpenRows) -> bool:
    """Whether each row is the childless child of one factor, and nothing else in the model looks at it."""
    linkers, unread = space.linkers[store.name], not (store.uses.read or store.prediction or store.uses.backups)
    if not space.shape.runs("demand"):
        return False
    return bool(store.reals and store.barren and unread and len(linkers) == 1 and not linkers[0].actions)


def require_idle(store: OpenRows, row: Linear) -> None:
    """Go on only if nothing is perceived of such a row, and nobody asks for it. Its factor may then be flat."""
    store.asm.test(op.when, READING, passing=False)
    store.asm.is_zero(store.seen.end(row) + store.denied.end(row))


def idle(space: Space, store: OpenRows, row: Linear, grid: Linear) -> None:
    """Have a grid that was just begun turn away every cut, if its row is idle."""
    asm = store.asm
    if may_idle(space, store):
        with asm.block():
            require_idle(store, row)
            asm.merge(grid + grids.HIGH, asm.fetch(grid + grids.LOW))
            _reserve_room(space, store)


def _reserve_room(space: Space, store: OpenRows) -> None:
    """Stop for more nodes if a learned density needs them. Reading the row runs the cycle again, on the same plan."""
    asm, extents, function = store.asm, store.extents, space.function_of(space.linkers[store.name][0])
    if not (function and function.has_density):
        return
    cuts, initial = asm.cells(), len(function.axes[function.order[-1]].cuts)
    asm.set(cuts, initial)
    with asm.block():
        drawing = function.drawing_of(function.row_of(function.each_parent()))
        asm.set(cuts, held_in(cuts) + extents.cut_count(drawing) - initial)
    too_many = asm.span(extents.nodes + 1, min(MOST_RESERVED_CELLS // function.row_count, MOST_RESERVED_NODES))
    asm.inside(held_in(cuts) * extents.order, too_many)
    asm.do(op.fail, NO_NODES, 0)
