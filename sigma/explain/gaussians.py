"""Explaining Gaussians: a row's belief, its percept, and the instances that tie it to other rows."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.gaussian.instances import GaussianInstances
from sigma.compiler.gaussian.stores import GaussianStore
from sigma.explain.explanation import Explanation, more
from sigma.explain.replay import Replay, regions_of
from sigma.explain.wording import conditional_text, number, pattern_text, with_labels
from sigma.language.model import Pattern
from sigma.piecewise import EVERYTHING, label_of
from sigma.piecewise.gaussian import COEFFICIENTS, TARGET, VARIANCE
from sigma.piecewise.mixtures import Mixture
from sigma.runtime.gaussian.functions import state_of
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import row_key
from sigma.vm.gaussian import learning, records as r

MOST_ROWS, MOST_INSTANCES = 3, 8


class Factor(Struct, frozen=True):
    """An instance that matched, by the addresses of its nodes."""

    instances: GaussianInstances
    nodes: tuple[int, ...]
    joint_row: int
    block: int  # its equations, or 0 if it has a choice of them


def _linked(machine: Machine, head: int) -> Iterator[int]:
    record = machine.words[head]
    while record:
        yield record
        record = machine.words[record + r.NEXT]


def _factors(replay: Replay) -> Iterator[Factor]:
    machine, words = replay.quiescence, replay.quiescence.words
    for network in replay.program.planner.gaussians.networks.values():
        rules = {instances.address: instances for instances in network.instances}
        for cluster in _linked(machine, network.address + r.CLUSTERS):
            factors, nodes = list(_linked(machine, cluster + r.FACTORS)), dict[int, list[int]]()
            for factor in factors:
                columns = machine.memory[words[factor + r.COLUMNS] :][: 2 * words[factor + r.WIDTH] : 2]
                nodes.setdefault(words[factor + r.LEADER] or factor, []).extend(columns.tolist())
            for factor in (factor for factor in factors if words[factor + r.RULE]):
                switches = machine.memory[words[factor + r.SWITCHES] :].item
                count = words[words[factor + r.RULE] + r.SWITCH_COUNT]
                is_open = any(switches(k * r.SWITCH_FIELDS + r.PLACE) for k in range(count))
                is_one = words[factor + r.OPTION_COUNT] == 1 and not is_open
                own, block = tuple(dict.fromkeys(nodes[factor])), words[factor + r.BLOCK] * is_one
                yield Factor(rules[words[factor + r.RULE]], own, words[factor + r.JOINT_ROW], block)


def _row_at(replay: Replay, node: int) -> Pattern | None:
    """None for an instance's own copy of what it reads."""
    for store in replay.program.planner.gaussians.stores.values():
        if not store.predicate.closed and 0 <= (row := (node - store.start) // store.stride) < store.rows.size:
            indices = zip(sorted(store.rows.positions), row_key(store.rows, row), strict=True)
            labels = {p: label_of(store.domains[p], index) for p, index in indices}  # type: ignore[arg-type]
            return with_labels(Pattern(store.name, (EVERYTHING,) * len(store.domains)), labels)
    return None


def _statement(replay: Replay, pattern: Pattern, remark: str, machine: Machine | None = None) -> Explanation:
    value, regions = replay.value(pattern.predicate, machine), regions_of(pattern)
    whole = [EVERYTHING if axis.real else region for axis, region in zip(value.axes, regions, strict=True)]
    rows = value.within(whole)
    assert isinstance(rows, Mixture)
    text = "; ".join(repr(rows).splitlines()[:MOST_ROWS]) + remark
    details = {"pattern": pattern_text(replay.model, pattern), "rows": rows.to_json()["entries"][:MOST_ROWS]}
    if whole != regions:
        details["value"] = mass = value.read(regions)
        text = f"{details['pattern']} = {number(mass)}, since {text}"
    return Explanation("gaussian", text, details=details)


def _row_statement(replay: Replay, node: int, row: Pattern) -> Explanation:
    return _statement(replay, row, ", perceived" * bool(replay.quiescence.words[node + r.PERCEPT]))


def _normals_text(instances: GaussianInstances, equations: np.ndarray) -> str:
    texts, parents = [], len(instances.reals) - len(instances.children)
    for child, equation in enumerate(equations.reshape(len(instances.children), -1).tolist()):
        slopes = zip(instances.reals[: parents + child], equation[COEFFICIENTS:], strict=False)
        terms = [f"{number(-slope)}*{name}".removeprefix("1*") for name, slope in slopes if slope]
        mean = " + ".join(terms + [number(equation[TARGET])] * bool(equation[TARGET] or not terms)).replace("+ -", "- ")
        texts.append(f"{instances.children[child]} ~ normal({mean}, {number(equation[VARIANCE] ** 0.5)})")
    return ", ".join(texts)


def _instance(replay: Replay, factor: Factor, besides: int = 0) -> Explanation:
    instances, says = factor.instances, "carries values over"
    if instances.function and factor.block:
        size = instances.function.size // (instances.function.groups * instances.function.members)
        says = f"says {_normals_text(instances, replay.quiescence.reals[factor.block :][:size])}"
    elif instances.function:
        says = "mixes a normal for each value of its discrete parents"
    read = [node.pattern for node in instances.nodes if node.pattern and node.role == r.READS]
    reasons = [_statement(replay, pattern, ", which it reads") for pattern in read]
    rows = ((node, _row_at(replay, node)) for node in factor.nodes if node != besides)
    reasons += [_row_statement(replay, node, row) for node, row in rows if row]
    name = instances.rule.name
    return Explanation("message", f"{conditional_text(replay.model, name)} {says}", reasons, {"source": name})


def _instances(replay: Replay, factors: list[Factor], besides: int = 0) -> list[Explanation]:
    shown = [_instance(replay, factor, besides) for factor in factors[:MOST_INSTANCES]]
    return shown + more(len(factors) - len(shown), "instances")


def explain_gaussian(replay: Replay, pattern: Pattern) -> Explanation:
    """As conditions read it. The reasons are given for the first of its rows."""
    store, ranges = replay.program.stores[pattern.predicate], replay.ranges(pattern)
    assert isinstance(store, GaussianStore)
    if store.predicate.closed or not all(ranges):
        return _statement(replay, pattern, f", as stored in cycle {replay.cycle}" * store.predicate.closed)
    node = store.start + store.stride * sum(ranges[p][0].start * store.rows.stride(p) for p in store.rows.positions)
    reasons = _instances(replay, [factor for factor in _factors(replay) if node in factor.nodes], node)
    words, stored = replay.quiescence.words, store.predicate.twin_of
    if stored and not words[node + r.STATE]:
        reasons.append(_statement(replay, replace(pattern, predicate=stored), ", which it starts from"))
    remark = ", perceived" if words[node + r.PERCEPT] else "" if reasons else ", and nothing bears on it"
    return replace(_statement(replay, pattern, remark), reasons=reasons)


def explain_stored(replay: Replay, pattern: Pattern) -> Explanation:
    """A closed Gaussian, after the decision."""
    if (twin := f"{pattern.predicate}*Next") not in replay.model.predicates:
        return explain_gaussian(replay, pattern)
    reason = explain_gaussian(replay, replace(pattern, predicate=twin))
    return replace(_statement(replay, pattern, f", stored by cycle {replay.cycle}", replay.after), reasons=[reason])


def explain_switches(replay: Replay, joint: str, row: int) -> list[Explanation]:
    """The instances whose fit to the reals was perceived on a hidden row."""
    name = joint.rpartition("*")[0]
    return _instances(replay, [f for f in _factors(replay) if f.instances.rule.name == name and f.joint_row == row])


def explain_instances(replay: Replay, name: str) -> Explanation:
    factors = [factor for factor in _factors(replay) if factor.instances.rule.name == name]
    text = f"{conditional_text(replay.model, name)} " + (
        f"matched {len(factors):,} time(s)" if factors else "did not match"
    )
    return Explanation("match", text, _instances(replay, factors), {"conditional": name})


def explain_learning(replay: Replay, name: str) -> Explanation:
    """Which rows of a normal function the last cycle taught, and from what to what."""
    use = replay.model.conditionals[name].use
    assert use
    function, title = replay.program.space.normals[use.function], f"Function {name}"
    if not (function.learner and replay.learning):
        return Explanation("function", f"{title} did not change, since learning is off", details={"function": name})
    networks = replay.program.planner.gaussians.networks.values()
    instances = next(each for network in networks for each in network.instances if each.rule.name == name)
    before, after = (state_of(machine, function) for machine in (replay.before, replay.after))
    totals = [each["statistics"][:, :-1, [learning.OBSERVED, learning.INFERRED]].sum(2) for each in (before, after)]
    counts = totals[1] - totals[0]
    reasons, taught = [], np.argsort(-counts.ravel(), kind="stable")[: np.count_nonzero(counts)]
    for row in taught[:MOST_INSTANCES]:
        index = np.unravel_index(row, function.shape[:-2])
        pairs = sorted(zip(function.normals.discrete, index, strict=True))
        labels = " ".join(str(label_of(function.function.table.domains[p], int(k))) for p, k in pairs)  # type: ignore[arg-type]
        old, new = (_normals_text(instances, state["equations"][index]) for state in (before, after))
        text = f"<{labels}> " * bool(labels) + f"went from {old} to {new}, by {number(counts.item(row))} example(s)"
        reasons.append(Explanation("lesson", text))
    text = (
        f"{title} learned in cycle {replay.cycle}" if reasons else f"{title} was taught nothing in cycle {replay.cycle}"
    )
    return Explanation("function", text, reasons + more(len(taught) - len(reasons), "rows"), {"function": name})
