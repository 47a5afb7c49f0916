"""The map-style dataset."""

from copy import copy
from enum import Enum, auto
from functools import cached_property
from operator import is_
from typing import Any, Self, cast, overload

import numpy as np
import torch
from numpy.typing import NDArray
from torch.utils import data

from emohevrdb._support.outputs import PathLike
from emohevrdb.core.buffers import BufferPool
from emohevrdb.core.dataset import Dataset, Positions
from emohevrdb.core.indices import is_single_key
from emohevrdb.core.loading import load, require_as_loaded
from emohevrdb.core.root import Root, StorageOptions
from emohevrdb.core.sources import Samples, find_source
from emohevrdb.pipeline.collation import MAX_POOLED_BATCH_BYTES
from emohevrdb.spec.facts import EMOTION_NAMES, View
from emohevrdb.storage.secrets import Password
from emohevrdb.torch.compatibility import check_alignment, check_importable
from emohevrdb.torch.concatenation import CheckedConcatDataset
from emohevrdb.torch.loader import ThreadedLoader
from emohevrdb.torch.memory_cache import MemoryCache
from emohevrdb.torch.pixel_transforms import PixelTransform
from emohevrdb.torch.reading import Reader
from emohevrdb.torch.transfer import resolve_device
from emohevrdb.transforms.base import Step, flatten_steps, get_checked_steps


class _Default(Enum):
    INHERITED = auto()

    def __repr__(self) -> str:
        return "inherited"


class EmoHeVRDataset(data.Dataset[Any]):
    """A PyTorch dataset whose examples are dicts of tensors, with uint8 pixels as CHW or TCHW.

    A position or an id gives an example. A slice, a list or a mask gives another dataset.

    Args:
        task: A task's name, with the arguments of `emohevrdb.load`; or a dataset that is loaded.
            An `EmoHeVRDataset`, or a `Subset` of one, passes on its in-memory cache. It passes on
            its transforms too, unless you give `example_transform` or `transform`, even as None.
        split: By default `train`, as `view` is `both`. A loaded dataset has its own.
        example_transform: Maps the whole example, as channels-last NumPy arrays. It runs first.
        transform: Maps each pixel tensor, a whole clip at once, as in torchvision. It may also
            be from Kornia or Albumentations. Paired views get the same random parameters.
        pil: Give `transform` Pillow images instead, frame by frame, as `ToTensor` and timm's
            transforms need. All frames and views of an example get the same parameters.
        as_supervised: Give `(input, label)`, where the input is a dict if the task has several.
        cache_dir: Keeps decoded pixels there, shared by workers, ranks and later runs.
        cache_device: Decodes every sample now, applies the leading deterministic pixel transforms,
            and keeps uint8 frames and activations in the memory of this device, such as `cuda`.

    Raises:
        MemoryError: The samples do not fit on `cache_device`.

    Attributes:
        source: The `emohevrdb.Dataset` that the examples are read from.
    """

    def __init__(
        self,
        task: str | Samples,
        split: str | None = None,
        root: Root = None,
        *,
        view: str | View | None = None,
        allow_partial: bool = False,
        storage_options: StorageOptions = None,
        password: Password = None,
        example_transform: Step | _Default | None = _Default.INHERITED,
        transform: PixelTransform | _Default | None = _Default.INHERITED,
        pil: bool = False,
        as_supervised: bool = False,
        cache_dir: PathLike | None = None,
        cache_device: torch.device | str | int | None = None,
    ) -> None:
        source = find_source(task)
        if source is None:
            source = load(
                str(task),
                "train" if split is None else split,
                root,
                view="both" if view is None else view,
                allow_partial=allow_partial,
                storage_options=storage_options,
                password=password,
            )
        elif root is not None:
            raise TypeError(f"{source!r} already has its root.")
        else:
            require_as_loaded(source, split, view)
        parent = _find_parent(task)
        if parent is not None and example_transform is transform is _Default.INHERITED:
            example_transform, transform = parent.example_transform, parent.transform
            pil = pil or parent.pil
        self.source: Dataset = source
        self.example_transform: Step | None = _resolve_default(example_transform)
        self.transform: PixelTransform | None = _resolve_default(transform)
        self.pil: bool = pil
        self.as_supervised = as_supervised
        self._buffers = BufferPool(MAX_POOLED_BATCH_BYTES)
        self._cache: MemoryCache | None = None if parent is None else parent._cache  # noqa: SLF001
        device = None if cache_device is None else resolve_device(cache_device)
        if self._cache and device not in (None, self._cache.device):
            self._cache = None
        self._get_reader()  # invalid transforms raise before any cache is filled
        if cache_dir is not None:
            self.source = source.cached(cache_dir)
        if device is not None and self._cache is None:
            self._cache = MemoryCache(
                self.source, get_checked_steps(self.example_transform), device
            )

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "transform" and "source" in vars(self):  # timm's `create_loader` assigns it
            check_alignment(self.source.task, value)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        check_importable(type(self), self.example_transform, self.transform)
        return {name: value for name, value in vars(self).items() if name != "_reader"}

    @property
    def ids(self) -> list[str]:
        """Every sample's id, in order."""
        return self.source.ids

    @property
    def labels(self) -> NDArray[np.int64]:
        """Every sample's class, in order."""
        return self.source.labels

    # Unlike plain properties, these leave a subclass free to set attributes of the same names.
    @cached_property
    def classes(self) -> list[str]:
        """The names of the classes, by label."""
        return list(EMOTION_NAMES)

    @cached_property
    def targets(self) -> NDArray[np.int64]:
        """`labels`, under torchvision's name."""
        return self.labels

    @cached_property
    def participants(self) -> NDArray[np.int64]:
        """Every sample's participant, in order: the groups for cross-validation."""
        return self.source.column("participant")

    def select(self, *predicate: Any, **conditions: Any) -> Self:
        """Choose samples as `emohevrdb.Dataset.select` does, keeping the transforms and cache."""
        return self._replace_source(self.source.select(*predicate, **conditions))

    def with_field(self, name: str, values: Any, **options: Any) -> Self:
        """Add a field as `emohevrdb.Dataset.with_field` does, keeping the transforms and cache."""
        dataset = self._replace_source(self.source.with_field(name, values, **options))
        dataset._get_reader()  # noqa: SLF001  # checks the transforms against the new field
        return dataset

    def loader(
        self,
        batch_size: int | None = 1,
        *,
        device: torch.device | str | int | None = None,
        memory_format: torch.memory_format = torch.contiguous_format,
        threads: int | None = None,
        **options: Any,
    ) -> ThreadedLoader:
        """Return a DataLoader that decodes and transforms ahead on threads, straight into batches.

        Args:
            batch_size: As in `DataLoader`.
            device: Deliver every tensor there. On an accelerator, the built-in transforms run
                there too. By default it is the dataset's `cache_device`.
            memory_format: `torch.channels_last` keeps the layout in which frames are decoded.
            threads: How many threads read. By default, this process's share of the cores.
            options: Those of `DataLoader`. Workers start only if there is code of yours to run.
        """
        if device is None and self._cache and self._cache.device.type != "cpu":
            device = self._cache.device
        return ThreadedLoader(
            self, batch_size, device=device, memory_format=memory_format, threads=threads, **options
        )

    def __add__(self, other: data.Dataset[Any]) -> data.ConcatDataset[Any]:
        return CheckedConcatDataset(self, other)

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    @overload
    def __getitem__(self, key: int | np.integer[Any] | str) -> Any: ...
    @overload
    def __getitem__(self, key: slice | Positions) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        if not is_single_key(key):
            return self._replace_source(self.source[key])
        return self._get_reader().read_examples([self.source.get_index(key)])[0]

    def __getitems__(self, positions: Positions) -> list[Any]:
        if type(self).__getitem__ is not EmoHeVRDataset.__getitem__:
            return [self[position] for position in positions]
        return self._get_reader().read_examples(positions)

    def get_batch_reader(self) -> Reader | None:
        """What `loader` reads with, or None if a subclass reads samples its own way.

        :meta private:
        """
        original = EmoHeVRDataset.__getitem__, EmoHeVRDataset.__getitems__
        is_unchanged = (type(self).__getitem__, type(self).__getitems__) == original
        return self._get_reader() if is_unchanged else None

    def _get_reader(self) -> Reader:
        """Return the reader for the current attributes, which users may assign at any time."""
        transform = self.example_transform
        settings = [self.source, self._cache, self.transform, self.pil, self.as_supervised]
        settings += [] if transform is None else flatten_steps(transform)
        previous, reader = vars(self).get("_reader", ([], None))
        if len(previous) != len(settings) or not all(map(is_, previous, settings, strict=True)):
            reader = Reader(
                self.source,
                get_checked_steps(transform),
                transform=self.transform,
                pil=self.pil,
                as_supervised=self.as_supervised,
                cache=self._cache,
                buffers=self._buffers,
            )
            vars(self)["_reader"] = settings, reader
        return cast(Reader, reader)

    def _replace_source(self, source: Dataset) -> Self:
        other = copy(self)
        other.source = source
        for name in ("targets", "participants"):
            vars(other).pop(name, None)
        return other


def _find_parent(dataset: object) -> EmoHeVRDataset | None:
    while isinstance(dataset, data.Subset):
        dataset = dataset.dataset
    return dataset if isinstance(dataset, EmoHeVRDataset) else None


def _resolve_default[T](argument: T | _Default) -> T | None:
    return None if isinstance(argument, _Default) else argument
