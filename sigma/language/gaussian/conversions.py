"""Conditions that read a Gaussian into anything else. Each reads a hidden distribution that it is converted to.

Where quadrature is exact, that is over weighted points: its value 0 has the mass outside the condition's regions, and
a hidden signal gives each variable's value at each of the others. For any other use of one real, it is a density on a
grid. For that of two, it is over the mixture's components, and they are lines in two standard normals on grids.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from sigma.language.checking.expressions import as_affine, evaluate, substituted
from sigma.language.checking.scope import Scope
from sigma.language.diagnostics import Fault
from sigma.language.gaussian.filters import indicator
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
    Term,
    Variable,
    names_in,
    parts,
    term_variables,
)
from sigma.language.parsing import syntax
from sigma.piecewise.domains import EVERYTHING, Domain, Integers, Reals, Region, bounded
from sigma.piecewise.gaussian import CUTS_AT_CROSSING, STANDARD_REACH, most_points, spans_of

_SCALES = np.logspace(-12, 12, 2401)
# The quadrature is exact to 1e-9 for polynomials up to this degree.
_EXACT_DEGREE = 4


def _degree(expression: Expression, name: str) -> float:
    """On each piece between cuts. Only a filter's expression has a comparison."""
    if isinstance(expression, Call) and expression.operator == ">=":
        return 0
    if not isinstance(expression, Call):
        return float(name in names_in("any", expression))
    degrees, last = [_degree(operand, name) for operand in expression.operands], expression.operands[-1:]
    if expression.operator in ("+", "-", "neg") or not any(degrees) or (expression.operator == "/" and not degrees[1]):
        return max(degrees, default=0)
    if expression.operator == "^" and isinstance(last[0], Number) and last[0].value in range(_EXACT_DEGREE + 1):
        return degrees[0] * last[0].value
    return sum(degrees) if expression.operator == "*" else math.inf


def _roots_of_lines(expression: Expression, name: str) -> list[float]:
    lines = (as_affine(part) for part in parts(expression) if set(names_in("any", part)) == {name})
    return [-line.get("", 0.0) / line[name] for line in lines if line and line.get(name)]


def _thresholds(difference: Expression, name: str) -> list[float]:
    """Where the difference of a test's sides changes sign, found by bisection between probes at every scale."""

    def side(x: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            return np.broadcast_to(evaluate(difference, {name: x}) > 0, x.shape)

    centres = [0.0, *_roots_of_lines(difference, name)]
    probes = np.unique(np.add.outer(centres, [*-_SCALES, 0.0, *_SCALES]))
    changes = np.flatnonzero(np.diff(side(probes)))
    low, high = probes[changes], probes[changes + 1]
    for _ in range(64):
        middle = (low + high) / 2
        low, high = np.where(side(middle) == side(low), [middle, high], [low, middle])
    return high.tolist()


def _line(intercept: str, slopes: Mapping[str, str]) -> Expression:
    """A named value, plus others that each multiply a variable."""
    total: Expression = Name(intercept, "value")
    for slope, variable in slopes.items():
        total = Call("+", (total, Call("*", (Name(slope, "value"), Name(variable, "variable")))))
    return total


class Converter:
    """Rewrites one conditional, and gathers the `hidden` predicates that it then reads."""

    def __init__(self, node: syntax.Conditional, conditional: Conditional, scope: Scope, room: int) -> None:
        self.node, self.conditional, self.scope, self.room = node, conditional, scope, room
        self.hidden: list[Predicate] = []
        self.expressions = [action.expression for action in conditional.actions if action.expression]
        self.variables: dict[str, Domain] = {}
        self.tests: list[Call] = []
        self.meanings: dict[str, Expression] = {}
        patterns = (*conditional.conditions, *conditional.condacts, *conditional.actions)
        self.uses = [name for pattern in patterns for term in pattern.terms for name in term_variables(term)]
        self.uses += conditional.use.variables if conditional.use else ()

    def convert(self) -> Conditional:
        old = self.conditional
        conditions = [
            new
            for node, pattern in zip(self.node.conditions, old.conditions, strict=True)
            for new in (
                self._read(pattern, node.at) if self.scope.predicates[pattern.predicate].gaussian else [pattern]
            )
        ]
        values = self.meanings
        return replace(
            old,
            variables={name: bounded(d) for name, d in old.variables.items() if name not in values} | self.variables,
            unique=old.unique.difference(values).union(self.variables),
            conditions=tuple(conditions),
            actions=tuple(
                replace(a, expression=a.expression and substituted(a.expression, values)) for a in old.actions
            ),
            where=(
                *(Call(t.operator, tuple(substituted(o, values) for o in t.operands)) for t in old.where),
                *self.tests,
            ),
        )

    def _read(self, pattern: Pattern, at: int) -> list[Pattern]:
        arguments = self.scope.predicates[pattern.predicate].arguments
        reals = [(a, term) for a, term in zip(arguments, pattern.terms, strict=True) if a.unique]
        used = {k: term for k, (_, term) in enumerate(reals) if term != EVERYTHING} or {0: EVERYTHING}
        rows = {a: term for a, term in zip(arguments, pattern.terms, strict=True) if not a.unique}
        self._check(pattern, rows, list(used.values()), at)
        (k, term), *others = used.items()
        rough = self._is_rough([name for each in used.values() for name in term_variables(each)])
        if others and rough:
            return self._standardised(pattern, rows, used)
        if others or (self._suits_points(term) and not rough):
            return self._at_points(pattern, rows, dict(sorted(used.items(), key=lambda p: isinstance(p[1], Variable))))
        # A row of which nothing is known would be level on its grid, so its mass is read as well.
        known = self._at_points(pattern, rows, {k: EVERYTHING})
        density = self._hide(rows, bounded(reals[k][0].domain), Conversion(pattern.predicate, (k,), (EVERYTHING,)))
        return [*known, replace(pattern, predicate=density.name, terms=(*rows.values(), term))]

    def _title(self, source: str) -> str:
        return f"{self.conditional.name}*{source}*{len(self.hidden) + 1}"

    def _hide(self, rows: Collection[Argument], domain: Domain, conversion: Conversion) -> Predicate:
        last = f"{max((row.name for row in rows), default='a')} point"  # since memory is in the order of the names
        arguments, title = (*rows, Argument(last, domain, True)), self._title(conversion.source)
        hidden = Predicate(title, arguments, "distribution", hidden=True, conversion=conversion)
        places = (*rows, Argument(last, domain))
        self.hidden += [hidden, *(Predicate(s, places, "signal", hidden=True) for s in conversion.signals if s)]
        return hidden

    def _at_points(self, pattern: Pattern, rows: Mapping[Argument, Term], used: Mapping[int, Term]) -> list[Pattern]:
        names = [term.name if isinstance(term, Variable) else "" for term in used.values()]
        regions = tuple(term if isinstance(term, Region) else EVERYTHING for term in used.values())
        cuts, title = [self._cuts(name) if name else () for name in names], self._title(pattern.predicate)
        if len(cuts) == 2:  # room to cut the second wherever the first crosses a cut of its own
            edges = [*cuts[0], *filter(math.isfinite, sum(spans_of(regions[0]), ()))]
            cuts[1] += (math.inf,) * CUTS_AT_CROSSING * len(edges)
        signals = tuple(name and f"{title}*{name}" for name in names)
        count = math.prod(most_points(len(c)) for name, c in zip(names, cuts, strict=True) if name)
        conversion = Conversion(pattern.predicate, tuple(used), regions, tuple(cuts), signals)
        if not any(names):
            self._hide(rows, Integers(f"{title}*point", 0, 1), conversion)
            return [replace(pattern, predicate=title, terms=(*rows.values(), Region((1,))))]
        self.meanings |= {name: Name(name, "value") for name in names if name}
        return self._each_column(pattern, rows, conversion, count, names)

    def _each_column(
        self, pattern: Pattern, rows: Mapping[Argument, Term], conversion: Conversion, count: int, names: Sequence[str]
    ) -> list[Pattern]:
        """Sum over so many columns for each component, with a name for the value of each signal."""
        points = Integers(f"{self._title(pattern.predicate)}*point", 0, count * self.room)
        self.variables[points.name] = points
        self.tests.append(Call(">", (Name(points.name, "variable"), Number(0.0))))
        hidden = self._hide(rows, points, conversion)
        read = replace(pattern, predicate=hidden.name, terms=(*rows.values(), Variable(points.name)))
        return [
            read,
            *(replace(read, predicate=s, named=n) for s, n in zip(conversion.signals, names, strict=True) if n),
        ]

    def _standardised(self, pattern: Pattern, rows: Mapping[Argument, Term], used: Mapping[int, Term]) -> list[Pattern]:
        """The second argument is a line in one standard normal, and the first in that and another."""
        title, source = self._title(pattern.predicate), pattern.predicate
        names = tuple(f"{title}*{part}" for part in ("first mean", "lean", "first spread", "mean", "spread"))
        regions = tuple(term if isinstance(term, Region) else EVERYTHING for term in used.values())
        conditions = self._each_column(
            pattern, rows, Conversion(source, tuple(used), regions, ((), ()), names, True), 1, names
        )
        outer, inner = f"{title}*u", f"{title}*w"
        for name, argument in zip((outer, inner), reversed([*used]), strict=True):
            self.variables[name] = domain = Reals(name, -STANDARD_REACH, STANDARD_REACH)
            standard = self._hide(rows, domain, Conversion(source, (argument,), (EVERYTHING,), standardised=True))
            conditions.append(replace(pattern, predicate=standard.name, terms=(*rows.values(), Variable(name))))
        lines = [_line(names[0], {names[1]: outer, names[2]: inner}), _line(names[3], {names[4]: outer})]
        for term, line in zip(used.values(), lines, strict=True):
            if isinstance(term, Region) and len(term.spans) == 1 and not term.labels:  # whose edges are quickly found
                self.tests += [
                    Call(test, (line, Number(end))) for test, end in zip((">=", "<"), term.spans[0], strict=True)
                ]
            elif isinstance(term, Region):
                self.tests.append(Call(">", (indicator(line, term), Number(0.0))))
            self.meanings |= dict.fromkeys(term_variables(term), line)
        return conditions

    def _tests(self, name: str) -> list[Call]:
        return [test for test in self.conditional.where if name in names_in("any", test)]

    def _is_rough(self, names: Iterable[str]) -> bool:
        return any(_degree(expression, name) > _EXACT_DEGREE for name in names for expression in self.expressions)

    def _suits_points(self, term: Term) -> bool:
        """Whether a term is a region, or a variable that only expressions have, and tests against constants."""
        if not isinstance(term, Variable):
            return isinstance(term, Region)
        tested = [part for test in self._tests(term.name) for part in parts(test)]
        others = [p for p in tested if isinstance(p, Name) and p.kind != "parameter" and p.name != term.name]
        noises = [part for part in tested if isinstance(part, Call) and not part.operands]
        return not (term.filter or others or noises or self.conditional.maximises) and self.uses.count(term.name) == 1

    def _check(self, pattern: Pattern, rows: Mapping[Argument, Term], used: list[Term], at: int) -> None:
        lead = f"{self.conditional.name} reads the Gaussian {pattern.predicate}"
        if len(used) > 2:
            raise Fault(at, f"{lead}, and can use two of its real arguments at most", "write * for the others")
        if len(used) == 2 and not all(map(self._suits_points, used)):
            message = f"{lead} with two arguments, so each must be a region, or a variable that only expressions"
            fix = "write what matters, such as their difference, to another predicate, and read that"
            raise Fault(at, f"{message} and tests against numbers have", fix)
        if all(isinstance(term, Region) for term in used):
            return
        if pattern.negated or pattern.named:
            raise Fault(at, f"{lead} with a variable, so it cannot negate it or name its value")
        for argument in (argument for argument, term in rows.items() if not names_one_row(argument, term)):
            raise Fault(at, f"{lead} with a variable, so its {argument.name} must name one row", "use a variable")

    def _cuts(self, name: str) -> tuple[float, ...]:
        """The thresholds of the tests on a variable, and the edges of its filter."""
        numbers: dict[str, Expression] = {name: Number(value) for name, value in self.scope.parameters.items()}
        tests, cuts = self._tests(name), []
        self.scope.consumed.update(used for used in names_in("any", *tests) if used in numbers)
        tests += [p for e in self.expressions for p in parts(e) if isinstance(p, Call) and p.operator == ">="]
        for test in (test for test in tests if name in names_in("any", test)):
            cuts += _thresholds(substituted(Call("-", test.operands), numbers), name)
        return tuple(sorted(set(cuts)))
