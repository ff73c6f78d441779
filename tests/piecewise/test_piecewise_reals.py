import pickle

import numpy as np
import pytest
from numpy.polynomial import Polynomial

from sigma.errors import UnknownNameError
from sigma.piecewise import EVERYTHING, Axis, Grid, Integers, Piecewise, Reals, Region, Span, stack

LINE = Reals("line", 0, 10)
ROW = Axis("row", Integers("row", 0, 2), False)


def curve(function, cuts, order=2, atoms=None, kind="distribution"):
    atoms = atoms or {}
    grid = Grid(np.array(cuts, float), order, np.array(list(atoms), float))
    values = np.concatenate([function(grid.points[: grid.node_count]), list(atoms.values())])
    return Piecewise.dense("W", [Axis("value", LINE, kind == "distribution", grid)], values, kind)


def triangle():
    return curve(lambda x: np.interp(x, [2, 4, 8], [0, 1 / 3, 0]), [2, 4, 8])


@pytest.mark.parametrize("order", range(1, 9))
def test_polynomials_are_read_exactly(order):
    density = Polynomial(np.random.default_rng(order).random(order), domain=[0, 10], window=[0, 1])
    value, mass, moment = (
        curve(density, [0, 1, 4.5, 10], order),
        density.integ(),
        density * density.identity([0, 10], [0, 1]),
    )
    assert value[3.3] == pytest.approx(density(3.3), rel=1e-12)
    assert value[0.5:7] == pytest.approx(mass(7) - mass(0.5), rel=1e-12)
    assert value.mean() == pytest.approx((moment.integ()(10) - moment.integ()(0)) / (mass(10) - mass(0)), rel=1e-12)
    spans = Region(spans=((1, 2), (1.5, 3), (6, 7)))
    assert value.read([spans]) == pytest.approx(mass(3) - mass(1) + mass(7) - mass(6), rel=1e-12)


def test_triangle():
    value = triangle()
    assert (value.best(), value.pieces, value[1.0], value[9], value[8:], value[:1]) == (4, 2, 0, 0, 0, 0)
    assert 0 <= value[2] < 1e-15
    assert value.items() == [(Span(2, 4), pytest.approx(1 / 3)), (Span(4, 8), pytest.approx(2 / 3))]
    assert value[Span(2, 4)] == value.to_pandas()[3.0] == pytest.approx(1 / 3)
    assert value.within([Region(spans=((0, 4),))]).mean() == pytest.approx(10 / 3)
    with pytest.raises(UnknownNameError, match="outside type line"):
        value[11]


def test_the_mode_can_lie_inside_a_piece():
    assert curve(lambda x: x**2 * (10 - x), [0, 10], 4).best() == pytest.approx(20 / 3)


def test_atoms():
    value = curve(lambda x: 0 * x + 0.05, [0, 10], 1, {10: 0.125, 0.1 + 0.2: 0.375, 7: 0})
    assert (value[0.3], value[7], value[10]) == (0.375, 0.05, 0.125)
    assert (value[0:1], value[9:10], value[0:10]) == pytest.approx((0.425, 0.175, 1))
    assert (value.best(), value.mean()) == pytest.approx((0.3, 2.5 + 1.25 + 0.1125))
    point = curve(lambda x: x, [], 2, {6: 1})
    assert (point[6], point[5], point[5:7], point[6:7], point[5:6], point.mean(), point.best()) == (1, 0, 1, 1, 0, 6, 6)


def test_a_fact_reads_its_greatest_degree():
    fact = curve(lambda x: x / 10, [0, 5, 8], atoms={9: 0.25}, kind="fact")
    regions = [EVERYTHING, Region(spans=((1, 3),)), Region((2.0,)), Region((2.0, 9.0)), Region(spans=((9.5, 10),))]
    assert [fact.read([region]) for region in regions] == pytest.approx([0.8, 0.3, 0.2, 0.25, 0])


def test_a_function_may_be_negative():
    function = curve(lambda x: -x, [0, 10], kind="function")
    assert (function[4], function[10], function.read([Region((4.0,))])) == pytest.approx((-4, -10, -4))


def test_rows_on_different_grids():
    point = curve(lambda x: x, [], 1, {6: 1})
    value = Piecewise.rows("W", [Axis("value", LINE, True), ROW], [((0,), triangle()), ((2,), point)], "distribution")
    np.testing.assert_allclose(value.mean(), [14 / 3, np.nan, 6])
    assert value.best().tolist() == [4, None, 6]
    assert (value[3, 0], value[6, 2], value[0:10, 1]) == pytest.approx((1 / 6, 1, 0))
    assert value[0:4].to_numpy() == pytest.approx([1 / 3, 0, 0])
    assert value.read([Region(spans=((0, 5),)), EVERYTHING]) == pytest.approx(0.625)
    assert value.at(row=0) == triangle() and value.at(row=1).best() is None
    assert value.to_numpy().shape == (len(value.labels("value")), 3)
    assert pickle.loads(pickle.dumps(value.within([EVERYTHING, Region((2,))]))).mean() == 6
    assert stack("W", [value, value], 1).mean().shape == (2, 3)


def test_two_real_axes_dense_or_sparse():
    grid = Grid(np.array([0.0, 4, 10]), 2, np.empty(0))
    axes, values = (
        [Axis("x", LINE, True, grid), Axis("y", LINE, True, grid)],
        np.outer(grid.points, 10 - grid.points) / 2500,
    )
    sparse = Piecewise.sparse("J", axes, np.argwhere(values), values.ravel(), "distribution")
    for joint in (Piecewise.dense("J", axes, values, "distribution"), sparse):
        assert (joint[0:5, 0:5], joint[5, 5], joint.mean("x"), joint[3].mean()) == pytest.approx(
            (3 / 16, 0.01, 20 / 3, 10 / 3)
        )
        assert joint.best() == (10, 0)
        np.testing.assert_array_equal(joint.to_numpy(), values)
