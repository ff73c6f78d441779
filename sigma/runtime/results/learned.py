"""Reading a function out of the machine, as a value or as what its model is exported with."""

from __future__ import annotations

import warnings

import numpy as np

from sigma.compiler.storage.functions import FunctionStore
from sigma.language.model import LearnedTable, Table
from sigma.piecewise import Axis, Grid, Integers, Piecewise, Reals
from sigma.piecewise.grid import Floats
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import Naming
from sigma.runtime.results.function_states import (
    exports_sketch,
    restore_function as restore_function,
    saved_state as saved_state,
    sketch_of,
    state_of,
)
from sigma.runtime.results.function_tables import at_nodes, drawings_of, table_of, within_types
from sigma.vm import header
from sigma.vm.learning import teaching

# The share of its peak by which the pieces that show a function may miss it without a warning.
COARSE_DRAWING = 1e-2


def learned_table(machine: Machine, function: FunctionStore, naming: Naming) -> LearnedTable:
    table, state = table_of(machine, function, naming), state_of(machine, function)
    options: dict[str, float | Table] = {}
    if function.rule == "gradient":
        options["updates"] = state["updates"].item()
    elif function.precisions:
        precisions = state["precisions"].transpose(np.argsort(function.order)).copy()
        alike, own = precisions.min() == precisions.max(), tuple(axis.cuts for axis in function.axes)
        options["prior"] = precisions.item(0) if alike else within_types(Table(table.domains, own, precisions))
    elif function.rule == "natural":
        counts = state["counts and scales"][..., teaching.COUNT].copy()
        domains = tuple(table.domains[parent] for parent in function.parents)
        cuts = tuple(table.cuts[parent] for parent in function.parents)
        if function.mixture:  # a count holds for a whole piece of a real parent
            cuts = tuple(function.axes[parent].cuts for parent in function.parents)
            for axis in (axis for axis, own in enumerate(cuts) if own):
                counts = counts.repeat(2, axis)
        if exports_sketch(function) and has_learned(machine, function):
            rows = tuple(domain for domain in domains if not isinstance(domain, Reals))
            cells = sketch_of(function, state)
            axes = (*rows, Integers("cell", 0, cells.shape[-1] - 1))
            options["sketch"] = Table(axes, ((),) * len(axes), cells)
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
        now, initial = (
            state["cells"],
            function.initial_entries(machine.memory.item(header.SEED)).transpose(function.order),
        )
    if initial.ndim:  # each new symbol began as a copy of the last, which stands for those not yet met
        initial = np.pad(initial, [(0, new - old) for new, old in zip(now.shape, initial.shape, strict=True)], "edge")
    return bool((now != initial).any())


def value_of(
    machine: Machine, function: FunctionStore, name: str, variables: tuple[str, ...], naming: Naming
) -> Piecewise:
    def axis(position: int, cuts: tuple[float, ...] | Floats = ()) -> Axis:
        grid = Grid(np.array(cuts), 2, np.zeros(0)) if len(cuts) else None
        return Axis(
            variables[position], naming(function.axes[position].domain), position in function.function.children, grid
        )

    if function.has_density and len(function.reals) == 1:
        rows = [(row, own.value(name, axis(function.order[-1]))) for row, own in drawings_of(machine, function).items()]
        return Piecewise.rows(name, [axis(position) for position in range(len(variables))], rows, "function")
    if (formula := function.function.table.formula) and formula.error > COARSE_DRAWING:
        cause = f"the pieces that show {name} miss it by {formula.error:.1g} of its peak, since its types are wide"
        warnings.warn(f"{cause}; cycles use it as it was written", stacklevel=4)
    table = table_of(machine, function, naming)
    values = table.values
    for position in function.reals:
        values = at_nodes(values, position)
    return Piecewise.dense(name, [axis(position, cuts) for position, cuts in enumerate(table.cuts)], values, "function")
