"""The command `emohevrdb build`."""

import re
from typing import Annotated

import typer

from emohevrdb import recordings

_People = list[str] | None


def build(
    raw: Annotated[str, typer.Argument(help="The game's folder, with one for each participant.")],
    destination: Annotated[str, typer.Argument(help="A new or empty folder.")],
    votes: Annotated[
        str | None, typer.Option(help="The annotators' table. Without it, one is written.")
    ] = None,
    validation: Annotated[
        _People, typer.Option(help="Participants for validation, such as 2,5; repeatable.")
    ] = None,
    test: Annotated[_People, typer.Option(help="Likewise for test. All others train.")] = None,
    detector: Annotated[
        str | None, typer.Option(help="Crop faces with this blaze_face_short_range.tflite.")
    ] = None,
    crop: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,SIDE", help="Crop a fixed square instead.")
    ] = None,
    side_crop: Annotated[
        str | None, typer.Option(metavar="LEFT,TOP,SIDE", help="Another for the side camera.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Defaults to the destination's name.")] = None,
    participant: Annotated[
        _People,
        typer.Option(metavar="FOLDER=N", help="Number a folder whose name is none; repeatable."),
    ] = None,
    offset: Annotated[int, typer.Option(help="Added to the participants' numbers.")] = 0,
    balance: Annotated[
        bool, typer.Option(help="Even out the classes of validation and test.")
    ] = True,
    seed: Annotated[int, typer.Option(help="The same seed gives the same files.")] = 0,
) -> None:
    """Build a dataset in the released layout from the game's recordings.

    Without --detector or --crop, it has activations only.
    """
    report = recordings.build(
        raw,
        destination,
        votes=votes,
        validation=_numbers("--validation", *validation or ()),
        test=_numbers("--test", *test or ()),
        detector=detector,
        crop=None if crop is None else _numbers("--crop", crop),
        side_crop=None if side_crop is None else _numbers("--side-crop", side_crop),
        name=name,
        participants=_numbered_folders(participant or []),
        offset=offset,
        balance=balance,
        seed=seed,
    )
    typer.echo(report)


def _numbers(option: str, *texts: str) -> list[int]:
    parts = [part for text in texts for part in re.split(r"[,\s]+", text.strip())]
    if not all(part.isdecimal() for part in parts):
        raise typer.BadParameter(f"{option} takes whole numbers, with commas between them.")
    return [int(part) for part in parts]


def _numbered_folders(pairs: list[str]) -> dict[str, int]:
    numbers = {}
    for folder, _, number in (pair.rpartition("=") for pair in pairs):
        if not folder or folder in numbers or not number.isdecimal():
            raise typer.BadParameter("--participant takes FOLDER=N, once for a folder.")
        numbers[folder] = int(number)
    return numbers
