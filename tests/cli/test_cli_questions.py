"""`query` with a joint, an assignment, evidence or an intervention; `sample`; and `export`."""

from pathlib import Path

import pytest

import sigma


@pytest.fixture
def trained(cli):
    assert cli("run pets.sigma --data pets.csv --save pets.agent").status == 0
    return sigma.Agent.load("pets.agent")


def values(answer, name):
    return {tuple(entry["labels"]): entry["value"] for entry in answer.json["predicates"][name]["entries"]}


def test_what_is_shown_is_as_in_a_whole_query(cli, trained):
    Path("seen.txt").write_text("# heard\nSound(value:meow)\n")
    whole, part = (cli(f"query pets.agent --evidence seen.txt --json {show}") for show in ("", "--show Kind"))
    assert values(part, "Kind") == pytest.approx(values(whole, "Kind"))
    assert part.json["log_evidence"] == pytest.approx(whole.json["log_evidence"]) and part.json["status"] == "exact"


def test_a_joint_and_an_assignment(cli, trained):
    joint = values(cli("query pets.agent --joint Sound,Kind --json"), "Sound, Kind")
    assert joint["woof", "dog"] == pytest.approx(trained.posterior("Sound", "Kind")["woof", "dog"])
    assert cli("query pets.agent --mpe --json").json["assignment"] == {"Kind": "cat", "Sound": "meow"}
    assert "Weather.5   rain" in cli("query hmm_smoothing --mpe").out


def test_an_assignment_whose_value_is_declared_first(cli):
    Path("bits.sigma").write_text("TYPE n = 0..1  PREDICATE Bit(value:n% at:n)")
    Path("seen.txt").write_text("Bit(at:0 value:1) Bit(at:1 value:0)")
    assert cli("query bits.sigma --mpe --evidence seen.txt --json").json["assignment"] == {"Bit": [[1, 0], [0, 1]]}
    assert "Bit(at:0).value  1" in cli("query bits.sigma --mpe --evidence seen.txt").out


@pytest.mark.parametrize("setting", ["Sound=woof", "Sound(value:woof)"])
def test_an_intervention_keeps_what_was_learned_of_the_rest(cli, trained, setting):
    assert values(cli("query pets.agent --json Kind --do", setting), "Kind")["cat",] == pytest.approx(0.5)
    found = values(cli("query pets.agent --json Sound --do Kind=dog"), "Sound")
    assert found["woof",] == pytest.approx(trained.function("Voice")["dog", "woof"])


@pytest.mark.parametrize("model", ["hmm_smoothing", "kalman", "semantic_memory"])
def test_a_sample_is_a_table_that_can_be_run(cli, model):
    assert cli(f"sample {model} -n 7 --seed 3 -o draws.csv").status == 0
    assert cli(f"sample {model} -n 7 --seed 3").out == Path("draws.csv").read_bytes().decode()
    assert (
        cli(f"query {model} --data draws.csv --json --show", sigma.load(model).showable[0]).json["rows"][-1]["row"] == 7
    )


def test_a_checkpoint_is_exported_as_learned(cli):
    Path("coin.sigma").write_text(
        "PREDICATE C(value:boolean%) CONDITIONAL P Condacts: C(value:v) Function(_v_): uniform"
    )
    assert cli("run coin.sigma --cycles 3 --save coin.agent --perceive C(value:true)").status == 0
    assert cli("export coin.agent coin.net").status == 0
    assert values(cli("query coin.net --json"), "C")["true",] == pytest.approx(0.875)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("query pets.sigma --joint", 2, "needs --show"),
        ("query pets.sigma --mpe --data pets.csv", 2, "cannot go with"),
        ("query pets.sigma --do Kind", 2, "NAME=VALUE"),
        ("query pets.sigma --evidence absent.evid", 1, "cannot be read"),
        ("sample pets.sigma --show Spare", 1, "no open distribution Spare"),
        ("sample pets.sigma -o pets.sigma", 1, "also an input"),
        ("export pets.sigma pets.bif", 1, "Spare is closed"),
    ],
)
def test_refusals(cli, words, status, message):
    result = cli(words)
    assert result.status == status and message in result.err
