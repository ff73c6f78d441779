"""Actions that mix two joint reals, as `P(p:a+b v:b+w)` does, worked out on a table in place of nested integrals.

The two are tabulated together. Their affine map is factored into shears, and each other real is added by a convolution.
"""

from __future__ import annotations

from functools import partial
from itertools import permutations

import numpy as np
from msgspec import Struct

from sigma.compiler.continuous import convolving, cutting, quadrature, reals
from sigma.compiler.continuous.degrees import pieces_for
from sigma.compiler.continuous.point_masses import SUM_DOUBT, doubt_of
from sigma.compiler.rules import matching
from sigma.compiler.rules.join import Join, as_affine
from sigma.compiler.storage.stores import RowStore
from sigma.graph.rules import pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, names_in
from sigma.piecewise import Reals, Region
from sigma.vm import instructions as op
from sigma.vm.continuous import doubts, grids, planes, tails
from sigma.vm.header import ONE, TOO_COARSE, UNRESOLVED, ZERO
from sigma.vm.storage.memory import MAX

# The least pieces of an axis as it is read.
READ_PIECES = 64
# A map is taken to be singular if its determinant is below this share of its terms.
SINGULAR = 1e-9


class Mixing(Struct, frozen=True):
    """The `terms` of an action that have reals, by position; the `pair` that is tabulated; and the other reals."""

    terms: dict[int, Affine]
    pair: tuple[str, ...]
    noises: tuple[str, ...]

    def slopes(self, name: str) -> list[float]:
        """Along each axis. With one term, the second of the pair keeps its axis, which is summed over at the end."""
        own = [dict(term.coefficients).get(name, 0.0) for term in self.terms.values()]
        return [*own, float(name == self.pair[1])][:2]

    @property
    def is_invertible(self) -> bool:
        (a, c), (b, d) = map(self.slopes, self.pair)
        return a != 0 and abs(a * d - b * c) > SINGULAR * abs(a * d)


def mixing_of(join: Join, action: Pattern | None) -> Mixing | None:
    """None if nested integrals are exact, if the sums can be convolved apart, or if the action is of another form."""
    rule = join.rule
    if not action or action.negated or rule.kind(action) != "distribution" or reals.is_scored(join, action):
        return None
    arguments = enumerate(rule.arguments(action))
    placed = [(p, argument, t) for p, (argument, t) in arguments if not isinstance(t, Region) and rule.reals_in(t)]
    terms = {p: as_affine(t) for p, argument, t in placed if argument.unique and isinstance(argument.domain, Reals)}
    used = [name for term in terms.values() for name in rule.reals_in(term)]
    if not (len(placed) == len(terms) <= 2 and len(used) > len(terms)):
        return None
    names = [*filter(rule.is_real, dict.fromkeys([*pattern_variables(*rule.conditions), *used]))]
    read = [{*filter(rule.is_real, pattern_variables(condition))} for condition in rule.conditions]
    joint = set().union(*(each for each in read if len(each) > 1))
    if not (joint or 2 < len(set(used)) < len(used)) or not pieces_for(join.space.degrees.working[action.predicate]):
        return None
    curved = [rule.function_variables, names_in("variable", action.expression)]
    parts = [*curved, *(names_in("variable", test) for test in rule.where)]
    related = any(len({*filter(rule.is_real, part)}) > 1 for part in parts)
    if related or not convolving.can_tabulate(join, set(names), action):
        return None
    plain = [name for name in names if not any(name in part for part in curved)]
    pairs = filter(joint.issubset, permutations(plain, 2))
    mixings = (Mixing(terms, pair, tuple(name for name in names if name not in pair)) for pair in pairs)
    fitting = (m for m in mixings if m.is_invertible and set(used).issuperset(m.noises))
    return max(fitting, key=lambda m: abs(m.slopes(m.pair[0])[0] * m.slopes(m.pair[1])[1]), default=None)


class Plane:
    """The joint density of a mixing's terms, less their offsets. Its lines lie along one `axis` of the two."""

    def __init__(self, join: Join, mixing: Mixing, action: Pattern) -> None:
        self.join, self.asm, self.mixing, self.axis = join, join.asm, mixing, 0
        self.values, self.spare = join.extents.planes
        self.doubt = self.asm.cells()  # the share of its peak below which the density is in doubt
        domains = {name: reals.real_domain(join, name) for name in (*mixing.pair, *mixing.noises)}
        self.reach = 2 * sum(np.abs(mixing.slopes(name)).sum() * max(-d.low, d.high) for name, d in domains.items())
        noises = {name: convolving.tabulated(join, name, 1.0, action) for name in mixing.noises}
        self.grids = [cutting.own_grid(join, name, action) for name in mixing.pair]
        self._tabulate()
        self._refuse_slanting_edges()
        (a, c), (b, d) = map(mixing.slopes, mixing.pair)
        self._shear(0, a, b)
        self._shear(1, d - b * c / a, c / a)
        for name, noise in noises.items():
            self._add(noise, mixing.slopes(name))

    def _each_cell(self) -> Join:
        """Loop over the nodes of both grids, with the weight of the conditions there."""
        inner = self.join.fork(ONE)
        for name, grid in reversed([*zip(self.mixing.pair, self.grids, strict=True)]):
            inner.points[name] = point = reals.each_node(inner, grid)
            reals.require_within(inner, point, reals.real_domain(inner, name), inner.rule.regions.get(name, Region()))
            matching.apply_ready(inner)
        return inner

    def _tabulate(self) -> None:
        """The grids are first trimmed to where there is mass, so that the types' widths play no part."""
        asm, join, pair = self.asm, self.join, self.mixing.pair
        for grid in self.grids:
            asm.do(grids.finish, grid, 0)
        with asm.block():
            inner = self._each_cell()
            for name, grid in zip(pair, self.grids, strict=True):
                with asm.block():
                    asm.weigh(inner.points[name].exact, passing=False)
                    asm.do(grids.mark, grid, inner.points[name].x)
        for grid in self.grids:
            asm.do(grids.finish, grid, -quadrature.ALL_PIECES)
            asm.do(grids.finish, grid, READ_PIECES)
            asm.set(grid + grids.CURVED, 1)
        asm.do(planes.clear_plane, self.values, *self.grids)
        peak, error = asm.zeroed(), asm.zeroed()
        with asm.block():
            inner = self._each_cell()
            asm.merge(self._cell(*(inner.points[name].node for name in pair)), inner.weight)
            for name in pair:
                asm.weigh(inner.points[name].exact, passing=False)
            asm.merge(peak, inner.weight, mode=MAX)
            for key in sorted({doubt_of(c.predicate) for c in join.rule.conditions} & inner.values.keys()):
                asm.merge(error, inner.weight, inner.values[key], MAX)
        asm.merge(self.doubt, asm.constant(tails.UNTRUSTED_JOINT))
        with asm.block():
            asm.merge(self.doubt, asm.calculate("/", error, asm.weigh(peak)), mode=MAX)
        join.conditions, join.tests = inner.conditions, inner.tests

    def _refuse_slanting_edges(self) -> None:
        """No cut can follow an edge that crosses both axes, so it would be blurred again in every cycle."""
        asm, (first, second), work = self.asm, self.grids, self.asm.cells(self.join.extents.nodes)
        with asm.block():
            asm.test(planes.is_jagged, work, first, self.values, second)
            asm.do(planes.transpose, self.spare, first, self.values, second)
            asm.test(planes.is_jagged, work, second, self.spare, first)
            asm.do(op.fail, UNRESOLVED, 0)

    def _cell(self, *nodes: Linear) -> Linear:
        return nodes[self.axis] + nodes[1 - self.axis] * self.join.extents.nodes + self.values

    def _turn_to(self, axis: int) -> None:
        if axis != self.axis:
            self.asm.do(planes.transpose, self.spare, self.grids[self.axis], self.values, self.grids[axis])
            self.axis, self.values, self.spare = axis, self.spare, self.values

    def _replace(self, axis: int, grid: Linear) -> None:
        """Take up the table that has just been written to the spare room."""
        self.grids[axis], self.values, self.spare = grid, self.spare, self.values

    def _move(self, axis: int, grid: Linear, *line: int, finer: Linear | None = None) -> None:
        """`line` has the registers of a slope, a lean and a shift.

        A grid that blurs a ridge is cut further. If it is a row's, `finer` takes the cuts, and the cycle begins again.
        """
        self._turn_to(axis)
        asm, along, across = self.asm, self.grids[axis], self.grids[1 - axis]
        shear = partial(asm.test, planes.shear, grid, self.spare, along, self.values, across, *line)
        with asm.block():
            shear(grid if finer is None else finer)
            if finer is None:
                asm.do(grids.finish, grid, 0)
                shear(Linear())
            else:
                asm.do(op.fail, TOO_COARSE, 0)
        self._replace(axis, grid)

    def _grid_for_sum(self, axis: int, slope: float, other: Linear, lean: float) -> Linear:
        asm, reach = self.asm, self.reach
        grid = reals.new_grid(self.join, Reals("", -reach, reach))
        asm.set(grid + grids.CUTS, 0)
        asm.do(planes.cut_plane, grid, self.grids[axis], asm.constant(slope), other, asm.constant(lean))
        return grid

    def _shear(self, axis: int, slope: float, lean: float) -> None:
        if (slope, lean) != (1, 0):
            grid = self._grid_for_sum(axis, slope, self.grids[1 - axis], lean)
            self._move(axis, grid, self.asm.constant(slope), self.asm.constant(lean), ZERO)

    def _add(self, noise: convolving.Summand, slopes: list[float]) -> None:
        """A noise that both terms have is added while the plane is sheared so that it moves only one of them."""
        axis = int(np.argmax(np.abs(slopes)))
        slope, lean = slopes[axis], slopes[1 - axis] / slopes[axis]
        self._shear(1 - axis, 1, -lean)
        self._turn_to(axis)
        asm, across, grid = self.asm, self.grids[1 - axis], self._grid_for_sum(axis, 1, noise.grid, slope)
        line, added = asm.cells(self.join.extents.nodes), (noise.grid, noise.values, asm.constant(slope))

        def marginal() -> Linear:
            asm.do(planes.add_noise, grid, self.spare, self.grids[axis], self.values, across, *added, line)
            asm.do(planes.sum_lines, line, grid, self.spare, across)
            return Linear(line)

        quadrature.refine(asm, grid, marginal)
        self._replace(axis, grid)
        self._shear(1 - axis, 1, lean)

    def announce(self, targets: dict[int, Linear]) -> None:
        """Cut the grids that the terms will be written to, as finely as a stored density would be."""
        asm, options = self.asm, grids.WITH_ATOMS | grids.HELD
        for axis, (position, term) in enumerate(self.mixing.terms.items()):
            self._turn_to(axis)
            coarse, lines = reals.new_grid(self.join, Reals("", 0, 0)), self.grids[1 - axis]
            asm.do(planes.coarsen_plane, coarse, self.grids[axis], self.values, lines)
            asm.do(grids.borrow, targets[position], coarse, ONE, reals.offset_of(self.join, term), options)

    def write(self, store: RowStore, row: Linear) -> dict[int, Linear]:
        """Loop over the nodes of a row's grids, multiplying in the density. The reals are left summed out."""
        join, asm, terms = self.join, self.asm, self.mixing.terms
        for axis, (position, term) in enumerate(terms.items()):
            finer = store.refinements_of(position, row) if store.refinements else Linear()
            self._move(axis, store.live(position, row), ONE, ZERO, reals.offset_of(join, term), finer=finer)
        join.dropped = join.dropped.union(self.mixing.pair, self.mixing.noises)
        level = asm.zeroed()
        with asm.block():
            points = [reals.each_node(join, grid) for grid in self.grids]
            asm.weigh(asm.calculate("+", points[0].exact, points[1].exact), passing=False)
            asm.merge(level, asm.fetch(self._cell(*(point.node for point in points))), self.doubt, MAX)
        nodes = [asm.each(grid) for grid in self.grids]
        join.multiply(density := asm.fetch(self._cell(*nodes)))
        join.values[SUM_DOUBT] = asm.result(doubts.share_below, level, density)
        if len(terms) == 1:
            join.weight = asm.weigh(join.extents.weights(self.grids[1]) + nodes[1], join.weight)
        return dict(zip(terms, nodes, strict=False))
