"""The centres of three clusters among 50,000 points in a plane."""

from benchmarks.jobs import write_rows

TOLERANCE = 0.15  # `learn` gives each cluster a density of any shape
BY_FITTING = """
TYPE cluster = 1..3  TYPE length = real
PREDICATE Cluster(value:cluster%)  PREDICATE X(value:length%)  PREDICATE Y(value:length%)
CONDITIONAL Share   Condacts: Cluster(value:c)             Function(_c_): uniform
CONDITIONAL Across  Condacts: Cluster(value:c) X(value:x)  Function(c,_x_): normal
CONDITIONAL Up      Condacts: Cluster(value:c) Y(value:y)  Function(c,_y_): normal
"""


def write_data(chance):
    centres = chance.choices([(0, 0), (4, 1), (8, -3)], [5, 3, 2], k=50_000)
    write_rows("points.csv", "X Y", [[round(chance.gauss(mean, 1), 4) for mean in centre] for centre in centres])


def by_fitting():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_FITTING), seed=0)
    agent.fit("points.csv")
    return sorted(agent.function("Across")[:, "intercept"])


def by_learning():
    import sigma

    agent = sigma.learn("points.csv", clusters=3).agent
    return sorted(agent.query(Cluster=cluster)["X"].mean() for cluster in agent["Cluster"].labels("value"))


def with_sklearn():
    import numpy as np
    from sklearn.mixture import GaussianMixture

    points = np.loadtxt("points.csv", delimiter=",", skiprows=1)
    return sorted(GaussianMixture(3, covariance_type="diag", random_state=0).fit(points).means_[:, 0])
