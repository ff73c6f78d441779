"""What the passes over networks do to the printed tensor IR, and what `sigma plan` says of each kind of network."""

import pytest

import sigma
from sigma.compiler.program import Program
from sigma.compiler.shape import Shape
from sigma.graph.passes import Passes

ROWS = "PARAMETER n = 2  TYPE t = 1..n  PREDICATE X(t:t v:boolean%)  PREDICATE G(v:boolean%)  PREDICATE On(t:t) closed "
CHAIN = ROWS + "CONDITIONAL Step Condacts: X(t:t v:a) X(t:t+1 v:b) Function(a,_b_): [[.9 .1] [0 1]] Learning: off "
RING = CHAIN + "CONDITIONAL Close Condacts: X(t:n v:a) X(t:1 v:b) Function(a,b): [[2 1] [1 2]]"
GRID = """PARAMETER n = 2  TYPE t = 1..n  PREDICATE X(x:t y:t v:boolean%)
    CONDITIONAL Across Condacts: X(x:x y:y v:a) X(x:x+1 y:y v:b) Function(a,b): [[2 1] [1 2]]
    CONDITIONAL Down Condacts: X(x:x y:y v:a) X(x:x y:y+1 v:b) Function(a,b): same as Across"""


def planned(text, n=2, budget=2**27, **passes):
    program = Program(sigma.parse(text, n=n), Shape(budget, passes=Passes.of(passes), listing=True))
    return next(filter(None, program.planner.networks.values()))


def steps(networks):
    return [line.partition("#")[0].strip() for line in networks.listing()]


def test_each_step_names_its_axes_its_origin_and_its_cost():
    line = next(line for line in planned(CHAIN).listing() if "contract" in line)
    assert " ".join(line.split()) == "t1[X(1)] = contract local X(2), factor Step # Step: 2 cells, 4 products"


def test_batching_plans_a_conditional_once():
    assert sum("factor Step(" in line for line in steps(planned(CHAIN, 30))) > 29
    assert steps(planned(CHAIN, 30, batching=True))[1:5] == [
        "box factor Step[X(t), X(t+1)] for t (29)",
        "if the instances form a forest:",
        "collect factor Step[X(t), X(t+1)]",
        "distribute factor Step[X(t), X(t+1)]",
    ]
    assert len(steps(planned(CHAIN, 100))) == len(steps(planned(CHAIN, 100_000)))
    assert "believe X(100) when reading" in steps(planned(CHAIN, 100, batching=False))


def test_a_gate_lists_instances_and_only_a_sum_builds_a_factor():
    gated = steps(planned(CHAIN.replace("Condacts:", "Conditions: On(t:t) Condacts:"), 100))
    assert gated[1] == "list factor Step[X(t), X(t+1)] for t (99) if it matches"
    assert not any(line.startswith("build") for line in gated)
    summed = ROWS + "CONDITIONAL Read Conditions: G(v:g) Condacts: X(v:a) Function(g,_a_): uniform"
    assert "build factor Read[X(*)]" in steps(planned(summed, 1000))


def test_trimming_comes_before_any_contraction():
    assert steps(planned(RING, 4, trimming=True))[5] == "trim by factor Step(1)"
    assert not any("trim" in line for line in steps(planned(RING, 4, trimming=False)))


def test_barren_factors_are_left_out_of_the_normaliser():
    lines = steps(planned(CHAIN, 3))
    assert not any("factor" in line for line in lines[lines.index("normaliser of Step(1):") :])


def test_past_the_budget_steps_repeat_until_they_converge():
    assert any(line.startswith("until converged, duplicating X(") for line in steps(planned(RING, 4, budget=0)))


@pytest.mark.parametrize(
    ("text", "n", "budget", "words"),
    [
        (CHAIN, 3, 2**27, ["1 ground network of 3 rows and 2 factors (Step)", "exact"]),
        (RING, 4, 0, ["mini-buckets", "approximate, since no order", "budget of 0 cells"]),
        (CHAIN, 5000, 0, ["a batched chain of 4,999 factors", "in two passes", "39,992 products; exact"]),
        (RING, 5000, 2**27, ["variable elimination", "exact within the budget"]),
        (GRID, 12, 2**27, ["a batched grid", "variable elimination", "exact within the budget"]),
        (GRID, 40, 2**27, ["a batched grid", "loopy propagation", "approximate, since", "2^41 cells"]),
    ],
)
def test_a_description_says_what_will_happen_and_why(text, n, budget, words):
    (line,) = planned(text, n, budget).describe()
    assert [word for word in words if word not in line] == []
    status = sigma.Agent(sigma.parse(text, n=n), budget=budget).query().status
    assert ("approximate" in line) == (status == "approximate")
