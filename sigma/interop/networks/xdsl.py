"""XDSL, the format of GeNIe and SMILE. In a table, the node's own state varies fastest, and then its last parent."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import reduce
from xml.etree.ElementTree import Element

import numpy as np
from msgspec.structs import replace

from sigma.interop.networks.elements import line_of, only, parse_xml, text_of
from sigma.interop.networks.network import ROUNDED, SPELLING, Array, Network, Order, sums_to_one


def read_xdsl(content: bytes, file: str, order: Order | None = None) -> Network:
    network = Network(file)
    return add_nodes(network, parse_xml(content, network), order)


def add_nodes(network: Network, root: Element, order: Order | None = None) -> Network:
    """aGrUM has the first parent vary fastest, and signs its files."""
    if root.tag != "SMILE":
        raise network.error(line_of(root), f"an XDSL file starts with <smile>, and not <{root.tag.lower()}>")
    if (dynamic := root.find("DYNAMIC")) is not None:
        raise network.error(line_of(dynamic), "dynamic networks are not read; unroll this one in GeNIe")
    signed = any("aGrUM" in genie.get("APP", "") for genie in root.iterfind("EXTENSIONS/GENIE"))
    nodes = list(only(network, root, "NODES"))
    for node in nodes:
        _declare(network, node)
    for node in nodes:
        _define(network, node, order is Order.agrum or (order is None and signed))
    _weigh_utilities(network, [node for node in nodes if node.tag == "MAU"])
    network.check_bayesian()
    return network


def _declare(network: Network, node: Element) -> None:
    name, line = node.get("ID", ""), line_of(node)
    if node.tag in ("CPT", "DETERMINISTIC", "NOISYMAX", "DECISION"):
        states = [state.get("ID") or state.get("LABEL") or str(k) for k, state in enumerate(node.iterfind("STATE"))]
        network.declare(name, states, line, decision=node.tag == "DECISION")
        for spelling in node.iterfind(f"PROPERTY[@ID='{SPELLING}']"):
            network.spellings[name] = text_of(spelling)
    elif node.tag not in ("UTILITY", "MAU"):
        raise network.error(line, f"{name!r} is a node of type {node.tag.lower()}, which is not read; make it a table")


def _words(node: Element, tag: str) -> list[str]:
    return [word for element in node.iterfind(tag) for word in text_of(element).split()]


def _define(network: Network, node: Element, first_fastest: bool) -> None:
    name, parents, line = node.get("ID", ""), _words(node, "PARENTS"), line_of(node)
    if node.tag == "DECISION":
        network.inform(name, parents, line)
    elif node.tag == "UTILITY":
        network.add_utility(name, parents, text_of(only(network, node, "UTILITIES")), line)
    elif node.tag != "MAU":
        scope = [*(reversed(parents) if first_fastest and node.tag == "CPT" else parents), name]
        read = {"CPT": _table, "DETERMINISTIC": _outcomes, "NOISYMAX": _noisy_max}[node.tag]
        network.add_conditional(scope, read(network, node, network.reserve(scope, line)), line)


def _table(network: Network, node: Element, shape: Sequence[int]) -> Array:
    table = only(network, node, "PROBABILITIES")
    return network.numbers(text_of(table).split(), math.prod(shape), line_of(table)).reshape(shape)


def _outcomes(network: Network, node: Element, shape: Sequence[int]) -> Array:
    name, line = node.attrib["ID"], line_of(only(network, node, "RESULTINGSTATES"))
    outcomes, indices = _words(node, "RESULTINGSTATES"), {state: k for k, state in enumerate(network.states[name])}
    if len(outcomes) != math.prod(shape[:-1]):
        raise network.error(line, f"expected {math.prod(shape[:-1]):,} states, but found {len(outcomes):,}")
    if unknown := [outcome for outcome in outcomes if outcome not in indices]:
        raise network.error(line, f"{name!r} has no state {unknown[0]!r}")
    values = np.zeros((len(outcomes), shape[-1]))
    values[range(len(outcomes)), [indices[outcome] for outcome in outcomes]] = 1
    return values.reshape(shape)


def _noisy_max(network: Network, node: Element, shape: Sequence[int]) -> Array:
    """Each parent, and last the leak, draws a state, and the node takes the strongest, which is the first listed.

    There is a row of parameters for each state of each parent, in the order that its strengths list them.
    """
    *sizes, width = shape
    table, ends = only(network, node, "PARAMETERS"), np.cumsum([0, *sizes])
    rows = network.numbers(text_of(table).split(), (ends[-1] + 1) * width, line_of(table)).reshape(-1, width)
    if not sums_to_one(rows, ROUNDED):
        raise network.error(line_of(table), f"each row of the parameters of {node.get('ID')!r} must sum to 1")
    strengths = _words(node, "STRENGTHS") or [str(state) for size in sizes for state in range(size)]
    no_stronger, draws = (rows / rows.sum(axis=1, keepdims=True))[:, ::-1].cumsum(axis=1)[:, ::-1], []
    for start, size in zip(ends, sizes, strict=False):
        listed = strengths[start : start + size]
        if len(strengths) != ends[-1] or set(listed) != set(map(str, range(size))):
            raise network.error(line_of(node), f"the strengths of {node.get('ID')!r} must list each parent's states")
        draws.append(no_stronger[start + np.argsort(list(map(int, listed)))])
    product = reduce(lambda earlier, draw: earlier[..., None, :] * draw, draws, no_stronger[-1])
    return np.asarray(np.maximum(-np.diff(product, append=0), 0))


def _weigh_utilities(network: Network, sums: Sequence[Element]) -> None:
    """A MAU node is a weighted sum of the utilities before it. All that no such node takes in are added up."""
    weights = {name: {name: 1.0} for name in network.utilities}
    for node in sums:
        name, parents, line = node.get("ID", ""), _words(node, "PARENTS"), line_of(node)
        if node.find("WEIGHTS") is None or not weights.keys() >= set(parents):
            raise network.error(line, f"{name!r} is not a weighted sum of the utilities before it, and so is not read")
        total: dict[str, float] = {}
        for parent, weight in zip(
            parents, network.numbers(_words(node, "WEIGHTS"), len(parents), line, True), strict=True
        ):
            total |= {utility: total.get(utility, 0) + weight * share for utility, share in weights[parent].items()}
        weights[name] = total
    inner = {parent for node in sums for parent in _words(node, "PARENTS")}
    for name, table in network.utilities.items():
        weight = sum(shares.get(name, 0) for last, shares in weights.items() if last not in inner)
        network.utilities[name] = replace(table, values=table.values * weight)
