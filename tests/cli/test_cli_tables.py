"""Tables as people have them, from the command line and from Python."""

import math
from datetime import date, timedelta
from pathlib import Path

import pytest

import sigma
from sigma.language import write_domain

FILES = Path(__file__).parents[1] / "tables" / "files"


def types_of(classifier):
    return {feature.column: feature.domain and write_domain(feature.domain) for feature in classifier.features}


def test_a_row_of_empty_cells_is_a_cycle(cli):
    agent = sigma.Agent(sigma.load(FILES / "gap.sigma"))
    assert agent.run(FILES / "gap.csv").cycles == 7 and agent["Weather"]["wet"] == pytest.approx(0.504, abs=1e-3)
    assert cli("run --json --data", FILES / "gap.csv", FILES / "gap.sigma").json["cycles"] == 7
    rows = cli("query --json --show Coat --data", FILES / "gap.csv", FILES / "gap.sigma").json["rows"]
    assert [row["row"] for row in rows] == [1, 2, 3, 4, 5, 6, 7]


@pytest.mark.parametrize(
    ("name", "column", "written", "note", "plainly"),
    [
        ("de.tsv", "Preis", "[0, 4000)", '"1.607" is read as 1607', {".": "", ",": "."}),
        ("lab.csv", "Crp", "[0, 80)", '"<5" is read as 2.5', {"<": "2."}),
        ("pct.csv", "P", "[0, 1.4)", '"20%" is read as 0.2', {"%": "e-2"}),
        ("ver.csv", "Version", '{"3.1", "3.10"}', "are symbols", {".": "v"}),
    ],
)
def test_a_model_reads_its_own_data_again(cli, name, column, written, note, plainly):
    found = cli("learn --target Y -o m.sigma --save m.agent --json", FILES / name).json
    assert (found["columns"][column]["type"], found["accuracy"]) == (written, 1) and note in found["notes"][0]
    assert sigma.learn(FILES / name, "Y").notes == found["notes"]
    Path("plain.csv").write_text((FILES / name).read_text().translate(str.maketrans(plainly)))
    cli("learn plain.csv --target Y -o plain.sigma --save plain.agent")

    def outcome(stem, data):
        ran = cli(f"run {stem}.sigma --score Y --json --data", data)
        asked = cli(f"query {stem}.agent --json --data", data)
        assert not ran.err + asked.err
        return [ran.json["accuracy"], *(row["P(Y)"] for row in asked.json["rows"])]

    assert outcome("m", FILES / name) == pytest.approx(outcome("plain", "plain.csv"))


@pytest.mark.parametrize(
    ("name", "city"),
    [
        ("nbsp.csv", "Rome"),
        ("cp1252.csv", "Zürich"),
        ("u16.txt", "Zürich"),
        ("learn.xlsx", "Rome"),
        ("learn.jsonl", "Rome"),
    ],
)
def test_each_format_gives_what_clean_text_does(cli, name, city):
    clean = (FILES / "cp1252.csv").read_text("cp1252").replace("Zürich", city)
    Path("clean.csv").write_text(clean, "utf-8")
    found, wanted = (cli("learn --target Species --json", path).json for path in (FILES / name, "clean.csv"))
    assert (found["columns"], found["confusion"]) == (wanted["columns"], wanted["confusion"])
    answers = [sigma.learn(path, "Species").predict(path) for path in (FILES / name, "clean.csv")]
    assert answers[0] == answers[1]


@pytest.mark.parametrize("form", ["${:,.2f}", "{:,.2f}", "{:,.1f} kg", "({:,.0f}.5)"])
def test_amounts_are_numbers(form):
    amounts = [700.25 + 10 * n for n in range(20)] + [5000.25 + 10 * n for n in range(20)]
    classifier = sigma.learn({"x": list(map(form.format, amounts)), "y": ["low"] * 20 + ["high"] * 20}, "y")
    assert classifier.predict({"x": [form.format(805), form.format(5105)]})["y"] == ["low", "high"]
    assert abs(classifier.predict({"y": ["high"]}, "x")["x"][0]) == pytest.approx(5095, rel=0.1)
    with pytest.raises(sigma.DataError, match='row 1, column x: "€5" is not'):
        classifier.predict({"x": ["€5"]})


def test_the_spelling_of_a_class_does_not_change_the_rows_held_out():
    table = {"x": list("ppqqqrr") * 6, "y": ["cat", "dog"] * 21}
    for spelling in ("CAT", "ｃａｔ"):
        assert sigma.learn(table | {"y": [spelling, *table["y"][1:]]}, "y").held_out == sigma.learn(table, "y").held_out
    assert '"cat." and "cat"' in sigma.learn(table | {"y": ["cat.", *table["y"][1:]]}, "y").notes[0]


def test_one_row_is_read_with_the_marks_of_the_table_that_was_learned():
    assert sigma.learn(FILES / "de.tsv", "Y").predict({"Preis": ["1.607"]})["Y"] == ["high"]


def test_whole_numbers_keep_their_thousands():
    agent = sigma.Agent(sigma.parse("TYPE n = 0..5000\nPREDICATE N(value:n%)\nPREDICATE S() signal"))
    history = agent.run({"N": ["2.000"], "S": ["1,5"]}, record=["N"])
    assert history.cycles == 1 and agent["N"].best() == 2000


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])
def test_dates_are_ordered(form):
    days = [f"{date(2020, 1, 1) + timedelta(2 * n):{form}}" for n in range(100)]
    classifier = sigma.learn({"day": days, "y": ["early"] * 50 + ["late"] * 50}, "y")
    assert classifier.predict({"day": [f"{date(2020, 2, 1):{form}}", "2020-06-02"]})["y"] == ["early", "late"]
    assert classifier.predict({"y": ["early"]}, "day")["day"][0].startswith("2020-02")


def test_a_frame_keeps_its_types():
    pandas = pytest.importorskip("pandas")
    days = pandas.to_datetime("2020-01-01") + pandas.to_timedelta([n % 200 or None for n in range(1000)], "D")
    zips, bins = pandas.Categorical([1001 + 311 * (n % 50) for n in range(1000)]), pandas.cut([1, 9] * 500, [0, 5, 10])
    classifier = sigma.learn(pandas.DataFrame({"zip": zips, "day": days, "bin": bins, 1: ["a", "b"] * 500}), 1)
    found = types_of(classifier)
    assert (classifier.features[0].domain.size, found["day"], found["bin"]) == (
        50,
        "[18000, 18700)",
        '{"(0, 5]", "(5, 10]"}',
    )
    assert (classifier.accuracy, classifier.notes) == (1, [])


@pytest.mark.parametrize("labels", [[True, False], [10, 2000], [1, 2], [0.5, 1.5], ["true", "false"], ["1.0", "x"]])
def test_labels_come_back_as_they_came(tmp_path, labels):
    sigma.learn({"x": ["a", "b"] * 10, "y": labels * 10}, "y").save(tmp_path / "a.agent")
    found = sigma.Classifier.load(tmp_path / "a.agent").predict({"x": ["a", "b"]})["y"]
    assert repr(found) == repr(labels)


def test_any_agent_predicts_and_is_scored_on_any_table(cli):
    agent = sigma.Agent(sigma.load("pets.sigma"))
    agent.run({"Kind": ["cat", "dog"] * 5, "Sound": ["meow", "woof"] * 5})
    Path("new.csv").write_text("note,sound\nx,woof\n")
    assert sigma.predict(agent, {"Sound": ["meow"]}, ["Kind"])["Kind"].best().tolist() == ["cat"]
    assert sigma.predict(agent, "new.csv", "Kind", ignore="note")["Kind"].best().tolist() == ["dog"]
    assert sigma.score(agent, {"Sound": ["meow", "woof"], "Kind": ["cat", "cat"]}, "Kind").accuracy == 0.5


def test_an_unseen_class_is_a_mistake(cli):
    classifier = sigma.learn({"x": ["a", "b"] * 10, "y": ["p", "q"] * 10}, "y")
    classifier.save("a.agent")
    Path("new.csv").write_text("x,y\na,p\nb,r\n")
    assert (
        classifier.score("new.csv").accuracy
        == cli("run a.agent --test new.csv --score y --json").json["accuracy"]
        == 0.5
    )


def test_a_column_can_be_given_its_type(cli):
    Path("t.csv").write_text("id,n,k,y\n" + "".join(f"{n},{n % 2 * 7},{n % 25},{n % 2}.5\n" for n in range(50)))
    found = cli("learn t.csv --target y --type id=reals --type N=integers --type k=symbols --json").json["columns"]
    assert (found["id"]["type"], found["n"]["type"], found["k"]["type"][:6]) == ("[0, 100)", "0..7", '{"0", ')
    assert types_of(sigma.learn(FILES / "ver.csv", "Y", types={"Version": "reals"}))["Version"].startswith("[")
    for option, words in [
        ("k=words", "one of symbols"),
        ("j=reals", "no column"),
        ("y=integers", "not whole"),
        ("k", "COLUMN=TYPE"),
    ]:
        assert words in cli(f"learn t.csv --target y --type {option}").err


def test_the_advice_on_a_stray_word_works():
    table = {"x": [*(str(math.sqrt(n)) for n in range(38)), "lost", "lost"], "y": ["a"] * 20 + ["b"] * 20}
    with pytest.raises(sigma.DataError, match='--missing.*--type "x=symbols"'):
        sigma.learn(table, "y")
    assert types_of(sigma.learn(table, "y", missing="lost"))["x"] == "[0, 13)"
    assert sigma.learn(table, "y", types={"x": "symbols"}).features[0].domain.size == 39
