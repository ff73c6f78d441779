"""A logistic regression on 50,000 rows of 50 numbers. It gives the accuracy."""

TOLERANCE = 0.005
LAYER = """
TYPE input = 1..50  PREDICATE In(i:input) signal  PREDICATE Score() signal
CONDITIONAL Weigh  Conditions: In(i:i)  Actions: Score()  Function(i): 0<*>  Learning: {}
"""
BY_LOSS = """
PREDICATE Goal() signal  PREDICATE Loss() signal
CONDITIONAL Miss  Conditions: Score() = s  Goal() = y  Actions: Loss() = log(1 + exp(s)) - y*s
"""
BY_LIKELIHOOD = """
PREDICATE Class(value:boolean%)
CONDITIONAL Odds  Conditions: Score() = s  Actions: Class(value:true) = exp(s)  Class(value:false) = 1
"""


def _rows():
    import numpy as np

    chance = np.random.default_rng(0)
    inputs = chance.normal(size=(50_000, 50))
    return inputs, inputs @ chance.normal(size=50) + chance.logistic(size=50_000) > 0


def _accuracy(text, **labels):
    import sigma

    agent, (inputs, truth) = sigma.Agent(sigma.parse(text)), _rows()
    agent.fit({"In": inputs} | {name: truth.astype(kind) for name, kind in labels.items()})
    return [((inputs @ agent.function("Weigh").to_numpy() > 0) == truth).mean()]


def by_loss():
    loss = BY_LOSS
    return _accuracy(LAYER.format("minimize Loss") + loss, Goal=float)


def by_likelihood():
    odds = BY_LIKELIHOOD
    return _accuracy(LAYER.format("maximize Likelihood") + odds, Class=bool)


def with_sklearn():
    from sklearn.linear_model import LogisticRegression

    rows = _rows()
    return [LogisticRegression(fit_intercept=False).fit(*rows).score(*rows)]
