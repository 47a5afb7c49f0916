"""More objects that users pickle. `released_model_ready.pickle` holds them from before the
transforms ran in batches. It was written by running this file, and is never rewritten.
"""

import pickle
import sys

import numpy as np

from emohevrdb import transforms as T
from emohevrdb.huggingface import BatchDecoder


def make_transforms():
    return [
        T.Resize((20, 30)),
        T.Normalize(0.5, 0.25),
        T.Compose([T.ClipAugmentation(mask_p=1), T.Resize(16), T.Normalize()]),
    ]


def make_objects():
    """`detector` has placeholder bytes for its model, which is not ours to distribute."""
    detector = T.FaceDetector.__new__(T.FaceDetector)
    detector.__setstate__({"name": "model.tflite", "model": b"placeholder"})
    steps = T.Compose([T.Prefix(2), T.Resize(16), T.Normalize()])
    return {
        "transforms": make_transforms(),
        "detector": T.SimulatedHeadset(detector),
        "decoder": BatchDecoder(steps, channels_first=True),
        "for_huggingface": T.for_huggingface(steps),
    }


def make_example(root):
    """An example with a per-frame field, whose key is pickled with it."""
    import emohevrdb

    clips = emohevrdb.load("dynamic-activations", "test", root)
    steps = np.tile(np.arange(30), (len(clips), 1))
    return clips.with_field("step", steps, per_frame=True)[0].to_example()


if __name__ == "__main__":
    sys.stdout.buffer.write(pickle.dumps(make_objects() | {"example": make_example(sys.argv[1])}))
