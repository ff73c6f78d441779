"""From the trace of a substate, or of a search, to its result and all that the result depended on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from sigma.graph import relevance
from sigma.graph.operators import SELECTED
from sigma.language.checking.reflection import CHOICE, RESULT
from sigma.language.model import Entry
from sigma.runtime.reflection.dependencies import Dependencies
from sigma.runtime.reflection.rules import Query, Rules
from sigma.runtime.reflection.traces import Contents, Moment, Terms, covers
from sigma.vm.reflection.records import ANY


class Lesson(Struct, frozen=True):
    """What a substate depended on, in its own symbols. Its `actions` are None if no chunk can stand for it."""

    queries: frozenset[Query]
    parameters: frozenset[str]
    actions: Sequence[Entry] | None
    conditionals: Sequence[str] = ()


class Teacher:
    def __init__(self, rules: Rules) -> None:
        self.rules, self.contents, predicates = rules, Contents(rules.reflector), rules.predicates
        stored = [n for n, p in predicates.items() if p.closed and n in rules.written and not relevance.is_implied(p)]
        self._results = [name for name in stored if predicates[name].above_of]
        self._shared = [name for name in stored if predicates[name].shared]
        self._local = [name for name in stored if name not in (SELECTED, *self._results, *self._shared)]
        self._watched = [name for name in self._local if rules.reflector.space.stores[name].uses.watched]
        self._search: Lesson | None = None

    def of_substate(
        self, moments: Sequence[Moment], values: Mapping[str, float], nested: Callable[[int, list[int]], Lesson | None]
    ) -> Lesson:
        """The last moment has the results, and the one before it is the cycle that gave them."""
        found, last = Dependencies(self.rules, self.contents, moments, values), len(moments) - 2
        found.need(0, self.rules.impasse)
        for time, moment in enumerate(moments[:-1]):
            found.need_writers(time, RESULT)
            found.require(not any(found.matches(time, w) for name in self._shared for w in self.rules.deciders(name)))
            if time < last:
                self._need_decision(found, time, moment.at_rest and bool(moment.nested))
            for item in moment.nested:
                self._need_substate(found, time, nested(*item))
        actions = [entry for name in self._results for entry in self._actions(found, name)]
        for time in reversed(range(last)):
            self._need_to_go_on(found, time)
        found.follow()
        kept = actions if found.sound else None
        return Lesson(frozenset(found.queries), frozenset(found.parameters), kept, found.conditionals())

    def _need_decision(self, found: Dependencies, time: int, every_change: bool) -> None:
        """Which operator came next, and so also whether the proposals went stale, or an impasse arose."""
        if not found.moments[time].stale:
            found.need_writers(time, SELECTED)
        for name in self._local if every_change else self._watched:
            for writer in self.rules.deciders(name):
                for match in found.matches(time, writer) if every_change or writer.applies_operator else ():
                    found.need(time + 1, name, writer.action.place(match.binding) if writer.action else None)

    def _need_to_go_on(self, found: Dependencies, time: int) -> None:
        """Why a cycle met no impasse, or else why its impasse was not the substate's own, with its first memory."""
        moment = found.moments[time]
        if not moment.nested:
            found.require(not moment.at_rest or self._need_a_change(found, time, time + 1))
        elif not (moment.at_rest and self._need_a_change(found, 0, time)):
            found.need(0, CHOICE)
            found.need(0, self.rules.tied)
            # A tie can arise in a cycle that changes memory, and the trace does not have what that left.
            for earlier in range(0 if moment.at_rest else time + 1):
                self._need_decision(found, earlier, True)

    def _need_a_change(self, found: Dependencies, before: int, after: int) -> bool:
        """One is enough, so it is best one that is needed already. Fails if there is none."""
        found.follow()
        changes, moments = [], (found.moments[before], found.moments[after])
        for name in self._local:
            if moments[0].words.get(name) != moments[1].words.get(name):
                old, new = (set(self.contents.of(moment, name).tuples) for moment in moments)
                changes += [(name, terms) for terms, _ in sorted(old ^ new)]
        if changes and not any(found.has_needed(after, *change) for change in changes):
            found.need(after, *changes[0])
        return bool(changes)

    def _need_substate(self, found: Dependencies, time: int, lesson: Lesson | None) -> None:
        """It began with the memory that the decision left, and with the open predicates of the cycle."""
        found.require(lesson and lesson.actions is not None)
        for name, terms in lesson.queries if lesson else ():
            if name not in (self.rules.impasse, self.rules.tied, CHOICE):
                source = self.rules.predicates[self.rules.predicates[name].above_of or name]
                found.need(time + source.closed, source.name, terms)
        found.parameters.update(lesson.parameters if lesson else ())

    def _actions(self, found: Dependencies, name: str) -> Iterator[Entry]:
        """Each place that was written is cleared and set. Its old content matters unless that was surely replaced."""
        time, after = len(found.moments) - 2, found.moments[-1]
        found.need_writers(time, name)
        if name == CHOICE:
            if any(w.action and w.action.negated and found.matches(time, w) for w in self.rules.writers(name)):
                found.need(0, self.rules.tied)
            yield from self._choices(after)
            return
        places = self._places(found, time, name)
        for place, writes in places.items():
            overlaps = any(self.rules.unique[name]) and any(other != place and covers(other, place) for other in places)
            if None in writes or len(writes) > 1 or overlaps:
                found.need(0, name, place)
        kept = dict(entry for place in places for entry in self.contents.of(after, name).within(place))
        implied = {self.rules.row_of(name, terms) for terms in kept}
        yield from (Entry(name, place, 0.0) for place in sorted(places) if place not in implied)
        yield from (Entry(name, terms, value) for terms, value in sorted(kept.items()))

    def _places(self, found: Dependencies, time: int, name: str) -> dict[Terms, set[Terms | None]]:
        """The rows that a cycle may have written, each with the tuples that surely replaced it, and None for others."""
        places, kind = defaultdict[Terms, set[Terms | None]](set), self.rules.predicates[name].kind
        for writer in self.rules.writers(name):
            action = writer.action
            assert action
            for match in found.matches(time, writer):
                terms = action.place(match.binding)
                exact = action.is_located(terms) and not action.has_ranges
                if kind == "distribution":
                    exact = not action.negated and ANY not in terms
                replaces = match.certain and exact and (action.pattern.expression is None or kind != "fact")
                places[self.rules.row_of(name, terms)].add(terms if replaces else None)
        return places

    def _choices(self, moment: Moment) -> list[Entry]:
        return [Entry(CHOICE, self.rules.reflector.parts[CHOICE].indices(column), 1.0) for column in moment.choices]

    def of_search(self, moment: Moment, values: Mapping[str, float]) -> Lesson:
        """A search goes through too many states to follow each, so it depends on all that its conditionals can read."""
        rules = self.rules
        if self._search is None:
            found = Dependencies(rules, self.contents, (), values)
            found.need_writers(0, SELECTED)
            for name in (*relevance.outcomes(rules.graph), *self._watched, rules.impasse, rules.tied):
                found.need(0, name)
            found.follow()
            sources = (rules.predicates[name].above_of for name, _ in found.queries)
            found.require(all(rules.predicates[name].closed for name in sources if name))
            self._search = Lesson(frozenset(found.queries), frozenset(found.parameters), () if found.sound else None)
        return self._search if self._search.actions is None else replace(self._search, actions=self._choices(moment))
