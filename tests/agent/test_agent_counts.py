"""What a function's entries count for at first, and that an exported model keeps its counts."""

import numpy as np
import pytest

import sigma

PRELUDE = """
TYPE kind = {a, b, c}  TYPE word = {...}  TYPE size = [0, 10)
PREDICATE K(v:kind%)  PREDICATE L(v:kind%)  PREDICATE B(v:boolean%)  PREDICATE W(v:word%)  PREDICATE S(v:size%)
PREDICATE Stored(v:kind%) closed
"""
ON_K = "CONDITIONAL F Condacts: K(v:k) Function(_k_): "
K_TO_B = "CONDITIONAL F Condacts: K(v:k) B(v:y) Function(k,_y_): "
TABLE = "[[.9 .1] [.5 .5] [.2 .8]] "


def agent_of(text):
    return sigma.Agent(sigma.parse(PRELUDE + text), seed=0)


@pytest.mark.parametrize(
    ("text", "prior"),
    [
        (ON_K + "[.2 .3 .5]", 20),
        (ON_K + "[0 .3 .7]", 20),
        (K_TO_B + TABLE, 20),
        (ON_K + "[.2 .3 .5] Learning: prior=1", 1),
        (ON_K + "uniform", 1),
        (ON_K + "random", 1),
        (ON_K + "1/3<*>", 1),
        (ON_K + "[.5 0 .5]", 1),
        (K_TO_B + "1+0<* *> 0<a true>", 1),
        ("CONDITIONAL F Condacts: S(v:s) Function(_s_): s<*>", 20),
        ("CONDITIONAL F Condacts: S(v:s) Function(_s_): .5<[2, 4)>", 1),
        (ON_K + "[.2 .3 .5] CONDITIONAL Aim Actions: K(v:a)", 1),
        (ON_K + "[.2 .3 .5] CONDITIONAL Backup Conditions: K(v:a) Actions: K(v:b)", 1),
        (ON_K + "[.2 .3 .5] CONDITIONAL Deny Actions: -K(v:a)", 20),
        (K_TO_B + TABLE + "CONDITIONAL Parent Actions: K(v:a)", 20),
        ("CONDITIONAL F Conditions: Stored(v:k) Function(_k_): [.2 .3 .5] CONDITIONAL G Actions: Stored(v:a)", 20),
    ],
)
def test_the_default_count(text, prior):
    assert agent_of(text).learned_tables()["F"].options == {"prior": prior}


EXPORTS = {
    "one row": (ON_K + "uniform", [{"K": "a"}] * 9),
    "rows": (K_TO_B + TABLE, [{"K": "a", "B": True}] * 5 + [{"K": "b", "B": False}, {"B": True}]),
    "child first": (
        "CONDITIONAL F Condacts: K(v:k) B(v:y) L(v:l) Function(l,_y_,k): random Learning: rule=natural # note\n",
        [{"K": "a", "L": "b", "B": True}] * 4 + [{"K": "b", "L": "a", "B": False}],
    ),
    "a written prior": (
        "PARAMETER n = 3 CONDITIONAL F Learning: PRIOR = (n + 1) rule=natural" + K_TO_B[13:] + "uniform",
        [{"K": "a", "B": True}] * 3,
    ),
    "a prior of 0": (K_TO_B + "uniform Learning: prior=0", [{"K": "a", "B": True}, {"K": "a", "B": False}]),
    "shared": (
        K_TO_B + "uniform Learning: off prior=2 "
        "CONDITIONAL G Condacts: L(v:l) B(v:z) Function(l,_z_): same as F Learning: prior=2",
        [{"L": "a", "B": True}] * 3 + [{"L": "c", "B": False}],
    ),
    "growing parent": (
        "CONDITIONAL F Condacts: W(v:w) B(v:y) Function(w,_y_): uniform",
        [{"W": "ant", "B": True}] * 3 + [{"W": "bee", "B": False}],
    ),
    "growing child": (
        "CONDITIONAL F Condacts: K(v:k) W(v:w) Function(k,_w_): uniform",
        [{"W": "ant", "K": "a"}] * 3 + [{"W": "bee", "K": "b"}],
    ),
    "real parent": (
        "CONDITIONAL F Conditions: S(v:s) Condacts: B(v:y) Function(s,_y_): uniform",
        [{"S": 2.2, "B": True}] * 3 + [{"S": 2.3, "B": False}, {"S": 7.7, "B": False}],
    ),
    "density": (
        "CONDITIONAL F Condacts: W(v:w) S(v:s) Function(w,_s_): 1/8<* [1,9)>",
        [{"W": "ant", "S": 2.0}] * 5 + [{"W": "bee", "S": 4.5}, {"W": "ant", "S": 3.1}],
    ),
    "regression": (
        "PREDICATE T(v:size%) CONDITIONAL F Conditions: S(v:s) Condacts: T(v:t) Function(s,_t_): uniform",
        [{"S": 2.2, "T": 5.0}, {"S": 3.0, "T": 6.5}],
    ),
    "gradient": (ON_K + "uniform Learning: rule=gradient rate=.3", [{"K": "a"}] * 30 + [{"K": "b"}]),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_further_examples_move_an_exported_model_as_they_move_its_agent(name):
    text, examples = EXPORTS[name]
    agent = agent_of(text)
    for example in examples:
        for _ in range(2):
            agent.step(example)
        exported = sigma.Agent(sigma.parse(agent.model.text(agent.learned_tables())), seed=0)
        assert not exported.model.warnings
    again = sigma.Agent(sigma.parse(exported.model.text(exported.learned_tables())), seed=0)
    for example in (examples[-1], examples[0]):
        for each in (agent, exported, again):
            each.step(example)
        wanted, *found = (each.learned_tables()["F"].values for each in (agent, exported, again))
        np.testing.assert_allclose(found, [wanted] * 2, atol=1e-7)


@pytest.mark.parametrize("prior", [np.array([3.0, 9, 1]), [3, 9, 1], {...: 3, "b": 9, "c": 1}])
def test_the_builder_takes_a_table_of_counts(prior):
    builder, (k, y) = sigma.ModelBuilder(), sigma.variables("k y")
    kind = builder.predicate("K", {"v": builder.type("kind", ["a", "b", "c"])}, unique="v")
    flag = builder.predicate("B", {"v": "boolean"}, unique="v")
    builder.conditional("F", condacts=[kind(v=k), flag(v=y)], given=[k], children=[y], learning={"prior": prior})
    agent = sigma.Agent(builder.build())
    agent.step(K="b", B=True)
    assert agent.read("Function F<b true>") == pytest.approx(0.55)


def test_an_exported_density_keeps_its_counts():
    agent = agent_of("CONDITIONAL F Condacts: K(v:k) S(v:s) Function(k,_s_): uniform")
    agent.run({"K": ["a"] * 30, "S": np.linspace(1, 3, 30)})
    exported = sigma.Agent(sigma.parse(agent.model.text(agent.learned_tables())))
    for each in (agent, exported):
        each.step(K="a", S=9)
    assert exported.read("Function F<a [6, 10)>") == pytest.approx(agent.read("Function F<a [6, 10)>"), abs=0.002)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("prior=[1 2]", "has 2 items, but kind has 3"),
        ("prior=[1 -2 3]", "cannot be negative"),
        ("prior={1<a b>}", "has 1 variable"),
        ("rate=[1 2 3]", "takes one value"),
        (
            "prior=[1 2 3] CONDITIONAL G Condacts: L(v:k) B(v:y) Function(k,_y_): same as F Learning: prior=[1 2 4]",
            r"\[1, 2, 4\] here, but \[1, 2, 3\]",
        ),
    ],
)
def test_faulty_tables_of_counts(options, message):
    with pytest.raises(sigma.SigmaError, match=message):
        agent_of(f"{K_TO_B} uniform Learning: {options}")


@pytest.mark.parametrize("rule", ["", "Learning: rule=gradient", "Learning: prior={2<*>}"])
def test_functions_are_listed_as_unchanged_until_they_are_taught(rule):
    agent = agent_of(f"CONDITIONAL F Condacts: W(v:w) B(v:y) Function(w,_y_): uniform {rule}")
    agent.step(W="new")
    assert agent.unchanged == ["F"]
    agent.step(W="newer", B=True)
    assert agent.unchanged == []
