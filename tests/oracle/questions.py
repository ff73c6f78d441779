"""Checks `posterior`, `mpe` and `sample` against the interpreter's whole joint tables."""

import copy
import itertools
import math
from contextlib import nullcontext, suppress
from dataclasses import replace
from random import Random

import numpy as np

import sigma
from oracle.agreement import LONGEST, TOLERANCE, differs, following, parsed, percepts_by_cycle
from oracle.grounding import Failure
from oracle.interpreter import Interpreter
from oracle.thresholds import lowered_thresholds
from sigma.errors import CycleError
from sigma.piecewise import index_of, label_of

DRAWS = 400
# So many deviations of a frequency would come by chance in one of a billion tests.
DEVIATIONS = 6.5


class Joints:
    """The tables of one solve. A row is (predicate, line), and a state has a column for each row."""

    def __init__(self, solved):
        self.model, self.tables, self.memory = solved.model, solved.joints, solved.memory
        self.log_evidence = sum(math.log(table.sum()) for table in self.tables.values())
        self.rows = [row for rows in self.tables for row in rows]

    def domains(self, name, unique):
        arguments = self.model.predicates[name].arguments
        return [a.domain for a in arguments if a.unique == unique and a.domain.name != "state"]

    def place(self, row):
        return np.unravel_index(row[1], [domain.size for domain in self.domains(row[0], False)])

    def key(self, row):
        return ".".join([row[0], *map(str, map(label_of, self.domains(row[0], False), map(int, self.place(row))))])

    def column(self, row, labels):
        """The labels are nested by row or, in a mapping, are a whole tuple for each row."""
        domains = self.domains(row[0], True)
        if isinstance(labels, dict):
            kinds = [a.unique for a in self.model.predicates[row[0]].arguments if a.domain.name != "state"]
            value = itertools.compress(list(labels)[row[1]], kinds)
        else:
            for index in self.place(row):
                labels = labels[index]
            value = labels if len(domains) > 1 else [labels]
        return np.ravel_multi_index(list(map(index_of, domains, value)), [domain.size for domain in domains])

    def weight(self, rows, assignment):
        return self.tables[rows][tuple(self.column(row, assignment[row[0]]) for row in rows)]

    def marginal(self, wanted):
        operands = []
        for rows, table in self.tables.items():
            if kept := [row for row in rows if row in wanted]:
                summed = table.sum(axis=tuple(k for k, row in enumerate(rows) if row not in kept))
                operands += [summed / summed.sum(), [wanted.index(row) for row in kept]]
        return np.einsum(*operands, list(range(len(wanted))))

    def chosen_rows(self, random, count):
        """Mostly rows that are linked."""
        linked = max(random.choices(list(self.tables), k=3), key=len)
        return random.sample(linked if len(linked) >= count and random.random() < 0.8 else self.rows, count)


def check_mpe(agent, given, joints):
    yield from check_likeliest(agent.mpe(given), joints)
    plain, decoding = agent.fork(), agent.fork()
    histories = [each.run(cycles=1, perceive=given, mpe=each is decoding) for each in (plain, decoding)]
    recorded = sigma.Assignment({name: column[0] for name, column in histories[1].mpe.items()})
    (recorded.log_probability,) = histories[1].mpe.log_probability
    yield from (f"in a run, {fault}" for fault in check_likeliest(recorded, joints))
    pairs = [("the log evidence", *(history.log_evidence for history in histories))]
    pairs += [(n, plain.function(n).to_numpy(), decoding.function(n).to_numpy()) for n in joints.model.functions]
    pairs += [(n, plain[n].to_numpy(), decoding[n].to_numpy()) for n in {name for name, _ in joints.rows}]
    yield from (f"to record the mpe changes {name}" for name, a, b in pairs if differs(a, b, TOLERANCE))


def check_likeliest(found, joints):
    best = sum(math.log(table.max()) for table in joints.tables.values())
    if differs(found.log_probability, best, TOLERANCE):
        yield f"mpe has a log probability of {found.log_probability}, and not {best}"
    if any(joints.weight(rows, found) < table.max() * (1 - TOLERANCE) for rows, table in joints.tables.items()):
        yield f"{found} is not the likeliest"


def check_best_of_max_marginals(agent, given, joints):
    beliefs, linking = agent.query(given), joints.model.conditionals.values()
    bests = {name: np.asarray(beliefs[name].best(), object).tolist() for name, _ in joints.rows}
    summed = {condact.predicate for c in linking if not c.maximises for condact in c.condacts}
    for rows, table in joints.tables.items():
        maximised = summed.isdisjoint(name for name, _ in rows)
        if maximised and joints.weight(rows, bests) < table.max() * (1 - TOLERANCE):
            yield f"the best values {bests} are not one likeliest assignment"


def check_posteriors(agent, given, joints, random):
    beliefs = agent.query(given)
    if differs(found := agent.log_evidence(given), joints.log_evidence, TOLERANCE):
        yield f"the log evidence is {found}, and not {joints.log_evidence}"
    for name in random.sample(list(beliefs), 2):
        if differs(found := agent.posterior(name, given=given).to_numpy(), beliefs[name].to_numpy(), TOLERANCE):
            yield f"the posterior of {name} is {found}"
    (row,) = joints.chosen_rows(random, 1)
    found = agent.posterior(joints.key(row), given=given).to_numpy().ravel()
    if differs(found, joints.memory[row[0]][row[1]], TOLERANCE):
        yield f"the posterior of {joints.key(row)} is {found}"
    for count in range(2, min(len(joints.rows), 3) + 1):
        rows = joints.chosen_rows(random, count)
        if math.prod(joints.memory[name].shape[1] for name, _ in rows) < 10**5:
            found = agent.posterior(*map(joints.key, rows), given=given).to_numpy().ravel()
            if differs(found, joints.marginal(rows).ravel(), TOLERANCE):
                yield f"the joint of {rows} is {found}, and not {joints.marginal(rows).ravel()}"


def check_samples(agent, given, joints, random):
    samples = agent.sample(DRAWS, given, seed=random.randrange(1000))
    for draw in range(10):
        columns = {row: joints.column(row, samples[row[0]][draw]) for row in joints.rows}
        if not all(table[tuple(map(columns.get, rows))] for rows, table in joints.tables.items()):
            yield f"draw {draw} is impossible"
    rows = joints.chosen_rows(random, min(len(joints.rows), 2))
    expected = joints.marginal(rows) * DRAWS
    counts = np.zeros(expected.shape)
    np.add.at(counts, tuple([joints.column(row, labels) for labels in samples[row[0]]] for row in rows), 1)
    if (abs(counts - expected) > DEVIATIONS * np.sqrt(expected + 1)).any() or counts[expected == 0].any():
        yield f"the draws of {rows} are {counts.tolist()}, and not about {expected.tolist()}"


def check_failure(agent, given, model):
    """Each question fails as the query does."""
    try:
        agent.query(given)
    except CycleError as expected:
        name = next(iter(model.predicates))
        for ask in (agent.mpe, lambda given: agent.sample(1, given), lambda given: agent.posterior(name, given=given)):
            try:
                yield f"{ask(given)} was the answer, where the query failed with {expected}"
            except CycleError as error:
                yield from () if str(error) == str(expected) else [f"{error}, and not {expected}"]


def wrong_answers(draft):
    """What is wrong in the first cycle where anything is."""
    with lowered_thresholds() if draft.optimised else nullcontext():
        model, random = parsed(draft.text()), Random(draft.text())
        agent, interpreter = sigma.Agent(model, seed=0, passes=draft.passes), Interpreter(model)
        for text, percepts in zip(draft.cycles, percepts_by_cycle(model), strict=True):
            if max(interpreter.stored_lengths().values(), default=0) > LONGEST:
                break
            given, before = text, (agent.fork(), copy.copy(interpreter))
            if model.least_lengths:  # the interpreter stores closed percepts first, which changes how far * reaches
                given = agent.perceive(text)
            found, asked = list(check_failure(agent, given, model)), agent.fork()
            with suppress(CycleError):
                agent.step(given)
            try:
                proposed = {name: agent.function(name).to_numpy() for name in model.functions}
                interpreter.step(interpreter.store(percepts), following(agent), proposed)
            except Failure:
                agent, interpreter = before
            else:
                joints = Joints(interpreter.solved)
                if interpreter.doubts:
                    break
                if joints.rows:
                    checks = check_mpe(asked, given, joints), check_best_of_max_marginals(asked, given, joints)
                    found += itertools.chain(*checks, check_posteriors(asked, given, joints, random))
                    found += check_samples(asked, given, joints, random)
                interpreter.functions = {n: replace(f, values=proposed[n]) for n, f in interpreter.functions.items()}
            if found:
                return found
    return []
