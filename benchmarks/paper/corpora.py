"""Part-of-speech tagging on UD English EWT, and word senses on SemCor.

The references are those of counting and of scikit-learn's naive Bayes on the same splits.
"""

from __future__ import annotations

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from statistics import fmean
from typing import Any

import numpy as np

import sigma
from benchmarks.paper.results import Result, adapted, near
from benchmarks.trials import data_file
from sigma.language import quote
from sigma.piecewise.domains import UNMET

Columns = dict[str, list[Any]]
Sentence = list[tuple[str, str]]

TAGGERS = {"pos_frequent": "most frequent tag", "pos_naive_bayes": "naive Bayes", "pos_tri_feature": "tri-feature"}
TAG_COLUMNS = {"XPOS": 2, "UPOS": 1}
# By tag set, size of vocabulary (None grows) and the stride through the training sentences.
TAGGING_REFERENCES = {
    ("XPOS", 425, 6): (90.37, 93.26, 89.82),
    ("XPOS", 425, 1): (90.49, 94.92, 91.75),
    ("XPOS", None, 1): (83.71, 86.51, 85.64),
    ("UPOS", 425, 6): (91.55, 93.85, 92.60),
    ("UPOS", 425, 1): (91.57, 94.79, 93.85),
    ("UPOS", None, 1): (86.15, 88.13, 88.32),
}
NEARBY_WORDS = 50
# By the number of lemmas and whether the test rows are held out: with the nearby words, and with the tag as well.
SENSE_REFERENCES = {
    (6, True): (57.54, 61.72),
    (30, True): (59.32, 63.69),
    (100, True): (58.21, 63.67),
    (30, False): (66.89, 70.81),
}


def _lines(name: str) -> list[str]:
    return gzip.decompress(data_file(name).read_bytes()).decode().split("\n")


def _commonest(words: Iterable[str], count: int) -> list[str]:
    counts = Counter(words)
    return sorted(counts, key=lambda word: (-counts[word], word))[:count]


def _predictions(agent: sigma.Agent, rows: Columns, target: str, withheld: Sequence[str] = ()) -> list[Any]:
    """The likeliest value for each row, among those that the agent has met."""
    agent.learning = False
    beliefs = agent.run(rows, record=target, ignore=[target, *withheld])[target]
    labels = [label for label in beliefs.axes[-1].labels if label != UNMET]
    return [labels[index] for index in beliefs.to_numpy()[:, : len(labels)].argmax(axis=1)]


def _sentences(split: str, tag_set: str) -> list[Sentence]:
    blocks = (block for filled, block in groupby(_lines(f"ud-english-ewt/{split}.tsv.gz"), bool) if filled)
    cells = ([line.split("\t") for line in block] for block in blocks)
    return [[(row[0].lower(), row[TAG_COLUMNS[tag_set]]) for row in rows] for rows in cells]


def _windows(sentences: Iterable[Sentence], vocabulary: set[str] | None) -> Columns:
    """A row for each word in the vocabulary. Words are bracketed, since a few spell a missing cell or UNMET."""
    rows = []
    for sentence in sentences:
        known = (f"<{word}>" if vocabulary is None or word in vocabulary else "OTHER" for word, _ in sentence)
        words = ["BOUNDARY", *known, "BOUNDARY"]
        rows += [(*words[k : k + 3], tag) for k, (_, tag) in enumerate(sentence) if words[k + 1] != "OTHER"]
    return dict(zip(("Previous", "Word", "Next", "Tag"), map(list, zip(*rows, strict=True)), strict=True))


def tagging_results(tag_set: str, size: int | None, stride: int) -> Iterator[Result]:
    sentences = _sentences("train", tag_set)[::stride]
    vocabulary = set(_commonest((word for s in sentences for word, _ in s), size)) if size else None
    training, testing = _windows(sentences, vocabulary), _windows(_sentences("test", tag_set), vocabulary)
    design = f"{tag_set}, {size or 'all'} words, {len(training['Tag']):,} tokens"
    tags = ", ".join(map(quote, sorted({tag for sentence in sentences for _, tag in sentence})))
    for (name, title), reference in zip(TAGGERS.items(), TAGGING_REFERENCES[tag_set, size, stride], strict=True):
        agent = sigma.Agent(adapted(name, f"TYPE tag = {{{tags}}}"), 0)
        agent.run(training)
        accuracy = fmean(np.array(_predictions(agent, testing, "Tag")) == testing["Tag"])
        yield near(f"{design}: {title}", accuracy, reference, 1 if size else 3)


def tagging(_: range) -> Iterator[Result]:
    for design in TAGGING_REFERENCES:
        yield from tagging_results(*design)


@cache
def _lemmas() -> list[list[tuple[str, str, set[str]]]]:
    """For each lemma, the sense, the tag and the nearby words of each example."""
    examples = defaultdict(list)
    for lemma, sense, tag, index, context in (line.split("\t") for line in _lines("semcor/semcor.tsv.gz")[1:] if line):
        words = (word for k, word in enumerate(context.lower().split(" ")) if k != int(index))
        examples[lemma].append((sense, tag, {word for word in words if re.search("[a-z]", word)}))
    return list(examples.values())


def _sense_columns(examples: Sequence[tuple[str, str, set[str]]], words: Sequence[str]) -> Columns:
    senses, tags, contexts = zip(*examples, strict=True)
    nearby = {f"Near.{rank}": [word in context for context in contexts] for rank, word in enumerate(words, 1)}
    return {"Sense": list(senses), "Tag": list(tags), **nearby}


def sense_results(count: int, held_out: bool) -> Iterator[Result]:
    hits: dict[str, list[bool]] = {"50 words": [], "50 words and the tag": []}
    for examples in _lemmas()[:count]:
        training = [example for k, example in enumerate(examples) if k % 5 != 4 or not held_out]
        words = _commonest((word for _, _, context in training for word in context), NEARBY_WORDS)
        testing = _sense_columns(examples[4::5] if held_out else examples, words)
        agent = sigma.Agent(adapted("word_senses", f"TYPE word = 1..{NEARBY_WORDS}"), 0)
        agent.run(_sense_columns(training, words))
        for found, withheld in zip(hits.values(), (["Tag"], []), strict=True):
            found += list(np.array(_predictions(agent, testing, "Sense", withheld)) == testing["Sense"])
    for (features, found), reference in zip(hits.items(), SENSE_REFERENCES[count, held_out], strict=True):
        yield near(f"{count} lemmas, {'held out' if held_out else 'trained on'}: {features}", fmean(found), reference)


def word_senses(_: range) -> Iterator[Result]:
    for design in SENSE_REFERENCES:
        yield from sense_results(*design)
