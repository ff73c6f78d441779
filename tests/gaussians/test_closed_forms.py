"""Conditional linear-Gaussian models against dense linear algebra."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from closed_forms import Network, conditioned, joint, logsumexp, mixed, normal_text

import sigma


def close(found, wanted):
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-9)


def means(value):
    return np.stack([value.mean(axis.name) for axis in value.axes if axis.real], axis=-1)


def percept(reading):
    return reading and (sigma.normal(*reading) if reading[1] else reading[0])


@pytest.mark.parametrize("seed", range(60))
def test_random_networks(seed):
    generator = np.random.default_rng(seed)
    network = Network(generator)
    agent = sigma.Agent(sigma.parse(network.text()))
    agent.learning = False
    for share in (0, 0.3, 0.7):
        seen = [v for v in range(network.count) if generator.random() < share]
        readings = {v: (generator.normal(0, 3), generator.choice([0, 0, 0.5])) for v in seen}
        sizes = {s: size for s, size in enumerate(network.sizes) if generator.random() < share}
        likelihoods = {s: generator.permutation([1.0, *generator.choice([0, 0.3], n - 1)]) for s, n in sizes.items()}
        percepts = {f"R{row.number}": [percept(readings.get(v)) for v in row.variables] for row in network.rows}
        percepts |= {f"S{s}": likelihood for s, likelihood in likelihoods.items()}
        beliefs, (mean, covariance, marginals, evidence) = agent.query(percepts), network.solve(readings, likelihoods)
        assert beliefs.status == "exact"
        close(beliefs.log_evidence, evidence)
        for s, marginal in enumerate(marginals):
            close(beliefs[f"S{s}"].to_numpy(), marginal)
        history = agent.run({k: [v] for k, v in percepts.items()}, record=[f"R{row.number}" for row in network.rows])
        for row in network.rows:
            own, name = np.ix_(row.variables, row.variables), f"R{row.number}"
            close(means(beliefs[name]), mean[row.variables])
            close(beliefs[name].cov(), covariance[own])
            others = network.solve({v: each for v, each in readings.items() if v not in row.variables}, likelihoods)
            close(means(history[name])[0], others[0][row.variables])
            close(history[name].cov()[0], others[1][own])


class System:
    """A random linear dynamical system, with some `modes` of moving."""

    def __init__(self, generator, modes=1):
        self.size, self.sensors = generator.integers(1, 5), generator.integers(1, 4)
        self.start = generator.normal(size=self.size), generator.uniform(0.5, 2, self.size)
        self.moves = [self._map(generator, self.size) for _ in range(modes)]
        for slopes, *_ in self.moves:  # the dense oracle cannot follow a system that explodes
            slopes /= max(1, np.linalg.norm(slopes, 2))
        self.sense = self._map(generator, self.sensors)
        self.x, self.y, self.z = (
            [f"{c}{k}" for k in range(n)] for c, n in zip("xyz", [self.size] * 2 + [self.sensors], strict=True)
        )

    def _map(self, generator, count):
        return (
            generator.normal(0, 0.5, (count, self.size)),
            generator.normal(size=count),
            generator.uniform(0.2, 1, count),
        )

    def normals(self, parts):
        return " ".join(normal_text(a, self.x, b, c) for a, b, c in zip(*parts, strict=True))

    def unrolled(self, modes):
        """The joint over the first state, and then each step's state and sensors."""
        step = self.size + self.sensors
        slopes, parts = np.zeros((self.size + step * len(modes),) * 2), [self.start]
        for t, mode in enumerate(modes):
            at, before = self.size + t * step, self.state(t)
            slopes[at : at + self.size, before], slopes[at + self.size : at + step, self.state(t + 1)] = (
                self.moves[mode][0],
                self.sense[0],
            )
            parts += [self.moves[mode][1:], self.sense[1:]]
        return joint(slopes, *map(np.concatenate, zip(*parts, strict=True)))

    def state(self, t):
        start = t * (self.size + self.sensors) - self.sensors * (t > 0)
        return slice(start, start + self.size)

    def readings(self, data):
        return {self.state(t + 1).stop + k: (z, 0) for (t, k), z in np.ndenumerate(data) if not np.isnan(z)}

    def data(self, generator, steps):
        return np.where(
            generator.random((steps, self.sensors)) < 0.2, np.nan, generator.normal(0, 2, (steps, self.sensors))
        )

    def filter(self):
        priors = " ".join(f"a{k}:normal({m!r}, {s!r})" for k, (m, s) in enumerate(np.transpose(self.start).tolist()))
        moves = " ".join(f"{self.normals(move)}<{mode}>" for mode, move in enumerate(self.moves))
        return f"""TYPE r = real  TYPE mode = 0..{len(self.moves) - 1}  PREDICATE Mode(value:mode%)
        PREDICATE X({terms(["r%"] * self.size)}) closed  PREDICATE Z({terms(["r%"] * self.sensors)})
        EVIDENCE X({priors})
        CONDITIONAL Move Conditions: X({terms(self.x)}) Condacts: X*Next({terms(self.y)}) Mode(value:m)
          Function(m {head(self.x, self.y)}): {moves} Learning: off
        CONDITIONAL Sense Condacts: X*Next({terms(self.x)}) Z({terms(self.z)})
          Function({head(self.x, self.z)}): {self.normals(self.sense)} Learning: off"""

    def smoother(self):
        return f"""TYPE r = real  TYPE time = 0..*
        PREDICATE X(at:time {terms(["r%"] * self.size)})  PREDICATE Z(at:time {terms(["r%"] * self.sensors)})
        CONDITIONAL Start Condacts: X(at:0 {terms(self.y)})
          Function({head([], self.y)}): {self.normals([np.zeros((self.size, self.size)), *self.start])}
        CONDITIONAL Move Condacts: X(at:t {terms(self.x)}) X(at:t+1 {terms(self.y)})
          Function({head(self.x, self.y)}): {self.normals(self.moves[0])}
        CONDITIONAL Sense Condacts: X(at:t {terms(self.x)}) Z(at:t {terms(self.z)})
          Function({head(self.x, self.z)}): {self.normals(self.sense)}"""


def terms(values):
    return " ".join(f"a{k}:{value}" for k, value in enumerate(values))


def head(parents, children):
    return " ".join([*parents, *(f"_{child}_" for child in children)])


@pytest.mark.parametrize("seed", range(12))
def test_filters_and_their_mixtures(seed):
    generator, modes = np.random.default_rng(seed), 1 + seed % 2
    system, steps = System(generator, modes), 4 if modes > 1 else 12
    agent, data = sigma.Agent(sigma.parse(system.filter())), system.data(generator, steps)
    history, last = agent.run({"Z": data if system.sensors > 1 else data[:, 0]}), system.state(steps)
    paths = itertools.product(range(modes), repeat=steps)
    *moments, logs = zip(*(conditioned(*system.unrolled(path), system.readings(data)) for path in paths), strict=True)
    mean, covariance = mixed(np.exp(logs - logsumexp(logs)), *moments)
    assert history.status == "exact"
    close(history.log_evidence.sum(), logsumexp(logs) - steps * np.log(modes))
    close(means(agent["X"]), mean[last])
    close(agent["X"].cov(), covariance[last, last])
    if modes > 1:  # a seventeenth component is merged, which keeps the moments
        wanted = agent.query(Z=np.ones(system.sensors))["X*Next"]
        assert agent.run({"Z": [[1.0] * system.sensors]}).status == agent.query().status == "approximate"
        close(means(agent["X"]), means(wanted))
        close(agent["X"].cov(), wanted.cov())


@pytest.mark.parametrize("seed", range(8))
def test_smoothers_of_any_length(seed):
    generator = np.random.default_rng(seed)
    system = System(generator)
    agent = sigma.Agent(sigma.parse(system.smoother()))
    for steps in (3, 25, 1):
        data = system.data(generator, steps)
        beliefs = agent.query(Z=np.vstack([np.full(system.sensors, np.nan), data]))
        mean, covariance, evidence = conditioned(*system.unrolled([0] * steps), system.readings(data))
        close(beliefs.log_evidence, evidence)
        close(means(beliefs["X"]), [mean[system.state(t)] for t in range(steps + 1)])
        close(beliefs["X"].cov(), [covariance[system.state(t), system.state(t)] for t in range(steps + 1)])


def test_a_long_chain_needs_no_prior():
    beliefs = sigma.Agent(sigma.parse(WALK)).query(Z=np.arange(100_000.0))
    close(beliefs["X"].mean()[100:-100], np.arange(100, 99_900))
    close(beliefs["X"].std()[50_000] ** 2, 5**-0.5)


WALK = """TYPE r = real  TYPE time = 0..*  PREDICATE X(at:time value:r%)  PREDICATE Z(at:time value:r%)
CONDITIONAL Move Condacts: X(at:t value:x) X(at:t+1 value:y) Function(x,_y_): normal(x, 1)
CONDITIONAL Sense Condacts: X(at:t value:x) Z(at:t value:z) Function(x,_z_): normal(x, 1)"""

TRACKER = """TYPE r = real  PARAMETER start = 1  PARAMETER drift = .1  PARAMETER noise = 1
PREDICATE X(x:r% v:r%) closed  PREDICATE Z(value:r%)  EVIDENCE X(x:normal(0, start) v:normal(0, start))
CONDITIONAL Move Conditions: X(x:x v:v) Condacts: X*Next(x:nx v:nv)
  Function(x,v,_nx_,_nv_): normal(x + v, 0) normal(v, drift) Learning: off
CONDITIONAL Sense Condacts: X*Next(x:x) Z(value:z) Function(x,_z_): normal(x, noise) Learning: off"""


def tracked(data, start, drift, noise, number=Fraction):
    """The textbook filter, by default in exact fractions."""
    x, v, xx, xv, vv = map(number, (0, 0, start**2, 0, start**2))
    for z in data:
        x, xx, xv, vv = x + v, xx + 2 * xv + vv, xv + vv, vv + number(drift**2)
        gap, spread = number(z) - x, xx + number(noise**2)
        x, v = x + xx / spread * gap, v + xv / spread * gap
        xx, xv, vv = xx - xx * xx / spread, xv - xx * xv / spread, vv - xv * xv / spread
    return np.array([x, v], float), np.array([[xx, xv], [xv, vv]], float)


@pytest.mark.parametrize(("start", "drift", "noise"), list(itertools.product([1e-6, 1.0, 1e6], repeat=3)))
def test_any_scale_and_an_outlier_lose_nothing(start, drift, noise):
    data = np.random.default_rng(0).normal(0, max(drift, noise), 12)
    data[9] *= 1e6
    agent = sigma.Agent(sigma.parse(TRACKER, start=start, drift=drift, noise=noise))
    assert np.isfinite(agent.run({"Z": data}).log_evidence).all()
    mean, covariance = tracked(data.tolist(), start, drift, noise)
    assert (abs(means(agent["X"]) - mean) <= 1e-9 * (abs(mean) + np.sqrt(covariance.diagonal()))).all()
    np.testing.assert_allclose(agent["X"].cov(), covariance, rtol=1e-9)


def test_a_million_cycles_lose_nothing():
    data, agent = np.random.default_rng(0).normal(size=10**6), sigma.Agent(sigma.parse(TRACKER))
    agent.run({"Z": data})
    mean, covariance = tracked(data[-2000:].tolist(), 1, 0.1, 1, float)  # which has long forgotten its start
    close(means(agent["X"]), mean)
    close(agent["X"].cov(), covariance)
