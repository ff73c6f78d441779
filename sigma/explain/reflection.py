"""What reflection did in the last cycle: the impasse that it met, the line behind a choice, the origin of a chunk."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec.structs import replace

from sigma.explain.decisions import explain_decision
from sigma.explain.explanation import Explanation, more
from sigma.explain.tracing import Tracer
from sigma.explain.wording import number
from sigma.graph.operators import SELECTED
from sigma.language.checking.chunks import write_entries
from sigma.language.checking.reflection import IMPASSES
from sigma.language.model import Chunk, Model, Pattern
from sigma.piecewise import EVERYTHING
from sigma.runtime.core import Core
from sigma.runtime.reflection.faults import operator_text
from sigma.text import counted, some
from sigma.vm.reflection import records
from sigma.vm.reflection.minimax import Line
from sigma.vm.reflection.records import Frame, Reflection
from sigma.vm.reflection.search import FAILS, HALTS

MOST_NAMED, MOST_LINES, MOST_CONDITIONS = 6, 12, 40


class Event:
    """It is false if the cycle stayed in its own state. `depth` is that at which the cycle ran."""

    def __init__(self, core: Core) -> None:
        assert core.mind
        self.core, self.mind, self.stack = core, core.mind, core.mind.stack
        self.code, self.depth = self.stack[Reflection.EVENT], self.stack[Reflection.RAN_AT]
        self.kind, self._detail = IMPASSES[self.stack[Reflection.EVENT_KIND]], self.stack[Reflection.EVENT_DETAIL]

    def __bool__(self) -> bool:
        return self.code != records.NOTHING

    @property
    def chunk(self) -> Chunk | None:
        return self.mind.learned[self._detail].chunk if self.code == records.USED_CHUNK else None

    def _operator(self, column: int) -> str:
        return operator_text(self.core.machine, column, self.core.vocabulary.now())

    def described(self) -> tuple[str, str]:
        """A word for it, and what happened."""
        if self.code == records.BEGAN and self.mind.depth:
            frame = next(self.stack.frames()).tolist()
            cause = {
                "tie": f"a tie of {some([self._operator(column) for column in frame[Frame.SIZE :]], MOST_NAMED)}",
                "none": "no operator is proposed",
                "unchanged": f"{self._operator(max(frame[Frame.OPERATOR], 0))} has changed nothing",
            }[self.kind]
            return "impasse", f"{cause}, so {'a search' if frame[Frame.SEARCHES] else 'a substate'} begins"
        if chunk := self.chunk:
            return "chunk", f"{chunk.name} gives the result of an impasse of kind {self.kind}"
        if self.code == records.SEARCHED_OUT:
            return "search", f"the search ends, having met {counted(self._detail, 'state')}"
        if self.code == records.GAVE_RESULT:
            return "result", f"the substate that began in cycle {self._detail:,} has given a result"
        if self.code == records.GAVE_UP:
            return "result", f"the substate that began in cycle {self._detail:,} has nothing to offer"
        return "search", "the search goes on to another imagined state"

    def lines(self) -> list[Explanation]:
        """What the search made of each operator, the best first."""
        found = sorted(self._lines(), key=lambda line: not line.details["best"])
        return [*found[:MOST_LINES], *more(len(found) - MOST_LINES, "operators")]

    def _lines(self) -> Iterator[Explanation]:
        words, at = self.stack.buffer(Reflection.LINES), 0
        while at < len(words):
            line, start = words[at : at + Line.SIZE], at + Line.SIZE
            at, worth = start + int(line[Line.LENGTH]), float(line.view(float)[Line.WORTH])
            steps = [self._operator(column) for column in words[start:at].tolist()]
            ending = {HALTS: "halts", FAILS: "fails"}.get(int(line[Line.ENDING]), "ends")
            text = f"{steps[0]} is worth {number(worth)}"
            text += f", by a line that {ending} after {counted(len(steps), 'operator')}" if line[Line.BEST] else ""
            if line[Line.CUT_SHORT]:
                text = f"{steps[0]} does not halt as soon"
            details = {"pattern": steps[0], "worth": worth, "best": bool(line[Line.BEST]), "line": steps}
            yield Explanation("line", text, [Explanation("imagined", f"then {step}") for step in steps[1:]], details)


def explain_event(event: Event, tracer: Tracer, pattern: Pattern, value: float) -> Explanation:
    """Why a closed predicate is as the event has left it."""
    model, (word, text) = tracer.model, event.described()
    reasons = []
    if event.code == records.SEARCHED_OUT and pattern.predicate == SELECTED:
        reasons = event.lines()
    elif chunk := event.chunk:
        reasons = [explain_chunk(model, chunk)]
    elif event.code == records.GAVE_RESULT and f"{pattern.predicate}*Above" in model.predicates:
        reasons = list(explain_decision(tracer, replace(pattern, predicate=f"{pattern.predicate}*Above")).reasons)
    elif event.code == records.BEGAN:
        everything = Pattern(SELECTED, (EVERYTHING,) * len(model.predicates[SELECTED].arguments))
        reasons = tracer.actions(everything, failures=event.kind == "none")
    stored = event.core.decoders[pattern.predicate].value(
        event.core.machine.export(pattern.predicate), tracer.replay.naming
    )
    parts, rest = tracer.entries(pattern, stored, unique=True)
    statement = tracer.statement(word, parts[0] if len(parts) + rest == 1 else pattern, value, f"as {text}")
    return replace(statement, reasons=reasons)


def explain_chunk(model: Model, chunk: Chunk) -> Explanation:
    def listed(kind: str, title: str, texts: list[str]) -> Explanation:
        shown = [Explanation(kind, text) for text in texts[:MOST_CONDITIONS]]
        return Explanation(f"{kind}s", title, [*shown, *more(len(texts) - MOST_CONDITIONS, f"{kind}s")])

    conditions, actions = write_entries(model, chunk.conditions), write_entries(model, chunk.actions)
    reasons = [listed("condition", "which depended on", conditions), listed("result", "and gave", actions)]
    text = f"{chunk.name} was learned {chunk.origin}" if chunk.origin else f"{chunk.name} came with the model"
    return Explanation("chunk", text, reasons, {"conditional": chunk.name})
