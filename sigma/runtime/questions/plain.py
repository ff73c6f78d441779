"""Questions to a plain network whose tables never change. They need no plan, and none of an agent's state."""

from __future__ import annotations

import struct
from collections.abc import Mapping
from functools import cache, cached_property
from itertools import accumulate
from operator import is_
from typing import Any

import numpy as np
from msgspec import Struct

from sigma.compiler.inference.inventories import MOST_CELLS, InventoryWriter
from sigma.compiler.program import Program, program_for, zeroed_cells
from sigma.compiler.shape import Shape
from sigma.errors import DataError, LimitError
from sigma.graph.plain import is_deferred, is_fixed_network, plain_table, plain_variables
from sigma.ir.linear import strides_of
from sigma.language import parse_percepts
from sigma.language.loading import empty_model
from sigma.language.model import Model, Number
from sigma.piecewise import Piecewise, Region, index_of
from sigma.piecewise.grid import Floats
from sigma.piecewise.value import vector
from sigma.runtime.core import Core
from sigma.runtime.machine import END, Machine
from sigma.runtime.percepts.calls import Percepts, parsed
from sigma.runtime.questions.results import Arrangement
from sigma.runtime.questions.solvers import ASK, BODY, OUTCOME, WORK, Solver, pack
from sigma.vm import header, requests
from sigma.vm.inference.questions.records import ANSWERED, JOINT, MARGINALS, OVER_BUDGET

# A heap starts at so many times the size of the tables, since to grow takes longer than most questions do. One that
# has passed the second size is not kept for the next question.
HEAP_SHARE, MOST_KEPT = 256, 2**24
# Answers are remembered until they and their observations come to about so many values.
MOST_REMEMBERED = 2**13
# Marginals that have not been asked for wait until so much work has been done, and so much more for each variable.
LEAST_REPAID, ORDERING_WORK = 2.0**22, 2**14
# The work of finding them, for each cell of the budget.
PASSES = 4

_BUDGET = struct.Struct("q")
_LABELS = (int, bool, np.str_, np.int64)


def new_core(model: Model, seed: int, shape: Shape) -> Core:
    return _Unplanned(model, seed, shape) if is_deferred(model) else Core.new(model, seed, shape)


class _Unplanned(Core):
    """It becomes an ordinary core when more than its settings is first read."""

    def __init__(self, model: Model, seed: int, shape: Shape) -> None:
        self.model, self._settings = model, (seed, shape)

    @property
    def seed(self) -> int:
        return self._settings[0]

    @property
    def shape(self) -> Shape:
        return self._settings[1]

    def __getattr__(self, name: str) -> Any:
        planned = Core.new(self.model, *self._settings)
        if type(self) is _Unplanned:  # unless another thread was first
            self.__class__, self.__dict__ = Core, vars(planned)  # type: ignore[assignment]
        return getattr(self, name)


@cache
def _empty_program() -> Program:
    return program_for(empty_model(), Shape())


class _Inquiry(Struct):
    """The latest run of questions with the same observations, and the cells of work that they have taken."""

    budget: int
    observed: list[bytes]
    enough: float
    work: float = 0.0
    count: int = 0
    marginals: Floats | None = None


class PlainSolver(Solver):
    """Its machines run an empty program, with the tables on their heaps. Each thread takes one that is idle."""

    def __init__(self, model: Model) -> None:
        writer, predicates = InventoryWriter(), plain_variables(model)
        self._domains: dict[str, Any] = {predicate.name: predicate.arguments[0].domain for predicate in predicates}
        for name, domain in self._domains.items():
            writer.add_distribution(name, domain.size)
        self._model, self._start = model, _empty_program().size
        self._tables, self._end = [np.zeros(0)], self._start
        for scope, values, child in (plain_table(conditional, model) for conditional in model.conditionals.values()):
            rows = [(name, 0, stride) for name, stride in zip(scope, strides_of(values.shape), strict=True)]
            writer.add_factor(self._end, rows, child, not values.all())
            self._tables.append(values)
            self._end += values.size
        arrangements = {p.name: Arrangement(p, (), (0,), (self._domains[p.name].size,)) for p in predicates}
        self._heap = min(HEAP_SHARE * self._end, MOST_KEPT)
        super().__init__(arrangements, writer.numbers, writer.words(0, room=self._heap // 2))
        self._after_budget = self.inventory[_BUDGET.size :]
        self._idle: list[Machine] = []
        self._answers: dict[tuple[Any, ...], Piecewise] = {}
        self._inquiry = _Inquiry(0, [], 0)
        self._last_observed: tuple[list[Any], list[bytes]] = [], []

    @staticmethod
    def of(model: Model) -> PlainSolver | None:
        known = vars(model)
        if "_solver" not in known:
            known["_solver"] = PlainSolver(model) if is_fixed_network(model) else None
        solver: PlainSolver | None = known["_solver"]
        return solver

    def observed(self, given: Percepts) -> list[bytes] | None:
        """A mention of each observation, or None unless the percepts are simply values of different variables."""
        if type(given) is not dict:
            given = _as_labels(given, self._model)
            if given is None:
                return None
        parts, (last_parts, mentions) = [*given, *given.values()], self._last_observed
        if len(parts) == len(last_parts) and all(map(is_, parts, last_parts)):
            return mentions
        mentions = []
        try:
            for name, label in given.items():
                if type(label) is str or type(label) in _LABELS:
                    mentions.append(pack(self.numbers[name], 0, 0, index_of(self._domains[name], label)))
                elif label is not None or name not in self.numbers:
                    return None
        except (KeyError, DataError):
            return None
        self._last_observed = parts, mentions
        return mentions

    def ask(self, budget: int, question: list[bytes], large: bool = False, may_grow: bool = True) -> Floats:
        records = b"".join([END, _BUDGET.pack(min(budget, MOST_CELLS)), self._after_budget, *question])
        try:
            machine = self._idle.pop()
        except IndexError:
            machine = self._new_machine(self._heap)
        # It fails only for want of room, or for a Ctrl-C whose handler wants it to go on.
        while machine.enter(machine.code, machine.memory, records, ASK, 1) == requests.FAILED:
            if machine.fault == header.NO_ROOM:
                if not may_grow:
                    self._idle.append(machine)
                    return np.full(BODY, float(OVER_BUDGET))
                wanted = machine.words[header.HEAP_TOP] + machine.words[header.FAULT_DETAIL]
                machine = self._new_machine(wanted + min(wanted, MOST_KEPT // 2))
        output = machine.large_output() if large else machine.output()
        if len(machine.memory) <= self._end + MOST_KEPT:
            self._idle.append(machine)
        return output

    def _new_machine(self, heap: int) -> Machine:
        try:
            memory = zeroed_cells(self._end + heap, sparse=heap <= self._heap)
        except MemoryError:
            raise LimitError("there is not enough memory for this question; try a smaller budget") from None
        memory[: self._start] = _empty_program().new_memory()[: self._start]
        machine = Machine(_empty_program(), memory)
        np.concatenate(self._tables, axis=None, out=machine.reals[self._start : self._end])
        memory[[header.HEAP_TOP, header.HEAP_END]] = self._end, len(memory)
        return machine

    def marginal(self, name: str, given: Percepts, budget: int) -> Piecewise | None:
        """The commonest question, by the shortest way. Gives None if it is not simply answered."""
        observed = self.observed(given)
        if observed is None or name not in self.numbers:
            return None
        if (belief := self._answers.get(key := (name, budget, *observed))) is not None:
            return belief
        size, start, inquiry = self._domains[name].size, BODY, self._inquiry_into(budget, observed)
        if (output := inquiry.marginals) is not None:
            start += self._starts[name]
        else:
            mentions = pack(self.numbers[name], 0, 1, 0), *observed
            output = self.ask(budget, [pack(JOINT, size, 0, len(mentions)), *mentions])
            if output.item(OUTCOME) != ANSWERED:
                return None
            inquiry.work, inquiry.count = inquiry.work + output.item(WORK), inquiry.count + 1
        belief = vector(name, self.arrangements[name].axes, "distribution", output, slice(start, start + size))
        belief.status = "exact"
        if len(self._answers) * (size + len(observed)) > MOST_REMEMBERED:
            self._answers.clear()
        self._answers[key] = belief
        return belief

    def _inquiry_into(self, budget: int, observed: list[bytes]) -> _Inquiry:
        """Once the questions on some observations have cost as much as all the marginals would, those are found."""
        if (inquiry := self._inquiry).observed != observed or inquiry.budget != budget:
            inquiry = self._inquiry = _Inquiry(budget, observed, LEAST_REPAID + ORDERING_WORK * len(self.numbers))
        elif inquiry.work > inquiry.enough:
            to_come = inquiry.work * (len(self.numbers) / inquiry.count - 1)
            affordable, inquiry.enough = min(budget, int(min(inquiry.work, to_come)) // PASSES), 2 * inquiry.work
            cells = sum(domain.size for domain in self._domains.values())
            output = self.ask(affordable, [pack(MARGINALS, cells, 0, len(observed)), *observed], may_grow=False)
            if output.item(OUTCOME) == ANSWERED:
                inquiry.marginals = output
        return inquiry

    @cached_property
    def _starts(self) -> dict[str, int]:
        return dict(zip(self._domains, accumulate((d.size for d in self._domains.values()), initial=0), strict=False))


def _as_labels(given: Percepts, model: Model) -> dict[str, Any] | None:
    if given is None or isinstance(given, Mapping):
        return dict(given or {})
    labels = {}
    for pattern in parsed(parse_percepts, given, model) if isinstance(given, str) else [None]:
        region = pattern.terms[0] if pattern and pattern.terms and not pattern.negated else None
        if not (pattern and isinstance(region, Region) and len(region.labels) == 1 and not region.spans):
            return None
        if pattern.predicate in labels or pattern.expression not in (None, Number(1)):
            return None
        labels[pattern.predicate] = region.labels[0]
    return labels
