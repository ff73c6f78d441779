"""A good start for hidden clusters.

Learning finds a local optimum, and learned densities can take any shape, so that a bad division of the rows may fit
as well as a good one. Agents are therefore first shown a division by k-means, and go on from there unsupervised.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from sigma.interop.classifiers.predicting import predict
from sigma.interop.classifiers.rows import in_memory
from sigma.interop.classifiers.writing import CLUSTER
from sigma.language import Model
from sigma.piecewise.grid import Floats
from sigma.tables import Chunk, Column

if TYPE_CHECKING:
    from sigma.agent import Agent


# Several agents start on a sample of the rows, and the one that fits it best goes on.
STARTS, SAMPLE, CYCLES_TO_SETTLE, MOST_PASSES = 8, 1000, 2000, 10
_ROUNDS, _MOST_LABELS = 20, 50


def best_start(model: Model, rows: Chunk, clusters: int, chance: np.random.Generator) -> Agent:
    from sigma.agent import Agent

    sample = rows.take(slice(SAMPLE))
    table, points = in_memory(sample), np.hstack([_coordinates(column) for column in sample.columns.values()])
    agents = [Agent(model, int(chance.integers(2**31))) for _ in range(STARTS)]
    for agent in agents:
        division = Column(CLUSTER, sample.origin, list(range(1, clusters + 1)), _k_means(points, clusters, chance))
        agent.run(in_memory(Chunk({**sample.columns, CLUSTER: division}, sample.origin)))
        agent.run(table, passes=min(MOST_PASSES, CYCLES_TO_SETTLE // sample.length), shuffle=True)
    return max(agents, key=lambda agent: predict(agent, table, []).log_evidence.sum())


def _coordinates(column: Column) -> Floats:
    """Reals are scaled to one deviation, and each label is an axis. A missing cell lies at the mean."""
    if column.numbers is not None:
        values = np.ma.masked_invalid(column.numbers[:, None])
        values = values / (values.std() or 1.0)
    else:
        labels, codes = column.as_labels()
        marks = codes[:, None] == np.arange(min(len(labels), _MOST_LABELS))
        values = np.ma.array(marks, float, mask=np.broadcast_to(codes[:, None] < 0, marks.shape))
    return np.ma.filled(values - values.mean(axis=0), 0.0)


def _k_means(points: Floats, count: int, chance: np.random.Generator) -> NDArray[np.int64]:
    """Each point's cluster. The first centres are drawn in proportion to squared distance, as in k-means++."""
    centres, distances = np.empty((count, points.shape[1])), np.full(len(points), np.inf)
    for k in range(count):
        odds = distances if 0 < distances.sum() < np.inf else np.ones(len(points))
        centres[k] = points[chance.choice(len(points), p=odds / odds.sum())]
        distances = np.minimum(distances, ((points - centres[k]) ** 2).sum(axis=1))
    for _ in range(_ROUNDS):
        nearest = ((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1)
        for k in np.unique(nearest):
            centres[k] = points[nearest == k].mean(axis=0)
    return nearest
