"""A stored density gives the same answer whatever the order of its evidence, however far that leads into a tail."""

import numpy as np
import pytest
from scipy.stats import beta

import sigma

CLAUSES = [
    "Condacts: Bias(x:p) Heads(v:h)",
    "Conditions: Bias(x:p) Condacts: Bias*Next(x:p) Heads(v:h)",
    "Conditions: Bias(x:p) Heads(v:h) Actions: Bias(x:p)",
]
KEEP = " CONDITIONAL Keep Conditions: Bias(x:p) Actions: Copy(x:p)"
BACK = " CONDITIONAL Back Conditions: Copy(x:p) Actions: Bias(x:p)"
FORGET = " PREDICATE Reset() CONDITIONAL Forget Conditions: Reset() Bias(x:*) Actions: Bias(x:*)"
PLACES = (np.arange(100_000) + 0.5) / 100_000


def coin(clauses, entries="p<* true>, 1-p<* false>", start="Bias(x:[0,1))", plate=""):
    return sigma.Agent(
        sigma.parse(
            f"""TYPE chance = [0, 1) TYPE hundred = 0..99
            PREDICATE Bias(x:chance%) closed PREDICATE Heads({plate} v:boolean%) EVIDENCE {start}
            CONDITIONAL Toss {clauses} Function(p,h): {entries}"""
        )
    )


def tossed(agent, heads, tails):
    agent.run({"Heads": np.arange(heads + tails) < heads})
    return agent["Bias"]


def mean_of(logs):
    return np.average(PLACES, weights=np.exp(logs - logs.max()))


@pytest.mark.parametrize("order", ["heads first", "tails first", "shuffled"])
@pytest.mark.parametrize(("heads", "tails"), [(70, 30), (700, 300), (3000, 1000)])
@pytest.mark.parametrize("clauses", CLAUSES)
def test_the_coin(clauses, heads, tails, order):
    agent, tosses = coin(clauses), np.arange(heads + tails) < heads
    orders = {"heads first": tosses, "tails first": tosses[::-1]}
    agent.run({"Heads": orders.get(order, np.random.default_rng(0).permutation(tosses))})
    bias, truth = agent["Bias"], beta(heads + 1, tails + 1)
    assert bias.mean() == pytest.approx(truth.mean(), abs=1e-6)
    assert [bias[0 : truth.ppf(share)] for share in (0.1, 0.6)] == pytest.approx([0.1, 0.6], abs=1e-3)
    assert min(bias[x] for x in np.linspace(0.6, 0.8, 200)) > -1e-4


@pytest.mark.parametrize(("heads", "tails"), [(700, 300), (3000, 1000)])
@pytest.mark.parametrize(
    ("clauses", "others"),
    [
        ("Conditions: Copy(x:p) Heads(v:h) Actions: Bias(x:p)", KEEP),
        ("Conditions: Bias(x:p) Heads(v:h) Actions: Copy(x:p)", BACK),
        ("Condacts: Copy(x:p) Heads(v:h)", KEEP + BACK),
        (CLAUSES[2], FORGET),
    ],
)
def test_a_coin_that_is_copied_or_may_be_reset(clauses, others, heads, tails):
    bias = tossed(coin(clauses, start=f"Bias(x:[0,1)) PREDICATE Copy(x:chance%) {others}"), heads, tails)
    truth = beta(heads + 1, tails + 1)
    assert (bias.mean(), bias.std()) == pytest.approx((truth.mean(), truth.std()), abs=1e-6)


@pytest.mark.parametrize("clauses", CLAUSES)
@pytest.mark.parametrize(
    ("entries", "chance"),
    [
        ("sigmoid(6*p-3)<* true> 1-sigmoid(6*p-3)<* false>", 1 / (1 + np.exp(3 - 6 * PLACES))),
        (".5<* *> .7<[.5,.8) true> .3<[.5,.8) false> .9<[.8,1) true> .1<[.8,1) false>",
         np.select([PLACES < 0.5, PLACES < 0.8], [0.5, 0.7], 0.9)),
    ],
    ids=["fitted", "steps"],
)  # fmt: skip
def test_other_likelihoods(clauses, entries, chance):
    expected = mean_of(3000 * np.log(chance) + 1000 * np.log(1 - chance))
    assert tossed(coin(clauses, entries), 3000, 1000).mean() == pytest.approx(expected, abs=1e-4)


def test_an_exact_point_comes_back():
    assert tossed(coin(CLAUSES[2], start="Bias(x:.75) Bias(x:.99)"), 3000, 1000).mean() == pytest.approx(0.75)


def test_what_is_impossible_stays_so():
    bias = tossed(coin(CLAUSES[2], start="Bias(x:[0,.2)) Bias(x:[.5,1))"), 1000, 1500)
    logs = np.where(abs(PLACES - 0.35) < 0.15, -np.inf, 1000 * np.log(PLACES) + 1500 * np.log(1 - PLACES))
    assert (bias[0.2:0.5], bias.mean()) == (0, pytest.approx(mean_of(logs), abs=1e-5))


def test_a_hundred_tosses_in_each_cycle():
    agent = coin("Condacts: Bias(x:p) Heads(i:* v:h)", plate="i:hundred")
    for side in ["true"] * 30 + ["false"] * 10:
        agent.step(f"Heads(i:* v:{side})")
    assert agent["Bias"].mean() == pytest.approx(3001 / 4002, abs=1e-4)
    assert agent["Bias"][0:0.755] == pytest.approx(beta.cdf(0.755, 3001, 1001), abs=1e-3)


def test_a_checkpoint_keeps_the_tails(tmp_path):
    agent = coin(CLAUSES[0])
    tossed(agent, 3000, 0)
    agent.save(tmp_path / "coin.agent")
    assert tossed(sigma.Agent.load(tmp_path / "coin.agent"), 0, 1000).mean() == tossed(agent, 0, 1000).mean()


@pytest.mark.parametrize("drift", [0, 0.001])
def test_steps_at_a_thousand_places(drift):
    model = sigma.parse(
        f"""TYPE line = [0, 3) PREDICATE Place(x:line%) closed PREDICATE Side(x:line%) EVIDENCE Place(x:[0,1))
        CONDITIONAL Ask Conditions: Place(x:x) Side(x:x) Actions: Place(x:x+{drift})"""
    )
    agent, logs, cuts = sigma.Agent(model), np.zeros_like(PLACES), np.random.default_rng(0).integers(1, 10**5, 1000)
    for turn, cut in enumerate(cuts / 10**5):
        odds, moved = 4.0 if cut < (0.8 if turn < 400 else 0.3) else 0.25, cut + drift * turn
        agent.step(f"Side(x:[0,{moved})) Side(x:[{moved},3))={odds}")
        logs += np.log(odds) * (cut < PLACES)
    assert agent["Place"].mean() == pytest.approx(mean_of(logs) + 1000 * drift, abs=1e-6)


def test_a_thousand_points_are_kept_exactly():
    places = np.random.default_rng(0).random(1000)
    agent = coin(CLAUSES[2], start=" ".join(f"Bias(x:{place})" for place in places))
    masses = places**30 * (1 - places) ** 10
    assert tossed(agent, 30, 10)[0:0.75] == pytest.approx(masses[places < 0.75].sum() / masses.sum())


def test_mass_that_is_written_over_a_faint_tail_is_kept():
    agent = coin("Conditions: Bias(x:p) Heads(v:h) -Reset() Actions: Bias(x:p)", start=f"Bias(x:[0,1)) {FORGET}")
    tossed(agent, 3000, 0)
    agent.step("Reset()")
    assert agent["Bias"].mean() == pytest.approx(0.5)


@pytest.mark.parametrize(
    "clauses",
    [
        "Conditions: Seen(x:s) Mean(x:x) Actions: Mean(x:x)=exp(-(x-s)^2/8)",
        "Conditions: Seen(x:s) Condacts: Mean*Next(x:s+e-20) Function(e): exp(-(e-20)^2/8)<[0,40)>",
    ],
)
def test_the_mean_of_readings_that_shift(clauses):
    model = sigma.parse(
        f"""TYPE real = [0, 100) PREDICATE Mean(x:real%) closed PREDICATE Seen(x:real%) EVIDENCE Mean(x:[0,100))
        CONDITIONAL Read {clauses}"""
    )
    agent, readings = sigma.Agent(model), np.random.default_rng(0).normal(np.repeat([30, 36], 300), 2)
    agent.run({"Seen": readings})
    assert agent["Mean"].mean() == pytest.approx(readings.mean(), abs=0.01)


@pytest.mark.parametrize(
    ("clauses", "drift"),
    [
        ("Conditions: Mean(x:x) Seen(x:s) Actions: Mean(x:x+.01)=exp(-(x-s)^2/2)", 0.01),
        ("Conditions: Copy(x:x) Seen(x:s) Actions: Mean(x:x)=exp(-(x-s)^2/2)", 0),
    ],
)
def test_the_same_for_a_mean_that_drifts_or_is_copied(clauses, drift):
    model = sigma.parse(
        f"""TYPE real = [-50, 50) PREDICATE Mean(x:real%) closed PREDICATE Seen(x:real%) PREDICATE Copy(x:real%)
        EVIDENCE Mean(x:*) CONDITIONAL Keep Conditions: Mean(x:x) Actions: Copy(x:x) CONDITIONAL Read {clauses}"""
    )
    agent = sigma.Agent(model)
    agent.run({"Seen": np.repeat([0.0, 3.0], 60) + drift * np.arange(120)})
    assert (agent["Mean"].mean(), agent["Mean"].std()) == pytest.approx((1.5 + 120 * drift, 120**-0.5), abs=9e-5)
