"""The bundled models against a plain transcription of Munro's Table 2, and against his results."""

import itertools
from importlib.resources import files

import numpy as np
import pytest

import sigma

WEIGHTS = ("W-KS", "Bias-K", "W-MK", "Bias-M", "W-HS", "W-HM", "Bias-H", "W-RH", "Bias-R")


def bundled(name, **parameters):
    return sigma.load(files("sigma.models") / f"{name}.sigma", **parameters)


def target(s):
    return np.array([min(s[:2]), max(s[:2])]) * (-s[2] if len(s) > 2 else 1)


def reward(s, m):
    return 0.8 * np.exp(-2 * np.linalg.norm(target(s) - m))


def weights_of(agent):
    return {name: agent.function(name).to_numpy() for name in WEIGHTS}


def lownet(w, s):
    k = np.tanh(s @ w["W-KS"] + w["Bias-K"])
    return k, k @ w["W-MK"] + w["Bias-M"]


def present(w, s, m, high_rate, low_rate, penalty=0.0):
    """Table 2, with the slope 1 - y^2 where it prints f, and the weights transposed on the way back."""
    k, net_m = lownet(w, s)
    h = np.tanh(s @ w["W-HS"] + m @ w["W-HM"] + w["Bias-H"])
    r = np.tanh(h @ w["W-RH"] + w["Bias-R"])
    delta_r = (reward(s, m) - r) * (1 - r**2)
    delta_h = w["W-RH"] * delta_r * (1 - h**2)
    epsilon_h = w["W-RH"] * (1 - r**2) * (1 - h**2)
    epsilon_m = (w["W-HM"] @ epsilon_h) * (1 - m**2) - penalty * net_m
    epsilon_k = (w["W-MK"] @ epsilon_m) * (1 - k**2)
    high = {"W-RH": h * delta_r, "Bias-R": delta_r, "W-HS": np.outer(s, delta_h), "W-HM": np.outer(m, delta_h)}
    low = {"W-MK": np.outer(k, epsilon_m), "Bias-M": epsilon_m, "W-KS": np.outer(s, epsilon_k), "Bias-K": epsilon_k}
    for rate, changes in ((high_rate, high | {"Bias-H": delta_h}), (low_rate, low)):
        for name, change in changes.items():
            w[name] = w[name] + rate * change


def assert_same_weights(agent, expected, initial):
    for name, found in weights_of(agent).items():
        np.testing.assert_allclose(found, expected[name], rtol=0, atol=1e-10, err_msg=name)
        assert np.abs(found - initial[name]).max() > 1e-6, f"{name} never learned"


@pytest.mark.parametrize("experiment", [1, 2])
def test_two_hundred_presentations_follow_table_2(experiment):
    """Only the random draws are taken from the agent: the first weights, the stimuli and the flailing."""
    agent = sigma.Agent(bundled(f"munro_experiment_{experiment}", flailing=100, acting=100), seed=0)
    initial, w = weights_of(agent), weights_of(agent)
    for presentation in range(200):
        agent.step()
        s = agent["S"].to_numpy()
        if presentation < 100:
            assert set(np.abs([*s, *agent["M"]])) == {1}
            present(w, s, agent["M"].to_numpy(), high_rate=0.02, low_rate=0)
        else:
            present(w, s, np.tanh(lownet(w, s)[1]), high_rate=0, low_rate=0.01)
    assert_same_weights(agent, w, initial)
    agent.run()
    assert agent.halted
    assert_same_weights(agent, w, initial)  # testing teaches nothing


def test_the_concurrent_recipe_follows_table_2_with_the_world_in_python():
    agent = sigma.Agent(bundled("munro"), seed=0)
    initial, w = weights_of(agent), weights_of(agent)
    for s in np.random.default_rng(0).choice([-1.0, 1.0], (200, 2)):
        m = agent.query(S=s)["M"].to_numpy()
        agent.step(S=s, E=reward(s, m))
        present(w, s, m, high_rate=0.1, low_rate=0.5, penalty=0.002)
    assert_same_weights(agent, w, initial)


def tables(name, seeds):
    model = bundled(name)
    for seed in range(seeds):
        agent = sigma.Agent(model, seed)
        agent.run()
        yield agent["Table"].to_numpy()


def all_signs_right(table):
    return all((np.sign(row[-4:-2]) == target(row[:-4])).all() for row in table)


@pytest.mark.parametrize(("experiment", "his_reward"), [(1, 0.570), (2, 0.519)])
def test_his_protocol_fills_in_his_table(experiment, his_reward):
    (table,) = tables(f"munro_experiment_{experiment}", 1)
    assert table[:, :-4].tolist() == [list(s) for s in itertools.product([-1, 1], repeat=experiment + 1)]
    assert table[:, -1] == pytest.approx([reward(row[:-4], row[-4:-2]) for row in table])
    assert table[:, -1].mean() > his_reward


@pytest.mark.parametrize("experiment", [1, 2])
def test_the_concurrent_recipe_solves_nine_seeds_in_ten(experiment):
    results = tables(f"munro_experiment_{experiment}_concurrent", 30)
    assert sum(all_signs_right(table) and table[:, -1].mean() >= 0.75 for table in results) >= 27


def test_the_agent_learns_a_task_of_another_size_from_reward_alone():
    agent, wanted = sigma.Agent(bundled("munro", inputs=1, outputs=3), seed=0), np.array([1, -1, 1])
    for s in np.random.default_rng(0).choice([-1.0, 1.0], (2000, 1)):
        m = agent.query(S=s)["M"]
        agent.step(S=s, E=0.8 * np.exp(-2 * np.linalg.norm(s * wanted - m)))
    agent.set(noise=0)
    for s in (-1, 1):
        assert agent.query(S=[s])["M"].to_numpy() == pytest.approx(s * wanted, abs=0.05)
