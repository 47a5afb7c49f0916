"""Arguments that several commands share, and the password prompt."""

import sys
from collections.abc import Callable
from typing import Annotated

import typer

from emohevrdb.spec.errors import PasswordError

_ROOT_HELP = "The dataset's folder, zip or fsspec URL. Defaults to $EMOHEVRDB_ROOT."
RootArgument = Annotated[str | None, typer.Argument(help=_ROOT_HELP, show_default=False)]
RootOption = Annotated[str | None, typer.Option("--root", help=_ROOT_HELP, show_default=False)]
AllowPartial = Annotated[
    bool, typer.Option("--allow-partial", help="Accept absent splits, classes and reenactments.")
]
ViewOption = Annotated[str, typer.Option(help="The cameras: both, central, side or paired.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON instead of text.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace an existing output.")]

_PROMPTS = 3


def with_password[T](action: Callable[[str | None], T]) -> T:
    """Try with the environment's password; on a terminal, ask if that is absent or wrong."""
    password = None
    for _ in range(_PROMPTS if sys.stdin and sys.stdin.isatty() else 0):
        try:
            return action(password)
        except PasswordError as error:
            typer.echo(f"{error.path}: {error.cause}.", err=True)
            password = typer.prompt("Password", hide_input=True, err=True)
    return action(password)
