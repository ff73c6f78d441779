"""Following a fact or a signal back through the conditionals that wrote it, or to the conditions that failed."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from msgspec.structs import replace

from sigma.compiler.passes.provenance import MOST_COUNTED
from sigma.compiler.storage.relations import Relation
from sigma.compiler.storage.stores import FactStore, OpenRows, SignalStore
from sigma.explain.explanation import Explanation, more
from sigma.explain.gaussians import explain_gaussian
from sigma.explain.matches import Match, Probing, Stage
from sigma.explain.replay import Replay, regions_of, row_in
from sigma.explain.wording import (
    Binding,
    binding_text,
    conditional_text,
    digits_for,
    grounded,
    is_inside,
    label_text,
    number,
    pattern_text,
    plain,
    source_of,
    where_text,
    with_labels,
)
from sigma.graph.rules import Rule, in_written_order
from sigma.language.checking.fresh import FRESH
from sigma.language.model import Call, Pattern, names_in
from sigma.piecewise import EVERYTHING, STATE, Label, Piecewise, Reals, is_open_ended
from sigma.runtime.checkpoint.snapshot import tuples_of
from sigma.vm.operators import ROUNDING

# Statements that are followed up, in all and within one another. The rest are only stated.
MOST_FOLLOWED, DEEPEST = 24, 8
# Entries of a region, bindings of one action, and actions on one place.
MOST_ENTRIES, MOST_BINDINGS, MOST_ACTIONS = 3, 3, 8
# Entries of a region among which the largest are sought.
MOST_SCANNED = 4096


class Tracer:
    """Explains patterns of regions as conditions read them, each at most once."""

    def __init__(self, replay: Replay, explain_belief: Callable[[Tracer, Pattern], Explanation]) -> None:
        self.replay, self.model, self._explain_belief = replay, replay.model, explain_belief
        self.open: list[Pattern] = []  # those whose explanations are under way
        self._brief = False
        self._done: set[Pattern] = set()
        self._ranks: dict[Relation, dict[tuple[int, ...], int]] = {}

    def statement(self, kind: str, pattern: Pattern, value: float, remark: str = "") -> Explanation:
        text = pattern_text(self.model, pattern)
        line = f"{text} = {number(value)}" + (f", {remark}" if remark else "")
        return Explanation(kind, line, details={"pattern": text, "value": value})

    def reason_to_stop(self, pattern: Pattern) -> str | None:
        """The remark with which a pattern is only stated, or None if it is to be followed up."""
        if self._brief:
            return ""
        if pattern in self.open:
            return "which closes a loop"
        if pattern in self._done:
            return "as above"
        return None if len(self._done) < MOST_FOLLOWED and len(set(self.open)) < DEEPEST else "ask why to go on"

    @contextmanager
    def following(self, pattern: Pattern) -> Iterator[None]:
        self._done.add(pattern)
        self.open.append(pattern)
        yield
        self.open.pop()

    @contextmanager
    def briefly(self) -> Iterator[None]:
        """State what is read, without following it up."""
        self._brief = True
        yield
        self._brief = False

    def explain(self, pattern: Pattern) -> Explanation:
        replay, store = self.replay, self.replay.program.stores[pattern.predicate]
        if store.name.endswith(FRESH):
            return _made(replay, pattern)
        if store.predicate.gaussian or store.predicate.hidden:
            source = source_of(self.model, pattern)
            if store.predicate.kind == "signal":
                return Explanation("gaussian", f"{store.name.rpartition('*')[2]} is summed over {source.predicate}")
            return explain_gaussian(replay, source)
        value = replay.read(pattern)
        if store.predicate.closed:
            return self._stored(pattern, value)
        if store.name == "Cycle":
            return self.statement("cycle", pattern, value, "the number of the cycle")
        parts, rest = self.entries(pattern, replay.value(store.name))
        if len(parts) == 1 and not rest:
            pattern = parts[0]
        elif parts:
            reasons = [*map(self.explain, parts), *more(rest, "rows")]
            return replace(self.statement("region", pattern, value), reasons=reasons)
        if isinstance(store, OpenRows) and store.predicate.kind == "distribution" and all(replay.ranges(pattern)):
            return self._explain_belief(self, pattern)
        return self._derived(pattern, value)

    def entries(self, pattern: Pattern, value: Piecewise, unique: bool = False) -> tuple[list[Pattern], int]:
        """The largest rows within a pattern that covers several, or cells if `unique`; and the count of the others."""
        ranges, axes = self.replay.ranges(pattern), value.axes
        wide = [
            p for p, a in enumerate(axes) if not a.real and (unique or not a.unique) and sum(map(len, ranges[p])) > 1
        ]
        if not wide:
            return [], 0
        within = value.within(regions_of(pattern))
        items, found = within.items(MOST_SCANNED), dict[tuple[Label, ...], None]()
        for key, _ in sorted(items, key=lambda item: -abs(item[1])):
            labels = dict(zip(value.shown, key if len(value.shown) > 1 else [key], strict=True))
            found[tuple(labels[p] for p in wide)] = None
        parts = [with_labels(pattern, dict(zip(wide, key, strict=True))) for key in list(found)[:MOST_ENTRIES]]
        if len(items) < MOST_SCANNED:
            return parts, len(found) - len(parts)
        distinct = np.unique(np.concatenate([part.coordinates[:, wide] for part in within.parts]), axis=0)
        return parts, len(distinct) - len(parts)

    def _stored(self, pattern: Pattern, value: float) -> Explanation:
        replay = self.replay
        if abs(replay.read(pattern, replay.before) - value) > ROUNDING:
            return self.statement("percept", pattern, value, "perceived" if value else "removed by a percept")
        if not value:
            return self.statement("stored", pattern, value, self._held_instead(pattern))
        parts, rest = self.entries(pattern, replay.value(pattern.predicate), unique=True)
        remark = f"stored before cycle {replay.cycle}"
        if len(parts) + rest <= 1:
            return self.statement("stored", parts[0] if parts else pattern, value, remark)
        entries = [self.statement("stored", part, replay.read(part)) for part in parts]
        return replace(self.statement("stored", pattern, value, remark), reasons=entries + more(rest, "entries"))

    def _held_instead(self, pattern: Pattern) -> str:
        arguments = self.model.predicates[pattern.predicate].arguments
        terms = (EVERYTHING if a.unique else term for a, term in zip(arguments, pattern.terms, strict=True))
        row = replace(pattern, terms=tuple(terms))
        held = self.entries(row, self.replay.value(pattern.predicate), unique=True)[0] if row != pattern else []
        remark = f"not stored before cycle {self.replay.cycle}"
        return f"{remark}; {pattern_text(self.model, held[0])} was" if held else remark

    def _derived(self, pattern: Pattern, value: float) -> Explanation:
        if self._is_perceived(pattern):
            return self.statement("percept", pattern, value, "perceived")
        if not all(self.replay.ranges(pattern)):
            domain = self.replay.domains(pattern.predicate)[self.replay.ranges(pattern).index([])]
            past = f"lies past the end of {domain.name} in this cycle"
            cause = past if is_open_ended(domain) else "names a symbol that has not been met"
            return self.statement("absent", pattern, value, f"for it {cause}")
        if (remark := self.reason_to_stop(pattern)) is not None:
            return self.statement("unfollowed", pattern, value, remark)
        with self.following(pattern):
            reasons = self.actions(pattern, failures=not value)
        if not reasons:
            return self.statement("absent", pattern, value, "not perceived, and no conditional writes it")
        return replace(self.statement("fact" if value else "absent", pattern, value), reasons=reasons)

    def _is_perceived(self, pattern: Pattern) -> bool:
        """Whether the one cell of a pattern got a percept. With real arguments, whether its row did."""
        store, machine = self.replay.program.stores[pattern.predicate], self.replay.quiescence
        ranges = self.replay.ranges(pattern)
        if any(sum(map(len, spans)) != 1 for spans in ranges):
            return False
        cell = np.array([spans[0].start for spans in ranges], np.int64)
        if isinstance(store, SignalStore):
            offset = int(cell[store.layout.positions] @ store.layout.strides)
            if store.written and store.denied:  # what is only denied is the same in both
                seen, denied = (row_in(machine, rows, offset) for rows in (store.written, store.denied))
                return seen is not None and bool(denied is None or seen != denied)
            return bool(machine.reals[store.percepts + store.size + offset])
        if isinstance(store, FactStore):
            return tuple(cell.tolist()) in self._order(store.percepts)
        assert isinstance(store, OpenRows)
        return row_in(machine, store.seen, int(cell[store.rows.positions] @ store.rows.strides)) is not None

    def _order(self, relation: Relation) -> dict[tuple[int, ...], int]:
        """When each tuple was first put in a relation, by its indices."""
        if relation not in self._ranks:
            keys = list(map(tuple, tuples_of(self.replay.quiescence, relation).coordinates.tolist()))
            self._ranks[relation] = dict(zip(reversed(keys), range(len(keys) - 1, -1, -1), strict=True))
        return self._ranks[relation]

    # Actions

    def actions(self, pattern: Pattern, failures: bool, negated: Collection[bool] = (False, True)) -> list[Explanation]:
        """What each action wrote within a pattern. With `failures`, also why each positive one wrote nothing."""
        wrote: list[tuple[Probing, list[Match], int]] = []
        idle: list[Probing] = []
        for witness in self.replay.witnesses.actions[pattern.predicate]:
            probing, action = Probing(self.replay, witness, self.replay.ranges(pattern)), witness.action
            if action and action.negated in negated and probing.blocks and not witness.rule.teaches_only(action):
                matches, unseen = probing.written()
                wrote += [(probing, matches, unseen)] if matches else []
                idle += [probing] if failures and not (matches or action.negated) else []
        wrote.sort(key=lambda found: -found[0].size_of(found[1][0]))
        return [
            *(line for found in wrote[:MOST_ACTIONS] for line in self._written(pattern, *found)),
            *more(len(wrote) - MOST_ACTIONS, "actions that wrote to it"),
            *map(self.failure, idle[:MOST_ACTIONS]),
            *more(len(idle) - MOST_ACTIONS, "actions that could write to it"),
        ]

    def _written(self, pattern: Pattern, probing: Probing, matches: list[Match], unseen: int) -> list[Explanation]:
        """One binding is enough for a fact, since the largest decides."""
        rule, is_fact = probing.rule, self.model.predicates[pattern.predicate].kind == "fact"
        if is_fact:
            best = [match for match in matches if match.weight >= matches[0].weight - ROUNDING]
            shown = [min(best, key=lambda match: self._lateness(rule, pattern, match.binding))]
        else:
            shown = matches[:MOST_BINDINGS]
        rest = more(len(matches) - len(shown), f"from other instances of {rule.name}")
        rest += more(unseen, f"bindings of {rule.name}, which the amounts above leave out")
        return [*(self._action(pattern, probing, match) for match in shown), *rest]

    def _lateness(self, rule: Rule, pattern: Pattern, binding: Binding) -> int:
        """In a loop of facts, the premises that were derived first cannot rest on their conclusion."""
        loop = next((s.predicates for s in self.model.strata if s.recursive and pattern.predicate in s.predicates), ())
        lateness = 0
        for premise in (plain(grounded(rule, c, binding)) for c in rule.conditions if c.predicate in loop):
            store, ranges = self.replay.program.stores[premise.predicate], self.replay.ranges(premise)
            assert isinstance(store, FactStore)
            key = tuple(spans[0].start if spans else 0 for spans in ranges)
            lateness = max(lateness, 2**62 if premise in self.open else self._order(store.content).get(key, 0))
        return lateness

    def _action(self, pattern: Pattern, probing: Probing, match: Match) -> Explanation:
        rule, action = probing.rule, probing.witness.action
        assert action
        place = with_labels(pattern, {p: label for p, label in match.place.items() if probing.domains[p] != STATE})
        where = "" if place == pattern else f" to {pattern_text(self.model, place)}"
        if not probing.witness.has_amounts:
            deed = f"writes {pattern_text(self.model, grounded(rule, action, match.binding))}"
        elif action.negated:
            deed = f"negates it by {number(match.weight)}"
        else:
            deed = f"gives {number(match.weight)}{where}"
        text = f"{conditional_text(self.model, rule.name)} {deed}{binding_text(match.binding)}"
        details = {"conditional": rule.name, "binding": dict(match.binding), "amount": match.weight}
        premises = self.premises(rule, (*rule.conditions, *rule.condacts), match.binding)
        return Explanation("negation" if action.negated else "action", text, premises, details)

    def premises(self, rule: Rule, patterns: Sequence[Pattern], binding: Binding) -> list[Explanation]:
        """In the order written. What a negated condition needs is an absence, which is stated but not followed up."""
        found = []
        for pattern in in_written_order(patterns):
            premise = plain(grounded(rule, pattern, binding))
            conversion = self.model.predicates[premise.predicate].conversion
            is_repeated = conversion and not conversion.cuts  # a Gaussian on a grid, whose mass is read as well
            is_repeated = is_repeated or "*" in (pattern.named or "")  # a number by which one is standardised
            if is_repeated or not is_inside(premise, self.replay.domains(premise.predicate)):
                continue
            if pattern.negated and not self.replay.read(premise):
                found.append(self.statement("absent", premise, 0.0, "as the negation needs"))
            else:
                found.append(self.explain(premise))
        return found

    # Failures

    def failure(self, probing: Probing) -> Explanation:
        """The first condition or test, in the order written, that no binding got past."""
        rule, stages = probing.rule, probing.stages()
        name, details = conditional_text(self.model, rule.name), {"conditional": rule.name}
        failed = next((k for k, stage in enumerate(stages) if not stage.count), None)
        if failed is None or stages[-1].count:
            binding = binding_text(probing.matches(stages[-1], 1)[0].binding)
            cause = "its function, a filter or a condact gives that no weight, or it writes elsewhere"
            return Explanation("failure", f"{name} matches{binding}, but {cause}", details=details)
        if failed == 0:
            return Explanation("failure", f"{name} cannot write there, whatever its variables are", details=details)
        return self._failed_at(probing, stages[failed - 1], stages[failed])

    def _failed_at(self, probing: Probing, reached: Stage, failed: Stage) -> Explanation:
        rule, match, part = probing.rule, probing.matches(reached, 1)[0], failed.added
        assert part
        rule = replace(rule, regions={**probing.asked_regions(), **rule.regions})
        if isinstance(part, Call):
            return self._failed_test(rule, part, match, reached.count)
        binding = match.binding
        text, details = self._fails_at(rule, pattern_text(self.model, part), binding, reached.count)
        premise = plain(grounded(rule, part, binding))
        domains = self.replay.domains(premise.predicate)
        if not is_inside(premise, domains):
            outside = Explanation("absent", f"{pattern_text(self.model, premise)} lies outside its type")
            return Explanation("failure", text, [outside], details)
        if self.replay.read(premise) and not (part.negated or any(isinstance(d, Reals) for d in domains)):
            text += ": what matches it leads elsewhere"
        return Explanation("failure", text, [self.explain(premise)], details)

    def _failed_test(self, rule: Rule, test: Call, match: Match, count: int) -> Explanation:
        """The values that stand for a Gaussian's variables are sums over its pieces, and would only mislead."""
        sources = [condition for condition in rule.conditions if condition.named in names_in("value", test)]
        if hidden := [source for source in sources if self.model.predicates[source.predicate].hidden]:
            text, details = self._fails_at(rule, where_text(rule, test), {}, 1)
            read = dict.fromkeys(plain(source_of(self.model, source)) for source in hidden)
            return Explanation("failure", text, list(map(self.explain, read)), details)
        digits = digits_for([*match.sides, *match.binding.values()])
        text, details = self._fails_at(rule, where_text(rule, test), match.binding, count, digits)
        reasons = [*_comparison(test, match.sides, digits), *self.premises(rule, sources, match.binding)]
        return Explanation("failure", text, reasons, details)

    def _fails_at(
        self, rule: Rule, condition: str, binding: Binding, count: int, digits: int = 4
    ) -> tuple[str, dict[str, object]]:
        text = f"{conditional_text(self.model, rule.name)} fails at {condition}{binding_text(binding, digits)}"
        text += "" if rule.has_real_variables else _others(count - 1)
        return text, {"conditional": rule.name, "condition": condition, "binding": dict(binding)}


def _made(replay: Replay, pattern: Pattern) -> Explanation:
    fresh = replay.model.conditionals[pattern.predicate.removesuffix(FRESH)].fresh
    if not replay.read(pattern):
        return Explanation("absent", "fresh() made no such symbol for that instance in this cycle")
    labels = (label_text(label) for region in regions_of(pattern)[-len(fresh) :] for label in region.labels)
    return Explanation("fresh", f"fresh() made {' and '.join(labels) or 'its symbol'} in this cycle")


def _others(count: int) -> str:
    if count < 2:
        return ", as does its other binding" * count
    return f", as do its {count:,}{' or more' * (count + 1 >= MOST_COUNTED)} other bindings"


def _comparison(test: Call, sides: Sequence[float], digits: int) -> list[Explanation]:
    if not sides:
        return []
    left, right = ("undefined" if math.isnan(side) else number(side, digits) for side in sides)
    details = {"left": sides[0], "right": sides[1]}
    return [Explanation("test", f"{left} {test.operator} {right} is false", details=details)]
