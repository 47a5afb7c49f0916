"""What was built works everywhere, under its own name, and beside the released data."""

import json
import pickle
import shutil

import datasets
import numpy as np
import pytest
import tensorflow_datasets as tfds
import torch
from matplotlib import pyplot

import emohevrdb
import emohevrdb.tfds
from emohevrdb import MismatchError, build, load
from emohevrdb.evaluation import Origin, participant_folds
from emohevrdb.huggingface import prepare
from emohevrdb.torch import EmoHeVRDataset
from tests.archives import files_of, pack
from tests.raw_trees import CROP, frame_times, record, study
from tests.trees import DFEA, DFEA_CSV, DI, SFEA, SI, TASKS, expected_example, first, put

TITLE = "my-lab (not EmoHeVRDB)"
# As the first release with `build` wrote it. It must keep opening.
MARKER_1 = (
    '{"synthetic":false,"images":{"train":[0,0,0,1,0,0,0],"validation":[0,0,0,0,0,0,0],'
    '"test":[0,0,0,0,0,0,0]},"activations":{"train":[0,0,0,1,0,0,0],"validation":[0,0,0,0,0,0,0],'
    '"test":[0,0,0,0,0,0,0]},"participants":{"1":1},"format_version":1,"name":"my-lab",'
    '"ids_digest":"0","splits":{"1":"train"},"without_activations":[],"without_side_view":[]}'
)


def perfect(data):
    return dict(zip(data.ids, data.labels.tolist(), strict=True))


def assert_as_in_files(data, roots):
    for sample in data:
        expected = expected_example(roots[sample.participant], data.task, sample.id)
        np.testing.assert_equal(sample.to_example(), expected)


@pytest.mark.parametrize("task", TASKS)
def test_every_task_loads(task, built):
    data = load(task, "train+val+test", built)
    assert len(data) == (6 if task.endswith("activations") else 12)
    assert_as_in_files(data, dict.fromkeys((1, 2, 3), built))


def test_the_first_format_of_the_marker(tmp_path):
    put(tmp_path, f"{SFEA}/built.json", MARKER_1)
    put(tmp_path, f"{SFEA}/training_set/Happiness/1700000000000-0-1-1-0-3.json", str([0] * 63))
    assert emohevrdb.validate(tmp_path)
    assert load("static-activations", root=tmp_path).name == TITLE
    put(tmp_path, f"{SFEA}/built.json", MARKER_1.replace('version":1', 'version":2'))
    with pytest.raises(emohevrdb.CorruptFileError, match=r"built.json: not a marker that this"):
        load("static-activations", root=tmp_path)


def test_its_own_counts_are_checked(built, tmp_path):
    shutil.copytree(built / SI, tmp_path / SI)
    for path in tmp_path.glob("*/test_set/Anger/*"):
        path.unlink()
    with pytest.raises(emohevrdb.CountError, match=r"against 2 in its built.json"):
        load("static-image", "test", tmp_path)
    first(tmp_path, "*/training_set/*/*-1.jpg").unlink()
    with pytest.raises(emohevrdb.IncompleteError, match="its side view"):
        load("static-image", "train", tmp_path)


@pytest.mark.slow
def test_it_is_never_captioned_as_the_release(built, tmp_path, cli):
    test = load("static-image", "test", built)
    scores = emohevrdb.evaluate(test, perfect(test))
    assert (scores.origin, scores.data) == (Origin.OTHER, "my-lab, not EmoHeVRDB, test")
    file = put(tmp_path, "p.csv", "\n".join(["id,prediction", *(f"{i},Fear" for i in test.ids)]))
    assert "participants have agreed" in cli("export", built, tmp_path / "export").stdout
    texts = [
        repr(test),
        str(scores),
        emohevrdb.plot(test).get_suptitle(),
        emohevrdb.plot(test[0]).get_suptitle(),
        cli("info", built).stdout,
        cli("evaluate", file, "--root", built).stdout,
        (tmp_path / "export/README.md").read_text(),
        json.loads((tmp_path / "export/emohevrdb.json").read_text())["notice"],
    ]
    pyplot.close("all")
    for text in texts:
        assert "my-lab" in text
        assert "EmoHeVRDB" not in text.replace("not EmoHeVRDB", "")


def test_an_export_states_its_terms_without_opening_other_subsets(built, tmp_path, cli):
    shutil.copytree(built / SFEA, tmp_path / "root" / SFEA)
    pack(tmp_path / "root" / f"{SI}.7z", files_of(built, SI), "7z")
    assert "participants have agreed" in cli("export", tmp_path / "root", tmp_path / "a.csv").stdout


def test_even_the_official_test_ids_get_no_baselines(reference_dir, raw, out):
    lines = (reference_dir / "static_test_predictions.csv").read_text().split()[1::2]
    ids = [[int(number) for number in line.split(",")[0].split("-")] for line in lines]
    for time, _, person, level, emoji, emotion, _ in ids:
        times = range(time - 29 * 33, time + 1, 33)
        record(raw, person, level, emoji, emohevrdb.EMOTION_NAMES[emotion], times, cameras=[0])
    header, *rows = (reference_dir / "annotations.csv").read_text().splitlines()
    times = {f"{id_[0]}.png" for id_ in ids}
    kept = [row for row in rows if row.split(";")[3] in times]
    votes = put(out.parent, "votes.csv", "\n".join([header, *kept]))
    build(raw, out, votes=votes, test={id_[2] for id_ in ids})
    test = load("static-activations", "test", out)
    assert not emohevrdb.evaluate(test, perfect(test)).baselines
    (out / SFEA / "built.json").unlink()
    assert emohevrdb.evaluate(load("static-activations", "test", out), perfect(test)).baselines


def test_the_frameworks_read_it(built, tmp_path):
    test = load("static-multimodal", "test", built)
    options = {"builder_kwargs": {"root": built}, "data_dir": tmp_path, "with_info": True}
    records, info = tfds.load("emohevrdb/static-multimodal", split="test", **options)
    rows = datasets.load_dataset(prepare(built, tasks=test.task), test.task, split="test")
    for images in (
        [one["image"] for one in records.as_numpy_iterator()],
        [row["image"] for row in rows],
        next(iter(EmoHeVRDataset(test).loader(4)))["image"].movedim(1, -1),
    ):
        np.testing.assert_array_equal(np.stack(images), test.to_numpy()["image"])
    assert info.description.startswith("This is the dataset 'my-lab', not EmoHeVRDB.")
    assert emohevrdb.evaluate(rows, perfect(test)).data == "my-lab, not EmoHeVRDB, test"


def test_one_camera_gaps_and_empty_splits(raw, out, tmp_path):
    votes = study(raw, {1: [0, 3], 7: [4], 8: [5]})
    (raw / f"1/Level 1/0-Anger/{frame_times(1, 0)[9]}-1.png").unlink()
    for path in [*raw.glob("8/*/*/*-1.png"), raw / "8/faceexpressions.csv"]:
        path.unlink()
    report = build(raw, out, votes=votes, test=[8], crop=CROP)
    assert sorted(map(len, report.incomplete.values())) == [1, 2]
    assert emohevrdb.validate(out)
    for view, labels in {"both": [0, 3, 3, 4, 4], "central": [0, 3, 4], "side": [3, 4]}.items():
        assert load("dynamic-multimodal", "train", out, view=view).labels.tolist() == labels
    for pair in load("static-multimodal", "train", out, view="paired"):
        assert [path[-34:-4].split("/")[-1] for path in pair.paths[:2]] == [
            f"{pair.id}-{n}" for n in "01"
        ]
    with pytest.raises(emohevrdb.LayoutError, match="without a side camera"):
        load("static-image", "test", out, view="paired")
    with pytest.raises(emohevrdb.NotFoundError, match="no sample of validation_set"):
        load("static-image", "val", out)
    exported = emohevrdb.export(out, tmp_path / "export")
    expected = ["static-image-test", "static-image-train", "static-multimodal-train"]
    assert sorted(path.stem for path in exported.glob("static-[im]*.parquet")) == expected
    shutil.rmtree(first(out, f"{DFEA}/training_set/Neutral/*"))  # 7 is excused only in the release
    with pytest.raises(emohevrdb.IncompleteError, match="is missing"):
        load("dynamic-multimodal", "train", out, allow_partial=True)


@pytest.fixture
def shifted(raw, out):
    return build(raw, out, votes=study(raw, {3: [0, 3, 4]}), crop=CROP, offset=100).root


@pytest.mark.parametrize("task", ["static-multimodal", "dynamic-multimodal", "dynamic-activations"])
def test_it_combines_with_the_release(task, shifted, tiny_root, tmp_path):
    pack(tmp_path / "packed.zip", files_of(shifted, DFEA_CSV, DI))
    ours, theirs = load(task, "train", tiny_root)[3:6], load(task, "train", tmp_path / "packed.zip")
    both = pickle.loads(pickle.dumps(ours + theirs[::-1] + load(task, "test", tiny_root)[:1]))
    assert both.ids[:-1] == ours.ids + theirs.ids[::-1]
    assert both.name == "stand-in + out (synthetic, not EmoHeVRDB)"
    assert both[3].paths == theirs[-1].paths
    assert_as_in_files(both, dict.fromkeys(range(38), tiny_root) | {103: shifted})
    for held_out in (both[part] for _, part in participant_folds(both, None)):
        assert len(set(held_out.column("participant"))) == 1
    order = np.random.default_rng(0).permutation(len(both))
    np.testing.assert_equal(both.cached(tmp_path / "cache").batch(order), both.batch(order))
    assert both.fingerprint() != both[::-1].fingerprint()


def test_a_combined_export_keeps_the_licence(shifted, tiny_root, tmp_path):
    both = load("static-image", root=tiny_root)[:2] + load("static-image", root=shifted)
    card = emohevrdb.export(both, tmp_path / "export") / "README.md"
    assert "forbids redistribution" in card.read_text()


def test_two_people_with_one_number_are_refused(built, tiny_root, raw, out):
    ours, theirs = (load("static-image", "train", root) for root in (tiny_root, built))
    same_name = build(
        raw, out, votes=study(raw, {3: [0, 3, 4]}, 60_000), crop=CROP, name="my-lab"
    ).root
    for a, b in (
        (ours, theirs),
        (theirs, load("static-image", "train", same_name)),
        (EmoHeVRDataset(ours), EmoHeVRDataset(theirs)),
        (EmoHeVRDataset(ours), torch.utils.data.Subset(EmoHeVRDataset(theirs), [0])),
    ):
        with pytest.raises(MismatchError, match=r"\[3\] mean other people") as error:
            a + b
        assert ("offset" in error.value.remedy) == (a is not theirs)
    assert (theirs + load("static-image", "test", built)).name == TITLE
    assert len(ours.select(lambda sample: sample.participant != 3) + theirs) > len(theirs)
    with pytest.raises(ValueError, match="Load both alike"):
        theirs + load("static-multimodal", "test", built)
    with pytest.raises(ValueError, match="Combine datasets first"):
        theirs.with_field("weight", np.ones(6)) + theirs
