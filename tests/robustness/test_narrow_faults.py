"""Inputs that are easy for a check to miss, and churn that must not take more and more room."""

import pickle

import numpy as np
import pytest
from robust_models import MODEL, state

import sigma


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_an_infinite_weight_is_refused_at_any_width(dtype):
    with pytest.raises(sigma.DataError, match="not a finite number"):
        sigma.Agent(MODEL, 0).step(Hue=np.array([np.inf, 1], dtype))


def test_a_column_cannot_give_the_cycle():
    with pytest.raises(sigma.DataError, match="cannot be perceived"):
        sigma.Agent(MODEL, 0).run({"Cycle": [True, False]})


def test_a_copy_made_before_any_cycle_follows_new_symbols():
    agent = sigma.Agent(MODEL, 0)
    copy = pickle.loads(pickle.dumps(agent))
    for each in (agent, copy):
        each.perceive(Known=["cat"])
    assert state(copy) == state(agent)


def test_churning_facts_take_no_more_room():
    text = """TYPE n = 0..99999999  PREDICATE At(v:n) closed  EVIDENCE At(v:0)
    CONDITIONAL Move  Conditions: At(v:x)  Actions: -At(v:x) At(v:x+1)"""
    agent = sigma.Agent(sigma.parse(text), 0)
    agent.run(cycles=1000)
    room = len(agent._core.machine.memory)
    agent.run(cycles=300_000)
    assert agent.read("At(v:301000)") == 1 and len(agent._core.machine.memory) == room
