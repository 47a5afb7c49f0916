"""The activations' left and right, and their regions of the face."""

import math
import re
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emohevrdb.pipeline.backends import append_axes, get_backend
from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.spec.facts import ACTIVATION_NAMES, CHANNELS
from emohevrdb.transforms.base import BatchedTransform
from emohevrdb.transforms.checks import Invariant

MIRROR_REQUIREMENTS = {
    Invariant.RAW_ACTIVATIONS: (
        "A flip swaps left and right activations, which no longer fit once each has been "
        "standardised. Put the flip or augmentation before the Standardizer."
    )
}
_CLEARLY_NEGATIVE = -0.2
_OPPOSITE = {"Left": "Right", "Right": "Left", "L": "R", "R": "L"}
# A direction anywhere in the name, or a side at its end, perhaps before Bottom or Top.
_SIDED = re.compile(r"Left|Right|[LR](?=[BT]?$)")
_MIRRORED_COLUMNS = np.array(
    [
        ACTIVATION_NAMES.index(_SIDED.sub(lambda side: _OPPOSITE[side[0]], name))
        for name in ACTIVATION_NAMES
    ]
)

_REGION_PATTERNS = {
    "brows": "Brow",
    "eyelids": "EyesClosed|Lid",
    "gaze": "EyesLook",
    "cheeks": "Cheek",
    "nose": "Nose",
    "mouth": "Lip|Mouth|Dimpler",
    "jaw": "Jaw|Chin",
    "upper": "Brow|Eyes|Lid",
    "lower": "Cheek|Nose|Lip|Mouth|Dimpler|Jaw|Chin",
}
#: The activations' names by region of the face, for `SelectActivations`.
REGIONS = {
    region: tuple(name for name in ACTIVATION_NAMES if re.search(pattern, name))
    for region, pattern in _REGION_PATTERNS.items()
}
_CHOICES = {name.lower(): (name,) for name in ACTIVATION_NAMES} | REGIONS


class SelectActivations(BatchedTransform):
    """Keeps the given activations and `REGIONS`, in that order. `names` labels the columns."""

    def __init__(self, names: str | Iterable[str]) -> None:
        wanted = [names] if isinstance(names, str) else names
        self.names = tuple(dict.fromkeys(name for entry in wanted for name in _expand(entry)))
        if not self.names:
            raise ValueError("Name at least one activation or region.")
        if len(self.names) == CHANNELS and self.names != ACTIVATION_NAMES:
            raise ValueError(
                f"This reorders all {CHANNELS} activations, which a later flip could not tell from "
                "the dataset's order. Leave the selection out."
            )
        self._columns = [ACTIVATION_NAMES.index(name) for name in self.names]

    def get_traits(self) -> Traits:
        return Traits(roles=Role.ACTIVATIONS, is_random=False)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        if "activations" in batch:
            _require_all_channels(values := batch["activations"])
            batch["activations"] = get_backend(values).take_channels(values, self._columns)

    def __repr__(self) -> str:
        return f"SelectActivations({list(self.names)})"


def mirror_activations(batch: Batch, is_flipped: NDArray[np.bool_]) -> None:
    """Swap left and right in the flipped rows. The checks do not depend on `is_flipped`."""
    if "activations" not in batch:
        return
    _require_all_channels(values := batch["activations"])
    backend = get_backend(values)
    # A Standardizer outside the same Compose shows only in its result. No noise goes this far.
    if backend.is_on_host and 4 * (values < _CLEARLY_NEGATIVE).sum() > math.prod(values.shape):
        raise ValueError(MIRROR_REQUIREMENTS[Invariant.RAW_ACTIVATIONS])
    condition = backend.asarray(append_axes(is_flipped, values.ndim))
    mirrored = backend.take_channels(values, _MIRRORED_COLUMNS)
    batch["activations"] = backend.where(condition, mirrored, values)


def _require_all_channels(activations: Any) -> None:
    if (count := activations.shape[-1]) != CHANNELS:
        raise ValueError(
            f"This transform needs all {CHANNELS} activations, but got {count}. "
            "Put SelectActivations after it."
        )


def _expand(entry: str) -> tuple[str, ...]:
    key = str(entry).strip().lower()
    if key not in _CHOICES:
        close = get_close_matches(str(entry), ACTIVATION_NAMES)
        raise ValueError(
            f"Unknown activation or region {entry!r}. "
            + (f"Did you mean {' or '.join(close)}? " if close else "")
            + f"The names are in emohevrdb.ACTIVATION_NAMES; the regions are {', '.join(REGIONS)}."
        )
    return _CHOICES[key]
