"""--trace: what each cycle decided and learned, and the conditionals behind it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from sigma.agent import Agent
from sigma.cli.display import number
from sigma.errors import LimitError
from sigma.graph.operators import SELECTED
from sigma.language.gaussian.lowering import OTHER_ACTIONS
from sigma.language.model import Model, is_operator
from sigma.piecewise import Piecewise
from sigma.piecewise.display import label_text
from sigma.piecewise.export import labelled_rows
from sigma.piecewise.mixtures import Mixture
from sigma.piecewise.summaries import labels_at
from sigma.text import some
from sigma.vm.reflection.records import IMAGINED, SEARCHED_OUT

if TYPE_CHECKING:
    from sigma.explain.replay import Replay

_MOST_CHANGES, _MOST_CAUSES, _MOST_INDENTS = 8, 4, 12
_MOST_COMPARED = 2**20  # cells of a function, as arrays

Labels = tuple[Any, ...]
Entries = dict[Labels, float]
Cause = Callable[[Piecewise, Labels, bool], str]


class Tracer:
    """A `watch` callback that compares each cycle's closed predicates and functions with the last one's.

    If the agent `is_alone`, nothing comes from outside, so what changes a predicate with one writer needs no search.
    """

    def __init__(
        self, agent: Agent, emit: Callable[[str], object], with_messages: bool, is_alone: bool = False
    ) -> None:
        self.emit, self.with_messages = emit, with_messages
        self.closed = {name: agent[name] for name, p in agent.model.predicates.items() if p.closed and not p.read_only}
        self.chunks = len(agent._core.mind.learned) if agent._core.mind else 0
        self.learned = {name: agent.function(name) for name, f in agent.model.functions.items() if f.learning}
        self.sole_writers = _sole_writers(agent.model) if is_alone else {}

    def __call__(self, agent: Agent) -> None:
        lines = [f"message  {line}" for line in (_messages(agent) if self.with_messages else ())]
        before, self.closed, depth = self.closed, {name: agent[name] for name in self.closed}, 0
        if agent._core.mind:
            depth, more = self._reflection(agent, before)
            lines += more
        else:
            lines += _changes(before, self.closed, _Causes(agent, self.sole_writers))
        for name, old in self.learned.items() if agent.learning else ():
            self.learned[name] = agent.function(name)
            lines += [f"learned  {line}" for line in _lessons(old, self.learned[name])]
        indent = "    " * min(depth, _MOST_INDENTS)
        title = f"{indent}Cycle {agent.cycle}" + f", at depth {depth}" * bool(depth)
        self.emit(f"\n{indent}  ".join([title, *(lines or ["nothing changed"])]))

    def _reflection(self, agent: Agent, before: Mapping[str, Piecewise]) -> tuple[int, list[str]]:
        """A cycle that leaves its state is run again, to tell what it decided from what the move then changed."""
        from sigma.explain.reflection import Event

        event, causes = Event(agent._core), _Causes(agent, {})
        if not event:
            return event.depth, _changes(before, self.closed, causes)
        replay, (word, text) = causes.replay, event.described()
        names = [name for name in before if name != SELECTED]
        start, end = ({name: replay.value(name, at) for name in names} for at in (replay.quiescence, replay.after))
        operator = replay.value(SELECTED) if event.code in (IMAGINED, SEARCHED_OUT) else None
        lines = [f"imagined {_pattern(operator, key)}" for key in _entries(operator)] if operator is not None else []
        lines += [*_changes(start, end, causes), *[f"{word:<8} {text}"] * (event.code != IMAGINED)]
        cause = f"by {event.chunk.name}" if event.chunk else "by the substate" if word == "result" else f"by the {word}"
        if event.chunk:
            lines += _changes({name: end[name] for name in names if "*" not in name}, self.closed, lambda *_: cause)
        if event.code != IMAGINED and agent.depth <= event.depth:
            selected = self.closed[SELECTED]
            lines += [f"decided  {_pattern(selected, key)}  {cause}" for key in _entries(selected)]
        new, self.chunks = event.mind.learned[self.chunks :], len(event.mind.learned)
        return event.depth, lines + [f"learned  {some([each.chunk.name for each in new], _MOST_CHANGES)}"] * bool(new)


class _Causes:
    """Says what changed an entry in the last cycle, which is run again only if anything did change."""

    def __init__(self, agent: Agent, evident: Mapping[str, str]) -> None:
        self.agent, self.evident = agent, evident

    @cached_property
    def replay(self) -> Replay:
        from sigma.explain.replay import Replay

        assert self.agent._last
        return Replay(self.agent._last, self.agent._core.vocabulary)

    def __call__(self, value: Piecewise, labels: Labels, rose: bool) -> str:
        from sigma.explain.causes import behind_change

        if self.evident.get(value.name):
            return f"by {self.evident[value.name]}"
        exact = {p: label for p, label in zip(value.shown, labels, strict=False) if not value.axes[p].real}
        try:
            names = behind_change(self.replay, value.name, exact, rose)
        except LimitError:  # a run must not fail for being traced
            return "by what is too large to find"
        return "from outside" if names is None else f"by {some(names, _MOST_CAUSES)}" * bool(names)


def _sole_writers(model: Model) -> dict[str, str]:
    """Evidence on a twin counts as a writer. An operator is left out, since it also goes when nothing proposes it."""
    writers = defaultdict(set, {p.predicate.removesuffix("*Next"): {""} for p in model.evidence if "*" in p.predicate})
    for conditional in model.conditionals.values():
        for pattern in (*conditional.condacts, *conditional.actions):
            writers[pattern.predicate.removesuffix("*Next")].add(conditional.name.removesuffix(OTHER_ACTIONS))
    return {name: own.pop() for name, own in writers.items() if len(own) == 1 and not is_operator(name)}


def _changes(before: Mapping[str, Piecewise], after: Mapping[str, Piecewise], cause_of: Cause) -> list[str]:
    """A line for each predicate and each cause."""
    lines = []
    for name in before:
        changes, groups = _decisions(before[name], after[name]), defaultdict(list)
        for text, labels, rose in changes[:_MOST_CHANGES]:
            groups[cause_of(after[name], labels, rose)].append(text)
        lines += [f"decided  {', '.join(texts)}  {cause}".rstrip() for cause, texts in groups.items()]
        if len(changes) > _MOST_CHANGES:
            lines.append(f"decided  and {len(changes) - _MOST_CHANGES:,} more of {name}")
    return lines


def _pattern(value: Piecewise, labels: Labels) -> str:
    if value.kind == "function":
        return f"{value.name}<{' '.join(map(label_text, labels))}>"
    names = (value.axes[position].name for position in value.shown)
    return f"{value.name}({' '.join(f'{n}:{label_text(label)}' for n, label in zip(names, labels, strict=True))})"


def _entries(value: Piecewise) -> Entries:
    return {labels: weight for labels, weight in labelled_rows(value) if weight}


def _has_density(value: Piecewise) -> bool:
    return sum(axis.real for axis in value.axes) == sum(axis.unique and axis.real for axis in value.axes) == 1


def _decisions(before: Piecewise, after: Piecewise) -> list[tuple[str, Labels, bool]]:
    """Each change with its labels, and whether it is a rise. What is gone is negated, as in the language."""
    if isinstance(after, Mixture):
        return [(some(repr(after).splitlines(), _MOST_CHANGES), (), True)] if after != before else []
    old, new = _entries(before), _entries(after)
    changed = [key for key in new if not math.isclose(new[key], old.get(key, 0), abs_tol=1e-9 * (key in old))]
    if changed and len(new) > _MOST_CHANGES and _has_density(after) and len(after.shown) == 1:
        return [(f"mean {after.name}() = {number(after.mean())}", (), True)]
    changed.sort(key=lambda key: -abs(new[key]))
    plain = after.kind != "signal"
    texts = {key: _pattern(after, key) + f" = {number(new[key])}" * (not plain or new[key] != 1) for key in changed}
    if not texts or not any(axis.unique for axis in after.axes):
        texts |= {key: ("-{}" if plain else "{} = 0").format(_pattern(after, key)) for key in old if key not in new}
    return [(text, key, new.get(key, 0) > old.get(key, 0)) for key, text in texts.items()]


def _lessons(before: Piecewise, after: Piecewise) -> Iterator[str]:
    """The entry that moved most. A density's pieces move too, so its rows are compared by their means."""
    if _has_density(after) and sum(axis.unique for axis in after.axes) == 1:
        old, new, prefix = _means(before), _means(after), "mean "
    elif _are_small_tables(before, after):
        (old, new), prefix = _differing(before, after), ""
    else:
        old, new, prefix = _entries(before), _entries(after), ""
    moves = {key: move for key in {**new, **old} if abs(move := new.get(key, 0) - old.get(key, 0)) > 1e-12}
    if moves:
        key = max(moves, key=lambda key: (round(abs(moves[key]), 12), moves[key]))
        others = f" (and {len(moves) - 1:,} more)" * (len(moves) > 1)
        yield f"{prefix}{_pattern(after, key)} {number(old.get(key, 0))} -> {number(new.get(key, 0))}{others}"
    elif prefix and before != after:
        yield f"{after.name} changed in shape, though not in its means"


def _are_small_tables(before: Piecewise, after: Piecewise) -> bool:
    is_table = not isinstance(after, Mixture) and not any(axis.real for axis in after.axes)
    return is_table and before.axes == after.axes and math.prod(axis.size for axis in after.axes) <= _MOST_COMPARED


def _differing(before: Piecewise, after: Piecewise) -> tuple[Entries, Entries]:
    """Only the entries that differ are given their labels."""
    old, new = before.to_numpy(), after.to_numpy()
    differs = old != new
    columns = (
        labels_at(after.axes[p], indices) for p, indices in zip(after.shown, np.argwhere(differs).T, strict=True)
    )
    keys = list(zip(*columns, strict=True)) if after.shown else [()] * int(differs)
    return dict(zip(keys, old[differs].tolist(), strict=True)), dict(zip(keys, new[differs].tolist(), strict=True))


def _means(function: Piecewise) -> Entries:
    keys = product(*(["*"] if axis.unique else axis.labels for axis in function.axes))
    means = np.broadcast_to(function.mean(), [axis.size for axis in function.axes if not axis.unique])
    return dict(zip(keys, means.ravel().tolist(), strict=True))


def _messages(agent: Agent) -> Iterator[str]:
    from sigma.explain import messages
    from sigma.explain.wording import binding_text

    for message in messages(agent):
        yield f"{message.source}{binding_text(message.instance)} -> {message.target}  {_weights(message.value)}"


def _weights(message: Piecewise) -> str:
    entries = _entries(message)
    if len(entries) > _MOST_CHANGES and _has_density(message) and len(message.shown) == 1:
        return f"mean {number(message.mean())}"
    keys = sorted(entries, key=lambda key: -entries[key]) if len(entries) > _MOST_CHANGES else entries
    return some([f"{' '.join(map(label_text, key))}: {number(entries[key])}" for key in keys], _MOST_CHANGES)
