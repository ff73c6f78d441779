"""Patterns with their bindings filled in, and how they are written."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from sigma.graph.rules import Rule
from sigma.language import write_expression, write_pattern, write_symbol
from sigma.language.checking.fresh import FRESH
from sigma.language.diagnostics import EXPANSION
from sigma.language.gaussian.lowering import OTHER_ACTIONS
from sigma.language.model import Call, Model, Name, Number, Pattern, Term, Variable, term_variables
from sigma.piecewise import EVERYTHING, STATE, Domain, Integers, Label, Reals, Region, Symbols

Binding = Mapping[str, Label]


def number(value: float, digits: int = 4) -> str:
    """So many digits, or more where those would round a doubt away, or the units of a large number."""
    if 0.99995 <= value < 1 - 1e-9:
        digits = max(digits, 9)
    elif 1 <= abs(value) < 1e15:
        digits = max(digits, len(f"{abs(value):.0f}"))
    return f"{value + 0.0:.{digits}g}"


def digits_for(values: Iterable[object]) -> int:
    """The fewest digits, from 4 up, with which no two different numbers look alike."""
    distinct = {value for value in values if isinstance(value, float) and math.isfinite(value)}
    return next(n for n in range(4, 18) if len({number(value, n) for value in distinct}) == len(distinct))


def label_text(label: object, digits: int = 4) -> str:
    if isinstance(label, float):
        return number(label, digits)
    return write_symbol(label) if isinstance(label, str) else str(label)


def binding_text(binding: Binding, digits: int = 4) -> str:
    """A condact's region is a variable whose name ends in that of its argument. Hidden variables are left out."""
    shown = (name for name in binding if not name.endswith("*point"))
    pairs = ", ".join(f"{name.split()[-1]}={label_text(binding[name], digits)}" for name in shown)
    return f" with {pairs}" if pairs else ""


def conditional_text(model: Model, name: str) -> str:
    place = model.conditionals[name := name.removesuffix(OTHER_ACTIONS)].place
    return f"{name} (line {place.line})" if place and place.file != EXPANSION else name


def source_of(model: Model, pattern: Pattern) -> Pattern:
    """What a condition on a conversion's hidden distribution or signals asks of the Gaussian. Any other is itself."""
    hidden = model.predicates[pattern.predicate]
    if hidden.hidden and hidden.kind == "signal":
        hidden = model.predicates[hidden.name.rpartition("*")[0]]
    if not (conversion := hidden.conversion):
        return pattern
    arguments, rows = model.predicates[conversion.source].arguments, iter(pattern.terms)
    regions = dict(zip(conversion.arguments, conversion.regions, strict=True))
    reals = (regions.get(k, EVERYTHING) for k in range(len(arguments)))
    return Pattern(conversion.source, tuple(next(reals if a.unique else rows) for a in arguments), pattern.negated)


def where_text(rule: Rule, test: Call) -> str:
    """The checker has put a symbol's position in its place, and this puts the symbol back."""
    sides = list(map(write_expression, test.operands))
    for k, (side, other) in enumerate([test.operands, test.operands[::-1]]):
        symbols = getattr(rule.variables.get(other.name), "symbols", ()) if isinstance(other, Name) else ()
        if isinstance(side, Number) and side.value in range(len(symbols)):
            sides[k] = write_symbol(symbols[int(side.value)])
    return f"Where {sides[0]} {test.operator} {sides[1]}"


def pattern_text(model: Model, pattern: Pattern) -> str:
    """A pattern without its state, which is always 0."""
    if pattern.predicate.endswith(FRESH):
        made = model.conditionals[pattern.predicate.removesuffix(FRESH)].fresh
        return "Where " + ", ".join(f"{name} = fresh()" for name in made)
    predicate = model.predicates[(pattern := source_of(model, pattern)).predicate]
    terms = (EVERYTHING if a.domain == STATE else t for a, t in zip(predicate.arguments, pattern.terms, strict=True))
    return write_pattern(replace(pattern, terms=tuple(terms), expression=None), predicate)


def grounded(rule: Rule, pattern: Pattern, binding: Binding) -> Pattern:
    """The pattern with a region for each term whose variables are bound."""
    return replace(pattern, terms=tuple(_grounded(t, a.domain, rule, binding) for a, t in rule.arguments(pattern)))


def _grounded(term: Term, domain: Domain, rule: Rule, binding: Binding) -> Term:
    if isinstance(term, Region):
        return term
    if domain == STATE:
        return Region((0,))
    if isinstance(term, Variable):
        return (
            Region((binding[term.name],)) if term.name in binding else rule.regions.get(term.name, Variable(term.name))
        )
    if isinstance(domain, Symbols) or not all(name in binding for name in term_variables(term)):
        return term
    value = term.offset + sum(scale * float(binding[name]) for name, scale in term.coefficients)
    value = min(max(value, domain.low), domain.high) if term.clamp else round(value, 9)
    if isinstance(domain, Reals):
        return Region((value,))
    return Region((int(value),)) if value == int(value) else Region(spans=((math.floor(value), math.ceil(value)),))


def plain(pattern: Pattern) -> Pattern:
    """What a condition asks about, whatever it does with the answer."""
    return Pattern(pattern.predicate, tuple(term if isinstance(term, Region) else EVERYTHING for term in pattern.terms))


def is_inside(pattern: Pattern, domains: Sequence[Domain]) -> bool:
    """Whether grounding has left every number within its type."""
    pairs = ((t, d) for t, d in zip(pattern.terms, domains, strict=True) if isinstance(d, Integers | Reals))
    return all(d.low <= float(x) <= d.high for t, d in pairs if isinstance(t, Region) for x in t.labels)


def with_labels(pattern: Pattern, labels: Mapping[int, Label]) -> Pattern:
    terms = (Region((labels[p],)) if p in labels else term for p, term in enumerate(pattern.terms))
    return replace(pattern, terms=tuple(terms))
