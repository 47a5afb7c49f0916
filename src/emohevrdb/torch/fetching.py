"""Turns an epoch's requests into chunks, in this process or in workers."""

from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NoReturn

import numpy as np
import torch
from torch.utils import data

from emohevrdb._support import threads
from emohevrdb._support.cores import using_threads
from emohevrdb.pipeline.seeds import derive_seeds
from emohevrdb.torch.backend import has_streams
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.compatibility import check_importable
from emohevrdb.torch.concatenation import CheckedConcatDataset
from emohevrdb.torch.epochs import Request
from emohevrdb.torch.randomness import fork_global_state
from emohevrdb.torch.reading import Reader
from emohevrdb.torch.tensors import set_batch_format

# Of pixels as float32. A batch that is kept holds the memory of its whole chunk.
_MAX_HOST_CHUNK_BYTES, _MAX_DEVICE_CHUNK_BYTES = 1 << 25, 1 << 27
_CHUNKS_PER_DEVICE_MEMORY = 128  # for a cache on the device, where no copy delays a large chunk
_MAX_CHUNK_SAMPLES = 1024


@dataclass(frozen=True, kw_only=True)
class Fetcher:
    """How a loader reads one chunk. A worker gets a copy."""

    dataset: Any
    collate_fn: Callable[[Any], Any]
    worker_init_fn: Callable[[int], None] | None
    is_batched: bool
    memory_format: torch.memory_format
    device: torch.device | None
    thread_count: int | None

    def __getstate__(self) -> dict[str, Any]:
        check_importable(self.collate_fn, self.worker_init_fn)
        return vars(self)

    def get_reader(self) -> Reader | None:
        """Return the reader of whole batches, or None if user code needs single examples."""
        # A trainer may rebuild a loader around a wrapper of the dataset.
        is_default = self.is_batched and self.collate_fn is data.default_collate
        get_batch_reader = getattr(type(self.dataset), "get_batch_reader", None)
        return get_batch_reader(self.dataset) if is_default and get_batch_reader else None

    def start(self, reader: Reader | None, requests: Sequence[Request]) -> threads.Work[Chunk]:
        """An error is raised with the result. User code runs under the batch's seed."""
        first = requests[0]
        try:
            if first.error:
                raise first.error
            if reader is None:
                work = threads.Work([], lambda _: Chunk([self._collate_items(first.indices)]))
            else:
                work = self._start_reading(reader, requests)
        except Exception as error:
            return threads.Work([], partial(_raise, error))
        if reader and not reader.has_user_code:
            return work
        return work.within(partial(fork_global_state, first.seed))

    def _start_reading(self, reader: Reader, requests: Sequence[Request]) -> threads.Work[Chunk]:
        sizes = [len(request.indices) for request in requests]
        if not all(sizes):
            raise IndexError("The sampler gave an empty batch.")
        if len(requests) == 1:
            seeds = derive_seeds(requests[0].seed, np.arange(sizes[0]))
            return reader.start_batch(requests[0].indices, seeds, self.memory_format, self.device)
        indices = list(chain.from_iterable(request.indices for request in requests))
        batch_seeds = np.array([request.seed for request in requests], np.uint64).repeat(sizes)
        starts = (np.cumsum(sizes) - sizes).repeat(sizes)
        seeds = derive_seeds(batch_seeds, np.arange(len(indices)) - starts)
        work = reader.start_batch(indices, seeds, self.memory_format, self.device)
        return work.then(partial(replace, batch_sizes=sizes))

    def _collate_items(self, indices: Any) -> Any:
        items = _read_items(self.dataset, indices) if self.is_batched else self.dataset[indices]
        batch = self.collate_fn(items)
        is_planar = self.memory_format == torch.contiguous_format
        return batch if is_planar else set_batch_format(batch, self.memory_format)


def _read_items(dataset: Any, positions: Any) -> Any:
    if getattr(dataset, "__getitems__", None):
        return dataset.__getitems__(positions)
    if type(dataset) not in (data.ConcatDataset, CheckedConcatDataset):
        return [dataset[position] for position in positions]
    # Asked for its samples together, a part can read them on all cores.
    starts, rows = [0, *dataset.cumulative_sizes], [range(len(dataset))[p] for p in positions]
    parts = [bisect_right(starts, row) - 1 for row in rows]
    read = {}
    for part in sorted(set(parts)):
        indices = [
            row - starts[part] for row, owner in zip(rows, parts, strict=True) if owner == part
        ]
        read[part] = iter(_read_items(dataset.datasets[part], indices))
    return [next(read[part]) for part in parts]


def read_in_process(
    fetcher: Fetcher, reader: Reader | None, requests: Iterator[Request], **options: Any
) -> Iterator[Chunk]:
    """The stock iterator over chunks that are under way, for its pinning, checks and warnings."""
    return iter(
        _create_data_loader(
            _Results(), _start_chunks(fetcher, reader, requests), _create_generator(), options
        )
    )


def _start_chunks(
    fetcher: Fetcher, reader: Reader | None, requests: Iterator[Request]
) -> Iterator[threads.Work[Chunk]]:
    if reader is None or not (max_samples := _get_max_chunk_samples(reader, fetcher.device)):
        yield from threads.ahead(fetcher.start(reader, [request]) for request in requests)
        return
    groups: deque[list[Request]] = deque()

    def start(group: list[Request]) -> threads.Work[Chunk]:
        groups.append(group)
        return fetcher.start(reader, group)

    started = map(start, _group_requests(requests, max_samples))
    for work in started if reader.is_resident_on(fetcher.device) else threads.ahead(started):
        group = groups.popleft()
        if len(group) == 1:
            yield work
        elif chunks := _try_result(work):
            yield threads.Work([], lambda _, chunks=chunks: chunks.pop())  # type: ignore[misc]
        else:  # only the batch with the invalid index or file may fail
            yield from (fetcher.start(reader, [request]) for request in group)


def _try_result(work: threads.Work[Chunk]) -> list[Chunk]:
    with suppress(Exception):
        return [work.result()]
    return []


def _get_max_chunk_samples(reader: Reader, device: torch.device | None) -> int:
    """Return 0 where batches gain nothing from sharing a chunk."""
    if reader.has_user_code or len(reader.plan.stages) > 1:
        return 0
    max_bytes, value_count = _MAX_HOST_CHUNK_BYTES, reader.result_values
    if device is not None and reader.runs_on(device):  # it converts the source frames too
        max_bytes, value_count = _MAX_DEVICE_CHUNK_BYTES, max(value_count, reader.source_values)
        if has_streams(device) and reader.is_resident_on(device):
            total_bytes = torch.get_device_module(device).get_device_properties(device).total_memory
            max_bytes = total_bytes // _CHUNKS_PER_DEVICE_MEMORY
    return min(_MAX_CHUNK_SAMPLES, max_bytes // max(4 * value_count, 1))


def _group_requests(requests: Iterable[Request], max_samples: int) -> Iterator[list[Request]]:
    """Yield runs of at most `max_samples` samples. Anything but a list of indices stands alone."""
    group: list[Request] = []
    sample_count = 0
    for request in requests:
        size = len(request.indices) if type(request.indices) is list else max_samples
        if group and sample_count + size > max_samples:
            yield group
            group, sample_count = [], 0
        group.append(request)
        sample_count += size
    if group:
        yield group


class Workers:
    """The stock loader, whose workers each read whole batches. It may outlast an epoch."""

    def __init__(self, fetcher: Fetcher, **options: Any) -> None:
        self._requests, self._generator = _Requests(), _create_generator()
        self._loader = _create_data_loader(
            _InWorker(fetcher), self._requests, self._generator, options
        )

    def read(self, requests: Iterator[Request], seed: int) -> Iterator[Any]:
        self._requests.current = requests
        self._generator.manual_seed(seed)
        return iter(self._loader)


def _create_data_loader(
    dataset: data.Dataset[Any], keys: Any, generator: torch.Generator, options: dict[str, Any]
) -> data.DataLoader[Any]:
    """With a generator of its own, so that the user's draws are the same for any workers."""
    return data.DataLoader(
        dataset, None, sampler=keys, collate_fn=_return_unchanged, generator=generator, **options
    )


class _Results(data.Dataset[Any]):
    def __getitem__(self, work: threads.Work[Any]) -> Any:
        return work.result()


class _Requests:
    current: Iterator[Request]

    def __iter__(self) -> Iterator[Request]:
        return self.current


class _InWorker(data.Dataset[Any]):
    """What `get_worker_info().dataset` is, so it passes attributes on to the user's dataset."""

    _fetcher: Fetcher

    def __init__(self, fetcher: Fetcher) -> None:
        vars(self)["_fetcher"] = fetcher

    def __getitem__(self, request: Request) -> Any:
        with using_threads(self._fetcher.thread_count):
            return self._fetcher.start(self._fetcher.get_reader(), [request]).result()

    def __len__(self) -> int:
        return len(self._fetcher.dataset)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name == "_fetcher":  # as while it is being unpickled
            raise AttributeError(name)
        return getattr(self._fetcher.dataset, name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._fetcher.dataset, name, value)


def _create_generator() -> torch.Generator:
    return torch.Generator(torch.get_default_device())  # where a stock loader draws


def _return_unchanged(batch: Any) -> Any:
    return batch


def _raise(error: Exception, _: object) -> NoReturn:
    raise error
