"""Finding out whether an objective depends on a signal whose value is missing, as from an empty cell of a table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sigma.compiler.rules import matching, reading
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import SignalStore
from sigma.graph.operators import rules_feeding
from sigma.graph.rules import Rule, names_in, pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Pattern
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO


def unmark_supplied(space: Space, writings: Mapping[str, Sequence[Writing]]) -> None:
    """A cell is not missing after all if another percept or an action has given it a value in this cycle."""
    asm = space.asm
    for store in space.stores.values():
        if isinstance(store, SignalStore) and store.missing and not store.predicate.closed:
            with asm.block():
                asm.test(op.any_nonzero, Linear(store.missing), store.size)
                with asm.block():
                    cell = asm.count(store.size)
                    asm.weigh(cell + store.percepts + store.size)
                    asm.merge(cell + store.missing, ZERO)
                for writing in writings[store.name]:
                    with asm.block():
                        _, place = replace(writing, keeps_all=True).bind()
                        asm.merge(store.layout.index(place) + store.missing, ZERO)


def reads_missing(space: Space, objective: str) -> int:
    """A register that holds 1 if an instance of a conditional that feeds the objective reads a missing cell."""
    asm, found = space.asm, space.asm.zeroed()
    for rule in rules_feeding(space.model, space.rules, [objective]):
        for condition in rule.conditions:
            store = space.stores[condition.predicate]
            if isinstance(store, SignalStore):
                with asm.block():
                    asm.test(op.any_nonzero, Linear(store.missing), store.size)
                    asm.weigh(_each_cell_read(space, rule, condition) + store.missing)
                    asm.merge(found, ONE)
    return found


def _each_cell_read(space: Space, rule: Rule, condition: Pattern) -> Linear:
    """Only facts and distributions can rule an instance out, since a test may fail just because a value is missing."""
    gates = tuple(c for c in rule.conditions if not (rule.kind(c) == "signal" or c.named or rule.has_reals(c)))
    tests = tuple(test for test in rule.where if not names_in("value", test))
    join = Join(space, replace(rule, conditions=gates, where=tests))
    matching.match_discrete(join)
    join.enumerate(pattern_variables(condition))
    if rule.has_reals(condition):  # a real may pick any cell
        return space.asm.count(space.stores[condition.predicate].size)
    return reading.signal_cell(join, condition)[0]
