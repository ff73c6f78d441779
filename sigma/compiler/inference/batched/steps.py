"""The tensor IR of a batched network: steps on whole conditionals, with a batch axis for each universal variable."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from msgspec import Struct

from sigma.compiler.inference.batched.instances import BatchInstances
from sigma.compiler.inference.batched.slices import Factor
from sigma.ir.steps import annotated, cost_text, modes_text
from sigma.language.authoring.writing import write_term
from sigma.piecewise import is_open_ended
from sigma.text import counted
from sigma.vm.header import ALWAYS


class Instantiate(Struct):
    """Have a batch's instances: those of its box that are live, or those that its gates list."""

    batch: BatchInstances


class Build(Struct):
    """Work out the factor of each instance, for a batch that cannot read them from its function."""

    batch: BatchInstances


class Solve(Struct):
    """Pass messages by the first method that suits the instances.

    `detailed` has the modes that need a graph, and `factors` those of any slice that is repeated.
    """

    batches: Sequence[BatchInstances]
    detailed: int
    budget: int
    factors: Sequence[Factor] = ()

    @property
    def is_pairwise(self) -> bool:
        """Whether two passes would do for a forest, in some mode. A function's scales may vary along only one row."""
        plain = all(
            len(b.stores) <= 2 and b.scale_strides and sum(map(bool, b.scale_strides)) <= 1 for b in self.batches
        )
        return plain and not self.detailed & ALWAYS


BatchStep: TypeAlias = Instantiate | Build | Solve


def cost_of(batches: Sequence[BatchInstances]) -> tuple[int, int]:
    """The cells of the messages and the products of one pass each way, if no percept narrows anything."""
    cells = sum(batch.most * store.columns.size for batch in batches for store in batch.stores)
    return cells, sum(batch.most * batch.size * len(batch.stores) for batch in batches)


def _factor(batch: BatchInstances) -> str:
    """As the conditional was written, with only the universal arguments."""
    rule, rows = batch.rule, []
    for condact in rule.model.conditionals[rule.name].condacts:
        terms = [write_term(term, argument.domain) for argument, term in rule.arguments(condact) if not argument.unique]
        rows.append(f"{condact.predicate}({' '.join(terms)})")
    return f"factor {rule.name}[{', '.join(rows)}]"


def _axes(batch: BatchInstances) -> str:
    named = [name for name in batch.variables if name in batch.rule.model.conditionals[batch.rule.name].variables]
    lengths = (
        "as many as are live" if is_open_ended(batch.rule.variables[n]) else f"{len(batch.range_of(n)):,}"
        for n in named
    )
    return ", ".join(f"{name} ({length})" for name, length in zip(named, lengths, strict=True)) or "each instance"


def lines_of(step: BatchStep) -> Iterator[str]:
    if isinstance(step, Solve):
        yield from _methods(step)
        return
    batch, name = step.batch, step.batch.rule.name
    if isinstance(step, Build):
        yield annotated(f"  build {_factor(batch)}", name, cost_text(batch.most * batch.size, batch.most * batch.size))
    else:
        kind = "list" if batch.is_listed else "box"
        yield annotated(f"  {kind} {_factor(batch)} for {_axes(batch)}{' if it matches' * batch.is_gated}", name)


def _methods(step: Solve) -> Iterator[str]:
    def each(verb: str, batches: Sequence[BatchInstances], passes: int = 1) -> Iterator[str]:
        for batch in batches:
            cells, products = cost_of([batch])
            yield annotated(
                f"    {verb} {_factor(batch)}", batch.rule.name, cost_text(cells / passes, products / passes)
            )

    unless = f", unless {modes_text(step.detailed)}" if step.detailed else ""
    otherwise = ""
    if step.is_pairwise:
        otherwise = "else "
        yield f"  if the instances form a forest{unless}:"
        yield from each("collect", step.batches, 2)
        yield from each("distribute", [batch for batch in reversed(step.batches) if len(batch.stores) > 1], 2)
    if step.factors:
        yield f"  {otherwise}if a slice of {counted(len(step.factors), 'factor')} has a small frontier{unless}:"
        otherwise = "else "
        yield from each("sweep", step.batches)
    yield f"  {otherwise}for each component that has an order within {step.budget:,} cells:"
    yield from each("eliminate", step.batches)
    yield "  else until converged:"
    yield from each("propagate", step.batches)
