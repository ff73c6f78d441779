"""Joins by columns give what they give a tuple at a time, on relations that span many batches."""

import numpy as np
import pytest

import sigma
from sigma.errors import CycleError
from sigma.vm.storage.clusters import LEAST_CLUSTERED
from sigma.vm.storage.relations import CLUSTERED

DECLARED = """
TYPE item = 0..4999  TYPE kind = 0..39  TYPE far = 0..9999999
PREDICATE Is(item:item kind:kind) closed  PREDICATE Likes(kind:kind item:item) closed  PREDICATE Asks(kind:kind)
PREDICATE Gain(kind:kind) signal  PREDICATE Total(kind:kind) signal  PREDICATE Best() signal
PREDICATE Found(item:item)  PREDICATE Pair(item:item kind:kind)  PREDICATE Far(n:far)
CONDITIONAL Weigh  Conditions: Asks(kind:k)  Actions: Gain(kind:k) = k - 7
"""
RULES = [
    "Is(item:i kind:k) Gain(kind:k) = g  Actions: Total(kind:k) = exp(g/9) * log(i + 1) + (i + 1)^-.3",
    "Is(item:i kind:k) Is(item:i kind:k) = v  Where: v > .5, mod(i, 7) = 3  Actions: Pair(item:i kind:k) = 1/(1 + v)",
    "Asks(kind:k) Is(item:i kind:k) -Likes(kind:k item:i)  Actions: Found(item:i) Best() = -i  Summary: max",
    "Asks(kind:k) Is(item:i kind:k) Likes(kind:j item:i)  Where: j != k  Actions: Pair(item:i kind:j)",
    "Asks(kind:k) Is(item:i kind:k)  Where: n = 1900*i + k/2  Actions: Far(n:n) = uniform() + normal()/9",
    "Asks(kind:k) Likes(kind:k item:i)  Where: i > 40  Actions: Total(kind:k+1) = sqrt(i - 40)  Found(item:i-1)",
    "Is(item:i kind:k) Likes(item:i) -Asks(kind:k)  Actions: Total(kind:k) = i - 6000  Summary: max",
    "Asks(kind:k) Asks(kind:j) Is(item:i kind:k)  Where: i < 99*j  Actions: Total(kind:j)",
    "Asks(kind:k) -Is(item:i kind:k)  Where: mod(i, 9) = k  Actions: Pair(item:i kind:k) = 1/(1 + i)",
    "Gain(kind:k) = g  Likes(kind:k item:i) = v  Where: g < i  Actions: Total(kind:k) = exp(-i/999) * (g - v)",
    "Is(item:i kind:k) -Asks(kind:j)  Where: j > k  Actions: Pair(item:i kind:j) Best() = j * i",
    "Asks(kind:k)  Where: i >= k*k, mod(i, k + 2) = 0  Actions: Found(item:i) Total(kind:k) = mod(7 - i, k/2 - 9.25)",
    "Asks(kind:k)  Where: i < 9*k - 20, mod(40 - i, 7) != 3  Actions: Pair(item:i kind:k) = mod(-i, k + 1)/50",
]


def twins(text):
    return [sigma.Agent(sigma.parse(text), seed=1, passes={"columnar": setting}) for setting in (False, True)]


def assert_alike(first, second):
    for name in ("Total", "Best", "Found", "Pair", "Far"):
        assert dict(second[name].items()) == pytest.approx(dict(first[name].items()), rel=1e-12)


def degrees(random, count, *sizes):
    keys = zip(*(random.integers(size, size=count).tolist() for size in sizes), strict=True)
    return dict(zip(keys, random.uniform(0.1, 1, count).tolist(), strict=True))


@pytest.mark.parametrize("rule", RULES)
def test_the_same_results_as_tuples_come_and_go(rule):
    random = np.random.default_rng(0)
    agents = twins(f"{DECLARED} CONDITIONAL Rule Conditions: {rule}")
    for count in (3, 700, 0, 1500):
        percepts = {"Is": degrees(random, count, 5000, 40), "Likes": degrees(random, count, 40, 5000)}
        percepts["Is"] |= {key: 0 for key, _ in list(agents[0]["Is"].items())[::3]}
        percepts["Asks"] = set(random.integers(40, size=25).tolist())
        for agent in agents:
            agent.step(percepts)
        assert_alike(*agents)
    assert any(list(agents[0][name].items()) for name in ("Total", "Found", "Pair", "Far"))


def test_a_clustered_copy_follows_changes_undoing_and_tidying():
    random = np.random.default_rng(0)
    agents = twins(f"{DECLARED} CONDITIONAL Rule Conditions: {RULES[5]}")
    stored, asks, clustered = degrees(random, 3 * LEAST_CLUSTERED, 40, 5000), set(range(0, 40, 6)), []
    removed = [dict.fromkeys(list(stored)[::9], 0), {key: 0 for n, key in enumerate(stored) if n % 7 < 4}]
    for change in (stored, degrees(random, 300, 40, 5000), *removed, {}, {}):
        passing = degrees(random, 300, 40, 5000)
        for agent in agents:
            agent.step(Likes=change, Asks=asks)
        assert_alike(*agents)
        assert_alike(*(agent.query(Likes=passing, Asks=asks) for agent in agents))
        machine = agents[1]._core.machine
        clustered.append(machine.memory[machine.program.stores["Likes"].content.address + CLUSTERED])
    assert 0 < min(filter(None, clustered)) < max(clustered)


def test_a_raised_tuple_is_not_read_at_the_row_that_it_left():
    agents = twins(f"""{DECLARED}
        CONDITIONAL Start  Conditions: Is(item:i kind:k)  Actions: Pair(item:i kind:k)
        CONDITIONAL Pass  Conditions: Pair(kind:k) Likes(kind:k item:j)  Actions: Pair(item:j kind:k)
        CONDITIONAL Read  Conditions: Is(item:i kind:k) Pair(item:i kind:k) = v  Actions: Total(kind:k) = v""")
    for agent in agents:
        agent.step(Is={(item, 0): (item + 1) / 50 for item in range(50)}, Likes=[(0, 7)])
    assert_alike(*agents)


def test_only_a_tuple_that_matches_can_fail_and_it_leaves_nothing_behind():
    rule = "Asks(kind:k) Is(item:i kind:k)  Where: i != 5  Actions: Found(item:i) = 1/((i - 5) * (i - 900))^2"
    agents = twins(f"{DECLARED} CONDITIONAL Rule Conditions: {rule}")
    for agent in agents:
        agent.step(Is=[(item, item % 8) for item in range(1000)], Asks={5})
        with pytest.raises(CycleError, match="Rule"):
            agent.step(Asks=set(range(8)))
        agent.step(Asks={5, 6})
    assert_alike(*agents)


@pytest.mark.parametrize("function", [np.exp, np.log])
def test_exp_and_log_are_as_good_as_the_library_and_the_same_in_both_forms(function):
    random = np.random.default_rng(0)
    edges = [0, 1, -1, 5e-324, 1e-310, 709.7, 709.9, -708.5, -745, -746, 1e300, -1e300, 1 + 1e-12]
    x = np.concatenate([edges, random.normal(0, 200, 500), np.exp(random.normal(0, 9, 487))])
    with np.errstate(all="ignore"):
        expected = function(x)
    agents = twins(f"""
        TYPE n = 1..1000  PREDICATE X(n:n) signal  PREDICATE Y(n:n) signal  PREDICATE Given(n:n)
        CONDITIONAL C  Conditions: Given(n:n) X(n:n) = x  Actions: Y(n:n) = {function.__name__}(x)""")
    finite = np.isfinite(expected)
    plain, columnar = (agent.query(X=x, Given=finite.astype(float))["Y"].to_numpy() for agent in agents)
    assert plain.tolist() == columnar.tolist()
    assert plain[finite] == pytest.approx(expected[finite], rel=5e-16, abs=1e-323)
    for lane in np.flatnonzero(~finite[: len(edges)]).tolist():
        with pytest.raises(CycleError):
            agents[1].query(X=x, Given={lane + 1, 2})


@pytest.mark.parametrize("divisor", [7, -7, 1, 2**51 + 1, 2.5, 1e18])
@pytest.mark.parametrize("scale", [1, -3, 2**44 + 1, 0.375, 2**60])
def test_a_remainder_is_that_of_python(scale, divisor):
    text = f"""TYPE n = -99..99  PREDICATE Rest(n:n) signal
        CONDITIONAL Divide  Actions: Rest(n:n) = mod(n * {scale}, {divisor})"""
    for passes in {}, {"columnar": False, "vectorisation": False}:
        rests = sigma.Agent(sigma.parse(text), passes=passes).query()["Rest"].to_numpy().tolist()
        expected = [n * float(scale) % divisor for n in range(-99, 100)]
        assert rests == [0 if rest == divisor else rest for rest in expected]
