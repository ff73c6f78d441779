"""Finding out whether an objective depends on a signal whose value is missing, as from an empty cell of a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from msgspec.structs import replace

from sigma.compiler.rules import matching, reading
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import SignalStore
from sigma.graph.operators import rules_feeding
from sigma.graph.rules import Rule, pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Pattern, names_in
from sigma.vm import instructions as op
from sigma.vm.header import ZERO


def unmark_supplied(space: Space, writings: Mapping[str, Sequence[Writing]]) -> None:
    """A cell is not missing after all if another percept or an action has given it a value in this cycle."""
    if not space.any_missing:
        return
    space.asm.attribute(None)
    with _if_any(space, space.any_missing, 1):
        for store in space.stores.values():
            if isinstance(store, SignalStore) and store.missing and not store.predicate.closed:
                space.asm.attribute(store.predicate)
                with _if_any(space, store.missing, store.size):
                    _unmark(store, writings[store.name])


def clear_if_missing(space: Space, objective: str, slope: int) -> None:
    """Make a slope 0 if an instance of a conditional that feeds the objective reads a missing cell."""
    if not space.any_missing:
        return
    asm = space.asm
    with _if_any(space, space.any_missing, 1):
        for rule in rules_feeding(space.model, space.rules, [objective]):
            for condition in rule.conditions:
                if isinstance(store := space.stores[condition.predicate], SignalStore):
                    asm.attribute(rule, condition)
                    with _if_any(space, store.missing, store.size):
                        asm.weigh(_each_cell_read(space, rule, condition) + store.missing)
                        asm.merge(slope, ZERO)


@contextmanager
def _if_any(space: Space, flags: int, count: int) -> Iterator[None]:
    with space.asm.block():
        space.asm.test(op.any_nonzero, Linear(flags), count)
        yield


def _unmark(store: SignalStore, writings: Sequence[Writing]) -> None:
    asm = store.asm
    with asm.block():
        cell = asm.count(store.size)
        asm.weigh(cell + store.percepts + store.size)  # the flag of its percept
        asm.merge(cell + store.missing, ZERO)
    for writing in writings:
        asm.attribute(writing.rule, writing.action)
        with asm.block():
            _, place = replace(writing, keeps_all=True).bind()
            asm.merge(store.layout.index(place) + store.missing, ZERO)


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
