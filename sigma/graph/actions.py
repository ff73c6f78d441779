"""How the matches of a conditional combine into what one of its actions writes."""

from __future__ import annotations

from functools import cached_property

from msgspec import Struct

from sigma.graph.rules import Rule, is_noisy, is_single, pattern_variables
from sigma.language.model import Affine, Pattern, Variable, names_in, term_variables
from sigma.piecewise.domains import Reals


class Action(Struct, dict=True):
    """An amount is summed within an instance. Instances then compete for a place, or add up in a signal."""

    rule: Rule
    action: Pattern

    def __post_init__(self) -> None:
        rule, action = self.rule, self.action
        self.predicate = rule.model.predicates[action.predicate]
        self.noisy = is_noisy(action.expression)
        self.to_signal = self.predicate.kind == "signal"
        self.is_degree = self.predicate.kind == "fact" or (action.negated and not self.to_signal)
        self.real_positions = [
            p for p, argument in enumerate(self.predicate.arguments) if isinstance(argument.domain, Reals)
        ]

    @cached_property
    def variables(self) -> list[str]:
        """Those that must be bound. Another action's matter only to a sum over instances, or to noise."""
        rule = self.rule
        used = pattern_variables(*rule.conditions, *rule.condacts, self.action)
        used += names_in("variable", self.action.expression, *rule.where) + list(rule.function_variables)
        return sorted({*used, *(rule.universal if self.to_signal or self.noisy else ())})

    @cached_property
    def merged(self) -> list[str]:
        """The variables that a place does not tell, so that several of their bindings may write to it."""
        pinned = {term.name for term in self.action.terms if isinstance(term, Variable)}
        return [name for name in self.variables if name not in pinned and not is_single(self.rule.variables[name])]

    @cached_property
    def sums(self) -> bool:
        """Whether one instance may write to one place more than once."""
        terms = [term for pattern in (self.action, *self.rule.condacts) for term in pattern.terms]
        pushed = self.real_positions and not self.is_degree
        split = any(isinstance(term, Affine) and not self.rule.is_whole(term) for term in terms)
        real_condacts = any(map(self.rule.has_reals, self.rule.condacts))
        return bool(pushed or split or real_condacts or self.rule.unique.intersection(self.merged))

    @cached_property
    def sums_unique(self) -> bool:
        """Whether an amount is a sum over the values of a unique variable."""
        return not self.rule.maximises and bool(self.rule.unique.intersection(self.merged))

    @cached_property
    def rivals(self) -> list[str]:
        """The variables that tell apart the instances which compete for one place."""
        summed = self.rule.unique
        if self.rule.maximises and self.real_positions:
            summed = summed.intersection(n for p in self.real_positions for n in term_variables(self.action.terms[p]))
        return [name for name in self.merged if name not in summed]

    @cached_property
    def is_product(self) -> bool:
        """Whether the amount is only a product of degrees and probabilities, and so lies in (0, 1]."""
        rule = self.rule
        signals = any(rule.kind(c) == "signal" and not c.named for c in rule.conditions)
        densities = any(map(rule.has_reals, (*rule.conditions, *rule.condacts, self.action)))
        return not (self.action.expression or rule.use or rule.filters(self.action) or signals or densities)

    @cached_property
    def aggregates(self) -> tuple[bool, bool]:
        """Whether amounts must be summed, and then maximised, before they are merged with those of other actions."""
        if self.to_signal:
            return False, False
        sums = self.sums and not (self.rule.maximises and not self.real_positions)
        maximises = bool(self.rivals) or (self.sums and not sums)
        added = not (self.action.negated or self.is_degree)
        return sums and (maximises or not added), maximises and (added or self.action.negated)

    @cached_property
    def droppable(self) -> tuple[set[str], bool]:
        """The variables that the join may aggregate away early, and whether by a sum rather than a maximum."""
        rule, action = self.rule, self.action
        kept = {*pattern_variables(action), *names_in("variable", action.expression), *rule.function_variables}
        kept.update(name for name, _ in rule.filters(action))
        idle = set() if self.noisy else set(self.variables) - kept
        if self.to_signal or (self.sums and not rule.maximises):
            return (idle if self.to_signal else idle & rule.unique) if not rule.takes_extreme else set(), True
        return (idle if self.is_degree or self.is_product else set()), False
