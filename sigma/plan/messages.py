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

from sigma.kernels import networks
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
# A few tensors of one large shape are multiplied in pairs, which vectorises; more need an exponent per cell.
LARGE_SHAPE, MOST_PLAIN_FACTORS = 64, 4


@dataclass(slots=True, eq=False)
class Tensor:
    """`needs` has the modes in which the message back to it is wanted, and `back` is where that goes."""

    address: int
    strides: dict[int, int]
    needs: int = 0
    back: Tensor | None = None
    made_at: int = 0  # where, among its steps, its contraction says how to clear it
    spanned: bool = False  # whether it is read from its first live cell to its last


@dataclass(slots=True)
class _Node:
    out: Tensor
    inputs: Sequence[Tensor]
    work: int = 0  # only a product of many has any


class Steps:
    def __init__(self) -> None:
        self.words = array("q")

    def add(self, kind: int, needs: int, *operands: int) -> None:
        self.words.extend((kind, needs, len(operands) + networks.OPERANDS, *operands))


_UNIT = Tensor(ONE, {})


class Passing:
    """`sizes` and `spans` give each variable's capacity and the address of its live range."""

    def __init__(self, asm: Assembler, name: str, sizes: Sequence[int], spans: Sequence[int], budget: int) -> None:
        self.asm, self.name, self.sizes, self.spans, self.budget = asm, name, sizes, spans, budget
        self._once, self._looped, self._usual, self._unusual = Steps(), Steps(), Steps(), Steps()
        self._nodes: list[_Node] = []
        self._holders: dict[int, dict[Tensor, None]] = defaultdict(dict)
        self._ranks: dict[int, tuple[bool, int]] = {}
        self._cuts: list[tuple[int, list[Tensor]]] = []

    def plan(self, leaves: Sequence[Tensor]) -> None:
        order, exact = Elimination([frozenset(leaf.strides) for leaf in leaves], self.sizes).best_order(self.budget)
        self._ranks = {variable: (self.sizes[variable] < LONG_AXIS, rank) for rank, variable in enumerate(order)}
        limit = math.inf if exact else min(self.budget, LOOPY_CELLS) // len(order)
        for leaf in leaves:
            self._enter(leaf)
        for variable in order:
            if self._holders[variable]:
                self._eliminate(variable, limit)
        if self._cuts:
            self._repeat_until_settled()
        self._pass_back(repeated=False)

    def steps_for(self, needs: int) -> Steps:
        """Steps that come after the total. Those that only reading or teaching wants are set apart, to be skipped."""
        return self._usual if needs & ~(READING | TEACHING) else self._unusual

    def write(self) -> tuple[int, int]:
        """Put the steps in the code. Gives the address of them all, and of those that come after the total."""
        asm = self.asm
        start = asm.table(self._once.words)
        if self._cuts:
            self._looped.add(networks.REPEAT, ALWAYS, start + len(self._once.words))
        asm.table(self._looped.words)
        self._usual.add(networks.END_UNLESS, -1, READING | TEACHING)
        after = asm.table(self._usual.words)
        asm.table(self._unusual.words)
        asm.table([networks.END])
        return start, after

    def axes(self, first: Tensor, second: Tensor = _UNIT, third: Tensor = _UNIT) -> list[int]:
        """The axes of a step on up to three tensors, in the order that walks the largest as it lies in memory."""
        out, a, b = first.strides, second.strides, third.strides
        variables = list({**out, **a, **b})
        if len(variables) > 1:
            least, middle, most = sorted((out, a, b), key=self._size)
            variables.sort(key=lambda v: (most.get(v, math.inf), middle.get(v, 0), least.get(v, 0)), reverse=True)
        words = [len(variables)]
        for variable in variables:
            words += (self.spans[variable], out.get(variable, 0), a.get(variable, 0), b.get(variable, 0))
        return words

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

    def _new(self, scope: Collection[int], needs: int = 0) -> Tensor:
        strides, size = self._layout(scope)
        return Tensor(self.asm.cells(size, self.name), strides, needs)

    def _enter(self, tensor: Tensor) -> None:
        for variable in tensor.strides:
            self._holders[variable][tensor] = None
        if not tensor.strides:
            tensor.back = _UNIT
            self._forward(tensor).add(networks.TALLY, ALWAYS, tensor.address)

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
            bucket = [tensor for group in alike.values() for tensor in self._multiply(group)]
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
        out.made_at = len(steps.words) + networks.OPERANDS + 4  # the FRESH below, which `_multiply` may change
        steps.add(networks.CONTRACT, ALWAYS, out.address, a.address, b.address, 1, FRESH, *self.axes(out, a, b))
        self._nodes.append(_Node(out, (a, b)))
        return out

    def _multiply(self, group: list[Tensor]) -> list[Tensor]:
        if len(group) <= 2:
            return group
        strides, size = self._layout(group[0].strides)
        if size >= LARGE_SHAPE and len(group) <= MOST_PLAIN_FACTORS:
            return group
        inputs = [
            tensor
            if (len(strides) == 1 or tensor.strides == strides) and (not tensor.back or tensor.back.strides == strides)
            else self._contract(tensor, _UNIT, strides)
            for tensor in group
        ]
        out = self._new(strides)
        for tensor in inputs:
            out.needs |= tensor.needs
            if tensor.made_at:
                self._forward(tensor).words[tensor.made_at] = FRESH_SPAN
        out.spanned = True
        work = self.asm.cells(1 + 3 * size, self.name)
        table = self.asm.table([len(inputs), *(word for t in inputs for word in (t.address, min(t.strides.values())))])
        self._forward(out).add(networks.MULTIPLY, ALWAYS, out.address, work, table, *self.axes(out))
        self._nodes.append(_Node(out, inputs, work))
        return [out]

    def _pass_back(self, repeated: bool) -> None:
        for node in reversed(self._nodes):
            back = node.out.back
            for position, tensor in enumerate(node.inputs):
                if tensor.needs and bool(tensor.needs & GUESSING) == repeated:
                    assert back
                    if not (node.work or repeated) and _is_its_own_message(node, position):
                        tensor.back = node.inputs[1 - position]
                        continue
                    tensor.back = out = tensor.back or self._new(tensor.strides)
                    steps = self._looped if repeated else self.steps_for(tensor.needs)
                    if node.work:
                        operands = out.address, back.address, tensor.address, min(tensor.strides.values()), node.work
                        steps.add(networks.LEAVE_OUT, tensor.needs, *operands, *self.axes(out))
                    else:
                        other = node.inputs[1 - position]
                        clearing = FRESH_SPAN if tensor.spanned or out.spanned else FRESH
                        words = out.address, back.address, other.address, 0, clearing
                        steps.add(networks.CONTRACT, tensor.needs, *words, *self.axes(out, back, other))

    def _repeat_until_settled(self) -> None:
        self._pass_back(repeated=True)
        for variable, guesses in self._cuts:
            pairs = [word for guess in guesses if guess.back for word in (guess.address, guess.back.address)]
            operands = self.spans[variable], len(guesses), self.asm.cells(self.sizes[variable]), *pairs
            self._once.add(networks.RESET_CUT, ALWAYS, *operands)
            self._looped.add(networks.MEND_CUT, ALWAYS, *operands)
        self._once.add(networks.BEGIN_REPEATING, ALWAYS)


def _is_its_own_message(node: _Node, position: int) -> bool:
    """At a root, the message back to one worked-out input is just the other, so nothing need be copied."""
    tensor, other = node.inputs[position], node.inputs[1 - position]
    plain = tensor.made_at and other.made_at and not (tensor.back or tensor.spanned)
    return bool(plain) and node.out.back is _UNIT and tensor.strides == other.strides
