"""Adaptive quadrature: the grid on which a real variable is integrated, chosen from the values that it will meet.

The grid is trimmed to where the conditions are not 0, seeded around the places where a peak may hide, and then split
wherever `sigma.vm.continuous.refinement` finds too large an error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous import cutting, reals, seeding
from sigma.compiler.continuous.degrees import ROUGH, SMOOTH_PIECES
from sigma.compiler.rules import gamma
from sigma.compiler.rules.join import Join
from sigma.compiler.rules.reading import join_condition
from sigma.graph.rules import is_noisy, pattern_variables
from sigma.ir.linear import Linear
from sigma.language.checking.expressions import degree_of
from sigma.language.model import Affine, Expression, Pattern, names_in, term_variables
from sigma.vm import instructions as op
from sigma.vm.continuous import grids, refinement
from sigma.vm.header import MOST_REFINEMENTS, ONE, UNRESOLVED, ZERO
from sigma.vm.storage.memory import SUM

# More pieces than any grid has, so that trimming to it thins nothing.
ALL_PIECES = 2**40
# Binds the variables that lie within an integral.
Binder = Callable[[Join], object]


class Support(NamedTuple):
    """A finished grid, less the ends where a variable has no weight, and a register for its heaviest node."""

    grid: Linear
    mode: int


def curves(join: Join, name: str, action: Pattern | None) -> list[Expression]:
    """The expressions whose peaks along a variable can be found only once the rule's other variables are known."""
    function = join.space.function_of(join.rule)
    written = [action.expression] if action and action.expression else []
    if function and len(function.reals) > 1:
        written += [value for value, _ in gamma.formula_entries(function, join.rule.function_variables)]
    # A polynomial has no narrow peak, but choosing its best place takes as fine a grid as if it had.
    least = 2 if reals.is_scored(join, action) else ROUGH
    unknown = {condition.named for condition in join.rule.conditions if join.rule.has_reals(condition)}
    known = (e for e in written if not is_noisy(e) and unknown.isdisjoint(names_in("value", e)))
    return [e for e in known if degree_of(e, {name: 1}) >= least]


def related(join: Join, name: str, action: Pattern | None) -> list[str]:
    """The other reals of a variable's curves, with which its peaks move."""
    curved = dict.fromkeys(names_in("variable", *curves(join, name, action)))
    return [other for other in curved if other != name and join.rule.is_real(other)]


def _can_bind(join: Join, variables: Sequence[str]) -> bool:
    """Whether all that is lacking is discrete, and so can be looped over."""
    return not (any(map(join.rule.is_real, join.unbound(variables))) or join.dropped.intersection(variables))


def _read_conditions(join: Join, names: set[str]) -> None:
    """Multiply in the conditions that can be read now that some reals are bound."""
    for condition in list(join.conditions):
        variables = pattern_variables(condition)
        if names.intersection(variables) and _can_bind(join, variables):
            join.enumerate(variables)
            join.conditions.remove(condition)
            join_condition(join, condition)


def _each_weighed(join: Join, name: str, grid: Linear) -> Join:
    """Loop over a grid's nodes, with the weight of the conditions that can be read once the variable lies there."""
    point, alone = reals.each_node(join, grid), join.at(name, ZERO).fork(ONE)
    alone.points[name], alone.conditions = point, list(join.rule.conditions)
    _read_conditions(alone, {name})
    return alone


def support(join: Join, name: str, action: Pattern | None) -> Support:
    asm, whole = join.asm, cutting.own_grid(join, name, action)
    asm.do(grids.finish, whole, 0)
    mode, heaviest = asm.zeroed(), asm.zeroed()
    with asm.block():
        alone = _each_weighed(join, name, whole)
        point = alone.points[name]
        asm.weigh(point.exact, passing=False)
        asm.do(grids.mark, whole, point.x)
        asm.require(alone.weight, ">", heaviest)
        asm.merge(heaviest, alone.weight)
        asm.merge(mode, point.x)
    asm.do(grids.finish, whole, -ALL_PIECES)
    grid = reals.new_grid(join, reals.real_domain(join, name), whole)
    asm.do(grids.finish, grid, 0)
    return Support(grid, mode)


def pin_at_landmarks(join: Join, names: Sequence[str], action: Pattern | None) -> None:
    """Loop over the exact points, and the modes, of each of some reals that is not bound."""
    for name in join.unbound(names):
        asm, grid, values = join.asm, support(join, name, action).grid, Linear(join.asm.cells(join.extents.nodes))
        asm.do(refinement.clear, values, grid)
        with asm.block():
            alone = _each_weighed(join, name, grid)
            asm.merge(alone.points[name].node + values, alone.weight, mode=SUM)
        asm.set((places := reals.new_grid(join, reals.real_domain(join, name))) + grids.CUTS, 0)
        asm.do(refinement.take_modes, places, grid, values)
        asm.do(grids.finish, places, 0)
        join.points[name] = reals.each_node(join, places)


def each_term(join: Join, name: str, grid: Linear, action: Pattern | None, inner: Binder | None = None) -> Join:
    """Loop over a grid's nodes, with the integrand there as far as it can be known. `inner` may bind more reals."""
    asm, rule, alone = join.asm, join.rule, _each_weighed(join, name, grid)
    if inner:
        inner(alone)
    names = {name, *alone.points.keys() - join.points.keys()}
    _read_conditions(alone, names)

    def is_known(expression: Expression) -> bool:
        known = not is_noisy(expression) and set(names_in("value", expression)) <= set(alone.values)
        if known := known and _can_bind(alone, names_in("variable", expression)):
            alone.enumerate(names_in("variable", expression))
        return known

    for test in rule.where:
        if names.intersection(names_in("variable", test)) and is_known(test):
            asm.weigh(alone.evaluate(test))
    if names.intersection(rule.function_variables) and _can_bind(alone, rule.function_variables):
        alone.enumerate(rule.function_variables)
        alone.multiply(gamma.function_value(alone))
    if action and action.expression and is_known(action.expression):
        alone.multiply(alone.evaluate(action.expression))
    return alone


def tabulate(join: Join, name: str, grid: Linear, action: Pattern | None, inner: Binder | None = None) -> Linear:
    """The address of the integrand's value at each node."""
    asm, values = join.asm, Linear(join.asm.cells(join.extents.nodes))
    asm.do(refinement.clear, values, grid)
    with asm.block():
        alone = each_term(join, name, grid, action, inner)
        asm.merge(alone.points[name].node + values, alone.weight, mode=SUM)
    return values


def refine(asm: Assembler, grid: Linear, tabulate: Callable[[], Linear]) -> None:
    """Split a grid until it resolves the values that are tabulated on it."""
    settled = asm.zeroed()
    with asm.block():
        with asm.block(searches=True):
            asm.count(MOST_REFINEMENTS)
            asm.do(grids.finish, grid, 0)
            asm.test(refinement.refine, grid, grid, tabulate(), passing=False)
        asm.merge(settled, ONE)
    with asm.block():
        asm.weigh(settled, passing=False)
        asm.do(op.fail, UNRESOLVED, 0)


def resolved(join: Join, name: str, action: Pattern | None, pieces: int, inner: Binder | None = None) -> Support:
    """A finished grid that resolves all that a variable is multiplied by, from at least so many even pieces.

    The other reals of its curves are pinned at their landmarks, unless `inner` integrates over them.
    """
    asm, (grid, mode) = join.asm, support(join, name, action)
    with asm.block():
        asm.is_zero(join.extents.cut_count(grid), passing=False)
        asm.do(grids.finish, grid, pieces)
        with asm.block():
            pinned, curved = join.fork(ONE), curves(join, name, action)
            pinned.enumerate(names_in("variable", *curved))
            pin_at_landmarks(pinned, related(join, name, action), action)
            for curve in curved:
                seeding.cut_around_peaks(pinned, name, curve, partial(cutting.cut_at, join, cutting.Image(grid)))
            if not inner:
                refine(asm, grid, partial(tabulate, pinned, name, grid, action))
        if inner:
            refine(asm, grid, partial(tabulate, join, name, grid, action, inner))
    return Support(grid, mode)


def _is_only_read(join: Join, name: str, action: Pattern | None) -> bool:
    """Whether the integrand is one distribution, whose own grid has resolved it already."""
    rule = join.rule
    uses = pattern_variables(*rule.conditions) + names_in(
        "variable", *rule.where, action.expression if action else None
    )
    return (
        name in rule.unique
        and [*uses, *rule.function_variables].count(name) == 1
        and name in pattern_variables(*rule.conditions)
    )


def integrate(
    join: Join, name: str, pieces: int = 0, targets: Sequence[reals.Target] = (), action: Pattern | None = None
) -> Linear:
    """Bind a real variable to each node of a grid of its own, which is also cut at its targets, and give that grid."""
    own = [(term, target) for term, target in targets if name in term_variables(term)]
    # A target has been refined for all that lands on it. An affine may also take mass beyond it.
    covered = own and name in join.rule.unique and not (action and join.rule.teaches_only(action))
    if covered and not (curves(join, name, action) and any(isinstance(term, Affine) for term, _ in own)):
        pieces = 0
    if pieces and not _is_only_read(join, name, action):
        others = [other for other in related(join, name, action) if other in join.rule.unique]
        if others and not join.rule.maximises:  # the work of nested integrals multiplies, so they start coarse
            pieces = SMOOTH_PIECES
        nested = join.unbound(others)
        inner = partial(integrate, name=nested[0], pieces=pieces, action=action) if len(nested) == 1 else None
        grid, pieces = resolved(join, name, action, pieces, inner).grid, 0
    else:
        grid = cutting.own_grid(join, name, action)
    for term, target in own:
        cutting.borrow(join, cutting.Image(grid), target, term, name)
    reals.bind_to_nodes(join, name, grid, pieces, carried=bool(own))
    return grid
