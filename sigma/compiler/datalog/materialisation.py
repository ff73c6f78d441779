"""Which open facts are kept from one cycle to the next and maintained, rather than worked out afresh."""

from __future__ import annotations

import math

from sigma.graph.factor_graph import FactorGraph
from sigma.graph.joins import can_generate
from sigma.graph.rules import Rule, constants_of, is_noisy, pattern_variables
from sigma.language.model import Pattern, Variable
from sigma.piecewise import varies

# Below this many possible tuples, starting afresh is quicker than finding what changed.
WORTH_KEEPING = 1024
# Maintenance looks at every writer in every cycle, so with more than this many, only those that can match are run.
MOST_MAINTAINED = 64
# It also compiles a join once more for each of its conditions.
MOST_CONDITIONS = 16


def kept_facts(graph: FactorGraph) -> set[str]:
    """Those whose joins can be large, and that depend on nothing but other facts."""
    kept: set[str] = set()
    for stratum in graph.model.strata:
        writing = [pair for name in stratum.predicates for pair in graph.writers[name]]
        few = stratum.recursive or len(writing) <= MOST_MAINTAINED
        few &= all(len(rule.conditions) <= MOST_CONDITIONS for rule, _ in writing)
        costly = (pair for pair in writing if stratum.recursive or not _is_one_pass(*pair, kept))
        worthwhile = few and any(_is_large(rule, p) for rule, action in costly for p in (action, *rule.conditions))
        if writing and graph.passes.runs("materialisation", worthwhile) and all(_is_steady(*pair) for pair in writing):
            kept.update(stratum.predicates)
    return kept


def _is_steady(rule: Rule, action: Pattern) -> bool:
    learns = rule.use is not None and rule.model.functions[rule.use.function].learning is not None
    only_facts = all(rule.kind(p) == "fact" and not rule.has_reals(p) for p in (action, *rule.conditions))
    return only_facts and not (learns or rule.condacts or action.negated or is_noisy(action.expression, *rule.where))


def _is_one_pass(rule: Rule, action: Pattern, kept: set[str]) -> bool:
    """Whether it only goes once through a fact that each cycle writes afresh, as finding that fact's changes would."""
    patterns = (action, *(condition for condition in rule.conditions if len(rule.conditions) > 1))
    plain = all(isinstance(term, Variable) for pattern in patterns for term in pattern.terms)
    return plain and any(
        can_generate(rule, condition)
        and not (rule.model.predicates[condition.predicate].closed or condition.predicate in kept)
        and set(pattern_variables(condition)) == set(rule.variables)
        for condition in rule.conditions
    )


def _is_large(rule: Rule, pattern: Pattern) -> bool:
    constants = constants_of(rule, pattern)
    domains = [argument.domain for p, (argument, _) in enumerate(rule.arguments(pattern)) if p not in constants]
    return any(map(varies, domains)) or math.prod(getattr(domain, "size", 1) for domain in domains) > WORTH_KEEPING
