"""Each epoch's seed and order.

An epoch's seed derives from one base seed and the epoch's index. The sampler runs under global
generators that are forked with that seed, so resuming never rewinds the program's generators.
"""

import random
from collections import deque
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils import data
from xxhash import xxh3_64_intdigest

from emohevrdb._support.references import find_references
from emohevrdb.torch.randomness import (
    GENERATOR_TYPES,
    State,
    fork_global_state,
    get_generator_states,
    get_global_state,
    sample_seed,
    set_generator_states,
)

Loader = data.DataLoader[Any]


class Request(NamedTuple):
    """One batch to read. Its seed is also a checksum of the order so far."""

    indices: Any
    seed: int
    error: Exception | None = None  # the sampler's, to be raised in place of this batch


@dataclass
class EpochSeeds:
    """The sequence of a loader's epoch seeds.

    Attributes:
        sampler_epoch: The latest argument of the sampler's `set_epoch`.
        epoch_count: The number of epochs that have started since that changed.
        global_state: Set by a state of format 1, whose epochs came from the global generators.
    """

    base_seed: int | None = None
    sampler_epoch: int | None = None
    epoch_count: int = 0
    global_state: State | None = None

    def __post_init__(self) -> None:
        # What shows that the program has reseeded the generator. Neither is stored.
        self._initial_seed: int | None = None
        self._first_value: int | None = None

    def fix_base_seed(self, generator: torch.Generator | None) -> None:
        """Let a state from before the first epoch determine it. `generator` is unchanged."""
        if self.base_seed is None and self.global_state is None:
            generator = generator or torch.default_generator
            self.base_seed = sample_seed(generator.clone_state())
            self._initial_seed = generator.initial_seed()

    def start_epoch(self, loader: Loader) -> EpochStart:
        sampler_epoch, seed = get_sampler_epoch(loader), None
        if self.global_state is None:
            self._update_base_seed(loader.generator)
            if sampler_epoch != self.sampler_epoch:
                self.sampler_epoch, self.epoch_count = sampler_epoch, 0
            seed = xxh3_64_intdigest(
                f"{self.base_seed} {sampler_epoch} {self.epoch_count}".encode()
            )
            self.epoch_count += 1
        states = get_generator_states(find_generators(loader))
        return EpochStart(seed, sampler_epoch, states, self.global_state)

    def _update_base_seed(self, generator: torch.Generator | None) -> None:
        """Take a new base seed at first, and whenever the program has reseeded the generator."""
        initial_seed = (generator or torch.default_generator).initial_seed()
        value = sample_seed(generator)
        is_reseeded = self._initial_seed not in (None, initial_seed) or value == self._first_value
        if self.base_seed is None or is_reseeded:
            self.base_seed, self.epoch_count, self._first_value = value, 0, None
        self._initial_seed, self._first_value = initial_seed, self._first_value or value


@dataclass(frozen=True)
class EpochStart:
    """Everything that determines an epoch's order. It has either `seed` or `global_state`."""

    seed: int | None
    sampler_epoch: int | None
    generator_states: dict[str, list[Any]]
    global_state: State | None = None
    is_sorted_by_id: bool = False  # whether the sampler's indices refer to the sorted ids


@dataclass(eq=False)
class Progress:
    """How far an epoch has come. A loader keeps this, but not the epoch's batches."""

    start: EpochStart
    batch_count: int = 0  # delivered
    request_count: int = 0  # calls of the sampler, which is ahead
    last_seed: int = 0
    pending_seeds: deque[int] = field(default_factory=deque)

    def advance(self) -> None:
        self.batch_count += 1
        self.last_seed = self.pending_seeds.popleft()

    @property
    def is_finished(self) -> bool:
        """An `Epoch` requests the next batch before it hands one out."""
        return not self.pending_seeds


class Epoch:
    """Iterates over an epoch's requests.

    Attributes:
        next_global_state: The forked global state after the first request, if `start` has one.
    """

    def __init__(self, loader: Loader, start: EpochStart) -> None:
        self.progress = Progress(start)
        self._requests: deque[Request] = deque()
        self._is_exhausted = False
        dataset: Any = loader.dataset
        self._index_map = np.argsort(dataset.ids) if start.is_sorted_by_id else None
        sampler = loader.sampler if loader.batch_sampler is None else loader.batch_sampler
        # Forking for each batch would cost more than a batch of activations does.
        self._forks_each_request = not _is_sampled_at_start(loader)
        with fork_global_state(start.global_state or start.seed or 0):
            self._batches = iter(sampler)
            self.seed = sample_seed(loader.generator) if start.seed is None else start.seed
            self._latest_seed = self.seed
            self._request_batch()
            self.next_global_state = start.global_state and get_global_state()

    @staticmethod
    def resume(loader: Loader, start: EpochStart, batch_count: int, request_count: int) -> Epoch:
        """Replay the sampler as far as it had come, and skip the batches that were delivered."""
        generators = find_generators(loader)
        current_states = get_generator_states(generators)
        set_generator_states(generators, start.generator_states)
        if start.sampler_epoch is not None and (sampler := _get_epoch_sampler(loader)) is not None:
            sampler.set_epoch(start.sampler_epoch)
        epoch = Epoch(loader, start)
        while epoch.progress.batch_count < batch_count and next(epoch, None):
            epoch.progress.advance()
        if request_count:  # other iterators may have advanced the generators since
            while epoch.progress.request_count < request_count and not epoch._is_exhausted:
                epoch._request_batch_forked()
            set_generator_states(generators, current_states)
        return epoch

    def __iter__(self) -> Iterator[Request]:
        return self

    def __next__(self) -> Request:
        if not self._requests:
            raise StopIteration
        if len(self._requests) == 1 and not self._is_exhausted:
            self._request_batch_forked()
        return self._requests.popleft()

    def _request_batch_forked(self) -> None:
        with fork_global_state(self._latest_seed) if self._forks_each_request else nullcontext():
            self._request_batch()

    def _request_batch(self) -> None:
        indices, error = None, None
        self.progress.request_count += 1
        try:
            indices = copy(next(self._batches))  # a sampler may refill one list
        except StopIteration:
            self._is_exhausted = True
            return
        except Exception as raised:
            error = raised
        self._latest_seed = xxh3_64_intdigest(_to_bytes(indices), self._latest_seed)
        self.progress.pending_seeds.append(self._latest_seed)
        if self._index_map is not None and error is None:
            indices = self._index_map[indices].tolist()
        self._requests.append(Request(indices, self._latest_seed, error))


def add_set_epoch(sampler: object) -> None:
    """Trainers report the epoch's index through `set_epoch`, even when they restore no state."""
    is_free = not (hasattr(sampler, "set_epoch") or hasattr(sampler, "epoch"))
    if isinstance(sampler, data.Sampler) and is_free:
        vars(sampler).update(epoch=0, set_epoch=partial(setattr, sampler, "epoch"))


def get_sampler(loader: Loader) -> Any:
    if loader.batch_sampler is None:
        return loader.sampler
    return getattr(loader.batch_sampler, "sampler", loader.batch_sampler)


def get_sampler_epoch(loader: Loader) -> int | None:
    sampler = _get_epoch_sampler(loader)
    return None if sampler is None else int(sampler.epoch)


def find_generators(loader: Loader) -> list[Any]:
    """Return the loader's generator and those that its sampler refers to, but no global one."""
    roots = [loader.generator, getattr(get_sampler(loader), "generator", None)]
    if not _is_sampled_at_start(loader):
        roots += [loader.sampler, loader.batch_sampler]
    return [
        generator
        for generator in find_references(roots, lambda value: isinstance(value, GENERATOR_TYPES))
        if generator is not torch.default_generator
        and not isinstance(generator, random.SystemRandom)
        and generator is not getattr(random.random, "__self__", None)
        and generator is not getattr(np.random.random, "__self__", None)
    ]


def _get_epoch_sampler(loader: Loader) -> Any:
    """Beside a `batch_sampler`, `loader.sampler` is unused, but trainers still set its epoch."""
    samplers = get_sampler(loader), loader.sampler
    return next((s for s in samplers if hasattr(s, "set_epoch") and hasattr(s, "epoch")), None)


def _is_sampled_at_start(loader: Loader) -> bool:
    """Whether the sampler is known to use global generators only for its first batch."""
    if loader.batch_sampler is not None and type(loader.batch_sampler) is not data.BatchSampler:
        return False
    sampler = get_sampler(loader)
    return isinstance(sampler, list | range) or type(sampler).__module__.startswith("torch.")


def _to_bytes(indices: Any) -> bytes:
    """Empty for keys other than numbers and strings, which have no stable representation."""
    with suppress(ValueError, TypeError):
        if (keys := np.asarray(indices)).dtype != object:
            return keys.tobytes()
    return b""
