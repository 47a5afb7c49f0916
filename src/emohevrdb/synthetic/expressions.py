"""Invents the activations of a reenactment. The faces are drawn from them."""

import numpy as np

from emohevrdb.spec.arrays import ActivationArray
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS, Emotion
from emohevrdb.spec.names import SampleId

# Peak activation of every channel that starts with the name.
_PEAKS: dict[Emotion, dict[str, float]] = {
    Emotion.ANGER: {"BrowLowerer": 0.8, "LidTightener": 0.6, "LipPressor": 0.8, "LipTight": 0.7},
    Emotion.DISGUST: {"NoseWrinkler": 0.8, "UpperLipRaiser": 0.8, "BrowLowerer": 0.4},
    Emotion.FEAR: {"LipStretcher": 0.85, "InnerBrowRaiser": 0.6, "UpperLid": 0.6, "JawDrop": 0.3},
    Emotion.HAPPINESS: {"LipCornerPuller": 0.9, "CheekRaiser": 0.7, "Dimpler": 0.3, "JawDrop": 0.1},
    Emotion.NEUTRAL: {},
    Emotion.SADNESS: {"LipCornerDepressor": 0.85, "ChinRaiser": 0.6, "InnerBrowRaiser": 0.5},
    Emotion.SURPRISE: {"JawDrop": 0.9, "OuterBrowRaiser": 0.8, "UpperLid": 0.7, "LipFunneler": 0.4},
}
_SMALLEST_FLOAT32 = 1.401298e-45


def channels(prefix: str) -> list[int]:
    return [channel for channel, name in enumerate(ACTIVATION_NAMES) if name.startswith(prefix)]


def invent_activations(sample_id: SampleId, seed: int, rows: int, peak_row: int) -> ActivationArray:
    """(rows, 63): an expression that builds up to its peak, over personal habits."""
    person = np.random.default_rng([seed, sample_id.participant])
    rng = np.random.default_rng([seed, sample_id.timestamp_ms])
    peak = np.zeros(CHANNELS)
    for prefix, strength in _PEAKS[sample_id.emotion].items():
        peak[channels(prefix)] = strength * rng.uniform(0.75, 1.1)
    peak *= person.uniform(0.8, 1.1) * rng.uniform(0.92, 1.08, CHANNELS)
    resting = 0.14 * person.random(CHANNELS) ** 3 + 0.1 * rng.random(CHANNELS) ** 4
    progress = np.clip(np.arange(rows) / peak_row, 0, 1)[:, None]
    values = resting + peak * progress**2 * (3 - 2 * progress)
    values = np.clip(values + rng.normal(0, 0.006, values.shape), 0, 1)
    values[(values == 0) & (rng.random(CHANNELS) < 0.5)] = _SMALLEST_FLOAT32
    return values.astype(np.float32)
