"""Long chains and big grids, from the model file to the answer, and the answer alone."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np

import sigma
from benchmarks.contests.grids import NOISE, chessboard, denoiser, noisy_picture
from benchmarks.contests.smoothing import observations, smoother
from benchmarks.trials import Fresh, Growth, Trial, agent_of
from benchmarks.worker import peak_bytes

MOST_MEGABYTES = 300

# Each of these adds to a hidden Markov model, which is then no forest.
LOOPS = {
    "second-order": "State(at:i value:a) State(at:i+1 value:b) State(at:i+2 value:c)",
    "autoregressive": "State(at:i+1 value:a) Seen(at:i value:b) Seen(at:i+1 value:c)",
    "shared-parent": "Regime(value:a) State(at:i value:b) State(at:i+1 value:c)",
}


def smoothing(planning: bool, days: int) -> Trial:
    make, umbrellas = partial(agent_of, "hmm_smoothing", days=days), np.random.default_rng(0).random(days) < 0.5
    agent = None if planning else make()
    return Trial(
        lambda: (agent or make()).query(Umbrella=umbrellas)["Weather"].to_numpy(),
        answer=lambda weather: weather[umbrellas, 0].mean() > 0.5 > weather[~umbrellas, 0].mean(),
    )


def with_loops(name: str) -> sigma.Model:
    table = [[[0.8, 0.2], [0.35, 0.65]], [[0.4, 0.6], [0.7, 0.3]]]
    regime = "PREDICATE Regime(value:hidden%)" * ("Regime" in LOOPS[name])
    return sigma.parse(
        f"{smoother(2, 2).text()} {regime} CONDITIONAL Loop Condacts: {LOOPS[name]} Function(a,b,c): {table}"
    )


def first_answer(steps: int, loops: str = "") -> Trial:
    """On an open-ended chain with two states. Each run has a new model, since a model keeps its plans."""
    model, seen = Fresh(partial(with_loops, loops) if loops else partial(smoother, 2, 2)), observations(steps, 2)

    def answer(length: int = steps) -> Any:
        return sigma.Agent(model.now).query(Seen=seen[:length])["State"].to_numpy()

    start, megabytes = answer()[:10].copy(), peak_bytes() / 1e6
    return Trial(
        answer,
        answer=lambda _: np.allclose(start, answer(1000)[:10]),  # far observations hardly matter
        prepare=model.renew,
        note=f"{megabytes:.0f} MB at the first answer, of {MOST_MEGABYTES} allowed",
        over_bound=megabytes > MOST_MEGABYTES,
    )


def explaining(steps: int) -> Trial:
    agent = sigma.Agent(smoother(2, 2))
    agent.step(Seen=observations(steps, 2))
    return Trial(lambda: str(agent.why("State(at:5)")), answer=lambda text: "Transition" in text)


def denoising(pixels: int) -> Trial:
    """Timed per iteration, since a larger picture takes a few more."""
    side = math.isqrt(pixels)
    agent, picture = denoiser(side, likeness=2.5), noisy_picture(side)  # as in the bundled model
    return Trial(
        lambda: agent.query(Seen=picture)["Ink"].to_numpy(),
        agent.query(Seen=picture).iterations,
        lambda ink: np.mean(ink.argmax(axis=-1) != chessboard(side)) < NOISE / 2,
    )


def default_denoising(pixels: int) -> Trial:
    """With the default budget, so that finding that no exact order fits it is on the clock."""
    side = math.isqrt(pixels)
    picture = noisy_picture(side)
    return Trial(
        lambda: agent_of("denoising", width=side, height=side).query(Seen=picture)["Ink"].to_numpy(),
        answer=lambda ink: np.mean(ink.argmax(axis=-1) != chessboard(side)) < NOISE / 2,
    )


def factorial_smoothing(steps: int) -> Trial:
    seen = np.random.default_rng(0).integers(4, size=steps)
    return Trial(lambda: agent_of("factorial", steps=steps).query(Seen=seen), answer=lambda b: b.status == "exact")


GROWTHS = [
    Growth("chain-plan-and-solve", "rows", partial(smoothing, True), (100_000, 1_000_000), most_seconds=0.3),
    Growth("chain-solve", "rows", partial(smoothing, False), (100_000, 1_000_000)),
    Growth("sequence-first-answer", "rows", first_answer, (100_000, 1_000_000), most_seconds=0.3),
    *(
        Growth(
            f"{name}-first-answer", "rows", partial(first_answer, loops=name), (100_000, 1_000_000), most_seconds=0.3
        )
        for name in LOOPS
    ),
    Growth("sequence-why", "rows", explaining, (100_000, 1_000_000)),
    Growth("factorial-plan-and-solve", "rows", factorial_smoothing, (10_000, 100_000)),
    Growth("grid-plan-and-solve", "pixels", default_denoising, (95**2, 300**2), most_seconds=1),
    Growth("grid-iteration", "pixels", denoising, (95**2, 300**2)),
]
