"""Examples whose reals are censored or missing, which must not teach a function how wide its type is."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from sigma.compiler.continuous.reals import row_of
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore, has_default_start
from sigma.compiler.storage.stores import OpenRows
from sigma.language.model import Pattern, Term, Variable
from sigma.vm.continuous import frames
from sigma.vm.header import ONE
from sigma.vm.storage.memory import MAX

# By a real child's position in its function, the first of two registers: the lowest and highest place that it teaches.
Limits = Mapping[int, int]


def _perceivable(join: Join, function: FunctionStore) -> Iterator[tuple[Pattern, OpenRows, dict[int, int]]]:
    """The patterns that have a function's reals, with the position in the function of each such argument."""
    rule = join.rule
    positions: dict[Term, int] = {Variable(rule.function_variables[p]): p for p in function.reals}
    for pattern in (*rule.conditions, *rule.condacts):
        own = {argument: positions[term] for argument, term in enumerate(pattern.terms) if term in positions}
        if own and isinstance(store := join.space.stores[pattern.predicate], OpenRows):
            yield pattern, store, own


def limits_of_censored(start: Join, function: FunctionStore) -> Limits:
    asm, limits = start.asm, {}
    for pattern, store, own in _perceivable(start, function) if has_default_start(function.function) else ():
        for argument, position in ((a, p) for a, p in own.items() if p not in function.parents):
            limits[position] = cells = asm.cells(2)
            asm.merge(cells, asm.constant(-math.inf))
            asm.merge(cells + 1, asm.constant(math.inf))
            with asm.block():
                asm.is_zero(store.seen.end(row := row_of(start.fork(), store, pattern)), passing=False)
                percept = store.grid(store.percept_grids, argument, row)
                asm.do(frames.limit_censored, cells, function.frame_of(position), percept)
    return limits


def place_within(join: Join, position: int, limits: Limits) -> int:
    """A register with the place that a binding teaches on one of the function's real axes."""
    asm, x = join.asm, join.points[join.rule.function_variables[position]].x
    if position not in limits:
        return x
    return asm.calculate("min", asm.calculate("max", x, limits[position]), limits[position] + 1)


def require_known_reals(join: Join, function: FunctionStore) -> None:
    """Go on only if each real parent, and each argument of a joint real, is perceived or has a prior."""
    asm = join.asm
    for pattern, store, own in _perceivable(join, function):
        is_joint, priors = len(store.reals) > 1, _learned_priors(join, store)
        if priors is None or not (is_joint or set(own.values()).intersection(function.parents)):
            continue
        with asm.block(searches=True):
            row, known = row_of(join.fork(), store, pattern), asm.zeroed()
            for frame in priors:
                asm.merge(known, frame + frames.SCALE, mode=MAX)
            with asm.block():
                asm.is_zero(store.seen.end(row), passing=False)
                for argument in own if is_joint else ():
                    asm.test(frames.is_blank, store.grid(store.percept_grids, argument, row), passing=False)
                asm.merge(known, ONE)
            asm.weigh(known)


def _learned_priors(join: Join, store: OpenRows) -> list[int] | None:
    """The frames of the other densities that are learned over a predicate. None if anything written bears on it."""
    space, found = join.space, list[int]()
    for rule in (rule for rule in space.linkers[store.name] if rule.name != join.rule.name):
        function = space.function_of(rule)
        if not (function and (function.mixture or function.has_density) and has_default_start(function.function)):
            return None
        named = rule.in_unique_terms(*(condact for condact in rule.condacts if condact.predicate == store.name))
        children = (p for p in function.function.children if p in function.reals)
        found += [function.frame_of(p) for p in children if rule.function_variables[p] in named]
    return None if space.writers[store.name] or store.prior else found
