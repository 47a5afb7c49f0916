"""The Hugging Face folder with its batch decoder, and `imagefolder` on the same files."""

import datasets
from torch.utils.data import DataLoader

import emohevrdb.huggingface
from benchmarks.work import WORKER_COUNTS, Settings, Work, recipe


def with_batch_decoder(work: Work, modality: str = "image", **options: object) -> Settings:
    folder = emohevrdb.huggingface.prepare(work.root, tasks=work.task(modality))
    rows = datasets.load_dataset(folder, work.task(modality), split=work.split)
    data = emohevrdb.huggingface.with_decoder(rows, **options)
    return {
        "": lambda: work.epoch(data.shuffle(keep_in_memory=True).iter(work.batch_size), "label")()
    }


def model_ready(work: Work) -> Settings:
    return with_batch_decoder(work, transform=recipe(work), channels_first=True)


def imagefolder(work: Work) -> Settings:
    """It knows no clips, so it gets batches of as many single frames."""
    data = datasets.load_dataset("imagefolder", data_dir=str(work.folder), split="train")
    data, size = data.with_format("torch"), work.batch_size * work.length
    loaders = {
        f"{n} workers": DataLoader(
            data, size, shuffle=True, num_workers=n, persistent_workers=n > 0
        )
        for n in WORKER_COUNTS
    }
    return {
        name: lambda loader=loader: (len(batch["image"]) for batch in loader)
        for name, loader in loaders.items()
    }
