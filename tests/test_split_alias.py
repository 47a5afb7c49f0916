"""`val` names the validation split everywhere, and is listed nowhere."""

import json

import numpy as np
import pytest
from matplotlib import pyplot
from typer.testing import CliRunner

import emohevrdb
from emohevrdb import Split
from emohevrdb.cli import app

TASK = "static-activations"
SPLITS = ["train", "validation", "test"]


@pytest.fixture(scope="module")
def ids(tiny_root):
    return {split: emohevrdb.load(TASK, split, tiny_root).ids for split in SPLITS}


def test_the_enum():
    assert Split("val") is Split.VALIDATION
    assert [member.value for member in Split.__members__.values()] == SPLITS
    with pytest.raises(ValueError, match="valid"):
        Split("va")


def test_load(tiny_root, ids):
    with pytest.raises(ValueError, match="each split once"):
        emohevrdb.load(TASK, "val+validation", tiny_root)
    for name in ("val", "VAL"):
        data = emohevrdb.load(TASK, name, tiny_root)
        assert (data.ids, data.splits) == (ids["validation"], ("validation",))
    both = emohevrdb.load(TASK, "train+val", tiny_root)
    assert both.ids == ids["train"] + ids["validation"]


def test_torch(tiny_root, ids):
    from emohevrdb.torch import EmoHeVRDataset

    data = EmoHeVRDataset(TASK, "val", tiny_root)
    assert data.ids == EmoHeVRDataset(data.source, "val").ids == ids["validation"]


def test_an_export_has_the_full_name(tiny_root, tmp_path):
    folder = emohevrdb.export(tiny_root, tmp_path / "out", tasks=TASK, split="val")
    assert [path.name for path in (folder / TASK).iterdir()] == ["validation.parquet"]


def test_the_commands(tiny_root, tmp_path, ids):
    def run(*arguments):
        arguments = [*map(str, arguments), "--split", "val"]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    run("export", tiny_root, tmp_path / "a.npz", "--task", TASK)
    assert np.load(tmp_path / "a.npz")["split"].tolist() == ["validation"] * 7
    run("show", tiny_root, "-o", tmp_path / "a.png")
    assert pyplot.gcf().get_suptitle().endswith(": validation")
    pyplot.close("all")
    file = tmp_path / "mine.csv"
    file.write_text("id,prediction\n" + "".join(f"{id_},3\n" for id_ in ids["validation"]))
    assert (
        json.loads(run("evaluate", file, "--root", tiny_root, "--json"))["models"][0]["total"] == 7
    )


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record", "parquet"])
def test_tfds(file_format, tiny_root, tmp_path, ids):
    import tensorflow_datasets as tfds

    from emohevrdb.tfds import EmoHeVRDB

    options = {"root": tiny_root, "file_format": file_format}

    def load(split, **more):
        through = tfds.load if file_format == "tfrecord" else tfds.data_source
        name = f"emohevrdb/{TASK}"
        return through(name, split=split, data_dir=tmp_path, builder_kwargs=options, **more)

    def ids_of(data):
        rows = tfds.as_numpy(data) if file_format == "tfrecord" else data
        return [row["id"].decode() for row in rows]

    train, val, test = ids.values()
    assert ids_of(load("val")) == val
    assert ids_of(load("val[:50%]")) == val[:4]
    assert ids_of(load("train+val[2:]")) == train + val[2:]
    assert list(map(ids_of, load(["val", "test"]))) == [val, test]
    assert ids_of(load({"val": "val"})["val"]) == val
    assert ids_of(load(tfds.core.ReadInstruction("val", to=2) + "test")) == val[:2] + test
    assert list(map(ids_of, load(tfds.even_splits("val", 2)))) == [val[:4], val[4:]]
    if file_format == "tfrecord":
        assert sorted(ids_of(load("val", shuffle_files=True))) == val

    assert sorted(ids_of(load("all"))) == sorted(train + val + test)
    assert list(load(None)) == SPLITS
    splits = EmoHeVRDB(config=TASK, data_dir=tmp_path, **options).info.splits
    assert (list(splits), splits.total_num_examples) == (SPLITS, 28)
    assert splits["val"].name == "validation"


def test_the_hugging_face_builder(tiny_root, ids):
    import datasets

    from emohevrdb.huggingface import EmoHeVRDB

    def ids_of(data):
        return [row["id"] for row in data]

    train, val, test = ids.values()
    builder = EmoHeVRDB(TASK, tiny_root)
    builder.download_and_prepare()
    for read in (builder.as_dataset, builder.as_streaming_dataset):
        assert ids_of(read("val")) == ids_of(read(split=datasets.Split("val"))) == val
        assert list(read()) == SPLITS
    assert ids_of(builder.as_dataset("train+val[:2]")) == train + val[:2]
    assert ids_of(builder.as_dataset(datasets.ReadInstruction("val", to=2, unit="abs"))) == val[:2]
    assert list(map(ids_of, builder.as_dataset(["val", "test"]))) == [val, test]
    assert ids_of(builder.as_dataset("all")) == train + val + test
    assert list(builder.info.splits) == SPLITS


@pytest.mark.parametrize("streaming", [False, True])
def test_load_dataset_names_the_spelling_that_it_needs(streaming, tiny_root):
    import datasets

    from emohevrdb.huggingface import prepare

    with pytest.raises(ValueError, match="'validation'"):
        datasets.load_dataset(prepare(tiny_root, tasks=TASK), split="val", streaming=streaming)
