"""A conditional random field on UD English EWT, against CRFsuite. The answer is the accuracy on the test set."""

from __future__ import annotations

import gzip
import re
import tempfile
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

import sigma
from benchmarks.trials import Contest, Fresh, Trial, agent_of, data_file


def _shape(word: str) -> str:
    return re.sub(r"(.)\1+", r"\1", re.sub(r"\d", "d", re.sub("[a-z]", "x", re.sub("[A-Z]", "X", word))))


@cache
def sentences(split: str) -> dict[str, list[Any]]:
    """The columns of `pos_crf`."""
    text = gzip.decompress(data_file(f"ud-english-ewt/{split}.tsv.gz").read_bytes()).decode()
    columns: dict[str, list[Any]] = {"Feature": [], "Tag": []}
    for block in text.strip().split("\n\n"):
        words, tags, _ = zip(*(line.split("\t") for line in block.split("\n")), strict=True)
        lower = ["<s>", *map(str.lower, words), "</s>"]
        windows = zip(words, lower, lower[1:], lower[2:], strict=False)
        columns["Feature"].append(
            [(own, own[-3:], _shape(word), before, after) for word, before, own, after in windows]
        )
        columns["Tag"].append(list(tags))
    return columns


def accuracy(tags: Any, split: str = "test") -> float:
    return float(np.mean(np.array(list(chain(*tags))) == list(chain(*sentences(split)["Tag"]))))


def tagged(agent: sigma.Agent, split: str = "test") -> list[Any]:
    return [agent.query(Feature=features)["Tag"].best() for features in sentences(split)["Feature"]]


def _words(split: str) -> int:
    return sum(map(len, sentences(split)["Tag"]))


def sigma_trains() -> Trial:
    """One pass, from the words' features as Python holds them."""
    agent, rows = Fresh(lambda: agent_of("pos_crf")), sentences("train")
    return Trial(lambda: agent.now.run(rows), _words("train"), lambda _: accuracy(tagged(agent.now)), agent.renew)


def sigma_tags() -> Trial:
    """By Viterbi paths, as CRFsuite does. The first run takes in the new features, so the timed ones meet none."""
    agent, rows = agent_of("pos_crf"), {"Feature": sentences("test")["Feature"]}
    agent.run(sentences("train"))
    agent.learning = False
    return Trial(lambda: agent.run(rows, mpe="Tag").mpe, _words("test"), lambda paths: accuracy(paths["Tag"]))


@cache
def _attributes(split: str) -> list[Any]:
    return [[[f"{k}={value}" for k, value in enumerate(word)] for word in line] for line in sentences(split)["Feature"]]


def _crfsuite_tagger(iterations: int) -> Any:
    """The averaged perceptron, which was its quickest method to a given accuracy."""
    import pycrfsuite

    trainer, tagger = pycrfsuite.Trainer("ap", {"max_iterations": iterations}, verbose=False), pycrfsuite.Tagger()
    for attributes, tags in zip(_attributes("train"), sentences("train")["Tag"], strict=True):
        trainer.append(attributes, tags)
    with tempfile.NamedTemporaryFile() as file:
        trainer.train(file.name)
        tagger.open(file.name)
    return tagger


def crfsuite_trains() -> Trial:
    _attributes("train")
    return Trial(
        lambda: _crfsuite_tagger(5), _words("train"), lambda tagger: accuracy(map(tagger.tag, _attributes("test")))
    )


def crfsuite_tags() -> Trial:
    tagger, lines = _crfsuite_tagger(5), _attributes("test")
    return Trial(lambda: list(map(tagger.tag, lines)), _words("test"), accuracy)


CONTESTS = [
    Contest("crf-training", "word", sigma_trains, {"CRFsuite": crfsuite_trains}, 2, tolerance=0.003),
    Contest("crf-tagging", "word", sigma_tags, {"CRFsuite": crfsuite_tags}, 2, tolerance=0.003),
]
