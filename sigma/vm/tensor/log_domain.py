"""Weights beyond the range of floats, for the rare network whose odds need them.

No weight is negative, so a negative cell is free to stand for a logarithm: itself if the weight is tiny, and
-1 over it if the weight is huge. Every plain weight is thus a wide one too.
"""

from __future__ import annotations

import numpy as np

from sigma.vm.numba_support.jit import Reals, inlined, kernel
from sigma.vm.storage.memory import larger

# Bits of an arithmetic. With neither, it is the sums and products of floats.
PLAIN, MAXIMISING, LOG_DOMAIN = 0, 1, 2

# A product between these is left plain, and a sum of many still cannot overflow.
SMALLEST_PLAIN, LARGEST_PLAIN = 1e-280, 1e280
# However unlikely a value is beside the likeliest, it stays possible.
LEAST_SHARE = 1e-300
# The logarithm into which a running product spills is in the cell after it.
SPILT = 1


@inlined
def logarithm(weight: float) -> float:
    if weight >= 0.0:
        return np.log(weight)
    return weight if weight < -1.0 else -1.0 / weight


@inlined
def _of_logarithm(log: float) -> float:
    if abs(log) < np.log(LARGEST_PLAIN) or log == -np.inf:
        return np.exp(log)
    return log if log < 0.0 else -1.0 / log


@kernel
def _times(a: float, b: float) -> float:
    return 0.0 if a == 0.0 or b == 0.0 else _of_logarithm(logarithm(a) + logarithm(b))


@kernel
def _merge(a: float, b: float, maximise: bool) -> float:
    if a == 0.0 or (a < -1.0 and b > 1e20 * SMALLEST_PLAIN):
        return b
    if b == 0.0 or (b < -1.0 and a > 1e20 * SMALLEST_PLAIN):
        return a
    first, second = logarithm(a), logarithm(b)
    if maximise or abs(first - second) > 40.0:  # the smaller is lost in rounding
        return a if first > second else b
    return _of_logarithm(larger(first, second) + np.log1p(np.exp(-abs(first - second))))


@kernel
def _inverse(weight: float) -> float:
    return 1.0 / weight if SMALLEST_PLAIN < weight < LARGEST_PLAIN else _of_logarithm(-logarithm(weight))


@inlined
def times(a: float, b: float, arithmetic: int) -> float:
    if arithmetic & LOG_DOMAIN == 0 or (a > 0.0 and SMALLEST_PLAIN < a * b < LARGEST_PLAIN):
        return a * b
    return _times(a, b)


@inlined
def merge(a: float, b: float, arithmetic: int) -> float:
    """The sum or the greater."""
    if arithmetic & LOG_DOMAIN != 0 and (a < 0.0 or b < 0.0):
        return _merge(a, b, arithmetic & MAXIMISING != 0)
    return larger(a, b) if arithmetic & MAXIMISING != 0 else a + b


@inlined
def inverse(weight: float, arithmetic: int) -> float:
    return _inverse(weight) if arithmetic & LOG_DOMAIN != 0 else 1.0 / weight


@inlined
def narrowed(share: float, arithmetic: int) -> float:
    """A weight of at most 1, as a float."""
    if arithmetic & LOG_DOMAIN == 0 or share >= 0.0:
        return share
    return np.exp(share) if share > np.log(LEAST_SHARE) else LEAST_SHARE


@kernel
def nearest_float(weight: float) -> float:
    """A weight of any size but 0, held within the range of shares and their inverses."""
    plain = weight if weight > 0.0 else np.exp(min(logarithm(weight), -np.log(LEAST_SHARE)))
    return larger(plain, LEAST_SHARE)


@inlined
def accumulate(reals: Reals, product: int, factor: float) -> None:
    """Multiply into a product that spills into its logarithm before it can leave the floats."""
    if 1e-100 < factor < 1e100 and 1e-100 < reals[product] < 1e100:
        reals[product] *= factor
    else:
        reals[product + SPILT] += np.log(reals[product]) + logarithm(factor)
        reals[product] = 1.0
