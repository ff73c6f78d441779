"""Gathering the records of a run's cycles into a history."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.program import Program
from sigma.piecewise import CYCLE, Axis, Integers, Piecewise, grows, stack
from sigma.piecewise.grid import Floats, Indices
from sigma.piecewise.histories import Packed, Ragged
from sigma.runtime.results.beliefs import History
from sigma.runtime.results.contents import Decoder
from sigma.runtime.results.decoders import Decoders
from sigma.runtime.vocabulary import Labels, Vocabulary
from sigma.vm import requests
from sigma.vm.spans import COUNTED, edges_of, joined

if TYPE_CHECKING:
    from sigma.runtime.questions.recording import AssignmentRecorder


class Exports(NamedTuple):
    """One predicate's, as spans of the output of some cycles."""

    output: Floats
    starts: Indices
    stops: Indices

    def each(self) -> list[Floats]:
        return [self.output[a:b] for a, b in zip(self.starts.tolist(), self.stops.tolist(), strict=True)]


class Sequences:
    """The exports of a predicate whose values can be `Packed`."""

    def __init__(self) -> None:
        self._values: list[Floats] = []
        self._lengths: list[Indices] = []

    def add(self, decoder: Decoder, exports: Floats | Exports) -> None:
        if isinstance(exports, Exports):
            output, starts, stops = exports
            self._values.append(joined(output, starts + decoder.head, stops - starts - decoder.head))
            self._lengths.append(output.view(np.int64)[starts + 1])
        else:
            self._values.append(exports[:, decoder.head :].ravel())
            self._lengths.append(exports[:, 1].copy().view(np.int64))

    def ragged(self, decoder: Decoder, leading: Axis) -> Ragged:
        values, lengths = np.concatenate(self._values).reshape(-1, *decoder.shape[1:]), np.concatenate(self._lengths)
        packed = Packed(decoder.name, decoder.axes, decoder.kind, values, lengths)
        return Ragged(decoder.name, [leading, *packed[lengths.argmax()].axes], decoder.kind, None, packed)


class Series:
    """One predicate's exports. For as long as they differ only in their values, just those are kept, in one buffer."""

    def __init__(self, decoder: Decoder, first: Floats) -> None:
        self.decoder, self.first = decoder, first.copy()
        self.rest: list[tuple[Decoder, Floats]] = []
        self._varying, self._buffer = decoder.varying(self.first), bytearray()

    def add(self, decoder: Decoder, exports: Floats | Exports) -> None:
        each = exports.each() if isinstance(exports, Exports) else exports
        if self._varying and not self.rest and self._are_like_first(decoder, each):
            self._buffer += np.ascontiguousarray(np.asarray(each)[:, self._varying]).data
        else:
            self.rest += zip(repeat(decoder), each)

    def _are_like_first(self, decoder: Decoder, exports: Floats | list[Floats]) -> bool:
        assert self._varying
        if decoder.whole:
            return True
        if decoder is not self.decoder or isinstance(exports, list) or exports.shape[1] != len(self.first):
            return False
        words, first = exports.view(np.int64), self.first.view(np.int64)
        fixed = slice(self._varying.start), slice(self._varying.stop, None)
        return all((words[:, part] == first[part]).all() for part in fixed)

    @property
    def values(self) -> Floats:
        """[cycles, cells], for the cycles before the `rest`."""
        return np.frombuffer(self._buffer).reshape(-1, len(self.first[self._varying]))

    def each(self) -> list[tuple[Decoder, Floats]]:
        if not self._buffer:
            return self.rest
        exports = np.tile(self.first, (len(self.values), 1))
        exports[:, self._varying] = self.values
        return [(self.decoder, export) for export in exports] + self.rest


class Recorder:
    """A cycle's record is its summary and, if anything is recorded, the sizes of the growing types and each export."""

    def __init__(self, first_cycle: int, names: Sequence[str], likeliest: AssignmentRecorder | None = None) -> None:
        self.first_cycle, self.names, self.likeliest = first_cycle, names, likeliest
        self.approximate = False
        self._evidence: list[Floats] = [np.zeros(0)]
        self._sizes: list[NDArray[np.int64]] = []
        self._series: dict[str, Series | Sequences] = {}

    def add(self, program: Program, vocabulary: Vocabulary, output: Floats, count: int, decoded: bool) -> None:
        """If the cycles were `decoded`, each record starts with what `likeliest` reads."""
        decoders = [Decoders.of(program)[name] for name in program.shape.recorded if self.names]
        head = requests.SUMMARY + (len(program.extents.growing) if decoders else 0)
        exports: Sequence[Any]
        if not decoded and (ends := _even_ends(output, count, head, decoders)):
            records = output.reshape(count, -1)
            heads, exports = records[:, :head], [records[:, start:end] for start, end in pairwise(ends)]
        else:
            sizes = [head, *(decoder.store.size if decoder.fixed else COUNTED for decoder in decoders)]
            before = [COUNTED, len(program.extents.growing)] if decoded else []
            edges = edges_of(output.view(np.int64), count, before + sizes).T
            if self.likeliest and decoded:
                self.likeliest.add(program, vocabulary, output, edges[0], edges[1])
            heads = output[np.add.outer(edges[len(before)], np.arange(head))]
            exports = [Exports(output, *pair) for pair in pairwise(edges[len(before) + 1 :])]
        self._evidence.append(heads[:, requests.LOG_EVIDENCE].copy())
        self.approximate |= bool(heads[:, requests.APPROXIMATE].any())
        if decoders:
            self._sizes.append(heads[:, requests.SUMMARY :].copy().view(np.int64))
        for decoder, export in zip(decoders, exports, strict=True):
            if decoder.name not in self._series:
                first = export.each()[0] if isinstance(export, Exports) else export[0]
                self._series[decoder.name] = Sequences() if decoder.is_packed else Series(decoder, first)
            self._series[decoder.name].add(decoder, export)

    def history(self, program: Program, labels: Labels, cycles: int, halted: bool) -> History:
        evidence = np.concatenate(self._evidence) if len(self._evidence) > 1 else np.zeros(cycles)
        recorded = {name: self._recorded(name, program, labels, cycles) for name in self.names}
        mpe = self.likeliest.assignments() if self.likeliest else None
        return History(
            self.first_cycle, evidence, "approximate" if self.approximate else "exact", halted, recorded, mpe
        )

    def _recorded(self, name: str, program: Program, labels: Labels, cycles: int) -> Piecewise:
        decoder = Decoders.of(program)[name]
        leading = Axis(CYCLE, Integers(CYCLE, self.first_cycle, self.first_cycle + cycles - 1), False)
        if not cycles:
            return stack(name, [], self.first_cycle)
        series, axes = self._series[name], decoder.named_axes(labels)
        if isinstance(series, Sequences):
            return series.ragged(decoder, leading)
        if not series.rest:
            return series.decoder.stacked(series.first, series.values, leading, axes)
        each, growing = series.each(), program.extents.growing
        if getattr(decoder.store, "reals", ()) or (decoder.store.ends and not any(grows(a.domain) for a in axes)):
            return stack(name, [own.value(cells, labels) for own, cells in each], self.first_cycle)
        sizes = [dict(zip(growing, row, strict=True)) for row in np.concatenate(self._sizes).tolist()]
        contents = [own.content(cells).within(own.store, size) for (own, cells), size in zip(each, sizes, strict=True)]
        counts = [len(content.values) for content in contents]
        coordinates = np.concatenate([content.coordinates for content in contents])
        for position, axis in enumerate(axes):  # the unmet symbol is always last, so its index has moved
            if axis.domain.name in growing:
                unmet = np.repeat([size[axis.domain.name] - 1 for size in sizes], counts)
                coordinates[coordinates[:, position] == unmet, position] = axis.size - 1
        if decoder.store.ends:
            values = [
                Piecewise.sparse(name, decoder.named_axes(labels, content.lengths), own, content.values, decoder.kind)
                for content, own in zip(contents, np.split(coordinates, np.cumsum(counts)[:-1]), strict=True)
            ]
            return stack(name, values, self.first_cycle)
        coordinates = np.column_stack([np.repeat(np.arange(cycles), counts), coordinates])
        entries = np.concatenate([content.values for content in contents])
        return Piecewise.sparse(name, [leading, *axes], coordinates, entries, decoder.kind)


def _even_ends(output: Floats, count: int, head: int, decoders: Sequence[Decoder]) -> list[int]:
    """Where each part of a record ends, if that is the same in every record."""
    ends, words = [head], output.view(np.int64)
    for decoder in decoders:
        ends.append(ends[-1] + decoder.length(words.data, ends[-1]))
    counted = [start for start, decoder in zip(ends, decoders, strict=False) if not decoder.fixed]
    even = len(output) == count * ends[-1] and all((words[at :: ends[-1]] == words[at]).all() for at in counted)
    return ends if even else []
