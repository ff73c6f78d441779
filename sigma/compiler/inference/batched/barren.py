"""Barren-node pruning for whole batches: which ones sum to 1 when nothing is perceived, whatever their lengths.

They do if each of their rows is the child of one instance at most, nothing else bears on those rows, and no row is its
own ancestor. The last is shown by finding that, round any cycle of conditionals, the indices only ever move one way.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.language.checking.strata import reach


def barren_batches(batches: Sequence[BatchInstances], without_actions: bool = False) -> set[BatchInstances]:
    readers = _readers(batches)
    barren = {batch for batch in readers if _is_candidate(batch, without_actions)}
    while True:
        spoilt = {
            batch
            for batch in barren
            if any(other not in barren or condact == other.child for other, condact in readers[batch])
        }
        if not (spoilt := spoilt or set(_on_unordered_cycles(barren, readers))):
            return barren
        barren -= spoilt


def _is_candidate(batch: BatchInstances, without_actions: bool) -> bool:
    assert batch.child is not None
    store = batch.stores[batch.child]
    acted = not without_actions and (store.actions or store.negations)
    return batch.is_injective and not (acted or store.prior or store.reals or store.measure)


def _footprint(batch: BatchInstances, condact: int) -> list[range]:
    """The indices that a condact may have in each universal argument."""
    spans = [batch.range_of(shift.variable) if shift else None for shift in batch.shifts[condact]]
    return [
        range(span.start + shift.amount, span.stop + shift.amount) if shift and span is not None else range(size)
        for shift, span, size in zip(batch.shifts[condact], spans, batch.stores[condact].rows.sizes, strict=True)
    ]


def _readers(batches: Sequence[BatchInstances]) -> dict[BatchInstances, list[tuple[BatchInstances, int]]]:
    """For each batch that has a child, the other condacts that may name one of its children's rows."""
    condacts = defaultdict(list)
    for batch in batches:
        for condact, store in enumerate(batch.stores):
            condacts[store].append((batch, condact, _footprint(batch, condact)))
    found = {}
    for batch in batches:
        if batch.child is not None and not batch.branch:  # those may be thousands, of which few match
            own = _footprint(batch, batch.child)
            found[batch] = [
                (other, condact)
                for other, condact, footprint in condacts[batch.stores[batch.child]]
                if (other, condact) != (batch, batch.child)
                and all(max(a.start, b.start) < min(a.stop, b.stop) for a, b in zip(own, footprint, strict=True))
            ]
    return found


def _lag(batch: BatchInstances, parent: int) -> int | None:
    """The sum of the indices of an instance's child, less that of one of its parents, if it is always the same."""
    assert batch.child is not None
    sides = [[shift for shift in batch.shifts[condact] if shift] for condact in (batch.child, parent)]
    whole = all(batch.shifts[batch.child]) and all(batch.shifts[parent])
    later, earlier = (Counter(s.variable for s in side if len(batch.range_of(s.variable)) > 1) for side in sides)
    first, second = (sum(s.amount + batch.range_of(s.variable).start for s in side) for side in sides)
    return first - second if whole and later == earlier else None


def _on_unordered_cycles(
    batches: set[BatchInstances], readers: dict[BatchInstances, list[tuple[BatchInstances, int]]]
) -> Iterator[BatchInstances]:
    following = {batch.rule.name: [other.rule.name for other, _ in readers[batch]] for batch in batches}
    reached = {name: reach(following, following[name]) for name in following}
    lags = [
        (batch, other, _lag(other, condact))
        for batch in batches
        for other, condact in readers[batch]
        if batch.rule.name in reached[other.rule.name]
    ]
    level: dict[str, list[str]] = defaultdict(list)
    for batch, other, lag in lags:
        level[batch.rule.name] += [other.rule.name] * (lag == 0)
    one_way = len({lag > 0 for _, _, lag in lags if lag}) <= 1
    for batch, _, lag in lags:
        if lag is None or not one_way or batch.rule.name in reach(level, level[batch.rule.name]):
            yield batch
