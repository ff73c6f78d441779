"""`sigma plan`."""

from __future__ import annotations

from typing import Annotated

import typer

from sigma import formats
from sigma.cli import opening, options, outputs
from sigma.text import printable


def command(
    model: options.ModelArgument,
    ir: Annotated[bool, typer.Option("--ir", help="Print the loops and the message steps instead.")] = False,
    asm: Annotated[bool, typer.Option("--asm", help="Print the machine's instructions instead.")] = False,
    without: Annotated[list[str] | None, typer.Option(metavar="PASS", help="Switch an optimisation off.")] = None,
    force: Annotated[
        list[str] | None, typer.Option(metavar="PASS", help="Apply one even where it would not pay.")
    ] = None,
    budget: options.BudgetOption = None,
    output: options.OutputOption = None,
    set_options: options.SetOption = None,
) -> None:
    """Show what a cycle does, what it costs, and why anything is approximate."""
    from sigma.compiler.listing.schedule import schedule_lines
    from sigma.compiler.listing.stages import asm_lines, ir_lines
    from sigma.compiler.program import program_for
    from sigma.compiler.shape import DEFAULT_BUDGET, Shape
    from sigma.graph.passes import Passes

    passes = Passes.of(dict.fromkeys(force or (), True) | dict.fromkeys(without or (), False))
    loaded = opening.open_model(model, set_options)
    outputs.check_outputs([(output, formats.GRAPH_TEXT)], opening.files_behind(model, loaded))
    program = program_for(loaded, Shape(DEFAULT_BUDGET if budget is None else budget, passes=passes, listing=True))
    stages = [ir_lines] * ir + [asm_lines] * asm or [schedule_lines]
    lines = [printable(line, len(line)) for stage in stages for line in stage(program)]
    outputs.write_text(output, "\n".join(lines).rstrip() + "\n")
