"""An agent that is given conditionals as it runs behaves as one whose model had them, and plans only for them."""

import pickle
from random import Random

import pytest
from test_dispatch import DECLARATIONS, KINDS, percepts, rule

import sigma

RING = """
TYPE place = 0..999  TYPE word = {a, ...}
PREDICATE At(v:place!) closed  PREDICATE Said(w:word)  PREDICATE Coin(v:boolean%)  PREDICATE Ratio() closed signal
EVIDENCE At(v:0)
CONDITIONAL Hop-0 Conditions: At(v:0) Actions: At(v:1)
"""


def hop(number):
    return f"CONDITIONAL Hop-{number} Conditions: At(v:{number}) Actions: At(v:{number + 1})"


def ring(hops=0):
    agent = sigma.Agent(sigma.parse(RING), seed=0)
    for number in range(1, hops + 1):
        agent.add(hop(number))
    return agent


@pytest.mark.parametrize(("seed", "rule"), list(enumerate([rule] * 3 + KINDS)))
def test_added_rules_act_as_written_ones(seed, rule):
    chance = Random(seed)
    agent = sigma.Agent(sigma.parse("\n".join([DECLARATIONS, *(rule(chance, n) for n in range(150))])), seed=0)
    linked = 0
    for number in range(150, 165):
        agent.add(rule(chance, number))
        linked += agent._core.program.is_extended
        planned = pickle.loads(pickle.dumps(agent))
        assert f"R{number} " in str(planned.model) and not planned._core.program.is_extended
        for given in (percepts(chance) for _ in range(2)):
            assert agent.step(given) == planned.step(given)
            for name in agent.model.predicates:
                assert agent[name].to_numpy() == pytest.approx(planned[name].to_numpy()), name
        assert agent.never_matched == planned.never_matched
    assert linked


def test_the_model_is_planned_again_only_when_it_has_doubled():
    agent, plans = ring(), set()
    for number in range(1, 900):
        agent.add(hop(number))
        plans.add(agent._core.program.planner)
    agent.run(cycles=2000)
    assert agent["At"].best() == 900 and len(plans) == 3


@pytest.mark.parametrize(
    ("body", "name", "total"),
    [("Conditions: On(v:{0}) Actions: Sum() = {0}", "Sum", 30), ("Conditions: On(v:{1}) Actions: On(v:{0})", "On", 31)],
)
def test_signals_and_loops_take_more_rules_without_a_new_plan(body, name, total):
    rules = [f"CONDITIONAL R{n} {body.format(n, n - 1)}" for n in range(1, 31)]
    agent = sigma.Agent(sigma.parse("TYPE n = 0..99 PREDICATE On(v:n) PREDICATE Sum() signal " + " ".join(rules[:20])))
    planner = agent._core.program.planner
    for text in rules[20:]:
        agent.add(text)
    agent.step("On(v:0) On(v:30)")
    assert agent._core.program.planner is planner and agent[name].to_numpy().sum() == total


def test_forks_keep_their_own_conditionals():
    agent = ring(1)
    forks = [agent.fork() for _ in range(2)]
    for fork, goal in zip(forks, (7, 9), strict=True):
        fork.add(f"CONDITIONAL Jump Conditions: At(v:2) Actions: At(v:{goal})")
    for each in (agent, *forks):
        each.run(cycles=5)
    assert [each["At"].best() for each in (agent, *forks)] == [2, 7, 9]
    assert "Jump" not in agent.model.conditionals and "At(v:9)" in str(forks[1].model)


def test_the_last_cycle_is_read_and_explained_as_it_ran():
    agent = ring(1)
    agent.run(cycles=3)
    agent.add(hop(2))
    assert agent["Coin"]["true"] == 0.5 and agent["At"].best() == 2
    assert "Hop-2" not in str(agent.why("At(v:2)"))
    agent.step()
    assert "Hop-2" in str(agent.why("At(v:3)"))


def test_added_conditionals_are_saved(tmp_path):
    ring(3).save(tmp_path / "ring.agent")
    loaded = sigma.Agent.load(tmp_path / "ring.agent")
    loaded.run(cycles=9)
    assert loaded["At"].best() == 4


def test_a_function_and_a_twin_can_be_added():
    agent = ring(1)
    agent.step()
    agent.add("""CONDITIONAL Bias Condacts: Coin(v:c) Function(_c_): random
                 CONDITIONAL Ahead Conditions: At*Next(v:2) Actions: Said(w:a)""")
    drawn = agent.function("Bias")["true"]
    assert agent["Said"]["a"] == 0 and agent["At*Next"][0] == pytest.approx(0.001) and drawn != 0.5
    agent.step(Coin=True)
    assert agent["Said"]["a"] == 1 and agent.function("Bias")["true"] == pytest.approx((drawn + 1) / 2)


def test_a_failure_names_the_added_conditional():
    agent = ring(1)
    agent.add("CONDITIONAL Fine Conditions: At(v:x) Actions: Ratio() = x")
    agent.add("CONDITIONAL Divide Conditions: At(v:x) Actions: Ratio() = 1 / x")
    with pytest.raises(sigma.CycleError, match="Divide"):
        agent.step()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("CONDITIONAL X Conditions: Att(v:1) Actions: At(v:2)", "<added>:1:27: error: unknown predicate Att"),
        (hop(1), "declared twice"),
        ("PREDICATE More()", "only conditionals can be added"),
        ("CONDITIONAL X Conditions: At(v:1", "<added>:1"),
        ('CONDITIONAL X Conditions: Said(w:"b") Actions: At(v:2)', "list b in TYPE word"),
        (5, "must be text"),
    ],
)
def test_a_faulty_addition_changes_nothing(text, message):
    agent = ring(2)
    with pytest.raises(sigma.SigmaError, match=message):
        agent.add(text)
    agent.run(cycles=5)
    assert agent["At"].best() == 3 and len(agent.model.conditionals) == 3
