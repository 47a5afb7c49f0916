"""The command `emohevrdb export`."""

from typing import Annotated

import typer

from emohevrdb import exporting
from emohevrdb.cli.common import AllowPartial, Overwrite, ViewOption, with_password
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.tasks import Task


def export(
    paths: Annotated[
        list[str],
        typer.Argument(
            metavar="[ROOT] DESTINATION",
            help="The root, by default $EMOHEVRDB_ROOT; then a folder, .parquet, .npz or .csv.",
            show_default=False,
        ),
    ],
    task: Annotated[
        list[Task] | None, typer.Option(help="Repeatable for a folder. Defaults to all present.")
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="Such as test or train+validation. Defaults to all.")
    ] = None,
    view: ViewOption = "both",
    allow_partial: AllowPartial = False,
    embed_images: Annotated[
        bool,
        typer.Option(
            "--embed-images",
            help="Store a directory's JPEGs in its tables, which load_dataset copies to its cache.",
        ),
    ] = False,
    overwrite: Overwrite = False,
) -> None:
    """Write JPEG files and Parquet tables, or activations as .npz or CSV.

    A folder takes several tasks and opens with load_dataset. A file takes one task.
    """
    *roots, destination = paths
    if len(roots) > 1:
        raise typer.BadParameter("give at most one root, then the destination.")
    root = roots[0] if roots else None

    def write(password: str | None) -> str:
        written = exporting.export(
            root,
            destination,
            tasks=task or None,
            split=split,
            view=view,
            allow_partial=allow_partial,
            password=password,
            embed_images=embed_images,
            overwrite=overwrite,
        )
        found = DatasetRoot(root, password=password)
        # Some formats pass over the tasks with pixels, whose archive may not even open.
        exported = min(task or found.tasks, key=lambda one: one.has_pixels)
        return f"Wrote {written}\n{found.provenance(exported).terms}"

    typer.echo(with_password(write))
