"""All marginals of the bnlearn networks, against pyAgrum. Each query observes another fifth of the variables."""

from __future__ import annotations

from functools import partial
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING, Any

import numpy as np

import sigma
from benchmarks.trials import Contest, Skipped, Trial, data_file

if TYPE_CHECKING:
    from sigma.interop.networks.network import Network

# By the cells in the largest clique: up to 1,000, and more.
SMALL = ["cancer", "earthquake", "survey", "asia", "sachs", "child", "alarm", "hepar2", "win95pts"]
LARGE = ["hailfinder", "insurance", "pathfinder", "andes", "pigs", "diabetes", "water", "mildew", "barley"]
LARGE += ["munin", "munin1", "munin2", "munin3", "munin4", "link"]

Query = tuple[dict[str, str], list[str]]


def network_of(name: str) -> Network:
    from sigma.interop.networks import read_network

    return read_network(data_file(f"bnlearn/{name}.bif.gz"))


def draw(network: Network, count: int, random: np.random.Generator) -> dict[str, Any]:
    """For each variable, the indices of its states in `count` samples."""
    tables = {factor.scope[-1]: factor for factor in network.factors}
    drawn: dict[str, Any] = {}
    for name in TopologicalSorter({child: table.scope[:-1] for child, table in tables.items()}).static_order():
        totals = tables[name].values[tuple(drawn[parent] for parent in tables[name].scope[:-1])].cumsum(axis=-1)
        drawn[name] = (totals < random.random((count, 1)) * totals[..., -1:]).sum(axis=-1)
    return drawn


def queries_of(name: str) -> list[Query]:
    """The evidence of each query, and the variables that it leaves to be inferred."""
    network, random, count = network_of(name), np.random.default_rng(0), 20 if name in SMALL else 3
    drawn, names, queries = draw(network, count, random), list(network.states), []
    for case in range(count):
        observed = random.choice(names, round(len(names) / 5), replace=False).tolist()
        evidence = {variable: network.states[variable][drawn[variable][case]] for variable in observed}
        queries.append((evidence, [variable for variable in names if variable not in evidence]))
    return queries


def sigma_infers(name: str) -> Trial:
    agent, queries = sigma.Agent(sigma.load(data_file(f"bnlearn/{name}.bif.gz"))), queries_of(name)
    if agent.query(queries[0][0]).status != "exact":
        raise Skipped("Sigma's answer is approximate within its default budget")

    def infer(evidence: dict[str, str], wanted: list[str]) -> list[Any]:
        beliefs = agent.query(evidence)
        return [beliefs[variable] for variable in wanted]

    def marginals(results: list[list[Any]]) -> Any:
        return np.concatenate([marginal.to_numpy() for result in results for marginal in result])

    return Trial(lambda: [infer(*query) for query in queries], len(queries), marginals)


def agrum_network(network: Network) -> Any:
    """Built table by table, since pyAgrum's own reader rounds the numbers and refuses some names."""
    import pyagrum

    built = pyagrum.BayesNet()
    for name, states in network.states.items():
        built.add(pyagrum.LabelizedVariable(name, "", list(states)))
    for factor in network.factors:
        *parents, child = factor.scope
        for parent in reversed(parents):
            built.addArc(parent, child)
        built.cpt(child).fillWith((factor.values / factor.values.sum(axis=-1, keepdims=True)).ravel().tolist())
    return built


def agrum_infers(name: str, method: str) -> Trial:
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    network = network_of(name)
    built = agrum_network(network)
    engine, number = getattr(pyagrum, method)(built), built.idFromName
    if method == "ShaferShenoyInference":
        engine.setFindBarrenNodesType(0)
    queries = [
        ({number(key): network.states[key].index(state) for key, state in evidence.items()}, list(map(number, wanted)))
        for evidence, wanted in queries_of(name)
    ]

    def infer(evidence: dict[int, int], wanted: list[int]) -> list[Any]:
        engine.setEvidence(evidence)
        engine.makeInference()
        return [engine.posterior(variable) for variable in wanted]

    def marginals(_: object) -> Any:
        """Inferred again, since a posterior lasts only until the next query."""
        return np.concatenate([marginal.tolist() for query in queries for marginal in infer(*query)])

    return Trial(lambda: [infer(*query) for query in queries], len(queries), marginals)


CONTESTS = [
    Contest(
        f"marginals-{size}-{name}",
        "query",
        partial(sigma_infers, name),
        {
            "pyAgrum (Shafer-Shenoy)": partial(agrum_infers, name, "ShaferShenoyInference"),
            "pyAgrum (lazy)": partial(agrum_infers, name, "LazyPropagation"),
        },
        target,
    )
    for size, names, target in (("small", SMALL, 20), ("large", LARGE, 2))
    for name in names
]
