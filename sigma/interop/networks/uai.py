"""The model and evidence formats of the UAI inference competitions."""

from __future__ import annotations

import math
from bisect import bisect_right

from sigma.interop.networks.files import decode
from sigma.interop.networks.network import MOST_STATES, Factor, Network, sums_to_one

# Normalising a row that misses 1 by more than rounding would change what the file means.
ROUNDING = 1e-12


def variable_name(index: int) -> str:
    return f"V{index}"


class _Words:
    """The words of a file, taken in order. `#` starts a comment."""

    def __init__(self, content: bytes, network: Network) -> None:
        self.network = network
        self.words: list[str] = []
        self.starts: list[int] = []
        self.line_numbers: list[int] = []
        self.taken = 0
        for number, line in enumerate(decode(content, network.file).split("\n"), 1):
            if words := line.partition("#")[0].split():
                self.starts.append(len(self.words))
                self.line_numbers.append(number)
                self.words += words

    @property
    def left(self) -> int:
        return len(self.words) - self.taken

    @property
    def line(self) -> int:
        """The line of the last word taken."""
        return self.line_numbers[bisect_right(self.starts, self.taken - 1) - 1] if self.taken else 1

    def take(self, count: int, what: str) -> list[str]:
        if count > self.left:
            raise self.network.error(self.line, f"the file ends before {what}")
        self.taken += count
        return self.words[self.taken - count : self.taken]

    def integer(self, what: str) -> int:
        [word] = self.take(1, what)
        if not word.isdecimal() or len(word) > 18:
            raise self.network.error(self.line, f"expected {what}, but found {word[:30]!r}")
        return int(word)


def read_uai(content: bytes, file: str) -> Network:
    network = Network(file)
    words = _Words(content, network)
    [kind] = words.take(1, "the word BAYES or MARKOV")
    if kind.upper() not in ("BAYES", "MARKOV"):
        raise network.error(words.line, f"expected BAYES or MARKOV, but found {kind[:30]!r}")
    bayesian = kind.upper() == "BAYES"
    _declare_variables(words, network)
    scopes = [_scope(words, network) for _ in range(words.integer("the number of tables"))]
    for scope in scopes:
        _add_table(words, network, scope, bayesian)
    if words.left:
        [extra] = words.take(1, "more")
        raise network.error(words.line, f"expected the end of the file after the last table, but found {extra[:30]!r}")
    if bayesian:
        network.check_bayesian()
    return network


def _declare_variables(words: _Words, network: Network) -> None:
    total = 0
    for index in range(words.integer("the number of variables")):
        size = words.integer(f"the number of states of {variable_name(index)}")
        total += size
        if total > MOST_STATES:
            raise network.too_large(
                words.line, f"the variables have more states in all than the limit, {MOST_STATES:,}"
            )
        network.declare(variable_name(index), [str(state) for state in range(size)], words.line)


def _scope(words: _Words, network: Network) -> dict[str, int]:
    """The variables of a table, each with its number of states."""
    names = [variable_name(words.integer("a variable's number")) for _ in range(words.integer("the size of a scope"))]
    return dict(zip(names, network.reserve(names, words.line), strict=True))


def _add_table(words: _Words, network: Network, scope: dict[str, int], bayesian: bool) -> None:
    """A BAYES table that is no distribution, as when evidence has been folded into it, stays a plain factor."""
    shape, table = tuple(scope.values()), f"the table over ({', '.join(scope)})"
    count, line = words.integer(f"the size of {table}"), words.line
    if count != math.prod(shape):
        raise network.error(line, f"{table} needs {math.prod(shape):,} entries, not {count:,}")
    values = network.numbers(words.take(count, f"the end of {table}"), count, line).reshape(shape)
    if not values.any():
        raise network.error(line, f"{table} is all zeros, so nothing is possible")
    if scope:  # A constant factor changes no probability.
        network.factors.append(Factor(tuple(scope), values, bayesian and sums_to_one(values, ROUNDING), line))


def read_observations(content: bytes, file: str) -> dict[str, str]:
    """The state of each variable that an evidence file gives: a count, then that many (variable, state) pairs."""
    network = Network(file)
    words = _Words(content, network)
    if words.left % 2 == 0 and words.words[:1] == ["1"] and words.left > 1:
        words.take(1, "the number of samples")  # Files from before 2014 start with it.
    observations: dict[str, str] = {}
    for _ in range(words.integer("the number of observed variables")):
        name, state = variable_name(words.integer("a variable's number")), str(words.integer("a state's number"))
        if observations.setdefault(name, state) != state:
            raise network.error(words.line, f"{name} is observed in two states")
    if observations and words.left:  # Published files switch their pairs off with a count of 0.
        raise network.error(words.line, "more follows the last observation; give one sample, with its right count")
    return observations
