"""The percepts of a call as they were given: text, patterns or Python values."""

from __future__ import annotations

import copy
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, TypeVar

from sigma.errors import DataError
from sigma.language import parse_percepts
from sigma.language.model import Model, Pattern
from sigma.runtime.core import Core
from sigma.runtime.percepts.reading import Call, predicate_of
from sigma.text import split_name

Percepts = str | Mapping[str, Any] | Sequence[Pattern] | None
# Open percepts that wait for the next cycle, in order, by what they say.
Pending = dict[Hashable, Call]
T = TypeVar("T")

# A model remembers what so many texts mean, if they are no longer than the second.
MOST_TEXTS, LONGEST_TEXT = 1024, 1024


def parsed(parse: Callable[[str, Model], T], text: str, model: Model) -> T:
    """`parse(text, model)`, which takes as long as fifty steps, and is mostly asked the same again."""
    known: dict[Hashable, T] = vars(model).setdefault("_parsed", {})
    if (meaning := known.get((parse, text))) is None:
        meaning = parse(text, model)
        if len(known) >= MOST_TEXTS:
            known.clear()
        if len(text) <= LONGEST_TEXT:
            known[parse, text] = meaning
    return meaning


def calls_of(percepts: Percepts, named: Mapping[str, Any], model: Model) -> list[Call]:
    patterns: Sequence[Pattern] = ()
    if isinstance(percepts, str):
        patterns = parsed(parse_percepts, percepts, model)
    elif hasattr(percepts, "keys"):
        named = {**percepts, **named}  # type: ignore[dict-item]
    elif isinstance(percepts, list | tuple) and all(isinstance(percept, Pattern) for percept in percepts):
        patterns = tuple(percepts)
    elif percepts is not None:
        raise DataError(f"percepts are text, a mapping or keywords, not {type(percepts).__name__}")
    return [call for call in (patterns, named) if call]


def divided(calls: Sequence[Call], core: Core) -> tuple[list[Call], Pending]:
    """The percepts on closed predicates, and those on open ones, which are checked and copied for later."""
    closed, later = parts_of(calls, core, closed=True), parts_of(calls, core, closed=False)
    return closed, {_gist(call, core): copy.deepcopy(call) if isinstance(call, dict) else call for call in later}


def predicates_in(calls: Sequence[Call], model: Model) -> set[str]:
    names = set[str]()
    for call in calls:
        if isinstance(call, Mapping):
            names.update(split_name(str(key), model.predicates)[0] for key in call)
        else:
            names.update(pattern.predicate for pattern in call)
    return names


def parts_of(calls: Sequence[Call], core: Core, closed: bool) -> list[Call]:
    return [part for call in calls if (part := _part(call, core, closed))]


def _part(call: Call, core: Core, closed: bool) -> Call:
    if isinstance(call, Mapping):
        return {key: value for key, value in call.items() if core.encoders[key].store.predicate.closed == closed}
    return tuple(pattern for pattern in call if predicate_of(pattern, core.model).closed == closed)


def _gist(call: Call, core: Core) -> Hashable:
    """Check a call, and give what is equal only for calls that say the same."""
    try:
        items = core.items([call])
        fresh = [tuple(lexicon.fresh) for lexicon in core.vocabulary.values()]
    finally:
        core.vocabulary.forget_fresh()
    return call if isinstance(call, tuple) else (*fresh, *((name, *its) for name, its in items.items()))


def postpone(pending: Pending, later: Pending) -> None:
    """Of equal calls only two matter: the first brings in any symbols, and the last overrides what came between."""
    for gist, call in later.items():
        key = (gist, "again") if gist in pending else gist
        pending.pop(key, None)
        pending[key] = call
