"""Substates and searches agree with the oracle's, and chunks change nothing that the real state may choose.

For many more seeds, from the tests folder: python -m oracle.test_reflection FIRST LAST
"""

import sys
from collections import Counter
from random import Random

import numpy as np
import pytest
from msgspec.structs import force_setattr

import sigma
from oracle.interpreter import Interpreter, to_lines
from oracle.reflection import Endless, outcomes
from oracle.reflective_models import draw, parsed, scene, varied
from sigma.language import parse_percepts

OPTIONS = ("impasses(4)", "lookahead(3)", "impasses(4) lookahead(2)")
LONGEST_THOUGHT = 400
# An outcome that one agent has shown is sought in the other for so many trials.
MOST_TRIALS = 1000


def think(agent, percepts):
    """One real cycle and the thought that follows. Fails if that goes too deep, or on and on."""
    try:
        agent.step(percepts)
        for _ in range(LONGEST_THOUGHT):
            if not agent.depth:
                return True
            agent.step()
    except sigma.CycleError as error:
        assert "deeper than impasses" in str(error)
    return False


def memory_of(agent):
    closed = {name: predicate for name, predicate in agent.model.predicates.items() if predicate.closed}
    return {name: to_lines(predicate, agent[name].to_numpy()) for name, predicate in closed.items()}


def fits(outcome, memory, cycles):
    expected, operators, count = outcome
    chosen = np.flatnonzero(memory["Selected"]).tolist()
    alike = all(np.allclose(memory[name], expected[name]) for name in memory if name != "Selected")
    return alike and count in (None, cycles) and (chosen[0] in operators if chosen else not operators)


def compare_with_oracle(seed, options, tally):
    text, random = draw(seed, options), Random(seed)
    agent = sigma.Agent(model := parsed(text), seed=seed)
    tables = {name: function.values for name, function in Interpreter(model).functions.items()}
    stored, percepts = scene(random)
    agent.perceive(stored)
    for turn in range(4):
        try:
            ways = outcomes(
                model, memory_of(agent), tables, parse_percepts(percepts, model), bool(percepts) and not turn
            )
        except Endless:
            return
        before, chosen = agent.fork(), set()
        if not think(agent, percepts):
            assert None in ways, text
            return
        assert any(way and fits(way, memory_of(agent), agent.cycle - before.cycle) for way in ways), (turn, text)
        tally["real cycles"] += 1
        tally["thoughts"] += agent.cycle - before.cycle > 1
        if len(ways) == 1 and len(ways[0][1]) > 1:  # each of the operators that are open must come up
            snapshot = before.snapshot()
            for other in range(MOST_TRIALS):
                force_setattr(snapshot.memory, "seed", other)
                think(twin := sigma.Agent.from_snapshot(snapshot), percepts)
                chosen.add(memory_of(twin)["Selected"].argmax())
                if len(chosen) == len(ways[0][1]) or turn:
                    break
            assert turn or chosen == set(ways[0][1]), text


def outcome_of(agent, percepts):
    """What the real state holds after its first three cycles, or None if it never gets there."""
    agent.reset()
    agent.perceive(percepts[0])
    if not all(think(agent, percepts[1]) for _ in range(3)):
        return None
    names = [name for name, p in agent.model.predicates.items() if p.closed and not p.lasting]
    return tuple(agent[name].to_numpy().tobytes() for name in names)


def compare_with_and_without_chunks(seed, options, tally):
    text, random = draw(seed, options, extras=True), Random(seed)
    agents = plain, learner = [
        sigma.Agent(parsed(text.replace(options, f"{options} {more}")), seed=seed) for more in ("", "chunking")
    ]
    percepts = scene(random)
    for _ in range(12):
        percepts = varied(random, percepts) if random.random() < 0.8 else scene(random)
        lesson = f"Guess(value:{random.choice(['true', 'false'])}) Seen(it:{random.choice('abc')})"
        for agent in agents:  # what they recall and what they have learned change, and are the same for both
            agent.reset()
            agent.learning = True
            agent.step(lesson)
            agent.learning = False
        seen = [{outcome_of(agent, percepts) for _ in range(3)} for agent in agents]
        if None in seen[0]:
            continue
        for own, other, agent in ((*seen, plain), (*seen[::-1], learner)):
            for _ in range(MOST_TRIALS):
                if other <= own:
                    break
                own.add(outcome_of(agent, percepts))
            assert other <= own or len(own) > 20 or None in own, (text, percepts, learner.chunks)
    tally["chunks"] += len(learner.chunks)
    tally["cycles saved"] += plain.cycle > learner.cycle
    assert sigma.Agent(parsed(learner.model.text(chunks=learner.chunks))).chunks == learner.chunks


@pytest.mark.parametrize("options", OPTIONS)
def test_a_thought_ends_as_the_oracle_says(options):
    tally = Counter()
    for seed in range(12):
        compare_with_oracle(seed, options, tally)
    assert tally["thoughts"] >= 5


@pytest.mark.parametrize("options", OPTIONS)
def test_chunks_leave_the_same_choices_open(options):
    tally = Counter()
    for seed in range(8):
        compare_with_and_without_chunks(seed, options, tally)
    assert tally["chunks"] >= 5
    assert tally["cycles saved"]


if __name__ == "__main__":
    total = Counter()
    for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
        for options in OPTIONS:
            for compare in (compare_with_oracle, compare_with_and_without_chunks):
                try:
                    compare(seed, options, total)
                except Exception as error:
                    total["failures"] += 1
                    print(compare.__name__, seed, options, repr(error)[:200], flush=True)
    print(dict(total))
