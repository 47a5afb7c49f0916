"""The mirror flip of a whole example."""

from dataclasses import dataclass

from emohevrdb.pipeline.batch import Batch
from emohevrdb.pipeline.plan import Traits
from emohevrdb.pipeline.schema import Role
from emohevrdb.pipeline.seeds import BatchRng
from emohevrdb.pipeline.warps import create_resize
from emohevrdb.transforms.activations import MIRROR_REQUIREMENTS, mirror_activations
from emohevrdb.transforms.base import BatchedTransform
from emohevrdb.transforms.checks import check_range


@dataclass(frozen=True)
class MirrorFlip(BatchedTransform):
    """With probability `p`, swaps left and right in the pixels and in the activations."""

    p: float = 0.5

    def __post_init__(self) -> None:
        check_range("p", self.p, 0, 1)

    def get_traits(self) -> Traits:
        requires = MIRROR_REQUIREMENTS if self.p else {}
        return Traits(roles=Role.PIXELS | Role.ACTIVATIONS, requires=requires)

    def sample_params(self, batch: Batch, rng: BatchRng) -> None:
        batch.reject_points()
        if not self.p:
            return
        is_flipped = rng.random(1)[0] < self.p
        mirror_activations(batch, is_flipped)
        batch.update_pixels(
            lambda column: column.warp(
                create_resize(len(column), column.size, column.size, is_flipped=is_flipped)
            )
        )
