"""Putting a question to a machine, in the form that `sigma.vm.inference.questions.records` reads."""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from sigma.compiler.inference.inventories import distributions_of, inventory_of
from sigma.compiler.program import Program
from sigma.errors import UnknownNameError
from sigma.piecewise import Axis, Piecewise, index_of, varies
from sigma.piecewise.grid import Floats
from sigma.runtime.core import INTERRUPTIBLE
from sigma.runtime.machine import request, with_mode
from sigma.runtime.questions.results import Arrangement
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm import header, requests
from sigma.vm.entry import QUESTIONS, entry
from sigma.vm.inference.questions.records import DRAWS, JOINT, Answer

ASK = request(requests.QUERY, header.READING | header.ASKING) | INTERRUPTIBLE
# Where an answer's parts are in the output.
OUTCOME, LOG_PROBABILITY = requests.SUMMARY + Answer.OUTCOME, requests.SUMMARY + Answer.LOG_PROBABILITY
WORK, BODY = requests.SUMMARY + Answer.WORK, requests.SUMMARY + Answer.SIZE

# A Question, or a Mention.
pack = struct.Struct("4q").pack


class Target(NamedTuple):
    """One row of a distribution, and the key that named it."""

    key: str
    name: str
    labels: Sequence[str] = ()


class Question(NamedTuple):
    kind: int
    count: int = 1  # type: ignore[assignment]
    seed: int = 0
    targets: Sequence[Target] = ()


class Solver:
    """It has an inventory, with an `arrangement` and a number for each of its distributions."""

    def __init__(self, arrangements: Mapping[str, Arrangement], numbers: Mapping[str, int], words: list[int]) -> None:
        self.arrangements, self.numbers, self.inventory = arrangements, numbers, np.array(words, np.int64).tobytes()
        self._arguments = sum(len(arrangement.rows) for arrangement in arrangements.values())
        entry(QUESTIONS)

    def encoded(self, question: Question, vocabulary: Vocabulary, observed: Sequence[bytes] = ()) -> list[bytes]:
        count, mentions = question.count, []
        for target in reversed(question.targets):
            mentions.append(pack(self.numbers[target.name], self._row(target, vocabulary), count, 0))
            count *= self.arrangements[target.name].width
        assert question.kind == JOINT or not mentions
        return [pack(question.kind, count, question.seed, len(mentions) + len(observed)), *mentions, *observed]

    def _row(self, target: Target, vocabulary: Vocabulary) -> int:
        arrangement, row = self.arrangements[target.name], 0
        labels = dict(zip(arrangement.named_rows, target.labels, strict=True))
        for position in arrangement.rows:
            domain: Any = arrangement.domain(position)
            index = index_of(vocabulary.now()(domain), labels[position]) if position in labels else 0  # type: ignore[arg-type]
            if index >= arrangement.capacities[position]:
                raise no_such_row([target])
            row = row * arrangement.capacities[position] + index
        return row

    def axes_are_fixed(self, target: Target) -> bool:
        arrangement = self.arrangements[target.name]
        return not (arrangement.has_reals or any(varies(arrangement.domain(p)) for p in arrangement.columns))

    def joint(self, output: Floats, targets: Sequence[Target], axes: Sequence[Axis]) -> Piecewise:
        """`axes` has each target's unique arguments, as declared."""
        shape, order = list[int](), list[int]()
        for arrangement in (self.arrangements[target.name] for target in targets):
            order += [len(shape) + arrangement.columns.index(p) for p in sorted(arrangement.columns)]
            shape += [arrangement.capacities[position] for position in arrangement.columns]
        values = output[BODY:].reshape(shape).transpose(order)[*(slice(axis.size) for axis in axes)]
        for position, axis in enumerate(axes):
            if axis.grid:
                values = (values.swapaxes(position, -1) / axis.grid.weights).swapaxes(position, -1)
        return Piecewise.dense(", ".join(target.key for target in targets), axes, values, "distribution")

    def columns(self, output: Floats, question: Question, vocabulary: Vocabulary) -> dict[str, Any]:
        """The values chosen for each discrete distribution. Those for a real one are only places on its grid."""
        words, columns, at, first = output[BODY:].view(np.int64), dict[str, Any](), self._arguments, 0
        lengths, count = words[:at].tolist(), question.count
        draws = question.kind == DRAWS
        label = Arrangement.column if draws else Arrangement.labelled
        # The columns of symbols share one block, since to map new pages for each takes longer than to draw them.
        block = iter(np.empty((self._symbol_columns, count), object) if draws else ())
        for name, arrangement in self.arrangements.items():
            own = lengths[first : (first := first + len(arrangement.rows))]
            values = words[at : (at := at + count * (own[0] * arrangement.inner_rows if own else 1))]
            if arrangement.has_reals or arrangement.predicate.hidden:
                continue
            if draws and arrangement.is_one_symbol:
                arrangement.write_symbols(values, vocabulary, columns.setdefault(name, next(block)))
            else:
                columns[name] = label(arrangement, values, own, count, vocabulary)
        return columns

    @cached_property
    def _symbol_columns(self) -> int:
        return sum(each.is_one_symbol and not each.predicate.hidden for each in self.arrangements.values())


def no_such_row(targets: Sequence[Target]) -> UnknownNameError:
    keys = " or ".join(target.key for target in targets if target.labels)
    return UnknownNameError(f"there is no row {keys}, since its type reaches only as far as is perceived or stored")


class ProgramSolver(Solver):
    """For any model. Its networks wait to be read, unless something other than a condition needs their messages."""

    def __init__(self, program: Program) -> None:
        model = program.model
        stores = distributions_of(program.space)
        writer = inventory_of(stores, filter(None, program.planner.networks.values()))
        arrangements = {
            store.name: Arrangement(store.predicate, store.rows.positions, store.columns.positions, store.capacities)
            for store in stores
        }
        super().__init__(arrangements, writer.numbers, writer.words(program.shape.budget))
        self.has_reals = any(store.reals for store in stores) or any(p.gaussian for p in model.predicates.values())
        linking = [conditional for conditional in model.conditionals.values() if conditional.condacts]
        is_lazy = not (self.has_reals or any(conditional.actions for conditional in linking))
        self.task = with_mode(ASK, header.ON_DEMAND * is_lazy)
        maximises = any(conditional.maximises for conditional in linking)
        # Whether a question gives what a query would, for less. A query may have max-marginals.
        self.gives_beliefs = is_lazy and not maximises
        # Under max-product, a query's own figure compares maxima and not totals.
        self.gives_evidence = self.gives_beliefs or (maximises and not self.has_reals)

    @staticmethod
    def of(program: Program) -> ProgramSolver:
        if "solver" not in program.shared:
            program.shared["solver"] = ProgramSolver(program)
        solver: ProgramSolver = program.shared["solver"]
        return solver

    def words(self, question: Question, vocabulary: Vocabulary) -> bytes:
        return b"".join([self.inventory, *self.encoded(question, vocabulary)])
