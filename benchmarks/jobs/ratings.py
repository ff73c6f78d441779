"""Factors of 8 numbers for 2,000 people and 1,000 films, from two passes over 100,000 ratings. It gives the error."""

from benchmarks.jobs import read_rows, write_rows

TOLERANCE = 0.03
FACTORS = """
TYPE person = 1..2000  TYPE film = 1..1000  TYPE trait = 1..8
PREDICATE Taste(k:trait) signal  PREDICATE Style(k:trait) signal
PREDICATE Guess() signal  PREDICATE Stars() signal  PREDICATE Error() signal
CONDITIONAL Taste
  Conditions: Person(is:p)  Actions: Taste(k:k)  Function(p,k): random(.5, .7)  Learning: minimize Error
CONDITIONAL Style
  Conditions: Film(is:f)    Actions: Style(k:k)  Function(f,k): random(.5, .7)  Learning: minimize Error
CONDITIONAL Guess  Conditions: Taste(k:k) Style(k:k)     Actions: Guess()
CONDITIONAL Miss   Conditions: Guess() = g  Stars() = s  Actions: Error() = (g - s)^2
"""


def write_data(chance):
    pairs = [(chance.randint(1, 2000), chance.randint(1, 1000)) for _ in range(100_000)]
    write_rows("stars.csv", "Person Film Stars", [(p, f, 1 + p % 3 + f % 2 + chance.randint(0, 1)) for p, f in pairs])


def _error(mark):
    import sigma

    agent = sigma.Agent(sigma.parse(f"PREDICATE Person(is:person{mark})  PREDICATE Film(is:film{mark}) {FACTORS}"), 0)
    return [agent.run("stars.csv", passes=2, record="Error")["Error"].to_numpy()[100_000:].mean()]


def by_facts():
    return _error("")


def by_distributions():
    return _error("%")


def with_numpy():
    import numpy as np

    (people, films), errors = np.random.default_rng(0).uniform(0.5, 0.7, (2, 2001, 8)), []
    for person, film, stars in read_rows("stars.csv", int, int, int) * 2:
        taste, style = people[person], films[film]
        errors.append(miss := taste @ style - stars)
        people[person], films[film] = taste - 0.02 * miss * style, style - 0.02 * miss * taste
    return [np.square(errors[100_000:]).mean()]
