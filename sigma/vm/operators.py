"""The operators of expressions, by their names in the language, and their values."""

from __future__ import annotations

import numpy as np

from sigma.piecewise.grid import GRAIN
from sigma.vm import elementary
from sigma.vm.numba_support.jit import inlined

# An affine's value this close to an integer is that integer, so that .1 * 30 is not split.
ROUNDING = 1e-9
# A sum of probabilities can miss 1 by this much, and its negation must then still be whole.
SUM_ROUNDING = 1e-14

NAMES = (
    *("+", "-", "*", "/", "^", "neg", "min", "max"),
    *("exp", "log", "sqrt", "abs", "sign", "tanh", "sigmoid", "relu"),
    *("=", "!=", "<", "<=", ">", ">="),
    "scaling",  # a product in which a first factor of 0 outweighs an undefined second
    *("floor", "round", "mod", "sin", "cos"),
    "saturating",  # 1 if the first is over the second, and otherwise the first
)
ADD, SUBTRACT, MULTIPLY, DIVIDE, POWER, NEGATE, MIN, MAX = range(8)
EXP, LOG, SQRT, ABS, SIGN, TANH, SIGMOID, RELU = range(8, 16)
EQUAL, UNEQUAL, LESS, AT_MOST, MORE, AT_LEAST, SCALING = range(16, 23)
FLOOR, ROUND, MOD, SIN, COS, SATURATING = range(23, 29)


@inlined
def _tanh(x: float) -> float:
    """Away from 0 the quotient loses nothing, and is three times as fast as the library's."""
    if abs(x) < 0.03:
        square = x * x
        return x * (1.0 - square * (1 / 3 - square * (2 / 15 - square * (17 / 315 - square * 62 / 2835))))
    return 1.0 - 2.0 / (np.exp(2.0 * x) + 1.0)


@inlined
def as_whole(x: float) -> tuple[bool, int]:
    is_whole = abs(x) < 1e18 and abs(x - np.floor(x + 0.5)) <= ROUNDING
    return is_whole, int(np.floor(x + 0.5)) if is_whole else 0


@inlined
def are_small_integers(a: float, b: float) -> bool:
    return bool((a == np.floor(a)) & (b == np.floor(b)) & (abs(a) + abs(b) < 2.0**52) & (b != 0.0))


@inlined
def integer_mod(a: float, b: float) -> float:
    """For small integers this is exact, and unlike the library's it vectorises."""
    return a - np.floor(a / b) * b


@inlined
def compare(operator: int, a: float, b: float) -> bool:
    """Numbers that a grid takes for one place are equal, so that .7 + .1 >= .8. No two integers are."""
    if abs(a - b) <= GRAIN * abs(b) < 0.5:
        a = b
    if operator == EQUAL:
        return a == b
    if operator == UNEQUAL:
        return a != b
    if operator == LESS:
        return a < b
    if operator == AT_MOST:
        return a <= b
    return a > b if operator == MORE else a >= b


@inlined
def calculate(operator: int, a: float, b: float) -> float:
    """An operand that is not a number makes the result none either, except in a comparison."""
    if operator == ADD:
        return a + b
    if operator == SUBTRACT:
        return a - b
    if operator == MULTIPLY:
        return a * b
    if operator == DIVIDE:
        return a / b
    if operator == POWER:
        return a * a if b == 2.0 else a**b
    if operator == NEGATE:
        return -a
    if operator == MIN:
        return np.minimum(a, b)
    if operator == MAX:
        return np.maximum(a, b)
    if operator == EXP:
        return elementary.exp(a)
    if operator == LOG:
        return elementary.log(a)
    if operator == SQRT:
        return np.sqrt(a)
    if operator == ABS:
        return abs(a)
    if operator == SIGN:
        return np.sign(a)
    if operator == TANH:
        return _tanh(a)
    if operator == SIGMOID:
        return 1.0 / (1.0 + np.exp(-a))
    if operator == RELU:
        return np.maximum(a, 0.0)
    if operator == SCALING:
        return a * b if a != 0.0 else 0.0
    if operator == FLOOR:
        return np.floor(a + ROUNDING)
    if operator == ROUND:
        return np.floor(a + (0.5 + ROUNDING))
    if operator == MOD:
        if are_small_integers(a, b):
            return integer_mod(a, b)
        rest = np.mod(a, b)
        return 0.0 if abs(b - rest) < ROUNDING * min(abs(b), 1.0) else rest
    if operator == SIN:
        return np.sin(a)
    if operator == COS:
        return np.cos(a)
    if operator == SATURATING:
        return 1.0 if compare(MORE, a, b) else a
    return 1.0 if compare(operator, a, b) else 0.0
