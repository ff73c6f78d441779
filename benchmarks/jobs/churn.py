"""Learning who leaves from 100,000 rows of words and numbers, and predicting it for 20,000 more."""

from benchmarks.jobs import write_rows

TOLERANCE = 0.01


def write_data(chance):
    def row():
        leaves = chance.random() < 0.3
        words = [chance.choices(["low", "middle", "high"], [1 + leaves * k / 4, 1, 2])[0] for k in range(6)]
        return [*words, *(round(chance.gauss(50 + 3 * k * leaves, 10), 2) for k in range(4)), "yes" if leaves else "no"]

    for name, count in ("train.csv", 100_000), ("test.csv", 20_000):
        write_rows(name, "a b c d e f w x y z leaves", [row() for _ in range(count)])


def by_learning():
    import sigma

    return [sigma.learn("train.csv", "leaves").score("test.csv").accuracy]


def by_estimator():
    from sigma.sklearn import SigmaClassifier

    train, test = _frames()
    classifier = SigmaClassifier(structure="naive").fit(train.drop(columns="leaves"), train.leaves)
    return [classifier.score(test.drop(columns="leaves"), test.leaves)]


def _frames():
    import pandas

    return pandas.read_csv("train.csv"), pandas.read_csv("test.csv")


def with_sklearn():
    import pandas
    from sklearn.linear_model import LogisticRegression

    (train, known), (test, truth) = ((pandas.get_dummies(f.drop(columns="leaves")), f.leaves) for f in _frames())
    return [LogisticRegression(max_iter=1000).fit(train, known).score(test, truth)]
