"""The random generators that users' code and samplers use, and their states."""

import random
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

State = dict[str, Any]

GENERATOR_TYPES = torch.Generator, np.random.Generator, np.random.RandomState, random.Random


def sample_seed(generator: torch.Generator | None = None) -> int:
    """Sample from `generator`, or from PyTorch's global generator for the CPU."""
    device = "cpu" if generator is None else generator.device
    seed = torch.empty((), dtype=torch.int64, device=device).random_(generator=generator)
    return int(seed.item())


def get_global_state() -> State:
    numpy_state = np.random.get_state(legacy=False)  # noqa: NPY002
    return {"torch": torch.get_rng_state(), "numpy": numpy_state, "python": random.getstate()}


def set_global_state(state: State) -> None:
    torch.set_rng_state(_to_byte_tensor(state["torch"]))
    np.random.set_state(state["numpy"])  # noqa: NPY002
    random.setstate(_to_python_state(state["python"]))


@contextmanager
def fork_global_state(seed_or_state: int | State) -> Iterator[None]:
    """Set the global generators of PyTorch, NumPy and Python, and restore them afterwards."""
    previous = get_global_state()
    try:
        if isinstance(seed_or_state, int):
            torch_seed, numpy_seed = (
                np.random.SeedSequence(seed_or_state).generate_state(2).tolist()
            )
            torch.default_generator.manual_seed(torch_seed)
            np.random.seed(numpy_seed)  # noqa: NPY002
            random.seed(seed_or_state)
        else:
            set_global_state(seed_or_state)
        yield
    finally:
        set_global_state(previous)


def get_generator_states(generators: Iterable[Any]) -> dict[str, list[Any]]:
    """Return the states by type of generator."""
    states = defaultdict[str, list[Any]](list)
    for generator in generators:
        match generator:
            case torch.Generator():
                states["torch"].append(generator.get_state())
            case np.random.Generator():
                states["numpy"].append(generator.bit_generator.state)
            case np.random.RandomState():
                states["random_state"].append(generator.get_state(legacy=False))
            case _:
                states["python"].append(generator.getstate())
    return dict(states)


def set_generator_states(generators: Iterable[Any], states: dict[str, list[Any]]) -> None:
    """A generator for which `states` has no entry stays unchanged."""
    remaining = defaultdict(list, {name: list(entries) for name, entries in states.items()})
    for generator in generators:
        match generator:
            case torch.Generator() if remaining["torch"]:
                generator.set_state(_to_byte_tensor(remaining["torch"].pop(0)))
            case np.random.Generator() if remaining["numpy"]:
                generator.bit_generator.state = remaining["numpy"].pop(0)
            case np.random.RandomState() if remaining["random_state"]:
                generator.set_state(remaining["random_state"].pop(0))
            case random.Random() if remaining["python"]:
                generator.setstate(_to_python_state(remaining["python"].pop(0)))


def _to_byte_tensor(state: Any) -> torch.Tensor:
    """A stored state is a list, or a tensor that `map_location` may have moved."""
    return torch.as_tensor(state, dtype=torch.uint8, device="cpu")


def _to_python_state(state: Any) -> tuple[Any, ...]:
    version, words, gauss = state
    return version, tuple(words), gauss
