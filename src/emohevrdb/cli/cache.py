"""The command `emohevrdb cache`."""

from enum import StrEnum
from typing import Annotated

import typer
from tqdm import tqdm

from emohevrdb._support.owned import OwnedFolder, list_owned
from emohevrdb.spec.errors import OutputError


class Action(StrEnum):
    LIST = "list"
    CLEAR = "clear"


class Kind(StrEnum):
    PIXELS = "pixels"
    TFDS = "tfds"
    HUGGINGFACE = "huggingface"
    UNFINISHED = "unfinished"


def cache(
    action: Annotated[Action, typer.Argument(help="What to do with the caches.")] = Action.LIST,
    kind: Annotated[Kind | None, typer.Option(help="Only the caches of this kind.")] = None,
) -> None:
    """List or clear decoded pixels, TFDS and Hugging Face data, and what killed commands left."""
    total, obstacles = 0, []
    for entry in list_owned():
        if kind not in (None, entry.kind):
            continue
        size = entry.size_bytes()
        if action is Action.CLEAR and (obstacle := _clear(entry)):
            obstacles.append(obstacle)
            continue
        total += size
        typer.echo(f"{_size(size):>8}  {entry.kind}: {entry.description}\n{'':10}{entry.path}")
        if action is Action.CLEAR and entry.path.exists():
            typer.echo(f"{'':10}The folder stays, because something else was put into it.")
    typer.echo(f"{_size(total):>8}  {'cleared' if action is Action.CLEAR else 'in all'}")
    for obstacle in obstacles:
        typer.echo(f"Not cleared: {obstacle}", err=True)
    raise typer.Exit(1 if obstacles else 0)


def _clear(entry: OwnedFolder) -> str | None:
    """Remove the folder, or return what prevents that."""
    try:
        return None if entry.remove() else f"{entry.path}: a running process is writing it."
    except OutputError as error:
        return str(error)


def _size(count: int) -> str:
    return tqdm.format_sizeof(count, "B") if count else "0B"
