"""Random sequences of calls, on an agent that is also read, queried, copied and watched, and on a twin that is not."""

import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from robust_models import EVERY_KIND, MODEL, state

import sigma

GATED = """
TYPE word = {...}  TYPE tag = {...}  TYPE hue = {red, blue}  TYPE cell = 1..3  PARAMETER gain = 1
PREDICATE Word(value:word%)  PREDICATE Hue(value:hue%)  PREDICATE Known(word:word) closed
PREDICATE Sense(word:word value:hue%)  PREDICATE Edge(from:cell to:cell) closed  PREDICATE At(at:cell!) closed
"""
RULES = [
    "Conditions: Known(word:w)  Condacts: Hue(value:h) Sense(word:w value:s)  Function(h,_s_): [[.7 .3] [.4 .6]]",
    "Conditions: Word(value:w)  Actions: Known(word:w)",
    "Conditions: Hue(value:red) Known(word:w)  Actions: -Known(word:w) = .5",
    "Condacts: Hue(value:h) Word(value:w)  Function(h,_w_): uniform",
    "Conditions: At(at:a)  Condacts: Word(value:w)  Function(a,_w_): uniform",
    "Conditions: Edge(from:a to:b) At(at:a)  Actions: At(at:b) = gain",
    "Conditions: -Known(word:w)  Actions: Sense(word:w value:blue)  Sense(word:w value:red) = .5",
    "Conditions: Sense(word:w value:red)  Actions: Known(word:w)",
]


def model_for(rng):
    if rng.random() < 0.25:
        return MODEL
    rules = rng.sample(RULES[:-2], 3) + rng.sample(RULES[-2:], rng.randrange(2))
    return sigma.parse(GATED + "".join(f"CONDITIONAL C{index} {rule}\n" for index, rule in enumerate(rules)))


def word(rng):
    return f"w{rng.randrange(40)}"


def percepts(rng):
    hue, cell = rng.choice(["red", "blue"]), rng.randint(1, 3)
    offered = {"Word": word(rng), "Hue": hue, "Known": {word(rng): rng.choice([0, 1])}, "At": cell}
    offered |= {"Sense": {word(rng): rng.choice(["red", "blue"])}, "Edge": {(cell, rng.randint(1, 3)): 1}}
    return dict(rng.sample(list(offered.items()), rng.randrange(4)))


def look_at(agent, rng):
    """Do something that should change nothing."""
    with suppress(sigma.SigmaError):
        rng.choice(
            [
                lambda: agent.query(percepts(rng))["Hue"],
                lambda: agent.query(Word={word(rng): 1 for _ in range(30)}),
                lambda: agent[rng.choice(list(agent.model.predicates))],
                lambda: agent.fork().step(percepts(rng)),
                lambda: agent.step(Word=word(rng), Hue="green"),
                lambda: agent.run({"Word": [word(rng), word(rng)], "At": [1, 9]}),
                lambda: agent.why("Hue(value:red)"),
                agent.snapshot,
            ]
        )()


def change(agent, rng):
    given, gain = percepts(rng), rng.choice([0.5, 2])
    calls = [lambda: agent.step(given)] * 3 + [lambda: agent.perceive(given)] * 2
    with suppress(sigma.CycleError):
        rng.choice([*calls, agent.reset, lambda: agent.set(gain=gain), lambda: agent.run(cycles=2, perceive=given)])()


def assert_alike(agent, twin):
    assert agent.cycle == twin.cycle
    learned = [name for name, conditional in agent.model.conditionals.items() if conditional.use]
    pairs = [(agent[name], twin[name]) for name in ("Word", "Hue", "Known", "Sense", "Edge", "At")]
    for ours, theirs in pairs + [(agent.function(name), twin.function(name)) for name in learned if name != "Sizes"]:
        assert [axis.labels for axis in ours.axes] == [axis.labels for axis in theirs.axes]
        np.testing.assert_allclose(ours.to_numpy(), theirs.to_numpy(), atol=1e-9, err_msg=ours.name)


def run_watched(agent, twin, rng, seed):
    """One runs a table while its watcher meddles, and the other does the same step by step."""
    rows = [{"Word": word(rng), "Hue": rng.choice(["red", "blue"])} for _ in range(4)]
    ours, theirs = random.Random(seed), random.Random(seed)

    def meddle(agent):
        look_at(agent, rng)
        change(agent, ours)

    with suppress(sigma.CycleError):
        agent.run({name: [row[name] for row in rows] for name in rows[0]}, watch=meddle, record=["Hue"] * (seed % 2))
    with suppress(sigma.CycleError):
        for row in rows:
            twin.step(row)
            change(twin, theirs)


def try_sequence(seed, folder):
    rng = random.Random(seed)
    model = model_for(rng)
    agent, twin = sigma.Agent(model, seed), sigma.Agent(model, seed)
    for _ in range(12):
        kind, shared = rng.randrange(10), rng.getrandbits(30)
        if kind == 0:
            agent.save(folder / "a.agent")
            agent = sigma.Agent.load(folder / "a.agent")
        elif kind == 1:
            agent = agent.fork() if shared % 2 else pickle.loads(pickle.dumps(agent))
        elif kind == 2:
            run_watched(agent, twin, rng, shared)
        elif kind < 6:
            look_at(agent, rng)
        else:
            change(agent, random.Random(shared))
            change(twin, random.Random(shared))
    assert_alike(agent, twin)


@pytest.mark.parametrize("seed", range(25))
def test_reading_copying_and_watching_change_nothing(seed, tmp_path):
    try_sequence(seed, tmp_path)


def test_threads_take_turns():
    agent = sigma.Agent(sigma.parse(EVERY_KIND), 0)

    def work(thread):
        for index in range(30):
            agent.step(Word=f"w{thread}-{index}", Hue="red")
            agent.query(Word="never")
            agent.run({"Word": [f"r{thread}-{index}"] * 2})
            assert agent["Hue"].to_numpy().sum() == pytest.approx(1)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(work, range(3)))
    finally:
        sys.setswitchinterval(interval)
    assert agent.cycle == 270 and len(agent["Word"].axes[0].labels) == 182
    assert state(agent) == state(pickle.loads(pickle.dumps(agent)))
