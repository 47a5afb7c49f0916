"""FFCV. It has no clips, so it gets batches of as many single frames, or raw arrays."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import simplejpeg
from ffcv import DatasetWriter, Loader
from ffcv.fields import IntField, NDArrayField, RGBImageField
from ffcv.fields.decoders import NDArrayDecoder, SimpleRGBImageDecoder
from ffcv.loader import OrderOption
from ffcv.transforms import ToTensor

from benchmarks.work import CORES, Epoch, Settings, Work


class Decoded:
    """What the writer converts, decoded by the same fast library that we use."""

    def __init__(self, work: Work, whole_clips: bool) -> None:
        samples = work.samples()
        frames = [(path, label) for paths, label in samples for path in paths]
        self.items = samples if whole_clips else frames

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, position: int) -> tuple[np.ndarray, int]:
        paths, label = self.items[position]
        if isinstance(paths, str):
            return simplejpeg.decode_jpeg(Path(paths).read_bytes()), label
        return np.stack([simplejpeg.decode_jpeg(Path(path).read_bytes()) for path in paths]), label


def _convert(work: Work, mode: str, folder: Path | str) -> str:
    path = f"{folder}/{work.task()}-{mode}.beton"
    field = RGBImageField(write_mode=mode, jpeg_quality=95)
    if mode == "arrays":
        field = NDArrayField(np.dtype("uint8"), (work.length, 224, 224, 3))
    # A page of 32 MB holds seven clips with little waste.
    fields = {"pixels": field, "label": IntField()}
    writer = DatasetWriter(path, fields, page_size=1 << 25, num_workers=CORES)
    writer.from_indexed_dataset(Decoded(work, mode == "arrays"))
    return path


def _epoch(work: Work, mode: str, path: str, workers: int = CORES) -> Epoch:
    frames_per_item = work.length if mode == "arrays" else 1
    decoder = NDArrayDecoder() if mode == "arrays" else SimpleRGBImageDecoder()
    loader = Loader(
        path,
        work.batch_size * work.length // frames_per_item,
        num_workers=workers,
        order=OrderOption.RANDOM,
        os_cache=True,
        drop_last=False,
        pipelines={"pixels": [decoder, ToTensor()]},
    )
    return lambda: (len(pixels) * frames_per_item for pixels, _ in loader)


def _settings(work: Work, *modes: str) -> Settings:
    paths = {mode: _convert(work, mode, work.scratch) for mode in modes}
    return {
        f"{mode}, {workers} workers": _epoch(work, mode, path, workers)
        for mode, path in paths.items()
        for workers in sorted({max(1, CORES // 2), CORES})
    }


def jpeg(work: Work) -> Settings:
    return _settings(work, "jpg")


def raw(work: Work) -> Settings:
    return _settings(work, "raw", "arrays")


def _three_epochs(work: Work, mode: str) -> Settings:
    def run() -> Iterator[int]:
        with tempfile.TemporaryDirectory(dir=work.scratch) as folder:
            epoch = _epoch(work, mode, _convert(work, mode, folder))
            yield sum(sum(epoch()) for _ in range(3))

    return {"": run}


def three_epochs_raw(work: Work) -> Settings:
    return _three_epochs(work, "raw")


def three_epochs_jpeg(work: Work) -> Settings:
    return _three_epochs(work, "jpg")
