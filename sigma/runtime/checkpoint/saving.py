"""A snapshot as the plain data and arrays of a checkpoint's index."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from msgspec.structs import asdict

from sigma.compiler.program import program_for
from sigma.language import write_pattern
from sigma.language.model import Pattern, Predicate
from sigma.piecewise import Domain, Grid, Reals, Region, label_of
from sigma.runtime.checkpoint.snapshot import Snapshot
from sigma.runtime.percepts.encoders import Encoders
from sigma.runtime.percepts.reading import Call, Item
from sigma.runtime.results.contents import Content
from sigma.runtime.vocabulary import Vocabulary


def index_of(snapshot: Snapshot) -> dict[str, Any]:
    memory, shape = snapshot.memory, snapshot.shape
    vocabulary = Vocabulary.of(snapshot.model, snapshot.symbols)

    def plain(calls: Sequence[Call]) -> list[Any]:
        return [part for call in calls for part in _plain_call(call, snapshot, vocabulary)]

    thought = snapshot.thought and asdict(snapshot.thought) | {"percepts": plain(snapshot.thought.percepts)}
    return {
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
        "inexact": memory.inexact,
        "pending": plain(snapshot.pending),
        **({"thought": thought} if thought else {}),
        "plan": {
            "capacities": dict(shape.capacities),
            "nodes": shape.nodes,
            "instances": {},
        },
    }


def _plain_content(content: Content) -> dict[str, Any]:
    rows = [
        {"row": list(map(int, key)), "grids": [_plain_grid(grid) for grid in row.grids], "values": row.values}
        for key, row in content.rows.items()
    ]
    lengths = {"lengths": list(content.lengths.values())} if content.lengths else {}
    components = {"components": content.components} if content.components.shape[1] else {}
    return {"coordinates": content.coordinates, "values": content.values, "rows": rows, **lengths, **components}


def _plain_grid(grid: Grid) -> dict[str, Any]:
    doubts = {"doubts": list(grid.doubts)} if any(grid.doubts) else {}
    return {"cuts": grid.cuts.tolist(), "order": grid.order, "atoms": grid.atoms.tolist(), **doubts}


def _plain_call(call: Call, snapshot: Snapshot, vocabulary: Vocabulary) -> list[Any]:
    """Patterns as text. Python values, which take many forms, as the labels and the weight of each cell."""
    if not isinstance(call, Mapping):
        predicates = snapshot.model.predicates
        return [" ".join(write_pattern(pattern, predicates[pattern.predicate], bare=False) for pattern in call)]
    program, cells = program_for(snapshot.model, snapshot.shape), list[Any]()
    for key, value in call.items():
        encoder = Encoders(program, vocabulary)[key]
        items, naming, store = encoder.reader.items(value, encoder.row), vocabulary.now(), encoder.store
        if store.predicate.gaussian:
            cells += [_as_text(store.predicate, item) for item in items]
            continue
        domains = {position: naming(store.domains[position]) for position in encoder.reader.positions}
        for item in items:
            labels = [_label(domain, item.place[p]) for p, domain in domains.items() if item.place[p] is not None]
            cells.append([store.name, *labels, None if item.missing else item.weight])
    return cells


def _as_text(predicate: Predicate, item: Item) -> str:
    pairs = zip(predicate.arguments, item.place, strict=True)
    regions = (place if isinstance(a.domain, Reals) else Region((label_of(a.domain, place),)) for a, place in pairs)
    return write_pattern(Pattern(predicate.name, tuple(regions)), predicate, bare=False)


def _label(domain: Domain, place: Any) -> Any:
    return (place.labels or place.spans)[0] if isinstance(domain, Reals) else label_of(domain, place)
