"""Reading a function out of the machine, and moving what it has learned to another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sigma.compiler.storage.functions import FunctionStore, along_axis, resampled
from sigma.errors import DataError
from sigma.language.model import LearnedTable, Table
from sigma.piecewise import Axis, Grid, Piecewise, gauss_legendre
from sigma.piecewise.grid import Floats
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import Naming
from sigma.vm import header
from sigma.vm.continuous import densities, grids
from sigma.vm.learning import teaching


def _live(function: FunctionStore, sizes: Mapping[str, int]) -> tuple[slice, ...]:
    """The entries that exist, in the order in which they lie in memory."""
    return tuple(slice(sizes.get(function.axes[position].domain.name)) for position in function.order)


def _by_row(machine: Machine, function: FunctionStore, start: int, size: int) -> Floats:
    """A view of a block for each row that exists."""
    count = len(function.parents)
    blocks = machine.reals[start : start + function.row_count * size].reshape(*function.shape[:count], size)
    return blocks[_live(function, machine.sizes())[:count]]


def state_of(machine: Machine, function: FunctionStore) -> dict[str, Floats]:
    """Views of all that a function keeps. `cells` has an axis for each parent, and then for each child."""
    reals, live = machine.reals, _live(function, machine.sizes())
    cells = reals[function.cells : function.cells + function.size].reshape(function.shape)
    state = {"cells": cells[live] if live else cells}
    if function.rows:
        state["counts and scales"] = _by_row(machine, function, function.rows, teaching.ROW_FIELDS)[..., :2]
        state["breadth"] = reals[function.breadth : function.breadth + 1]
    if function.widths:
        widths = reals[function.widths : function.widths + function.width].reshape(
            function.shape[len(function.parents) :]
        )
        state["widths"] = widths[live[len(function.parents) :]]
        state["updates"] = reals[function.updates : function.updates + 1]
    if function.has_density:
        state["sketches"] = _by_row(machine, function, function.sketches, densities.SKETCH_SIZE)
    return state


def cuts_of(function: FunctionStore) -> dict[str, Floats]:
    return {f"cuts {function.order.index(p)}": np.array(function.axes[p].cuts) for p in function.masses}


def restore_function(machine: Machine, function: FunctionStore, state: Mapping[str, Floats]) -> None:
    """A histogram may have gained cuts, among which each old cell's mass is shared."""
    state, views = dict(state), state_of(machine, function)
    for position in function.masses:
        axis, cuts = function.order.index(position), np.array(function.axes[position].cuts)
        old = state.get(f"cuts {axis}", cuts)
        if not np.array_equal(old, cuts):
            piece = np.searchsorted(old, cuts[:-1], "right") - 1
            shares = along_axis(np.diff(cuts) / np.diff(old)[piece], axis, len(function.order))
            state["cells"] = state["cells"].take(piece, axis) * shares
            state["widths"] = (
                state["widths"].take(piece, axis - len(function.parents)) * shares[(0,) * len(function.parents)]
            )
    for name, view in views.items():
        if name not in state or state[name].shape != view.shape or not np.isfinite(state[name]).all():
            raise DataError(f"the saved {name} of function {function.name} do not fit it")
        view[...] = state[name]
    if function.rows and not function.scaled:  # the program that saved it may have left its rows unnormalised
        scales = views["counts and scales"][..., teaching.SCALE : teaching.SCALE + 1]
        views["cells"] *= scales.reshape(scales.shape[:-1] + (1,) * function.children_count)
        scales[...] = 1.0
    if function.children_count and (views["cells"] < 0).any():
        raise DataError(f"the saved cells of function {function.name} are not probabilities")
    if (
        function.has_density
        and not np.isin(views["sketches"][..., densities.USED], range(densities.CENTROIDS + 1)).all()
    ):
        raise DataError(f"the saved sketches of function {function.name} are damaged")


def _drawings(machine: Machine, function: FunctionStore) -> dict[tuple[int, ...], tuple[Floats, Floats]]:
    """Each row of a learned density, as its cuts and the two ends of each piece."""
    blocks, rows = _by_row(machine, function, function.drawings, function.drawing_size), {}
    for row in np.ndindex(blocks.shape[:-1]):
        count, block = blocks[row].view(np.int64)[grids.CUTS], blocks[row].copy()
        rows[row] = block[grids.FIELDS :][:count], block[function.drawn_values :][: 2 * (count - 1)]
    return rows


def table_of(machine: Machine, function: FunctionStore, naming: Naming) -> Table:
    """A function as the language holds one."""
    state = state_of(machine, function)
    values, cuts = state["cells"].copy(), [axis.cuts for axis in function.axes]
    if function.scaled:
        scales = state["counts and scales"][..., teaching.SCALE]
        values *= scales.reshape(scales.shape + (1,) * function.children_count)
    if function.has_density:
        rows, child = _drawings(machine, function), function.order[-1]
        cuts[child] = tuple(np.unique(np.concatenate([own for own, _ in rows.values()])).tolist())
        ends = [resampled(own_ends, 0, own.tolist(), cuts[child], 2) for own, own_ends in rows.values()]
        values = np.reshape(ends, (*values.shape[:-1], -1))
    values = values.transpose(np.argsort(function.order))
    for position in function.reals:
        axis = function.axes[position]
        values = values / along_axis(axis.areas, position, values.ndim) if position in function.masses else values
        values = values.repeat(2, position) if axis.order == 1 else values
    return Table(tuple(naming(axis.domain) for axis in function.axes), tuple(cuts), values)


def learned_table(machine: Machine, function: FunctionStore, naming: Naming) -> LearnedTable:
    table, state = table_of(machine, function, naming), state_of(machine, function)
    options: dict[str, float | Table] = {}
    if function.rule == "gradient":
        options["updates"] = state["updates"].item()
    elif function.rule == "natural":
        counts = state["counts and scales"][..., teaching.COUNT].copy()
        domains = tuple(table.domains[parent] for parent in function.parents)
        cuts = tuple(table.cuts[parent] for parent in function.parents)
        options["prior"] = counts.item(0) if counts.min() == counts.max() else Table(domains, cuts, counts)
    return LearnedTable(table.domains, table.cuts, table.values, options=options)


def has_learned(machine: Machine, function: FunctionStore) -> bool:
    """Whether a function that can learn has had an update since the agent began."""
    state, learning = state_of(machine, function), function.function.learning
    assert learning
    if learning.rule == "gradient":
        return state["updates"].item() != learning.updates
    if learning.rule == "natural":
        now, initial = state["counts and scales"][..., teaching.COUNT], function.initial_counts()
    else:
        now, initial = state["cells"], function.initial_entries(machine.memory.item(header.SEED))
    if initial.ndim:  # each new symbol began as a copy of the last, which stands for those not yet met
        initial = np.pad(initial, [(0, new - old) for new, old in zip(now.shape, initial.shape, strict=True)], "edge")
    return bool((now != initial).any())


def _at_nodes(ends: Floats, axis: int) -> Floats:
    along = (gauss_legendre(2)[0] + 1) / 2
    last = np.moveaxis(ends, axis, -1)
    nodes = last.reshape(*last.shape[:-1], -1, 2) @ np.array([1 - along, along])
    return np.moveaxis(nodes.reshape(last.shape), -1, axis)


def value_of(
    machine: Machine, function: FunctionStore, name: str, variables: tuple[str, ...], naming: Naming
) -> Piecewise:
    def axis(position: int, cuts: tuple[float, ...] | Floats = ()) -> Axis:
        grid = Grid(np.array(cuts), 2, np.zeros(0)) if len(cuts) else None
        return Axis(
            variables[position], naming(function.axes[position].domain), position in function.function.children, grid
        )

    if function.has_density and len(function.reals) == 1:
        rows = [
            (row, Piecewise.dense(name, [axis(function.order[-1], cuts)], _at_nodes(ends, 0), "function"))
            for row, (cuts, ends) in _drawings(machine, function).items()
        ]
        return Piecewise.rows(name, [axis(position) for position in range(len(variables))], rows, "function")
    table = table_of(machine, function, naming)
    values = table.values
    for position in function.reals:
        values = _at_nodes(values, position)
    return Piecewise.dense(name, [axis(position, cuts) for position, cuts in enumerate(table.cuts)], values, "function")
