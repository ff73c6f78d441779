import numpy as np
import pytest

from sigma.errors import DataError
from sigma.piecewise import BOOLEAN, EVERYTHING, Integers, Reals, Region, Symbols, index_of, ranges_of, real_of

HUE = Symbols("hue", ("red", "Café", "ab", "AB", "4"))
WORD = Symbols("word", ("the", "3"), growing=True)
STEP = Integers("step", -2, 5)


@pytest.mark.parametrize(
    ("domain", "values", "index"),
    [
        (BOOLEAN, [True, np.True_, "TRUE", " True ", 1, "1.0"], 1),
        (STEP, [3, 3.0, "3.0", " 3 ", "+3", np.float32(3), np.uint8(3)], 5),
        (STEP, ["\N{MINUS SIGN}2", -2], 0),
        (HUE, ["red", " RED", np.str_("red")], 0),
        (HUE, ["cafe\N{COMBINING ACUTE ACCENT}"], 1),
        (HUE, ["AB"], 3),
        (HUE, [4, 4.0, "4.0"], 4),
        (WORD, ["The", "...", "3.0", "cat"], 2),
    ],
)
def test_spellings(domain, values, index):
    assert [index_of(domain, value) for value in values] == [index] * len(values)


@pytest.mark.parametrize(
    ("domain", "value", "message"),
    [
        (HUE, "rde", "did you mean red"),
        (HUE, "Ab", "not a symbol of type hue"),
        (HUE, [1], "not a symbol"),
        (BOOLEAN, "y", "which has false, true"),
        (STEP, 6, r"outside type step, -2\.\.5"),
        (STEP, 10**400, "outside type step"),
        *[(STEP, value, "not a whole number") for value in (2.5, "two", float("nan"), "inf", "0_1", None)],
    ],
)
def test_refusals(domain, value, message):
    with pytest.raises(DataError, match=message):
        index_of(domain, value)


def test_reals():
    line = Reals("line", -1, 1)
    assert real_of(line, " \N{MINUS SIGN}.5") == -0.5
    for value in (1, "nan", 10**400):
        with pytest.raises(DataError, match="type line"):
            real_of(line, value)


def test_ranges():
    assert ranges_of(STEP, EVERYTHING) == [range(8)]
    assert ranges_of(STEP, Region((-2, 3), ((1, 2), (2, 99)))) == [range(1), range(3, 8)]
    assert ranges_of(WORD, Region(("the", "cat"))) == [range(1)]
    assert ranges_of(WORD, Region(("cat",)), unmet=True) == [range(2, 3)]
