"""One seed gives one run, whatever else is done to the agent or beside it."""

import os
import pickle
import re
import subprocess
import sys

import pytest
from workbench_models import MODELS, advance, percepts, started, state

import sigma
from sigma.explain import messages

CYCLES = 12


def read_all(agent):
    state(agent)


def ask_why(agent):
    for name in [*agent.model.predicates, *agent.model.conditionals][agent.cycle % 4 :: 4]:
        agent.why(name)


@pytest.mark.parametrize("name", MODELS)
def test_looking_and_other_agents_change_nothing(name):
    expected = state(advance(started(name), name, CYCLES))
    agent = started(name)
    other = sigma.Agent(agent.model, seed=8)
    disturbances = {
        "tracing": messages,
        "reading": read_all,
        "why": ask_why,
        "forks": lambda agent: advance(agent.fork(), name, 2),
        "pickling": pickle.dumps,
        "another agent": lambda _: advance(other, name, 1),
    }
    for label, disturb in disturbances.items():
        assert state(advance(sigma.Agent(agent.model, seed=7), name, CYCLES, disturb)) == expected, label


@pytest.mark.parametrize("name", MODELS)
def test_queries_change_nothing(name):
    queried = advance(started(name), name, CYCLES, lambda agent: agent.query(percepts(name, 1000 + agent.cycle)))
    assert state(queried) == state(advance(started(name), name, CYCLES))


@pytest.mark.parametrize("name", MODELS)
def test_a_fork_and_an_unpickled_agent_go_on_alike(name):
    agent = advance(started(name), name, CYCLES)
    copies = [agent.fork(), pickle.loads(pickle.dumps(agent))]
    expected = state(advance(agent, name, CYCLES))
    assert [state(advance(copy, name, CYCLES)) for copy in copies] == [expected, expected]


def test_seeds_differ_and_a_drawn_one_repeats():
    drawn = advance(started("signals", None), "signals", CYCLES)
    assert state(advance(started("signals", drawn.seed), "signals", CYCLES)) == state(drawn)
    assert state(advance(started("signals", drawn.seed + 1), "signals", CYCLES)) != state(drawn)


def command_line(*arguments, hash_seed, commands=""):
    environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
    line = [sys.executable, "-c", "from sigma.cli import main; main()", *map(str, arguments)]
    done = subprocess.run(line, input=commands, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout + done.stderr


def test_the_command_line_and_the_api_agree_under_any_hash_seed(tmp_path):
    model, seen = tmp_path / "all.sigma", 'In(i:0) = .5 Target() = 1 Word(value:{a, b, "c d"}) Kind(value:cat)'
    seen += " Weight(value:3) Link(from:1 to:{2, 3}) Spin(at:2 value:true)"
    model.write_text("\n".join(MODELS.values()))
    run = ["run", model, "--cycles", CYCLES, "--perceive", seen, "--save"]
    seed = re.search(r"seed (\d+)", command_line(*run, tmp_path / "run.agent", hash_seed=1))[1]
    command_line(*run, tmp_path / "traced.agent", "--seed", seed, "--trace", hash_seed=2)
    commands = f"run {CYCLES} with {seen}\nsave {tmp_path / 'repl.agent'}\n"
    command_line("repl", model, "--seed", seed, hash_seed=3, commands=commands)
    agent = sigma.Agent(sigma.load(model), seed=int(seed))
    agent.run(cycles=CYCLES, perceive=seen)
    for way in ("run", "traced", "repl"):
        assert state(sigma.Agent.load(tmp_path / f"{way}.agent")) == state(agent), way
