"""The steps that pass a network's messages.

Run forward, its tree gives the total. Run backward, the same tree gives each leaf the product of all the others.
Where variables were duplicated, the steps that depend on the messages to their copies are repeated until those settle.
"""

from __future__ import annotations

from collections.abc import Sequence

from sigma.compiler.inference.ground.trees import Node, Tree
from sigma.ir.steps import Contract, LeaveOneOut, Product, Rescale, Schedule, Step, Tally, Trim, UntilConverged
from sigma.ir.tensors import ITERATED, ON_DEMAND, UNIT, Tensor
from sigma.vm.header import ALWAYS
from sigma.vm.tensor import live
from sigma.vm.tensor.strided import MOST_UNSCALED


class Passing:
    """`constraints` are leaves whose zeros are to narrow the live ranges before anything is multiplied."""

    def __init__(self, tree: Tree, constraints: Sequence[Tensor] = ()) -> None:
        self.tree, self.schedule = tree, Schedule(tree.variables)
        self._iterated: list[Step] = []
        self._products: dict[Tensor, Product] = {}
        self.schedule.forward += [
            Trim(ALWAYS, factor) for factor in (*constraints, *reversed(constraints), *constraints)
        ]
        self._pass_forward()
        if tree.duplicated:
            self._pass_back(iterated=True)
            self.schedule.forward.append(UntilConverged(ALWAYS, self._iterated, tree.duplicated))
        self._pass_back(iterated=False)

    def add(self, step: Step) -> None:
        """Add a step that comes after the total."""
        if step.needs & ITERATED:
            self._iterated.append(step)
        else:
            (self.schedule.backward if step.needs & ~ON_DEMAND else self.schedule.on_demand).append(step)

    def rescale(self, needs: int, tensor: Tensor, how: int) -> None:
        self.add(Rescale(needs, tensor, how))
        tensor.unscaled = 1

    def _forward(self, tensor: Tensor) -> list[Step]:
        """What depends on no copy is worked out once, however often the rest is repeated."""
        return self._iterated if tensor.needs & ITERATED else self.schedule.forward

    def _pass_forward(self) -> None:
        for node in self.tree.nodes:
            out, steps = node.out, self._forward(node.out)
            if out.is_product:
                steps.append(self._products.setdefault(out, Product(ALWAYS, out, node.inputs)))
            else:
                steps.append(Contract(ALWAYS, out, *node.inputs))
            if node.rescales:
                steps.append(Rescale(ALWAYS, out, live.COUNTED))
        for root in self.tree.roots:
            root.back = UNIT
            self._forward(root).append(Tally(ALWAYS, root))

    def _pass_back(self, iterated: bool) -> None:
        for node in reversed(self.tree.nodes):
            if node.out.is_product:
                if node.out.needs and bool(node.out.needs & ITERATED) == iterated:
                    self._leave_each_out(node)
                continue
            for tensor, other in (node.inputs, node.inputs[::-1]):
                if tensor.needs and bool(tensor.needs & ITERATED) == iterated:
                    self._send_back(node, tensor, other)

    def _back_of(self, tensor: Tensor) -> Tensor:
        if not tensor.back:
            strides = self.tree.variables.layout(tensor.strides) if tensor.is_factor else tensor.strides
            tensor.back = Tensor(0, strides, tensor.origin, spanned=tensor.is_product)
        return tensor.back

    def _arriving(self, node: Node) -> Tensor:
        """The message back to a node's result. One node sends many back, so they are rescaled less often."""
        assert node.out.back
        if node.out.back.unscaled > 2 * MOST_UNSCALED:
            self.rescale(node.out.needs, node.out.back, live.UNCOUNTED)
        return node.out.back

    def _send_back(self, node: Node, tensor: Tensor, other: Tensor) -> None:
        if _is_its_own_message(node, tensor, other):
            tensor.back = other
            return
        back, out = self._arriving(node), self._back_of(tensor)
        out.unscaled = back.unscaled + other.unscaled
        self.add(Contract(tensor.needs, out, back, other))

    def _leave_each_out(self, node: Node) -> None:
        unscaled = self._arriving(node).unscaled + sum(tensor.unscaled for tensor in node.inputs)
        for tensor in node.inputs:
            self._back_of(tensor).unscaled = unscaled - tensor.unscaled
        self.add(LeaveOneOut(node.out.needs, self._products[node.out]))


def _is_its_own_message(node: Node, tensor: Tensor, other: Tensor) -> bool:
    """At a root, the message back to one input is just the other, and need not be copied if it is only to be read."""
    gapless = not tensor.is_product or len(tensor.strides) == 1
    settled = not node.out.needs & ITERATED
    return node.out.back is UNIT and tensor.strides == other.strides and gapless and settled and not tensor.is_factor
