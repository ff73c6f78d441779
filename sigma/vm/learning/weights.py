"""Weights that climb the likelihood, by AdaGrad (Duchi, Hazan and Singer, 2011) unless they have a fixed rate.

Their slopes lie in a row buffer, so a cycle costs only the rows of weights that it used.
"""

from __future__ import annotations

from math import exp, sqrt

from sigma.vm.addressing import Cell, Index, Real, Table
from sigma.vm.header import DIVERGED
from sigma.vm.learning.teaching import ascend
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel, vectorised
from sigma.vm.operation import fallible, operation
from sigma.vm.records import Record, record
from sigma.vm.storage import row_buffers
from sigma.vm.storage.memory import fail, finite, log_for_undo

# A step is this, times the slope over the root of the weight's precision. So no step is longer.
LONGEST_STEP = 0.5


@record
class Weights(Record):
    """It lies in the code."""

    CELLS: int
    SLOPES: int
    PRECISIONS: int  # for each weight, its prior plus the squares of all its slopes so far
    TOTALS: int  # in a fit, where the slopes are added up in place of any step; otherwise 0
    RATE: int  # the address of a fixed rate, or 0
    IS_LOGARITHMIC: int


@inlined
def _exp_of_step(x: float) -> float:
    """Exact to rounding up to LONGEST_STEP. Unlike a call of exp, it can run in vector registers."""
    x *= 0.125
    y = 1 + x * (
        1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040 + x / 40320))))))
    )
    y *= y
    y *= y
    return y * y


@vectorised
def _adapt(reals: Reals, cells: int, slopes: int, precisions: int, count: int, is_logarithmic: bool) -> float:
    """Gives the sum of the steps, which is undefined if any is."""
    total = 0.0
    for i in range(count):
        slope = reals[slopes + i]
        reals[precisions + i] = precision = reals[precisions + i] + slope * slope
        step = LONGEST_STEP * slope / sqrt(precision + 1e-300)
        reals[cells + i] = reals[cells + i] * _exp_of_step(step) if is_logarithmic else reals[cells + i] + step
        total += step + 0.0 * precision
    return total


@inlined
def _step_at_rate(reals: Reals, cells: int, slopes: int, count: int, rate: float, is_logarithmic: bool) -> bool:
    sound = True
    for i in range(count):
        old, step = reals[cells + i], rate * reals[slopes + i]
        reals[cells + i] = new = old * exp(step) if is_logarithmic else old + step
        sound &= finite(new) and not (is_logarithmic and new == 0.0 != old)
    return sound


@inlined
def _step(code: Ints, ints: Ints, reals: Reals, weights: int, offset: int, slopes: int, count: int) -> bool:
    """Move some neighbouring weights. Gives whether all went well."""
    cells, precisions = code[weights + Weights.CELLS] + offset, code[weights + Weights.PRECISIONS] + offset
    rate, totals = code[weights + Weights.RATE], code[weights + Weights.TOTALS]
    is_logarithmic = code[weights + Weights.IS_LOGARITHMIC] != 0
    if totals != 0:
        for i in range(count):
            reals[totals + offset + i] += reals[slopes + i]
            reals[precisions + i] += reals[slopes + i] ** 2
        return True
    if not log_for_undo(ints, cells, count):
        return False
    if rate != 0:
        return _step_at_rate(reals, cells, slopes, count, reals[rate], is_logarithmic)
    return log_for_undo(ints, precisions, count) and finite(
        _adapt(reals, cells, slopes, precisions, count, is_logarithmic)
    )


@fallible
@kernel
def climb(code: Ints, ints: Ints, reals: Reals, weights: Table) -> None:
    slopes = code[weights + Weights.SLOPES]
    width, at = ints[slopes + row_buffers.WIDTH], ints[slopes + row_buffers.TOUCHED]
    end = at + ints[slopes + row_buffers.COUNT]
    while at < end:
        row, count = ints[at], 1
        while at + count < end and ints[at + count] == row + count:
            count += 1
        if not _step(code, ints, reals, weights, row * width, row_buffers.row_at(ints, slopes, row), count * width):
            fail(ints, DIVERGED, 0)  # which leaves any earlier fault as it is
            return
        at += count


@fallible
@kernel
def ascend_rows(ints: Ints, reals: Reals, weights: Cell, slopes: Cell, rate: Real) -> None:
    """Move the rows that have been used along the slope of a signal."""
    width, touched = ints[slopes + row_buffers.WIDTH], ints[slopes + row_buffers.TOUCHED]
    for at in range(touched, touched + ints[slopes + row_buffers.COUNT]):
        ascend(ints, reals, weights + ints[at] * width, row_buffers.row_at(ints, slopes, ints[at]), width, rate, True)


@operation
def use_row(ints: Ints, slopes: Cell, row: Index) -> None:
    """Note that a row of weights may get slopes in this cycle."""
    row_buffers.reach(ints, slopes, row, 0)
    row_buffers.reach(ints, slopes, row, ints[slopes + row_buffers.WIDTH] - 1)
