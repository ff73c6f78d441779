"""How an instruction lies in the code, and the addressing modes of its operands.

An operand is declared by annotating a handler's parameter with one of the types below. The handler gets it decoded.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeAlias

from msgspec import Struct

from sigma.vm import operators
from sigma.vm.numba_support.dispatch import keep_branch
from sigma.vm.numba_support.jit import Ints, Reals, inlined
from sigma.vm.storage.memory import MERGE_MODES

# An instruction: its opcode, the address of the next one, the address to go to if it fails, and its operands.
OPCODE, THEN, OTHERWISE, OPERANDS = range(4)
# The address at which a routine ends.
RETURN = 0

# A range of indices in memory. HIGH is excluded. In weighted terms, a share for each index follows.
LOW, HIGH, RANGE = range(3)
SHARES = RANGE
RANGE = 2  # the cells of one

# A linear form in the code: a constant, and a count of terms, each an integer register and its coefficient.
FORM_OFFSET, FORM_COUNT, FORM_TERMS = range(3)
REGISTER, COEFFICIENT, FORM_TERM = range(3)

# A list of operands starts with its length.
LENGTH, ITEMS = range(2)


@inlined
def form(code: Ints, ints: Ints, reals: Reals, operand: int) -> int:
    """A constant that is not negative, or else the complement of the address of a linear form."""
    at = code[operand]
    if at >= 0:  # the commoner case, which the compiler lays out without a jump
        return at
    at = ~at
    value, count, first = code[at + FORM_OFFSET], code[at + FORM_COUNT], at + FORM_TERMS
    if count > 0:
        value += ints[code[first + REGISTER]] * code[first + COEFFICIENT]
        while count > 1:
            keep_branch()  # vectors for so few terms, in each instruction, would double the time to compile
            count -= 1
            value += ints[code[first + count * FORM_TERM + REGISTER]] * code[first + count * FORM_TERM + COEFFICIENT]
    return value


@inlined
def _immediate(code: Ints, ints: Ints, reals: Reals, operand: int) -> int:
    return code[operand]


@inlined
def _flag(code: Ints, ints: Ints, reals: Reals, operand: int) -> bool:
    return code[operand] != 0


@inlined
def _real(code: Ints, ints: Ints, reals: Reals, operand: int) -> float:
    return reals[code[operand]]


@inlined
def _real_flag(code: Ints, ints: Ints, reals: Reals, operand: int) -> bool:
    return reals[code[operand]] != 0.0


@inlined
def _in_place(code: Ints, ints: Ints, reals: Reals, operand: int) -> int:
    return operand


class Mode(Struct, frozen=True, eq=False):
    """`points_to` is "memory", "code" or "". A list has the modes of one of its `items`, and a choice has `names`."""

    decode: Callable[[Any, Any, Any, int], Any] = _immediate
    points_to: str = ""
    is_written: bool = False
    names: Sequence[str] = ()
    items: Sequence[Mode] = ()

    @property
    def is_form(self) -> bool:
        return self.decode is form

    @property
    def is_real(self) -> bool:
        return self.decode in (_real, _real_flag)


NUMBER, CELL, OUT = Mode(), Mode(points_to="memory"), Mode(points_to="memory", is_written=True)
REAL, INDEX = Mode(_real, "memory"), Mode(form)

# Constants.
Number: TypeAlias = Annotated[int, NUMBER]
Flag: TypeAlias = Annotated[bool, Mode(_flag)]
Merging: TypeAlias = Annotated[int, Mode(names=MERGE_MODES)]
Operator: TypeAlias = Annotated[int, Mode(names=operators.NAMES)]
# Fixed addresses: of a record in the code, of a register or record in memory, and of a register to be written.
Table: TypeAlias = Annotated[int, Mode(points_to="code")]
Cell: TypeAlias = Annotated[int, CELL]
Out: TypeAlias = Annotated[int, OUT]
# What a real register holds, and whether that is other than 0.
Real: TypeAlias = Annotated[float, REAL]
RealFlag: TypeAlias = Annotated[bool, Mode(_real_flag, "memory")]
# Linear forms of integer registers.
Index: TypeAlias = Annotated[int, INDEX]
Address: TypeAlias = Annotated[int, Mode(form, "memory")]


def list_of(*items: Mode) -> Mode:
    """A last operand that repeats. The handler gets the address of its length."""
    return Mode(_in_place, items=items)
