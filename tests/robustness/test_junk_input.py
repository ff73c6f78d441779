"""Whatever an agent is given, it either takes it, or raises a SigmaError and stays as it was."""

import random

import pytest
from junk import FOREIGN, column, junk, key
from robust_models import MODEL, state

import sigma

RUN_OPTIONS = ["passes", "shuffle", "record", "perceive", "columns", "missing", "ignore", "watch", "progress"]


def keyword(rng):
    name = rng.choice(list(MODEL.predicates))
    return rng.choice([name] * 12 + [f"{name}.{rng.choice(['1', 'red', 'new', '9', '', '1.2'])}"] * 3 + [key(rng)])


def percepts(rng):
    if rng.random() < 0.1:
        return rng.choice([junk(rng), rng.choice(FOREIGN)])
    return {keyword(rng): junk(rng) for _ in range(rng.choice([1, 1, 1, 2, 5]))}


def call(rng):
    """The name of a method, with arguments and keywords for it."""
    kind = rng.choice(["step", "step", "query", "perceive", "data", "data", "options", "other"])
    if kind == "data":
        return "run", [{keyword(rng): column(rng, 3) for _ in range(rng.choice([1, 1, 2]))}], {}
    if kind == "options":
        data = rng.choice([{"Hue": ["red", "blue"]}, {"Hue": ["red", "blue"]}, None, junk(rng)])
        return "run", [data], {"cycles": 2, rng.choice(RUN_OPTIONS): junk(rng)}
    if kind == "other":
        setting = "set", [], {rng.choice(["gain", "odds", "nothing"]): junk(rng)}
        return rng.choice([setting, setting, (rng.choice(["read", "why", "function", "__getitem__"]), [junk(rng)], {})])
    return kind, [percepts(rng)], {}


def try_junk(veteran, before, seed):
    agent, (method, arguments, keywords) = veteran.fork(), call(random.Random(seed))
    try:
        getattr(agent, method)(*arguments, **keywords)
    except sigma.SigmaError as error:
        if not (method == "run" and isinstance(error, sigma.CycleError)):  # which keeps the cycles before it
            assert state(agent) == before
    else:
        state(agent)


def new_veteran():
    agent = sigma.Agent(MODEL, 0)
    agent.step(Hue="red", Word="cat", Size=2.5, Edge=[(1, 2)], Input=[1, 2, 3], At=2)
    return agent


@pytest.mark.filterwarnings("ignore")  # NumPy warns even as it prints some of these
def test_junk_is_taken_or_refused():
    veteran = new_veteran()
    before = state(veteran)
    for seed in range(700):
        try_junk(veteran, before, seed)
