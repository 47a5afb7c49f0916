"""A stand-in for the Python side of a training step on a GPU: many small tensor operations."""

import time
from collections.abc import Callable
from functools import partial

import torch

SECONDS = 0.03
_TRIAL_OPERATIONS = 20_000


def calibrated_step() -> Callable[[], None]:
    """A fixed amount of work, which takes `SECONDS` when nothing else runs."""
    trials = []
    for _ in range(5):
        start = time.perf_counter()
        _operations(_TRIAL_OPERATIONS)
        trials.append(time.perf_counter() - start)
    return partial(_operations, round(_TRIAL_OPERATIONS * SECONDS / min(trials)))


def _operations(count: int) -> None:
    weights = torch.ones(64, 64)
    for _ in range(count):
        weights = weights * 1.0
