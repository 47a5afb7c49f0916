"""EmoHeVRDB for PyTorch."""

from emohevrdb.spec.errors import needs_extra

with needs_extra("torch"):
    from emohevrdb.torch.batch_transform import BatchTransform
    from emohevrdb.torch.dataset import EmoHeVRDataset
    from emohevrdb.torch.folder import EmotionFolder
    from emohevrdb.torch.loader import ThreadedLoader

__all__ = ["BatchTransform", "EmoHeVRDataset", "EmotionFolder", "ThreadedLoader"]
