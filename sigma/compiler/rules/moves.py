"""Moves: actions that replace a stored tuple by another, as a counter does, and so must not leave their type."""

from __future__ import annotations

from sigma.compiler.continuous import reals
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.space import Space
from sigma.graph.rules import Rule
from sigma.language.model import Affine, Pattern, term_variables
from sigma.piecewise import Reals
from sigma.vm import instructions as op
from sigma.vm.header import OUTSIDE_TYPE


def moved_positions(space: Space, rule: Rule, action: Pattern) -> list[int]:
    """The arguments of an action in which a value outside the type would lose a tuple."""
    name, predicate = action.predicate, space.model.predicates[action.predicate]
    if action.negated or not (predicate.closed and predicate.kind == "fact"):
        return []
    reads = any(condition.predicate == name and not condition.negated for condition in rule.conditions)
    negates = any(other.negated and other.predicate == name for other in rule.actions)
    if not (negates or (reads and any(other.negated for _, other in space.writers[name]))):
        return []
    return [
        position
        for position, term in enumerate(action.terms)
        if isinstance(term, Affine) and not (term.clamp or _spreads(rule, action, position))
    ]


def _spreads(rule: Rule, action: Pattern, position: int) -> bool:
    """Whether another action takes the same variables to another place, as in writing to both neighbours."""
    term = action.terms[position]
    others = (a.terms[position] for a in rule.actions if a.predicate == action.predicate and not a.negated)
    return any(other != term and set(term_variables(other)) == set(term_variables(term)) for other in others)


def refuse_loss(join: Join, action: Pattern, position: int, amount: int) -> None:
    """Fail if an amount is written outside an argument's type. On reals, only an exact point is a tuple."""
    asm, rule = join.asm, join.rule
    argument, term = rule.arguments(action)[position]
    assert isinstance(term, Affine)
    with asm.block(), join.extents.unbounded(argument.domain):
        if isinstance(argument.domain, Reals):
            asm.weigh(reals.point_of(join, term, argument.domain).exact)
        else:
            join.require_outside(term, argument.domain)
        asm.weigh(amount)
        asm.do(op.fail, OUTSIDE_TYPE, position * len(rule.actions) + rule.actions.index(action))
