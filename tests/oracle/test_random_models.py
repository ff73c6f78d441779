"""The random models are valid, and do enough for agreement on them to mean something."""

from random import Random

import numpy as np
import pytest

from oracle.agreement import by_argument_name, parsed, percepts_by_cycle
from oracle.grounding import Failure
from oracle.interpreter import Interpreter
from oracle.random_models import CYCLES, FAMILIES, draw
from oracle.thresholds import LOWERED, holders

SEEDS = range(20)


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


@pytest.mark.parametrize("family", FAMILIES)
def test_most_cycles_run_and_conditionals_matter(family):
    cycles_run = active = 0
    for seed in SEEDS:
        draft = draw(family, seed)
        cycles = list(history(draft.text()))
        cycles_run += len(cycles)
        draft.conditionals = []
        draft.cycles = [percepts.replace("*Next", "") for percepts in draft.cycles]
        active += not same(cycles, history(draft.text()))
    assert cycles_run >= 0.6 * CYCLES * len(SEEDS)
    assert active >= 0.7 * len(SEEDS)


@pytest.mark.parametrize("family", FAMILIES)
def test_order_means_nothing_to_the_interpreter(family):
    draft = draw(family, 0)
    assert draft.text(Random(0)) != draft.text()
    assert same(history(draft.text()), history(draft.text(Random(0))))


def test_every_threshold_that_is_lowered_is_one_of_the_engine():
    assert {name for _, name in holders()} == LOWERED.keys()
