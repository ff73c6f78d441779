"""Models made by programs: the helpers that write text, and the builder."""

import doctest
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from sigma.errors import DataError
from sigma.language import (
    ModelBuilder,
    ModelError,
    apply,
    identifier,
    interval,
    load,
    parse,
    variables,
    write_expression,
    write_pattern,
    write_symbol,
)
from sigma.language.authoring import builder
from sigma.language.model import Call, Name, Number

seeded = settings(max_examples=150, derandomize=True, deadline=None, database=None)


@seeded
@given(st.text(st.characters()).filter(lambda text: text != "..."))
def test_any_text_survives_as_a_symbol_and_yields_a_name(text):
    name = identifier(text, taken={"boolean", "state"})
    assert parse(f"TYPE {name} = {{{write_symbol(text)}}}").types[name].symbols == (text,)


def test_identifiers_are_readable_and_distinct():
    assert [identifier(text, {"x"}) for text in ("petal width (cm)", "2nd", "x")] == ["petal_width_cm", "_2nd", "x_2"]


VARYING = st.recursive(
    st.just(Name("p", "parameter")),
    lambda inner: (
        st.builds(Call, st.sampled_from(["neg", "exp"]), st.tuples(inner))
        | st.builds(
            Call,
            st.sampled_from([*"+-*/^", "min"]),
            st.tuples(inner, inner | st.builds(Number, st.floats(-9, 9))).flatmap(st.permutations).map(tuple),
        )
    ),
    max_leaves=8,
)


@seeded
@given(VARYING)
def test_an_expression_reads_back(expression):
    model = parse(f"PARAMETER p = 1 CONDITIONAL C Actions: Halt() = {write_expression(expression)}")
    assert model.conditionals["C"].actions[0].expression == expression


@pytest.mark.parametrize(
    "text",
    ['P(h:{red, "a b"} n:1..2) = v', "-P(n:clamp(-x+1) r:[0.5, 1))", "P(n:0.5*x-1)", "P(n:x{2<1> 3<2>})", "P(r:x+0)"],
)
def test_a_pattern_is_written_as_it_was(text):
    model = parse(
        f"""TYPE h = {{red, "a b"}} TYPE n = 0..3 TYPE r = [0, 1) PREDICATE P(h:h n:n r:r)
        CONDITIONAL C Conditions: {text} P(n:x) Where: x > 0"""
    )
    assert write_pattern(model.conditionals["C"].conditions[0], model.predicates["P"]) == text


def test_the_builder_gives_the_model_that_the_text_does():
    b = ModelBuilder()
    slip = b.parameter("slip", 0.1)
    cell, thing = b.type("cell", range(6)), b.type("object", ["wall", "door1", "door2", "none"])
    operator = b.type("operator", ["left", "right"])
    location = b.predicate("Location", {"state": "state", "x": cell}, unique="x", closed=True)
    seen = b.predicate("Object", {"value": thing}, unique="value")
    selected = b.predicate("Selected", {"state": "state", "operator": operator}, unique="operator", select="sample")
    b.evidence(location(x=0))
    s, x, o, nx = variables("s x o nx")

    def reaches(target):
        return slip * apply("relu", 1 - abs(nx - x)) + (1 - slip) * apply("relu", 1 - abs(nx - target))

    b.conditional(
        "Transition",
        conditions=[location(state=s, x=x), selected(state=s, operator=o)],
        condacts=[location.next(state=s, x=nx)],
        given=[x, o],
        children=[nx],
        values={
            (..., "left", ...): reaches(apply("max", x - 1, 0)),
            (..., "right", ...): reaches(apply("min", x + 1, 5)),
        },
        learning=False,
    )
    b.conditional(
        "Object-Location-Map",
        conditions=seen(value=o),
        condacts=location(x=x),
        given=x,
        children=o,
        values=np.full((6, 4), 0.25),
    )
    b.conditional("March", actions=[selected(operator="right")])
    built, written = b.build(slip=0.2), load(Path(__file__).parents[1] / "cases/models/slam.sigma", slip=0.2)
    for part in ("types", "predicates", "conditionals", "evidence", "strata"):
        assert getattr(built, part) == getattr(written, part)
    for name, function in written.functions.items():
        assert built.functions[name].table.values.tolist() == function.table.values.tolist()


def test_the_builder_writes_every_clause():
    b = ModelBuilder()
    size = b.predicate("Size", {"x": b.type("length", interval(0, 2))}, unique="x")
    word = b.predicate("Word", {"w": b.type("word", ["a b", ...])})
    error = b.predicate("Error", signal=True)
    x, w, n = variables("x w n")
    b.conditional(
        "C",
        conditions=[size(x=x.filtered({interval(0, 1): x})), -word(w=w), b.Cycle().equals(n)],
        actions=[error().equals(np.float64(2) ** -n)],
        where=[w != "a b", n >= 1],
        values=apply("random", -1, 1),
        learning={"minimize": error, "rate": 0.1},
        summary="max",
    )
    assert str(b.build()).partition("CONDITIONAL C\n")[2].splitlines() == [
        "  Conditions: Size(x:x{x<[0, 1)>}) -Word(w:w) Cycle() = n",
        "  Actions: Error() = 2^(-n)",
        '  Where: w != "a b", n >= 1',
        "  Function(): random(-1, 1)",
        "  Learning: minimize Error rate=0.1",
        "  Summary: max",
    ]


def test_the_builder_is_checked_and_its_names_stay_names():
    b = ModelBuilder()
    with pytest.raises(DataError, match="cannot be a name"):
        b.predicate('P() IMPORT "x"')
    with pytest.raises(DataError, match="no truth value"):
        max(*variables("x y"))
    b.evidence(b.predicate("P", {"x": b.type("hue", ["red"])}, closed=True)(x="rde"))
    with pytest.raises(ModelError, match="did you mean red"):
        b.build()


def test_the_example_in_the_builder_runs():
    assert doctest.testmod(builder) == (0, 7)
