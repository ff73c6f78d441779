"""Filtering in a hidden Markov model, against the faster of hmmlearn and NumPy. The answer is the log likelihood."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

import sigma
from benchmarks.trials import Contest, Trial, model_path

STEPS = {8: 50_000, 64: 10_000, 512: 500}


def observations(states: int) -> Any:
    return np.random.default_rng(0).integers(16, size=STEPS[states])


def tables(states: int) -> tuple[Any, Any, Any]:
    """The belief before the first observation, the transitions and the emissions."""
    transition, emission = (np.random.default_rng(1).dirichlet(np.ones(size), states) for size in (states, 16))
    return transition.mean(axis=0), transition, emission


def sigma_filters(states: int) -> Trial:
    text, seen = model_path("hmm_filter").read_text(), observations(states)
    for table in tables(states)[1:]:
        text = text.replace("uniform", str(table.tolist()), 1)
    agent = sigma.Agent(sigma.parse(text, states=states))
    return Trial(lambda: agent.run({"Seen": seen}).log_evidence.sum(), len(seen), prepare=agent.reset)


def hmmlearn_filters(states: int) -> Trial:
    from hmmlearn.hmm import CategoricalHMM

    model, seen = CategoricalHMM(states, implementation="scaling"), observations(states)
    model.startprob_, model.transmat_, model.emissionprob_ = tables(states)
    return Trial(lambda: model.score(seen[:, None]), len(seen))


def numpy_filters(states: int) -> Trial:
    (start, transition, emission), seen = tables(states), observations(states).tolist()
    likelihoods = list(np.ascontiguousarray(emission.T))

    def forward() -> float:
        predicted, totals = start, []
        for symbol in seen:
            belief = predicted * likelihoods[symbol]
            totals.append(total := predicted.dot(likelihoods[symbol]))
            predicted = belief.dot(transition)
            predicted /= total
        return np.log(totals).sum()

    return Trial(forward, len(seen))


CONTESTS = [
    Contest(
        f"hmm-{states}",
        "step",
        partial(sigma_filters, states),
        {"hmmlearn": partial(hmmlearn_filters, states), "NumPy": partial(numpy_filters, states)},
        target,
        tolerance=1e-5,  # on a sum of up to 140,000
    )
    for states, target in ((8, 1), (64, 2), (512, 1))
]
