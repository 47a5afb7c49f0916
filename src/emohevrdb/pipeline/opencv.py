"""OpenCV. Import this inside functions, so that the other transforms work without it."""

from emohevrdb.spec.errors import needs_extra

with needs_extra("transforms"):
    import cv2

# Examples already run in parallel, so OpenCV's own threads would only compete with ours,
# and its pool does not survive a fork on every platform.
cv2.setNumThreads(0)

__all__ = ["cv2"]
