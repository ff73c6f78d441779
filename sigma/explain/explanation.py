"""An explanation: a statement, and the reasons for it."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from msgspec import Struct, field


class Explanation(Struct, frozen=True):
    """`kind` says what sort of statement `text` is, and `details` has its names and numbers, for programs."""

    kind: str
    text: str
    reasons: Sequence[Explanation] = ()
    details: Mapping[str, Any] = field(default_factory=dict)

    def walk(self) -> Iterator[Explanation]:
        """This statement and all below it, in the order in which they are printed."""
        yield self
        for reason in self.reasons:
            yield from reason.walk()

    def to_json(self) -> dict[str, Any]:
        """Plain data for `json.dumps`. A number that JSON lacks, such as infinite odds, becomes text."""
        details = {k: str(v) if isinstance(v, float) and not math.isfinite(v) else v for k, v in self.details.items()}
        return {"kind": self.kind, "text": self.text, **details, "reasons": [each.to_json() for each in self.reasons]}

    def _lines(self, first: str, rest: str) -> Iterator[str]:
        yield first + self.text
        for count, reason in enumerate(self.reasons, 1):
            branch, trunk = ("└─ ", "   ") if count == len(self.reasons) else ("├─ ", "│  ")
            yield from reason._lines(rest + branch, rest + trunk)

    def __repr__(self) -> str:
        return "\n".join(self._lines("", ""))

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>"


def more(count: int, what: str) -> list[Explanation]:
    """The line that stands for what was left out, if anything was."""
    return [Explanation("more", f"and {count:,} more {what}", details={"count": count})] if count > 0 else []
