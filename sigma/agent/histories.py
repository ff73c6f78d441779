"""Gathering the records of a run's cycles into a history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.agent.contents import Decoder, Decoders
from sigma.agent.results import History
from sigma.agent.vocabulary import Labels
from sigma.kernels import cycle
from sigma.piecewise import CYCLE, Axis, Integers, Piecewise, stack
from sigma.piecewise.grid import Floats
from sigma.plan.program import Program


class Recorder:
    """A cycle's record is its summary and, if anything is recorded, the sizes of the growing types and each export."""

    def __init__(self, first_cycle: int, names: Sequence[str]) -> None:
        self.first_cycle, self.names = first_cycle, names
        self.approximate = False
        self._evidence: list[Floats] = [np.zeros(0)]
        self._sizes: list[NDArray[np.int64]] = []
        self._exports: dict[str, list[tuple[Decoder, Any]]] = {name: [] for name in names}

    def add(self, program: Program, output: Floats, count: int) -> None:
        decoders = [Decoders.of(program)[name] for name in program.shape.recorded if self.names]
        head = cycle.SUMMARY + (len(program.space.extents.growing) if decoders else 0)
        exports: Sequence[Any]
        if ends := _even_ends(output, count, head, decoders):
            columns = np.split(output.reshape(count, -1), ends[:-1], axis=1)
            heads, exports = columns[0], columns[1:]
        else:
            heads, exports = _split_uneven(output, head, decoders)
        self._evidence.append(heads[:, cycle.LOG_EVIDENCE].copy())
        self.approximate |= bool(heads[:, cycle.APPROXIMATE].any())
        if decoders:
            self._sizes.append(heads[:, cycle.SUMMARY :].copy().view(np.int64))
        for decoder, export in zip(decoders, exports, strict=True):
            self._exports[decoder.name].append((decoder, export))

    def history(self, program: Program, labels: Labels, cycles: int, halted: bool) -> History:
        evidence = np.concatenate(self._evidence) if len(self._evidence) > 1 else np.zeros(cycles)
        recorded = {name: self._recorded(name, program, labels, cycles) for name in self.names}
        return History(self.first_cycle, evidence, "approximate" if self.approximate else "exact", halted, recorded)

    def _recorded(self, name: str, program: Program, labels: Labels, cycles: int) -> Piecewise:
        exports, decoder = self._exports[name], Decoders.of(program)[name]
        axes, leading = (
            decoder.named_axes(labels),
            Axis(CYCLE, Integers(CYCLE, self.first_cycle, self.first_cycle + cycles - 1), False),
        )
        if not cycles:
            return stack(name, [], self.first_cycle)
        if decoder.whole and not decoder.store.growing:
            values = np.concatenate([decoder.arranged(np.asarray(block), axes) for _, block in exports])
            return Piecewise.dense(name, [leading, *axes], values, decoder.kind)
        real, blocks = getattr(decoder.store, "reals", ()), [block for _, block in exports]
        alike = all(isinstance(block, np.ndarray) and len(block[0]) == len(blocks[0][0]) for block in blocks)
        if real and alike and all(own is decoder for own, _ in exports):
            steady = decoder.steady(np.concatenate(blocks), leading, axes)
            if steady is not None:
                return steady
        sizes = [
            dict(zip(program.space.extents.growing, row, strict=True)) for row in np.concatenate(self._sizes).tolist()
        ]
        each = [(own, cells) for own, block in exports for cells in block]
        if real:
            return stack(name, [own.labelled(own.content(cells), axes) for own, cells in each], self.first_cycle)
        contents = [own.content(cells).within(own.store, size) for (own, cells), size in zip(each, sizes, strict=True)]
        counts = [len(content.values) for content in contents]
        coordinates = np.concatenate([content.coordinates for content in contents])
        for position, axis in enumerate(axes):  # the unmet symbol is always last, so its index has moved
            if axis.domain.name in sizes[0]:
                unmet = np.repeat([size[axis.domain.name] - 1 for size in sizes], counts)
                coordinates[coordinates[:, position] == unmet, position] = axis.size - 1
        coordinates = np.column_stack([np.repeat(np.arange(cycles), counts), coordinates])
        values = np.concatenate([content.values for content in contents])
        return Piecewise.sparse(name, [leading, *axes], coordinates, values, decoder.kind)


def _even_ends(output: Floats, count: int, head: int, decoders: Sequence[Decoder]) -> list[int]:
    """Where each part of a record ends, if that is the same in every record."""
    ends, words = [head], output.view(np.int64)
    for decoder in decoders:
        ends.append(ends[-1] + decoder.length(output, ends[-1]))
    counted = [start for start, decoder in zip(ends, decoders, strict=False) if not decoder.whole]
    even = len(output) == count * ends[-1] and all((words[at :: ends[-1]] == words[at]).all() for at in counted)
    return ends if even else []


def _split_uneven(output: Floats, head: int, decoders: Sequence[Decoder]) -> tuple[Floats, list[list[Floats]]]:
    heads, at = [], 0
    exports: list[list[Floats]] = [[] for _ in decoders]
    while at < len(output):
        heads.append(output[at : at + head])
        at += head
        for decoder, export in zip(decoders, exports, strict=True):
            export.append(output[at : at + decoder.length(output, at)])
            at += len(export[-1])
    return np.array(heads), exports
