"""Means and networks that a cycle leaves until they are read agree with the interpreter, which works out everything."""

import random

import pytest

import sigma
from oracle.agreement import disagreement
from oracle.drafts import Draft
from sigma.vm import header
from sigma.vm.inference import networks
from sigma.vm.storage import memory

DECLARATIONS = [
    "TYPE cell = 1..3",
    "TYPE level = -1..1",
    "TYPE operator = {left, right}",
    "PREDICATE Here(x:cell)",
    "PREDICATE Stop()",
    "PREDICATE Worth(x:cell o:operator value:level%)",
    "PREDICATE Cause(x:cell value:boolean%)",
    "PREDICATE Mean(x:cell o:operator) signal",
    "PREDICATE Out(o:operator) signal",
    "PREDICATE Kept(o:operator) signal closed",
    "CONDITIONAL Causes Condacts: Cause(x:x value:c) Function(x,_c_): [[.3, .7], [.5, .5], [.9, .1]]",
    "CONDITIONAL Worths Condacts: Cause(x:x value:c) Worth(x:x o:o value:v)"
    " Function(o,c,_v_): [[[.2, .3, .5], [.6, .3, .1]], [[.1, .1, .8], [.4, .4, .2]]]",
    "CONDITIONAL Expect Conditions: Worth(x:x o:o value:v) Actions: Mean(x:x o:o) = v",
]
EXTRAS = [
    "Conditions: Worth(x:x o:o value:v) Actions: -Mean(x:x o:o) = abs(v) * x",
    "Conditions: Worth(x:x o:o value:v) Actions: Mean(x:x o:o) = relu(v)",
    "Conditions: Here(x:x) Mean(x:x o:o) = m Actions: Out(o:o) = m^2",
    "Conditions: Here(x:x) Mean(x:x o:o) Actions: Out(o:o)",
    "Conditions: Mean(x:x o:o) Actions: Out(o:o) Function(x,o): [[1, 2], [3, 4], [5, 6]]",
    "Conditions: Here(x:x) Mean(x:x+.5 o:*) = m Actions: Kept(o:left) = m  Kept(o:right) = -m",
    "Conditions: Stop() Mean(x:2 o:o) = m Out(o:o) = y Actions: Kept(o:o) = m + y",
    "Conditions: Stop() Here(x:x) Condacts: Worth(x:x o:left value:v) Function(v): [1, 0, .5]",
    "Conditions: Here(x:x) Condacts: Cause(x:x value:c) Function(c): [.2, 1]",
    "Conditions: Here(x:x) Condacts: Cause(x:x value:c) Worth(x:x o:right value:v) Function(c,_v_): uniform",
]
PERCEPTS = [
    "Here(x:1)",
    "Here(x:2) = .5",
    "Stop()",
    "Mean(x:2 o:left) = 4",
    "Worth(x:3 o:right value:1)",
    "Cause(x:1 value:true)",
]


def lazy_draft(seed):
    chance = random.Random(seed)
    extras = [f"CONDITIONAL Extra{k} {extra}" for k, extra in enumerate(chance.sample(EXTRAS, 4))]
    cycles = ["  ".join(chance.sample(PERCEPTS, chance.randrange(4))) for _ in range(4)]
    return Draft([*DECLARATIONS, *extras], [], cycles)


@pytest.mark.parametrize("seed", range(20))
def test_what_is_left_until_it_is_read_comes_out_the_same(seed):
    assert disagreement(lazy_draft(seed)) is None


@pytest.mark.parametrize("seed", range(10))
def test_reading_between_cycles_changes_nothing(seed):
    draft = lazy_draft(seed)
    watched, left = (sigma.Agent(sigma.parse(draft.text()), seed=0) for _ in range(2))
    for percepts in draft.cycles:
        for agent in (watched, left):
            agent.step(percepts or None)
        watched["Mean"]
    for name in ("Kept", "Mean", "Out", "Worth"):
        assert watched[name].to_numpy().tolist() == left[name].to_numpy().tolist()


def test_a_cycle_solves_only_the_networks_that_are_read_or_gated_open():
    extras = [f"CONDITIONAL Extra{k} {EXTRAS[k]}" for k in (2, 7)]
    agent = sigma.Agent(sigma.parse("\n".join([*DECLARATIONS, *extras])), seed=0)

    def solved(**percepts):
        agent.step(**percepts)
        program, cells = agent._core.program, agent._core.machine.memory
        every = [network for group in program.planner.networks.values() if group for network in group.networks]
        states = [program.code[network.address + networks.Network.STATE] for network in every]
        return sum(cells[state + networks.State.SOLVED] == cells[header.STAMP] for state in states)

    assert [solved(), solved(Here=1), solved(Here=[1, 3], Stop=True)] == [0, 1, 2]


def test_a_child_that_is_told_nothing_sends_its_function_no_message():
    model = """
        TYPE word = 1..5000
        PREDICATE Word(value:word%)  PREDICATE Tag(value:boolean%)
        CONDITIONAL Tagging Conditions: Word(value:w) Condacts: Tag(value:t) Function(w,_t_): uniform
    """
    agent = sigma.Agent(sigma.parse(model), seed=0)
    agent.step()
    assert agent._core.machine.memory[header.MESSAGE + memory.ROOM] == 0
    agent.step(Tag=True)
    assert agent.function("Tagging")[1, True] > 0.5
