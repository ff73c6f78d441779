"""Rewriting a distribution with real parents, so that its totals can be tabulated in types of any width."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import chain, filterfalse
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from sigma.language.checking.expressions import degree_of, evaluate, substituted
from sigma.language.model import Call, Expression, Name, Number, Rescaling, names_in
from sigma.language.tabulation import peaks
from sigma.language.tabulation.sampling import Entries, Values
from sigma.piecewise.domains import EVERYTHING, Reals, Symbols

# A bell curve that lies more deviations than this outside its type is taken to lie this far.
FURTHEST = 1000
_ZERO, _ONE = Number(0.0), Number(1.0)


def _call(operator: str, *operands: Expression) -> Call:
    return Call(operator, operands)


def _factored(value: Expression) -> tuple[Expression, Expression]:
    """A factor, and the exponent of the exponential that it multiplies."""
    match value:
        case Call("exp", (exponent,)):
            return _ONE, exponent
        case Call("*" | "/" as operator, operands):
            (left, first), (right, second) = map(_factored, operands)
            if (first, second) != (_ZERO, _ZERO):
                return _call(operator, left, right), _call("+" if operator == "*" else "-", first, second)
    return value, _ZERO


def rescaled(entries: Entries, children: Sequence[int]) -> Entries:
    """Take each row's greatest exponent out of it, as log-sum-exp does, so that it neither overflows nor underflows.

    That is known if each row is one entry with one peak, or if each entry is a part of every row.
    """
    factored = [_factored(value) for value, _ in entries.entries]
    exponents = [exponent for _, exponent in factored]
    names = {entries.variables[axis] for axis in children}
    narrowed = {axis for _, regions in entries.entries for axis, own in enumerate(regions) if not own.everything}
    if narrowed.isdisjoint(children):
        exponents = [_below_peak(exponent, entries, children) for exponent in exponents]
    elif narrowed.issubset(children) and names.isdisjoint(names_in("any", *exponents)):
        used = (exponent for exponent, (value, _) in zip(exponents, entries.entries, strict=True) if value != _ZERO)
        greatest = reduce(partial(_call, "max"), dict.fromkeys(used) or [_ZERO])
        exponents = [Rescaling("min", (Rescaling("-", (exponent, greatest)), _ZERO)) for exponent in exponents]
    values = (_call("*", factor, _call("exp", e)) for (factor, _), e in zip(factored, exponents, strict=True))
    return replace(entries, entries=[(v, own) for v, (_, own) in zip(values, entries.entries, strict=True)])


def _below_peak(exponent: Expression, entries: Entries, children: Sequence[int]) -> Expression:
    """An exponent, less its value with each child at its one root, or at the bound nearest to that."""
    free = held = exponent
    for axis in reversed(children):
        name, domain = entries.variables[axis], entries.domains[axis]
        if name not in names_in("any", exponent):
            continue
        if len(roots := set(peaks.moving_roots(held, name))) != 1 or isinstance(domain, Symbols):
            return exponent
        root = roots.pop()
        nearest = _call("min", _call("max", root, Number(domain.low)), Number(domain.high))
        free = substituted(free, {name: root})
        held = substituted(held, {name: nearest if isinstance(domain, Reals) else _call("round", nearest)})
    below = Rescaling("-", (exponent, held))
    if degree_of(exponent, {entries.variables[axis]: 1 for axis in children}) != 2:
        return below
    # A bell that is further outside its type is piled against the bound more steeply than floats can follow.
    excess = _call("/", _call("-", free, held), Number(FURTHEST**2 / 2))
    return Rescaling("/", (below, _call("sqrt", _call("max", excess, _ONE))))


def _terms(value: Expression, sign: str = "+") -> Iterator[tuple[str, Expression]]:
    match value:
        case Call("+" | "-" | "neg" as operator, (*others, last)):
            yield from chain(*(_terms(other, sign) for other in others))
            yield from _terms(last, sign if operator == "+" else "+-"[sign == "+"])
        case _:
            yield sign, value


def _sum(terms: Iterable[tuple[str, Expression]]) -> Expression:
    (sign, first), *others = terms
    return reduce(
        lambda total, term: _call(term[0], total, term[1]), others, first if sign == "+" else _call("neg", first)
    )


def _range(value: Expression, reals: Mapping[str, Reals]) -> Values:
    """By interval arithmetic. Each operator but a wave has its extremes at the ends of its operands, or at 0."""
    if isinstance(value, Name):
        return np.array([reals[value.name].low, reals[value.name].high])
    if isinstance(value, Number) or value.operator in ("sin", "cos", "mod"):
        return np.full(2, value.value if isinstance(value, Number) else np.nan)
    ranges = [_range(operand, reals) for operand in value.operands]
    places = dict(zip("ab", np.ix_(*([*ends, np.clip(0, *ends)] for ends in ranges)), strict=False))
    values = evaluate(_call(value.operator, *(Name(name, "value") for name in places)), places)
    return np.array([values.min(), values.max()])


class Reduction(NamedTuple):
    """Entries whose real parents may be `parts` of the written ones, and the positions of their children."""

    entries: Entries
    children: Sequence[int]
    parts: Mapping[str, Expression]

    def in_terms_of(self, written: Entries) -> Entries:
        values = (substituted(value, self.parts) for value, _ in self.entries.entries)
        return replace(written, entries=[(v, own) for v, (_, own) in zip(values, written.entries, strict=True)])


def reduced(entries: Entries, children: Sequence[int]) -> Reduction:
    """If the real parents enter only through fewer parts, as `x + v` is in a mean, make those parts the parents."""
    pairs = enumerate(zip(entries.variables, entries.domains, strict=True))
    reals = {name: domain for axis, (name, domain) in pairs if isinstance(domain, Reals) and axis not in children}
    names: dict[Expression, str] = {}

    def is_of_parents(term: tuple[str, Expression]) -> bool:
        return set() < set(names_in("any", term[1])) <= reals.keys()

    def rewritten(value: Expression) -> Expression:
        terms = [
            (sign, _call(term.operator, *map(rewritten, term.operands)) if isinstance(term, Call) else term)
            for sign, term in filterfalse(is_of_parents, _terms(value))
        ]
        if own := list(filter(is_of_parents, _terms(value))):
            terms.append(("+", Name(names.setdefault(_sum(own), f"part {len(names)}"), "variable")))
        return _sum(terms)

    values, axes = [rewritten(value) for value, _ in entries.entries], range(len(entries.domains))
    kept = [*(axis for axis in axes if entries.variables[axis] not in reals and axis not in children), *children]
    is_narrowed = any(not own[axis].everything for _, own in entries.entries for axis in axes if axis not in kept)
    ranges = np.array([_range(part, reals) for part in names])
    if is_narrowed or not (0 < len(names) < len(reals) and np.isfinite(ranges).all() and np.diff(ranges).all()):
        return Reduction(entries, children, {})
    variables = [*names.values(), *(entries.variables[axis] for axis in kept)]
    domains = [*map(Reals, names.values(), *ranges.T.tolist()), *(entries.domains[axis] for axis in kept)]
    regions = ([EVERYTHING] * len(names) + [own[axis] for axis in kept] for _, own in entries.entries)
    fewer = Entries(variables, domains, list(zip(values, regions, strict=True)), entries.indexes)
    return Reduction(fewer, range(len(domains))[-len(children) :], {name: part for part, name in names.items()})
