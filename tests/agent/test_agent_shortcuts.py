"""What an agent remembers of percepts, to save time, changes no result and stays bounded."""

import gc
import pickle
import random
import tracemalloc

import numpy as np
import pytest

import sigma
from sigma.runtime.percepts.keywords import has_part_among
from sigma.vm import header
from sigma.vm.learning import teaching

MODEL = sigma.parse("""
PARAMETER gain = 1
TYPE hue = {red, blue}  TYPE cell = 0..2  TYPE digit = {"1", true}  TYPE size = [0, 10)  TYPE word = {the, ...}
PREDICATE Hue(v:hue%)  PREDICATE Cell(v:cell%)  PREDICATE Paint(at:cell v:hue%)  PREDICATE Pair(at:cell% v:hue%)
PREDICATE Digits(a:digit b:digit)  PREDICATE Near(at:cell)  PREDICATE Edge(from:cell to:cell) closed
PREDICATE Size(v:size%)  PREDICATE Kept(v:size%) closed  PREDICATE At(v:cell%) closed  PREDICATE Flag()
PREDICATE Input(at:cell) signal  PREDICATE Heat() signal  PREDICATE Out() signal
PREDICATE Word(v:word%)  PREDICATE Heard(v:word)  PREDICATE Spans(at:size) closed
CONDITIONAL Scale Conditions: Heat() = h  Actions: Out() = gain * h
CONDITIONAL Reach Conditions: Edge(to:a)  Actions: Near(at:a)
""")
CELLS = [None, True, np.True_, 0, 1, 2, 0.0, 0.25, 1.0, 1.5, -1.0, np.nan, 1e301, "red", "blue", "1", "true"]
TEXTS = [
    *("Hue(v:red) = .3 Hue(v:blue)", "-Hue(v:red)", "Size(v:[1,2)) Size(v:3)", "Heat() = gain", "Edge(from:1 to:*)"),
    *("-Edge(from:1 to:*)", "Kept(v:[0,4))", "-Kept(v:[1,2))", "Heard(v:*)", "Word(v:cat)", "At(v:1) At(v:2)", "Oops"),
]


def value(rng, depth=2):
    form, count = rng.randrange(7 if depth else 1), rng.choice([0, 1, 2, 2, 3, 3])
    if form < 2:
        return rng.choice(CELLS)
    if form == 2:
        return {rng.choice([0, 1, 2, True, "red", "blue"]): value(rng, depth - 1) for _ in range(count)}
    if form == 3:
        return tuple(rng.choices([0, 1, 2, True, "red", "1"], k=count))
    if form == 4:
        cells = rng.choices(rng.choice([[0.0, 0.5, 1.0], [1.0, 2.0, -1.0], [0, 1], ["red", "blue"]]), k=count)
        return rng.choice([cells, np.array(cells)])
    return [value(rng, depth - 1) for _ in range(count)]


def outcome(agent, percepts):
    try:
        agent.step(percepts)
    except sigma.SigmaError as error:
        return type(error)
    return [agent[name].to_json() for name in MODEL.predicates]


def test_the_quick_way_agrees_with_the_careful_one():
    rng, quick, careful = random.Random(0), sigma.Agent(MODEL, 0), sigma.Agent(MODEL, 0)
    careful._quick_records = lambda *_: None
    names = [name for name in MODEL.predicates if name not in ("Cycle", "Selected")]
    for _ in range(1500):
        percepts = rng.choice(TEXTS) if rng.random() < 0.1 else {rng.choice(names): value(rng)}
        assert outcome(quick, percepts) == outcome(careful, percepts), percepts


@pytest.mark.parametrize("how", ["step", "perceive", "run"])
def test_percepts_of_a_closed_fact_over_reals_add_up(how):
    agent, spans = sigma.Agent(MODEL, 0), [(k / 8, k / 8 + 1 / 16) for k in range(40)]
    if how == "run":
        agent.run({"Spans": [*spans, 7.5, 8.5], "Word": [f"w{k}" for k in range(42)]}, passes=2)
    for span in () if how == "run" else [*spans, 7.5, 8.5]:
        getattr(agent, how)(Spans=span)
    assert dict(agent["Spans"].items()) == pytest.approx(dict.fromkeys([*spans, 7.5, 8.5], 1))


def test_rows_of_nested_cells_are_read_as_steps_read_them():
    cells = {
        "Paint": [["red", None, "blue"], {1: {"red": 0.2, "blue": 0.6}}],
        "Size": [(1, 2), 3],
        "Kept": [(0, 4), None],
    }
    runner, stepper = sigma.Agent(MODEL, 0), sigma.Agent(MODEL, 0)
    evidence = runner.run(cells).log_evidence
    for row, logged in zip(zip(*cells.values(), strict=True), evidence, strict=True):
        percepts = dict(zip(cells, row, strict=True))
        assert stepper.query(percepts).log_evidence == logged
        stepper.step(percepts)
    assert all(runner[name] == stepper[name] for name in cells)
    with pytest.raises(sigma.DataError, match=r"row 2: Paint.*green"):
        runner.run({"Paint": [{0: "red"}, {0: "green"}]})


def test_text_is_read_again_when_a_parameter_changes():
    agent, other = sigma.Agent(MODEL, 0), sigma.Agent(MODEL, 0)
    assert float(agent.query("Heat() = gain")["Heat"]) == 1
    agent.set(gain=3)
    assert [float(each.query("Heat() = gain")["Heat"]) for each in (agent, other)] == [3, 1]


@pytest.mark.parametrize(
    "percepts", [{"Hue": "red"}, {"Input": np.ones(3)}, "Heard(v:cat)", {"At": 1}, {"Edge": [(1, 2)]}, "Kept(v:[0,4))"]
)
def test_repeating_a_percept_takes_no_more_memory(percepts):
    def held_after(calls):
        for _ in range(calls):
            agent.perceive(percepts)
        gc.collect()  # which also empties Python's lists of free tuples
        return tracemalloc.get_traced_memory()[0]

    agent = sigma.Agent(MODEL, 0)
    agent.step(Edge=[(0, 1)], Hue="blue")
    held_after(len(agent._core.machine.memory) // 6)
    tracemalloc.start()
    try:
        first, second = held_after(100), held_after(600)
    finally:
        tracemalloc.stop()
    assert second - first < 600 * 20
    assert (agent["Hue"].best(), agent["Near"].items()) == ("blue", [(1, 1)])
    assert "Reach" in str(agent.why("Near(at:1)"))


def test_a_repeated_percept_keeps_its_first_symbols_and_its_last_word():
    agent = sigma.Agent(MODEL, 0)
    for word, heat in [("cat", 1), ("dog", 2), ("cat", 1), ("dog", 2), ("cat", 1)]:
        agent.perceive(Heard=word, Heat=heat)
    agent.step()
    assert (agent["Heard"].items(), float(agent["Heat"])) == ([("cat", 1), ("dog", 1)], 1)


@pytest.mark.parametrize("time", [np.timedelta64(1), np.timedelta64(1, "ns"), np.datetime64(1, "ns")])
@pytest.mark.parametrize("name", ["Cell", "Heat", "Size", "Word"])
def test_a_time_is_no_number(name, time):
    with pytest.raises(sigma.DataError, match="is a time"):
        sigma.Agent(MODEL, 0).step({name: time})


def test_columns_of_many_words_are_read_as_steps_read_them(monkeypatch):
    monkeypatch.setattr("sigma.runtime.running.ROWS_AT_ONCE", 75)
    model = sigma.parse("""
    TYPE word = {w7, ...}  TYPE n = 5..400  TYPE hue = {red, blue}
    PREDICATE Word(v:word%)  PREDICATE Heard(v:word) closed  PREDICATE Number(v:n%)  PREDICATE Hue(v:hue%)
    CONDITIONAL Words   Condacts: Hue(v:h) Word(v:w)    Function(h,_w_): uniform
    CONDITIONAL Numbers Condacts: Hue(v:h) Number(v:n)  Function(h,_n_): uniform
    """)
    rng, words = np.random.default_rng(0), ["", *(f"w{number}" for number in range(250))]
    table = {"Word": rng.choice(words, 700), "Heard": rng.choice(words, 700).astype(object)}
    table |= {"Number": rng.integers(5, 400, 700), "Hue": rng.choice(["red", "blue"], 700)}
    runner, stepper = sigma.Agent(model, 0), sigma.Agent(model, 0)
    runner.run(table)
    for row in zip(*table.values(), strict=True):
        stepper.step({name: cell or None for name, cell in zip(table, row, strict=True)})
    assert runner["Heard"] == stepper["Heard"]
    for name in ("Words", "Numbers"):
        assert runner.function(name).axes == stepper.function(name).axes
        assert np.allclose(runner.function(name), stepper.function(name), 1e-12, 0)
    table["Number"][650] = 401
    with pytest.raises(sigma.DataError, match="row 651: Number: .*401.* is outside"):
        runner.run(table)


def test_a_snapshot_stays_as_it_was_taken():
    agent = sigma.Agent(sigma.load("semantic_memory"), 0)
    snapshot, before = agent.snapshot(), agent.function("Concept-Prior")
    agent.step(Concept="dog")
    assert sigma.Agent.from_snapshot(snapshot).function("Concept-Prior") == before != agent.function("Concept-Prior")


def test_a_large_message_is_held_once_and_never_copied():
    words, tags = 2000, 40
    model = sigma.parse(f"""
    TYPE word = 1..{words}  TYPE tag = 1..{tags}  PREDICATE Word(v:word%)  PREDICATE Tag(v:tag%)
    CONDITIONAL Tags Conditions: Word(v:w) Condacts: Tag(v:t) Function(w,_t_): uniform
    """)
    agent = sigma.Agent(model, 0)
    agent.step()
    machine, twin = agent._core.machine, agent.fork()
    heap = slice(machine.program.size, machine.words[header.HEAP_TOP])
    assert heap.stop - heap.start < 2 * teaching.ENTRY * words * tags + 1000
    assert np.count_nonzero(twin._core.machine.memory[heap]) < 1000
    for each in (agent, twin):
        each.step(Tag=3)
    assert twin.function("Tags") == agent.function("Tags")


@pytest.mark.parametrize("names", [["Hue"], ["Hue", "Heard"], ["Cell", "Size"], ["Hue", "Cell", "Paint", "Pair"]])
def test_brief_and_long_predictions_read_like_a_query(names):
    agent = sigma.Agent(MODEL, 0)
    agent.recording = names
    agent.step(Heat=2)
    for name in names * 2:  # the second reading of a vector takes the quick way
        expected, found = agent.query()[name], agent.predictions[name]
        assert found == expected == pickle.loads(pickle.dumps(agent.predictions))[name]
        assert np.array_equal(found.best(), expected.best()) and np.array_equal(found, expected)
    assert (agent.predictions.status, agent.predictions.log_evidence) == ("exact", 0)


@pytest.mark.parametrize("option", ["", "lasting"])
def test_a_reset_keeps_a_fact_over_reals_only_if_it_lasts_and_only_for_its_agent(option):
    model = sigma.parse(f"TYPE r = [0, 10) PREDICATE P(x:r) closed {option} EVIDENCE P(x:[0,1))")
    agents = [sigma.Agent(model) for _ in range(2)]
    agents[0].perceive("P(x:[5,6))")
    for agent in agents:
        agent.recording = "P"  # a plan that has not been reset yet
        agent.reset()
    assert [agent.read("P(x:5.5)") for agent in agents] == [bool(option), 0]
    assert [agent.read("P(x:.5)") for agent in agents] == [1, 1]


@pytest.mark.parametrize("declared", ["v:cell%) closed", "v:size%)"])
def test_a_row_that_two_keywords_name_is_read_as_text_reads_it(declared):
    model = sigma.parse(f"TYPE hue = {{red, blue}} TYPE cell = 0..2 TYPE size = [0, 10) PREDICATE P(of:hue {declared}")
    reader, stepper, runner = (sigma.Agent(model) for _ in range(3))
    reader.step("P(of:red v:1) P(of:blue v:1) P(of:red v:2)")
    stepper.step({"P": {"red": 1, "blue": 1}, "P.red": 2})
    runner.run({"P": np.array([[1, 1]]), "P.red": [2]})
    assert stepper["P"] == runner["P"] == reader["P"]


def test_an_array_of_narrow_integers_fits_a_wider_type():
    agent = sigma.Agent(sigma.parse("TYPE x = -200..200 PREDICATE Edge(from:x to:x)"))
    agent.step(Edge=np.array([[100, -100]] * 40, np.int8))
    assert agent["Edge"].items() == [((100, -100), 1)]


@pytest.mark.parametrize("form", [list, lambda cells: np.array(cells, object)])
def test_true_and_one_in_a_column_are_two_symbols(form):
    agent = sigma.Agent(MODEL, 0)
    agent.run({"Word": form([1, True, None, " the", 0.0, np.False_, 1.0])})
    assert agent["Word"].axes[0].labels == ["the", "1", "true", "0", "false", "..."]


@pytest.mark.parametrize("symbols", ["{...}", '{"1", "0", true, false}'])
def test_a_matrix_of_booleans_names_the_symbols_that_its_rows_do(symbols):
    model = sigma.parse(f"TYPE slot = 0..1 TYPE value = {symbols} PREDICATE Bit(at:slot v:value%)")
    runner, stepper = sigma.Agent(model), sigma.Agent(model)
    runner.run({"Bit": np.array([[True, False]])})
    stepper.step(Bit=np.array([True, False]))
    assert runner["Bit"] == stepper["Bit"]


def test_tuples_in_the_shape_of_a_fact_are_not_taken_for_degrees():
    model = sigma.parse("TYPE cell = 0..2 TYPE slot = 0..1 PREDICATE In(cell:cell slot:slot)")
    agent = sigma.Agent(model)
    agent.run({"In": np.array([[[2, 0], [2, 1], [0, 0]]])})
    assert dict(agent["In"].items()) == {(2, 0): 1, (2, 1): 1, (0, 0): 1}


def test_a_part_of_a_keyword_is_found_among_keywords_that_start_alike():
    keys = sorted(["Bit", "Bit-2", "Bits", "Bit.1", "Bit.10", "Bit.10.x", "Bit.2", "Bit.2 b", "Bit.2.", "Word"])
    assert [key for key in keys if has_part_among(key, keys)] == ["Bit", "Bit.10", "Bit.2"]
