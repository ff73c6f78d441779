"""The engine agrees with the interpreter on random models, in whatever order they are written."""

from random import Random

import numpy as np
import pytest

import sigma
from oracle.agreement import TOLERANCE, disagreement, parsed, results, step
from oracle.drafts import Draft
from oracle.random_models import FAMILIES, draw
from sigma.errors import CycleError


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("family", FAMILIES)
def test_engine_agrees_with_the_interpreter(family, seed):
    draft = draw(family, seed)
    found = disagreement(draft)
    assert found is None, f"{draft.text()}\n{found}\nTo cut it down: python -m oracle.hunt {seed} {seed} {family}"


def test_a_negated_percept_counts_once_beside_a_backup():
    model = """
        TYPE cell = 1..3  PREDICATE P(v:cell%)
        CONDITIONAL Prior Condacts: P(v:v) Function(_v_): uniform Learning: rule=gradient rate=.05
        CONDITIONAL Backup Conditions: P(v:v) Actions: P(v:clamp(v+1))
    """
    assert disagreement(Draft([model], [], ["-P(v:3) = .5"])) is None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("family", FAMILIES)
def test_order_changes_no_result(family, seed):
    draft = draw(family, seed)
    texts = [draft.text(), draft.text(Random(seed))]
    models = [parsed(text) for text in texts]
    agents = [sigma.Agent(model, seed=0) for model in models]
    for percepts in draft.cycles:
        before = [agent.fork() for agent in agents]
        failed = [isinstance(step(agent, percepts), CycleError) for agent in agents]
        assert failed[0] == failed[1], "\n".join(texts)
        agents = before if failed[0] else agents
        written, shuffled = map(results, agents, models)
        assert written.keys() == shuffled.keys()
        for name, values in written.items():
            np.testing.assert_allclose(shuffled[name], values, TOLERANCE, TOLERANCE, err_msg="\n".join([name, *texts]))
