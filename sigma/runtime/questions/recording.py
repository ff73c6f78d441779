"""The likeliest assignment of each cycle of a run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from sigma.compiler.program import Program
from sigma.piecewise.grid import Floats, Indices
from sigma.runtime.questions.results import Arrangement, Assignment, Assignments
from sigma.runtime.questions.solvers import ProgramSolver
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm.inference.questions.answers import Answer
from sigma.vm.spans import joined


class AssignmentRecorder:
    """A cycle's record starts with the count of its answer's cells, the answer, and the sizes of the growing types."""

    def __init__(self, names: Sequence[str]) -> None:
        self._columns: dict[str, list[Any]] = {name: [] for name in names}
        self._log_probabilities: list[Floats] = [np.zeros(0)]

    def add(self, program: Program, vocabulary: Vocabulary, output: Floats, starts: Indices, stops: Indices) -> None:
        """Label the answers that lie between some places in the output."""
        words, arrangements = output.view(np.int64), ProgramSolver.of(program).arrangements
        self._log_probabilities.append(output[starts + 1 + Answer.LOG_PROBABILITY])
        sizes = {name: words[stops + k] for k, name in enumerate(program.extents.growing)}
        lengths_at = starts + 1 + Answer.SIZE
        values_at = lengths_at + sum(len(arrangement.rows) for arrangement in arrangements.values())
        for name, arrangement in arrangements.items():
            lengths = words[np.add.outer(lengths_at, np.arange(len(arrangement.rows)))]
            counts = lengths[:, 0] * arrangement.inner_rows if arrangement.rows else np.ones_like(starts)
            if name in self._columns:
                values = _with_unmet_last(arrangement, joined(words, values_at, counts), counts, sizes, vocabulary)
                self._columns[name] += _labelled(arrangement, values, lengths, counts, vocabulary)
            lengths_at, values_at = lengths_at + len(arrangement.rows), values_at + counts

    def append(self, assignment: Assignment) -> None:
        self._log_probabilities.append(np.array([assignment.log_probability]))
        for name, column in self._columns.items():
            column.append(assignment[name])

    def assignments(self) -> Assignments:
        assignments = Assignments(self._columns)
        assignments.log_probability = np.concatenate(self._log_probabilities)
        return assignments


def _with_unmet_last(
    arrangement: Arrangement, values: Indices, counts: Indices, sizes: Mapping[str, Indices], vocabulary: Vocabulary
) -> Indices:
    """The symbol that stands for those not met is always the last, so its index has moved since each cycle."""
    stride = 1
    for position in reversed(arrangement.columns):
        name, capacity = arrangement.domain(position).name, arrangement.capacities[position]
        if name in sizes:
            then = np.repeat(sizes[name], counts)
            values = values + (values // stride % capacity == then - 1) * (vocabulary[name].size - then) * stride
        stride *= capacity
    return values


def _labelled(
    arrangement: Arrangement, values: Indices, lengths: Indices, counts: Indices, vocabulary: Vocabulary
) -> list[Any]:
    if not arrangement.rows:
        return arrangement.labels(values, vocabulary)
    spans = pairwise([0, *counts.cumsum().tolist()])
    if arrangement.is_a_list:
        labels = arrangement.labels(values, vocabulary)
        return [labels[start:stop] for start, stop in spans]
    pairs = zip(spans, lengths.tolist(), strict=True)
    return [arrangement.labelled(values[start:stop], own, 1, vocabulary)[0] for (start, stop), own in pairs]
