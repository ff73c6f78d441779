"""Runs a drafted model on the engine and on the interpreter, and finds where they first differ."""

import copy
import warnings
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np

import sigma
from oracle.grounding import Failure
from oracle.interpreter import Interpreter, to_lines
from oracle.thresholds import lowered_thresholds
from sigma.errors import CycleError
from sigma.language import parse
from sigma.language.model import Perceive

TOLERANCE = 1e-9
# The engine may apply the natural rule's smoothing of 1e-9 when a row is read, and not at each update.
SMOOTHED_TOLERANCE = 1e-8
# Rows past this many would make too large a joint table.
LONGEST = 4


def parsed(text):
    with warnings.catch_warnings(action="ignore"):
        return parse(text)


def percepts_by_cycle(model):
    percepts = ()
    for clause in model.tests[0].clauses:
        if isinstance(clause, Perceive):
            percepts = clause.percepts
        else:
            yield percepts
            percepts = ()


def step(agent, percepts):
    """One cycle of the engine: its log evidence, or the error that it failed with."""
    try:
        if percepts:
            agent.perceive(percepts)
        log_evidence = agent.query().log_evidence
        agent.step()
    except CycleError as error:
        return error
    return log_evidence


def following(agent):
    """Makes the engine's choice wherever it is allowed. Any other then shows as a difference."""

    def choose(predicate, line, allowed):
        taken = to_lines(predicate, agent[predicate.name].to_numpy())[line].argmax()
        return taken if taken in allowed else allowed[0]

    return choose


def by_argument_name(predicate, array):
    """The array with its axes in an order that does not depend on how they were declared."""
    return array.transpose(np.argsort([a.name for a in predicate.arguments if a.domain.name != "state"]))


def results(agent, model):
    """Every predicate and function, by name."""
    functions = {f"Function {name}": agent.function(name).to_numpy() for name in model.functions}
    return {name: by_argument_name(p, agent[name].to_numpy()) for name, p in model.predicates.items()} | functions


def differs(found, expected, tolerance):
    return np.shape(found) != np.shape(expected) or not np.allclose(found, expected, rtol=tolerance, atol=tolerance)


def differences(agent, interpreter, predicates):
    model = interpreter.model
    for name in predicates:
        if differs(found := agent[name].to_numpy(), interpreter[name], TOLERANCE):
            yield f"{name}: the engine has {found.tolist()}, the interpreter {interpreter[name].tolist()}"
    for name, function in model.functions.items():
        natural = function.learning and function.learning.rule == "natural"
        found, learned = agent.function(name).to_numpy(), interpreter.functions[name]
        if differs(found, learned.values, SMOOTHED_TOLERANCE if natural else TOLERANCE):
            yield f"Function {name}: the engine has {found.tolist()}, the interpreter {learned.values.tolist()}"
        # Beliefs are held to the tighter tolerance, so the next cycle starts from the engine's own smoothing.
        interpreter.functions[name] = replace(learned, values=found)


def compare_cycle(agent, interpreter, text, percepts):
    """Runs a cycle on both. Returns what then differs, and whether the cycle failed."""
    model, outcome = interpreter.model, step(agent, text)
    proposed = {name: agent.function(name).to_numpy() for name in model.functions}
    try:
        interpreter.step(interpreter.store(percepts), following(agent), proposed)
    except Failure as failure:
        if not isinstance(outcome, CycleError):
            return [f"only the interpreter failed: {failure}"], True
        return list(differences(agent, interpreter, [name for name, p in model.predicates.items() if p.closed])), True
    if isinstance(outcome, CycleError):
        return [f"only the engine failed: {outcome}"], True
    found = list(differences(agent, interpreter, model.predicates))
    maximises = any(conditional.maximises for conditional in model.conditionals.values())
    if not maximises and differs(outcome, interpreter.log_evidence, TOLERANCE):
        found.append(f"log_evidence: the engine has {outcome}, the interpreter {interpreter.log_evidence}")
    return found, False


def comparisons(draft):
    """For each cycle, what differs, why rounding may be to blame (nothing can follow either), and whether it failed."""
    model = parsed(draft.text())
    agent, interpreter = sigma.Agent(model, seed=0, passes=draft.passes), Interpreter(model)
    for text, percepts in zip(draft.cycles, percepts_by_cycle(model), strict=True):
        if max(interpreter.stored_lengths().values(), default=0) > LONGEST:
            return
        before = agent.fork(), copy.copy(interpreter)
        found, failed = compare_cycle(agent, interpreter, text, percepts)
        yield found, interpreter.doubts, failed
        if failed:  # The next run starts without the percepts that failed.
            agent, interpreter = before


def disagreement(draft, tally=None):
    """What differs in the first cycle where anything does, or None. A doubtful cycle ends the comparison."""
    tally = Counter() if tally is None else tally
    with lowered_thresholds() if draft.optimised else nullcontext():
        for run, (found, doubts, failed) in enumerate(comparisons(draft), 1):
            if doubts:
                tally[f"models cut short by {min(doubts)}"] += 1
                return None
            tally["cycles compared"] += 1
            tally["cycles that ran"] += not failed
            if found:
                return "\n".join([f"In run {run}:", *found])
    return None
