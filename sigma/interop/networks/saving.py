"""Writing a model that is a plain network in the formats of other programs."""

from __future__ import annotations

import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from graphlib import TopologicalSorter
from html import escape
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from msgspec.structs import replace

from sigma.errors import DataError
from sigma.graph.plain import obstacle, plain_table, plain_variables
from sigma.interop.networks.network import SPELLING, Array, Factor, Network, Order, plainly
from sigma.language import Model
from sigma.piecewise import Axis
from sigma.text import some


class Writer(NamedTuple):
    """A name or a state that does not match its pattern is respelt."""

    title: str
    lines: Callable[[Network, Order], Iterable[str]]
    name: str
    state: str


def network_text(model: Model, path: str, writer: Writer, order: Order) -> str:
    cause = obstacle(model)
    if not cause and (network := _network_of(model, path)).states:
        cause = _make_bayesian(network, model)
        if not cause or writer is UAI:
            return "\n".join([*writer.lines(_respelt(network, writer), order), ""])
        cause += ", which only a UAI file can hold"
    raise DataError(
        f"cannot write {path}: {writer.title} holds only a discrete network, and {cause or 'this has none'}"
    )


def _network_of(model: Model, path: str) -> Network:
    """A factor's line is the number of its conditional."""
    network = Network(path)
    for predicate in plain_variables(model):
        network.states[predicate.name] = tuple(map(str, Axis("", predicate.arguments[0].domain, True).labels))
    for number, conditional in enumerate(model.conditionals.values()):
        scope, values, child = plain_table(conditional, model)
        axes = sorted(range(len(scope)), key=lambda axis: axis == child)
        network.factors.append(Factor(tuple(scope[axis] for axis in axes), values.transpose(axes), child >= 0, number))
    return network


def _make_bayesian(network: Network, model: Model) -> str | None:
    """Give each variable one table, with parents first, or else say why not and make it a Markov network."""
    names, tables, cause = list(model.conditionals), dict[str, Factor](), None
    for factor in network.factors:
        if not factor.conditional:
            cause = f"{names[factor.line]} is not a distribution over one child"
        elif tables.setdefault(factor.scope[-1], factor) is not factor:
            cause = f"{names[factor.line]} is a second table for {factor.scope[-1]}"
    for name, states in network.states.items():
        tables.setdefault(name, Factor((name,), np.full(len(states), 1 / len(states)), True, 0))
    try:
        order = list(TopologicalSorter({child: table.scope[:-1] for child, table in tables.items()}).static_order())
    except ValueError as error:
        cause = f"the tables of {some(error.args[1][1:])} form a cycle"
    if cause:
        network.factors = [replace(factor, conditional=False) for factor in network.factors]
    else:
        network.factors = [tables[name] for name in order]
    return cause


def _respelt(network: Network, writer: Writer) -> Network:
    names, respelt = _allowed(list(network.states), writer.name), Network(network.file)
    for name, states in network.states.items():
        respelt.states[names[name]] = tuple(_allowed(states, writer.state).values())
        if (names[name], respelt.states[names[name]]) != (name, states):
            respelt.spellings[names[name]] = " ".join(quote(word, safe="") for word in (name, *states))
    respelt.factors = [replace(factor, scope=tuple(map(names.__getitem__, factor.scope))) for factor in network.factors]
    if respelt.spellings:
        cause = f"{writer.title} does not allow the names or states of {some(respelt.spellings)}"
        warnings.warn(f"{network.file}: {cause}, so other programs will show them respelt", stacklevel=5)
    return respelt


def _allowed(words: Sequence[str], pattern: str) -> dict[str, str]:
    taken, spelt = set(words), {}
    for word in words:
        base = plainly(word)
        base = base if re.fullmatch(pattern, base) else f"x_{base.lstrip('_')}"
        tries = itertools.chain([base], (f"{base}_{number}" for number in itertools.count(2)))
        spelt[word] = word if re.fullmatch(pattern, word) else next(other for other in tries if other not in taken)
        taken.add(spelt[word])
    return spelt


def _numbers(values: Array, separator: str = " ") -> str:
    return separator.join(map(repr, values.ravel().tolist()))


def _bif(network: Network, _: Order) -> Iterator[str]:
    yield "network unknown {\n}"
    for name, states in network.states.items():
        spelling = f'  property {SPELLING} = "{network.spellings[name]}";\n' if name in network.spellings else ""
        yield f"variable {name} {{\n  type discrete [ {len(states)} ] {{ {', '.join(states)} }};\n{spelling}}}"
    for factor in network.factors:
        *parents, child = factor.scope
        yield f"probability ( {child} {'| ' * bool(parents)}{', '.join(parents)}{' ' * bool(parents)}) {{"
        cases = itertools.product(*(network.states[parent] for parent in parents))
        for case, row in zip(cases, factor.values.reshape(-1, factor.values.shape[-1]), strict=True):
            yield f"  {'(' + ', '.join(case) + ')' if parents else 'table'} {_numbers(row, ', ')};"
        yield "}"


def _elements(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"    <{tag}>{escape(text, quote=False)}</{tag}>\n" for text in texts)


def _xmlbif(network: Network, _: Order) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n  <NAME>unknown</NAME>'
    for name, states in network.states.items():
        spelling = _elements(
            "PROPERTY", [f"{SPELLING} = {network.spellings[name]}"] if name in network.spellings else []
        )
        body = _elements("NAME", [name]) + _elements("OUTCOME", states) + spelling
        yield f'  <VARIABLE TYPE="nature">\n{body}  </VARIABLE>'
    for factor in network.factors:
        scope = _elements("FOR", factor.scope[-1:]) + _elements("GIVEN", factor.scope[:-1])
        yield f"  <DEFINITION>\n{scope}{_elements('TABLE', [_numbers(factor.values)])}  </DEFINITION>"
    yield "</NETWORK>\n</BIF>"


def _nested(values: Array) -> str:
    return f"({_numbers(values)})" if values.ndim == 1 else "(" + "\n    ".join(map(_nested, values)) + ")"


def _positions(network: Network) -> Mapping[str, tuple[int, int]]:
    """Editors draw a network as its file has it, so each variable goes a line below its lowest parent."""
    depths: dict[str, int] = {}
    widths: dict[int, Iterator[int]] = {}
    for factor in network.factors:
        depths[factor.scope[-1]] = 1 + max(map(depths.__getitem__, factor.scope[:-1]), default=-1)
    return {name: (next(widths.setdefault(d, itertools.count(20, 120))), 20 + 80 * d) for name, d in depths.items()}


def _hugin(network: Network, _: Order) -> Iterator[str]:
    positions = _positions(network)
    yield "net\n{\n  node_size = (100 40);\n}"
    bottom = max(y for _, y in positions.values())
    for name, states in network.states.items():
        (x, y), listed = positions[name], " ".join(f'"{state}"' for state in states)
        spelling = f'  {SPELLING} = "{network.spellings[name]}";\n' if name in network.spellings else ""
        yield f"node {name}\n{{\n  states = ({listed});\n  position = ({x} {bottom - y});\n{spelling}}}"
    for factor in network.factors:
        *parents, child = factor.scope
        links = f"{child} | {' '.join(parents)}" if parents else child
        yield f"potential ({links})\n{{\n  data = {_nested(factor.values)};\n}}"


def _listed_parents(factor: Factor, order: Order) -> Sequence[str]:
    """aGrUM takes the first parent to vary fastest."""
    return factor.scope[-2::-1] if order is Order.agrum else factor.scope[:-1]


def _xdsl(network: Network, order: Order) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="unknown">\n<nodes>'
    for factor in network.factors:
        name, parents = factor.scope[-1], _listed_parents(factor, order)
        yield f'  <cpt id="{name}">'
        yield from (f'    <state id="{state}" />' for state in network.states[name])
        if name in network.spellings:
            yield f'    <property id="{SPELLING}">{network.spellings[name]}</property>'
        listed = _elements("parents", [" ".join(parents)] * bool(parents))
        yield f"{listed}{_elements('probabilities', [_numbers(factor.values)])}  </cpt>"
    app = "Sigma, in the order of aGrUM" if order is Order.agrum else "Sigma"
    yield f'</nodes>\n<extensions>\n<genie version="1.0" app="{app}" name="unknown">'
    for name, (x, y) in _positions(network).items():
        looks = '<interior color="e5f6f7" /><outline color="000080" /><font color="000000" name="Arial" size="8" />'
        yield f'  <node id="{name}"><name>{name}</name>{looks}<position>{x} {y} {x + 100} {y + 40}</position></node>'
    yield "</genie>\n</extensions>\n</smile>"


def _uai(network: Network, order: Order) -> Iterator[str]:
    """A Markov network lists its scopes from the highest number down, on which aGrUM and the standard agree."""
    numbers, bayesian = dict(zip(network.states, itertools.count())), all(f.conditional for f in network.factors)
    yield f"{'BAYES' if bayesian else 'MARKOV'}\n{len(numbers)}"
    yield f"{' '.join(str(len(states)) for states in network.states.values())}\n{len(network.factors)}"
    tables = []
    for factor in sorted(network.factors, key=lambda factor: numbers[factor.scope[-1]]):
        scope = sorted(factor.scope, key=numbers.__getitem__, reverse=True)
        tables.append(factor.values if bayesian else factor.values.transpose([*map(factor.scope.index, scope)]))
        scope = [*_listed_parents(factor, order), factor.scope[-1]] if bayesian else scope
        remark = f"  # {factor.scope[-1]}" * (bayesian and order is Order.agrum)  # as aGrUM signs its own files
        yield f"{len(scope)} {' '.join(str(numbers[name]) for name in scope)}{remark}"
    yield from (f"\n{values.size}\n{_numbers(values)}" for values in tables)


_WORD = r"[A-Za-z][A-Za-z0-9_]*"
_IN_BIF = r"(?!(?:network|variable|probability|property|type|discrete|default|table)$)[A-Za-z_][A-Za-z0-9_.-]*"
_IN_HUGIN = r"(?!(?:net|class|node|discrete|continuous|decision|utility|function|potential|instance|data|states)$)"
_IN_XML = r"[^\s\x00-\x1f](?:[^\x00-\x1f]*[^\s\x00-\x1f])?"

BIF = Writer("BIF", _bif, _IN_BIF, rf"{_IN_BIF}|[0-9]+(?:[A-DF-Za-df-z_][A-Za-z0-9_]*)?")
XMLBIF = Writer("XMLBIF", _xmlbif, _IN_XML, _IN_XML)
HUGIN = Writer("Hugin's NET", _hugin, _IN_HUGIN + _WORD, r'[^"\\\x00-\x1f]+')
XDSL = Writer("XDSL", _xdsl, _WORD, _WORD)
UAI = Writer("UAI", _uai, "(?s).*", "(?s).*")
