"""Labelled piecewise functions: the types that they range over, and how they are read and shown."""

from sigma.piecewise.axis import CYCLE, Axis, Kind
from sigma.piecewise.domains import BOOLEAN, EVERYTHING, STATE, UNMET, Domain, Integers, Label, Reals, Region, Symbols
from sigma.piecewise.grid import Grid, gauss_legendre
from sigma.piecewise.labels import index_of, label_of, number_of, ranges_of, real_of, symbol_of
from sigma.piecewise.summaries import Span
from sigma.piecewise.value import Piecewise, stack

__all__ = [
    "BOOLEAN",
    "CYCLE",
    "EVERYTHING",
    "STATE",
    "UNMET",
    "Axis",
    "Domain",
    "Grid",
    "Integers",
    "Kind",
    "Label",
    "Piecewise",
    "Reals",
    "Region",
    "Span",
    "Symbols",
    "gauss_legendre",
    "index_of",
    "label_of",
    "number_of",
    "ranges_of",
    "real_of",
    "stack",
    "symbol_of",
]
