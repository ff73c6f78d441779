"""A net with 32 hidden units learns a curved boundary from 20,000 rows of 8 numbers."""

from benchmarks.jobs import write_rows

TOLERANCE = 0.03
NET = """
TYPE input = 0..7  TYPE unit = 1..32
PREDICATE In(i:input) signal  PREDICATE Net(j:unit) signal  PREDICATE Hidden(j:unit) signal
CONDITIONAL First   Conditions: In(i:i)  Actions: Net(j:j)  Function(i,j): random(-.5, .5)  Learning: {learning}
CONDITIONAL Bias    Actions: Net(j:j)  Function(j): random(-.5, .5)  Learning: {learning}
CONDITIONAL Squash  Conditions: Net(j:j) = n  Actions: Hidden(j:j) = tanh(n)
"""
BY_SQUARED_ERROR = """
PREDICATE Out() signal  PREDICATE Goal() signal  PREDICATE Error() signal
CONDITIONAL Second  Conditions: Hidden(j:j)  Actions: Out()  Function(j): random(-.2, .2)  Learning: minimize Error
CONDITIONAL Loss    Conditions: Out() = y  Goal() = t  Actions: Error() = (sigmoid(4*y) - t)^2
"""
BY_LIKELIHOOD = """
TYPE class = 0..1  PREDICATE Score(c:class) signal  PREDICATE Class(value:class%)
CONDITIONAL Second
  Conditions: Hidden(j:j)  Actions: Score(c:c)  Function(j,c): random(-.2, .2)  Learning: maximize Likelihood rate=.02
CONDITIONAL Softmax  Conditions: Score(c:c) = s  Actions: Class(value:c) = exp(s)
"""


def write_data(chance):
    points = [[round(chance.uniform(-1, 1), 3) for _ in range(8)] for _ in range(20_000)]
    write_rows("rows.csv", "a b c d e f g h y", [[*p, int(p[0] * p[1] + p[2] ** 2 + p[3] / 2 > 0.3)] for p in points])


def _rows():
    import numpy as np

    rows = np.loadtxt("rows.csv", delimiter=",", skiprows=1)
    return rows[:, :8], rows[:, 8].astype(int)


def by_squared_error():
    import sigma

    agent = sigma.Agent(sigma.parse(NET.format(learning="minimize Error rate=.01") + BY_SQUARED_ERROR), seed=0)
    inputs, goals = _rows()
    agent.run({"In": inputs, "Goal": goals}, passes=20, shuffle=True)
    return [((sigma.predict(agent, {"In": inputs}, ["Out"])["Out"].to_numpy() > 0) == goals).mean()]


def by_likelihood():
    import sigma

    agent = sigma.Agent(sigma.parse(NET.format(learning="maximize Likelihood rate=.02") + BY_LIKELIHOOD), seed=0)
    inputs, goals = _rows()
    agent.run({"In": inputs, "Class": goals}, passes=20, shuffle=True)
    return [sigma.score(agent, {"In": inputs, "Class": goals}, "Class").accuracy]


def with_sklearn():
    from sklearn.neural_network import MLPClassifier

    net = MLPClassifier([32], "tanh", learning_rate_init=0.01, max_iter=20, random_state=0)
    return [net.fit(*_rows()).score(*_rows())]
