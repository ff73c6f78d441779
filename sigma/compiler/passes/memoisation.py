"""Memoisation: a costly join whose inputs have not changed is not run again, and what it last wrote is replayed."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from sigma.compiler.rules.actions import Writing
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.stores import FactStore
from sigma.graph.joins import expected_size
from sigma.graph.rules import is_noisy, pattern_variables
from sigma.language.model import names_in
from sigma.piecewise import grows, is_open_ended
from sigma.vm import memo
from sigma.vm.addressing import HIGH
from sigma.vm.storage import relations

# With fewer bindings than this to go through, a join is about as quick as a look at its inputs.
WORTH_MEMOISING = 1024


def memoise(
    writings: Sequence[Writing], write_all: Callable[[Sequence[Writing]], None], write: Callable[[Writing], None]
) -> None:
    """Write some actions that share a join. Inputs that change in every cycle cost only the look at them."""
    space, asm = writings[0].space, writings[0].asm
    if not (space.shape.runs("memoisation", any(map(is_costly, writings))) and all(map(is_repeatable, writings))):
        write_all(writings)
        return
    inputs = list(dict.fromkeys(cell for writing in writings for cell in _inputs(writing)))
    record = asm.cells(memo.INPUTS + len(inputs))
    memos = [Relation(asm, w.rule.name, w.store.capacities, relations.MANAGED) for w in writings]
    asm.attribute(writings[0].rule)
    with asm.block():
        asm.test(memo.is_stale, record, len(inputs), *inputs)
        with asm.block():
            asm.test(memo.is_recording, record)
            for relation in memos:
                relation.empty()
        write_all([replace(w, recording=(record, relation)) for w, relation in zip(writings, memos, strict=True)])
    with asm.block():
        asm.test(memo.finish, record)
        for writing, relation in zip(writings, memos, strict=True):
            write(replace(writing, replaying=relation))


def is_costly(writing: Writing) -> bool:
    """Whether the join can be large, and can take much longer than writing what it finds."""
    rule, read = writing.rule, pattern_variables(*writing.rule.conditions)
    reduces = bool(rule.where or writing.merged) or len(rule.conditions) > 1
    return reduces and math.prod(expected_size(rule.variables[name]) for name in set(read)) >= WORTH_MEMOISING


def is_repeatable(writing: Writing) -> bool:
    """Whether it depends only on parameters, and on facts that count their changes."""
    rule, space = writing.rule, writing.space
    stores = [space.stores[condition.predicate] for condition in rule.conditions]
    if not all(
        isinstance(store, FactStore) and (store.predicate.closed or store.name in space.kept) for store in stores
    ):
        return False
    varying = (
        rule.use or rule.condacts or rule.filters(writing.action) or is_noisy(writing.action.expression, *rule.where)
    )
    unbounded = (
        rule.has_real_variables or writing.real_positions or any(store.ends for store in (*stores, writing.store))
    )
    if varying or unbounded or rule.takes_extreme or any(map(is_open_ended, rule.variables.values())):
        return False
    return bool(stores) and writing.store.name not in space.kept


def _inputs(writing: Writing) -> list[int]:
    rule, space = writing.rule, writing.space
    stores = [store for c in rule.conditions if isinstance(store := space.stores[c.predicate], FactStore)]
    domains = [*rule.variables.values(), *writing.store.domains]
    return [
        *(store.content.address + relations.VERSION for store in stores),
        *(space.parameters[name] for name in names_in("parameter", writing.action.expression, *rule.where)),
        *(space.extents.live(domain) + HIGH for domain in domains if grows(domain)),
    ]
