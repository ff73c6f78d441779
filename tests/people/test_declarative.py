import itertools
import math
import re

import numpy as np
import pytest

import sigma

PAIRS = """
TYPE word = {{...}}
TYPE digit = 0..9
PREDICATE Pair(word:word digit:digit) closed {options}
PREDICATE Study(word:word digit:digit)
PREDICATE Drop(word:word)
CONDITIONAL Store   Conditions: Study(word:w digit:d)  Actions: Pair(word:w digit:d)
CONDITIONAL Forget  Conditions: Drop(word:w)           Actions: -Pair(word:w)
{more}
"""


def agent_with(options="declarative", more="", seed=0):
    return sigma.Agent(sigma.parse(PAIRS.format(options=options, more=more)), seed=seed)


def activations(beliefs):
    return {cell: beliefs["ActivationPair"][cell] for cell, _ in beliefs["CandidatePair"].items()}


def recalled(beliefs):
    return dict(beliefs["RecalledPair"].items())


@pytest.mark.parametrize(("seed", "decay"), list(enumerate([0, 0.1, 0.5, 0.5, 0.9, 1.4, 2])))
def test_activation_follows_every_kind_of_use(seed, decay, tmp_path):
    random, agent = np.random.default_rng(seed), agent_with(f"declarative(decay={decay})")
    uses, now = {}, 0.0
    for _ in range(150):
        now += 0.05 + 10 ** random.uniform(-2, 7) * (random.random() < 0.7)
        word, digit, event = f"w{random.integers(3)}", int(random.integers(2)), random.integers(12)
        cell = word, digit
        if event == 0:
            agent.step(Time=now, Drop=word)
            uses = {other: times for other, times in uses.items() if other[0] != word}
        elif event == 1:
            agent.save(tmp_path / "saved")
            agent = sigma.Agent.load(tmp_path / "saved")
        elif event < 8:
            agent.step({"Time": now, "Study" if event % 2 else "Pair": cell})
            uses.setdefault(cell, []).append(now)
        else:
            agent.step(f"Time() = {now!r} CuePair(word:{word})")
            strengths = {other: sum((now - t) ** -decay for t in times) for other, times in uses.items()}
            expected = {other: math.log(strength) for other, strength in strengths.items() if other[0] == word}
            assert activations(agent) == pytest.approx(expected, abs=0.01)
            for top in recalled(agent):
                assert expected[top] >= max(expected.values()) - 0.02
                uses[top].append(now)
            assert list(recalled(agent).values()) == [1] * bool(expected)


@pytest.mark.parametrize("decay", [0, 0.3, 0.5, 2])
@pytest.mark.parametrize("start", [0, -7, 1.7e9])
def test_uses_may_be_crowded_or_out_of_order(decay, start):
    random, agent, uses = np.random.default_rng(0), agent_with(f"declarative(decay={decay})"), []
    for _ in range(300):
        if random.random() < 0.02:
            agent.step(Drop="bank")
            uses = []
        gap = random.choice([0, 0.001, 0.05, -0.03, -5, 0.03 * random.random(), 0.1 * random.random()])
        uses.append(max(uses, default=start) + gap)
        agent.step({"Time": uses[-1], random.choice(["Study", "Pair"]): ("bank", 1)})
        now = max(uses) + random.choice([0, 0.05 * random.random(), 10 ** random.uniform(-1, 9.8)])
        expected = np.log((np.maximum(now - np.array(uses), 0.05) ** -decay).sum())
        assert activations(agent.query(Time=now, CuePair_digit=1)) == pytest.approx({("bank", 1): expected}, abs=0.01)


@pytest.mark.parametrize("others", [0, 1000])
def test_a_memory_cannot_be_sought_before_its_latest_use(others):
    agent = agent_with()
    agent.step(Time=1, Pair=[("card", 2), *((f"w{n}", 1) for n in range(others))])
    agent.step(Time=100, Pair=("bank", 1))
    with pytest.raises(sigma.CycleError, match="Time has been set back to before the latest use of a memory of Pair"):
        agent.step(Time=5, CuePair_digit=1)
    assert activations(agent.query(Time=5, CuePair_digit=2)) == pytest.approx({("card", 2): math.log(0.5)})
    agent.step(Drop="bank")
    assert recalled(agent.query(Time=5, Pair=("bank", 1), CuePair_digit=1)) == {("bank", 1): 1}


def test_uses_that_are_too_old_to_summarise_are_refused():
    agent = agent_with()
    agent.step(Time=0, Pair=[("bank", 1), ("card", 2)])
    agent.step(Time=1, Pair=("bank", 1))
    assert activations(agent.query(Time=1e16, CuePair_digit=2)) == pytest.approx({("card", 2): math.log(1e-8)})
    for now in (7e9, 1e16):
        with pytest.raises(sigma.CycleError, match="over two centuries old"):
            agent.query(Time=now, CuePair_digit=1)


def test_evidence_was_used_once_at_time_zero():
    agent = agent_with("declarative(latency=.4)", "EVIDENCE Pair(word:bank digit:3)")
    for _ in range(2):
        agent.step(Time=100, CuePair_word="bank")
        assert activations(agent) == pytest.approx({("bank", 3): math.log(0.1)})
        assert float(agent["Time"]) == pytest.approx(100 + 0.05 + 4)
        agent.reset()


def test_a_percept_counts_in_its_own_cycle_and_through_a_checkpoint(tmp_path):
    agent = agent_with(more="EVIDENCE Pair(word:bank digit:3)")
    agent.perceive(Time=4, Pair=[("bank", 3), ("card", 1)])
    agent.perceive(Pair=("card", 1))
    agent.save(tmp_path / "saved")
    found = activations(sigma.Agent.load(tmp_path / "saved").query("CuePair()"))
    assert found == pytest.approx({("bank", 3): math.log(0.5 + 0.05**-0.5), ("card", 1): math.log(0.05**-0.5)})


def test_a_failure_takes_the_time_of_the_threshold():
    agent = agent_with("declarative(threshold=-2 latency=.4)", "EVIDENCE Pair(word:bank digit:3)")
    beliefs = agent.query("Time() = 100  CuePair(word:bank)")
    assert not recalled(beliefs)
    assert float(beliefs["Duration"]) == pytest.approx(0.4 * math.exp(2))
    assert float(agent.query(Time=100)["Duration"]) == 0


def test_noise_is_logistic_and_ties_are_fair():
    agent = agent_with("declarative(noise=.5 threshold=-1)", "EVIDENCE Pair(word:bank digit:3)")
    even = agent_with(more="EVIDENCE Pair(word:bank digit:{3, 4})")
    counts = np.zeros(2)
    for _ in range(2000):
        for number, each in enumerate((agent, even)):
            each.step(Time=16, CuePair_word="bank")
            counts[number] += ("bank", 3) in recalled(each)
            each.reset()
    assert counts / 2000 == pytest.approx([1 / (1 + math.exp((-1 + math.log(4)) / 0.5)), 0.5], abs=0.035)


@pytest.mark.parametrize(
    ("cue", "found"),
    [
        ("CuePair()", "a1 a2 b1 b3"),
        ("CuePair(digit:1)", "a1 b1"),
        ("CuePair(word:a digit:*)", "a1 a2"),
        ("CuePair(word:b digit:1)", "b1"),
        ("CuePair(word:b digit:2)", ""),
        ("CuePair(word:new)", ""),
        ("CuePair(digit:2..3)", "a2 b3"),
        ("CuePair(word:a) CuePair(digit:1)", "a1"),
        ("CuePair(word:a digit:2) CuePair(word:b digit:1)", "a2 b1"),
    ],
)
@pytest.mark.parametrize("by_action", [False, True])
def test_what_a_cue_matches(cue, found, by_action):
    more = "EVIDENCE Pair(word:a digit:1..2) Pair(word:b digit:{1, 3})\n"
    quoted = cue.replace(":a", ':"a"').replace(":b", ':"b"').replace(":new", ':"new"')
    agent = agent_with(more=more + f"CONDITIONAL Ask Actions: {quoted}" * by_action)
    beliefs = agent.query(None if by_action else cue)
    assert sorted(f"{word}{digit}" for word, digit in activations(beliefs)) == found.split()


def test_spreading_and_mismatch():
    more = "EVIDENCE Pair(word:a digit:1..3) Pair(word:b digit:1)"
    beliefs = agent_with("declarative(decay=0 spread=1.6 mismatch=2)", more).query(CuePair=("a", 1))
    word, digit = (1.6 - math.log(4)) / 2, (1.6 - math.log(3)) / 2
    expected = {("a", 1): word + digit, ("a", 2): word - 2, ("a", 3): word - 2, ("b", 1): digit - 2}
    assert activations(beliefs) == pytest.approx(expected, abs=1e-6)


def test_a_memory_is_held_to_the_nearest_request():
    text = "TYPE t = {...} PREDICATE M(x:t y:t z:t) closed declarative(decay=0 mismatch=2)"
    random, agent = np.random.default_rng(0), sigma.Agent(sigma.parse(text))
    memories = list(itertools.product("abc", repeat=3))
    agent.step(M=memories)
    for _ in range(60):
        whole = [memories[k] for k in random.choice(27, random.integers(4), replace=False)]
        parts = {k: random.choice(["a", "b", "c"], 2).tolist() for k in range(3) if random.random() < 0.3}
        requests = [dict(enumerate(cue)) for cue in whole] + [parts] * bool(parts)
        beliefs = agent.query({"CueM": whole} | {f"CueM_{'xyz'[k]}": list(set(values)) for k, values in parts.items()})
        for memory in memories if requests else ():
            misses = min(sum(memory[k] not in values for k, values in request.items()) for request in requests)
            assert beliefs["ActivationM"][memory] == pytest.approx(-2 * misses, abs=1e-6)


def test_a_value_excites_a_memory_once():
    text = "TYPE n = 0..9 PREDICATE Sum(a:n b:n c:n) closed declarative(decay=0 spread=4 mismatch=0)"
    agent = sigma.Agent(sigma.parse(text))
    agent.step(Sum=[(3, 3, 3), (3, 4, 3), (5, 4, 4)])
    three, four = [(4 - math.log(1 + 2)) / 2] * 2  # two memories hold each
    found = dict(agent.query("CueSum(a:3 b:4)")["ActivationSum"].items())
    assert found == pytest.approx({(3, 3, 3): three, (3, 4, 3): three + four, (5, 4, 4): four}, abs=1e-6)


def test_settings_are_live_parameters_and_parts_have_their_own(tmp_path):
    (tmp_path / "part.sigma").write_text(
        "PARAMETER d = .5 TYPE t = {x} PREDICATE M(v:t) closed declarative(decay=d) EVIDENCE M(v:x)"
        " CONDITIONAL Ask Actions: CueM()"
    )
    (tmp_path / "main.sigma").write_text('IMPORT "part" as a IMPORT "part" as b with d = 1')
    agent = sigma.Agent(sigma.load(tmp_path / "main.sigma"))
    assert "a.d" in agent.model.live
    agent.set(**{"a.d": 0.25})
    beliefs = agent.query(Time=16)
    assert [beliefs[f"{part}.ActivationM"]["x"] for part in "ab"] == pytest.approx([-math.log(2), -math.log(16)])


def test_why_and_the_builder():
    builder = sigma.ModelBuilder()
    Fact = builder.predicate("Fact", {"n": builder.type("n", range(10**6))}, closed=True, declarative={"latency": 2})
    builder.evidence(Fact(n=7))
    agent = sigma.Agent(builder.build())
    agent.step(CueFact=7)
    assert "Fact-Recall" in str(agent.why("RecalledFact(n:7)"))
    assert "Fact-Base-Level" in str(agent.why("ActivationFact(n:7)"))


def test_why_cites_the_line_that_declares_a_memory():
    agent = agent_with(more="PREDICATE Here(digit:digit) closed episodic")
    agent.step(Pair=("bank", 1), Here=1, CuePair_digit=1)
    agent.step(CueHere=1)
    assert set(re.findall(r"line (\d+)", str(agent.why("RecalledHere(digit:1)")))) == {"9"}
    assert "Clock-Tick (line" not in (told := str(agent.why("Time()"))) and "Clock-Tick" in told
    agent.step(CuePair_digit=1)
    assert set(re.findall(r"line (\d+)", str(agent.why("ActivationPair(word:bank digit:1)")))) == {"4"}


def test_the_clock():
    agent = sigma.Agent(sigma.parse("PREDICATE Slow() CONDITIONAL Wait Conditions: Slow() Actions: Duration() = 2"))
    agent.step()
    agent.step(Slow=True)
    assert float(agent["Time"]) == pytest.approx(2.1)
    assert "Duration" not in sigma.parse("PREDICATE Time() closed CONDITIONAL C Actions: Time()").predicates


@pytest.mark.parametrize(
    ("options", "more", "message"),
    [
        ("declarative(decai=.5)", "", "did you mean decay"),
        ("declarative(decay=3)", "", "between 0 and 2"),
        ("declarative(noise=s)", "", "s"),
        ("declarative(.5)", "", "have names"),
        ("declarative episodic", "", "both episodic and declarative"),
        ("declarative signal", "", "must be a fact"),
        ("declarative", "CONDITIONAL C Actions: -CuePair(digit:1)", "cannot be negated"),
        ("declarative", "CONDITIONAL C Actions: CuePair(digti:1)", "did you mean digit"),
        ("declarative", "PREDICATE Time() closed", "declares Time itself"),
        ("lasting(decay=1)", "", "has no settings"),
        ("episodic(best)", "", "nearest"),
    ],
)
def test_mistakes_are_named(options, more, message):
    with pytest.raises(sigma.ModelError, match=message) as caught:
        agent_with(options, more)
    assert "<built in>" not in str(caught.value)


def test_a_conditional_that_is_added_later_uses_memories():
    agent = agent_with()
    agent.add("CONDITIONAL Rehearse Conditions: Drop(word:w) Actions: Pair(word:w digit:1)")
    agent.step(Time=5, Drop="bank")
    assert activations(agent.query(Time=9, CuePair_digit=1)) == pytest.approx({("bank", 1): math.log(0.5)})


SUMS = """
TYPE n = 0..5  PREDICATE Goal(v:n)  PREDICATE Guess(v:n%)
PREDICATE Sum(a:n b:n total:n) closed declarative(decay=0 {options})  EVIDENCE Sum(a:1 b:2 total:3)
CONDITIONAL Ask  Conditions: Goal(v:x)  Actions: {cue}
"""


@pytest.mark.parametrize("cue", ["CueSum(a:x+1 b:2)", "CueSum(a:x+1)", "CueSum(a:x+1 b:2 total:3)"])
def test_a_cue_whose_value_leaves_its_type_fits_no_memory(cue):
    agent = sigma.Agent(sigma.parse(SUMS.format(options="", cue=cue)))
    for goals, found in ({5}, 0), ({0}, 1), ({0, 5}, 1), ({4}, 0):
        assert agent.query(Goal=goals)["RecalledSum"][1, 2, 3] == found


def test_a_value_that_leaves_its_type_is_a_mismatch():
    agent = sigma.Agent(sigma.parse(SUMS.format(options="mismatch=2", cue="CueSum(a:x+1 b:2)")))
    assert [agent.query(Goal={goal})["ActivationSum"][1, 2, 3] for goal in (0, 4, 5)] == pytest.approx(
        [0, -2, -2], abs=1e-6
    )


@pytest.mark.parametrize("degree", [0, 0.001, 0.3, 0.6])
def test_a_faint_part_of_a_perceived_cue_does_not_cancel_the_rest(degree):
    agent = sigma.Agent(sigma.parse(SUMS.format(options="", cue="CueSum(a:x)")))
    assert agent.query(f"CueSum(a:1) CueSum(b:2) = {degree}")["RecalledSum"].best() == (1, 2, 3)


@pytest.mark.parametrize("arguments", ["a:n", "a:n b:boolean"])
def test_a_cue_from_a_belief_seeks_its_likeliest_value(arguments):
    text = f"""TYPE n = 0..2  PREDICATE Guess(v:n%)  PREDICATE Known({arguments}) closed declarative  EVIDENCE Known()
        CONDITIONAL Ask  Conditions: Guess(v:x)  Actions: CueKnown(a:x)"""
    (agent := sigma.Agent(sigma.parse(text))).step(Guess=[0.3, 0.4, 0.3])
    assert [agent.read(f"RecalledKnown(a:{value})") for value in range(3)] == [0, 1, 0]


def test_a_history_of_uses_is_not_silently_made_one_use():
    agent = agent_with()
    agent.perceive(Time=1, Pair=("a", 1))
    for later in {"Time": 50, "Pair": ("a", 1)}, "Time() = 50":
        with pytest.raises(sigma.DataError, match=r"memories of Pair wait to be used.*step\(Time=5, Pair="):
            agent.perceive(later)
    agent.step()
    agent.perceive(Time=50, Pair=("a", 1))
    agent.step()
    activation = agent.query(Time=101, CuePair_word="a")["ActivationPair"]["a", 1]
    assert activation == pytest.approx(math.log(100**-0.5 + 51**-0.5), abs=0.01)
