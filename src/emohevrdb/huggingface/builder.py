"""The datasets script: a loading script up to datasets 3.6, and an importable builder on any.

datasets 3.6 runs a copy of this file, so its imports are absolute.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any, ClassVar

import datasets

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.root import Root, StorageOptions
from emohevrdb.exporting.features import features, storable
from emohevrdb.exporting.shards import shards
from emohevrdb.huggingface.arrow_cache import ARROW_FILES, build, datasets_cache
from emohevrdb.huggingface.source import Source
from emohevrdb.spec.errors import EmoHeVRDBError
from emohevrdb.spec.facts import View
from emohevrdb.spec.names import spell_out_splits
from emohevrdb.spec.tasks import Example, Task
from emohevrdb.storage.secrets import Password


class EmoHeVRDB(datasets.GeneratorBasedBuilder):  # type: ignore[misc]
    """Builds one task for `datasets`, with the options of `emohevrdb.load`.

    `config_name` is the task, and `data_dir` is another name for `root`.
    """

    BUILDER_CONFIGS: ClassVar = [datasets.BuilderConfig(name=task.value) for task in Task]
    DEFAULT_WRITER_BATCH_SIZE = 32  # 1,000 embedded clips would take gigabytes

    def __init__(
        self,
        config_name: str | None = None,
        root: Root = None,
        *,
        view: str | View = "both",
        allow_partial: bool = False,
        storage_options: StorageOptions = None,
        password: Password = None,
        data_dir: Root = None,
        cache_dir: PathLike | None = None,
        **options: Any,
    ) -> None:
        task = Task(config_name or "")
        if root is not None and data_dir is not None:
            raise TypeError("root and data_dir mean the same. Give one of them.")
        source = Source(
            data_dir if root is None else root,
            task,
            view=view,
            allow_partial=allow_partial,
            storage_options=storage_options,
            password=password,
        )
        parent = datasets_cache(cache_dir)
        self._cache = source.cache(parent, "Arrow cache", patterns=ARROW_FILES)
        self._cache.discard_damage()  # the constructor reads what is there
        self._splits = source.contents[task]
        options["dataset_name"] = self._cache.path.name  # names the cache folder
        super().__init__(config_name=task.value, cache_dir=str(parent), **options)

    def download_and_prepare(self, output_dir: object = None, **options: Any) -> None:
        """Write the Arrow cache. Nothing is downloaded, unless the root is a URL."""
        if output_dir is not None:
            raise ValueError("Others could read what goes to output_dir. Use emohevrdb.export.")
        reuse = datasets.DownloadMode.REUSE_DATASET_IF_EXISTS
        again = datasets.DownloadMode(options.pop("download_mode", None) or reuse) != reuse
        write = partial(super().download_and_prepare, **options)
        try:
            self._cache.fill(partial(build, self._cache, self.cache_dir, write), again=again)
            write()  # it finds the files in their place
        except datasets.exceptions.DatasetGenerationError as error:
            if isinstance(error.__cause__, EmoHeVRDBError):  # the wrapper's text names no file
                raise error.__cause__ from None
            raise

    def as_dataset(self, split: Any = None, *arguments: Any, **options: Any) -> Any:
        """Return the prepared rows of a split, or of all. `val` means `validation`."""
        return super().as_dataset(_spelled_out(split), *arguments, **options)

    def as_streaming_dataset(self, split: Any = None, *arguments: Any, **options: Any) -> Any:
        """Return a stream of a split, or of all. `val` means `validation`."""
        return super().as_streaming_dataset(_spelled_out(split), *arguments, **options)

    def _info(self) -> datasets.DatasetInfo:
        first = next(iter(self._splits.values()))
        declared = datasets.Features.from_dict(features(first.fields))
        return datasets.DatasetInfo(features=declared, **first.provenance.info_texts())

    def _split_generators(self, dl_manager: object) -> list[datasets.SplitGenerator]:
        generators = []
        for split, dataset in self._splits.items():
            parts = [dataset[positions] for positions in shards(len(dataset))]
            generators.append(datasets.SplitGenerator(split.value, {"parts": parts}))
        return generators

    def _generate_examples(self, parts: list[Dataset]) -> Iterator[tuple[str, Example]]:
        for shard in parts:
            fields = shard.fields
            for example in shard.encoded_examples():
                yield example["id"], storable(example, fields, lambda jpeg: jpeg.local_path)


def _spelled_out(split: Any) -> Any:
    return spell_out_splits(split, _instruction)


def _instruction(split: Any) -> Any:
    """`datasets` reads the text of these objects as it reads the objects."""
    if isinstance(split, datasets.NamedSplit | datasets.ReadInstruction):
        text = _spelled_out(str(split))
        return split if text == str(split) else text
    return split
