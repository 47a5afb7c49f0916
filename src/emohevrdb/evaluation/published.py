"""The authors' test accuracies, and how to recognise the samples they were measured on."""

import hashlib
from collections.abc import Collection
from typing import Final

from emohevrdb.spec.names import SampleId
from emohevrdb.spec.tasks import Task

BASELINES: Final = {
    Task.STATIC_IMAGE: {
        "EfficientNet-B0": 0.6984,
        "EfficientNet-B0, 50% occluded AffectNet": 0.7011,
        "EfficientNet-B0, 20% occluded AffectNet": 0.7474,
    },
    Task.STATIC_ACTIVATIONS: {"MLP": 0.7169, "Logistic regression": 0.7302},
    Task.STATIC_MULTIMODAL: {
        "Mean of probabilities": 0.7646,
        "Late gating": 0.7897,
        "Feature gating": 0.8042,
    },
    Task.DYNAMIC_IMAGE: {"EfficientNetV2-B0 and LSTM": 0.7275},
    Task.DYNAMIC_ACTIVATIONS: {"LSTM": 0.7831},
    Task.DYNAMIC_MULTIMODAL: {
        "Mean of probabilities": 0.7844,
        "Late gating": 0.8056,
        "Feature gating": 0.8161,
    },
}

_ACII = "ACII 2024, doi:10.1109/ACII63134.2024.00014"
_AIXVR = "AIxVR 2025, doi:10.1109/AIxVR63409.2025.00048"
_MANUSCRIPT = "manuscript of 2026, github.com/thorbenortmann/emohevrdb-dfer"
_SOURCES: Final = dict.fromkeys(Task, _MANUSCRIPT) | {
    Task.STATIC_IMAGE: _ACII,
    Task.STATIC_ACTIVATIONS: _AIXVR,
    Task.STATIC_MULTIMODAL: _AIXVR,
}

# SHA-256 of the 378 reenactment ids of the test split, sorted and joined by newlines. Counts alone
# would not do: synthetic data can have them too.
_TEST_DIGEST = "9cda687bf3a2eb4f58b6e7bbc90e5f830805eb822e4148169a4f41b41749049e"


def citation(tasks: Collection[Task]) -> str:
    """Where these tasks' baselines come from, as a sentence."""
    sources = "; ".join(dict.fromkeys(_SOURCES[task] for task in tasks))
    return f"Published rows: Ortmann, Wang and Putzar, {sources}."


def has_official_test_reenactments(sample_ids: Collection[SampleId]) -> bool:
    text = "\n".join(sorted({each.reenactment_id for each in sample_ids}))
    return hashlib.sha256(text.encode()).hexdigest() == _TEST_DIGEST


def is_official_test(sample_ids: Collection[SampleId], task: Task) -> bool:
    """Whether these distinct samples are the whole test split, with each view a sample."""
    reenactments = {each.reenactment_id for each in sample_ids}
    views = 2 if task.has_pixels else 1
    has_every_view = len(sample_ids) == views * len(reenactments)
    return has_every_view and has_official_test_reenactments(sample_ids)
