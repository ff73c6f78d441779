"""The primes below 300,000."""

NUMBERS = """
TYPE number = 2..299999  TYPE factor = 2..547  PREDICATE Composite(n:number)  PREDICATE Prime(n:number)
CONDITIONAL Prime  Conditions: -Composite(n:n)  Actions: Prime(n:n)
PREDICATE Factor(n:factor)  CONDITIONAL Factor  Actions: Factor(n:*)
"""
BY_DIVISION = "CONDITIONAL Divide  Conditions: Factor(n:d)  Where: mod(n, d) = 0, d*d <= n  Actions: Composite(n:n)"
BY_SIEVE = """
PREDICATE Multiple(n:number of:factor)
CONDITIONAL Square  Conditions: Factor(n:d)  Where: n = d*d  Actions: Multiple(n:n of:d)
CONDITIONAL Next    Conditions: Multiple(n:n of:d)  Actions: Multiple(n:n+d of:d) Composite(n:n)
"""


def _count(text):
    import sigma

    return [len(sigma.Agent(sigma.parse(NUMBERS + text)).query()["Prime"].items())]


def by_division():
    return _count(BY_DIVISION)


def by_sieve():
    return _count(BY_SIEVE)


def with_python():
    return [sum(all(n % d for d in range(2, int(n**0.5) + 1)) for n in range(2, 300_000))]
