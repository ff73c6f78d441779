"""Recognising a conditional whose factors a distribution looks up in its function, so that one kernel builds them all.

Its only condition reads a whole row of an open distribution, whose mass is 1. So it has no gate.
"""

from __future__ import annotations

from sigma.compiler.inference.factors import SMALL_FACTOR
from sigma.compiler.inference.instances import Instances, is_unconstrained
from sigma.compiler.storage.stores import OpenRows
from sigma.graph.rules import is_single, pattern_variables
from sigma.ir.linear import strides_of
from sigma.language.model import Variable
from sigma.piecewise import Region, varies


def key_of(instances: Instances) -> str | None:
    """The variable whose value picks a slice of the function, if the conditional is such a one."""
    rule, function = instances.rule, instances.function
    if len(rule.conditions) != 1 or not (function and _builds_plainly(instances) and _reads_a_row(instances)):
        return None
    (term,), (condition,) = rule.unique_terms(*rule.conditions), rule.conditions
    uses = pattern_variables(condition, *rule.condacts)
    if not isinstance(term, Variable) or uses.count(term.name) > 1 or term.name in rule.regions:
        return None
    summed = [
        name for name in rule.unique - rule.in_unique_terms(*rule.condacts) if not is_single(rule.variables[name])
    ]
    return term.name if summed == [term.name] and rule.function_variables.count(term.name) == 1 else None


def _builds_plainly(instances: Instances) -> bool:
    """Whether a slice lies in one piece, and nothing else needs a loop over the instances."""
    rule, function, shape = instances.rule, instances.function, instances.space.shape
    assert function
    if not shape.runs("vectorisation") or instances.viewed or instances.needs or rule.where or rule.maximises:
        return False
    if function.reals or function.signed or function.scaled or rule.has_real_variables or not is_unconstrained(rule):
        return False
    is_narrowed = instances.child is not None and instances.size > SMALL_FACTOR  # to the percepts, which costs less
    plain_rows = not any(store.senders or store.measure or store.joint for store in instances.stores)
    axes = sorted(zip(instances.view_strides, (axis.capacity for axis in instances.axes), strict=True), reverse=True)
    is_dense = [stride for stride, _ in axes] == strides_of(capacity for _, capacity in axes)
    return plain_rows and is_dense and not is_narrowed


def _reads_a_row(instances: Instances) -> bool:
    rule, (condition,) = instances.rule, instances.rule.conditions
    store = instances.space.stores[condition.predicate]
    if (
        not isinstance(store, OpenRows)
        or store.predicate.kind != "distribution"
        or condition.negated
        or condition.named
    ):
        return False
    if store.reals or store.measure or store.joint or store.predicate.hidden or store.predicate.twin_of:
        return False
    regions = [(a.domain, t) for a, t in rule.arguments(condition) if isinstance(t, Region) and not a.unique]
    return all(not varies(domain) and store.extents.only(domain, region) is not None for domain, region in regions)
