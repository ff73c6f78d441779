"""The compiled form of an interpreter's loop."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from sigma.vm.numba_support.dispatch import STOP, Case


def threaded(cases: Mapping[int, Case], opcode_at: Callable[..., int]) -> Callable[..., Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(function: Callable[..., Any], *arguments: tuple[Any, Any]) -> tuple[Any, Any]:
            """The arguments and the result are pairs of a Numba type and an LLVM value."""
            callee = context.typing_context.resolve_value_type(function)
            found = callee.get_call_type(context.typing_context, tuple(kind for kind, _ in arguments), {})
            return found.return_type, context.get_function(callee, found)(builder, [value for _, value in arguments])

        def go_on(address: Any) -> None:
            here[1].add_incoming(address, builder.block)
            builder.branch(fetch)

        *arrays, (_, first) = zip(signature.args, values, strict=True)
        fetch, done, word = builder.append_basic_block("fetch"), builder.append_basic_block("done"), first.type
        blocks = {opcode: builder.append_basic_block(case.handler.__name__) for opcode, case in cases.items()}
        with builder.goto_block(fetch):
            here = types.int64, builder.phi(word)
            _jump(builder, call(opcode_at, arrays[0], here)[1], blocks | {STOP: done})
        go_on(first)
        for opcode, case in cases.items():
            builder.position_at_end(blocks[opcode])
            operands = [call(f, *arrays, (types.int64, builder.add(here[1], word(k)))) for f, k in case.decoders]
            result = call(case.handler, *(arrays[k] for k in case.arrays), *operands)
            go_on(call(case.successor, *arrays[:2], here, result)[1])
        builder.position_at_end(done)
        return context.get_dummy_value()

    return lambda _context, code, ints, reals, _here: (types.none(code, ints, reals, types.int64), generate)


def _jump(builder: Any, opcode: Any, blocks: Mapping[int, Any]) -> None:
    """A computed goto. LLVM copies it to the end of each case, which it does not do for a switch."""
    unused = cgutils.voidptr_t(None)
    labels = [ir.BlockAddress(builder.function, blocks[k]) if k in blocks else unused for k in range(max(blocks) + 1)]
    table = cgutils.global_constant(builder, "cases", ir.Constant.literal_array(labels))
    jump = builder.branch_indirect(builder.load(builder.gep(table, [opcode.type(0), opcode])))
    for block in blocks.values():
        jump.add_destination(block)
