import pickle

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import sigma
from benchmarks.paper.results import bundled
from sigma.interop.environments import WorldError, play

MOVES = (
    "TYPE operator = {stay, go}  CONDITIONAL Go Actions: Selected(operator:go)  TYPE cell = 0..3  TYPE real = [-1, 1) "
)


class Scripted(gymnasium.Env):
    """Gives one observation throughout, and ends each episode after two actions."""

    def __init__(self, space=None, observation=2, actions=None, reward=0.25, truncates=False, fails_at=None):
        self.observation_space, self.action_space = space or spaces.Discrete(4), actions or spaces.Discrete(2)
        self.observation, self.reward, self.truncates, self.fails_at = observation, reward, truncates, fails_at
        self.taken, self.seeds = [], []

    def reset(self, seed=None):
        self.seeds.append(seed)
        return self.observation, {}

    def step(self, action):
        if len(self.taken) == self.fails_at:
            raise RuntimeError("the motor burnt out")
        self.taken.append(action)
        over = len(self.taken) % 2 == 0
        return self.observation, self.reward, over and not self.truncates, over and self.truncates, {}


def agent_with(declarations, moves=MOVES):
    return sigma.Agent(sigma.parse(moves + declarations), 7)


def test_an_episode_takes_one_more_cycle_than_it_has_actions():
    agent, world, seen, reports = agent_with("PREDICATE Reward() signal  PREDICATE Done()"), Scripted(), [], []
    episodes = play(
        agent,
        world,
        episodes=2,
        watch=lambda agent: seen.append((float(agent["Reward"]), float(agent["Done"]))),
        progress=lambda *report: reports.append(report),
    )
    assert seen == [(0, 0), (0.25, 0), (0.25, 1)] * 2
    assert (episodes.returns, episodes.lengths, episodes.terminated) == ([0.5, 0.5], [2, 2], [True, True])
    assert (world.taken, world.seeds, reports) == ([1] * 4, [7, None], [(1, 2), (2, 2)])


@pytest.mark.parametrize("truncates", [False, True])
def test_running_out_of_time_is_not_done(truncates):
    agent = agent_with("PREDICATE Done(value:boolean%)")
    assert play(agent, Scripted(truncates=truncates)).terminated == [not truncates]
    assert agent["Done"][truncates] == 0


def test_cycles_and_halt_stop_in_the_middle_of_an_episode():
    agent = agent_with("")
    assert (len(play(agent, Scripted(), cycles=5)), agent.cycle) == (1, 5)
    agent = agent_with("CONDITIONAL Stop Conditions: Cycle() = n Where: n = 5 Actions: Halt()")
    assert (len(play(agent, Scripted(), episodes=9)), agent.cycle) == (1, 5)


def test_working_memory_is_reset_between_episodes():
    agent = agent_with("PREDICATE Age() closed signal CONDITIONAL Tick Conditions: Age() = n Actions: Age() = n + 1")
    play(agent, Scripted(), episodes=3)
    assert float(agent["Age"]) == 3


PAIR, BOX = spaces.Tuple([spaces.Discrete(4), spaces.Discrete(2)]), spaces.Box(-1, 1, (4,))
NUMBERS = np.array([0, 0.5, -0.25, 0], np.float32)


@pytest.mark.parametrize(
    ("declared", "space", "observation", "reading", "value"),
    [
        ("(x:cell%)", None, np.int64(2), "Observation(x:2)", 1),
        ("(x:cell!) closed", None, 2, "Observation(x:2)", 1),
        ("(x:cell)", None, 0, "Observation(x:0)", 1),
        ("(x:operator%)", spaces.Discrete(2), 1, "Observation(x:go)", 1),
        ("(x:cell) signal", None, 2, "Observation(x:2)", 1),
        ("(x:cell% b:boolean%)", PAIR, (3, 1), "Observation(x:3 b:true)", 1),
        ("(x:cell b:boolean)", PAIR, (3, 0), "Observation(x:3 b:false)", 1),
        ("(i:cell) signal", BOX, NUMBERS, "Observation(i:2)", -0.25),
        ("(i:cell value:real%)", BOX, NUMBERS, "mean Observation(i:1)", 0.5),
        ("(a:real% b:real%)", spaces.Box(-1, 1, (2,)), NUMBERS[1:3], "Observation(a:[0,1) b:[-1,0))", 1),
    ],
)
def test_an_observation_takes_the_shape_of_its_predicate(declared, space, observation, reading, value):
    agent = agent_with(f"PREDICATE Observation{declared}")
    play(agent, Scripted(space, observation))
    assert agent.read(reading) == pytest.approx(value)


@pytest.mark.parametrize(("declared", "row"), [("value:cell%", ""), ("value:real%", ""), ("x:cell value:cell%", "x:2")])
def test_a_reward_keeps_its_mean(declared, row):
    agent = agent_with(f"PREDICATE Reward({declared})")
    play(agent, Scripted())
    assert agent.read(f"mean Reward({row})") == pytest.approx(0.25)


def test_actions_go_by_position_or_by_number():
    world = Scripted(actions=spaces.Discrete(2, start=5))
    play(agent_with("", "TYPE operator = 1..2 CONDITIONAL Go Actions: Selected(operator:2)"), world)
    assert world.taken == [6, 6]
    world = Scripted(actions=spaces.Box(-2, 2, (1,)))
    torque = "TYPE torque = [-2, 2) PREDICATE Selected(value:torque!) closed select=mean "
    play(agent_with("CONDITIONAL Push Actions: Selected(value:[0, 1))", torque), world)
    assert np.array(world.taken).tolist() == [[0.5], [0.5]]


@pytest.mark.parametrize(
    ("model", "world", "words"),
    [
        (MOVES, "FrozenLak-v1", "cannot make the environment FrozenLak-v1"),
        (MOVES, 3, "not int"),
        (MOVES, "FrozenLake-v1", "has 4 actions, but the type operator has 2"),
        (MOVES, Scripted(actions=BOX), "Selected does not fit"),
        ("PREDICATE Done()", Scripted(), "no operators"),
        ("TYPE operator = {stay, go}", Scripted(), "selected no operator"),
        (MOVES + "PREDICATE Observation(x:cell%)", Scripted(BOX, NUMBERS), "has 4 number"),
        (MOVES + "PREDICATE Observation(x:cell%)", Scripted(observation=9), "Observation: .*9"),
        (MOVES + "PREDICATE Observation(x:operator%)", Scripted(), "only 2 symbols"),
        (MOVES + "PREDICATE Reward(x:cell%)", Scripted(reward=-100), "the reward -100 is outside the type cell"),
        (MOVES + "PREDICATE Reward(x:cell y:cell) signal", Scripted(), "Reward does not fit"),
    ],
)
def test_a_mismatch_is_named(model, world, words):
    with pytest.raises(sigma.DataError, match=words):
        play(agent_with("", model), world)


def test_a_world_that_raises_loses_nothing():
    agent = agent_with(
        "PREDICATE Observation(x:cell%) CONDITIONAL Seen Condacts: Observation(x:x) Function(_x_): uniform"
    )
    with pytest.raises(WorldError, match="RuntimeError in episode 2, after cycle 5: the motor burnt out") as caught:
        play(agent, Scripted(fails_at=3), episodes=5)
    assert pickle.loads(pickle.dumps(caught.value)).episodes.returns == [0.5]
    assert agent.function("Seen")[2] == pytest.approx(5.25 / 6)


def test_the_seed_of_the_agent_settles_the_whole_run():
    runs = [play(sigma.Agent(bundled("frozen_lake"), seed), "FrozenLake-v1", episodes=20) for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


THREE, LEVELS = spaces.Discrete(3), "TYPE level = {lo, mid, hi} TYPE key = {b, a} TYPE bit = 0..1 "
KEYED, FROM_ONE = spaces.Dict(a=THREE, b=THREE), spaces.Discrete(3, start=1)
CAR, ENDS = spaces.Box(-1.2, 0.6, (2,)), np.array([-1.2, 0.6], np.float32)


@pytest.mark.parametrize(
    ("declared", "space", "observation", "expected"),
    [
        ("(x:cell% y:cell%)", KEYED, {"b": 2, "a": 0}, {(0, 2): 1}),
        ("(b:cell% a:cell%)", KEYED, {"a": 0, "b": 2}, {(2, 0): 1}),
        ("(B:cell% other:cell%)", KEYED, {"a": 0, "b": 2}, {(2, 0): 1}),
        ("(i:key) signal", KEYED, {"a": 1, "b": 2}, {"a": 1, "b": 2}),
        ("(i:key value:level%)", KEYED, {"a": 1, "b": 2}, {("a", "mid"): 1, ("b", "hi"): 1}),
        ("(x:cell% y:cell% z:level%)", spaces.Tuple([KEYED, FROM_ONE]), [{"b": 2, "a": 0}, 1], {(0, 2, "lo"): 1}),
        ("(x:level%)", FROM_ONE, 1, {"lo": 1}),
        ("(x:level)", FROM_ONE, 3, {"hi": 1}),
        ("(x:level) signal", FROM_ONE, 2, {"mid": 1}),
        ("(x:cell%)", FROM_ONE, 1, {1: 1}),
        ("(x:level% y:level%)", spaces.MultiDiscrete([3, 3], start=[-1, 5]), np.array([-1, 7]), {("lo", "hi"): 1}),
        ("(x:level%)", spaces.Box(-1, 1, (1,), int), np.array([0]), {"mid": 1}),
        ("(i:cell)", spaces.MultiBinary(4), np.array([0, 1, 0, 1], np.int8), {1: 1, 3: 1}),
        ("(i:bit j:bit)", spaces.MultiBinary([2, 2]), np.array([[0, 1], [1, 0]], np.int8), {(0, 1): 1, (1, 0): 1}),
        ("(i:bit value:boolean%)", spaces.MultiBinary(2), np.array([True, False]), {(0, "true"): 1, (1, "false"): 1}),
        ("(x:level%)", spaces.Text(3), "mid", {"mid": 1}),
    ],
)
def test_an_observation_is_read_as_its_space_says(declared, space, observation, expected):
    agent = agent_with(f"{LEVELS} PREDICATE Observation{declared}")
    play(agent, Scripted(space, observation))
    assert dict(agent["Observation"].items()) == expected


def test_the_row_of_a_reward_follows_the_space_too():
    agent = agent_with(f"{LEVELS} PREDICATE Reward(x:level) signal")
    play(agent, Scripted(FROM_ONE, 1))
    assert agent["Reward"].items() == [("lo", 0.25)]


def test_a_closed_fact_holds_only_the_latest_observation():
    agent, world = agent_with("PREDICATE Observation(x:cell) closed"), Scripted()
    play(agent, world, watch=lambda _: setattr(world, "observation", len(world.taken)))
    assert agent["Observation"].items() == [(1, 1)]


def test_a_type_with_the_bounds_of_a_box_takes_both_its_ends():
    agent = agent_with(f"{LEVELS} TYPE place = [-1.2, .6) PREDICATE Observation(i:bit value:place%)")
    play(agent, Scripted(CAR, ENDS))
    assert agent.read("Observation(i:0 value:[-1.2, -1.19))") == agent.read("Observation(i:1 value:[.59, .6))") == 1


@pytest.mark.parametrize("reward", [0.3, np.float32(0.3), np.float32(-0.1)])
def test_a_real_reward_may_be_at_either_end_of_its_type(reward):
    agent = agent_with("TYPE gain = [-.1, .3) PREDICATE Reward(value:gain%)")
    play(agent, Scripted(reward=reward))
    assert agent.read("mean Reward()") == pytest.approx(reward)


def test_a_model_that_observes_nothing_fits_any_space():
    assert play(agent_with(""), Scripted(spaces.Sequence(THREE), (1, 2))).returns == [0.5]


def chooser(arguments, actions):
    selected = f"PREDICATE Selected({arguments}) closed select={'mean' if ':r!' in arguments else 'best'}"
    return f"{LEVELS} TYPE n = 0..300 TYPE r = [-2, 2) {selected} CONDITIONAL Go Actions: {actions}"


@pytest.mark.parametrize(
    ("arguments", "actions", "space", "expected"),
    [
        ("a:boolean! b:bit!", "Selected(a:true b:0)", spaces.MultiBinary(2), [1, 0]),
        ("i:bit v:boolean!", "Selected(i:0 v:false) Selected(i:1 v:true)", spaces.MultiBinary(2), [0, 1]),
        ("i:bit v:r!", "Selected(i:0 v:[0,1)) Selected(i:1 v:[-1,0))", CAR, [0.5, -0.5]),
        ("a:level! b:n!", "Selected(a:lo b:6)", spaces.MultiDiscrete([3, 3], start=[-1, 5]), [-1, 6]),
        ("b:level! a:n!", "Selected(b:hi a:1)", KEYED, {"a": 1, "b": 2}),
        ("x:level! y:n!", "Selected(x:hi y:1)", spaces.Tuple([FROM_ONE, THREE]), (3, 1)),
    ],
)
def test_an_action_is_a_member_of_its_space(arguments, actions, space, expected):
    world = Scripted(actions=space)
    play(agent_with("", chooser(arguments, actions)), world)
    assert world.taken[0] in space
    np.testing.assert_equal(world.taken[0], expected)


@pytest.mark.parametrize(
    ("arguments", "actions", "space", "words"),
    [
        ("v:r!", "Selected(v:[1,2))", spaces.Box(-1, 1, (1,)), "selected v:1.5, .* only -1 to 1 there; narrow"),
        ("v:n!", "Selected(v:256)", spaces.Box(0, 255, (1,), np.uint8), "selected v:256"),
        ("a:n! b:n!", "Selected(a:0 b:3)", spaces.MultiDiscrete([3, 3]), "selected b:3"),
        ("v:r!", "Selected(v:[0,1))", spaces.MultiDiscrete([3]), "needs a type of symbols or integers"),
        ("v:level!", "Selected(v:lo)", spaces.Box(-1, 1, (1,)), "needs a type of numbers"),
        ("v:level!", "Selected(v:lo)", spaces.MultiBinary(1), "has 2 actions, but the type level has 3"),
        ("i:bit v:level!", "Selected(i:* v:lo)", THREE, "Selected does not fit"),
        ("i:bit v:bit!", "Selected(i:0 v:1)", spaces.MultiBinary(2), "only some rows"),
    ],
)
def test_an_action_outside_its_space_is_never_taken(arguments, actions, space, words):
    world = Scripted(actions=space)
    with pytest.raises(sigma.DataError, match=words):
        play(agent_with("", chooser(arguments, actions)), world)
    assert world.taken == []


@pytest.mark.parametrize(
    ("declared", "space", "observation", "words"),
    [
        ("(i:bit) signal", spaces.Sequence(THREE), (1, 2), "Sequence.* is no fixed list of numbers"),
        ("(i:bit) signal", CAR, np.zeros(3), "does not have the form of its space"),
        ("(i:bit) signal", KEYED, {"a": 1, "c": 2}, "does not have the form of its space"),
        ("(x:cell%)", THREE, None, "does not have the form of its space"),
        ("(x:level) signal", FROM_ONE, 0, "gave 0, but its space runs from 1 to 3"),
        ("(i:bit j:level) signal", spaces.Box(0, 1, (3, 2)), np.zeros((3, 2)), r"shape \(3, 2\)"),
        ("(x:real%)", spaces.Box(-2, 2, (1,)), np.ones(1, np.float32), "1 is outside type real"),
    ],
)
def test_an_observation_that_does_not_fit_is_named(declared, space, observation, words):
    with pytest.raises(sigma.DataError, match=words):
        play(agent_with(f"{LEVELS} PREDICATE Observation{declared}"), Scripted(space, observation))
