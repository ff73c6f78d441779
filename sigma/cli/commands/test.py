"""`sigma test`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated

import typer
from msgspec import Struct
from msgspec.structs import asdict

from sigma.cli import opening, options
from sigma.cli.terminal import print_json, say, warn
from sigma.errors import SigmaError
from sigma.text import some

if TYPE_CHECKING:
    from sigma.language import Model
    from sigma.testing import Failure


class Outcome(Struct, frozen=True):
    """A test, or with no name a file that could not be loaded. It passed if it has no failures."""

    file: str
    name: str | None
    failures: list[str]


def command(
    paths: options.ModelsArgument,
    only: Annotated[str, typer.Option("--only", "-k", metavar="TEXT", help="Only tests with this in their name.")] = "",
    verbose: Annotated[bool, typer.Option("--verbose", "-v", help="List the tests that pass too.")] = False,
    set_options: options.SetOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Run the TEST blocks of files or folders."""
    outcomes = []
    for name in opening.models_in(paths):
        for outcome in _test_file(name, only, set_options):
            outcomes.append(outcome)
            if not as_json:
                _print(outcome, verbose)
    failed = sum(bool(outcome.failures) for outcome in outcomes)
    if not outcomes:
        warn(f"no TEST has {only} in its name" if only else "there are no TEST blocks to run")
    if as_json:
        print_json({"passed": len(outcomes) - failed, "failed": failed, "tests": list(map(asdict, outcomes))})
    else:
        say(f"{len(outcomes) - failed} passed, {failed} failed", "bold red" if failed else "bold green")
    raise typer.Exit(1 if failed else 0)


def _test_file(name: str, only: str, set_options: Sequence[str] | None) -> Iterator[Outcome]:
    from sigma.testing import run_test

    try:
        model = opening.open_model(name, set_options)
    except SigmaError as error:
        yield Outcome(name, None, list(map(str, opening.diagnostics_of(error, name))))
        return
    if unfit := model.origin.unfit:
        warn(f"{name}: skipped the tests that do not fit these parameters: {some(sorted(unfit))}")
    for test in model.tests:
        if only.casefold() in test.name.casefold():
            yield Outcome(name, test.name, [_diagnostic(model, test.name, f) for f in run_test(model, test)])


def _diagnostic(model: Model, test: str, failure: Failure) -> str:
    from sigma.language import Diagnostic

    message, place = f"test {test}: {failure.message}", failure.place
    if place is None:
        return f"error: {message}"
    sources = model.origin.sources
    source = next(source for source in sources.files if source.name == place.file)
    excerpt = sources.excerpt(source.base + source.line_starts[place.line - 1] + place.column - 1)
    return str(Diagnostic(place, "error", message, excerpt=excerpt))


def _print(outcome: Outcome, verbose: bool) -> None:
    for failure in outcome.failures:
        say(failure, "red")
    if verbose and not outcome.failures:
        say(f"{outcome.file}: {outcome.name} passed")
