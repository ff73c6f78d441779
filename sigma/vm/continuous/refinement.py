"""Adaptive refinement: estimating the error on each piece of a grid, and splitting the pieces where it is too large.

The estimate is the size of a piece's highest Legendre coefficients (Mavriplis, "Adaptive mesh strategies for the
spectral element method", 1994). It is weighed by mass and by distance from the mean, so the type's width plays no part.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.addressing import Address, Cell, Flag, Number
from sigma.vm.continuous import grids
from sigma.vm.continuous.grids import NODES, ORDER, RULE, RULE_HIGHEST, RULE_SECOND, RULE_WEIGHTS, pieces
from sigma.vm.header import NODES_VISITED, UNRESOLVED
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import fallible, operation
from sigma.vm.storage.memory import fail, fill, finite

# The share of the mass that one piece's estimate may reach. A smooth piece's true error is a tenth of that or less.
TOLERANCE = 1e-4
# A grid that still needs splitting with this many pieces has failed.
MOST_PIECES = 4096
MOST_PARTS = 8
# A piece this many times as wide as its neighbour may hide, short of its first node, mass that spills over from there.
GRADING = 4.0
# The share of a piece's width that lies beyond its outermost node.
BLIND = 0.07
# Refinement follows mass through a valley, unless that is lower than its sides by this factor.
DEEP = 100.0
# Values that sum to less than this have lost their digits to underflow.
LEAST_MASS = 1e-280
# The nodes that integrals nested within one outer integral may visit, which takes some seconds.
MOST_NODES_VISITED = 2**24


@inlined
def _value(reals: Reals, cell: int) -> float:
    """What is undefined is for the real pass to report, if it reads it at all."""
    return reals[cell] if finite(reals[cell]) else 0.0


@inlined
def _width(ints: Ints, reals: Reals, grid: int, piece: int) -> float:
    """Read from the nodes, since the cuts move as the grid is split."""
    return reals[grids.weights_at(ints, grid) + piece * ints[grid + ORDER]] / reals[ints[grid + RULE] + RULE_WEIGHTS]


@inlined
def moments(ints: Ints, reals: Reals, grid: int, values: int, nodes: int) -> tuple[float, float, float]:
    """The mass, mean and variance of so many nodes' magnitudes, by West's update, which is accurate far from 0."""
    mass = mean = squares = 0.0
    for node in range(nodes):
        own = abs(_value(reals, values + node)) * reals[grids.weights_at(ints, grid) + node]
        if own > 0.0:
            x, before, mass = reals[grids.positions_at(ints, grid) + node], mass, mass + own
            squares += own * (x - mean) ** 2 * (before / mass)
            mean = mean * (before / mass) + x * (own / mass)
    return mass, mean, squares / mass if mass > 0.0 else 0.0


@inlined
def roughness(ints: Ints, reals: Reals, grid: int, values: int) -> float:
    """How far a piece may lie from its polynomial. Symmetry can cancel the highest coefficient, but not the second."""
    rule, size, second, highest = ints[grid + RULE], 0.0, 0.0, 0.0
    for i in range(ints[grid + ORDER]):
        value = _value(reals, values + i)
        size += abs(value) * reals[rule + RULE_WEIGHTS + i]
        second += value * reals[rule + RULE_SECOND + i]
        highest += value * reals[rule + RULE_HIGHEST + i]
    return max(abs(highest), abs(second) * min(abs(second) / size, 1.0) / 4.0) if size > 0.0 else 0.0


@inlined
def _jump(ints: Ints, reals: Reals, grid: int, values: int, side: int) -> float:
    """The gap between a piece's polynomial and that of its neighbour, on the `side` of -1 or 1, where they meet."""
    own = grids.height(ints, reals, grid, values, 1, (1 + side) / 2)
    beside = grids.height(ints, reals, grid, values + side * ints[grid + ORDER], 1, (1 - side) / 2)
    return abs(own - beside) if finite(own - beside) else 0.0


@inlined
def _sliver(reals: Reals, grid: int, x: float) -> float:
    return grids.COLLAPSED * grids.grain(reals, grid, x)


@inlined
def _grade(ints: Ints, reals: Reals, finer: int, edge: float, step: float, width: float) -> None:
    """Cut at a few distances from an edge, which grow from a signed `step`."""
    for _ in range(3):
        if abs(step) < width / 2.0:
            grids.cut(ints, reals, finer, edge + step, 0)
        step *= GRADING


@fallible
@kernel
def refine(ints: Ints, reals: Reals, grid: Address, finer: Address, values: Address) -> bool:
    """Cut `finer`, which may be the grid itself, wherever the grid fails to resolve some values. Tell if it does."""
    count, failing = pieces(ints, grid), False
    mass, mean, variance = moments(ints, reals, grid, values, ints[grid + NODES] if count > 0 else 0)
    for piece in range(count - 1 if mass > LEAST_MASS else -1, -1, -1):  # backward, so no cut to come has moved
        left, width, own = (
            grids.cut_at(reals, grid, piece),
            _width(ints, reals, grid, piece),
            values + piece * ints[grid + ORDER],
        )
        right, allowed = grids.cut_at(reals, grid, piece + 1), TOLERANCE * mass / width
        leverage = 1.0 + (left + width / 2.0 - mean) ** 2 / (variance + (width / MOST_PARTS) ** 2)
        excess, sliver = (
            roughness(ints, reals, grid, own) * leverage / allowed,
            _sliver(reals, grid, abs(left) + width),
        )
        parts = int(min(np.ceil(excess**0.25), MOST_PARTS, width / sliver))
        failing = failing or parts > 1
        for part in range(1, parts):
            grids.cut(ints, reals, finer, left + width * part / parts, 0)
        for side in (-1, 1):
            edge = left if side < 0 else right
            beside = _width(ints, reals, grid, piece + side) if 0 <= piece + side < count else np.inf
            beside = max(beside, _sliver(reals, grid, edge))
            if width > (GRADING + 0.5) * beside and BLIND * _jump(ints, reals, grid, own, side) > allowed:
                _grade(ints, reals, finer, edge, -2.0 * side * beside, width)
                failing = True
    if failing and count >= MOST_PIECES:
        fail(ints, UNRESOLVED, 0)
    return failing


@fallible
@kernel
def take_modes(ints: Ints, reals: Reals, places: Address, grid: Address, values: Address) -> None:
    """Put atoms at those of a grid, and at the highest node between each two deep valleys of its values."""
    nodes, positions = pieces(ints, grid) * ints[grid + ORDER], grids.positions_at(ints, grid)
    mode, valley = -1, 0.0
    for node in range(nodes + 1):
        value = abs(_value(reals, values + node)) if node < nodes else 0.0
        if mode < 0:
            mode, valley = node if value > DEEP * valley else -1, min(valley, value)
        elif DEEP * value < abs(reals[values + mode]):
            grids.cut(ints, reals, places, reals[positions + mode], grids.WITH_ATOMS)
            mode, valley = -1, value
        elif value > abs(reals[values + mode]):
            mode = node
    for node in range(nodes, ints[grid + NODES]):
        grids.cut(ints, reals, places, reals[positions + node], grids.WITH_ATOMS)


@operation
def clear(ints: Ints, reals: Reals, values: Address, grid: Address) -> None:
    fill(reals, values, ints[grid + NODES], 0.0)


@operation
@kernel
def marginalise(
    ints: Ints, reals: Reals, out: Cell, grid: Address, values: Address, measure: Address, outer: Number, inner: Number
) -> None:
    """Sum a row's magnitudes over all axes but one. `measure` has the weight of each cell."""
    fill(reals, out, ints[grid + NODES], 0.0)
    for line in range(outer * inner if ints[grid + NODES] > 0 else 0):
        offset = grids.line_at(ints, grid, line, inner)
        weight = reals[measure + offset] / reals[grids.weights_at(ints, grid)]
        for node in range(ints[grid + NODES] if weight > 0.0 else 0):
            reals[out + node] += weight * abs(reals[values + offset + node * inner])


@fallible
def count_visits(ints: Ints, grid: Address, nested: Flag) -> None:
    """Stop integrals within integrals before their work, which multiplies, has no end."""
    ints[NODES_VISITED] = ints[NODES_VISITED] + ints[grid + NODES] if nested else 0
    if ints[NODES_VISITED] > MOST_NODES_VISITED:
        fail(ints, UNRESOLVED, 0)
