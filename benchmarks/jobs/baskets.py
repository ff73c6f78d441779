"""The pairs of 500 goods that are in at least 40 of 50,000 baskets."""

from collections import Counter, defaultdict
from itertools import combinations

from benchmarks.jobs import read_rows, write_rows

RULES = """
PREDICATE In(basket:basket good:good)  PREDICATE Count(a:good b:good) signal  PREDICATE Often(a:good b:good)
CONDITIONAL Count  Conditions: In(basket:k good:x) In(basket:k good:y)  Where: {}  Actions: Count(a:x b:y) = 1
CONDITIONAL Often  Conditions: Count(a:x b:y) = n  Where: n >= 40  Actions: Often(a:x b:y)
"""


def write_data(chance):
    baskets = ({int(500 ** chance.random()) for _ in range(10)} for _ in range(50_000))
    write_rows("sales.csv", "basket good", [(n, good) for n, goods in enumerate(baskets) for good in sorted(goods)])


def by_frame():
    import pandas

    import sigma

    agent = sigma.Agent(sigma.parse("TYPE basket = 0..49999  TYPE good = 1..500" + RULES.format("x < y")))
    return [len(agent.query(In=pandas.read_csv("sales.csv"))["Often"].items())]


def by_mapping():
    import sigma

    agent = sigma.Agent(sigma.parse("TYPE basket = {...}  TYPE good = {...}" + RULES.format("x != y")))
    agent.step(In=_baskets())
    return [len(agent["Often"].items()) / 2]


def _baskets():
    baskets = defaultdict(list)
    for basket, good in read_rows("sales.csv"):
        baskets[basket].append(good)
    return baskets


def with_python():
    counts = Counter(pair for goods in _baskets().values() for pair in combinations(goods, 2))
    return [sum(count >= 40 for count in counts.values())]
