import csv
import re
import shlex
from pathlib import Path

import pytest

import sigma
from sigma.interop import bundled

FAILING = """TYPE t = {a, b}
PREDICATE P(value:t%)
TEST Right Run: 1 Expect: P(value:a) = .5
TEST Wrong Run: 1
  Expect: P(value:a) = 1
"""


def test_query_prints_beliefs_and_densities(cli):
    out = cli("query semantic_memory --show Concept,Weight --perceive", "Alive(value:true) Legs(value:4)").out
    assert re.search(r"dog +1 ", out) and "mean 67\n" in out and "Beliefs are exact" in out


def test_query_answers_each_row_of_a_file_and_leaves_the_checkpoint_alone(cli):
    cli("run pets.sigma --data pets.csv --save a.agent")
    saved = Path("a.agent").read_bytes()
    Path("new.csv").write_text("Sound\nwoof\nmeow\n")
    rows = cli("query a.agent --data new.csv --probabilities --json").json["rows"]
    assert [row["Kind"] for row in rows] == ["dog", "cat"]
    assert rows[0]["P(Kind=dog)"] == pytest.approx(sigma.Agent.load("a.agent").query(Sound="woof")["Kind"]["dog"])
    assert Path("a.agent").read_bytes() == saved


def test_query_rows_do_not_affect_one_another(cli):
    Path("tosses.csv").write_text("Toss\nheads\nheads\nheads\n")
    rows = cli("query coin --data tosses.csv --show Bias,Toss --json").json["rows"]
    assert [row["Bias"] for row in rows] == pytest.approx([2 / 3] * 3, abs=1e-3)
    assert [row["P(Toss)"] for row in rows] == pytest.approx([0.5] * 3, abs=1e-3)


def test_predictions_are_safe_in_a_spreadsheet(cli):
    Path("m.sigma").write_text('TYPE t = {"=1+1"} PREDICATE P(value:t%) PREDICATE Q(value:boolean%)')
    Path("q.csv").write_text("Q\ntrue\n")
    assert next(csv.DictReader(cli("query m.sigma --data q.csv").out.splitlines()))["P"] == "'=1+1"


def test_check_reports_every_error_of_every_file(cli):
    Path("bad.sigma").write_text("PREDICATE P(a:nothing)\nPREDICATE Q(a:bolean)\n")
    result = cli("check pets.sigma bad.sigma absent.sigma")
    assert (result.status, result.out) == (1, "Checked 3 files: 3 errors\n")
    assert "bad.sigma:1:15: error:" in result.err and "did you mean boolean?" in result.err
    assert cli("check pets.sigma --json").json["diagnostics"] == []


@pytest.mark.parametrize(
    "text",
    [
        "TYPE k = 1..100000\nPREDICATE P(a:k b:k) signal",
        "TYPE k = 1..100000\nPREDICATE P(a:k b:k) closed EVIDENCE P(a:*)",
        "TYPE k = {...}\nPREDICATE P(a:k b:k c:k d:k e:k f:k) closed signal"
        " EVIDENCE P(a:{" + " ".join("abcdefghijklmnop") + "})",
        "TYPE k = 1..10000000 PREDICATE Q(a:k v:boolean%)\nCONDITIONAL P Condacts: Q(a:a v:v) Q(a:a+1 v:v)",
    ],
)
def test_check_refuses_what_an_agent_would_at_its_start(cli, text):
    Path("large.sigma").write_text(text)
    checked, run = cli("check large.sigma"), cli("run large.sigma")
    assert (checked.status, run.status) == (1, 1)
    assert checked.err.startswith("large.sigma:2:") and checked.err.endswith(run.err)


def test_check_passes_episodes_of_any_width(cli):
    Path("said.sigma").write_text("TYPE w = 1..100 PREDICATE Said(a:w b:w c:w d:w e:w) closed episodic")
    assert [cli(f"{command} said.sigma").status for command in ("check", "run")] == [0, 0]


def test_check_fails_on_a_warning_only_if_strict(cli):
    Path("empty.sigma").touch()
    assert [cli(f"check empty.sigma {option}").status for option in ("", "--strict")] == [0, 1]


def test_test_counts_failures_and_files_that_do_not_load(cli):
    Path("suite/deep").mkdir(parents=True)
    Path("suite/deep/a.sigma").write_text(FAILING)
    Path("suite/b.sigma").write_text("PREDICATE")
    result = cli("test suite")
    assert result.status == 1 and result.out.splitlines()[-1] == "1 passed, 2 failed"
    assert "a.sigma:5:11: error: test Wrong: expected 1" in result.out
    assert "  Expect: P(value:a) = 1\n              ^" in result.out
    assert cli("test suite/deep -k right --json").json["passed"] == 1


@pytest.mark.parametrize(("name", "start"), [("g.svg", "<svg"), ("g.dot", "digraph"), ("g.txt", "Working memory")])
def test_graph_takes_its_format_from_the_output(cli, name, start):
    assert cli(f"graph pets.sigma -o {name}").status == 0
    assert Path(name).read_text().startswith(start)


def test_import_writes_a_model_that_answers_as_the_network_does(cli):
    Path("n.bif").write_text("variable A { type discrete [2] { y, n }; }\nprobability (A) { table .3, .7; }\n")
    assert cli("import n.bif -o n.sigma").status == 0
    assert cli("query n.sigma --json").json["predicates"]["A"]["entries"][0] == {"labels": ["y"], "value": 0.3}
    assert cli("import n.bif -o n.bif").status == 1


def test_examples_lists_whole_models_only(cli):
    names = [example["name"] for example in cli("examples --json").json]
    assert "mushroom" in names and "rl_agent" not in names


def test_a_copied_example_has_its_imports_and_runs_as_it_says(cli):
    command = cli("examples rl_corridor --to mine --json").json["run"]
    assert sorted(path.name for path in Path("mine").iterdir()) == ["rl_agent.sigma", "rl_corridor.sigma"]
    assert "mine/rl_corridor.sigma" in command and cli("", *shlex.split(command)[1:]).status == 0


def test_copying_never_overwrites(cli):
    Path("rl_agent.sigma").write_text("# Mine.")
    assert cli("examples rl_corridor").status == 1
    assert Path("rl_agent.sigma").read_text() == "# Mine." and not Path("rl_corridor.sigma").exists()


def test_every_bundled_model_can_be_drawn(cli):
    assert all(
        cli("graph --format svg", example.name).status == 0 for example in bundled.examples() if not example.is_part
    )


def test_graph_as_json(cli):
    graph = cli("graph pets.sigma --json").json
    labels = {node["id"]: node["label"] for node in graph["nodes"]}
    assert "Kind(value:kind%)" in labels.values()
    assert {edge[end] for edge in graph["edges"] for end in ("source", "target")} == set(labels)
    assert "--format dot" in cli("graph pets.sigma --json --format dot").err
