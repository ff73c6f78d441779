"""A jump table over declared operations, each of whose cases decodes its operands and has its handler inlined."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, type_callable

from sigma.vm.numba_support.jit import INTERPRETED


class Case(NamedTuple):
    """The handler takes some `arrays`, by position, and then what each decoder reads at its offset from `here`.

    `successor(code, ints, here, result)` gives the address of the next instruction.
    """

    handler: Callable[..., Any]
    arrays: Sequence[int]
    decoders: Sequence[tuple[Callable[..., Any], int]]
    successor: Callable[..., int]


def keep_branch() -> None:
    """Stop LLVM from making a select of the branch that this is on.

    The processor predicts a branch and runs on, but after a select each later instruction would wait for the test.
    """


type_callable(keep_branch)(lambda _context: lambda: types.none)


@lower_builtin(keep_branch)
def _empty_assembly(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
    builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    return context.get_dummy_value()


def dispatcher(cases: Sequence[Case]) -> Callable[..., int]:
    """`step(opcode, code, ints, reals, here)` does one instruction, and gives the address of the next."""

    def interpret(opcode: int, code: Any, ints: Any, reals: Any, here: int) -> int:
        case, arrays = cases[opcode], (code, ints, reals)
        operands = [decode(*arrays, here + offset) for decode, offset in case.decoders]
        return case.successor(code, ints, here, case.handler(*(arrays[k] for k in case.arrays), *operands))

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def call(function: Callable[..., Any], *arguments: tuple[Any, Any]) -> tuple[Any, Any]:
            """The arguments and the result are pairs of a Numba type and an LLVM value."""
            callee = context.typing_context.resolve_value_type(function)
            found = callee.get_call_type(context.typing_context, tuple(kind for kind, _ in arguments), {})
            return found.return_type, context.get_function(callee, found)(builder, [value for _, value in arguments])

        _, *arrays, here = zip(signature.args, values, strict=True)
        unknown, done = builder.append_basic_block("unknown"), builder.append_basic_block("done")
        switch, word = builder.switch(values[0], unknown), values[0].type
        builder.position_at_end(unknown)
        builder.unreachable()
        builder.position_at_end(done)
        following = builder.phi(word)
        for opcode, case in enumerate(cases):
            switch.add_case(opcode, block := builder.append_basic_block(case.handler.__name__))
            builder.position_at_end(block)
            operands = [call(f, *arrays, (types.int64, builder.add(here[1], word(k)))) for f, k in case.decoders]
            result = call(case.handler, *(arrays[k] for k in case.arrays), *operands)
            following.add_incoming(call(case.successor, *arrays[:2], here, result)[1], builder.block)
            builder.branch(done)
        builder.position_at_end(done)
        return following

    def type_step(_context: Any, _opcode: Any, code: Any, ints: Any, reals: Any, _here: Any) -> Any:
        return types.int64(types.int64, code, ints, reals, types.int64), generate

    return interpret if INTERPRETED else intrinsic(type_step)
