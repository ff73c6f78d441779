"""The symbols that an agent's growing types have met."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count, filterfalse, islice

from sigma.language.model import Model
from sigma.piecewise import UNMET, Domain, Symbols, grows, symbol_of
from sigma.piecewise.grid import Indices

# How a word of three dots is spelt, since that label is the unmet symbol's.
ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"


class Lexicon:
    """One type's symbols. Those in `fresh` are on their way to the machine, and are kept only if it keeps them."""

    def __init__(self, name: str, symbols: Sequence[str]) -> None:
        self.name, self.symbols = name, list(symbols)
        self.indices = {symbol: index for index, symbol in enumerate(symbols)}
        self.fresh: dict[str, int] = {}
        self.cache: Indices | None = None  # of `indices`, for `vm.labels`
        self._domain: Symbols | None = None

    def copy(self) -> Lexicon:
        twin = copy.copy(self)
        twin.symbols, twin.indices, twin.fresh = self.symbols.copy(), self.indices.copy(), self.fresh.copy()
        twin.cache = None
        return twin

    @property
    def size(self) -> int:
        return len(self.symbols) + len(self.fresh) + 1

    def meet(self, value: object) -> int:
        symbol = value.strip() if type(value) is str else symbol_of(value)
        symbol = ELLIPSIS if symbol == UNMET else symbol
        index = self.indices.get(symbol)
        return self.fresh.setdefault(symbol, len(self.symbols) + len(self.fresh)) if index is None else index

    def meet_all(self, texts: list[str]) -> Sequence[int]:
        """As `meet` for each of some different texts that are no kept symbols, mostly with no Python code for each."""
        if UNMET in texts or list(map(str.strip, texts)) != texts:
            return list(map(self.meet, texts))
        new, first = list(filterfalse(self.fresh.__contains__, texts)) if self.fresh else texts, self.size - 1
        self.fresh.update(zip(new, count(first)))
        return range(first, self.size - 1) if len(new) == len(texts) else list(map(self.fresh.__getitem__, texts))

    def invent(self) -> int:
        """Meet a symbol such as thing#7, which is named for its position unless that name is taken."""
        names = (f"{self.name.rpartition('.')[2]}#{number}" for number in count(self.size))
        return self.meet(next(name for name in names if name not in self.indices and name not in self.fresh))

    def keep(self, size: int) -> None:
        """Keep as many fresh symbols as bring the type to this size."""
        kept = list(islice(self.fresh, size - 1 - len(self.symbols)))
        self.symbols += kept
        if len(kept) < len(self.fresh):
            self.indices.update(zip(kept, map(self.fresh.pop, kept), strict=True))
        else:  # a whole dictionary is merged several times as fast
            self.indices.update(self.fresh)
            self.fresh.clear()

    def domain(self, size: int, extra: Sequence[str] = ()) -> Symbols:
        """The type as it was at some size, followed by symbols that were not kept."""
        if extra:
            return Symbols(self.name, (*self.symbols[: size - 1], *extra), True)
        if self._domain is None or self._domain.size != size:
            self._domain = Symbols(self.name, tuple(self.symbols[: size - 1]), True)
        return self._domain


class Vocabulary(dict[str, Lexicon]):
    @staticmethod
    def of(model: Model, symbols: Mapping[str, Sequence[str]] | None = None) -> Vocabulary:
        growing = (domain for domain in model.types.values() if grows(domain))
        return Vocabulary({d.name: Lexicon(d.name, (symbols or {}).get(d.name, d.symbols)) for d in growing})

    def copy(self) -> Vocabulary:
        return Vocabulary({name: lexicon.copy() for name, lexicon in self.items()})

    def symbols(self) -> dict[str, list[str]]:
        return {name: list(lexicon.symbols) for name, lexicon in self.items()}

    def sizes(self) -> dict[str, int]:
        return {name: lexicon.size for name, lexicon in self.items()}

    def forget_fresh(self) -> None:
        for lexicon in self.values():
            lexicon.fresh.clear()

    @contextmanager
    def fresh_set_aside(self) -> Iterator[None]:
        """Let the agent be used between the cycles of a run, whose later rows have fresh symbols waiting."""
        waiting = {name: lexicon.fresh for name, lexicon in self.items()}
        for lexicon in self.values():
            lexicon.fresh = {}
        try:
            yield
        finally:
            for name, fresh in waiting.items():
                self[name].fresh = fresh

    def keep(self, sizes: Mapping[str, int]) -> None:
        for name, lexicon in self.items():
            if lexicon.fresh:
                lexicon.keep(sizes[name])

    def at(self, sizes: Mapping[str, int]) -> Labels:
        return Labels(self, {name: (size, ()) for name, size in sizes.items()})

    def now(self) -> Labels:
        if not self:
            return _AS_DECLARED
        return Labels(self, {name: (len(lexicon.symbols) + 1, tuple(lexicon.fresh)) for name, lexicon in self.items()})


class Labels:
    """The types as they were at one moment. A large one is spelt out only if it is asked for."""

    def __init__(self, vocabulary: Vocabulary, sizes: Mapping[str, tuple[int, Sequence[str]]]) -> None:
        self._vocabulary, self._sizes = vocabulary, sizes

    @property
    def sizes(self) -> dict[str, int]:
        return {name: size for name, (size, _) in self._sizes.items()}

    def __call__(self, domain: Domain) -> Domain:
        return self._vocabulary[domain.name].domain(*self._sizes[domain.name]) if domain.name in self._sizes else domain


_AS_DECLARED = Labels(Vocabulary(), {})
