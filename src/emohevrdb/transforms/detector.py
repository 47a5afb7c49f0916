"""Finds a face with Google's BlazeFace, which OpenCV runs from a local file."""

import threading
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emohevrdb._support.outputs import PathLike
from emohevrdb.spec.arrays import PixelArray
from emohevrdb.spec.errors import CorruptFileError
from emohevrdb.storage.local import local_path

MAX_MODEL_BYTES = 1 << 24
_SIDE = 128
_OUTPUTS = ("classificators", "regressors")
# The (x, y) of each anchor: a grid of 16 by 16 with two each, then one of 8 by 8 with six each.
_ANCHORS = np.concatenate(
    [
        (np.indices((cells, cells))[::-1].reshape(2, -1).T.repeat(each, 0) + 0.5) * _SIDE / cells
        for cells, each in ((16, 2), (8, 6))
    ]
)
_EYES_AND_TRAGIONS = [2, 3, 6, 7]  # of an anchor's pairs: centre, size, and six key points


class Face(NamedTuple):
    """A detection. Points are (x, y) in pixels from the image's top left corner."""

    score: float
    """The detector's confidence, from 0 to 1."""
    centre: tuple[float, float]
    """The centre of the face's box."""
    size: tuple[float, float]
    """The box's width and height."""
    keypoints: NDArray[np.float64]
    """Both eyes, then both ears' tragions, with the shape (4, 2)."""


class FaceDetector:
    """The detector that the dataset's authors used. Threads may share it, and a pickle holds it.

    Args:
        model: Your download of `blaze_face_short_range.tflite`.

    Raises:
        CorruptFileError: The file is not that model.
    """

    def __init__(self, model: PathLike) -> None:
        from emohevrdb.pipeline.opencv import cv2

        file = local_path(model)
        self.__setstate__({"name": file.name, "model": file.read(MAX_MODEL_BYTES)})
        try:
            self._run(np.zeros((_SIDE, _SIDE, 3), np.uint8))
        except cv2.error, ValueError:
            remedy = "Name Google's blaze_face_short_range.tflite."
            raise CorruptFileError(file, "is not BlazeFace's short-range model", remedy) from None

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self._name, "model": self._model}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._name, self._model, self._local = state["name"], state["model"], threading.local()

    def __repr__(self) -> str:
        return f"FaceDetector({self._name!r})"

    def detect(
        self, image: PixelArray, *, min_score: float = 0.4, min_side: float = 48
    ) -> Face | None:
        """Return the best face whose box is at most twice as long as wide, or None.

        Args:
            image: uint8 RGB with the shape (H, W, 3).
            min_score: The lowest score to accept.
            min_side: The shortest side of a box to accept, in pixels.
        """
        from emohevrdb.pipeline.opencv import cv2

        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise ValueError(f"Expected uint8 of (H, W, 3), not {image.dtype} of {image.shape}.")
        # The model needs a face's true proportions, so a wide image gets black bars.
        full = np.array(image.shape[1::-1])
        width, height = fitted = np.maximum(np.rint(full * _SIDE / full.max()), 1).astype(int)
        left, top = corner = (_SIDE - fitted) // 2
        square = np.zeros((_SIDE, _SIDE, 3), np.uint8)
        square[top : top + height, left : left + width] = cv2.resize(image, (width, height))
        logits, pairs = self._run(square)
        scale = full / fitted
        sizes, scores = pairs[:, 1] * scale, (1 + np.tanh(logits / 2)) / 2
        shorter, longer = sizes.min(axis=1), sizes.max(axis=1)
        is_plausible = (scores >= min_score) & (shorter >= min_side) & (longer <= 2 * shorter)
        if not is_plausible.any():
            return None
        best = np.where(is_plausible, logits, -np.inf).argmax()
        points = (pairs[best] + _ANCHORS[best] - corner) * scale
        centre, size = tuple(points[0].tolist()), tuple(sizes[best].tolist())
        return Face(float(scores[best]), centre, size, points[_EYES_AND_TRAGIONS])

    def _run(self, square: PixelArray) -> tuple[NDArray[Any], NDArray[Any]]:
        from emohevrdb.pipeline.opencv import cv2

        if not hasattr(self._local, "network"):  # a network serves one thread at a time
            self._local.network = cv2.dnn.readNetFromTFLite(np.frombuffer(self._model, np.uint8))
        self._local.network.setInput(cv2.dnn.blobFromImage(square, 1 / 127.5, mean=(127.5,) * 3))
        logits, boxes = self._local.network.forward(_OUTPUTS)
        return logits.reshape(len(_ANCHORS)), boxes.reshape(len(_ANCHORS), 8, 2)
