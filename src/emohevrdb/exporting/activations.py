"""Writes one activation task as `.npz` or CSV, with the core install alone."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from emohevrdb._support.progress import progress_bar
from emohevrdb.core.dataset import Dataset
from emohevrdb.exporting.provenance import provenance
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS, EMOTION_NAMES
from emohevrdb.spec.tasks import RELEASED_FIELDS, Example

_SAMPLES_PER_STEP = 64


def write_npz(datasets: Sequence[Dataset], path: Path, *, progress: bool) -> None:
    about: Example = provenance(*datasets) | {
        "task": datasets[0].task.value,
        "activation_names": ACTIVATION_NAMES,
        "emotion_names": EMOTION_NAMES,
    }
    if taken := _own_fields(datasets[0]) & {*about, "file", "allow_pickle"}:
        raise ValueError(f"An .npz export needs the name {min(taken)!r}. Give your field another.")
    with path.open("wb") as file:
        np.savez(file, **_arrays(datasets, progress) | about)


def write_csv(datasets: Sequence[Dataset], path: Path, *, progress: bool) -> None:
    """A row per frame. The notice is a column, because no CSV reader expects a comment."""
    if own := sorted(_own_fields(datasets[0])):
        raise ValueError(f"A CSV export has no place for your fields {own}. Use .npz or Parquet.")
    columns = _arrays(datasets, progress)
    values = columns.pop("activations")
    times = columns.pop("frame_timestamps_ms", None)
    if times is not None:
        columns = {name: column.repeat(times.shape[1]) for name, column in columns.items()}
        columns["frame_index"] = np.indices(times.shape)[1].ravel()
        columns["frame_timestamp_ms"] = times.ravel()
    about = provenance(*datasets)
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([*columns, *ACTIVATION_NAMES, *about])
        for *cells, row in zip(*columns.values(), values.reshape(-1, CHANNELS), strict=True):
            # Nine digits bring every float32 back, also through a reader's float64.
            writer.writerow([*cells, *(f"{value:.9g}" for value in row.tolist()), *about.values()])


def _own_fields(dataset: Dataset) -> set[str]:
    return {field.name for field in dataset.fields} - RELEASED_FIELDS


def _arrays(datasets: Sequence[Dataset], progress: bool) -> Example:
    batches = []
    with progress_bar("Reading activations", sum(map(len, datasets)), " samples", progress) as bar:
        for dataset in datasets:
            for at in range(0, len(dataset), _SAMPLES_PER_STEP):
                part = dataset[at : at + _SAMPLES_PER_STEP]
                batches.append(part.to_numpy() | {"split": part.column("split")})
                bar.update(len(part))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}
