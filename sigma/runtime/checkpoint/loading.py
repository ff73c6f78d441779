"""A checkpoint's index as a snapshot.

The kernels check nothing, so all that is read is checked here, or where the snapshot is restored.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sigma.compiler.gaussian.stores import NormalStore
from sigma.compiler.program import program_for
from sigma.compiler.shape import Shape
from sigma.compiler.storage.functions import FunctionStore, learned_axes, learns_a_mixture
from sigma.language import parse_percepts
from sigma.language.checking.reflection import IMPASSES
from sigma.language.limits import MAX_TYPE_SIZE
from sigma.language.model import Function, Model, Predicate
from sigma.piecewise import UNMET, Domain, Grid, Reals, Span, is_open_ended
from sigma.runtime.checkpoint import first_release
from sigma.runtime.checkpoint.archives import FLOATS, INTEGERS, Archive, require, typed
from sigma.runtime.checkpoint.snapshot import Memory, Snapshot, Thought
from sigma.runtime.core import MAX_NODES, MOST_HISTOGRAM_CUTS
from sigma.runtime.percepts.painting import RealRow
from sigma.runtime.percepts.reading import Call, Reader
from sigma.runtime.results import function_states
from sigma.runtime.results.contents import Content
from sigma.runtime.vocabulary import Vocabulary
from sigma.vm.continuous import grids, sketches, ties

# The room that a growing type may claim.
MAX_CAPACITY = 2**25
MAX_COUNT = 2**62


def whole(value: Any, what: str, least: int = 0, most: int = MAX_COUNT) -> int:
    require(least <= typed(value, int, what) <= most, what)
    return value


def _named(value: Any, what: str, allowed: Collection[str], complete: bool = False) -> list[tuple[str, Any]]:
    """The entries of a mapping that has only allowed names, and all of them if it must be complete."""
    names = typed(value, dict, what).keys()
    require(names == set(allowed) if complete else names <= set(allowed), what)
    return sorted(value.items())


def _places(value: Any, domain: Domain, what: str) -> NDArray[np.float64]:
    """Ascending points of a real type."""
    assert isinstance(domain, Reals)
    require(all(type(x) in (int, float) and domain.low <= x <= domain.high for x in typed(value, list, what)), what)
    places = np.array(value, float)
    require((np.diff(places) > 0).all(), what)
    return places


class Loader:
    """Turns a checkpoint's index into a snapshot of its model."""

    def __init__(self, archive: Archive, model: Model) -> None:
        self.archive, self.model, self.declared = archive, model, Vocabulary.of(model)

    def snapshot(self, index: dict[str, Any]) -> Snapshot:
        symbols = dict(_named(index["symbols"], "symbols", self.declared, complete=True))
        sizes = {name: self._size(name, met) for name, met in symbols.items()}
        shape, vocabulary = self._shape(index, sizes), Vocabulary.of(self.model, symbols)
        belief_sizes = {
            name: whole(size, f"the size of {name}", self.declared[name].size, sizes[name])
            for name, size in _named(index["open sizes"], "open sizes", sizes, complete=True)
        }
        pending = [self._call(call, vocabulary) for call in typed(index["pending"], list, "pending")]
        memory, learning = self._memory(index, shape, sizes), typed(index["learning"], bool, "learning")
        beliefs = self._contents(index["open"], closed=False)
        thought = self._thought(typed(index["thought"], dict, "thought"), vocabulary) if "thought" in index else None
        saved = self.model, shape, memory, symbols, learning, pending, beliefs, belief_sizes
        return Snapshot(*saved, self.model.chunks, thought)

    def _thought(self, saved: dict[str, Any], vocabulary: Vocabulary) -> Thought:
        what, reflection = "thought", self.model.reflection

        def operator(indices: Any) -> list[int]:
            return [whole(index, what) for index in typed(indices, list, what)]

        searches, settled, tainted = (typed(saved[flag], bool, what) for flag in ("searches", "settled", "tainted"))
        candidates = [operator(each) for each in typed(saved["candidates"], list, what)]
        require(
            reflection and (reflection.lookahead and len(candidates) > 1 if searches else reflection.impasses), what
        )
        return Thought(
            whole(saved["kind"], what, 0, len(IMPASSES) - 1),
            None if saved["operator"] is None else operator(saved["operator"]),
            candidates,
            searches,
            settled,
            tainted,
            whole(saved["cycles"], what),
            [self._call(call, vocabulary, closed=True) for call in typed(saved["percepts"], list, what)],
        )

    def _size(self, name: str, symbols: Any) -> int:
        what, declared = f"the symbols of {name}", self.declared[name].symbols
        require(all(type(symbol) is str and symbol != UNMET for symbol in typed(symbols, list, what)), what)
        require(symbols[: len(declared)] == declared and len(set(symbols)) == len(symbols), what)
        return len(symbols) + 1

    def _shape(self, index: dict[str, Any], sizes: Mapping[str, int]) -> Shape:
        plan, types = index["plan"], self.model.types
        limits = {name: (size, MAX_CAPACITY) for name, size in sizes.items()}
        limits |= dict.fromkeys(self.model.least_lengths, (1, MAX_TYPE_SIZE))
        capacities = {
            name: whole(capacity, f"the room for {name}", *limits[name])
            for name, capacity in _named(plan["capacities"], "capacities", limits)
        }
        cuts = tuple(
            (name, tuple(_places(places, types[name], f"the cuts of {name}").tolist()))
            for name, places in _named(index["cuts"], "cuts", [n for n in types if isinstance(types[n], Reals)])
        )
        require(all(len(places) <= MOST_HISTOGRAM_CUTS for _, places in cuts), "cuts")
        budget, nodes = whole(index["budget"], "budget"), whole(plan["nodes"], "nodes", 0, 2 * MAX_NODES)
        saved = typed(index["functions"], dict, "functions")
        learned_cuts: dict[tuple[str, int], tuple[float, ...]] = {}
        tabled = []
        for name, function in self.model.functions.items():
            parts = typed(saved.get(name, {}), dict, f"the function {name}")
            if not function.normals and "cells" in parts and first_release.saved_as_table(function, parts):
                learned_cuts |= {(name, p): places for p, places in first_release.cuts_of(function).items()}
                tabled.append(name)
            elif not (function.normals or learns_a_mixture(function)):
                learned_cuts |= {(name, p): self._cuts(function, p, parts) for p in learned_axes(function)}
        learned = tuple(sorted(learned_cuts.items()))
        return Shape(budget, tuple(capacities.items()), nodes, cuts, learned, tabled=tuple(tabled))

    def _cuts(self, function: Function, position: int, parts: dict[str, Any]) -> tuple[float, ...]:
        what = f"the function {function.name}"
        order = [p for p in range(len(function.variables)) if p not in function.children] + list(function.children)
        cuts = self.archive.array(parts.get(f"learned cuts {order.index(position)}"), FLOATS, what)
        require(cuts.ndim == 1 and np.isfinite(cuts).all() and (np.diff(cuts) > 0).all(), what)
        return tuple(cuts.tolist())

    def _memory(self, index: dict[str, Any], shape: Shape, sizes: Mapping[str, int]) -> Memory:
        changing = program_for(self.model, shape).space.varying
        functions = {
            name: self._function(changing[name], parts)
            for name, parts in _named(index["functions"], "functions", changing, complete=True)
        }
        matched = tuple(typed(index["matched"], list, "matched"))
        require(self.model.conditionals.keys() >= set(matched), "matched")
        seed, cycle = whole(index["seed"], "seed", 0, 2**63 - 1), whole(index["cycle"], "cycle")
        inexact = typed(index.get("inexact", False), bool, "inexact")
        return Memory(seed, cycle, sizes, self._contents(index["closed"], closed=True), functions, matched, inexact)

    def _function(self, function: FunctionStore | NormalStore, parts: Any) -> dict[str, NDArray[np.float64]]:
        what = f"the function {function.name}"
        state = {part: self.archive.array(member, FLOATS, what) for part, member in typed(parts, dict, what).items()}
        if isinstance(function, NormalStore):
            return state
        require(
            all(np.array_equal(state.get(part, ()), cuts) for part, cuts in function_states.cuts_of(function).items()),
            what,
        )
        require(all((state[part] >= 0).all() for part in ("counts and scales", "widths") if part in state), what)
        require("breadth" not in state or (state["breadth"] > 0).all(), what)
        if "sketches" in state:
            saved = np.atleast_1d(state["sketches"])
            require(
                (saved[..., : sketches.MEANS] >= 0).all()
                and (saved[..., sketches.WEIGHTS : sketches.TIED_VALUES] >= 0).all(),
                what,
            )
            if saved.shape[-1] == sketches.TAIL_SHARE:  # the first release had no tails and no point masses
                state["ties"] = np.zeros(ties.SIZE)
                state["sketches"] = np.pad(saved, [(0, 0)] * (saved.ndim - 1) + [(0, sketches.SIZE - saved.shape[-1])])
        return state

    def _contents(self, contents: Any, closed: bool) -> dict[str, Content]:
        predicates = {name: p for name, p in self.model.predicates.items() if p.closed == closed}
        found = _named(
            contents, "the closed predicates" if closed else "the open predicates", predicates, complete=closed
        )
        return {name: self._content(predicates[name], content) for name, content in found}

    def _content(self, predicate: Predicate, content: Any) -> Content:
        what, array = predicate.name, self.archive.array
        coordinates, values = (
            array(content["coordinates"], INTEGERS, what, 2),
            array(content["values"], FLOATS, what, 1),
        )
        require(predicate.kind != "fact" or (values <= 1 + 1e-6).all(), what)
        reals = [argument.domain for argument in predicate.arguments if isinstance(argument.domain, Reals)]
        rows = {
            tuple(whole(index, what) for index in row["row"]): RealRow(
                [_grid(grid, domain, what) for grid, domain in zip(row["grids"], reals, strict=True)],
                array(row["values"], FLOATS, what),
            )
            for row in typed(content["rows"], list, what)
        }
        ends = [position for position, argument in enumerate(predicate.arguments) if is_open_ended(argument.domain)]
        lengths = [whole(length, what) for length in typed(content.get("lengths", []), list, what)]
        require(len(lengths) == len(ends), what)
        components = array(content["components"], FLOATS, what, 2) if predicate.gaussian else np.zeros((0, 0))
        return Content(coordinates, values, rows, dict(zip(ends, lengths, strict=True)), components)

    def _call(self, call: Any, vocabulary: Vocabulary, closed: bool = False) -> Call:
        predicates = self.model.predicates
        if isinstance(call, str):
            patterns = parse_percepts(call, self.model)
            require(closed or not any(predicates[pattern.predicate].closed for pattern in patterns), "pending")
            return patterns
        name, *labels, value = typed(call, list, "pending")
        for label in reversed(labels):
            value = {Span(*label) if isinstance(label, list) else label: value}
        require(closed or not predicates[name].closed, "pending")
        Reader(predicates[name], vocabulary).items(value)
        return {name: value}


def _grid(grid: Any, domain: Domain, what: str) -> Grid:
    order = whole(grid["order"], what, 1, grids.MAX_ORDER)
    doubts = tuple(typed(number, float, what) for number in typed(grid.get("doubts", []), list, what))
    require(len(doubts) in (0, grids.DOUBT_FIELDS) and np.isfinite(doubts).all(), what)
    return Grid(_places(grid["cuts"], domain, what), order, _places(grid["atoms"], domain, what), doubts)
