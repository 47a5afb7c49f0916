"""Other datasets, kept as a folder per emotion."""

import ast
import re
import struct

import numpy as np
import pytest
import torch
from matplotlib import pyplot
from PIL import Image
from torch.utils.data import ConcatDataset, DataLoader

import emohevrdb
from emohevrdb import CorruptFileError, LayoutError
from emohevrdb import transforms as T
from emohevrdb.evaluation import class_weights
from emohevrdb.torch import EmoHeVRDataset, EmotionFolder, ThreadedLoader
from tests.raw_trees import encoded
from tests.trees import CLASSES, put

FER2013 = ["angry", "disgust", "fear", "happy", "neutral", "sad", "surprise"]
GREY = np.full((48, 48), 120, np.uint8)


def folders(root, names):
    for position, name in enumerate(names):
        put(root, f"{name}/0.png", encoded(GREY + np.uint8(position)))
    return root


def emotions(data):
    """Of the folders, in the order in which `folders` made them."""
    return [CLASSES[e["label"]] for e in sorted(data, key=lambda e: e["image"][0, 0, 0].item())]


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (FER2013, {}, " ".join(CLASSES)),
        (["Surprised", "HAPPINESS", "Contempt"], {"ignore": ["contempt"]}, "Surprise Happiness"),
        (["happy", "sad"], {"ignore": "Happiness"}, "Sadness"),
        (
            range(8),
            {"order": "affectnet", "ignore": ["contempt"]},
            "Neutral Happiness Sadness Surprise Fear Disgust Anger",
        ),
        (
            range(7),
            {"order": "fer2013", "ignore": [1]},
            "Anger Fear Happiness Sadness Surprise Neutral",
        ),
        (range(1, 8), {"order": "RAF-DB"}, "Surprise Fear Disgust Happiness Sadness Anger Neutral"),
        (["AF", "sad"], {"order": {"AF": "fearful"}}, "Fear Sadness"),
        ([1, 0], {"order": ["sad", "angry"]}, "Anger Sadness"),
    ],
    ids=range(8),
)
def test_folders_get_the_released_labels(names, options, expected, tmp_path):
    assert emotions(EmotionFolder(folders(tmp_path, names), **options)) == expected.split()


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["happy", "contempt"], {}, r"ignore=\['contempt'\]"),
        (range(8), {"order": "affectnet"}, r"7: .*ignore=\['contempt'\]"),
        (range(7), {}, "Pass order="),
        (["train/happy"], {}, "If it is a split"),
        (["happy", "."], {}, "0.png"),
        (["happy/a/b/c/d"], {}, "limit of 4 nested"),
    ],
    ids=range(6),
)
def test_unknown_folders_are_refused(names, options, message, tmp_path):
    with pytest.raises(LayoutError, match=message):
        EmotionFolder(folders(tmp_path, names), **options)


@pytest.mark.parametrize(
    ("names", "order", "ignore"),
    [
        (range(7), "raf-db", ["0"]),
        (range(8), "raf-db", ["0"]),
        (range(1, 7), "raf-db", []),
        (range(7), dict(enumerate(FER2013, start=1)), ["0"]),
        (range(8), "fer2013", ["7"]),  # FER+ has eight classes in another order
        (range(1, 8), "released", ["7"]),
        (range(1, 7), "fer2013", []),
        (range(1, 7), FER2013, []),
        (range(1, 8), "affectnet", ["contempt"]),
        (range(1, 9), "affectnet", ["contempt", "8"]),
        (["00", "01"], "fer2013", ["00"]),
    ],
    ids=range(11),
)
def test_a_numbering_that_may_shift_labels_is_rejected(names, order, ignore, tmp_path):
    folders(tmp_path, names)
    for entries in ([], ignore):
        with pytest.raises(LayoutError, match="order= as a mapping") as error:
            EmotionFolder(tmp_path, order=order, ignore=entries)
        assert not re.search("ignore|raf-db", error.value.remedy)
    mapping = dict(zip(names, [*CLASSES, "contempt"], strict=False))
    data = EmotionFolder(tmp_path, order=mapping, ignore="contempt")
    assert emotions(data) == list(CLASSES[: len(names)])


def test_a_complete_custom_order_may_ignore_other_numbers(tmp_path):
    folders(tmp_path, range(3))
    with pytest.raises(LayoutError, match="2: is named by a number that order= does not"):
        EmotionFolder(tmp_path, order=["sad", "fear"])
    data = EmotionFolder(tmp_path, order=["sad", "fear"], ignore=[2])
    assert emotions(data) == ["Sadness", "Fear"]


@pytest.mark.parametrize(
    ("entry", "choices", "remaining_ids"),
    [
        ("1.jpg", ["0/1.jpg", "1/1.jpg"], ["0/1/0.png", "0/sad/0.png", "1/0.png", "1/1.jpg"]),
        (1, ["./1", "0/1"], ["0/1.jpg", "0/1/0.png", "0/sad/0.png"]),
        ("sad", ["./1", "0/sad"], ["0/1.jpg", "0/1/0.png", "0/sad/0.png"]),
    ],
)
def test_an_ambiguous_ignore_entry_is_rejected(entry, choices, remaining_ids, tmp_path):
    folders(tmp_path, ["0/1", "0/sad", "1"])
    for name in "01":
        put(tmp_path, f"{name}/1.jpg", encoded(GREY, "JPEG"))
    with pytest.raises(ValueError, match=re.escape(str(choices))):
        EmotionFolder(tmp_path, order=["fear", "sad"], ignore=[entry])
    data = EmotionFolder(tmp_path, order=["fear", "sad"], ignore=choices[:1])
    assert sorted(data.ids) == remaining_ids


@pytest.mark.parametrize(
    "path", ["0.png", "backup/0.png", "sad/backup", "sad/a/0.png", "fear/.keep"]
)
def test_the_advised_ignore_entry_excludes_only_its_path(path, tmp_path):
    put(folders(tmp_path, ["sad", "happy/backup", "happy/fear"]), path, "x")
    with pytest.raises(emohevrdb.EmoHeVRDBError) as error:
        list(EmotionFolder(tmp_path))
    entries = ast.literal_eval(re.search(r"ignore=(\[.*\])", error.value.remedy)[1])
    assert emotions(EmotionFolder(tmp_path, ignore=entries)) == ["Sadness", *["Happiness"] * 2]


def test_a_misspelt_name_to_ignore_is_refused(tmp_path):
    folders(tmp_path, FER2013)
    assert len(EmotionFolder(tmp_path, ignore=["contempt"])) == 7
    with pytest.raises(ValueError, match="nothing named 'nuetral'"):
        EmotionFolder(tmp_path, ignore=["nuetral"])


def test_other_files(tmp_path):
    for path in ("labels.csv", "happy/.DS_Store", "happy/._0.png", "happy/notes.txt"):
        put(folders(tmp_path, ["happy", "happy/Zoë"]), path, "x")
    with pytest.raises(LayoutError, match=r"notes.txt: .*ignore=\['happy/notes.txt'\]"):
        EmotionFolder(tmp_path)
    data = EmotionFolder(tmp_path, ignore="notes.txt")
    assert [example["id"] for example in data] == ["happy/0.png", "happy/Zoë/0.png"]
    (tmp_path / "fear").mkdir()
    with pytest.raises(emohevrdb.NotFoundError, match="fear: holds no image"):
        EmotionFolder(tmp_path)
    put(tmp_path, "anger.zip", "x")
    with pytest.raises(LayoutError, match=r"anger\.zip"):
        EmotionFolder(tmp_path)


@pytest.mark.parametrize(
    ("format", "mode"),
    [
        ("JPEG", "L"),
        ("JPEG", "CMYK"),
        ("PNG", "P"),
        ("PNG", "LA"),
        ("PNG", "RGBA"),
        ("PNG", "I;16"),
        ("BMP", "1"),
        ("TIFF", "I;16"),
        ("WEBP", "RGB"),
        ("GIF", "P"),
        ("PPM", "L"),
    ],
)
@pytest.mark.parametrize("shape", [(48, 48), (224, 224), (762, 562)])
def test_any_size_and_mode(format, mode, shape, tmp_path):
    pixels = np.zeros(shape, np.uint8)
    pixels[shape[0] // 2 :] = bright = 255 if mode == "1" else 120
    pixels = pixels * np.uint16(257) if mode == "I;16" else pixels
    put(tmp_path, f"sad/0.{format}", encoded(pixels, format, None if mode == "I;16" else mode))
    image = EmotionFolder(tmp_path)[0]["image"]
    assert (image.shape, image.dtype) == ((3, 224, 224), torch.uint8)
    np.testing.assert_allclose(image[:, [90, 134], 9], [[0, bright]] * 3, atol=3)


@pytest.mark.parametrize("side", [224, 200])
@pytest.mark.parametrize("metadata", ["exif", "xmp"])
def test_colours_and_a_cameras_rotation(metadata, side, tmp_path):
    pixels, exif = np.zeros((side, side, 3), np.uint8), Image.Exif()
    pixels[:, :112, 0], exif[0x0112] = 250, 6  # the left edge belongs at the top
    options = {metadata: exif if metadata == "exif" else b'<rdf:Description tiff:Orientation="6"/>'}
    put(tmp_path, "sad/0.jpg", encoded(pixels, "JPEG", **options))
    image = EmotionFolder(tmp_path)[0]["image"]
    np.testing.assert_allclose(image[:, [20, 200], 200].T, [[250, 0, 0], [0, 0, 0]], atol=6)


@pytest.mark.parametrize(
    ("bit_depth", "photometric", "expected"), [(8, 0, 204), (16, 0, 204), (16, 1, 51), (12, 1, 51)]
)
def test_tiff_bit_depth_and_polarity(bit_depth, photometric, expected, tmp_path):
    """Two pixels at a fifth of their range. Photometric interpretation 0 means white is zero."""
    pixels = b"\x33" * (bit_depth // 4)
    tags = {256: 2, 257: 1, 258: bit_depth, 262: photometric, 273: 8, 279: len(pixels)}
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<I4sH", 12, pixels, len(tags))
    put(tmp_path, "sad/0.tif", header + entries + bytes(4))
    assert EmotionFolder(tmp_path)[0]["image"].unique().tolist() == [expected]


@pytest.mark.parametrize("suffix", ["jfif", "JPE", "mpo", "apng", "dib", "pnm", "avif", "jp2"])
def test_every_suffix_of_a_supported_format(suffix, tmp_path):
    (tmp_path / "sad").mkdir()
    Image.fromarray(GREY).save(tmp_path / f"sad/0.{suffix}")
    np.testing.assert_allclose(EmotionFolder(tmp_path)[0]["image"], 120, atol=1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (encoded(GREY, "JPEG")[:-20], "truncated"),
        (b"<html>", "not an image"),
        (encoded(GREY, "TIFF", "F"), "32 bits"),
    ],
    ids=range(3),
)
def test_a_bad_image_is_named(data, message, tmp_path):
    put(folders(tmp_path, ["sad"]), "sad/1.jpg", data)
    with pytest.raises(CorruptFileError, match=f"sad/1.jpg: .*{message}"):
        list(EmotionFolder(tmp_path).loader(2))
    assert len(EmotionFolder(tmp_path, ignore="sad/1.jpg")) == 1


@pytest.mark.parametrize("first", [0, 1])
def test_it_batches_with_ours(first, tiny_root, reference_dir, tmp_path):
    steps = [T.StaticAugmentation(), T.Resize(64), T.Normalize()]
    headset = T.SimulatedHeadset(reference_dir / "blaze_face_short_range.tflite")
    ours = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=T.Compose(steps))
    other = EmotionFolder(
        folders(tmp_path, FER2013), example_transform=T.Compose([headset, *steps])
    )
    parts = [other, ours] if first else [ours, other]
    (batch,) = DataLoader(ConcatDataset(parts), 21, num_workers=first)
    assert batch["image"].shape == (21, 3, 64, 64)
    assert batch["id"] == parts[0].ids + parts[1].ids
    assert batch["label"].tolist() == [*parts[0].labels, *parts[1].labels]
    assert (batch["participant"] == -1).sum() == 7
    assert len(ours + other) == 21


def test_our_loader_gives_a_concatenation_as_the_stock_one_does(tiny_root, tmp_path):
    ours = EmoHeVRDataset("static-image", "test", tiny_root)
    both = ours + EmotionFolder(folders(tmp_path, FER2013)) + list(ours[:2])
    order = [[20, 3, 22, 14, -1, 13, 3], [0]]
    ours, stock = (kind(both, batch_sampler=order) for kind in (ThreadedLoader, DataLoader))
    for batch, expected in zip(ours, stock, strict=True):
        assert batch["id"] == expected["id"]
        assert torch.equal(batch["image"], expected["image"])


def test_it_is_scored_and_shown_under_its_own_name(tmp_path):
    data = EmotionFolder(folders(tmp_path / "fer/test", [*FER2013, "sad/$a_$"]))
    assert class_weights(data)[5] == pytest.approx(8 / 14)
    scores = emohevrdb.evaluate(data, dict.fromkeys(data.ids, 2), order="affectnet")
    assert (scores.correct, scores.total, scores.by_participant) == (2, 8, {})
    assert str(scores).startswith("fer/test, not EmoHeVRDB, static-image.")
    assert scores.to_dict()["origin"] == "other"
    assert len(scores.mistakes) == 6
    for figure in (
        emohevrdb.plot(scores),
        emohevrdb.plot(data),
        emohevrdb.plot(data, "distribution"),
    ):
        figure.canvas.draw()
        assert "fer/test" in figure.get_suptitle()
        pyplot.close(figure)
    better = emohevrdb.evaluate(data, zip(data.ids, data.labels, strict=True))
    assert emohevrdb.compare(scores, better).difference == 0.75
    with pytest.raises(ValueError, match="whom they show"):
        emohevrdb.evaluate(data, dict.fromkeys(data.ids, 2), resample="participant")
    with pytest.raises(ValueError, match="cannot be exported"):
        emohevrdb.export(data, tmp_path / "export")
    with pytest.raises(ValueError, match="cannot be cached"):
        EmoHeVRDataset(data, cache_dir=tmp_path / "cache")
