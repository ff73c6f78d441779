"""Conditions that read a Gaussian into anything else. Each reads a hidden distribution that it is converted to.

The distribution's value 0 has the mass outside the condition's regions. The other values are weighted points, and a
hidden signal gives each variable's value at each of them, so tests and expressions work as they do for any sum.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from sigma.language.checking.expressions import as_affine, evaluate, names_in
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault
from sigma.language.gaussian.rules import names_one_row
from sigma.language.model import (
    Argument,
    Call,
    Conditional,
    Conversion,
    Expression,
    Name,
    Number,
    Pattern,
    Predicate,
    Variable,
    parts,
    term_variables,
)
from sigma.language.parsing import syntax
from sigma.piecewise.domains import Integers, Region
from sigma.piecewise.gaussian import PIECES, POINTS_IN_PIECE

_SCALES = np.logspace(-12, 12, 2401)
# The quadrature is exact to 1e-9 for polynomials up to this degree.
_EXACT_DEGREE = 4


def _replaced(expression: Expression, meanings: Mapping[str, Expression]) -> Expression:
    if isinstance(expression, Call):
        return Call(expression.operator, tuple(_replaced(operand, meanings) for operand in expression.operands))
    return meanings.get(expression.name, expression) if isinstance(expression, Name) else expression


def _degree(expression: Expression, name: str) -> float:
    """On each piece between cuts. Only a filter's expression has a comparison."""
    if isinstance(expression, Call) and expression.operator == ">=":
        return 0
    if not isinstance(expression, Call):
        return float(name in names_in(expression))
    degrees, last = [_degree(operand, name) for operand in expression.operands], expression.operands[-1:]
    if expression.operator in ("+", "-", "neg") or not any(degrees) or (expression.operator == "/" and not degrees[1]):
        return max(degrees, default=0)
    if expression.operator == "^" and isinstance(last[0], Number) and last[0].value in range(_EXACT_DEGREE + 1):
        return degrees[0] * last[0].value
    return sum(degrees) if expression.operator == "*" else math.inf


def _roots_of_lines(expression: Expression, name: str) -> list[float]:
    lines = (as_affine(part) for part in parts(expression) if set(names_in(part)) == {name})
    return [-line.get("", 0.0) / line[name] for line in lines if line and line.get(name)]


def _thresholds(test: Call, name: str) -> list[float]:
    """Where a test of one variable changes its answer, found by bisection between probes at every scale."""

    def side(x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(evaluate(Call("-", test.operands), {name: x}) > 0, x.shape)

    centres = [0.0, *_roots_of_lines(Call("-", test.operands), name)]
    probes = np.unique(np.add.outer(centres, [*-_SCALES, 0.0, *_SCALES]))
    changes = np.flatnonzero(np.diff(side(probes)))
    low, high = probes[changes], probes[changes + 1]
    for _ in range(64):
        middle = (low + high) / 2
        low, high = np.where(side(middle) == side(low), [middle, high], [low, middle])
    return high.tolist()


class Converter:
    """Rewrites one conditional, and gathers the `hidden` predicates that it then reads."""

    def __init__(self, node: syntax.Conditional, conditional: Conditional, scope: Scope, room: int) -> None:
        self.node, self.conditional, self.scope, self.room = node, conditional, scope, room
        self.hidden: list[Predicate] = []
        self.expressions = [action.expression for action in conditional.actions if action.expression]
        self.points: dict[str, Integers] = {}
        self.converted: list[str] = []

    def convert(self) -> Conditional:
        old = self.conditional
        conditions = [
            new
            for node, pattern in zip(self.node.conditions, old.conditions, strict=True)
            for new in (
                self._read(pattern, node.at) if self.scope.predicates[pattern.predicate].gaussian else [pattern]
            )
        ]
        values: dict[str, Expression] = {name: Name(name, "value") for name in self.converted}
        inside = [Call(">", (Name(point, "variable"), Number(0.0))) for point in self.points]
        return replace(
            old,
            variables={name: domain for name, domain in old.variables.items() if name not in values} | self.points,
            unique=old.unique.difference(values).union(self.points),
            conditions=tuple(conditions),
            actions=tuple(replace(a, expression=a.expression and _replaced(a.expression, values)) for a in old.actions),
            where=(*(Call(t.operator, tuple(_replaced(o, values) for o in t.operands)) for t in old.where), *inside),
        )

    def _read(self, pattern: Pattern, at: int) -> list[Pattern]:
        pairs = list(zip(self.scope.predicates[pattern.predicate].arguments, pattern.terms, strict=True))
        reals = [term for argument, term in pairs if argument.unique]
        used = [k for k, term in enumerate(reals) if not (isinstance(term, Region) and term.everything)] or [0]
        used.sort(key=lambda k: isinstance(reals[k], Variable))
        names = [term.name if isinstance(term := reals[k], Variable) else "" for k in used]
        self._check(pattern, pairs, names, at)
        regions = tuple(term if isinstance(term := reals[k], Region) else Region() for k in used)
        cuts = tuple(self._cuts(name, at) if name else () for name in names)
        title = f"{self.conditional.name}*{pattern.predicate}*{len(self.hidden) + 1}"
        signals = tuple(name and f"{title}*{name}" for name in names)
        rough = any(_degree(e, name) > _EXACT_DEGREE for e in self.expressions for name in names if name)
        conversion = Conversion(pattern.predicate, tuple(used), regions, cuts, signals, rough)
        count = math.prod(POINTS_IN_PIECE * (PIECES + 1 + len(c)) for name, c in zip(names, cuts, strict=True) if name)
        points = Integers(f"{title} point", 0, count * self.room if any(names) else 1)
        rows, terms = [a for a, _ in pairs if not a.unique], [t for a, t in pairs if not a.unique]
        last = f"{max((row.name for row in rows), default='a')} point"  # since memory is in the order of the names
        unique, universal = Argument(last, points, True), Argument(last, points)
        self.hidden.append(Predicate(title, (*rows, unique), "distribution", hidden=True, conversion=conversion))
        self.hidden += [Predicate(signal, (*rows, universal), "signal", hidden=True) for signal in signals if signal]
        if not any(names):
            return [replace(pattern, predicate=title, terms=(*terms, Region((1,))))]
        self.points[point := f"{title} point"] = points
        self.converted += filter(None, names)
        read = replace(pattern, predicate=title, terms=(*terms, Variable(point)))
        return [read, *(replace(read, predicate=s, named=name) for s, name in zip(signals, names, strict=True) if name)]

    def _check(self, pattern: Pattern, pairs: list, names: list[str], at: int) -> None:
        conditional, lead = self.conditional, f"{self.conditional.name} reads the Gaussian {pattern.predicate}"
        patterns = (*conditional.conditions, *conditional.condacts, *conditional.actions)
        uses = [name for each in patterns for term in each.terms for name in term_variables(term)]
        uses += conditional.use.variables if conditional.use else ()
        if len(names) > 2:
            raise Fault(at, f"{lead}, and can use two of its real arguments at most", "write * for the others")
        if any(names) and (pattern.negated or pattern.named or conditional.maximises):
            raise Fault(at, f"{lead} with a variable, so it cannot negate it, name its value or have Summary: max")
        for argument, term in pairs:
            if not argument.unique and any(names) and not names_one_row(argument, term):
                raise Fault(at, f"{lead} with a variable, so its {argument.name} must name one row", "use a variable")
            is_plain = isinstance(term, Variable) and term.filter is None and uses.count(term.name) == 1
            if argument.unique and not (is_plain or isinstance(term, Region)):
                message = f"{lead}, so its {argument.name} must be a region, or a variable that only"
                fix = "an action can also carry it to a predicate of a type declared as real"
                raise Fault(at, f"{message} tests and expressions also have", fix)

    def _cuts(self, name: str, at: int) -> tuple[float, ...]:
        """The thresholds of the tests on a variable, and the places at which an expression may have a corner."""
        numbers: dict[str, Expression] = {name: Number(value) for name, value in self.scope.parameters.items()}
        tests = [test for test in self.conditional.where if name in names_in(test)]
        curved = [e for e in self.expressions if _degree(e, name) > _EXACT_DEGREE]
        curved += [p for e in self.expressions for p in parts(e) if isinstance(p, Call) and p.operator == ">="]
        self.scope.consumed.update(used for each in (*tests, *curved) for used in names_in(each) if used in numbers)
        cuts = [root for each in curved for root in _roots_of_lines(_replaced(each, numbers), name)]
        for test in (_replaced(test, numbers) for test in tests):
            assert isinstance(test, Call)
            if set(names_in(test)) != {name} or any(isinstance(p, Call) and not p.operands for p in parts(test)):
                message = f"{self.conditional.name} can test the Gaussian {name} only against numbers and parameters"
                raise Fault(at, message, "write the difference to another predicate, and test that")
            cuts += _thresholds(test, name)
        return tuple(sorted(set(cuts)))
