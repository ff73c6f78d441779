"""The last cycle, run again on an explaining program and held at quiescence."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from sigma.compiler.passes.provenance import Probe
from sigma.compiler.program import Program, program_for
from sigma.compiler.storage.stores import ClosedRows, RowBuffer
from sigma.ir.linear import Linear
from sigma.language.model import Pattern
from sigma.piecewise import UNMET, Domain, Piecewise, Reals, Region, is_open_ended, ranges_of
from sigma.piecewise.grid import Floats
from sigma.runtime.checkpoint.snapshot import capture, content_of, restore
from sigma.runtime.faults import cycle_error
from sigma.runtime.last_cycle import LastCycle
from sigma.runtime.machine import END, Machine, has_mode, request
from sigma.runtime.reflection.mind import Stack
from sigma.runtime.results.contents import Content
from sigma.runtime.results.decoders import Decoders
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm import header, input_buffer, requests
from sigma.vm.reflection.records import Reflection
from sigma.vm.storage import row_buffers


class Replay:
    """The machines are the agent `before` the cycle, at `quiescence`, and `after` the decision and learning."""

    def __init__(self, last: LastCycle, vocabulary: Vocabulary) -> None:
        self.before, ran = last.before(), last.program
        self.program = program_for(ran.model, replace(ran.shape, explaining=True))
        assert self.program.witnesses
        self.model, self.witnesses = ran.model, self.program.witnesses
        self.learning, records = has_mode(last.task, header.LEARNING), last.records
        self._mode = header.READING | header.REPEATING * has_mode(last.task, header.REPEATING)
        if ran.planner.reflector and Stack(last.machine)[Reflection.RAN_AT]:
            self.learning, records = False, Stack(self.before).buffer(Reflection.HELD).tobytes()
            self._mode |= header.REPEATING
        elif ran.planner.reflector:
            self.before = Stack(self.before).real()
        self._records = _relocated(records, ran, self.program)
        self._start, self._labels = restore(self.program, replace(capture(self.before), matched=())), vocabulary.now()
        for address in ran.parameters.values():
            self._start.memory[address] = self.before.memory[address]
        self.quiescence = machine = self._start.copy()
        # In place of deciding and learning, this cycle exports, which solves every row.
        machine.code = machine.code.copy()
        machine.code[header.CONCLUDE_PART] = machine.code[header.EXPORT_PART]
        self._run_cycle(machine)
        self._labels, self.cycle = vocabulary.at(machine.sizes()), machine.memory.item(header.CYCLE)
        self._values: dict[tuple[int, str], Piecewise] = {}
        self._contents: dict[str, Content] = {}
        self._domains: dict[str, list[Domain]] = {}

    def naming(self, domain: Domain) -> Domain:
        """A type as it was at quiescence."""
        if is_open_ended(domain):
            return domain.first(self.quiescence.memory.item(self.program.extents.live(domain) + 1))
        return self._labels(domain)

    def _run_cycle(self, machine: Machine) -> Machine:
        task = request(requests.CYCLES, self._mode | (header.LEARNING if self.learning else 0))
        if machine.perform(self._records, task) == requests.FAILED:
            raise cycle_error(machine, self.naming)
        return machine

    @cached_property
    def after(self) -> Machine:
        return self._run_cycle(self._start)

    @cached_property
    def matched(self) -> list[str]:
        """The conditionals of which an instance matched in this cycle."""
        words, ending = self.quiescence.words, self.after.words
        return [name for name, address in self.program.matched.items() if words[address] or ending[address]]

    def probed(self, probe: Probe) -> tuple[Floats, NDArray[np.int64]]:
        """What a probe emits at quiescence, and the count of each of its stages."""
        machine, counts = self.quiescence, [count for _, count in probe.stages]
        while True:
            machine.memory[counts] = 0
            if (
                machine.enter(machine.code, machine.memory, END, request(requests.READ), probe.routine)
                != requests.FAILED
            ):
                return machine.output(), machine.memory[counts]
            if not machine.make_room():
                raise cycle_error(machine, self.naming)

    def value(self, name: str, machine: Machine | None = None) -> Piecewise:
        """A predicate, by default as conditions read it."""
        machine = machine or self.quiescence
        if (id(machine), name) not in self._values:
            decoder = Decoders.of(machine.program)[name]
            cells = machine.export(name)
            self._values[id(machine), name] = decoder.value(cells, self.naming)
        return self._values[id(machine), name]

    def content(self, name: str) -> Content:
        if name not in self._contents:
            self._contents[name] = content_of(self.quiescence, self.program.stores[name])
        return self._contents[name]

    def read(self, pattern: Pattern, machine: Machine | None = None) -> float:
        return self.value(pattern.predicate, machine).read(regions_of(pattern))

    def domains(self, name: str) -> list[Domain]:
        """Those of a closed predicate reach as far as the decision stored."""
        if name not in self._domains:
            store = self.program.stores[name]
            self._domains[name] = [
                domain.first(self.after.memory.item(store.span(position) + 1))
                if is_open_ended(domain) and store.predicate.closed
                else self.naming(domain)
                for position, domain in enumerate(store.domains)
            ]
        return self._domains[name]

    def ranges(self, pattern: Pattern) -> list[Sequence[range]]:
        """The indices that a pattern of regions covers in each argument; a real one has the single index 0."""
        return [covered(*pair) for pair in zip(self.domains(pattern.predicate), regions_of(pattern), strict=True)]


def covered(domain: Domain, region: Region) -> Sequence[range]:
    spans = [range(1)] if isinstance(domain, Reals) else ranges_of(domain, region, unmet=UNMET in region.labels)
    return [span for span in spans if span]


def regions_of(pattern: Pattern) -> list[Region]:
    """What is not yet bound in a pattern may be anything."""
    return [term if isinstance(term, Region) else Region() for term in pattern.terms]


def row_in(machine: Machine, row_buffer: RowBuffer | None, row: int) -> Floats | None:
    """One row of a row buffer, if anything was written to it."""
    low, high = machine.memory[row_buffer.support(Linear(row)).offset :][:2] if row_buffer else (0, 0)
    if not (row_buffer and high):
        return None
    values, step = np.zeros(row_buffer.width), machine.words[row_buffer.address + row_buffers.WIDTH]
    values[low:high] = machine.reals[row_buffer.data + row * step :][low:high]
    return values


def _called(program: Program) -> list[int]:
    """The routines that an input buffer can call."""
    finishers = [store.finish_grids for store in program.stores.values() if isinstance(store, ClosedRows)]
    return [program.clear_closed, *program.growths.values(), *finishers]


def _relocated(records: bytes, old: Program, new: Program) -> bytes:
    """The two programs lay out their stores alike, but not their code."""
    words = np.frombuffer(records, np.int64).reshape(-1, input_buffer.RECORD).copy()
    heads = words[:, 0].copy()
    for at in np.flatnonzero(heads % input_buffer.KINDS == input_buffer.SEE_ROWS).tolist():
        if heads[at]:  # the numbers that follow a run of rows are no heads
            heads[at + 1 : at + 2 + words[at + 1, 1]] = 0
    for source, target in zip(_called(old), _called(new), strict=True):
        words[heads == source * input_buffer.KINDS + input_buffer.CALL, 0] = (
            target * input_buffer.KINDS + input_buffer.CALL
        )
    return words.tobytes()
