"""The best load of up to 20,000 grams, from 300 items."""

from benchmarks.jobs import read_rows, write_rows

BEST = "TYPE grams = 0..20000  PREDICATE Best(within:grams) closed signal  PREDICATE Worth() signal"
BY_SHIFTS = """
TYPE size = 1..500  PREDICATE Weight(value:size%)
CONDITIONAL Take
  Conditions: Weight(value:w) Worth() = v  Best(within:c) = old  Best(within:c-w) = rest
  Actions: Best(within:c) = max(old, rest + v)
"""
BY_TESTS = """
PREDICATE Weight() signal
CONDITIONAL Take
  Conditions: Weight() = w  Worth() = v  Best(within:c) = old  Best(within:d) = rest  Where: d = c - w
  Actions: Best(within:c) = max(old, rest + v)
"""


def write_data(chance):
    write_rows("items.csv", "Weight Worth", [(chance.randint(1, 500), chance.randint(1, 99)) for _ in range(300)])


def _best(text):
    import sigma

    agent = sigma.Agent(sigma.parse(BEST + text))
    agent.run("items.csv")
    return [agent["Best"][20_000]]


def by_shifts():
    return _best(BY_SHIFTS)


def by_tests():
    return _best(BY_TESTS)


def with_python():
    best = [0] * 20_001
    for weight, worth in read_rows("items.csv", int, int):
        best[weight:] = [max(old, rest + worth) for old, rest in zip(best[weight:], best, strict=False)]
    return [best[-1]]
