"""Which of the percepts that are given together holds where they overlap."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sigma.language.model import Predicate
from sigma.piecewise import Reals, Region
from sigma.runtime.percepts.reading import Item, Place


def in_order(predicate: Predicate, percepts: Sequence[list[Item]]) -> list[Item]:
    """The items of each percept. A stored one that negations would undo wholly comes last, which clears and sets."""
    items = [item for percept in percepts for item in percept]
    if not (predicate.closed and any(percept[0].negated for percept in percepts if percept)):
        return items
    last = {item.place: item for item in items}
    has_reals = any(isinstance(argument.domain, Reals) for argument in predicate.arguments)

    def is_undone(item: Item) -> bool:
        covering = (other for other in reversed(items) if all(map(_lies_within, item.place, other.place)))
        return not item.negated and (next(covering) if has_reals else last[item.place]).negated

    return items + [item for percept in percepts if all(map(is_undone, percept)) for item in percept]


def _lies_within(inner: Any, outer: Any) -> bool:
    if inner == outer or not isinstance(inner, Region):
        return bool(inner == outer)
    points = all(x in outer.labels or any(low <= x < high for low, high in outer.spans) for x in inner.labels)
    spans = all(any(low <= start and end <= high for low, high in outer.spans) for start, end in inner.spans)
    return bool(outer.everything or (points and spans and not inner.everything))


def without_overlaps(predicate: Predicate, items: Sequence[Item]) -> list[Item]:
    """One item for each cell. The later wins, but a negation in part only lessens the percept before it."""
    given: dict[Place, Item] = {}
    denied: dict[Place, Item] = {}
    for item in (item for item in items if not item.missing):
        denied.pop(item.place, None)
        (denied if item.negated else given)[item.place] = item
    subtracts = predicate.kind == "signal" and not predicate.closed
    for place in given.keys() & denied.keys():
        weight, negation = given.pop(place).weight, denied[place].weight
        if subtracts or negation < 1:
            given[place] = Item(place, weight - negation if subtracts else weight * (1 - negation))
            del denied[place]
    return [*denied.values(), *(item for item in items if item.missing), *given.values()]
