import pickle
import random

import numpy as np
import pytest

import sigma
from benchmarks.paper.episodes import share_recalled

# The symbols and the parameter have the names that the expansion would give its variables.
MODEL = sigma.parse("""
PARAMETER n = 3
TYPE hue = {e, v, x1}  TYPE count = 0..n  TYPE word = {...}
PREDICATE Colour(value:hue!) closed episodic
PREDICATE Has(count:count) closed episodic
PREDICATE Guess(value:hue%) closed episodic
PREDICATE Heard(state:state value:word!) closed episodic
""")


def recalled(agent, cue):
    return [episode for episode, _ in agent.query(cue)["RecalledEpisode"].items()]


def test_all_of_ten_thousand_episodes_are_recalled():
    assert share_recalled(10_000) == 1


def test_only_changes_make_episodes():
    agent = sigma.Agent(MODEL, 0)
    steps = [
        "",
        "Colour(value:e)",
        "",
        "Colour(value:e)",
        "Has(count:1)",
        "-Has()",
        "Guess(value:*)",
        "",
        "Guess(value:e)",
    ]
    counts = []
    for percepts in steps:
        agent.step(percepts or None)
        counts.append(float(agent["Episodes"]))
    assert counts == [0, 1, 1, 1, 2, 3, 4, 4, 5]


@pytest.mark.parametrize("seed", range(3))
def test_recall_agrees_with_searching_a_list(seed):
    chance, agent, episodes = random.Random(seed), sigma.Agent(MODEL, 0), [set()]

    def moment():
        counts = chance.sample(range(4), chance.randrange(3))
        return {f"Colour(value:{chance.choice(['e', 'v', 'x1'])})", *(f"Has(count:{count})" for count in counts)}

    for now in (moment() for _ in range(30)):
        agent.step(" ".join(["-Has()", *now]))
        episodes += [now] * (now != episodes[-1])
    for cue, before in ((moment(), chance.randrange(35)) for _ in range(30)):
        fitting = [number for number, episode in enumerate(episodes[:before]) if cue <= episode]
        text = " ".join(f"Cue{part}" for part in cue)
        assert recalled(agent, f"{text} CueBefore(episode:{before})") == fitting[-1:]


def test_the_likeliest_value_counts_though_it_is_under_a_half():
    agent = sigma.Agent(MODEL, 0)
    for guess in ([0.4, 0.35, 0.25], [0.3, 0.45, 0.25], [1, 1, 1], [0.5, 0, 0.5], [1e-320, 0.6, 0.4]):
        agent.step(Guess=guess)
    cues = ["CueGuess(value:e)", "CueGuess(value:v) CueBefore(episode:5)", "CueGuess(value:x1)"]
    assert [recalled(agent, cue) for cue in cues] == [[1], [2], []]
    beliefs = ([0.45, 0.3, 0.25], [0.4, 0.4, 0.2], [0.3, 0, 0], [0.7, 1e-320, 0.3])
    assert [recalled(agent, {"CueGuess": belief}) for belief in beliefs] == [[1], [], [], [1]]


def test_the_likeliest_is_found_in_each_row_and_over_all_unique_arguments():
    agent = sigma.Agent(sigma.parse("TYPE k = 0..1 PREDICATE At(of:k x:k% y:k%) closed episodic"), 0)
    agent.step(At=np.array([[[0.4, 0.3], [0.2, 0.1]], [[0.2, 0.1], [0.3, 0.4]]]))
    cells = [cell for cell in np.ndindex(2, 2, 2) if recalled(agent, {"CueAt": [cell]})]
    assert cells == [(0, 0, 0), (1, 1, 1)]
    assert recalled(agent, {"CueAt": agent["At"].to_numpy()}) == [1]


def test_an_episode_comes_back_whole_with_its_degrees():
    agent = sigma.Agent(MODEL, 0)
    agent.step(Guess={"e": 0.7, "v": 0.3}, Heard="hello")
    agent.step(Guess="v", Heard="goodbye")
    beliefs = agent.query(CueGuess="e")
    assert dict(beliefs["RecalledGuess"].items()) == pytest.approx({"e": 0.7, "v": 0.3})
    assert beliefs["RecalledHeard"].best() == "hello"
    assert recalled(agent, 'CueHeard(value:"never")') == []


def test_an_episode_is_recalled_by_its_number():
    agent = sigma.Agent(MODEL, 0)
    agent.run({"Colour": ["e", "v", "e"]})
    assert [recalled(agent, f"CueEpisode(episode:{number})") for number in range(5)] == [[], [1], [2], [3], []]
    assert recalled(agent, "CueEpisode(episode:1..2) CueColour(value:e)") == [1]


def test_episodes_outlast_a_reset():
    agent = sigma.Agent(MODEL, 0)
    agent.run({"Colour": ["e", "v"]})
    agent.reset()
    assert recalled(agent, "CueColour(value:e)") == [1]


def test_episodes_are_saved(tmp_path):
    agent = sigma.Agent(MODEL, 0)
    agent.run({"Colour": ["e", "v"]})
    agent.save(tmp_path / "a.agent")
    for twin in (sigma.Agent.load(tmp_path / "a.agent"), pickle.loads(pickle.dumps(agent))):
        twin.step(Colour="x1")
        assert [recalled(twin, f"CueColour(value:{hue})") for hue in ("e", "x1")] == [[1], [3]]
