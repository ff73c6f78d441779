"""Reading a normal function out of the machine, and moving what it has learned to another."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from sigma.compiler.gaussian.stores import NormalStore
from sigma.errors import DataError
from sigma.language.model import NormalTable, Table
from sigma.piecewise import Axis, Integers, Piecewise
from sigma.piecewise.gaussian import COEFFICIENTS, VARIANCE
from sigma.piecewise.grid import Floats
from sigma.piecewise.regressions import regression_table
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import Naming
from sigma.vm.gaussian.learning import INFERRED, MOMENTS, OBSERVED, OFFERED, PRIOR


def state_of(machine: Machine, function: NormalStore) -> dict[str, Floats]:
    """Views of all that a function keeps."""
    state = {"equations": machine.reals[function.cells :][: function.size].reshape(function.shape)}
    if function.statistics:
        shape = function.statistics_shape
        state["statistics"] = machine.reals[function.statistics :][: np.prod(shape)].reshape(shape)
    return state


saved_state = state_of


def restore_function(machine: Machine, function: NormalStore, state: Mapping[str, Floats]) -> None:
    views, saved = state_of(machine, function), state.get("statistics", np.zeros(0))
    if saved.shape == (*function.statistics_shape[:2], function.statistics_shape[2] - 2):
        # A checkpoint may leave out two counts, for which the examples that were observed then stand.
        observed = saved[..., [OBSERVED, OBSERVED]]
        state = {**state, "statistics": np.concatenate([saved[..., :OFFERED], observed, saved[..., OFFERED:]], axis=-1)}
    fits = all(name in state and state[name].shape == view.shape for name, view in views.items())
    if not (fits and _are_equations(state["equations"], function) and _are_statistics(state["statistics"], function)):
        raise DataError(f"the saved normals of function {function.name} do not fit it")
    for name, view in views.items():
        view[...] = state[name]


def _are_equations(equations: Floats, function: NormalStore) -> bool:
    own = np.triu(equations[..., -len(function.function.children) :]) == np.eye(len(function.function.children))
    return bool(np.isfinite(equations).all() and (equations[..., VARIANCE] >= 0).all() and own.all())


def _are_statistics(statistics: Floats, function: NormalStore) -> bool:
    forms = statistics[..., MOMENTS:].reshape(-1, COEFFICIENTS + len(function.normals.reals) + 1)
    counted = np.isfinite(statistics[..., :MOMENTS]).all() and (statistics[..., :MOMENTS] >= 0).all()
    return bool(counted and (forms[:, VARIANCE] > 0).all() and np.isfinite(forms[:, VARIANCE + 1 :]).all())


def value_of(
    machine: Machine, function: NormalStore, name: str, variables: tuple[str, ...], naming: Naming
) -> Piecewise:
    rows = [Axis(variables[p], function.function.table.domains[p], False) for p in sorted(function.normals.discrete)]
    equations = function.in_declared_order(state_of(machine, function)["equations"])
    return regression_table(name, rows, [variables[p] for p in function.normals.reals], equations)


def has_learned(machine: Machine, function: NormalStore) -> bool:
    now, counts = state_of(machine, function)["statistics"], [OBSERVED, INFERRED]
    return not np.array_equal(now[..., counts], function.initial_statistics[..., counts])


def learned_table(machine: Machine, function: NormalStore, naming: Naming) -> NormalTable | None:
    """Each row is written as it now is, with a count and a sketch of the examples that it still remembers."""
    if not has_learned(machine, function):
        return None
    state, table, discrete = state_of(machine, function), function.function.table, sorted(function.normals.discrete)
    rows = state["statistics"][:, :-1].reshape(*function.shape[:-2], -1)
    counts = function.in_declared_order(rows[..., PRIOR] + 1 / rows[..., MOMENTS + VARIANCE])
    domains = tuple(table.domains[position] for position in discrete)
    prior = counts.item(0) if counts.min() == counts.max() else Table(domains, ((),) * len(domains), counts)
    equations = function.in_declared_order(state["equations"]).copy()
    lines = function.sketch_of(state["statistics"])
    sketch = Table((*domains, Integers("cell", 0, lines.shape[-1] - 1)), ((),) * lines.ndim, lines)
    options: dict[str, float | Table] = {"prior": prior, "sketch": sketch}
    return NormalTable(table.domains, table.cuts, equations, options=options, reals=function.normals.reals)
