"""Translates between an environment's numbers and a model's predicates."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sigma.errors import DataError
from sigma.extras import require
from sigma.interop.spaces import Numbers, Slot, flattener, long_axes, positions_for, slots_of, unflatten
from sigma.language.model import Argument, Model, Predicate
from sigma.piecewise import label_of
from sigma.piecewise.domains import STATE, Domain, Integers, Reals, Symbols
from sigma.text import counted, quoted

_FLAG = Slot(0, 1, int, True)


def _arguments(predicate: Predicate) -> list[Argument]:
    return [argument for argument in predicate.arguments if argument.domain.name != STATE.name]


def _label(domain: Domain, slot: Slot, number: Any) -> Any:
    """Listed symbols go by position from the start of the space, and anything else stands for itself."""
    if isinstance(number, str):
        return number
    if isinstance(domain, Reals):
        return number if domain.low <= number < domain.high or not slot.boxed else _at_bound(domain, slot, number)
    if isinstance(domain, Integers) or domain.growing:
        return number
    if number - slot.start not in range(domain.size):
        raise DataError(
            f"the environment gave {number:g}, but the type {domain.name} has only {counted(domain.size, 'symbol')}, "
            f"for {slot.start} to {slot.start + domain.size - 1}"
        )
    return domain.symbols[int(number - slot.start)]


def _at_bound(domain: Reals, slot: Slot, number: float) -> float:
    """A Box rounds its bounds and includes the upper one. A type with the same bounds must still take all of it."""
    if slot.rounded(number) == slot.rounded(domain.low):
        return domain.low
    if slot.rounded(number) == slot.rounded(domain.high) == slot.high:
        return math.nextafter(domain.high, -math.inf)
    return number


def _key_reader(arguments: Sequence[Argument], slots: Sequence[Slot]) -> Callable[[Numbers], Any]:
    """How an observation becomes a label for each argument, or the one label."""
    positions = positions_for([argument.name for argument in arguments], slots)
    parts = [(argument.domain, slots[at], at) for argument, at in zip(arguments, positions, strict=True)]
    if len(parts) == 1:
        return lambda numbers: _label(arguments[0].domain, slots[0], numbers[0])
    return lambda numbers: tuple(_label(domain, slot, numbers[at]) for domain, slot, at in parts)


def _sizes(arguments: Sequence[Argument]) -> list[int]:
    return [0 if isinstance(argument.domain, Reals) else argument.domain.size for argument in arguments]


def _index_positions(arguments: Sequence[Argument], slots: Sequence[Slot]) -> list[int]:
    """The slot of each cell of an index. Its symbols may be the keys of a Dict."""
    index = arguments[0].domain if len(arguments) == 1 else None
    return positions_for(index.symbols, slots) if isinstance(index, Symbols) else list(range(len(slots)))


def _array_reader(arguments: Sequence[Argument], space: Any, slots: Sequence[Slot]) -> Callable[[Numbers], Any]:
    sizes, positions = _sizes(arguments), np.array(_index_positions(arguments, slots), int)
    ours, theirs = long_axes(sizes), long_axes(space.shape or ())
    if len(ours) == len(theirs) and ours != theirs:
        raise DataError(f"an observation has the shape {space.shape}, but the types of Observation have {tuple(sizes)}")
    return lambda numbers: np.array(numbers, float)[positions].reshape(sizes)


def _one_hot_reader(slot: Slot, size: int) -> Callable[[Numbers], Any]:
    choices = slot.start + np.arange(size)

    def read(numbers: Numbers) -> Any:
        if not (chosen := choices == numbers[0]).any():
            raise DataError(f"the environment gave {numbers[0]}, but its space runs from {choices[0]} to {choices[-1]}")
        return 1.0 * chosen

    return read


def _replacing_reader(key: Callable[[Numbers], Any]) -> Callable[[Numbers], Any]:
    """A closed fact would keep every observation, so each one retracts the last."""
    last: list[Any] = []

    def read(numbers: Numbers) -> Any:
        last[:] = [*last[-1:], key(numbers)]
        return {last[0]: 0, last[-1]: 1}

    return read


def _observation_reader(predicate: Predicate, space: Any, slots: Sequence[Slot]) -> Callable[[Numbers], Any]:
    """How an observation's numbers become a percept."""
    arguments, count = _arguments(predicate), len(slots)
    sizes = _sizes(arguments)
    if predicate.kind == "signal":
        if math.prod(sizes) == count and all(slot.scalar is not str for slot in slots):
            return _array_reader(arguments, space, slots)
        if count == 1 and slots[0].whole and sizes == [slots[0].high - slots[0].low + 1]:
            return _one_hot_reader(slots[0], sizes[0])
    elif len(arguments) == count and predicate.closed and predicate.kind == "fact":
        return _replacing_reader(_key_reader(arguments, slots))
    elif len(arguments) == count == 1:
        return _key_reader(arguments, slots)
    elif len(arguments) == 2 and not arguments[0].unique and arguments[1].unique and sizes[0] == count:
        positions = _index_positions(arguments[:1], slots)
        return lambda numbers: [_label(arguments[1].domain, slots[at], numbers[at]) for at in positions]
    elif len(arguments) == count:
        key = _key_reader(arguments, slots)
        return lambda numbers: {key(numbers): 1}
    elif predicate.kind == "fact" and math.prod(sizes) == count and all(s[:2] == (0, 1) for s in slots):
        return _array_reader(arguments, space, slots)
    raise DataError(
        f"an observation has {count:,} number(s), which do not fit Observation; give it an argument for each, "
        f"or an index type of {count:,} values and either a value marked % or the option signal"
    )


def _shared_out(reward: float, domain: Domain) -> Any:
    """A reward as a value of a type. A fraction is split between two integers, which keeps its mean."""
    if isinstance(domain, Symbols):
        raise DataError(f"Reward needs a type of numbers, but {domain.name} lists symbols")
    if isinstance(domain, Reals) and not domain.low <= reward < domain.high:
        reward = _at_bound(domain, Slot(domain.low, float(np.float32(domain.high)), np.float32, False), reward)
    if not domain.low <= reward <= domain.high:
        raise DataError(
            f"the reward {reward:g} is outside the type {domain.name}, "
            f"which runs from {domain.low:g} to {domain.high:g}; widen the type"
        )
    if isinstance(domain, Reals):
        return reward
    below = math.floor(reward)
    return below if below == reward else {below: below + 1 - reward, below + 1: reward - below}


class Senses:
    """Makes the percepts of whichever of Observation, Reward and Done a model declares."""

    def __init__(self, model: Model, space: Any) -> None:
        scalars = {name: _arguments(model.predicates[name]) for name in ("Reward", "Done") if name in model.predicates}
        values = {name: row.pop() if row and row[-1].unique else None for name, row in scalars.items()}
        observation = model.predicates.get("Observation")
        needed = observation is not None or any(scalars.values())
        slots = slots_of(space) if needed else []
        self.numbers_in: Callable[[Any], Numbers] = flattener(space) if needed else lambda _: ()
        self._observed = observation and _observation_reader(observation, space, slots)
        for name, row in scalars.items():
            if len(row) not in (0, len(slots)) or any(argument.unique for argument in row):
                raise DataError(
                    f"{name} does not fit this environment; its arguments may be the {len(slots):,} number(s) "
                    "of the observation, or none of them, and then one value marked %"
                )
        self._scalars = [(name, row and _key_reader(row, slots), values[name]) for name, row in scalars.items()]

    def percepts(self, numbers: Numbers, reward: float | None, done: bool) -> dict[str, Any]:
        """`reward` is None where no action has just been taken."""
        percepts = {"Observation": self._observed(numbers)} if self._observed else {}
        for name, row, value in self._scalars:
            percept: Any = reward if name == "Reward" else int(done)
            if percept is None:
                continue
            if value:
                domain = value.domain
                percept = _shared_out(percept, domain) if name == "Reward" else _label(domain, _FLAG, percept)
            if not row:
                percepts[name] = percept
            elif type(key := row(numbers)) is int:
                percepts[f"{name}.{key}"] = percept  # unlike a mapping, this form is remembered by the agent
            else:
                percepts[name] = {key: percept}
        return percepts


def action_maker(model: Model, space: Any) -> Callable[[Any], Any]:
    """How a selected operator becomes an action of a Gymnasium space."""
    if "Selected" not in model.predicates:
        raise DataError(f"the model has no operators; declare TYPE operator, to choose among the actions {space}")
    declared, slots = _arguments(model.predicates["Selected"]), slots_of(space)
    arguments, index = [a for a in declared if a.unique], [a for a in declared if not a.unique]
    if (rows := math.prod(_sizes(index))) == len(slots) > 1 and len(arguments) == 1:
        arguments, positions = arguments * rows, _index_positions(index, slots)
    elif rows == 1 and len(arguments) == len(slots):
        positions = positions_for([argument.name for argument in arguments], slots)
    else:
        raise DataError(
            f"Selected does not fit the actions {space}; give it an argument marked ! for each of the "
            f"{len(slots):,} number(s), or an index type of {len(slots):,} values and one value marked !"
        )
    discrete = isinstance(space, require("gymnasium.spaces", "gym").Discrete)
    makers = [_number_maker(a, slots[at], discrete) for a, at in zip(arguments, positions, strict=True)]
    if discrete:
        return makers[0]
    order = np.argsort(positions).tolist()

    def action(operator: Any) -> Any:
        labels = operator.ravel().tolist() if rows > 1 else operator if len(slots) > 1 else (operator,)
        if None in labels:
            raise DataError("the agent selected a value in only some rows of Selected, but an action needs them all")
        return unflatten(space, (makers[at](labels[at]) for at in order))

    return action


def _number_maker(argument: Argument, slot: Slot, by_position: bool) -> Callable[[Any], Any]:
    """How one argument's label becomes a number within its slot. Symbols always go by position."""
    domain = argument.domain
    if slot.scalar is str:
        return str
    if isinstance(domain, Reals) if slot.whole else isinstance(domain, Symbols):
        wanted = "symbols or integers" if slot.whole else "numbers"
        raise DataError(f"Selected does not fit the actions; its {argument.name} needs a type of {wanted}")
    listed = None
    if not isinstance(domain, Reals) and (by_position or isinstance(domain, Symbols)):
        size, actions = len(domain.symbols) if isinstance(domain, Symbols) else domain.size, slot.high - slot.low + 1
        if size != actions:
            raise DataError(f"the environment has {actions:.0f} actions, but the type {domain.name} has {size}")
        listed = {label_of(domain, index): slot.start + index for index in range(size)}

    def number(label: Any) -> Any:
        found = label if listed is None else listed.get(label)
        if found is None or (listed is None and not slot.low <= slot.rounded(found) <= slot.high):
            raise DataError(
                f"the agent selected {argument.name}:{quoted(label)}, but the environment takes only "
                f"{slot.low:g} to {slot.high:g} there; narrow the type {domain.name}"
            )
        return found

    return number
