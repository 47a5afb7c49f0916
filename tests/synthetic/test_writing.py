import numpy as np
import pytest
from PIL import Image

from emohevrdb import OutputError, load, synthetic
from tests.trees import DFEA_CSV, DI, SI, first, put, snapshot


def contents(root):
    return {path.relative_to(root): path.read_bytes() for path in root.rglob("*.*")}


def test_the_same_seed_writes_the_same_files_over_an_earlier_demo(tiny_root, tmp_path):
    synthetic.write(tmp_path, per_class=1, seed=5)
    assert contents(tmp_path) != contents(tiny_root)
    assert contents(synthetic.write(tmp_path, per_class=1)) == contents(tiny_root)


@pytest.mark.parametrize(
    "path", ["notes.txt", f"{SI}/test_set/Anger/1700478995850-2-1-1-0-0-0.jpg"]
)
def test_it_never_overwrites_what_it_did_not_write(tiny_copy, tmp_path, path):
    for root in (tiny_copy, tmp_path / "new"):
        put(root, path, "mine")
        before = snapshot(root)
        with pytest.raises(OutputError, match=r"not written by this library|is not empty"):
            synthetic.write(root, per_class=1)
        assert snapshot(root) == before


def test_the_quirks_of_the_release(demo_root):
    clips = load("dynamic-activations", "train", demo_root).to_numpy()
    assert 15 <= clips["reference_index"].min() < np.median(clips["reference_index"]) == 29
    gaps = np.diff(clips["frame_timestamps_ms"])
    assert 8 <= gaps.min() < 20 < 40 < gaps.max() <= 98
    assert (clips["activations"].view(np.uint32) == 1).any()
    rows = (demo_root / DFEA_CSV / "test_set.csv").read_text().splitlines()[1:]
    assert rows != sorted(rows)
    with Image.open(first(demo_root, f"{SI}/*/*/*.jpg")) as image:
        assert (image.format, image.mode, image.size) == ("JPEG", "RGB", (224, 224))


def test_a_smile_builds_up_over_the_clip(demo_root):
    happy = load("dynamic-activations", "train", demo_root).select(emotions="happiness")
    lip_corner_puller = happy.to_numpy()["activations"][:, :, 32].mean(axis=0)
    assert lip_corner_puller[-1] > lip_corner_puller[0] + 0.3


@pytest.mark.full
def test_full_data_has_files_of_the_real_size(full_root):
    sizes = [path.stat().st_size for path in full_root.glob(f"{DI}/test_set/*/*/*")]
    assert 15_000 < np.mean(sizes) < 20_000
    clips = load("dynamic-activations", "train+validation+test", full_root)
    assert (clips.column("reference_index") == 29).mean() == pytest.approx(1305 / 1727, abs=0.01)
