"""`Agent.fit`, against closed forms and plain EM."""

import numpy as np
import pytest

import sigma

PAIR = """
TYPE hue = {red, green, blue}  PREDICATE A(value:hue%)  PREDICATE B(value:hue%)
CONDITIONAL First   Condacts: A(value:a)             Function(_a_): [.5 .5 0]  Learning: prior=4
CONDITIONAL Second  Condacts: A(value:a) B(value:b)  Function(a,_b_): uniform
"""
CHAIN = """
TYPE time = 0..*  TYPE mode = 1..3  TYPE seen = SEEN
PREDICATE Mode(at:time value:mode%)  PREDICATE Seen(at:time value:seen%)
CONDITIONAL Start   Condacts: Mode(at:0 value:a)                       Function(_a_): uniform
CONDITIONAL Follow  Condacts: Mode(at:t value:a) Mode(at:t+1 value:b)  Function(a,_b_): uniform
CONDITIONAL Emit    Condacts: Mode(at:t value:a) Seen(at:t value:y)    Function(a,_y_): EMIT
"""
HUES = np.array(["red", "green", "blue", None])


def chain(seen, emit):
    return sigma.parse(CHAIN.replace("SEEN", seen).replace("EMIT", emit))


def modes(chance, count=60, length=40):
    return (chance.integers(3, size=(count, 1)) + (chance.random((count, length)) < 0.15).cumsum(axis=1)) % 3


def tables(agent):
    return np.concatenate([agent.function(name).to_numpy().ravel() for name in agent.model.functions])


def test_with_all_observed_it_is_one_pass_of_run():
    rows = {"A": ["red", "red", "green"] * 4, "B": ["blue", "red", "red"] * 4}
    fitted, ran = sigma.Agent(sigma.parse(PAIR)), sigma.Agent(sigma.parse(PAIR))
    fit = fitted.fit(rows)
    ran.run(rows)
    assert fit.converged and fit.restarts == 0 and fitted.cycle == 12
    for agent in (fitted, ran):  # so that the counts show too
        agent.step(A="green", B="green")
    np.testing.assert_allclose(tables(fitted), tables(ran), atol=1e-8)


@pytest.mark.parametrize("batching", [False, True])
def test_missing_cells_give_the_fixed_point_of_em_with_the_prior(batching):
    chance = np.random.default_rng(0)
    a = chance.integers(2, size=200)
    b = np.where(chance.random(200) < 0.7, a, 2)
    a, b = np.where(chance.random(200) < 0.4, 3, a), np.where(chance.random(200) < 0.3, 3, b)
    first, second, allowed = np.array([0.5, 0.5, 0]), np.full((3, 3), 1 / 3), np.vstack([np.eye(3), np.ones(3)])
    for _ in range(200):
        joint = allowed[a][:, :, None] * allowed[b][:, None] * (first[:, None] * second)
        joint /= joint.sum(axis=(1, 2), keepdims=True)
        first, second = np.array([2, 2, 0]) + joint[a + b < 6].sum(axis=(0, 2)), 1 / 3 + joint[b < 3].sum(axis=0)
        counts, first, second = second.sum(axis=1), first / first.sum(), second / second.sum(axis=1, keepdims=True)
    agent = sigma.Agent(sigma.parse(PAIR), passes={"batching": batching})
    agent.fit({"A": HUES[a].tolist(), "B": HUES[b].tolist()})
    np.testing.assert_allclose(tables(agent), [*first, *second.ravel()], atol=2e-3)
    np.testing.assert_allclose(agent.learned_tables()["Second"].options["prior"].values, counts, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_restarts_find_the_states_of_a_hidden_markov_model(seed):
    chance = np.random.default_rng(seed)
    hidden = modes(chance)
    seen = np.where(chance.random(hidden.shape) < 0.8, hidden, chance.integers(4, size=hidden.shape))
    discrete, gaussian = sigma.Agent(chain("0..3", "uniform"), seed), sigma.Agent(chain("real", "normal"), seed)
    assert discrete.fit({"Seen": seen.tolist()}).restarts
    emission = discrete.function("Emit").to_numpy()
    np.testing.assert_allclose(emission[emission.argmax(axis=1).argsort()], 0.05 + 0.8 * np.eye(3, 4), atol=0.06)
    gaussian.fit({"Seen": chance.normal(1e4 + 3 * hidden[:30]).tolist()})
    np.testing.assert_allclose(sorted(gaussian.function("Emit")[:, "intercept"]), 1e4 + np.arange(3) * 3, atol=0.3)


def test_the_seed_decides_and_a_large_table_races_on_a_sample():
    rows, counts = {"Seen": modes(np.random.default_rng(0), 200).tolist()}, []
    first, second = (sigma.Agent(chain("0..2", "uniform"), seed=1) for _ in range(2))
    fit = first.fit(rows, progress=lambda done, _: counts.append(done))
    assert second.fit(rows) == fit and (tables(first) == tables(second)).all()
    assert counts == sorted(counts) and counts[-1] < fit.passes * 100 and first.cycle == 200


def test_new_symbols_and_a_function_that_nothing_teaches():
    model = sigma.parse(CHAIN.replace("SEEN", "{...}").replace("EMIT", "uniform") + """
        PREDICATE Unseen(at:time value:boolean%)
        CONDITIONAL Idle  Condacts: Mode(at:t value:a) Unseen(at:t value:u)  Function(a,_u_): uniform""")  # fmt: skip
    agent = sigma.Agent(model, seed=0)
    agent.fit({"Seen": np.array(list("abc"))[modes(np.random.default_rng(0), 20)].tolist()})
    assert sorted(agent.function("Emit").best().tolist()) == ["a", "b", "c"]
    assert agent.unchanged == ["Idle"] and (agent.function("Idle").to_numpy() == 0.5).all()


def test_each_pass_starts_from_the_same_memory():
    model = sigma.parse("""
        TYPE count = 0..99  PREDICATE Count(value:count!) closed  PREDICATE Odd(value:boolean%)  EVIDENCE Count(value:0)
        CONDITIONAL Next  Conditions: Count(value:n)  Actions: Count(value:n+1)
        CONDITIONAL Map   Conditions: Count(value:n)  Condacts: Odd(value:v)  Function(n,_v_): uniform""")
    agent = sigma.Agent(model)
    agent.fit({"Odd": [False, True] * 3})
    assert agent["Count"].best() == 6
    np.testing.assert_allclose(agent.function("Map").to_numpy()[:7, 1], [0.25, 0.75] * 3 + [0.5], atol=1e-8)


def test_an_objective_that_is_a_signal_gets_least_squares():
    model = sigma.parse("""
        TYPE i = 1..3  PREDICATE In(i:i) signal  PREDICATE Out() signal  PREDICATE Goal() signal
        PREDICATE Error() signal
        CONDITIONAL Weight  Conditions: In(i:i)  Actions: Out()  Function(i): 0<*>  Learning: minimize Error
        CONDITIONAL Loss    Conditions: Out() = y  Goal() = t  Actions: Error() = (y - t)^2""")
    chance, agent = np.random.default_rng(0), sigma.Agent(model)
    inputs, goals = chance.normal(size=(50, 3)) * [1, 10, 100], chance.normal(size=50)
    agent.fit({"In": inputs, "Goal": goals})
    np.testing.assert_allclose(agent.function("Weight").to_numpy(), np.linalg.lstsq(inputs, goals)[0], atol=1e-4)


def test_a_density_counts_each_row_once():
    model = sigma.parse(
        "TYPE x = [0, 9) PREDICATE X(value:x%) CONDITIONAL F Condacts: X(value:x) Function(_x_): uniform"
    )
    rows, fitted, ran = {"X": np.random.default_rng(0).normal(4, 1, 50)}, sigma.Agent(model), sigma.Agent(model)
    fitted.fit(rows), ran.run(rows)
    assert fitted.model.text(fitted.learned_tables()) == ran.model.text(ran.learned_tables())


def test_ctrl_c_keeps_the_best_so_far():
    def interrupt(done, _):
        if done > 3000:
            raise KeyboardInterrupt

    rows, agent = {"Seen": modes(np.random.default_rng(0)).tolist()}, sigma.Agent(chain("0..2", "uniform"), seed=0)
    with pytest.raises(KeyboardInterrupt):
        agent.fit(rows, progress=interrupt)
    agent.learning = False
    assert agent.cycle == 60 and agent.run(rows).log_evidence.mean() > 0.9 * 40 * np.log(1 / 3)


@pytest.mark.parametrize(
    ("rows", "options", "error", "words"),
    [
        ({"A": ["red", "blue"]}, {}, sigma.CycleError, "row 2"),
        ({"A": ["red", "mauve"]}, {}, sigma.DataError, "mauve"),
        ({"A": []}, {}, sigma.DataError, "no rows"),
        ({"A": ["red"]}, {"restarts": -1}, sigma.DataError, "restarts"),
    ],
)
def test_an_error_leaves_the_agent_as_it_was(rows, options, error, words):
    agent = sigma.Agent(sigma.parse(PAIR))
    with pytest.raises(error, match=words):
        agent.fit(rows, **options)
    assert agent.cycle == 0 and agent.unchanged == ["First", "Second"]


def test_there_must_be_something_to_fit():
    with pytest.raises(sigma.DataError, match="nothing to fit"):
        sigma.Agent(sigma.parse("PREDICATE A(value:boolean%)")).fit({"A": [True]})


def test_percepts_hold_in_every_pass_and_recording_goes_on():
    model = sigma.parse("""
        PREDICATE Stored() closed  PREDICATE Open()  PREDICATE A(value:boolean%)
        CONDITIONAL Gated  Conditions: Stored() Open()  Condacts: A(value:a)  Function(_a_): uniform""")
    agent = sigma.Agent(model)
    agent.recording, agent.learning = "A", False
    agent.fit({"A": [True] * 4}, perceive="Stored() Open()")
    agent.step("Open()")
    assert not agent.learning and agent.predictions["A"][True] == pytest.approx(0.9)


LINE = """
TYPE r = real  TYPE kind = {one, two}  PREDICATE Kind(value:kind%)  PREDICATE X(value:r%)  PREDICATE Y(value:r%)
CONDITIONAL Input   Condacts: X(value:x)                              Function(_x_): normal
CONDITIONAL Output  Conditions: Kind(value:k)  Condacts: X(value:x) Y(value:y)  Function(k,x,_y_): normal
"""
MIXTURE = """
TYPE r = real  TYPE kind = 1..2  PREDICATE Kind(value:kind%)  PREDICATE Y(value:r%)
CONDITIONAL Prior  Condacts: Kind(value:k)             Function(_k_): uniform
CONDITIONAL Emit   Condacts: Kind(value:k) Y(value:y)  Function(k,_y_): normal
"""
FACTOR = """
TYPE r = real  PREDICATE H(value:r%)  PREDICATE X(value:r%)  PREDICATE Y(value:r%)  PREDICATE Z(value:r%)
CONDITIONAL Cause  Condacts: H(value:h)  Function(_h_): normal(0, 1)  Learning: off
""" + "".join(f"CONDITIONAL Load{n}  Condacts: H(value:h) {n}(value:v)  Function(h,_v_): normal\n" for n in "XYZ")
FILTER = """
TYPE mode = {calm, wild}  PREDICATE Mode(value:mode%) closed  PREDICATE Seen(value:boolean%)  EVIDENCE Mode(value:*)
CONDITIONAL Follow  Conditions: Mode(value:a)  Condacts: Mode*Next(value:b)  Function(a,_b_): uniform
CONDITIONAL Emit    Condacts: Mode*Next(value:a) Seen(value:y)               Function(a,_y_): uniform
"""


@pytest.mark.parametrize("last", [("two", 4.0, 8.0), ("one", 4.0, None), (None, None, None)])
def test_every_normal_is_fitted_whatever_the_last_row_teaches(last):
    rows = [(kind, x, slope * x) for kind, slope in (("one", 3.0), ("two", 2.0)) for x in (1.0, 2.0, 5.0, 7.0)]
    agent = sigma.Agent(sigma.parse(LINE))
    agent.fit(dict(zip(["Kind", "X", "Y"], map(list, zip(*rows, last, strict=True)), strict=True)))
    assert agent.function("Output")[:, "x"] == pytest.approx([3, 2])


def test_a_small_cluster_is_fitted_where_it_lies():
    values = np.random.default_rng(0).normal([0] * 500 + [100] * 5)
    agent = sigma.Agent(sigma.parse(MIXTURE), seed=0)
    fit, agent.learning = agent.fit({"Y": values}), False
    assert sorted(agent.function("Emit")[:, "intercept"]) == pytest.approx([values[:500].mean(), values[500:].mean()])
    assert agent.run({"Y": values}).log_evidence.sum() == pytest.approx(fit.log_likelihood, abs=0.05)


@pytest.mark.parametrize(("how", "error"), [("fit", 0.02), ("run", 0.1)])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_slopes_on_a_hidden_real_are_learned(how, error, unit):
    chance, agent = np.random.default_rng(0), sigma.Agent(sigma.parse(FACTOR), seed=0)
    rows = chance.normal(chance.normal(size=(1000, 1)) * [2, -1, 3], 0.5) * unit
    getattr(agent, how)(dict(zip("XYZ", rows.T, strict=True)))
    loadings = np.array([agent.function(f"Load{name}")["h"] for name in "XYZ"])
    assert loadings / loadings[0] == pytest.approx([1, -0.5, 1.5], abs=error)


def test_a_filter_is_fitted_as_well_as_its_whole_chain():
    chance = np.random.default_rng(0)
    seen = (np.cumsum(chance.random(3000) < 0.02) % 2 == 1) ^ (chance.random(3000) < 0.3)
    chained = sigma.Agent(
        sigma.parse(CHAIN.replace("1..3", "1..2").replace("SEEN", "{false, true}").replace("EMIT", "uniform")), 0
    )
    best = chained.fit({"Seen": [seen.tolist()]}).log_likelihood
    agent = sigma.Agent(sigma.parse(FILTER), seed=0)
    fit = agent.fit({"Seen": seen})
    assert fit.converged and fit.log_likelihood == pytest.approx(best, abs=1.5)
    assert agent.function("Follow").to_numpy().diagonal() == pytest.approx([0.98, 0.98], abs=0.015)


def test_a_learned_model_can_be_intervened_in_and_saved(tmp_path):
    agent = sigma.Agent(sigma.parse(PAIR))
    agent.fit({"A": ["red", "green"] * 50, "B": ["blue", "red"] * 50})
    wanted = agent.posterior("B", given={"A": "red"}).to_numpy()
    agent.learned_model().do(A="red").save(tmp_path / "pair.bif")
    assert sigma.Agent(sigma.load(tmp_path / "pair.bif")).posterior("B").to_numpy() == pytest.approx(wanted)
    assert wanted[2] > 0.9
