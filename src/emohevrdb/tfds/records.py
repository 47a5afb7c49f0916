"""Where a task's records lie, and when they are written again."""

import os
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from emohevrdb._support.digests import digest
from emohevrdb._support.outputs import PathLike, output_path
from emohevrdb._support.owned import Cache
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.root import DatasetRoot
from emohevrdb.spec.errors import OutputError
from emohevrdb.spec.facts import Split
from emohevrdb.tfds.info import NAME, VERSION, dataset_info
from emohevrdb.tfds.writing import write_records

_DEFAULT_DATA_DIR = "~/tensorflow_datasets"
_INFO_FILES = (".json", ".txt")


class Records:
    """One task, view and file format of one dataset, as a cache in TFDS's `data_dir`.

    TFDS keys prepared data by name and version alone, and would serve it for another root or
    after a file has changed. The cache's folder is named by all that decides its content.
    """

    def __init__(
        self,
        dataset_root: DatasetRoot,
        splits: Mapping[Split, Dataset],
        *,
        file_format: Any,
        data_dir: PathLike | None,
    ) -> None:
        self.dataset_root, self.file_format = dataset_root, file_format
        self._splits = splits
        self._first = first = next(iter(splits.values()))
        self._is_verified = False
        chosen = data_dir or os.environ.get("TFDS_DATA_DIR")
        self.chosen_data_dir = output_path(chosen) if chosen else None
        kind = "synthetic " if first.is_synthetic else ""
        view = f", view {first.view}" if first.task.has_pixels else ""
        self.cache = Cache.locate(
            self.chosen_data_dir or output_path(_DEFAULT_DATA_DIR),
            "tfds",
            f"{kind}{first.task}{view}, {file_format.value}, from {dataset_root.path}",
            source=(dataset_root.path, first.task, first.view, file_format.value),
            state=digest(VERSION, first.fields, *(data.fingerprint() for data in splits.values())),
        )
        self.info = self._info_in(self.cache.path)
        if self.cache.is_sound(_INFO_FILES):
            self.info.read_from_directory(self.info.data_dir)

    def in_format(self, file_format: Any) -> Records:
        """The same samples in another file format, which has a folder of its own."""
        return Records(
            self.dataset_root, self._splits, file_format=file_format, data_dir=self.chosen_data_dir
        )

    def is_prepared(self) -> bool:
        """Whether the records exist and are as they were written. Their bytes are read once."""
        self._is_verified = self._is_verified or self.cache.is_sound()
        return self._is_verified and os.path.exists(self.info.data_dir)

    def prepare(self, *, again: bool = False) -> None:
        """Write the records, unless sound ones exist."""
        if self._is_encrypted and not self.chosen_data_dir:
            raise OutputError(
                self.dataset_root.path,
                "is password-protected, and TFDS would keep it decrypted in your home folder",
                "Pass data_dir= to say where it may lie, or run `emohevrdb unpack` first.",
            )
        self.cache.fill(self._write, again=again)
        self._is_verified = True
        self.info.read_from_directory(self.info.data_dir)

    def hold_for_reading(self) -> None:
        """Keep sound records from being deleted as outdated, and write damaged ones again."""
        if self.is_prepared():
            self.cache.hold_until_exit()
            if not self.info.initialized:  # another process has prepared them
                self.info.read_from_directory(self.info.data_dir)
        elif os.path.exists(self.info.data_dir):
            self.prepare()

    @property
    def _is_encrypted(self) -> bool:
        return any(dataset.is_encrypted for dataset in self._splits.values())

    def _write(self, staging: Path) -> None:
        if self._is_encrypted:
            notice = f"TFDS keeps a decrypted copy of {self.dataset_root.path} in {self.cache.path}"
            warnings.warn(f"{notice}. `emohevrdb cache` lists and clears it.", stacklevel=5)
        write_records(self._splits, self._info_in(staging))

    def _info_in(self, parent: Path) -> Any:
        task, view = self._first.task, self._first.view
        folder = parent / NAME / task / str(VERSION)
        info = dataset_info(task, view, folder, self._first.provenance)
        info.set_file_format(self.file_format)
        return info
