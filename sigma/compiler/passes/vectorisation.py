"""Vectorisation: loops that only add up products of dense arrays become contractions (einsum recognition).

    for each i:                             map_along t = tanh(Net)
      fetch x = Net[i]                      contract  Out[j] += W[i,j] * t[i]
      calculate t = tanh(x)          ->
      for each j:
        fetch w = W[i,j]
        merge Out[j] += w * t

Some loops of a nest are chosen as its *axes*. What does not depend on them stays as it is, in order, which interchanges
them with the other loops. What does is evaluated symbolically, as a product of arrays, until it is added to something.
Where an axis stands in the way, the nest is tried again with that loop left scalar (Allen and Kennedy, 1987).
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial, reduce
from itertools import combinations
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.backend.memory import Memory
from sigma.compiler.passes.contractions import Axis, add_products
from sigma.compiler.rules.bounds import FINITE, bound_of
from sigma.graph.factor_graph import Node
from sigma.ir.linear import Linear, Terms, held_in
from sigma.ir.loops import Block, Instruction, Statement, instructions_in
from sigma.vm import instructions as op, operators
from sigma.vm.header import ONE, ZERO
from sigma.vm.inference import networks
from sigma.vm.operation import Handler
from sigma.vm.storage.memory import SUM
from sigma.vm.tensor import stencils

# These write nothing but their own registers, so it does not matter how often they are done, or whether at all.
_PURE = {
    *(op.each, op.scan, op.inside, op.weigh, op.look_up, op.whole, op.compare, op.complement, op.fetch, op.clamp),
    *(op.digit, op.affine, op.calculate, op.draw, op.split, op.total, op.each_line, op.exists),
}
# Doing one of these twice is the same as doing it once.
_IDEMPOTENT = {op.assign, networks.ensure}
_MOVABLE = {*_PURE, *_IDEMPOTENT, op.clear_once, op.merge, stencils.keep_greatest}


class Factor(Struct, frozen=True):
    """An array, as an address that depends on the counters of the axes, and a bound on the size of its values."""

    address: Linear
    bound: float = FINITE


_UNIT = Factor(Linear(ONE), 1.0)


class _Obstacle(Exception):
    """One of these axes must stay a loop."""

    def __init__(self, axes: Iterable[Axis]) -> None:
        self.axes = list(axes)


def vectorise(block: Block, memory: Memory) -> None:
    """Rewrite the outermost nests that can be."""
    for position, statement in enumerate(block.body):
        if isinstance(statement, Block):
            vectorise(statement, memory)
        elif (
            statement.handler is op.each and not block.searches and (nest := _rewritten(block.body[position:], memory))
        ):
            block.body[position:] = nest
            return


def _is_movable(statement: Statement) -> bool:
    if isinstance(statement, Block):
        return not statement.searches and all(map(_is_movable, reversed(statement.body)))  # a store comes last
    return statement.handler in _MOVABLE and (statement.handler is not op.merge or statement["mode"] == SUM)


def _rewritten(nest: list[Statement], memory: Memory) -> list[Statement] | None:
    """The nest with its first loop as an axis, and as many of the others as can be."""
    if not _is_movable(Block(nest)):
        return None
    instructions = list(instructions_in(Block(nest)))
    if carries_values(instructions, memory):
        return None
    chosen = {instruction for instruction in instructions if instruction.handler is op.each}
    while nest[0] in chosen:
        try:
            return _Rewriter(memory, chosen).block(nest)
        except _Obstacle as obstacle:
            chosen.remove(min(obstacle.axes, key=lambda axis: axis.capacity or 0).loop)
    return None


def carries_values(instructions: Sequence[Instruction], memory: Memory) -> bool:
    """Whether one turn may read or replace what another wrote, so that their order matters."""
    touched: dict[Handler | None, set[int]] = {None: set()}
    touched.update({writer: set() for writer in (op.merge, op.put, op.assign, stencils.keep_greatest)})
    shifts: dict[Terms, int] = {}
    for instruction in (one for one in instructions if one.handler is not op.clear_once):  # which comes before all
        if instruction.handler is op.inside and instruction.passing and (index := instruction.form("index")).terms:
            shifts[index.terms] = min(shifts.get(index.terms, 0), index.offset)
        addresses = [memory.allocation_of(at) for at in instruction.addresses(partial(_first_cell, shifts))]
        if instruction.handler in touched:
            touched[instruction.handler].add(addresses.pop(0))
        touched[None].update(addresses)
    return sum(map(len, touched.values())) > len(set().union(*touched.values()))


def _first_cell(shifts: Mapping[Terms, int], address: Linear) -> int:
    """An index such as x - 1 puts an address's offset before its array, but has been tested not to be negative."""
    cell = address.offset
    for terms, shift in shifts.items():
        stride = address.stride(terms[0][0]) // terms[0][1]
        if stride > 0 and all(address.stride(register) == stride * scale for register, scale in terms):
            cell -= stride * shift
    return cell


class _Rewriter:
    """`axes` are the open ones, by counter. `guards` are the products that dropped tests required not to be 0."""

    def __init__(self, memory: Memory, chosen: set[Instruction]) -> None:
        self.memory, self.chosen = memory, chosen
        self.axes: dict[int, Axis] = {}
        self.guards: list[list[Factor]] = []
        self.products: dict[int, list[Factor]] = {}  # what each register that depends on an axis would hold
        self.clamps: dict[int, Instruction] = {}  # by the register that each would write
        self.bounds: dict[int, float] = {ZERO: 0.0, ONE: 1.0}  # on the others
        self.body: list[Statement] = []
        self.node: Node | None = None

    def block(self, statements: Sequence[Statement]) -> list[Statement]:
        outer = self.axes, self.guards, self.body
        self.axes, self.guards, self.body = dict(self.axes), list(self.guards), (body := list[Statement]())
        for statement in statements:
            if isinstance(statement, Block):
                self.body.append(replace(statement, body=self.block(statement.body)))
            else:
                self.node = statement.node
                self._rewrite(statement)
        self.axes, self.guards, self.body = outer
        return body

    def _rewrite(self, instruction: Instruction) -> None:
        handler, operands = instruction.handler, instruction.operands
        varying = self._axes_of(factor for address in instruction.addresses() for factor in self._factors(address))
        if handler is op.merge and self.axes:
            self._add(instruction.form("address"), self._product(instruction, "a", "b"))
        elif handler is stencils.keep_greatest and self.axes:
            self._keep_greatest(instruction)
        elif instruction in self.chosen and not varying:
            self._open(instruction)
        elif not varying:
            self._hoist(instruction)
        elif handler is op.fetch or (handler is op.weigh and instruction.passing):
            product = self._read(instruction.form("address"))
            if handler is op.weigh:
                self.guards.append(product := product + self._product(instruction, "weight"))
            self.products[instruction.number("out")] = product
        elif handler is op.calculate and operands[1] == operators.MULTIPLY:
            self.products[instruction.number("out")] = self._product(instruction, "a", "b")
        elif handler is op.calculate:
            a, b = (self._multiplied(self._product(instruction, name)) for name in "ab")
            self.products[instruction.number("out")] = [self._map(instruction.number("operator"), a, b)]
        elif handler in (op.affine, op.draw) and self.products.keys().isdisjoint(list(instruction.addresses())[1:]):
            make = self._affine if handler is op.affine else self._draw
            self.products[instruction.number("out")] = [make(instruction, self._line(varying))]
        elif handler is op.inside and instruction.passing:
            self._narrow(instruction, varying)
        elif handler is op.clamp:
            axis, _ = self._shifted(instruction.form("value"), varying)
            self.clamps[instruction.number("out")] = instruction
            self.products[instruction.number("out")] = self._factors(axis.counter)
        else:
            raise _Obstacle(varying)

    def _line(self, axes: Sequence[Axis]) -> Axis:
        """The one axis of an instruction that can take no more."""
        if len(axes) > 1 or axes[0].capacity is None:
            raise _Obstacle(axes)
        return axes[0]

    def _made(self, axis: Axis, handler: Handler, *operands: int | Linear) -> Factor:
        """The line that an instruction writes to new cells."""
        self._emit(handler, out := self.memory.cells(axis.capacity or 0), *operands)
        return Factor(held_in(axis.counter) - axis.start + out)

    def _affine(self, affine: Instruction, axis: Axis) -> Factor:
        total, counts = (
            Factor(Linear(affine.number("offset"))),
            self._made(axis, stencils.count_along, axis.start, axis.span),
        )
        for coefficient, register in affine.items:
            if register == axis.counter:
                term = counts if coefficient == ONE else self._multiplied([counts, Factor(Linear(coefficient))])
            else:
                self._emit(op.affine, out := self.memory.cells(), ZERO, 1, coefficient, register)
                term = Factor(Linear(out))
            total = self._map(operators.ADD, total, term)
        return total

    def _draw(self, draw: Instruction, axis: Axis) -> Factor:
        keys = [word for (key,) in draw.items for word in axis.line(Linear() + key)]
        return self._made(axis, stencils.draw_along, draw["site"], draw["normal"], axis.span, len(draw.items), *keys)

    def _shifted(self, index: Linear, varying: Sequence[Axis]) -> tuple[Axis, Linear]:
        """An index as one axis's counter plus what does not vary."""
        shift, stride = index.split((axis := self._line(varying)).counter)
        if stride != 1 or any(register in self.products for register, _ in shift.terms):
            raise _Obstacle(varying)
        return axis, shift

    def _narrow(self, test: Instruction, varying: Sequence[Axis]) -> None:
        axis, shift = self._shifted(test.form("index"), varying)
        if self._axes_of(factor for register, _ in test.form("span").terms for factor in self._factors(register)):
            raise _Obstacle(varying)
        if test.operands not in axis.tests:
            part, tests = self.memory.cells(stencils.PART), axis.tests | {test.operands}
            self._emit(stencils.narrow, part, axis.span, axis.start, shift, test["span"])
            self.axes[axis.counter] = Axis(axis.loop, part, axis.capacity, False, held_in(part + stencils.START), tests)

    def _read(self, address: Linear) -> list[Factor]:
        """An array, which is first copied if it is read through a clamp."""
        register = next((register for register, _ in address.terms if register in self.clamps), None)
        if register is None:
            return self._array(address)
        (line, stride), clamp = address.split(register), self.clamps[register]
        varying = self._axes_of(factor for other, _ in address.terms for factor in self._factors(other))
        axis, shift = self._shifted(clamp.form("value"), varying)
        if any(other in self.products or other in self.axes for other, _ in line.terms):
            raise _Obstacle(varying)
        return [self._made(axis, stencils.fetch_clamped, line, stride, axis.start + shift, clamp["span"], axis.span)]

    def _keep_greatest(self, instruction: Instruction) -> None:
        axis, target = self._line(list(self.axes.values())), instruction.form("address")
        if self.guards:
            raise _Obstacle([axis])
        self._array(target)
        (out, do), (a, da) = axis.line(target), axis.line(self._multiplied(self._product(instruction, "value")).address)
        self._emit(stencils.keep_greatest_along, out, instruction["size"], a, do, da, axis.span)

    def _open(self, loop: Instruction) -> None:
        span = loop.form("span")
        address = self.memory.cells(2) if span.terms else span.offset
        if span.terms:
            self._emit(op.copy, Linear(address), span, Linear(2))
        axis = Axis(loop, address, self.memory.capacities.get(address), self.memory.is_constant_span(address))
        self.axes[axis.counter] = axis

    def _hoist(self, instruction: Instruction) -> None:
        if instruction.handler in _IDEMPOTENT:  # it must be done if, and only if, some turn reaches it
            unsure = [axis for axis in self.axes.values() if axis.capacity is None]
            if unsure or self.guards:
                raise _Obstacle(unsure or self._axes_of(self.guards[0]))
            for axis in self.axes.values():
                if not axis.is_constant:
                    self.body.append(Instruction(op.inside, (Linear(), Linear(axis.span)), self.node, True))
        elif instruction.handler is op.calculate:
            bounds = (self.bounds.get(instruction.number(name), FINITE) for name in "ab")
            self.bounds[instruction.number("out")] = bound_of(operators.NAMES[instruction.number("operator")], *bounds)
        self.body.append(instruction)

    def _factors(self, address: int) -> list[Factor]:
        if address in self.axes:
            return [Factor(held_in(address))]
        return self.products.get(address) or [Factor(Linear(address), self.bounds.get(address, FINITE))]

    def _product(self, instruction: Instruction, *names: str) -> list[Factor]:
        registers = map(instruction.number, names)
        return [factor for register in registers if register != ONE for factor in self._factors(register)]

    def _array(self, address: Linear) -> list[Factor]:
        """What is at an address, which may not be gathered through another array, or walked backward."""
        for register, stride in address.terms:
            if register in self.products or (register in self.axes and stride < 0):
                raise _Obstacle(self._axes_of(self._factors(register)))
        return [Factor(address)] if address.terms else self._factors(address.offset)

    def _axes_of(self, factors: Iterable[Factor]) -> list[Axis]:
        counters = {register for factor in factors for register, _ in factor.address.terms}
        return [axis for counter, axis in self.axes.items() if counter in counters]

    def _multiplied(self, factors: Sequence[Factor]) -> Factor:
        return reduce(lambda a, b: self._map(operators.MULTIPLY, a, b), factors) if factors else _UNIT

    def _map(self, operator: int, a: Factor, b: Factor) -> Factor:
        """An elementwise operation, along at most one axis."""
        axes, bound = self._axes_of([a, b]), bound_of(operators.NAMES[operator], a.bound, b.bound)
        if not axes:
            self._emit(op.calculate, out := self.memory.cells(), operator, self._register(a), self._register(b))
            return Factor(Linear(out), bound)
        axis = self._line(axes)
        (first, da), (second, db) = axis.line(a.address), axis.line(b.address)
        return replace(self._made(axis, op.map_along, operator, first, second, da, db, axis.span), bound=bound)

    def _register(self, scalar: Factor) -> int:
        if not scalar.address.terms:
            return scalar.address.offset
        self._emit(op.fetch, out := self.memory.cells(), scalar.address)
        return out

    def _add(self, target: Linear, product: list[Factor]) -> None:
        """Add a product to an array, summing over the axes that the array lacks."""
        self._check_target(target)
        product = self._guarded(product)
        arrays = [factor for factor in product if self._axes_of([factor])]
        scalars = [factor for factor in product if factor not in arrays]
        while len(arrays) > 2:
            pair = min(combinations(arrays, 2), key=lambda pair: len(self._axes_of(pair)))
            arrays = [*_without(arrays, pair), self._multiplied(pair)]
        used, axes = self._axes_of([Factor(target), *arrays]), list(self.axes.values())
        if used and (repeats := [axis for axis in axes if axis.is_constant and axis not in used]):
            scalars += [Factor(Linear(self.memory.constant(axis.capacity or 0))) for axis in repeats]
            axes = [axis for axis in axes if axis not in repeats]
        a, b, scale = [*arrays, self._multiplied(scalars), _UNIT, _UNIT][:3]
        for handler, operands in add_products(axes, target, a.address, b.address, self._register(scale)):
            self._emit(handler, *operands)

    def _check_target(self, target: Linear) -> None:
        written = self._axes_of(self._array(target))
        if len({target.stride(axis.counter) for axis in written}) < len(written):  # its lines would overlap
            raise _Obstacle(written)
        sparse = self._axes_of(factor for guard in self.guards for factor in guard)
        if all(axis.capacity is None and axis in sparse for axis in self.axes.values()):  # mostly a cell or two
            raise _Obstacle(sparse)

    def _guarded(self, product: list[Factor]) -> list[Factor]:
        """The same product, but sure to be 0 wherever a dropped test would have skipped it."""
        guards = [factor for factor in product if any(factor in guard for guard in self.guards)]
        for guard in self.guards:
            if not all(factor in guards and factor.bound < inf for factor in guard):
                raise _Obstacle(self._axes_of(guard))
        unbounded = [factor for factor in product if factor.bound == inf]
        if not (guards and unbounded):
            return product
        scaled = self._map(operators.SCALING, self._multiplied(guards), self._multiplied(unbounded))
        return [scaled, *_without(product, guards + unbounded)]

    def _emit(self, handler: Handler, *operands: int | Linear) -> None:
        self.body.append(Instruction(handler, operands, self.node))


def _without(factors: Iterable[Factor], some: Iterable[Factor]) -> Iterator[Factor]:
    return (Counter(factors) - Counter(some)).elements()
