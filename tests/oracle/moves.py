"""Actions that replace a stored tuple, and so may not leave their type."""

import math

from oracle.grounding import arguments, position, variables_of
from sigma.language.model import Affine
from sigma.piecewise import is_open_ended


def loses_tuple(model, conditional, action, names):
    def on_it(patterns, negated):
        return [p for p in patterns if p.predicate == action.predicate and p.negated == negated]

    predicate = model.predicates[action.predicate]
    if action.negated or not predicate.closed or predicate.kind != "fact":
        return False
    negators = model.conditionals.values() if on_it(conditional.conditions, False) else [conditional]
    if not any(on_it(negator.actions, True) for negator in negators):
        return False
    for k, (argument, term) in enumerate(arguments(model, [action])):
        others = [other.terms[k] for other in on_it(conditional.actions, False) if other.terms[k] != term]
        moves = isinstance(term, Affine) and variables_of(term) not in map(variables_of, others)
        last = math.inf if is_open_ended(argument.domain) else argument.domain.size - 1
        if moves and not term.clamp and not 0 <= position(term, argument.domain, names) <= last:
            return True
    return False
