"""A DataLoader that prefetches on threads, delivers on a device and resumes in mid-epoch."""

import weakref
from collections import deque
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils import data

from emohevrdb._support.cores import thread_count, using_threads
from emohevrdb.torch.backend import has_streams
from emohevrdb.torch.chunks import Chunk
from emohevrdb.torch.epochs import add_set_epoch
from emohevrdb.torch.fetching import Fetcher, Workers, read_in_process
from emohevrdb.torch.reading import Reader
from emohevrdb.torch.state import LoaderState
from emohevrdb.torch.transfer import DevicePrefetcher, resolve_device
from emohevrdb.transforms.checks import check_count

MAX_THREADS = 1024


class ThreadedLoader(data.DataLoader[Any]):
    """The `DataLoader` that `EmoHeVRDataset.loader` returns, with the same arguments."""

    def __init__(
        self,
        dataset: data.Dataset[Any],
        batch_size: int | None = 1,
        *arguments: Any,
        device: torch.device | str | int | None = None,
        memory_format: torch.memory_format = torch.contiguous_format,
        threads: int | None = None,
        **options: Any,
    ) -> None:
        super().__init__(dataset, batch_size, *arguments, **options)
        if memory_format not in (torch.contiguous_format, torch.channels_last):
            raise ValueError(
                "memory_format must be torch.contiguous_format or, for clips too, "
                f"torch.channels_last, not {memory_format!r}."
            )
        if threads is not None:
            check_count("threads", threads, 1, MAX_THREADS)
        # Lightning rebuilds a loader from the attributes that are named like its arguments.
        self.device = None if device is None else torch.device(device)
        self.memory_format, self.threads = memory_format, threads
        self._state, self._persistent_workers = LoaderState(), list[Workers]()
        add_set_epoch(self.sampler)

    def __iter__(self) -> Any:
        return _BatchIterator(self, self._state, self._persistent_workers)

    def state_dict(self) -> dict[str, Any]:
        """Return the position after the latest batch, as a dict of numbers and strings.

        After an epoch's last batch, that is the start of the next. The entry `finished_epochs`
        counts the epochs that were read to their end.
        """
        return self._state.save(self)

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Make the next loop continue from that position, with the same order and augmentation.

        The global random generators stay unchanged.
        """
        self._state.load(self, state_dict)


class _BatchIterator:
    """One epoch. It starts at the first `__next__`, because trainers create an iterator before
    they call `set_epoch` or `load_state_dict`, and may discard it unused.
    """

    def __init__(
        self, loader: ThreadedLoader, state: LoaderState, persistent_workers: list[Workers]
    ) -> None:
        self._loader, self._state, self._persistent_workers = loader, state, persistent_workers
        self._thread_count = loader.threads or thread_count()
        self._device = None if loader.device is None else resolve_device(loader.device)
        self._chunks: Iterator[Chunk] | None = None
        self._batches: deque[Any] = deque()

    def __iter__(self) -> Iterator[Any]:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        if not self._batches:
            with using_threads(self._thread_count):
                self._finish_next_chunk()
        self._state.advance(self._progress)
        batch = self._batches.popleft()
        if self._reader and self._reader.as_supervised:
            return list(self._reader.format(batch))  # as `default_collate` gives pairs
        return batch

    def _finish_next_chunk(self) -> None:
        if self._chunks is None:
            self._chunks = iter(())  # if the start fails, the epoch is over
            self._chunks = self._start()
        batch_count = 1
        try:
            chunk = next(self._chunks)
            batch_count = len(chunk.batch_sizes) or 1
            self._batches.extend(chunk.finish(self._loader.memory_format))
        except StopIteration:
            raise
        except Exception:  # a batch that fails counts as delivered
            for _ in range(min(batch_count, len(self._progress.pending_seeds))):
                self._state.advance(self._progress)
            raise

    def _start(self) -> Iterator[Chunk]:
        loader, device = self._loader, self._device
        fetcher = Fetcher(
            dataset=loader.dataset,
            collate_fn=loader.collate_fn,
            worker_init_fn=loader.worker_init_fn,
            is_batched=loader.batch_sampler is not None,
            memory_format=loader.memory_format,
            device=device,
            thread_count=loader.threads,
        )
        self._reader = reader = fetcher.get_reader()
        epoch = self._state.start_epoch(loader)
        self._progress = epoch.progress
        weakref.finalize(self, self._state.close_epoch, epoch.progress)
        options: dict[str, Any] = {
            "pin_memory": loader.pin_memory,
            "pin_memory_device": loader.pin_memory_device,
            "timeout": loader.timeout,
        }
        if self._needs_workers(reader):
            options["pin_memory"] |= device is not None and has_streams(device)
            chunks = self._get_workers(fetcher, options).read(epoch, epoch.seed)
        else:
            chunks = read_in_process(fetcher, reader, epoch, **options)
        if device is None:
            return chunks
        return DevicePrefetcher(chunks, device, not (reader and reader.is_resident_on(device)))

    def _get_workers(self, fetcher: Fetcher, options: dict[str, Any]) -> Workers:
        if self._persistent_workers:
            return self._persistent_workers[0]
        loader = self._loader
        workers = Workers(
            fetcher,
            num_workers=loader.num_workers,
            worker_init_fn=loader.worker_init_fn,
            multiprocessing_context=loader.multiprocessing_context,
            prefetch_factor=loader.prefetch_factor,
            persistent_workers=loader.persistent_workers,
            **options,
        )
        if loader.persistent_workers:
            self._persistent_workers.append(workers)
        return workers

    def _needs_workers(self, reader: Reader | None) -> bool:
        """Batches from workers cross shared memory, which pays only for slow user code."""
        loader = self._loader
        has_user_code = reader is None or reader.has_user_code
        has_worker_options = loader.worker_init_fn is not None or loader.timeout > 0
        return loader.num_workers > 0 and (has_worker_options or has_user_code)
