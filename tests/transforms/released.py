"""Objects that users pickle. `released.pickle` holds them as release 0.1.0 wrote them.

It was written by running this file with that release, and is never written again.
"""

import pickle
import sys
import tempfile

import numpy as np

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer


def transforms():
    scales = np.linspace(0.1, 1, 63, dtype=np.float32)
    return [
        T.MirrorFlip(1),
        T.Subsample(4),
        T.Prefix(3),
        T.Window(2, 1),
        T.FixedShuffle(3),
        T.Resample(20, 4, interpolate=True),
        T.TemporalMean(),
        T.SelectActivations("jaw"),
        T.SimulatedHeadset(),
        T.RGChromaticity(),
        T.MappedLBP(2),
        T.StaticAugmentation(max_zoom=0.3),
        T.LowerFaceCrop(size=(8, 12)),
        T.EyeRegionCrop((8, 12)),
        T.Rectify([(0, 0), (9, 1), (8, 7), (1, 9)], size=(8, 12)),
        T.Compose([T.Window(9), T.ClipAugmentation(), Standardizer(scales / 2, scales)]),
    ]


def constants():
    """What a user's own transform may hold."""
    kinds = emohevrdb.Emotion, emohevrdb.View, emohevrdb.ViewMode, emohevrdb.Split, emohevrdb.Task
    return [member for kind in kinds for member in kind]


def scores():
    with tempfile.TemporaryDirectory() as folder:
        root = emohevrdb.synthetic.write(folder, per_class=1)
        test = emohevrdb.load("static-image", "test", root)
    return emohevrdb.evaluate(test, dict.fromkeys(test.ids, "Fear"))


def for_huggingface():
    from emohevrdb.huggingface import BatchDecoder

    return T.for_huggingface(T.Prefix(2)), BatchDecoder(T.Prefix(2), channels_first=True)


if __name__ == "__main__":
    parts = {make.__name__: make() for make in (transforms, constants, scores, for_huggingface)}
    # As NumPy 1 spells its module, which NumPy 2 reads too.
    pickled = {
        k: pickle.dumps(v, 2).replace(b"numpy._core", b"numpy.core") for k, v in parts.items()
    }
    sys.stdout.buffer.write(pickle.dumps(pickled, 4))
