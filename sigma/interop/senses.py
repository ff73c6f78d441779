"""Translates between an environment's numbers and a model's predicates."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from sigma.errors import DataError
from sigma.language.model import Argument, Model, Predicate
from sigma.piecewise.domains import STATE, Domain, Integers, Reals, Symbols

Numbers = Sequence[Any]


def numbers_in(observation: Any) -> Numbers:
    """An observation as a flat list, in the order of its tuples, mappings and arrays."""
    if type(observation) is int:
        return (observation,)
    if isinstance(observation, Mapping):
        observation = tuple(observation.values())
    if isinstance(observation, tuple):
        return [number for part in observation for number in numbers_in(part)]
    return np.ravel(observation).tolist()


def _arguments(predicate: Predicate) -> list[Argument]:
    return [argument for argument in predicate.arguments if argument.domain.name != STATE.name]


def _label(domain: Domain, number: Any) -> Any:
    """Listed symbols go by position, and anything else stands for itself."""
    if not isinstance(domain, Symbols) or domain.growing or isinstance(number, str):
        return number
    if number not in range(domain.size):
        raise DataError(f"the environment gave {number}, but the type {domain.name} has only {domain.size} symbols")
    return domain.symbols[int(number)]


def _key(arguments: Sequence[Argument], numbers: Numbers) -> Any:
    labels = tuple(_label(argument.domain, number) for argument, number in zip(arguments, numbers, strict=True))
    return labels[0] if len(labels) == 1 else labels


def _sizes(arguments: Sequence[Argument]) -> list[int]:
    return [0 if isinstance(argument.domain, Reals) else argument.domain.size for argument in arguments]


def _observation_reader(predicate: Predicate, count: int, choices: range | None) -> Callable[[Numbers], Any]:
    """How `count` numbers become a percept. `choices` are the values of a discrete observation."""
    arguments = _arguments(predicate)
    sizes = _sizes(arguments)
    if predicate.kind == "signal":
        if math.prod(sizes) == count:
            return lambda numbers: np.array(numbers, float).reshape(sizes)
        if choices and sizes == [len(choices)]:
            return lambda numbers: 1.0 * (np.array(choices) == numbers[0])
    elif len(arguments) == count == 1:
        return lambda numbers: _label(arguments[0].domain, numbers[0])
    elif len(arguments) == 2 and not arguments[0].unique and arguments[1].unique and sizes[0] == count:
        return lambda numbers: [_label(arguments[1].domain, number) for number in numbers]
    elif len(arguments) == count:
        return lambda numbers: {_key(arguments, numbers): 1}
    raise DataError(
        f"an observation has {count:,} number(s), which do not fit Observation; give it an argument for each, "
        f"or an index type of {count:,} values and either a value marked % or the option signal"
    )


def _shared_out(reward: float, domain: Domain) -> Any:
    """A reward as a value of a type. A fraction is split between two integers, which keeps its mean."""
    if isinstance(domain, Symbols):
        raise DataError(f"Reward needs a type of numbers, but {domain.name} lists symbols")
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

    def __init__(self, model: Model, count: int, choices: range | None) -> None:
        observation = model.predicates.get("Observation")
        self._observed = observation and _observation_reader(observation, count, choices)
        self._scalars: dict[str, tuple[list[Argument], Argument | None]] = {}
        for name in ("Reward", "Done"):
            if name not in model.predicates:
                continue
            arguments = _arguments(model.predicates[name])
            value = arguments.pop() if arguments and arguments[-1].unique else None
            if len(arguments) not in (0, count) or any(argument.unique for argument in arguments):
                raise DataError(
                    f"{name} does not fit this environment; its arguments may be the {count:,} number(s) "
                    "of the observation, or none of them, and then one value marked %"
                )
            self._scalars[name] = arguments, value

    def percepts(self, numbers: Numbers, reward: float | None, done: bool) -> dict[str, Any]:
        """`reward` is None where no action has just been taken."""
        percepts = {"Observation": self._observed(numbers)} if self._observed else {}
        for name, (row, value) in self._scalars.items():
            percept: Any = reward if name == "Reward" else int(done)
            if percept is None:
                continue
            if value:
                percept = _shared_out(percept, value.domain) if name == "Reward" else _label(value.domain, percept)
            if not row:
                percepts[name] = percept
            elif len(row) == 1 and isinstance(row[0].domain, Integers):
                percepts[f"{name}.{numbers[0]}"] = percept  # unlike a mapping, this form is remembered by the agent
            else:
                percepts[name] = {_key(row, numbers): percept}
        return percepts


def action_maker(model: Model, space: Any) -> Callable[[Any], Any]:
    """How a selected operator becomes an action of a Gymnasium space."""
    from gymnasium import spaces

    if "Selected" not in model.predicates:
        raise DataError(f"the model has no operators; declare TYPE operator, to choose among the actions {space}")
    domains = [argument.domain for argument in _arguments(model.predicates["Selected"]) if argument.unique]
    if isinstance(space, spaces.Discrete) and len(domains) == 1 and not isinstance(domain := domains[0], Reals):
        labels = range(domain.low, domain.high + 1) if isinstance(domain, Integers) else domain.symbols
        if len(labels) != space.n:
            raise DataError(f"the environment has {space.n} actions, but the type {domain.name} has {len(labels)}")
        return {label: action for action, label in enumerate(labels, int(space.start))}.__getitem__
    numeric = not any(isinstance(domain, Symbols) for domain in domains)
    if isinstance(space, spaces.Box | spaces.MultiDiscrete) and numeric and len(domains) == math.prod(space.shape):
        return lambda operator: np.array(operator, space.dtype).reshape(space.shape)
    raise DataError(
        f"Selected does not fit the actions {space}; Discrete takes one operator for each action, "
        "and Box or MultiDiscrete one numeric argument for each number"
    )
