"""The command `emohevrdb unpack`."""

from typing import Annotated

import typer

from emohevrdb import unpacking
from emohevrdb.cli.common import AllowPartial, with_password


def unpack(
    archives: Annotated[
        list[str],
        typer.Argument(metavar="ARCHIVE...", help="Zip or 7z files, folders of them, or URLs."),
    ],
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="The folder that becomes your root.")
    ],
    allow_partial: AllowPartial = False,
) -> None:
    """Extract downloaded archives and validate the result.

    The password comes from $EMOHEVRDB_PASSWORD or a prompt.
    """
    root = with_password(
        lambda password: unpacking.unpack(
            archives, destination, password=password, allow_partial=allow_partial, progress=True
        )
    )
    typer.echo(f"Extracted to {root}; validation found no problems.")
