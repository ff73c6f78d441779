"""The Sigma language: text to a checked, immutable `Model`, and back."""

from sigma.language.authoring.builder import ModelBuilder
from sigma.language.authoring.formulas import apply, integers, interval, variables
from sigma.language.authoring.writing import (
    identifier,
    quote,
    write_domain,
    write_expression,
    write_list,
    write_number,
    write_pattern,
    write_region,
    write_symbol,
    write_table,
    write_term,
)
from sigma.language.diagnostics import Diagnostic, ModelError
from sigma.language.loading import load, parse, parse_percepts, parse_reading, parse_standalone
from sigma.language.model import Model

__all__ = [
    "Diagnostic",
    "Model",
    "ModelBuilder",
    "ModelError",
    "apply",
    "identifier",
    "integers",
    "interval",
    "load",
    "parse",
    "parse_percepts",
    "parse_reading",
    "parse_standalone",
    "quote",
    "variables",
    "write_domain",
    "write_expression",
    "write_list",
    "write_number",
    "write_pattern",
    "write_region",
    "write_symbol",
    "write_table",
    "write_term",
]
