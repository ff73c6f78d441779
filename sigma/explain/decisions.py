"""Explaining a closed predicate: what the last decision did to it, if anything."""

from __future__ import annotations

import numpy as np
from msgspec.structs import replace

from sigma.compiler.storage.stores import ClosedRows, OpenRows
from sigma.explain.causes import HOW, PUT_OFF, Candidate, candidates_of, is_put_off
from sigma.explain.explanation import Explanation, more
from sigma.explain.replay import Replay, regions_of
from sigma.explain.tracing import Tracer
from sigma.explain.wording import digits_for, number, pattern_text, with_labels
from sigma.language.checking.predicates import previewed
from sigma.language.model import Pattern, is_operator
from sigma.piecewise import Reals
from sigma.vm.inference import decisions
from sigma.vm.storage import row_buffers

MOST_CANDIDATES = 6


def explain_decision(tracer: Tracer, pattern: Pattern) -> Explanation:
    """A pattern that covers several cells is explained by those that hold most, or else by those that were removed."""
    replay, name = tracer.replay, pattern.predicate
    parts, rest = tracer.entries(pattern, replay.value(name, replay.after), unique=True)
    if not parts and not is_operator(name):
        parts, rest = tracer.entries(pattern, replay.value(name), unique=True)
    store = replay.program.stores[name]
    # The values of one row share their reasons, so the best speaks for all.
    one_row = isinstance(store, ClosedRows) and store.follows_twin and store.rows.size == 1
    if len(parts) + rest <= 1 or (one_row and all(region.everything for region in regions_of(pattern))):
        return _decided(tracer, parts[0] if parts else pattern)
    reasons = [*(_decided(tracer, part) for part in parts), *more(rest, "entries")]
    return replace(tracer.statement("region", pattern, replay.read(pattern, replay.after)), reasons=reasons)


def _decided(tracer: Tracer, pattern: Pattern) -> Explanation:
    replay, store = tracer.replay, tracer.replay.program.stores[pattern.predicate]
    old, new = replay.read(pattern), replay.read(pattern, replay.after)
    if isinstance(store, ClosedRows) and store.twin and (store.follows_twin or _is_perceived(replay, store.twin)):
        reasons = [tracer.explain(replace(pattern, predicate=store.twin.name))]
        how = Explanation("selection", f"{store.twin.name} gives the scores, and {HOW[store.predicate.select]}")
        reasons.insert(0, how)
    else:
        reasons = tracer.actions(previewed(pattern, tracer.model.predicates), failures=not new)
        if isinstance(store, ClosedRows) and store.predicate.kind == "distribution":
            reasons = _selection(tracer, store, pattern) + reasons
    decision = f"the decision of cycle {replay.cycle}"
    is_density = new and [isinstance(a.domain, Reals) for a in store.predicate.arguments if a.unique] == [True]
    if abs(new - old) > decisions.TIE:
        remark = f"set by {decision}" if not old else f"removed by {decision}" if not new else f"changed by {decision}"
        remark += f" from {number(old)}" if old and new else ""
    elif is_density and _is_reshaped(replay, pattern):
        remark = f"reshaped by {decision}"
    elif any(reason.kind in ("action", "negation", "selection") for reason in reasons):
        remark = f"left unchanged by {decision}"
    elif new or replay.read(pattern, replay.before):
        return replace(tracer.explain(pattern), reasons=reasons)
    else:
        remark = f"not set by {decision}" if reasons else "not stored, and no conditional writes it"
    if is_density:
        remark += f"; its mean is {number(replay.value(store.name, replay.after).within(regions_of(pattern)).mean())}"
    return replace(tracer.statement("decision", pattern, new, remark), reasons=reasons)


def _is_perceived(replay: Replay, twin: OpenRows) -> bool:
    return any(replay.after.memory[row_buffer.address + row_buffers.COUNT] for row_buffer in (twin.seen, twin.denied))


def _is_reshaped(replay: Replay, pattern: Pattern) -> bool:
    """Whether the decision moved mass within a density, which leaves its total as it was."""
    values = (replay.value(pattern.predicate, machine) for machine in (replay.quiescence, replay.after))
    old, new = (value.within(regions_of(pattern)).to_numpy() for value in values)
    return old.shape != new.shape or not np.allclose(old, new, decisions.TIE, decisions.TIE)


def _selection(tracer: Tracer, store: ClosedRows, pattern: Pattern) -> list[Explanation]:
    """The candidates that the pattern's row had, and how one was chosen."""
    replay, ranges = tracer.replay, tracer.replay.ranges(pattern)
    if is_put_off(replay, store):
        return [Explanation("selection", PUT_OFF)]
    if any(sum(map(len, ranges[position])) != 1 for position in store.rows.positions):
        return []
    row = sum(ranges[position][0].start * store.rows.stride(position) for position in store.rows.positions)
    ranked, count = candidates_of(replay, store, row, MOST_CANDIDATES)
    if not ranked:
        return []
    text = f"there were {count:,} candidates, and {HOW[store.predicate.select]}"
    if count == 1:
        text = "there was one candidate"
    elif store.predicate.select == "best" and not any(each.negation for each in ranked):
        tie = "is broken at random" if is_operator(store.name) else "goes to the incumbent, or to chance"
        text += f"; a tie {tie}" * (ranked[0].score - ranked[1].score <= decisions.TIE)
    digits = digits_for(round(each.score, 12) for each in ranked)
    lines = [_candidate(tracer, pattern, each, digits) for each in ranked]
    return [Explanation("selection", text, lines + more(count - len(lines), "that scored less"))]


def _candidate(tracer: Tracer, row: Pattern, candidate: Candidate, digits: int) -> Explanation:
    text, (_, score, negation) = pattern_text(tracer.model, with_labels(row, candidate.labels)), candidate
    line = f"{text} scores {number(score, digits)}" + (f", and is negated by {number(negation)}" if negation else "")
    return Explanation("candidate", line, details={"pattern": text, "score": score, "negation": negation})
