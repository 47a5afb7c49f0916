"""Counter-based random numbers.

A sample's parameters depend on its seed alone: not on the other samples of its batch, the number
of threads or the device. So batches can be split or merged without changing any result.
"""

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_64_intdigest

Seeds = NDArray[np.uint64]  # one for each sample

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
_INCREMENT = np.uint64(0x9E3779B97F4A7C15)
_MULTIPLIERS = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_VALUES_PER_STREAM = 1 << 32


class BatchRng:
    """The random numbers of one transform, which `stream` numbers, for a batch."""

    def __init__(self, seeds: Seeds, stream: int) -> None:
        self._seeds, self._stream = seeds, stream
        self._counter = stream * _VALUES_PER_STREAM

    def random(self, count: int) -> NDArray[np.float64]:
        """Return uniform values in [0, 1), with the shape (count, B)."""
        counters = np.arange(self._counter, self._counter + count, dtype=np.uint64)
        self._counter += count
        return (_mix_bits(self._seeds + counters[:, None] * _INCREMENT) >> 11) * 2.0**-53

    def create_generator(self, index: int) -> np.random.Generator:
        """Return the generator that a user's transform gets for the sample at `index`."""
        return np.random.default_rng([int(self._seeds[index]), self._stream])


def derive_seeds(batch_seeds: int | Seeds, indices: NDArray[np.integer]) -> Seeds:
    """Return the seed of the sample at each of `indices` within its batch."""
    return _mix_bits(np.asarray(batch_seeds, np.uint64) + indices.astype(np.uint64) * _INCREMENT)


def sample_global_seed(sample_id: object) -> int:
    """Sample a seed from NumPy's global state. `sample_id` separates forked processes."""
    seed = np.random.randint(2**31)  # noqa: NPY002
    return xxh3_64_intdigest(str(sample_id).encode(errors="backslashreplace"), seed)


def _mix_bits(values: Seeds) -> Seeds:
    values = (values ^ (values >> 30)) * _MULTIPLIERS[0]
    values = (values ^ (values >> 27)) * _MULTIPLIERS[1]
    return np.asarray(values ^ (values >> 31), np.uint64)
