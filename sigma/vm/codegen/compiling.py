"""Compiling one kernel to an object file, which defines the kernel's symbol and no other."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from typing import Any

from llvmlite import binding
from numba import njit, types
from numba.core import cgutils
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typed_passes import NopythonRewrites
from numba.extending import intrinsic, lower_builtin, register_jitable, type_callable

from sigma.vm.codegen import dispatch, intrinsics, vectors, wrappers
from sigma.vm.codegen.intrinsics import call_c
from sigma.vm.native.process import LINKS_ITSELF
from sigma.vm.numba_support.dispatch import DISPATCHERS
from sigma.vm.numba_support.jit import CELL_TYPES, CHECKS_BOUNDS, HELPERS, KERNELS, Kernel

_CELLS = {name: getattr(types, cell) for name, cell in CELL_TYPES.items()}
_TYPES = {
    **{name: cell[::1] if CHECKS_BOUNDS else types.CPointer(cell) for name, cell in _CELLS.items()},
    "int": types.int64,
    "float": types.float64,
    "bool": types.boolean,
    "None": types.none,
    "tuple[int, int]": types.UniTuple(types.int64, 2),
}
# No reference counting, and division as IEEE 754 has it. A helper is compiled again for a caller with other options.
_OPTIONS: Any = {"_nrt": False, "error_model": "numpy", "forceinline": True}
_OPTIONS |= {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}


class _Unoptimised(JITCodeLibrary):
    """Only IR. Numba would optimise each helper and make machine code of it, which takes longer than all the rest."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


def prepare_numba() -> None:
    """Make every function that has been declared known to Numba."""
    codegen = cpu_target.target_context.codegen()
    codegen._library_class, codegen.set_env = _Unoptimised, lambda *_: None
    NopythonRewrites.run_pass = lambda *_: False  # type: ignore[method-assign]  # they are for whole arrays
    for helper in HELPERS:
        register_jitable(fastmath=False, **_OPTIONS)(helper)
    for kernel in KERNELS.values():
        _call_by_symbol(kernel)
    loops = {function: dispatch.threaded(cases(), opcode_at) for function, (cases, opcode_at) in DISPATCHERS.items()}
    typing = cpu_target.typing_context
    for function, typer in (intrinsics.INTRINSICS | vectors.INTRINSICS | loops).items():
        compiled = intrinsic(prefer_literal=True)(typer)
        typing.refresh()
        typing.insert_global(function, typing.resolve_value_type(compiled))


def _signature(kernel: Kernel) -> Any:
    *arguments, result = (_TYPES[name] for name in kernel.types)
    return result(*arguments)


def _call_by_symbol(kernel: Kernel) -> None:
    signature = _signature(kernel)

    def call(context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        if not CHECKS_BOUNDS:
            return call_c(builder, context.get_value_type(signature.return_type), kernel.symbol, *values)
        shape = context.call_conv.get_function_type(signature.return_type, signature.args)
        callee = cgutils.get_or_insert_function(builder.module, shape, kernel.symbol)
        status, value = context.call_conv.call_function(builder, callee, signature.return_type, signature.args, values)
        with cgutils.if_unlikely(builder, status.is_error):
            context.call_conv.return_status_propagate(builder, status)
        return value

    typer = functools.wraps(kernel.function)(lambda *_arguments: signature)
    type_callable(kernel.function)(lambda _context: typer)
    lower_builtin(kernel.function, *signature.args)(call)


def object_code(kernel: Kernel) -> bytes:
    signature, fastmath = _signature(kernel), kernel.reorders_sums and {"reassoc", "contract", "nsz"}
    result: Any = njit(signature, fastmath=fastmath, **_OPTIONS)(kernel.function).overloads[signature.args]
    library, context, name = result.library, result.target_context, result.fndesc.llvm_func_name
    module = library._final_module
    for helper in dict.fromkeys(_called_by(library)):
        module.link_in(helper._final_module, preserve=True)
    if kernel.exposed or not CHECKS_BOUNDS:
        wrapper = context.create_module(name := kernel.symbol)
        add_wrapper = wrappers.for_python if kernel.exposed else wrappers.for_kernels
        add_wrapper(context, wrapper, name, context.declare_function(wrapper, result.fndesc), signature)
        module.link_in(binding.parse_assembly(str(wrapper)))
    for value in (*module.functions, *module.global_variables):
        if value.name == name:
            value.name = kernel.symbol
        elif not value.is_declaration:
            value.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = binding.create_pass_builder(_target(), tuning)
    passes.getModulePassManager().run(module, passes)
    return _target().emit_object(module)


def _called_by(library: Any) -> Iterator[Any]:
    for helper in dict.fromkeys(library._linking_libraries):
        if isinstance(helper, _Unoptimised):
            yield from (helper, *_called_by(helper))


@functools.cache
def _target() -> Any:
    """Code that `native.linking` lays out is in one piece, so its calls and constants can be relative."""
    codegen = cpu_target.target_context.codegen()
    if not LINKS_ITSELF:
        return codegen._tm
    triple, cpu, features = codegen.magic_tuple()
    return binding.Target.from_triple(triple).create_target_machine(cpu, features, 3, "pic", "small")
