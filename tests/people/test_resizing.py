import numpy as np
import pytest

import sigma


def part(name, bindings, more=""):
    return sigma.Agent(sigma.parse(f'IMPORT "{name}" as a with {bindings}\n{more}'), seed=0)


def test_the_ends_of_a_type_in_conditions_actions_evidence_and_functions():
    text = """TYPE t = -2..3  PREDICATE At(x:t) closed  PREDICATE Seen(x:t) signal
        EVIDENCE At(x:{first(), last()-1..last()})
        CONDITIONAL Mirror Conditions: At(x:x) At(x:last()) Actions: Seen(x:first()+last()-x)
        Function(x): 1<*> 5<first()>"""
    assert sigma.Agent(sigma.parse(text)).query()["Seen"].to_numpy().tolist() == [1, 1, 0, 0, 0, 5]
    builder = sigma.ModelBuilder()
    At = builder.predicate("At", {"x": builder.type("t", range(4))})
    builder.conditional("Go", actions=[At(x=sigma.apply("last") - 1)])
    assert sigma.Agent(builder.build()).query()["At"].best() == 2


@pytest.mark.parametrize(
    ("values", "action"), [("0..*", "A(x:last())"), ("[0, 1)", "A(x:first())"), ("0..3", "A() = last()")]
)
def test_an_end_needs_a_type_that_has_it(values, action):
    with pytest.raises(sigma.ModelError, match="an argument whose integers end there"):
        sigma.parse(f"TYPE t = {values} PREDICATE A(x:t) CONDITIONAL C Actions: {action}")


@pytest.mark.parametrize(("first", "last"), [(0, 3), (0, 5), (0, 11), (-2, 4)])
def test_slam_sees_and_maps_any_corridor(first, last):
    agent = part("slam", f"cell = {first}..{last}, success = 1, perception = 1, moves = 5000")
    world = dict(enumerate(["wall", "door1", *["none"] * (last - first - 3), "door2", "wall"], first))
    for x in world:
        for glance in (-1, 0, 1):
            seen = agent.query({"a.Position": x, "a.Glance": glance})["a.Object"]
            assert seen.items() == [(world.get(x + glance) or world[x - glance], 1)]
    agent.run()
    learned = agent.function("a.Object-Location-Map").to_numpy().argmax(axis=1)
    assert [agent.model.types["a.object"].symbols[k] for k in learned] == list(world.values())


def test_a_robot_stops_at_the_ends_of_any_corridor():
    agent = part("corridor", "cell = 10..12, start = 10, success = 1")
    visited = set()
    for _ in range(50):
        agent.step()
        visited.add(agent["a.Position"].best())
    assert visited == {10, 11, 12}


def test_the_learner_finds_a_large_reward_among_named_cells():
    agent = part("rl_agent", "cell = {x, y, nx}, operator = {o, p, q}, best = 30, temperature = 10")
    for _ in range(500):
        agent.step({"a.Observation": "x"})
        cell, reward = ("y", 30) if agent["a.Selected"].best() == "p" else ("nx", 0)
        agent.step(f"a.Observation(x:{cell}) a.Reward(x:{cell} value:{reward}) a.Done()")
        agent.reset()
    assert agent.query()["a.Value"].to_numpy()[0] == pytest.approx([0, 0.95 * 30, 0], abs=2)


@pytest.mark.parametrize("size", ["pot = 40", "coins = 0..40"])
def test_the_responder_weighs_any_pot(size):
    reply = part("responder", size).query({"a.Pride": 30})["a.Reply"].to_numpy()
    assert reply[:, 0] == pytest.approx(1 / (1 + np.exp((30 - np.arange(41)) / 0.5)))


def test_appraisal_takes_numbers():
    news = "a.Expected() = .1  a.Observed(value:7)  a.Goal()  a.Met(goal:2)"
    beliefs = part("appraisal", "outcome = 0..9, goal = 1..4").query(news)
    assert [float(beliefs["a.Surprise"]), float(beliefs["a.Progress"])] == pytest.approx([(1 - 0.1**0.5) ** 0.5, 0.25])


def test_the_actor_critic_has_a_feature_for_each_mix_of_frequencies():
    beliefs = part("actor_critic", "senses = 3, order = 3, operator = {k, i, o}").query()
    assert sorted(map(tuple, beliefs["a.Frequency"].to_numpy())) == list(np.ndindex(4, 4, 4))
    assert beliefs["a.Score"].to_numpy().shape == (3,)


@pytest.mark.parametrize(("name", "word", "at"), [("pos_frequent", "Word(", ""), ("pos_crf", "Feature(at:0 ", "at:0")])
def test_the_taggers_take_other_tags(name, word, at):
    agent = part(name, "tag = {t, w, f}")
    for _ in range(5):
        agent.step(f"a.{word}value:dog) a.Tag({at} value:w)")
    assert agent.query(f"a.{word}value:dog)")["a.Tag"].to_numpy().argmax() == 1


@pytest.mark.parametrize("size", [1, 2, 3])
def test_munros_world_tests_every_pattern_of_any_net(size):
    show = "CONDITIONAL Show Conditions: a.Trial() Actions: a.S() = .5  a.M() = .25"
    agent = part("munro_world", f"inputs = {size}, outputs = {size}, h_units = 3, presentations = 2", show)
    assert agent.run().halted
    row = [0.5, 0.5 * (size > 1), 0.25, 0.25 * (size > 1)]
    assert agent["a.Table"].to_numpy()[:, :4].tolist() == [row] * 2**size


@pytest.mark.parametrize("task", ["munro_and_or", "munro_negation"])
def test_munros_tasks_and_phases_take_other_nets(task, tmp_path):
    (tmp_path / "both.sigma").write_text(f'IMPORT "munro_phases" IMPORT "{task}"')
    agent = part((tmp_path / "both.sigma").as_posix(), "k_units = 5, h_units = 7, flailing = 20, acting = 20")
    assert agent.run().halted
    assert agent.function("a.W-MK").to_numpy().shape == (5, 2)
    assert agent.function("a.W-HM").to_numpy().shape == (2, 7)
