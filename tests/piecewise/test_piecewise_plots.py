import io
import sys

import numpy as np
import pytest

from sigma.errors import SigmaError
from sigma.piecewise import Axis, Grid, Integers, Piecewise, Reals, Symbols, stack

HUE = Axis("colour", Symbols("hue", ("red", "$x^$", "blue")), True)
CELL = Axis("x", Integers("cell", 0, 7), False)
NODE = Axis("node", Integers("node", 0, 10**6), False)


def density(middle):
    grid = Grid(np.array([middle - 2.0, middle, middle + 2]), 2, np.array([middle + 1.0]))
    values = np.append(0.4 - abs(grid.points[:4] - middle) / 5, 0.2)
    return Piecewise.dense("Weight", [Axis("value", Reals("weight", 0, 50), True, grid)], values, "distribution")


def colour(red):
    return Piecewise.dense("Colour", [HUE], np.array([red, 0.75 - red, 0.25]), "distribution")


def pictures():
    """Each kind of value, with the kind and the number of marks that should stand for it."""
    weight = density(5).axes[0]
    rows = [((i,), density(3 + 2 * i)) for i in range(3)]
    wide = Axis("i", Integers("i", 1, 30), False)
    return [
        (colour(0.5), "patches", 3),
        (Piecewise.dense("Out", [CELL], np.linspace(-1, 2, 8), "signal"), "patches", 8),
        (Piecewise.dense("Error", [], np.array(0.5), "signal"), "patches", 1),
        (density(5), "lines", 2),
        (Piecewise.rows("Weight", [CELL, weight], rows, "function"), "lines", 6),
        (stack("Weight", [density(5 + i / 10) for i in range(100)]), "images", 1),
        (stack("Colour", [colour(0.7 / i) for i in range(1, 20)]), "lines", 3),
        (Piecewise.dense("Map", [CELL, HUE], np.linspace(0, 1, 24).reshape(8, 3), "function"), "texts", 23),
        (Piecewise.sparse("Edge", [NODE, NODE], np.array([[1, 2], [2, 99999]]), np.ones(2), "fact"), "texts", 2),
        (
            stack("H", [Piecewise.dense("H", [wide], np.sin(np.arange(30) / 3 + i / 9), "signal") for i in range(99)]),
            "images",
            1,
        ),
        (stack("Error", [Piecewise.dense("Error", [], np.array(1 / i), "signal") for i in range(1, 99)]), "lines", 1),
        (
            Piecewise.dense("Joint", [weight, weight], np.outer(*[density(5).to_numpy()] * 2), "distribution"),
            "images",
            1,
        ),
    ]


@pytest.mark.parametrize(("value", "marks", "count"), pictures())
def test_each_kind_of_value_has_its_picture(value, marks, count):
    ax = value.plot(pytest.importorskip("matplotlib.figure").Figure().subplots())
    ax.figure.savefig(io.BytesIO(), format="svg")
    assert len(getattr(ax, marks)) == count
    assert ax.get_title() == value.name


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(SigmaError, match=r'pip install "\.\[plot\]"'):
        colour(0.5).plot()
