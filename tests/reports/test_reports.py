import json
import os
import re
import shutil
import subprocess
from html import unescape

import numpy as np
import pytest

import sigma
from sigma.interop.reports import Reporter
from sigma.interop.reports.reporter import MOST_FRAMES
from sigma.interop.reports.views import view_of
from sigma.piecewise import Axis, Grid, Integers, Piecewise, Reals

MARKUP = "</script><img src=x><!--{{report}}"
MODEL = f"""
TYPE operator = {{go, "{MARKUP}"}}
TYPE size = [0, 10)
PREDICATE Coin(side:boolean%)  PREDICATE Size(value:size%)  PREDICATE Count() signal closed  PREDICATE Never()
PREDICATE Pair(a:boolean b:operator) signal
CONDITIONAL Bias Condacts: Coin(side:s) Function(_s_): uniform
CONDITIONAL Ramp Condacts: Size(value:v) Function(v): v<[0,10)>
CONDITIONAL Tick Conditions: Count() = n Actions: Count() = n + 1  Pair(a:true b:*) = -n
CONDITIONAL Early Conditions: Cycle() = n Where: n <= 2 Actions: Selected(operator:go)
CONDITIONAL Late Conditions: Cycle() = n Where: n > 2 Actions: Selected(operator:"{MARKUP}")
CONDITIONAL Idle Conditions: Never() Actions: Halt()
"""

# Appended to a page, it moves the slider to each stop as a user would, and notes what can then be read.
VISITOR = """<script>
const seen = {stops: []}, control = document.getElementById("slider");
const panels = () => [...document.querySelectorAll(".panels .panel")].map(each => each.innerText.replace(/\\s+/g, " "));
for (let stop = 0; stop <= control.max; stop++) {
  control.value = stop;
  control.dispatchEvent(new Event("input"));
  const now = document.querySelector(".now");
  seen.stops.push({cycle: document.getElementById("cycle").innerText, panels: panels(), now: now && now.innerText});
}
addEventListener("load", () => {
  seen.images = [...document.images].map(image => image.naturalWidth);
  seen.header = document.querySelector("header").innerText;
  seen.fetched = performance.getEntriesByType("resource").length;
  seen.undefined = /NaN|undefined/.test(document.querySelector("main").innerHTML.replace(/src="[^"]*"/, ""));
  document.title = JSON.stringify(seen);
});
</script>"""
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --dump-dom"""


def reported(cycles, text=MODEL, perceive="Coin(side:true)", **options):
    agent = sigma.Agent(sigma.parse(text), seed=7)
    reporter = Reporter(agent, **options)
    agent.run(cycles=cycles, perceive=perceive, watch=reporter)
    return reporter


def data_of(reporter):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', reporter.html())[1])


def test_the_slider_replays_the_run_in_a_browser(tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    page = tmp_path / "run.html"
    reported(4, title=MARKUP).write(page)
    page.write_text(page.read_text("utf-8") + VISITOR, "utf-8")
    flags = [*FLAGS.split(), *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)]
    arguments = [chromium, *flags, f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dom = subprocess.run(arguments, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen = json.loads(unescape(re.search("<title>(.*?)</title>", dom)[1]))

    assert [stop["cycle"] for stop in seen["stops"]] == [f"cycle {n}" for n in range(5)]
    for n, stop in enumerate(seen["stops"]):
        text = " | ".join(stop["panels"])
        assert f"Count() signal {n} " in text
        assert re.search(rf"Bias\(s\) learns false \S+ true {(n + 0.5) / (n + 1):.4g}\b", text)
        assert f"go {min(n, 2)} {MARKUP} {max(n - 2, 0)}" in text
    assert "Size(value) distribution peak 0.199 0 10" in text
    assert f"Pair(a b) signal go {MARKUP} false · · true -3 -3" in text
    assert [stop["now"] for stop in seen["stops"]] == [None, *["1–2\tgo"] * 2, *[f"3–4\t{MARKUP}"] * 2]
    assert all(part in seen["header"] for part in (MARKUP, "4 cycles, seed 7", "Never matched: Idle"))
    assert len(seen["images"]) == 1 and seen["images"][0] > 0  # the graph, and no image from a symbol
    assert not seen["fetched"] and not seen["undefined"]


def test_a_long_run_keeps_evenly_spaced_frames_and_counts_every_decision():
    text = "TYPE operator = 1..100  CONDITIONAL Any Actions: Selected(operator:*)"
    short, long = (reported(cycles, text, None) for cycles in (1_001, 20_001))
    assert len(long.html()) < 1.5 * len(short.html())
    data = data_of(long)
    cycles, (decisions,) = data["cycles"], data["decisions"]
    assert MOST_FRAMES // 2 <= len(cycles) <= MOST_FRAMES + 1
    assert (cycles[0], cycles[-1], len(set(np.diff(cycles[:-1])))) == (0, 20_001, 1)
    assert list(map(sum, decisions["totals"])) == cycles
    assert (decisions["first"][0][0], decisions["latest"][-1][1]) == (1, 20_001)


def test_a_number_that_changes_between_frames_shows_its_mean_and_range():
    text = "PREDICATE Lit() closed CONDITIONAL Flip Conditions: Lit() = on Actions: -Lit() Lit() = 1 - on"
    (panel,) = data_of(reported(402, text, None))["panels"]
    assert {tuple(spread) for spread in panel["spreads"][1:]} == {(0, 0.5, 1)}


def test_watching_does_not_change_the_run():
    model = sigma.parse(MODEL + "CONDITIONAL Noise Actions: Count() = normal()")
    watched, alone = sigma.Agent(model, seed=1), sigma.Agent(model, seed=1)
    watched.run(cycles=20, perceive="Coin(side:true)", watch=Reporter(watched))
    alone.run(cycles=20, perceive="Coin(side:true)")
    assert (watched["Count"], watched.function("Bias")) == (alone["Count"], alone.function("Bias"))


def test_panels_can_be_chosen_and_those_left_out_are_named():
    assert [panel["name"] for panel in data_of(reported(0, show=["Bias", "Count"]))["panels"]] == ["Count", "Bias"]
    with pytest.raises(sigma.UnknownNameError, match="did you mean Bias"):
        reported(0, show="Bais")
    data = data_of(reported(1, "".join(f"PREDICATE P{n}() " for n in range(400)) + "SHOW P399", None))
    assert (data["panels"][0]["name"], data["graph"]) == ("P399", None)
    assert data["leftOut"].startswith("P29, ") and data["leftOut"].endswith("and 320 more")


def test_a_view_of_a_large_value_is_small_and_says_so():
    word, node = Axis("w", Integers("w", 0, 999), True), Axis("n", Integers("n", 0, 10**6), False)
    bars = view_of(Piecewise.dense("P", [word], np.arange(1000.0), "distribution"))
    assert (bars["rows"][-1], bars["values"][-1], bars["note"]) == ("999", 999, "the largest 16 of 999 values")
    grid = view_of(Piecewise.dense("F", [word, word], np.eye(1000), "function"))
    assert (grid["values"], grid["note"]) == (np.eye(16).ravel().tolist(), "the first 16 of 1,000 rows")
    edges = view_of(Piecewise.sparse("E", [node, node], np.arange(200).reshape(100, 2), np.ones(100), "fact"))
    assert (edges["rows"][0], edges["note"]) == ("0 1", "the first 16 entries")


def test_a_narrow_peak_and_an_exact_point_keep_their_masses():
    axis = Axis("x", Reals("x", 0, 100), True, Grid(np.array([0, 1e-4]), 1, np.array([80.0])))
    view = view_of(Piecewise.dense("X", [axis], np.array([7500, 0.25]), "distribution"))
    assert np.mean(view["values"]) * np.diff(view["span"]) == pytest.approx([0.75])
    assert view["points"] == [[[80, 0.25]]]
