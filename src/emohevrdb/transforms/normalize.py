"""From bytes to the floats that a model takes."""

from collections.abc import Sequence

import numpy as np

from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.params import Normalization
from emohevrdb.pipeline.pixel_column import PixelColumn
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.transforms.base import BatchedTransform


class Normalize(BatchedTransform):
    """Turns uint8 pixels into float32: `(pixels / 255 - mean) / std`, channel by channel.

    Make it the last step, so that a loader computes it straight into the batch.

    Args:
        mean: One number, or one per channel, on a scale of 0 to 1. By default ImageNet's.
        std: Likewise. `Normalize(0, 1)` only scales to that range.
    """

    def __init__(
        self,
        mean: float | Sequence[float] = (0.485, 0.456, 0.406),
        std: float | Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        self.mean, self.std = _parse_fractions("mean", mean), _parse_fractions("std", std)
        if not all(self.std):
            raise ValueError(f"std must be above 0, not {std}.")
        if len({len(self.mean), len(self.std)} - {1}) > 1:
            raise ValueError(f"mean has {len(self.mean)} channels, but std has {len(self.std)}.")

    def get_traits(self) -> Traits:
        return Traits(roles=Role.PIXELS, is_random=False)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.update_pixels(self._normalize)

    def _normalize(self, column: PixelColumn) -> PixelColumn:
        if column.dtype != np.uint8:
            raise ValueError(
                f"Normalize needs uint8 pixels, not {column.dtype}, whose scale it cannot know. "
                "Leave out the earlier step that converts them."
            )
        channels = column.frame_shape[-1]
        if (count := max(len(self.mean), len(self.std))) not in (1, channels):
            raise ValueError(f"{self} is for {count} channels, but the pixels have {channels}.")
        means, stds = (values * (channels // len(values)) for values in (self.mean, self.std))
        offsets = tuple(-mean / std for mean, std in zip(means, stds, strict=True))
        return column.append(Normalization(tuple(1 / (255 * std) for std in stds), offsets))

    def __repr__(self) -> str:
        return f"Normalize(mean={self.mean}, std={self.std})"


def _parse_fractions(name: str, given: float | Sequence[float]) -> tuple[float, ...]:
    values = np.ravel(np.asarray(given, np.float64))
    if not (values.size and ((values >= 0) & (values <= 1)).all()):
        raise ValueError(
            f"{name} must be on a scale of 0 to 1, not {given}. Divide levels of 255 by 255."
        )
    return tuple(values.tolist())
