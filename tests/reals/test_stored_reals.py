"""Reals that are kept from cycle to cycle stay accurate, positive and of a bounded size."""

import numpy as np
import pytest
from scipy.stats import norm

import sigma

STATE = """TYPE real = [0, 10) TYPE step = 0..2
PREDICATE State(x:real%) closed  PREDICATE Step(k:step%)  PREDICATE Noise(x:real%)
CONDITIONAL Move """


def state_of(move, start="[1,3)"):
    return sigma.Agent(sigma.parse(f"{STATE} {move} EVIDENCE State(x:{start})"), seed=0)


@pytest.mark.parametrize(
    ("move", "mean"),
    [
        ("Conditions: State(x:x) Actions: State(x:.9*x+.4)", 4),
        ("Conditions: State(x:x) Actions: State(x:.001*x+4)", 4 / 0.999),
        ("Conditions: State(x:x) Actions: State(x:.7*x)", 0),
        ("Conditions: State(x:x) Actions: State(x:9.3-x)", 2),
        ("Conditions: State(x:x) Actions: State(x:x+.01)", 10),
        ("Conditions: State(x:x) Step(k:k) Actions: State(x:.9*x+.3*k+.1)", 4),
    ],
)
def test_a_long_run_keeps_its_pieces_and_its_mean(move, mean):
    agent = state_of(move)
    agent.run(cycles=1000)
    pieces = agent["State"].pieces
    agent.run(cycles=2000)
    assert agent["State"].pieces == pieces
    assert agent["State"].mean() == pytest.approx(mean, abs=1e-4)


def test_too_many_points_are_merged_with_their_mean():
    agent = state_of("Conditions: State(x:x) Step(k:k) Actions: State(x:.9*x+.3*k+.1)", start="2")
    history = agent.run(cycles=20)
    assert (history.status, agent["State"].mean()) == ("approximate", pytest.approx(4 - 2 * 0.9**20))
    assert agent["State"].pieces < 5000


def test_points_that_are_merged_keep_their_masses():
    agent, places = state_of("Conditions: State(x:x) Step(k:k) Actions: State(x:.7*x+.9*k)", start="2"), np.array([2.0])
    agent.run(cycles=10)
    for _ in range(10):
        places = np.add.outer(0.7 * places, [0, 0.9, 1.8]).ravel()
    cuts = np.linspace(0.11, 5.9, 97)
    assert [agent["State"][0:cut] for cut in cuts] == pytest.approx((places < cuts[:, None]).mean(axis=1), abs=1e-3)


@pytest.mark.parametrize("start", ["2", "[1,3)"])
def test_what_was_merged_is_never_exact_again(start, tmp_path):
    agent = state_of("Conditions: Go() State(x:x) Step(k:k) Actions: State(x:.7*x+.9*k) PREDICATE Go()", start)
    assert agent.run(cycles=2, perceive="Go()").status == agent.query().status == "exact"
    agent.run(cycles=7, perceive="Go()")
    agent.save(tmp_path / "merged.agent")
    assert agent.query().status == sigma.Agent.load(tmp_path / "merged.agent").query().status == "approximate"
    agent.reset()
    assert agent.query().status == "exact"


def test_a_noisy_walk_agrees_with_a_fine_lattice():
    agent = state_of("Conditions: State(x:x) Noise(x:e) Actions: State(x:x+e-.5)", start="[4,6)")
    agent.run(cycles=8, perceive="Noise(x:[0,1))")
    masses = np.ones(2000) / 2000
    for _ in range(8):
        masses = np.convolve(masses, np.r_[0.5, np.ones(999), 0.5] / 1000)
    for cut in (2, 3.5, 4.8, 6, 7):
        assert agent["State"][0:cut] == pytest.approx(masses[: round(cut * 1000)].sum(), abs=1e-4)


@pytest.mark.parametrize(
    "move",
    [
        "Conditions: State(x:x) Condacts: State*Next(x:x+e-.03) Function(e): {bell}<[0,.06)>",
        "Conditions: State(x:x) Noise(x:e) Actions: State(x:x+e-.03) Function(e): {bell}<[0,.06)>",
        "Conditions: State(x:x) Noise(x:e) Actions: State(x:x+e-.03)={bell}",
    ],
)
def test_narrow_normal_noise_blurs_separate_modes(move):
    modes = [(2, 2.1, 1), (4.5, 4.51, 10), (6, 6.5, 0.2)]
    start = " ".join(f"State(x:[{low},{high}))={height}" for low, high, height in modes)
    agent = state_of(move.format(bell="exp(-((e-.03)/.005)^2/2)"))
    agent.step(start)
    agent.run(cycles=35)
    places = np.arange(100_000) / 10_000 + 0.00005
    masses = sum(h * (norm.cdf(places, low, 0.03) - norm.cdf(places, high, 0.03)) for low, high, h in modes)
    for cut in (1.98, 2.05, 4.49, 4.53, 6.01, 6.5):
        assert agent["State"][0:cut] == pytest.approx(masses[places < cut].sum() / masses.sum(), abs=3e-4)


@pytest.mark.parametrize("written", ["Actions", "Condacts"])
@pytest.mark.parametrize("seed", range(10))
def test_adding_tables_agrees_with_binding_each_term(written, seed):
    """A filter of 1 changes nothing, but keeps a sum from the kernel that adds tables."""
    random = np.random.default_rng(seed)
    (a, b), percepts, beliefs = random.choice([-2, -0.5, 0.5, 1, 3], 2), "", []
    for name in "AB":
        p, q, r, s = np.sort(random.choice(20, 4, replace=False)) / 2
        percepts += f" {name}(x:[{p},{q})) {name}(x:[{r},{s}))=2 {name}(x:{r})=.5"
    for term in ("x", "x{1<*>}"):
        model = sigma.parse(
            f"""TYPE real = [0, 10) TYPE sum = [-20, 30)
            PREDICATE A(x:real%) PREDICATE B(x:real%) PREDICATE C(x:sum%)
            CONDITIONAL Add Conditions: A(x:{term}) B(x:y) {written}: C(x:{a}*x{b:+}*y+1) Function(y): y+1<*>"""
        )
        beliefs.append(sigma.Agent(model).query(percepts)["C"])
    quick, general = ([belief[-20:cut] for cut in np.arange(-19.9, 30, 0.7)] + [belief.mean()] for belief in beliefs)
    assert quick == pytest.approx(general, abs=1e-9 if written == "Actions" else 1e-3)


def test_a_fact_forgets_the_points_that_it_clears():
    model = sigma.parse(
        """TYPE real = [0, 10) PREDICATE Seen(x:real) PREDICATE Last(x:real) closed
        CONDITIONAL Keep Conditions: Seen(x:x) Actions: Last(x:x) -Last(x:*)"""
    )
    agent, places = sigma.Agent(model), np.random.default_rng(0).uniform(0, 10, 300)
    agent.run({"Seen": places})
    assert (agent["Last"].items(), agent["Last"].pieces) == ([(places[-1], 1)], 2)


@pytest.mark.parametrize(("term", "last"), [("x+1.5", 2.5), ("x-.75", 0.25), ("2*x", 2.0)])
def test_a_point_that_moves_out_of_its_type_fails_the_cycle_and_stays(term, last):
    text = "TYPE line = [0, 3)  PREDICATE At(x:line) closed  CONDITIONAL Move Conditions: At(x:x) Actions: -At(x:x) "
    agent = sigma.Agent(sigma.parse(f"{text} At(x:{term})"))
    agent.step({"At": 1.0})
    with pytest.raises(sigma.CycleError, match="Move would lose a tuple of At"):
        agent.step()
    assert agent["At"][last] == 1


def test_predicates_on_grids_share_a_type_that_has_no_bounds():
    model = sigma.parse("""TYPE r = real  PREDICATE X(value:r%)  PREDICATE A(value:r!) closed select=mean
        CONDITIONAL Copy Conditions: X(value:x) Actions: A(value:x)""")
    agent = sigma.Agent(model)
    agent.step(X=3.0)
    assert agent["A"].mean() == 3


def test_a_likelihood_whose_exponent_just_touches_zero_is_one_peak():
    text = """TYPE r = [0, 1000)  PREDICATE Rate(v:r%) closed  PREDICATE Count() signal  EVIDENCE Rate(v:*)
    CONDITIONAL Poisson  Conditions: Rate(v:m) Count() = k  Actions: Rate(v:m) = exp(k*log(m/k) - m + k)"""
    agent = sigma.Agent(sigma.parse(text))
    agent.run({"Count": [104, 97, 27]})
    assert agent["Rate"].mean() == pytest.approx(229 / 3, abs=1e-3)
