"""Declarative and episodic memory, against pyactr, PyIBL and Soar. Each answer is whether the retrievals were right."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import sigma
from benchmarks.contests.soar import soar_agent
from benchmarks.trials import Contest, Trial, agent_of

MEMORIES, EPISODES, SLOTS = 10_000, 100_000, 10
ARGUMENTS = ("key", "group", "value")
CHUNKS = [(n, n % 10, n * 7 % MEMORIES) for n in range(MEMORIES)]


def sigma_retrieves(argument: str, mismatch: int, cues: int) -> Trial:
    settings = f"noise=.5 mismatch={mismatch}" if mismatch else "noise=.5"
    declared = f"PREDICATE Chunk(key:key group:group value:key) closed declarative({settings})"
    agent = sigma.Agent(sigma.parse(f"TYPE key = 0..{MEMORIES}  TYPE group = 0..9  {declared}"), seed=0)
    agent.step(Chunk=CHUNKS)
    cue, position = f"CueChunk_{argument}", ARGUMENTS.index(argument)

    def is_recalled(value: int) -> bool:
        agent.step({cue: value})
        return agent["RecalledChunk"].best()[position] == value

    return Trial(lambda: [is_recalled(value) for value in range(cues)], cues, all)


def pyactr_retrieves(argument: str, mismatch: int) -> Trial:
    """Only the buffer's own call is timed, with no production."""
    import pyactr

    pyactr.chunktype("fact", ARGUMENTS)
    settings = {"partial_matching": bool(mismatch), "mismatch_penalty": mismatch, "retrieval_threshold": -100}
    model = pyactr.ACTRModel(subsymbolic=True, instantaneous_noise=0.5, **settings)
    for chunk in CHUNKS:
        model.decmem.add(pyactr.makechunk(typename="fact", **dict(zip(ARGUMENTS, map(str, chunk), strict=True))))
    model.retrieval.dm = model.decmem
    cue = pyactr.makechunk(typename="fact", **{argument: "3"})
    retrieve = partial(model.retrieval.retrieve, 1, cue, {}, {}, {}, model.model_parameters)
    return Trial(retrieve, 1, lambda found: str(getattr(found[0], argument)) == "3")


def sigma_blends(outcomes: int, choices: int) -> Trial:
    agent = agent_of("instance_chooser")
    agent.step(Instance=[("risky", 31 + n) for n in range(outcomes)])
    agent.run(cycles=2 if outcomes else 2 * MEMORIES)
    return Trial(
        lambda: [(agent.step(), agent.step()) for _ in range(choices)], choices, lambda made: all(map(any, made))
    )


def pyibl_blends(outcomes: int, choices: int) -> Trial:
    import pyibl

    agent, luck = pyibl.Agent(noise=0.25, decay=0.5), random.Random(0)
    agent.populate(["safe", "risky"], 30)
    for n in range(outcomes):
        agent.populate(["risky"], 31 + n)

    def choose() -> str:
        choice = agent.choose(["safe", "risky"])
        agent.respond(3 if choice == "safe" else 4 * (luck.random() < 0.8))
        return choice

    for _ in range(1 if outcomes else MEMORIES):
        choose()
    return Trial(lambda: [choose() for _ in range(choices)], choices, all)


def episodes_and_cues(slots: int, cues: int) -> tuple[Any, list[list[int]], Callable[[Any], bool]]:
    """Also a check that the episodes found, counted from 1, are the latest of those that match best."""
    draw = np.random.default_rng(0)
    stored, sought = draw.integers(10, size=(EPISODES, SLOTS)), draw.integers(10, size=(cues, slots))
    best = [EPISODES - int((stored[::-1, :slots] == cue).sum(axis=1).argmax()) for cue in sought]
    return stored, sought.tolist(), best.__eq__


def sigma_recalls(slots: int, cues: int) -> Trial:
    stored, sought, are_best = episodes_and_cues(slots, cues)
    agent = sigma.Agent(sigma.parse("TYPE n = 0..9  PREDICATE Has(slot:n value:n!) closed episodic(nearest)"))
    agent.run({f"Has.{slot}": stored[:, slot] for slot in range(SLOTS)})
    return Trial(
        lambda: [agent.query(CueHas=list(enumerate(cue)))["RecalledEpisode"].best() for cue in sought], cues, are_best
    )


def soar_recalls(slots: int, cues: int) -> Trial:
    stored, sought, are_best = episodes_and_cues(slots, cues)
    agent = soar_agent(
        "epmem --set learning on",
        "epmem --set trigger dc",
        "sp {ask (state <s> ^io.input-link.cue <c> ^epmem.command <e>) --> (<e> ^query.io.input-link <c>)}",
        "sp {tell (state <s> ^epmem.result.memory-id <n> ^io.output-link <o>) --> (<o> ^episode <n>)}",
    )
    link = agent.GetInputLink()
    digits = [link.CreateIntWME(f"slot{slot}", 0) for slot in range(SLOTS)]
    for episode in stored.tolist():
        for digit, value in zip(digits, episode, strict=True):
            digit.Update(value)
        agent.Commit()
        agent.RunSelf(1)
    agent.ExecuteCommandLine("epmem --set trigger none")

    def recall(values: list[int]) -> int:
        cue = link.CreateIdWME("cue")
        for slot, value in enumerate(values):
            cue.CreateIntWME(f"slot{slot}", value)
        agent.Commit()
        agent.RunSelf(2)  # the second decision sends the answer
        episode = int(agent.GetOutputLink().GetParameterValue("episode"))
        cue.DestroyWME()
        return episode

    return Trial(lambda: [recall(cue) for cue in sought], cues, are_best)


def retrieval(name: str, argument: str, mismatch: int, cues: int) -> Contest:
    peers = {"pyactr": partial(pyactr_retrieves, argument, mismatch)}
    return Contest(f"recall-{name}", "retrieval", partial(sigma_retrieves, argument, mismatch, cues), peers, 500)


def blend(name: str, *sizes: int) -> Contest:
    return Contest(
        f"blend-{name}", "choice", partial(sigma_blends, *sizes), {"PyIBL": partial(pyibl_blends, *sizes)}, 100
    )


def episode(name: str, target: float, *sizes: int) -> Contest:
    peers = {"Soar": partial(soar_recalls, *sizes)}
    return Contest(f"episode-{name}", "cue", partial(sigma_recalls, *sizes), peers, target)


CONTESTS = [
    retrieval("key", "key", 0, 500),
    retrieval("tenth", "group", 0, 10),
    retrieval("partial", "key", 20, 5),
    blend("3", 0, 500),
    blend("10000", MEMORIES, 5),
    episode("exact", 2, 3, 50),
    episode("nearest", 20, SLOTS, 2),
]
