"""Figure 4's naive Bayes memory in a batch, against the Lisp's recorded times (see paper.py) and fixed bounds."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from benchmarks.contests.paper import against_lisp
from benchmarks.trials import Contest, Fresh, Recorded, Trial, agent_of

EXAMPLES = 10_000
DISCRETE = ("Color", "Legs", "Alive", "Mobile")
TRIANGLES = np.array([[5, 10, 20], [1, 20, 100], [1, 50, 150], [1, 150, 400]])
ALIVE = [0, 0, 0.95, 0.95]
BEST_ACCURACY = 0.986


def examples(*names: str) -> dict[str, Any]:
    """Columns drawn from the model's own tables."""
    agent, random = agent_of("semantic_memory"), np.random.default_rng(0)
    concepts = random.integers(4, size=EXAMPLES)
    columns = {"Weight": random.triangular(*TRIANGLES[concepts].T)}
    for feature in DISCRETE:
        table = agent.function(f"{feature}-Concept")
        drawn = (table.to_numpy().cumsum(axis=1)[concepts] < random.random((EXAMPLES, 1))).sum(axis=1)
        columns[feature] = np.take(table.axes[1].labels, drawn)
    columns["Concept"] = np.take(table.axes[0].labels, concepts)
    return {name: columns[name] for name in names}


def recalling(given: tuple[str, ...], wanted: tuple[str, ...]) -> Trial:
    agent, data = agent_of("semantic_memory"), examples(*given)
    agent.learning = False

    def accuracy(history: Any) -> float:
        guesses = np.take(history["Concept"].axes[1].labels, history["Concept"].to_numpy().argmax(axis=1))
        return np.mean(guesses == examples("Concept")["Concept"])

    return Trial(lambda: agent.run(data, record=wanted), EXAMPLES, accuracy)


def learning(*features: str) -> Trial:
    data, fresh = examples("Concept", *features), Fresh(agent_of("semantic_memory", experience=0.001, doubt=0.001).fork)

    def learn() -> Any:
        fresh.now.run(data)
        return fresh.now.function("Alive-Concept").to_numpy()[:, 1]

    return Trial(learn, EXAMPLES, prepare=fresh.renew)


# From Alive and Legs alone, the best guess is right for all walkers, .1 of tables, .9215 of dogs and .99 of humans.
JOBS = {
    "query": (partial(recalling, ("Alive", "Legs"), ("Concept", "Color", "Mobile", "Weight")), 324, 0.753, 5),
    "classify": (partial(recalling, (*DISCRETE, "Weight"), ("Concept",)), 596, BEST_ACCURACY, 5),
    "learn": (partial(learning, *DISCRETE), 1041, ALIVE, None),
    "learn-weight": (partial(learning, *DISCRETE, "Weight"), 1783, ALIVE, 10),
}
CONTESTS = [
    *(against_lisp(f"bayes-{name}", job, micros, truth, 0.02) for name, (job, micros, truth, _) in JOBS.items()),
    *(
        Contest(f"figure4-{name}", "cycle", job, {"a fixed bound": Recorded(bound * 1e-6, truth)}, 1, 0.02)
        for name, (job, _, truth, bound) in JOBS.items()
        if bound
    ),
]
