"""Fits and structures, against pyAgrum and hmmlearn. The answer is the log-likelihood of a held-out row or step.

The peers' answers are often worse, so the tolerances are wide. `benchmarks.paper.open_problems` compares them.
"""

from __future__ import annotations

import logging
from functools import cache, partial
from typing import Any

import numpy as np

import sigma
from benchmarks.contests.networks import draw, network_of
from benchmarks.trials import Contest, Trial

STRUCTURED = "alarm", "insurance", "win95pts", "hepar2"
STATES, SYMBOLS, SEQUENCES, LENGTH = 4, 8, 200, 50
CHAIN = """
TYPE time = 0..*  TYPE mode = 1..{states}  TYPE seen = {values}
PREDICATE Mode(at:time value:mode%)  PREDICATE Seen(at:time value:seen%)
CONDITIONAL Start   Condacts: Mode(at:0 value:a)                       Function(_a_): uniform
CONDITIONAL Follow  Condacts: Mode(at:t value:a) Mode(at:t+1 value:b)  Function(a,_b_): uniform
CONDITIONAL Emit    Condacts: Mode(at:t value:a) Seen(at:t value:y)    Function(a,_y_): {emission}
"""


def held_out(agent: sigma.Agent, rows: Any) -> float:
    return float(sigma.predict(agent, rows, []).log_evidence.mean())


@cache
def rows_of(name: str, count: int, seed: int, missing: float = 0.0) -> Any:
    """A frame drawn from a network. Its columns are shuffled, since their order would tell that of the arcs."""
    import pandas as pd

    network, chance = network_of(name), np.random.default_rng([seed, count])
    drawn = draw(network, count, chance)
    frame = pd.DataFrame({n: np.char.add("s", drawn[n].astype(str)) for n in chance.permutation(list(drawn)).tolist()})
    return frame.mask(chance.random(frame.shape) < missing)


def _mean_log(families: Any, name: str) -> float:
    """Of the held-out rows, under tables whose axes are those of their columns."""
    frame = rows_of(name, 20_000, 100)
    codes = {column: frame[column].str[1:].astype(int).to_numpy() for column in frame}
    return float(sum(np.log(table[tuple(map(codes.get, scope))]).mean() for scope, table in families))


def true_log(name: str) -> float:
    return _mean_log(((factor.scope, factor.values) for factor in network_of(name).factors), name)


def true_arcs_log(name: str) -> float:
    """With the true arcs, and tables counted from the rows that a search is given, under the best of some priors."""
    frame, tables = rows_of(name, 10_000, 0), []
    for factor in network_of(name).factors:
        counts = np.zeros(factor.values.shape)
        np.add.at(counts, tuple(frame[column].str[1:].astype(int) for column in factor.scope), 1)
        tables.append((factor.scope, counts))

    def smoothed(counts: Any, prior: float) -> Any:
        return (counts + prior) / (counts + prior).sum(axis=-1, keepdims=True)

    return max(_mean_log([(s, smoothed(c, prior)) for s, c in tables], name) for prior in (0.03, 0.1, 0.3, 1, 3))


def _agrum_learner(name: str, frame: Any) -> Any:
    import pyagrum

    template, states = pyagrum.BayesNet(), network_of(name).states
    for column in frame:
        template.add(pyagrum.LabelizedVariable(column, "", [f"s{k}" for k in range(len(states[column]))]))
    learner = pyagrum.BNLearner(frame.fillna("?"), template, ["?"])
    learner.setNumberOfThreads(1)
    return learner


def _agrum_log(name: str, network: Any) -> float:
    return _mean_log(((network.cpt(n).names[::-1], network.cpt(n).toarray()) for n in network.names()), name)


# EM with missing cells


def sigma_fits(seed: int = 0) -> Trial:
    network, rows, builder = network_of("alarm"), rows_of("alarm", 1000, seed, 0.3), sigma.ModelBuilder()
    types = {
        name: builder.type(f"{name}_type", [f"s{k}" for k in range(len(own))]) for name, own in network.states.items()
    }
    predicates = {name: builder.predicate(name, {"value": kind}, unique="value") for name, kind in types.items()}
    for scope in (factor.scope for factor in network.factors):
        values = sigma.variables(" ".join(name.lower() for name in scope))
        condacts = [predicates[name](value=value) for name, value in zip(scope, values, strict=True)]
        builder.conditional(f"{scope[-1]}-Table", condacts=condacts, given=values[:-1], children=values[-1:])

    def fit() -> sigma.Agent:
        (agent := sigma.Agent(builder.build(), seed)).fit(rows)
        return agent

    return Trial(fit, answer=lambda agent: held_out(agent, rows_of("alarm", 20_000, 100)))


def agrum_fits(seed: int = 0) -> Trial:
    import pyagrum

    rows, arcs = rows_of("alarm", 1000, seed, 0.3), pyagrum.DAG()
    arcs.addNodes(len(columns := list(rows)))
    for *parents, child in (factor.scope for factor in network_of("alarm").factors):
        for parent in parents:
            arcs.addArc(columns.index(parent), columns.index(child))

    def fit() -> Any:
        learner = _agrum_learner("alarm", rows)
        learner.useSmoothingPrior(1)
        learner.useEM(1e-4)
        return learner.learnParameters(arcs)

    return Trial(fit, answer=partial(_agrum_log, "alarm"))


# Structures


def sigma_learns(name: str, seed: int = 0) -> Trial:
    rows = rows_of(name, 10_000, seed)
    return Trial(lambda: sigma.learn(rows), answer=lambda learned: held_out(learned.agent, rows_of(name, 20_000, 100)))


def agrum_learns(name: str, seed: int = 0, method: str = "useMIIC", score: str = "useScoreBDeu") -> Trial:
    rows = rows_of(name, 10_000, seed)

    def search() -> Any:
        getattr(learner := _agrum_learner(name, rows), method)()
        getattr(learner, score)()
        return learner.learnDAG()

    def answer(arcs: Any) -> float:
        (learner := _agrum_learner(name, rows)).useSmoothingPrior(0.5)
        return _agrum_log(name, learner.learnParameters(arcs))

    return Trial(search, answer=answer)


# Hidden Markov models


@cache
def chain_of(gaussian: bool, seed: int) -> tuple[Any, Any, Any]:
    """A random model whose states tend to last, with sequences to learn from and others to hold out."""
    from hmmlearn import hmm

    chance = np.random.default_rng(seed)
    model = (hmm.GaussianHMM if gaussian else hmm.CategoricalHMM)(STATES, random_state=seed)
    model.startprob_ = np.full(STATES, 1 / STATES)
    model.transmat_ = 0.7 * np.eye(STATES) + 0.3 * chance.dirichlet(np.ones(STATES), STATES)
    if gaussian:
        model.means_, model.n_features = chance.normal(2.0 * np.arange(STATES), 0.3)[:, None], 1
        model.covars_ = chance.uniform(0.25, 1, (STATES, 1))
    else:
        model.emissionprob_ = chance.dirichlet(np.full(SYMBOLS, 0.3), STATES)
    drawn = np.array([model.sample(LENGTH, seed * 1000 + k)[0][:, 0] for k in range(2 * SEQUENCES)])
    return model, drawn[:SEQUENCES], drawn[SEQUENCES:]


def hmmlearn_log(model: Any, sequences: Any) -> float:
    return model.score(sequences.reshape(-1, 1), [LENGTH] * SEQUENCES) / sequences.size


def sigma_finds_states(gaussian: bool, seeds: range = range(10)) -> Trial:
    values, emission = ("real", "normal") if gaussian else (f"0..{SYMBOLS - 1}", "uniform")
    model = sigma.parse(CHAIN.format(states=STATES, values=values, emission=emission))
    chains = {seed: chain_of(gaussian, seed) for seed in seeds}

    def fit(seed: int) -> sigma.Agent:
        (agent := sigma.Agent(model, seed)).fit({"Seen": chains[seed][1].tolist()})
        return agent

    def answer(agents: list[sigma.Agent]) -> list[float]:
        return [held_out(agent, {"Seen": chains[agent.seed][2].tolist()}) / LENGTH for agent in agents]

    return Trial(lambda: list(map(fit, seeds)), len(seeds), answer)


def hmmlearn_finds_states(gaussian: bool, seeds: range = range(10)) -> Trial:
    """One start, run until it converges, with the quicker of its two implementations."""
    chains = {seed: chain_of(gaussian, seed) for seed in seeds}
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)

    def fit(seed: int) -> Any:
        model = type(chains[seed][0])(STATES, random_state=seed, n_iter=1000, implementation="scaling")
        return model.fit(chains[seed][1].reshape(-1, 1), [LENGTH] * SEQUENCES)

    def answer(models: list[Any]) -> list[float]:
        return [hmmlearn_log(model, chains[seed][2]) for seed, model in zip(seeds, models, strict=True)]

    return Trial(lambda: list(map(fit, seeds)), len(seeds), answer)


CONTESTS = [
    Contest("em-alarm", "fit", sigma_fits, {"pyAgrum": agrum_fits}, 50, tolerance=0.3),
    *(
        Contest(
            name, "fit", partial(sigma_finds_states, real), {"hmmlearn": partial(hmmlearn_finds_states, real)}, 2, 0.5
        )
        for name, real in (("em-hmm", False), ("em-gaussian-hmm", True))
    ),
    *(
        Contest(
            f"structure-{name}", "search", partial(sigma_learns, name), {"MIIC": partial(agrum_learns, name)}, 1, 1.0
        )
        for name in STRUCTURED
    ),
]
