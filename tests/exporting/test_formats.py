"""Format version 1, as docs/export.md states it.

People keep exports for years. A change that fails these tests needs a new format version.
"""

import json
import shutil

import datasets
import numpy as np
import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import emohevrdb
from tests.archives import PASSWORD, SFEA, SI, files_of, pack
from tests.exporting.released import (
    EMOTIONS,
    assert_released,
    expected_example,
    set_activations,
    source_files,
)

pytestmark = pytest.mark.usefixtures("caches")
TASKS = [task.value for task in emohevrdb.Task]
SPLITS = ["train", "validation", "test"]
NAMES = list(emohevrdb.ACTIVATION_NAMES)
COMMON = ["id", "reenactment_id", "label", "participant", "level", "emoji", "timestamp_ms"]
ABOUT = ["format_version", "synthetic", "notice"]


def assert_provenance(about, synthetic=True):
    assert about["format_version"] == 1
    assert about["synthetic"] == synthetic
    terms = "Do not upload or share" if synthetic else "share it only as its participants"
    assert terms in str(about["notice"])
    assert ("synthetic" in str(about["notice"])) == synthetic


def all_ids(root, task):
    return [id_ for split in SPLITS for id_ in emohevrdb.load(task, split, root).ids]


@pytest.fixture(scope="module")
def folder(tiny_root, tmp_path_factory):
    """With embedded images. Moved, and its source deleted, to show that it stands alone."""
    place = tmp_path_factory.mktemp("export")
    source = shutil.copytree(tiny_root, place / "source")
    emohevrdb.export(source, place / "first", embed_images=True)
    shutil.rmtree(place / "source")
    yield (place / "first").rename(place / "moved")
    shutil.rmtree(place)


def test_the_files_of_a_folder(folder):
    files = ["README.md", "emohevrdb.json", *(f"{t}/{s}.parquet" for t in TASKS for s in SPLITS)]
    manifest = json.loads((folder / "emohevrdb.json").read_text())
    assert sorted(files_of(folder)) == sorted(manifest["files"]) == sorted(files)
    assert_provenance(manifest)
    assert manifest["notice"] in (folder / "README.md").read_text()


def test_the_columns_of_parquet(folder):
    image = pa.struct({"bytes": pa.binary(), "path": pa.string()})
    channels = pa.list_(pa.float32(), 63)
    common = [(name, pa.string() if name.endswith("id") else pa.int64()) for name in COMMON]
    still = [("image", image), ("activations", channels)]
    clip = [("frame_timestamps_ms", pa.list_(pa.int64(), 30)), ("reference_index", pa.int64())]
    clip += [("frames", pa.list_(image)), ("activations", pa.list_(channels, 30))]
    for task, columns in {"static-multimodal": still, "dynamic-multimodal": clip}.items():
        schema = pq.read_schema(folder / task / "test.parquet")
        assert schema.equals(pa.schema([*common, ("view", pa.int64()), *columns]))
        about = json.loads(schema.metadata[b"emohevrdb"])
        assert_provenance(about)
        assert (about["task"], about["view"]) == (task, "both")


@pytest.mark.parametrize("task", TASKS)
def test_load_dataset_opens_a_folder(task, folder, tiny_root):
    splits = datasets.load_dataset(str(folder), task)
    assert [id_ for split in splits.values() for id_ in split["id"]] == all_ids(tiny_root, task)
    assert_released(splits["train"].with_format("numpy")[-1], tiny_root, task)
    stream = datasets.load_dataset(str(folder), task, split="test", streaming=True)
    assert_released(next(iter(stream.with_format("numpy"))), tiny_root, task)


def test_pandas_opens_it_and_finds_the_original_jpegs(folder, tiny_root):
    row = pandas.read_parquet(folder / "dynamic-multimodal" / "test.parquet").iloc[3]
    originals = [file.read_bytes() for file in source_files(tiny_root, "di", row["id"])]
    assert list(row["frames"]) == [{"bytes": data, "path": None} for data in originals]
    expected = expected_example(tiny_root, "dynamic-multimodal", row["id"])
    assert np.stack(row["activations"]).tobytes() == expected["activations"].tobytes()


def test_one_parquet_file(tiny_root, tmp_path):
    task = "static-multimodal"
    path = emohevrdb.export(tiny_root, tmp_path / "a.parquet", tasks=task, view="paired")
    table = pandas.read_parquet(path)
    assert list(table) == [*COMMON, "image", "side_image", "activations", "split"]
    assert table["split"].tolist() == ["train"] * 14 + ["validation"] * 7 + ["test"] * 7
    loaded = datasets.Dataset.from_parquet(str(path)).remove_columns("split")
    assert loaded.features["label"].names == EMOTIONS
    assert_released(loaded.with_format("numpy")[20], tiny_root, task)


@pytest.mark.parametrize("task", ["static-activations", "dynamic-activations"])
def test_npz(task, tiny_root, tmp_path):
    with np.load(emohevrdb.export(tiny_root, tmp_path / "a.NPZ", tasks=task)) as file:
        arrays = dict(file)
    assert_provenance(arrays)
    assert arrays.pop("task") == task
    assert arrays.pop("activation_names").tolist() == NAMES
    assert arrays.pop("emotion_names").tolist() == EMOTIONS
    assert arrays.pop("split").tolist() == ["train"] * 14 + ["validation"] * 7 + ["test"] * 7
    assert arrays["id"].tolist() == all_ids(tiny_root, task)
    for row in range(28):
        example = {name: array[row] for name, array in arrays.items() if name not in ABOUT}
        assert_released(example, tiny_root, task)


def test_csv_of_clips(tiny_root, tmp_path):
    task = "dynamic-activations"
    table = pandas.read_csv(emohevrdb.export(tiny_root, tmp_path / "a.csv", tasks=task))
    per_frame = ["frame_index", "frame_timestamp_ms"]
    assert list(table) == [*COMMON, "reference_index", "split", *per_frame, *NAMES, *ABOUT]
    assert table["id"].unique().tolist() == all_ids(tiny_root, task)
    assert_provenance(table.iloc[-1])
    for _, clip in table.groupby("id"):
        assert clip["frame_index"].tolist() == list(range(30))
        example = dict(clip.iloc[29][[*COMMON, "reference_index"]])
        example["frame_timestamps_ms"] = clip["frame_timestamp_ms"].to_numpy()
        example["activations"] = clip[NAMES].to_numpy(np.float32)
        assert_released(example, tiny_root, task)


def test_any_float32_keeps_its_bits_in_every_format(tiny_copy, tmp_path):
    task = "static-activations"
    bits = np.random.default_rng(0).integers(0, 0x3F800001, (28, 63), np.uint32)
    # Subnormals, the ends of the range, and the value whose shortest decimal fails via float64.
    bits[0, :5] = 1, 0x007FFFFF, 0, 0x3F800000, 0x15AE43FD
    for id_, values in zip(all_ids(tiny_copy, task), bits.view(np.float32), strict=True):
        set_activations(tiny_copy, id_, values.tolist())
    npz, csv, parquet = (
        emohevrdb.export(tiny_copy, tmp_path / name, tasks=task)
        for name in ("a.npz", "a.csv", "a.parquet")
    )
    table = pandas.read_csv(csv)
    assert list(table) == [*COMMON, "split", *NAMES, *ABOUT]
    assert table[NAMES].to_numpy(np.float32).tobytes() == bits.tobytes()
    assert np.load(npz)["activations"].tobytes() == bits.tobytes()
    assert np.stack(pandas.read_parquet(parquet)["activations"]).tobytes() == bits.tobytes()


def test_only_synthetic_data_is_called_synthetic(tiny_copy, tmp_path):
    (tiny_copy / SFEA / "synthetic.json").unlink()
    options = {"tasks": "static-activations", "allow_partial": True}
    folder = emohevrdb.export(tiny_copy, tmp_path / "out", **options)
    assert_provenance(json.loads((folder / "emohevrdb.json").read_text()), synthetic=False)
    assert "synthetic" not in (folder / "README.md").read_text().lower()
    table = pandas.read_csv(emohevrdb.export(tiny_copy, tmp_path / "a.csv", **options))
    assert_provenance(table.iloc[0], synthetic=False)


def test_a_selection_keeps_its_order_and_is_filed_by_split(tiny_root, tmp_path):
    loaded = emohevrdb.load("static-activations", "train+validation+test", tiny_root)
    chosen = loaded.select(lambda sample: sample.split != "validation", emotions="Fear")[::-1]
    assert np.load(emohevrdb.export(chosen, tmp_path / "a.npz"))["id"].tolist() == chosen.ids
    splits = datasets.load_dataset(str(emohevrdb.export(chosen, tmp_path / "fear")))
    assert {name: list(split["id"]) for name, split in splits.items()} == {
        "train": [id_ for id_ in chosen.ids if id_[14] == "0"],
        "test": [id_ for id_ in chosen.ids if id_[14] == "2"],
    }


def test_an_encrypted_zip_is_exported_without_its_password(tiny_root, tmp_path):
    archive = pack(tmp_path / "locked.zip", files_of(tiny_root, SI), "aes")
    folder = emohevrdb.export(archive, tmp_path / "out", split="test", password=PASSWORD)
    test = datasets.load_dataset(str(folder), split="test")
    assert_released(test.with_format("numpy")[0], tiny_root, "static-image")
    assert not any(PASSWORD.encode() in content for content in files_of(folder).values())
