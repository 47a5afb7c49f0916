"""A loader's position in its epochs, and the `state_dict` that stores it.

A state holds no sample indices, only what the sampler started from. So every rank can resume from
the one checkpoint that a trainer writes, and a sampler may be endless.
"""

import json
from dataclasses import asdict
from typing import Any

import torch
from torch.utils import data

from emohevrdb._support.digests import digest
from emohevrdb.core.sources import find_source
from emohevrdb.torch.epochs import (
    Epoch,
    EpochSeeds,
    EpochStart,
    Loader,
    Progress,
    find_generators,
    get_sampler,
)
from emohevrdb.torch.randomness import State, get_generator_states, set_generator_states

_STATE_VERSION = 2


class LoaderState:
    """Tracks the epochs of one loader, of which several may be open at once."""

    def __init__(self) -> None:
        self.finished_epochs = 0
        self._seeds = EpochSeeds()
        self._epoch_to_resume: State | None = None
        self._open_epochs: list[Progress] = []  # the most recently advanced is last
        self._closed_epoch: Progress | None = None  # set if it was advanced after all of those

    def start_epoch(self, loader: Loader) -> Epoch:
        if (saved := self._epoch_to_resume) is None:
            epoch = Epoch(loader, self._seeds.start_epoch(loader))
            self._seeds.global_state = epoch.next_global_state
            return epoch
        start = EpochStart(**saved["start"])
        epoch = Epoch.resume(loader, start, saved["batch_count"], saved["request_count"])
        if saved["rank"] == _get_rank(loader) and saved["last_seed"] != epoch.progress.last_seed:
            raise ValueError(
                "The sampler does not repeat the saved epoch's order. Use the same sampler, and "
                "let it sample from a generator that it holds, or from global random state."
            )
        self._epoch_to_resume = None
        return epoch

    def advance(self, progress: Progress) -> None:
        """Count one delivered batch."""
        progress.advance()
        self._closed_epoch = None
        if progress not in self._open_epochs[-1:]:
            self._open_epochs = [
                *(other for other in self._open_epochs if other is not progress),
                progress,
            ]
        if progress.is_finished:
            self.finished_epochs += 1
            self.close_epoch(progress)

    def close_epoch(self, progress: Progress) -> None:
        """An epoch that ran within another, as `next(iter(loader))` does, is forgotten.

        An open epoch of one batch may itself be such a preview, and does not outrank a longer one.
        """
        if progress not in self._open_epochs:
            return
        is_latest = progress is self._open_epochs[-1] and self._closed_epoch is None
        self._open_epochs = [other for other in self._open_epochs if other is not progress]
        outer_count = self._open_epochs[-1].batch_count if self._open_epochs else 0
        if is_latest and outer_count < min(2, progress.batch_count):
            self._closed_epoch = progress

    def save(self, loader: Loader) -> State:
        """The keys are the same at every position, as `torch.distributed.checkpoint` requires."""
        progress = self._closed_epoch or next(reversed(self._open_epochs), None)
        epoch = self._epoch_to_resume
        if epoch is None and progress and not progress.is_finished:
            epoch = {
                "loader": _describe_loader(loader),
                "start": asdict(progress.start),
                "batch_count": progress.batch_count,
                "request_count": progress.request_count,
                "last_seed": progress.last_seed,
                "rank": _get_rank(loader),
            }
        self._seeds.fix_base_seed(loader.generator)
        position = {
            "seeds": asdict(self._seeds),
            "generator_states": get_generator_states(find_generators(loader)),
            "epoch": epoch,
        }
        return {
            "version": _STATE_VERSION,
            "finished_epochs": self.finished_epochs,
            "position": json.dumps(position, default=lambda array: array.tolist()),
        }

    def load(self, loader: Loader, state: State) -> None:
        version = state.get("version") if isinstance(state, dict) else None
        if version not in (1, _STATE_VERSION):
            raise ValueError(
                "This is not the state_dict of a loader, or it is from a later release."
            )
        is_current = version == _STATE_VERSION
        position = (
            json.loads(state["position"]) if is_current else _migrate_version_1(state, loader)
        )
        if epoch := position["epoch"]:  # between epochs, the data or the batch size may change
            _check_same_loader(epoch["loader"], _describe_loader(loader))
        set_generator_states(find_generators(loader), position["generator_states"])
        self.finished_epochs = state["finished_epochs"]
        self._seeds, self._epoch_to_resume = EpochSeeds(**position["seeds"]), epoch
        self._open_epochs, self._closed_epoch = [], None


def _migrate_version_1(state: State, loader: Loader) -> State:
    """Format 1 sampled each epoch from the global generators, and stored their states.

    Its sampler indexed a sum of splits in the order of the ids.
    """
    epoch = None
    if saved := state["under_way"]:
        start = saved["began_with"]
        description = dict(saved["loader"])
        ids = getattr(loader.dataset, "ids", [])
        is_sorted_by_id = digest(ids) != description["digest of ids"] == digest(sorted(ids))
        # The ids of a wrapper were not read.
        if is_sorted_by_id or description["digest of ids"] == digest(None):
            del description["digest of ids"]
        epoch = {
            "loader": description,
            "start": {
                "seed": None,
                "sampler_epoch": start["sampler_epoch"],
                "generator_states": {"torch": start["own"]},
                "global_state": start["global"],
                "is_sorted_by_id": is_sorted_by_id,
            },
            "batch_count": saved["batches"],
            "request_count": 0,
            "last_seed": saved["last_seed"],
            "rank": saved["rank"],
        }
    return {
        "seeds": {"global_state": state["random"]["global"]},
        "generator_states": {"torch": state["random"]["own"]},
        "epoch": epoch,
    }


def _check_same_loader(saved: State, current: State) -> None:
    for name, value in saved.items():
        if current[name] != value:
            raise ValueError(
                f"The state is from the middle of another loader's epoch. Its {name} was {value}, "
                f"and this one's is {current[name]}. Change that only after an epoch's last batch."
            )


def _describe_loader(loader: Loader) -> State:
    dataset: Any = loader.dataset
    return {
        "number of samples": len(dataset),
        "digest of ids": digest(_list_ids(dataset)),
        "batch size": getattr(loader.batch_sampler, "batch_size", None),
        "number of ranks": getattr(get_sampler(loader), "num_replicas", 1),
    }


def _list_ids(dataset: Any) -> Any:
    if hasattr(dataset, "ids"):
        return dataset.ids
    if (source := find_source(dataset)) is not None:
        return source.ids
    if isinstance(dataset, data.Subset):
        return [_list_ids(dataset.dataset), list(map(int, dataset.indices))]
    if isinstance(dataset, data.ConcatDataset):
        return list(map(_list_ids, dataset.datasets))
    return None


def _get_rank(loader: Loader) -> int:
    is_distributed = torch.distributed.is_available() and torch.distributed.is_initialized()
    rank = torch.distributed.get_rank() if is_distributed else 0
    return int(getattr(get_sampler(loader), "rank", rank))
