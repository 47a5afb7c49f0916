"""The command `emohevrdb demo`."""

from typing import Annotated

import typer

from emohevrdb import synthetic
from emohevrdb.synthetic.writing import DEFAULT_PER_CLASS


def demo(
    folder: Annotated[str, typer.Argument(help="A new or empty folder, or an earlier demo.")],
    full: Annotated[
        bool, typer.Option("--full", help="Write the published counts (2 GB).")
    ] = False,
    per_class: Annotated[
        int, typer.Option(help="Test reenactments per class; training has twice as many.")
    ] = DEFAULT_PER_CLASS,
    raw: Annotated[
        bool, typer.Option("--raw", help="Write the game's recordings instead, for `build`.")
    ] = False,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
) -> None:
    """Write synthetic stand-in data in the released layout."""
    if raw:
        if full or per_class != DEFAULT_PER_CLASS:
            raise typer.BadParameter("--raw has one size, and takes no --full or --per-class.")
        root = synthetic.write_recordings(folder, seed=seed, progress=True)
        typer.echo(f"Wrote synthetic recordings to {root}. Their faces are in --crop 340,60,600.")
        return
    root = synthetic.write(folder, full=full, per_class=per_class, seed=seed, progress=True)
    typer.echo(f"Wrote synthetic data to {root}")
