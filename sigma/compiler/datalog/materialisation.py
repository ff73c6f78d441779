"""Which open facts are kept from one cycle to the next and mended, rather than worked out afresh."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from sigma.graph.rules import Rule, is_noisy
from sigma.language.model import Model, Pattern
from sigma.piecewise import varies

# Below this many possible tuples, starting afresh is quicker than finding what changed.
WORTH_KEEPING = 1024


def kept_facts(model: Model, writers: Mapping[str, Sequence[tuple[Rule, Pattern]]]) -> set[str]:
    """Those that are large or come from large ones, and that depend on nothing but other facts."""
    kept: set[str] = set()
    for stratum in model.strata:
        writing = [pair for name in stratum.predicates for pair in writers[name]]
        patterns = [pattern for rule, action in writing for pattern in (action, *rule.conditions)]
        if all(_is_steady(rule, action) for rule, action in writing) and any(_is_large(model, p) for p in patterns):
            kept.update(stratum.predicates)
    return kept


def _is_steady(rule: Rule, action: Pattern) -> bool:
    learns = rule.use is not None and rule.model.functions[rule.use.function].learning is not None
    only_facts = all(rule.kind(p) == "fact" and not rule.has_reals(p) for p in (action, *rule.conditions))
    return only_facts and not (learns or rule.condacts or action.negated or is_noisy(action.expression, *rule.where))


def _is_large(model: Model, pattern: Pattern) -> bool:
    domains = [argument.domain for argument in model.predicates[pattern.predicate].arguments]
    return any(map(varies, domains)) or math.prod(getattr(domain, "size", 1) for domain in domains) > WORTH_KEEPING
