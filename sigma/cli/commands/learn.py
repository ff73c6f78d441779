"""`sigma learn`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sigma.cli import options, outputs
from sigma.cli.terminal import note, print_json, print_table, progress_bar, say, warn
from sigma.formats import CHECKPOINT, MODEL
from sigma.text import quoted, some

if TYPE_CHECKING:
    from sigma.interop.classifiers.training import Classifier
    from sigma.interop.classifiers.writing import Feature


def command(
    data: Annotated[Path, typer.Argument(metavar="DATA", help="A table: text, a workbook, JSON Lines or Parquet.")],
    target: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column to predict and score.")] = None,
    clusters: Annotated[
        int | None, typer.Option(min=1, metavar="K", help="Learn without supervision, with this many hidden clusters.")
    ] = None,
    structure: Annotated[str, typer.Option(metavar="KIND", help="learned, or naive for naive Bayes.")] = "learned",
    require: Annotated[list[str] | None, typer.Option(metavar="PARENT:CHILD", help="An arc that it must have.")] = None,
    forbid: Annotated[list[str] | None, typer.Option(metavar="PARENT:CHILD", help="An arc that it must not.")] = None,
    holdout: Annotated[int, typer.Option(min=0, metavar="N", help="Score on one row in N; 0 for none.")] = 5,
    seed: Annotated[int, typer.Option(min=0, metavar="N", help="Decides which rows are held out.")] = 0,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Write the model, as it is before learning.")
    ] = None,
    export: Annotated[Path | None, typer.Option(metavar="MODEL", help="Write the model with what it learned.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the trained agent, for sigma query.")] = None,
    columns: options.ColumnsOption = None,
    missing: options.MissingOption = None,
    ignore: options.IgnoreOption = None,
    types: Annotated[
        list[str] | None,
        typer.Option(
            "--type",
            metavar="COLUMN=TYPE",
            help="Say that a column holds symbols, integers or reals.",
            rich_help_panel=options.TABLES,
        ),
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """Learn a network for a table, and train it. With a target, it is chosen to predict that, and is scored."""
    if holdout == 1:
        raise typer.BadParameter("1 would leave no rows to learn from", param_hint="--holdout")
    outputs.check_outputs([(output, MODEL), (export, MODEL), (save, CHECKPOINT)], [data])
    from sigma.interop.classifiers.training import learn
    from sigma.tables import read_table

    table = read_table(
        data, columns=options.listed(columns) or None, missing=missing or (), likely=[target] if target else []
    )
    reading: dict[str, Any] = {"missing": missing or (), "ignore": options.listed(ignore, whole=table.names)}
    reading["types"] = dict(map(_column_and_type, types or ()))
    reading["required"], reading["forbidden"] = (
        _arcs(require, table.names, "--require"),
        _arcs(forbid, table.names, "--forbid"),
    )
    written = ", ".join(str(path) for path in (output, export, save) if path)
    try:
        with progress_bar("steps") as progress:
            classifier = learn(
                table,
                target,
                clusters=clusters,
                structure=structure,
                holdout=holdout,
                seed=seed,
                progress=progress,
                **reading,
            )
    except KeyboardInterrupt as stop:
        if written and (best := getattr(stop, "classifier", None)):
            _write(best, output, export, save)
            note(f"Stopped early; wrote the best so far to {written}.")
        raise
    for remark in classifier.notes:
        warn(remark)
    _write(classifier, output, export, save)
    if as_json:
        print_json({"seed": seed, "rows": table.length, **_figures(classifier)})
    else:
        _print(classifier, table.length)
        say(f"Wrote {written}." if written else "Keep the model with -o MODEL, and the agent with --save FILE.")


def _column_and_type(option: str) -> tuple[str, str]:
    column, _, kind = option.rpartition("=")
    if not column:
        raise typer.BadParameter(f"{quoted(option)} is not of the form COLUMN=TYPE", param_hint="--type")
    return column, kind.strip().lower()


def _arcs(options: list[str] | None, columns: Sequence[str], name: str) -> list[tuple[str, str]]:
    """A column's own name may have a colon, so a split into two known columns comes first."""
    arcs = []
    for option in options or ():
        splits = [(option[: at.start()].strip(), option[at.end() :].strip()) for at in re.finditer(":|->", option)]
        if not splits:
            raise typer.BadParameter(f"{quoted(option)} is not of the form PARENT:CHILD", param_hint=name)
        arcs.append(max(splits, key=lambda split: sum(part in columns for part in split)))
    return arcs


def _write(classifier: Classifier, output: Path | None, export: Path | None, save: Path | None) -> None:
    if save:
        classifier.save(save)
    if output:
        outputs.write_text(output, str(classifier.model))
    if export:
        outputs.write_text(export, classifier.model.text(classifier.agent.learned_tables()))


def _type(classifier: Classifier, feature: Feature, *most: int) -> str:
    from sigma.language import write_domain

    return write_domain(classifier.model.predicates[feature.predicate].arguments[0].domain, *most)


def _figures(classifier: Classifier) -> dict[str, object]:
    columns = {
        feature.column: feature.domain and {"predicate": feature.predicate, "type": _type(classifier, feature)}
        for feature in classifier.features
    }
    score = classifier.held_out.to_json() if classifier.held_out else {"scored": 0, "accuracy": None}
    return {
        **score,
        "columns": columns,
        "arcs": classifier.arcs,
        "notes": classifier.notes,
        "model": str(classifier.model),
    }


def _print(classifier: Classifier, rows: int) -> None:
    from sigma.cli.display import FEW_ROWS, print_value
    from sigma.cli.scores import print_score

    features, arcs, lines = classifier.features, classifier.arcs, []
    for feature in features[: 2 * FEW_ROWS]:
        renamed = f"as {feature.predicate}" * (feature.predicate != feature.column)
        parents = some([parent for parent, child in arcs if child == feature.column], 8)
        described = [_type(classifier, feature, 5), parents, renamed] if feature.domain else ["left out"]
        lines.append([feature.column, *described])
    print_table(["column", "type", "parents", ""], lines)
    say(f"... and {len(features) - len(lines):,} more\n" * (len(features) > len(lines)))
    if "Cluster" in classifier.model.predicates:
        print_value(classifier.agent.function("Cluster-Prior"))
        say()
    if score := classifier.held_out:
        print_score(score, next(f.column for f in features if f.predicate == score.name), "held-out rows")
    else:
        say(f"Read {rows:,} rows. None was held out and scored.")
