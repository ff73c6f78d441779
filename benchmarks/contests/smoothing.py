"""Smoothing whole sequences with a hidden Markov model, against hmmlearn. The answers are the posteriors."""

from __future__ import annotations

import gzip
from typing import Any

import numpy as np

import sigma
from benchmarks.trials import Contest, Recorded, Trial, agent_of, data_file, model_path
from sigma.piecewise import UNMET
from sigma.runtime.vocabulary import ELLIPSIS

STEPS, STATES, SYMBOLS = 50_000, 8, 16
TRAINING_SENTENCES = 12_544


def corpus(part: str) -> dict[str, list[list[str]]]:
    text = gzip.decompress(data_file(f"ud-english-ewt/{part}.tsv.gz").read_bytes()).decode()
    sentences = [[line.split("\t") for line in block.split("\n")] for block in text.strip("\n").split("\n\n")]
    return {name: [[row[k] for row in rows] for rows in sentences] for k, name in enumerate(("Word", "Tag"))}


def tagger() -> sigma.Agent:
    agent = agent_of("pos_hmm")
    agent.run(corpus("train"))
    agent.learning = False
    return agent


def sigma_trains() -> Trial:
    """From the model's file, so that planning counts too."""
    sentences = corpus("train")

    def train() -> int:
        return agent_of("pos_hmm").run(sentences).cycles

    return Trial(train)


def sigma_tags() -> Trial:
    """The first run takes in the test sentences' new words, so those that are timed meet none. A query keeps none."""
    agent, sentences = tagger(), corpus("test")["Word"]

    def smooth() -> list[Any]:
        return [tags.to_numpy() for tags in agent.run({"Word": sentences}, record="Tag")["Tag"]]

    return Trial(smooth, len(sentences), np.concatenate)


def sigma_tags_singly() -> Trial:
    agent, sentences = tagger(), corpus("test")["Word"]
    return Trial(
        lambda: [agent.query(Word=words)["Tag"].to_numpy() for words in sentences], len(sentences), np.concatenate
    )


def word_indices(agent: sigma.Agent) -> tuple[dict[str, int], int]:
    """The index of each word, and that of the last, which stands for all that are new."""
    indices = {word: index for index, word in enumerate(agent.function("Emit").labels("w"))}
    unmet, indices[UNMET] = indices[UNMET], indices[ELLIPSIS]
    return indices, unmet


def hmmlearn_tagger(agent: sigma.Agent) -> tuple[Any, dict[str, int], int]:
    """A model with Sigma's tables, and its `word_indices`."""
    return peer(*(agent.function(name).to_numpy() for name in ("Start", "Follow", "Emit"))), *word_indices(agent)


def hmmlearn_tags() -> Trial:
    """Looking words up is on the clock."""
    sentences, (model, indices, unmet) = corpus("test")["Word"], hmmlearn_tagger(tagger())

    def smooth() -> Any:
        words = np.array([indices.get(word, unmet) for sentence in sentences for word in sentence])
        return model.predict_proba(words[:, None], list(map(len, sentences)))

    return Trial(smooth, len(sentences))


def peer(start: Any, transition: Any, emission: Any) -> Any:
    from hmmlearn.hmm import CategoricalHMM

    model = CategoricalHMM(len(start), implementation="scaling")
    model.startprob_, model.transmat_, model.emissionprob_ = start, transition, emission
    return model


def tables(states: int, symbols: int) -> list[Any]:
    random = np.random.default_rng(1)
    return [
        random.dirichlet(np.ones(size), rows) for size, rows in ((states, None), (states, states), (symbols, states))
    ]


def smoother(states: int, symbols: int) -> sigma.Model:
    text = model_path("hmm_smoother").read_text()
    for table in tables(states, symbols):
        text = text.replace("uniform", str(table.tolist()), 1)
    return sigma.parse(text, states=states, symbols=symbols)


def observations(steps: int, symbols: int) -> Any:
    return np.random.default_rng(0).integers(symbols, size=steps)


def sigma_smooths() -> Trial:
    agent, seen = sigma.Agent(smoother(STATES, SYMBOLS)), observations(STEPS, SYMBOLS)
    return Trial(lambda: agent.query(Seen=seen)["State"].to_numpy(), STEPS)


def hmmlearn_smooths() -> Trial:
    model, seen = peer(*tables(STATES, SYMBOLS)), observations(STEPS, SYMBOLS)
    return Trial(lambda: model.predict_proba(seen[:, None]), STEPS)


CONTESTS = [
    Contest("pos-hmm-train", "corpus", sigma_trains, {"a fixed bound": Recorded(1.0, TRAINING_SENTENCES)}, 1),
    Contest("pos-hmm-smooth", "sentence", sigma_tags, {"hmmlearn": hmmlearn_tags}, 2),
    Contest("pos-hmm-query", "sentence", sigma_tags_singly, {"hmmlearn": hmmlearn_tags}, 1 / 2),
    Contest("hmm-8-smooth", "step", sigma_smooths, {"hmmlearn": hmmlearn_smooths}, 2),
]
