"""Each hint is followed as a user would follow it, and must lead to the answer that was wanted."""

import pytest

import sigma

PRELUDE = """
TYPE hue = {red, green, blue}  TYPE few = 1..3  TYPE more = 1..5  TYPE real = [0, 10)  TYPE word = {...}
PREDICATE C(v:hue%)  PREDICATE Row(i:few v:hue%)  PREDICATE N(v:few%)  PREDICATE A(v:real%)  PREDICATE B(v:real%)
PREDICATE F(v:few)  PREDICATE G(v:few)  PREDICATE H(v:more)  PREDICATE Said(w:word)  PREDICATE Go()
PREDICATE S() signal  PREDICATE T() signal  PREDICATE V(i:few) signal
CONDITIONAL K
"""
# A first try, words of its hint, the text that follows the hint, percepts, and what must then be read.
ADVICE = [
    (
        "Conditions: V(i:i) = q  Where: q > 1  Actions: Go()",
        "add Where: i = i",
        "Conditions: V(i:i) = q  Where: q > 1, i = i  Actions: Go()",
        {"V": [3, -5, 0]},
        {"Go()": 1},
    ),
    (
        "Conditions: -F(v:i)  Actions: Go()",
        "* to say that it holds for none",
        "Conditions: -F(v:*)  Actions: Go()",
        {"F": 1},
        {"Go()": 0},
    ),
    (
        "Conditions: F(v:x)  Actions: G(v:y)",
        "write y if the two are meant to be equal",
        "Conditions: F(v:y)  Actions: G(v:y)",
        {"F": 1},
        {"G(v:1)": 1, "G(v:2)": 0},
    ),
    (
        "Conditions: F(v:x)  Actions: H(v:x)",
        "write x+0 here",
        "Conditions: F(v:x)  Actions: H(v:x+0)",
        {"F": 2},
        {"H(v:2)": 1, "H(v:3)": 0},
    ),
    (
        "Conditions: F(v:x)  Actions: H(v:x*x)",
        "relate it to them in Where",
        "Conditions: F(v:x)  Where: y = x*x  Actions: H(v:y)",
        {"F": 2},
        {"H(v:4)": 1, "H(v:2)": 0},
    ),
    (
        "Conditions: S() = t  Actions: A(v:t)",
        "Where: u = t",
        "Conditions: S() = t  Where: u = t  Actions: A(v:u)",
        {"S": 1.37},
        {"mean A()": 1.37},
    ),
    (
        "Conditions: A(v:a) B(v:b)  Where: a >= b  Actions: Go()",
        "write a-b to another predicate, over a type [-10, 10)",
        "Conditions: A(v:a) B(v:b)  Actions: Gap(v:a-b)  TYPE gap = [-10, 10)  PREDICATE Gap(v:gap%) "
        "CONDITIONAL L  Conditions: Gap(v:d)  Where: d >= 0  Actions: Go()",
        {},
        {"Go()": 0.5},
    ),
    (
        "Conditions: N(v:n)  Condacts: Row(i:n v:c)  Function(c): [2 1 1]",
        "write u there and add Where: u = n",
        "Conditions: N(v:n)  Where: u = n  Condacts: Row(i:u v:c)  Function(c): [2 1 1]",
        {"N": [0.5, 0.5, 0]},
        {"Row(i:1 v:red)": (1 / 2 + 1 / 3) / 2, "Row(i:3 v:red)": 1 / 3},
    ),
    (
        "Condacts: N(v:n) Row(i:n v:c)  Function(c): [2 1 1]",
        "a Function over n and u the value 1 wherever they differ",
        "Condacts: N(v:n) Row(i:u v:c)  Function(n,u,c): 1<* * *> 2<1 1 red> 2<2 2 red> 2<3 3 red>",
        {"Row": ["red", "green", "green"]},
        {"N(v:1)": 0.5},
    ),
    (
        "Conditions: S() = s  Condacts: C(v:c)  Function(c): [2 1 1]",
        "test it in Where, as in s > 0",
        "Conditions: S() = s  Where: s > 0  Condacts: C(v:c)  Function(c): [2 1 1]",
        {"S": 0},
        {"C(v:red)": 1 / 3},
    ),
    (
        "Conditions: N(v:[1, 3])  Actions: Go()",
        "low..high",
        "Conditions: N(v:1..3)  Actions: Go()",
        {},
        {"Go()": 1},
    ),
    (
        "Actions: S()  Function(): 1<>  Learning: rule=minimize",
        "without rule=, as in minimize Error",
        "Actions: S()  Function(): 1<>  Learning: minimize S",
        {},
        {"Function K<>": 0.99},
    ),
    (
        "Actions: S()  Function(): 1<>  Learning: rate=.1",
        "for weights, name an objective",
        "Actions: S()  Function(): 1<>  Learning: rate=.1 minimize S",
        {},
        {"Function K<>": 0.9},
    ),
    (
        "Condacts: C(v:c)  Function(_c_): uniform  Learning: off rate=.1",
        "remove off for it to learn",
        "Condacts: C(v:c)  Function(_c_): uniform  Learning: rate=.1",
        {"C": "red"},
        {"Function K<red>": 0.4},
    ),
    (
        "Conditions: N(v:n)  Actions: C(v:c)  Function(n,_c_): uniform  Learning: rate=.1",
        "condact",
        "Conditions: N(v:n)  Condacts: C(v:c)  Function(n,_c_): uniform  Learning: rate=.1",
        {"N": 1, "C": "red"},
        {"Function K<1 red>": 0.4},
    ),
    (
        "Conditions: C(v:gren)  Actions: S()",
        "did you mean green?",
        "Conditions: C(v:green)  Actions: S()",
        {},
        {"S()": 1 / 3},
    ),
    (
        "Conditions: Said(w:hello)  Actions: S()",
        'did you mean "hello"?',
        'Conditions: Said(w:"hello")  Actions: S()',
        {"Said": ["hello", "bye"]},
        {"S()": 1},
    ),
    (
        "Conditions: Said(w:spoken)  Actions: S()",
        "a name of one letter",
        "Conditions: Said(w:w)  Actions: S()",
        {"Said": ["hello", "bye"]},
        {"S()": 2},
    ),
    (
        "Conditions: V(i:i) = v  Actions: V(i:j) = v",
        "write i if the two are meant to be equal",
        "Conditions: V(i:i) = v  Actions: W(i:i) = v  PREDICATE W(i:few) signal",
        {"V": [1, 2, 3]},
        {"W(i:2)": 2},
    ),
]


def hints(text):
    try:
        return [warning.fix for warning in sigma.parse(text).warnings]
    except sigma.ModelError as error:
        return [diagnostic.fix for diagnostic in error.diagnostics]


@pytest.mark.parametrize(("tried", "hint", "followed", "percepts", "wanted"), ADVICE, ids=[row[1] for row in ADVICE])
def test_a_hint_leads_to_the_answer(tried, hint, followed, percepts, wanted):
    assert hint in "\n".join(hints(PRELUDE + tried))
    assert not hints(PRELUDE + followed)
    agent = sigma.Agent(sigma.parse(PRELUDE + followed), seed=0)
    agent.step(percepts)
    assert {reading: agent.read(reading) for reading in wanted} == pytest.approx(wanted, abs=1e-6)


MOOD = """
TYPE operator = {gasp}
PREDICATE Mood(value:boolean%) closed  PREDICATE Smile(value:boolean%)  PREDICATE Odd()
EVIDENCE Mood(value:true) = .9  Mood(value:false) = .1
CONDITIONAL Sign  Condacts: Mood*Next(value:m) Smile(value:s)  Function(m,s): [[.99 .01] [.01 .99]]
"""
SURPRISE = "CONDITIONAL Gasp  Conditions: Smile(value:false) Mood(value:true) = p  Where: p > .8  Actions: "
PROPOSAL = " CONDITIONAL Propose  Conditions: Odd()  Actions: Selected(operator:gasp)"


@pytest.mark.parametrize("action", ["Selected(operator:gasp)", "Odd()" + PROPOSAL])
def test_surprise_may_compare_the_old_belief_with_new_evidence(action):
    model = sigma.parse(MOOD + SURPRISE + action)
    assert not model.warnings and sigma.Agent(model, seed=0).step(Smile=False) == "gasp"


def test_a_stale_proposal_is_mended_where_the_old_state_is_read():
    text = MOOD + "CONDITIONAL Sad  Conditions: Mood(value:false) = p  Where: p > .5  Actions: Odd()" + PROPOSAL
    assert hints(text) == ["work out Odd from Mood*Next instead"]
    model = sigma.parse(text.replace("Conditions: Mood(", "Conditions: Mood*Next("))
    assert not model.warnings and sigma.Agent(model, seed=0).step(Smile=False) == "gasp"


@pytest.mark.parametrize(
    ("conditional", "percepts", "matches"),
    [
        ("Conditions: A(v:t)  Actions: Seen(at:t)", {"A": 1.37}, True),
        ("Conditions: A(v:x) B(v:y)  Actions: Sum(v:x+y)", {}, True),
        ("Conditions: A(v:x)  Actions: B(v:x/2)", {}, True),
        ("Conditions: S() = t  Where: u = t  Actions: Seen(at:u)", {"S": 2}, True),
        ("Conditions: Seen(at:t)  Actions: A(v:t)", {}, False),
        ("Conditions: A(v:t)  Where: t > 5  Actions: Seen(at:t)", {"A": 1.37}, False),
        ("Conditions: Go() A(v:x) B(v:y)  Actions: Sum(v:x+y)", {}, False),
    ],
)
def test_never_matched_is_right_about_conditionals_that_write_reals(conditional, percepts, matches):
    agent = sigma.Agent(sigma.parse(f"PREDICATE Seen(at:real) closed  PREDICATE Sum(v:real%) {PRELUDE} {conditional}"))
    agent.step(percepts)
    assert agent.never_matched == ([] if matches else ["K"])
