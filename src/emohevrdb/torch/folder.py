"""Another dataset's faces, in the form of ours."""

from collections.abc import Iterable

from emohevrdb._support.outputs import PathLike
from emohevrdb.folders.listing import load_folder
from emohevrdb.folders.numbering import Order
from emohevrdb.torch.dataset import EmoHeVRDataset
from emohevrdb.torch.pixel_transforms import PixelTransform
from emohevrdb.transforms.base import Step


class EmotionFolder(EmoHeVRDataset):
    """A folder per emotion, as FER2013, RAF-DB and AffectNet are commonly kept.

    Its examples have the fields and labels of `static-image`, so both batch together. Each image
    is resized to 224x224 RGB. An id is a path below `root`, and what is not known is -1.

    Args:
        root: The folder of one split, with folders such as `happy` or `Anger`.
        ignore: What to exclude. Each entry is an emotion, a path below `root`, or a name that only
            one file or directory has. Any other unknown directory is an error.
        order: What numbered folders hold: `affectnet`, `fer2013`, `raf-db`, another `LabelOrder`,
            a list of emotions from 0, or a mapping from a folder's name to its emotion.
        example_transform: As in `EmoHeVRDataset`, like `transform`, `pil` and `as_supervised`.
    """

    def __init__(
        self,
        root: PathLike,
        *,
        ignore: Iterable[str | int] | str = (),
        order: Order = None,
        example_transform: Step | None = None,
        transform: PixelTransform | None = None,
        pil: bool = False,
        as_supervised: bool = False,
    ) -> None:
        super().__init__(
            load_folder(root, ignore=ignore, order=order),
            example_transform=example_transform,
            transform=transform,
            pil=pil,
            as_supervised=as_supervised,
        )
