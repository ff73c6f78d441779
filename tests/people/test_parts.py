import re

import numpy as np
import pytest

import sigma
from sigma.language.parsing.files import bundled_folder

REFLECTS = re.compile(r"^PREDICATE Selected.*(lookahead|impasses|chunking)", re.MULTILINE)
TEXTS = {path.stem: path.read_text("utf-8") for path in sorted(bundled_folder().glob("*.sigma"))}
PARTS = [name for name, text in TEXTS.items() if text.startswith("# Part")]
CHOOSER = """
TYPE operator = {up, down}
PREDICATE Level() closed
CONDITIONAL Propose-Up    Conditions: -Level()  Actions: Selected(operator:up)
CONDITIONAL Propose-Down  Conditions: Level()   Actions: Selected(operator:down)
PREDICATE Frozen()
CONDITIONAL Up    Conditions: Selected(operator:up) -Frozen()    Actions: Level()
CONDITIONAL Down  Conditions: Selected(operator:down) -Frozen()  Actions: -Level()
"""
MEMORIES = """
TYPE t = 0..3
PREDICATE M(x:t) closed episodic  PREDICATE N(x:t) closed episodic  PREDICATE D(x:t y:t) closed declarative
PREDICATE Go()  PREDICATE Then(when:episode y:t)  PREDICATE Known(y:t)
CONDITIONAL Ask   Conditions: Go()  Actions: CueM(x:1) CueD_x(x:1)
CONDITIONAL Say   Conditions: RecalledEpisode(episode:e) RecalledN(x:y)  Actions: Then(when:e y:y)
CONDITIONAL Know  Conditions: RecalledD(y:y)  Actions: Known(y:y)
"""


@pytest.fixture
def model_of(tmp_path):
    def load(main, **parts):
        for name, text in {"main": main, **parts}.items():
            (tmp_path / f"{name}.sigma").write_text(text)
        return sigma.load(tmp_path / "main.sigma")

    return load


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if not REFLECTS.search(text)])
def test_every_bundled_model_can_be_copied_twice(name):
    alone, twice = (
        sigma.load(bundled_folder() / f"{name}.sigma"),
        sigma.parse(f'IMPORT "{name}" as a IMPORT "{name}" as b'),
    )
    own = {each for each in alone.conditionals if "*" not in each and not each.startswith("Clock")}
    assert {f"{part}.{each}" for part in "ab" for each in own} <= twice.conditionals.keys()


def test_all_bundled_parts_run_together_and_resized():
    imports = [f'IMPORT "{name}" as {name}' for name in PARTS]
    imports += [
        'IMPORT "rl_agent" as wide with cell = 0..20, discount = .5',
        'IMPORT "corridor" as long with cell = wide.cell',
    ]
    agent = sigma.Agent(sigma.parse("\n".join(imports)), seed=0)
    agent.run(cycles=20)
    assert agent["long.Position"].to_numpy().shape == (21,)
    assert agent["corridor.Position"].to_numpy().shape == (8,)


def test_each_operator_goes_stale_by_itself(model_of):
    pair = sigma.Agent(model_of('IMPORT "chooser" as a IMPORT "chooser" as b', chooser=CHOOSER), seed=0)
    singles = {part: sigma.Agent(sigma.parse(CHOOSER), seed=0) for part in "ab"}
    for frozen in np.random.default_rng(0).random((40, 2)) < 0.4:
        pair.step({f"{part}.Frozen": bool(flag) for part, flag in zip("ab", frozen, strict=True)})
        for (part, single), flag in zip(singles.items(), frozen, strict=True):
            single.step(Frozen=bool(flag))
            for name in ("Selected", "Level"):
                assert np.array_equal(pair[f"{part}.{name}"].to_numpy(), single[name].to_numpy())


def test_dotted_names_reach_why_columns_graphs_and_checkpoints(model_of, tmp_path):
    agent = sigma.Agent(model_of('IMPORT "chooser" as a', chooser=CHOOSER), seed=0)
    (tmp_path / "rows.csv").write_text("a.Frozen\n0\n0\n")
    agent.run(tmp_path / "rows.csv")
    assert "a.Up" in str(agent.why("a.Level()"))
    agent.save(tmp_path / "saved")
    (tmp_path / "chooser.sigma").unlink()
    assert float(sigma.Agent.load(tmp_path / "saved")["a.Level"]) == 1


def test_the_importers_names_do_not_capture_a_parts_variables(model_of):
    part = "TYPE t = 0..3 PREDICATE A(v:t) PREDICATE B(v:t) CONDITIONAL C Conditions: A(v:x) Actions: B(v:x)"
    agent = sigma.Agent(model_of('PARAMETER x = 1 IMPORT "part" as p', part=part))
    assert agent.query({"p.A": 2})["p.B"].best() == 2


@pytest.mark.parametrize(
    "text",
    [
        'IMPORT "appraisal" as a with goal = {g, h}',
        'TYPE a.goal = {g, h} IMPORT "appraisal" as a',
        'IMPORT "appraisal" with goal = {g, h}',
        'TYPE goal = {g, h} IMPORT "appraisal"',
        'PARAMETER total = 3 PARAMETER g = 1 IMPORT "appraisal" TYPE goal = {"g", h}',
        'IMPORT "plain" as a with goal = {g, h}',
        'IMPORT "plain" TYPE goal = {g, h}',
        'IMPORT "appraisal" IMPORT "aims" with goal = {g, h}',
    ],
)
def test_the_importers_symbols_do_not_capture_a_parts_variables(text, model_of):
    model, part = model_of(text, plain='IMPORT "appraisal"', aims="TYPE goal = {x}"), "a." * (" as " in text)
    for each in (model, sigma.parse(model.origin.text({}))):
        beliefs = sigma.Agent(each).query({f"{part}Goal": [1, 1], f"{part}Met": "h"})
        assert float(beliefs[f"{part}Progress"]) == 0.5


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if text.startswith("# Part:")] + ["slam"])
@pytest.mark.parametrize("way", ["as a", ""])
def test_a_bundled_part_means_the_same_among_parameters_named_as_its_variables(name, way):
    alone = sigma.parse(f'IMPORT "{name}" {way}')
    words = {word for each in alone.conditionals.values() for word in each.variables if word.isidentifier()}
    words |= {pattern.named for each in alone.conditionals.values() for pattern in each.conditions if pattern.named}
    crowded = sigma.parse(f'IMPORT "{name}" {way}' + "".join(f" PARAMETER {word} = 1" for word in words))
    for key, conditional in alone.conditionals.items():
        assert {word.rstrip("_") for word in crowded.conditionals[key].variables} == conditional.variables.keys()


@pytest.mark.parametrize("way", ["as p", ""])
def test_a_parts_symbols_stay_symbols(way, model_of):
    part = """TYPE side = {left, right} default PREDICATE Go(to:side) PREDICATE Lefts() signal PREDICATE Rights() signal
        CONDITIONAL Left Conditions: Go(to:left) Actions: Lefts()
        CONDITIONAL Right Conditions: Go(to:s) Where: s = right Actions: Rights()"""
    p = "p." * bool(way)
    agent = sigma.Agent(model_of(f'PARAMETER right = 0 IMPORT "part" {way}', part=part))
    assert float(agent.query({f"{p}Go": "right"})[f"{p}Rights"]) == 1
    with pytest.raises(sigma.ModelError, match="left is not a symbol"):
        model_of(f'TYPE {p}side = {{up, right}} IMPORT "part" {way}')


def test_a_plain_import_can_use_the_importers_names(model_of):
    rules = """TYPE cell = 0..7 TYPE move = {go} default
        PREDICATE At(x:cell) PREDICATE Did(move:move) PREDICATE Was(x:cell)
        CONDITIONAL Win Conditions: At(x:goal) Actions: Did(move:stay)
        CONDITIONAL Note Conditions: At(x:goal) Actions: Was(x:goal)"""
    agent = sigma.Agent(model_of('PARAMETER goal = 3 TYPE move = {go, stay} IMPORT "rules"', rules=rules))
    assert [agent.query(At=x)["Was"].to_numpy().sum() for x in (2, 3)] == [0, 1]
    assert agent.query(At=3)["Did"].items() == [("stay", 1)]
    unclear = "TYPE t = 0..3 PREDICATE A(v:t) PREDICATE B(v:t) CONDITIONAL C Conditions: A(v:x) Actions: B(v:x)"
    with pytest.raises(sigma.ModelError, match="x is a variable in this file by itself"):
        model_of('PARAMETER x = 1 IMPORT "rules"', rules=unclear)


@pytest.mark.parametrize("way", ["as p", ""])
def test_a_variable_stays_one_beside_the_importers_predicates(way, model_of):
    part = """TYPE t = {a} default PREDICATE A(v:t)
        CONDITIONAL Count Conditions: A(v:x) Actions: N()
        CONDITIONAL Echo Conditions: Heard(v:x) Actions: Said(v:x)"""
    p, main = "p." * bool(way), "TYPE w = {x, y} PREDICATE Heard(v:w) PREDICATE Said(v:w) PREDICATE N() signal"
    agent = sigma.Agent(model_of(f'{main} TYPE {p}t = {{x, y}} IMPORT "part" {way}', part=part))
    beliefs = agent.query({f"{p}A": [1, 1], "Heard": [1, 1]})
    assert (float(beliefs["N"]), beliefs["Said"].items()) == (2, [("x", 1)])


def test_memories_that_are_bound_keep_their_cues_and_episodes(model_of):
    main = """TYPE t = 0..3 PREDICATE K(x:t) closed episodic PREDICATE L(x:t) closed episodic
        PREDICATE F(x:t y:t) closed declarative IMPORT "memories" as p with t = t, M = K, N = L, D = F"""
    agent = sigma.Agent(model_of(main, memories=MEMORIES))
    agent.step(K=1, L=2, F=[(1, 3), (2, 0)])
    beliefs = agent.query({"p.Go": True})
    assert (beliefs["p.Then"].items(), beliefs["p.Known"].items()) == ([((1, 2), 1)], [(3, 1)])


@pytest.mark.parametrize(
    ("bindings", "message"),
    [
        ("M = K", "K cannot stand for M, which is stored in the same episodes as N"),
        ("M = Plain, N = K", "Plain cannot stand for M, which is episodic"),
        ("D = F", "F cannot stand for D, which is declarative"),
        ("CueM = Plain", "CueM comes with M"),
        ("RecalledEpisode = Plain", "comes with episodic memory"),
    ],
)
def test_a_binding_that_would_break_a_memory_is_refused(bindings, message, model_of):
    main = "TYPE t = 0..3 PREDICATE K(x:t) closed episodic PREDICATE Plain(x:t) closed PREDICATE F(x:t y:t) closed"
    with pytest.raises(sigma.ModelError, match=message):
        model_of(f'{main} IMPORT "memories" as p with t = t, {bindings}', memories=MEMORIES)


WEATHER = """
TYPE sky = {sun, rain}  PREDICATE Sky(v:sky%)  PREDICATE Pay() signal
CONDITIONAL Prior  Condacts: Sky(v:k)  Function(_k_): [.9 .1]
CONDITIONAL Wage   Conditions: Time() = t  Actions: Pay() = t - 5
"""


@pytest.mark.parametrize(
    ("main", "message"),
    [
        ('PREDICATE K() IMPORT "weather" as p with Pay = K', "writes as a signal"),
        ('TYPE mine = {rain, sun} IMPORT "weather" as p with sky = mine', "in the order {sun, rain}"),
        ('IMPORT "weather" as p with sky = {rain, sun}', "in the order {sun, rain}"),
        ('TYPE t = {day, night} PREDICATE Time(v:t!) closed IMPORT "weather" as p', "uses Time as the clock's"),
        ('TYPE operator = {a, b} IMPORT "actor_critic" as p with operator = operator, Selected = Selected', "select="),
    ],
)
def test_a_binding_that_would_change_what_a_part_means_is_refused(main, message, model_of):
    with pytest.raises(sigma.ModelError, match=message):
        model_of(main, weather=WEATHER)


@pytest.mark.parametrize("evidence", ["N(v:0) Lit(v:1) Sum() = 1", "Lit(v:1) Sum() = 1 EVIDENCE N(v:0)"])
def test_the_importer_starts_a_single_value_and_adds_to_facts(evidence, model_of):
    part = "TYPE n = 0..9 PREDICATE N(v:n!) closed PREDICATE Lit(v:n) closed PREDICATE Sum() closed signal"
    main = 'EVIDENCE p.N(v:5) p.Lit(v:2) p.Sum() = 7 IMPORT "part" as p'
    model = model_of(main, part=f"{part} EVIDENCE {evidence}")
    for agent in sigma.Agent(model), sigma.Agent(sigma.parse(str(model))):
        assert (agent["p.N"].items(), agent["p.Lit"].items(), float(agent["p.Sum"])) == ([(5, 1)], [(1, 1), (2, 1)], 7)


@pytest.mark.parametrize(
    ("main", "file", "line", "word"),
    [
        ('IMPORT "team" as t', "part", 2, "Nowhere"),
        ('TYPE t = {x} IMPORT "part"', "part", 2, "Nowhere"),
        ('\nIMPORT "corridor" as c with moves = 3, cell = 7..2', "main", 2, "7..2"),
    ],
)
def test_errors_show_what_was_written(main, file, line, word, model_of, tmp_path):
    part = "TYPE t = {a} default PREDICATE A(v:t)\nCONDITIONAL C Conditions: A(v:x) A(v:x) Actions: Nowhere(v:x)"
    with pytest.raises(sigma.ModelError) as caught:
        model_of(main, part=part, team='IMPORT "part" as inner')
    (error,), written = caught.value.diagnostics, (tmp_path / f"{file}.sigma").read_text().split("\n")[line - 1]
    assert (error.place.line, error.place.column) == (line, written.index(word) + 1)
    assert error.excerpt == f"{written}\n{' ' * written.index(word)}^"


def test_parts_nest_and_keep_their_own_episodes(model_of):
    diary = "TYPE room = {hall, yard} PREDICATE Room(value:room!) closed episodic"
    model = model_of('IMPORT "team" as t', team='IMPORT "diary" as a IMPORT "diary" as b', diary=diary)
    agent = sigma.Agent(model)
    agent.step({"t.a.Room": "hall", "t.b.Room": "yard"})
    agent.step({"t.a.Room": "yard"})
    assert (float(agent["t.a.Episodes"]), float(agent["t.b.Episodes"])) == (2, 1)


def test_a_reflecting_part_can_have_the_importers_operator():
    text = TEXTS["water_jug"]
    declared = re.search(r"PREDICATE Selected.*", text)[0].replace(":act", ":jugs.act").replace(":jug!", ":jugs.jug!")
    agent = sigma.Agent(sigma.parse(f'IMPORT "water_jug" as jugs with Selected = Selected\n{declared}'), seed=0)
    agent.run(cycles=1000)
    assert float(agent["Halt"]) == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('IMPORT "rl_agnet" as a', "did you mean rl_agent"),
        ('IMPORT "rl_agent" as a with discont = 1', "did you mean discount"),
        ('IMPORT "rl_agent" as a with cell = square', "unknown type square"),
        ('IMPORT "rl_agent" as a with discount = 0..3', "discount is a parameter, so give it a number"),
        ('IMPORT "rl_agent" as a with cell = 3', "cell is a type, so give it a range"),
        ('IMPORT "actor_critic" as a with sense = 0..3', "give senses a value"),
        ('IMPORT "munro_world" as a with sensor = 1..3', "give inputs a value"),
        ('IMPORT "rl_agent" as a with Done = 3', "Done is a predicate"),
        ('IMPORT "rl_agent" as a with Done = a.Observation', "cannot stand for Done"),
        ('IMPORT "rl_agent" as a IMPORT "corridor" as a', "two parts are called a"),
        ('IMPORT "rl_agent" as a CONDITIONAL C Actions: a.Dome()', "did you mean a.Done"),
        ('IMPORT "water_jug" as a', "a part cannot reflect"),
    ],
)
def test_mistakes_are_named(text, message):
    with pytest.raises(sigma.ModelError, match=message):
        sigma.parse(text)
