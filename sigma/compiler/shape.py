"""All that a program depends on besides its model. An agent that outgrows its shape gets another program."""

from __future__ import annotations

from msgspec import Struct

from sigma.graph.passes import Passes

DEFAULT_BUDGET = 2**27


class Shape(Struct, frozen=True):
    """Mappings are sorted tuples of pairs, so that a shape can be a key.

    `capacities` has the room for each growing type, and `nodes` that for each grid. `cuts` has those that evidence has
    added to each real type's histograms, and `learned_cuts` those that examples have added to a function's axis.
    `explaining` plans every message, wanted or not. `passes` switches optimisations off or forces them on, and
    `listing` keeps the IR, to be printed. `tabled` names the functions that the first release saved as tables
    over reals. Their `learned_cuts` are all that they have.
    """

    budget: int = DEFAULT_BUDGET
    capacities: tuple[tuple[str, int], ...] = ()
    nodes: int = 0
    cuts: tuple[tuple[str, tuple[float, ...]], ...] = ()
    learned_cuts: tuple[tuple[tuple[str, int], tuple[float, ...]], ...] = ()
    recorded: tuple[str, ...] = ()
    unperceived: tuple[str, ...] = ()  # recorded sequences with no percept, whose belief is their prediction
    decoding: bool = False  # whether a cycle can record its likeliest assignment
    explaining: bool = False
    passes: Passes = Passes()
    listing: bool = False
    tabled: tuple[str, ...] = ()
    fitting: bool = False  # whether cycles add up what they would teach, and leave the functions as they are

    def cuts_learned_by(self, function: str, position: int) -> tuple[float, ...]:
        return dict(self.learned_cuts).get((function, position), ())

    def runs(self, name: str, worthwhile: bool = True) -> bool:
        return self.passes.runs(name, worthwhile)
