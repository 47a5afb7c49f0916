"""The PyTorch adapter."""

import tempfile
from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.work import Settings, Work, recipe
from emohevrdb import load
from emohevrdb import transforms as T
from emohevrdb.evaluation import Standardizer
from emohevrdb.torch import EmoHeVRDataset

CHANNELS_LAST = {"memory_format": torch.channels_last}


def loader(
    work: Work,
    modality: str = "image",
    root: object = None,
    loading: dict | None = None,
    **options: object,
) -> Settings:
    data = EmoHeVRDataset(work.task(modality), work.split, root or work.root, **options)
    return {"": work.epoch(data.loader(work.batch_size, shuffle=True, **loading or {}), "label")}


def channels_last(work: Work) -> Settings:
    return loader(work, loading=CHANNELS_LAST)


def multimodal(work: Work) -> Settings:
    settings = loader(work, "multimodal")
    sum(settings[""]())  # the first epoch reads the activations from JSON
    return settings


def stock(work: Work) -> Settings:
    data = EmoHeVRDataset(work.task(), work.split, work.root)
    return {"": work.epoch(DataLoader(data, work.batch_size, shuffle=True))}


def cached(work: Work) -> Settings:
    return loader(work, cache_dir=work.scratch)


def cached_channels_last(work: Work) -> Settings:
    return loader(work, loading=CHANNELS_LAST, cache_dir=work.scratch)


def three_epochs(work: Work) -> Settings:
    def run() -> Iterator[int]:
        with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
            epoch = loader(work, loading=CHANNELS_LAST, cache_dir=folder)[""]
            yield sum(sum(epoch()) for _ in range(3))

    return {"": run}


def model_ready(work: Work) -> Settings:
    return loader(work, example_transform=recipe(work))


def model_ready_cached(work: Work) -> Settings:
    return loader(work, example_transform=recipe(work), cache_dir=work.scratch)


def model_ready_multimodal(work: Work) -> Settings:
    return loader(work, "multimodal", example_transform=recipe(work))


def model_ready_in_memory(work: Work) -> Settings:
    return loader(work, example_transform=recipe(work, resize_first=True), cache_device="cpu")


def mirrored(work: Work) -> Settings:
    return loader(work, example_transform=T.MirrorFlip())


def model_ready_with_fields(work: Work) -> Settings:
    """With 512 features for each frame, and a weight."""
    source = load(work.task(), work.split, work.root)
    features = torch.zeros(len(source), work.length, 512)
    source = source.with_field("features", features).with_field("weight", source.labels / 7)
    data = EmoHeVRDataset(source, example_transform=recipe(work))
    return {"": work.epoch(data.loader(work.batch_size, shuffle=True), "label")}


def standardized(work: Work) -> Settings:
    scale = Standardizer.fit(load(work.task("activations"), work.split, work.root))
    return loader(work, "activations", example_transform=T.Compose([T.MirrorFlip(), scale]))


def tensor_dataset(work: Work) -> Settings:
    """Activations that are ready in memory, with no transform."""
    columns = load(work.task("activations"), work.split, work.root).to_numpy()
    data = TensorDataset(*(torch.from_numpy(columns[name]) for name in ("activations", "label")))
    return {"": work.epoch(DataLoader(data, work.batch_size, shuffle=True), 0)}
