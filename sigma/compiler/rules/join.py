"""A join in the making: which variables the loops so far have bound, and the weight of the partial match."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Sequence

from msgspec import Struct

from sigma.compiler.backend.assembler import site
from sigma.compiler.storage.space import Space
from sigma.graph.rules import NOISE, Rule, is_single, lowest
from sigma.ir.linear import Linear, held_in
from sigma.language.model import Affine, Call, Expression, Name, Number, Pattern, Term, Variable, term_variables
from sigma.piecewise import Domain, Region, is_open_ended
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO


class Point(Struct, frozen=True):
    """The registers of a place on a real axis: where it is, whether it is an atom, and its quadrature weight."""

    x: int
    exact: int = ONE
    weight: int = ONE
    node: Linear = Linear()
    integrated: bool = False  # whether the join's weight includes `weight`


def as_affine(term: Variable | Affine) -> Affine:
    return term if isinstance(term, Affine) else Affine(((term.name, 1.0),), 0.0)


class Join:
    """`weight` is never 0 inside the loops. `signals` multiply what is written, but count as matched even at 0."""

    def __init__(self, space: Space, rule: Rule) -> None:
        self.space, self.rule, self.asm, self.extents = space, rule, space.asm, space.extents
        self.indices = {name: Linear() for name, domain in rule.variables.items() if is_single(domain)}
        self.points: dict[str, Point] = {}
        self.values: dict[str, int] = {}
        self.dropped: frozenset[str] = frozenset()  # variables that have been summarised away
        self.may_repeat = False  # whether a binding may come more than once, as only the greatest counts
        self.weight = ONE
        self.signals: list[tuple[Pattern, int]] = []
        self.conditions, self.tests = list(rule.conditions), list(rule.where)  # those still to be joined
        self._results: dict[Expression, int] = {}

    def fork(self, weight: int | None = None) -> Join:
        """A copy for a block whose bindings end with it."""
        twin = copy.copy(self)
        for name in ("indices", "points", "values", "signals", "conditions", "tests", "_results"):
            setattr(twin, name, getattr(self, name).copy())
        twin.weight = self.weight if weight is None else weight
        return twin

    def unbound(self, variables: Iterable[str]) -> list[str]:
        known = self.indices, self.points, self.dropped
        return [name for name in dict.fromkeys(variables) if not any(name in part for part in known)]

    def enumerate(self, variables: Iterable[str]) -> None:
        """Loop over those of the discrete variables that are not bound."""
        for name in self.unbound(variables):
            if not self.rule.is_real(name):
                self.indices[name] = self.extents.each(self.rule.variables[name], self.rule.regions.get(name))

    def bind(self, name: str, index: Linear) -> None:
        """Bind a variable to an index that is known to lie in its type."""
        if name in self.rule.regions:
            self.extents.require(index, self.rule.variables[name], self.rule.regions[name])
        self.indices[name] = index

    def multiply(self, factor: int) -> None:
        if factor != ONE:
            self.weight = self.asm.weigh(factor, self.weight)

    # Terms

    def _whole_index(self, term: Affine, domain: Domain, without: str = "") -> Linear:
        index = Linear(int(term.offset) - lowest(domain))
        for name, coefficient in term.coefficients:
            value = Linear() if name == without else self.indices[name]
            index += (value + lowest(self.rule.variables[name])) * int(coefficient)
        return index

    def value_of(self, term: Variable | Affine, without: str = "", shift: float = 0.0) -> int:
        """A register that holds a term's value, unclamped, less the part that one variable gives."""
        term, asm = as_affine(term), self.asm
        offset, pairs, reals = term.offset + shift, [], []
        for name, coefficient in sorted(term.coefficients):
            if name == without:
                continue
            if name in self.points:
                reals.append(asm.calculate("*", self.points[name].x, asm.constant(coefficient)))
                continue
            index = self.indices[name] + lowest(self.rule.variables[name])
            offset += coefficient * index.offset
            pairs += [word for register, k in index.terms for word in (asm.constant(coefficient * k), register)]
        value = asm.result(op.affine, asm.constant(offset), len(pairs) // 2, *pairs) if pairs else asm.constant(offset)
        for part in reals:
            value = part if value == ZERO else asm.calculate("+", value, part)
        return value

    def locate(self, term: Term, domain: Domain, hold: bool = False) -> Linear:
        """The index of a bound term in a discrete type. A region is looped over, and so are a fraction's neighbours.

        What leaves the type is dropped, unless it is clamped or `hold` keeps it at the edge.
        """
        if isinstance(term, Variable):
            return self.indices[term.name]
        if isinstance(term, Region):
            return self.extents.each(domain, term)
        asm, live = self.asm, self.extents.live(domain)
        if self.rule.is_whole(term):
            index = self._whole_index(term, domain)
            if hold or term.clamp:
                index = held_in(asm.result(op.clamp, index, Linear(live)))
        else:
            neighbours, held = asm.cells(4), hold or term.clamp
            asm.do(op.split, neighbours, self.value_of(term, shift=-lowest(domain)), live if held else 0)
            index, self.weight = asm.terms(neighbours, self.weight)
        if not (hold or term.clamp) or is_open_ended(domain):  # which may have no value to hold it at
            asm.inside(index, live)
        return index

    def require_outside(self, term: Affine, domain: Domain) -> None:
        """Loop over the indices that a bound term has beyond the ends of a discrete type."""
        if self.rule.is_whole(term):
            index = self._whole_index(term, domain)
        else:
            neighbours = self.asm.cells(4)
            self.asm.do(op.split, neighbours, self.value_of(term, shift=-lowest(domain)), 0)
            index = self.asm.each(neighbours)
        self.asm.inside(index, self.extents.live(domain), passing=False)

    def can_unify(self, term: Term) -> bool:
        """Whether an argument's index would tell the value of the one variable that a term lacks."""
        lacking = self.unbound(term_variables(term))
        solvable = isinstance(term, Variable) or (
            isinstance(term, Affine) and self.rule.is_whole(term) and not term.clamp
        )
        return solvable and len(lacking) == 1 and not self.rule.is_real(lacking[0])

    def unify(self, term: Term, domain: Domain, index: Linear) -> None:
        assert not isinstance(term, Region)
        if not (lacking := self.unbound(term_variables(term))):
            self.asm.is_zero(self.locate(term, domain) - index)
        elif isinstance(term, Variable):
            self.bind(term.name, index)
        else:
            coefficient = int(dict(term.coefficients)[lacking[0]])
            multiple = index - self._whole_index(term, domain, without=lacking[0])
            if abs(coefficient) == 1:
                self._bind_checked(lacking[0], multiple * coefficient)
            else:
                self.bind_value(lacking[0], self.asm.number(multiple, 1 / coefficient))

    def bind_value(self, name: str, index: int) -> None:
        """Bind a variable to the index in a real register, if it is one of its type's."""
        whole = self.asm.cells()
        self.asm.test(op.whole, whole, index)
        self._bind_checked(name, held_in(whole))

    def _bind_checked(self, name: str, index: Linear) -> None:
        self.asm.inside(index, self.extents.live(self.rule.variables[name]))
        self.bind(name, index)

    # Expressions

    def evaluate(self, expression: Expression) -> int:
        if expression not in self._results:
            self._results[expression] = self._evaluate(expression)
        return self._results[expression]

    def _evaluate(self, expression: Expression) -> int:
        if isinstance(expression, Number):
            return self.asm.constant(expression.value)
        if isinstance(expression, Call):
            operands = [self.evaluate(operand) for operand in expression.operands]
            return self.asm.calculate(expression.operator, *operands)
        if expression.kind == "variable":
            return self.value_of(Variable(expression.name))
        return (self.values if expression.kind == "value" else self.space.parameters)[expression.name]

    def at(self, name: str, x: int) -> Join:
        """A fork in which a real variable is somewhere else."""
        moved = self.fork()
        moved.points[name], moved._results = Point(x), {}
        return moved

    def with_indices(self, indices: dict[str, Linear]) -> Join:
        """A fork in which some discrete variables have other values."""
        moved = self.fork()
        moved.indices, moved._results = self.indices | indices, {}
        return moved

    def with_draws(self, expression: Expression, written: str, place: Sequence[Linear] = ()) -> Expression:
        """Draw the noise terms for this instance and place, and give the expression with named values for them."""
        if not isinstance(expression, Call):
            return expression
        if expression.operator not in NOISE:
            operands = [self.with_draws(part, f"{written} {k}", place) for k, part in enumerate(expression.operands)]
            return Call(expression.operator, tuple(operands))
        keys = [*(self.indices[name] for name in self.rule.universal if name in self.indices), *place]
        normal = int(expression.operator == "normal")
        self.values[written] = self.asm.result(op.draw, site(self.rule.name, written), normal, len(keys), *keys)
        return Name(written, "value")
