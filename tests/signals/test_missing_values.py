"""An objective that depends on a signal whose value is missing teaches nothing in that cycle."""

import numpy as np
import pandas as pd
import pytest

import sigma

SCALAR = """
PREDICATE X() signal  PREDICATE Y() signal  PREDICATE Out() signal  PREDICATE E() signal  PREDICATE Note() signal
CONDITIONAL W   Conditions: X()  Actions: Out()  Function(): 0<>  Learning: minimize E rate=.1
CONDITIONAL Sq  Conditions: Out() = o  Y() = y  Actions: E() = (o - y)^2
"""
VECTOR = """
TYPE unit = {a, b}
PREDICATE Y(i:unit) signal  PREDICATE Out(i:unit) signal  PREDICATE E() signal  PREDICATE Known(i:unit)
CONDITIONAL W   Actions: Out(i:i)  Function(i): 1<*>  Learning: minimize E rate=.25
CONDITIONAL Sq  Conditions: Out(i:i) = o  Y(i:i) = y  Actions: E() = (o - y)^2
"""


def agent_of(text):
    return sigma.Agent(sigma.parse(text), seed=0)


def weights(agent):
    return agent.function("W").to_numpy().tolist()


def after(text, **percepts):
    agent = agent_of(text)
    agent.step(**percepts)
    return weights(agent)


@pytest.mark.parametrize("kind", ["signal", "signal closed"])
@pytest.mark.parametrize("form", ["file", "frame", "nullable", "mapping", "array", "watched"])
def test_rows_with_an_empty_cell_teach_what_the_table_without_them_does(form, kind, tmp_path):
    columns = {"X": [1, 1, None, 2], "Y": [3, None, 5, 6]}
    (tmp_path / "rows.csv").write_text("X,Y\n1,3\n1,\n,5\n2,6\n")
    tables = {
        "file": tmp_path / "rows.csv",
        "frame": pd.DataFrame(columns),
        "nullable": pd.DataFrame(columns, dtype="Int64"),
        "array": {name: np.array(cells, float) for name, cells in columns.items()},
    }
    gapped, whole = (agent_of(SCALAR.replace("Y() signal", f"Y() {kind}")) for _ in range(2))
    gapped.run(tables.get(form, columns), passes=2, watch=repr if form == "watched" else None)
    whole.run({"X": [1, 2], "Y": [3, 6]}, passes=2)
    assert weights(gapped) == weights(whole) == pytest.approx(3 * (1 - 0.16**2))


@pytest.mark.parametrize("cells", [[None, None], [np.nan, np.nan], [True, None]])
def test_columns_that_hold_no_numbers(cells):
    agent = agent_of(SCALAR.replace("0<>", "1<>"))
    agent.run({"X": [1, 1], "Y": cells})
    assert weights(agent) == 1


def test_none_is_missing_but_a_signal_that_is_left_out_is_0():
    text = SCALAR.replace("0<>", "1<>")
    assert after(text, X=1, Y=None) == 1
    assert after(text, X=1) == after(text, X=1, Y=0) == pytest.approx(0.8)


def test_only_the_objectives_that_depend_on_it_pause():
    other = "PREDICATE Gain() signal  CONDITIONAL V  Actions: Gain()  Function(): 0<>  Learning: maximize Gain rate=1"
    agent = agent_of(SCALAR + other)
    agent.step(X=1, Y=None)
    assert (weights(agent), float(agent.function("V")), agent.unchanged) == (0, 1, ["W"])
    assert "E depends on Y, of which a value was missing" in str(agent.why("Function W<>"))
    assert after(SCALAR, X=1, Y=3, Note=None) == pytest.approx(0.6)


def test_dependence_runs_through_tests_and_facts():
    text = SCALAR.replace("Y() = y  Actions: E()", "Big() = y  Actions: E()").replace("0<>", "1<>")
    text += "PREDICATE Big()  CONDITIONAL Test  Conditions: Y() = y  Where: y > 5  Actions: Big()"
    assert (after(text, X=1, Y=None), after(text, X=1, Y=2)) == (1, pytest.approx(0.8))


def test_an_action_or_another_percept_can_supply_the_value():
    text = SCALAR.replace("0<>", "1<>") + "PREDICATE On()  CONDITIONAL World  Conditions: On()  Actions: Y() = 0"
    assert (after(text, X=1, Y=None), after(text, X=1, Y=None, On=True)) == (1, pytest.approx(0.8))
    agent = agent_of(text)
    agent.run({"X": [1, 1], "Y": [None, None]}, perceive="Y() = 0")
    assert weights(agent) == pytest.approx(0.64)


@pytest.mark.parametrize("unit", ["{a, b}", "{a, b, ...}"])
@pytest.mark.parametrize(
    "table",
    [
        {"Y": np.array([[3, np.nan], [3, 5]])},
        {"Y": [[3, None], [3, 5]]},
        {"Y": [None, [3, 5]]},
        {"Y": [{"a": 3, "b": None}, {"a": 3, "b": 5}]},
        {"Y.a": [3, 3], "Y.b": [None, 5]},
    ],
)
def test_one_empty_element_of_a_vector_is_enough(table, unit):
    run, stepped = (agent_of(VECTOR.replace("{a, b}", unit)) for _ in range(2))
    run.run(table)
    for row in zip(*table.values(), strict=True):
        cells = (np.where(np.isnan(cell), None, cell) if isinstance(cell, np.ndarray) else cell for cell in row)
        stepped.step(dict(zip(table, cells, strict=True)))
    assert weights(run)[:2] == weights(stepped)[:2] == [2, 3]


def test_an_element_that_is_not_read_does_not_matter():
    assert after(VECTOR.replace("Y(i:i) = y", "Y(i:a) = y"), Y=[3, None]) == [2, 2]
    masked = VECTOR.replace("Conditions:", "Conditions: Known(i:i)")
    assert after(masked, Y=[3, None], Known="a") == [2, 1]
    assert after(masked, Y=[3, None], Known=["a", "b"]) == [1, 1]


@pytest.mark.parametrize("value", [None, [3, None]])
def test_a_checkpoint_keeps_a_missing_value_that_waits(value, tmp_path):
    agent = agent_of(VECTOR)
    agent.perceive(Y=value)
    agent.save(tmp_path / "a.agent")
    loaded = sigma.Agent.load(tmp_path / "a.agent")
    loaded.step()
    assert weights(loaded) == [1, 1]
    loaded.step(Y=[3, 5])
    assert weights(loaded) == [2, 3]
