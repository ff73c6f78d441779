"""The gamma network: reading a conditional's function, and its filters, where a join has bound their variables."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from sigma.compiler.continuous import point_masses
from sigma.compiler.continuous.reals import require_within
from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore, follows_formula
from sigma.ir.linear import Linear
from sigma.language.checking.expressions import substituted
from sigma.language.model import Expression, Formula, Name, Pattern
from sigma.piecewise import Reals, Region
from sigma.vm import continuous
from sigma.vm.continuous import grids
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage.memory import SUM

# The share by which rounding can set a drawing apart from the table that it was drawn from.
FIT_ROUNDING = 1e-9


def _ends(join: Join, grid: Linear, name: str) -> int:
    terms = join.asm.cells(4)
    join.asm.test(grids.ends, grid, join.points[name].x, terms)
    return terms


def entries(join: Join, table: FunctionStore, variables: Sequence[str], axes: Sequence[int]) -> dict[int, Linear]:
    """Loop over the entries on some axes that count at the bound variables, multiplying in their shares."""
    asm, indices = join.asm, {}
    for position in axes:
        if position not in table.reals:
            indices[position] = join.indices[variables[position]]
            continue
        terms = _ends(join, Linear(table.axes[position].grid), variables[position])
        indices[position], join.weight = asm.terms(terms, join.weight)
        if position in table.areas:
            join.weight = asm.calculate("/", join.weight, asm.fetch(indices[position] + table.areas[position]))
    return indices


def entry_offset(join: Join, function: FunctionStore) -> Linear:
    """As `entries`, over all the axes of the rule's own function. Gives each one's offset among the cells."""
    return function.offset_of(entries(join, function, join.rule.function_variables, function.order))


@contextmanager
def watching_examples(function: FunctionStore | None) -> Iterator[None]:
    """The bindings that are noted meanwhile make up one example, for which the function may need more cuts."""
    watched = function.examples.values() if function else ()
    for examples in watched:
        examples.begin()
    yield
    for examples in watched:
        examples.end()


def note_example(join: Join, function: FunctionStore) -> None:
    for position, examples in function.examples.items():
        point = join.points[join.rule.function_variables[position]]
        examples.note(point.x, point.exact, join.weight)


def interpolated(
    join: Join, table: FunctionStore, variables: Sequence[str], indices: dict[int, Linear], axis: int
) -> int:
    """The join's weight times the table's value along a real axis, at given entries of the others."""
    asm, name = join.asm, variables[axis]
    if not table.has_density:
        terms = _ends(join, Linear(table.axes[axis].grid), name)
        return asm.result(
            grids.interpolate, terms, table.offset_of(indices) + table.cells, table.strides[axis], join.weight
        )
    row = table.row_of(indices)
    grid = table.drawing_of(row)
    value = asm.result(grids.interpolate, _ends(join, grid, name), grid + table.drawn_values, 1, join.weight)
    _read_point_mass(
        join, table, name, value, lambda slot: asm.calculate("*", table.point_mass(row, slot), join.weight)
    )
    return value


def _read_point_mass(join: Join, table: FunctionStore, name: str, value: int, mass: Callable[[Linear], int]) -> None:
    """Replace the density in a register, if a variable lies exactly where a point mass has been learned."""
    asm = join.asm
    with asm.block():
        slot, place = table.each_point_mass()
        asm.weigh(join.points[name].exact)
        asm.require(join.points[name].x, "=", place)
        # Where a condition has read a mass at the same point, the two are one.
        first = asm.calculate("=", point_masses.count_of(join, name), ZERO)
        asm.merge(value, point_masses.scaled_if(asm, first, mass(slot), 1 / grids.ATOM_WEIGHT))


def table_value(join: Join, table: FunctionStore, variables: Sequence[str]) -> int:
    """A register that holds a table's value, which may be 0."""
    asm, inner = join.asm, join.fork(ONE)
    if not table.reals:
        return table.fetch(entries(inner, table, variables, table.order))
    out = asm.zeroed()
    with asm.block():
        asm.merge(out, *parts_of_value(inner, table, variables), SUM)
    return out


def parts_of_value(join: Join, table: FunctionStore, variables: Sequence[str]) -> tuple[int, int]:
    """Loop over pairs whose products sum to the join's weight times the value of a table that has real axes."""
    if table.mixture:
        return mixture_value(join, table, variables)[0], join.weight
    if table.start:
        value = table_value(join, table.start, variables)
        with join.asm.block():
            join.asm.merge(value, *_interpolated_parts(join.fork(ONE), table, variables), SUM)
        return value, join.weight
    if not follows_formula(table.function):
        return _interpolated_parts(join, table, variables)
    asm, fitted = join.asm, join.asm.zeroed()
    written = join.space.filter(table.name, table.function.table) if table.has_density else table
    with asm.block():
        asm.merge(fitted, *_interpolated_parts(join.fork(ONE), written, variables), SUM)
    value = _evaluated(join, table, variables, fitted, _total_of_row(join, table, variables))
    if not table.has_density:
        return value, join.weight
    indices = entries(join, table, variables, table.parents)
    share = asm.fetch(table.sketch_of(table.row_of(indices)) + continuous.sketches.INITIAL_SHARE)
    drawn = asm.zeroed()
    with asm.block():
        asm.merge(drawn, interpolated(join.fork(ONE), table, variables, indices, table.order[-1]))
    learned = asm.calculate("-", drawn, asm.calculate("*", share, fitted))
    # What the drawing has of the start is swapped for the formula. Rounding may leave a trace of it, which is dropped.
    asm.merge(learned, learned, asm.calculate(">", learned, asm.calculate("*", drawn, asm.constant(FIT_ROUNDING))))
    return asm.calculate("+", learned, asm.calculate("*", share, value)), join.weight


def mixture_value(join: Join, table: FunctionStore, variables: Sequence[str]) -> tuple[int, Linear, Linear, int]:
    """A mixture's value at the bound variables, with the row, the outcome and the point that they name."""
    assert table.mixture
    written = table_value(join, table.start, variables) if table.start else ONE
    whole = {p: Linear() for p in table.reals if table.axes[p].capacity == 1}
    indices = whole | entries(join, table, variables, [p for p in table.order if p not in whole])
    row, outcome = table.row_of(indices), table.offset_of({p: indices[p] for p in table.function.children})
    point = table.mixture.point({position: join.points[variables[position]].x for position in table.reals})
    evaluate = partial(
        join.asm.result, continuous.conditioning.evaluate, table.mixture.table, row, outcome, point, written
    )
    value = evaluate(ZERO)
    for child in table.pointed:
        _read_point_mass(join, table, variables[child], value, lambda _: evaluate(ONE))
    return value, row, outcome, point


def _interpolated_parts(join: Join, table: FunctionStore, variables: Sequence[str]) -> tuple[int, int]:
    last = [position for position in table.order if position in table.reals and position not in table.areas][-1:]
    indices = entries(join, table, variables, [position for position in table.order if position not in last])
    if last:
        return interpolated(join, table, variables, indices, last[0]), ONE
    return join.asm.fetch(table.offset_of(indices) + table.cells), join.weight


def formula_entries(table: FunctionStore, variables: Sequence[str]) -> list[tuple[Expression, Sequence[Region]]]:
    """The entries that are evaluated in place of a fitted table, in the variables of one of its uses."""
    formula = table.function.table.formula
    if not (formula and follows_formula(table.function)):
        return []
    return [(_renamed(value, formula, variables), regions) for value, regions in formula.entries]


def _renamed(expression: Expression, formula: Formula, variables: Sequence[str]) -> Expression:
    names = {own: Name(name, "variable") for own, name in zip(formula.variables, variables, strict=True)}
    return substituted(expression, names)


def require_entry(join: Join, regions: Sequence[Region], variables: Sequence[str]) -> None:
    for name, region in zip(variables, regions, strict=False):
        if isinstance(domain := join.rule.variables[name], Reals):
            require_within(join, join.points[name], domain, region)
        else:
            join.extents.require(join.indices[name], domain, region)


def _total_of_row(join: Join, table: FunctionStore, variables: Sequence[str]) -> int:
    asm, formula = join.asm, table.function.table.formula
    assert formula
    if totals := formula.totals:
        for key, expression in totals.parts.items():
            join = join.at(key, join.evaluate(_renamed(expression, formula, variables)))
        names = dict(zip(formula.variables, variables, strict=True))
        axes = [names.get(axis, axis) for axis in totals.axes]
        return asm.calculate("exp", table_value(join, join.space.filter(table.name, totals.logs), axes))
    if not table.function.children:
        return ONE
    total = asm.zeroed()
    with asm.block():
        each = join.with_indices({variables[child]: table.each(child) for child in table.function.children})
        asm.merge(total, _evaluated(each, table, variables, ZERO, ONE), mode=SUM)
    return total


def _evaluated(join: Join, table: FunctionStore, variables: Sequence[str], fitted: int, total: int) -> int:
    """The last entry that covers the variables, over a total. Where that is 0/0, the table has its limit."""
    asm, value = join.asm, join.asm.zeroed()
    for expression, regions in formula_entries(table, variables):
        with asm.block():
            require_entry(inner := join.fork(ONE), regions, variables)
            result = asm.calculate("/", inner.evaluate(expression), total)
            asm.merge(value, fitted)
            asm.require(asm.calculate("-", result, result), "=", ZERO)
            asm.merge(value, result if table.signed else asm.calculate("relu", result))
    return value


def function_value(join: Join) -> int:
    function = join.space.function_of(join.rule)
    return table_value(join, function, join.rule.function_variables) if function else ONE


def weighing_value(join: Join) -> int:
    return join.evaluate(join.rule.weighing) if join.rule.weighing else ONE


def filter_values(join: Join, *actions: Pattern) -> list[int]:
    filters = join.rule.filters(*actions)
    return [table_value(join, join.space.filter(join.rule.name, table), (name,)) for name, table in filters]


def apply_filters(join: Join, *actions: Pattern) -> None:
    for value in filter_values(join, *actions):
        join.multiply(value)
