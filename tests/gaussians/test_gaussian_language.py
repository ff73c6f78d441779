"""How unbounded reals and normals are written."""

import math

import sigma
from sigma.piecewise.domains import Reals


def test_real_has_no_bounds_and_takes_no_name_away():
    model = sigma.parse("TYPE metres = REAL default  TYPE real = [0, 10)  PARAMETER REAL = 2  TYPE n = 1..REAL")
    assert model.types["metres"] == Reals("metres", -math.inf, math.inf)
    assert model.types["real"] == Reals("real", 0, 10)


def test_the_builder_declares_it():
    builder = sigma.ModelBuilder()
    builder.type("metres", float)
    assert str(builder) == "TYPE metres = real\n"
