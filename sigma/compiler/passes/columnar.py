"""Columnar joins: a nest of loops gets a second form, which takes many tuples at a time, and runs if there are many.

    for r in scan A:                        for keys, values in scans.scan A:
      x = look_up B key=r.key       ->        x = tuples.look_up B keys
      y = calculate exp x                     y = map_along exp x
      put C key=r.key value=y                 tuples.put C keys y

The two may round a sum differently, so the choice depends only on counts of tuples, which a checkpoint keeps.
"""

from __future__ import annotations

import math
from collections import ChainMap
from typing import cast

from sigma.compiler.backend.memory import Memory
from sigma.compiler.passes.columns import ColumnarForm
from sigma.compiler.passes.vectorisation import carries_values
from sigma.ir.linear import ENDLESS, Linear, held_in
from sigma.ir.loops import Block, Instruction, Statement, instructions_in
from sigma.vm import instructions as op, memo
from sigma.vm.addressing import HIGH, LOW
from sigma.vm.columnar import scans
from sigma.vm.storage.memory import MAX, SUM
from sigma.vm.tensor import stencils

# A nest is worth a second form if it scans a relation that could hold this many tuples.
WORTH_COLUMNS = 1024
# So is one that starts with a range, if its ranges can make this many turns.
WORTH_RANGES = 24
# That form is the quicker from about this many turns of its outermost loop.
LEAST_TURNS = 6
# Each inner nest gets a second form too, so the code grows as the square of this depth.
MOST_LOOPS = 6

_LOOPS = (op.scan, op.each)
_GUARDS = (op.compare, op.whole, op.complement, op.weigh)
_KNOWN = {
    *(*_GUARDS, *_LOOPS, op.look_up, op.inside, op.fetch, op.affine, op.calculate, op.finite_product, op.draw),
    *(op.exists, op.put, op.merge, stencils.keep_greatest, op.assign, memo.is_recording),
}


def add_columnar_forms(block: Block, memory: Memory, is_forced: bool) -> None:
    for position, statement in enumerate(block.body):
        if isinstance(statement, Block):
            add_columnar_forms(statement, memory, is_forced)
        elif statement.handler in _LOOPS and not block.searches and _suits(block.body[position:], memory, is_forced):
            block.body[position:] = _both_forms(statement, block.body[position + 1 :], memory, is_forced)
            return


def _both_forms(loop: Instruction, body: list[Statement], memory: Memory, is_forced: bool) -> list[Statement]:
    """A fixed range is known to be long enough, and so needs no plain form."""
    columnar, least = ColumnarForm(memory).nest([loop, *body]), 1 if is_forced else LEAST_TURNS
    if loop.handler is op.scan:
        inner = [0, *(one["relation"] for one in instructions_in(Block(body)) if one.handler is op.scan)][-1]
        sought = loop["relation"], loop["index"], loop["key"]
        test = Instruction(scans.are_many, (*sought, least, inner), loop.node, True)
    elif memory.is_constant_span(span := loop.form("span").offset):
        return columnar
    else:
        turns = held_in(span + HIGH) - (held_in(span + LOW) if span in memory.narrowed else 0)
        test = Instruction(op.inside, (turns, Linear(memory.span(least, ENDLESS))), loop.node, True)
    add_columnar_forms(plain := Block(body), memory, is_forced)
    return [Block([test, *columnar], excludes=True), loop, *plain.body]


def _suits(nest: list[Statement], memory: Memory, is_forced: bool) -> bool:
    if not all(_has_columnar_form(one, memory) for one in nest):
        return False
    instructions, first = list(instructions_in(Block(nest))), cast(Instruction, nest[0])
    scanned = [math.prod(memory.relations[one.number("relation")]) for one in instructions if one.handler is op.scan]
    lengths = ChainMap(memory.capacities, memory.narrowed)
    ranges = [lengths.get(one.form("span").offset, 1) for one in instructions if one.handler is op.each]
    if first.handler is op.scan:
        is_worthwhile = is_forced or max(scanned) >= WORTH_COLUMNS
    else:
        is_worthwhile = first.form("span").offset in lengths and (is_forced or math.prod(ranges) >= WORTH_RANGES)
    return is_worthwhile and len(scanned) + len(ranges) <= MOST_LOOPS and not carries_values(instructions, memory)


def _has_columnar_form(one: Statement, memory: Memory) -> bool:
    """Its effects must come to the same in any order. An `assign` only notes a match."""
    if isinstance(one, Block):
        return not one.searches and all(_has_columnar_form(inner, memory) for inner in one.body)
    handler = one.handler
    if handler not in _KNOWN or ("relation" in one.operation.operands and one["relation"] not in memory.relations):
        return False
    if handler in (op.put, op.merge):
        return one.passing is None and one["mode"] in (SUM, MAX)
    if handler is op.look_up:
        return one.passing is (None if one["zeros"] else True)
    if handler in (op.inside, op.each):
        return not one.form("span").terms
    if handler is op.assign:
        return one["value"] == Linear(1) and not one.form("address").terms
    return handler not in _GUARDS or one.passing is True
