"""Load EmoHeVRDB: facial expressions of people wearing a VR headset.

The adapters `emohevrdb.torch`, `emohevrdb.tfds` and `emohevrdb.huggingface` are imported apart,
each with its framework.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from emohevrdb._support.version import __version__ as __version__
from emohevrdb.core.dataset import Dataset
from emohevrdb.core.loading import load
from emohevrdb.core.sample import Sample
from emohevrdb.spec.errors import (
    AccessError,
    CorruptFileError,
    CountError,
    EmoHeVRDBError,
    IncompleteError,
    LayoutError,
    MismatchError,
    NotFoundError,
    OutputError,
    PasswordError,
    ServerError,
)
from emohevrdb.spec.facts import ACTIVATION_NAMES, EMOTION_NAMES, Emotion, Split, View, ViewMode
from emohevrdb.spec.tasks import Task
from emohevrdb.validation import ValidationReport, validate

if TYPE_CHECKING:
    from emohevrdb import evaluation, plotting, recordings, synthetic, transforms
    from emohevrdb.evaluation import compare, evaluate
    from emohevrdb.exporting import export
    from emohevrdb.plotting import plot
    from emohevrdb.recordings import build, read_recording
    from emohevrdb.unpacking import unpack


__all__ = [
    "ACTIVATION_NAMES",
    "EMOTION_NAMES",
    "AccessError",
    "CorruptFileError",
    "CountError",
    "Dataset",
    "EmoHeVRDBError",
    "Emotion",
    "IncompleteError",
    "LayoutError",
    "MismatchError",
    "NotFoundError",
    "OutputError",
    "PasswordError",
    "Sample",
    "ServerError",
    "Split",
    "Task",
    "ValidationReport",
    "View",
    "ViewMode",
    "build",
    "compare",
    "evaluate",
    "evaluation",
    "export",
    "load",
    "plot",
    "plotting",
    "read_recording",
    "recordings",
    "synthetic",
    "transforms",
    "unpack",
    "validate",
]

# Imported on first use, so that `import emohevrdb` needs no extra.
_MODULES = ("evaluation", "plotting", "recordings", "synthetic", "transforms")
_FUNCTIONS = {
    "build": "recordings",
    "compare": "evaluation",
    "evaluate": "evaluation",
    "export": "exporting",
    "plot": "plotting",
    "read_recording": "recordings",
    "unpack": "unpacking",
}

if not TYPE_CHECKING:  # type checkers would accept any name

    def __getattr__(name: str) -> Any:
        if name in _MODULES:
            return import_module(f"{__name__}.{name}")
        if name in _FUNCTIONS:
            return getattr(import_module(f"{__name__}.{_FUNCTIONS[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
