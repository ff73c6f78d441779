"""Finding the slice that a batched network repeats along its longest axis, and writing its records.

Any other axes are unrolled, so each predicate becomes some *tracks*, and each conditional some tables. See
`sigma.vm.inference.batched.slices`.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple, cast

from msgspec import Struct

from sigma.compiler.backend.assembler import Assembler
from sigma.compiler.inference.batched.axes import batch_axes, slot
from sigma.compiler.inference.batched.instances import BatchInstances, Shift
from sigma.compiler.storage.stores import OpenRows
from sigma.vm.inference.batched import slices as records
from sigma.vm.inference.batched.batches import ROWS, Condact
from sigma.vm.records import packed

# A slice has no more factors than the first, and none of them reaches back more steps than the second.
MOST_FACTORS, MOST_LAG = 128, 32


class Track(NamedTuple):
    """Its row at each step is `first` plus so many times `step`."""

    store: OpenRows
    first: int
    step: int


class Factor(Struct):
    """The instances of a batch that differ only in the variable `along`. Each row is a track, and its lag."""

    batch: BatchInstances
    indices: Mapping[str, int]
    along: str | None
    rows: list[tuple[Track, int]]
    steps: range


def slice_of(batches: Sequence[BatchInstances]) -> list[Factor]:
    """Its factors, or none if the network does not repeat a small one."""
    if len(batches) > MOST_FACTORS or not all(all(map(all, b.shifts)) and b.scale_strides is not None for b in batches):
        return []
    axes = batch_axes([batch.rule for batch in batches])
    stores = dict.fromkeys(store for batch in batches for store in batch.stores)
    slots = [(s, p) for s in stores for p in s.rows.positions if slot(s.name, p) in axes]
    if not slots:
        return []
    longest, position = max(slots, key=lambda pair: (pair[0].capacities[pair[1]], pair[1] in pair[0].ends))
    moving = [(s, p) for s, p in slots if axes[slot(s.name, p)] == axes[slot(longest.name, position)]]
    factors = list[Factor]()
    for batch in batches if len(dict(moving)) == len(moving) else ():
        if (own := _factors_of(batch, dict(moving), MOST_FACTORS - len(factors))) is None:
            return []
        factors += own
    lags = [lag for factor in factors for track, lag in factor.rows if track.step]
    return factors if lags and max(lags) <= MOST_LAG else []


def _factors_of(batch: BatchInstances, moving: Mapping[OpenRows, int], most: int) -> list[Factor] | None:
    """`moving` has the position of each predicate's argument on the axis."""
    pairs = zip(batch.stores, cast(list[list[Shift]], batch.shifts), strict=True)
    shifts = [(store, dict(zip(store.rows.positions, own, strict=True))) for store, own in pairs]
    timed = {own[moving[store]].variable for store, own in shifts if store in moving}
    along = next((name for name in timed if len(batch.range_of(name)) > 1), None)
    ranges = {name: batch.range_of(name) for name in batch.variables if name != along}
    named = {shift.variable for _, own in shifts for shift in own.values()}
    repeats = batch.is_listed and any(len(span) > 1 and name not in named for name, span in ranges.items())
    if (along and len(timed) > 1) or repeats or math.prod(map(len, ranges.values())) > most:
        return None
    factors, span = [], batch.range_of(along) if along else range(1)
    for values in product(*ranges.values()):
        indices, rows = dict(zip(ranges, values, strict=True)), []
        for store, own in shifts:
            place = {p: indices.get(shift.variable, 0) + shift.amount for p, shift in own.items()}
            time, step = (place.pop(moving[store]), store.rows.stride(moving[store])) if store in moving else (0, 0)
            rows.append((Track(store, sum(index * store.rows.stride(p) for p, index in place.items()), step), time))
        last = max((time for track, time in rows if track.step), default=0)
        lagged = [(track, last - time if track.step else 0) for track, time in rows]
        factors.append(Factor(batch, indices, along, lagged, range(span.start + last, span.stop + last)))
    return factors


def _in_order(factors: Sequence[Factor]) -> list[Track]:
    """The moving tracks. Those that pass to a later step are in the frontier anyway, and the rest follow in groups."""
    rows = [row for factor in factors for row in factor.rows if row[0].step]
    passed_on = {track for track, lag in rows if lag}
    tracks = sorted(dict.fromkeys(track for track, _ in rows), key=lambda t: (t.first, t.store.columns.size))
    groups = {track: -1 if track in passed_on else number for number, track in enumerate(tracks)}
    for factor in factors:
        joined = {groups[track] for track, _ in factor.rows if track.step} - {-1}
        groups = {track: min(joined) if group in joined else group for track, group in groups.items()}
    return sorted(tracks, key=groups.__getitem__)


class _Writer:
    def __init__(self, asm: Assembler, factors: Sequence[Factor]) -> None:
        self.asm, self.factors, moving = asm, factors, _in_order(factors)
        self.positions = {track: position for position, track in enumerate(moving)}
        tracks = dict.fromkeys([*moving, *(track for factor in factors for track, _ in factor.rows)])
        first = asm.cells(len(tracks) * records.Track.SIZE)
        self.tracks = {track: first + k * records.Track.SIZE for k, track in enumerate(tracks)}
        self.lives = dict.fromkeys(tracks, 0)  # how many positions after its own each row is last named
        for factor in factors:
            for track, lag in (row for row in factor.rows if row[0].step):
                self.lives[track] = max(self.lives[track], self._last(factor.rows) - self._position(track, lag))
        rows = [(t, lag) for t in tracks for lag in range((self._position(t, 0) + self.lives[t]) // len(moving) + 1)]
        rows.sort(key=lambda row: (self._position(*row) + self.lives[row[0]], self._position(*row)))
        first = asm.cells(len(rows) * records.Row.SIZE)
        self.rows = {row: first + k * records.Row.SIZE for k, row in enumerate(rows)}

    def _position(self, track: Track, lag: int) -> int:
        return self.positions.get(track, 0) - lag * len(self.positions)

    def _last(self, rows: Sequence[tuple[Track, int]]) -> int:
        return max(self._position(*row) for row in rows)

    def _table(self, rows: Sequence[tuple[Track, int]], strides: Sequence[int]) -> dict[str, int]:
        edges = (
            packed(records.Edge, ROW=self.rows[row], STRIDE=stride, COORDINATE=ROWS + condact)
            for condact, (row, stride) in enumerate(zip(rows, strides, strict=True))
        )
        start = self.asm.integers(*(word for edge in edges for word in edge))
        return {"POSITION": self._last(rows), "EDGES": start, "EDGES_END": start + len(rows) * records.Edge.SIZE}

    def _tables(self) -> Iterator[tuple[Track | None, dict[str, int]]]:
        """Each with the track whose local evidence it is."""
        yield from ((track, self._table([(track, 0)], [1])) for track in self.tracks)
        for factor in self.factors:
            batch, steps = factor.batch, factor.steps
            digits = (
                records.ALONG if name == factor.along else factor.indices[name] - batch.range_of(name).start
                for name in batch.dimensions
            )
            fields = {
                "BATCH": batch.record,
                "DIGITS": self.asm.integers(*digits, 0),
                "START": steps.start,
                "STOP": steps.stop,
            }
            yield None, fields | self._table(factor.rows, batch.row_strides)
            if batch.is_scaled:
                yield None, fields | self._table(factor.rows, batch.scale_strides or ()) | {"IS_SCALES": 1}

    def write(self) -> int:
        asm, tables = self.asm, sorted(self._tables(), key=lambda table: table[1]["POSITION"])
        first = asm.cells(len(tables) * records.Table.SIZE)
        for number, (track, fields) in enumerate(tables):
            at = asm.fields(first + number * records.Table.SIZE, records.Table, **fields)
            if track:
                condact = asm.fields(asm.cells(Condact.SIZE), Condact, MEMBER=track.store.member)
                asm.fields(
                    self.tracks[track], records.Track, CONDACT=condact, FIRST=track.first, STEP=track.step, LOCAL=at
                )
        for (track, lag), at in self.rows.items():
            position = self._position(track, lag)
            asm.fields(
                at, records.Row, TRACK=self.tracks[track], LAG=lag, POSITION=position, LAST=position + self.lives[track]
            )
        return asm.fields(
            asm.cells(records.Chain.SIZE),
            records.Chain,
            TRACKS=min(self.tracks.values()),
            TRACKS_END=max(self.tracks.values()) + records.Track.SIZE,
            POSITIONS=len(self.positions),
            ROWS=min(self.rows.values()),
            ROWS_END=max(self.rows.values()) + records.Row.SIZE,
            TABLES=first,
            TABLES_END=first + len(tables) * records.Table.SIZE,
        )


def write_chain(asm: Assembler, factors: Sequence[Factor]) -> int:
    """Gives the address of the records, or 0 for no slice. Those of the members and the batches must be there."""
    return _Writer(asm, factors).write() if factors else 0
