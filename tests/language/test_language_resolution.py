"""What the engine is handed: terms, variables, twins, learning, strata and percepts."""

import subprocess
import sys

import pytest

from sigma.language import ModelError, load, parse, parse_percepts, parse_reading, parse_standalone
from sigma.language.model import Affine, Call, Learning, Name, Number, Pattern, Stratum, Use, Variable
from sigma.piecewise.domains import EVERYTHING, Integers, Region

PRELUDE = """
PARAMETER top = 7  PARAMETER gain = 2  TYPE hue = {red, green}  TYPE cell = 0..top  TYPE length = [0, 10)
TYPE word = {the, ...}  PREDICATE Word(value:word%)  PREDICATE Known(value:word) closed
PREDICATE Colour(value:hue%)  PREDICATE At(x:cell)  PREDICATE Put(x:cell) closed  PREDICATE Size(x:length%)
PREDICATE Roll(x:cell%)  PREDICATE Sum(x:cell%)  PREDICATE Held(x:cell!) closed  PREDICATE Out() signal
"""


def conditional(text):
    return parse(f"{PRELUDE} CONDITIONAL C {text}").conditionals["C"]


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("x", Variable("x")),
        ("2*x - x", Variable("x")),
        ("gain*(x+1)/4", Affine((("x", 0.5),), 0.5)),
        ("x -1", Affine((("x", 1.0),), -1.0)),
        ("clamp(x)", Affine((("x", 1.0),), 0.0, True)),
        ("top - 1", Region((6,))),
        ("clamp(top + 5)", Region((7,))),
        ("1..top-1", Region(spans=((1, 6),))),
        ("[2, 5)", Region(spans=((2, 4),))),
        ("{0, 0, 2..4, 3, 4..5, top}", Region((0, 7), ((2, 5),))),
        ("*", EVERYTHING),
    ],
)
def test_terms(text, term):
    assert conditional(f"Conditions: At(x:x) Where: x > 0 Actions: Put(x:{text})").actions[0].terms == (term,)


def test_labels_have_the_type_of_their_domain():
    roll, size = parse_percepts("Roll(x:3.0) Size(x:3)", parse(PRELUDE))
    assert [type(percept.terms[0].labels[0]) for percept in (roll, size)] == [int, float]


def test_expressions_keep_parameters_and_fold_constants():
    found = conditional("Conditions: Colour(value:c) Where: green != c Actions: Out() = -gain^2 + min(2^3^2, c, 1)")
    c, gain = Name("c", "variable"), Name("gain", "parameter")
    assert found.where == (Call("!=", (Number(1), c)),)
    least = Call("min", (Call("min", (Number(512), c)), Number(1)))
    assert found.actions[0].expression == Call("+", (Call("neg", (Call("^", (gain, Number(2))),)), least))


def test_a_minus_negates_only_a_predicate():
    first, second = conditional("Actions: Out() = 1 -abs(gain) -normal() -Put()").actions
    assert (first.expression.operator, first.negated, second.negated) == ("-", False, True)


def test_a_variable_only_in_an_affine_takes_after_its_argument():
    found = conditional("Conditions: At(x:k) Condacts: Roll(x:x) Sum(x:x+k+noise) Function(noise): 1<0..1>")
    assert found.unique == {"x", "noise"}
    assert found.variables["noise"] == Integers("cell", 0, 7)


def test_condacts_and_actions_go_to_the_twin():
    model = parse(PRELUDE + "CONDITIONAL A Conditions: Held(x:x) Actions: Held(x:x) CONDITIONAL B Condacts: Held()")
    twin, moving = model.predicates["Held*Next"], model.conditionals["A"]
    assert (twin.closed, twin.select, twin.twin_of) == (False, None, "Held")
    assert (moving.conditions[0].predicate, moving.actions[0].predicate, moving.backup) == ("Held", "Held*Next", False)


def test_a_growing_type_takes_in_the_symbols_of_the_model_but_not_of_its_tests():
    model = parse(
        PRELUDE
        + """EVIDENCE Known(value:"zoo")  TEST T Perceive: Word(value:"never")
        CONDITIONAL C Condacts: Word(value:w) Where: w != "dog" Function(w): 1<*> 2<"an">"""
    )
    assert model.types["word"].symbols == ("the", "an", "dog", "zoo")
    assert model.functions["C"].table.values.tolist() == [1, 2, 1, 1, 1]
    assert model.conditionals["C"].where[0].operands[1] == Number(2)
    assert model.tests[0].clauses[0].percepts[0].terms == (Region(("never",)),)


def test_learning_options_are_shared_among_uses():
    model = parse(
        PRELUDE
        + """CONDITIONAL A Condacts: Roll(x:x) Function(_x_): uniform Learning: off
        CONDITIONAL B Condacts: Sum(x:y) Function(_y_): same as A Learning: rule=gradient
        CONDITIONAL C Conditions: At(x:x) Actions: Out() Function(_x_): same as B
        CONDITIONAL D Actions: Out() Function(): random Learning: minimize Out
        CONDITIONAL E Actions: Put(x:x) Function(_x_): uniform"""
    )
    uses = [model.conditionals[name].use for name in "ABC"]
    assert uses == [Use("A", ("x",), False), Use("A", ("y",), True), Use("A", ("x",), False)]
    learning = {name: function.learning for name, function in model.functions.items()}
    assert learning == {"A": Learning("gradient", 0.05), "D": Learning("minimize", 0.01, objective="Out"), "E": None}
    assert model.functions["D"].random == (0, 1)


def test_strata_follow_what_they_read_and_otherwise_their_names():
    model = parse(
        """PREDICATE A() PREDICATE B(v:boolean%) PREDICATE D(v:boolean%) PREDICATE Y() PREDICATE Z()
        CONDITIONAL P Conditions: Y() Actions: Z()  CONDITIONAL Q Conditions: Z() Actions: Y()
        CONDITIONAL R Conditions: -Z() Condacts: D(v:v) B(v:v) Actions: A()"""
    )
    assert model.strata == (Stratum(("Cycle",)), Stratum(("Y", "Z"), True), Stratum(("B", "D")), Stratum(("A",)))


def test_parameters_are_shaping_live_or_neither():
    model = parse(
        """PARAMETER size = 2*half  PARAMETER half = 2  PARAMETER step = 1  PARAMETER noise = .1
        TYPE cell = 0..size  PREDICATE At(x:cell) closed
        CONDITIONAL C Conditions: At(x:x) Where: x < size Actions: At(x:x+step) = noise"""
    )
    assert (model.shaping, model.live) == ({"size", "half"}, {"noise"})
    changed = model.with_parameters(half=5).with_parameters(noise=-1e-7)
    assert parse(str(changed)).parameters == changed.parameters == {"size": 10, "half": 5, "step": 1, "noise": -1e-7}
    assert model.types["cell"].high == 4


def test_a_file_imported_by_two_others_comes_once(tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/base.sigma").write_text("PARAMETER n = 1 TYPE t = 0..n TEST Left-Behind # the end")
    (tmp_path / "parts/more.sigma").write_text('IMPORT "base.sigma" PREDICATE P(x:t)')
    (tmp_path / "main.sigma").write_text('IMPORT "parts/more.sigma"IMPORT "parts/../parts/base.sigma"PREDICATE Q(x:t)')
    model = parse_standalone(str(load(tmp_path / "main.sigma", n=4)), "copy")
    assert (model.types["t"].high, list(model.predicates)[:2], model.tests) == (4, ["P", "Q"], ())
    with pytest.raises(ModelError, match="must stand alone"):
        parse_standalone((tmp_path / "main.sigma").read_text(), "copy")


def test_percepts_and_readings():
    model = parse(PRELUDE + "PREDICATE B(v:boolean) CONDITIONAL F Condacts: Roll(x:x) Function(_x_): uniform")
    assert parse_percepts("-At(x:top) = .5, Word(value:cat) B(v:TRUE) Out() = -3", model) == (
        Pattern("At", (Region((7,)),), True, expression=Number(0.5)),
        Pattern("Word", (Region(("cat",)),), expression=Number(1)),
        Pattern("B", (Region(("true",)),), expression=Number(1)),
        Pattern("Out", (), expression=Number(-3)),
    )
    assert parse_percepts("", model) == ()
    assert parse_reading("mean Size()", model) == ("mean", Pattern("Size", (EVERYTHING,)))
    assert parse_reading("Function F<2>", model) == ("function", Pattern("F", (Region((2,)),)))
    with pytest.raises(ModelError, match=r"(?s)in Colour, rde .*did you mean red.*in At, 9 is outside"):
        parse_percepts("Colour(value:rde) At(x:9)", model)


def test_checking_imports_nothing_slow():
    code = "import sys, sigma.language as s; s.parse('PREDICATE P()'); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "lark" in modules
    assert not {"sympy", "numba", "networkx"} & set(modules)
