"""Real variables in a join: the grids that they are integrated on, and reading and writing between grids."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sigma.graph.rules import Rule, names_in, term_variables
from sigma.kernels import grids, instructions as op
from sigma.kernels.header import ONE, REAL_INSTANCES, ZERO
from sigma.kernels.memory import SUM
from sigma.language.model import Affine, Call, Expression, Pattern, Term, Variable
from sigma.piecewise import Integers, Reals, Region
from sigma.plan.assembler import Assembler
from sigma.plan.degrees import degree_of
from sigma.plan.functions import FunctionStore
from sigma.plan.join import Join, Point, as_affine
from sigma.plan.linear import Linear
from sigma.plan.stores import RowStore

# An integer type with more values than this is not cut at each of them.
MOST_INTEGER_CUTS = 2**14
# A test that is not linear is tried at this many places, and each change is then narrowed by halving.
TRIALS, HALVINGS = 1024, 44

# A term that a variable will be written through, and the grid that it will land on.
Target = tuple[Variable | Affine, Linear]


@dataclass(frozen=True)
class Image:
    """Where the cuts of a variable x go: to `scale * x + shift` on a grid. `shift` is a register."""

    grid: Linear
    scale: float = 1.0
    shift: int = ZERO
    held: int = 0


def real_domain(join: Join, name: str) -> Reals:
    domain = join.rule.variables[name]
    assert isinstance(domain, Reals)
    return domain


def slope(term: Variable | Affine, name: str) -> float:
    return dict(as_affine(term).coefficients)[name]


def point_at(join: Join, grid: Linear, node: Linear) -> Point:
    point = join.asm.cells(3)
    join.asm.do(op.NODE, point, grid, node)
    return Point(point, point + 1, point + 2, node)


def each_node(join: Join, grid: Linear) -> Point:
    return point_at(join, grid, join.asm.each(grid))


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


def cut_region(join: Join, image: Image, region: Region) -> None:
    asm = join.asm
    ends = [(end, 0) for span in region.spans for end in span]
    for x, options in ends + [(float(label), grids.WITH_ATOMS) for label in region.labels]:
        asm.do(op.CUT, image.grid, _shifted(join, asm.constant(x * image.scale), image.shift), options)


def _shifted(join: Join, x: int, shift: int) -> int:
    return x if shift == ZERO else join.asm.calculate("+", x, shift)


def borrow(join: Join, image: Image, source: Linear, term: Variable | Affine, name: str, atoms: int = 0) -> None:
    """The source is a grid over the term, so its cuts go back through the term to the variable, and on."""
    asm, scale = join.asm, image.scale / slope(term, name)
    rest = join.value_of(term, without=name)
    shift = image.shift if rest == ZERO else _shifted(join, asm.calculate("*", rest, asm.constant(-scale)), image.shift)
    asm.do(op.BORROW, image.grid, source, asm.constant(scale), shift, atoms | image.held)


def cut_for(join: Join, name: str, image: Image, patterns: Sequence[Pattern], action: Pattern | None = None) -> None:
    """Cut a grid wherever something that a real variable is multiplied by is cut."""
    rule, space, asm = join.rule, join.space, join.asm
    for pattern in (*patterns, *filter(None, [action])):
        for position, term in enumerate(pattern.terms):
            if not isinstance(term, Region) and join.unbound(join.rule.reals_in(term)) == [name]:
                with asm.block():
                    _cut_for_term(join.fork(ONE), name, image, pattern, position, read=pattern is not action)
    filters = rule.filters(*filter(None, [action]))
    tables: list[tuple[FunctionStore, Sequence[str]]] = [(space.filter(rule.name, t), [n]) for n, t in filters]
    if function := space.function_of(rule):
        tables.append((function, rule.function_variables))
    for table, variables in tables:
        if name in variables:
            with asm.block():
                borrow(join, image, _grid_of(join, table, variables, variables.index(name)), Variable(name), name)
    for test in rule.where:
        if name in names_in("variable", test) and all(value in join.values for value in names_in("value", test)):
            with asm.block():
                _cut_at_threshold(join.fork(ONE), name, image, test)
    if name in rule.regions:
        cut_region(join, image, rule.regions[name])


def _cut_for_term(join: Join, name: str, image: Image, pattern: Pattern, position: int, read: bool) -> None:
    store, term = join.space.stores[pattern.predicate], pattern.terms[position]
    domain = store.domains[position]
    assert not isinstance(term, Region)
    join.enumerate(term_variables(term))
    if isinstance(domain, Integers) and domain.size <= MOST_INTEGER_CUTS:
        integers = join.extents.fixed_grid([float(k) for k in range(domain.low - 1, domain.high + 2)])
        borrow(join, Image(image.grid, image.scale, image.shift), Linear(integers), term, name)
    elif isinstance(domain, Reals) and read:
        assert isinstance(store, RowStore)
        borrow(
            join, image, store.grid(store.grids, position, row_of(join, store, pattern)), term, name, grids.WITH_ATOMS
        )


def row_of(join: Join, store: RowStore, pattern: Pattern) -> Linear:
    """Loop over the rows that a pattern may name: all of them, where it depends on a real that is not yet bound."""
    indices = {}
    for position in store.rows.positions:
        term = pattern.terms[position]
        join.enumerate(term_variables(term))
        indices[position] = join.locate(
            Region() if join.unbound(term_variables(term)) else term, store.domains[position]
        )
    return store.rows.index(indices)


def _grid_of(join: Join, table: FunctionStore, variables: Sequence[str], axis: int) -> Linear:
    if not (table.has_density and axis in table.function.children):
        return Linear(table.axes[axis].grid)
    known = {p: join.indices[variables[p]] for p in table.parents if variables[p] in join.indices}
    return table.drawing_of(table.row_of({p: known[p] if p in known else table.each(p) for p in table.parents}))


def _cut_at_threshold(join: Join, name: str, image: Image, test: Call) -> None:
    asm = join.asm
    join.enumerate(names_in("variable", test))
    drawn = join.with_draws(test, repr(test))
    assert isinstance(drawn, Call)
    if linear := degree_of(difference := Call("-", drawn.operands), {name: 1}) == 1:
        root = _root(join, name, difference)
    elif test.operator not in ("=", "!="):
        root = _each_change(join, name, drawn)
    else:
        return
    place = _shifted(join, asm.calculate("*", root, asm.constant(image.scale)), image.shift)
    asm.do(op.CUT, image.grid, place, grids.WITH_ATOMS if test.operator == "=" else 0)
    if linear and test.operator != "=" and name not in join.rule.unique:
        # A piece holds its left end. Where the test gives that end to the other side, a degree needs an atom.
        if test.operator != "!=":
            beyond = join.at(name, asm.calculate("+", root, asm.constant(_width(real_domain(join, name)))))
            asm.require(beyond.evaluate(difference), ">" if test.operator in ("<=", ">") else "<", ZERO)
        asm.do(op.CUT, image.grid, place, grids.WITH_ATOMS)


def _width(domain: Reals) -> float:
    return domain.high - domain.low


def _root(join: Join, name: str, line: Expression) -> int:
    """Where a line is 0. A second step makes up for what the first lost to rounding."""
    asm, domain = join.asm, real_domain(join, name)
    root, high = asm.constant(domain.low), asm.constant(domain.high)
    rise = asm.calculate("-", join.at(name, high).evaluate(line), join.at(name, root).evaluate(line))
    run = asm.calculate("/", asm.constant(_width(domain)), rise)
    for _ in range(2):
        root = asm.calculate("-", root, asm.calculate("*", join.at(name, root).evaluate(line), run))
    return root


def _each_change(join: Join, name: str, test: Expression) -> int:
    """Loop over the places where a test starts or stops holding."""
    asm, domain = join.asm, real_domain(join, name)
    step = _width(domain) / TRIALS
    low, gap = asm.number(asm.count(TRIALS), step, domain.low), asm.cells()
    asm.merge(gap, asm.constant(step))
    before = join.at(name, low).evaluate(test)
    asm.require(before, "!=", join.at(name, asm.calculate("+", low, gap)).evaluate(test))
    with asm.block():
        asm.count(HALVINGS)
        asm.merge(gap, gap, asm.constant(0.5))
        middle = asm.calculate("+", low, gap)
        asm.require(before, "=", join.at(name, middle).evaluate(test))
        asm.merge(low, middle)
    return low


def new_grid(join: Join, domain: Reals, outline: Linear | None = None) -> Linear:
    """Begin a grid over a type, or over the part of it that an outline covers."""
    grid = Linear(join.extents.grids(domain))
    join.asm.do(op.BEGIN_GRID, grid, join.extents.blank(domain.low, domain.high), outline or Linear())
    return grid


def add_atoms_at_cuts(join: Join, grid: Linear) -> None:
    asm, cuts = join.asm, join.asm.cells(2)
    asm.set(cuts + 1, join.extents.cut_count(grid))
    with asm.block():
        asm.do(op.CUT, grid, asm.fetch(join.extents.cuts(grid) + asm.each(cuts)), grids.WITH_ATOMS)


def multiplied_by(rule: Rule, action: Pattern | None) -> tuple[Pattern, ...]:
    """The patterns whose values reach an action, or with none, the rule's own factor."""
    return rule.conditions + (rule.condacts if action else ())


def own_grid(join: Join, name: str, action: Pattern | None, outline: Linear | None = None) -> Linear:
    """Begin the grid that a variable is integrated on."""
    grid, rule = new_grid(join, real_domain(join, name), outline), join.rule
    cut_for(join, name, Image(grid), multiplied_by(rule, action), action)
    return grid


def bind_to_nodes(join: Join, name: str, grid: Linear, pieces: int = 0, carried: bool = False) -> None:
    """Finish a grid, and bind a variable to each of its nodes.

    A unique one multiplies in the node's weight, unless it is maximised over and its mass is not `carried` on.
    """
    rule, asm = join.rule, join.asm
    asm.do(op.FINISH_GRID, grid, pieces)
    join.points[name] = point = each_node(join, grid)
    require_within(join, point, real_domain(join, name), rule.regions.get(name, Region()))
    if name in rule.unique and (carried or not rule.maximises):
        join.weight = asm.calculate("*", join.weight, point.weight)
        join.points[name] = replace(point, integrated=True)


def integrate(
    join: Join, name: str, pieces: int = 0, targets: Sequence[Target] = (), action: Pattern | None = None
) -> None:
    """Bind a real variable to each node of a grid of its own, which is also cut where its targets are."""
    grid = own_grid(join, name, action)
    own = [(term, target) for term, target in targets if name in term_variables(term)]
    for term, target in own:
        borrow(join, Image(grid), target, term, name)
    if own and pieces == grids.ROUGH_PIECES and name in join.rule.unique:  # mass has no peaks to find
        pieces = grids.ROUGH_WITHOUT_SLIVERS
    bind_to_nodes(join, name, grid, pieces, carried=bool(own))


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
            join.asm.do(op.FAIL, REAL_INSTANCES, 0)


def near(join: Join, grid: Linear, point: Point, how: int) -> int:
    terms = join.asm.cells(grids.TERMS)
    join.asm.test(op.NEAR, terms, grid, point.x, point.exact, how)
    return terms


def deposit(join: Join, grid: Linear, point: Point, how: int = grids.DEPOSIT) -> Linear:
    """Loop over the nodes that stand for a point, multiplying in their shares."""
    node, join.weight = join.asm.terms(near(join, grid, point, how), join.weight)
    return node


def read_row(
    join: Join, store: RowStore, pattern: Pattern, row: Linear, known: dict[int, Linear]
) -> tuple[Mapping[int, Linear], int]:
    """Loop over the real regions of a condition, and read the row at each place."""
    asm, sums = join.asm, store.predicate.kind == "distribution"
    points: dict[int, Point] = {}
    pinned = []
    for position in store.reals:
        term, domain, grid = pattern.terms[position], store.domains[position], store.grid(store.grids, position, row)
        assert isinstance(domain, Reals)
        if not isinstance(term, Region):
            points[position] = point_of(join, term, domain)
            pinned += [] if join.rule.reals_in(term) else [position]
        elif len(term.labels) == 1 and not term.spans:
            points[position] = Point(asm.constant(float(term.labels[0])))
            pinned.append(position)
        else:
            points[position] = _each_within(join, grid, domain, term, 0 if sums else _pieces_to_peak(join, store))
            join.weight = asm.calculate("*", join.weight, points[position].weight if sums else ONE)
    start = store.content.row(row) + store.columns.index(known | dict.fromkeys(store.reals, Linear()))
    value = _interpolate(join, store, row, start, points)
    for _ in pinned if sums else ():  # an exact point reads the mass there if there is one, and otherwise the density
        value = as_mass(asm, value)
    for position in set(points).difference(pinned) if sums else ():
        value = _stretched(join, value, pattern.terms[position])
    return known | {position: point.node for position, point in points.items()}, asm.weigh(value, join.weight)


def as_mass(asm: Assembler, value: int, spared: int = 0) -> int:
    """What an atom holds, as a mass if it is one, and otherwise as it is. It stays a density on `spared` axes."""
    return scaled_if(asm, is_massive(asm, value, spared), value, grids.ATOM_WEIGHT)


def is_massive(asm: Assembler, value: int, spared: int = 0) -> int:
    return asm.calculate(">", asm.calculate("abs", value), asm.constant(grids.MASSIVE / grids.ATOM_WEIGHT**spared))


def scaled_if(asm: Assembler, flag: int, value: int, scale: float) -> int:
    return value if scale == 1 else asm.calculate("*", value, asm.calculate("^", asm.constant(scale), flag))


def _stretched(join: Join, value: int, term: Term) -> int:
    """A density that is read through an affine keeps its mass."""
    names, asm = join.rule.reals_in(term), join.asm
    if not isinstance(term, Affine) or len(names) != 1 or abs(slope(term, names[0])) == 1:
        return value
    stretch = asm.calculate(
        "^", asm.constant(abs(slope(term, names[0]))), asm.calculate("<", value, asm.constant(grids.MASSIVE))
    )
    return asm.calculate("*", value, stretch)


def read_as_mass(join: Join, pattern: Pattern, value: int) -> int:
    """What a condition has read, with the mass of an exact point in place of its huge density."""
    for _ in measured(join.rule, pattern):
        value = as_mass(join.asm, value)
    return value


def measured(rule: Rule, *patterns: Pattern) -> list[str]:
    """Each use of a real variable in a real argument of a distribution."""
    arguments = [pair for pattern in patterns for pair in rule.arguments(pattern)]
    return [n for a, term in arguments if a.unique and isinstance(a.domain, Reals) for n in rule.reals_in(term)]


def count_masses_once(join: Join, pattern: Pattern) -> None:
    """Two masses at one point are still one mass, whether two conditions read them or two arguments of one."""
    uses = measured(join.rule, *(condition for condition in join.rule.conditions if not condition.negated))
    bound = {name for name in uses if name in join.points}
    unweighed = sum(not join.points[name].integrated for name in bound)
    for name in measured(join.rule, pattern):
        if uses.count(name) > 1:
            join.weight = as_mass(join.asm, join.weight, unweighed)


def weigh_as_masses(join: Join) -> None:
    """A degree or a maximum integrates nothing, so it takes the masses of exact points as they are."""
    for name in set(measured(join.rule, *join.rule.conditions)):
        if name in join.points and not join.points[name].integrated:
            join.weight = as_mass(join.asm, join.weight)


def _pieces_to_peak(join: Join, store: RowStore) -> int:
    return grids.ROUGH_PIECES if join.space.degrees.stored[store.name] else 0


def _each_within(join: Join, source: Linear, domain: Reals, region: Region, pieces: int) -> Point:
    grid = new_grid(join, domain)
    join.asm.do(op.BORROW, grid, source, ONE, ZERO, grids.WITH_ATOMS)
    cut_region(join, Image(grid), region)
    join.asm.do(op.FINISH_GRID, grid, pieces)
    point = each_node(join, grid)
    require_within(join, point, domain, region)
    return point


def _interpolate(join: Join, store: RowStore, row: Linear, start: Linear, points: dict[int, Point]) -> int:
    asm, (*outer, last) = join.asm, store.reals
    value = asm.zeroed()
    with asm.block():
        inner = join.fork(ONE)
        for position in outer:
            node = deposit(inner, store.grid(store.grids, position, row), points[position], grids.READ)
            start += node * store.columns.stride(position)
        terms = near(join, store.grid(store.grids, last, row), points[last], grids.READ)
        asm.merge(value, asm.result(op.INTERPOLATE, terms, start, store.columns.stride(last), inner.weight), mode=SUM)
    return asm.calculate("relu", value)
