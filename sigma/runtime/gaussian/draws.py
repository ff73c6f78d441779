"""Asking a query for joint draws of a network's Gaussians, and reading them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from sigma.compiler.gaussian.networks import GaussianNetwork
from sigma.compiler.program import Program
from sigma.piecewise import STATE
from sigma.piecewise.grid import Floats
from sigma.runtime.machine import Machine, integer, record
from sigma.vm.gaussian import records as r
from sigma.vm.input_buffer import SET_LASTING


def _network_of(program: Program, name: str) -> GaussianNetwork:
    return next(each for stratum, each in program.planner.gaussians.networks.items() if name in stratum.predicates)


def draw_request(name: str, count: int, seed: int, program: Program) -> bytes:
    """Records for the network that holds a predicate. The query undoes them with the rest."""
    network, fields = _network_of(program, name).address, {r.DRAW_COUNT: count, r.DRAW_SEED: seed}
    return b"".join(record(SET_LASTING, network + field, weight=integer(value)) for field, value in fields.items())


def draws_of(machine: Machine, name: str, rows: Sequence[Sequence[int]], count: int) -> Floats:
    """[rows, draws, arguments], just after that query. A row is its index on each argument that takes a label."""
    network = _network_of(machine.program, name)
    store = next(store for store in network.stores if store.name == name)
    strides = [store.rows.stride(p) for p in sorted(store.rows.positions) if store.domains[p] != STATE]
    numbers = np.array(rows, np.int64).reshape(len(rows), -1) @ np.array(strides, np.int64)
    start, nodes, widest = machine.memory[[network.address + field for field in (r.DRAWS, r.NODE_COUNT, r.WIDEST_NODE)]]
    cells = machine.reals[start : start + nodes * widest * count].reshape(nodes, widest, count)
    return cells[machine.memory[store.start + store.stride * numbers + r.RANK], : store.width].transpose(0, 2, 1)


def log_peak_of(machine: Machine, name: str) -> float:
    """The logarithm of the joint density at the mean, just after that query, if each row is one Gaussian."""
    return float(machine.reals[_network_of(machine.program, name).address + r.LOG_PEAK])
