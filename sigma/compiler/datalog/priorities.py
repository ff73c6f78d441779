"""Iterating with the greatest degrees first, as in Dijkstra's algorithm and Knuth's (1977) generalisation of it.

In order of arrival, a tuple is joined again for each better derivation, which on a grid is hundreds of times.
So a tuple below the present *level* waits. Once the rest have settled, the level falls to the mean of those that wait.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from msgspec.structs import replace

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.datalog.deltas import Feed, stop, until_settled
from sigma.compiler.storage.relations import Relation
from sigma.ir.linear import ENDLESS, Linear
from sigma.vm import instructions as op
from sigma.vm.header import ONE, ZERO
from sigma.vm.storage import relations
from sigma.vm.storage.memory import MAX, RAISE, REPLACE, SUM


def greatest_first(asm: Assembler, feeds: Sequence[Feed], after_round: Callable[[], None]) -> None:
    level, firsts = asm.cells(), {feed.relation: feed for feed in reversed(feeds)}
    waiting = {fact: Relation(asm, f"the queue of {fact.name}", fact.capacities, relations.MANAGED) for fact in firsts}

    def take(feed: Feed, indices: list[Linear], value: int) -> None:
        if feed is firsts[feed.relation]:
            with asm.block():
                asm.require(value, "<", level)
                waiting[feed.relation].put(indices, value, MAX)
        asm.require(value, ">=", level)
        feed.take(indices, value)

    asm.merge(level, ONE)
    for queue in waiting.values():
        queue.empty()
    with asm.block():
        levels = asm.each(asm.span(0, ENDLESS))
        until_settled(asm, [replace(feed, take=partial(take, feed)) for feed in feeds], after_round)
        count = sum((queue.live for queue in waiting.values()), Linear())
        with asm.block():
            asm.is_zero(count)
            stop(asm, levels)
        asm.is_zero(count, passing=False)
        _lower(asm, level, list(waiting.values()), count)
        for fact, queue in waiting.items():
            _release(queue, fact, level)


def _lower(asm: Assembler, level: int, queues: Sequence[Relation], count: Linear) -> None:
    """Rounding could put the mean above them all."""
    total, greatest = asm.zeroed(), asm.zeroed()
    for queue in queues:
        with asm.block():
            degree = queue.scan({})[1]
            asm.merge(total, degree, mode=SUM)
            asm.merge(greatest, degree, mode=MAX)
    asm.merge(level, asm.calculate("min", greatest, asm.calculate("/", total, asm.number(count))))


def _release(queue: Relation, fact: Relation, level: int) -> None:
    """A tuple that has not been raised meanwhile moves to the end of its relation, where the feeds meet it again."""
    asm = queue.asm
    with asm.block():
        indices, degree = queue.scan({})
        asm.require(degree, ">=", level)
        queue.put(indices, ZERO, REPLACE)
        held = fact.value(indices)
        asm.require(held, "<=", degree)
        fact.put(indices, ZERO, REPLACE)
        fact.put(indices, held, RAISE)
    asm.do(op.tidy, queue.address)
