"""One target, the Viterbi path and samples, against pyAgrum and hmmlearn.

No question about a target is asked twice of one engine, since both sides would remember the answer.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

import sigma
from benchmarks.contests import smoothing
from benchmarks.contests.networks import LARGE, SMALL, agrum_network, draw, network_of
from benchmarks.trials import Contest, Trial, data_file

DRAWS = 20_000
QUESTIONS = 40

Question = tuple[str, dict[str, str]]


def questions_of(name: str, observed: int) -> list[Question]:
    """Each has another target and other observed variables, whose values come from a sample."""
    network, random = network_of(name), np.random.default_rng(0)
    drawn, names = draw(network, QUESTIONS, random), list(network.states)
    questions = []
    for case, target in enumerate(random.permutation(names)[:QUESTIONS].tolist()):
        others = random.permutation([other for other in names if other != target])[:observed].tolist()
        questions.append((target, {other: network.states[other][drawn[other][case]] for other in others}))
    return questions


def _asking(questions: list[Question], fresh: Callable[[], Any], ask: Callable[..., Any]) -> Trial:
    """A network with few variables has few questions, so several engines are each asked them all."""
    engines: list[Any] = []
    count = math.ceil(QUESTIONS / len(questions))

    def prepare() -> None:
        engines[:] = [fresh() for _ in range(count)]

    def run() -> list[Any]:
        return [ask(engine, *question) for engine in engines for question in questions]

    def beliefs(_: object) -> Any:
        """Inferred again, since one of pyAgrum's lasts only until the next question."""
        return np.concatenate([_as_list(ask(engines[0], *question)) for question in questions])

    return Trial(run, count * len(questions), beliefs, prepare)


def _as_list(belief: Any) -> Any:
    return belief.to_numpy() if isinstance(belief, sigma.Piecewise) else belief.tolist()


def sigma_asks(name: str, observed: int) -> Trial:
    model = sigma.load(data_file(f"bnlearn/{name}.bif.gz"))

    def fresh() -> sigma.Agent:
        """A copy of the model remembers nothing. A sample has it list its tables, as making an engine does."""
        agent = sigma.Agent(replace(model))
        agent.sample(1)
        return agent

    return _asking(
        questions_of(name, observed), fresh, lambda agent, target, given: agent.posterior(target, given=given)
    )


def agrum_asks(name: str, observed: int) -> Trial:
    import pyagrum

    pyagrum.setNumberOfThreads(1)

    def ask(engine: Any, target: str, given: dict[str, str]) -> Any:
        engine.setTargets({target})
        engine.setEvidence(given)
        return engine.posterior(target)

    return _asking(questions_of(name, observed), partial(pyagrum.LazyPropagation, agrum_network(network_of(name))), ask)


def sigma_decodes() -> Trial:
    agent, sentences = smoothing.tagger(), smoothing.corpus("test")["Word"]
    return Trial(lambda: [agent.mpe({"Word": words})["Tag"] for words in sentences], len(sentences), _weights)


def sigma_decodes_together() -> Trial:
    """As in `smoothing.sigma_tags`, the first run takes in the new words."""
    agent, sentences = smoothing.tagger(), smoothing.corpus("test")["Word"]
    return Trial(
        lambda: agent.run({"Word": sentences}, mpe="Tag").mpe, len(sentences), lambda mpe: _weights(mpe["Tag"])
    )


def _weights(paths: list[list[str]]) -> Any:
    """The log probability of each sentence's path. Paths through new words can tie, and so may themselves differ."""
    agent, sentences = smoothing.tagger(), smoothing.corpus("test")["Word"]
    start, follow, emit = (np.log(agent.function(name).to_numpy()) for name in ("Start", "Follow", "Emit"))
    (indices, unmet), labels = smoothing.word_indices(agent), agent.function("Start").labels()
    tags = np.array([labels.index(tag) for path in paths for tag in path])
    words = np.array([indices.get(word, unmet) for sentence in sentences for word in sentence])
    firsts = np.cumsum([0, *map(len, sentences[:-1])])
    steps = follow[np.roll(tags, 1), tags]
    steps[firsts] = start[tags[firsts]]
    return np.add.reduceat(steps + emit[tags, words], firsts)


def hmmlearn_decodes(together: bool) -> Trial:
    """Looking words up and labelling the tags are on the clock."""
    agent, sentences = smoothing.tagger(), smoothing.corpus("test")["Word"]
    model, indices, unmet = smoothing.hmmlearn_tagger(agent)
    tags = np.array(agent.function("Start").labels(), object)

    def decode(some: list[list[str]]) -> list[str]:
        words = np.array([indices.get(word, unmet) for sentence in some for word in sentence])
        return list(tags[model.decode(words[:, None], list(map(len, some)))[1]])

    batches = [sentences] if together else [[sentence] for sentence in sentences]
    return Trial(lambda: list(map(decode, batches)), len(sentences), _weights)


def sigma_samples() -> Trial:
    agent = sigma.Agent(sigma.load(data_file("bnlearn/alarm.bif.gz")))
    return Trial(lambda: agent.sample(DRAWS, seed=0), DRAWS, lambda draws: np.mean(draws["BP"] == "LOW"))


def agrum_samples() -> Trial:
    """It is spared making a table of labels."""
    import pyagrum

    pyagrum.initRandom(1)
    generator = pyagrum.BNDatabaseGenerator(built := agrum_network(network_of("alarm")))
    vars(generator)["network"] = built  # which it reads, but does not keep alive

    def share(_: object) -> float:
        return float((generator.to_pandas()["BP"] == "LOW").mean())

    return Trial(lambda: generator.drawSamples(DRAWS), DRAWS, share)


CONTESTS = [
    *(
        Contest(
            f"target-{observed}-{name}",
            "question",
            partial(sigma_asks, name, observed),
            {"pyAgrum (lazy)": partial(agrum_asks, name, observed)},
            2,
        )
        for name in SMALL + LARGE
        for observed in (0, 1, 5)
    ),
    Contest("viterbi-sentence", "sentence", sigma_decodes, {"hmmlearn": partial(hmmlearn_decodes, False)}, 2),
    Contest("viterbi-corpus", "sentence", sigma_decodes_together, {"hmmlearn": partial(hmmlearn_decodes, True)}, 2),
    Contest("sample-alarm", "draw", sigma_samples, {"pyAgrum": agrum_samples}, 10, 0.03),
]
