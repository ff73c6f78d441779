"""Compiling more conditionals into a running program, at a cost that depends only on them.

Their code goes after the program's own, and their registers at the top of one agent's heap. A routine then links each
into the alpha index of that agent's memory, so other agents that share the program never run it.
"""

from __future__ import annotations

import copy
from collections.abc import Hashable, Iterator, Sequence
from functools import partial
from itertools import product
from threading import Lock
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from sigma.compiler.datalog.fixpoint import write_fact, write_from
from sigma.compiler.program import Program
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.alpha import key_of
from sigma.compiler.rules.writing import write
from sigma.compiler.storage.relations import NeedsIndex
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import FactStore
from sigma.graph.discrimination import constant_tests
from sigma.graph.operators import operators_applied
from sigma.graph.rules import Rule, constants_of
from sigma.language.extending import Appended
from sigma.language.model import Conditional, Model
from sigma.vm import agenda

# However small a model is, this many conditionals are added before it is planned again.
LEAST_ROOM = 256

_COMPILING = Lock()  # the agents of one program share its assembler


class Extension(Struct, frozen=True):
    """`image` has (index, bits) pairs for memory up to `end`. Once they are written, `link` is to be called."""

    program: Program
    image: Sequence[tuple[Any, NDArray[np.int64]]]
    end: int
    link: int


def _links(rule: Rule) -> Iterator[Hashable]:
    """All that the analyses of a whole model take from a rule: what it reads and writes, and in which way."""
    reads = [(condition.predicate, condition.negated, bool(condition.named)) for condition in rule.conditions]
    writes = [(action.predicate, action.negated, operators_applied(rule)) for action in rule.actions]
    return product([None, *reads], writes)


def _fits(program: Program, rule: Rule) -> bool:
    """Whether the plan of the rest of the model would be the same with this rule."""
    space = program.space
    if "links" not in program.shared:
        program.shared["links"] = {
            link for own in space.rules if not (own.condacts or own.backup) for link in _links(own)
        }
    reals = rule.has_real_variables or any(map(rule.has_reals, (*rule.conditions, *rule.actions)))
    if reals or rule.backup or rule.filters(*rule.actions) or space.model.objectives or not rule.actions:
        return False
    for action in rule.actions:
        store = space.stores[action.predicate]
        # The writers of these are also compiled elsewhere, or in another way.
        special = store.uses.recorded or store.name in space.on_demand or store.name in space.kept
        has_site = (store.name, action.negated) in space.agenda.sites or space.graph.is_on_loop(rule, action)
        if store.ends or (special and not store.predicate.closed) or not has_site:
            return False
    return program.shared["links"].issuperset(_links(rule))


def extension_of(program: Program, model: Model, conditionals: Sequence[Conditional], start: int) -> Extension | None:
    """None if the model must be planned again: to make room, to sort its rules anew, or since these need more."""
    rules, space = [Rule.of(model, conditional) for conditional in conditionals], copy.copy(program.space)
    crowded = len(model.conditionals) > 2 * len(space.rules) + LEAST_ROOM
    if crowded or model.reflection or not space.agenda.is_on or not all(_fits(program, rule) for rule in rules):
        return None
    longer = copy.copy(program)
    with _COMPILING, space.asm.appending(start, space.graph.of_more(rules)):
        space.graph, space.matched = space.asm.graph, {rule.name: space.asm.cells() for rule in rules}
        try:
            with space.asm.apart("link") as link:
                if not all(map(partial(_compile, space), rules)):
                    return None
        except NeedsIndex:
            return None
        longer.model, longer.code, longer.modules = model, space.asm.encoder.words(), space.asm.encoder.modules()
        for name, address in space.matched.items():
            longer.matched = Appended.of(longer.matched, name, address)
        return Extension(longer, space.asm.initial_memory(), space.asm.size, link[0])


def _compile(space: Space, rule: Rule) -> bool:
    """Tasks for each action, and the instructions that link them. Fails if no index of the program can find them."""
    writings = (Writing(rule, action, space) for action in rule.actions)
    return all((_link_to_rounds if space.graph.is_on_loop(rule, w.action) else _link_to_probe)(w) for w in writings)


def _link_to_probe(writing: Writing) -> bool:
    space, asm, action, store = writing.space, writing.asm, writing.action, writing.store
    tests, indexes = constant_tests(writing.rule, space.graph.sparse_inputs), space.agenda.indexes
    usable = [(probe, test) for probe, test in tests if probe in indexes]
    if tests and not usable:
        return False
    with space.agenda.compiling(task := space.agenda.new_task(), space.agenda.sites[store.name, action.negated]):
        is_open_fact = isinstance(store, FactStore) and store.predicate.kind == "fact" and not store.predicate.closed
        (write_fact if is_open_fact and not action.negated else write)(writing)
    if not usable:
        asm.do(agenda.wake, task)
        return True
    probe, test = max(usable, key=lambda pair: (bool(pair[1].indices), indexes[pair[0]].keys))
    for indices in product(*test.indices):
        asm.do(agenda.insert, indexes[probe].address, key_of(indices), asm.integers(task, 0))
    if least := indexes[probe].least:
        asm.merge(least, asm.calculate("min", least, asm.constant(test.least)))
    asm.do(agenda.wake, indexes[probe].waker)
    return True


def _link_to_rounds(writing: Writing) -> bool:
    space, asm, rule = writing.space, writing.asm, writing.rule
    for condition in (c for c in rule.conditions if c.predicate in space.graph.loops[writing.store.name].predicates):
        constants = constants_of(rule, condition)
        if writing.sums_unique or not (found := space.agenda.rounds.get((condition.predicate, tuple(constants)))):
            return False
        with space.agenda.compiling(task := space.agenda.new_task()):
            write_from(writing, condition, found.indices, found.value)
        asm.do(agenda.insert, found.address, key_of(constants.values()), asm.integers(task, 0))
    return True
