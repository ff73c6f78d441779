"""Explaining a belief: its incoming messages, ranked by how far each moved the odds."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from sigma.compiler.storage.stores import OpenRows
from sigma.explain import passing
from sigma.explain.explanation import Explanation, more
from sigma.explain.gaussians import explain_switches
from sigma.explain.matches import instances_of
from sigma.explain.passing import Belief, Incoming, Sender, binding_of
from sigma.explain.replay import regions_of
from sigma.explain.tracing import Tracer
from sigma.explain.wording import binding_text, conditional_text, number, pattern_text, with_labels
from sigma.language.model import Pattern
from sigma.piecewise import Reals, Symbols
from sigma.piecewise.grid import Floats

# Messages listed for the belief that was asked about, and for one behind it.
MOST_MESSAGES, MOST_BEHIND = 10, 3
# A message that moves the log of the odds, or the mass, by less than this is flat.
FLAT = 1e-9

_SOURCES = {
    passing.PERCEPT: "the percept",
    passing.NEGATED_PERCEPT: "a negated percept",
    passing.ACTIONS: "what actions wrote",
    passing.NEGATIONS: "what actions negated",
    passing.STORED: "the stored row, as a prior,",
}


class Effect(Struct, frozen=True):
    """What a message did. `size` ranks it."""

    message: Incoming
    size: float
    text: str
    details: dict[str, float]


def explain_belief(tracer: Tracer, pattern: Pattern) -> Explanation:
    """`pattern` lies in one row. If it covers all of a discrete one, the best value is explained."""
    store, ranges = tracer.replay.program.stores[pattern.predicate], tracer.replay.ranges(pattern)
    assert isinstance(store, OpenRows)
    row = sum(ranges[position][0].start * store.rows.stride(position) for position in store.rows.positions)
    belief = Belief(tracer.replay, store, row)
    return _explained(tracer, belief, pattern if _has_odds(belief, pattern) else None, None)


def _has_odds(belief: Belief, pattern: Pattern) -> bool:
    """An exact point of a real type has a density, and the whole of a row is certain."""
    regions = [(regions_of(pattern)[p], belief.domains[p]) for p in belief.store.columns.positions]
    if any(region.labels and isinstance(domain, Reals) for region, domain in regions):
        return False
    return not all(region.everything for region, _ in regions)


def _best(belief: Belief) -> Pattern | None:
    if belief.store.reals:
        return None
    best, positions = belief.shown(belief.values).best(), sorted(belief.store.columns.positions)
    return with_labels(belief.pattern, dict(zip(positions, best if len(positions) > 1 else [best], strict=True)))


def _explained(tracer: Tracer, belief: Belief, pattern: Pattern | None, towards: Sender | None) -> Explanation:
    """`towards` is the instance to which the row passed this on, and whose own message is therefore no reason."""
    pattern = pattern or _best(belief)
    if _is_settled_by_percept(belief):
        return _heading(tracer, belief, pattern, "percept", "perceived")
    if (stop := tracer.reason_to_stop(belief.pattern if towards else pattern or belief.pattern)) is not None:
        return _heading(tracer, belief, pattern, "unfollowed", stop)
    incoming = [*belief.local_evidence, *belief.messages]
    pairs = zip(incoming, belief.without_each(incoming), strict=True) if incoming else ()
    effects = [_effect(belief, pattern, m, rest) for m, rest in pairs if not towards or m.sender != towards]
    effects.sort(key=lambda effect: -round(effect.size, 12))
    moving, asked = [effect for effect in effects if effect.size > FLAT], not tracer.open
    shown = moving[: MOST_MESSAGES if asked else MOST_BEHIND]
    with tracer.following(belief.pattern), tracer.following(pattern or belief.pattern):
        reasons = [_message(tracer, belief, pattern, effect) for effect in shown]
        reasons += more(len(moving) - len(shown), "messages that moved it less")
        if asked:
            reasons += _flat(effects[len(moving) :]) + _silent(tracer, belief, pattern or belief.pattern)
    remark = "" if moving else "and nothing else bears on it" if towards else "and nothing moved it"
    return replace(_heading(tracer, belief, pattern, "belief", remark), reasons=reasons)


def _is_settled_by_percept(belief: Belief) -> bool:
    return any(
        local.source == passing.PERCEPT and np.count_nonzero(local.weights) == 1 for local in belief.local_evidence
    )


def _heading(tracer: Tracer, belief: Belief, pattern: Pattern | None, kind: str, remark: str) -> Explanation:
    if pattern is not None:
        value = tracer.replay.read(pattern)
        if kind == "percept" and not value and (best := _best(belief)):
            remark = f"for {pattern_text(tracer.model, best)} was perceived"
        return tracer.statement(kind, pattern, value, remark)
    mean = _mean(belief, belief.values)
    text = belief.text if mean is None else f"mean {belief.text} = {number(mean)}"
    return Explanation(kind, f"{text}, {remark}" if remark else text, details={"pattern": belief.text, "mean": mean})


def _mean(belief: Belief, weights: Floats) -> float | None:
    numeric = [p for p in belief.store.columns.positions if not isinstance(belief.domains[p], Symbols)]
    return float(belief.labelled(weights).mean()) if len(numeric) == 1 else None


def _effect(belief: Belief, pattern: Pattern | None, message: Incoming, rest: Floats) -> Effect:
    if pattern is None:
        return _effect_on_mass(belief, message, rest)
    ratio = _odds_ratio(belief, pattern, message.weights, rest)
    if 0 < ratio < math.inf:
        size, text = abs(math.log(ratio)), "multiplies" if ratio >= 1 else "divides"
        text += f" the odds by {number(max(ratio, 1 / ratio))}"
    else:
        size, text = math.inf, "rules out the alternatives that were left" if ratio else "rules it out"
    return Effect(message, size, text, {"odds": ratio})


def _odds_ratio(belief: Belief, pattern: Pattern, weights: Floats, rest: Floats) -> float:
    """The odds with a message over those without it. Where the rest leaves no doubt, even odds stand in."""
    for background in (rest, np.ones(len(rest))):
        inside, outside = belief.split(background, pattern)
        if inside > 0 and outside > (1e-12 if belief.store.reals else 0):
            inside_with, outside_with = belief.split(background * weights, pattern)
            return inside_with / inside * outside / outside_with if outside_with else math.inf if inside_with else 1.0
    return 1.0


def _effect_on_mass(belief: Belief, message: Incoming, rest: Floats) -> Effect:
    moved = float(np.abs(belief.normalised(rest) - belief.values) @ belief.measure) / 2
    text, mean = f"moves {moved:.1%} of the mass", _mean(belief, rest)
    return Effect(message, moved, text + ("" if mean is None else f", from a mean of {number(mean)}"), {"moved": moved})


def _message(tracer: Tracer, belief: Belief, pattern: Pattern | None, effect: Effect) -> Explanation:
    source, sender = effect.message.source, effect.message.sender
    if sender is None:
        reasons: list[Explanation] = []
        if source in (passing.ACTIONS, passing.NEGATIONS):
            negated = source == passing.NEGATIONS
            reasons = tracer.actions(pattern or belief.pattern, effect.details.get("odds") == 0, [negated])
            reasons = reasons or tracer.actions(belief.pattern, False, [negated])
        return Explanation(
            "message", f"{_SOURCES[source]} {effect.text}", reasons, {"source": source, **effect.details}
        )
    instance, rule = binding_of(tracer.replay, sender.rule, dict(sender.indices)), sender.rule
    others = [row for row in dict.fromkeys(sender.rows) if row != (belief.store, belief.number)]
    if others and others[0][0].predicate.hidden:
        reasons = explain_switches(tracer.replay, others[0][0].name, others[0][1])
        text = f"the fit of the reals in {conditional_text(tracer.model, source.partition('*')[0])} {effect.text}"
        return Explanation("message", text, reasons, {"source": source.partition("*")[0], **effect.details})
    reasons = [_explained(tracer, Belief(tracer.replay, *row), None, sender) for row in others]
    reasons += tracer.premises(rule, rule.conditions, instance)
    text = f"{conditional_text(tracer.model, source)}{binding_text(instance)} {effect.text}"
    return Explanation("message", text, reasons, {"source": source, "binding": instance, **effect.details})


def _flat(effects: Sequence[Effect]) -> list[Explanation]:
    sources = sorted({_SOURCES.get(e.message.source, e.message.source).partition(",")[0] for e in effects})
    names = ", ".join(sources[:MOST_MESSAGES]) + (", ..." if len(sources) > MOST_MESSAGES else "")
    return [Explanation("flat", f"no effect: {names}", details={"count": len(effects)})] if effects else []


def _silent(tracer: Tracer, belief: Belief, pattern: Pattern) -> list[Explanation]:
    """Why the conditionals that could have spoken to the row did not."""
    speaking, replay = {message.source for message in belief.messages}, tracer.replay
    rules = [rule for rule in replay.program.graph.linkers[belief.store.name] if rule.name not in speaking]
    probings = [instances_of(replay, rule.name, belief.instance_at(rule)) for rule in rules[:MOST_MESSAGES]]
    found = [tracer.failure(probing) for probing in probings if probing and not probing.stages()[-1].count]
    acted = any(message.source == passing.ACTIONS for message in belief.local_evidence)
    return found + ([] if acted else tracer.actions(pattern, True, [False]))
