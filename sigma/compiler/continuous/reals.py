"""Real variables in a join: binding them to places, and finding the nodes that stand for a place."""

from __future__ import annotations

from msgspec.structs import replace

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.rules.join import Join, Point, as_affine
from sigma.compiler.storage.stores import RowStore
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, Variable, term_variables
from sigma.piecewise import Reals, Region
from sigma.vm import instructions as op
from sigma.vm.continuous import grids, refinement
from sigma.vm.header import ONE, REAL_INSTANCES, ZERO

# A term that a variable will be written through, and the grid that it will land on.
Target = tuple[Variable | Affine, Linear]


def real_domain(join: Join, name: str) -> Reals:
    domain = join.rule.variables[name]
    assert isinstance(domain, Reals)
    return domain


def is_scored(join: Join, action: Pattern | None) -> bool:
    """Whether an action writes scores, so that even an amount of 0 makes a candidate."""
    return action is not None and join.space.stores[action.predicate].is_scored


def slope(term: Variable | Affine, name: str) -> float:
    return dict(as_affine(term).coefficients)[name]


def point_at(asm: Assembler, grid: Linear, node: Linear) -> Point:
    point = asm.cells(grids.POINT)
    asm.do(grids.locate, point, grid, node)
    return Point(point + grids.POINT_X, point + grids.POINT_IS_ATOM, point + grids.POINT_WEIGHT, node)


def each_node(join: Join, grid: Linear) -> Point:
    return point_at(join.asm, grid, join.asm.each(grid))


def point_of(join: Join, term: Variable | Affine, domain: Reals, clamping: bool = True) -> Point:
    """Where a bound term lies. It is exact if all of its variables are."""
    asm, x, exact = join.asm, join.value_of(term), ONE
    for name in join.rule.reals_in(term):
        exact = asm.calculate("*", exact, join.points[name].exact)
    if isinstance(term, Affine) and term.clamp and clamping:
        x = asm.calculate("min", asm.calculate("max", x, asm.constant(domain.low)), asm.constant(domain.high))
    return Point(x, exact)


def require_within(join: Join, point: Point, domain: Reals, region: Region) -> None:
    if region.everything:
        return
    asm, inside = join.asm, ZERO
    for low, high in region.spans:
        above = asm.calculate(">=", point.x, asm.constant(low))
        below = asm.calculate("<=" if high >= domain.high else "<", point.x, asm.constant(high))
        inside = asm.calculate("+", inside, asm.calculate("*", above, below))
    for label in region.labels:
        there = asm.calculate("=", point.x, asm.constant(float(label)))
        inside = asm.calculate("+", inside, asm.calculate("*", there, point.exact))
    asm.weigh(inside)


def row_of(join: Join, store: RowStore, pattern: Pattern) -> Linear:
    """Loop over the rows that a pattern may name: all of them, where it depends on a real that is not yet bound."""
    indices = {}
    for position in store.rows.positions:
        term = pattern.terms[position]
        join.enumerate(term_variables(term))
        domain, clamped = store.domains[position], isinstance(term, Affine) and term.clamp
        with join.extents.using({} if clamped else {domain.name: store.span(position)}):
            indices[position] = join.locate(Region() if join.unbound(term_variables(term)) else term, domain)
    return store.rows.index(indices)


def new_grid(join: Join, domain: Reals, outline: Linear | None = None) -> Linear:
    """Begin a grid over a type, or over the part of it that an outline covers."""
    grid = Linear(join.extents.grids(domain))
    join.asm.do(grids.begin, grid, join.extents.blank(domain.low, domain.high), outline or Linear())
    return grid


def grid_for_sums(join: Join, term: Variable | Affine) -> Linear:
    """Begin a grid with no cuts, whose bounds hold the sum of any of a term's reals."""
    domains = {name: real_domain(join, name) for name in join.rule.reals_in(term)}
    reach = 2 * sum(abs(slope(term, name)) * max(-domain.low, domain.high) for name, domain in domains.items())
    grid = new_grid(join, Reals("", -reach, reach))
    join.asm.set(grid + grids.CUTS, 0)
    return grid


def offset_of(join: Join, term: Variable | Affine) -> int:
    """A register that holds a term's value, less what its unbound reals add."""
    for name in join.unbound(join.rule.reals_in(term)):
        join = join.at(name, ZERO)
    return join.value_of(term)


def count_visits(join: Join, grid: Linear, nested: bool = False) -> None:
    """Count the nodes of a grid that is about to be looped over. The outermost loop starts the count."""
    if sum(map(join.rule.is_real, join.rule.variables)) > 1:
        join.asm.do(refinement.count_visits, grid, int(nested or bool(join.points)))


def bind_to_nodes(
    join: Join, name: str, grid: Linear, pieces: int = 0, carried: bool = False, nested: bool = False
) -> None:
    """Finish a grid, and bind a variable to each of its nodes.

    A unique one multiplies in the node's weight, unless it is maximised over and its mass is not `carried` on.
    """
    rule, asm = join.rule, join.asm
    asm.do(grids.finish, grid, pieces)
    count_visits(join, grid, nested)
    join.points[name] = point = each_node(join, grid)
    require_within(join, point, real_domain(join, name), rule.regions.get(name, Region()))
    if name in rule.unique and (carried or not rule.maximises):
        join.weight = asm.calculate("*", join.weight, point.weight)
        join.points[name] = replace(point, integrated=True)


def solve(join: Join, term: Variable | Affine, name: str, point: Point) -> None:
    """Bind the one variable that a term lacks, so that the term lies at a point."""
    asm, domain, x = join.asm, real_domain(join, name), point.x
    if isinstance(term, Affine):
        x = asm.calculate(
            "/", asm.calculate("-", x, join.value_of(term, without=name)), asm.constant(slope(term, name))
        )
        asm.require(x, ">=", asm.constant(domain.low))
        asm.require(x, "<=", asm.constant(domain.high))
    join.points[name] = Point(x, point.exact, point.weight, point.node)
    require_within(join, join.points[name], domain, join.rule.regions.get(name, Region()))


def refuse_intervals(join: Join) -> None:
    """Each value of a universal real is an instance, and those of an interval are too many to add or multiply."""
    for name in filter(join.points.__contains__, join.rule.universal):
        with join.asm.block():
            join.asm.weigh(join.points[name].exact, passing=False)
            join.asm.do(op.fail, REAL_INSTANCES, 0)


def near(asm: Assembler, grid: Linear, point: Point, how: int) -> int:
    terms = asm.cells(grids.TERMS)
    asm.test(grids.near, grid, point.x, point.exact, how, terms)
    return terms


def deposit(join: Join, grid: Linear, point: Point, how: int = grids.DEPOSIT) -> Linear:
    """Loop over the nodes that stand for a point, multiplying in their shares."""
    node, join.weight = join.asm.terms(near(join.asm, grid, point, how), join.weight)
    return node


def add_atoms_at_cuts(join: Join, grid: Linear) -> None:
    join.asm.do(grids.borrow, grid, grid, ONE, ZERO, grids.MIRRORED)
