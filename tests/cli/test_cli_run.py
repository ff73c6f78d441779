import csv
import re
from pathlib import Path

import pytest

import sigma
from sigma.cli import runs


def entries(value):
    return {tuple(entry["labels"]): entry["value"] for entry in value["entries"]}


def test_it_shows_what_was_learned_and_what_never_matched(cli):
    result = cli("run pets.sigma --data pets.csv --seed 4")
    assert result.status == 0 and not result.err
    assert re.search(r"cat +0.939 +0.030 +0.030", result.out)
    assert "Ran 20 cycles, with seed 4." in result.out and "Never matched: Idle." in result.out


def test_it_learns_what_the_api_does(cli):
    found = cli("run pets.sigma --data pets.csv --passes 3 --shuffle --seed 1 --json").json
    agent = sigma.Agent(sigma.load("pets.sigma"), seed=1)
    history = agent.run("pets.csv", passes=3, shuffle=True)
    assert entries(found["functions"]["Voice"]) == dict(agent.function("Voice").items())
    assert (found["cycles"], found["log_evidence"]) == (60, history.log_evidence.sum())


def test_with_no_limit_it_runs_until_halt_or_else_once(cli):
    assert cli("run pets.sigma --json").json["cycles"] == 1
    found = cli("run tracking --set examples=40 --json").json
    assert (found["cycles"], found["halted"]) == (41, True)


def test_a_drawn_seed_is_reported_and_repeats_the_run(cli):
    first = cli("run tracking --cycles 50").out
    assert cli("run tracking --cycles 50 --seed", re.search(r"seed (\d+)", first)[1]).out == first


def test_a_file_is_preferred_to_a_bundled_model(cli):
    Path("pets.sigma").rename("tracking.sigma")
    assert "Voice" in cli("run tracking --json").json["functions"]


def test_held_out_rows_are_scored_and_not_learned_from(cli):
    found = cli("run pets.sigma --data pets.csv --score kind --holdout 5 --json").json
    assert (found["cycles"], found["accuracy"]) == (16, 0.75)
    assert found["confusion"] == {"cat": {"cat": 2}, "dog": {"cat": 1, "dog": 1}}


def test_a_saved_agent_is_scored_on_another_file(cli):
    cli("run pets.sigma --data pets.csv --save a.agent")
    Path("new.csv").write_text("Sound,Kind\nwoof,dog\nmeow,fish\nmeow,\n")
    found = cli("run a.agent --test new.csv --score Kind --json").json
    assert (found["cycles"], found["scored"], found["correct"]) == (0, 2, 1)


def test_the_mushroom_model_scores_96_percent(cli, uci):
    options = "--no-header --missing ? --score Class --holdout 5 --json --data"
    found = cli(f"run mushroom {options}", uci / "agaricus-lepiota.data").json
    assert found["scored"] == 1624 and found["accuracy"] >= 0.96


def test_columns_missing_and_ignore(cli):
    Path("bare.csv").write_text("1,cat,?\n2,cat,meow\n")
    found = cli("run pets.sigma --data bare.csv --columns id,Kind,Sound --missing ? --ignore id --json").json
    assert entries(found["functions"]["Voice"])["cat", "meow"] == pytest.approx(2 / 3)


def test_records_are_predictions_made_before_learning(cli):
    cli("run pets.sigma --data pets.csv --record Sound -o out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [float(rows[i]["P(Sound)"]) for i in (0, 2)] == pytest.approx([1 / 3, 2 / 3])
    piped = cli("run pets.sigma --data pets.csv --record Sound")
    assert list(csv.DictReader(piped.out.splitlines())) == rows and "Ran 20 cycles" in piped.err


def test_an_exported_model_holds_what_was_learned(cli):
    found = cli("run pets.sigma --data pets.csv --export learned.sigma --json").json
    voice = sigma.Agent(sigma.load("learned.sigma")).function("Voice")
    assert dict(voice.items()) == pytest.approx(entries(found["functions"]["Voice"]))


@pytest.mark.parametrize("resuming", ["a.agent", "--load a.agent", "tracking --load a.agent"])
def test_a_resumed_run_equals_an_unbroken_one(cli, resuming):
    cli("run tracking --cycles 30 --seed 2 --save a.agent")
    resumed = cli(f"run {resuming} --cycles 30 --save a.agent --json").json
    assert resumed["functions"] == cli("run tracking --cycles 60 --seed 2 --json").json["functions"]
    assert sigma.Agent.load("a.agent").cycle == 60


def test_a_checkpoint_refuses_another_model_but_not_new_comments(cli):
    cli("run pets.sigma --set patience=9 --save a.agent")
    text = Path("pets.sigma").read_text()
    Path("pets.sigma").write_text(f"# A remark.\n{text}")
    resumed = cli("run pets.sigma --load a.agent")
    assert resumed.status == 0 and "patience stays 9" in resumed.err
    Path("pets.sigma").write_text(text.replace("n > patience", "n < patience"))
    refused = cli("run pets.sigma --load a.agent")
    assert refused.status == 1 and "differ in conditional Idle" in refused.err


def test_no_learn(cli):
    found = cli("run pets.sigma --data pets.csv --no-learn --json").json
    assert list(entries(found["functions"]["Voice"]).values()) == pytest.approx([1 / 3] * 6)


def test_a_trace_has_decisions_learning_and_on_request_messages(cli):
    assert "decided  On(top:C bottom:table), -On(top:C bottom:A)" in cli("run blocks_world --trace").out
    plain = cli("run pets.sigma --trace --perceive Kind(value:dog)").out
    assert "learned  Prior<dog> 0.5 -> 0.75" in plain and "message" not in plain
    assert re.search(r"message  Prior -> Kind\(\) +cat: 0.5, dog: 0.5", cli("run pets.sigma --trace-messages").out)


@pytest.mark.parametrize("model", ["tracking", "slam", "blocks_world", "rl_corridor", "kalman"])
def test_a_sole_writer_is_the_cause_that_a_search_would_find(cli, model, monkeypatch):
    evident = cli(f"run {model} --cycles 12 --seed 3 --trace").out
    monkeypatch.setattr("sigma.cli.tracing._sole_writers", lambda _: {})
    assert "  by " in evident and cli(f"run {model} --cycles 12 --seed 3 --trace").out == evident


def test_tracing_changes_nothing_and_stays_out_of_json(cli):
    traced = cli("run slam --cycles 9 --seed 3 --trace-messages --json")
    assert "Cycle 9" in traced.err
    assert traced.json["functions"] == cli("run slam --cycles 9 --seed 3 --json").json["functions"]


def test_users_text_is_neither_markup_nor_control_codes(cli):
    out = cli("run pets.sigma --trace-messages").out
    assert "[bold]\\x1b[2J" in out and "\x1b" not in out
    assert "\x1b" not in cli("run", "\x1b[2J[/no]").err


def test_an_environment_is_played_pictured_and_reported(cli):
    pytest.importorskip("gymnasium")
    pytest.importorskip("matplotlib")
    found = cli("run frozen_lake --env FrozenLake-v1 --episodes 3 -o e.csv --plot p.png --report r.html --json").json
    assert len(found["episodes"]["returns"]) == len(Path("e.csv").read_text().splitlines()) - 1 == 3
    assert Path("p.png").read_bytes().startswith(b"\x89PNG") and "<html" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("stop", "status", "words"),
    [(KeyboardInterrupt(), 130, "Stopped"), (MemoryError(), 1, "memory"), (sigma.SigmaError("the world"), 1, "world")],
)
def test_a_run_that_is_cut_short_is_still_saved(cli, monkeypatch, stop, status, words):
    def watch(agent):
        if agent.cycle == 7:
            raise stop

    monkeypatch.setattr(runs, "Tracer", lambda *_: watch)
    result = cli("run tracking --trace --save a.agent")
    assert result.status == status and words in result.err
    assert sigma.Agent.load("a.agent").cycle == 7


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("", 2, "give a model"),
        ("pets.sigma --set patience", 2, "NAME=NUMBER"),
        ("pets.sigma --shuffle", 2, "needs --data"),
        ("pets.sigma --data pets.csv --holdout 5", 2, "needs --score"),
        ("pets.sigma --data pets.csv --env X", 2, "cannot go with --data"),
        ("pet.sigma", 1, "did you mean pets.sigma?"),
        ("pets.sigma --set patiense=1", 1, "did you mean patience?"),
        ("pets.sigma --show Voise", 1, "did you mean Voice?"),
        ("pets.sigma --perceive Kind(value:cow)", 1, "cow is not a symbol"),
        ("pets.sigma --data pets.csv --score Spare", 1, "no column Spare"),
        ("pets.sigma --load pets.csv", 1, "not a Sigma checkpoint"),
        ("tracking --set examples=1e15 --save nowhere/a.agent", 1, "cannot write nowhere/a.agent"),
        ("pets.sigma --save ./pets.sigma", 1, "also an input"),
        ("pets.sigma --data pets.csv -o pets.csv", 1, "also an input"),
        ("pets.sigma --save x --export x", 1, "another output"),
    ],
)
def test_mistakes_are_named_and_change_no_file(cli, options, status, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = cli(f"run {options}")
    assert (result.status, result.out) == (status, "") and words in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_fit_learns_a_whole_table(cli):
    result = cli("run pos_crf --data features.csv --fit --score Tag --save a.agent --json").json
    assert result["accuracy"] == 1 and result["fit"]["converged"] and result["cycles"] == 7
    assert "The fit reached" in cli("run pos_hmm --data sentences.csv --ignore Tag --fit --restarts 2").out
