"""The order in which open predicates are solved, and the loops among them that have no meaning.

Graphs are plain dictionaries here, since checking a model must not wait for NetworkX to be imported.
"""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Iterable, Mapping
from itertools import cycle, pairwise

from msgspec import Struct

from sigma.language.checking.predicates import previewed, takes_targets
from sigma.language.checking.scope import Scope
from sigma.language.model import Conditional, Pattern, Predicate, Stratum, is_operator
from sigma.language.parsing import syntax

Graph = Mapping[str, Iterable[str]]


class _Link(Struct, frozen=True):
    """A one-way link. `objection` says why no loop may pass along it, if none may, and `at` where that is written."""

    source: str
    target: str
    conditional: str
    objection: str
    at: int


def check_strata(
    nodes: Mapping[str, syntax.Conditional], conditionals: Mapping[str, Conditional], scope: Scope
) -> tuple[Stratum, ...]:
    # A conditional that is at fault has no patterns.
    conditionals = {name: c for name, c in conditionals.items() if c.condacts or c.actions}
    links = [link for name, conditional in conditionals.items() for link in _links(nodes[name], conditional, scope)]
    graph = _condact_graph(scope.predicates, conditionals.values())
    _warn_of_stale_proposals(nodes, conditionals, links, graph, scope)
    graph = {name: targets for name, targets in graph.items() if not scope.predicates[name].closed}
    links = [link for link in links if link.source in graph]
    for link in links:
        graph[link.source].append(link.target)
    leaders = _components(graph)
    looping = [link for link in links if leaders[link.source] == leaders[link.target]]
    objections = {leaders[link.source]: link for link in reversed(looping) if link.objection}
    for link in objections.values():
        loop = [link.source, *_path(graph, link.target, link.source)]
        steps = set(pairwise(loop))
        # An author can mend only a conditional that is written, and not one that an option expands into.
        on_loop = (each for each in (link, *looping) if (each.source, each.target) in steps)
        blamed = next((each for each in on_loop if not scope.report.is_implied(each.at)), link)
        message = f"{blamed.conditional} closes the loop {' -> '.join(loop)}, in which {link.objection}"
        fix = "only plain facts can loop within a cycle; give each stage a predicate of its own, "
        fix += "link distributions by condacts, or make one closed, so that it is read a cycle after it is written"
        scope.report.error(blamed.at, message, fix)
    return _ordered(graph, leaders, {leaders[link.source] for link in looping})


def _condact_graph(names: Iterable[str], conditionals: Iterable[Conditional]) -> dict[str, list[str]]:
    graph: dict[str, list[str]] = {name: [] for name in names}
    for conditional in conditionals:
        for condact in conditional.condacts[1:]:
            graph[condact.predicate].append(conditional.condacts[0].predicate)
            graph[conditional.condacts[0].predicate].append(condact.predicate)
    return graph


def linked_strata(predicates: Mapping[str, Predicate], conditionals: Iterable[Conditional]) -> tuple[Stratum, ...]:
    """Those of a model whose conditionals have only condacts."""
    graph = _condact_graph((name for name, predicate in predicates.items() if not predicate.closed), conditionals)
    return _ordered(graph, _components(graph), set())


def _links(node: syntax.Conditional, conditional: Conditional, scope: Scope) -> Iterable[_Link]:
    """Condacts are linked both ways, so the first stands for them all."""
    conditions = list(zip(node.conditions, conditional.conditions, strict=True))
    condact = list(zip(node.condacts[:1], conditional.condacts[:1], strict=True))
    links = [(source, target) for source in conditions for target in condact]
    for written, action in zip(cycle(node.actions), conditional.actions, strict=False):  # results and uses add more
        solved = previewed(action, scope.predicates)
        predicate = scope.predicates[solved.predicate]
        if not predicate.closed and not (conditional.backup and takes_targets(predicate)):
            links += [(source, (written, solved)) for source in conditions + condact]
    for (read_at, read), (written_at, wrote) in links:
        reading, writing = _objection(read, scope), _objection(wrote, scope)
        at = read_at.at if reading else written_at.at
        yield _Link(read.predicate, wrote.predicate, conditional.name, reading or writing, at)


def _objection(pattern: Pattern, scope: Scope) -> str:
    if (kind := scope.predicates[pattern.predicate].kind) != "fact":
        return f"{pattern.predicate} is a {kind}"
    if pattern.negated:
        return f"{pattern.predicate} is negated"
    return f"the value of {pattern.predicate} is named" if pattern.named else ""


def _components(graph: Graph) -> dict[str, str]:
    """For each node, a leader that it shares with all the nodes on a loop with it (Kosaraju's algorithm)."""
    finished, seen = [], set()
    stack = [("", iter(graph))]
    while stack:
        target = next((name for name in stack[-1][1] if name not in seen), None)
        if target is None:
            finished.append(stack.pop()[0])
        else:
            seen.add(target)
            stack.append((target, iter(graph[target])))
    sources = _reversed(graph)
    leaders: dict[str, str] = {}
    for leader in reversed(finished[:-1]):
        waiting = [leader]
        while waiting:
            if (name := waiting.pop()) not in leaders:
                leaders[name] = leader
                waiting += sources[name]
    return leaders


def _reversed(graph: Graph) -> dict[str, list[str]]:
    sources: dict[str, list[str]] = {name: [] for name in graph}
    for name, targets in graph.items():
        for target in targets:
            sources[target].append(name)
    return sources


def reach(graph: Graph, starts: Iterable[str]) -> dict[str, str | None]:
    """Every node that can be reached, with the one before it on a shortest path."""
    before: dict[str, str | None] = dict.fromkeys(starts)
    waiting = deque(before)
    while waiting:
        name = waiting.popleft()
        for target in graph.get(name, ()):
            if target not in before:
                before[target] = name
                waiting.append(target)
    return before


def _path(graph: Graph, start: str, end: str) -> list[str]:
    before, path = reach(graph, [start]), [end]
    while (name := before[path[-1]]) is not None:
        path.append(name)
    return path[::-1]


def _ordered(graph: Graph, leaders: Mapping[str, str], recursive: set[str]) -> tuple[Stratum, ...]:
    """Of the strata whose inputs are all solved, the one whose names sort first comes next."""
    members: dict[str, list[str]] = {}
    for name in sorted(graph):
        members.setdefault(leaders[name], []).append(name)
    after = {
        leader: {leaders[target] for name in names for target in graph[name]} - {leader}
        for leader, names in members.items()
    }
    unsolved = {leader: len(sources) for leader, sources in _reversed(after).items()}
    ready = sorted(members[leader][0] for leader, count in unsolved.items() if not count)
    strata = []
    while ready:
        leader = leaders[heapq.heappop(ready)]
        strata.append(Stratum(tuple(members[leader]), leader in recursive))
        for other in after[leader]:
            unsolved[other] -= 1
            if not unsolved[other]:
                heapq.heappush(ready, members[other][0])
    return tuple(strata)


def _warn_of_stale_proposals(
    nodes: Mapping[str, syntax.Conditional],
    conditionals: Mapping[str, Conditional],
    links: list[_Link],
    condacts: Graph,
    scope: Scope,
) -> None:
    """A proposal that reads P, directly or through open predicates, chooses for the state before `P*Next`."""
    selected = {name for name in scope.predicates if is_operator(name.removesuffix("*Next"))}
    proposals = [c for c in conditionals.values() if any(a.predicate in selected and not a.negated for a in c.actions)]
    feeds = _with_links(condacts, links)
    for twin in scope.predicates.values() if proposals else ():
        if (stored := twin.twin_of) is None or stored in selected or twin.preview:
            continue
        # What is linked to the twin by condacts is solved with it, and so is about the new state too.
        current = reach(condacts, [twin.name])
        # To read P beside the new state is to compare the two, as a test for surprise must.
        fresh = reach(feeds, current)
        comparing = {(c.name, stored) for c in conditionals.values() if any(p.predicate in fresh for p in c.conditions)}
        carrying = (k for k in links if k.target not in current and (k.conditional, k.source) not in comparing)
        stale = reach(_with_links(condacts, carrying), [stored])
        for proposal in proposals:
            for node in nodes[proposal.name].conditions:
                if (name := node.predicate.text) in stale and (proposal.name, name) not in comparing:
                    message = f"{proposal.name} proposes from {stored}, so it chooses for the state just left"
                    scope.report.warn(node.at, message, _how_to_read_twin(stored, name, feeds))


def _with_links(condacts: Graph, links: Iterable[_Link]) -> Graph:
    feeds = {name: list(targets) for name, targets in condacts.items()}
    for link in links:
        feeds[link.source].append(link.target)
    return feeds


def _how_to_read_twin(stored: str, read: str, feeds: Graph) -> str:
    twin = f"{stored}*Next"
    if read == stored:
        return f"read {twin} instead"
    if twin in reach(feeds, [read]):  # working it out from the twin would close a loop
        return f"work out a second predicate like {read} from {twin}, and read that instead"
    return f"work out {read} from {twin} instead"
