"""Exact measures on the real line, worked with SymPy's polynomials over the rationals."""

from dataclasses import dataclass
from itertools import pairwise, product

from sympy import QQ, Poly, Rational, symbols

X, T = symbols("x t")


def poly(expression):
    return Poly(expression, X, domain=QQ)


@dataclass(frozen=True)
class Measure:
    """The sum of `pieces` (low, high, polynomial) and of `atoms` (place, mass). Without atoms it is a function."""

    pieces: tuple = ()
    atoms: tuple = ()

    @staticmethod
    def over(low, high, value=1):
        return Measure(((low, high, poly(value)),) if low < high else ())

    @staticmethod
    def point(place, mass=1):
        return Measure((), ((place, Rational(mass)),))

    def __add__(self, other):
        return Measure(self.pieces + other.pieces, self.atoms + other.atoms)

    def scaled(self, factor):
        """Times a number or a polynomial."""
        factor = poly(factor)
        pieces = tuple((low, high, value * factor) for low, high, value in self.pieces)
        return Measure(pieces, tuple((place, mass * factor.eval(place)) for place, mass in self.atoms))

    def at(self, place, top=None):
        """The pieces' value at a place. One that ends at `top` includes it."""
        return sum(f.eval(place) for low, high, f in self.pieces if low <= place < high or place == high == top)

    def times(self, other, top=None):
        """The product, in which two atoms never meet."""
        pairs = product(self.pieces, other.pieces)
        pieces = [(max(a, c), min(b, d), f * g) for (a, b, f), (c, d, g) in pairs if max(a, c) < min(b, d)]
        atoms = [(x, mass * rest.at(x, top)) for own, rest in ((self, other), (other, self)) for x, mass in own.atoms]
        return Measure(tuple(pieces), tuple(atoms)).tidy()

    def tidy(self):
        """The same measure, with pieces that do not overlap."""
        cuts = sorted({end for low, high, _ in self.pieces for end in (low, high)})
        pieces = [(a, b, sum((f for c, d, f in self.pieces if c <= a < d), poly(0))) for a, b in pairwise(cuts)]
        masses = {}
        for place, mass in self.atoms:
            masses[place] = masses.get(place, 0) + mass
        return Measure(tuple(p for p in pieces if not p[2].is_zero), tuple(atom for atom in masses.items() if atom[1]))

    def mass(self):
        integrals = ((low, high, value.integrate()) for low, high, value in self.pieces)
        return sum(f.eval(high) - f.eval(low) for low, high, f in integrals) + sum(mass for _, mass in self.atoms)

    def within(self, low, high, top=None):
        return self.times(Measure.over(low, high), top)

    def mean(self):
        return self.scaled(X).mass() / self.mass()

    def normalised(self):
        if not self.mass():
            raise ZeroDivisionError("nothing is possible")
        return self.scaled(1 / Rational(self.mass())).tidy()

    def moved(self, scale, shift):
        """The measure of scale * x + shift."""
        back = poly((X - shift) / scale)
        pieces = [
            (*sorted((scale * low + shift, scale * high + shift)), f.compose(back) * poly(1 / abs(scale)))
            for low, high, f in self.pieces
        ]
        return Measure(tuple(pieces), tuple((scale * place + shift, mass) for place, mass in self.atoms))

    def held(self, low, high):
        """What lies beyond a bound, as a point at it."""
        beyond = 10**30
        below, above = self.within(-beyond, low).mass(), self.within(high, beyond).mass()
        return (self.within(low, high) + Measure.point(low, below) + Measure.point(high, above)).tidy()

    def plus(self, other):
        """The measure of the sum of two independent variables."""
        parts = [other.moved(Rational(1), place).scaled(mass) for place, mass in self.atoms]
        parts += [Measure(self.pieces).moved(Rational(1), place).scaled(mass) for place, mass in other.atoms]
        parts += [Measure(tuple(_convolved(*pair))) for pair in product(self.pieces, other.pieces)]
        return sum(parts, Measure()).tidy()


def _convolved(first, second):
    (a, b, f), (c, d, g) = first, second
    integral = Poly(f.as_expr().subs(X, T) * g.as_expr().subs(X, X - T), T, X).integrate(T).as_expr()
    for low, high in pairwise(sorted({a + c, a + d, b + c, b + d})):
        start, stop = (a if low < a + d else X - d), (X - c if low < b + c else b)
        yield low, high, poly(integral.subs(T, stop) - integral.subs(T, start))
