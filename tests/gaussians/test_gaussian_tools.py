"""Gaussians in checkpoints, explanations, tables and the command line."""

import json
import pickle
import subprocess
import sys
import zipfile

import numpy as np
import pytest

import sigma
from sigma.graph.passes import PASSES


def turned():
    agent = sigma.Agent(sigma.load("switching_tracker"), seed=0)
    agent.run({"Sensor": [0.0] * 8 + [4.0]})
    return agent


def test_a_checkpoint_keeps_a_merged_mixture_and_what_is_pending(tmp_path):
    agent = turned()
    agent.perceive(Sensor=sigma.normal(8, 1))
    agent.save(tmp_path / "tracker.agent")
    others = sigma.Agent.load(tmp_path / "tracker.agent"), agent.fork(), pickle.loads(pickle.dumps(agent))
    assert all(other["Target*Next"] == agent["Target*Next"] for other in others)
    assert {each.run(cycles=1).status for each in (agent, *others)} == {"approximate"}
    assert all(other["Target"] == agent["Target"] for other in others)


def test_a_damaged_mixture_is_refused(tmp_path):
    turned().save(tmp_path / "whole.agent")
    with zipfile.ZipFile(tmp_path / "whole.agent") as whole, zipfile.ZipFile(tmp_path / "bad.agent", "w") as bad:
        member = json.loads(whole.read("agent.json"))["closed"]["Target"]["components"]
        for name in whole.namelist():
            bad.writestr(name, whole.read(name)[:-8] + bytes(8) if name == member else whole.read(name))
    with pytest.raises(sigma.DataError, match="Target does not fit"):
        sigma.Agent.load(tmp_path / "bad.agent")


def test_why_follows_a_decision_back_to_the_sensor():
    agent = sigma.Agent(sigma.load("kalman"), seed=0)
    agent.step(Sensor=14.5)
    text = str(agent.why("Selected"))
    assert "says z ~ normal(x, 1)" in text and "Sensor(value:14.5), perceived" in text
    assert "nx ~ normal(x + v, 0.1)" in str(agent.why("Cart"))
    assert "the fit of the reals in Move" in str(turned().why("Mode"))


def test_why_tells_what_a_normal_learned():
    agent = sigma.Agent(sigma.load("regression"))
    agent.step(Area=50, Year=2000, Rent=700)
    assert "from rent ~ normal(0, 1) to rent ~ normal(700, 700), by 1 example" in str(agent.why("Price"))


def test_a_history_has_a_mean_for_each_cycle():
    agent = sigma.Agent(sigma.load("kalman"), seed=0)
    twin, history, wanted = agent.fork(), agent.run({"Sensor": [1.0, 2.0, 3.0]}, record="Cart"), []
    for reading in (1.0, 2.0, 3.0):
        twin.step(Sensor=reading)
        wanted.append(twin["Cart"].mean("x"))
    np.testing.assert_allclose(history.to_pandas()["Cart.x.mean"], wanted)
    assert history["Cart"][3] == agent["Cart"]


def test_a_table_has_a_column_for_each_real_argument(tmp_path):
    rows = "trip,Step.x,Step.y\n1,1,0\n1,2,5\n1,0,0\n"
    (tmp_path / "steps.csv").write_text(rows)
    agent = sigma.Agent(sigma.load("landmark_slam"))
    agent.run(tmp_path / "steps.csv", sequence="trip")
    np.testing.assert_allclose(agent["Robot"].mean("x"), [0, 1, 3], atol=1e-12)


@pytest.mark.parametrize("setting", [False, True])
@pytest.mark.parametrize("name", PASSES)
@pytest.mark.parametrize(("model", "shown"), [("kalman", "Cart"), ("switching_tracker", "Target")])
def test_no_pass_changes_a_belief(model, shown, name, setting):
    agents = [sigma.Agent(sigma.load(model), seed=0, passes=passes) for passes in (None, {name: setting})]
    histories = [agent.run({"Sensor": [2.0, 9.0, 16.0, 17.0, 3.0, 3.0]}, record=shown) for agent in agents]
    np.testing.assert_allclose(*(history[shown].mean("x") for history in histories), rtol=1e-9)
    np.testing.assert_allclose(*(history.log_evidence for history in histories), rtol=1e-9)


def sigma_says(command, folder):
    done = subprocess.run([sys.executable, "-m", "sigma", *command.split()], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_command_line_writes_all_its_outputs(tmp_path):
    (tmp_path / "readings.csv").write_text("Sensor\n1\n2.5\n3\n")
    options = "--record Target --output out.csv --report run.html --plot run.png --trace --save run.agent"
    assert "±" in sigma_says(f"run switching_tracker --data readings.csv {options}", tmp_path)
    assert "Target.v" in (tmp_path / "out.csv").read_text() and (tmp_path / "run.png").stat().st_size
    assert "Target is merged to 16 Gaussians" in sigma_says("plan switching_tracker", tmp_path)
    found = json.loads(sigma_says("run run.agent --cycles 1 --json", tmp_path))
    assert np.shape(found["predicates"]["Target"]["entries"][0]["covariance"]) == (2, 2)


@pytest.mark.parametrize("arguments", ["at:time x:metres% y:metres%", "x:metres% at:time y:metres%"])
def test_an_array_longer_than_any_before_is_read_as_its_cells_would_be(arguments):
    model = sigma.parse(f"""
        TYPE time = 0..*  TYPE metres = real  PREDICATE Place({arguments})
        CONDITIONAL Walk  Condacts: Place(at:t x:a y:b) Place(at:t+1 x:c y:d)  Function(a,b,_c_,_d_): normal
    """)
    places = np.random.default_rng(0).normal(size=(300, 2)).cumsum(axis=0)
    places[[5, 299], 1] = places[7] = np.nan
    whole, by_cells = sigma.Agent(model), sigma.Agent(model)
    whole.step({"Place": places, "Place.2": [1.0, 2.0]})
    by_cells.step(Place=dict(enumerate(places.tolist())) | {2: [1.0, 2.0]})
    assert whole["Place"] == by_cells["Place"] and whole.function("Walk") == by_cells.function("Walk")
