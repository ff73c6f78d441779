"""Bayesian and Markov networks in BIF, XMLBIF and UAI files, as the text of ordinary models.

A file may be gzipped. It is refused past 64 MiB of text, 2^22 table entries or 32 variables in one table,
and a UAI file past 2^20 states in all.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

from sigma.errors import DataError
from sigma.interop.networks.bif import read_bif
from sigma.interop.networks.files import read_bytes
from sigma.interop.networks.network import Network
from sigma.interop.networks.partition import log_partition
from sigma.interop.networks.uai import Order, read_observations, read_uai
from sigma.interop.networks.writing import model_text, percept_text
from sigma.interop.networks.xmlbif import read_xmlbif
from sigma.language import Model, parse_standalone

__all__ = ["is_network", "load_network", "log_partition", "read_evidence", "read_network", "to_model_text"]

READERS: dict[str, Callable[[bytes, str], Network]] = {
    ".bif": read_bif,
    **dict.fromkeys((".xmlbif", ".xbif", ".bifxml", ".xml"), read_xmlbif),
    ".uai": read_uai,
}


def _suffix(path: str | PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_network(path: str | PathLike[str]) -> bool:
    """Whether a file's name ends as a network's does, in any letter case and with or without `.gz`."""
    return _suffix(path) in READERS


def read_network(path: str | PathLike[str], order: str | None = None) -> Network:
    """The variables and tables of a network file. `order` says who listed a UAI file's: standard, agrum or pgmpy."""
    if not is_network(path):
        raise DataError(f"{path}: the name of a network file ends in one of {', '.join(READERS)}, and maybe .gz")
    read = READERS[_suffix(path)]
    if order is not None:
        if read is not read_uai or order not in list(Order):
            raise DataError(f"{path}: only a UAI file takes an order, which is one of {', '.join(Order)}")
        read = partial(read_uai, order=Order(order))
    network = read(read_bytes(Path(path)), str(path))
    if not network.states:
        raise network.error(1, "this file declares no variables")
    return network


def to_model_text(path: str | PathLike[str], order: str | None = None) -> str:
    """A model with a predicate `X(value:...%)` for each variable X, and a conditional for each table.

    The variables of a UAI file are V0, V1, ..., and their states are the symbols "0", "1", ...
    """
    return model_text(read_network(path, order))


def load_network(
    path: str | PathLike[str], order: str | None = None, parameters: Mapping[str, float] | None = None
) -> Model:
    """That model, checked. Its warnings point into the network's file, and not into text that nobody has seen."""
    network = read_network(path, order)
    return replace(parse_standalone(model_text(network), str(path), parameters), warnings=tuple(network.warnings))


def read_evidence(path: str | PathLike[str]) -> str:
    """The percepts of a UAI `.evid` file, for the model that `to_model_text` makes of its network."""
    return percept_text(read_observations(read_bytes(Path(path)), str(path)))
