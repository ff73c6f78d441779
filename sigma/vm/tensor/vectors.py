"""Arithmetic on whole vectors. `do`, `da` and `db` are the strides of `out`, `a` and `b`."""

from __future__ import annotations

from sigma.vm import operators
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operators import calculate
from sigma.vm.tensor.contraction import ADD, contract
from sigma.vm.tensor.log_domain import PLAIN

SHORTEST_VECTOR = 4


@kernel
def add_contraction(code: Ints, ints: Ints, reals: Reals, axes: int, out: int, a: int, b: int, scale: float) -> None:
    contract(code, ints, reals, axes, out, a, b, scale, ADD, PLAIN)


@inlined
def add_along(reals: Reals, out: int, a: int, b: int, do: int, da: int, db: int, left: int) -> None:
    """A contraction along one short axis."""
    if do == 0:  # a sum that stays in a register does not wait for each of its own stores
        result = reals[out]
        while left > 0:
            result, left, a, b = result + reals[a] * reals[b], left - 1, a + da, b + db
        reals[out] = result
    while left > 0:
        reals[out] += reals[a] * reals[b]
        left, out, a, b = left - 1, out + do, a + da, b + db


@inlined
def _map_line(reals: Reals, operator: int, out: int, a: int, da: int, b: int, db: int, count: int) -> None:
    for i in range(count):
        reals[out + i] = calculate(operator, reals[a + i * da], reals[b + i * db])


@inlined
def _map_binary(reals: Reals, operator: int, out: int, a: int, da: int, b: int, db: int, count: int) -> None:
    first, second = reals[a], reals[b]
    if da == 0:
        for i in range(count):
            reals[out + i] = calculate(operator, first, reals[b + i])
    elif db == 0:
        for i in range(count):
            reals[out + i] = calculate(operator, reals[a + i], second)
    else:
        _map_line(reals, operator, out, a, 1, b, 1, count)


@inlined
def _map_mod(reals: Reals, out: int, a: int, b: int, db: int, count: int) -> None:
    are_small = True
    for i in range(count):
        are_small &= operators.are_small_integers(reals[a + i], reals[b + i * db])
    for i in range(count if are_small else 0):
        reals[out + i] = operators.integer_mod(reals[a + i], reals[b + i * db])
    if not are_small:
        _map_line(reals, operators.MOD, out, a, 1, b, db, count)


@kernel
def map_along(reals: Reals, out: int, operator: int, a: int, b: int, da: int, db: int, count: int) -> None:
    """With its operator and its strides as constants, a loop vectorises."""
    if count < SHORTEST_VECTOR or da | db != 1:
        _map_line(reals, operator, out, a, da, b, db, count)
    elif operator == operators.ADD:
        _map_binary(reals, operators.ADD, out, a, da, b, db, count)
    elif operator == operators.SUBTRACT:
        _map_binary(reals, operators.SUBTRACT, out, a, da, b, db, count)
    elif operator == operators.MULTIPLY:
        _map_binary(reals, operators.MULTIPLY, out, a, da, b, db, count)
    elif operator == operators.DIVIDE:
        _map_binary(reals, operators.DIVIDE, out, a, da, b, db, count)
    elif operator == operators.MIN:
        _map_binary(reals, operators.MIN, out, a, da, b, db, count)
    elif operator == operators.MAX:
        _map_binary(reals, operators.MAX, out, a, da, b, db, count)
    elif operator == operators.NEGATE:
        _map_line(reals, operators.NEGATE, out, a, 1, b, 0, count)
    elif operator == operators.ABS:
        _map_line(reals, operators.ABS, out, a, 1, b, 0, count)
    elif operator == operators.SIGN:
        _map_line(reals, operators.SIGN, out, a, 1, b, 0, count)
    elif operator == operators.SQRT:
        _map_line(reals, operators.SQRT, out, a, 1, b, 0, count)
    elif operator == operators.FLOOR:
        _map_line(reals, operators.FLOOR, out, a, 1, b, 0, count)
    elif operator == operators.ROUND:
        _map_line(reals, operators.ROUND, out, a, 1, b, 0, count)
    elif operator == operators.EXP:
        _map_line(reals, operators.EXP, out, a, 1, b, 0, count)
    elif operator == operators.LOG:
        _map_line(reals, operators.LOG, out, a, 1, b, 0, count)
    elif operator == operators.MOD and da == 1 and db == 0:
        _map_mod(reals, out, a, b, 0, count)
    elif operator == operators.MOD and da == 1:
        _map_mod(reals, out, a, b, 1, count)
    elif operator == operators.POWER and db == 0 and reals[b] == 2.0:
        _map_line(reals, operators.MULTIPLY, out, a, 1, a, 1, count)
    else:
        _map_line(reals, operator, out, a, da, b, db, count)


@kernel
def override(reals: Reals, signal: int, percepts: int, size: int) -> None:
    """`percepts` has the values, and then a flag for each."""
    for i in range(size):
        if reals[percepts + size + i] != 0.0:
            reals[signal + i] = reals[percepts + i]
