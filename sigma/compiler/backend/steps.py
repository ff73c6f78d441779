"""Encoding a ground network's steps, and giving their tensors addresses."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Any, Protocol, cast

from sigma.compiler.backend.assembler import Assembler
from sigma.ir import steps as ir
from sigma.ir.tensors import ON_DEMAND, Tensor
from sigma.vm.header import ALWAYS
from sigma.vm.inference import explaining, steps
from sigma.vm.inference.mini_buckets import Copy, Duplicated
from sigma.vm.records import packed
from sigma.vm.tensor.contraction import FEW, FRESH, FRESH_SPAN
from sigma.vm.tensor.products import Input
from sigma.vm.tensor.strided import Axis

# So many steps alike are quicker as one.
LEAST_RUN = 3


class Row(Protocol):
    """The origin of a row's local evidence."""

    distribution: int
    number: int
    narrowed: int


def _step(kind: type[steps.Step], needs: int, rest: Sequence[int] = (), **fields: int) -> list[int]:
    words = packed(kind, KIND=kind.TAG, NEEDS=needs, LENGTH=kind.SIZE + len(rest), **fields)
    words += rest
    return words


END = _step(steps.End, ALWAYS)


class StepEncoder:
    """`purpose` names the network, in case it is too large to hold."""

    def __init__(self, asm: Assembler, schedule: ir.Schedule, purpose: str) -> None:
        self.asm, self.schedule, self.variables, self.purpose = asm, schedule, schedule.variables, purpose
        self._inputs: dict[Tensor, int] = {}
        runs = asm.graph.passes.runs
        self._least_run = math.inf if not runs("runs") else 1 if runs("runs", worthwhile=False) else LEAST_RUN

    def passing(self, before: Iterable[ir.Step] = ()) -> tuple[int, int, int]:
        """Write the two passes after some other steps. Gives the addresses of those, and of each pass."""
        schedule = self.schedule
        backward = self.words(schedule.backward) + _step(steps.EndUnless, -1, MODES=ON_DEMAND)
        parts = self.words(before), self.words(schedule.forward), backward + self.words(schedule.on_demand) + END
        first, second, third = map(self.asm.table, parts)
        return first, second, third

    def words(self, sequence: Iterable[ir.Step]) -> list[int]:
        words: list[int] = []
        for key, alike in groupby(sequence, self._run_key):
            start, count = len(words), 0
            for step in alike:
                words += self._encoded(step)
                count += 1
            if key and count >= self._least_run:
                words[start:] = _step(key[0], key[1], words[start:])
        return words

    def _run_key(self, step: ir.Step) -> tuple[Any, ...] | None:
        """The kind of step that can take in this one, its needs, and whatever else the steps of a run share."""
        if isinstance(step, ir.Gather):
            return steps.GatherEach, step.needs
        if not (isinstance(step, ir.Contract) and len(step.out.strides) == len(step.a.strides) == 1):
            return None
        (kept,), (summed,), factor = step.out.strides, step.a.strides, step.b.strides
        is_line = len(factor) == 2 and kept != summed and kept in factor and summed in factor
        is_short = is_line and step.a.strides[summed] == 1 and self.variables.sizes[kept] <= FEW
        return (steps.AbsorbEach, step.needs, kept) if is_short else None

    def _at(self, tensor: Tensor | None) -> int:
        assert tensor
        if not tensor.address:
            tensor.address = self.asm.cells(self.variables.size(tensor.strides), self.purpose)
        return tensor.address

    def _encoded(self, step: ir.Step) -> list[int]:
        at, axes, needs = self._at, self.variables.axes, step.needs
        if isinstance(step, ir.Contract):
            return self._contract(step)
        if isinstance(step, ir.Gather | ir.Believe):
            return self._on_row(step)
        if isinstance(step, ir.Rescale):
            return _step(steps.Rescale, needs, axes(step.out), CELLS=at(step.out), HOW=step.how)
        if isinstance(step, ir.Product):
            return _step(steps.Multiply, needs, axes(step.out), OUT=at(step.out), INPUTS=self._inputs_of(step))
        if isinstance(step, ir.LeaveOneOut):
            out, inputs = step.product.out, self._inputs_of(step.product)
            return _step(steps.LeaveOneOut, needs, axes(out), BACK=at(out.back), INPUTS=inputs)
        if isinstance(step, ir.Tally):
            return _step(steps.Tally, needs, ROOT=at(step.root))
        if isinstance(step, ir.KeepLogarithms):
            return _step(steps.KeepLogarithms, needs, axes(step.message), MESSAGE=at(step.message), OUT=step.address)
        if isinstance(step, ir.Trim):
            return _step(steps.Trim, needs, axes(step.factor), FACTOR=at(step.factor))
        return self._send(step) if isinstance(step, ir.Send) else self._until_converged(step.body, step.duplicated)

    def _on_row(self, step: ir.Gather | ir.Believe) -> list[int]:
        local = step.out if isinstance(step, ir.Gather) else step.local
        row = cast(Row, local.origin)
        place = {"DISTRIBUTION": row.distribution, "ROW": row.number}
        if isinstance(step, ir.Gather):
            live = step.live or row.narrowed
            return _step(
                steps.Gather, step.needs, (), OUT=self._at(local), RANGE=live, PERCEIVING=step.perceiving, **place
            )
        back = self._at(local.back)
        if step.predicting:
            return _step(steps.Predict, step.needs, (), BACK=back, **place)
        return _step(steps.Believe, step.needs, (), LOCAL=local.address, RANGE=row.narrowed, BACK=back, **place)

    def _contract(self, step: ir.Contract) -> list[int]:
        out, axes = step.out, self.variables.axes(step.out, step.a, step.b)
        count, kept = axes[0], list(out.strides.values())
        is_line = kept in ([], [1]) and count - len(kept) <= 1
        if is_line and count < 2:  # an axis of one cell stands in for the kept or the summed one that is missing
            for stride in [1] * (not kept) + [0] * (count == len(kept)):
                axes += packed(Axis, RANGE=self.asm.span(0, 1), OUT=stride)
            axes[0] = 2
        at, clearing = self._at, FRESH_SPAN if out.spanned else FRESH
        return _step(
            steps.Contract,
            step.needs,
            axes,
            OUT=at(out),
            A=at(step.a),
            B=at(step.b),
            CLEARING=clearing,
            IS_LINE=is_line,
        )

    def _inputs_of(self, product: ir.Product) -> int:
        if product.out not in self._inputs:
            words = [len(product.inputs)]
            for tensor in product.inputs:
                back = self._at(tensor.back) if tensor.back else 0
                words += packed(Input, CELLS=self._at(tensor), STRIDE=min(tensor.strides.values()), BACK=back)
            self._inputs[product.out] = self.asm.table(words)
        return self._inputs[product.out]

    def _until_converged(self, body: Sequence[ir.Step], duplicated: Mapping[int, Sequence[Tensor]]) -> list[int]:
        before, repeated = list[int](), self.words(body)
        for variable, messages in duplicated.items():
            work = self.asm.cells(self.variables.sizes[variable])
            words = packed(Duplicated, RANGE=self.variables.spans[variable], COPIES=len(messages), WORK=work)
            for message in messages:
                words += packed(Copy, MESSAGE=self._at(message), BACK=self._at(message.back))
            before += _step(steps.ResetCopies, ALWAYS, words)
            repeated += _step(steps.UpdateCopies, ALWAYS, words)
        before += _step(steps.BeginIterating, ALWAYS)
        return before + repeated + _step(steps.Iterate, ALWAYS, DISTANCE=len(repeated))

    def _send(self, step: ir.Send) -> list[int]:
        out, factor, scales, back, spans = step.out, step.factor, step.scales, step.factor.back, self.variables.spans
        assert back
        known = dict(zip(out.strides, step.known, strict=True)) | {
            v: spans[v] for v in factor.strides if v not in out.strides
        }
        width, tensors = (
            self.variables.size(out.strides),
            {"OUT": out, "FACTOR": factor, "SCALES": scales, "BACK": back},
        )
        words = packed(
            explaining.Sending,
            WORK=self.asm.cells(2 * width, self.purpose),
            WIDTH=width,
            OWN_AXES=len(out.strides),
            OTHER_AXES=len(known) - len(out.strides),
            **{field: self._at(tensor) for field, tensor in tensors.items()},
        )
        for variable, span in known.items():
            strides = {field: tensor.strides.get(variable, 0) for field, tensor in tensors.items()}
            words += packed(explaining.Axis, LIVE=spans[variable], KNOWN=span, **strides)
        return _step(steps.Send, step.needs, words)
