"""Names for the addresses of an agent's memory, and instructions written with them."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import count, dropwhile
from types import ModuleType

from msgspec.structs import asdict

from sigma.compiler.planner import Planner
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowBuffer
from sigma.ir.linear import ENDLESS, Linear
from sigma.ir.loops import Operand
from sigma.vm import agenda, header, instructions
from sigma.vm.addressing import RANGE, Mode
from sigma.vm.operation import Operation
from sigma.vm.storage import relations, row_buffers

Fields = Mapping[int, str]

_RANGE: Fields = {1: "end"}
# The attributes of a store or a function that are addresses of arrays.
_ARRAYS = (
    *("sums", "percepts", "matched", "applied", "missing", "prediction", "told", "narrowed", "measure"),
    *("cells", "rows", "slopes", "content"),
)


@cache
def _constants(module: ModuleType, first: str) -> Fields:
    """The names of a module's constants, from one on, for as long as they rise: those of a record or of an enum."""
    names: dict[int, str] = {}
    for name, value in dropwhile(lambda item: item[0] != first, vars(module).items()):
        if not isinstance(value, int) or value <= max(names, default=-1):
            break
        names[value] = name.lower()
    return names


class Symbols:
    """What has no name of its own is a register, and is numbered when it is first printed."""

    def __init__(self, planner: Planner) -> None:
        space, named = planner.space, list(_named(planner))
        self._names = {address: f"<{purpose}>" for address, purpose in space.asm.purposes.items()}
        self._names |= {address: name for address, name, _ in named}
        self._fields = {address: fields for address, _, fields in named}
        self._tables = {s.table: s.name for s in space.stores.values() if isinstance(s, OpenRows)}
        self._tables |= {function.table: name for name, function in space.functions.items() if function.table}
        self._starts, self._registers = sorted({*self._names, *space.asm.allocations}), count(1)

    def instruction(self, operation: Operation, operands: Sequence[Operand]) -> str:
        """What it writes to its own registers comes first, and a list is in brackets."""
        results, parts = [], [operation.name]
        for position, (name, mode) in enumerate(operation.operands.items()):
            operand = operands[position]
            if isinstance(operand, int) and (fields := _fields_of(name)):
                self._fields[operand] = fields
            if mode.items:
                parts.append(f"{name}=[{self._list(operands[position + 1 :], mode.items)}]")
            elif mode.is_written and name != "flag":
                results.append(self._operand(operand, mode))
            else:
                parts.append(f"{name}={_choice(name, operand) or self._operand(operand, mode)}")
        return f"{', '.join(results)} = " * bool(results) + " ".join(parts)

    def _list(self, words: Sequence[Operand], modes: Sequence[Mode]) -> str:
        items = (words[start : start + len(modes)] for start in range(0, len(words), len(modes)))
        written = (" ".join(map(self._operand, item, modes)) for item in items)
        return ", ".join(f"({text})" if len(modes) > 1 else text for text in written)

    def _operand(self, operand: Operand, mode: Mode) -> str:
        form = Linear() + operand
        if mode.names:
            return mode.names[form.offset]
        if mode.points_to == "code":
            return self._tables.get(form.offset, f"code[{form.offset}]")
        parts = [{1: "", -1: "-"}.get(scale, f"{scale}*") + self._address(register) for register, scale in form.terms]
        if mode.points_to and (short := self._short_of_array(form)):
            parts = [self._address(form.offset + short), *parts, str(-short)]
        elif form.offset or not parts:
            parts.insert(0, self._address(form.offset) if mode.points_to else str(form.offset))
        return "+".join(parts).replace("+-", "-")

    def _short_of_array(self, form: Linear) -> int:
        """How far before its array an address starts, where it counts back from the end of a range."""
        ends = (scale for register, scale in form.terms if self._address(register).endswith(".end"))
        backs = (scale * back for scale in ends for back in range(3))
        return next((back for back in backs if form.offset + back in self._starts), 0)

    def _address(self, address: int) -> str:
        start = self._starts[max(bisect_right(self._starts, address) - 1, 0)]
        if start not in self._names:
            self._names[start] = f"r{next(self._registers)}"
        name, fields, offset = self._names[start], self._fields.get(start, {}), address - start
        if fields is _RANGE and offset >= RANGE:
            return f"{name}[{offset // RANGE}]" + ".end" * (offset % RANGE)
        return f"{name}.{fields[offset]}" if offset and offset in fields else name + f"[{offset}]" * bool(offset)


def _fields_of(operand: str) -> Fields:
    """Those of the record that an operand of this name points to."""
    records = {"cursor": (instructions, "ENTRY"), "relation": (relations, "COUNT"), "buffer": (row_buffers, "WIDTH")}
    return _constants(*records[operand]) if operand in records else {}


def _choice(name: str, operand: Operand) -> str:
    if name == "modes" and isinstance(operand, int):
        return "|".join(mode for bit, mode in _constants(header, "ALWAYS").items() if operand & bit)
    return _constants(header, "NO_ROOM").get(operand, "") if name == "fault" and isinstance(operand, int) else ""


def _named(planner: Planner) -> Iterator[tuple[int, str, Fields]]:
    """Each address that has a name, with that and the names of its fields. A later name replaces an earlier."""
    space = planner.space
    yield from ((address, name, {}) for address, name in _constants(header, "ZERO").items())
    yield from _constants_in(space)
    yield from ((address, name, {}) for name, address in space.parameters.items())
    yield from ((address, f"matched({name})", {}) for name, address in space.matched.items())
    yield from ((address, f"range({name})", _RANGE) for name, address in space.extents.growing.items())
    for name, length in space.extents.lengths.items():
        yield from ((address, f"{role}({name})", _RANGE) for role, address in asdict(length).items())
    for probe, index in space.agenda.indexes.items():
        yield index.address, f"index({probe.predicate})", _constants(agenda, "SLOTS")
    for name, instances in planner.linking.items():
        arrays = {role: getattr(instances, role, 0) for role in ("gates", "factors", "incoming")}
        yield from ((address, f"{name}.{role}", {}) for role, address in arrays.items() if address)
    if space.any_missing:
        yield space.any_missing, "any_missing", {}
    for name, owner in (*space.functions.items(), *space.stores.items()):
        for role, part in sorted(vars(owner).items(), key=lambda item: item[0] == "content"):
            title = name if role == "content" else f"{name}.{role}"
            if isinstance(part, Relation):
                yield part.address, title, _constants(relations, "COUNT")
                yield from [(part.changes.address, f"{title}.changes", {})] if part.changes else ()
            elif isinstance(part, RowBuffer) and role not in ("prior", "held", "seen", "denied"):  # which are aliases
                yield part.address, title, _constants(row_buffers, "WIDTH")
                yield from ((part.data, f"{title}.cells", {}), (part.supports, f"{title}.support", _RANGE))
            elif role in _ARRAYS and isinstance(part, int) and part:
                yield part, title, _RANGE if role == "narrowed" else {}


def _constants_in(space: Space) -> Iterator[tuple[int, str, Fields]]:
    """A range is written as in the language, with both its ends."""
    for value, address in space.asm.constants.items():
        if isinstance(value, tuple):
            low, high = ("*" if abs(end) == ENDLESS else end - past for past, end in enumerate(value))
            yield address, f"{low}..{high}" if value[0] < value[1] else "nothing", {1: "size"}
        else:
            yield address, f"{value:.15g}", {}
