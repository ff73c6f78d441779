"""Labelled piecewise functions: the types that they range over, and how they are read and shown.

Read `domains` first, for the types and regions that every layer uses, and then `value`, for the `Piecewise` in which
users get beliefs, functions and histories. `grid` holds a real axis, and `entries` a sparse value.
"""

from sigma.piecewise.axis import CYCLE, Axis, Kind
from sigma.piecewise.domains import (
    BOOLEAN,
    EVERYTHING,
    STATE,
    UNMET,
    Domain,
    Integers,
    Label,
    Reals,
    Region,
    Symbols,
    grows,
    is_open_ended,
    varies,
)
from sigma.piecewise.grid import Grid, gauss_legendre
from sigma.piecewise.histories import stack
from sigma.piecewise.labels import index_of, label_of, number_of, ranges_of, real_of, symbol_of
from sigma.piecewise.summaries import Span
from sigma.piecewise.value import Piecewise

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
    "grows",
    "index_of",
    "is_open_ended",
    "label_of",
    "number_of",
    "ranges_of",
    "real_of",
    "stack",
    "symbol_of",
    "varies",
]
