"""Demand-driven evaluation: a cycle works out only what is read, and prunes barren nodes (Shachter, 1986).

A signal of expectations is worked out a cell at a time, so the rows behind its other cells need not be solved. A real
row that has no evidence and no reader is given no grid. `lazy_networks` does the like for whole networks.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from sigma.compiler.rules.bounds import greatest
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, SignalStore
from sigma.graph.rules import Rule, is_single
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Pattern, Variable
from sigma.vm import instructions as op
from sigma.vm.continuous import grids
from sigma.vm.header import NO_NODES, READING, STAMP

# Terms up to this size cannot overflow when all the cells of all the signals are added up.
HARMLESS = 1e100
# Room is not kept for a factor with more cells than the first, or for a grid with more nodes than the second.
MOST_RESERVED_CELLS, MOST_RESERVED_NODES = 2**26, 2**17


def expectations(space: Space) -> list[SignalStore]:
    """The open signals that can wait until they are read."""
    signals = [store for store in space.stores.values() if isinstance(store, SignalStore) and space.writers[store.name]]
    return [
        store
        for store in signals
        if space.shape.runs("demand")
        and not (store.predicate.closed or store.prediction)
        and all(_is_expectation(space, rule, action) for rule, action in space.writers[store.name])
    ]


def _variables(rule: Rule, pattern: Pattern) -> list[str]:
    """The variable in each argument that has more than one value, or "" for any other term."""
    terms = [term for argument, term in rule.arguments(pattern) if not is_single(argument.domain)]
    return [term.name if isinstance(term, Variable) else "" for term in terms]


def _is_expectation(space: Space, rule: Rule, action: Pattern) -> bool:
    """Whether each cell is an expectation over a row of its own, which always matches and cannot fail."""
    if (
        len(rule.conditions) != 1
        or rule.condacts
        or rule.where
        or rule.use
        or rule.takes_extreme
        or rule.filters(action)
    ):
        return False
    (condition,) = rule.conditions
    store = space.stores[condition.predicate]
    if not isinstance(store, OpenRows) or store.reals or store.growing or condition.negated or condition.named:
        return False
    read, written = _variables(rule, condition), _variables(rule, action)
    return (
        all(read)
        and len(set(read)) == len(read)
        and sorted(written) == rule.universal != []
        and (action.expression is None or greatest(rule, action.expression) <= HARMLESS)
    )


class LazySignal:
    """`stamps` has the solve in which each cell was last worked out. `write` finishes a join with one action."""

    def __init__(self, space: Space, store: SignalStore, write: Callable[[Join, Pattern], None]) -> None:
        self.space, self.store, self.write = space, store, write
        self.stamps = space.asm.cells(store.size, f"the stamps of {store.name}")
        for rule, _ in space.writers[store.name]:
            space.asm.preset(space.matched[rule.name], 1)

    def demand(self, indices: Sequence[Linear]) -> None:
        """Have a cell ready."""
        asm, store, reader = self.space.asm, self.store, self.space.asm.origin
        with asm.block():
            cell = store.layout.index(indices)
            asm.is_zero(held_in(asm.fetch(cell + self.stamps)) - held_in(STAMP), passing=False)
            asm.set(cell + self.stamps, held_in(STAMP))
            asm.weigh(cell + store.percepts + store.size, passing=False)  # a percept overrides it
            wide = [index for index, domain in zip(indices, store.domains, strict=True) if not is_single(domain)]
            for rule, action in self.space.writers[store.name]:
                start = Join(self.space, rule)
                start.indices.update(zip(_variables(rule, action), wide, strict=True))
                self.write(start, action)
        asm.origin = reader


def has_barren_grids(space: Space, store: OpenRows) -> bool:
    """Whether each row is the barren and only child of one factor, and nothing else in the model reads it."""
    linkers, unread = space.linkers[store.name], not (store.uses.read or store.prediction or store.uses.backups)
    if not space.shape.runs("demand"):
        return False
    if not (store.reals and store.barren and unread and len(linkers) == 1 and not linkers[0].actions):
        return False
    function = space.function_of(linkers[0])
    return function is not None and len(function.function.children) == len(store.columns.positions)


def require_undemanded(store: OpenRows, row: Linear) -> None:
    """Go on only if nothing is perceived of such a row, and nobody asks for it. Its factor may then be flat."""
    store.asm.test(op.when, READING, passing=False)
    store.asm.is_zero(store.seen.end(row) + store.denied.end(row))


def prune_grid(space: Space, store: OpenRows, row: Linear, grid: Linear) -> None:
    """Have a grid that was just begun turn away every cut, if nothing demands its row."""
    asm = store.asm
    if has_barren_grids(space, store):
        with asm.block():
            require_undemanded(store, row)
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
