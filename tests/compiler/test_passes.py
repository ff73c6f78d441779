"""What each pass does to the printed IR of a small model, and that it leaves the results alone."""

import re

import numpy as np
import pytest

import sigma
from sigma.compiler.listing.stages import ir_lines
from sigma.compiler.program import Program
from sigma.compiler.shape import Shape
from sigma.graph.passes import Passes

SIGNALS = """
TYPE unit = 1..40  TYPE few = 1..5
PREDICATE In(i:unit) signal  PREDICATE Gain(i:unit) signal  PREDICATE Out(i:few) signal  PREDICATE Loss() signal
PREDICATE Link(i:unit j:few) closed  PREDICATE Task(t:few) closed  PREDICATE Held(i:few) closed signal
EVIDENCE Link(i:1 j:2) Link(i:7 j:2) Task(t:2) Task(t:4) = .5
"""
LAYER = "CONDITIONAL Layer Conditions: In(i:i) Actions: Out(i:j) Function(i,j): random(-1, 1)"
FACTS = """
TYPE node = 1..20
PREDICATE Edge(a:node b:node) closed  PREDICATE Near(a:node b:node)  PREDICATE Seen(a:node) closed
"""


def printed(text, routine="solve", **passes):
    """The lines of the routines whose names start so, without their indentation, nodes or registers' numbers."""
    settings = Passes.of({name.replace("_", "-"): setting for name, setting in passes.items()})
    whole = "\n".join(ir_lines(Program(sigma.parse(text), Shape(passes=settings, listing=True))))
    parts = [part for part in whole.split("\n\n") if part.startswith(routine)]
    return [re.sub(r"\br\d+", "r", line.partition("#")[0].strip()) for part in parts for line in part.splitlines()[1:]]


def count(lines, words):
    return sum(words in line for line in lines)


def test_an_action_that_shifts_back_is_vectorised():
    text = """TYPE n = 0..99  PREDICATE In(x:n y:n) signal  PREDICATE Out(x:n y:n) signal
        CONDITIONAL Move  Conditions: In(x:x y:y) = v  Actions: Out(x:x-2 y:y-1) = v/3"""
    assert count(printed(text, columnar=False), "map_along") == 1
    picture = np.random.default_rng(0).random((100, 100))
    moved = sigma.Agent(sigma.parse(text)).query(In=picture)["Out"].to_numpy()
    assert moved == pytest.approx(np.pad(picture[2:, 1:] / 3, ((0, 2), (0, 1))))


def test_a_layer_is_one_contraction():
    assert count(printed(SIGNALS + LAYER, vectorisation=False, columnar=False), "in each") == 2
    lines = printed(SIGNALS + LAYER)
    assert "contract out=Out a=Layer.cells b=In scale=1 axes=[(0..39 0 5 1), (0..4 1 1 0)]" in lines
    assert count(lines, "for ") == 0


def test_an_expression_is_a_map_for_each_operator():
    lines = printed(SIGNALS + "CONDITIONAL Miss Conditions: In(i:i)=x Gain(i:i)=y Actions: Loss() = tanh(x - y)")
    start = lines.index("r = map_along operator=- a=In b=Gain da=1 db=1 span=0..39")
    assert lines[start + 1 : start + 3] == [
        "r = map_along operator=tanh a=r b=0 da=1 db=0 span=0..39",
        "contract out=Loss a=r b=1 scale=1 axes=[(0..39 0 1 0)]",
    ]


NESTS = {
    "interchanged": ("Conditions: In(i:i) Task(t:j) Actions: Out(i:j) Function(i,j): random(0, 1)", ["scan"]),
    "three arrays": ("Conditions: In(i:i) Gain(i:i) Actions: Out(i:j) Function(i,j): random(0, 1)", []),
    "map first": ("Conditions: In(i:i)=x Actions: Out(i:j) = exp(x) Function(i,j): random(0, 1)", []),
    "map of two axes": ("Conditions: In(i:i)=x Held(i:j)=y Actions: Out(i:j) = max(x, y)", ["each"]),
    "closed": ("Conditions: In(i:i) Actions: Held(i:j) Function(i,j): random(0, 1)", []),
    "sparse": ("Conditions: Link(i:i j:j) In(i:i) Actions: Out(i:j)", ["scan"]),
    "tested": ("Conditions: In(i:i)=x Where: x > .5 Actions: Out(i:j) = x Function(j): random(0, 1)", ["each"]),
    "noisy": ("Conditions: In(i:i) Actions: Out(i:j) = normal() Function(i,j): 1<* *>", ["each"]),
    "numbered": ("Conditions: In(i:i-1)=x Actions: Loss() = x*i + uniform()", []),
    "shifted": ("Conditions: Held(i:j) Actions: Out(i:j+1)", []),
    "stencil": ("Conditions: In(i:i-2)=x Gain(i:i+3)=y In(i:i)=z Actions: Loss() = exp(x)*y + z", []),
    "clamped": ("Conditions: In(i:clamp(i+7))=x Gain(i:i-1)=y Actions: Loss() = x*y", []),
    "convolution": ("Conditions: In(i:i+j)=x Held(i:j)=w Gain(i:i)=y Actions: Loss() = w*x*y", ["each"]),
    "strided": ("Conditions: In(i:9*j+5) Actions: Out(i:j)", ["each"]),
    "greatest": ("Conditions: In(i:i+j)=x Gain(i:i)=y Actions: Out(i:j) = x - y Summary: max", ["each"]),
}


@pytest.mark.parametrize("rule, loops", NESTS.values(), ids=NESTS)
def test_only_the_loops_that_must_stay_do(rule, loops):
    text = f"{SIGNALS} CONDITIONAL Nest {rule}"
    lines = [line for routine in ("solve", "conclude") for line in printed(text, routine, fusion=False)]
    bare = [line for routine in ("solve", "conclude") for line in printed(SIGNALS, routine, fusion=False)]
    assert count(lines, " in scan") - count(bare, " in scan") == loops.count("scan")
    assert count(lines, " in each") - count(bare, " in each") == loops.count("each")

    draws = np.random.default_rng(0)
    percepts = {"In": draws.random(40), "Gain": draws.random(40), "Held": draws.random(5)}
    found = []
    for setting in (True, False):
        agent = sigma.Agent(sigma.parse(text), seed=0, passes={"vectorisation": setting})
        agent.step(**percepts)
        found.append([agent[name].to_numpy() for name in ("Out", "Held")])
    np.testing.assert_allclose(*found, rtol=1e-12)


def test_a_cell_without_slope_hides_an_infinite_one():
    text = """
        TYPE unit = 1..3
        PREDICATE Net(i:unit) signal  PREDICATE Root(i:unit) signal  PREDICATE Loss() signal
        CONDITIONAL Bias Actions: Net(i:j) Function(j): 0<1> 4<2..3> Learning: minimize Loss rate=1
        CONDITIONAL Squash Conditions: Net(i:j) = x Actions: Root(i:j) = sqrt(x)
        CONDITIONAL Pick Conditions: Root(i:2) Actions: Loss()
    """
    assert count(printed(text, "conclude"), "map_along operator=scaling") == 1
    agent = sigma.Agent(sigma.parse(text))
    agent.step()
    assert agent.function("Bias").to_numpy().tolist() == [0, 3.75, 4]


def test_feedback_reuses_what_the_forward_pass_worked_out():
    text = f"""{SIGNALS} {LAYER} Learning: minimize Loss rate=.1
        CONDITIONAL Squash Conditions: Out(i:j) = x Actions: Loss() = tanh(x)"""
    assert count(printed(text, "conclude", subexpressions=False), "operator=tanh") == 1
    assert count(printed(text, "conclude"), "operator=tanh") == 0
    weights = []
    for passes in ({}, {"subexpressions": False}, {"vectorisation": False}):
        agent = sigma.Agent(sigma.parse(text), seed=0, passes=passes)
        agent.run({"In": np.random.default_rng(0).normal(size=(5, 40))})
        weights.append(agent.function("Layer").to_numpy())
    np.testing.assert_allclose(weights[:2], weights[1:], rtol=1e-9)


def test_fusion_makes_one_instruction_of_a_loop_a_test_and_a_store():
    text = """
        TYPE cell = 1..9  PREDICATE At(x:cell%) closed  PREDICATE Guess(x:cell%)
        CONDITIONAL Halve Conditions: At(x:x) Actions: Guess(x:.5*x)
    """
    plain, fused = printed(text, fusion=False), printed(text)
    assert [count(plain, words) for words in ("in each ", "= weigh", "write buffer")] == [2, 2, 1]
    assert [count(fused, words) for words in ("in each_weighed ", "= weigh", "write_along buffer")] == [1, 0, 1]


GRID = """
    TYPE cell = 0..11  PREDICATE At(x:cell% y:cell%) closed  PREDICATE Guess(x:cell% y:cell%)
    PREDICATE Kept(x:cell% y:cell%) closed
    CONDITIONAL Move Conditions: At(x:x y:y) Actions: Guess(x:{0} y:{1}) = .8  Kept(x:{0} y:{1})
    CONDITIONAL Slip Conditions: At(x:x y:y) Actions: Guess(x:x y:y) = .2
"""


def test_a_joint_distribution_is_shifted_a_line_at_a_time():
    text = GRID.format("x-1", "y+2")
    assert count(printed(text), "in each_line ") == count(printed(text), "write_shifted buffer") > 1
    assert count(printed(text, strip_mining=False), "in each_line ") == 0


@pytest.mark.parametrize("terms", [("x+1", "y"), ("x", "y-3"), ("x-2", "y+2"), ("y", "x"), ("x", "y+20"), ("0", "y-x")])
@pytest.mark.parametrize("density", [0.01, 0.2, 1])
def test_shifting_by_lines_gives_the_same_bits(terms, density):
    draw, results = np.random.default_rng(0), []
    start = draw.random((12, 12)) * (draw.random((12, 12)) < density)
    for passes in ({}, {"fusion": False}, {"strip-mining": False}):
        agent = sigma.Agent(sigma.parse(GRID.format(*terms)), seed=0, passes=passes)
        agent.step(At={place: value for place, value in np.ndenumerate(start) if value})
        results.append([agent[name].to_numpy().tolist() for name in ("Guess", "Kept")])
    assert results[0] == results[1] == results[2]


def test_conditionals_that_start_alike_share_their_join():
    text = f"""{FACTS}
        CONDITIONAL There Conditions: Edge(a:x b:y) Actions: Near(a:x b:y)
        CONDITIONAL Back Conditions: Edge(a:u b:v) Actions: Near(a:v b:u)
    """
    assert count(printed(text, join_sharing=False), "scan relation=Edge") == 2
    assert count(printed(text), "scan relation=Edge") == 1


def test_a_variable_is_aggregated_away_before_the_rest_of_the_join():
    text = f"{FACTS} CONDITIONAL Three Conditions: Edge(a:w b:x) Edge(a:x b:y) Edge(a:y b:z) Actions: Near(a:w b:z)"
    assert count(printed(text, aggregation=False, memoisation=False), "put relation=r ") == 0
    lines = printed(text, aggregation=True, memoisation=False)
    order = [word for line in lines for word in re.findall(r"scan relation=(?:Edge|r) |put relation=r ", line)]
    assert order == [*["scan relation=Edge "] * 2, "put relation=r ", "scan relation=r ", "scan relation=Edge "]


def test_a_materialised_fact_is_updated_from_what_changed():
    text = f"{FACTS} CONDITIONAL Two Conditions: Edge(a:x b:y) Edge(a:y b:z) Actions: Near(a:x b:z)"
    assert count(printed(text, materialisation=False), "Edge.changes") == 0
    assert count(printed(text, materialisation=True), "scan relation=Edge.changes") >= 2  # one for each condition


def test_an_expectation_is_worked_out_only_for_the_cell_that_is_read():
    text = """
        TYPE cell = 1..9  TYPE amount = 0..3
        PREDICATE Pay(x:cell v:amount%)  PREDICATE Worth(x:cell) signal  PREDICATE Here() signal
        CONDITIONAL Prior Condacts: Pay(x:x v:v) Function(x,_v_): uniform
        CONDITIONAL Mean Conditions: Pay(x:x v:v) Actions: Worth(x:x) = v
        CONDITIONAL Read Conditions: Worth(x:3) Actions: Here()
    """
    solving = [[line for line in printed(text, demand=on) if "ensure distribution=Pay" in line] for on in (False, True)]
    assert solving == [["networks.ensure distribution=Pay row=r"], ["networks.ensure distribution=Pay row=2"]]


def test_dispatch_looks_up_what_is_stored_instead_of_trying_each_rule():
    rules = [f"CONDITIONAL R{n} Conditions: Seen(a:{n}) Actions: Near(a:{n} b:1)" for n in range(1, 9)]
    text = FACTS + "\n".join(rules)
    assert count(printed(text, dispatch=False), "look_up relation=Seen") == 8
    assert count(printed(text, dispatch=True), "relation=Seen") == 0
    tasks = printed(text, "task", dispatch=True)
    assert count(tasks, "if agenda.activate index=index(Seen) key=r") == 1
    assert count(tasks, "look_up relation=Seen") == 8


PAIRS = "TYPE n = -3..76  PREDICATE Pair(i:n j:n)  CONDITIONAL Pairs  Actions: Pair(i:i j:j)  Where: "


@pytest.mark.parametrize("test", ["j = i + 1", "i + 1 = j", "j - i = 1", "3 - j = i", "j = 2*i", "i = j*j"])
def test_an_equation_takes_the_place_of_a_loop(test):
    assert count(printed(PAIRS + test, columnar=False), "in each") == 1


def test_inequalities_narrow_a_loop():
    assert count(printed(PAIRS + "j > i, j <= i + 3"), "split") == 2
    assert count(printed(PAIRS + "j > i, j <= i + 3", ranges=False), "split") == 0


@pytest.mark.parametrize(
    "tests",
    [
        "j - i == 1",
        "3 - j == i",
        "j > i, j <= i + 3",
        "i - j < 2.5, 1 - (j - i) <= 4, j - 5 < i",
        "i + j > 200",
        "i - j >= 79",
    ],
)
def test_solving_a_test_for_its_variable_keeps_its_matches(tests):
    i, j = np.mgrid[-3:77, -3:77]
    expected = np.all(eval(f"[{tests}]", {"i": i, "j": j}), axis=0)
    agent = sigma.Agent(sigma.parse(PAIRS + tests.replace("==", "=")))
    assert np.array_equal(agent.query()["Pair"].to_numpy(), expected)


LOG = "TYPE n = 0..9999  PREDICATE Log(t:n v:n) closed  PREDICATE Asks(v:n)  PREDICATE At(t:n)  PREDICATE Sum() signal "


def test_a_large_join_has_a_form_that_takes_many_tuples_at_a_time():
    text = LOG + "CONDITIONAL Add Conditions: Asks(v:v) Log(t:t v:v) Where: t > 5 Actions: Sum() = log(t)"
    assert count(printed(text, "", columnar=False), "scans.") == 0
    lines = printed(text, "", memoisation=False)
    columnar = lines[lines.index("if scans.are_many relation=Asks index=-1 key=0 least=6 inner=Log") :]
    names = [word for line in columnar for word in line.split() if re.fullmatch(r"(scans|lanes)\.\w+", word)]
    assert names[1] == "scans.scan"
    assert names.index("scans.join") < names.index("lanes.compare") < names.index("lanes.merge")
    assert count(lines, "calculate operator=log") == 1
    assert count(lines, "map_along operator=log") == 2  # for many cues, and for one cue that finds many
    assert count(printed(text.replace("9999", "9"), ""), "scans.") == 0


def test_a_fact_is_not_kept_if_finding_its_changes_would_cost_as_much_as_making_it():
    assert count(printed(LOG + "CONDITIONAL Copy Conditions: Asks(v:v) Actions: At(t:v)", ""), ".changes") == 0
    assert count(printed(LOG + "CONDITIONAL Seek Conditions: Asks(v:v) Log(t:t v:v) Actions: At(t:t)"), ".changes")


@pytest.mark.parametrize(
    ("option", "rules"),
    [
        ("declarative(noise=.5 mismatch=2)", "P-Match P-Earlier-Uses P-Base-Level P-Mismatch-a P-Peak P-Tied"),
        ("episodic(nearest)", "P-Recent P-Cued P-Differs P-Shared Episode-Recent-Fit Episode-Rank"),
    ],
)
def test_the_joins_that_go_through_all_of_a_memory_are_columnar(option, rules):
    model = sigma.parse(f"TYPE n = 0..999  PREDICATE P(a:n b:n) closed {option}")
    lines = ir_lines(Program(model, Shape(listing=True)))
    writing = {line.split()[-1] for line in lines if re.match(r" *(\w+\.put|lanes\.keep_greatest) ", line)}
    assert writing >= set(rules.split())


def test_a_long_range_is_taken_many_values_at_a_time_and_needs_no_other_form():
    text = "TYPE n = 0..99  PREDICATE Seen(v:n)  PREDICATE New(v:n) "
    text += "CONDITIONAL Lack Conditions: -Seen(v:v) Where: mod(v, 3) = 1 Actions: New(v:v)"
    lines = printed(text)
    assert (count(lines, "scans.each"), count(lines, "tuples.look_up"), count(lines, " in each ")) == (1, 1, 0)
    assert count(printed(text.replace("99", "9")), "scans.") == 0


def test_a_proposal_waits_while_its_operator_goes_stale():
    text = """TYPE n = 0..2000  TYPE operator = {up, rest, never}
        PREDICATE Count(value:n) closed  EVIDENCE Count(value:0)
        CONDITIONAL Up    Conditions: Count(value:n) Where: n < 3 Actions: Selected(operator:up)
        CONDITIONAL Once  Conditions: Count(value:n) Where: n > 90 Actions: Selected(operator:never)
        CONDITIONAL Rest  Conditions: Count(value:n) Where: n > 2 Actions: Selected(operator:rest) = n
        CONDITIONAL Apply Conditions: Selected(operator:up) Count(value:n) Actions: -Count(value:n) Count(value:n+1)"""
    assert count(printed(text, "conclude"), "will_change") == 3
    assert count(printed(text, "conclude", stale_proposals=False), "will_change") == 0
    for on in (True, False):
        agent = sigma.Agent(sigma.parse(text), passes={"stale-proposals": on})
        assert [agent.step(), agent.never_matched] == ["up", ["Once", "Rest", "Apply"]]
        assert [agent.step("Count(value:99)"), agent.never_matched] == [None, []]  # two match only in a stale cycle
        agent.reset()
        assert [agent.step() for _ in range(8)] == ["up", None] * 3 + ["rest"] * 2


STAR = """TYPE class = 1..3  TYPE name = 1..6  TYPE code = 1..4
    PREDICATE Class(value:class%)  PREDICATE Feature(name:name value:code%)
    CONDITIONAL Prior  Condacts: Class(value:k)  Function(_k_): uniform
    CONDITIONAL Given  Condacts: Class(value:k) Feature(name:f value:c)  Function(f,k,_c_): random(.1, 1)"""


@pytest.mark.parametrize("weight", [1, 1e-200])
def test_a_run_of_rows_may_mix_values_with_weights_and_gaps(weight):
    agents = [sigma.Agent(sigma.parse(STAR), 0, passes={"runs": on}) for on in (True, False)]
    assert len(agents[0]._core.program.code) > len(agents[1]._core.program.code)
    features = {1: 2, 2: {3: weight}, 3: {1: 0.3, 4: 0.5}, 5: {4: weight}, 6: 1}
    for agent in agents:
        agent.step(Class=2, Feature=features)
    first, second = (agent.query(Feature=features) for agent in agents)
    assert first.log_evidence == second.log_evidence
    assert first["Class"] == second["Class"] and first["Feature"] == second["Feature"]


def test_a_sensors_table_is_read_by_its_child():
    table = np.random.default_rng(0).dirichlet(np.ones(3), (2, 9))
    text = f"""TYPE sensor = 0..1  TYPE place = 0..8  TYPE colour = 0..2
        PREDICATE At(x:place%) closed  PREDICATE Seen(by:sensor value:colour%)  EVIDENCE At(x:*)
        CONDITIONAL Sense  Condacts: At*Next(x:x) Seen(by:s value:c)  Function(s,x,_c_): {table.tolist()}
        Learning: off"""
    model, expected = sigma.parse(text), table[0, :, 2] * table[1, :, 1]
    copying, plain = sigma.Agent(model), sigma.Agent(model, passes={"transposition": False})
    assert copying._core.program.size >= plain._core.program.size + table.size
    for agent in (copying, plain):
        agent.step(Seen={0: 2, 1: 1})
        assert agent["At"].to_numpy() == pytest.approx(expected / expected.sum())
        assert agent.function("Sense").to_numpy() == pytest.approx(table)
