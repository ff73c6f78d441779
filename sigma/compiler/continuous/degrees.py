"""How many nodes a piece needs: bounds on the degrees of the polynomials that real variables can come to hold."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sigma.compiler.storage.functions import (
    follows_formula,
    learns_a_density,
    learns_a_mixture,
    order_along,
    slopes_along,
)
from sigma.graph.rules import Rule, is_noisy, pattern_variables
from sigma.language.checking.expressions import degree_of
from sigma.language.model import (
    Call,
    Expression,
    Function,
    Model,
    Number,
    Pattern,
    Table,
    Variable,
    names_in,
    term_variables,
)
from sigma.piecewise import Reals
from sigma.vm.continuous.coarsening import STORED_PIECES
from sigma.vm.continuous.grids import MAX_ORDER, ROUGH_PIECES, ROUGH_WITHOUT_SLIVERS

# What is no polynomial of a degree that a piece can hold is SMOOTH; what may jump or peak within a piece is ROUGH.
SMOOTH, ROUGH = 100.0, math.inf
SMOOTH_ORDER = 4
SMOOTH_PIECES = 32
# A product of more sloping factors than this may have a narrow peak.
MOST_SMOOTH_FACTORS = 256
# About what the rows of a learned density add to a grid, and what any other function that learns does.
DENSITY_PIECES, LEARNED_PIECES = 256, 32


def may_be_negative(expression: Expression | None) -> bool:
    if isinstance(expression, Call):
        if expression.operator in ("+", "*", "/"):
            return any(map(may_be_negative, expression.operands))
        squared = expression.operator == "^" and expression.operands[1] == Number(2.0)
        return not (squared or expression.operator in ("exp", "abs", "sqrt", "relu", "sigmoid"))
    return not (isinstance(expression, Number) and expression.value >= 0)


def _degree_along(function: Function, axis: int) -> float:
    return SMOOTH if follows_formula(function) or learns_a_mixture(function) else order_along(function, axis) - 1


def _bounded(degree: float) -> float:
    return degree if degree < MAX_ORDER or degree == ROUGH else SMOOTH


def pieces_for(degree: float) -> int:
    return ROUGH_PIECES if degree == ROUGH else SMOOTH_PIECES if degree >= MAX_ORDER else 0


def without_slivers(pieces: int) -> int:
    """Slivers find a maximum at the end of a piece, which a mass has no use for."""
    return ROUGH_WITHOUT_SLIVERS if pieces == ROUGH_PIECES else pieces


class Degrees:
    """`stored` is the degree of each predicate's content, and `working` that of what is written to it."""

    def __init__(self, model: Model, rules: Sequence[Rule]) -> None:
        self.model = model
        self.stored = {
            name: 0.0
            for name, predicate in model.predicates.items()
            if any(isinstance(argument.domain, Reals) for argument in predicate.arguments) and not predicate.gaussian
        }
        self.working = dict(self.stored)
        self._rules = [
            rule
            for rule in rules
            if rule.has_real_variables or any(map(rule.has_reals, rule.actions + rule.conditions))
        ]
        self._summed = {
            pattern.predicate
            for rule in self._rules
            for pattern in rule.actions + rule.condacts
            if any(len(rule.reals_in(term)) > 1 for term in pattern.terms) and pattern.predicate in self.stored
        }
        while self._raise():
            pass
        self.order = self._order()

    def _raise(self) -> bool:
        """One pass toward the fixed point. Tells whether any degree rose."""
        before = dict(self.working), dict(self.stored)
        for name in self.stored:
            predicate = self.model.predicates[name]
            self.working[name] = self._written(name)
            held = max(self.working[name], self.working.get(f"{name}*Next", 0))
            if held and predicate.select in ("best", "sample", "boltzmann"):
                self.working[f"{name}*Next" if f"{name}*Next" in self.working else name] = ROUGH
            self.stored[name] = 0 if predicate.select else min(held, SMOOTH)
        return before != (self.working, self.stored)

    def _written(self, name: str) -> float:
        """Positive actions add, and negations and condacts multiply."""
        predicate = self.model.predicates[name]
        added = self.stored[name] if predicate.closed else self.stored.get(predicate.twin_of or "", 0)
        multiplied = SMOOTH if predicate.conversion else 0.0
        for rule in self._rules:
            for action in (action for action in rule.actions if action.predicate == name):
                degree = self._of_action(rule, action)
                added, multiplied = (added, multiplied + degree) if action.negated else (max(added, degree), multiplied)
            multiplied += sum(self._of_condact(rule, condact) for condact in rule.condacts if condact.predicate == name)
        return max(self.working[name], _bounded(added + multiplied))

    def _of_action(self, rule: Rule, action: Pattern) -> float:
        if rule.teaches_only(action):  # its grid was made before what it writes was known
            return SMOOTH
        degree = self._along(rule, action, action)
        return ROUGH if degree and self._may_kink(rule, action) else degree

    def _may_kink(self, rule: Rule, action: Pattern) -> bool:
        """Whether what an action writes meets a maximum, or a bound, which may take over within a piece."""
        predicate = self.model.predicates[action.predicate]
        told = {term.name for term in action.terms if isinstance(term, Variable)}
        told.update(names[-1] for term in action.terms if (names := rule.reals_in(term)))
        if rule.maximises or set(rule.universal) - told:
            return True
        if predicate.kind == "fact" and not action.negated:
            writers = [a for other in self._rules for a in other.actions if a.predicate == predicate.name]
            if predicate.closed or sum(not writer.negated for writer in writers) > 1:
                return True
        return (predicate.kind == "fact" or action.negated) and not self._is_a_degree(rule, action)

    def _is_a_degree(self, rule: Rule, action: Pattern) -> bool:
        """Whether what an action writes is sure to lie in [0, 1]."""
        tables: list[Table] = [table for _, table in rule.filters(action)]
        functions = [self.model.functions[rule.use.function]] if rule.use else []
        densities = [p for p in rule.conditions + rule.condacts if rule.kind(p) != "fact" and rule.has_reals(p)]
        unsure = action.expression or densities or any(f.learning or f.random for f in functions)
        unsure = unsure or any(rule.kind(condition) == "signal" for condition in rule.conditions)
        tables += [function.table for function in functions]
        return not unsure and all(table.values.min() >= -1e-12 and table.values.max() <= 1 + 1e-12 for table in tables)

    def _of_condact(self, rule: Rule, condact: Pattern) -> float:
        apart = set(rule.universal) - set(pattern_variables(condact))
        repeats = math.prod(getattr(rule.variables[variable], "size", MAX_ORDER) for variable in apart)
        degree = self._along(rule, condact, None)
        return ROUGH if degree and (rule.maximises or repeats > MOST_SMOOTH_FACTORS) else repeats * degree

    def _along(self, rule: Rule, pattern: Pattern, action: Pattern | None) -> float:
        """The degree of what a pattern is sent, along its real arguments. Each real added to another raises it by 1."""
        sums = [rule.reals_in(term) for argument, term in rule.arguments(pattern) if isinstance(argument.domain, Reals)]
        names = [name for reals in sums for name in reals]
        each = [sum(self.of_variable(rule, name, action) + 1 for name in reals) - 1 for reals in sums if reals]
        carried = action and not action.negated and rule.kind(action) == "distribution" and rule.unique >= set(names)
        tangled = len(set(names)) < len(names) or (not carried and any(len(reals) > 1 for reals in sums))
        return max([SMOOTH if tangled else 0, *each])

    def of_variable(self, rule: Rule, name: str, action: Pattern | None = None, incoming: bool = False) -> float:
        """The degree in one real variable of the match, times all that an action or learning multiplies it by."""
        named, degree = {name: 1.0}, 0.0
        for pattern in rule.conditions + (rule.condacts if action or incoming else ()):
            for argument, term in rule.arguments(pattern):
                if name in term_variables(term):
                    own = self.stored[pattern.predicate] if isinstance(argument.domain, Reals) else 1
                    own = ROUGH if len(rule.reals_in(term)) > 1 else own
                    if pattern.named:
                        named[pattern.named] = own
                    else:
                        degree += own
        for test in rule.where:
            linear = max(degree_of(side, named) for side in test.operands) <= 1
            if not linear or any(named.get(value) for value in names_in("value", test)):
                return ROUGH
        if rule.use and name in rule.use.variables:
            degree += _degree_along(self.model.functions[rule.use.function], rule.use.variables.index(name))
        filters = [table for other, table in rule.filters(*filter(None, [action])) if other == name]
        degree += sum(SMOOTH if table.formula else slopes_along(table, 0) for table in filters)
        if action:
            discrete = [term for argument, term in rule.arguments(action) if not isinstance(argument.domain, Reals)]
            degree += degree_of(action.expression, named) + sum(name in term_variables(term) for term in discrete)
        told = name in rule.unique or name in pattern_variables(*filter(None, [action]))
        return ROUGH if degree and (rule.maximises or not told) else _bounded(degree)

    def is_curved(self, name: str) -> bool:
        """Whether a predicate is a density that is no polynomial, or the twin of one."""
        predicate = self.model.predicates[self.model.predicates[name].twin_of or name]
        return predicate.kind == "distribution" and self.stored.get(predicate.name, 0) >= MAX_ORDER

    def is_summed(self, name: str) -> bool:
        return name in self._summed

    def is_refined(self, name: str) -> bool:
        """Whether a predicate's grids are checked against its values. Noise is drawn anew on any new grid."""
        actions = [action for rule in self._rules for action in rule.actions if action.predicate == name]
        rough = self.working.get(name, 0) >= MAX_ORDER or name in self._summed
        return rough and not any(is_noisy(action.expression) for action in actions)

    def _all(self) -> list[float]:
        """Every degree that a grid must hold."""
        variables = [
            self.of_variable(rule, name, action, incoming=True)
            for rule in self._rules
            for name in filter(rule.is_real, rule.variables)
            for action in (*rule.actions, *([None] if rule.condacts or not rule.actions else []))
        ]
        return [*self.stored.values(), *self.working.values(), *variables]

    def _order(self) -> int:
        least = SMOOTH_ORDER if self._summed else 2  # a large sum is refined, which takes that many
        order = max([least, *(SMOOTH_ORDER if degree >= MAX_ORDER else int(degree) + 1 for degree in self._all())])
        return order + order % 2 * bool(self._summed)  # or a middle node might lie at the sum of two exact points

    def likely_nodes(self, grown: bool) -> int:
        """A guess at the room that a grid needs; 0 if there are no reals.

        Room for what densities will learn is left out until a grid has `grown` past what the model's own cuts need.
        """
        if not self.stored and not self._rules:
            return 0
        pieces = max([8, *(pieces_for(degree) * 3 // 2 for degree in self._all())])
        for function in self.model.functions.values():
            learned = DENSITY_PIECES * grown if learns_a_density(function) else LEARNED_PIECES * bool(function.learning)
            table = function.table if function.learning else function.table.formula or function.table
            pieces = max([pieces, *(len(cuts) + learned + 8 for cuts in table.cuts if cuts)])
        if any(self.stored[name] >= MAX_ORDER and self.model.predicates[name].closed for name in self.stored):
            pieces = max(pieces, STORED_PIECES + 4)
        return pieces * self.order
