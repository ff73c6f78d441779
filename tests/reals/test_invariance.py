"""Answers follow the data, and not the type that was declared for them: its width, or where and how large they are."""

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm

import sigma

DECLARED = " ".join(f"PREDICATE {name}(v:r%)" for name in "ABCY") + " PREDICATE X(v:r%) closed PREDICATE K(v:boolean%) "
QUANTILES = np.array([-2, -0.7, 0.1, 1.3])


class World:
    """The same quantities, in other units and another type. Places are shifted and scaled, and lengths only scaled."""

    def __init__(self, seed, shift=0.0, scale=1.0, widening=1.0):
        self.random, self.shift, self.scale, self.widening = np.random.default_rng(seed), shift, scale, widening

    def at(self, x):
        return self.shift + self.scale * x

    def bell(self, variable, mean, deviation):
        return f"exp(-(({variable}-({mean}))/{float(self.scale * deviation)!r})^2/2)"

    def agent(self, text):
        reach = self.widening * 1000 * self.scale + 3 * abs(self.shift)
        return sigma.Agent(sigma.parse(f"TYPE r = [{-reach!r}, {reach!r}) {DECLARED} {text}"), seed=0)

    def normal(self, name, place=None):
        """A conditional that gives a predicate a random normal density, and its mean and deviation."""
        mean, deviation = self.random.uniform(-50, 50) if place is None else place, self.random.uniform(1, 9)
        body = self.bell("x", self.at(mean), deviation)
        return f" CONDITIONAL Bell-{name} Condacts: {name}(v:x) Function(x): {body}<*> ", mean, deviation

    def summary(self, belief, mean, deviation):
        """A belief's mean in deviations, and its masses below some places."""
        low = belief.axes[0].domain.low
        masses = [belief[low : self.at(mean + z * deviation)] for z in QUANTILES]
        assert all(0 <= mass <= 1 for mass in (*masses, belief[low : belief.axes[0].domain.high]))
        return np.array([(belief.mean() - self.at(mean)) / (self.scale * deviation), *masses])


def a_curved_expression(world):
    mean, deviation = world.random.uniform(-50, 50), world.random.uniform(0.1, 9)
    text = f"CONDITIONAL C Conditions: A(v:x) Actions: Y(v:x) = {world.bell('x', world.at(mean), deviation)}"
    return world.agent(text).query()["Y"], mean, deviation


def a_product_of_two_tails(world):
    (first, a, s), (second, b, t) = world.normal("A", 0), world.normal("B", 40)
    agent = world.agent(f"{first} {second} CONDITIONAL C Conditions: A(v:x) B(v:x) Actions: Y(v:x)")
    return agent.query()["Y"], (a * t**2 + b * s**2) / (s**2 + t**2), s * t / np.hypot(s, t)


def a_sum_of_three(world):
    texts, means, deviations = zip(*map(world.normal, "ABC"), strict=True)
    agent = world.agent(f"{''.join(texts)} CONDITIONAL S Conditions: A(v:x) B(v:y) C(v:z) Actions: Y(v:x+y-z)")
    return agent.query()["Y"], np.dot(means, [1, 1, -1]), np.linalg.norm(deviations)


def a_sum_with_a_filter(world):
    (first, a, s), (second, b, t) = world.normal("A"), world.normal("B")
    agent = world.agent(f"{first} {second} CONDITIONAL S Conditions: A(v:x{{1<*>}}) B(v:y) Actions: Y(v:2*x-y)")
    return agent.query()["Y"], 2 * a - b, np.hypot(2 * s, t)


def two_linked_condacts(world):
    text, mean, deviation = world.normal("A")
    link = f"Condacts: A(v:x) Y(v:y) Function(x,y): {world.bell('y', f'x+{7 * world.scale!r}', 3)}<* *>"
    return world.agent(f"{text} CONDITIONAL L {link}").query()["Y"], mean + 7, np.hypot(deviation, 3)


def a_chain_from_an_exact_point(world):
    link = f"Function(x,y): {world.bell('y', 'x', 2)}<* *>"
    text = f"CONDITIONAL L Condacts: Y(v:x) B(v:y) {link} CONDITIONAL M Condacts: B(v:x) A(v:y) {link}"
    return world.agent(text).query(A=world.at(5.0))["Y"], 5, np.sqrt(8)


def a_peak_at_the_root_of_a_curve(world):
    mean, unit = world.random.uniform(20, 50), f"((x-({world.shift!r}))/{world.scale!r})"
    curve = f"exp(-(({unit}^3-{mean**3})/{3e-3 * mean**2})^2/2)"
    clauses = [f"Conditions: A(v:x) Actions: Y(v:x) = {curve}", f"Condacts: Y(v:x) Function(x): {curve}<*>"]
    return world.agent(f"CONDITIONAL C {clauses[bool(world.shift)]}").query()["Y"], mean, 1e-3


def a_stored_threshold(world):
    chance = f"sigmoid((2*k-1)*(z-x)/{2 * world.scale!r})"
    agent = world.agent(f"EVIDENCE X(v:*) CONDITIONAL C Conditions: A(v:z) K(v:k) X(v:x) Actions: X(v:x) = {chance}")
    doses, places = world.random.uniform(0, 40, 40), np.linspace(0, 40, 4001)
    effects = doses + world.random.logistic(0, 2, 40) > 22
    agent.run({"A": world.at(doses), "K": effects})
    masses = expit((2 * effects - 1) * (doses - places[:, None]) / 2).prod(axis=1)
    return agent["X"], np.average(places, weights=masses), 1


def a_stored_mean(world):
    text = f"EVIDENCE X(v:*) CONDITIONAL C Conditions: A(v:z) X(v:x) Actions: X(v:x) = {world.bell('x', 'z', 2)}"
    agent, readings = world.agent(text), world.random.normal(np.repeat([30, 36], 32), 2)
    agent.run({"A": world.at(readings)})
    return agent["X"], readings.mean(), 2 / 8


def a_filter_after_a_step(world):
    agent = world.agent(
        f"""EVIDENCE X(v:*) CONDITIONAL Noise Condacts: A(v:n) Function(n): {world.bell("n", 0, 0.1)}<*>
        CONDITIONAL Move Conditions: X(v:x) A(v:n) Actions: B(v:x+n)
        CONDITIONAL Look Conditions: B(v:x) C(v:z) Actions: X(v:x) = {world.bell("x", "z", 1)}"""
    )
    mean, variance, readings = 0, 1e12, np.repeat([50, 50 + world.random.uniform(5, 12)], [20, 5])
    agent.run({"C": world.at(readings)})
    for reading in readings:
        variance += 0.01
        mean, variance = mean + (reading - mean) * variance / (variance + 1), variance / (variance + 1)
    return agent["X"], mean, variance**0.5


def a_learned_child(world):
    agent = world.agent("CONDITIONAL D Condacts: Y(v:y) Function(_y_): uniform")
    agent.run({"Y": world.at(world.random.gamma(4, 5, 100))})
    return agent.query()["Y"], 20, 10


def a_sum_of_learned_children(world):
    learners = "".join(f" CONDITIONAL D{name} Condacts: {name}(v:x) Function(_x_): uniform" for name in "AB")
    agent = world.agent(f"{learners} CONDITIONAL S Conditions: A(v:x) B(v:y) Actions: Y(v:2*x-y)")
    agent.run({"A": world.at(world.random.normal(20, 2, 20)), "B": world.at(world.random.normal(30, 3, 20))})
    return agent.query()["Y"], 10, 5


def a_real_parent(world):
    agent, x = (
        world.agent("CONDITIONAL D Conditions: A(v:x) Condacts: Y(v:y) Function(x,_y_): uniform"),
        world.random.uniform(0, 10, 300),
    )
    agent.run({"A": world.at(x), "Y": world.at(x**2 / 5 + world.random.normal(0, 1, 300))})
    return agent.query(A=world.at(5.0))["Y"], 5, 1


def a_real_parent_with_written_entries(world):
    entry = f"1<* [{world.at(-10)}, {world.at(40)})>"
    agent = world.agent(f"CONDITIONAL D Conditions: A(v:x) Condacts: Y(v:y) Function(x,_y_): {entry}")
    x = world.random.uniform(0, 10, 300)
    agent.run({"A": world.at(x), "Y": world.at(2 * x + world.random.normal(0, 1, 300))})
    return agent.query(A=world.at(5.0))["Y"], 10, 1


NORMAL = [
    a_curved_expression,
    a_peak_at_the_root_of_a_curve,
    a_product_of_two_tails,
    a_sum_of_three,
    a_sum_with_a_filter,
    a_stored_mean,
    a_filter_after_a_step,
]
OTHERS = [
    a_learned_child,
    a_sum_of_learned_children,
    a_real_parent,
    a_real_parent_with_written_entries,
    a_stored_threshold,
]
CHANGES = [{"widening": 1e6}, {"shift": 1e6}, {"scale": 1e-5}, {"scale": 1e7, "shift": -3e9, "widening": 1e6}]


def answer(job, seed, **change):
    world = World(seed, **change)
    return world.summary(*job(world))


@pytest.mark.parametrize(("seed", "change"), list(enumerate([{}, *CHANGES])))
@pytest.mark.parametrize("job", NORMAL)
def test_a_belief_that_should_be_normal(job, seed, change):
    assert answer(job, seed, **change) == pytest.approx([0, *norm.cdf(QUANTILES)], abs=1e-3)


@pytest.mark.parametrize(("seed", "change"), list(enumerate(CHANGES))[::3])
@pytest.mark.parametrize("job", [two_linked_condacts, a_chain_from_an_exact_point])
def test_a_belief_that_links_should_make_normal(job, seed, change):
    assert answer(job, seed, **change) == pytest.approx([0, *norm.cdf(QUANTILES)], abs=1e-3)


@pytest.mark.parametrize(("seed", "change"), list(enumerate(CHANGES)))
@pytest.mark.parametrize("job", OTHERS)
def test_any_other_belief(job, seed, change):
    plain = answer(job, seed)
    assert answer(job, seed, **change) == pytest.approx(plain, abs=1e-3)
    assert abs(plain[0]) < 1


@pytest.mark.parametrize("reach", [1e2, 1e8, 1e14])
@pytest.mark.parametrize(
    "clauses",
    ["Conditions: A(v:x) Actions: Y(v:x) = x^2*exp(-x)", "Condacts: Y(v:x) Function(x): x^2*exp(-x)<*>"],
)
def test_a_peak_beside_a_root(clauses, reach):
    agent = sigma.Agent(sigma.parse(f"TYPE r = [0, {reach}) {DECLARED} CONDITIONAL C {clauses}"))
    assert agent.query()["Y"].mean() == pytest.approx(3, abs=1e-3)


@pytest.mark.parametrize("change", CHANGES[:2])
def test_an_integral_into_a_signal(change):
    world = World(0, **change)
    text, mean, deviation = world.normal("A")
    narrow = world.bell("x", world.at(mean + 3), 0.01)
    agent = world.agent(f"{text} PREDICATE S() signal CONDITIONAL C Conditions: A(v:x) Actions: S() = {narrow}")
    spread = np.hypot(deviation, 0.01)
    assert float(agent.query()["S"]) == pytest.approx(0.01 / spread * np.exp(-4.5 / spread**2), rel=1e-3)


def test_a_spot_that_no_slice_through_a_mode_shows():
    bells = "".join(f"CONDITIONAL {n} Condacts: {n}(v:x) Function(x): exp(-x^2/2)<*> " for n in "AB")
    spot = "Conditions: A(v:x) B(v:y) Actions: S() = exp(-((x-y)^2+(x+y-3)^2)/2e-4)"
    agent = World(0).agent(f"{bells} PREDICATE S() signal CONDITIONAL Spot {spot}")
    assert float(agent.query()["S"]) == pytest.approx(1e-4 * np.pi * norm.pdf(1.5) ** 2, rel=1e-3)


def test_a_curved_test_in_a_wide_type():
    agent = World(0, widening=1e6).agent("CONDITIONAL C Conditions: A(v:x) Where: abs(x^3-1000) < 5 Actions: Y(v:x)")
    assert agent.query()["Y"][0:10] == pytest.approx((10 - 995 ** (1 / 3)) / (1005 ** (1 / 3) - 995 ** (1 / 3)), 1e-3)


def test_a_type_with_no_bounds_learns_as_a_wide_one_does():
    text, examples = f"{DECLARED} CONDITIONAL D Condacts: Y(v:y) Function(_y_): uniform", np.arange(200.0) ** 0.5
    beliefs = []
    for values in ("real", "[-1000, 1000)"):
        agent = sigma.Agent(sigma.parse(f"TYPE r = {values} {text}"))
        agent.run({"Y": examples})
        beliefs.append([agent.query()["Y"].mean(), agent.query()["Y"][3:9], agent.query("Y(v:[2,5))").log_evidence])
    assert beliefs[0] == pytest.approx(beliefs[1])


def test_a_filter_and_entries_on_a_type_with_no_bounds():
    agent = sigma.Agent(
        sigma.parse(
            """TYPE r = real PREDICATE A(v:r%) PREDICATE Y(v:r%)
            CONDITIONAL Laplace Condacts: A(v:x) Function(_x_): exp(-abs(x-3))<*> Learning: off
            CONDITIONAL Above Conditions: A(v:x{1<[3,1000)>}) Actions: Y(v:2*x)"""
        )
    )
    assert agent.query()["Y"].mean() == pytest.approx(8, abs=1e-3)


def test_the_best_place_in_a_wide_type():
    agent = World(0, widening=1e6).agent("PREDICATE Best(v:r!) closed CONDITIONAL C Actions: Best(v:x) = 0-(x-3.3)^2")
    agent.step()
    assert agent["Best"].mean() == pytest.approx(3.3, abs=1e-3)


@pytest.mark.parametrize("clauses", ["Conditions: A(v:x) Actions: Y(v:x) = {}", "Condacts: Y(v:x) Function(x): {}<*>"])
@pytest.mark.parametrize(
    ("curve", "mean"),
    [
        ("exp(-(x-100)^2) + exp(-1e6*(x^2-600*x+90000))", 100 + 200 / 1001),
        ("max(0, 1-1e8*(x/300+300/x-2))", 300),
        ("exp(1e6*(cos(x/10)-1))", 160 * np.pi),
    ],
)
def test_narrow_peaks_where_a_part_turns(clauses, curve, mean):
    model = sigma.parse(f"TYPE r = [10, 1000) {DECLARED} CONDITIONAL C {clauses.format(curve)}")
    assert sigma.Agent(model).query()["Y"].mean() == pytest.approx(mean, abs=1e-4)
