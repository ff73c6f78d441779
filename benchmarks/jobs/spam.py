"""Naive Bayes on the words of 20,000 messages, tried on 5,000 more."""

from benchmarks.jobs import read_rows, write_rows

TOLERANCE = 0.02
KIND = """
TYPE kind = {ham, spam}  TYPE word = {...}  TYPE position = 0..*
PREDICATE Kind(value:kind%)  PREDICATE Word(at:position value:word%)
CONDITIONAL Prior  Condacts: Kind(value:k)  Function(_k_): uniform
CONDITIONAL Says   Condacts: Kind(value:k) Word(at:* value:w)  Function(k,_w_): uniform  Learning: prior=1000
"""


def write_data(chance):
    def message(kind):
        ranks = (int(5000 ** chance.random()) for _ in range(chance.randint(5, 40)))
        return kind, " ".join(f"w{rank + (kind == 'spam' and rank % 5 == 0)}" for rank in ranks)

    for name, count in ("train.csv", 20_000), ("test.csv", 5_000):
        write_rows(name, "kind text", map(message, chance.choices(["ham", "spam"], k=count)))


def by_tables():
    import sigma

    def table(name):
        kinds, texts = zip(*read_rows(name), strict=True)
        return {"Kind": list(kinds), "Word": [text.split() for text in texts]}

    agent = sigma.Agent(sigma.parse(KIND))
    agent.run(table("train.csv"))
    return [sigma.score(agent, table("test.csv"), "Kind").accuracy]


def by_steps():
    import sigma

    agent = sigma.Agent(sigma.parse(KIND))
    for kind, text in read_rows("train.csv"):
        agent.step(Kind=kind, Word=text.split())
    right = [agent.query(Word=text.split())["Kind"].best() == kind for kind, text in read_rows("test.csv")]
    return [sum(right) / len(right)]


def with_sklearn():
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    (known, train), (truth, test) = (zip(*read_rows(name), strict=True) for name in ("train.csv", "test.csv"))
    return [make_pipeline(CountVectorizer(), MultinomialNB(alpha=0.2)).fit(train, known).score(test, truth)]
