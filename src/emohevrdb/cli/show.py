"""The command `emohevrdb show`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer

from emohevrdb import plotting
from emohevrdb.cli.common import AllowPartial, Overwrite, RootArgument, ViewOption, with_password
from emohevrdb.core.sample import Sample
from emohevrdb.plotting.canvas import has_screen, show_windows
from emohevrdb.plotting.subjects import find_subject
from emohevrdb.spec.names import parse_id
from emohevrdb.spec.tasks import Task


class Kind(StrEnum):
    GRID = "grid"
    IMAGE = "image"
    STRIP = "strip"
    GIF = "gif"
    BARS = "bars"
    TIMELINE = "timeline"
    DISTRIBUTION = "distribution"


def show(
    root: RootArgument = None,
    kind: Annotated[
        Kind | None,
        typer.Option(help="Defaults to a grid; with --id, to a strip; for a .gif, to a GIF."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="Write a .png, .pdf, .svg or .gif; open no window."),
    ] = None,
    task: Annotated[Task | None, typer.Option(help="Defaults to what the kind needs.")] = None,
    split: Annotated[
        str | None, typer.Option(help="Defaults to train; for the distribution, to all.")
    ] = None,
    view: ViewOption = "both",
    id_: Annotated[str | None, typer.Option("--id", help="A sample or reenactment id.")] = None,
    emotion: Annotated[
        list[str] | None, typer.Option(help="Keep this emotion; repeatable.")
    ] = None,
    participant: Annotated[
        list[int] | None, typer.Option(help="Keep this participant; repeatable.")
    ] = None,
    examples: Annotated[int, typer.Option(help="Reenactments per emotion in a grid.")] = 1,
    channel: Annotated[
        list[str] | None, typer.Option(help="An activation for bars or a timeline; repeatable.")
    ] = None,
    allow_partial: AllowPartial = False,
    overwrite: Overwrite = False,
) -> None:
    """Draw faces, a clip, activations or the class distribution.

    A picture of one sample shows the first that matches.
    """
    sample_id = parse_id(id_) if id_ else None
    if id_ and not sample_id:
        raise ValueError(f"{id_!r} is not an id, such as 1700478995850-2-1-1-0-0-0.")
    if kind is None and output and output.suffix.lower() == ".gif":
        kind = Kind.GIF
    if output is None and kind is Kind.GIF:
        raise ValueError("A GIF is written to a file. Add --output clip.gif.")
    if output is None and not has_screen():
        raise ValueError("There is no screen to open a window on. Add --output picture.png.")

    wanted = Kind.STRIP if kind is Kind.GIF else kind  # a GIF shows the same frames
    item, drawn_as = with_password(
        lambda password: find_subject(
            root,
            kind=wanted and wanted.value,
            task=task,
            split=split,
            view=view,
            sample_id=sample_id,
            emotions=emotion or None,
            participants=participant or None,
            allow_partial=allow_partial,
            password=password,
        )
    )
    if output and kind is Kind.GIF:
        written = plotting.save_gif(cast(Sample, item), output, overwrite=overwrite)
    else:
        figure = plotting.plot(item, drawn_as, examples=examples, channels=channel)
        if output is None:
            show_windows()
            return
        written = plotting.save(figure, output, overwrite=overwrite)
    typer.echo(f"Wrote {written} (synthetic data)" if item.is_synthetic else f"Wrote {written}")
