"""Transforms that keep a clip's frames, activations and timestamps consistent.

Each maps an example dict of channels-last NumPy arrays to another. Those that warp or resize need
OpenCV, from the `transforms` extra.
"""

from emohevrdb.transforms.activations import REGIONS, SelectActivations
from emohevrdb.transforms.adapters import for_huggingface
from emohevrdb.transforms.augmentation import ClipAugmentation, StaticAugmentation
from emohevrdb.transforms.base import Compose, Transform
from emohevrdb.transforms.detector import Face, FaceDetector
from emohevrdb.transforms.illumination import (
    MappedLBP,
    RGChromaticity,
    lbp_codes,
    lbp_colours,
    lbp_distances,
)
from emohevrdb.transforms.mirror import MirrorFlip
from emohevrdb.transforms.normalize import Normalize
from emohevrdb.transforms.regions import EyeRegionCrop, LowerFaceCrop, Rectify, SimulatedHeadset
from emohevrdb.transforms.resize import Resize
from emohevrdb.transforms.selection import FrameSelection
from emohevrdb.transforms.temporal import (
    FixedShuffle,
    Prefix,
    Resample,
    Subsample,
    TemporalMean,
    Window,
)
from emohevrdb.transforms.tf_data import map_tf_dataset

__all__ = [
    "REGIONS",
    "ClipAugmentation",
    "Compose",
    "EyeRegionCrop",
    "Face",
    "FaceDetector",
    "FixedShuffle",
    "FrameSelection",
    "LowerFaceCrop",
    "MappedLBP",
    "MirrorFlip",
    "Normalize",
    "Prefix",
    "RGChromaticity",
    "Rectify",
    "Resample",
    "Resize",
    "SelectActivations",
    "SimulatedHeadset",
    "StaticAugmentation",
    "Subsample",
    "TemporalMean",
    "Transform",
    "Window",
    "for_huggingface",
    "lbp_codes",
    "lbp_colours",
    "lbp_distances",
    "map_tf_dataset",
]
