"""Sums of several real variables. The density of a sum is worked out at each node of a grid, by `drive`.

It is cut wherever each of its terms is at a *corner*: a cut or an atom. It is exact if each term's grid is cut wherever
the sum would put the others at corners. Where the terms are independent, `convolving` does the same work in a kernel.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial

from msgspec.structs import replace

from sigma.compiler.continuous import cutting, point_masses, quadrature, reals, seeding
from sigma.compiler.continuous.degrees import SMOOTH_PIECES, pieces_for, without_slivers
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join, Point, as_affine
from sigma.ir.linear import Linear
from sigma.language.checking.expressions import substituted
from sigma.language.model import Affine, Call, Name, Number, Pattern, Variable, names_in
from sigma.vm.continuous import convolution, grids
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import MAX

# The work grows as the product of the terms' corners. One with more pieces than this keeps only its ends and its mode.
TERM_PIECES = 16
# A point stands alone if its degree is greater by this share than that beside it. Approximation makes less.
LONE = 1e-2
# The key in a join's values of a line's intercept. No name has a space.
INTERCEPT = "the intercept"


def _outline(join: Join, name: str, action: Pattern | None) -> quadrature.Support:
    """A term's own grid, less the ends where it has no mass."""
    if pieces := pieces_for(join.space.degrees.of_variable(join.rule, name, action)):
        pieces = SMOOTH_PIECES if quadrature.related(join, name, action) else without_slivers(pieces)
        return quadrature.resolved(join, name, action, pieces)
    return quadrature.support(join, name, action)


def _corners(join: Join, name: str, outline: quadrature.Support) -> Linear:
    """A grid with an atom at each corner of a term."""
    asm, grid = join.asm, reals.new_grid(join, reals.real_domain(join, name), outline.grid)
    with asm.block():
        asm.inside(join.extents.cut_count(grid), asm.span(0, TERM_PIECES + 2), passing=False)
        asm.do(grids.cut, grid, outline.mode, grids.WITH_ATOMS)
        for bound in (grids.LOW, grids.HIGH):
            asm.do(grids.mark, grid, asm.fetch(grid + bound))
        asm.do(grids.finish, grid, -1)
    reals.add_atoms_at_cuts(join, grid)
    asm.set(grid + grids.CUTS, 0)
    asm.do(grids.finish, grid, 0)
    return grid


def announce(join: Join, term: Variable | Affine, target: cutting.Image, action: Pattern | None) -> None:
    """Cut the grid that a sum will be written to, adding a term at a time."""
    asm, (first, *others, last) = join.asm, join.unbound(join.rule.reals_in(term))
    grid, slope = _outline(join, first, action).grid, reals.slope(term, first)
    for name in (*others, last):
        sums = target.grid if name == last else reals.grid_for_sums(join, term)
        shift, held = (reals.offset_of(join, term), target.held) if name == last else (ZERO, 0)
        added = _outline(join, name, action).grid, asm.constant(reals.slope(term, name))
        asm.do(convolution.cut_for_sum, sums, grid, asm.constant(slope), *added, shift, held)
        grid, slope = sums, 1.0


def each_value(join: Join, target: reals.Target, targets: Iterable[reals.Target], action: Pattern) -> Point:
    """Loop over the values of a sum, with the mass of each. They are the nodes of its target, and more beyond that."""
    (term, cuts), asm = target, join.asm
    asm.do(grids.borrow, grid := reals.grid_for_sums(join, term), cuts, ONE, ZERO, 0)
    announce(join, term, cutting.Image(grid), action)
    asm.do(grids.finish, grid, 0)
    names, others = join.unbound(join.rule.reals_in(term)), [other for other in targets if other is not target]
    point = reals.point_at(asm, grid, drive(join, term, names, grid, action, targets=others))
    join.weight = asm.calculate("*", join.weight, point.weight)
    return point


def drive(
    join: Join,
    term: Variable | Affine,
    names: Sequence[str],
    grid: Linear,
    action: Pattern | None,
    massing: bool = False,
    targets: Sequence[reals.Target] = (),
) -> Linear:
    """Bind the reals that a term lacks so that it lies at each node of a grid, and give the node.

    The last is solved for. The others are integrated, on grids that are cut wherever that puts it at a corner, or
    puts another of the `targets` at a cut. With `massing`, a lone point that the last one matches is a mass.
    """
    asm, rule, (*others, last) = join.asm, join.rule, names
    more = join.unbound(name for other, _ in targets for name in rule.reals_in(other))
    outlines = {name: _outline(join, name, action) for name in dict.fromkeys([*names, *more]) if others}
    corners = {name: _corners(join, name, outlines[name]) for name in outlines if name not in (names[0], last)}
    reals.count_visits(join, grid)
    point, inner = reals.each_node(join, grid), others[-1] if others else None

    def solve(bound: Join) -> None:
        reals.solve(bound, term, last, replace(point, exact=bound.points[inner].exact) if inner else point)

    for name in others:
        own = reals.new_grid(join, reals.real_domain(join, name), outlines[name].grid)
        for other, cuts in [(Variable(last), outlines[last].grid), *targets]:
            with asm.block():
                pinned = _at_corners(join, [n for t in (term, other) for n in rule.reals_in(t) if n != name], corners)
                _Line(pinned, term, name, last, point.x).borrow(own, other, cuts)
        if name == inner and last in quadrature.related(join, name, action):
            with asm.block():
                _Line(join.fork(ONE), term, name, last, point.x).cut_around_peaks(own, action)
            quadrature.refine(asm, own, partial(quadrature.tabulate, join, name, own, action, solve))
        reals.bind_to_nodes(join, name, own, nested=True)
        matching.apply_ready(join)
    solve(join)
    if massing:
        join.weight = point_masses.scaled_if(asm, _is_lone_point(join, last), join.weight, 1 / grids.ATOM_WEIGHT)
    matching.apply_ready(join)
    if inner and rule.unique >= {inner, last}:
        _keep_mass(join, term, inner, last)
    return point.node


def _at_corners(join: Join, names: Iterable[str], corners: Mapping[str, Linear]) -> Join:
    """Loop over the corners of those reals that have them and are not bound."""
    pinned = join.fork(ONE)
    for name in filter(corners.__contains__, join.unbound(names)):
        pinned.points[name] = reals.each_node(pinned, corners[name])
    return pinned


class _Line:
    """Where a sum lies at one place, its `last` real is a line in the one other that is not bound."""

    def __init__(self, join: Join, term: Variable | Affine, name: str, last: str, place: int) -> None:
        self.join, self.name, self.last, asm = join, name, last, join.asm
        self.slope, gap = -reals.slope(term, name) / reals.slope(term, last), reals.offset_of(join, term)
        self.intercept = asm.calculate("/", asm.calculate("-", place, gap), asm.constant(reals.slope(term, last)))

    def borrow(self, grid: Linear, term: Variable | Affine, cuts: Linear) -> None:
        """Cut a grid wherever another term then lies at a cut of its own."""
        asm, slopes = self.join.asm, dict(as_affine(term).coefficients)
        if along := slopes.get(self.name, 0) + slopes.get(self.last, 0) * self.slope:
            start = reals.offset_of(self.join.at(self.last, self.intercept), term)
            shift = asm.calculate("/", start, asm.constant(-along))
            asm.do(grids.borrow, grid, cuts, asm.constant(1 / along), shift, grids.WITH_ATOMS)

    def cut_around_peaks(self, grid: Linear, action: Pattern | None) -> None:
        join, name = self.join, self.name
        join.values[INTERCEPT] = self.intercept
        line = Call("+", (Call("*", (Number(self.slope), Name(name, "variable"))), Name(INTERCEPT, "value")))
        for curve in (substituted(curve, {self.last: line}) for curve in quadrature.curves(join, name, action)):
            join.enumerate(names_in("variable", curve))
            if join.unbound(names_in("variable", curve)) == [name]:
                seeding.cut_around_peaks(join, name, curve, partial(cutting.cut_at, join, cutting.Image(grid)))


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
