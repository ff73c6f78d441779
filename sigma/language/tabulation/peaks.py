"""Finding the peaks of an expression that are too narrow for any even set of probes.

A narrow peak is a steep function of some tame part of the expression, and lies where that part is 0 or turns.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from sigma.language.checking.expressions import as_affine, evaluate, is_linear
from sigma.language.limits import MAX_FITTED_PIECES
from sigma.language.model import Call, Expression, Number, Rescaling, names_in

Values = NDArray[np.float64]

# A part is probed at this many places, or at fewer if that would take more cells than the second.
_PROBES, _MOST_CELLS = 1024, 2**20
# As many more lie on each side of so many roots, from this share of the span away, for a type far wider than its data.
_MOST_ROOTS, _NEAREST = 4, 1e-12
# Each zoom looks at 9 places, and keeps a quarter of the span.
_ZOOMS, _STEPS = 24, np.linspace(-1, 1, 9)
# A peak is hidden if it stands out by this share of its height from what lies this share of the span to each side.
_STANDING, _ASIDE = 0.1, 2.0**-10
# No fit would mind one that is below this share of the expression's height elsewhere.
_SLIGHT = 1e-5
_INVERSES = {"+": "-", "-": "+", "*": "/", "/": "*"}


def unscaled(expression: Expression) -> Expression:
    if isinstance(expression, Rescaling):
        return unscaled(expression.operands[0])
    if isinstance(expression, Call):
        return Call(expression.operator, tuple(map(unscaled, expression.operands)))
    return expression


def roots(expression: Expression, name: str) -> Iterator[float]:
    """Where each part of an expression that is a line in one variable alone is 0."""
    line = as_affine(expression) or {}
    if [other for other, slope in line.items() if other and slope] == [name]:
        yield -line.get("", 0.0) / line[name]
    elif isinstance(expression, Call):
        for operand in expression.operands:
            yield from roots(operand, name)


def moving_roots(expression: Expression, name: str) -> Iterator[Expression]:
    """Where each largest part that is a line in one variable is 0, in terms of the other variables."""
    if names_in("any", expression).count(name) == 1 and is_linear(expression, name):
        yield _solved(expression, name, Number(0.0))
    elif isinstance(expression, Call):
        for operand in expression.operands:
            yield from moving_roots(operand, name)


def _solved(line: Expression, name: str, target: Expression) -> Expression:
    if not isinstance(line, Call):
        return target
    if line.operator == "neg":
        return _solved(line.operands[0], name, target if target == Number(0.0) else Call("neg", (target,)))
    is_first = name in names_in("any", line.operands[0])
    own, other = line.operands if is_first else reversed(line.operands)
    if line.operator == "-" and not is_first:
        target = Call("-", (other, target))
    elif line.operator in ("+", "-") or target != Number(0.0):
        target = Call(_INVERSES[line.operator], (target, other))
    return _solved(own, name, target)


def hidden(expression: Expression, name: str, span: tuple[float, float], others: Mapping[str, Values]) -> list[float]:
    """The narrow peaks that are not at `roots`. `others` has each combination of the other variables."""
    found, aside = [], _ASIDE * (span[1] - span[0])
    for part in dict.fromkeys(inner_parts(expression, name)):
        x, rows = _turns(part, name, span, others, sorted({*roots(expression, name)})[:_MOST_ROOTS])
        here, *sides = (evaluate(expression, {**rows, name: np.clip(x + step, *span)}) for step in (0, -aside, aside))
        peak = np.max([abs(evaluate(expression, {**rows, name: even})) for even in np.linspace(*span, 9)], axis=0)
        found += x[abs(here - np.mean(sides, axis=0)) > np.fmax(_STANDING * abs(here), _SLIGHT * peak)].tolist()
    places = np.unique(found)
    return places[np.diff(places, prepend=-np.inf) > _NEAREST * (abs(places) + aside)][
        : MAX_FITTED_PIECES[0] // 2
    ].tolist()


def inner_parts(expression: Expression, name: str) -> Iterator[Expression]:
    """The operands of all but sums, less the lines that `roots` has."""
    if isinstance(expression, Call) and not is_linear(expression, name):
        for operand in expression.operands:
            plain = as_affine(operand) is not None and set(names_in("any", operand)) == {name}
            if expression.operator not in ("+", "-", "neg", "*") and name in names_in("any", operand) and not plain:
                yield operand
            yield from inner_parts(operand, name)


def _turns(
    part: Expression, name: str, span: tuple[float, float], others: Mapping[str, Values], centres: list[float]
) -> tuple[Values, dict[str, Values]]:
    """The places where a part's magnitude is least or greatest nearby, and the other variables' values for each."""
    count = max(map(len, others.values()), default=1)
    each = max(min(_PROBES, _MOST_CELLS // count // (2 * len(centres) + 1)), 3)
    ladder = np.outer([-1, 1], np.geomspace(_NEAREST, 1, each) * (span[1] - span[0]))
    probes = np.union1d(np.linspace(*span, each), np.add.outer(centres, ladder).clip(*span))
    probes = probes[np.diff(probes, prepend=-np.inf) > _NEAREST * abs(probes)]

    def magnitudes(x: Values, rows: Mapping[str, Values]) -> Values:
        return abs(evaluate(part, {other: values[:, None] for other, values in rows.items()} | {name: x}))

    heights = np.broadcast_to(magnitudes(probes, others), (count, len(probes)))
    rises = np.sign(np.diff(np.column_stack([heights[:, 1], heights, heights[:, -2]])))  # so that an end is a turn
    row, probe = np.nonzero((rises[:, :-1] != rises[:, 1:]) & (abs(rises[:, :-1]) == 1))
    x, signs, rows = probes[probe], rises[row, probe, None], {other: values[row] for other, values in others.items()}
    gaps = np.diff(probes, prepend=span[0], append=span[1])
    reach = np.maximum(gaps[probe], gaps[probe + 1])[:, None]
    for _ in range(_ZOOMS):
        near = np.clip(x[:, None] + reach * _STEPS, *span)
        x, reach = near[np.arange(len(x)), (signs * magnitudes(near, rows)).argmax(axis=1)], reach / 4
    return x, rows
