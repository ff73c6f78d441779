"""Rewriting a distribution with real parents, so that its totals can be tabulated in types of any width."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from sigma.language.checking.expressions import as_affine, degree_of, substituted
from sigma.language.model import Call, Expression, Name, Number, names_in
from sigma.language.tabulation import peaks
from sigma.language.tabulation.sampling import Entries
from sigma.piecewise.domains import EVERYTHING, Domain, Reals, Symbols

_ZERO, _ONE = Number(0.0), Number(1.0)
# A bell curve that lies more deviations than this outside its type is taken to lie this far.
FURTHEST = 1000
_SUMS = "+", "-", "neg"
# A weighted sum of variables, whose first weight is 1.
Direction = tuple[tuple[str, float], ...]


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
    exponents = [_factored(value)[1] for value, _ in entries.entries]
    names = {entries.variables[axis] for axis in children}
    narrowed = {axis for _, regions in entries.entries for axis, own in enumerate(regions) if not own.everything}
    if narrowed.isdisjoint(children):
        exponents = [_below_peak(exponent, entries, children) for exponent in exponents]
    elif narrowed.issubset(children) and names.isdisjoint(names_in("any", *exponents)):
        used = (exponent for exponent, (value, _) in zip(exponents, entries.entries, strict=True) if value != _ZERO)
        greatest = reduce(partial(_call, "max"), dict.fromkeys(used) or [_ZERO])
        exponents = [_call("min", _call("-", exponent, greatest), _ZERO) for exponent in exponents]
    pairs = zip(entries.entries, exponents, strict=True)
    return replace(entries, entries=[(_call("*", _factored(v)[0], _call("exp", e)), own) for (v, own), e in pairs])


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
    below = _call("-", exponent, held)
    if degree_of(exponent, {entries.variables[axis]: 1 for axis in children}) != 2:
        return below
    # A bell that is further outside its type is piled against the bound more steeply than floats can follow.
    excess = _call("/", _call("-", free, held), Number(FURTHEST**2 / 2))
    return _call("/", below, _call("sqrt", _call("max", excess, _ONE)))


def _straight_terms(value: Expression) -> Expression:
    if not isinstance(value, Call) or as_affine(value) is not None:
        return value
    return _call(value.operator, *map(_straight_terms, value.operands)) if value.operator in _SUMS else _ZERO


def by_sums(entries: Entries, children: Sequence[int]) -> tuple[Entries, dict[str, Expression]]:
    """If the real parents enter only through fewer sums, as `x + v` in a mean, make those sums the parents.

    Gives the entries, with the children still last and in order, and each new parent in terms of the old ones.
    """
    pairs = enumerate(zip(entries.variables, entries.domains, strict=True))
    reals = {name: domain for axis, (name, domain) in pairs if isinstance(domain, Reals) and axis not in children}
    kept = [axis for axis, name in enumerate(entries.variables) if name not in reals and axis not in children]
    directions: dict[Direction, str] = {}

    def apart_from_sum(value: Expression) -> Expression:
        if not isinstance(value, Call) or as_affine(value) is not None:
            return substituted(value, dict.fromkeys(reals, _ZERO))
        return _call(value.operator, *map(apart_from_sum if value.operator in _SUMS else rewritten, value.operands))

    def rewritten(value: Expression) -> Expression:
        line = as_affine(_straight_terms(value)) or {}
        if not (slopes := sorted((name, slope) for name, slope in line.items() if name in reals and slope)):
            return apart_from_sum(value)
        direction = tuple((name, float(f"{slope / slopes[0][1]:.15g}")) for name, slope in slopes)
        key = Name(directions.setdefault(direction, f"sum {len(directions)}"), "variable")
        return _call("+", apart_from_sum(value), _call("*", Number(slopes[0][1]), key))

    values = [rewritten(value) for value, _ in entries.entries]
    is_narrowed = any(
        name in reals and not region.everything
        for _, regions in entries.entries
        for name, region in zip(entries.variables, regions, strict=True)
    )
    if is_narrowed or not 0 < len(directions) < len(reals):
        return entries, {}
    sums, domains, axes = dict[str, Expression](), list[Domain](), [*kept, *children]
    for direction, key in directions.items():
        ends = [sorted((slope * reals[name].low, slope * reals[name].high)) for name, slope in direction]
        domains.append(Reals(key, *map(sum, zip(*ends, strict=True))))
        terms = (_call("*", Number(slope), Name(name, "variable")) for name, slope in direction)
        sums[key] = reduce(partial(_call, "+"), terms)
    regions = ([EVERYTHING] * len(sums) + [own[axis] for axis in axes] for _, own in entries.entries)
    variables = [*sums, *(entries.variables[axis] for axis in axes)]
    domains += [entries.domains[axis] for axis in axes]
    return Entries(variables, domains, list(zip(values, regions, strict=True)), entries.indexes), sums
