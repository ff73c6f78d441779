"""Names for the addresses of an agent's memory, and instructions written with them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import chain, repeat

from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import Sheet, SignalStore
from sigma.ir.linear import ENDLESS, Linear
from sigma.ir.loops import Operand
from sigma.vm import header
from sigma.vm.addressing import Mode
from sigma.vm.operation import Operation

_HEADER = ("CYCLE", "STAMP", "APPROXIMATE", "STALE", "UNSOLVED", "HALTED", "OUTPUT")


class Symbols:
    """What has no name of its own is a register, and is numbered when it is first printed."""

    def __init__(self, space: Space) -> None:
        self._names = dict(_named(space))
        self._starts = sorted({*self._names, *space.asm.allocations})
        self._registers = 0

    def instruction(self, operation: Operation, operands: Sequence[Operand]) -> str:
        named = zip(chain(operation.operands, repeat("")), operands, operation.modes(), strict=False)
        parts = (f"{name}{'=' * bool(name)}{self._operand(operand, mode)}" for name, operand, mode in named)
        return " ".join([operation.name, *parts])

    def _operand(self, operand: Operand, mode: Mode) -> str:
        form = Linear() + operand
        if mode.names:
            return mode.names[form.offset]
        if mode.points_to == "code":
            return f"code[{form.offset}]"
        parts = [f"{scale}*" * (scale != 1) + self._address(register) for register, scale in form.terms]
        if form.offset or not parts:
            parts.insert(0, self._address(form.offset) if mode.points_to else str(form.offset))
        return "+".join(parts).replace("+-", "-")

    def _address(self, address: int) -> str:
        start = self._starts[max(bisect_right(self._starts, address) - 1, 0)]
        if start not in self._names:
            self._registers += 1
            self._names[start] = f"r{self._registers}"
        return self._names[start] + (f"[{address - start}]" if address != start else "")


def _named(space: Space) -> Iterator[tuple[int, str]]:
    yield from ((getattr(header, name), name.lower()) for name in _HEADER)
    for value, address in space.asm.constants.items():
        is_range = isinstance(value, tuple)
        yield address, "[{},{})".format(*value).replace(str(ENDLESS), "*") if is_range else f"{value:g}"  # type: ignore[misc]
    yield from ((address, name) for name, address in space.parameters.items())
    yield from ((address, f"matched({name})") for name, address in space.matched.items())
    yield from ((address, f"range({name})") for name, address in space.extents.growing.items())
    for name, function in space.functions.items():
        yield from (
            (getattr(function, part), f"{name}.{part}")
            for part in ("cells", "rows", "slopes")
            if getattr(function, part)
        )
    for name, store in space.stores.items():
        for role, part in sorted(vars(store).items(), key=lambda item: item[0] == "content"):
            title = name if role == "content" else f"{name}.{role}"
            if isinstance(part, Relation):
                yield part.address, title
            elif isinstance(part, Sheet):
                yield from ((part.address, title), (part.data, f"{title}.cells"), (part.hulls, f"{title}.supports"))
            elif isinstance(store, SignalStore) and role in ("content", "sums", "percepts", "matched") and part:
                yield part, title
