"""A costly proposal is not matched in a cycle whose operator is already known to be going stale.

The decision would throw its candidates away. That is every other cycle, where each operator is chosen anew.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from sigma.compiler.passes.memoisation import is_costly, is_repeatable
from sigma.compiler.rules.actions import Writing
from sigma.compiler.rules.bounds import greatest
from sigma.compiler.storage.stores import FactStore
from sigma.ir.linear import held_in
from sigma.vm.inference import decisions


def skip_if_going_stale(writings: Sequence[Writing]) -> None:
    """Guard some actions that share a join. Those of the operator that is being applied should have come first."""
    space, asm, rule = writings[0].space, writings[0].asm, writings[0].rule
    facts = _telling_facts(writings) if space.staleness.watched else []
    if facts and space.shape.runs("stale-proposals", any(map(is_costly, writings))):
        asm.attribute(rule)
        pairs = [relation.address for fact in facts for relation in (fact.content, fact.written)]
        # A rule that has never matched is tried anyway, since `never_matched` would tell the difference.
        asm.test(decisions.will_change, held_in(space.matched[rule.name]), len(facts), *pairs, passing=False)


def _telling_facts(writings: Sequence[Writing]) -> list[FactStore]:
    """Those that the proposal reads, and in which any change makes its operator stale."""
    space, rule, name = writings[0].space, writings[0].rule, writings[0].store.name
    if name not in space.staleness.bits or space.model.reflection or space.shape.explaining:
        return []
    if not all(w.rule is rule and w.store.name == name and is_repeatable(w) and _cannot_fail(w) for w in writings):
        return []
    read = dict.fromkeys(space.stores[condition.predicate] for condition in rule.conditions)
    facts = (store for store in read if isinstance(store, FactStore) and store.predicate.kind == "fact")
    return [fact for fact in facts if fact.uses.stale & space.staleness.bits[name]]


def _cannot_fail(writing: Writing) -> bool:
    return not writing.action.expression or greatest(writing.rule, writing.action.expression) < math.inf
