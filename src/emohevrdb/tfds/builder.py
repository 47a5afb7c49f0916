"""The dataset builder that `tfds.load`, `tfds.data_source` and `tfds.builder` find."""

import os
from importlib.util import find_spec
from typing import Any, ClassVar, NoReturn

import tensorflow_datasets as tfds

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.loading import load_splits
from emohevrdb.core.root import DatasetRoot, Root, StorageOptions
from emohevrdb.spec.errors import EmoHeVRDBError, NotFoundError
from emohevrdb.spec.facts import View
from emohevrdb.spec.names import parse_view
from emohevrdb.spec.provenance import Provenance
from emohevrdb.spec.tasks import Task
from emohevrdb.storage.secrets import Password
from emohevrdb.tfds.info import NAME, VERSION, dataset_info
from emohevrdb.tfds.records import Records
from emohevrdb.tfds.slices import cut_to_their_slices
from emohevrdb.tfds.splits import spelled_out

FileFormat = tfds.core.FileFormat


class EmoHeVRDB(tfds.core.ShardBasedBuilder):  # type: ignore[misc]
    """The TFDS builder, with a config for each task.

    `tfds.load` and `tfds.data_source` pass their `builder_kwargs` to it. Constructing it never
    fails, because TFDS would quote every argument, secrets included, in the message. The error is
    raised on first use instead.

    Args:
        root: The dataset's folder, zip or URL. The default is `$EMOHEVRDB_ROOT`.
        view: The cameras to read: `"both"`, `"central"`, `"side"` or `"paired"`.
        allow_partial: Whether to accept absent splits, classes and reenactments.
        storage_options: Options for fsspec, where the root is a URL.
        password: The password of an encrypted zip. The default is `$EMOHEVRDB_PASSWORD`.
        data_dir: The local folder for the records. The default is `$TFDS_DATA_DIR`, or else
            `~/tensorflow_datasets`.
        file_format: The format of the records: `"tfrecord"`, `"array_record"` or `"parquet"`.
            The default is the first of these whose library is installed.
        **arguments: TFDS's `config`, which is the name of a task, and `version`.
    """

    name = NAME
    VERSION = VERSION
    BUILDER_CONFIGS: ClassVar = [tfds.core.BuilderConfig(name=task.value) for task in Task]

    def __init__(
        self,
        *,
        root: Root | DatasetRoot = None,
        view: str | View = "both",
        allow_partial: bool = False,
        storage_options: StorageOptions = None,
        password: Password = None,
        data_dir: PathLike | None = None,
        file_format: Any = None,
        **arguments: Any,
    ) -> None:
        # TFDS's constructor already asks for `info`.
        self._found: Records | Exception = NotFoundError("EmoHeVRDB", "has not been opened yet")
        self._allow_partial = allow_partial
        try:
            self._view = parse_view(view)
            file_format = FileFormat.from_value(file_format or _default_format())
            # TFDS settles the config and version. Given a folder, it would read it unverified.
            super().__init__(data_dir=os.devnull, file_format=file_format, **arguments)
            dataset_root = _open_root(root, storage_options=storage_options, password=password)
            splits = load_splits(dataset_root, self._task, view=view, allow_partial=allow_partial)
            self._found = Records(dataset_root, splits, file_format=file_format, data_dir=data_dir)
        except Exception as error:
            self._found = error

    @property
    def info(self) -> Any:
        """The `tfds.core.DatasetInfo`. All but its splits are known even without the dataset."""
        return super().info if self._lacks_dataset else self._records.info

    @property
    def data_dir(self) -> Any:
        """The folder that holds the record files."""
        return super().data_dir if self._lacks_dataset else self._records.info.data_dir

    @property
    def data_dir_root(self) -> Any:
        """The folder for this root, task, view and file format, inside the given `data_dir`."""
        return tfds.core.Path(self._records.cache.path)

    def is_prepared(self) -> bool:
        """Return whether undamaged records exist for the dataset as it is now."""
        return self._records.is_prepared()

    def download_and_prepare(
        self,
        *,
        download_dir: Any = None,
        download_config: Any = None,
        file_format: Any = None,
        permissions: Any = None,
    ) -> None:
        """Write the records, unless undamaged ones exist. Nothing is downloaded.

        Args:
            download_dir: This is ignored.
            download_config: Only its `download_mode` has an effect. Any mode but the default
                writes the records again.
            file_format: A file format to use from now on.
            permissions: This is ignored, because the records are always owner-only.
        """
        if file_format and FileFormat.from_value(file_format) != self._records.file_format:
            self._found = self._records.in_format(FileFormat.from_value(file_format))
        mode = (download_config or tfds.download.DownloadConfig()).download_mode
        self._records.prepare(again=mode is not tfds.GenerateMode.REUSE_DATASET_IF_EXISTS)

    def as_dataset(self, split: Any = None, **options: Any) -> Any:
        """Return a `tf.data.Dataset` for each split that is asked for.

        Args:
            split: A split or a slice of one, or a list or dict of them. `None` gives a dict of all.
            **options: TFDS's `batch_size`, `shuffle_files`, `decoders`, `read_config` and
                `as_supervised`. `shuffle_files` shuffles the samples too.
        """
        records = self._records
        if not find_spec("tensorflow"):
            raise ImportError(
                'tfds.load needs TensorFlow: pip install tensorflow "numpy<2.6". '
                "tfds.data_source does not.",
                name="tensorflow",
            )
        from emohevrdb.tfds.pipeline import Pipeline

        records.hold_for_reading()
        pipeline = Pipeline(self.info, self._task.fields(self._view), **options)
        return pipeline.read(spelled_out(split), super().as_dataset)

    def as_data_source(self, split: Any = None, **options: Any) -> Any:
        """Return a sequence of NumPy examples for each split that is asked for.

        Args:
            split: A split or a slice of one, or a list or dict of them. `None` gives a dict of all.
            **options: TFDS's `decoders` and `deserialize_method`.
        """
        if self.is_prepared() and self._records.file_format not in FileFormat.with_random_access():
            # `tfds.data_source` asks for a suitable format only when given no builder_kwargs.
            arguments = self.__getstate__()
            arguments["file_format"] = _random_access_format()
            builder = EmoHeVRDB(**arguments)
            builder.download_and_prepare()
            return builder.as_data_source(split, **options)
        self._records.hold_for_reading()
        sources = super().as_data_source(spelled_out(split), **options)
        cut_to_their_slices(sources)
        return sources

    def __getstate__(self) -> dict[str, Any]:
        return {
            "root": self._records.dataset_root,  # it is resolved, and keeps secrets out of pickles
            "config": self._task.value,
            "view": self._view,
            "allow_partial": self._allow_partial,
            "data_dir": self._records.chosen_data_dir,
            "file_format": self._records.file_format,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        EmoHeVRDB.__init__(self, **state)

    @property
    def _records(self) -> Records:
        """The records, or the error that the constructor has kept back."""
        if isinstance(self._found, Exception):
            raise self._found
        return self._found

    @property
    def _lacks_dataset(self) -> bool:
        """Whether the options are sound, but the dataset has not been opened or cannot be."""
        return isinstance(self._found, EmoHeVRDBError)

    @property
    def _task(self) -> Task:
        return Task(self.builder_config.name)

    def _info(self) -> Any:
        return dataset_info(self._task, self._view, os.devnull, Provenance())

    def _shard_iterators_per_split(self, dl_manager: Any) -> NoReturn:
        """TFDS requires this hook, but only its own `download_and_prepare` would call it."""
        raise NotImplementedError("The records are written by emohevrdb.tfds.writing.")


def _open_root(root: Root | DatasetRoot, **access: Any) -> DatasetRoot:
    if isinstance(root, DatasetRoot):
        return root
    try:
        return DatasetRoot(root, **access)
    except NotFoundError as error:
        if root is not None:
            raise
        remedy = f'tfds.load takes the root as builder_kwargs={{"root": ...}}. {error.remedy}'
        raise type(error)(error.path, error.cause, remedy) from None


def _default_format() -> str:
    return "tfrecord" if find_spec("tensorflow") else _random_access_format()


def _random_access_format() -> str:
    return "array_record" if find_spec("array_record") else "parquet"  # the first is Linux only
