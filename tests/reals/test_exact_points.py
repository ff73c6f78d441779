"""Exact points, the ends of intervals, and sums in condacts."""

import math

import pytest

import sigma

DECLARED = """TYPE r = [0, 10) TYPE digit = 0..9 TYPE wide = [0, 30000)
PREDICATE X(v:r%) PREDICATE Y(v:r%) PREDICATE Z(v:r%) PREDICATE K(v:digit%)
PREDICATE F(v:r) PREDICATE G(v:r) PREDICATE S() signal PREDICATE Hit() """
BOTH = "Conditions: X(v:x) Y(v:y) "
NOISE = " Function(e): 1<[0,1)>"
TWO = "X(v:1) X(v:2)=3 "


def after(conditional, percepts, declared=""):
    agent = sigma.Agent(sigma.parse(f"{DECLARED} {declared} CONDITIONAL C {conditional}"), seed=0)
    agent.step(percepts)
    return agent


def check(agent, expected):
    assert {pattern: agent.read(pattern) for pattern in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("conditional", "percepts", "expected"),
    [
        ("Conditions: X(v:x) Y(v:x)=y Actions: S()=y", TWO + "Y(v:2)", {"S()": 0.75}),
        ("Conditions: X(v:x)=m Actions: S()=m*x", TWO, {"S()": 1.75}),
        ("Conditions: X(v:x)=m Where: m>.5 Actions: F(v:x)", TWO, {"F(v:1)": 0, "F(v:2)": 1}),
        ("Conditions: X(v:x) -Y(v:x) Actions: S()", TWO + "Y(v:2) Y(v:3)", {"S()": 0.625}),
        ("Conditions: X(v:x) Actions: F(v:x)=.5", TWO, {"F(v:2)": 0.375}),
        ("Conditions: X(v:x) Actions: F(v:2*x)", TWO, {"F(v:4)": 0.75}),
        ("Conditions: X(v:x) Actions: -Z(v:x)", TWO + "Z(v:1) Z(v:2)", {"Z(v:1)": 0.75}),
        ("Conditions: X(v:x) Actions: S()=x Summary: max", TWO, {"S()": 1.5}),
        ("Conditions: X(v:x) Actions: Z(v:x) Summary: max", TWO, {"Z(v:2)": 0.75}),
        ("Conditions: X(v:x) Actions: Z(v:x) Summary: max", "X(v:[0,1)) X(v:[1,4))=2", {"Z(v:[0,1))": 1 / 7}),
        (BOTH + "Actions: F(v:x+y)", TWO + "Y(v:1)", {"F(v:3)": 0.75}),
        ("Conditions: X(v:x) Y(v:x) Actions: F(v:x)", TWO + "Y(v:2) Y(v:3)", {"F(v:2)": 0.375}),
        ("Conditions: X(v:x) Y(v:x) Condacts: Z(v:x)", "X(v:1) X(v:[2,3)) Y(v:[0,4))", {"Z(v:[0,2))": 0.275}),
        (BOTH + "Actions: Z(v:x)=y Z(v:9) Summary: max", "X(v:1) Y(v:2) Y(v:4)", {"Z(v:1)": 0.8}),
    ],
)
def test_a_mass_counts_once(conditional, percepts, expected):
    check(after(conditional, percepts), expected)


@pytest.mark.parametrize("mass", [1e-3, 1e-16, 1e-20, 1e-40])
@pytest.mark.parametrize(
    ("conditional", "reading", "power"),
    [
        ("Conditions: X(v:x) Actions: F(v:x)", "F(v:2)", 1),
        ("Conditions: X(v:2)=m Actions: S()=m", "S()", 1),
        ("Conditions: X(v:x)=m Where: x>1.5 Actions: S()=m", "S()", 1),
        ("Conditions: X(v:2*x) Actions: F(v:x)", "F(v:1)", 1),
        ("Conditions: X(v:x) Y(v:x) Actions: F(v:x)", "F(v:2)", 2),
        ("Conditions: G(v:x) -X(v:x) Actions: F(v:x)", "F(v:2)", 0),
        ("Conditions: X(v:x) Where: x>1.5 Actions: S() Summary: max", "S()", 1),
    ],
)
def test_a_tiny_mass_is_no_density(conditional, reading, power, mass):
    agent = after(conditional, f"X(v:1) X(v:2)={mass} Y(v:3) Y(v:2)={mass} G(v:2)")
    assert agent.read(reading) == pytest.approx(mass**power, rel=1e-2, abs=0)


def test_a_tiny_mass_is_a_tiny_score_and_tiny_evidence():
    assert after("Actions: B(v:2)=1e-20 B(v:5)", "Hit()", "PREDICATE B(v:r!) closed")["B"].mean() == 5
    assert after("Actions: Z(v:2)=1e-20 Z(v:5)", "Hit()").query(Z=2.0).log_evidence == pytest.approx(math.log(1e-20))


@pytest.mark.parametrize(
    ("actions", "percepts", "mean"),
    [
        ("Y(v:clamp(x+8))", "F(v:[1,4))", 9.75),
        ("Y(v:x+8)", "F(v:[3,4))", 10),
        ("Y(v:x-2)", "F(v:[0,1))=.5 F(v:[1,2))=.25 F(v:[2,3))", 1 / 3),
        ("Y(v:clamp(x+8))", "F(v:1) F(v:4)", 9.5),
        ("Y(v:x)", "F(v:1) F(v:[4,5))", 2.75),
        ("Y(v:x) Y(v:[0,1))", "F(v:.25)", 0.375),
        ("Y(v:10-x)", "F(v:[3,4))", 6.5),
        ("Y(v:x) Where: x<=3", "F(v:[2,4))", 2.5),
    ],
)
def test_a_fact_writes_a_mass_at_its_points_and_at_a_bound(actions, percepts, mean):
    assert after(f"Conditions: F(v:x) Actions: {actions}", percepts)["Y"].mean() == pytest.approx(mean)


@pytest.mark.parametrize(
    ("conditional", "percepts", "expected"),
    [
        ("X(v:x) Actions: Y(v:x+.1)", "X(v:.7)", {"Y(v:[.8,10))": 1, "Y(v:[0,.8))": 0}),
        ("F(v:x) Actions: G(v:x+.1)", "F(v:.7)", {"G(v:[.8,10))": 1, "G(v:[0,.8))": 0}),
        ("F(v:x) Actions: G(v:x+.1)", "F(v:[.2,.7))", {"G(v:.3)": 1, "G(v:.8)": 0}),
        ("X(v:x) F(v:x+.1) Actions: Hit()", "X(v:.7) F(v:[.8,1))", {"Hit()": 1}),
        ("X(v:x) Actions: S() Function(x): 1<[.8,1)>", f"X(v:{0.7 + 0.1})", {"S()": 1}),
        ("F(v:10-x) Actions: G(v:x)", "F(v:[3,4))", {"G(v:6)": 0, "G(v:6.5)": 1, "G(v:7)": 1}),
        ("F(v:1-.1*x) Actions: G(v:x)", "F(v:[.3,.7))", {"G(v:3)": 0, "G(v:7)": 1}),
        ("F(v:10-x) G(v:x) Actions: Hit()", "F(v:[3,4)) G(v:[7,8))", {"Hit()": 1}),
    ],
)
def test_an_end_survives_rounding_and_mirroring(conditional, percepts, expected):
    check(after("Conditions: " + conditional, percepts), expected)


def test_the_mass_on_a_diagonal():
    check(after("Conditions: D(a:x b:x) Actions: S()", "D(a:1 b:1) D(a:2 b:3)", "PREDICATE D(a:r% b:r%)"), {"S()": 0.5})


@pytest.mark.parametrize(
    ("conditional", "percepts", "expected"),
    [
        ("Conditions: Y(v:y) Condacts: Z(v:y+e)" + NOISE, "Y(v:1)", {"Z(v:[1,1.25))": 0.25}),
        ("Conditions: Y(v:a) Condacts: Z(v:a+e)" + NOISE, "Y(v:1)", {"Z(v:[1,1.25))": 0.25}),
        ("Conditions: Y(v:y) Condacts: Z(v:y+e)" + NOISE, "Y(v:[4,5))", {"Z(v:[0,4.5))": 0.125}),
        ("Conditions: Y(v:y) Condacts: Z(v:y-e)" + NOISE, "Y(v:3)", {"Z(v:[2,2.25))": 0.25}),
        ("Conditions: Y(v:y) Condacts: Z(v:y+e)" + NOISE, "Y(v:1) Z(v:1.5) Z(v:3)", {"Z(v:1.5)": 1}),
        ("Conditions: Y(v:y) Condacts: Z(v:2*y+.5*e)" + NOISE, "Y(v:1) Y(v:[3,4))", {"Z(v:[2,2.5))": 0.5}),
        (BOTH + "Condacts: Z(v:2*x+3*y)", "X(v:0) X(v:[1,2)) Y(v:0) Y(v:[1.5,2))=2", {"Z(v:0)": 0.25}),
        (BOTH + "Condacts: Z(v:2*x+3*y)", "X(v:0) X(v:[1,2)) Y(v:0) Y(v:[1.5,2))=2", {"Z(v:[1,4.2))": 0.25}),
        (BOTH + "Condacts: Z(v:x+y+e)" + NOISE, "X(v:1) Y(v:2)", {"Z(v:[3,3.25))": 0.25}),
        (BOTH + "Condacts: Z(v:x+y+e)" + NOISE, "X(v:[0,1)) Y(v:[0,1))", {"Z(v:[0,1))": 1 / 6}),
    ],
)
def test_a_sum_in_a_condact(conditional, percepts, expected):
    check(after(conditional, percepts), expected)


def test_a_random_walk_from_a_stored_point():
    agent = after("Conditions: P(v:y) Condacts: P*Next(v:y+e)" + NOISE, "P(v:1)", "PREDICATE P(v:r%) closed")
    agent.run(cycles=3)
    assert agent["P"].mean() == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize(
    ("scores", "low", "high"),
    [
        ("B(v:[1,2))=-5 B(v:7)=-3", 7, 7),
        ("B(v:[1,2))=5 B(v:7)=3", 1, 2),
        ("B(v:[1,9))=5 B(v:7)=3", 7, 7),
    ],
)
def test_best_compares_a_point_with_an_interval(scores, low, high):
    assert low <= after(f"Actions: {scores}", "Hit()", "PREDICATE B(v:r!) closed")["B"].mean() <= high


@pytest.mark.parametrize(
    ("conditional", "percepts", "expected"),
    [
        ("Actions: G(v:clamp(x+8))", "F(v:[1,3))=.5 F(v:[3,4))=.7", {"G(v:9.5)": 0.5, "G()": 0.7}),
        ("Actions: G(v:clamp(x-8))", "F(v:1)=.5", {"G(v:0)": 0.5, "G(v:1)": 0}),
        ("Where: x<=3 Actions: Hit()", "F(v:[3,4))", {"Hit()": 1}),
        ("Where: x<3 Actions: Hit()", "F(v:[3,4))", {"Hit()": 0}),
        ("Where: 3<x Actions: G(v:x)", "F(v:[3,4))", {"G(v:3)": 0, "G(v:3.001)": 1}),
        ("Where: x!=3.5 Actions: G(v:x)", "F(v:[3,4))", {"G(v:3)": 1, "G(v:3.5)": 0}),
        ("Actions: G(v:10-x)", "F(v:[3,4))", {"G(v:6)": 0, "G(v:6.5)": 1, "G(v:7)": 1}),
        ("Actions: S()=x", "F(v:1) F(v:2)", {"S()": 3}),
        ("Condacts: K(v:k) Function(x,k): 1<* *> 2<[0,5) 0>", "F(v:1)", {"K(v:0)": 2 / 11}),
    ],
)
def test_the_ends_and_points_of_a_fact(conditional, percepts, expected):
    check(after("Conditions: F(v:x) " + conditional, percepts), expected)


@pytest.mark.parametrize(
    ("conditional", "percepts", "message"),
    [
        ("Conditions: F(v:x) Actions: S()=x", "F(v:[1,3))", "C has an instance for each real"),
        ("Conditions: F(v:x) Condacts: K(v:k) Function(x,k): x<* *>", "F(v:1) F(v:2)", "C has an instance for each"),
        (BOTH + "Actions: Z(v:x+y) Summary: max", "Hit()", "C writes a sum of reals to Z"),
        ("Conditions: X(v:x) Actions: Y(v:x)=x-5", "Hit()", "Y got a negative score from C"),
        ("Conditions: X(v:x) Actions: Y(v:x)=x-1", "Hit()", "Y got a negative score from C"),
        ("Conditions: X(v:x) Actions: Y(v:x)=abs(x-3.3)-.005", "Hit()", "Y got a negative score from C"),
        (BOTH + "Actions: Z(v:x+y)=x-.3", "X(v:[0,2)) Y(v:[0,2))", "Z got a negative score from C"),
    ],
)
def test_what_has_no_answer_is_an_error(conditional, percepts, message):
    with pytest.raises(sigma.SigmaError, match=message):
        after(conditional, percepts)


def test_a_fit_keeps_each_narrow_peak():
    peaks = "Condacts: V(v:x) Function(x): exp(-(x-37.3)^2*50)+exp(-(x-15000)^2*50)<*>"
    assert after(peaks, "Hit()", "PREDICATE V(v:wide%)").read("V(v:[0,44))") == pytest.approx(0.5, abs=1e-3)


def test_negative_amounts_that_others_make_up_for_are_no_error():
    agent = after("Conditions: X(v:x) Actions: Y(v:x)=abs(x-3)-1 Y(v:[0,10))=.1", "Hit()")
    assert agent.read("Y(v:[0,3))") == pytest.approx(4.5 / 29, abs=1e-4)


@pytest.mark.parametrize(
    ("entry", "place", "mass"),
    [
        ("exp(-(x*x-2000)^2*10)", 44, math.sqrt(math.pi / 10 / 8000)),
        ("exp(-(log(x+1)-5)^2*1e8)", 147, math.sqrt(math.pi) * math.exp(5) / 1e4),
        ("exp(-(x-100.3*k-50.6)^2*500)", 351, math.sqrt(math.pi / 500)),
        ("1/(1+(sqrt(x)-20.01)^4*1e16)", 400, math.pi / math.sqrt(2) * 40.02e-4),
    ],
)
def test_a_fit_finds_a_peak_between_its_probes(entry, place, mass):
    agent = after(f"Condacts: V(v:x) K(v:k) Function(k,x): 1e-6+{entry}<* *>", "K(v:3)", "PREDICATE V(v:wide%)")
    assert agent["V"][place : place + 1] == pytest.approx(mass / (mass + 0.03), rel=0.02)


@pytest.mark.parametrize(
    ("conditional", "reading", "expected"),
    [
        ("Actions: Y(v:x)=1e-6+exp(-(x-3.3)^2*1e8)", "Y(v:[3.2,3.4))", 0.94766),
        ("Actions: S()=1e5*exp(-(x-3.3)^2*1e8)", "S()", math.sqrt(math.pi)),
        ("Z(v:z) Actions: Y(v:x)=exp(-(x-z)^2*1e4)", "Y(v:[0,3.305))", (1 + math.erf(0.5)) / 2),
        ("Where: abs(x-3.3)<.0001 Actions: S()=1e5", "S()", 2),
    ],
)
def test_a_grid_finds_a_narrow_peak(conditional, reading, expected):
    assert after("Conditions: X(v:x) " + conditional, "Z(v:3.3)").read(reading) == pytest.approx(expected, abs=1e-3)


def test_a_curved_expression_fits_the_first_guess_at_room():
    agent = after("Conditions: X(v:x) Actions: Y(v:x)=exp(-100*x)", "Hit()")
    assert agent["Y"].mean() == pytest.approx(0.01, abs=1e-5)
    assert agent._core.program.shape.nodes == 0
