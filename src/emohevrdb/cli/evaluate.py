"""The command `emohevrdb evaluate`."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from emohevrdb.cli.common import AllowPartial, AsJson, Overwrite, RootOption, with_password
from emohevrdb.evaluation.files import (
    Model,
    models_found,
    read_files,
    score_model,
    with_names_and_tasks,
)
from emohevrdb.evaluation.labels import LabelOrder
from emohevrdb.evaluation.report import Report
from emohevrdb.evaluation.resampling import Resampling
from emohevrdb.evaluation.tables import Format
from emohevrdb.storage.text import printable


def evaluate(
    files: Annotated[
        list[Path], typer.Argument(help="CSV files with ids, and classes or 7 probabilities.")
    ],
    task: Annotated[
        list[str] | None,
        typer.Option(help="The task, once or once per model. Adds its published baselines."),
    ] = None,
    column: Annotated[
        list[str] | None, typer.Option(help="A column to score. Repeat it for several.")
    ] = None,
    name: Annotated[
        list[str] | None, typer.Option(help="The name in the tables, once per model.")
    ] = None,
    root: RootOption = None,
    split: Annotated[
        str | None, typer.Option(help="The split to expect. Defaults to what the ids say.")
    ] = None,
    view: Annotated[str, typer.Option(help="central or side, to score one camera.")] = "both",
    order: Annotated[
        list[LabelOrder] | None,
        typer.Option(
            help="How classes are numbered: once, or once per file.", case_sensitive=False
        ),
    ] = None,
    ids_only: Annotated[
        bool, typer.Option("--ids-only", help="Check against no dataset. Scores are unverified.")
    ] = False,
    allow_partial: AllowPartial = False,
    format: Annotated[
        Format, typer.Option(help="How to write the tables.", case_sensitive=False)
    ] = Format.TEXT,
    per_class: Annotated[bool, typer.Option("--per-class", help="Add each class's F1.")] = False,
    as_json: AsJson = False,
    plot: Annotated[
        Path | None, typer.Option(help="Save one model's confusion matrix (.png, .pdf, .svg).")
    ] = None,
    overwrite: Overwrite = False,
    resample: Annotated[
        Resampling,
        typer.Option(help="participant gives intervals for other people.", case_sensitive=False),
    ] = Resampling.REENACTMENT,
    seed: Annotated[int, typer.Option(min=0, help="The seed of the bootstrap.")] = 0,
) -> None:
    """Score predictions, and compare them if there are several models."""
    models = read_files(files, columns=column or [], orders=order or [LabelOrder.RELEASED])
    if plot and len(models) > 1:
        found = models_found(models)
        raise ValueError(f"--plot draws one model: choose it with --column ({found}).")
    if ids_only and root:
        raise ValueError("--ids-only uses no dataset. Leave it out, or --root.")
    models = with_names_and_tasks(models, name or [], task or [])

    score = partial(
        score_model,
        root=root,
        split=split,
        view=view,
        ids_only=ids_only,
        allow_partial=allow_partial,
    )
    scores = with_password(lambda password: [score(model, password=password) for model in models])
    report = Report(models, scores, resample, seed)
    if as_json:
        text = json.dumps(report.to_dict(), indent=2)
    else:
        text = report.render(format, per_class=per_class)
    if plot:
        report.save_confusion(plot, overwrite=overwrite)
    typer.echo(text)
    if not as_json:  # other formats go into files, which a sentence would spoil
        typer.echo("\n" + "\n".join(map(_what_was_read, models)), err=format is not Format.TEXT)


def _what_was_read(model: Model) -> str:
    line = f"Scored {model.column} of {model.path}, with class numbers in the {model.order} order."
    return printable(line)
