"""The checkpoint file: a zip of JSON, model text and .npy arrays, as docs/checkpoints.md describes it.

The kernels check nothing, so all that is read is checked here, or where the snapshot is restored.
"""

from __future__ import annotations

import io
import json
import os
import tokenize
import zipfile
from collections.abc import Callable, Collection, Mapping
from typing import IO, TYPE_CHECKING, Any, TypeVar

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from sigma.agent import learned
from sigma.agent.contents import Content
from sigma.agent.core import MAX_NODES, MOST_HISTOGRAM_CUTS, Call
from sigma.agent.painting import RealRow
from sigma.agent.percepts import Reader
from sigma.agent.snapshot import Memory
from sigma.agent.tapes import Tapes
from sigma.agent.vocabulary import Vocabulary
from sigma.errors import DataError, LimitError, SigmaError
from sigma.files import atomic_write
from sigma.graph.rules import Rule
from sigma.kernels import densities, grids
from sigma.language import parse_percepts, parse_standalone, write_pattern
from sigma.language.model import Model, Predicate
from sigma.piecewise import UNMET, Domain, Grid, Reals, Span, label_of
from sigma.plan.assembler import Assembler
from sigma.plan.extents import Extents
from sigma.plan.functions import FunctionStore
from sigma.plan.program import program_for
from sigma.plan.shape import Shape
from sigma.text import quoted

if TYPE_CHECKING:
    from sigma.agent.agent import Snapshot

T = TypeVar("T")

FORMAT, VERSION = "sigma-checkpoint", 1
INDEX, MODEL = "agent.json", "model.sigma"
INTEGERS, FLOATS = np.dtype("<i8"), np.dtype("<f8")
# The room that a growing type may claim.
MAX_CAPACITY = 2**25
MAX_COUNT = 2**62

# What zipfile, json and NumPy raise on bytes that are not theirs, and what a missing or misshapen field raises.
_DAMAGE = (
    *(zipfile.BadZipFile, EOFError, OSError, RuntimeError, tokenize.TokenError, SyntaxError),
    *(ValueError, TypeError, KeyError, OverflowError),
)


def write_checkpoint(snapshot: Snapshot, path: str | os.PathLike[str]) -> None:
    """One state always gives the same bytes."""
    with atomic_write(_path(path), binary=True) as stream, zipfile.ZipFile(stream, "w") as archive:

        def store(array: NDArray[Any]) -> str:
            name = f"arrays/{len(archive.filelist)}.npy"
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array.astype(FLOATS if array.dtype.kind == "f" else INTEGERS, "C", copy=False))
            return name

        archive.writestr(zipfile.ZipInfo(MODEL), str(snapshot.model))
        archive.writestr(zipfile.ZipInfo(INDEX), json.dumps(_index(snapshot), default=store))


def read_checkpoint(path: str | os.PathLike[str], restore: Callable[[Snapshot], T]) -> T:
    try:
        with open(os.path.expanduser(_path(path)), "rb") as stream:
            return _read(stream, os.fspath(path), restore)
    except OSError as error:
        raise DataError(f"cannot read {path}: {error.strerror or error}") from None
    except (MemoryError, LimitError) as error:
        raise LimitError(f"{path} is too large to load: {str(error) or 'there is not enough memory'}") from None


def _path(path: object) -> str | os.PathLike[str]:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"a checkpoint is named by a path, not by {type(path).__name__}")
    return path


# Writing


def _index(snapshot: Snapshot) -> dict[str, Any]:
    memory, shape = snapshot.memory, snapshot.shape
    vocabulary = Vocabulary.of(snapshot.model, snapshot.symbols)
    return {
        "format": FORMAT,
        "version": VERSION,
        "seed": memory.seed,
        "cycle": memory.cycle,
        "learning": snapshot.learning,
        "budget": shape.budget,
        "symbols": snapshot.symbols,
        "cuts": dict(shape.cuts),
        "closed": {name: _plain_content(content) for name, content in memory.contents.items()},
        "open": {name: _plain_content(content) for name, content in snapshot.beliefs.items()},
        "open sizes": snapshot.belief_sizes,
        "functions": memory.functions,
        "matched": memory.matched,
        "pending": [part for call in snapshot.pending for part in _plain_call(call, snapshot, vocabulary)],
        "plan": {
            "capacities": dict(shape.capacities),
            "nodes": shape.nodes,
            "instances": {name: np.array(bindings, np.int64) for name, bindings in shape.instances if bindings},
        },
    }


def _plain_content(content: Content) -> dict[str, Any]:
    rows = [
        {"row": list(map(int, key)), "grids": [_plain_grid(grid) for grid in row.grids], "values": row.values}
        for key, row in content.rows.items()
    ]
    return {"coordinates": content.coordinates, "values": content.values, "rows": rows}


def _plain_grid(grid: Grid) -> dict[str, Any]:
    return {"cuts": grid.cuts.tolist(), "order": grid.order, "atoms": grid.atoms.tolist()}


def _plain_call(call: Call, snapshot: Snapshot, vocabulary: Vocabulary) -> list[Any]:
    """Patterns as text. Python values, which take many forms, as the labels and the weight of each cell."""
    if not isinstance(call, Mapping):
        predicates = snapshot.model.predicates
        return [" ".join(write_pattern(pattern, predicates[pattern.predicate], bare=False) for pattern in call)]
    program, cells = program_for(snapshot.model, snapshot.shape), []
    for key, value in call.items():
        tapes = Tapes(program, vocabulary)[key]
        items, naming, store = tapes.reader.items(value, tapes.row), vocabulary.now(), tapes.store
        domains = {position: naming(store.domains[position]) for position in tapes.reader.positions}
        cells += [[store.name, *(_label(d, item.place[p]) for p, d in domains.items()), item.weight] for item in items]
    return cells


def _label(domain: Domain, place: Any) -> Any:
    return (place.labels or place.spans)[0] if isinstance(domain, Reals) else label_of(domain, place)


# Reading


def _read(stream: IO[bytes], name: str, restore: Callable[[Snapshot], T]) -> T:
    try:
        archive = _Archive(stream)
        index = json.loads(archive.member(INDEX))
        _require(index["format"] == FORMAT, "format")
        version = _whole(index["version"], "version", 1)
    except _DAMAGE:
        raise DataError(f"{name} is not a Sigma checkpoint, or is damaged or cut short") from None
    if version > VERSION:
        raise DataError(f"{name} has checkpoint format {version}, but this Sigma reads up to {VERSION}; upgrade Sigma")
    try:
        model = parse_standalone(archive.member(MODEL).decode(), f"{name}/{MODEL}")
        return restore(_Contents(archive, model).snapshot(index))
    except LimitError:
        raise
    except (SigmaError, *_DAMAGE) as error:
        cause = f"it lacks {quoted(error.args[0])}" if type(error) is KeyError else error
        raise DataError(f"{name} is damaged: {cause}") from None


def _require(holds: object, what: str) -> None:
    if not holds:
        raise DataError(f"what it holds for {what} is not valid")


def _typed(value: Any, kind: type[T], what: str) -> T:
    _require(type(value) is kind, what)
    return value


def _whole(value: Any, what: str, least: int = 0, most: int = MAX_COUNT) -> int:
    _require(least <= _typed(value, int, what) <= most, what)
    return value


def _named(value: Any, what: str, allowed: Collection[str], whole: bool = False) -> list[tuple[str, Any]]:
    """The entries of a mapping that has only allowed names, and all of them if it must be whole."""
    names = _typed(value, dict, what).keys()
    _require(names == set(allowed) if whole else names <= set(allowed), what)
    return sorted(value.items())


def _places(value: Any, domain: Domain, what: str) -> NDArray[np.float64]:
    """Ascending points of a real type."""
    assert isinstance(domain, Reals)
    _require(all(type(x) in (int, float) and domain.low <= x <= domain.high for x in _typed(value, list, what)), what)
    places = np.array(value, float)
    _require((np.diff(places) > 0).all(), what)
    return places


class _Archive:
    """Members are not compressed, and all that is read from them must add up to no more than the file."""

    def __init__(self, stream: IO[bytes]) -> None:
        self.unread, self.zip = stream.seek(0, os.SEEK_END), zipfile.ZipFile(stream)

    def member(self, name: str) -> bytes:
        info = self.zip.getinfo(name)
        self.unread -= max(info.file_size, info.compress_size)
        if info.compress_type != zipfile.ZIP_STORED or self.unread < 0:
            raise DataError(f"{quoted(name)} is compressed, or larger than the file")
        return self.zip.read(info)

    def array(self, name: Any, dtype: np.dtype[Any], what: str, dimensions: int | None = None) -> NDArray[Any]:
        stream = io.BytesIO(self.member(_typed(name, str, what)))
        _require(npy.read_magic(stream) == (1, 0), what)
        shape, by_column, found = npy.read_array_header_1_0(stream)
        _require(found == dtype and not by_column and dimensions in (None, len(shape)), what)
        return np.frombuffer(stream.getvalue(), dtype, offset=stream.tell()).reshape(shape).astype(dtype.type)


class _Contents:
    """Turns a checkpoint's index into a snapshot of its model."""

    def __init__(self, archive: _Archive, model: Model) -> None:
        self.archive, self.model, self.declared = archive, model, Vocabulary.of(model)

    def snapshot(self, index: dict[str, Any]) -> Snapshot:
        from sigma.agent.agent import Snapshot

        symbols = dict(_named(index["symbols"], "symbols", self.declared, whole=True))
        sizes = {name: self._size(name, met) for name, met in symbols.items()}
        shape, vocabulary = self._shape(index, sizes), Vocabulary.of(self.model, symbols)
        belief_sizes = {
            name: _whole(size, f"the size of {name}", self.declared[name].size, sizes[name])
            for name, size in _named(index["open sizes"], "open sizes", sizes, whole=True)
        }
        pending = [self._call(call, vocabulary) for call in _typed(index["pending"], list, "pending")]
        memory, learning = self._memory(index, shape, sizes), _typed(index["learning"], bool, "learning")
        beliefs = self._contents(index["open"], closed=False)
        return Snapshot(self.model, shape, memory, symbols, learning, pending, beliefs, belief_sizes)

    def _size(self, name: str, symbols: Any) -> int:
        what, declared = f"the symbols of {name}", self.declared[name].symbols
        _require(all(type(symbol) is str and symbol != UNMET for symbol in _typed(symbols, list, what)), what)
        _require(symbols[: len(declared)] == declared and len(set(symbols)) == len(symbols), what)
        return len(symbols) + 1

    def _shape(self, index: dict[str, Any], sizes: Mapping[str, int]) -> Shape:
        plan, types = index["plan"], self.model.types
        capacities = {
            name: _whole(capacity, f"the room for {name}", sizes[name], MAX_CAPACITY)
            for name, capacity in _named(plan["capacities"], "capacities", sizes)
        }
        cuts = tuple(
            (name, tuple(_places(places, types[name], f"the cuts of {name}").tolist()))
            for name, places in _named(index["cuts"], "cuts", [n for n in types if isinstance(types[n], Reals)])
        )
        _require(all(len(places) <= MOST_HISTOGRAM_CUTS for _, places in cuts), "cuts")
        instances = tuple(
            (name, self._instances(name, member, Extents(Assembler(), capacities, 0, 1)))
            for name, member in _named(plan["instances"], "instances", self.model.conditionals)
        )
        budget, nodes = _whole(index["budget"], "budget"), _whole(plan["nodes"], "nodes", 0, 2 * MAX_NODES)
        return Shape(budget, tuple(capacities.items()), nodes, instances, cuts)

    def _instances(self, name: str, member: Any, extents: Extents) -> tuple[tuple[int, ...], ...]:
        what, rule = f"the instances of {name}", Rule.of(self.model, self.model.conditionals[name])
        room = [extents.capacity(rule.variables[v]) for v in rule.universal if not rule.is_real(v)]
        bindings = self.archive.array(member, INTEGERS, what, 2)
        _require(bindings.size and bindings.shape[1] == len(room) and ((bindings >= 0) & (bindings < room)).all(), what)
        return tuple(sorted(set(map(tuple, bindings.tolist()))))

    def _memory(self, index: dict[str, Any], shape: Shape, sizes: Mapping[str, int]) -> Memory:
        changing = {n: f for n, f in program_for(self.model, shape).functions.items() if f.varies}
        functions = {
            name: self._function(changing[name], parts)
            for name, parts in _named(index["functions"], "functions", changing, whole=True)
        }
        matched = tuple(_typed(index["matched"], list, "matched"))
        _require(self.model.conditionals.keys() >= set(matched), "matched")
        seed, cycle = _whole(index["seed"], "seed", 0, 2**63 - 1), _whole(index["cycle"], "cycle")
        return Memory(seed, cycle, sizes, self._contents(index["closed"], closed=True), functions, matched)

    def _function(self, function: FunctionStore, parts: Any) -> dict[str, NDArray[np.float64]]:
        what = f"the function {function.name}"
        state = {part: self.archive.array(member, FLOATS, what) for part, member in _typed(parts, dict, what).items()}
        _require(all(np.array_equal(state[part], cuts) for part, cuts in learned.cuts_of(function).items()), what)
        _require(all((state[part] >= 0).all() for part in ("counts and scales", "widths") if part in state), what)
        _require("breadth" not in state or (state["breadth"] > 0).all(), what)
        if "sketches" in state:
            sketches = np.atleast_1d(state["sketches"])
            _require(
                (sketches[..., : densities.MEANS] >= 0).all() and (sketches[..., densities.WEIGHTS :] >= 0).all(), what
            )
        return state

    def _contents(self, contents: Any, closed: bool) -> dict[str, Content]:
        predicates = {name: p for name, p in self.model.predicates.items() if p.closed == closed}
        found = _named(contents, "the closed predicates" if closed else "the open predicates", predicates, whole=closed)
        return {name: self._content(predicates[name], content) for name, content in found}

    def _content(self, predicate: Predicate, content: Any) -> Content:
        what, array = predicate.name, self.archive.array
        coordinates, values = (
            array(content["coordinates"], INTEGERS, what, 2),
            array(content["values"], FLOATS, what, 1),
        )
        _require(predicate.kind != "fact" or (values <= 1 + 1e-6).all(), what)
        reals = [argument.domain for argument in predicate.arguments if isinstance(argument.domain, Reals)]
        rows = {
            tuple(_whole(index, what) for index in row["row"]): RealRow(
                [_grid(grid, domain, what) for grid, domain in zip(row["grids"], reals, strict=True)],
                array(row["values"], FLOATS, what),
            )
            for row in _typed(content["rows"], list, what)
        }
        return Content(coordinates, values, rows)

    def _call(self, call: Any, vocabulary: Vocabulary) -> Call:
        predicates = self.model.predicates
        if isinstance(call, str):
            patterns = parse_percepts(call, self.model)
            _require(not any(predicates[pattern.predicate].closed for pattern in patterns), "pending")
            return patterns
        name, *labels, value = _typed(call, list, "pending")
        for label in reversed(labels):
            value = {Span(*label) if isinstance(label, list) else label: value}
        _require(not predicates[name].closed, "pending")
        Reader(predicates[name], vocabulary).items(value)
        return {name: value}


def _grid(grid: Any, domain: Domain, what: str) -> Grid:
    order = _whole(grid["order"], what, 1, grids.MAX_ORDER)
    return Grid(_places(grid["cuts"], domain, what), order, _places(grid["atoms"], domain, what))
