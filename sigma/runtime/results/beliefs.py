"""What a query and a run give back."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from sigma.errors import UnknownNameError, did_you_mean
from sigma.language.checking.declarations import BUILT_IN_PREDICATES
from sigma.piecewise import Axis, Kind, Piecewise
from sigma.piecewise.grid import Floats
from sigma.piecewise.value import Cells, vector
from sigma.runtime import results
from sigma.runtime.results.contents import Naming
from sigma.runtime.results.decoders import Decoders
from sigma.vm import requests

if TYPE_CHECKING:
    from sigma.runtime.questions.results import Assignments


def unknown_predicate(name: object, known: Mapping[str, Any]) -> UnknownNameError:
    return UnknownNameError(f"there is no predicate {name}{did_you_mean(name, known)}")


class Beliefs(Mapping[str, Piecewise]):
    """Every predicate as one solve left it. It does not change when the agent goes on.

    A large predicate is copied only when it is read, or just before the agent changes. `again` gives its export.
    """

    __slots__ = ("__weakref__", "_cells", "_decoders", "_late", "_naming", "_vectors", "again")

    _cells: Cells
    _decoders: Decoders
    _naming: Naming
    _vectors: Mapping[str, tuple[Sequence[Axis], Kind, slice]]
    _late: dict[str, Floats]
    again: Callable[[str], Floats] | None

    def lend(self, again: Callable[[str], Floats]) -> None:
        """Fetch each predicate from the engine only when it is read."""
        self.again, self._late = again, {}

    def complete(self) -> None:
        """Fetch all that is still unread, before the engine moves on."""
        for name in self._decoders.stores if self.again else ():
            self._export(name)
        self.again = None

    def _export(self, name: str) -> Floats:
        cells = self._decoders.find(name, np.asarray(self._cells))
        if not self._decoders[name].is_left_out(cells):
            return cells
        if name not in self._late and self.again:
            self._late[name] = self.again(name)
        return self._late[name]

    def __getitem__(self, name: str) -> Piecewise:
        if (known := self._vectors.get(name)) is not None:
            axes, kind, run = known
            return vector(name, axes, kind, self._cells, run)
        decoders = self._decoders
        if name not in decoders.stores:
            raise unknown_predicate(name, decoders.stores)
        return decoders[name].value(self._export(name), self._naming)

    def __iter__(self) -> Iterator[str]:
        return iter(self._decoders.declared)

    def __len__(self) -> int:
        return len(self._decoders.declared)

    def __contains__(self, name: object) -> bool:
        return name in self._decoders.stores

    @property
    def log_evidence(self) -> float:
        """ln P(percepts)."""
        return float(self._cells[requests.LOG_EVIDENCE])

    @property
    def status(self) -> str:
        """ "exact", or "approximate" if a loop had to be cut or a real variable was no polynomial."""
        return "approximate" if self._cells[requests.APPROXIMATE] else "exact"

    @property
    def iterations(self) -> int:
        """The iterations of loopy propagation, if any."""
        return int(self._cells[requests.ITERATIONS])

    def __reduce__(self) -> Any:
        return _Kept, (np.array(self._cells[: requests.SUMMARY]), dict(self))

    def __repr__(self) -> str:
        shown = [repr(self[name]) for name in self if name not in BUILT_IN_PREDICATES]
        return "\n\n".join([f"Beliefs ({self.status}, log evidence {self.log_evidence:.6g})", *shown])

    def _repr_html_(self) -> str:
        return results.displays.beliefs_html(f"Beliefs ({self.status}, log evidence {self.log_evidence:.6g})", self)


def beliefs_in(cells: Cells, decoders: Decoders, naming: Naming) -> Beliefs:
    """Python calls a function in half the time that it takes to call an `__init__`."""
    beliefs = Beliefs()
    beliefs._cells, beliefs._naming, beliefs.again = cells, naming, None
    beliefs._decoders, beliefs._vectors = decoders, decoders.vectors
    return beliefs


class _Kept(Beliefs):
    """Beliefs that have left their program behind, as after pickling."""

    __slots__ = ("_values",)

    def __init__(self, summary: Floats, values: dict[str, Piecewise]) -> None:
        self._cells, self._values, self.again = summary, values, None

    def __getitem__(self, name: str) -> Piecewise:
        if name not in self._values:
            raise unknown_predicate(name, self._values)
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, name: object) -> bool:
        return name in self._values


@dataclass(frozen=True, repr=False)
class History:
    """What a run recorded: for each predicate, its prediction in each cycle, along a leading axis.

    `mpe` has each cycle's likeliest assignment, if the run was asked for that.
    """

    first_cycle: int
    log_evidence: Floats
    status: str
    halted: bool
    recorded: Mapping[str, Piecewise] = field(default_factory=dict)
    mpe: Assignments | None = None

    @property
    def cycles(self) -> int:
        """The number of cycles that were run."""
        return len(self.log_evidence)

    def __len__(self) -> int:
        return self.cycles

    def __contains__(self, name: object) -> bool:
        return name in self.recorded

    def __getitem__(self, name: str) -> Piecewise:
        if name not in self.recorded:
            raise UnknownNameError(f"{name} was not recorded{did_you_mean(name, self.recorded)}; list it in record=")
        return self.recorded[name]

    def plot(self, *names: str, figure: Any = None) -> Any:
        """Draw the named records, or all, on a Matplotlib figure, and return it."""
        return results.displays.plot_history([self[name] for name in names or self.recorded], figure)

    def to_pandas(self) -> Any:
        """A DataFrame with a row for each cycle, and columns such as `Concept.dog` and `log_evidence`."""
        cycles = range(self.first_cycle, self.first_cycle + self.cycles)
        frame = results.displays.history_frame(cycles, self.recorded.values(), self.log_evidence)
        return frame if self.mpe is None else frame.assign(**self.mpe, log_probability=self.mpe.log_probability)

    def _repr_html_(self) -> str:
        return results.displays.history_html(repr(self).strip("<>"), list(self.recorded.values()))

    def __repr__(self) -> str:
        recorded = f", recording {', '.join(self.recorded)}" if self.recorded else ""
        return f"<History: {self.cycles:,} cycles{recorded}{', halted' if self.halted else ''}>"
