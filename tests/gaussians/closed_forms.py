"""Random conditional linear-Gaussian networks, as model text and as sums over dense joint covariances."""

import itertools
from dataclasses import dataclass

import numpy as np

logsumexp = np.logaddexp.reduce


def conditioned(mean, covariance, readings):
    """The mean, covariance and log evidence given `readings`, which map a variable to a value and its deviation."""
    if not readings:
        return mean, covariance, 0.0
    seen, (values, deviations) = list(readings), np.array(list(readings.values())).T
    spread = covariance[np.ix_(seen, seen)] + np.diag(deviations**2)
    gain = np.linalg.solve(spread, covariance[seen]).T
    gap = values - mean[seen]
    evidence = -(gap @ np.linalg.solve(spread, gap) + np.linalg.slogdet(2 * np.pi * spread)[1]) / 2
    return mean + gain @ gap, covariance - gain @ covariance[seen], evidence


def joint(slopes, intercepts, deviations):
    """Of variables that each have a normal whose mean is linear in the earlier ones."""
    inverse = np.linalg.inv(np.eye(len(slopes)) - slopes)
    return inverse @ intercepts, inverse * deviations**2 @ inverse.T


def mixed(weights, means, covariances):
    mean = weights @ np.array(means)
    return mean, sum(
        w * (c + np.outer(m - mean, m - mean)) for w, m, c in zip(weights, means, covariances, strict=True)
    )


def normal_text(slopes, names, intercept, deviation):
    terms = "".join(f" + {float(slope)!r}*{name}" for slope, name in zip(slopes, names, strict=True) if slope)
    return f"normal({float(intercept)!r}{terms}, {float(deviation)!r})"


@dataclass
class Row:
    """The predicate R<number>. Its `equations` has slopes, intercepts and deviations for each value of its switches."""

    number: int
    variables: list[int]
    parents: list["Row"]
    switches: list[int]
    equations: dict

    def pattern(self):
        return f"R{self.number}({' '.join(f'a{k}:v{v}' for k, v in enumerate(self.variables))})"

    def text(self):
        reals = [v for row in (*self.parents, self) for v in row.variables]
        head = [f"s{s}" for s in self.switches] + [f"_v{v}_" if v in self.variables else f"v{v}" for v in reals]
        entries = [
            " ".join(normal_text(a[reals], [f"v{v}" for v in reals], b, c) for a, b, c in zip(*each, strict=True))
            + f"<{' '.join(map(str, values))}>" * bool(values)
            for values, each in self.equations.items()
        ]
        condacts = [f"S{s}(value:s{s})" for s in self.switches] + [row.pattern() for row in (*self.parents, self)]
        return (
            f"PREDICATE R{self.number}({' '.join(f'a{k}:r%' for k in range(len(self.variables)))})\n"
            f"CONDITIONAL F{self.number} Condacts: {' '.join(condacts)} Function({' '.join(head)}): {' '.join(entries)}"
        )


class Network:
    """Up to three discrete switches in a chain, and up to five rows of reals."""

    def __init__(self, generator):
        self.generator, self.sizes = generator, generator.integers(2, 4, generator.integers(0, 4)).tolist()
        self.tables = [generator.dirichlet([1] * size, before) for before, size in itertools.pairwise([1, *self.sizes])]
        widths = generator.integers(1, 4, generator.integers(1, 6))
        self.count, self.rows = widths.sum(), []
        for number, variables in enumerate(np.split(np.arange(self.count), widths.cumsum()[:-1])):
            parents = [row for row in self.rows if generator.random() < 0.5]
            switches = [s for s in range(len(self.sizes)) if generator.random() < 0.4]
            cases = itertools.product(*(range(self.sizes[s]) for s in switches))
            equations = {case: self._equations(variables, parents) for case in cases}
            self.rows.append(Row(number, variables.tolist(), parents, switches, equations))

    def _equations(self, variables, parents):
        generator, slopes = self.generator, np.zeros((len(variables), self.count))
        for k, variable in enumerate(variables):
            earlier = [v for row in parents for v in row.variables] + list(range(variables[0], variable))
            slopes[k, earlier] = generator.normal(0, 0.7, len(earlier)) * (generator.random(len(earlier)) < 0.8)
        return slopes, generator.normal(0, 2, len(variables)), generator.uniform(0.3, 2, len(variables))

    def text(self):
        lines = ["TYPE r = real", *(row.text() for row in self.rows)]
        for s, table in enumerate(self.tables):
            before = (f"S{s - 1}(value:a)", "a,") if s else ("", "")
            lines.append(f"TYPE t{s} = 0..{self.sizes[s] - 1} PREDICATE S{s}(value:t{s}%) CONDITIONAL T{s}")
            lines.append(
                f"Condacts: {before[0]} S{s}(value:b) Function({before[1]}_b_): {(table if s else table[0]).tolist()}"
            )
        return "\n".join(lines)

    def solve(self, readings, likelihoods):
        """The mean and covariance of all the reals, each switch's marginal, and the log evidence."""
        cases, logs, moments = list(itertools.product(*map(range, self.sizes))), [], []
        for case in cases:
            parts = [row.equations[tuple(case[s] for s in row.switches)] for row in self.rows]
            *moment, evidence = conditioned(*joint(*map(np.concatenate, zip(*parts, strict=True))), readings)
            prior = np.prod([t[a, b] for t, (a, b) in zip(self.tables, itertools.pairwise([0, *case]), strict=True)])
            with np.errstate(divide="ignore"):
                logs.append(evidence + np.log(prior * np.prod([each[case[s]] for s, each in likelihoods.items()])))
            moments.append(moment)
        weights = np.exp(logs - logsumexp(logs))
        marginals = [np.bincount([case[s] for case in cases], weights) for s in range(len(self.sizes))]
        return *mixed(weights, *zip(*moments, strict=True)), marginals, logsumexp(logs)
