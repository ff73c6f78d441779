"""Making parts of a cycle into tasks, which run only when a store is written or an alpha node passes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from sigma.compiler.backend.assembler import Assembler
from sigma.graph.discrimination import Branch, Probe
from sigma.ir.linear import Linear
from sigma.ir.loops import Instruction
from sigma.vm import agenda
from sigma.vm.storage import tasks


class AlphaIndex(NamedTuple):
    """One that is looked in whenever its predicate holds anything. `waker` is the task that looks, if it can doze."""

    address: int
    keys: int
    waker: int
    least: int  # the register of its lowest threshold, or 0


class Round(NamedTuple):
    """An index of the tasks that a recursion calls with each new tuple, and the registers in which they find it."""

    address: int
    indices: Sequence[Linear]
    value: int


class Agenda:
    """Tasks run in the order in which they are compiled, as the same code would. If it is off, there are none."""

    def __init__(self, asm: Assembler, is_on: bool) -> None:
        self.asm, self.is_on, self.count = asm, is_on, 0
        self._slots: dict[Branch, list[int]] = defaultdict(list)  # the heads of the lists that its tasks are in
        self._first: dict[int, int] = {}
        # For conditionals that are added later: where to wait, and the priority of an action by its predicate and sign.
        self.indexes: dict[Probe, AlphaIndex] = {}
        self.rounds: dict[tuple[str, tuple[int, ...]], Round] = {}  # by a fact, and the positions of its constants
        self.sites: dict[tuple[str, bool], int] = {}

    def begin(self) -> None:
        if self.is_on:
            self.asm.do(agenda.begin)

    def index(self, branches: Mapping[int, list[Branch]]) -> int:
        """An alpha index, at most half full, with a slot for the branches of each key."""
        bits = max(len(branches), 1).bit_length() + 1
        image, slots = [0] * agenda.INDEX + [agenda.NO_KEY, 0] * (1 << bits), {}
        image[agenda.SLOTS], image[agenda.BITS], image[agenda.KEYS] = agenda.INDEX, bits, len(branches)
        with np.errstate(over="ignore"):
            for key in branches:
                slots[key] = agenda.slot_of(image, 0, key)
                image[slots[key] + agenda.KEY] = key
        start = self.asm.integers(*image)
        self.asm.preset(start + agenda.SLOTS, start + agenda.INDEX)
        for key, alike in branches.items():
            for branch in alike:
                self._slots[branch].append(start + slots[key] + agenda.WAITING)
        return start

    def new_task(self) -> int:
        return self.asm.cells(tasks.FIELDS)

    @contextmanager
    def compiling(self, task: int, priority: int = 0) -> Iterator[None]:
        """A task that is only ever called from a `Round` needs no priority."""
        with self.asm.apart(f"task {priority}") as entry:
            yield
        self.asm.preset(task + tasks.PRIORITY, priority)
        self.asm.preset(task + tasks.ENTRY, *entry)

    def _run_scheduled(self) -> None:
        if isinstance(last := self.asm.last, Instruction) and last.handler is agenda.run:
            last.operands = (self.count,)
        else:
            origin, self.asm.origin = self.asm.origin, None
            self.asm.do(agenda.run, self.count)
            self.asm.origin = origin

    @contextmanager
    def task(self, task: int) -> Iterator[None]:
        """Compile a task, and have it called at this point if it is scheduled by then."""
        self.count += 1
        with self.compiling(task, self.count):
            yield
        self._run_scheduled()

    def note_sites(self, actions: Iterable[tuple[str, bool]]) -> None:
        """Let tasks that are added later write such actions at this point."""
        if self.is_on:
            self.count += not (isinstance(last := self.asm.last, Instruction) and last.handler is agenda.run)
            self.sites.update(dict.fromkeys(actions, self.count))
            self._run_scheduled()

    @contextmanager
    def on_branch(self, branch: Branch | None) -> Iterator[None]:
        """Code that matters only if the tests that lead to a branch pass. The root has none."""
        if branch not in self._slots:
            yield
            return
        with self.task(self.task_on(branch)):
            yield

    def task_on(self, branch: Branch) -> int:
        """A new task, which waits in the slots of a branch."""
        task = self.new_task()
        for slot in self._slots[branch]:
            self._first[slot] = self.asm.integers(task, self._first.get(slot, 0))
            self.asm.preset(slot, self._first[slot])
        return task

    @contextmanager
    def on_writing(self, *listeners: int, task: int = 0) -> Iterator[None]:
        """Code that matters only if this solve writes to some stores. Each is given by its LISTENER field."""
        if not self.is_on:
            yield
            return
        task = task or self.new_task()
        for listener in listeners:
            self.asm.preset(listener, task)
        with self.task(task):
            yield
