"""Superinstructions: a loop over a range takes in the test that skips its zeros, and then a store of what it finds."""

from __future__ import annotations

from sigma.ir.linear import Linear, held_in
from sigma.ir.loops import Block, Instruction, Statement, blocks_in
from sigma.vm import instructions as op


def fuse(routine: Block) -> None:
    for block in blocks_in(routine):
        body: list[Statement] = []
        for statement in block.body:
            body.append(statement)
            if len(body) > 1 and (fused := _fused(body[-2], statement, statement is block.body[-1])):
                body[-2:] = [fused]
        block.body = body


def _fused(loop: Statement, inner: Statement, is_last: bool) -> Instruction | None:
    if isinstance(loop, Block) or isinstance(inner, Block):
        return None
    if loop.handler is op.each and inner.handler is op.weigh and inner.passing:
        (counter, span), (out, address, weight) = loop.operands, inner.operands
        assert isinstance(counter, int) and isinstance(address, Linear)
        start, stride = address.split(counter)
        return Instruction(op.each_weighed, (counter, span, out, start, stride, weight), inner.node)
    if loop.handler is op.each_weighed and inner.handler is op.write and is_last:
        (counter, span, out, *cells, weight), (buffer, row, column, value, *how) = loop.operands, inner.operands
        assert isinstance(counter, int) and isinstance(row, Linear) and isinstance(column, Linear)
        if value == out and row.stride(counter) == 0 and column.stride(counter) == 1:
            operands = buffer, row, column - held_in(counter), weight, *how, span, *cells
            return Instruction(op.write_along, operands, inner.node)
    return None
