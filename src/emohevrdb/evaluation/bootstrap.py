"""The bootstrap of a sum of small integers, without resampling a single row."""

from dataclasses import dataclass

import numpy as np

from emohevrdb.spec.arrays import Indices

DRAWS = 1_000_000
_INTERVAL = (0.025, 0.975)


@dataclass(frozen=True)
class Resampled:
    """How many draws gave each possible sum."""

    observed: int
    sums: Indices
    counts: Indices

    def interval(self, divisor: float) -> tuple[float, float]:
        """The 2.5th and 97.5th percentiles."""
        reached = self.counts.cumsum()
        low, high = self.sums[np.searchsorted(reached, np.multiply(_INTERVAL, reached[-1]))]
        return float(low / divisor), float(high / divisor)

    def p_value(self) -> float:
        """Two-sided, for a true sum of 0. Sums are integers, so ties count exactly."""
        is_as_extreme = np.abs(self.sums - self.observed) >= abs(self.observed)
        return float((self.counts[is_as_extreme].sum() + 1) / (self.counts.sum() + 1))


def resample_sum(strata: list[Indices], draws: int, seed: int) -> Resampled:
    """Resample each stratum with replacement, `draws` times, and add up all its values.

    The sum of n resampled values follows the n-fold convolution of their frequencies, and the tally
    of many such sums is one multinomial draw from that. So the cost does not grow with `draws`.
    """
    if not 1 <= draws <= 10**12:
        raise ValueError(f"draws must be from 1 to 10**12, not {draws}.")
    lowest = sum(int(values.min()) * len(values) for values in strata)
    highest = sum(int(values.max()) * len(values) for values in strata)
    sums = np.arange(lowest, highest + 1)
    spectrum = np.ones(len(sums) // 2 + 1, complex)
    for values in strata:
        frequencies = np.bincount(values - values.min()) / len(values)
        spectrum *= np.fft.rfft(frequencies, len(sums)) ** len(values)
    # Rounding removes the transform's noise, which differs between machines.
    chances = np.fft.irfft(spectrum, len(sums)).round(12).clip(0)
    counts = np.random.default_rng(seed).multinomial(int(draws), chances / chances.sum())
    return Resampled(sum(int(values.sum()) for values in strata), sums, counts)
