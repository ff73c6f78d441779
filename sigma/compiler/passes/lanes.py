"""A loop over signals done a whole vector at a time: each operator of an expression becomes one instruction.

The loop's variable is bound to a register that does not exist. While a lane is open, the assembler hands it whatever
depends on that register, so the code that plans a match or an expression needs no second version.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from sigma.ir.linear import Linear, held_in
from sigma.vm import instructions as op
from sigma.vm.header import ONE
from sigma.vm.tensor.contraction import FEW

if TYPE_CHECKING:
    from sigma.compiler.backend.assembler import Assembler

_REGISTER = -(2**40)


class Lane:
    """A vector is known by a handle, below every address, which stands for an address that depends on the index."""

    def __init__(self, asm: Assembler, span: int, capacity: int) -> None:
        self.asm, self.span, self.capacity = asm, span, capacity
        self.index = held_in(_REGISTER)
        self._vectors = asm.vectors

    def varies(self, *operands: Linear | int) -> bool:
        return any(_REGISTER in dict(self._address(operand).terms) for operand in operands)

    def _address(self, operand: Linear | int) -> Linear:
        if isinstance(operand, Linear):
            return operand
        return self._vectors[_REGISTER - operand] if operand <= _REGISTER else Linear(operand)

    def _strided(self, *operands: Linear | int) -> tuple[list[Linear], list[int]]:
        addresses = [self._address(operand) for operand in operands]
        strides = [address.stride(_REGISTER) for address in addresses]
        return [address - self.index * stride for address, stride in zip(addresses, strides, strict=True)], strides

    def vector(self, address: Linear) -> int:
        self._vectors.append(address)
        return _REGISTER - (len(self._vectors) - 1)

    def calculate(self, operator: int, a: int, b: int) -> int:
        out, (starts, strides) = self.asm.cells(self.capacity), self._strided(a, b)
        self.asm.do(op.map_along, out, operator, *starts, *strides, self.span)
        return self.vector(self.index + out)

    def add(self, address: Linear, a: int, b: int) -> None:
        starts, strides = self._strided(address, a, b)
        if self.capacity <= FEW:
            self.asm.do(op.add_along, *starts, *strides, self.span)
        else:
            self.asm.do(op.contract, *starts, ONE, 1, self.span, *strides)
