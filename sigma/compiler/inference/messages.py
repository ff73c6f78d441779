"""The steps that pass a network's messages.

Run forward, its tree gives the total. Run backward, the same tree gives each leaf the product of all the others.
Where variables were cut, the steps that their guesses reach are repeated, and the guesses mended, until they settle.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.inference.trees import MOST_UNSCALED, Node, Tree
from sigma.ir.tensors import GUESSING, ON_DEMAND, UNIT, Tensor
from sigma.vm.header import ALWAYS
from sigma.vm.inference import steps as kinds
from sigma.vm.tensor import live, products
from sigma.vm.tensor.contraction import FRESH, FRESH_SPAN


class Steps:
    def __init__(self) -> None:
        self.words = array("q")

    def add(self, kind: int, needs: int, *operands: int) -> None:
        self.words.fromlist([kind, needs, len(operands) + kinds.OPERANDS, *operands])


class Passing:
    """`constraints` are leaves whose zeros are to narrow the live ranges before anything is multiplied."""

    def __init__(self, asm: Assembler, name: str, tree: Tree, constraints: Sequence[Tensor] = ()) -> None:
        self.asm, self.name, self.tree, self.axes = asm, name, tree, tree.variables.axes
        self._once, self._looped, self._usual, self._unusual = Steps(), Steps(), Steps(), Steps()
        for tensor in (*constraints, *reversed(constraints), *constraints):
            self._once.add(kinds.TRIM, ALWAYS, tensor.address, *self.axes(tensor))
        self._pass_forward()
        if tree.cuts:
            self._repeat_until_settled()
        self._pass_back(repeated=False)

    def steps_for(self, needs: int) -> Steps:
        """Steps that come after the total. Those that only reading or teaching wants are set apart, to be skipped."""
        return self._usual if needs & ~ON_DEMAND else self._unusual

    def rescale(self, steps: Steps, needs: int, tensor: Tensor, how: int) -> None:
        steps.add(kinds.RESCALE, needs, tensor.address, how, *self.axes(tensor))
        tensor.unscaled = 1

    def keep_logarithms(self, steps: Steps, needs: int, tensor: Tensor, out: int) -> None:
        steps.add(kinds.KEEP_LOGARITHMS, needs, tensor.address, out, *self.axes(tensor))

    def write(self) -> tuple[int, int]:
        """Put the steps in the code. Gives the address of them all, and of those that come after the total."""
        asm = self.asm
        start = asm.table(self._once.words)
        if self.tree.cuts:
            self._looped.add(kinds.REPEAT, ALWAYS, start + len(self._once.words))
        asm.table(self._looped.words)
        self._usual.add(kinds.END_UNLESS, -1, ON_DEMAND)
        after = asm.table(self._usual.words)
        asm.table(self._unusual.words)
        asm.table([kinds.END])
        return start, after

    def _placed(self, tensor: Tensor) -> Tensor:
        tensor.address = self.asm.cells(self.tree.variables.size(tensor.strides), self.name)
        return tensor

    def _contract(self, steps: Steps, needs: int, out: Tensor, a: Tensor, b: Tensor) -> None:
        kind, axes, kept = kinds.CONTRACT, self.axes(out, a, b), list(out.strides.values())
        if kept in ([], [1]) and axes[0] - len(kept) <= 1:
            # An axis of one cell stands in for the kept or the summed one that is missing.
            missing = [1] * (not kept) + [0] * (axes[0] == len(kept))
            kind, axes[0] = kinds.CONTRACT_LINE, 2
            axes += [word for stride in missing for word in (self.asm.span(0, 1), stride, 0, 0)]
        steps.add(kind, needs, out.address, a.address, b.address, FRESH_SPAN if out.spanned else FRESH, *axes)

    # Forward

    def _forward(self, tensor: Tensor) -> Steps:
        """What no guess reaches is worked out once, however often the rest is repeated."""
        return self._looped if tensor.needs & GUESSING else self._once

    def _pass_forward(self) -> None:
        for guesses in self.tree.cuts.values():
            for guess in guesses:
                self._placed(guess)
        for node in self.tree.nodes:
            out, steps = self._placed(node.out), self._forward(node.out)
            if node.out.is_product:
                words = (word for tensor in node.inputs for word in (tensor.address, min(tensor.strides.values()), 0))
                node.record = self.asm.table([len(node.inputs), *words])
                steps.add(kinds.MULTIPLY, ALWAYS, out.address, node.record, *self.axes(out))
            else:
                self._contract(steps, ALWAYS, out, *node.inputs)
            if node.rescales:
                self.rescale(steps, ALWAYS, out, live.COUNTED)
        for root in self.tree.roots:
            root.back = UNIT
            self._forward(root).add(kinds.TALLY, ALWAYS, root.address)

    # Backward

    def _backward(self, tensor: Tensor) -> Steps:
        return self._looped if tensor.needs & GUESSING else self.steps_for(tensor.needs)

    def _pass_back(self, repeated: bool) -> None:
        for node in reversed(self.tree.nodes):
            if node.out.is_product:
                if node.out.needs and bool(node.out.needs & GUESSING) == repeated:
                    self._leave_each_out(node)
                continue
            for tensor, other in (node.inputs, node.inputs[::-1]):
                if tensor.needs and bool(tensor.needs & GUESSING) == repeated:
                    self._send_back(node, tensor, other)

    def _back_of(self, tensor: Tensor) -> Tensor:
        if not tensor.back:
            strides = self.tree.variables.layout(tensor.strides) if tensor.is_factor else tensor.strides
            tensor.back = self._placed(Tensor(0, strides, spanned=tensor.is_product))
        return tensor.back

    def _arriving(self, node: Node) -> Tensor:
        """The message back to a node's result. One node sends many back, so they are rescaled less often."""
        out, back = node.out, node.out.back
        assert back
        if back.unscaled > 2 * MOST_UNSCALED:
            self.rescale(self._backward(out), out.needs, back, live.UNCOUNTED)
        return back

    def _send_back(self, node: Node, tensor: Tensor, other: Tensor) -> None:
        if _is_its_own_message(node, tensor, other):
            tensor.back = other
            return
        back, out = self._arriving(node), self._back_of(tensor)
        out.unscaled = back.unscaled + other.unscaled
        self._contract(self._backward(tensor), tensor.needs, out, back, other)

    def _leave_each_out(self, node: Node) -> None:
        back = self._arriving(node)
        unscaled = back.unscaled + sum(tensor.unscaled for tensor in node.inputs)
        for position, tensor in enumerate(node.inputs):
            out = self._back_of(tensor)
            out.unscaled = unscaled - tensor.unscaled
            self.asm.code[node.record + 1 + position * products.INPUT + products.BACK] = out.address
        self._backward(node.out).add(kinds.LEAVE_OUT, node.out.needs, back.address, node.record, *self.axes(node.out))

    def _repeat_until_settled(self) -> None:
        self._pass_back(repeated=True)
        variables = self.tree.variables
        for variable, guesses in self.tree.cuts.items():
            pairs = [word for guess in guesses if guess.back for word in (guess.address, guess.back.address)]
            operands = variables.spans[variable], len(guesses), self.asm.cells(variables.sizes[variable]), *pairs
            self._once.add(kinds.RESET_CUT, ALWAYS, *operands)
            self._looped.add(kinds.MEND_CUT, ALWAYS, *operands)
        self._once.add(kinds.BEGIN_REPEATING, ALWAYS)


def _is_its_own_message(node: Node, tensor: Tensor, other: Tensor) -> bool:
    """At a root, the message back to one input is just the other, and need not be copied if it is only to be read."""
    gapless = not tensor.is_product or len(tensor.strides) == 1
    settled = not node.out.needs & GUESSING
    return node.out.back is UNIT and tensor.strides == other.strides and gapless and settled and not tensor.is_factor
