"""Sums of several real variables.

The density of a sum is cut wherever each of its terms is at a *corner*: a cut or an atom. It is deposited exactly if
each term's grid is cut wherever the sum meets one of those cuts, with the terms that are not yet bound at corners.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from sigma.kernels import grids, instructions as op
from sigma.kernels.header import ONE, ZERO
from sigma.language.model import Affine, Pattern, Variable
from sigma.piecewise import Reals
from sigma.plan import matching, reals
from sigma.plan.degrees import pieces_for
from sigma.plan.join import Join
from sigma.plan.linear import Linear

# The work grows as the product of these. A grid with more pieces than the first is thinned to about the second.
TERM_PIECES, SUM_PIECES = (16, 1), (96, 48)
# More pieces than any grid has, so that trimming to it thins nothing.
ALL_PIECES = 2**40


class Summand(NamedTuple):
    """`outline` is a variable's grid, less the ends where it has no mass. `corners` has an atom at each corner."""

    outline: Linear
    corners: Linear


def _summand(join: Join, name: str, action: Pattern | None) -> Summand:
    asm, rule, outline = join.asm, join.rule, reals.own_grid(join, name, action)
    with asm.block():
        alone = join.fork(ONE)
        alone.conditions, alone.tests = [c for c in rule.conditions if rule.has_reals(c) and not c.named], []
        reals.bind_to_nodes(alone, name, outline)
        asm.weigh(alone.points[name].exact, passing=False)
        matching.apply_ready(alone)
        asm.do(op.MARK, outline, alone.points[name].x)
    asm.do(op.FINISH_GRID, outline, -ALL_PIECES)
    corners = reals.new_grid(join, reals.real_domain(join, name), outline)
    _thin(join, corners, *TERM_PIECES)
    _atoms_for_cuts(join, corners)
    return Summand(outline, corners)


def _atoms_for_cuts(join: Join, grid: Linear) -> None:
    asm, cuts = join.asm, join.asm.cells(2)
    asm.set(cuts + 1, join.extents.cut_count(grid))
    with asm.block():
        asm.do(op.CUT, grid, asm.fetch(join.extents.cuts(grid) + asm.each(cuts)), grids.WITH_ATOMS)
    asm.set(grid + grids.CUTS, 0)
    asm.do(op.FINISH_GRID, grid, 0)


def _thin(join: Join, grid: Linear, most: int, few: int) -> None:
    asm = join.asm
    with asm.block():
        asm.inside(join.extents.cut_count(grid), asm.span(0, most + 2), passing=False)
        for bound in (grids.LOW, grids.HIGH):
            asm.do(op.MARK, grid, asm.fetch(grid + bound))
        asm.do(op.FINISH_GRID, grid, -few)


def _pin_others(join: Join, term: Variable | Affine, name: str, places: dict[str, Linear]) -> Join:
    """Loop over the atoms of some grids for a term's other reals. With those fixed, it is a line in this one."""
    line = join.fork(ONE)
    for other in line.unbound(join.rule.reals_in(term)):
        if other != name:
            line.points[other] = reals.each_node(line, places[other])
            join.asm.weigh(line.points[other].exact)
    return line


def announce(join: Join, term: Variable | Affine, target: reals.Image, domain: Reals, action: Pattern | None) -> None:
    """Cut the grid that a sum will be written to. Its jumps, where all terms but one are atoms, are always kept."""
    asm, kinks = join.asm, reals.new_grid(join, domain)
    summands = {name: _summand(join, name, action) for name in join.rule.reals_in(term)}
    asm.set(kinks + grids.CUTS, 0)
    outlines = {name: summand.outline for name, summand in summands.items()}
    corners = {name: summand.corners for name, summand in summands.items()}
    for name, outline in outlines.items():
        for grid, places, atoms in ((target.grid, outlines, grids.WITH_ATOMS), (kinks, corners, 0)):
            with asm.block():
                shift = _pin_others(join, term, name, places).value_of(term, without=name)
                asm.do(op.BORROW, grid, outline, asm.constant(reals.slope(term, name)), shift, atoms | target.held)
    _thin(join, kinks, *SUM_PIECES)
    asm.do(op.BORROW, target.grid, kinks, ONE, ZERO, grids.WITH_ATOMS)


def bind(join: Join, targets: Sequence[reals.Target], action: Pattern) -> None:
    """Integrate over the reals that are summed in some target. The one that may have most pieces goes outermost."""
    summed = [names for term, _ in targets if len(names := join.rule.reals_in(term)) > 1]
    unbound = join.unbound(name for names in summed for name in names)
    degrees = {name: join.space.degrees.of_variable(join.rule, name, action) for name in unbound}
    summands = {name: _summand(join, name, action) for name in unbound}
    corners = {name: summand.corners for name, summand in summands.items()}
    for name in sorted(unbound, key=lambda name: -degrees[name]):
        grid = reals.own_grid(join, name, action, summands[name].outline)
        for term, target in targets:
            if name in join.rule.reals_in(term):
                with join.asm.block():
                    reals.borrow(_pin_others(join, term, name, corners), reals.Image(grid), target, term, name)
        reals.bind_to_nodes(join, name, grid, pieces_for(degrees[name]))
        matching.apply_ready(join)
