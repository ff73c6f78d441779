"""Weighted sums of squares and products, as a form over a constant and some variables (Gentleman, 1974).

An example is an equation whose variance is 1 over its weight. Each variable's regression on those before it can then
be read off, as exactly as by a QR decomposition, however the variables are scaled.
"""

from __future__ import annotations

from math import inf

from sigma.vm.gaussian.forms import COEFFICIENTS, TARGET, VARIANCE, absorb, equation_at, form_size
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.storage.memory import copy, fill

# A variable of which no more than this share of the squares is left unexplained by the earlier ones is redundant.
REDUNDANT = 1e-24


@inlined
def squares_left(reals: Reals, moments: int, size: int, variable: int) -> float:
    """The residual sum of squares. That of the constant is the total weight."""
    return 1.0 / reals[equation_at(moments, size, variable) + VARIANCE]


@inlined
def product_at(reals: Reals, moments: int, size: int, earlier: int, variable: int) -> float:
    """With the constant as the earlier variable, this is a mean."""
    equation = equation_at(moments, size, earlier)
    return reals[equation + COEFFICIENTS + variable] if reals[equation + VARIANCE] < inf else 0.0


@kernel
def squares_of(reals: Reals, moments: int, size: int, variable: int) -> float:
    total = 0.0
    for k in range(variable + 1):
        total += squares_left(reals, moments, size, k) * product_at(reals, moments, size, k, variable) ** 2
    return total


@inlined
def add_example(reals: Reals, moments: int, size: int, example: int, weight: float) -> None:
    """`example` is an equation whose coefficients have been set. It is used up."""
    if weight > 1e-300:
        reals[example + VARIANCE], reals[example + TARGET] = 1.0 / weight, 0.0
        absorb(reals, moments, size, example)


@kernel
def add_moments(ints: Ints, reals: Reals, moments: int, size: int, other: int, example: int) -> None:
    for variable in range(size):
        copy(ints, example, equation_at(other, size, variable), COEFFICIENTS + size)
        add_example(reals, moments, size, example, squares_left(reals, other, size, variable))


@inlined
def discount(reals: Reals, moments: int, size: int, share: float) -> None:
    for equation in range(moments, moments + form_size(size), COEFFICIENTS + size):
        reals[equation + VARIANCE] /= share
        if reals[equation + VARIANCE] == inf:
            fill(reals, equation + TARGET, 1 + size, 0.0)


@kernel
def without_redundant(ints: Ints, reals: Reals, moments: int, size: int, example: int) -> None:
    """Give later variables back what only rounding lets a redundant one explain (Miller's SING, 1992)."""
    for variable in range(1, size - 1):
        equation, squares = equation_at(moments, size, variable), squares_left(reals, moments, size, variable)
        if 0.0 < squares <= REDUNDANT * squares_of(reals, moments, size, variable):
            copy(ints, example, equation, COEFFICIENTS + size)
            fill(reals, equation, COEFFICIENTS + size, 0.0)
            reals[equation + VARIANCE], reals[example + COEFFICIENTS + variable] = inf, 0.0
            add_example(reals, moments, size, example, squares)


@kernel
def regress(reals: Reals, moments: int, size: int, variable: int, out: int) -> None:
    """A variable's coefficients on the constant and the variables before it. A redundant one gets 0."""
    for k in range(variable - 1, -1, -1):
        value = 0.0
        if squares_left(reals, moments, size, k) > REDUNDANT * squares_of(reals, moments, size, k):
            value = product_at(reals, moments, size, k, variable)
            for later in range(k + 1, variable):
                value -= product_at(reals, moments, size, k, later) * reals[out + later]
        reals[out + k] = value
