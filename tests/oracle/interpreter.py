"""An agent that perceives, solves, decides and learns by enumeration."""

from random import Random

import numpy as np

from oracle.deciding import decide, normalised
from oracle.grounding import BOXES, Doubts, filled, first, members, read
from oracle.learning import Learned, initial_counts, learn
from oracle.solving import Quiescence, perceived


def axis_order(predicate):
    return sorted(range(len(predicate.arguments)), key=lambda axis: predicate.arguments[axis].unique)


def to_declared(predicate, array):
    """Lines and columns as one axis per argument, in declared order, leaving out the state."""
    order = axis_order(predicate)
    declared = array.reshape([predicate.arguments[axis].domain.size for axis in order]).transpose(np.argsort(order))
    return declared.reshape([a.domain.size for a in predicate.arguments if a.domain.name != "state"])


def to_lines(predicate, declared):
    whole = np.reshape(declared, [argument.domain.size for argument in predicate.arguments])
    return whole.transpose(axis_order(predicate)).reshape(filled(predicate, 0).shape)


class Interpreter:
    def __init__(self, model):
        BOXES.clear()
        self.model = model
        self.cycle = 0
        self.log_evidence = 0.0
        self.doubts = Doubts()
        self.random = Random(0)
        self.memory = {
            name: normalised(filled(predicate, float(predicate.kind == "distribution" and not predicate.closed)))
            for name, predicate in model.predicates.items()
        }
        self.functions = {
            name: Learned(
                np.array(function.table.values), initial_counts(function), getattr(function.learning, "updates", 0)
            )
            for name, function in model.functions.items()
        }
        self.store(model.evidence)

    def __getitem__(self, name):
        return to_declared(self.model.predicates[name], self.memory[name])

    def store(self, percepts):
        """Stores the percepts on closed predicates, and returns the others."""
        for name, predicate in self.model.predicates.items():
            if predicate.closed:
                array, given = self.memory[name].copy(), perceived(predicate, percepts)
                for cell, weight in perceived(predicate, percepts, negated=True).items():
                    array[cell] *= 1 - weight
                array[[line for line, _ in given]] = 0
                for cell, weight in given.items():
                    array[cell] = weight
                self.memory[name] = normalised(array) if predicate.kind == "distribution" else array
        return [percept for percept in percepts if not self.model.predicates[percept.predicate].closed]

    def step(self, percepts=(), choose=None, proposed=None):
        """One cycle, which changes nothing if it fails. `choose(predicate, line, values)` settles random choices.

        `proposed` has the entries that each function is said to reach, which are quicker to check than to find.
        """
        stored = {name: array for name, array in self.memory.items() if self.model.predicates[name].closed}
        tables = {name: self.functions[c.use.function].values for name, c in self.model.conditionals.items() if c.use}

        solved = Quiescence(self.model, stored, tables, percepts, self.cycle + 1, self.doubts)
        decided = decide(solved, choose or (lambda predicate, line, values: self.random.choice(values)))
        self.functions = {
            name: learn(solved, function, self.functions[name], (proposed or {}).get(name))
            for name, function in self.model.functions.items()
        }
        self.memory = solved.memory | decided
        self.log_evidence = solved.log_evidence
        self.cycle += 1

    def reading(self, expect):
        """The number that an expectation of a test is about."""
        pattern = expect.pattern
        if expect.reading == "function":
            name = self.model.conditionals[pattern.predicate].use.function
            domains = self.model.functions[name].table.domains
            return self.functions[name].values[np.ix_(*map(members, pattern.terms, domains))].item()
        predicate, array = self.model.predicates[pattern.predicate], self.memory[pattern.predicate]
        if expect.reading == "mean":
            [domain] = [argument.domain for argument in predicate.arguments if argument.unique]
            array = array * (first(domain) + np.arange(domain.size))
        value = read(predicate, array, pattern.terms, {})
        return 1 - value if pattern.negated else value
