"""Signals that are expectations over rows of beliefs, of which a cycle works out only the cells that it reads.

A row is solved only when it is read, so the rows behind the other cells cost nothing either.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.bounds import greatest
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.writing import write
from sigma.compiler.storage.stores import OpenRows, SignalStore
from sigma.graph.rules import Rule, is_single
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Pattern, Variable
from sigma.vm.header import STAMP

# Terms up to this size cannot overflow when all the cells of all the signals are added up.
HARMLESS = 1e100


def _variables(rule: Rule, pattern: Pattern) -> list[str]:
    """The variable in each argument that has more than one value, or "" for any other term."""
    terms = [term for argument, term in rule.arguments(pattern) if not is_single(argument.domain)]
    return [term.name if isinstance(term, Variable) else "" for term in terms]


def is_mean(writing: Writing) -> bool:
    """Whether each cell is an expectation over a row of its own, which always matches and cannot fail."""
    rule, action = writing.rule, writing.action
    if len(rule.conditions) != 1 or rule.condacts or rule.where or rule.use or rule.maximises or rule.filters(action):
        return False
    (condition,) = rule.conditions
    store = writing.space.stores[condition.predicate]
    if not isinstance(store, OpenRows) or store.reals or store.growing or condition.negated or condition.named:
        return False
    read, written = _variables(rule, condition), _variables(rule, action)
    return (
        all(read)
        and len(set(read)) == len(read)
        and sorted(written) == rule.universal != []
        and (action.expression is None or greatest(rule, action.expression) <= HARMLESS)
    )


class Means:
    """Makes a signal lazy. `stamps` has the solve in which each of its cells was last worked out."""

    def __init__(self, store: SignalStore, writings: Sequence[Writing]) -> None:
        self.store, self.asm, self.writings = store, store.asm, writings
        self.stamps = self.asm.cells(store.size, store.name)
        store.lazy, store.work_out = True, self.work_out
        for writing in writings:
            self.asm.preset(writing.space.matched[writing.rule.name], 1)

    def work_out(self, indices: Sequence[Linear]) -> None:
        """Have a cell ready."""
        asm, store, reader = self.asm, self.store, self.asm.origin
        with asm.block():
            cell = store.layout.index(indices)
            asm.is_zero(held_in(asm.fetch(cell + self.stamps)) - held_in(STAMP), passing=False)
            asm.set(cell + self.stamps, held_in(STAMP))
            asm.weigh(cell + store.percepts + store.size, passing=False)  # a percept overrides it
            wide = [index for index, domain in zip(indices, store.domains, strict=True) if not is_single(domain)]
            for writing in self.writings:
                start = Join(writing.space, writing.rule)
                start.indices.update(zip(_variables(writing.rule, writing.action), wide, strict=True))
                write(replace(writing, start=start, noted=True))
        asm.origin = reader
