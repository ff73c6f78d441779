"""`sigma check`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec.structs import asdict, replace

from sigma.cli import opening, options
from sigma.cli.terminal import note, print_json, say
from sigma.errors import SigmaError
from sigma.text import counted

if TYPE_CHECKING:
    from sigma.language import Diagnostic, Model


def command(
    paths: options.ModelsArgument,
    strict: Annotated[bool, typer.Option("--strict", help="Fail on warnings too.")] = False,
    set_options: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Report every error and warning, without running anything."""
    names = opening.models_in(paths)
    # A fault in a file that several others import is reported once.
    found = list(dict.fromkeys(diagnostic for name in names for diagnostic in _check(name, set_options)))
    counts = Counter(diagnostic.severity for diagnostic in found)
    if as_json:
        listing = [{**asdict(d.place), "severity": d.severity, "message": d.message, "fix": d.fix} for d in found]
        print_json({"files": names, "errors": counts["error"], "warnings": counts["warning"], "diagnostics": listing})
    else:
        for diagnostic in found:
            note(diagnostic, "red" if diagnostic.severity == "error" else "yellow")
        faults = [counted(counts[kind], kind) for kind in ("error", "warning") if counts[kind]]
        say(f"Checked {counted(len(names), 'file')}: {', '.join(faults) or 'all is well'}")
    raise typer.Exit(1 if counts["error"] or (strict and found) else 0)


def _check(name: str, set_options: Sequence[str] | None) -> Sequence[Diagnostic]:
    try:
        model = opening.read_model(name, set_options)
    except SigmaError as error:
        return opening.diagnostics_of(error, name)
    return [*model.warnings, *_refusal(model, name)]


def _refusal(model: Model, name: str) -> Sequence[Diagnostic]:
    """Why an agent could not start, at the first declaration that this names."""
    from sigma.graph.plain import is_deferred

    if is_deferred(model) and not model.evidence:  # an agent starts it without a plan
        return []
    from sigma.runtime.core import check_start

    try:
        check_start(model)
    except SigmaError as error:
        places = {c.name: c.place for c in model.conditionals.values()}
        places |= {p.name: p.place for p in model.predicates.values()}
        named = (place for word in re.findall(r"[\w-]+", str(error)) if (place := places.get(word)))
        (diagnostic,) = opening.diagnostics_of(error, name)
        return [replace(diagnostic, place=next(named, diagnostic.place))]
    return []
