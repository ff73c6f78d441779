"""Open-ended types through the API. The oracle checks their meaning on random models; these check what it lacks."""

import pickle

import numpy as np
import pandas as pd
import pytest

import sigma
from sigma import CycleError, DataError, LimitError, ModelError
from sigma.piecewise.plots import picture_of

HMM = """
TYPE position = {}  TYPE tag = {{n, v}}  TYPE word = {{a, b, c}}
PREDICATE Tag(at:position value:tag%)  PREDICATE Word(at:position value:word%)
CONDITIONAL Start   Condacts: Tag(at:1 value:t)  Function(_t_): [.3 .7]
CONDITIONAL Follow  Condacts: Tag(at:i value:s) Tag(at:i+1 value:t)  Function(s,_t_): [[.1 .9] [.6 .4]]
CONDITIONAL Emit    Condacts: Tag(at:i value:t) Word(at:i value:w)  Function(t,_w_): [[.1 .2 .7] [.5 .3 .2]]
"""
TRACK = """
TYPE time = {}  TYPE metres = [0, 10)  TYPE mode = {{slow, fast}}
PREDICATE Mode(at:time value:mode%)  PREDICATE Speed(at:time value:metres%)
CONDITIONAL Keep  Condacts: Mode(at:i value:a) Mode(at:i+1 value:b)  Function(a,_b_): [[.9 .1] [.2 .8]]
CONDITIONAL Show  Condacts: Mode(at:i value:m) Speed(at:i value:x)
  Function(m,_x_): 1<* *> 4<slow [0,4)> 4<fast [6,10)>  Learning: off
"""
SENTENCES = [["the", "can", "fell"], ["we", "can"], [], ["the", "old", "can", "can", "fall", "now"]]
TAGS = [["DET", "NOUN", "VERB"], ["PRON", "AUX"], [], ["DET", "ADJ", "NOUN", "AUX", None, "ADV"]]


def agent_of(text, learning=True):
    agent = sigma.Agent(sigma.parse(text), seed=0)
    agent.learning = learning
    return agent


def tagger():
    return sigma.Agent(sigma.load("pos_hmm"), seed=0)


def assert_close(found, expected):
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), rtol=1e-9, atol=1e-12)
    assert np.shape(found) == np.shape(expected)


def test_each_length_answers_and_teaches_as_a_type_of_that_length():
    agent, random = agent_of(HMM.format("1..*")), np.random.default_rng(0)
    for length in (3, 40, 2, 9):
        words = random.choice([*"abc", None], length).tolist()
        bounded, own = agent_of(HMM.format(f"1..{length}")), agent_of(HMM.format("1..*"))
        found, expected = agent.query(Word=words), bounded.query(Word=words)
        assert_close(found["Tag"], expected["Tag"])
        assert found.log_evidence == pytest.approx(expected.log_evidence)
        own.query(Word=["a"] * 50)
        own.step(Word=words)
        bounded.step(Word=words)
        assert_close(own.function("Follow"), bounded.function("Follow"))
    assert agent.query()["Tag"].to_numpy().shape == agent["Tag"].to_numpy().shape == (0, 2)


@pytest.mark.parametrize(
    "words",
    [
        ("c", None, "a"),
        np.array(["c", None, "a"], object),
        {1: "c", 3: "a"},
        pd.Series({3: "a", 1: "c"}),
        [{"c": 1}, None, [1, 0, 0]],
        np.array([[0, 0, 1], [1, 1, 1], [1, 0, 0]]),
    ],
    ids=lambda words: type(words).__name__,
)
def test_every_form_of_a_sequence_means_the_same(words):
    agent = agent_of(HMM.format("1..*"))
    expected = agent.query("Word(at:1 value:c) Word(at:3 value:a)")["Tag"]
    assert_close(agent.query(Word=words)["Tag"], expected)
    assert_close(agent.query(Word=["c", None, "a"])["Tag"], expected)


@pytest.mark.parametrize("shape", [(3, 70), (70, 3)])
def test_arrays_fill_rows_whatever_the_order_of_arguments(shape):
    agent = agent_of("""
        TYPE n = 0..*  TYPE m = -1..*  TYPE digit = 5..7
        PREDICATE D(z:n a:m value:digit%)  PREDICATE S(z:n a:m) signal  PREDICATE F(z:n a:m)
    """)
    random = np.random.default_rng(0)
    digits, weights = random.integers(5, 8, shape), random.dirichlet([1, 1, 1], shape)
    assert_close(agent.query(D=digits)["D"], np.eye(3)[digits - 5])
    assert_close(agent.query(D=weights)["D"], weights)
    beliefs = agent.query(S=-digits, F=weights[..., 0])
    assert_close(beliefs["S"], -digits)
    assert_close(beliefs["F"], weights[..., 0])


def test_the_items_of_a_list_tell_what_it_means_for_a_fact():
    agent = agent_of("TYPE n = 0..*  TYPE w = {...}  PREDICATE Mark(at:n)  PREDICATE Has(at:n what:w)")
    assert agent.query(Mark=[0, 1])["Mark"].to_numpy().tolist() == [1, 1]
    assert agent.query(Mark=[False, True, False])["Mark"].to_numpy().tolist() == [0, 1, 0]
    has = agent.query(Has=[["x", "y"], "x", []])["Has"]
    assert (len(has), has.items(), has[99, "x"]) == (3, [((0, "x"), 1), ((0, "y"), 1), ((1, "x"), 1)], 0)
    assert agent.query(Has=[(4, "x")])["Has"].items() == [((4, "x"), 1)]


def test_a_run_is_its_steps():
    stepped, ran = tagger(), tagger()
    stepped.recording, predictions = "Tag", []
    for words, tags in zip(SENTENCES, TAGS, strict=True):
        stepped.step(Word=words, Tag=tags)
        predictions.append(stepped.predictions["Tag"])
    history = ran.run({"Word": SENTENCES, "Tag": TAGS}, record="Tag")
    assert ran.function("Emit").labels("w") == stepped.function("Emit").labels("w")
    assert_close(ran.function("Emit"), stepped.function("Emit"))
    whole = pickle.loads(pickle.dumps(history["Tag"])).to_numpy()
    assert whole.shape == (4, 6, 17)
    for cycle, (recorded, expected) in enumerate(zip(history["Tag"], predictions, strict=True)):
        assert_close(recorded, expected)
        assert_close(whole[cycle, : len(expected)], expected)
        assert not whole[cycle, len(expected) :].any()


def test_a_history_of_words_follows_the_vocabulary():
    words = tagger().run({"Word": SENTENCES, "Tag": TAGS}, record="Word")["Word"]
    assert [len(each) for each in words] == [3, 2, 0, 6]
    assert_close(words.to_numpy()[1, :2].sum(axis=1), [1, 1])
    assert words[1, 0, "now"] == 0 < words[1, 0, "..."]


def test_rows_are_joined_by_a_column_or_by_blank_lines(tmp_path):
    rows = [(k, *pair) for k in (0, 1, 3) for pair in zip(SENTENCES[k], TAGS[k], strict=True)]
    blocks = ("".join(f"{word}\t{tag or ''}\r\n" for k, word, tag in rows if k == own) for own in (0, 1, 3))
    (tmp_path / "blank.tsv").write_text("\r\n\r\n".join(blocks), newline="")
    agents = [tagger() for _ in range(3)]
    agents[0].run({"Word": SENTENCES, "Tag": TAGS})
    agents[1].run(pd.DataFrame(rows, columns=["Number", "word", "tag"]), sequence="number")
    agents[2].run(tmp_path / "blank.tsv", columns=["Word", "Tag"])
    for agent in agents[1:]:
        assert agent.cycle == 3
        assert_close(agent.function("Follow"), agents[0].function("Follow"))


def test_columns_may_be_rows_signals_or_of_the_whole_sequence():
    agent = agent_of("""
        TYPE n = 1..*  TYPE kind = {word, shape}  TYPE w = {...}
        PREDICATE Feature(at:n kind:kind value:w%)  PREDICATE Level(at:n) signal  PREDICATE Mark(at:n)
        PREDICATE Topic(value:w%)
    """)
    table = {"id": [7, 8, None], "Feature.word": [*"abc"], "Feature.shape": [*"xyz"], "Level": ["1", "2.5", "0"]}
    agent.run(table | {"Mark": [1, 0, 1], "Topic": ["p", None, "q"]}, sequence="id")
    assert agent["Feature"].best().tolist() == [["b", "y"], ["c", "z"]]
    assert (list(agent["Level"]), list(agent["Mark"]), agent["Topic"].best()) == ([2.5, 0], [0, 1], "q")
    with pytest.raises(DataError, match=r'row 3: column "Topic" changes within a sequence'):
        agent.run(table | {"Topic": [*"pqr"]}, sequence="id")


def test_a_bad_label_names_its_sequence_and_teaches_nothing():
    agent = tagger()
    with pytest.raises(DataError, match=r'row 2: Tag: "VREB" is not a symbol'):
        agent.run({"Word": [["a"], ["b", "c"]], "Tag": [["DET"], ["NOUN", "VREB"]]})
    assert (agent.cycle, agent.function("Emit").labels("w")) == (0, ["..."])


def test_real_rows():
    speeds = [1.5, None, 7.0, 8.25, 2.0]
    agent, bounded = agent_of(TRACK.format("0..*")), agent_of(TRACK.format("0..4"))
    found, expected = agent.query(Speed=speeds), bounded.query(Speed=speeds)
    assert_close(found["Mode"], expected["Mode"])
    assert_close(found["Speed"].mean(), expected["Speed"].mean())
    recorded = agent.run({"Speed": [speeds, [3.0]]}, record="Speed")["Speed"]
    assert [len(each) for each in recorded] == [5, 1]


def test_real_rows_of_a_growing_type():
    agent = agent_of("""
        TYPE name = {...}  TYPE metres = [0, 10)  PREDICATE Fast(value:boolean%)  PREDICATE Speed(of:name value:metres%)
        CONDITIONAL Show  Condacts: Fast(value:f) Speed(value:x)  Function(f,_x_): 1<* *> 3<false [0,5)>
    """)
    assert agent.query(Speed={"a": 1.0})["Fast"][False] == pytest.approx(0.6)


def test_a_log_of_reals_grows_and_is_saved(tmp_path):
    agent = agent_of("""
        TYPE n = 0..*  TYPE metres = [0, 10)
        PREDICATE Next(at:n!) closed  PREDICATE Seen(x:metres%)  PREDICATE Log(at:n x:metres%) closed
        EVIDENCE Next(at:0)
        CONDITIONAL Note  Conditions: Next(at:i) Seen(x:x)  Actions: Log(at:i+2 x:x) Next(at:i+1)
    """)
    agent.run({"Seen": [1.0, 2.0, 3.0, 4.0, 5.0]})
    agent.save(tmp_path / "log.agent")
    agent = sigma.Agent.load(tmp_path / "log.agent")
    agent.step(Seen=6.5)
    assert_close(agent["Log"].mean()[2:], [1, 2, 3, 4, 5, 6.5])
    agent.reset()
    assert len(agent["Log"]) == 1


def test_a_checkpoint_keeps_lengths_and_waiting_percepts(tmp_path):
    agent = agent_of(HMM.format("1..*") + "PREDICATE Level(at:position) closed signal")
    agent.step(Word=[*"abcabca"], Level=[2, 0, 0])
    agent.perceive(Word=["b", None, None, None, None])
    agent.save(tmp_path / "hmm.agent")
    loaded = sigma.Agent.load(tmp_path / "hmm.agent")
    assert_close(loaded["Tag"], agent["Tag"])
    assert list(loaded["Level"]) == list(agent["Level"]) == [2, 0, 0]
    assert_close(loaded.query()["Tag"], agent.query()["Tag"])
    assert len(loaded.query()["Tag"]) == 5


def test_a_star_that_holds_through_a_run_follows_what_is_stored():
    agent = agent_of("""
        TYPE n = 0..*  PREDICATE On(at:n)  PREDICATE Kept(at:n) closed  EVIDENCE Kept(at:0)
        CONDITIONAL Spread  Conditions: On(at:i)  Actions: Kept(at:i+1)
    """)
    agent.run(cycles=6, perceive="On(at:*)")
    assert list(agent["Kept"]) == [1] * 7


def test_an_empty_type_can_be_shown(tmp_path):
    agent = agent_of("TYPE n = 0..*  PREDICATE Mark(a:boolean b:n)  PREDICATE Level(at:n) signal")
    reporter = sigma.Reporter(agent, ["Mark", "Level"])
    history = agent.run(cycles=2, record=["Mark", "Level"], watch=reporter)
    reporter.write(tmp_path / "run.html")
    assert agent["Mark"].best() is agent["Level"].best() is None
    assert history["Mark"].to_numpy().shape == (2, 2, 0)
    assert picture_of([agent["Mark"], agent["Level"], history["Mark"]], "svg")


@pytest.mark.parametrize("positions", ["1..*", "1..9000"])
def test_a_long_belief_is_the_same_whenever_it_is_read(positions):
    agent = agent_of(HMM.format(positions))
    words, others = np.random.default_rng(0).choice([*"abc"], (2, 9000))
    expected = agent.query(Word=words)["Tag"].to_numpy()
    overwritten, stepped_past = agent.query(Word=words), agent.query(Word=words)
    assert not np.allclose(agent.query(Word=others)["Tag"], expected)
    assert_close(overwritten["Tag"], expected)
    in_place = agent.query(Word=words)
    history = agent.run({"Word": [words, others]}, record="Tag")
    for beliefs in (stepped_past, in_place, {"Tag": history["Tag"][1]}):
        assert_close(beliefs["Tag"], expected)
    assert stepped_past["Word"].best().tolist() == words.tolist()


def test_three_dots_are_a_word_but_the_unmet_symbol_is_no_percept():
    agent = tagger()
    agent.step(Word=["so", "..."], Tag=["ADV", "PUNCT"])
    assert agent.function("Emit").labels("w") == ["so", "…", "..."]
    assert agent.query(Word=["so", "..."])["Tag"].best()[1] == "PUNCT"
    with pytest.raises(DataError, match="has not met, and is no percept"):
        agent.query(Word=agent.query(Word=[None])["Word"])


def test_a_copy_of_an_agent_with_many_rows_is_whole():
    agent = agent_of(HMM.format("1..*") + "PREDICATE Kept(at:position value:word%) closed")
    agent.step(Word=["a", "b"], Kept={3: "c"})
    agent.query(Word={400_000: "c"})
    twin = agent.fork()
    assert twin["Kept"].items() == [((3, "c"), 1)]
    assert_close(twin.query(Word=["c"])["Tag"], agent.query(Word=["c"])["Tag"])


def test_a_query_changes_no_length():
    agent = agent_of(HMM.format("1..*"))
    agent.step(Word=["a", "b"])
    before = agent["Tag"]
    agent.query(Word=["c"] * 30)
    assert_close(agent["Tag"], before)


def test_why_knows_where_the_cycle_ended():
    agent = agent_of(
        HMM.format("1..*")
        + "PREDICATE Kept(at:position) closed  CONDITIONAL Keep Conditions: Word(at:i value:c) Actions: Kept(at:i+9)"
    )
    agent.step(Word=["a", "c"])
    assert "Follow" in str(agent.why("Tag(at:2 value:n)"))
    assert "past the end of position" in str(agent.why("Tag(at:3 value:n)"))
    assert "Keep (line 7) gives 1 with i=2" in str(agent.why("Kept(at:11)"))
    assert {message.instance.get("i") for message in sigma.explain.messages(agent)} <= {None, 1, 2}


def test_the_builder_and_the_text_of_a_model_keep_the_star():
    builder = sigma.ModelBuilder()
    builder.predicate("Mark", {"at": builder.type("position", sigma.integers(-2))})
    assert "TYPE position = -2..*" in builder.build().text()
    assert sigma.Agent(builder.build()).query(Mark={0})["Mark"].labels() == [-2, -1, 0]


@pytest.mark.parametrize(
    ("clauses", "message"),
    [
        ("Condacts: P(at:i value:v) Function(i,_v_): uniform", "cannot have a value for each i, since n is open-ended"),
        ("Conditions: P(at:i{1<*>}) Actions: Halt()", "the filter on i cannot have a value for each i"),
        ("Condacts: P(at:i value:v) P(at:clamp(i+1) value:v)", "clamp cannot pick the row of the condact P"),
    ],
)
def test_what_has_no_meaning_is_refused(clauses, message):
    with pytest.raises(ModelError, match=message):
        sigma.parse(f"TYPE n = 0..*  PREDICATE P(at:n value:boolean%)  CONDITIONAL C {clauses}")


def test_a_twin_cannot_be_written_past_the_end():
    agent = agent_of("""
        TYPE n = 0..*  PREDICATE At(value:n!) closed  EVIDENCE At(value:0)
        CONDITIONAL Move  Conditions: At(value:i)  Actions: At*Next(value:i+1)
    """)
    with pytest.raises(CycleError, match="Move writes past the end"):
        agent.step()


def test_a_position_that_is_too_far_is_refused_and_changes_nothing():
    agent = agent_of(HMM.format("1..*"))
    with pytest.raises(LimitError, match="too large to hold"):
        agent.step(Word={10**9: "a"})
    with pytest.raises(DataError, match=r"0 is outside type position, 1\.\.\*"):
        agent.step(Word={0: "a"})
    agent.step(Word=["a"])
    assert (agent.cycle, len(agent["Tag"])) == (1, 1)


def test_a_negation_strikes_out_a_candidate_past_the_end():
    model = sigma.parse("""TYPE n = 1..*  PREDICATE Pick(n:n%) closed
        CONDITIONAL Offer Actions: Pick(n:2) Pick(n:3)
        CONDITIONAL Refuse Actions: -Pick(n:3)""")
    agent = sigma.Agent(model)
    agent.step()
    assert agent["Pick"].to_numpy().tolist() == [0, 1]


def test_a_long_belief_and_its_rows_outlast_later_queries():
    agent, (first, second) = sigma.Agent(sigma.parse(HMM.format("1..*"))), (["a"] * 20_000, ["c"] * 20_000)
    expected = agent.query(Word=first)["Tag"].to_numpy()
    row = agent.query(Word=first)["Tag"][8]
    assert not np.allclose(agent.query(Word=second)["Tag"].to_numpy(), expected)
    whole = agent.query(Word=first)["Tag"]
    agent.query(Word=second)["Tag"].to_numpy()
    assert np.array_equal(whole.to_numpy(), expected) and np.array_equal(row.to_numpy(), expected[7])


def test_a_pickled_history_keeps_the_length_of_each_cycle():
    history = sigma.Agent(sigma.parse(HMM.format("1..*"))).run({"Word": [["a"], ["b", "c", "a"]]}, record="Tag")["Tag"]
    assert [tags.to_numpy().shape for tags in pickle.loads(pickle.dumps(history))] == [(1, 2), (3, 2)]


def test_a_mask_of_integers_is_not_taken_for_positions():
    agent = sigma.Agent(sigma.parse("TYPE place = 0..*  PREDICATE Marked(at:place)"))
    assert [key for key, _ in agent.query(Marked=[1.0, 0, 0])["Marked"].items()] == [0]
    with pytest.raises(sigma.DataError, match="write Booleans or floats"):
        agent.query(Marked=np.array([0, 0, 1, 1]))


def test_blank_rows_between_numbered_sequences_are_no_positions(tmp_path):
    (tmp_path / "words.csv").write_text("id,Word\n1,a\n1,b\n,\n2,c\n,\n,\n")
    history = sigma.Agent(sigma.load("pos_hmm")).run(tmp_path / "words.csv", sequence="id", record="Tag")
    assert [len(tags.to_numpy()) for tags in history["Tag"]] == [2, 1]


LIKED = """
TYPE time = 0..*  TYPE word = {a, b, c}  TYPE mood = {up, down}
PREDICATE Word(at:time value:word%)  PREDICATE Mood(at:time value:mood%)
CONDITIONAL Say  Condacts: Mood(at:t value:m) Word(at:t value:w)  Function(m,_w_): [[.6, .3, .1], [.1, .2, .7]]
CONDITIONAL Last  Condacts: Mood(at:t value:a) Mood(at:t+1 value:b)  Function(a,_b_): [[.8, .2], [.3, .7]]
"""


@pytest.mark.parametrize("later", [{"Word.1": "c"}, {"Word.3": [0.5, 0.0, 0.25]}, {"Word.0": [0.0, 0.5, 0.0]}])
def test_a_sequence_of_labels_can_be_followed_by_other_percepts_on_its_rows(later):
    agent, words = sigma.Agent(sigma.parse(LIKED)), ["c", "a", "b"]
    agent.learning = False
    by_rows = {f"Word.{at}": word for at, word in enumerate(words)}
    for _ in range(2):
        agent.perceive(by_rows)
        agent.step(later)
        expected = agent["Mood"].to_numpy(), agent["Word"].to_numpy(), agent.log_evidence({"Word": words})
        agent.perceive(Word=words)
        agent.step(later)
        assert agent["Mood"].to_numpy() == pytest.approx(expected[0])
        assert agent["Word"].to_numpy() == pytest.approx(expected[1])
        assert agent.query({"Word": words} | later)["Mood"].to_numpy() == pytest.approx(expected[0])
        assert agent.log_evidence(by_rows) == pytest.approx(expected[2])


def test_why_shows_only_its_own_label_for_a_row_of_a_sequence():
    agents = sigma.Agent(sigma.parse(LIKED)), sigma.Agent(sigma.parse(LIKED))
    agents[0].step(Word=["c", "a", "b"])
    agents[1].step({"Word.0": "c", "Word.1": "a", "Word.2": "b"})
    for statement in "Word(at:1 value:a)", "Word(at:1 value:c)", "Mood(at:2 value:up)":
        assert str(agents[0].why(statement)) == str(agents[1].why(statement))
