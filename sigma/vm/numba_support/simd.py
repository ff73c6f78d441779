"""Short vectors that stay in registers, which Numba's loops cannot ask for. Interpreted, they are NumPy arrays."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from sigma.vm.numba_support.jit import Reals

Vector: TypeAlias = Any

# The lanes of a line's tail.
TAIL = 8


def zeros(width: int) -> Vector:
    """The width must be a constant."""
    return np.zeros(width)


def width_of(vector: Vector) -> int:
    return len(vector)


def spread(value: float, like: Vector) -> Vector:
    return np.full_like(like, value)


def load(reals: Reals, at: int, like: Vector) -> Vector:
    return reals[at : at + len(like)].copy()


def store(reals: Reals, at: int, vector: Vector) -> None:
    reals[at : at + len(vector)] = vector


def load_line(reals: Reals, at: int, length: int, like: Vector) -> Vector:
    """A line that is up to TAIL cells shorter than the vector. The last lanes end with it, and so repeat some cells."""
    tail = min(TAIL, len(like))
    return np.concatenate([reals[at : at + len(like) - tail], reals[at + length - tail : at + length]])


def store_line(reals: Reals, at: int, length: int, vector: Vector) -> None:
    tail = min(TAIL, len(vector))
    reals[at : at + len(vector) - tail], reals[at + length - tail : at + length] = vector[:-tail], vector[-tail:]


def prefetch(reals: Reals, at: int) -> None:
    """Have the processor start to load a cell that will soon be read."""


def product(a: Vector, b: Vector) -> Vector:
    return a * b


def maximum(a: Vector, b: Vector) -> Vector:
    return np.maximum(a, b)


def multiply_add(a: Vector, b: Vector, c: Vector) -> Vector:
    return a * b + c


def quotient(a: Vector, b: Vector) -> Vector:
    """A divisor of 0 counts as 1."""
    return a / np.where(b == 0.0, 1.0, b)


def without_first(vector: Vector, count: int) -> Vector:
    """Zero the first lanes, where the last vector of a line overlaps the one before."""
    return np.where(np.arange(len(vector)) >= count, vector, 0.0)


def sum_of(vector: Vector) -> float:
    return vector.sum()
