"""exp and log with no calls or branches, so that a loop over them vectorises. They are good to about an ulp.

Single values use them too, so that an expression has the same bits however it is compiled, and can be tested for
equality. The method and coefficients of log are those of fdlibm (Sun Microsystems, 1993).
"""

from __future__ import annotations

import numpy as np

from sigma.vm.numba_support.jit import inlined

# ln 2 in two parts. The first ends in zeros, so its product with an exponent is exact.
LN2_HIGH, LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
FRACTION_BITS, BIAS = 52, 1023
ROOT_HALF_BITS = 0x3FE6A09E667F3BCD
LEAST_NORMAL = 2.0**-1022
# Beyond these, exp gives 0 and infinity.
LEAST_POWER, GREATEST_POWER = -745.2, 710.0


@inlined
def _bits(x: float) -> int:
    return int(np.float64(x).view(np.int64))


@inlined
def _real(bits: int) -> float:
    return np.int64(bits).view(np.float64)  # type: ignore[return-value]


@inlined
def exp(x: float) -> float:
    held = min(x, GREATEST_POWER) if x > LEAST_POWER else 0.0
    k = np.floor(held * (1 / np.log(2.0)) + 0.5)
    r = held - k * LN2_HIGH - k * LN2_LOW
    z = r * r
    w = z * z
    # Taylor's series from r^2 to r^13, in Estrin's form, whose parts do not wait for each other.
    early = (1 / 2 + r * (1 / 6)) + z * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + z * (1 / 40320 + r * (1 / 362880))
    late = (1 / 3628800 + r * (1 / 39916800)) + z * (1 / 479001600 + r * (1 / 6227020800))
    half = int(k) >> 1  # 2^k itself may be out of range
    scales = _real((half + BIAS) << FRACTION_BITS), _real((int(k) - half + BIAS) << FRACTION_BITS)
    result = (1.0 + (r + z * (early + w * (middle + w * late)))) * scales[0] * scales[1]
    return result if x > LEAST_POWER else 0.0 if x == x else x


@inlined
def log(x: float) -> float:
    shift = 64 if x < LEAST_NORMAL else 0
    bits = _bits(abs(x) * _real((shift + BIAS) << FRACTION_BITS))
    exponent = (bits - ROOT_HALF_BITS) >> FRACTION_BITS
    f, k = _real(bits - (exponent << FRACTION_BITS)) - 1.0, float(exponent - shift)
    s = f / (2.0 + f)
    z = s * s
    w = z * z
    even = 3.999999999940941908e-01 + w * (2.222219843214978396e-01 + w * 1.531383769920937332e-01)
    odd = 2.857142874366239149e-01 + w * (1.818357216161805012e-01 + w * 1.479819860511658591e-01)
    rest, half_square = z * (6.666666666666735130e-01 + w * odd) + w * even, 0.5 * f * f
    result = k * LN2_HIGH - ((half_square - (s * (half_square + rest) + k * LN2_LOW)) - f)
    return (result if x < np.inf else x) if x > 0.0 else -np.inf if x == 0.0 else np.nan
