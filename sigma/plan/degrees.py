"""How many nodes a piece needs: bounds on the degrees of the polynomials that real variables can come to hold."""

from __future__ import annotations

import math
from collections.abc import Sequence

from sigma.graph.rules import Rule, names_in, pattern_variables, term_variables
from sigma.kernels.grids import MAX_ORDER
from sigma.kernels.projection import STORED_PIECES
from sigma.language.model import Call, Expression, Model, Name, Number, Pattern, Term, Variable
from sigma.piecewise import Reals
from sigma.plan.functions import LEARNED_PIECES, learns_a_density, order_along, slopes_along

# What is no polynomial of a degree that a piece can hold is SMOOTH; what may jump or peak within a piece is ROUGH.
SMOOTH, ROUGH = 100.0, math.inf
SMOOTH_ORDER = 4
SMOOTH_PIECES, ROUGH_PIECES = 32, 256
# The pieces of all but the last of several reals that are summed, and of the last.
OUTER_PIECES, INNER_PIECES = 128, 16


def degree_of(expression: Expression | None, degrees: dict[str, float]) -> float:
    """An expression's degree, given those of the names in it."""
    if not isinstance(expression, Call):
        return degrees.get(expression.name, 0) if isinstance(expression, Name) else 0
    operands = [degree_of(operand, degrees) for operand in expression.operands]
    operator, last = expression.operator, expression.operands[-1] if operands else None
    if not any(operands) or operator in ("+", "-", "neg") or (operator == "/" and not operands[1]):
        return max(operands, default=0)
    if operator == "*":
        return sum(operands)
    if operator == "^" and isinstance(last, Number) and last.value > 0 and last.value == int(last.value):
        return operands[0] * last.value
    return ROUGH if operator == "sign" else SMOOTH


def _bounded(degree: float) -> float:
    return degree if degree < MAX_ORDER or degree == ROUGH else SMOOTH


def pieces_for(degree: float) -> int:
    return ROUGH_PIECES if degree == ROUGH else SMOOTH_PIECES if degree >= MAX_ORDER else 0


class Degrees:
    """`stored` is the degree of each predicate's content, and `working` that of what is written to it."""

    def __init__(self, model: Model, rules: Sequence[Rule]) -> None:
        self.model = model
        self.stored = {
            name: 0.0
            for name, predicate in model.predicates.items()
            if any(isinstance(argument.domain, Reals) for argument in predicate.arguments)
        }
        self.working = dict(self.stored)
        self._rules = [
            rule
            for rule in rules
            if any(map(rule.is_real, rule.variables)) or any(map(rule.has_reals, rule.actions + rule.conditions))
        ]
        while self._raise():
            pass
        self.order = self._order()

    def _raise(self) -> bool:
        before = dict(self.working), dict(self.stored)
        for name in self.stored:
            predicate = self.model.predicates[name]
            self.working[name] = self._written(name)
            held = max(self.working[name], self.working.get(f"{name}*Next", 0))
            if predicate.select in ("best", "sample", "boltzmann"):
                self.working[f"{name}*Next" if f"{name}*Next" in self.working else name] = ROUGH
            self.stored[name] = 0 if predicate.select else min(held, SMOOTH)
        return before != (self.working, self.stored)

    def _written(self, name: str) -> float:
        predicate = self.model.predicates[name]
        added = self.stored[name] if predicate.closed else self.stored.get(predicate.twin_of or "", 0)
        multiplied = 0.0
        for rule in self._rules:
            for action in rule.actions:
                if action.predicate == name:
                    degree = self._along(rule, action, action)
                    contested = set(rule.universal) - {t.name for t in action.terms if isinstance(t, Variable)}
                    if (
                        rule.teaches_only(action)
                        or degree
                        and (contested or action.negated or predicate.kind == "fact" or rule.maximises)
                    ):
                        degree = max(degree, SMOOTH)
                    added, multiplied = (
                        (added, multiplied + degree) if action.negated else (max(added, degree), multiplied)
                    )
            for condact in rule.condacts:
                if condact.predicate == name:
                    apart = set(rule.universal) - set(pattern_variables(condact))
                    repeats = math.prod(getattr(rule.variables[variable], "size", MAX_ORDER) for variable in apart)
                    multiplied += ROUGH if rule.maximises else repeats * self._along(rule, condact, None)
        return max(self.working[name], _bounded(added + multiplied))

    def _along(self, rule: Rule, pattern: Pattern, action: Pattern | None) -> float:
        """The degree of what a pattern is sent, along its real arguments."""
        degree = 0.0
        for argument, term in rule.arguments(pattern):
            reals = [name for name in term_variables(term) if rule.is_real(name)]
            if isinstance(argument.domain, Reals) and reals:
                each = [self.of_variable(rule, name, action) for name in reals]
                degree = max(degree, *each, 0 if len(reals) == 1 else 1 if action else SMOOTH)
        return degree

    def of_variable(self, rule: Rule, name: str, action: Pattern | None = None, incoming: bool = False) -> float:
        """The degree in one real variable of the match, times all that an action or a lesson multiplies it by."""
        named, degree = {name: 1.0}, 0.0
        for pattern in rule.conditions + (rule.condacts if action or incoming else ()):
            for argument, term in rule.arguments(pattern):
                if name in term_variables(term):
                    own = self.stored[pattern.predicate] if isinstance(argument.domain, Reals) else 1
                    own = max(own, SMOOTH) if self._several(rule, term) else own
                    if pattern.named:
                        named[pattern.named] = own
                    else:
                        degree += own
        for test in rule.where:
            linear = max(degree_of(side, named) for side in test.operands) <= 1
            if not linear or any(named.get(value) for value in names_in("value", test)):
                return ROUGH
        if rule.use and name in rule.use.variables:
            degree += order_along(self.model.functions[rule.use.function], rule.use.variables.index(name)) - 1
        degree += sum(slopes_along(table, 0) for other, table in rule.filters(*filter(None, [action])) if other == name)
        if action:
            degree += degree_of(action.expression, named)
            degree += sum(
                name in term_variables(t) for a, t in rule.arguments(action) if not isinstance(a.domain, Reals)
            )
        maximised = (
            name not in rule.unique and name not in pattern_variables(*filter(None, [action]))
        ) or rule.maximises
        return ROUGH if degree and maximised else _bounded(degree)

    @staticmethod
    def _several(rule: Rule, term: Term) -> bool:
        return sum(map(rule.is_real, term_variables(term))) > 1

    def _all(self) -> list[float]:
        variables = [
            self.of_variable(rule, name, action, incoming=True)
            for rule in self._rules
            for name in filter(rule.is_real, rule.variables)
            for action in (None, *rule.actions)
        ]
        return [*self.stored.values(), *self.working.values(), *variables]

    def _order(self) -> int:
        return max([2, *(SMOOTH_ORDER if degree >= MAX_ORDER else int(degree) + 1 for degree in self._all())])

    def likely_nodes(self) -> int:
        """A first guess at the room that a grid needs; 0 if there are no reals."""
        if not self.stored and not self._rules:
            return 0
        pieces = max([8, *(2 * pieces_for(degree) for degree in self._all())])
        for function in self.model.functions.values():
            learned = 0 if function.learning is None else 256 if learns_a_density(function) else LEARNED_PIECES
            pieces = max([pieces, *(len(cuts) + learned + 8 for cuts in function.table.cuts if cuts)])
        if any(self.stored[name] >= MAX_ORDER and self.model.predicates[name].closed for name in self.stored):
            pieces = max(pieces, STORED_PIECES + 16)
        return pieces * self.order
