"""What the runtime asks of a function, whether it is a table, a piecewise function or a normal."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Protocol

from sigma.compiler.gaussian.stores import NormalStore
from sigma.compiler.storage.functions import FunctionStore
from sigma.language.model import Table
from sigma.piecewise import Piecewise
from sigma.piecewise.grid import Floats
from sigma.runtime import gaussian, results
from sigma.runtime.machine import Machine
from sigma.runtime.results.contents import Naming


class Family(Protocol):
    """A module that reads and restores the functions of one kind of store."""

    def value_of(self, machine: Machine, function: Any, name: str, variables: Any, naming: Naming) -> Piecewise: ...

    def has_learned(self, machine: Machine, function: Any) -> bool: ...

    def learned_table(self, machine: Machine, function: Any, naming: Naming) -> Table | None:
        """None if the function is best left as it was written."""

    def saved_state(self, machine: Machine, function: Any) -> dict[str, Floats]: ...

    def restore_function(self, machine: Machine, function: Any, state: Mapping[str, Floats]) -> None: ...


def family_of(function: FunctionStore | NormalStore) -> Family:
    return gaussian.functions if isinstance(function, NormalStore) else results.learned
