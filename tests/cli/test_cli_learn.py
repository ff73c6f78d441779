import csv
from pathlib import Path

import numpy as np
import pytest

import sigma
from sigma.interop.classifiers.layouts import Layout
from sigma.interop.classifiers.rows import hold_out
from sigma.interop.classifiers.scoring import score
from sigma.interop.classifiers.training import Classifier, learn
from sigma.language import write_domain
from sigma.tables import read_table, write_table


def shop(rows=120):
    """Sorted by class, with an id, gaps and names that are no identifiers."""
    chance, buys = np.random.default_rng(0), np.arange(rows) >= rows / 2
    return {
        "id": list(range(rows)),
        "Height (m)": (1.5 + 0.3 * buys + chance.normal(0, 0.04, rows)).round(3).tolist(),
        "kids": (chance.integers(0, 3, rows) + buys).tolist(),
        "home, town": chance.choice(["Zürich", "New York", "c", "?"], rows).tolist(),
        "buys?": np.where(buys, "yes", "no").tolist(),
    }


def type_of(cells):
    return learn({"x": cells, "k": ["k"] * len(cells), "y": ["a", "b"] * (len(cells) // 2)}, "y").features[0].domain


@pytest.mark.parametrize(
    ("cells", "written"),
    [
        (["b", "a"] * 10, "{a, b}"),
        (["Yes", "Yes", "YES", "no"] * 5, "{Yes, no}"),
        (["a", "A"] * 10, "{A, a}"),
        ([True, False] * 10, "{false, true}"),
        (["1", "3.0", "2", "NA"] * 5, "1..3"),
        ([10, 2000] * 10, '{"10", "2000"}'),
        (["1,5", "2,25"] * 10, "[0.7, 3)"),
        ([-1.5, 1.5] * 10, "[-5, 5)"),
        ([n * n for n in range(20)], "[0, 800)"),
        (list(range(20)), None),
        ([f"name {n}" for n in range(20)], None),
        ([None] * 20, None),
        ([f"2024-01-{n + 1:02}" for n in range(20)], "[19700, 19770)"),
        (["2", "3", "4", "5more"] * 5, '{"2", "3", "4", "5more"}'),
        (["2", "4"] * 9 + ["2", "more"], '{"2", "4", more}'),
        ([f"{3 * n} months" for n in range(20)], "[0, 120)"),
        (["0", *(f"{n}%" for n in range(1, 20))], "[0, 0.4)"),
        ([f"{n}{'ABC'[n % 3]}" for n in range(20)], None),
        (["01234", "20095"] * 10, '{"01234", "20095"}'),
        (["1", "2", "2-", "3"] * 5, '{"1", "2", "2-", "3"}'),
        (np.arange(20).astype("m8[m]"), "[0, 3000)"),
        ([f"{n + 1}/1/24" for n in range(20)], "[19700, 19770)"),
        (["36 months", "60 months"] * 10, '{"36 months", "60 months"}'),
    ],
)
def test_types_are_worked_out(cells, written):
    domain = type_of(cells)
    assert (domain and write_domain(domain)) == written


def test_learn_reports_writes_and_saves(cli):
    write_table("shop.csv", shop())
    result = cli("learn shop.csv --target BUYS? --missing ? -o shop.sigma --save shop.agent --json")
    assert result.json["accuracy"] == 1 and result.json["confusion"] == {"no": {"no": 12}, "yes": {"yes": 12}}
    assert 'left out column "id"' in result.err
    assert sigma.Agent.load("shop.agent").cycle == 120
    assert cli("run shop.sigma --data shop.csv --score buys? --holdout 4 --json").json["accuracy"] == 1
    assert "true \\ predicted" in cli("learn shop.csv --target buys?").out


def test_the_saved_agent_predicts_any_column_by_its_own_name(cli):
    write_table("shop.csv", shop())
    cli("learn shop.csv --target buys? --missing ? --save shop.agent")
    Path("new.csv").write_text('id,"home, town",buys?,Height (m)\n1,Paris,yes,1.79\n2,?,no,900\n')
    result = cli("query shop.agent --data new.csv --show", "Height (m)", "--show", "home, town", "--show", "buys?")
    rows = list(csv.DictReader(result.out.splitlines()))
    assert [float(row["Height (m)"]) for row in rows] == pytest.approx([1.8, 1.5], abs=0.03)
    assert rows[0]["buys?"] == "yes" and rows[1]["buys?"] == "yes"  # 900 is taller than any
    assert '"Paris" is outside' in result.err and "900" not in result.err
    assert '"?"' not in result.err


def test_a_classifier_predicts_in_python(tmp_path):
    learn(shop(), "buys?").save(tmp_path / "a.agent")
    classifier = Classifier.load(tmp_path / "a.agent")
    with pytest.warns(UserWarning, match="kids"):
        assert classifier.predict({"Height (m)": [1.5, 1.8], "kids": [17, None]})["buys?"] == ["no", "yes"]
    assert classifier.score(shop(), "Height (m)").error < 0.05


@pytest.mark.parametrize(
    "name", ["TYPE", "Halt", "Cluster", "state", "a b", "2nd", "%", "a.b", 'q"\\\n#', "Prior", "A_B"]
)
def test_any_name_can_be_a_column(name):
    table = {"a_b": ["c", "v"] * 10, "y": ["...", "*", '"', "*"] * 5, name: ["c", "v"] * 10}
    classifier = learn(table, name)
    assert classifier.accuracy == 1 and classifier.predict({"a_b": ["v"]})[name] == ["v"]


def test_held_out_rows_are_unseen_when_scored():
    """Each word occurs twice, with a random class: only having seen the row itself could help."""
    chance = np.random.default_rng(0)
    table = {"word": [f"w{n // 2}" for n in range(1000)], "y": chance.choice(list("abcd"), 1000)}
    classifier = learn(table, "y", structure="naive")
    assert learn(table, "y").accuracy < 0.35 and classifier.accuracy < 0.35 and classifier.score(table).accuracy > 0.55


def test_the_seed_decides_the_split():
    chance = np.random.default_rng(0)
    table = {"x": chance.choice(list("pqrstuvw"), 200), "y": chance.choice(list("abc"), 200)}
    first, again, other = (learn(table, "y", seed=seed).held_out for seed in (1, 1, 2))
    assert first == again != other


def test_clusters_learn_what_naive_bayes_cannot():
    table = {"x": [0, 0, 1, 1] * 25, "y": [0, 1, 0, 1] * 25, "z": [0, 1, 1, 0] * 25}
    assert learn(table, "z", structure="naive").accuracy < 0.8
    assert [learn(table, "z", clusters=5, seed=seed).accuracy for seed in range(3)] == [1, 1, 1]


def test_clusters_need_no_target(cli):
    write_table("x.csv", {"x": np.random.default_rng(0).normal([0, 9] * 20).tolist()})
    assert cli("learn x.csv --clusters 2 --save a.agent --json").json["accuracy"] is None
    clusters = [row["Cluster"] for row in cli("query a.agent --data x.csv --json").json["rows"]]
    assert clusters in ([1, 2] * 20, [2, 1] * 20)


@pytest.mark.parametrize(
    ("table", "target", "words"),
    [
        (shop(), "bys?", "did you mean buys"),
        (shop(), 1.5, "target column"),
        ({"y": ["a", "b"]}, "y", "no column to learn from"),
        ({"x": [], "y": []}, "y", "no rows"),
        ({"x": [*map(str, range(49)), "4o"], "y": ["a"] * 50}, "y", 'row 50, column x: "4o" is not a number'),
    ],
)
def test_tables_that_cannot_be_learned(table, target, words):
    with pytest.raises(sigma.DataError, match=words):
        learn(table, target)


@pytest.mark.parametrize(
    ("name", "width", "target"), [("house-votes-84", 17, 0), ("car", 7, 6), ("tic-tac-toe", 10, 9)]
)
def test_it_is_laplace_smoothing_on_real_data(uci, name, width, target):
    table = read_table(uci / f"{name}.data", columns=[f"c{n}" for n in range(width)])
    model = learn(table, f"c{target}", structure="naive").model
    training, testing = hold_out(Layout.of(model).read(table), 5)
    agent = sigma.Agent(model, seed=0)
    agent.run(training)

    codes = np.array([column.codes for column in table.whole().columns.values()])
    held, classes = np.arange(table.length) % 5 == 4, codes[target]
    logs = np.log(np.bincount(classes[~held]) + 1)[:, None]
    for feature in np.delete(codes, target, axis=0):
        counts = np.ones((classes.max() + 1, feature.max() + 1))
        np.add.at(counts, (classes[~held], feature[~held]), 1)
        logs = logs + np.log(counts / counts.sum(axis=1, keepdims=True))[:, feature[held]]
    assert score(agent, testing, f"c{target}").correct == (logs.argmax(axis=0) == classes[held]).sum()


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1.5", "2.5", "3.o", "4.5"], 'row 3, column x: "3.o" is not a number'),
        (["10", "25", "31", "47", "5O", "62"], 'row 5, column x: "5O" is not a number'),
        (["10", "NA", "31", "47", "5O", "62", "7", "81"], 'row 5, column x: "5O" is not a number'),
        ([*(f"{n}.5 cm" for n in range(8)), "2 m", "3 cm"], 'row 9, column x: "2 m" is not a number in "cm"'),
        ([*(f"{n}%" for n in range(9)), "0.5"], 'row 10, column x: "0.5" is not a number in "%"'),
        ([*(f"${n},250" for n in range(1, 8)), "€5"], 'row 8, column x: "€5" is not a number in "[$]"'),
        ([*(f"{n}.5" for n in range(30)), *["refused"] * 20], 'row 31, column x: "refused" is not a number'),
        ([f"1/{n}/2024" for n in range(1, 13)], "row 1, column x: .* the day or the month first"),
    ],
)
def test_a_bad_cell_is_named_however_small_the_table(cells, words):
    with pytest.raises(sigma.DataError, match=words):
        type_of(cells)


def test_one_mark_or_column_needs_no_list():
    classifier = learn({"x": ["A", "B"] * 10, "y": ["p", "q"] * 10}, "y")
    table = {"x": ["A", "B"], "note": ["", ""]}
    assert classifier.predict(table, missing="AB", ignore="note")["y"] == ["p", "q"]


def test_with_no_target_it_writes_a_network(cli):
    write_table("shop.csv", shop())
    result = cli("learn shop.csv -o shop.sigma --json --require buys?:kids --forbid", "home, town->kids").json
    assert ["buys?", "kids"] in result["arcs"] and ["buys?", "Height (m)"] in result["arcs"]
    assert result["columns"]["Height (m)"]["type"] == "real" and "CONDITIONAL kids-buys" in result["model"]
    assert cli("run shop.sigma --data shop.csv --score buys? --holdout 4 --json").json["accuracy"] == 1
    assert "parents" in cli("learn shop.csv").out
    assert cli("learn shop.csv --json --target", "Height (m)").json["mean_absolute_error"] < 0.05
