import numpy as np
import pytest

from sigma.errors import DataError
from sigma.tables import read_table


def column(cells, **options):
    return read_table({"A": cells}, **options).whole().columns["A"]


def test_labels_come_in_order_of_first_appearance():
    words = column(["b", None, " a", "b ", "", float("nan"), "?", "a"], missing=["?"])
    assert (words.labels, words.codes.tolist()) == (["b", "a"], [0, -1, 1, 0, -1, -1, -1, 1])
    assert column(np.array([True, False, True])).labels == [True, False]
    assert column(range(300)).codes.tolist() == list(range(300))
    assert column(np.array([2**60 + 1])).labels == [2**60 + 1]


def test_numbers():
    numbers = column(np.array([3, -999, 1, 3]), missing=["-999"])
    assert numbers.cells() == [3, None, 1, 3]
    assert (numbers.as_labels()[0], numbers.as_labels()[1].tolist()) == ([3, 1], [0, -1, 1, 0])
    assert column(np.ones((4, 3), bool)).numbers.shape == (4, 3)
    np.testing.assert_array_equal(column([0.5, None]).numbers, [0.5, np.nan])


def test_objects():
    cells = [{"a": 0.5}, None, ["the", "dog"], "x"]
    assert column(cells).objects == cells
    assert column([(1, 2), (3, 4)]).as_numbers().tolist() == [[1, 2], [3, 4]]
    with pytest.raises(DataError, match="row 2, column A: the cell has shape"):
        column([[1, 2], [3]]).as_numbers()


def test_take_keeps_row_numbers_and_drops_unused_labels():
    chunk = read_table({"A": ["x", "y", None, "z"], "B": np.arange(4), "C": [[0], [1], [2], [3]]}).whole()
    taken = chunk.take([3, 2, 0])
    assert (taken.length, taken.where(0), taken.columns["A"].labels) == (3, "row 4", ["z", "x"])
    assert [each.cells() for each in taken.columns.values()] == [["z", None, "x"], [3, 2, 0], [[3], [2], [0]]]


def test_data_frames():
    pandas = pytest.importorskip("pandas")
    kinds = {"str": "x", "string": "x", "category": "x", "Int64": 3, "boolean": True, "float": 0.5}
    frame = pandas.DataFrame({kind: pandas.Series([cell, None], dtype=kind) for kind, cell in kinds.items()})
    columns = read_table(frame).whole().columns
    assert {name: each.cells() for name, each in columns.items()} == {kind: [x, None] for kind, x in kinds.items()}


def test_polars_frames():
    polars = pytest.importorskip("polars")
    cells = {"s": ["x", None], "i": [3, None], "b": [True, None], "f": [0.5, None], "l": [[1, 2], None]}
    columns = read_table(polars.DataFrame(cells).with_columns(polars.col("s").cast(polars.Categorical))).whole().columns
    assert {name: each.cells() for name, each in columns.items()} == cells
    assert [name for name, each in columns.items() if each.is_category] == ["s"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"A": [1, 2], "B": [1]}, "B has 1 rows, but A has 2"),
        ({"A": "dog"}, "must be a list"),
        ({"A": np.float64(1)}, "must be a list"),
        ({1: [1], "1": [1]}, "2 columns are named"),
        (7, "a table is a path"),
    ],
)
def test_refusals(source, message):
    with pytest.raises(DataError, match=message):
        read_table(source)
