"""The tree by which a network's leaves are multiplied and summed down to a total, one variable's bucket at a time.

If the tables would pass the budget, a bucket is split into mini-buckets, each of which sums out its own copy of the
variable against a message that stands for the rest (Dechter and Rish, 2003).
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import combinations

from msgspec import Struct

from sigma.compiler.inference.ground.elimination import Elimination
from sigma.ir.tensors import ITERATED, UNIT, Strides, Tensor, Variables
from sigma.vm.header import ALWAYS
from sigma.vm.tensor.strided import MOST_UNSCALED

# The cells that one iteration of loopy propagation may take, beyond those of the factors.
LOOPY_CELLS = 2**21
# With more tensors than this in a bucket, they are taken in order of size instead of by best pair.
MOST_PAIRED = 6
# A few tensors of one large shape are multiplied in pairs, which vectorises.
LARGE_SHAPE, MOST_PLAIN_FACTORS = 64, 4


class Node(Struct):
    """A contraction of two tensors, or a product of many of one shape."""

    out: Tensor
    inputs: Sequence[Tensor]
    rescales: bool


class Tree:
    """Each node comes after those that make its inputs. Only the leaves have addresses yet.

    `duplicated` has the messages to the copies of each variable whose bucket would have had more cells than a limit.
    """

    def __init__(self, variables: Variables, leaves: Sequence[Tensor], limit: float = math.inf) -> None:
        self.variables, self._limit = variables, limit
        self.nodes: list[Node] = []
        self.roots: list[Tensor] = []
        self.duplicated: dict[int, list[Tensor]] = {}
        self._holders: dict[int, dict[Tensor, None]] = defaultdict(dict)
        for leaf in leaves:
            self._enter(leaf)
        for variable in variables.order:
            if self._holders[variable]:
                self._eliminate(variable)

    def cells(self) -> int:
        """Those of the messages, forward and back."""
        return 2 * sum(self.variables.size(node.out.strides) for node in self.nodes)

    def work(self) -> int:
        """Its products and its cells, which take about as long each."""
        scopes = ({variable for tensor in node.inputs for variable in tensor.strides} for node in self.nodes)
        return sum(map(self.variables.size, scopes)) + self.cells()

    def _enter(self, tensor: Tensor) -> None:
        for variable in tensor.strides:
            self._holders[variable][tensor] = None
        if not tensor.strides:
            self.roots.append(tensor)

    def _eliminate(self, variable: int) -> None:
        buckets = self._mini_buckets(list(self._holders[variable]))
        if len(buckets) > 1:
            self.duplicated[variable] = messages = [
                Tensor(0, {variable: 1}, bucket[0].origin, ALWAYS | ITERATED) for bucket in buckets
            ]
            buckets = [[*bucket, message] for bucket, message in zip(buckets, messages, strict=True)]
        for bucket in buckets:
            for tensor in bucket:
                for other in tensor.strides:
                    self._holders[other].pop(tensor, None)
            scope = {other for tensor in bucket for other in tensor.strides}
            self._enter(self._combine(bucket, {v for v in scope if v != variable and self._holders[v]}))

    def _mini_buckets(self, tensors: list[Tensor]) -> list[list[Tensor]]:
        if self._limit == math.inf:
            return [tensors]
        buckets: list[tuple[set[int], list[Tensor]]] = []
        for tensor in sorted(tensors, key=lambda tensor: -len(tensor.strides)):
            for scope, members in buckets:
                if tensor.strides.keys() <= scope or self.variables.size(scope | tensor.strides.keys()) <= self._limit:
                    scope.update(tensor.strides)
                    members.append(tensor)
                    break
            else:
                buckets.append((set(tensor.strides), [tensor]))
        return [members for _, members in buckets]

    def _combine(self, bucket: list[Tensor], kept: set[int]) -> Tensor:
        """The product of a bucket, summed down to the kept variables."""
        size = self.variables.size
        if len(bucket) > 2:
            bucket = sorted(self._multiply_alike(bucket), key=lambda tensor: size(tensor.strides))
        while len(bucket) > 2:
            a, b = min(combinations(bucket[:MOST_PAIRED], 2), key=lambda pair: size(pair[0].strides | pair[1].strides))
            bucket = [tensor for tensor in bucket if tensor is not a and tensor is not b]
            needed = kept.union(*(tensor.strides for tensor in bucket))
            bucket.insert(0, self._contract(a, b, (a.strides | b.strides).keys() & needed))
        return self._contract(bucket[0], bucket[1] if len(bucket) > 1 else UNIT, kept)

    def _multiply_alike(self, bucket: list[Tensor]) -> list[Tensor]:
        """If all have the same variables, one is left out, for the contraction that sums them."""
        groups: dict[frozenset[int], list[Tensor]] = defaultdict(list)
        for tensor in bucket:
            groups[frozenset(tensor.strides)].append(tensor)
        if len(groups) > 1:
            return [tensor for group in groups.values() for tensor in self._multiply(group)]
        last = max(bucket, key=lambda tensor: tensor.urgency)
        return [*self._multiply([tensor for tensor in bucket if tensor is not last]), last]

    def _multiply(self, group: list[Tensor]) -> list[Tensor]:
        scope = group[0].strides
        if len(group) <= (MOST_PLAIN_FACTORS if self.variables.size(scope) >= LARGE_SHAPE else min(len(scope), 2)):
            return group
        strides = self.variables.layout(scope)
        return [self._product([t if _lies_as(t, strides) else self._contract(t, UNIT, scope) for t in group], strides)]

    def _product(self, inputs: list[Tensor], strides: Strides) -> Tensor:
        """One step sends messages back to all the inputs, so those that need them less often are a product apart."""
        if len(inputs) == 1:
            return inputs[0]
        most = max(tensor.urgency for tensor in inputs)
        if len(lesser := [tensor for tensor in inputs if tensor.urgency < most]) > 1:
            inputs = [self._product(lesser, strides), *(tensor for tensor in inputs if tensor.urgency == most)]
        if sum(tensor.unscaled for tensor in inputs) > 3 * MOST_UNSCALED:
            half = len(inputs) // 2
            inputs = [self._product(inputs[:half], strides), self._product(inputs[half:], strides)]
        return self._make(strides, inputs, is_product=True)

    def _contract(self, a: Tensor, b: Tensor, scope: Collection[int]) -> Tensor:
        return self._make(self.variables.layout(scope), (a, b), is_product=False)

    def _make(self, strides: Strides, inputs: Sequence[Tensor], is_product: bool) -> Tensor:
        needs, unscaled, origin = 0, 0, inputs[0].origin
        for tensor in inputs:
            needs, unscaled = needs | tensor.needs, unscaled + tensor.unscaled
            origin = tensor.origin if tensor.is_factor else origin
            tensor.spanned |= is_product
        rescales = unscaled > MOST_UNSCALED and bool(strides)
        out = Tensor(0, strides, origin, needs, is_product=is_product, unscaled=1 if rescales else unscaled)
        self.nodes.append(Node(out, inputs, rescales))
        return out


def _lies_as(tensor: Tensor, strides: Strides) -> bool:
    """Whether a product can read a tensor, and write the message back to it, where they are."""
    return (len(strides) == 1 or tensor.strides == strides) and (not tensor.back or tensor.back.strides == strides)


def best_tree(sizes: Sequence[int], spans: Sequence[int], leaves: Sequence[Tensor], budget: int) -> tuple[Tree, float]:
    """A tree, and the cost of its order if it is exact, else 0.

    Pairing the factors makes less than an order's whole tables, so close calls are settled by trial trees.
    """
    elimination = Elimination([frozenset(leaf.strides) for leaf in leaves], sizes)
    orders = elimination.exact_orders(2 * budget)
    if len(orders) > 1 or (orders and orders[0][0] > budget):
        copies = [Tensor(0, leaf.strides, needs=leaf.needs) for leaf in leaves]
        trials = ((Tree(Variables(sizes, spans, order), copies), cost, order) for cost, order in orders)
        fitting = [(t.work(), cost, order) for t, cost, order in trials if min(cost, t.cells()) <= budget]
        orders = [(cost, order) for _, cost, order in sorted(fitting)]
    if orders:
        cost, order = orders[0]
        return Tree(Variables(sizes, spans, order), leaves), cost
    order = elimination.loopy_order(budget)
    return Tree(Variables(sizes, spans, order), leaves, min(budget, LOOPY_CELLS) // len(order)), 0
