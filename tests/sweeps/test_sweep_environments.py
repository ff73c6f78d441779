"""Environments that a script registers, which no worker has heard of."""

import subprocess
import sys

import gymnasium
import pytest

import sigma

WORLD = """
import gymnasium as gym

class Paid(gym.Env):
    action_space = observation_space = gym.spaces.Discrete(2)
    def __init__(self, pay=1):
        self.pay = pay
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}
    def step(self, action):
        return 0, self.pay, False, False, {}

gym.register("Paid-v0", Paid, max_episode_steps=2)
"""
MODEL = "TYPE operator = {l, r} CONDITIONAL P Actions: Selected(operator:l)"
SCRIPT = f"""{WORLD}
import threading, sigma

class Doubled(gym.RewardWrapper):
    def reward(self, reward):
        return 2 * reward

def returns(env):
    print(*sigma.sweep(sigma.parse({MODEL!r}), seeds=2, env=env, workers=2)["mean return"])

lock, doubled = threading.Lock(), gym.envs.registration.WrapperSpec("Doubled", "__main__:Doubled", {{}})
gym.register("Named-v0", "__main__:Paid", max_episode_steps=3, kwargs={{"pay": 2}}, additional_wrappers=(doubled,))
gym.register("Nested-v0", lambda: Doubled(gym.make("Paid-v0")))
gym.register("Locked-v0", lambda: lock and Paid(), max_episode_steps=5)
for env in ("Paid-v0", "Paid", "Named-v0", "Nested-v0", "Locked-v0"):
    returns(env)
gym.register("Paid-v0", Paid, max_episode_steps=7)
returns("Paid-v0")
"""


def test_workers_make_what_the_script_registered(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    finished = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert finished.stdout.splitlines() == [f"{total:.1f} {total:.1f}" for total in (2, 2, 12, 4, 5, 7)], (
        finished.stderr
    )


class Flaky(gymnasium.Env):
    action_space = observation_space = gymnasium.spaces.Discrete(2)
    broken = False

    def __init__(self, pay):
        self.pay = pay

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        if self.broken:
            raise OSError("the simulator is down")
        return 0, self.pay, True, False, {}


@pytest.fixture
def sweep_paying(tmp_path, monkeypatch):
    def run(pay):
        spec = gymnasium.envs.registration.EnvSpec("Flaky-v0", Flaky, kwargs={"pay": pay})
        monkeypatch.setitem(gymnasium.registry, spec.id, spec)
        return sigma.sweep(sigma.parse(MODEL), seeds=2, env=spec.id, workers=1, output=tmp_path / "runs.csv")

    return run


def test_a_run_that_failed_is_tried_again(sweep_paying, monkeypatch):
    monkeypatch.setattr(Flaky, "broken", True)
    assert len(sweep_paying(1).failures) == 2
    monkeypatch.setattr(Flaky, "broken", False)
    assert sweep_paying(1)["mean return"] == [1, 1]


def test_an_id_that_is_registered_anew_makes_another_sweep(sweep_paying):
    sweep_paying(1)
    with pytest.raises(sigma.DataError, match="not from this sweep"):
        sweep_paying(2)


@pytest.mark.parametrize("command", [["run"], ["sweep", "--seeds=2", "--workers=2"]])
def test_a_command_finds_a_module_in_the_current_folder(tmp_path, command):
    (tmp_path / "paid.py").write_text(WORLD)
    (tmp_path / "left.sigma").write_text(MODEL)
    # With -P the folder is not on the path, as under the installed `sigma`.
    line = [sys.executable, "-P", "-m", "sigma", *command, "left.sigma", "--env=paid:Paid-v0", "--json"]
    finished = subprocess.run(line, capture_output=True, text=True, cwd=tmp_path)
    assert '"returns": [2.0]' in finished.stdout or finished.stdout.count('"mean return": 2.0') == 2, finished.stderr
