"""The command `emohevrdb validate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from emohevrdb import validation
from emohevrdb.cli.common import AllowPartial, AsJson, Overwrite, RootArgument, with_password


def validate(
    root: RootArgument = None,
    allow_partial: AllowPartial = False,
    manifest: Annotated[
        str | None, typer.Option(help="A checksum file that the dataset must match.")
    ] = None,
    write_manifest: Annotated[
        Path | None, typer.Option(help="Write the checksums here, if there are no problems.")
    ] = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Read every file and report all problems. Exits with 1 if there are any."""
    report = with_password(
        lambda password: validation.validate(
            root,
            allow_partial=allow_partial,
            password=password,
            manifest=manifest,
            write_manifest=write_manifest,
            overwrite=overwrite,
            progress=True,
        )
    )
    typer.echo(json.dumps(report.to_dict(), indent=2) if as_json else str(report))
    raise typer.Exit(0 if report.ok else 1)
