"""The engine agrees with the interpreter on random models, in whatever order they are written."""

from collections import Counter
from dataclasses import replace
from random import Random

import numpy as np
import pytest

import sigma
from oracle.agreement import TOLERANCE, disagreement, parsed, results, step
from oracle.drafts import Draft
from oracle.gaussians import Trial
from oracle.questions import wrong_answers
from oracle.random_models import CYCLES, FAMILIES, SEEDS, draw, draw_with_reader
from sigma.errors import CycleError
from sigma.graph.passes import PASSES


@pytest.mark.parametrize("family", FAMILIES)
def test_engine_agrees_with_the_interpreter_on_cycles_that_mostly_run(family):
    tally = Counter()
    for seed in SEEDS:
        draft = draw(family, seed)
        found = disagreement(draft, tally)
        assert found is None, f"{draft.text()}\n{found}\nTo cut it down: python -m oracle.hunt {seed} {seed} {family}"
    assert tally["cycles that ran"] >= 0.6 * CYCLES * len(SEEDS)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("setting", [False, True])
@pytest.mark.parametrize("name", PASSES)
def test_engine_agrees_with_each_pass_off_and_forced(name, setting, family):
    for seed in Random(f"{name} {setting}").sample(range(1000), 2):
        draft = replace(draw(family, seed), passes={name: setting})
        assert disagreement(draft) is None, f"{family} {seed}\n{draft.text()}"


@pytest.mark.parametrize("seed", range(84))
def test_gaussians_agree_with_dense_linear_algebra(seed):
    found = Trial(seed).disagreement()
    assert found is None, f"{Trial(seed).text()}\n{found}"


def test_a_negated_percept_counts_once_beside_a_backup():
    model = """
        TYPE cell = 1..3  PREDICATE P(v:cell%)
        CONDITIONAL Prior Condacts: P(v:v) Function(_v_): uniform Learning: rule=gradient rate=.05
        CONDITIONAL Backup Conditions: P(v:v) Actions: P(v:clamp(v+1))
    """
    assert disagreement(Draft([model], [], ["-P(v:3) = .5"])) is None


def assert_same_results(texts, cycles):
    """The second model has all that the first has, with the same values, and fails in the same cycles."""
    models = [parsed(text) for text in texts]
    agents = [sigma.Agent(model, seed=0) for model in models]
    for percepts in cycles:
        before = [agent.fork() for agent in agents]
        failed = [isinstance(step(agent, percepts), CycleError) for agent in agents]
        assert failed[0] == failed[1], "\n".join(texts)
        agents = before if failed[0] else agents
        first, second = map(results, agents, models)
        for name, values in first.items():
            np.testing.assert_allclose(second[name], values, TOLERANCE, TOLERANCE, err_msg="\n".join([name, *texts]))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("family", FAMILIES)
def test_order_changes_no_result(family, seed):
    draft = draw(family, seed)
    assert_same_results([draft.text(), draft.text(Random(seed))], draft.cycles)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("family", FAMILIES)
def test_a_conditional_that_only_reads_changes_nothing_else(family, seed):
    plain, reading = draw_with_reader(family, seed)
    assert_same_results([plain.text(), reading.text()], plain.cycles)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("family", ["beliefs", "sequences", "learning", "mixed"])
def test_questions_agree_with_the_joint_tables(family, seed):
    draft = draw(family, seed)
    assert wrong_answers(draft) == [], draft.text()
