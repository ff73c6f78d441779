import numpy as np
import pytest

import sigma

MODEL = """
TYPE slot = 0..3
TYPE value = 0..3
PREDICATE Has(slot:slot value:value%) closed episodic(nearest)
PREDICATE Flag(value:value) closed episodic
"""


@pytest.mark.parametrize("seed", range(4))
def test_the_episode_that_shares_most_and_then_the_latest(seed):
    random, agent, episodes = np.random.default_rng(seed), sigma.Agent(sigma.parse(MODEL)), []
    for _ in range(80):
        rows, flags = random.dirichlet([0.5] * 4, 4), random.random(4) < 0.3
        agent.step(Has=rows, Flag=flags.astype(float))
        episodes.append({*enumerate(rows.argmax(axis=1).tolist()), *np.flatnonzero(flags).tolist()})
        cue = [(slot, int(random.integers(4))) for slot in range(4) if random.random() < 0.7]
        cued = np.flatnonzero(random.random(4) < 0.2).tolist()
        before = int(random.integers(1, len(episodes) + 1)) if random.random() < 0.3 else None
        beliefs = agent.query(CueHas=set(cue), CueFlag=set(cued), CueBefore=before)
        ranks = [
            (len(held & {*cue, *cued}), number) for number, held in enumerate(episodes[: before and before - 1], 1)
        ]
        shared, best = max(ranks, default=(0, 0))
        assert [number for number, _ in beliefs["RecalledEpisode"].items()] == [best] * bool(shared)


@pytest.mark.parametrize(("summary", "expected"), [("max", [-1, 0]), ("min", [-4, 0]), ("sum", [-5, 0])])
def test_a_signal_takes_the_extreme_instance(summary, expected):
    model = sigma.parse(f"""
        TYPE n = 0..4  TYPE group = {{a, b}}  PREDICATE Holds(group:group n:n)  PREDICATE Out(group:group) signal
        CONDITIONAL C  Conditions: Holds(group:g n:n)  Actions: Out(group:g) = -n  Summary: {summary}""")
    assert sigma.Agent(model).query(Holds=[("a", 1), ("a", 4)])["Out"].to_numpy().tolist() == expected


@pytest.fixture(scope="module")
def long_life():
    """An agent and its episodes, which have four common digits and one that is mostly rare."""
    random = np.random.default_rng(0)
    stored = np.column_stack([random.integers(7, size=(9000, 4)), random.zipf(1.3, 9000) % 60])
    stored = stored[np.diff(stored, axis=0, prepend=-1).any(axis=1)]
    text = "TYPE slot = 0..4  TYPE n = 0..59  PREDICATE Has(slot:slot value:n!) closed episodic(nearest)"
    agent = sigma.Agent(sigma.parse(text))
    agent.run({f"Has.{slot}": stored[:, slot] for slot in range(5)})
    return agent, stored


def test_each_way_of_seeking_finds_the_same_episode_as_a_count(long_life):
    (agent, stored), random = long_life, np.random.default_rng(1)
    for _ in range(300):
        cue = np.where(random.random(5) < 0.1, random.integers(7, size=5), stored[random.integers(len(stored))])
        slots = np.flatnonzero(random.random(5) < 0.8).tolist() or [0]
        before = int(random.integers(1000, len(stored))) if random.random() < 0.3 else None
        shared = (stored == cue)[: before and before - 1, slots].sum(axis=1)
        beliefs = agent.query(CueHas=[(slot, int(cue[slot])) for slot in slots], CueBefore=before)
        assert [number for number, _ in beliefs["RecalledEpisode"].items()] == [len(shared) - shared[::-1].argmax()]


def test_an_old_episode_is_found_with_no_count_by_all_its_parts_or_by_a_rare_one(long_life):
    agent, stored = long_life
    rare = stored[(stored[:, 4] > 50).argmax()]
    for cue in (list(enumerate(stored[0].tolist())), list(enumerate(rare.tolist()))[1:]):
        beliefs = agent.query(CueHas=cue)
        assert list(beliefs["RecalledEpisode"].items())
        assert not list(beliefs["EpisodeShares"].items())
        assert len(list(beliefs["EpisodeRecent"].items())) < len(stored) / 2
