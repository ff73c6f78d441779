"""The tensor IR: the steps that solve a network, over named axes.

These are a ground network's, which each work on a few tensors, and run only in the modes that they `need`. Those with
batch axes are in `compiler.inference.batched.steps`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import TypeAlias

from msgspec import Struct, field

from sigma.ir.tensors import UNIT, Origin, Tensor, Variables
from sigma.text import counted
from sigma.vm import header

_MODES = {"learning": header.LEARNING | header.TEACHING, "reading": header.READING, "recording": header.RECORDING}


class Gather(Struct):
    """A row's local evidence, which also narrows its live range. The normaliser's leaves out the percepts."""

    needs: int
    out: Tensor
    perceiving: bool = True
    live: int = 0  # where the range goes, if not in the row's own place


class Trim(Struct):
    """Narrow the live ranges past the values that a factor's zeros rule out."""

    needs: int
    factor: Tensor


class Contract(Struct):
    """The product of two tensors, summed or maximised over the axes that the result lacks."""

    needs: int
    out: Tensor
    a: Tensor
    b: Tensor


class Product(Struct):
    """That of many tensors with the same axes."""

    needs: int
    out: Tensor
    inputs: Sequence[Tensor]


class LeaveOneOut(Struct):
    """Send each input of a product the message back to its result, times all the other inputs."""

    needs: int
    product: Product


class Rescale(Struct):
    needs: int
    out: Tensor
    how: int  # as in `vm.tensor.live`


class KeepLogarithms(Struct):
    """If a message is in the log domain, copy it as logarithms before it is made into floats."""

    needs: int
    message: Tensor
    address: int


class Tally(Struct):
    """Multiply a tensor with no axes into the network's total."""

    needs: int
    root: Tensor


class Believe(Struct):
    """Store a row's belief, which is its local evidence times the message back to that, or else its prediction."""

    needs: int
    local: Tensor
    predicting: bool = False


class Send(Struct):
    """The message from a factor to one of its rows, which only an explanation wants."""

    needs: int
    out: Tensor
    factor: Tensor
    scales: Tensor
    known: Sequence[int]  # for each of the row's axes, the range over which the factor is known


class UntilConverged(Struct):
    """Repeat some steps, and update the messages to each copy of the duplicated variables, until those settle."""

    needs: int
    body: list[Step]
    duplicated: Mapping[int, Sequence[Tensor]]


Step: TypeAlias = (
    Gather
    | Trim
    | Contract
    | Product
    | LeaveOneOut
    | Rescale
    | KeepLogarithms
    | Tally
    | Believe
    | Send
    | UntilConverged
)


class Schedule(Struct):
    """`forward` ends with the total. What only reading or teaching wants is `on_demand`, to be skipped as a whole."""

    variables: Variables
    gathering: list[Step] = field(default_factory=list)
    forward: list[Step] = field(default_factory=list)
    backward: list[Step] = field(default_factory=list)
    on_demand: list[Step] = field(default_factory=list)

    def __iter__(self) -> Iterator[Step]:
        return iter((*self.gathering, *self.forward, *self.backward, *self.on_demand))

    def cost(self, steps: Iterable[Step]) -> tuple[int, int]:
        """The cells that some steps write and the products that they take, if no percept narrows anything."""
        cells = products = 0
        for step in steps:
            if isinstance(step, UntilConverged):
                written, taken = self.cost(step.body)
            elif isinstance(step, Contract):
                written, taken = (self.variables.size(s) for s in (step.out.strides, step.a.strides | step.b.strides))
            elif isinstance(step, Product):
                written = self.variables.size(step.out.strides)
                taken = written * (len(step.inputs) - 1)
            elif isinstance(step, LeaveOneOut):
                written = self.variables.size(step.product.out.strides) * len(step.product.inputs)
                taken = 3 * written
            else:
                written = taken = 0
            cells, products = cells + written, products + taken
        return cells, products


def modes_text(needs: int) -> str:
    return " or ".join(name for name, bits in _MODES.items() if needs & bits)


def annotated(text: str, origin: str, cost: str = "") -> str:
    return f"{text:<71}  # {origin}{cost and ': '}{cost}"


def cost_text(cells: float, products: float) -> str:
    return f"{counted(round(cells), 'cell')}, {counted(round(products), 'product')}"


class Printer:
    """A leaf prints as its row or factor, and any other tensor by number. The message back to t1 is t1'."""

    def __init__(self, schedule: Schedule, axis_name: Callable[[int], str]) -> None:
        self.schedule, self.axis_name = schedule, axis_name
        self._names: dict[Tensor, str] = {UNIT: "1"}
        self._numbers = count(1)

    def lines(self, steps: Iterable[Step], indent: str) -> Iterator[str]:
        for step in steps:
            if isinstance(step, UntilConverged):
                yield f"{indent}until converged, duplicating {', '.join(map(self.axis_name, step.duplicated))}:"
                yield from self.lines(step.body, indent + "  ")
            else:
                (text, origin), cost = self._text(step), self.schedule.cost([step])
                when = "" if step.needs & header.ALWAYS else f" when {modes_text(step.needs)}"
                yield annotated(indent + text + when, origin.name if origin else "", cost_text(*cost) * any(cost))

    def _tensor(self, tensor: Tensor, leaf: str = "") -> str:
        if tensor not in self._names:
            name = f"{leaf or 'factor'} {tensor.origin}" if leaf or tensor.is_factor else f"t{next(self._numbers)}"
            self._names[tensor] = name
            if tensor.back and tensor.back.origin is tensor.origin and not tensor.back.needs:  # not just borrowed
                self._names.setdefault(tensor.back, name + "'")
        return self._names[tensor]

    def _defined(self, tensor: Tensor) -> str:
        return f"{self._tensor(tensor)}[{', '.join(map(self.axis_name, tensor.strides))}]"

    def _text(self, step: Step) -> tuple[str, Origin | None]:
        match step:
            case Gather(_, out, perceiving):
                return f"gather {self._tensor(out, 'local')}{'' if perceiving else ' without percepts'}", out.origin
            case Trim(_, factor):
                return f"trim by {self._tensor(factor)}", factor.origin
            case Contract(_, out, a, b):
                operands = f"{self._tensor(a)}, {self._tensor(b)}"
                return f"{self._defined(out)} = contract {operands}", out.origin
            case Product(_, out, inputs):
                operands = ", ".join(map(self._tensor, inputs))
                return f"{self._defined(out)} = product {operands}", out.origin
            case LeaveOneOut(_, product):
                return f"leave one out of {self._tensor(product.out)}", product.out.origin
            case Rescale(_, out):
                return f"rescale {self._tensor(out)}", out.origin
            case KeepLogarithms(_, message):
                return f"keep the logarithms of {self._tensor(message)}", message.origin
            case Tally(_, root):
                return f"tally {self._tensor(root)}", root.origin
            case Believe(_, local, predicting):
                return f"{'predict' if predicting else 'believe'} {local.origin}", local.origin
            case Send(_, out, factor):
                return f"send {self._tensor(factor)} to {out.origin}", factor.origin
        raise AssertionError(step)
