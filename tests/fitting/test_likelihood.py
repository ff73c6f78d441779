"""Learning by likelihood, beyond the slopes that the oracle checks on random models."""

from itertools import product

import numpy as np
import pytest

import sigma
from sigma.errors import LimitError

RING = """
TYPE site = 0..3  TYPE spin = {down, up}
PREDICATE Spin(at:site value:spin%)
CONDITIONAL Couple  Condacts: Spin(at:i value:a) Spin(at:i+1 value:b)  Function(a,b): START  Learning: OPTIONS
CONDITIONAL Close   Condacts: Spin(at:3 value:a) Spin(at:0 value:b)    Function(a,b): same as Couple
"""
STATES = np.array(list(product([0, 1], repeat=4)))
AGREEMENT = np.where(np.roll(STATES, 1, axis=1) == STATES, 1, -1).sum(axis=1)
SENTENCES = {
    "Feature": [[[word] * 5 for word in line.split()] for line in ("the can fell", "we can swim now", "we fell")] * 3,
    "Tag": [["DET", "NOUN", "VERB"], ["PRON", "AUX", "VERB", "ADV"], ["PRON", "VERB"]] * 3,
}


def ring(start="uniform", options="maximize Likelihood"):
    return sigma.parse(RING.replace("START", start).replace("OPTIONS", options))


def coupling(agent):
    return np.log(agent.function("Couple").to_numpy()).ravel() @ [1, -1, -1, 1] / 4


@pytest.mark.parametrize("batching", [False, True])
def test_an_ising_coupling_is_the_maximum_likelihood_estimate(batching):
    def expected(strength):
        return np.average(AGREEMENT, weights=np.exp(strength * AGREEMENT))

    odds = np.exp(0.4 * AGREEMENT)
    drawn = np.random.default_rng(0).choice(len(STATES), 2000, p=odds / odds.sum())
    agent = sigma.Agent(ring(), passes={"batching": batching})
    assert agent.fit({"Spin": np.array(["down", "up"])[STATES[drawn]].tolist()}).converged
    standard_error = 1 / np.sqrt(len(drawn) * AGREEMENT[drawn].var())
    assert coupling(agent) == pytest.approx(0.4, abs=2 * standard_error)
    assert expected(coupling(agent)) == pytest.approx(AGREEMENT[drawn].mean(), abs=0.005)


@pytest.mark.parametrize("batching", [False, True])
def test_past_the_budget_it_uses_the_loopy_beliefs_and_says_so(batching):
    model = ring("[[2 1] [1 2]]", "maximize Likelihood rate=1")
    agent = sigma.Agent(model, budget=0, passes={"batching": batching})
    assert agent.run({"Spin": [["up"] * 4]}).status == "approximate"
    # With nothing perceived, loopy messages are flat, so each pair's belief is its own factor.
    slopes = np.log(agent.function("Couple").to_numpy() / [[2, 1], [1, 2]])
    np.testing.assert_allclose(slopes, 4 * (np.array([[0, 0], [0, 1]]) - np.array([[2, 1], [1, 2]]) / 6), atol=1e-6)


@pytest.mark.parametrize("batching", [False, True])
def test_odds_beyond_the_floats_give_the_same_slopes(batching):
    chain = RING.replace("OPTIONS", "maximize Likelihood rate=1").rpartition("CONDITIONAL Close")[0]
    agents = [
        sigma.Agent(sigma.parse(chain.replace("START", f"[[2{e} 1{e}] [1{e} 3{e}]]")), passes={"batching": batching})
        for e in ("", "e-300")
    ]
    for agent in agents:
        agent.step("Spin(at:0 value:up) = 1e-100  Spin(at:3 value:down)")
    plain, tiny = (agent.function("Couple").to_numpy() for agent in agents)
    np.testing.assert_allclose(tiny * 1e300, plain, rtol=1e-9)


@pytest.mark.parametrize("name", ["pos_crf", "pos_neural"])
def test_learning_goes_on_alike_after_a_checkpoint_or_an_export(name, tmp_path):
    agent = sigma.Agent(sigma.load(name), seed=0)
    agent.run(SENTENCES)
    agent.save(tmp_path / "a.agent")
    others = [
        sigma.Agent.load(tmp_path / "a.agent"),
        sigma.Agent(sigma.parse(agent.model.text(agent.learned_tables()))),
    ]
    for each in (agent, *others):
        each.run(SENTENCES)
    for other in others:
        np.testing.assert_allclose(other.function("Follow").to_numpy(), agent.function("Follow").to_numpy(), rtol=1e-6)


def test_sentences_may_be_lists_mappings_or_steps():
    kinds = ["word", "suffix", "shape", "before", "after"]
    as_mappings = [[dict(zip(kinds[::-1], word, strict=True)) for word in line] for line in SENTENCES["Feature"]]
    first, second, third = agents = [sigma.Agent(sigma.load("pos_crf")) for _ in range(3)]
    first.run(SENTENCES)
    second.run(SENTENCES | {"Feature": as_mappings})
    for features, tags in zip(*SENTENCES.values(), strict=True):
        third.step(Feature=features, Tag=tags)
    for agent in agents:
        assert agent.query(Feature=SENTENCES["Feature"][1])["Tag"].best().tolist() == SENTENCES["Tag"][1]
        np.testing.assert_allclose(agent.function("Emit").to_numpy(), first.function("Emit").to_numpy())


def test_a_missing_signal_teaches_nothing():
    agent = sigma.Agent(
        sigma.parse("""
        PREDICATE X() signal  PREDICATE Score(of:boolean) signal  PREDICATE Y(value:boolean%)
        CONDITIONAL Weigh  Conditions: X() = x  Actions: Score(of:y) = x + 1  Function(y): 0<*>
          Learning: maximize Likelihood
        CONDITIONAL Supply  Conditions: Score(of:y) = s  Actions: Y(value:y) = exp(s)""")
    )
    agent.step(X=None, Y=True)
    assert agent.unchanged == ["Weigh"] and "was missing" in str(agent.why("Function Weigh"))
    agent.step(X=0, Y=True)
    assert "to maximize Likelihood" in str(agent.why("Function Weigh"))


def test_a_model_keeps_its_own_likelihood():
    model = sigma.parse("""
        PREDICATE Likelihood() signal
        CONDITIONAL Weight  Actions: Likelihood()  Function(): -1<>  Learning: maximize Likelihood""")
    agent = sigma.Agent(model)
    agent.step()
    assert float(agent.function("Weight")) == pytest.approx(-0.99)


def test_the_builder_writes_it():
    builder, (v, s) = sigma.ModelBuilder(), sigma.variables("v s")
    side = builder.type("side", ["left", "right"])
    score = builder.predicate("Score", {"of": side}, signal=True)
    choice = builder.predicate("Choice", {"value": side}, unique="value")
    learning = {"maximize": "Likelihood", "rate": 1}
    builder.conditional("Bias", actions=[score(of=v)], given=[v], values=[0, 0], learning=learning)
    supplied = choice(value=v).equals(sigma.apply("exp", s))
    builder.conditional("Supply", conditions=[score(of=v).equals(s)], condacts=[supplied])
    agent = sigma.Agent(builder.build())
    agent.step(Choice="left")
    assert agent.function("Bias").to_numpy().tolist() == [0.5, -0.5]


@pytest.mark.parametrize(
    ("conditional", "words"),
    [
        ("Condacts: A(value:a)  Function(a): uniform  Learning: minimize Likelihood", "has no minimum"),
        ("Condacts: A(value:a)  Function(a): uniform  Learning: maximize Likelyhood", "did you mean Likelihood"),
        ("Condacts: A(value:a)  Function(_a_): uniform  Learning: maximize Likelihood", "has a child"),
        ("Actions: A(value:a)  Function(a): [1 -1]  Learning: maximize Likelihood", "cannot be negative"),
        ("Actions: S()  Function(): 1<>  Learning: maximize Likelihood", "no feedback from Likelihood can reach"),
        ("Condacts: A(value:a)  Function(a): uniform  Learning: maximize Likelihood  Summary: max", "Summary: max"),
        ("Condacts: R(value:r)  Function(r): uniform  Learning: maximize Likelihood", "a real variable"),
        ("Conditions: S() = s  Condacts: A(value:a) = s  Actions: F(of:a)", "beside an action"),
    ],
)
def test_what_cannot_learn_so_is_refused_by_name(conditional, words):
    declarations = "TYPE unit = [0, 1) PREDICATE A(value:boolean%) PREDICATE R(value:unit%) PREDICATE S() signal"
    with pytest.raises((sigma.ModelError, LimitError), match=words):
        sigma.Agent(sigma.parse(f"{declarations} PREDICATE F(of:boolean) CONDITIONAL C {conditional}"))


@pytest.mark.parametrize(("potential", "words"), [("-s", "negative weight"), ("exp(s)", "infinite or undefined")])
def test_a_potential_must_be_a_weight(potential, words):
    model = sigma.parse(f"""
        PREDICATE S(of:boolean) signal  PREDICATE A(value:boolean%)
        CONDITIONAL Supply  Conditions: S(of:a) = s  Condacts: A(value:a) = {potential}""")
    with pytest.raises(sigma.CycleError, match=f"Supply.*{words}"):
        sigma.Agent(model).step(S=[1000, 1])


@pytest.mark.parametrize("cut_short", ["by a missing value", "by a fault"])
def test_a_cycle_that_learns_nothing_leaves_no_slopes_for_the_next(cut_short):
    model = sigma.parse("""
        TYPE position = 0..*  PREDICATE Input() signal  PREDICATE Tag(at:position value:boolean%)
        CONDITIONAL Lean  Conditions: Input() = x  Condacts: Tag(at:0 value:t) = exp(x)
          Function(t): [1 2]  Learning: maximize Likelihood
        CONDITIONAL Follow  Condacts: Tag(at:i value:a) Tag(at:i+1 value:b)
          Function(a,b): [[1 0] [2 3]]  Learning: maximize Likelihood""")
    agent, plain = sigma.Agent(model), sigma.Agent(model)
    if cut_short == "by a fault":
        with pytest.raises(sigma.CycleError):
            agent.step(Input=1, Tag=[False, True])
    else:
        agent.step(Input=None, Tag=[True, True])
    for each in (agent, plain):
        each.step(Input=1, Tag=[True, False])
    assert agent.function("Follow") == plain.function("Follow")
