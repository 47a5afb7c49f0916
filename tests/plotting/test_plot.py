import json
import os
import shutil
import stat
from collections import Counter

import numpy as np
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from PIL import Image, ImageSequence

from emohevrdb import ACTIVATION_NAMES, EMOTION_NAMES, OutputError, Task, load, plot
from emohevrdb.plotting import save, save_gif
from tests.archives import DFEA, DI, SFEA, SI


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="module")
def clip(tiny_root):
    """A clip whose labelled frame is not its last."""
    clips = load("dynamic-multimodal", "train", tiny_root, view="side")
    found = min(clips, key=lambda sample: sample.reference_index)
    assert found.reference_index < 29
    return found


def drawn(axes):
    return np.asarray(axes.images[0].get_array())


def on_disk(root, pattern):
    return sorted(root.glob(pattern))


@pytest.mark.parametrize(
    ("task", "of_dataset", "of_sample"),
    [
        ("static-image", "by emotion and view", "labelled frame"),
        ("static-multimodal", "by emotion and view", "labelled frame"),
        ("dynamic-image", "by emotion and view", "film strip"),
        ("static-activations", "mean activations", "activations"),
        ("dynamic-activations", "mean activations", "over time"),
    ],
)
def test_default_pictures_are_called_synthetic(task, of_dataset, of_sample, tiny_root):
    dataset = load(task, "test", tiny_root)
    for item, subject in ((dataset, of_dataset), (dataset[0], of_sample)):
        figure = plot(item)
        assert isinstance(figure, Figure)
        assert figure.get_suptitle().startswith("Synthetic data")
        assert subject in figure.get_suptitle()


def test_data_without_the_marker_is_not_called_synthetic(tiny_root, tmp_path):
    root = shutil.copytree(tiny_root / SFEA, tmp_path / SFEA, ignore=lambda *_: ["synthetic.json"])
    sample = load("static-activations", "test", root, allow_partial=True)[0]
    assert plot(sample).get_suptitle().startswith("unmarked data (not EmoHeVRDB)")


@pytest.mark.parametrize("view", ["both", "paired", "side"])
@pytest.mark.parametrize("task", ["static-image", "dynamic-image"])
def test_grid_puts_each_face_under_its_emotion_and_view(task, view, tiny_root):
    axes = np.reshape(plot(load(task, "test", tiny_root, view=view)).axes, (-1, 7))
    cameras = [1] if view == "side" else [0, 1]
    assert [row[0].get_ylabel() for row in axes] == [("central", "side")[c] for c in cameras]
    for row, camera in zip(axes, cameras, strict=True):
        for cell, heading in zip(row, axes[0], strict=True):
            [file] = on_disk(tiny_root, f"{SI}/test_set/{heading.get_title()}/*-{camera}.jpg")
            np.testing.assert_array_equal(drawn(cell), Image.open(file))


def test_grid_never_repeats_an_example(tiny_root):
    dataset = load("static-image", "train", tiny_root, view="central").select(emotions=[2, 3])
    cells = [drawn(cell).tobytes() for cell in plot(dataset, examples=9).axes if cell.images]
    assert len(cells) == len(set(cells)) == len(dataset)


def test_strip_marks_the_labelled_frame(clip, tiny_root):
    axes = plot(clip).axes
    files = on_disk(tiny_root, f"{DI}/*/*/{clip.id}/*")
    for cell, file in zip(axes, files, strict=True):
        np.testing.assert_array_equal(drawn(cell), Image.open(file))
        offset = int(file.name[:13]) - int(clip.id[:13])
        assert cell.get_xlabel() == (f"{offset:+d} ms" if offset else "labelled")
        assert cell.spines["top"].get_visible() == (offset == 0)


def test_bars_name_the_values_of_the_labelled_frame(clip, tiny_root):
    [file] = on_disk(tiny_root, f"{SFEA}/*/*/{clip.reenactment_id}.json")
    [panel] = plot(clip, "bars").axes
    assert [label.get_text() for label in panel.get_yticklabels()] == list(ACTIVATION_NAMES)
    assert [bar.get_width() for bar in panel.patches] == pytest.approx(json.loads(file.read_text()))


def test_bars_of_a_dataset_are_means_per_emotion(tiny_root):
    axes = plot(load("dynamic-activations", "train", tiny_root), channels="jawdrop").axes
    assert [panel.get_title() for panel in axes] == list(EMOTION_NAMES)
    for panel in axes:
        files = on_disk(tiny_root, f"{SFEA}/training_set/{panel.get_title()}/*")
        mean = np.mean([json.loads(file.read_text())[24] for file in files])
        assert [bar.get_width() for bar in panel.patches] == pytest.approx([mean])


def test_timeline_uses_the_true_times(clip, tiny_root):
    files = on_disk(tiny_root, f"{DFEA}/*/*/{clip.reenactment_id}/*")
    line, marker = plot(clip, "timeline", channels=["JawDrop"]).axes[0].lines
    assert line.get_label() == "JawDrop"
    assert list(line.get_xdata()) == [int(f.name[:13]) - int(clip.id[:13]) for f in files]
    assert line.get_ydata() == pytest.approx([json.loads(f.read_text())[24] for f in files])
    assert list(marker.get_xdata()) == [0, 0]


def test_distribution_counts_each_split(tiny_root):
    figure = plot(load("static-image", "train+test", tiny_root), "distribution")
    for bars, split in zip(figure.axes[0].containers, ["training_set", "test_set"], strict=True):
        counts = Counter(file.parent.name for file in on_disk(tiny_root, f"{SI}/{split}/*/*"))
        assert list(bars.datavalues) == [counts[name] for name in EMOTION_NAMES]
    assert figure.get_suptitle().startswith("Synthetic data")


def test_impossible_requests_say_what_is_possible(tiny_root, tmp_path):
    dataset = load(Task.STATIC_MULTIMODAL, "test", tiny_root)
    for call, text in (
        (lambda: plot(dataset[0], "strip"), "Use: image, bars"),
        (lambda: plot(dataset, "pie"), "Use: grid, bars, distribution"),
        (lambda: plot(dataset[:0]), "nothing to plot"),
        (lambda: plot(dataset, examples=0), "1 to 16"),
        (lambda: plot(dataset, "bars", examples=2), "for a grid"),
        (lambda: plot(dataset, channels="JawDrop"), "for bars"),
        (lambda: plot(dataset, "bars", channels=["Smile"]), "Unknown channel 'Smile'"),
        (lambda: save_gif(dataset[0], tmp_path / "a.gif"), "dynamic-image"),
    ):
        with pytest.raises(ValueError, match=text):
            call()
    with pytest.raises(TypeError, match="not a dict"):
        plot(dataset[0].to_example())
    assert not pyplot.get_fignums()


def test_gif_keeps_the_pace_and_marks_the_labelled_frame(clip, tmp_path):
    with Image.open(save_gif(clip, tmp_path / "clip.gif")) as gif:
        pages = [
            (np.array(page.convert("RGB"), int), page.info["duration"])
            for page in ImageSequence.Iterator(gif)
        ]
    marked = [n for n, (page, _) in enumerate(pages) if abs(page[1, 1] - [230, 97, 0]).max() < 20]
    assert marked == [clip.reference_index]
    for (page, _), frame in zip(pages, clip.frames, strict=True):
        assert np.abs(page[8:216, 8:216] - frame[8:216, 8:216]).mean() < 6
    gaps = np.diff(clip.frame_timestamps_ms)
    assert np.abs([duration for _, duration in pages[:-1]] - gaps.clip(20)).max() <= 10


def test_files_are_private_and_never_overwritten_unasked(clip, tiny_root, tmp_path):
    figure = plot(clip, "image")
    for name, write, item in (("a.PNG", save, figure), ("a.gif", save_gif, clip)):
        (tmp_path / name).write_text("mine")
        with pytest.raises(OutputError, match="already exists"):
            write(item, tmp_path / name)
        assert (tmp_path / name).read_text() == "mine"
        with pytest.raises(OutputError, match="inside a subset"):
            write(item, tiny_root / SI / name)
        with pytest.raises(ValueError, match="name in"):
            write(item, tmp_path / "a.txt")
        path = write(item, tmp_path / name, overwrite=True)
        assert Image.open(path).format == name[2:].upper()
        assert os.name != "posix" or stat.S_IMODE(path.stat().st_mode) == 0o600
    assert sorted(os.listdir(tmp_path)) == ["a.PNG", "a.gif"]
