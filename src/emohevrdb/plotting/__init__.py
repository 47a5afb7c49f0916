"""Pictures of samples and datasets."""

from emohevrdb.plotting.files import save, save_gif
from emohevrdb.plotting.kinds import plot

__all__ = ["plot", "save", "save_gif"]
