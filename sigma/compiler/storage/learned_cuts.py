"""Where a table that learns is cut along a real axis: where it was written to be, and among its examples.

An example in a piece that is too wide stops the cycle, which is done again by a program that has another cut. Widths
are measured by the learned cuts, which may lie beyond the type, so that its bounds play no part.
"""

from __future__ import annotations

import math
from bisect import bisect
from collections.abc import Sequence

import numpy as np

from sigma.compiler.backend.assembler import Assembler
from sigma.piecewise.grid import GRAIN, GRAIN_FLOOR, Floats
from sigma.vm import instructions as op
from sigma.vm.continuous.grids import COLLAPSED
from sigma.vm.header import NO_CUT, ZERO
from sigma.vm.storage.memory import SUM

# Past so many, only an example beyond them all gets another, which doubles their span.
MOST_LEARNED_CUTS = 256
# A piece may be the first share of the span of the learned cuts, less the second share of them at each end.
WIDEST, TRIMMED = 0.075, 0.1
# As shares of that width: how near a cut must be to serve an example, and the room that a new one leaves.
NEAR, ROOM = 0.25, 0.75


def cuts_with(written: Sequence[float], learned: Sequence[float]) -> tuple[float, ...]:
    """A learned cut beyond a bound takes that bound's place."""
    cuts = sorted({*written[1:-1], *learned})
    ends = (min([written[0], *learned]), max([written[-1], *learned]))
    return tuple(sorted({*cuts, *ends}))


class Examples:
    """One axis, with the cuts that were `written` and `learned`. The cell `wanted` holds an example that lacks one."""

    def __init__(self, asm: Assembler, written: Sequence[float], learned: Sequence[float], frozen: bool) -> None:
        self.asm, self._written, self.learned = asm, written, learned
        self._gaps = np.empty((0, 2)) if frozen else self._gaps_among(learned)
        self._ends = asm.array(self._gaps)
        self.wanted, self._mass, self._mean, self._squares = (asm.cells() for _ in range(4))

    def _widest(self, learned: Sequence[float], x: float | Floats) -> Floats:
        spread = np.ptp(np.quantile(learned, [TRIMMED, 1 - TRIMMED])) if learned else 0.0
        floor = min(max(-self._written[0], self._written[-1]), GRAIN_FLOOR)
        return np.maximum(WIDEST * spread, COLLAPSED * GRAIN * np.maximum(np.abs(x), floor))

    def _cuts(self, learned: Sequence[float]) -> list[float]:
        return [-math.inf, *sorted({*self._written[1:-1], *learned}), math.inf]

    def _gaps_among(self, learned: Sequence[float]) -> Floats:
        """The open intervals in which an example needs another cut. Each example lies strictly between two cuts."""
        cuts = self._cuts(learned)
        pieces = np.column_stack([cuts[:-1], cuts[1:]])
        widest = self._widest(learned, abs(pieces[1:-1]).min(axis=1))
        coarse = (np.diff(cuts[1:-1]) > widest) & (len(learned) < MOST_LEARNED_CUTS)
        if len(pieces) == 1:
            return pieces
        outer = [[-math.inf, cuts[1]], [cuts[-2] - self._widest((), cuts[-2]) / 8, math.inf]]
        return np.concatenate([outer, (pieces[1:-1] + np.outer(widest, [NEAR, -NEAR]))[coarse]])

    def learned_with(self, x: float) -> tuple[float, ...]:
        """The learned cuts, and those that an example needs. Sorted examples would each make one, but for ROOM."""
        learned = list(self.learned)
        while any(low < x < high for low, high in self._gaps_among(learned)):
            cuts, step = self._cuts(learned), ROOM * float(self._widest([*learned, x], x))
            step = step if len(learned) < MOST_LEARNED_CUTS else max(learned) - min(learned)
            after = bisect(cuts, x + float(self._widest((), x)) / 8)
            left, right = cuts[after - 1 : after + 1]
            if not learned:  # one example has no scale, and so gets a sliver
                learned += [x - step / 2, x + step / 2]
            elif math.isinf(right - left):
                learned.append(x + step if math.isinf(right) else x - step)
            else:
                place = left + step if x < left + step else right - step if x > right - step else x
                learned.append(place if left < place < right else x)
        return tuple(sorted(learned))

    def begin(self) -> None:
        for register in (self._mass, self._mean, self._squares):
            self.asm.merge(register, ZERO)

    def note(self, x: int, exact: int, weight: int) -> None:
        asm = self.asm
        with asm.block():
            asm.weigh(exact)
            self._require_cut(x)
        with asm.block():
            asm.weigh(exact, passing=False)
            size, gap = asm.calculate("abs", asm.weigh(weight)), asm.calculate("-", x, self._mean)
            asm.merge(self._mass, size, mode=SUM)
            asm.merge(self._mean, gap, asm.calculate("/", size, self._mass), SUM)
            asm.merge(self._squares, asm.calculate("*", size, gap), asm.calculate("-", x, self._mean), SUM)

    def end(self) -> None:
        """An example that is no exact point counts as the two ends of an interval with its mean and variance."""
        asm = self.asm
        with asm.block():
            deviation = asm.calculate("sqrt", asm.calculate("/", self._squares, asm.weigh(self._mass)))
            reach = asm.calculate("*", deviation, asm.number(asm.count(2), 2 * 3**0.5, -(3**0.5)))
            self._require_cut(asm.calculate("+", self._mean, reach))

    def _require_cut(self, x: int) -> None:
        asm = self.asm
        if len(self._gaps):
            gap = asm.count(len(self._gaps)) * 2 + self._ends
            asm.require(x, ">", asm.fetch(gap))
            asm.require(x, "<", asm.fetch(gap + 1))
            asm.merge(self.wanted, x)
            asm.do(op.fail, NO_CUT, self.wanted)
