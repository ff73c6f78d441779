"""Sums of several real variables.

The density of a sum is cut wherever each of its terms is at a *corner*: a cut or an atom. It is deposited exactly if
each term's grid is cut wherever the sum meets one of those cuts, with the terms that are not yet bound at corners.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sigma.compiler.continuous import cutting, point_masses, reals
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.rules import gamma, matching
from sigma.compiler.rules.join import Join, Point
from sigma.graph.rules import names_in
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, Variable
from sigma.piecewise import Reals, Region
from sigma.vm.continuous import grids
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import MAX

# The work grows as the product of these. A grid with more pieces than the first is thinned to about the second.
TERM_PIECES, SUM_PIECES = (16, 1), (96, 48)
# The same for the cuts that a term gives the sum, lest a finely fitted one crowd out the others.
SKETCH_PIECES = (96, 12)
# More pieces than any grid has, so that trimming to it thins nothing.
ALL_PIECES = 2**40
# A point stands alone if its degree is greater by this share than that beside it. Approximation makes less.
LONE = 1e-2


class Summand(NamedTuple):
    """`outline` is a variable's grid, less the ends where it has no mass. `corners` has an atom at each corner."""

    outline: Linear
    corners: Linear


def _summand(join: Join, name: str, action: Pattern | None) -> Summand:
    asm, rule, expression = join.asm, join.rule, action.expression if action else None
    curved = cutting.may_peak(action, name) and join.unbound(names_in("variable", expression)) == [name]
    with asm.block():
        alone = join.fork(ONE)
        alone.conditions, alone.tests = [c for c in rule.conditions if rule.has_reals(c) and not c.named], []
        outline = cutting.integrate(alone, name, grids.ROUGH_PIECES * curved, (), action)
        asm.weigh(alone.points[name].exact, passing=False)
        matching.apply_ready(alone)
        if name in rule.function_variables and not alone.unbound(rule.function_variables) and not rule.teaches:
            alone.multiply(gamma.function_value(alone))
        if curved and expression and not reals.is_scored(join, action):
            asm.weigh(alone.evaluate(expression))
        asm.do(grids.mark, outline, alone.points[name].x)
    asm.do(grids.finish, outline, -ALL_PIECES)
    corners = reals.new_grid(join, reals.real_domain(join, name), outline)
    _thin(join, corners, *TERM_PIECES)
    _atoms_for_cuts(join, corners)
    return Summand(outline, corners)


def _atoms_for_cuts(join: Join, grid: Linear) -> None:
    reals.add_atoms_at_cuts(join, grid)
    join.asm.set(grid + grids.CUTS, 0)
    join.asm.do(grids.finish, grid, 0)


def _thin(join: Join, grid: Linear, most: int, few: int) -> None:
    asm = join.asm
    with asm.block():
        asm.inside(join.extents.cut_count(grid), asm.span(0, most + 2), passing=False)
        for bound in (grids.LOW, grids.HIGH):
            asm.do(grids.mark, grid, asm.fetch(grid + bound))
        asm.do(grids.finish, grid, -few)


def _pin_others(join: Join, term: Variable | Affine, name: str, places: dict[str, Linear]) -> Join:
    """Loop over the atoms of some grids for a term's other reals. With those fixed, it is a line in this one."""
    line = join.fork(ONE)
    for other in line.unbound(join.rule.reals_in(term)):
        if other != name and other in places:
            line.points[other] = reals.each_node(line, places[other])
            join.asm.weigh(line.points[other].exact)
    return line


def announce(join: Join, term: Variable | Affine, target: cutting.Image, domain: Reals, action: Pattern | None) -> None:
    """Cut the grid that a sum will be written to. Its jumps, where all terms but one are atoms, are always kept."""
    asm, kinks = join.asm, reals.new_grid(join, domain)
    summands = {name: _summand(join, name, action) for name in join.rule.reals_in(term)}
    asm.set(kinks + grids.CUTS, 0)
    outlines = {name: summand.outline for name, summand in summands.items()}
    corners = {name: summand.corners for name, summand in summands.items()}
    for name, outline in outlines.items():
        sketch = reals.new_grid(join, reals.real_domain(join, name), outline)
        _thin(join, sketch, *SKETCH_PIECES)
        for grid, own, places, atoms in (
            (target.grid, outline, outlines, grids.WITH_ATOMS),
            (kinks, sketch, corners, 0),
        ):
            with asm.block():
                shift = _pin_others(join, term, name, places).value_of(term, without=name)
                asm.do(grids.borrow, grid, own, asm.constant(reals.slope(term, name)), shift, atoms | target.held)
    _thin(join, kinks, *SUM_PIECES)
    asm.do(grids.borrow, target.grid, kinks, ONE, ZERO, grids.WITH_ATOMS)


def bind(join: Join, targets: Sequence[reals.Target], action: Pattern) -> None:
    """Integrate over the reals that are summed in some target. The one that may have most pieces goes outermost."""
    summed = [names for term, _ in targets if len(names := join.rule.reals_in(term)) > 1]
    unbound = join.unbound(name for names in summed for name in names)
    degrees = {name: join.space.degrees.of_variable(join.rule, name, action) for name in unbound}
    summands = {name: _summand(join, name, action) for name in unbound}
    corners = {name: summand.corners for name, summand in summands.items()}
    for name in sorted(unbound, key=lambda name: -degrees[name]):
        grid = cutting.own_grid(join, name, action, summands[name].outline)
        for term, target in targets:
            if name in join.rule.reals_in(term):
                with join.asm.block():
                    cutting.borrow(_pin_others(join, term, name, corners), cutting.Image(grid), target, term, name)
        reals.bind_to_nodes(join, name, grid, pieces_for(degrees[name]))
        matching.apply_ready(join)


def drive(
    join: Join,
    term: Variable | Affine,
    names: Sequence[str],
    grid: Linear,
    action: Pattern | None,
    massing: bool = False,
) -> Linear:
    """Bind the reals that a term lacks so that it lies at each node of a grid, and give the node.

    The last is solved for. The others are integrated, on grids that are cut wherever that puts it at a corner.
    With `massing`, a lone point that the last one matches is a mass.
    """
    rule, (*others, last) = join.rule, names
    corners = {name: _summand(join, name, action).corners for name in others[1:]}
    point = reals.each_node(join, grid)
    for name in others:
        own = cutting.own_grid(join, name, action)
        with join.asm.block():
            _cut_for_last(_pin_others(join, term, name, corners), term, name, last, point, own, action)
        degree = max(join.space.degrees.of_variable(rule, each, action) for each in (name, last))
        reals.bind_to_nodes(join, name, own, pieces_for(degree))
        matching.apply_ready(join)
    inner = others[-1] if others else None
    reals.solve(join, term, last, replace(point, exact=join.points[inner].exact) if inner else point)
    if massing:
        join.weight = point_masses.scaled_if(join.asm, _is_lone_point(join, last), join.weight, 1 / grids.ATOM_WEIGHT)
    matching.apply_ready(join)
    if inner and rule.unique >= {inner, last}:
        _keep_mass(join, term, inner, last)
    return point.node


def _cut_for_last(
    join: Join, term: Variable | Affine, name: str, last: str, point: Point, grid: Linear, action: Pattern | None
) -> None:
    asm, slope, domain = join.asm, reals.slope(term, name), reals.real_domain(join, last)
    rest = join.at(name, ZERO).value_of(term, without=last)
    shift = asm.calculate("/", asm.calculate("-", point.x, rest), asm.constant(slope))
    image = cutting.Image(grid, -reals.slope(term, last) / slope, shift)
    cutting.cut_for(join, last, image, cutting.multiplied_by(join.rule, action), action)
    cutting.cut_region(join, image, Region(spans=((domain.low, domain.high),)))


def _keep_mass(join: Join, term: Variable | Affine, inner: str, last: str) -> None:
    """A sum's density is thinned by the slope of a term that has a density: the last, unless that is at a mass."""
    asm, inner_slope, last_slope = join.asm, abs(reals.slope(term, inner)), abs(reals.slope(term, last))
    if inner_slope != 1 or last_slope != 1:
        at_mass = asm.calculate("min", point_masses.count_of(join, last), ONE)
        both = asm.calculate("min", point_masses.count_of(join, inner), at_mass)
        weight = point_masses.scaled_if(asm, at_mass, join.weight, last_slope / inner_slope)
        join.weight = asm.calculate(
            "/", point_masses.scaled_if(asm, both, weight, inner_slope), asm.constant(last_slope)
        )


def _is_lone_point(join: Join, name: str) -> int:
    """A register that is 1 if the rest of the match is greater where a variable lies than just to either side."""
    asm, point, domain = join.asm, join.points[name], reals.real_domain(join, name)
    aside = grids.COLLAPSED * grids.GRAIN * max(-domain.low, domain.high)
    here, beside = asm.zeroed(), asm.zeroed()
    with asm.block():
        asm.weigh(point.exact)
        _note_match(join, name, point, here)
        x = asm.calculate("+", point.x, asm.number(asm.count(2), 2 * aside, -aside))
        _note_match(join, name, Point(x, ZERO), beside)
    return asm.calculate(">", here, asm.calculate("*", beside, asm.constant(1 + LONE)))


def _note_match(join: Join, name: str, point: Point, most: int) -> None:
    with join.asm.block():
        moved = join.at(name, point.x).fork(ONE)
        moved.points[name] = point
        matching.apply_ready(moved)
        matching.match(moved)
        join.asm.merge(most, moved.weight, mode=MAX)
