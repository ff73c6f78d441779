"""Reading a row at real places, where an exact point may hold a mass.

A mass is held as a huge density. However small it is, it is told from a true density by standing out from the pieces
around it. A product may so gather several huge factors, and these are counted, to be divided out where they must.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial, reduce

from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.continuous.cutting import Image, cut_region
from sigma.compiler.continuous.reals import (
    each_node,
    near,
    new_grid,
    point_at,
    point_of,
    require_within,
    slope,
)
from sigma.compiler.rules.join import Join, Point
from sigma.compiler.storage.stores import RowBuffer, RowStore
from sigma.graph.rules import Rule, pattern_variables
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, Term
from sigma.piecewise import Reals, Region
from sigma.vm.continuous import doubts, grids, tails
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import MAX, SUM

# The key in a join's values of how many huge factors have been divided out of its weight. No name has a space.
DIVIDED = "masses divided"
# That of the share that is in doubt, of the density of a sum.
SUM_DOUBT = "the sum's doubt"
# With this key in its values, a join reads 1 wherever a tail has faded.
UNFADED = "tails unfaded"
# An incoming message does not say where its masses are, so a product with one is taken for huge above this.
HUGE = grids.ATOM_WEIGHT**-0.5
# An atom that only repeats the density around it weighs less than this.
LEAST_MASS = grids.ATOM_WEIGHT**0.5


class Place(Struct, frozen=True):
    """A point on each real axis of a row. `start` is the address of the cell that has node 0 on all of them."""

    store: RowStore
    row: Linear
    start: Linear
    points: Mapping[int, Point]
    grids: dict[int, int]

    def value(self) -> int:
        store, asm, start, weight = self.store, self.store.asm, self.start, ONE
        *outer, last = store.reals
        value = asm.zeroed()
        with asm.block():
            for position in outer:
                grid = store.grid(self.grids, position, self.row)
                node, weight = asm.terms(near(asm, grid, self.points[position], grids.READ), weight)
                start += node * store.columns.stride(position)
            grid, point, stride = store.grid(self.grids, last, self.row), self.points[last], store.columns.stride(last)
            if store.uses.curved:
                asm.do(tails.fetch, grid, height := asm.cells(), point.x, point.exact, start, stride)
                asm.merge(value, height, weight, SUM)
            else:
                terms = near(asm, grid, point, grids.READ)
                asm.merge(value, asm.result(grids.interpolate, terms, start, stride, weight), mode=SUM)
        return value

    def around(self, position: int) -> int:
        """The value that the pieces of one axis have here, whatever its atoms hold."""
        return replace(self, points={**self.points, position: Point(self.points[position].x, ZERO)}).value()

    def holds_mass(self, position: int) -> int:
        """A register that is 1 if there is a mass on one axis here, and otherwise 0."""
        asm = self.store.asm
        flag = asm.zeroed()
        with asm.block():
            asm.weigh(self.points[position].exact)
            least = asm.calculate("*", asm.calculate("abs", self.around(position)), asm.constant(grids.MASSIVE))
            asm.merge(flag, asm.calculate(">", asm.calculate("abs", self.value()), least))
        return flag


def place_of_cell(store: RowStore, row_buffer: RowBuffer, row: Linear, column: dict[int, Linear]) -> Place:
    """Where a cell of a row buffer on the work grids lies."""
    points = {position: point_at(store.asm, store.live(position, row), column[position]) for position in store.reals}
    return Place(store, row, _start(store, row_buffer, row, column), points, store.work_grids)


def is_mass(store: RowStore, row_buffer: RowBuffer, row: Linear, column: dict[int, Linear]) -> int:
    """A register that is 1 if such a cell holds a mass on any axis."""
    flags = map(place_of_cell(store, row_buffer, row, column).holds_mass, store.reals)
    return reduce(partial(store.asm.calculate, "max"), flags)


def _start(store: RowStore, row_buffer: RowBuffer, row: Linear, known: dict[int, Linear]) -> Linear:
    return row_buffer.row(row) + store.columns.index(known | dict.fromkeys(store.reals, Linear()))


def _each_place(join: Join, store: RowStore, pattern: Pattern, row: Linear, known: dict[int, Linear]) -> Place:
    """Loop over the real regions of a condition. Those of a distribution multiply in their weights."""
    sums, points = store.predicate.kind == "distribution", {}
    for position in store.reals:
        term, domain, grid = pattern.terms[position], store.domains[position], store.grid(store.grids, position, row)
        assert isinstance(domain, Reals)
        if not isinstance(term, Region):
            points[position] = point_of(join, term, domain)
        elif _is_pinned(join.rule, term):
            points[position] = Point(join.asm.constant(float(term.labels[0])))
        else:
            points[position] = _each_within(join, grid, domain, term, 0 if sums else _pieces_to_peak(join, store))
            join.weight = join.asm.calculate("*", join.weight, points[position].weight if sums else ONE)
    return Place(store, row, _start(store, store.content, row, known), points, store.grids)


def _is_pinned(rule: Rule, term: Term) -> bool:
    return len(term.labels) == 1 and not term.spans if isinstance(term, Region) else not rule.reals_in(term)


def _pieces_to_peak(join: Join, store: RowStore) -> int:
    return grids.ROUGH_PIECES if join.space.degrees.stored[store.name] else 0


def _each_within(join: Join, source: Linear, domain: Reals, region: Region, pieces: int) -> Point:
    grid = new_grid(join, domain)
    join.asm.do(grids.borrow, grid, source, ONE, ZERO, grids.WITH_ATOMS)
    cut_region(join, Image(grid), region)
    join.asm.do(grids.finish, grid, pieces)
    point = each_node(join, grid)
    require_within(join, point, domain, region)
    return point


def doubt_of(predicate: str) -> str:
    """The key in a join's values of the share that is in doubt, of what it last read of a curved density."""
    return f"doubt of {predicate}"


def read_row(
    join: Join, store: RowStore, pattern: Pattern, row: Linear, known: dict[int, Linear]
) -> tuple[Mapping[int, Linear], int]:
    """Loop over the real regions of a condition, and read the row at each place."""
    asm, place = join.asm, _each_place(join, store, pattern, row, known)
    value = asm.calculate("relu", place.value())
    if store.uses.curved:
        last = store.reals[-1]
        along = store.grid(store.grids, last, row), place.points[last].x
        join.values[doubt_of(store.name)] = asm.result(doubts.share, *along, value)
        if UNFADED in join.values and len(store.reals) == 1:
            with asm.block():
                asm.test(doubts.has_faded, *along, place.start, store.columns.stride(last))
                asm.merge(value, ONE)
    for position in store.reals if store.predicate.kind == "distribution" else ():
        term = pattern.terms[position]
        if _is_pinned(join.rule, term):  # it reads the mass there if there is one, and otherwise the density
            value = scaled_if(asm, place.holds_mass(position), value, grids.ATOM_WEIGHT)
        elif (stretch := _stretch_of(join.rule, term)) != 1:
            value = scaled_if(asm, asm.calculate("-", ONE, place.holds_mass(position)), value, stretch)
    return known | {position: point.node for position, point in place.points.items()}, asm.weigh(value, join.weight)


def _stretch_of(rule: Rule, term: Term) -> float:
    """A density that is read through an affine keeps its mass."""
    names = rule.reals_in(term)
    return abs(slope(term, names[0])) if isinstance(term, Affine) and len(names) == 1 else 1


def scaled_if(asm: Assembler, flag: int, value: int, scale: float) -> int:
    return value if scale == 1 else asm.calculate("*", value, asm.calculate("^", asm.constant(scale), flag))


def _measured(rule: Rule, pattern: Pattern) -> dict[int, list[str]]:
    """The real variables in each real argument of a distribution that has any."""
    arguments = enumerate(rule.arguments(pattern))
    return {
        p: rule.reals_in(t) for p, (a, t) in arguments if a.unique and isinstance(a.domain, Reals) and rule.reals_in(t)
    }


def _reads_mass(join: Join, pattern: Pattern, position: int) -> int:
    """A register that is 1 if a condition, whose variables are all bound, reads a mass in one argument."""
    asm, store = join.asm, join.space.stores[pattern.predicate]
    assert isinstance(store, RowStore)
    flag = asm.zeroed()
    with asm.block():
        for name in join.rule.reals_in(pattern.terms[position]):
            asm.weigh(join.points[name].exact)
        inner = join.fork(ONE)
        known = {p: inner.locate(t, store.domains[p]) for p, t in enumerate(pattern.terms) if p not in store.reals}
        place = _each_place(inner, store, pattern, store.rows.index(known), known)
        asm.merge(flag, place.holds_mass(position), mode=MAX)
    return flag


def _uses(join: Join) -> list[tuple[Pattern, int, list[str]]]:
    """The measured arguments of the conditions whose values the join's weight holds, with their real variables."""
    rule, bound = join.rule, {*join.indices, *join.points}
    joined = [c for c in rule.conditions if not c.negated and bound >= set(pattern_variables(c))]
    for pending in filter(joined.__contains__, join.conditions):
        joined.remove(pending)
    return [(c, position, names) for c in joined for position, names in _measured(rule, c).items()]


def count_of(join: Join, name: str | None = None) -> int:
    """A register that holds how many masses the join has read, in all or through one variable."""
    flags = [_reads_mass(join, pattern, p) for pattern, p, names in _uses(join) if name is None or name in names]
    return reduce(partial(join.asm.calculate, "+"), flags, ZERO)


def _divide_out(join: Join, spared: int) -> None:
    """Leave `spared` huge factors in the weight. That of an atom that is integrated over has cancelled one already."""
    asm, divided = join.asm, join.values.get(DIVIDED, ZERO)
    excess = asm.calculate("-", asm.calculate("-", count_of(join), divided), asm.constant(spared))
    for point in join.points.values():
        excess = asm.calculate("-", excess, point.exact) if point.integrated else excess
    excess = asm.calculate("relu", excess)
    if not spared and any(map(join.rule.has_reals, join.rule.condacts)):
        excess = asm.calculate("*", excess, asm.calculate(">", asm.calculate("abs", join.weight), asm.constant(HUGE)))
    join.weight = scaled_if(asm, excess, join.weight, grids.ATOM_WEIGHT)
    join.values[DIVIDED] = asm.calculate("+", divided, excess)


def _unweighed(join: Join) -> set[str]:
    return {name for *_, names in _uses(join) for name in names if not join.points[name].integrated}


def read_as_mass(join: Join, pattern: Pattern, value: int) -> int:
    """What a condition has read, with the mass of an exact point in place of its huge density."""
    for position in _measured(join.rule, pattern):
        value = scaled_if(join.asm, _reads_mass(join, pattern, position), value, grids.ATOM_WEIGHT)
    return value


def count_masses_once(join: Join, pattern: Pattern) -> None:
    """Two masses at one point are still one mass, whether two conditions read them or two arguments of one."""
    uses = [name for *_, names in _uses(join) for name in names]
    if any(uses.count(name) > 1 for names in _measured(join.rule, pattern).values() for name in names):
        _divide_out(join, len(_unweighed(join)))


def weigh_as_masses(join: Join) -> None:
    """A degree or a maximum integrates nothing, so it takes the masses of exact points as they are."""
    if _unweighed(join):
        _divide_out(join, 0)
