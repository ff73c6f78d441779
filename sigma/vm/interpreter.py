"""The loop that runs instructions."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from sigma.vm.addressing import OPCODE, OPERANDS, OTHERWISE, RETURN, THEN
from sigma.vm.header import CALLER, FAULT, FAULT_AT
from sigma.vm.numba_support.dispatch import STOP, Case, dispatcher, keep_branch
from sigma.vm.numba_support.jit import Ints, Reals, inlined, kernel
from sigma.vm.operation import ARRAYS, OPERATIONS, Handler, Operation

# The modules that declare operations, by package.
_MODULES = {
    "vm": "instructions agenda memo",
    "vm.tensor": "stencils",
    "vm.storage": "clusters",
    "vm.columnar": "lanes tuples scans accumulator",
    "vm.inference": "networks explaining decisions previews",
    "vm.inference.batched": "batches solving explaining lookups viterbi",
    "vm.inference.questions": "ties answers",
    "vm.learning": "evidence teaching views gradient_rule expectations weights",
    "vm.continuous": "grids projection coarsening tails convolution densities joint_densities conditioning ties "
    "smoothing refinement doubts planes ridges frames",
    "vm.gaussian": "building learning solving mixtures quadrature",
    "vm.reflection": "substates tracing chunks impasses",
}
_DECLARING = [f"sigma.{package}.{name}" for package in _MODULES for name in _MODULES[package].split()]
# Each has its own block of opcodes, so that a program needs only the modules that it uses.
_OPCODES_IN_A_MODULE = 64


@cache
def opcode_of(operation: Operation) -> int:
    assert operation.position < _OPCODES_IN_A_MODULE
    return STOP + 1 + _DECLARING.index(operation.handler.__module__) * _OPCODES_IN_A_MODULE + operation.position


@cache
def instruction_set() -> dict[int, Operation]:
    """Every operation, by opcode."""
    for module in _DECLARING:
        import_module(module)
    return {opcode_of(operation): operation for operation in sorted(OPERATIONS.values(), key=opcode_of)}


@inlined
def _after_effect(code: Ints, ints: Ints, here: int, _result: None) -> int:
    return code[here + THEN]


@inlined
def _after_test(code: Ints, ints: Ints, here: int, passed: bool) -> int:
    if passed:
        keep_branch()
        return code[here + THEN]
    return code[here + OTHERWISE]


@inlined
def _after_fallible_test(code: Ints, ints: Ints, here: int, passed: bool) -> int:
    if ints[FAULT] != 0:
        ints[FAULT_AT] = here
        return RETURN
    return _after_test(code, ints, here, passed)


@inlined
def _after_fallible_effect(code: Ints, ints: Ints, here: int, _result: None) -> int:
    return _after_fallible_test(code, ints, here, True)


@inlined
def _after_call(code: Ints, ints: Ints, here: int, routine: int) -> int:
    """When the routine ends, the instruction that called it is done again."""
    if routine == RETURN:
        return code[here + THEN]
    ints[CALLER] = here
    return routine


# By what a handler returns, and then by whether it is fallible.
_SUCCESSORS: dict[str, tuple[Handler, Handler]] = {
    "None": (_after_effect, _after_fallible_effect),
    "int": (_after_call, _after_call),
    "bool": (_after_test, _after_fallible_test),
}


def _case(operation: Operation) -> Case:
    decoders = [(mode.decode, offset) for offset, mode in enumerate(operation.operands.values(), OPERANDS)]
    arrays = [ARRAYS.index(name) for name in operation.arrays]
    return Case(operation.handler, arrays, decoders, _SUCCESSORS[operation.returns][operation.fallible])


@inlined
def _opcode_at(code: Ints, here: int) -> int:
    return code[here + OPCODE]


@cache
def _cases() -> dict[int, Case]:
    return {opcode: _case(operation) for opcode, operation in instruction_set().items()}


_run = dispatcher(_cases, _opcode_at)


@kernel
def execute(code: Ints, ints: Ints, reals: Reals, here: int) -> bool:
    """Run from `here` to the end of its routine, or to a fault, whose instruction is noted."""
    while here != RETURN:
        _run(code, ints, reals, here)
        here, ints[CALLER] = ints[CALLER] if ints[FAULT] == 0 else RETURN, RETURN
    return ints[FAULT] == 0
