"""Normals that learn: by least squares where all is seen, and by EM where it is not."""

import json
from zipfile import ZipFile

import numpy as np
import pytest

import sigma

REGRESSION = """TYPE r = real  PREDICATE X(a:r% b:r% c:r%)  PREDICATE Y(value:r%)
CONDITIONAL Fit {} X(a:a b:b c:c) {} Y(value:y)  Function(a,b,c,_y_): normal"""

HMM = """TYPE r = real  TYPE time = 0..*  TYPE kind = 1..{}
PREDICATE State(at:time value:kind%)  PREDICATE Y(at:time value:r%)
CONDITIONAL Follow Condacts: State(at:t value:a) State(at:t+1 value:b) Function(a,_b_): uniform
CONDITIONAL Emit Condacts: State(at:t value:s) Y(at:t value:y) Function(s,_y_): normal"""

CLASSES = """TYPE r = real  TYPE kind = {a, b}  PREDICATE Kind(value:kind%)  PREDICATE Y(value:r%)
CONDITIONAL Prior Condacts: Kind(value:k) Function(_k_): uniform
CONDITIONAL Emit Condacts: Kind(value:k) Y(value:y) Function(k,_y_): normal"""


def agent_of(text):
    return sigma.Agent(sigma.parse(text), seed=0)


@pytest.mark.parametrize("clauses", [("Conditions:", "Condacts:"), ("Condacts:", "")])
@pytest.mark.parametrize("seed", range(5))
def test_a_regression_is_least_squares_at_any_scale(seed, clauses):
    generator = np.random.default_rng(seed)
    standard, scales = generator.normal(size=(200, 3)), 10.0 ** generator.integers(-6, 7, 3)
    x, y = (standard + 1000) * scales, standard @ [1, -2, 3] + generator.normal(size=200)
    (intercept, *slopes), (squares,), *_ = np.linalg.lstsq(np.column_stack([np.ones(200), standard]), y)
    agent = agent_of(REGRESSION.format(*clauses))
    agent.run({"X": x, "Y": y})
    agent.run({"X": [[None, 1.0, 2.0], [1.0, 2.0, 3.0]], "Y": [5.0, None]})  # neither is an example
    wanted = [intercept - 1000 * sum(slopes), *(slopes / scales), np.sqrt(squares / 200)]
    np.testing.assert_allclose(agent.function("Fit").to_numpy(), wanted, rtol=1e-8)
    assert agent.query(X=1000 * scales)["Y"].mean() == pytest.approx(intercept, abs=1e-8)


def test_redundant_inputs_do_no_harm():
    a, agent = np.random.default_rng(0).normal(size=500), agent_of(REGRESSION.format("Condacts:", ""))
    agent.run({"X": np.column_stack([a, a / 3 + 0.1, np.full(500, 0.7)]), "Y": 2 * a + 1})
    assert agent.query(X=(3, 1.1, 0.7))["Y"].mean() == pytest.approx(7)
    assert abs(agent.function("Fit").to_numpy()).max() < 10


def test_each_class_has_the_moments_of_its_examples():
    values, agent = np.random.default_rng(0).normal([0, 1e6], [1e-3, 5], (50, 2)), agent_of(CLASSES)
    agent.run({"Kind": ["a", "b"] * 50, "Y": values.ravel()})
    np.testing.assert_allclose(agent.function("Emit")[:, "intercept"].to_numpy(), values.mean(0), rtol=1e-9)
    assert agent.function("Emit")["b", "deviation"] == pytest.approx(values[:, 1].std())
    assert agent.function("Emit")["a", "deviation"] == pytest.approx(values[:, 0].std())


def sequences(generator, means, deviations, count, length):
    states = np.empty((count, length), int)
    states[:, 0] = generator.integers(len(means), size=count)
    for t in range(1, length):
        other = (states[:, t - 1] + generator.integers(1, len(means), size=count)) % len(means)
        states[:, t] = np.where(generator.random(count) < 0.9, states[:, t - 1], other)
    return generator.normal(np.take(means, states), np.take(deviations, states)).tolist()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("count", "length", "passes"), [(100, 50, 10), (1, 4000, 60)])
@pytest.mark.parametrize(("means", "deviations"), [([0, 2], [1, 0.7]), ([1000, 1040, 1100], [10, 5, 20])])
def test_a_hidden_markov_model_is_learned_without_labels(seed, count, length, passes, means, deviations):
    agent = agent_of(HMM.format(len(means)))
    agent.run({"Y": sequences(np.random.default_rng(seed), means, deviations, count, length)}, passes=passes)
    learned = agent.function("Emit").to_numpy()
    learned = learned[learned[:, 0].argsort()]
    assert (abs(learned - np.column_stack([means, deviations])) < 0.15 * np.array(deviations)[:, None]).all()
    np.testing.assert_allclose(agent.function("Follow").to_numpy().diagonal(), 0.9, atol=0.04)


@pytest.mark.parametrize("seed", range(6))
def test_a_mixture_is_learned_a_point_at_a_time(seed):
    generator, agent = np.random.default_rng(seed), agent_of(CLASSES)
    agent.run({"Y": generator.permutation([*generator.normal(50, 2, 300), *generator.normal(60, 1, 700)])}, passes=5)
    np.testing.assert_allclose(sorted(agent.function("Emit").to_numpy().tolist()), [[50, 2], [60, 1]], atol=0.4)


def test_a_filter_learns_its_drift_from_noisy_readings():
    generator, agent = (
        np.random.default_rng(0),
        agent_of("""
    TYPE r = real  TYPE time = 0..*  PREDICATE X(at:time value:r%)  PREDICATE Z(at:time value:r%)
    CONDITIONAL Start Condacts: X(at:0 value:x) Function(_x_): normal(0, 3) Learning: off
    CONDITIONAL Move Condacts: X(at:t value:x) X(at:t+1 value:y) Function(x,_y_): normal
    CONDITIONAL Sense Condacts: X(at:t value:x) Z(at:t value:z) Function(x,_z_): normal(x, .5) Learning: off"""),
    )
    x = np.zeros((100, 50))
    for t in range(1, 50):
        x[:, t] = generator.normal(0.8 * x[:, t - 1] + 1, 0.7)
    agent.run({"Z": generator.normal(x, 0.5).tolist()}, passes=5)
    np.testing.assert_allclose(agent.function("Move").to_numpy(), [1, 0.8, 0.7], atol=0.1)


WRITTEN = "TYPE r = real PREDICATE Y(value:r%) CONDITIONAL F Condacts: Y(value:y) Function(_y_): normal(1, 2) {}"


def test_a_written_normal_counts_as_twenty_examples():
    agent = agent_of(WRITTEN.format(""))
    agent.run({"Y": [4.0, 6.0, 11.0]})
    pooled = np.array([-1, 3] * 10 + [4, 6, 11])
    np.testing.assert_allclose(agent.function("F").to_numpy(), [pooled.mean(), pooled.std()])


def test_a_rate_follows_a_changing_world():
    agent = agent_of(WRITTEN.format("Learning: rate=.1"))
    agent.run({"Y": [0.0, 2.0] * 200 + [99.0, 101.0] * 100})
    np.testing.assert_allclose(agent.function("F").to_numpy(), [100, 1], atol=0.1)


def test_an_exported_model_and_a_checkpoint_go_on_learning(tmp_path):
    agent, rows = agent_of(CLASSES), {"Kind": ["a", "b"] * 10, "Y": np.arange(20.0) ** 2}
    assert agent.unchanged == ["Prior", "Emit"]
    agent.run(rows)
    agent.save(tmp_path / "classes.agent")
    exported, loaded = agent_of(agent.model.text(agent.learned_tables())), sigma.Agent.load(tmp_path / "classes.agent")
    for each in (agent, exported, loaded):
        each.step(Kind="a", Y=-50.0)
    assert loaded.function("Emit") == agent.function("Emit") and not agent.unchanged
    np.testing.assert_allclose(exported.function("Emit").to_numpy(), agent.function("Emit").to_numpy())


@pytest.mark.parametrize("body", ["normal", "normal(x, 1)"])
@pytest.mark.parametrize("parents", ["x", "k,x", "x,k,g"])
def test_an_exported_regression_goes_on_learning_from_inputs_that_lie_elsewhere(parents, body):
    random, k, g = np.random.default_rng(0), "K(v:k)" * ("k" in parents), "G(v:g)" * ("g" in parents)
    agent = agent_of(f"""TYPE r = real  TYPE n = 0..2  PREDICATE X(v:r%)  PREDICATE Y(v:r%)  PREDICATE K(v:boolean%)
        PREDICATE G(v:n)  CONDITIONAL Fit  Conditions: X(v:x) {g}  Condacts: {k} Y(v:y)
        Function({parents},_y_): {body}""")

    def rows(centre):
        x, kinds = random.normal(centre, 3, 200), random.choice([True, False, None], 200)
        return {"X": x, "K": kinds, "G": random.integers(0, 3, 200), "Y": 2 * x + centre + random.normal(size=200)}

    agent.run(rows(20))
    exported, later = agent_of(agent.model.text(agent.learned_tables())), rows(30)
    assert exported.unchanged == ["Fit"]
    for each in (agent, exported):
        each.run(later | {"K": [True] * 200})
    np.testing.assert_allclose(exported.function("Fit").to_numpy(), agent.function("Fit").to_numpy(), rtol=1e-8)


def test_an_input_that_repeats_another_explains_nothing():
    random = np.random.default_rng(3)
    celsius, wind = random.normal([[20], [0]], [[5], [1]], (2, 100))
    y, agent = celsius + wind + random.normal(size=100), agent_of(REGRESSION.format("Conditions:", "Condacts:"))
    agent.run({"X": np.column_stack([celsius, celsius * 1.8 + 32, wind]), "Y": y})
    design = np.column_stack([np.ones(100), celsius, wind])
    line = np.linalg.lstsq(design, y)[0]
    belief = agent.query(X=(20, 68, 1))["Y"]
    assert (belief.mean(), belief.std()) == pytest.approx((line @ [1, 20, 1], np.std(y - design @ line)), rel=1e-9)


@pytest.mark.parametrize("blank", [[0], [1], [0, 1, 2], range(0, 500, 5)])
def test_early_blank_inputs_do_not_let_the_default_start_in(blank):
    random, found = np.random.default_rng(0), []
    x = random.normal(50, 10, 500)
    y = 2 * x + 3 + random.normal(0, 4, 500)
    for shift, scale in ((0, 1), (1e6, 1), (0, 1e-4)):
        agent = agent_of("""TYPE r = real  PREDICATE X(v:r%)  PREDICATE Y(v:r%)
            CONDITIONAL Inputs  Condacts: X(v:x)  Function(_x_): normal
            CONDITIONAL Line  Condacts: X(v:x) Y(v:y)  Function(x,_y_): normal""")
        inputs = shift + scale * x
        inputs[blank] = np.nan
        agent.run({"X": inputs, "Y": shift + scale * y})
        belief = agent.query(X=shift + scale * 60)["Y"]
        found.append(((belief.mean() - shift) / scale, belief.std() / scale))
    np.testing.assert_allclose(found, [found[0]] * 3, atol=1e-6)
    np.testing.assert_allclose(found[0], (123, 4), atol=0.6)


def test_a_gap_in_a_first_sequence_is_not_filled_from_the_default():
    noise, series = np.random.default_rng(0).normal(size=300), [100.0]
    for each in noise:
        series.append(20 + 0.8 * series[-1] + each)
    agent = agent_of("""TYPE r = real  TYPE time = 0..*  PREDICATE X(at:time v:r%)
        CONDITIONAL Move  Condacts: X(at:t v:x) X(at:t+1 v:y)  Function(x,_y_): normal""")
    agent.step(X=[*series[:150], None, *series[151:]])
    assert agent.function("Move")["x"] == pytest.approx(np.polyfit(series[:-1], series[1:], 1)[0], abs=0.01)


@pytest.mark.parametrize("scale", [1e-3, 1e5])
@pytest.mark.parametrize(("method", "tolerance"), [("run", 0.1), ("fit", 1e-3)])
def test_a_hidden_real_is_learned_in_any_units(method, tolerance, scale):
    readings = np.random.default_rng(0).normal(50, 10, 500) * scale
    agent = agent_of(f"""TYPE r = real  PREDICATE X(v:r%)  PREDICATE Z(v:r%)
        CONDITIONAL Truth  Condacts: X(v:x)  Function(_x_): normal
        CONDITIONAL Sense  Condacts: X(v:x) Z(v:z)  Function(x,_z_): normal(x, {2 * scale})  Learning: off""")
    getattr(agent, method)({"Z": readings})
    belief, deviation = agent.query()["X"], np.sqrt(readings.var() - 4 * scale**2)
    assert (belief.mean(), belief.std()) == pytest.approx((readings.mean(), deviation), abs=tolerance * deviation)


def test_a_checkpoint_may_leave_out_the_counts_of_complete_examples(tmp_path):
    agent = agent_of(CLASSES)
    agent.run({"Kind": ["a", "b"] * 10, "Y": np.arange(20.0) ** 2})
    agent.save(tmp_path / "whole.agent")
    with ZipFile(tmp_path / "whole.agent") as whole, ZipFile(tmp_path / "short.agent", "w") as short:
        statistics = json.loads(whole.read("agent.json"))["functions"]["Emit"]["statistics"]
        for name in whole.namelist():
            with short.open(name, "w") as member:
                if name == statistics:
                    np.save(member, np.delete(np.load(whole.open(name)), [3, 4], axis=-1).copy())
                else:
                    member.write(whole.read(name))
    loaded = sigma.Agent.load(tmp_path / "short.agent")
    for each in (agent, loaded):
        each.step(Kind="a", Y=-50.0)
    assert loaded.function("Emit") == agent.function("Emit")
