"""All that a function keeps in the machine, and moving that to another."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from sigma.compiler.storage.functions import FunctionStore, has_default_start, resampled
from sigma.errors import DataError
from sigma.language.model import Table
from sigma.piecewise.grid import Floats, along_axis
from sigma.runtime.machine import Machine
from sigma.vm.continuous import components, joint_densities, sketches, ties
from sigma.vm.learning import teaching

# The parts of a function's state that an export's `sketch=` has for each row.
_SKETCHED = ("sketches", "ranges", "components")


def _live(function: FunctionStore, sizes: Mapping[str, int]) -> tuple[slice, ...]:
    """The entries that exist, in the order in which they lie in memory."""
    return tuple(slice(sizes.get(function.axes[position].domain.name)) for position in function.order)


def by_row(machine: Machine, function: FunctionStore, start: int, size: int) -> Floats:
    """A view of a block for each row that exists."""
    count = len(function.parents)
    blocks = machine.reals[start : start + function.row_count * size].reshape(*function.shape[:count], size)
    return blocks[_live(function, machine.sizes())[:count]]


def live_cells(machine: Machine, function: FunctionStore, start: int) -> Floats:
    """A view of what exists of an array that lies as the function's entries do."""
    cells = machine.reals[start : start + function.size].reshape(function.shape)
    return cells[_live(function, machine.sizes()) or ...]


def state_of(machine: Machine, function: FunctionStore) -> dict[str, Floats]:
    """Views of all that a function keeps. `cells` has an axis for each parent, and then for each child."""
    reals, live = machine.reals, _live(function, machine.sizes())
    state = {"cells": live_cells(machine, function, function.cells)}
    if function.rows:
        state["counts and scales"] = by_row(machine, function, function.rows, teaching.ROW_FIELDS)[..., :2]
        state["breadth"] = reals[function.breadth : function.breadth + 1]
    if function.precisions:
        state["precisions"] = live_cells(machine, function, function.precisions)
    if function.widths:
        widths = reals[function.widths : function.widths + function.width].reshape(
            function.shape[len(function.parents) :]
        )
        state["widths"] = widths[live[len(function.parents) :]]
        state["updates"] = reals[function.updates : function.updates + 1]
    if function.has_density:
        state["sketches"] = by_row(machine, function, function.sketches, sketches.SIZE)
    if function.ties:
        state["ties"] = reals[function.ties : function.ties + ties.SIZE]
    if mixture := function.mixture:
        rows, count = by_row(machine, function, mixture.rows, mixture.row_size), len(mixture.dimensions)
        first, parents = joint_densities.state_size(count, 0), len(function.parents)
        state["ranges"] = rows[..., :first]
        by_outcome = rows[..., first : mixture.state_size].reshape(*rows.shape[:-1], *function.shape[parents:], -1)
        state["components"] = by_outcome[(slice(None),) * parents + live[parents:]]
    return state


def cuts_of(function: FunctionStore) -> dict[str, Floats]:
    """All those of each axis that may be cut further, and those that examples have made."""
    place = function.order.index
    cuts = {f"cuts {place(p)}": np.array(function.axes[p].cuts) for p in {*function.examples, *function.masses}}
    return cuts | {f"learned cuts {place(p)}": np.array(own.learned, float) for p, own in function.examples.items()}


def _carry_outward(cells: Floats, cuts: Sequence[float], old: Floats, learned: Sequence[float]) -> None:
    """Start the pieces beyond the `old` learned cuts from what was learned there, as sorted examples need."""
    first, low, high, last = 2 * np.searchsorted(cuts, [learned[0], old[0], old[-1], learned[-1]])
    if first < low:
        cells[first:low] += cells[low] - cells[low - 1]
    if high < last:
        cells[high:last] += cells[high - 1] - cells[high]


def _recut(state: dict[str, Floats], function: FunctionStore, position: int, old: Floats) -> None:
    """Move a table's state from fewer cuts to those that it has now."""
    axis, new = function.order.index(position), function.axes[position]
    cells, is_mass = state["cells"], position in function.masses
    if is_mass:
        cells = cells / along_axis(replace(new, cuts=tuple(old)).areas, axis, cells.ndim)
    for name, values in {"cells": cells, "precisions": state.get("precisions")}.items():
        if values is not None:
            state[name] = resampled(values.repeat(2 // new.order, axis), axis, old.tolist(), new.cuts, new.order)
    if is_mass:
        state["cells"] *= along_axis(new.areas, axis, cells.ndim)
        axis -= len(function.parents)
        widths = state["widths"].sum(axis, keepdims=True)
        state["widths"] = widths * along_axis(new.areas / new.areas.sum(), axis, widths.ndim)
        return
    if len(earlier := state[f"learned cuts {axis}"]):
        _carry_outward(np.moveaxis(state["cells"], axis, 0), new.cuts, earlier, function.examples[position].learned)
    if "counts and scales" in state:  # the gradient rule leaves them as they began
        state["counts and scales"] = state["counts and scales"].take(np.zeros(new.capacity, int), axis)


def saved_state(machine: Machine, function: FunctionStore) -> dict[str, Floats]:
    return state_of(machine, function) | cuts_of(function)


def restore_function(machine: Machine, function: FunctionStore, state: Mapping[str, Floats]) -> None:
    state, views = dict(state), state_of(machine, function)
    for position in sorted({*function.examples, *function.masses}):
        if not np.array_equal(old := state[f"cuts {function.order.index(position)}"], function.axes[position].cuts):
            _recut(state, function, position, old)
    if (
        function.has_density and function.function.table.fitted and len(function.reals) == 1
    ):  # its cells are only the fit of its start
        del views["cells"]
    for name, view in views.items():
        if name not in state or state[name].shape != view.shape or not np.isfinite(state[name]).all():
            raise DataError(f"the saved {name} of function {function.name} do not fit it")
        view[...] = state[name]
    if function.rows and not (
        function.scaled or function.reals
    ):  # the program that saved it may have left its rows unnormalised
        scales = views["counts and scales"][..., teaching.SCALE : teaching.SCALE + 1]
        views["cells"] *= scales.reshape(scales.shape[:-1] + (1,) * function.children_count)
        scales[...] = 1.0
    if function.ties and views["ties"][ties.PROMOTED] not in range(ties.MOST_PROMOTED + 1):
        raise DataError(f"the saved ties of function {function.name} are damaged")
    if (
        function.mixture
        and not np.isin(views["components"][..., components.USED], range(components.COMPONENTS + 1)).all()
    ):
        raise DataError(f"the saved components of function {function.name} are damaged")
    if function.children_count and (state["cells"] < 0).any():
        raise DataError(f"the saved cells of function {function.name} are not probabilities")
    if function.precisions and min(views["precisions"].min(), views["cells"].min() * function.is_logarithmic) < 0:
        raise DataError(f"the saved weights of function {function.name} are damaged")
    if function.has_density and not np.isin(views["sketches"][..., sketches.USED], range(sketches.CENTROIDS + 1)).all():
        raise DataError(f"the saved sketches of function {function.name} are damaged")


def exports_sketch(function: FunctionStore) -> bool:
    """A written start is exported as a part of the entries, from which no sketch could tell it apart."""
    sketched = function.mixture or (function.has_density and len(function.reals) == 1)
    return bool(sketched) and has_default_start(function.function)


def sketch_of(function: FunctionStore, state: Mapping[str, Floats]) -> Floats:
    """A line for each value of the discrete parents. Each row in it is followed by the ties, which all share."""
    parts = [state[name] for name in _SKETCHED if name in state]
    rows = state["counts and scales"].shape[:-1]
    lines = [*(part.reshape(*rows, -1) for part in parts), np.broadcast_to(state["ties"], (*rows, ties.SIZE))]
    discrete = [size for size, parent in zip(rows, function.parents, strict=True) if parent not in function.reals]
    return _pieces_last(function, np.concatenate(lines, axis=-1)).reshape(*discrete, -1)


def _pieces_last(function: FunctionStore, rows: Floats) -> Floats:
    """A view of an array that has a line for each row, with the real parents after the others."""
    return rows.transpose(*np.argsort([p in function.reals for p in function.parents], kind="stable"), -1)


def take_sketch(machine: Machine, function: FunctionStore, sketch: Table) -> None:
    """Give a new agent what an exported function remembers."""
    state = saved_state(machine, function)
    if not exports_sketch(function) or sketch.values.size != sketch_of(function, state).size:
        raise DataError(f"the sketch of function {function.name} does not fit it; export it again, or remove sketch=")
    rows = state["counts and scales"].shape[:-1]
    lines = np.empty((*rows, sketch.values.size // math.prod(rows)))
    _pieces_last(function, lines).flat[:] = sketch.values.ravel()
    state["ties"] = lines.reshape(-1)[-ties.SIZE :]
    for name in filter(state.__contains__, _SKETCHED):
        part, lines = np.split(lines, [state[name].size // math.prod(rows)], axis=-1)
        state[name] = part.reshape(state[name].shape)
    restore_function(machine, function, state)
