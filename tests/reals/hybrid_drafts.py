"""A random hybrid model in the making: its text, its percepts, and the exact value of each reading."""

import random
from itertools import pairwise

from sympy import Rational

from reals.measures import Measure, X

# The low end of the real type, and an eighth of its width.
FRAMES = [(0, 1), (0, 1), (-4, 1), (4096, 1), (0, "1/1048576"), (-(2**22), 2**20), ("-3/10", "1/10"), (0, "7/10")]
SCALES = [Rational(text) for text in ("1", "1", "-1", "1/2", "2", "3/2", "-1/4")]
KINDS = range(3)


def number(value):
    return repr(float(value))


class Draft:
    """`exact` is cleared by a part whose answer no bounded set of polynomial pieces can hold."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.low, self.unit = map(Rational, self.random.choice(FRAMES))
        self.high = self.low + 8 * self.unit
        self.everywhere = Measure.over(self.low, self.high)
        self.lines = [f"TYPE real = {self.text(self.low, self.high)}", "TYPE kind = 0..2"]
        self.percepts, self.readings, self.evidence, self.exact = [], [], Rational(1), True
        self.cycles = self.random.randint(1, 3)

    # Text

    def declare(self, name, arguments, options=""):
        self.lines.append(f"PREDICATE {name}({arguments}) {options}")

    def conditional(self, *clauses):
        self.lines.append("\n  ".join([f"CONDITIONAL C{len(self.lines)}", *filter(None, clauses)]))

    @staticmethod
    def text(low, high):
        return f"[{number(low)},{number(high)})"

    # Random parts

    def chance(self, probability):
        return self.random.random() < probability

    def share(self):
        return Rational(self.random.randint(1, 8), 8)

    def marks(self, count):
        return [self.low + self.unit * Rational(k, 2) for k in sorted(self.random.sample(range(17), count))]

    def place(self):
        """A point may lie just on a cut only where floats hold both exactly."""
        on_a_cut = self.unit.q % 5 and self.chance(0.4)
        offset = 0 if on_a_cut else Rational(self.random.randint(1, 96), 194)
        return self.low + self.unit * (Rational(self.random.randrange(16), 2) + offset)

    def entries(self, variable, before="", after="", gaps=True):
        """Linear entries with values in [0, 1], as text and as a function. Some are written in two halves."""
        cuts = self.marks(self.random.randint(2, 4))
        cuts = cuts if gaps and self.chance(0.4) else sorted({self.low, *cuts[1:-1], self.high})
        texts, function = [], Measure()
        for low, high in pairwise(cuts):
            start = self.share() if not gaps or self.chance(0.8) else 0
            rise = self.share() - start if start == 0 or self.chance(0.6) else 0
            value = f"{number(start)}+({number(rise)})*({variable}-({number(low)}))/{number(high - low)}"
            ends = (low, (3 * low + high) / 4, high) if self.chance(0.2) else (low, high)
            texts += [
                f"{value if rise else number(start)}<{before} {self.text(*span)} {after}>" for span in pairwise(ends)
            ]
            function += Measure.over(low, high, start + rise * (X - low) / (high - low))
        return ", ".join(texts), function

    def affine(self, variable):
        """A term that keeps much of the type inside it: its text, scale and shift."""
        scale, middle = self.random.choice(SCALES), (self.low + self.high) / 2
        shift = middle * (1 - scale) + self.unit * Rational(self.random.randint(-4, 4), 2)
        return f"{number(scale)}*{variable}+({number(shift)})", scale, shift

    def threshold(self, variable):
        """A test, and where it holds."""
        (mark,) = self.marks(1)
        mark = min(mark, self.high - self.unit / 2)
        if self.chance(0.5):
            return f"{variable} < {number(mark)}", Measure.over(self.low, mark)
        return f"2*{variable} >= {number(2 * mark)}", Measure.over(mark, self.high)

    def percept(self, name):
        """Perceive a real, or do not. Gives the likelihood."""
        low, high = self.marks(2)
        form, place, share = self.random.randrange(7), self.place(), self.share()
        interval, point = f"{name}(x:{self.text(low, high)})", f"{name}(x:{number(place)})"
        text, likelihood = [
            (point, Measure.point(place)),
            (interval, Measure.over(low, high)),
            (
                f"{name}(x:*) = {number(share)} {interval}",
                self.everywhere.scaled(share) + Measure.over(low, high, 1 - share),
            ),
            (f"-{interval} = {number(share)}", self.everywhere + Measure.over(low, high, -share)),
            *[("", self.everywhere)] * 3,
        ][form]
        self.percepts.append(text)
        return likelihood

    # Expectations

    def times(self, measure, *functions):
        for function in functions:
            measure = measure.times(function, self.high)
        return measure

    def expect(self, reading, value, size=1):
        """`size` is what the tolerance is a share of."""
        self.readings.append((reading, float(value), float(size)))

    def expect_belief(self, name, measure, argument="x"):
        belief = measure.normalised()
        for low, high in pairwise(sorted({self.low, self.place() + self.unit / 1021, *self.marks(2), self.high})):
            self.expect(f"{name}({argument}:{self.text(low, high)})", belief.within(low, high, self.high).mass())
        return belief

    def expect_mean(self, name, measure):
        self.expect(f"mean {name}()", measure.mean(), self.high - self.low)
