"""Writes planned reenactments in all six folder forms."""

import os
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

from pydantic import Field, ValidationError

from emohevrdb._support import threads
from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import atomic_folder
from emohevrdb._support.owned.receipts import Receipt, checksum_of
from emohevrdb._support.progress import progress_bar
from emohevrdb.core.marker import Marker
from emohevrdb.recordings.layout import File, Take, csv_file, write_files
from emohevrdb.spec.facts import FRAMES_PER_CLIP, Split, View
from emohevrdb.spec.names import Subset
from emohevrdb.synthetic.expressions import invent_activations
from emohevrdb.synthetic.faces import draw_clip
from emohevrdb.synthetic.plan import plan_takes

DEFAULT_PER_CLASS = 4
MAX_PER_CLASS = 2000
RECEIPT = ".emohevrdb-receipt.json"


class _Marker(Marker):
    """The counts, and what it takes to tell again exactly which files were written."""

    per_class: Annotated[int, Field(ge=1, le=MAX_PER_CLASS)] | None
    seed: Annotated[int, Field(ge=0)]


def write(
    folder: PathLike,
    *,
    full: bool = False,
    per_class: int = DEFAULT_PER_CLASS,
    seed: int = 0,
    progress: bool = False,
) -> Path:
    """Write synthetic data into a new or empty folder, or over earlier synthetic data.

    Args:
        folder: The folder that becomes the root. One with other or changed files is refused.
        full: Write the published counts (2 GB) and ignore `per_class`.
        per_class: The number of test reenactments per class. Training has twice as many, and
            validation half as many.
        seed: The same seed gives the same files.
        progress: Show a progress bar.

    Returns:
        The absolute path of the folder, to pass as `root`.
    """
    if not 1 <= per_class <= MAX_PER_CLASS or seed < 0:
        raise ValueError(f"per_class must be 1 to {MAX_PER_CLASS}, and seed at least 0.")
    root = output_path(folder)
    earlier = partial(_receipt, progress=progress)
    with atomic_folder(root, RECEIPT, overwrite=True, private=False, read_receipt=earlier) as new:
        write_files(
            new, _files(None if full else per_class, seed, verb="Writing", progress=progress)
        )
    return root


def _receipt(path: Path, progress: bool) -> Receipt | None:
    """Where the hidden receipt is absent, a marker's seed tells what was written."""
    marker_path = next(path.parent.glob(f"emoji-hero-vr-db-*/{Marker.FILE}"), None)
    if os.path.lexists(path) or marker_path is None:
        return Receipt.read(path)
    try:
        marker = _Marker.model_validate_json(marker_path.read_bytes())
    except OSError, ValidationError:
        return None
    files = _files(marker.per_class, marker.seed, verb="Checking earlier", progress=progress)
    return Receipt({name: checksum_of(data) for name, data in files})


def _files(per_class: int | None, seed: int, *, verb: str, progress: bool) -> Iterator[File]:
    takes = plan_takes(per_class, seed)
    every = [take.sample_id for take in takes]
    tracked = [sample_id for sample_id in every if not sample_id.is_known_gap]
    marker = _Marker.counting(every, tracked, synthetic=True, per_class=per_class, seed=seed)
    for subset in Subset:
        yield f"{subset}/{Marker.FILE}", marker.model_dump_json().encode()
    tables: dict[tuple[Subset, Split], list[str]] = {}
    with progress_bar(f"{verb} synthetic data", len(takes), " clips", progress) as bar:
        drawn = threads.in_order(partial(_draw_take, seed), takes)
        for take, (files, rows) in zip(takes, drawn, strict=True):
            yield from files
            if not take.sample_id.is_known_gap:
                yield from take.activation_files(rows)
                for subset, lines in take.csv_lines(rows).items():
                    tables.setdefault((subset, take.split), []).extend(lines)
            bar.update()
    for (subset, split), lines in tables.items():
        random.Random(seed).shuffle(lines)  # the released rows promise no order either
        yield csv_file(subset, split, lines)


def _draw_take(seed: int, take: Take) -> tuple[list[File], list[str]]:
    """A reenactment's images, and its activations as text."""
    activations = invent_activations(take.sample_id, seed, FRAMES_PER_CLIP, take.reference_index)
    files: list[File] = []
    for view in View:
        files += take.image_files(view, list(draw_clip(take.sample_id, activations, view, seed)))
    return files, [",".join(map("{:.7g}".format, values)) for values in activations.tolist()]
