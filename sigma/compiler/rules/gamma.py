"""The gamma network: reading a conditional's function, and its filters, where a join has bound their variables."""

from __future__ import annotations

from collections.abc import Sequence

from sigma.compiler.rules.join import Join
from sigma.compiler.storage.functions import FunctionStore
from sigma.ir.linear import Linear
from sigma.language.model import Pattern
from sigma.vm.continuous import grids
from sigma.vm.header import ONE
from sigma.vm.storage.memory import SUM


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


def interpolated(
    join: Join, table: FunctionStore, variables: Sequence[str], indices: dict[int, Linear], axis: int
) -> int:
    """The join's weight times the table's value along a real axis, at given entries of the others."""
    if table.has_density:
        grid = table.drawing_of(table.row_of(indices))
        start, stride = grid + table.drawn_values, 1
    else:
        grid, start, stride = Linear(table.axes[axis].grid), table.offset_of(indices) + table.cells, table.strides[axis]
    return join.asm.result(grids.interpolate, _ends(join, grid, variables[axis]), start, stride, join.weight)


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
    last = [position for position in table.order if position in table.reals and position not in table.areas][-1:]
    indices = entries(join, table, variables, [position for position in table.order if position not in last])
    if last:
        return interpolated(join, table, variables, indices, last[0]), ONE
    return join.asm.fetch(table.offset_of(indices) + table.cells), join.weight


def function_value(join: Join) -> int:
    function = join.space.function_of(join.rule)
    return table_value(join, function, join.rule.function_variables) if function else ONE


def filter_values(join: Join, *actions: Pattern) -> list[int]:
    filters = join.rule.filters(*actions)
    return [table_value(join, join.space.filter(join.rule.name, table), (name,)) for name, table in filters]


def apply_filters(join: Join, *actions: Pattern) -> None:
    for value in filter_values(join, *actions):
        join.multiply(value)
