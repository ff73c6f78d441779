"""The decisions of an influence diagram as rules, which fold back its decision tree in each cycle (Raiffa, 1968).

A decision is a distribution with no table, and is taken once a percept leaves it one value. A *case* is a value for
each decision up to some one, and for all that is seen before them, since nothing is forgotten. For each decision, one
signal has the probability of each case, and another that times its expected utility if later decisions are the best.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from graphlib import TopologicalSorter

import numpy as np

from sigma.interop.networks.network import MOST_AXES, MOST_ENTRIES, Factor, Network
from sigma.interop.networks.writing import BUILT_IN, predicate_names, variable_names
from sigma.language import identifier, quote, write_list, write_number, write_symbol


def decisions_text(network: Network) -> str:
    writer = _Writer(network)
    return "".join(f"\n{part}\n" for part in writer.parts())


def decision_order(network: Network) -> list[str]:
    """Where the arcs leave it open, the file's order decides, with a warning."""
    parents = {factor.scope[-1]: factor.scope[:-1] for factor in network.factors} | network.decisions
    before: dict[str, set[str]] = {}
    for name in TopologicalSorter(parents).static_order():
        before[name] = set().union(
            *(before[parent] for parent in parents[name]), network.decisions.keys() & parents[name]
        )
    order: list[str] = []
    while waiting := [name for name in network.decisions if name not in order and before[name] <= set(order)]:
        if order and order[-1] not in before[waiting[0]]:
            message = f"no arc says whether {order[-1]!r} or {waiting[0]!r} is decided first, so {order[-1]!r} is"
            network.warn(network.lines[waiting[0]], message, "add an arc between them")
        order.append(waiting[0])
    return order


class _Writer:
    """`cases` has the variables of the empty case, and then those of each decision's."""

    def __init__(self, network: Network) -> None:
        self.network, self.names, self.order = network, predicate_names(network), decision_order(network)
        self.taken = {*BUILT_IN, *self.names.values()}
        self.variables = dict(
            zip(
                network.states,
                variable_names(network, list(network.states), self.names, [*"cgkpqu", *self.names.values()]),
                strict=True,
            )
        )
        self.cases: list[list[str]] = [[]]
        for decision in self.order:
            self.cases.append(list(dict.fromkeys([*self.cases[-1], *network.decisions[decision], decision])))
        stages = ["", *map(self.names.__getitem__, self.order)]
        self.chances, self.gains = ([self.fresh(f"{stage}{word}") for stage in stages] for word in ("Chance", "Gain"))
        self.utility, self.expected, self.undecided, self.weight, self.total = map(
            self.fresh, ("Utility", "ExpectedUtility", "Undecided", "ChoiceChance", "ChoiceGain")
        )
        # Scores within 1e-9 are tied, so utilities in large units are scaled up.
        spread = sum(float(np.ptp(table.values)) for table in network.utilities.values())
        self.scale = f" * 1e{-math.floor(math.log10(spread))}" if 1e-300 < spread < 0.1 else ""
        # Whatever is named as a state would be read as one.
        symbols = {*self.names.values(), *(state for states in network.states.values() for state in states)}
        taken = {*symbols, *self.variables.values()}
        self.c, self.g, self.k, self.p, self.q, self.u = (identifier(letter, taken) for letter in "cgkpqu")

    def fresh(self, name: str) -> str:
        self.taken.add(name := identifier(name, self.taken))
        return name

    def signal(self, name: str, scope: Sequence[str]) -> str:
        cases = math.prod(len(self.network.states[variable]) for variable in scope)
        if cases > MOST_ENTRIES or len(scope) > MOST_AXES:
            size = f"{cases:,} cases of {len(scope)} variables, and the limits are {MOST_ENTRIES:,} and {MOST_AXES}"
            raise self.network.too_large(self.network.lines[scope[-1]], f"this diagram's decision tree has {size}")
        return f"PREDICATE {name}({' '.join(f'{self.names[v]}:{self.names[v]}_states' for v in scope)}) signal"

    def pattern(self, name: str, scope: Sequence[str]) -> str:
        return f"{name}({' '.join(f'{self.names[v]}:{self.variables[v]}' for v in scope)})"

    def belief(self, variable: str) -> str:
        return f"{self.names[variable]}(value:{self.variables[variable]})"

    def stage(self, number: int) -> str:
        """The two signals of a stage, as conditions and as actions have them."""
        chance, gain = (self.pattern(names[number], self.cases[number]) for names in (self.chances, self.gains))
        return f"{chance} = {self.p}\n    {gain} = {self.g}"

    def parts(self) -> list[str]:
        pairs = (pair for names in (self.chances, self.gains) for pair in zip(names, self.cases, strict=True))
        parts = ["# The probability of each case, and that times its expected utility."]
        parts[0] += "".join(f"\n{self.signal(*pair)}" for pair in pairs)
        parts.append(self.joint(self.chances[-1], self.cases[-1]))
        parts += [self.payoff(name, table) for name, table in self.network.utilities.items()]
        parts += [self.fold(number) for number in range(len(self.order), 0, -1)]
        parts.append(
            f"PREDICATE {self.utility}() signal  # what is expected, given the percepts, if all choices are the best\n"
            f"CONDITIONAL Expect-Utility\n  Conditions: {self.stage(0)}\n"
            f"  Actions: {self.utility}() = {self.g} / {self.p}"
        )
        if self.order:
            parts += [self.choices(), *map(self.offer, range(1, len(self.cases)))]
        return [*parts, f"SHOW {self.utility}" + f" {self.expected} Selected" * bool(self.order)]

    def joint(self, name: str, scope: Sequence[str]) -> str:
        condacts = f"\n  Condacts: {' '.join(map(self.belief, scope))}" * bool(scope)
        return f"CONDITIONAL {name}-Joint{condacts}\n  Actions: {self.pattern(name, scope)}"

    def payoff(self, name: str, table: Factor) -> str:
        scope, chance = list(dict.fromkeys([*self.cases[-1], *table.scope])), self.chances[-1]
        lines, title = [], self.fresh(f"{name}Chance")
        if scope != self.cases[-1]:
            chance, lines = title, [self.signal(title, scope), self.joint(title, scope), ""]
        values = write_list(table.values, indent=5) if table.scope else f"{write_number(float(table.values))}<>"
        lines += [
            f"CONDITIONAL {title.replace('Chance', '')}-Utility  # {quote(name)} in the network",
            f"  Conditions: {self.pattern(chance, scope)}",
            f"  Actions: {self.pattern(self.gains[-1], self.cases[-1])}",
            f"  Function({', '.join(map(self.variables.__getitem__, table.scope))}):\n    {values}",
        ]
        return "\n".join(lines)

    def fold(self, number: int) -> str:
        """The best of the choices that are possible, summed over what is seen just before.

        Evidence on a choice's effects makes the choices unequally likely, so the chance is that of the best one.
        """
        decision, seen = self.order[number - 1], self.cases[number][:-1]
        name, p, g, u = self.names[decision], self.p, self.g, self.u
        value, chance = (self.fresh(f"{name}Best{word}") for word in ("Value", "Chance"))
        before = (self.pattern(names[number - 1], self.cases[number - 1]) for names in (self.chances, self.gains))
        choices = f"  Conditions: {self.belief(decision)} = {self.q}\n    {self.stage(number)}"
        return "\n".join(
            [
                self.signal(value, seen),
                self.signal(chance, seen),
                f"CONDITIONAL {name}-Best\n{choices}",
                f"  Where: {self.q} > 0, {p} > 0",
                f"  Actions: {self.pattern(value, seen)} = {g} / {p}",
                "  Summary: max\n",
                f"CONDITIONAL {name}-Taken\n{choices}\n    {self.pattern(value, seen)} = {u}",
                f"  Where: {self.q} > 0, {p} > 0, {g} >= {p} * ({u} - 1e-12 * abs({u}))",
                f"  Actions: {self.pattern(chance, seen)} = {p}",
                "  Summary: max\n",
                f"CONDITIONAL {name}-Expected",
                f"  Conditions: {self.pattern(chance, seen)} = {p}\n    {self.pattern(value, seen)} = {u}",
                f"  Actions: {next(before)} = {p}\n    {next(before)} = {p} * {u}",
            ]
        )

    def choices(self) -> str:
        choices = dict.fromkeys(state for decision in self.order for state in self.network.states[decision])
        place, p, g = f"decision:{self.k} choice:{self.c}", self.p, self.g
        return "\n".join(
            [
                f"TYPE decision = {{{', '.join(map(self.names.__getitem__, self.order))}}}",
                f"TYPE choice = {{{', '.join(map(write_symbol, choices))}}}",
                f"PREDICATE {self.undecided}(decision:decision)",
                *(
                    f"PREDICATE {n}(decision:decision choice:choice) signal"
                    for n in (self.weight, self.total, self.expected)
                ),
                "PREDICATE Selected(decision:decision! choice:choice!) closed\n",
                "CONDITIONAL Choose",
                f"  Conditions: {self.weight}({place}) = {p}  {self.total}({place}) = {g}",
                f"  Where: {p} > 0",
                f"  Actions: {self.expected}({place}) = {g} / {p}  Selected({place}) = {g} / {p}{self.scale}",
            ]
        )

    def offer(self, number: int) -> str:
        """The first decision that has not been taken offers its choices."""
        decision, earlier = self.order[number - 1], ", ".join(map(self.names.__getitem__, self.order[: number - 1]))
        name, place = self.names[decision], f"decision:{self.names[decision]} choice:{self.c}"
        same = (f"1<{state} {state}>" for state in map(write_symbol, self.network.states[decision]))
        return "\n".join(
            [
                f"CONDITIONAL {name}-Open",
                f"  Conditions: {self.belief(decision)} = {self.q}",
                f"  Where: {self.q} > 0, {self.q} < 1, {self.variables[decision]} = {self.variables[decision]}",
                f"  Actions: {self.undecided}(decision:{name})\n",
                f"CONDITIONAL {name}-Offer",
                f"  Conditions: {self.undecided}(decision:{name})"
                + f" -{self.undecided}(decision:{{{earlier}}})" * bool(earlier),
                f"    {self.stage(number)}",
                f"  Actions: {self.weight}({place}) = {self.p}  {self.total}({place}) = {self.g}",
                f"  Function({self.variables[decision]}, {self.c}): {' '.join(same)}",
            ]
        )
