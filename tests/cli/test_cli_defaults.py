"""Defaults that keep knowledge: counts in exports, empty targets, and functions that learn nothing."""

from pathlib import Path

import pytest

COIN = "PREDICATE Coin(value:boolean%)  CONDITIONAL Bias  Condacts: Coin(value:c)  Function(_c_): uniform"


def test_a_run_goes_on_from_its_export_as_from_its_checkpoint(cli):
    Path("coin.sigma").write_text(COIN)
    cli("run coin.sigma --cycles 9 --perceive Coin(value:true) --export more.sigma --save more.agent")
    for source in ("more.sigma", "more.agent"):
        found = cli(f"run {source} --cycles 1 --perceive Coin(value:false) --show Bias --json").json
        assert found["functions"]["Bias"]["entries"][1]["value"] == pytest.approx(9.5 / 11)


def test_a_classifier_goes_on_from_its_export_as_from_its_checkpoint(cli):
    Path("all.csv").write_text("Kind,Sound\n" + "cat,purr\ndog,bark\ndog,bark\ndog,purr\n" * 10)
    Path("one.csv").write_text("Kind,Sound\ncat,bark\n")
    cli("learn all.csv --target Kind --export more.sigma --save more.agent")
    runs = [cli(f"run {source} --data one.csv --json").json for source in ("more.sigma", "more.agent")]
    exported, saved = ([entry["value"] for entry in run["functions"]["Sound-Kind"]["entries"]] for run in runs)
    assert exported == pytest.approx(saved) and min(saved) > 0.1


def test_an_empty_target_teaches_nothing(cli):
    Path("line.sigma").write_text("""
        PREDICATE X() signal  PREDICATE Y() signal  PREDICATE Out() signal  PREDICATE E() signal
        CONDITIONAL W  Conditions: X()  Actions: Out()  Function(): 0<>  Learning: minimize E rate=.01
        CONDITIONAL Sq  Conditions: Out() = o  Y() = y  Actions: E() = (o-y)^2""")
    Path("line.csv").write_text("X,Y\n1,3\n1,\n")
    assert "W() = 2.9999" in cli("run line.sigma --data line.csv --passes 500 --show W").out


def test_the_summary_names_the_functions_that_nothing_taught(cli):
    Path("coin.sigma").write_text(COIN)
    assert "Unchanged by learning: Bias." in cli("run coin.sigma --cycles 3").out
    assert cli("run coin.sigma --cycles 3 --json").json["unchanged"] == ["Bias"]
    assert "Unchanged" not in cli("run coin.sigma --cycles 3 --perceive Coin(value:true)").out
