"""Format version 2: JPEG files and tables of their paths, so `load_dataset` copies no pixels."""

from functools import partial
from pathlib import Path

from PIL import Image

from emohevrdb.exporting.card import Config, Contents, describe_features, version_of
from emohevrdb.exporting.folder import write_metadata
from emohevrdb.exporting.images import store_jpeg
from emohevrdb.exporting.parquet import write_parquet
from emohevrdb.exporting.provenance import FormatVersion
from emohevrdb.spec.tasks import Task


def write_imagefolder(
    contents: Contents, directory: Path, fingerprint: str, *, progress: bool
) -> None:
    """Fill an empty staging `directory` for the `imagefolder` builder of `datasets`."""
    # `datasets` picks the builder by the most frequent extension among a split's `data_files`.
    # Listing the real JPEGs would make every `load_dataset` call stat each of them. The name is
    # unique, so the card fails if a glob character in its path resolves to another export.
    marker_name = f"imagefolder-{fingerprint[:8]}.jpg"
    (directory / marker_name).touch(0o600)
    Image.new("L", (1, 1)).save(directory / marker_name)
    file_names = [marker_name]
    configs: dict[Task, Config] = {}
    for task, splits in contents.items():
        # At the top level, because a table may name only files below its own directory.
        table_names = {split: f"{task}-{split}.parquet" for split in splits}
        for split, dataset in splits.items():
            write_parquet(
                [dataset],
                directory / table_names[split],
                link=partial(store_jpeg, directory),
                format_version=FormatVersion.IMAGEFOLDER,
                progress=progress,
            )
        file_names += table_names.values()
        configs[task] = {
            "data_files": [
                {"split": split, "path": [table_name, marker_name, marker_name]}
                for split, table_name in table_names.items()
            ],
            "metadata_filenames": list(table_names.values()),
            "features": describe_features(next(iter(splits.values())).fields),
        }
    version = version_of(fingerprint)
    write_metadata(contents, directory, version, configs, file_names, FormatVersion.IMAGEFOLDER)
