"""The random models are valid, and do enough for agreement on them to mean something."""

from random import Random

import numpy as np
import pytest

import sigma
from oracle.agreement import by_argument_name, parsed, percepts_by_cycle, results, step
from oracle.grounding import Failure
from oracle.interpreter import Interpreter
from oracle.random_models import FAMILIES, SEEDS, draw
from oracle.thresholds import LOWERED, holders
from sigma.compiler.inference.batched.networks import BatchedNetworks
from sigma.errors import CycleError
from sigma.vm.inference.batched.batches import Network
from sigma.vm.inference.batched.slices import Chain


def first_by_name(predicate, line, allowed):
    """A choice that does not depend on the order of the arguments."""
    unique = [argument for argument in predicate.arguments if argument.unique]
    names, shape = [argument.name for argument in unique], [argument.domain.size for argument in unique]
    return min(allowed, key=lambda value: sorted(zip(names, np.unravel_index(value, shape), strict=True)))


def history(text):
    """Every predicate and function after each cycle that does not fail, up to the first doubtful one."""
    model = parsed(text)
    interpreter = Interpreter(model)
    for percepts in percepts_by_cycle(model):
        try:
            interpreter.step(interpreter.store(percepts), first_by_name)
        except Failure:
            continue
        if interpreter.doubts:
            return
        beliefs = {name: by_argument_name(p, interpreter[name]) for name, p in model.predicates.items()}
        yield beliefs | {name: learned.values for name, learned in interpreter.functions.items()}


def same(cycles, others):
    pairs = zip(cycles, others, strict=False)
    arrays = [(one[name], other[name]) for one, other in pairs for name in one.keys() & other]
    return all(np.shape(a) == np.shape(b) and np.allclose(a, b, 1e-9, 1e-9) for a, b in arrays)


def engine_history(draft):
    """The same of the engine, which is far quicker."""
    model = parsed(draft.text())
    agent = sigma.Agent(model, seed=0)
    for percepts in draft.cycles:
        before = agent.fork()
        if isinstance(step(agent, percepts), CycleError):
            agent = before
        else:
            yield results(agent, model)


@pytest.mark.parametrize("family", FAMILIES)
def test_conditionals_matter(family):
    active = 0
    for seed in SEEDS:
        draft = draw(family, seed)
        cycles = list(engine_history(draft))
        draft.conditionals = []
        draft.cycles = [percepts.replace("*Next", "") for percepts in draft.cycles]
        active += not same(cycles, engine_history(draft))
    assert active >= 0.7 * len(SEEDS)


@pytest.mark.parametrize("family", FAMILIES)
def test_order_means_nothing_to_the_interpreter(family):
    draft = draw(family, 0)
    assert draft.text(Random(0)) != draft.text()
    assert same(history(draft.text()), history(draft.text(Random(0))))


def has_swept_a_chain(agent):
    memory, batched = agent._core.machine.memory, agent._core.program.planner.networks.values()
    chains = [memory[each.address + Network.CHAIN] for each in batched if isinstance(each, BatchedNetworks)]
    return any(chain and memory[chain + Chain.MESSAGES] for chain in chains)


def test_chains_are_solved_a_slice_at_a_time():
    swept = 0
    for seed in SEEDS:
        draft = draw("chains", seed)
        agent = sigma.Agent(parsed(draft.text()), seed=0, passes=draft.passes)
        for percepts in draft.cycles:
            step(agent, percepts)
        swept += has_swept_a_chain(agent)
    assert swept >= 0.15 * len(SEEDS)


def test_every_threshold_that_is_lowered_is_one_of_the_engine():
    assert {name for _, name in holders()} == LOWERED.keys()
