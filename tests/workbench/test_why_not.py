from itertools import permutations, product
from pathlib import Path

import pytest

import sigma
from sigma.cli.tracing import Tracer

FILES = Path(__file__).parent / "files"
TABLES = {"A(x:x)": {0, 1}, "B(y:y)": {2}, "C(x:x y:y)": {(0, 0), (2, 2)}, "-D(x:x)": {2}}


def failure(text, percepts=None, question="Out()"):
    agent = sigma.Agent(sigma.parse(f"PREDICATE Out() {text}"), seed=0)
    agent.step(percepts)
    (reason,) = agent.why(question).reasons
    return reason


def traced(agent, *percepts):
    lines = []
    tracer = Tracer(agent, lines.append, False)
    for each in percepts:
        agent.step(each)
        tracer(agent)
    return [[line.strip() for line in cycle.splitlines()[1:]] for cycle in lines]


def test_the_condition_that_the_author_would_blame():
    agent = sigma.Agent(sigma.load(FILES / "why_not_join_order.sigma"))
    agent.step("About(who:Bob attr:job)")
    assert "Note (line 7) fails at Entity(name:w) with a=job, w=Bob" in str(agent.why("Noted()"))


@pytest.mark.parametrize("order", list(permutations(TABLES))[::2])
def test_the_first_condition_with_no_binding_is_blamed_in_any_order(order):
    def passes(condition, x, y):
        return {"A": x, "B": y, "C": (x, y), "-": x}[condition[0]] in TABLES[condition]

    pairs = list(product(range(3), repeat=2))
    first = next(c for k, c in enumerate(order, 1) if not any(all(passes(d, *p) for d in order[:k]) for p in pairs))
    text = f"""TYPE n = 0..2  PREDICATE A(x:n)  PREDICATE B(y:n)  PREDICATE C(x:n y:n)  PREDICATE D(x:n)
        CONDITIONAL R Conditions: {" ".join(order)} Actions: Out()"""
    assert failure(text, "A(x:0..1) B(y:2) C(x:0 y:0) C(x:2 y:2) D(x:0..1)").details["condition"] == first


def test_an_order_that_makes_a_huge_product_is_still_quick():
    text = """TYPE n = 0..99999  PREDICATE A(x:n)  PREDICATE C(x:n y:n)
        CONDITIONAL R Conditions: A(x:x) A(x:y) C(x:x y:y) Actions: Out()"""
    assert failure(text, "A(x:*)").text.endswith(
        "fails at C(x:x y:y) with x=0, y=0, as do its 99,999 or more other bindings"
    )


@pytest.mark.parametrize(
    ("tests", "blamed"),
    [("w > 1, w < 8, w > 9", "w > 9"), ("w > 1, w < 1, w > 9", "w < 1"), ("w > 20, w < 0", "w > 20")],
)
@pytest.mark.parametrize("values", ["[0, 10)", "0..9"])
def test_one_test_is_blamed(values, tests, blamed):
    text = f"TYPE t = {values} PREDICATE W(v:t%) CONDITIONAL R Conditions: W(v:w) Where: {tests} Actions: Out()"
    assert failure(text).details["condition"] == f"Where {blamed}"


@pytest.mark.parametrize(
    ("value", "test", "binding", "sides"),
    [
        (0.499996, "v > .5", "v=0.499996", "0.499996 > 0.5"),
        (123456, "v >= 123457", "v=123456", "123456 >= 123457"),
        (0.1, "3 * v = .3000001", "v=0.1", "0.3 = 0.3000001"),
        (-1, "sqrt(v) > 0", "v=-1", "undefined > 0"),
    ],
)
def test_a_failed_test_has_enough_digits(value, test, binding, sides):
    text = f"PREDICATE S() signal CONDITIONAL R Conditions: S() = v Where: v < 1e9, {test} Actions: Out()"
    found = failure(text, {"S": value})
    assert found.text.endswith(binding)
    assert [reason.kind for reason in found.reasons] == ["test", "percept"]
    assert found.reasons[0].text == f"{sides} is false"


def test_close_scores_look_different():
    text = "TYPE operator = {a, b} CONDITIONAL P Actions: Selected(operator:a) = .70001 Selected(operator:b) = .70002"
    agent = sigma.Agent(sigma.parse(text))
    agent.step()
    assert "scores 0.70001" in str(agent.why("Selected")) and "scores 0.70002" in str(agent.why("Selected"))


def test_a_trace_names_the_conditional_behind_each_change():
    agent = sigma.Agent(sigma.load(FILES / "flip.sigma"))
    assert traced(agent, None, None) == [["decided  Lamp(value:off)  by A"], ["decided  Lamp(value:on)  by B"]]


def test_a_trace_tells_writers_apart_from_one_another_and_from_percepts():
    text = """TYPE n = 0..3  PREDICATE F(x:n) closed  PREDICATE S() signal closed  EVIDENCE F(x:0)
        CONDITIONAL Add Actions: F(x:1) S() = 2
        CONDITIONAL Drop Actions: -F(x:0) S() = -3
        CONDITIONAL Idle Conditions: F(x:2) Actions: F(x:1)"""
    (lines,) = traced(sigma.Agent(sigma.parse(text)), "F(x:3)")
    changes = {"F(x:1)  by Add", "F(x:3)  from outside", "-F(x:0)  by Drop", "S() = -1  by Add, Drop"}
    assert {line.removeprefix("decided  ") for line in lines} == changes


def test_a_test_against_a_symbol_or_on_a_gaussian_is_shown_as_written():
    text = "TYPE c = {a, b} PREDICATE P(x:c) CONDITIONAL R Conditions: P(x:x) Where: x != a Actions: Out()"
    assert failure(text, "P(x:a)").text.endswith("fails at Where x != a with x=a")
    agent = sigma.Agent(sigma.load("kalman"))
    agent.step(Sensor=-30)  # so far off that no float holds the chance
    (found,) = agent.why("Near()").reasons
    assert found.text.endswith("fails at Where x > wall - 5") and "Cart*Next" in found.reasons[0].text
