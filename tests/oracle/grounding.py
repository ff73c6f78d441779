"""Patterns as cells, and conditionals as instances."""

import math
import operator
from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import product

import numpy as np
from scipy.special import expit

from sigma.language.model import Affine, Name, Number, Variable
from sigma.piecewise.domains import Integers, Region

ROUNDING = 1e-14
# The boxes of each pattern, by the values of its variables. Finding them again would take most of a cycle.
BOXES = {}


def forgiving(compare):
    """Numbers that differ only by rounding are equal."""
    return lambda a, b: compare(b if not isinstance(a, str) and abs(a - b) <= 2e-15 * abs(b) < 0.5 else a, b)


COMPARISONS = {
    "=": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
OPERATORS = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": math.pow, "neg": operator.neg,
    **{name: forgiving(compare) for name, compare in COMPARISONS.items()},
    "exp": math.exp, "log": math.log, "sqrt": math.sqrt, "abs": abs, "sign": np.sign, "tanh": math.tanh,
    "sigmoid": lambda x: float(expit(x)), "relu": lambda x: max(x, 0), "min": min, "max": max,
    "sin": math.sin, "cos": math.cos, "floor": lambda x: math.floor(x + 1e-9),
    "round": lambda x: math.floor(x + 0.5 + 1e-9),
    "mod": lambda a, b: 0.0 if abs(b - a % b) < 1e-9 * min(abs(b), 1) else a % b,
}  # fmt: skip


class Failure(Exception):
    """The cycle has no result."""


class Doubts(set):
    """The thresholds that a number came so near that rounding may have settled which side it fell on."""

    def within(self, value, limit, name):
        if limit / 20 < value < limit * 20:
            self.add(name)
        return value <= limit

    def complement(self, value):
        if ROUNDING < 1 - value < 1e-6:
            self.add("1 - v has lost its digits")
        return 1 - value if 1 - value > ROUNDING else 0.0


def evaluate(expression, names):
    if isinstance(expression, Number):
        return expression.value
    if isinstance(expression, Name):
        return names[expression.name]
    operands = [evaluate(operand, names) for operand in expression.operands]
    try:
        return OPERATORS[expression.operator](*operands)
    except (ArithmeticError, ValueError) as error:
        raise Failure(f"{expression.operator} is undefined at {operands}") from error


def first(domain):
    return domain.low if isinstance(domain, Integers) else 0


def members(region, domain):
    """The indices that a region covers."""
    if region.everything:
        return list(range(domain.size))
    if not isinstance(domain, Integers):
        return sorted({domain.symbols.index(label) for label in region.labels})
    spans = [*region.spans, *((label, label) for label in region.labels)]
    return [i for i in range(domain.size) if any(low <= domain.low + i <= high for low, high in spans)]


def variables_of(term):
    if isinstance(term, Affine):
        return {name for name, _ in term.coefficients}
    return {term.name} if isinstance(term, Variable) else set()


def variables_in(patterns):
    return {name for pattern in patterns for term in pattern.terms for name in variables_of(term)}


def position(term, domain, names, hold=False):
    """The index that a variable or affine gives, which may be a fraction or lie outside the type."""
    if isinstance(term, Variable):
        return min(names[term.name] - first(domain), domain.size - 1 if hold else math.inf)
    index = round(term.offset + sum(weight * names[name] for name, weight in term.coefficients) - first(domain), 12)
    return min(max(index, 0), domain.size - 1) if term.clamp or hold else index


def parts(term, domain, names, hold):
    """A term as (indices, share): a whole region, or the neighbours of a point that lie inside the type."""
    if isinstance(term, Region):
        return [(members(term, domain), 1.0)]
    index = position(term, domain, names, hold)
    below = math.floor(index)
    neighbours = [(below, below + 1 - index), (below + 1, index - below)]
    return [([i], share) for i, share in neighbours if share and 0 <= i < domain.size]


def flatten(predicate, indices, unique):
    """The lines, or with `unique` the columns, that one list of indices per argument covers."""
    flat = [0]
    for argument, chosen in zip(predicate.arguments, indices, strict=True):
        if argument.unique == unique:
            flat = [outer * argument.domain.size + i for outer in flat for i in chosen]
    return flat


def boxes(predicate, terms, names, hold=False):
    """A pattern as (rows, values, share). `hold` keeps unique arguments at the edge of their type."""
    key = id(predicate), id(terms), hold
    if key not in BOXES:  # An entry holds its predicate and terms, so that no others can take their ids.
        BOXES[key] = predicate, terms, [name for term in terms for name in variables_of(term)], {}
    _, _, variables, known = BOXES[key]
    values = tuple([names[name] for name in variables])
    if values not in known:
        known[values] = list(find_boxes(predicate, terms, names, hold))
    return known[values]


def find_boxes(predicate, terms, names, hold):
    pairs = zip(predicate.arguments, terms, strict=True)
    for box in product(*(parts(term, arg.domain, names, hold and arg.unique) for arg, term in pairs)):
        indices = [chosen for chosen, _ in box]
        share = math.prod(share for _, share in box)
        yield flatten(predicate, indices, False), flatten(predicate, indices, True), share


def cells(predicate, terms, names, hold=False):
    for rows, values, share in boxes(predicate, terms, names, hold):
        for cell in product(rows, values):
            yield cell, share


def filled(predicate, value):
    sizes = [[a.domain.size for a in predicate.arguments if a.unique == unique] for unique in (False, True)]
    return np.full([math.prod(group) for group in sizes], value)


def read(predicate, array, terms, names):
    """What a condition reads, before any negation."""
    across_rows = sum if predicate.kind == "signal" else partial(max, default=0.0)
    return sum(
        share * across_rows(sum(float(array[row, value]) for value in values) for row in rows)
        for rows, values, share in boxes(predicate, terms, names)
    )


def filters(patterns, names):
    terms = [term for pattern in patterns for term in pattern.terms if isinstance(term, Variable) and term.filter]
    return math.prod(term.filter.values[names[term.name] - first(term.filter.domains[0])] for term in terms)


@dataclass
class Binding:
    """Values of all the variables, at which the match is not 0. Signals are kept apart, since theirs may be."""

    names: dict
    match: float
    signals: float
    filters: float
    entry: tuple


@dataclass(eq=False)
class Instance:
    """`condacts` holds the terms of each condact, with one row picked from each region of a universal argument."""

    conditional: object
    bindings: list
    condacts: list
    gate: float
    rows: list = field(default_factory=list)
    incoming: np.ndarray = field(default_factory=lambda: np.ones(()))


def assignments(model, conditional, memory):
    """Values for all the variables, given one at a time so that a condition that reads 0 rules out all that follow."""
    gates = [c for c in conditional.conditions if not (c.negated or c.named)]
    gates = [(model.predicates[c.predicate], c.terms, variables_in([c])) for c in gates]
    found, bound = [dict(model.parameters)], set()
    for name in dict.fromkeys([*(name for *_, names in gates for name in sorted(names)), *conditional.variables]):
        domain = conditional.variables[name]
        found = [names | {name: first(domain) + index} for names in found for index in range(domain.size)]
        bound.add(name)
        for predicate, terms, variables in gates:
            if name in variables and variables <= bound and predicate.kind != "signal":
                found = [names for names in found if read(predicate, memory[predicate.name], terms, names)]
    return found


def arguments(model, patterns):
    for pattern in patterns:
        yield from zip(model.predicates[pattern.predicate].arguments, pattern.terms, strict=True)


def in_types(model, conditional, names):
    return all(
        0 <= position(term, argument.domain, names) <= argument.domain.size - 1
        for argument, term in arguments(model, conditional.conditions + conditional.condacts)
        if isinstance(term, Affine) and not argument.unique
    )


def bind(model, conditional, names, memory, doubts):
    """The binding of these values, or None if they do not match."""
    if not in_types(model, conditional, names):
        return None
    match = signals = 1.0
    for pattern in conditional.conditions:
        predicate = model.predicates[pattern.predicate]
        value = read(predicate, memory[predicate.name], pattern.terms, names)
        if pattern.negated:
            value = 1 - value if predicate.kind == "signal" else doubts.complement(value)
        if pattern.named:
            names[pattern.named] = value
        elif predicate.kind == "signal":
            signals *= value
        else:
            match *= value
    if match == 0 or not all(evaluate(test, names) for test in conditional.where):
        return None
    used = conditional.use.variables if conditional.use else ()
    entry = tuple(names[name] - first(conditional.variables[name]) for name in used)
    weighing = math.prod(evaluate(c.expression, names) for c in conditional.condacts if c.expression)
    return Binding(
        names, match, signals, weighing * filters(conditional.conditions + conditional.condacts, names), entry
    )


def gate(model, conditional, bindings):
    """The mass g of a match."""
    unique_terms = [term for argument, term in arguments(model, conditional.conditions) if argument.unique]
    summed = sorted(set().union(*map(variables_of, unique_terms)))
    best = {}
    for binding in bindings:
        key = tuple(binding.names[name] for name in summed)
        best[key] = max(best.get(key, 0), binding.match * binding.signals)
    mass = sum(best.values())
    return 1.0 if mass > 1 - 1e-9 else mass


def single_rows(model, condact):
    """The terms of a condact, once for each row that its regions cover."""

    def choices(argument, term):
        if argument.unique or not isinstance(term, Region):
            return [term]
        return [Affine((), first(argument.domain) + i) for i in members(term, argument.domain)]

    return product(*(choices(argument, term) for argument, term in arguments(model, [condact])))


def ground(model, conditional, memory, doubts):
    """The instances that match."""
    universal, instances = sorted(set(conditional.variables) - conditional.unique), defaultdict(list)
    for names in assignments(model, conditional, memory):
        if binding := bind(model, conditional, names, memory, doubts):
            instances[tuple(names[name] for name in universal)].append(binding)
    rows = list(product(*(single_rows(model, condact) for condact in conditional.condacts)))
    for bindings in instances.values():
        for condacts in rows:
            yield Instance(conditional, bindings, list(condacts), gate(model, conditional, bindings))
