"""Three classic models, written as a user would write them."""

import itertools
import math
from pathlib import Path

import pytest

import sigma

HERE = Path(__file__).parent


@pytest.mark.parametrize("name", ["burglary", "dialogue", "stroop"])
def test_a_model_passes_its_tests(name):
    model = sigma.load(HERE / f"{name}.sigma")
    assert model.tests and not model.warnings
    assert {test.name: failures for test in model.tests if (failures := sigma.run_test(model, test))} == {}


def joint(burglary, earthquake, alarm, john, mary):
    chances = [
        0.001,
        0.002,
        [[0.001, 0.29], [0.94, 0.95]][burglary][earthquake],
        [0.05, 0.9][alarm],
        [0.01, 0.7][alarm],
    ]
    values = [burglary, earthquake, alarm, john, mary]
    return math.prod(chance if value else 1 - chance for chance, value in zip(chances, values, strict=True))


def test_the_alarm_agrees_with_enumeration_on_all_evidence():
    names = ["Burglary", "Earthquake", "Alarm", "John", "Mary"]
    agent = sigma.Agent(sigma.load(HERE / "burglary.sigma"), seed=0)
    for evidence in itertools.product([None, False, True], repeat=len(names)):
        worlds = list(itertools.product(*([False, True] if seen is None else [seen] for seen in evidence)))
        total = sum(joint(*world) for world in worlds)
        beliefs = agent.query(dict(zip(names, evidence, strict=True)))
        assert beliefs.log_evidence == pytest.approx(math.log(total), abs=1e-9)
        for index, name in enumerate(names):
            assert beliefs[name][True] == pytest.approx(sum(joint(*world) for world in worlds if world[index]) / total)


def test_practice_at_naming_shrinks_stroop_interference():
    agent = sigma.Agent(sigma.load(HERE / "stroop.sigma"), seed=0)

    def naming_time(**percepts):
        agent.reset()
        return agent.run(cycles=100, perceive={"Task": "name", "Ink": "red", **percepts}).cycles

    before = naming_time(Word="green") - naming_time()
    for _ in range(5):
        naming_time(Goal={"red": 3})
    assert 0 < naming_time(Word="green") - naming_time() < before / 4
