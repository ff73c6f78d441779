"""Kalman filters with 2 and 6 dimensions, against filterpy. The answer is the last mean position."""

from __future__ import annotations

from functools import partial

import numpy as np

import sigma
from benchmarks.trials import Contest, Trial

STEPS, DRIFT, JOLT, NOISE = 20_000, 0.1, 0.05, 1.0


def readings(axes: int) -> np.ndarray:
    generator = np.random.default_rng(0)
    return generator.normal(0, JOLT, (STEPS, axes)).cumsum(0).cumsum(0) + generator.normal(0, NOISE, (STEPS, axes))


def tracker(axes: int) -> sigma.Agent:
    """A position and a velocity on each axis, and a sensor of the positions."""

    def each(text: str) -> str:
        return " ".join(text.replace("#", str(axis)) for axis in range(axes))

    text = f"""
    TYPE metres = real
    PREDICATE Body({each("x#:metres% v#:metres%")}) closed
    PREDICATE Sensor({each("z#:metres%")})
    EVIDENCE Body({each("x#:normal(0, 1) v#:normal(0, 1)")})
    CONDITIONAL Move  Conditions: Body({each("x#:x# v#:v#")})  Condacts: Body*Next({each("x#:nx# v#:nv#")})
      Function({each("x# v#")} {each("_nx#_ _nv#_")}): {each(f"normal(x# + v#, {DRIFT}) normal(v#, {JOLT})")}
      Learning: off
    CONDITIONAL Sense  Condacts: Body*Next({each("x#:x#")}) Sensor({each("z#:z#")})
      Function({each("x#")} {each("_z#_")}): {each(f"normal(x#, {NOISE})")}
      Learning: off
    """
    return sigma.Agent(sigma.parse(text), 0)


def sigma_steps(axes: int) -> Trial:
    agent, rows = tracker(axes), readings(axes).squeeze().tolist()

    def steps() -> None:
        for row in rows:
            agent.step(Sensor=row)

    return Trial(steps, STEPS, lambda _: agent["Body"].mean("x0"), agent.reset)


def sigma_runs(axes: int) -> Trial:
    agent, table = tracker(axes), {"Sensor": readings(axes).squeeze()}
    return Trial(lambda: agent.run(table), STEPS, lambda _: agent["Body"].mean("x0"), agent.reset)


def filterpy_steps(axes: int) -> Trial:
    from filterpy.kalman import KalmanFilter

    rows, blocks = readings(axes), partial(np.kron, np.eye(axes))

    def steps() -> float:
        kalman = KalmanFilter(2 * axes, axes)
        kalman.F, kalman.H = blocks([[1, 1], [0, 1]]), blocks([[1, 0]])
        kalman.Q, kalman.R = blocks(np.diag([DRIFT, JOLT]) ** 2), blocks([[NOISE**2]])
        for row in rows:
            kalman.predict()
            kalman.update(row)
        return float(kalman.x[0, 0])

    return Trial(steps, STEPS, lambda mean: mean)


CONTESTS = [
    Contest(f"kalman-{2 * axes}-{way}", "step", partial(trial, axes), {"filterpy": partial(filterpy_steps, axes)}, goal)
    for axes in (1, 3)
    for way, trial, goal in (("step", sigma_steps, 5), ("run", sigma_runs, 20))
]
