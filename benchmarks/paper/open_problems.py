"""What the paper leaves for the future: weights with no child, fits with hidden values, and learned structure."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.contests import fitting, tagging
from benchmarks.paper.results import Result
from benchmarks.trials import Trial, agent_of

SEARCHES = "useGreedyHillClimbing", "useLocalSearchWithTabuList", "useMIIC"
# A fit has found the true states if a held-out step loses fewer nats than this to the true model.
FOUND = 0.01


def _answer(trial: Trial) -> Any:
    return trial.answer(trial.run())


def random_fields(_: range) -> Iterator[Result]:
    def accuracy(name: str, passes: int, **parameters: float) -> float:
        (agent := agent_of(name, **parameters)).run(tagging.sentences("train"), passes=passes)
        return tagging.accuracy(tagging.tagged(agent))

    yield Result("pos_crf, one pass", accuracy("pos_crf", 1), form=".2%")
    yield Result("pos_crf, three passes", accuracy("pos_crf", 3), least=0.94, form=".2%")
    yield Result("pos_neural with no chain, three passes", alone := accuracy("pos_neural", 3, chained=0), form=".2%")
    yield Result("pos_neural, three passes", accuracy("pos_neural", 3), least=alone, form=".2%")


def fits(_: range) -> Iterator[Result]:
    peer = _answer(fitting.agrum_fits())
    yield Result(
        "Alarm with 30% missing, held-out log-likelihood", _answer(fitting.sigma_fits()), least=peer, form=".2f"
    )
    for kind, gaussian in (("discrete", False), ("Gaussian", True)):
        true = np.array([fitting.hmmlearn_log(*fitting.chain_of(gaussian, seed)[::2]) for seed in range(10)])
        ours, theirs = (
            true - _answer(side(gaussian)) for side in (fitting.sigma_finds_states, fitting.hmmlearn_finds_states)
        )
        yield Result(f"{kind} HMM, nats lost on a held-out step", ours.mean(), most=theirs.mean(), form=".4f")
        yield Result(
            f"{kind} HMM, true states found (hmmlearn {(theirs < FOUND).mean():.0%})", (ours < FOUND).mean(), 0.9
        )


def structures(_: range) -> Iterator[Result]:
    for name in fitting.STRUCTURED:
        true = fitting.true_log(name)
        bic, bdeu = (
            true - max(_answer(fitting.agrum_learns(name, 0, method, score)) for method in SEARCHES)
            for score in ("useScoreBIC", "useScoreBDeu")
        )
        floor = true - fitting.true_arcs_log(name)
        what = f"{name}, nats lost (true arcs {floor:.3f}; pyAgrum BIC {bic:.3f}, BDeu {bdeu:.3f})"
        yield Result(what, true - _answer(fitting.sigma_learns(name)), most=min(bic, bdeu), form=".3f")
