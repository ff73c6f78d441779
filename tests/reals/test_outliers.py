"""However far out a reading lies, the belief is right, or the cycle fails and names the conditional."""

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import sigma

DECLARED = "TYPE r = [-200, 200) PREDICATE X(v:r%) closed " + " ".join(f"PREDICATE {name}(v:r%)" for name in "ABNY")
BELL = "exp(-(x-z)^2/2)"
STORED = [
    f"Conditions: X(v:x) B(v:z) Actions: X(v:x) = {BELL}",
    f"Conditions: X(v:x) B(v:z) Actions: X(v:x) Function(x,z): {BELL}<* *>",
    "Conditions: B(v:z) Condacts: X*Next(v:z+e) Function(e): exp(-e^2/2)<*>",
]
PRIOR = "CONDITIONAL Prior Condacts: A(v:x) Function(x): exp(-x^2/2)<*>"
TOO_FAINT = "Look.* rests on tails that are too faint"


def agent_of(text):
    return sigma.Agent(sigma.parse(f"{DECLARED} {text}"))


def assert_normal(belief, mean, variance):
    assert belief.mean() == pytest.approx(mean, abs=1e-3 * variance**0.5)
    assert belief[-200 : mean + variance**0.5] == pytest.approx(0.841345, abs=1e-3)


@pytest.mark.parametrize("readings", [[0, 36], [0] + [20] * 6, [0] * 6 + [20]])
@pytest.mark.parametrize("clauses", STORED)
def test_a_stored_mean_follows_far_readings(clauses, readings):
    agent = agent_of(f"EVIDENCE X(v:*) CONDITIONAL Look {clauses}")
    agent.run({"B": np.array(readings, float)})
    assert_normal(agent["X"], np.mean(readings), 1 / len(readings))


@pytest.mark.parametrize("readings", [[0, 90], [0] + [45] * 6, [0] * 6 + [50]])
@pytest.mark.parametrize("clauses", STORED)
def test_a_stored_mean_refuses_those_that_underflow(clauses, readings):
    agent = agent_of(f"EVIDENCE X(v:*) CONDITIONAL Look {clauses}")
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        agent.run({"B": np.array(readings, float)})
    assert_normal(agent["X"], np.mean(readings[: agent.cycle]), 1 / agent.cycle)


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        (f"EVIDENCE X(v:[0,10)) CONDITIONAL Look {STORED[0]}", 60.0),
        (f"{PRIOR} CONDITIONAL Look Conditions: A(v:x) B(v:z) Actions: Y(v:x) = {BELL}", 50.0),
        (f"{PRIOR} CONDITIONAL Look Conditions: B(v:z) Condacts: A(v:x) Function(x,z): {BELL}<* *>", 75.0),
    ],
)
def test_one_reading_that_is_too_far_out(text, reading):
    with pytest.raises(sigma.CycleError, match="(Look|Prior).* too faint"):
        agent_of(text).step(B=reading)


def test_points_that_an_outlier_has_taken_are_missed():
    agent = agent_of(f"EVIDENCE {' '.join(f'X(v:{x})' for x in range(-20, 60))} CONDITIONAL Look {STORED[0]}")
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        agent.run({"B": [45.0] + [0.0] * 20})


DRIFTING = STORED[0].replace("X(v:x) =", "X(v:x+.001) =")


@pytest.mark.parametrize("near", ["0", "[-1,1)"])
@pytest.mark.parametrize("clauses", [*STORED[:2], DRIFTING])
def test_a_lone_point_that_has_underflowed_is_missed_once_readings_favour_it(clauses, near):
    agent = agent_of(f"EVIDENCE X(v:{near}) X(v:42) CONDITIONAL Look {clauses}")
    agent.run({"B": np.random.default_rng(0).normal(0, 1, 3)})
    assert abs(agent["X"].mean()) < 1
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        agent.run({"B": [24.0] * 30})


@pytest.mark.parametrize("near", ["0", "[-1,1)"])
def test_a_faint_point_that_moves_comes_back(near):
    agent = agent_of(f"EVIDENCE X(v:{near}) X(v:10) CONDITIONAL Look {DRIFTING}")
    agent.run({"B": [0.0, 10, 10]})
    assert agent["X"].mean() == pytest.approx(10.003)


def test_an_outlier_that_another_action_explains():
    agent = agent_of(
        f"""EVIDENCE X(v:[0,10)) CONDITIONAL Look {STORED[0]}
        CONDITIONAL Glitch Conditions: X(v:x) Actions: X(v:x) = .001"""
    )
    agent.step(B=150.0)
    assert agent["X"].mean() == pytest.approx(5)


def test_a_sum_over_faint_tails_is_not_itself_faint():
    agent = agent_of(f"{PRIOR} CONDITIONAL Look Conditions: A(v:[-30,30)) B(v:z) Actions: Y(v:z)")
    assert agent.query(B=3.0)["Y"].mean() == 3


def test_a_likelihood_that_is_switched_off():
    agent = agent_of(f"PARAMETER on = 0 EVIDENCE X(v:[0,10)) CONDITIONAL Look {STORED[0]}*on")
    agent.step(B=3.0)
    assert agent["X"].mean() == pytest.approx(5)


def random_walk(start, noise, likelihood):
    return agent_of(
        f"""EVIDENCE X(v:{start}) CONDITIONAL Noise Condacts: N(v:n) Function(n): exp(-(n/{noise})^2/2)<*>
        CONDITIONAL Move Conditions: X(v:x) N(v:n) Actions: A(v:x+n)
        CONDITIONAL Look Conditions: A(v:x) B(v:z) Actions: X(v:x) = {likelihood}"""
    )


HEAVY_TAILED = {
    "cauchy": ("1/(1+(x-z)^2)", lambda miss: 1 / (1 + miss**2)),
    "glitches": (f".01+{BELL}", lambda miss: 0.01 + np.exp(-(miss**2) / 2)),
    "rare glitches": (f"1e-9+{BELL}", lambda miss: 1e-9 + np.exp(-(miss**2) / 2)),
    "a second action": (
        f"{BELL} CONDITIONAL Glitch Conditions: A(v:x) Actions: X(v:x) = 1e-9",
        lambda miss: 1e-9 + np.exp(-(miss**2) / 2),
    ),
}


def errors_after_a_step(kind, noise, step, count):
    """Of a random walk's mean, in deviations, from a filter that works on the logarithms of a lattice."""
    text, likelihood = HEAVY_TAILED[kind]
    agent, spacing = random_walk(0, noise, text), noise / 1.5
    places = np.arange(-round(20 / spacing), round((step + 15) / spacing)) * spacing
    logs, moves = np.where(places == 0, 0, -1e9), -(((places[:, None] - places) / noise) ** 2) / 2
    for reading in np.repeat([0.0, step], [10, count]):
        agent.step(B=reading)
        logs = logsumexp(moves + logs, axis=1) + np.log(likelihood(places - reading))
        mean = (masses := softmax(logs)) @ places
        yield (agent["X"].mean() - mean) / np.sqrt(masses @ (places - mean) ** 2), mean


@pytest.mark.parametrize(("kind", "step", "count"), [("cauchy", 40, 35), ("glitches", 15, 20)])
def test_a_filter_with_heavy_tails_leaps_when_it_should(kind, step, count):
    errors, means = zip(*errors_after_a_step(kind, 0.5, step, count), strict=True)
    assert errors == pytest.approx([0] * len(errors), abs=1e-3) and means[-1] == pytest.approx(step, abs=0.5)


@pytest.mark.parametrize(
    ("kind", "noise", "step"), [("rare glitches", 0.1, 25), ("a second action", 0.1, 25), ("glitches", 0.2, 40)]
)
def test_it_stops_before_it_would_leap_to_a_tail_that_it_cannot_hold(kind, noise, step):
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        for error, _ in errors_after_a_step(kind, noise, step, 100):
            assert abs(error) < 1e-3


@pytest.mark.parametrize(("noise", "step", "count"), [(0.1, 25, 15), (0.05, 12, 25)])
def test_a_filter_follows_a_step_far_beyond_its_tails(noise, step, count):
    agent = random_walk("*", noise, BELL)
    mean, variance, readings = 0, 1e12, np.repeat([0.0, step], [2 * count, count])
    agent.run({"B": readings})
    for reading in readings:
        variance += noise**2
        mean, variance = mean + (reading - mean) * variance / (variance + 1), variance / (variance + 1)
    assert_normal(agent["X"], mean, variance)


def test_a_point_mass_comes_back_from_far_below_the_density():
    agent = agent_of(f"EVIDENCE X(v:[-10,10))=.025 X(v:0)=.5 CONDITIONAL Look {STORED[0]}")
    agent.run({"B": np.repeat([3.0, -3.0], 50)})
    assert agent["X"][-1e-9:1e-9] == pytest.approx(1 / (1 + 0.05 * np.sqrt(2 * np.pi / 100)), abs=1e-4)


FILTERS = [
    f"""CONDITIONAL Noise Condacts: N(v:n) Function(n): 1<[-.2,.2)>
    CONDITIONAL Move Conditions: X(v:x) N(v:n) Actions: A(v:x+n)
    CONDITIONAL Look Conditions: A(v:x) Z()=z Actions: X(v:x) = {BELL}""",
    f"""CONDITIONAL Move Conditions: X(v:x) Condacts: X*Next(v:x+n) Function(n): 1<[-.2,.2)>
    CONDITIONAL Look Conditions: Z()=z Actions: X*Next(v:x) = {BELL}""",
    """CONDITIONAL Noise Condacts: N(v:n) Function(n): 1<[-.2,.2)>
    CONDITIONAL Look Conditions: X(v:x) N(v:n) Z()=z Actions: X(v:x+n) = exp(-(x+n-z)^2/2)""",
]


def box_filter(clauses):
    return agent_of(f"PREDICATE Z() signal EVIDENCE X(v:[-3,3)) {clauses}")


def on_a_lattice(readings):
    """The mean and deviation after each reading, by the trapezoid rule on logarithms, extrapolated to no spacing."""

    def moments(steps):
        places = (np.arange(-40 * steps, 80 * steps) + 0.5) * 0.2 / steps
        logs, weights = np.where(abs(places) < 3, 0, -1e9), np.r_[0.5, np.ones(2 * steps - 1), 0.5]
        for reading in readings:
            windows = np.lib.stride_tricks.sliding_window_view(np.pad(logs, steps, constant_values=-1e9), len(weights))
            logs = logsumexp(windows, axis=1, b=weights) - (places - reading) ** 2 / 2
            mean = (masses := softmax(logs)) @ places
            yield mean, np.sqrt(masses @ (places - mean) ** 2)

    coarse, middle, fine = (np.array([*moments(steps)]) for steps in (8, 16, 32))
    return (64 * fine - 20 * middle + coarse) / 45


@pytest.mark.parametrize(
    ("clauses", "before", "step", "after"), [(FILTERS[0], 30, 9, 15), (FILTERS[1], 30, 9, 15), (FILTERS[2], 2, 9, 3)]
)
def test_a_filter_whose_tails_are_not_normal_follows_a_step(clauses, before, step, after):
    agent, readings = box_filter(clauses), np.repeat([0.0, step], [before, after])
    means, deviations = on_a_lattice(readings).T
    assert ([(agent.step(Z=z), agent["X"].mean())[1] for z in readings] - means) / deviations == pytest.approx(
        0, abs=1e-3
    )


@pytest.mark.parametrize("clauses", FILTERS[:2])
def test_it_stops_before_it_would_lag_even_across_a_checkpoint(clauses, tmp_path):
    agent, readings = box_filter(clauses), np.repeat([0.0, 16], [40, 15])
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        agent.run({"Z": readings})
    mean, deviation = on_a_lattice(readings[: agent.cycle])[-1]
    assert agent["X"].mean() == pytest.approx(mean, abs=3e-3 * deviation)  # the lattice is no better out here
    agent.save(tmp_path / "surprised.agent")
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        sigma.Agent.load(tmp_path / "surprised.agent").step(Z=16.0)


def test_readings_far_noisier_than_it_expects_do_not_stop_it():
    agent = box_filter(FILTERS[0].replace(".2", ".02"))
    agent.run({"Z": np.random.default_rng(0).normal(0, 3, 500)})
    assert abs(agent["X"].mean()) < 1


@pytest.mark.parametrize(
    ("rule", "percepts"),
    [
        ("A(v:x) N(v:x) Actions: Y(v:x)", ""),
        ("A(v:x) B(v:x) Actions: Y(v:x)", "B(v:50)"),
        ("A(v:x) Where: x > 45 Actions: Y(v:x)", ""),
        ("B(v:x) Actions: K(v:k) = exp(-(x-k)^2/2)", "B(v:50)"),
    ],
)
def test_conditions_that_meet_only_where_floats_underflow(rule, percepts):
    far = "PREDICATE K(v:boolean%) CONDITIONAL Far Condacts: N(v:x) Function(x): exp(-(x-77)^2/2)<*>"
    with pytest.raises(sigma.CycleError, match=TOO_FAINT):
        agent_of(f"{PRIOR} {far} CONDITIONAL Look Conditions: {rule}").query(percepts)


def test_conditions_that_truly_never_meet():
    gamma = "CONDITIONAL Prior Condacts: A(v:x) Function(x): x*exp(-9*x)<[0,200)>"
    agent = agent_of(f"{gamma} CONDITIONAL Look Conditions: A(v:x) B(v:x) Actions: Y(v:x)")
    assert agent.query("B(v:[-9,-1))")["Y"][0:200] == pytest.approx(0.5)


@pytest.mark.parametrize("glitch", ["", ".01+"])
def test_narrow_noise_on_a_wide_prior_makes_no_exact_points(glitch):
    agent = random_walk("[-50,50)", 0.1, glitch + BELL)
    agent.run({"B": np.random.default_rng(0).normal(0, 1, 25)})
    assert len(agent["X"].axes[0].grid.atoms) == 0 and agent["X"].pieces < 300
