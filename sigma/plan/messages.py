"""The steps that pass a network's messages.

Factors are multiplied and summed, two at a time, down to a total. Run backward, the same tree gives each factor the
product of all the others. If the tables would pass the budget, a bucket is split into mini-buckets, each of which
sums out its own copy of the variable against a guess at the rest; the guesses are then mended until they settle.
"""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import combinations

from sigma.kernels import live, products, steps as kinds
from sigma.kernels.contraction import FRESH, FRESH_SPAN
from sigma.kernels.header import ALWAYS, ONE, READING, TEACHING
from sigma.plan.assembler import Assembler
from sigma.plan.elimination import Elimination
from sigma.plan.instances import LONG_AXIS

# A need that marks what a guess depends on, and which is therefore repeated.
GUESSING = 1 << 20
# The cells that one iteration of loopy propagation may take, beyond those of the factors.
LOOPY_CELLS = 2**21
# With more tensors than this in a bucket, they are taken in order of size instead of by best pair.
MOST_PAIRED = 6
# A few tensors of one large shape are multiplied in pairs, which vectorises.
LARGE_SHAPE, MOST_PLAIN_FACTORS = 64, 4
# Trimming by one factor takes about as long as this many products, and one for each of its cells.
TRIMMING_COST = 2000
# A message is rescaled once more leaves than this have been multiplied into it, or twice as many on the way back.
# Few will leave the range of floats sooner, and those that do are worked out again on wide weights.
MOST_UNSCALED = 32


@dataclass(slots=True, eq=False)
class Tensor:
    """`needs` has the modes in which the message back to it is wanted, and `back` is where that goes."""

    address: int
    strides: dict[int, int]
    needs: int = 0
    back: Tensor | None = None
    is_row: bool = False  # if so, the message back to it has its own strides, and is only read
    unscaled: int = 1  # the leaves multiplied into it since it was last rescaled
    made_at: int = 0  # where, among its steps, its contraction says how to clear it
    spanned: bool = False  # whether it is read from its first live cell to its last


@dataclass(slots=True)
class _Node:
    out: Tensor
    inputs: Sequence[Tensor]
    record: int = 0  # only a product of many has one


class Steps:
    def __init__(self) -> None:
        self.words = array("q")

    def add(self, kind: int, needs: int, *operands: int) -> None:
        self.words.extend((kind, needs, len(operands) + kinds.OPERANDS, *operands))


_UNIT = Tensor(ONE, {}, unscaled=0)


class Passing:
    """`sizes` and `spans` give each variable's capacity and the address of its live range."""

    def __init__(self, asm: Assembler, name: str, sizes: Sequence[int], spans: Sequence[int], budget: int) -> None:
        self.asm, self.name, self.sizes, self.spans, self.budget = asm, name, sizes, spans, budget
        self._once, self._looped, self._usual, self._unusual = Steps(), Steps(), Steps(), Steps()
        self._nodes: list[_Node] = []
        self._holders: dict[int, dict[Tensor, None]] = defaultdict(dict)
        self._ranks: dict[int, tuple[bool, int]] = {}
        self._cuts: list[tuple[int, list[Tensor]]] = []

    def plan(self, leaves: Sequence[Tensor], constraints: Sequence[Tensor] = ()) -> None:
        """`constraints` are leaves whose zeros may be used to narrow live ranges before anything is multiplied."""
        elimination = Elimination([frozenset(leaf.strides) for leaf in leaves], self.sizes)
        if found := self._exact_order(leaves, elimination):
            cost, order = found
            if constraints and cost > sum(TRIMMING_COST + self._size(tensor.strides) for tensor in constraints):
                for tensor in (*constraints, *reversed(constraints), *constraints):
                    self._once.add(kinds.TRIM, ALWAYS, tensor.address, *self.axes(tensor))
            self._pass_forward(leaves, order, math.inf)
        else:
            order = elimination.loopy_order(self.budget)
            self._pass_forward(leaves, order, min(self.budget, LOOPY_CELLS) // len(order))
        if self._cuts:
            self._repeat_until_settled()
        self._pass_back(repeated=False)

    def _exact_order(self, leaves: Sequence[Tensor], elimination: Elimination) -> tuple[float, list[int]] | None:
        """Pairing the factors makes less than an order's whole tables, so close calls are settled by trial plans."""
        orders = elimination.exact_orders(2 * self.budget)
        if len(orders) == 1 and orders[0][0] <= self.budget:
            return orders[0]
        fitting = []
        for cost, order in orders:
            trial = Passing(Assembler(), self.name, self.sizes, self.spans, self.budget)
            trial._pass_forward([Tensor(0, leaf.strides, leaf.needs) for leaf in leaves], order, math.inf)
            cells = 2 * sum(self._size(node.out.strides) for node in trial._nodes)  # forward and back
            products = sum(self._size({v for tensor in node.inputs for v in tensor.strides}) for node in trial._nodes)
            if min(cost, cells) <= self.budget:
                fitting.append((products + cells, (cost, order)))
        return min(fitting)[1] if fitting else None

    def _pass_forward(self, leaves: Sequence[Tensor], order: Sequence[int], limit: float) -> None:
        self._ranks = {variable: (self.sizes[variable] < LONG_AXIS, rank) for rank, variable in enumerate(order)}
        for leaf in leaves:
            self._enter(leaf)
        for variable in order:
            if self._holders[variable]:
                self._eliminate(variable, limit)

    def steps_for(self, needs: int) -> Steps:
        """Steps that come after the total. Those that only reading or teaching wants are set apart, to be skipped."""
        return self._usual if needs & ~(READING | TEACHING) else self._unusual

    def write(self) -> tuple[int, int]:
        """Put the steps in the code. Gives the address of them all, and of those that come after the total."""
        asm = self.asm
        start = asm.table(self._once.words)
        if self._cuts:
            self._looped.add(kinds.REPEAT, ALWAYS, start + len(self._once.words))
        asm.table(self._looped.words)
        self._usual.add(kinds.END_UNLESS, -1, READING | TEACHING)
        after = asm.table(self._usual.words)
        asm.table(self._unusual.words)
        asm.table([kinds.END])
        return start, after

    def axes(self, first: Tensor, second: Tensor = _UNIT, third: Tensor = _UNIT) -> list[int]:
        """The axes of a step on up to three tensors, in the order that walks all, or else the largest, as they lie."""
        out, a, b = first.strides, second.strides, third.strides
        variables = list({**out, **a, **b})
        if len(variables) > 2 and self._ranks and all(map(self._is_laid_out, (out, a, b))):
            variables.sort(key=self._ranks.__getitem__)
        elif len(variables) > 1:
            least, middle, most = sorted((out, a, b), key=self._size)
            variables.sort(key=lambda v: (most.get(v, math.inf), middle.get(v, 0), least.get(v, 0)), reverse=True)
        words = [len(variables)]
        for variable in variables:
            words += (self.spans[variable], out.get(variable, 0), a.get(variable, 0), b.get(variable, 0))
        return words

    def rescale(self, steps: Steps, needs: int, tensor: Tensor, how: int) -> None:
        steps.add(kinds.RESCALE, needs, tensor.address, how, *self.axes(tensor))
        tensor.unscaled = 1

    def _forward(self, tensor: Tensor) -> Steps:
        """What no guess reaches is worked out once, however often the rest is repeated."""
        return self._looped if tensor.needs & GUESSING else self._once

    def _size(self, scope: Collection[int]) -> int:
        return math.prod(map(self.sizes.__getitem__, scope))

    def _layout(self, scope: Collection[int]) -> tuple[dict[int, int], int]:
        strides, size = {}, 1
        for variable in sorted(scope, key=self._ranks.__getitem__, reverse=True) if len(scope) > 1 else scope:
            strides[variable] = size
            size *= self.sizes[variable]
        return strides, size

    def _is_laid_out(self, strides: dict[int, int]) -> bool:
        return len(strides) <= 1 or strides == self._layout(strides)[0]

    def _new(self, scope: Collection[int], needs: int = 0) -> Tensor:
        strides, size = self._layout(scope)
        return Tensor(self.asm.cells(size, self.name), strides, needs)

    def _enter(self, tensor: Tensor) -> None:
        for variable in tensor.strides:
            self._holders[variable][tensor] = None
        if not tensor.strides:
            tensor.back = _UNIT
            self._forward(tensor).add(kinds.TALLY, ALWAYS, tensor.address)

    def _eliminate(self, variable: int, limit: float) -> None:
        buckets = self._mini_buckets(list(self._holders[variable]), limit)
        if len(buckets) > 1:
            guesses = [self._new([variable], ALWAYS | GUESSING) for _ in buckets]
            self._cuts.append((variable, guesses))
            buckets = [[*bucket, guess] for bucket, guess in zip(buckets, guesses, strict=True)]
        for bucket in buckets:
            for tensor in bucket:
                for other in tensor.strides:
                    self._holders[other].pop(tensor, None)
            scope = {other for tensor in bucket for other in tensor.strides}
            self._enter(self._combine(bucket, {v for v in scope if v != variable and self._holders[v]}))

    def _mini_buckets(self, tensors: list[Tensor], limit: float) -> list[list[Tensor]]:
        if limit == math.inf:
            return [tensors]
        buckets: list[tuple[set[int], list[Tensor]]] = []
        for tensor in sorted(tensors, key=lambda tensor: -len(tensor.strides)):
            for scope, members in buckets:
                if tensor.strides.keys() <= scope or self._size(scope | tensor.strides.keys()) <= limit:
                    scope.update(tensor.strides)
                    members.append(tensor)
                    break
            else:
                buckets.append((set(tensor.strides), [tensor]))
        return [members for _, members in buckets]

    def _combine(self, bucket: list[Tensor], kept: set[int]) -> Tensor:
        """The product of a bucket, summed down to the kept variables."""
        if len(bucket) > 2:
            alike: dict[frozenset[int], list[Tensor]] = defaultdict(list)
            for tensor in bucket:
                alike[frozenset(tensor.strides)].append(tensor)
            # A lone group leaves one out, for the contraction that sums it.
            last = [max(bucket, key=_urgency)] if len(alike) == 1 else []
            groups = ([tensor for tensor in group if tensor not in last] for group in alike.values())
            bucket = [tensor for group in groups for tensor in self._multiply(group)] + last
            bucket.sort(key=lambda tensor: self._size(tensor.strides))
        while len(bucket) > 2:
            pairs = combinations(bucket[:MOST_PAIRED], 2)
            a, b = min(pairs, key=lambda pair: self._size({**pair[0].strides, **pair[1].strides}))
            bucket = [tensor for tensor in bucket if tensor is not a and tensor is not b]
            needed = kept.union(*(tensor.strides for tensor in bucket))
            bucket.insert(0, self._contract(a, b, {**a.strides, **b.strides}.keys() & needed))
        return self._contract(bucket[0], bucket[1] if len(bucket) > 1 else _UNIT, kept)

    def _contract(self, a: Tensor, b: Tensor, scope: Collection[int]) -> Tensor:
        out = self._new(scope, a.needs | b.needs)
        steps = self._forward(out)
        out.made_at = len(steps.words) + kinds.OPERANDS + 3  # the FRESH below, which `_product` may change
        self._add_contraction(steps, ALWAYS, out, a, b, FRESH)
        return self._made(_Node(out, (a, b)))

    def _made(self, node: _Node) -> Tensor:
        self._nodes.append(node)
        node.out.unscaled = sum(tensor.unscaled for tensor in node.inputs)
        if node.out.unscaled > MOST_UNSCALED and node.out.strides:
            self.rescale(self._forward(node.out), ALWAYS, node.out, live.COUNTED)
        return node.out

    def _add_contraction(self, steps: Steps, needs: int, out: Tensor, a: Tensor, b: Tensor, clearing: int) -> None:
        kind, axes, kept = kinds.CONTRACT, self.axes(out, a, b), list(out.strides.values())
        if kept in ([], [1]) and axes[0] - len(kept) <= 1:
            # An axis of one cell stands in for the kept or the summed one that is missing.
            missing = [1] * (not kept) + [0] * (axes[0] == len(kept))
            kind, axes[0] = kinds.CONTRACT_LINE, 2
            axes += [word for stride in missing for word in (self.asm.span(0, 1), stride, 0, 0)]
        steps.add(kind, needs, out.address, a.address, b.address, clearing, *axes)

    def _multiply(self, group: list[Tensor]) -> list[Tensor]:
        strides, size = self._layout(group[0].strides)
        paired = MOST_PLAIN_FACTORS if size >= LARGE_SHAPE else 1 if len(strides) == 1 else 2
        if len(group) <= paired:
            return group
        inputs = [
            tensor
            if (len(strides) == 1 or tensor.strides == strides) and (not tensor.back or tensor.back.strides == strides)
            else self._contract(tensor, _UNIT, strides)
            for tensor in group
        ]
        return [self._product(inputs, strides)]

    def _product(self, inputs: list[Tensor], strides: dict[int, int]) -> Tensor:
        """One step sends messages back to all the inputs, so those that need them less often are a product apart."""
        if len(inputs) == 1:
            return inputs[0]
        most = max(map(_urgency, inputs))
        if len(lesser := [tensor for tensor in inputs if _urgency(tensor) < most]) > 1:
            inputs = [self._product(lesser, strides), *(tensor for tensor in inputs if _urgency(tensor) == most)]
        if sum(tensor.unscaled for tensor in inputs) > 3 * MOST_UNSCALED:
            half = len(inputs) // 2
            inputs = [self._product(inputs[:half], strides), self._product(inputs[half:], strides)]
        out = self._new(strides)
        for tensor in inputs:
            out.needs |= tensor.needs
            if tensor.made_at:
                self._forward(tensor).words[tensor.made_at] = FRESH_SPAN
        out.spanned = True
        record = self.asm.table([len(inputs), *(w for t in inputs for w in (t.address, min(t.strides.values()), 0))])
        self._forward(out).add(kinds.MULTIPLY, ALWAYS, out.address, record, *self.axes(out))
        return self._made(_Node(out, inputs, record))

    def _pass_back(self, repeated: bool) -> None:
        for node in reversed(self._nodes):
            if node.record and node.out.needs and bool(node.out.needs & GUESSING) == repeated:
                self._leave_each_out(node)
            for tensor, other in () if node.record else (node.inputs, node.inputs[::-1]):
                if tensor.needs and bool(tensor.needs & GUESSING) == repeated:
                    self._send_back(node, tensor, other)

    def _backward(self, tensor: Tensor) -> Steps:
        return self._looped if tensor.needs & GUESSING else self.steps_for(tensor.needs)

    def _back_of(self, tensor: Tensor) -> Tensor:
        if not tensor.back:
            tensor.back = self._new(tensor.strides)
            tensor.back.strides = tensor.strides if tensor.is_row else tensor.back.strides
        return tensor.back

    def _arriving(self, node: _Node) -> Tensor:
        """The message back to a node's result, rescaled if it needs that."""
        back = node.out.back
        assert back
        if back.unscaled > 2 * MOST_UNSCALED:
            self.rescale(self._backward(node.out), node.out.needs, back, live.UNCOUNTED)
        return back

    def _send_back(self, node: _Node, tensor: Tensor, other: Tensor) -> None:
        if _is_its_own_message(node, tensor, other):
            tensor.back = other
            return
        back, out = self._arriving(node), self._back_of(tensor)
        out.unscaled = back.unscaled + other.unscaled
        clearing = FRESH_SPAN if tensor.spanned or out.spanned else FRESH
        self._add_contraction(self._backward(tensor), tensor.needs, out, back, other, clearing)

    def _leave_each_out(self, node: _Node) -> None:
        back = self._arriving(node)
        unscaled = back.unscaled + sum(tensor.unscaled for tensor in node.inputs)
        for position, tensor in enumerate(node.inputs):
            out = self._back_of(tensor)
            out.unscaled = unscaled - tensor.unscaled
            self.asm.code[node.record + 1 + position * products.INPUT + products.BACK] = out.address
        self._backward(node.out).add(kinds.LEAVE_OUT, node.out.needs, back.address, node.record, *self.axes(node.out))

    def _repeat_until_settled(self) -> None:
        self._pass_back(repeated=True)
        for variable, guesses in self._cuts:
            pairs = [word for guess in guesses if guess.back for word in (guess.address, guess.back.address)]
            operands = self.spans[variable], len(guesses), self.asm.cells(self.sizes[variable]), *pairs
            self._once.add(kinds.RESET_CUT, ALWAYS, *operands)
            self._looped.add(kinds.MEND_CUT, ALWAYS, *operands)
        self._once.add(kinds.BEGIN_REPEATING, ALWAYS)


def _urgency(tensor: Tensor) -> int:
    """How often the message back to it is wanted: never, on demand, in each solve, or in each iteration."""
    return bool(tensor.needs) + bool(tensor.needs & ~(READING | TEACHING)) + bool(tensor.needs & GUESSING)


def _is_its_own_message(node: _Node, tensor: Tensor, other: Tensor) -> bool:
    """At a root, the message back to one input is just the other, and need not be copied if it is only to be read."""
    only_read = tensor.is_row or tensor.made_at or tensor.spanned
    whole = not tensor.spanned or len(tensor.strides) == 1
    settled = not node.out.needs & GUESSING
    return bool(only_read and whole and settled) and node.out.back is _UNIT and tensor.strides == other.strides
