"""Facts that are kept and mended between cycles agree with the interpreter, which works them out afresh."""

import random

import pytest

from oracle.agreement import disagreement
from oracle.drafts import Draft
from oracle.random_models import draw
from sigma.compiler.datalog import maintenance, materialisation
from sigma.compiler.storage import keys

LOOP_DECLARATIONS = [
    "TYPE node = 0..4",
    "PREDICATE Edge(from:node to:node) closed",
    "PREDICATE Mark(it:node) closed",
    "PREDICATE Path(from:node to:node)",
    "PREDICATE Reach(it:node)",
    "PREDICATE Lonely(it:node)",
    "CONDITIONAL Start Conditions: Edge(from:a to:b) Actions: Path(from:a to:b)",
    "CONDITIONAL Seed Conditions: Mark(it:a) Actions: Reach(it:a) = .7",
    "CONDITIONAL Downstream Conditions: Mark(it:a) -Path(from:a) Actions: Lonely(it:a)",
]
LOOPS = [
    "Path(from:a to:b) Edge(from:b to:c) Actions: Path(from:a to:c)",
    "Path(from:a to:b) Path(from:b to:c) Actions: Path(from:a to:c) = .9",
    "Path(from:a to:b) Actions: Path(from:b to:a)",
    "Path(from:a to:b) Edge(from:b to:c) -Mark(it:c) Actions: Path(from:a to:c)",
    "Path(from:a to:b) Edge(from:b to:c) Edge(from:c to:d) Where: a != d Actions: Path(from:a to:d)",
    "Path(from:a to:b) Mark(it:b) = m Where: m < .6 Actions: Path(from:a to:b+1) = 1 - m",
    "Path(from:a to:a) Mark(it:*) Actions: Path(from:0 to:a)",
    "Path(from:a to:2*b) Actions: Path(from:b to:a)",
    "Reach(it:a) Edge(from:a to:b) Actions: Reach(it:b)",
    "Reach(it:a) Where: b = a - 1 Actions: Reach(it:b) = .5",
    "Reach(it:a) Path(from:a to:b) Actions: Reach(it:b) Path(from:b to:b)",
    "Reach(it:a) Mark(it:b) Actions: Path(from:a to:b) Reach(it:a+b)",
    "Reach(it:4) Edge(from:a to:0) Actions: Reach(it:a) Path(from:a to:*) = .1",
]


def changing_loops(seed):
    """Some conditionals that loop, over stored facts of which one or two change in each cycle."""
    chance = random.Random(seed)
    loops = [f"CONDITIONAL Loop{k} Conditions: {loop}" for k, loop in enumerate(chance.sample(LOOPS, 3))]
    facts = [f"Edge(from:{pair // 5} to:{pair % 5})" for pair in chance.sample(range(25), 7)]
    facts += [f"Mark(it:{node})" for node in chance.sample(range(5), 2)]
    changed = [facts, *(chance.sample(facts, chance.choice([1, 1, 2])) for _ in range(10))]
    cycles = ["  ".join(f"{fact} = {chance.choice([0, 0, 0.5, 1, 1])}" for fact in some) for some in changed]
    return Draft([*LOOP_DECLARATIONS, *loops], [], cycles)


@pytest.fixture(autouse=True)
def keeping_everything(monkeypatch):
    monkeypatch.setattr(materialisation, "WORTH_KEEPING", 0)
    monkeypatch.setattr(maintenance, "MOST_CHANGES", 1000)


@pytest.mark.parametrize("family", ["rules", "decisions"])
@pytest.mark.parametrize("seed", range(25))
def test_small_facts_kept_as_large_ones_are(family, seed):
    assert disagreement(draw(family, seed)) is None


@pytest.mark.parametrize("seed", range(20))
def test_loops_lose_what_only_supported_itself(seed):
    assert disagreement(changing_loops(seed)) is None


@pytest.mark.parametrize("seed", range(15))
def test_small_tuples_spread_over_words_as_wide_ones_are(seed, monkeypatch):
    monkeypatch.setattr(keys, "USABLE_BITS", 3)
    for draft in (changing_loops(seed), draw("rules", seed), draw("decisions", seed)):
        assert disagreement(draft) is None
