"""Writing the columnar form of a nest of loops. See `sigma.vm.columnar`.

An instruction that does not depend on the tuples stays as it is, and so is done once for all the lanes. A column is
made only when it is first needed, so a key that is unpacked and packed again costs nothing.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.backend.memory import Memory
from sigma.graph.factor_graph import Node
from sigma.ir.linear import Linear, held_in
from sigma.ir.loops import Block, Instruction, Operand, Statement, instructions_in
from sigma.vm import instructions as op, operators
from sigma.vm.columnar import accumulator, lanes, scans, tuples
from sigma.vm.header import ONE, ZERO
from sigma.vm.operation import Handler
from sigma.vm.storage import clusters
from sigma.vm.storage.relations import COUNT

_WRITES = (op.put, op.merge)


class _Loop(Struct, frozen=True):
    """The address of a loop's span, and its columns. `parents` has the lanes of the loop outside it."""

    span: int
    active: int
    keys: int = 0
    parents: int = 0

    @property
    def row(self) -> Linear:
        return held_in(self.span + scans.Span.ROW)


class ColumnarForm:
    """Registers whose values differ between lanes are `varying`, each in a loop that is given by its depth."""

    def __init__(self, memory: Memory) -> None:
        self.memory, self.loops, self.taken = memory, list[_Loop](), 0
        self.accumulator, *self.spare = (self._new() for _ in range(3))
        self.varying: dict[int, int] = {}
        self.columns: dict[tuple[int, Linear], int] = {}  # by depth, those that hold a sum of registers
        self.fields: dict[int, tuple[int, int, int]] = {}  # the register of each one's key, its bit, and its mask
        self.keys: dict[Linear, int] = {}  # the register of each scan's key, by the sum that packs it again
        self.puts: Counter[Operand] = Counter()
        self.before: list[Statement] = []
        self.after: list[Statement] = []
        self.body: list[Statement] = []
        self.node: Node | None = None

    def nest(self, statements: list[Statement]) -> list[Statement]:
        self.puts.update(one["relation"] for one in instructions_in(Block(statements)) if one.handler is op.put)
        body = self._block(statements)
        return [*self.before, Block(body), *self.after]

    def _block(self, statements: Sequence[Statement]) -> list[Statement]:
        outer = self.loops, self.columns, self.body
        self.loops, self.columns, self.body = list(self.loops), dict(self.columns), (body := list[Statement]())
        for one in statements:
            if isinstance(one, Block):
                body.append(Block(self._block(one.body)))
            elif one.is_loop or one.handler in _WRITES or not self.varying.keys().isdisjoint(one.addresses()):
                self.node = one.node
                getattr(self, f"_{one.handler.__name__}")(one)
            else:
                body.append(one)
        self.loops, self.columns, self.body = outer
        return body

    # Columns

    def _new(self) -> int:
        self.taken += 1
        return self.memory.scratch(self.taken - 1, scans.LANES)

    def _emit(self, handler: Handler, *operands: Operand, passing: bool | None = None) -> None:
        self.body.append(Instruction(handler, operands, self.node, passing))

    def _result(self, handler: Handler, *operands: Operand, depth: int = -1) -> int:
        self._emit(handler, out := self._new(), self.loops[depth].span, *operands)
        return out

    def _guard(self, handler: Handler, *operands: Operand, outs: Sequence[int] = ()) -> None:
        loop = self.loops[-1]
        self._emit(handler, left := self._new(), *outs, loop.span, loop.active, *operands, passing=True)
        self.loops[-1] = replace(loop, active=left)

    def _define(self, register: int, column: int) -> int:
        self.varying[register] = depth = len(self.loops) - 1
        self.columns[depth, held_in(register)] = column
        return register

    def _column(self, value: Operand, depth: int | None = None) -> int:
        """The column of a register, or of a sum of them."""
        form = held_in(value) if isinstance(value, int) else _ordered(value)
        form, depth = (
            held_in(self.keys[form]) if form in self.keys else form,
            len(self.loops) - 1 if depth is None else depth,
        )
        if (depth, form) not in self.columns:
            self.columns[depth, form] = self._work_out(form, depth)
        return self.columns[depth, form]

    def _work_out(self, form: Linear, depth: int) -> int:
        register = next((register for register, _ in form.terms if register in self.varying), None)
        if register is None:
            return self._result(lanes.spread, form, depth=depth)
        if form != held_in(register):
            rest, times = form.split(register)
            operands = self._column(rest, depth), self._column(register, depth), times
            return self._result(lanes.add_multiple, *operands, depth=depth)
        if self.varying[register] < depth:
            loop, outer = self.loops[depth], Linear(self._column(register, depth - 1))
            return self._result(lanes.gather, loop.active, outer, loop.parents, depth=depth)
        key, bit, mask = self.fields[register]
        return self._result(lanes.unpack, self._column(key, depth), bit, mask, depth=depth)

    def _address(self, address: Linear) -> tuple[Linear, int]:
        """The part that all lanes share, and the column of the rest."""
        own = Linear(0, tuple(term for term in address.terms if term[0] in self.varying))
        return address - own, self._column(own)

    def _map(self, operator: int, a: int, b: int = ZERO) -> int:
        """`calculate`, on registers and giving one."""
        if operator == operators.MULTIPLY and ONE in (a, b):
            return b if a == ONE else a
        da, db = (int(register in self.varying) for register in (a, b))
        if not (da or db):
            self._emit(op.calculate, out := self.memory.cells(), operator, a, b)
            return out
        first, second = Linear(self._column(a) if da else a), Linear(self._column(b) if db else b)
        self._emit(op.map_along, out := self._new(), operator, first, second, da, db, self.loops[-1].span)
        return self._define(out, out)

    def _assign_to(self, out: int, register: int) -> None:
        self._define(out, self._column(register))

    def _require(self, operator: int, a: int, b: int) -> None:
        self._guard(lanes.compare, operator, self._column(a), self._column(b))

    # The columnar form of each instruction

    def _outer(self) -> tuple[int, int]:
        """The span and the active lanes of the loop that is open. The outermost is as if in a loop of one lane."""
        self.loops = self.loops or [_Loop(self.memory.span(0, 1), self.memory.span(1, 1))]
        return self.loops[-1].span, self.loops[-1].active

    def _new_loop(self) -> _Loop:
        return _Loop(self.memory.cells(scans.Span.SIZE), *(self._new() for _ in range(3)))

    def _each(self, one: Instruction) -> None:
        loop = self._new_loop()
        self._emit(scans.each, loop.span, loop.active, loop.keys, loop.parents, one.form("span").offset, *self._outer())
        self.loops.append(loop)
        self._define(one.number("counter"), loop.keys)

    def _scan(self, one: Instruction) -> None:
        cursor, key, index = one.number("cursor"), one.form("key"), one["index"]
        loop, values = self._new_loop(), self._new()
        outs, source = (loop.span, loop.active, loop.keys, values), (one["relation"], one["zeros"])
        if not self.loops and index == op.NO_INDEX:
            self._emit(scans.scan, *outs, *source, key)
        else:
            outer = self._outer()
            if index != op.NO_INDEX:
                self.before.append(Instruction(clusters.renew, (one["relation"], index), self.node))
            sought = self._column(key)
            self._emit(scans.join, *outs, loop.parents, self._new(), self._new(), *source, index, sought, *outer)
        self.loops.append(loop)
        packed = key if index != op.NO_INDEX else Linear()
        for register, bit, mask in one.items:
            self.varying[register], self.fields[register] = len(self.loops) - 1, (cursor + op.SOUGHT, bit, mask)
            packed += held_in(register) * (1 << bit)
        self.keys[_ordered(packed)] = self._define(cursor + op.SOUGHT, loop.keys)
        value = self._define(cursor + op.VALUE, values)
        self._assign_to(cursor + op.WEIGHED, self._map(operators.MULTIPLY, value, one.number("weight")))

    def _weighed(self, one: Instruction, value: int) -> None:
        self._assign_to(one.number("out"), self._map(operators.MULTIPLY, value, one.number("weight")))
        if one.passing:
            self._require(operators.UNEQUAL, one.number("out"), ZERO)

    def _look_up(self, one: Instruction) -> None:
        keys, loop = self._column(one.form("key")), self.loops[-1]
        found = self._result(tuples.look_up, loop.active, loop.row, one["relation"], keys, *self.spare)
        self._weighed(one, self._define(found, found))

    def _exists(self, one: Instruction) -> None:
        sought = one["relation"], one["index"], self._column(one.form("key"))
        self._define(one.number("out"), self._result(tuples.exists, self.loops[-1].active, *sought))

    def _read(self, address: Linear) -> int:
        if not address.terms:
            return address.offset
        found = self._result(lanes.gather, self.loops[-1].active, *self._address(address))
        return self._define(found, found)

    def _fetch(self, one: Instruction) -> None:
        self._assign_to(one.number("out"), self._read(one.form("address")))

    def _weigh(self, one: Instruction) -> None:
        self._weighed(one, self._read(one.form("address")))

    def _complement(self, one: Instruction) -> None:
        rest = self._map(operators.SUBTRACT, ONE, one.number("degree"))
        self._require(operators.MORE, rest, self.memory.constant(operators.SUM_ROUNDING))
        self._assign_to(one.number("out"), self._map(operators.MULTIPLY, rest, one.number("weight")))

    def _compare(self, one: Instruction) -> None:
        self._require(*map(one.number, ("operator", "a", "b")))

    def _inside(self, one: Instruction) -> None:
        self._guard(lanes.inside, self._column(one.form("index")), one["span"], int(bool(one.passing)))

    def _whole(self, one: Instruction) -> None:
        self._guard(lanes.whole, self._column(one.number("x")), outs=[out := self._new()])
        self._define(one.number("out"), out)

    def _calculate(self, one: Instruction) -> None:
        self._assign_to(one.number("out"), self._map(*map(one.number, ("operator", "a", "b"))))

    def _finite_product(self, one: Instruction) -> None:
        self._assign_to(out := one.number("out"), self._map(operators.MULTIPLY, one.number("a"), one.number("b")))
        self._emit(lanes.require_finite, self.loops[-1].span, self.loops[-1].active, self._column(out))

    def _affine(self, one: Instruction) -> None:
        total = one.number("offset")
        for coefficient, register in one.items:
            real = self._result(lanes.to_real, self._column(register))
            term = self._map(operators.MULTIPLY, coefficient, self._define(real, real))
            total = term if total == ZERO else self._map(operators.ADD, total, term)
        self._assign_to(one.number("out"), total)

    def _draw(self, one: Instruction) -> None:
        keys = [self._column(Linear() + key) for (key,) in one.items]
        self._define(one.number("out"), self._result(lanes.draw, one["site"], one["normal"], len(keys), *keys))

    def _merge(self, one: Instruction) -> None:
        start, offsets = self._address(one.form("address"))
        values = self._column(self._map(operators.MULTIPLY, one.number("a"), one.number("b")))
        self._emit(lanes.merge, start, self.loops[-1].span, self.loops[-1].active, offsets, values, one["mode"])

    def _keep_greatest(self, one: Instruction) -> None:
        (start, offsets), values = self._address(one.form("address")), self._column(one.number("value"))
        self._emit(lanes.keep_greatest, start, self.loops[-1].span, self.loops[-1].active, offsets, values, one["size"])

    def _put(self, one: Instruction) -> None:
        relation, mode, loop, rivals = one.number("relation"), one["mode"], self.loops[-1], Linear(1)
        keys, values = self._column(one.form("key")), self._column(one.number("value"))
        if keys == loop.keys and not any(outer.keys for outer in self.loops[:-1]) and self.puts[relation] == 1:
            rivals = held_in(count := self.memory.cells())  # no key comes twice
            self.before.append(Instruction(op.fetch, (count, Linear(relation + COUNT)), self.node))
        elif len(self.memory.relations[relation]) == 1 and not self.after:
            self.before.append(Instruction(accumulator.begin, (self.accumulator,), self.node))
            self.after.append(Instruction(accumulator.finish, (relation, self.accumulator, mode), self.node))
            return self._emit(accumulator.put, relation, self.accumulator, loop.span, loop.active, keys, values, mode)
        return self._emit(tuples.put, relation, loop.span, loop.active, loop.row, keys, values, mode, rivals)


def _ordered(form: Linear) -> Linear:
    return Linear(form.offset, tuple(sorted(form.terms)))
