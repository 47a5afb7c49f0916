"""The command line: arguments, printing and exit codes."""

import signal
import sys
from collections import Counter
from itertools import takewhile
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from emohevrdb.cli import build, cache, demo, evaluate, export, info, show, unpack, validate
from emohevrdb.spec.errors import EmoHeVRDBError

# Typer's own tracebacks can print local variables, and so a password.
app = typer.Typer(
    help="Check, view, convert, extend and score EmoHeVRDB. Nothing is ever uploaded.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


class _Command(TyperCommand):
    """Of a repeated option, Typer would use the last value and drop the others without a word."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        given = Counter(
            argument.partition("=")[0] if argument.startswith("--") else argument[:2]
            for argument in takewhile(lambda argument: argument != "--", args)
        )
        for option in self.params:
            if isinstance(option, TyperOption) and not option.multiple and not option.is_flag:
                times = sum(given[spelling] for spelling in option.opts)
                if times > 1:
                    ctx.fail(f"{option.opts[0]} is given {times} times, but takes one value.")
        return super().parse_args(ctx, args)


for command in (
    demo.demo,
    info.info,
    validate.validate,
    show.show,
    unpack.unpack,
    build.build,
    export.export,
    evaluate.evaluate,
    cache.cache,
):
    app.command(cls=_Command)(command)


def main() -> None:
    """Run the `emohevrdb` command."""
    # Python's default ends at once, and would leave unfinished outputs behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="emohevrdb")
    except (EmoHeVRDBError, ImportError, OSError, ValueError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
