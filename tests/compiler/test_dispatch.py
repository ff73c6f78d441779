"""Models of many rules behave alike whether each rule is tried in turn, or found by its constants and shared."""

from random import Random

import pytest
from oracle.agreement import disagreement
from oracle.drafts import Draft
from test_passes import count, printed

import sigma

DECLARATIONS = """
TYPE n = 0..3  TYPE bit = 0..1  TYPE operator = {o0, o1, o2, o3}
PREDICATE Goal(v:n!) closed  PREDICATE Slot(i:n v:n%) closed  PREDICATE Edge(a:n b:n) closed
PREDICATE Flag() closed  PREDICATE Sum() closed signal  PREDICATE Level() signal  PREDICATE Dial(i:n) signal
PREDICATE Reach(a:n b:n)  PREDICATE Total() signal  PREDICATE Head(v:bit%)  PREDICATE Tail(v:bit%)
PREDICATE Seen(v:n%)  PREDICATE Heard(a:n)  PREDICATE Near(a:n b:n)  PREDICATE Guess(v:n%)  PREDICATE Far(a:n)
EVIDENCE Goal(v:0) Edge(a:0 b:1) Edge(a:1 b:2) = .5
"""
# Each reads only those before it, so that no rule closes a loop.
OPEN = ["Seen(v:{})", "Heard(a:{})", "Near(a:{} b:{})", "Guess(v:{})", "Far(a:{})"]
CLOSED = ["Goal(v:{})", "Slot(i:{} v:{})", "Edge(a:{} b:{})", "Flag()"]
PASSES = ["dispatch", "join-sharing", "sparse-updates"]
SIGNALS = ["Level()", "Dial(i:1)", "Dial(i:3)"]
NUMBERS = [-2, -0.5, 0, 0.25, 0.5, 1, 1.5, 2]


def filled(chance, pattern, variables):
    return pattern.format(*(chance.choice([*variables, "0", "1", "2", "3", "*", "1..2"]) for _ in range(2)))


def rule(chance, number):
    level, (x, y) = chance.randint(2, len(OPEN) + 1), chance.sample("xyz", 2)
    joins = chance.choice([[], [f"Edge(a:{x} b:{y})"], [f"Edge(a:{x} b:{y})", f"Heard(a:{y})"]])
    variables = [x, y] if joins else []
    readable = OPEN[:level] + CLOSED
    tests = [
        chance.choice(["", "", "-"]) + filled(chance, chance.choice(readable), variables)
        for _ in range(chance.randint(1, 2))
    ]
    targets = OPEN[level:] or [*CLOSED, "Sum()", "Selected(operator:o1)", "Selected(operator:o2)"]
    actions = [filled(chance, chance.choice(targets), variables) for _ in range(chance.randint(1, 2))]
    negation = "-" if chance.random() < 0.3 and actions[0].startswith(("Edge", "Flag", "Far")) else ""
    where = (
        f"Where: {x} != {y} + 1, {x} {chance.choice(['<', '!=', '=', '>='])} {chance.choice([y, 1, 2, 1.5])}"
        if joins
        else ""
    )
    return f"CONDITIONAL R{number} Conditions: {' '.join(joins + tests)} {where} Actions: {negation}{' '.join(actions)}"


def threshold(chance, number):
    read = filled(chance, chance.choice([*OPEN[:3], *CLOSED, *SIGNALS * 2, "Sum()"]), [])
    tests = [
        f"p {operator} {chance.choice(NUMBERS)}" for operator in chance.choice([">", "=", "<", "><", (">=", "<=")])
    ]
    action = chance.choice(["Total()", filled(chance, "Far(a:{})", [])])
    return f"CONDITIONAL R{number} Conditions: {read}=p Where: {', '.join(tests)} Actions: {action}"


def negation(chance, number):
    lacked = chance.choice(["Edge(a:{} b:{})"] * 3 + ["Flag()"]).format(chance.randint(0, 1), chance.randint(0, 3))
    return f"CONDITIONAL R{number} Conditions: -{lacked} Actions: Total() = {number}"


def recursion(chance, number):
    read = [filled(chance, chance.choice(["Reach(a:{} b:{})", "Edge(a:{} b:{})"]), []), "Reach(a:{} b:x)"]
    conditions = filled(chance, " ".join(read[chance.randint(0, 1) :]), []).replace(
        "b:x", chance.choice(["b:x", "b:1"])
    )
    action = filled(chance, "Reach(a:x b:{})" if "b:x" in conditions else "Reach(a:{} b:{})", [])
    start = chance.choice(["", "", f"CONDITIONAL S{number} Conditions: Edge(a:x b:y) Actions: Reach(a:y b:x)"])
    return f"CONDITIONAL R{number} Conditions: {conditions} Actions: {action} = {chance.choice([0.5, 0.9])} {start}"


def gated(chance, number):
    gate = filled(chance, chance.choice([*OPEN[1:3], *CLOSED]), [])
    factor = chance.choice(
        [
            "Function(a): [1 2]",
            "Function(_a_): [.2 .8]",
            "Tail(v:b) Function(a,_b_): [[.9 .1] [.4 .6]]",
            "Tail(v:1) Function(a): [3 1]",
        ]
    )
    return f"CONDITIONAL R{number} Conditions: {gate} Condacts: Head(v:a) {factor}"


KINDS = [rule, threshold, negation, recursion]


def percepts(chance):
    patterns = chance.sample(
        [*OPEN[:3], *CLOSED, "Tail(v:1)", "-Edge(a:{} b:{})", "-Flag()", "-Goal(v:*)"], chance.randint(0, 3)
    )
    cells = chance.sample(SIGNALS, chance.randint(0, 3))
    patterns += [chance.choice([f"-{cell}", *[f"{cell} = {chance.choice(NUMBERS)}"] * 3]) for cell in cells]
    return "  ".join(filled(chance, pattern, []) for pattern in patterns)


def model_text(chance):
    kinds = chance.choices([rule, gated, *KINDS], k=chance.choice([5, 20, 60]))
    return "\n".join([DECLARATIONS, *(kind(chance, number) for number, kind in enumerate(kinds))])


@pytest.mark.parametrize(
    "conditions",
    [
        "Seen(v:{0})=p Where: p > .5",
        "Dial(i:{0})=x Where: x > .5",
        "Level()=x Where: x >= {0}, x < {0} + 1",
        "-Edge(a:{0} b:0)",
        "Far(a:{0})",
    ],
)
def test_a_solve_has_no_instruction_for_each_rule(conditions):
    def solve(rules):
        text = "".join(f"CONDITIONAL R{n} Conditions: {conditions.format(n)} Actions: Far(a:0)\n" for n in range(rules))
        return printed(DECLARATIONS.replace("n = 0..3", "n = 0..99") + text)

    assert len(solve(20)) == len(solve(80))


def test_a_network_holds_only_the_gated_factors_that_match():
    def text(rules):
        rule = "CONDITIONAL R{0} Conditions: Heard(a:{0}) Condacts: Head(v:a) Function(a): [1 {0}]\n"
        return DECLARATIONS.replace("n = 0..3", "n = 0..99") + "".join(map(rule.format, range(rules)))

    assert len(printed(text(70))) == len(printed(text(100)))
    agent = sigma.Agent(sigma.parse(text(100)))
    for heard, odds in (([3], 3), ([90, 2], 180), ([], 1), ([2, 5, 90], 900), ([5], 5)):
        agent.step(Heard=[(value,) for value in heard])
        assert agent["Head"][1] == pytest.approx(odds / (1 + odds))
    assert "R5" in str(agent.why("Head(v:1)"))


def test_a_large_input_costs_only_the_cells_that_are_perceived():
    model = sigma.parse("TYPE n = 0..9999  PREDICATE Dial(i:n) signal")
    assert count(printed("TYPE n = 0..9999  PREDICATE Dial(i:n) signal"), "override") == 0
    agent = sigma.Agent(model)
    assert len(agent._core.program.space.signal_cells) < 20
    agent.step("Dial(i:7) = 2  -Dial(i:7..8) = .5")
    assert agent["Dial"].to_numpy()[6:10].tolist() == [0, 1.5, -0.5, 0]
    agent.step("Dial(i:9) = 1")
    assert "1, perceived" in str(agent.why("Dial(i:9)")) and "not perceived" in str(agent.why("Dial(i:7)"))
    assert agent["Dial"].to_numpy()[6:10].tolist() == [0, 0, 0, 1]


@pytest.mark.parametrize("seed", range(12))
def test_many_rules_agree_with_the_interpreter(seed):
    chance = Random(seed)
    draft = Draft([model_text(chance)], [], [percepts(chance) for _ in range(5)], passes=dict.fromkeys(PASSES, True))
    assert disagreement(draft) is None, draft.text()


@pytest.mark.parametrize("seed", range(20))
def test_queries_failures_and_resets_leave_the_right_rules_awake(seed):
    chance = Random(seed)
    model = sigma.parse(model_text(chance))
    agents = [sigma.Agent(model, 0, passes=dict.fromkeys(PASSES, on)) for on in (True, False)]
    for _ in range(40):
        call, given = chance.choice(["step", "step", "query", "perceive", "fail", "reset", "fork"]), percepts(chance)
        for position, agent in enumerate(agents):
            if call == "fail":
                with pytest.raises(sigma.CycleError):
                    agent.step(f"{given} -Seen(v:*)")
            elif call == "fork":
                agents[position] = sigma.Agent.from_snapshot(agent.snapshot())
            else:
                getattr(agent, call)(*[given] * (call != "reset"))
        for name in model.predicates:
            assert agents[0][name].to_numpy() == pytest.approx(agents[1][name].to_numpy()), (call, name)


def test_a_threshold_on_a_sparsely_written_closed_signal_reads_what_is_stored():
    model = sigma.parse("""
        PREDICATE Level() signal closed  PREDICATE High()
        CONDITIONAL Drain  Conditions: Level() = v  Actions: Level() = v/2
        CONDITIONAL Watch  Conditions: Level() = v  Where: v > .4  Actions: High()""")
    agent = sigma.Agent(model, passes={"dispatch": True, "sparse-updates": True})
    agent.step(Level=0.5)
    assert float(agent["High"]) == 1
