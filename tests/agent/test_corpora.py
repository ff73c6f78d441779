"""Many short sequences in one run, whose labels, messages and records each have a quicker path."""

import pickle

import numpy as np
import pytest

import sigma
from sigma.vm.labels import cache_for, look_up

CHAIN = """
TYPE position = 0..*  TYPE hidden = 1..{states}  TYPE symbol = 1..5
PREDICATE State(at:position value:hidden%)  PREDICATE Seen(at:position value:symbol%)
CONDITIONAL Follow  Condacts: State(at:i value:a) State(at:i+1 value:b)  Function(a,_b_): random
CONDITIONAL Emit    Condacts: State(at:i value:s) Seen(at:i value:x)     Function(s,_x_): random
"""
WIDTHS = [3, 7, 8, 9, 16, 17, 24, 25, 32, 33, 50]


def chain_and_rows(states):
    """The first sequence is long enough to be rescaled, and some have a state that is known."""
    agent, random = sigma.Agent(sigma.parse(CHAIN.format(states=states)), seed=states), np.random.default_rng(states)
    agent.learning = False
    seen = [(1 + random.integers(5, size=length)).tolist() for length in (150, 1, 2, 12, 7)]
    known = [[None] * len(symbols) for symbols in seen]
    known[3][5], known[4][0] = states, 1
    return agent, {"Seen": seen, "State": known}


def evidence_of(agent, seen, known):
    emit = agent.function("Emit").to_numpy()
    masks = [np.ones(len(emit)) if state is None else np.eye(len(emit))[state - 1] for state in known]
    return emit[:, np.array(seen) - 1].T * masks


@pytest.mark.parametrize("states", WIDTHS)
def test_a_chain_of_any_width_is_smoothed_as_by_forward_backward(states):
    agent, rows = chain_and_rows(states)
    follow = agent.function("Follow").to_numpy()
    for seen, known in zip(*rows.values(), strict=True):
        local = evidence_of(agent, seen, known)
        forward, backward = local.copy(), np.ones_like(local)
        for i in range(1, len(local)):
            forward[i] *= forward[i - 1] @ follow
            backward[-1 - i] = follow @ (backward[-i] * local[-i])
        beliefs, joint = agent.query(Seen=seen, State=known), forward * backward
        np.testing.assert_allclose(beliefs["State"].to_numpy(), joint / joint[0].sum(), rtol=1e-9)
        assert beliefs.log_evidence == pytest.approx(np.log(joint[0].sum() / states))


def test_each_recorded_sequence_reads_as_its_query_does():
    agent, rows = chain_and_rows(9)
    sentences = [*rows["Seen"], []]
    history = agent.run({"Seen": sentences}, record="State")["State"]
    for copy in (history, pickle.loads(pickle.dumps(history))):
        for number, (seen, recorded) in enumerate(zip(sentences, copy, strict=True), 1):
            belief = agent.query(Seen=seen)["State"]
            np.testing.assert_allclose(recorded.to_numpy(), belief.to_numpy(), rtol=1e-12)
            assert recorded.axes == belief.axes and recorded.best().tolist() == belief.best().tolist()
            assert copy[number] == recorded
    history[1].to_numpy()[:], history[1].best()[:] = 0, None
    assert history[1].to_numpy().all() and history[1].best().all()


def test_unknown_labels_are_listed_once_unless_only_python_can_compare_them():
    found, unknown = look_up(
        [[("b", "new", 1), ["a", 1, "new"]], [], [(None, True, 1.0)]], 3, 3, {"a": 0, "b": 1}, cache_for(2)
    )
    assert found.tolist() == [1, ~0, ~1, 0, ~1, ~0, ~2, ~3, ~4]
    assert repr(unknown) == "['new', 1, None, True, 1.0]"


@pytest.mark.parametrize("item", [("a",), ["a", "b", "c"], "ab", {"a": 1, "b": 2}, None])
def test_an_item_of_another_shape_is_not_looked_up(item):
    assert look_up([[("a", "b"), item]], 2, 2, {"a": 0}, cache_for(1)) is None


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("states", [3, 17])
def test_pooled_statistics_teach_as_those_of_each_instance_do(states, order):
    longer = CHAIN.replace("b)  Function(a,_b_)", "b) State(at:i+2 value:c)  Function(a,b,_c_)")
    model, rows = sigma.parse((CHAIN if order == 1 else longer).format(states=states)), chain_and_rows(states)[1]
    rows["Seen"][3][-4:] = [None] * 4  # which leaves the last instances nothing to learn
    pooled, single = (sigma.Agent(model, seed=0, passes={"vectorisation": on}) for on in (True, False))
    np.testing.assert_allclose(pooled.run(rows, passes=2).log_evidence, single.run(rows, passes=2).log_evidence)
    np.testing.assert_allclose(pooled.function("Follow"), single.function("Follow"), rtol=1e-9)


@pytest.mark.parametrize("room", [0, 1000])
def test_the_cache_tells_apart_texts_that_are_nearly_alike(room):
    texts = [stem * count + end for stem in ("a", "\0", "é") for count in range(1, 19) for end in ("", "b", "\ud800")]
    known, cache = {text: index for index, text in enumerate(["", *texts])}, cache_for(room)
    for _ in range(2):
        found, unknown = look_up([(text, text) for text in known], 2 * len(known), 0, known, cache)
        assert found.tolist() == np.repeat(range(len(known)), 2).tolist() and not unknown


def test_forks_keep_their_own_words_apart():
    agent = sigma.Agent(sigma.load("pos_hmm"))
    agent.run({"Word": [["a", "b"]] * 2}, passes=2)
    for each, words in ((agent.fork(), ["c", "d"]), (agent, ["d", "c"])):
        each.run({"Word": [words] * 2})
        assert each.run({"Word": [["c", "d"]] * 2}, mpe="Word").mpe["Word"] == [["c", "d"]] * 2


def test_a_table_with_a_column_for_each_kind_reads_as_mappings_do():
    kinds = ["after", "word", "before", "suffix", "shape"]
    words = [dict(zip(kinds, row, strict=True)) for row in (["a", "b", None, "d", "e"], [*"bcaed"], [*"fbcda"])]
    tags, (tabled, mapped) = ["DET", "NOUN", "VERB"], (sigma.Agent(sigma.load("pos_crf")) for _ in range(2))
    tabled.run({f"Feature.{kind}": [word[kind] for word in words] for kind in kinds} | {"Tag": tags})
    mapped.step(Feature=words, Tag=tags)
    np.testing.assert_allclose(tabled.query(Feature=words)["Tag"], mapped.query(Feature=words)["Tag"])
