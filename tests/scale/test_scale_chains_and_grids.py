"""The bundled chain and grid agree with plain NumPy."""

from importlib.resources import files

import numpy as np
import pytest

import sigma

MODELS = files("sigma.models")
TRANSITION = np.array([[0.7, 0.3], [0.3, 0.7]])
EMISSION = np.array([[0.1, 0.9], [0.8, 0.2]])
DAYS = 3000  # enough that unscaled messages would underflow

EQUAL = """
TYPE index = 1..10
PREDICATE Bit(i:index value:boolean%)
CONDITIONAL Equal
  Condacts: Bit(i:i value:a) Bit(i:j value:b)
  Where: i < j
  Function(a,b): 1<false false> 1<true true>
  {summary}
"""


def umbrellas():
    """What was seen on each day, if anything, and its likelihood in each weather."""
    seen = np.random.default_rng(0).choice([False, True, None], DAYS, p=[0.45, 0.45, 0.1]).tolist()
    return seen, np.array([np.ones(2) if day is None else EMISSION[:, int(day)] for day in seen])


def normalised(values):
    return values / values.sum(axis=-1, keepdims=True)


def test_smoothing_matches_forward_backward():
    seen, likelihoods = umbrellas()
    forward, backward, log_evidence = np.full((DAYS + 1, 2), 0.5), np.ones((DAYS, 2)), 0
    for day in range(DAYS):
        log_evidence += np.log(forward[day] @ likelihoods[day])
        forward[day + 1] = normalised(forward[day] * likelihoods[day]) @ TRANSITION
    for day in reversed(range(DAYS - 1)):
        backward[day] = normalised(TRANSITION @ (likelihoods[day + 1] * backward[day + 1]))
    beliefs = sigma.Agent(sigma.load(MODELS / "hmm_smoothing.sigma", days=DAYS)).query(Umbrella=seen)
    assert beliefs.status == "exact"
    assert beliefs.log_evidence == pytest.approx(log_evidence, abs=1e-8)
    np.testing.assert_allclose(
        beliefs["Weather"].to_numpy(), normalised(forward[:-1] * likelihoods * backward), atol=1e-9
    )


def test_summary_max_gives_the_viterbi_path():
    seen = np.random.default_rng(0).integers(2, size=DAYS)
    best, choices = np.log(EMISSION[:, seen[0]]), []
    for day in seen[1:]:
        scores = best[:, None] + np.log(TRANSITION)
        choices.append(scores.argmax(axis=0))
        best = scores.max(axis=0) + np.log(EMISSION[:, day])
    path = [best.argmax()]
    for choice in reversed(choices):
        path.append(choice[path[-1]])
    text = (MODELS / "hmm_smoothing.sigma").read_text().replace("Learning: off", "Learning: off Summary: max", 1)
    beliefs = sigma.Agent(sigma.parse(text, days=DAYS)).query(Umbrella=seen == 1)
    assert beliefs["Weather"].to_numpy().argmax(axis=1).tolist() == path[::-1]


def loopy_propagation(evidence, pair):
    """Damped and in parallel. `arriving[d]` holds the messages that travel in direction d."""
    directions = [(1, 0), (-1, 0), (1, 1), (-1, 1)]
    arriving = np.full((4, *evidence.shape), 0.5)
    for _ in range(400):
        belief = evidence * arriving.prod(axis=0)
        for way, (step, axis) in enumerate(directions):
            sent = np.roll(normalised(belief / arriving[way ^ 1] @ pair), step, axis)
            np.moveaxis(sent, axis, 0)[0 if step == 1 else -1] = 0.5
            arriving[way] = (arriving[way] + sent) / 2
    return normalised(evidence * arriving.prod(axis=0))


def denoise(width, height, **options):
    picture, noise, likeness = np.random.default_rng(0).random((width, height)) < 0.4, 0.15, 1.6
    model = sigma.load(MODELS / "denoising.sigma", width=width, height=height, noise=noise, likeness=likeness)
    evidence = np.where(picture[..., None] == np.arange(2), 1 - noise, noise)
    return sigma.Agent(model, **options).query(Seen=picture), evidence, 1 + (likeness - 1) * np.eye(2)


@pytest.mark.parametrize(("width", "height"), [(3, 3), (4, 9), (30, 25)])
def test_no_budget_gives_plain_loopy_propagation(width, height):
    beliefs, evidence, pair = denoise(width, height, budget=0)
    assert beliefs.status == "approximate"
    np.testing.assert_allclose(beliefs["Ink"].to_numpy(), loopy_propagation(evidence, pair), atol=1e-5)


def test_a_small_grid_is_exact():
    beliefs, evidence, pair = denoise(4, 3)
    pictures = np.indices([2] * 12).reshape(12, -1).T.reshape(-1, 4, 3)
    weights = np.where(pictures, evidence[..., 1], evidence[..., 0]).prod(axis=(1, 2))
    weights *= pair[pictures[:, 1:], pictures[:, :-1]].prod(axis=(1, 2))
    weights *= pair[pictures[:, :, 1:], pictures[:, :, :-1]].prod(axis=(1, 2))
    assert beliefs.status == "exact"
    np.testing.assert_allclose(beliefs["Ink"].to_numpy()[..., 1], np.average(pictures, 0, weights), atol=1e-9)


@pytest.mark.parametrize("summary", ["", "Summary: max"])
@pytest.mark.parametrize("budget", [{}, {"budget": 0}], ids=["exact", "loopy"])
def test_one_hard_zero_settles_ten_equal_booleans(summary, budget):
    agent = sigma.Agent(sigma.parse(EQUAL.format(summary=summary)), **budget)
    beliefs = agent.query(Bit=[[0.001, 0.999]] * 9 + [[1, 0]])
    assert beliefs["Bit"].to_numpy().tolist() == [[1, 0]] * 10


@pytest.mark.parametrize("summary", ["", "Summary: max"])
def test_ten_equal_booleans_count_evidence_once(summary):
    beliefs = sigma.Agent(sigma.parse(EQUAL.format(summary=summary))).query(Bit={1: {False: 0.3, True: 0.7}})
    assert beliefs.status == "exact"
    np.testing.assert_allclose(beliefs["Bit"].to_numpy(), [[0.3, 0.7]] * 10, atol=1e-9)
