"""Cutting a real variable's grid wherever anything that it is multiplied by is cut."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.continuous import seeding
from sigma.compiler.continuous.reals import (
    new_grid,
    real_domain,
    row_of,
    slope,
)
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.compiler.storage.stores import RowStore
from sigma.graph.rules import Rule
from sigma.ir.linear import Linear
from sigma.language.model import Affine, Pattern, Variable, names_in, term_variables
from sigma.piecewise import Integers, Reals, Region
from sigma.vm.continuous import grids
from sigma.vm.header import ONE, ZERO

# An integer type with more values than this is not cut at each of them.
MOST_INTEGER_CUTS = 2**14


class Image(Struct, frozen=True):
    """Where the cuts of a variable x go: to `scale * x + shift` on a grid. `shift` is a register."""

    grid: Linear
    scale: float = 1.0
    shift: int = ZERO
    held: int = 0


def image_through(join: Join, term: Variable | Affine, name: str, target: Image) -> Image:
    return replace(target, scale=slope(term, name), shift=join.value_of(term, without=name))


def cut_at(join: Join, image: Image, x: int, options: int) -> None:
    place = join.asm.calculate("*", x, join.asm.constant(image.scale))
    join.asm.do(grids.cut, image.grid, _shifted(join, place, image.shift), options)


def width_at(join: Join, image: Image, x: int) -> int:
    """How wide the pieces are around a place, as the variable measures them."""
    asm, place = join.asm, _shifted(join, join.asm.calculate("*", x, join.asm.constant(image.scale)), image.shift)
    return asm.calculate("*", asm.result(grids.width_at, image.grid, place), asm.constant(abs(1 / image.scale)))


def cut_region(join: Join, image: Image, region: Region) -> None:
    ends = [(end, 0) for span in region.spans for end in span]
    for x, options in ends + [(float(label), grids.WITH_ATOMS) for label in region.labels]:
        cut_at(join, image, join.asm.constant(x), options)


def _shifted(join: Join, x: int, shift: int) -> int:
    return x if shift == ZERO else join.asm.calculate("+", x, shift)


def borrow(join: Join, image: Image, source: Linear, term: Variable | Affine, name: str, options: int = 0) -> None:
    """The source is a grid over the term, so its cuts go back through the term to the variable, and on."""
    asm, scale = join.asm, image.scale / slope(term, name)
    rest = join.value_of(term, without=name)
    shift = image.shift if rest == ZERO else _shifted(join, asm.calculate("*", rest, asm.constant(-scale)), image.shift)
    asm.do(grids.borrow, image.grid, source, asm.constant(scale), shift, options | image.held)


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
        tables += [(table, rule.function_variables) for table in (function, function.start) if table]
    for table, variables in tables:
        if name in variables:
            with asm.block():
                for grid in _grids_of(join, table, variables, variables.index(name)):
                    borrow(join, image, grid, Variable(name), name)
    if function and any(rule.function_variables[child] == name for child in function.pointed):
        with asm.block():
            cut_at(join, image, function.each_point_mass()[1], grids.WITH_ATOMS | image.held)
    for test in rule.where:
        lacking = {name, *filter(rule.is_real, join.unbound(names_in("variable", test)))}
        known = len(lacking) == 1 and all(value in join.values for value in names_in("value", test))
        if name in names_in("variable", test) and known:
            with asm.block():
                seeding.cut_at_threshold(join.fork(ONE), name, test, partial(cut_at, join, image))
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
        mirrored = slope(term, name) < 0 and store.predicate.kind == "fact" and name not in join.rule.unique
        source = store.grid(store.grids, position, row_of(join, store, pattern))
        borrow(join, image, source, term, name, grids.WITH_ATOMS | grids.MIRRORED * mirrored)


def _grids_of(join: Join, table: FunctionStore, variables: Sequence[str], axis: int) -> Iterator[Linear]:
    """The last may open a loop over the table's rows."""
    if (formula := table.function.table.formula) and not table.rule:
        yield Linear(join.extents.fixed_grid(formula.cuts[axis]))
    elif table.mixture:
        yield from map(Linear, (table.axes[axis].grid, table.mixture.outer_grid(axis)))
        yield table.mixture.grid_of(_each_row(join, table, variables), axis)
    elif table.has_density and axis in table.function.children:
        yield table.drawing_of(_each_row(join, table, variables))
    else:
        yield Linear(table.axes[axis].grid)


def _each_row(join: Join, table: FunctionStore, variables: Sequence[str]) -> Linear:
    known = {p: join.indices[variables[p]] for p in table.parents if variables[p] in join.indices}
    return table.row_of({p: known[p] if p in known else table.each(p) for p in table.parents})


def multiplied_by(rule: Rule, action: Pattern | None) -> tuple[Pattern, ...]:
    """The patterns whose values reach an action, or with none, the rule's own factor."""
    return rule.conditions + (rule.condacts if action else ())


def own_grid(join: Join, name: str, action: Pattern | None, outline: Linear | None = None) -> Linear:
    """Begin the grid that a variable is integrated on."""
    grid, rule = new_grid(join, real_domain(join, name), outline), join.rule
    cut_for(join, name, Image(grid), multiplied_by(rule, action), action)
    return grid
