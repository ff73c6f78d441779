"""The likeliest word after one, from 500,000 words of a vocabulary of 3,000."""

from collections import Counter
from itertools import pairwise
from pathlib import Path

BY_FUNCTION = """
TYPE word = {...}  PREDICATE Before(value:word%)  PREDICATE Word(value:word%)
CONDITIONAL Follow  Condacts: Before(value:a) Word(value:b)  Function(a,_b_): uniform
"""
BY_COUNTING = """
TYPE word = {...}  TYPE place = 0..*  PREDICATE Word(at:place is:word)  PREDICATE Count(a:word b:word) signal
CONDITIONAL Pair  Conditions: Word(at:i is:a) Word(at:i+1 is:b)  Actions: Count(a:a b:b) = 1
"""


def write_data(chance):
    Path("text.txt").write_text(" ".join(f"w{int(3000 ** chance.random())}" for _ in range(500_000)))


def by_function():
    import sigma

    agent, words = sigma.Agent(sigma.parse(BY_FUNCTION)), _words()
    agent.run({"Before": words[:-1], "Word": words[1:]})
    return [agent.query(Before="w7")["Word"].best()[1:]]


def by_counting():
    import sigma

    agent = sigma.Agent(sigma.parse(BY_COUNTING))
    agent.step(Word=_words())
    return [max(agent["Count"]["w7"].items(), key=lambda item: item[1])[0][1:]]


def _words():
    return Path("text.txt").read_text().split()


def with_python():
    counts = Counter(pairwise(_words()))
    return [max((pair for pair in counts if pair[0] == "w7"), key=counts.get)[1][1:]]
