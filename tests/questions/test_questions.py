"""`posterior`, `mpe` and `sample` on discrete models. The oracle checks them on random ones with rules."""

import itertools
import math
import pickle
from functools import partial

import numpy as np
import pytest

import sigma
from sigma.runtime.core import Core
from sigma.runtime.questions import plain

ALTERNATING = """
TYPE day = 1..DAYS  TYPE sky = {rain, sun}  PREDICATE Sky(day:day value:sky%)
CONDITIONAL Turn  Condacts: Sky(day:d value:a) Sky(day:d+1 value:b)  Function(a,_b_): [[0 1] [1 0]]
  Learning: off  Summary: max
"""


def random_network(seed, count=7):
    """A plain network with ties and zeros, and its joint table."""
    random, builder = np.random.default_rng(seed), sigma.ModelBuilder()
    sizes, joint = random.integers(1, 4, count), np.ones([1] * count)
    nodes = [
        builder.predicate(f"V{k}", {"v": builder.type(f"t{k}", range(n))}, unique="v") for k, n in enumerate(sizes)
    ]
    names = sigma.variables(" ".join(f"x{k}" for k in range(count)))
    for child in range(count):
        scope = [*sorted(random.permutation(child)[: random.integers(4)]), child]
        values = random.integers(0, 3, sizes[scope]).astype(float)
        values[..., 0] += ~values.any(axis=-1)
        directed = seed % 3 or child % 2
        values /= values.sum(axis=-1, keepdims=True) if directed else 1
        given, children = [names[k] for k in scope[: -1 if directed else None]], [names[child]] * bool(directed)
        condacts = [nodes[k](v=names[k]) for k in scope]
        learning = {"learning": False} if directed else {}
        builder.conditional(f"F{child}", condacts=condacts, given=given, children=children, values=values, **learning)
        joint = joint * values.reshape([sizes[k] if k in scope else 1 for k in range(count)])
    return builder.build(), joint / joint.sum()


def find_all_marginals_early(monkeypatch):
    for name in "LEAST_REPAID", "ORDERING_WORK":
        monkeypatch.setattr(plain, name, 0)


def grid(side, **options):
    text = f"""TYPE n = 1..{side}  PREDICATE Spin(x:n y:n value:boolean%)
        CONDITIONAL Across Condacts: Spin(x:x y:y value:a) Spin(x:x+1 y:y value:b) Function(a,b): [[1.1 1] [1 1.1]]
        CONDITIONAL Down   Condacts: Spin(x:x y:y value:a) Spin(x:x y:y+1 value:b) Function(a,b): same as Across"""
    return sigma.Agent(sigma.parse(text), **options)


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("all_at_once", [False, True])
def test_plain_networks_agree_with_enumeration(seed, all_at_once, monkeypatch):
    if all_at_once:
        find_all_marginals_early(monkeypatch)
    (model, joint), random = random_network(seed), np.random.default_rng(seed)
    agent, given = sigma.Agent(model), {}
    for k in random.permutation(joint.ndim)[: seed % 4]:
        given[f"V{k}"] = value = int(random.integers(joint.shape[k]))
        joint = joint * (np.arange(joint.shape[k]) == value).reshape([-1 if j == k else 1 for j in range(joint.ndim)])
    if not joint.any():
        for ask in (agent.mpe, lambda given: agent.sample(1, given), lambda given: agent.posterior("V0", given=given)):
            with pytest.raises(sigma.CycleError, match="impossible: no value is left"):
                ask(given)
        return
    for axes in [*([k] for k in range(joint.ndim)), [5, 1], [0, 6, 3]]:
        expected = np.einsum(joint, range(joint.ndim), axes) / joint.sum()
        assert agent.posterior(*(f"V{k}" for k in axes), given=given).to_numpy() == pytest.approx(expected)
    best = agent.mpe(given)
    assert joint[*best.values()] == pytest.approx(joint.max()) == math.exp(best.log_probability)
    counts = np.zeros(joint.shape)
    np.add.at(counts, tuple(agent.sample(20_000, given, seed).values()), 1)
    assert counts / 20_000 == pytest.approx(joint / joint.sum(), abs=0.02) and not counts[joint == 0].any()


@pytest.mark.parametrize("days", [2, 5, 200])
def test_the_best_values_of_tied_max_marginals_are_one_assignment(days):
    agent = sigma.Agent(sigma.parse(ALTERNATING.replace("DAYS", str(days))))
    recorded = agent.run(cycles=1, record="Sky")["Sky"].best()[0]
    for path in (agent.query()["Sky"].best(), agent["Sky"].best(), recorded, agent.mpe()["Sky"]):
        assert all(today != tomorrow for today, tomorrow in itertools.pairwise(path))
    assert agent.query()["Sky"].to_numpy() == pytest.approx(0.5, abs=1e-15)


def test_a_path_too_unlikely_for_floats():
    agent = sigma.Agent(sigma.load("hmm_smoothing", days=3000))
    given = {"Umbrella": [{True: 1e-200}, {False: 1e-200}] * 1500}
    found = agent.mpe(given)
    steps = [0.7 if a == b else 0.3 for a, b in itertools.pairwise(found["Weather"])]
    signs = {("rain", "true"): 0.9, ("rain", "false"): 0.1, ("sun", "true"): 0.2, ("sun", "false"): 0.8}
    seen = map(signs.get, zip(found["Weather"], found["Umbrella"], strict=True))
    assert found.log_probability == pytest.approx(np.log([0.5, *steps, *seen]).sum() + 3000 * math.log(1e-200))
    expected = agent.query(given)["Weather"][7, "rain"]
    assert agent.posterior("Weather.7", given=given)["rain"] == pytest.approx(expected)
    assert np.mean([path[6] == "rain" for path in agent.sample(300, given, 0)["Weather"]]) == pytest.approx(
        expected, abs=0.1
    )


def test_questions_change_nothing_and_keep_no_new_word():
    agent = sigma.Agent(sigma.load("pos_hmm"), seed=0)
    agent.run(
        {"Word": [["the", "can"], ["we", "can", "swim"]] * 5, "Tag": [["DET", "NOUN"], ["PRON", "AUX", "VERB"]] * 5}
    )
    before, words = pickle.dumps(agent), ["we", "can", "fly"] + ["the", "can"] * 40
    assert agent.mpe({"Word": words[:3]}) == {"Word": words[:3], "Tag": ["PRON", "AUX", "VERB"]}
    assert agent.posterior("Tag.0", "Tag.1", given={"Word": words[:3]}).best() == ("PRON", "AUX")
    assert pickle.dumps(agent) == before
    assert agent.sample(2, {"Word": words})["Word"] == [words] * 2 and "fly" not in agent.function("Emit").labels("w")
    with pytest.raises(sigma.UnknownNameError, match=r"no row Tag\.3"):
        agent.posterior("Tag.3", given={"Word": words[:3]})


def test_a_sample_is_data_to_learn_from_and_its_seed_repeats_it():
    agent = sigma.Agent(sigma.load("hmm_smoothing"))
    draws = agent.sample(50)
    assert draws == agent.sample(50, seed=draws.seed) != agent.sample(50, seed=draws.seed + 1)
    assert agent.run(draws).cycles == 50 and agent.sample(0) == {"Weather": [], "Umbrella": []}


def test_percepts_that_wait_for_the_next_cycle_count():
    model, _ = random_network(1)
    agent = sigma.Agent(model)
    agent.perceive(V6=agent.mpe()["V6"])
    assert agent.posterior("V6").to_numpy().max() == 1


def test_a_plain_network_is_not_planned_until_it_must_be(monkeypatch):
    model, joint = random_network(1, count=16)
    with monkeypatch.context() as patch:
        patch.setattr(Core, "new", None)
        agent = sigma.Agent(model, seed=3)
        belief = agent.posterior("V15", given="V0(v:0)")
        assert agent.mpe().log_probability == pytest.approx(math.log(joint.max())) and agent.seed == 3
    assert agent.query(V0=0)["V15"].to_numpy() == pytest.approx(belief.to_numpy()) and agent.seed == 3


def test_a_plain_network_that_cannot_be_held_is_refused_at_once():
    model = sigma.parse("""
        TYPE big = 0..2000000000  PREDICATE A(v:boolean%)  PREDICATE B(v:big%)
        CONDITIONAL C Condacts: A(v:a) Function(_a_): [.3 .7] Learning: off
    """)
    with pytest.raises(sigma.LimitError, match="B is too large to hold"):
        sigma.Agent(model)


def test_past_the_budget_one_target_is_approximate_and_the_rest_refuse():
    agent = grid(8, budget=64)
    assert agent.posterior("Spin.1.1", given={"Spin.1.2": True}).status == "approximate"
    assert grid(8).posterior("Spin.1.1").status == "exact"
    weigh = partial(agent.log_evidence, {"Spin.1.2": True})
    for ask in (agent.mpe, lambda: agent.sample(1), lambda: agent.posterior("Spin.1.1", "Spin.2.2"), weigh):
        with pytest.raises(sigma.LimitError, match="budget of 64 cells, since the rows of Spin"):
            ask()


@pytest.mark.parametrize("given", [{"V0": 9}, {"V9": 0}, {"V0": [0.5] * 7}, "V0(v:", 3, {"V0": 0.5}])
def test_bad_evidence_gets_the_error_of_a_query(given):
    agent = sigma.Agent(random_network(1)[0])
    with pytest.raises(sigma.SigmaError) as expected:
        agent.query(given)
    for ask in (agent.mpe, lambda given: agent.sample(1, given), lambda given: agent.posterior("V1", given=given)):
        with pytest.raises(type(expected.value)) as found:
            ask(given)
        assert str(found.value) == str(expected.value)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ((), "one or more predicates"),
        (("Wether",), "did you mean Weather"),
        (("Weather", "Umbrella"), r'must name one, as in "Weather\.DAY"'),
        (("Weather.1", "Weather.1"), "named twice"),
        (("Weather.1", "Halt"), "Halt is closed"),
        (("Weather.9",), "9"),
        (("Weather", {"Umbrella.1": True}), "percepts after given="),
    ],
)
def test_bad_targets(names, message):
    with pytest.raises(sigma.SigmaError, match=message):
        sigma.Agent(sigma.load("hmm_smoothing")).posterior(*names)


def test_draws_go_back_in_as_percepts_when_the_value_is_declared_first():
    agent = sigma.Agent(sigma.parse("TYPE n = 0..1  PREDICATE Bit(value:n% at:n)"))
    draws = agent.sample(2, "Bit(at:0 value:1) Bit(at:1 value:0)", seed=0)
    assert draws["Bit"] == [{(1, 0): 1, (0, 1): 1}] * 2
    assert agent.run(draws).log_evidence == pytest.approx([np.log(0.25)] * 2)


@pytest.mark.parametrize("arguments", ["x:s% i:n", "x:n% i:n", "x:s% i:n y:s%", "x:s% i:n y:n% j:s"])
def test_a_draw_and_an_assignment_are_whole_as_percepts_in_any_order_of_arguments(arguments):
    agent = sigma.Agent(sigma.parse(f"TYPE s = {{a, b}}  TYPE n = 0..1  PREDICATE P({arguments})"))
    likeliest = agent.mpe()
    assert agent.log_evidence(likeliest) == pytest.approx(likeliest.log_probability)
    assert agent.run(agent.sample(8, seed=0)).log_evidence == pytest.approx([likeliest.log_probability] * 8)


@pytest.mark.parametrize(
    ("entries", "mode", "density"), [("x<[0,5)>", 5, 0.4), ("x<[0,10)>", 10, 0.2), ("10-x<*>", 0, 0.2)]
)
def test_a_mode_at_the_end_of_a_piece_is_a_possible_value(entries, mode, density):
    agent = sigma.Agent(sigma.parse(f"""
        TYPE r = [0, 10)  PREDICATE X(value:r%)
        CONDITIONAL P Condacts: X(value:x) Function(_x_): {entries} Learning: off
    """))  # fmt: skip
    likeliest = agent.mpe()
    assert likeliest["X"] == pytest.approx(mode)
    assert [likeliest.log_probability, agent.log_evidence(likeliest)] == pytest.approx([math.log(density)] * 2)


def test_the_evidence_is_summed_though_the_beliefs_are_max_marginals():
    agent = sigma.Agent(sigma.parse("""
        PREDICATE A(value:boolean%)  PREDICATE B(value:boolean%)
        CONDITIONAL Prior Condacts: A(value:a) Function(_a_): [.3 .7]
        CONDITIONAL Link Condacts: A(value:a) B(value:b) Function(a,_b_): [[.9 .1] [.5 .5]] Summary: max
    """))  # fmt: skip
    assert [agent.log_evidence({"B": b}) for b in (True, False)] == pytest.approx(np.log([0.38, 0.62]))


@pytest.mark.parametrize("leak", [0.2, 1e-40])
def test_many_targets_on_the_same_evidence_come_from_one_pass(leak, monkeypatch):
    """With the smaller leak, the evidence is too unlikely for floats."""
    builder, (a, b) = sigma.ModelBuilder(), sigma.variables("a b")
    nodes = [builder.predicate(f"V{k}", {"v": builder.type(f"t{k}", range(2))}, unique="v") for k in range(60)]
    for k in range(1, 60):
        condacts, values = [nodes[k // 3](v=a), nodes[k](v=b)], [[1 - leak, leak], [2 * leak, 1 - 2 * leak]]
        builder.conditional(f"F{k}", condacts=condacts, given=[a], children=[b], values=values, learning=False)
    agent, asked, ask = sigma.Agent(builder.build()), [], plain.PlainSolver.ask
    find_all_marginals_early(monkeypatch)
    monkeypatch.setattr(plain.PlainSolver, "ask", lambda *given, **named: asked.append(1) or ask(*given, **named))
    given = {f"V{k}": k % 2 for k in range(20, 60)}
    for given["V59"] in 0, 1:
        beliefs = agent.query(given)
        for name in (f"V{k}" for k in range(60)):
            assert agent.posterior(name, given=given).to_numpy() == pytest.approx(beliefs[name].to_numpy(), 1e-9, 0)
    assert len(asked) == 4
