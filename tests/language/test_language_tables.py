"""The tables of functions, against values worked out apart from them, and their way back to text."""

import numpy as np
import pytest

from sigma.errors import UnknownNameError
from sigma.language import parse
from sigma.language.model import Table
from sigma.piecewise.domains import Symbols

PRELUDE = """PARAMETER p = .25  TYPE n = 1..3  TYPE r = [-2, 2)  TYPE w = {the, a, ...}
PREDICATE N(v:n%) PREDICATE M(v:n%) PREDICATE X(v:r%) PREDICATE Y(v:r%) PREDICATE W(v:w%) PREDICATE V(v:w%)"""


def model_of(variables, body, rest=""):
    condacts = " ".join(f"{name.upper()}(v:{name})" for name in variables.replace("_", "").split())
    return parse(f"{PRELUDE} CONDITIONAL F Condacts: {condacts} Function({variables}): {body} {rest}")


def table_of(variables, body):
    return model_of(variables, body).functions["F"].table


def weights(cuts, points):
    """The matrix that reads a real axis at some points."""
    cuts = np.array(cuts)
    piece = np.searchsorted(cuts, points, "right") - 1
    along = (points - cuts[piece]) / np.diff(cuts)[piece]
    matrix = np.zeros((len(points), 2 * len(cuts) - 2))
    matrix[np.arange(len(points)), 2 * piece] = 1 - along
    matrix[np.arange(len(points)), 2 * piece + 1] = along
    return matrix


POINTS = np.random.default_rng(0).uniform(-2, 2, 500)


@pytest.mark.parametrize(
    ("variables", "body", "values"),
    [
        ("n", "uniform", [1, 1, 1]),
        ("_x_", "uniform", [0.25, 0.25]),
        ("n", "[1-p, p*2 1 - p]", [0.75, 0.5, 0.75]),
        ("n m", "[[1 2 3] # one]\n [4, p, 6], [7e0,8,9.]]", [[1, 2, 3], [4, 0.25, 6], [7, 8, 9]]),
        ("n m", "n*m<{1, 3} {1, 3}> 5<2 1..2>", [[1, 0, 3], [5, 5, 0], [3, 0, 9]]),
        ("n", "1/(n - 1)<*> 0<1>", [0, 1, 0.5]),
        ("_n_ _m_", "n<* 1>", [[1 / 6, 0, 0], [2 / 6, 0, 0], [3 / 6, 0, 0]]),
        ("w", "[1, 2]", [1, 2, 0]),
        ("w", '[1, 2, 3] Where: w != "new"', [1, 2, 3, 3]),
        ("_x_", "x<[0, 2)>", [0, 0, 0, 1]),
    ],
)
def test_exact_values(variables, body, values):
    table = table_of(variables, body)
    np.testing.assert_allclose(table.values, values)
    assert not table.fitted


def test_a_minus_after_a_space_starts_an_item():
    model = parse(PRELUDE + " PREDICATE S(v:n) signal CONDITIONAL F Actions: S(v:n) Function(n): [p -p 1-p]")
    assert model.functions["F"].table.values.tolist() == [0.25, -0.25, 0.75]


@pytest.mark.parametrize(
    ("body", "function"),
    [
        ("exp(-x)", lambda x: np.exp(-x)),
        ("exp(-(x - .3)^2*1e4)", lambda x: np.exp(-((x - 0.3) ** 2) * 1e4)),
        ("sqrt(x + 2)", lambda x: np.sqrt(x + 2)),
        ("1 + sign(x - .3)", lambda x: 1 + np.sign(x - 0.3)),
        ("1 + (x + 2)*log(x + 2)", lambda x: 1 + (x + 2) * np.log(x + 2)),
    ],
)
def test_a_curve_is_fitted_to_its_peak(body, function):
    model = model_of("x", f"{body}<*>")
    table, points = model.functions["F"].table, np.concatenate([POINTS, 0.3 + POINTS / 100])
    assert table.fitted
    assert len(table.cuts[0]) < 400
    assert not model.warnings
    error = weights(table.cuts[0], points) @ table.values - function(points)
    assert np.abs(error).max() <= 1e-4 * function(points).max()


def test_two_real_axes():
    table = table_of("x y", "exp(-(x - y)^2/4)<* *>")
    read = weights(table.cuts[0], POINTS) @ table.values @ weights(table.cuts[1], POINTS).T
    assert np.abs(read - np.exp(-((POINTS[:, None] - POINTS) ** 2) / 4)).max() <= 1e-4
    assert max(map(len, table.cuts)) <= 257


def test_lines_that_bend_when_normalised_are_fitted():
    table = table_of("x _n_", "1<* 1> x + 2<* 2>")
    np.testing.assert_allclose(weights(table.cuts[0], POINTS) @ table.values[:, 0], 1 / (POINTS + 3), atol=1e-4)
    assert not table_of("x _n_", "2 - x<* 1> x + 2<* 2>").fitted


@pytest.mark.parametrize(
    ("variables", "body"),
    [
        ("n _m_", "n + m^2<* *>"),
        ("n _x_", "exp(n*x)<* [-1, 1)>"),
        ("x y", "(x + 2)*(y + 3)<* [0, 1)>"),
        ("w n", "n<a *>"),
    ],
)
def test_a_table_written_into_a_model_reads_back(variables, body):
    learned = table_of(variables, body)
    model = parse(model_of(variables, "random", "Summary: max TEST T Run: 1").text({"F": learned}))
    assert model.functions["F"].table.cuts == learned.cuts
    np.testing.assert_allclose(model.functions["F"].table.values, learned.values, rtol=1e-12)
    assert (model.functions["F"].random, model.conditionals["F"].maximises, len(model.tests)) == (None, True, 1)


def test_a_table_that_has_grown_reads_back():
    grown = Symbols("w", ("the", "a", 'b "c"'), growing=True)
    values = np.arange(16.0).reshape(4, 4) % 5
    model = parse(model_of("w v", "uniform").text({"F": Table((grown, grown), ((), ()), values)}))
    assert model.types["w"] == grown
    assert model.functions["F"].table.values.tolist() == values.tolist()
    with pytest.raises(UnknownNameError, match="no conditional G"):
        model.text({"G": model.functions["F"].table})
