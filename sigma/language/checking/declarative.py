"""Expands the option `declarative` into ordinary predicates and conditionals.

A memory keeps the time of its latest use. Earlier uses are summed in traces that decay exponentially, at the rates
e^k a second, since age^-d is the integral over k of exp(d k - e^k age) / Γ(d). Whole values of k give that to .5%,
so memory is bounded, and the traces do not depend on d. The slowest trace stands for all the slower ones too.

No sum of exponentials can hold an age at its floor of one cycle. So uses that are crowded within a cycle's time of the
latest, as setting Time allows, are also counted by the tick, and their terms are corrected while they are that young.
"""

from __future__ import annotations

from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import takewhile

from sigma.language.authoring.writing import identifier, write_expression
from sigma.language.checking.clock import CYCLE_TIME
from sigma.language.checking.expansions import filled, listed, read_expansion, with_option
from sigma.language.checking.expressions import resolve
from sigma.language.diagnostics import Report
from sigma.language.model import Name
from sigma.language.parsing import syntax
from sigma.language.parsing.names import constants, option

SETTINGS = {"decay": ".5", "noise": "", "threshold": "", "latency": "1", "spread": "", "mismatch": ""}
# The exponents of the traces' rates, which cover ages from a cycle to two centuries, and the decays that they fit.
SLOWEST, FASTEST, GREATEST_DECAY = -26, 5, 2
# Earlier uses are timed to a tick. The count of ticks wraps round at twice the length of a cycle.
TICKS_A_SECOND = 10_000
TICKS_A_CYCLE = round(CYCLE_TIME * TICKS_A_SECOND)
GREATEST_AGE = 6.4e9
# By how its name ends, why a conditional stops a cycle. It does so by writing an undefined value.
REFUSALS = {
    "-Too-Early": "Time has been set back to before the latest use of a memory of {} that fits the cue, so it has no"
    " age; give a later Time, or remove the memory first",
    "-Too-Late": "a memory of {} that fits the cue has uses that are over two centuries old; give Time in seconds",
}

_SHARED = "TYPE {o}memory_rate = {slowest}..{fastest}\nTYPE {o}memory_tick = 0..{wrap} - 1\n"

_DECLARATIONS = """
PREDICATE Cue{P}({bare})
PREDICATE Candidate{P}({bare})
PREDICATE Activation{P}({bare}) signal
PREDICATE Recalled{P}({bare})
PREDICATE MemoryCued{P}() internal
PREDICATE MemoryUnmet{P}() internal
PREDICATE MemoryAsked{P}() signal internal
PREDICATE MemoryPerceived{P}({bare}) closed {lasting} internal
PREDICATE MemoryUsed{P}({bare}) internal
PREDICATE MemoryLastUse{P}({bare}) closed signal {lasting} internal
PREDICATE MemoryTrace{P}({bare} {rate}:{o}memory_rate) closed signal {lasting} internal
PREDICATE MemoryCrowd{P}({bare} {slot}:{o}memory_tick) closed signal {lasting} internal
PREDICATE MemoryLatest{P}() closed signal {lasting} internal
PREDICATE MemoryEarlier{P}({bare}) signal internal
PREDICATE MemoryScale{P}() signal internal
PREDICATE MemoryPeak{P}() signal internal
PREDICATE MemoryDraw{P}({bare}) internal
PREDICATE MemoryTopDraw{P}() internal
PREDICATE MemoryReused{P}({bare}) internal
"""

# An amount such as 2/c makes a fact wholly true, whatever the degree c that it matched, and despite rounding.
# A percept leaves MemoryPerceived at 1 if the tuple was there already, and at .5 if it is new. An action on the
# predicate also writes MemoryUsed. A tuple that was never used otherwise came from EVIDENCE, at time 0.
_USES = """
CONDITIONAL {P}-Perceived
  Conditions: MemoryPerceived{now} MemoryPerceived{now} = {p}  {now}
  Actions: MemoryUsed{now} = 2/{p}

CONDITIONAL {P}-Percept-Counted
  Conditions: MemoryPerceived{now} MemoryPerceived{now} = {p}
  Actions: -MemoryPerceived{now} = 2/{p}

CONDITIONAL {P}-Used
  Conditions: MemoryUsed{now} MemoryUsed{now} = {c}  Time() = {t}  MemoryReused{now} = {v}  MemoryLastUse{now} = {l}
              MemoryLatest{P}() = {w}
  Actions: MemoryLastUse{now} = ({t} + {v} * max({l} - {t}, 0))/{c}  MemoryLatest{P}() = max({t}, {w})/{c}
  Summary: max

CONDITIONAL {P}-Reused
  Conditions: MemoryUsed{now} MemoryUsed{now} = {c}  {now} = {v}  MemoryPerceived{now} = {p}
  Where: {v} > 0, {p} != .5
  Actions: MemoryReused{now} = 2/{c}

CONDITIONAL {P}-Trace
  Conditions: MemoryReused{now} MemoryLastUse{now} = {l}  Time() = {t}  MemoryTrace{traced} = {w}
  Actions: MemoryTrace{traced} = {w} * exp(-{speed} * max({t} - {l}, 0))
                                 + exp(-{speed} * (max({t}, {l}) - {earlier}/{ticks}))

CONDITIONAL {P}-Trace-Anew
  Conditions: MemoryUsed{now} MemoryReused{now} = {c}  MemoryTrace{traced}
  Where: {c} = 0
  Actions: MemoryTrace{traced} = 0

CONDITIONAL {P}-Crowded
  Conditions: MemoryReused{now} MemoryLastUse{now} = {l}  Time() = {t}  MemoryCrowd{ticked} = {w}
  Where: abs({t} - {l}) < {tick} - 1/{ticks}, {i} = mod({earlier}, {wrap})
  Actions: MemoryCrowd{ticked} = {w} + 1

CONDITIONAL {P}-Uncrowded
  Conditions: MemoryUsed{now} MemoryCrowd{ticked} MemoryLastUse{now} = {l}  Time() = {t}  MemoryReused{now} = {c}
  Where: {c} * ({tick} + .5/{ticks} - max({t}, {l}) + {crowded}) <= 0
  Actions: MemoryCrowd{ticked} = 0
"""

_REQUEST = """
CONDITIONAL {P}-Cued
  Conditions: Cue{now}
  Actions: MemoryCued{P}() {given}

CONDITIONAL {P}-Asked
  Conditions: MemoryCued{P}() = {c}
  Where: {c} > .5
  Actions: MemoryAsked{P}()  MemoryScale{P}() = {inverse_gamma}
"""

# An action that works out a value for a cue also says that it is wanted, since one outside the type is not written.
_ARGUMENT = """
PREDICATE MemoryWanted{P}_{argument}() internal
PREDICATE Cue{P}_{argument}({argument}:{type})
PREDICATE MemoryGiven{P}_{argument}({argument}:{type}) internal

CONDITIONAL {P}-Cued-{argument}
  Conditions: Cue{P}_{argument}({argument}:{x})
  Actions: MemoryCued{P}() MemoryGiven{P}_{argument}({argument}:{x})

CONDITIONAL {P}-Outside-{argument}
  Conditions: MemoryWanted{P}_{argument}() Cue{P}_{argument}() = {w}
  Where: {w} = 0
  Actions: MemoryUnmet{P}()
"""

_MATCH = """
CONDITIONAL {P}-Match{suffix}
  Conditions: MemoryAsked{P}() = {s}  {now} {now} = {v}  {conditions}
  Where: {s} > 0, {v} > .5{tests}
  Actions: Candidate{now} = 2/({v} * {degree})
"""

# The slowest trace counts a memory's earlier uses, and so the next tells how old they are on average.
# A power is written with exp and log, which vectorise.
_RETRIEVAL = """
CONDITIONAL {P}-Earlier-Uses
  Conditions: Candidate{now} MemoryTrace{traced} MemoryLastUse{now} = {l}  Time() = {t}
  Actions: MemoryEarlier{now} = exp({d}*{k} - {speed} * max({t} - {l}, 0)) * {slower}

CONDITIONAL {P}-Young-Uses
  Conditions: MemoryAsked{P}() MemoryLatest{P}() = {a}  Time() = {t}  MemoryScale{P}() = {s}
              MemoryCrowd{ticked} Candidate{now} MemoryLastUse{now} = {l}  MemoryTrace{traced} = {w}
  Where: {t} < {a} + {tick} - 1/{ticks}, {t} < {crowded} + {tick}, {w} > 0
  Actions: MemoryEarlier{now} = {tick}^-{d}/({rates}*{s})
                                - exp({d}*{k} - {speed} * (max({t}, {l}) - {crowded})) * {slower}

CONDITIONAL {P}-Too-Early
  Conditions: MemoryLatest{P}() = {a}  Time() = {t}  Candidate{now} MemoryLastUse{now} = {l}  MemoryPerceived{now} = {p}
  Where: {t} < {a} - 1/{ticks}, {t} < {l} - 1/{ticks}, {p} != .5
  Actions: MemoryEarlier{now} = log({t} - {l})

CONDITIONAL {P}-Too-Late
  Conditions: Time() = {t}  Candidate{now} MemoryLastUse{now} = {l}  MemoryTrace{count} = {c}
              MemoryTrace{next_slowest} = {w}
  Where: abs({t}) > {oldest}/2, {w} < {c} * exp(exp({slowest} + 1) * min({t} - {l} - {oldest}, {oldest}))
  Actions: MemoryEarlier{now} = log(-{c})

CONDITIONAL {P}-Base-Level
  Conditions: Candidate{now} MemoryLastUse{now} = {l}  Time() = {t}  MemoryPerceived{now} = {p}
              MemoryEarlier{now} = {w}  MemoryScale{P}() = {s}
  Actions: Activation{now} = log(abs(2*{p} - 1) * (exp(-{d}*log({age})) + {w}*{s}) + sign({p}) * {tick}^-{d}){noise}

CONDITIONAL {P}-Peak
  Conditions: Candidate{now} Activation{now} = {a}
  Actions: MemoryPeak{P}() = {a}
  Summary: max

CONDITIONAL {P}-Tied
  Conditions: Candidate{now} Activation{now} = {a}  MemoryPeak{P}() = {w}
  Where: {a} >= {w}{above}
  Actions: MemoryDraw{now} = 1 - uniform()/2

CONDITIONAL {P}-Top-Draw
  Conditions: MemoryDraw{P}()
  Actions: MemoryTopDraw{P}()

CONDITIONAL {P}-Recall
  Conditions: MemoryDraw{now} MemoryDraw{now} = {c}  MemoryTopDraw{P}() = {w}  MemoryAsked{P}() = {s}
  Where: {c} >= {w}
  Actions: Recalled{now} = 2*{s}/{c}  MemoryUsed{now} = 2*{s}/{c}

CONDITIONAL {P}-Latency
  Conditions: MemoryAsked{P}() MemoryTopDraw{P}() = {c}  MemoryPeak{P}() = {w}
  Actions: Duration() = {latency} * exp(-sign({c})*{w} - (1 - sign({c}))*{floor})
"""

_MISMATCH = """
CONDITIONAL {P}-Mismatch-{argument}
  Conditions: Candidate{now} MemoryGiven{P}_{argument}() = {w}  MemoryGiven{P}_{argument}({argument}:{x}) = {c}
              MemoryRequests{P}() = {s}
  Where: {s} < 1.5, {w} > 0, {c} < {w}
  Actions: Activation{now} = -{mismatch}

CONDITIONAL {P}-Mismatch-Outside-{argument}
  Conditions: MemoryWanted{P}_{argument}() MemoryWanted{P}_{argument}() = {c}  MemoryGiven{P}_{argument}() = {w}
              MemoryRequests{P}() = {s}  Candidate{now}
  Where: {s} < 1.5, {w} = 0
  Actions: Activation{now} = -{mismatch}/{c}

PREDICATE MemorySame{P}_{argument}(cue:{type} memory:{type}) internal

CONDITIONAL {P}-Same-{argument}
  Conditions: Cue{now} Cue{now} = {c}
  Actions: MemorySame{P}_{argument}(cue:{x} memory:{x}) = 2/{c}
"""

# Each whole cue is a request, and the partial cues make one more. Of several, a memory is held to the nearest.
_NEAREST = """
PREDICATE MemoryRequests{P}() signal internal

CONDITIONAL {P}-Requests
  Conditions: Cue{now} Cue{now} = {c}  Cue{P}() = {w}  {peaks}
  Where: {c} >= {w}
  Actions: MemoryRequests{P}() = (1 + {any_partial})/{c}

CONDITIONAL {P}-Mismatch
  Conditions: Cue{sought} Cue{sought} = {c}  Cue{P}() = {w}  MemoryRequests{P}() = {s}
              Candidate{now} {peaks} {conditions}
  Where: {s} > 1.5, {c} >= {w}
  Actions: Activation{now} = -{mismatch} * min({whole}, {partial} + {arity} * (1 - {any_partial}))/{c}
  Summary: max
"""

# One for each type. A value is a source of activation wherever it stands, and its fan counts all those places.
_SOURCES = """
PREDICATE MemorySource{P}_{number}(value:{type}) internal
PREDICATE MemoryFan{P}_{number}(value:{type}) signal internal

CONDITIONAL {P}-Count-Sources-{number}
  Conditions: MemorySource{P}_{number}(value:{y})
  Actions: MemorySources{P}()
"""

_SPREAD = """
CONDITIONAL {P}-Source-{argument}
  Conditions: MemoryGiven{P}_{argument}({argument}:{x}) MemoryGiven{P}_{argument}() = {w}
              MemoryGiven{P}_{argument}({argument}:{x}) = {c}  MemoryAsked{P}() = {s}
  Where: {c} >= {w}
  Actions: MemorySource{P}_{number}(value:{x}) = 2*{s}/{c}

CONDITIONAL {P}-Fan-{argument}
  Conditions: MemorySource{P}_{number}(value:{x}) {now} {now} = {v}
  Where: {v} > .5
  {unless_repeated}
  Actions: MemoryFan{P}_{number}(value:{x}) = 1/{v}

CONDITIONAL {P}-Spread-{argument}
  Conditions: Candidate{now} MemorySource{P}_{number}(value:{x}) MemoryFan{P}_{number}(value:{x}) = {w}
              MemorySources{P}() = {s}
  {unless_repeated}
  Actions: Activation{now} = ({spread} - log(1 + {w}))/{s}
"""


def expand_declarative(declarations: Sequence[syntax.Declaration], report: Report) -> list[syntax.Declaration]:
    parts, texts = with_option(declarations, "declarative"), []
    taken = constants(declarations) if parts else set()
    for owner, nodes in parts.items():
        texts += [
            (filled(_SHARED, owner, {"slowest": SLOWEST, "fastest": FASTEST, "wrap": 2 * TICKS_A_CYCLE}), nodes[0])
        ]
        for node in (node for node in nodes if not option(node, "episodic")):
            texts += [("".join(_Memory(node, owner, taken, _settings(node, report)).texts()), node)]
    return read_expansion(texts, "declarative memory", declarations, report)


def _settings(node: syntax.Predicate, report: Report) -> dict[str, str]:
    """Each as text, in which a parameter keeps its name."""
    settings, declared = dict(SETTINGS), option(node, "declarative")
    for setting in declared.settings if declared else ():
        with report:
            if setting.value:
                value = resolve(setting.value, lambda word: Name(word.text, "parameter"))
                settings[setting.name.text.lower()] = f"({write_expression(value)})"
    return settings


class _Memory:
    def __init__(self, node: syntax.Predicate, owner: str, taken: Container[str], settings: Mapping[str, str]) -> None:
        self.owner, self.name = owner, node.name.text.removeprefix(owner)
        types = {argument.name.text: argument.type.text for argument in node.arguments}
        self.types = {argument: kind for argument, kind in types.items() if kind != "state"}
        self.x = {argument: identifier(f"x{n}", taken) for n, argument in enumerate(self.types, 1)}
        self.taken, self.settings = taken, settings
        v = {name: identifier(name, taken) for name in "aciklpstvwy"}
        rate, d = identifier("rate", types), f"max({settings['decay']}, 1e-9)"
        slot, t, last = identifier("tick", types), v["t"], f"round({v['l']}*{TICKS_A_SECOND})"
        parts = (f"{owner}MemoryGiven{self.name}_{argument}({argument}:{x})" for argument, x in self.x.items())
        self.fields: dict[str, object] = {**settings, **v}
        self.fields |= {
            "P": self.name,
            "bare": listed(types),
            "now": f"{self.name}({listed(self.x)})",
            "traced": f"{self.name}({listed(self.x | {rate: v['k']})})",
            "given": " ".join(parts),
            "lasting": "lasting" * bool(option(node, "lasting")),
            "rate": rate,
            "slot": slot,
            "ticked": f"{self.name}({listed(self.x | {slot: v['i']})})",
            "ticks": TICKS_A_SECOND,
            "wrap": 2 * TICKS_A_CYCLE,
            "earlier": f"round(min({t}, {v['l']})*{TICKS_A_SECOND})",
            "crowded": f"({last} - mod({last} - {v['i']}, {2 * TICKS_A_CYCLE}))/{TICKS_A_SECOND}",
            "oldest": GREATEST_AGE,
            "slowest": SLOWEST,
            "count": f"{self.name}({listed(self.x | {rate: str(SLOWEST)})})",
            "next_slowest": f"{self.name}({listed(self.x | {rate: str(SLOWEST + 1)})})",
            "rates": FASTEST - SLOWEST + 1,
            # The slowest trace does not decay, and its weight is the sum of a geometric series.
            "speed": f"exp({v['k']}) * min({v['k']} - {SLOWEST}, 1)",
            "slower": f"(1 + max({SLOWEST + 1} - {v['k']}, 0)/(exp({d}) - 1))",
            "tick": CYCLE_TIME,
            "d": d,
            "age": f"max({v['t']} - {v['l']}, {CYCLE_TIME})",
            # Stirling's series for Γ(d + 3), which is good to 1e-4.
            "inverse_gamma": f"{d}*({d}+1)*({d}+2) * exp({d}+3 - ({d}+2.5)*log({d}+3) - 1/(12*{d}+36)) / 2.5066283",
            "noise": f" + {settings['noise']} * log(1/max(uniform(), 1e-17) - 1)" * bool(settings["noise"]),
            "above": f", {v['a']} >= {settings['threshold']}" * bool(settings["threshold"]),
            "floor": settings["threshold"] or 0,
        }

    def _filled(self, template: str, argument: str = "", **fields: object) -> str:
        own = {"argument": argument, "x": self.x.get(argument), "type": self.types.get(argument)}
        return filled(template, self.owner, {**self.fields, **own, **fields})

    def texts(self) -> Iterator[str]:
        yield from map(self._filled, (_DECLARATIONS, _USES, _REQUEST, _RETRIEVAL))
        yield from (self._filled(_ARGUMENT, argument) for argument in self.types)
        if self.settings["mismatch"]:
            yield self._filled(_MATCH, suffix="", conditions="", tests="", degree=1)
            yield from (self._filled(_MISMATCH, argument) for argument in self.types)
            yield from [self._nearest()] if self.types else []
        else:
            yield from self._matches()
        if self.settings["spread"]:
            numbers: Mapping[str, int] = {kind: n for n, kind in enumerate(dict.fromkeys(self.types.values()), 1)}
            yield self._filled("\nPREDICATE MemorySources{P}() signal internal\n")
            yield from (self._filled(_SOURCES, type=kind, number=number) for kind, number in numbers.items())
            for argument, kind in self.types.items():
                yield self._filled(_SPREAD, argument, number=numbers[kind], unless_repeated=self._first_place(argument))

    def _first_place(self, argument: str) -> str:
        """A value excites a memory once, however many of its arguments hold it."""
        earlier = (
            other for other in takewhile(argument.__ne__, self.types) if self.types[other] == self.types[argument]
        )
        tests = ", ".join(f"{self.x[other]} != {self.x[argument]}" for other in earlier)
        return tests and f"Where: {tests}"

    def _nearest(self) -> str:
        y, same, most, own = (
            {argument: identifier(f"{word}{n}", self.taken) for n, argument in enumerate(self.x, 1)}
            for word in ("y", "same", "most", "own")
        )
        cue, alike = f"{self.owner}Cue{self.name}", f"{self.owner}MemorySame{self.name}"
        reads = (
            f"{alike}_{a}(cue:{y[a]} memory:{x}) = {same[a]}  {cue}_{a}({a}:{x}) = {own[a]}" for a, x in self.x.items()
        )
        return self._filled(
            _NEAREST,
            sought=f"{self.name}({listed(y)})",
            peaks="  ".join(f"{cue}_{a}() = {most[a]}" for a in self.x),
            conditions="  ".join(reads),
            whole=" + ".join(f"1 - {same[a]}" for a in self.x),
            partial=" + ".join(f"sign({most[a]} - {own[a]})" for a in self.x),
            any_partial=f"sign({' + '.join(most.values())})",
            arity=len(self.x),
        )

    def _matches(self) -> Iterator[str]:
        """A whole cue is looked up. Otherwise the first argument given finds memories, and the rest test them."""
        cue, c = f"{self.owner}Cue{self.name}", self.fields["c"]
        whole = f"{cue}({listed(self.x)})"
        conditions = f"{whole} {whole} = {c}  {cue}() = {self.fields['w']}"
        yield self._filled(_MATCH, suffix="", conditions=conditions, tests=f", {c} >= {self.fields['w']}", degree=c)
        for first in range(len(self.x) + 1):
            unmet = self.fields["a"]
            conditions, tests, degree = f"{self.owner}MemoryUnmet{self.name}() = {unmet}  ", f", {unmet} = 0", "1"
            for position, (argument, x) in enumerate(self.x.items()):
                most, own = identifier(f"most{position}", self.taken), identifier(f"own{position}", self.taken)
                part = f"{cue}_{argument}({argument}:{x})"
                conditions += f"{cue}_{argument}() = {most}  " + f"{part} = {own}  " * (position >= first)
                tests += f", {most} = 0" if position < first else f", {own} >= {most}"
                if position == first:
                    conditions, degree = f"{conditions}{part}  ", own
            if first == len(self.x):  # nothing is given, so every memory is a candidate
                conditions, tests = f"{conditions}{cue}() = {c}", f"{tests}, {c} = 0"
            yield self._filled(_MATCH, suffix=f"-{first + 1}", conditions=conditions, tests=tests, degree=degree)
