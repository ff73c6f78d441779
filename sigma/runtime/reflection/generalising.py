"""From a lesson to a chunk: its conditions are what the queries found, with variables for unnamed symbols."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from msgspec.structs import replace

from sigma.graph.rules import is_single
from sigma.language.checking.reflection import CHOICE
from sigma.language.model import Chunk, Entry, Model
from sigma.runtime.reflection.lessons import Lesson
from sigma.runtime.reflection.rules import Query, Rules
from sigma.runtime.reflection.traces import Contents, Moment, Terms, covers
from sigma.vm.reflection.records import ANY, FIRST_VARIABLE

# A result that depends on more than this is not kept.
MOST_CONDITIONS = 2000

# The name of a type, and an index.
Symbol = tuple[str, int]


def generalised(lesson: Lesson, start: Moment, contents: Contents, rules: Rules, model: Model) -> Chunk | None:
    """None if it would be too long, or if a result has a symbol that no condition could find."""
    queries = {_at_start(rules, *query) for query in lesson.queries}
    tuples = {
        (name, terms): value for name, sought in queries for terms, value in contents.of(start, name).within(sought)
    }
    if len(tuples) + len(queries) > MOST_CONDITIONS:
        return None
    symbols = dict.fromkeys(_unnamed(rules, sorted(tuples, key=lambda key: (rules.rank(key[0]), key))))
    if unfound := dict.fromkeys(set(_unnamed(rules, queries)) - symbols.keys(), ANY):
        wider = frozenset((name, _renamed(rules, name, terms, unfound)) for name, terms in queries)
        return generalised(replace(lesson, queries=wider), start, contents, rules, model)
    actions = lesson.actions or ()
    if not symbols.keys() >= set(_unnamed(rules, (entry[:2] for entry in actions))):
        return None
    conditions = [Entry(*key, value) for key, value in tuples.items()]
    conditions += [Entry(*query, 0.0) for query in _absences(rules, queries, tuples)]
    conditions.sort(key=lambda entry: (rules.rank(entry.predicate), entry.predicate, not entry.value, entry.terms))
    variables = {symbol: FIRST_VARIABLE - number for number, symbol in enumerate(symbols)}
    used = (pair for pair in model.parameters.items() if pair[0] in lesson.parameters or pair[0] not in model.live)

    def general(entries: Iterable[Entry]) -> tuple[Entry, ...]:
        return tuple(Entry(name, _renamed(rules, name, terms, variables), value) for name, terms, value in entries)

    return Chunk("", general(conditions), general(actions), tuple(used))


def _at_start(rules: Rules, name: str, terms: Terms) -> Query:
    """A substate starts with what is stored above it."""
    predicate = rules.predicates[name]
    copied = predicate.above_of and name != CHOICE and rules.predicates[predicate.above_of].closed
    terms = tuple([0 if is_single(a.domain) else term for a, term in zip(predicate.arguments, terms, strict=True)])
    return str(predicate.above_of) if copied else name, terms


def _absences(rules: Rules, queries: set[Query], tuples: Collection[Query]) -> Iterator[Query]:
    """The queries that say more than the tuples do, and than wider ones."""
    wide: dict[str, list[Terms]] = defaultdict(list)
    for name, terms in queries:
        wide[name] += [terms] * (ANY in terms)
    for name, terms in queries - {rules.implied_query(*key) for key in tuples}:
        if not any(other != terms and covers(other, terms) for other in wide[name]):
            yield name, terms


def _unnamed(rules: Rules, patterns: Iterable[Query]) -> Iterator[Symbol]:
    for name, terms in patterns:
        for argument, index in zip(rules.predicates[name].arguments, terms, strict=True):
            named = rules.reflector.named.get(argument.domain.name)
            if named is not None and index > ANY and index not in named:
                yield argument.domain.name, index


def _renamed(rules: Rules, name: str, terms: Terms, symbols: Mapping[Symbol, int]) -> Terms:
    pairs = zip(rules.predicates[name].arguments, terms, strict=True)
    return tuple([symbols.get((argument.domain.name, index), index) for argument, index in pairs]) if symbols else terms
