"""What a newcomer is told at the places where it is easy to go wrong."""

from pathlib import Path

import pytest

from sigma.cli import runs

GOAL = """TYPE goal = {tea, water}
PREDICATE Goal(value:goal%) closed  PREDICATE Heard(value:goal%)
EVIDENCE Goal(value:*)
CONDITIONAL Hear Condacts: Goal(value:g) Heard(value:w) Function(g,_w_): [[.75 .25] [.25 .75]] Learning: off
CONDITIONAL Done Conditions: Goal(value:tea) = p  Where: p > .99  Actions: Halt()
"""


@pytest.fixture
def goal(cli):
    def with_test(clauses=""):
        Path("goal.sigma").write_text(GOAL + (f"TEST T {clauses}" if clauses else ""))
        return cli

    return with_test


def test_a_query_shows_the_twin_of_a_closed_predicate(goal):
    shown = goal()("query goal.sigma --show Goal --json --perceive Heard(value:tea)").json["predicates"]
    assert list(shown) == ["Goal", "Goal*Next"]


@pytest.mark.parametrize(
    ("bound", "holds"), [("> .7", True), ("<.7", False), ("<= .8", True), (">= .8", False), ("> -1", True)]
)
def test_an_expect_takes_a_bound(goal, bound, holds):
    clauses = f"Perceive: Heard(value:tea) Run: 1 Expect: Goal(value:tea) {bound}  Function Hear<tea tea> < 1"
    assert (goal(clauses)("test goal.sigma").status == 0) == holds


@pytest.mark.parametrize(("bound", "cause"), [("!= 1", "cannot use !="), ("< 1 +- .1", "tolerance goes with =")])
def test_a_bound_that_means_nothing_is_refused(goal, bound, cause):
    result = goal(f"Expect: Goal(value:tea) {bound}")("check goal.sigma")
    assert result.status == 1 and cause in result.out + result.err


def test_an_expect_before_any_run_says_so(goal):
    result = goal("Perceive: Heard(value:tea) Expect: Heard(value:tea) = 1")("test goal.sigma")
    assert "Heard(value:tea)" in result.out and "put Run: 1" in result.out


def test_a_trace_passes_over_rounding(goal):
    assert goal()("run goal.sigma --cycles 3 --trace").out.count("nothing changed") == 3


def test_a_run_that_waits_for_halt_says_so_once(goal, monkeypatch):
    monkeypatch.setattr(runs, "_PATIENCE", -1)
    assert goal()("run goal.sigma --perceive Heard(value:tea)").err.count("No Halt after") == 1
