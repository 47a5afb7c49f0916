"""`with_field`, `column` and `Sample.paths`, without a framework."""

import copy
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import emohevrdb
from emohevrdb import transforms as T


@pytest.fixture(scope="module")
def stills(tiny_root):
    return emohevrdb.load("static-multimodal", "train+test", tiny_root)


@pytest.fixture(scope="module")
def clips(tiny_root):
    return emohevrdb.load("dynamic-activations", "train", tiny_root)


def described(id_):
    """A value from which the sample can be told."""
    return np.array([int(id_[:13]) % 10_000, int(id_[-1])], np.float32)


def test_values_stay_with_their_ids(stills):
    data = stills.with_field("features", {id_: described(id_) for id_ in reversed(stills.ids)})
    parts = data, data[::-3], data[[5, 2, 5]], data.select(emotions="fear"), data[data.ids[3:6]]
    for part in (*parts, pickle.loads(pickle.dumps(data[4:]))):
        wanted = np.stack([described(id_) for id_ in part.ids])
        for found in (
            part.column("features"),
            part.to_numpy()["features"],
            np.stack(part.to_pandas()["features"]),
            np.stack([sample.features for sample in part]),
            np.stack([sample.to_example(pixels=False)["features"] for sample in part]),
        ):
            assert found.dtype == np.float32 and np.array_equal(found, wanted)
    assert data.fields[-1].name == "features" and data.fields[-1].shape == (2,)
    assert "features" not in stills.to_numpy(pixels=False)


def test_an_array_is_in_the_order_of_the_selection(stills):
    data = stills[[7, 1, 4]].with_field("weight", [0.5, 1.5, 2.5]).with_field("tag", list("abc"))
    assert [(one.weight, one.tag) for one in data[::-1]] == [(2.5, "c"), (1.5, "b"), (0.5, "a")]
    assert data.select(participants=stills[-1].participant).ids == [
        id_ for id_ in data.ids if stills[id_].participant == stills[-1].participant
    ]


def test_values_are_copied_both_ways(stills):
    values = np.zeros((len(stills), 2))
    data = stills.with_field("features", values)
    values += 1
    data[0].features[:] = 2
    data.column("features")[:] = 3
    assert not data.column("features").any()


def test_a_pandas_series_goes_by_its_index(stills):
    series = pandas.Series(stills.ids, stills.ids)[::-1]
    assert stills.with_field("tag", series).column("tag").tolist() == stills.ids
    with pytest.raises(ValueError, match="set_index"):
        stills.with_field("tag", series.reset_index(drop=True))
    with pytest.raises(ValueError, match="an id twice"):
        stills.with_field("tag", pandas.concat([series, series[:1]]))


def test_ids_may_be_bytes_as_in_tensorflow(stills):
    data = stills.with_field("tag", {id_.encode(): id_ for id_ in stills.ids})
    assert data.column("tag").tolist() == stills.ids


def test_missing_and_unknown_ids_are_named(stills):
    values = dict.fromkeys(stills.ids, 1.0)
    with pytest.raises(ValueError, match=f"the unknown 1 id .'{stills.ids[0]}'"):
        stills[1:].with_field("weight", values)
    del values[stills.ids[2]]
    with pytest.raises(ValueError, match=f"no value for 1 id .'{stills.ids[2]}'"):
        stills.with_field("weight", values)


@pytest.mark.parametrize(
    "name", ["label", "id", "image", "frames", "split", "emotion", "paths", "JawDrop", "a b", "_x"]
)
def test_names_that_clash_are_refused(stills, name):
    with pytest.raises(ValueError, match=repr(name)):
        stills.with_field(name, stills.labels)


def test_only_overwrite_replaces_a_field(stills):
    data = stills.with_field("weight", stills.labels)
    with pytest.raises(ValueError, match="overwrite=True"):
        data.with_field("weight", stills.labels + 1)
    other = data.with_field("weight", stills.labels + 1, overwrite=True)
    assert np.array_equal(other.column("weight"), data.column("weight") + 1)
    assert len({stills.fingerprint(), data.fingerprint(), other.fingerprint()}) == 3
    with pytest.raises(ValueError, match="dataset's own"):
        data.with_field("label", stills.labels, overwrite=True)


def test_unfit_values_are_refused(stills):
    two = stills[:2]
    a, b = two.ids
    for values, message in [
        ([1, 2, 3], "3 values for"),
        (1.0, "for each sample"),
        ([None, None], "for each sample"),
        (zip(two.ids, [1, 2], strict=True), r"pairs with dict\(\)"),
        ([(a, 1), (b, 2)], r"pairs with dict\(\)"),
        ({a: [1], b: [1, 2]}, rf"\(1,\) for {a}, but \(2,\) for {b}"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            two.with_field("weight", values)


@pytest.mark.parametrize("values", [[1.5, "n/a"], [True, 2], [None, 1], ["x", np.nan]])
@pytest.mark.parametrize("container", ["list", "dict", "array", "series"])
def test_mixed_types_are_rejected(stills, values, container):
    two = stills[:2]
    containers = {
        "list": values,
        "dict": dict(zip(two.ids, values, strict=True)),
        "array": np.array(values, object),
        "series": pandas.Series(values, two.ids, object),
    }
    with pytest.raises(TypeError, match=f"weight mixes types: .* for {two.ids[1]}"):
        two.with_field("weight", containers[container])


def test_values_that_are_named_by_class_are_read_by_name(stills):
    expected = np.eye(7)[stills.labels]
    table = pandas.DataFrame(expected, stills.ids, emohevrdb.EMOTION_NAMES).iloc[:, ::-1]
    rows = [row for _, row in table.iterrows()]
    for values in rows, dict(table.iterrows()), table.to_dict("index"), table[::-1]:
        assert np.array_equal(stills.with_field("soft", values).column("soft"), expected)


def test_a_repeated_sample_has_one_value(stills):
    repeated = stills[[0, 1, 0]]
    assert np.isnan(repeated.with_field("weight", [np.nan, 2, np.nan])[0].weight)
    with pytest.raises(ValueError, match=f"two values for {stills.ids[0]}"):
        repeated.with_field("weight", [1, 2, 3])


def test_thirty_numbers_a_clip_are_ambiguous(clips, stills):
    values = np.tile(np.arange(30), (len(clips), 1))
    with pytest.raises(ValueError, match=r"per_frame=True.*per_frame=False"):
        clips.with_field("code", values)
    data = clips.with_field("step", values, per_frame=True)
    example = T.Prefix(2).read(data.with_field("code", values, per_frame=False)[0])
    assert (len(example["step"]), len(example["code"])) == (2, 30)
    for data, shape in (clips, (7,)), (stills, (30, 2)):
        with pytest.raises(ValueError, match="A per-frame field needs clips"):
            data.with_field("step", np.zeros((len(data), *shape)), per_frame=True)


TIME_TRANSFORMS = [
    T.Subsample(7),
    T.Window(4, 2),
    T.FixedShuffle(1),
    T.ClipAugmentation(flip_p=0, mask_p=0.5),
    T.TemporalMean(),
    T.Resample(20, 7),
    copy.deepcopy,
    lambda example: {str(name): copy.copy(value) for name, value in example.items()},  # new keys
]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(TIME_TRANSFORMS), min_size=1, max_size=3), st.integers(0, 99))
def test_per_frame_fields_follow_time_and_others_do_not(clips, steps, seed):
    """Soft labels have 7 values, and so has many a clip after the first step."""
    soft = np.tile(np.arange(7.0), (len(clips), 1))
    data = clips.with_field("twin", clips.column("activations")[..., :5]).with_field("soft", soft)
    sample = data[seed % len(data)]
    try:
        transform = T.Compose(steps)
        plain = transform.read(clips[sample.id], seed)
    except ValueError:  # these steps do not fit together
        return
    for example in transform.read(sample, seed), transform(sample.to_example(), seed):
        assert np.array_equal(example["twin"], plain["activations"][:, :5])
        assert np.array_equal(example["soft"], soft[0])


def test_a_pooled_field_no_longer_runs_along_time(clips):
    def pool(example):
        return example | {"twin": example["twin"].mean(axis=0)}

    data = clips.with_field("twin", clips.column("activations")[..., :30])
    example = T.Compose([pool, T.Prefix(2)]).read(data[0])
    assert example["twin"].shape == (30,) and len(example["activations"]) == 2


def test_the_split_is_a_column(stills):
    wanted = [{"0": "train", "2": "test"}[id_.split("-")[1]] for id_ in stills.ids]
    assert stills.column("split").tolist() == wanted == stills.to_pandas()["split"].tolist()
    assert stills[stills.column("split") == emohevrdb.Split.TEST][0].split == "test"
    with pytest.raises(KeyError, match="activations, split"):
        stills.column("image")


def test_paths_are_the_files_that_were_read(tiny_root):
    sample = emohevrdb.load("dynamic-multimodal", "val", tiny_root, view="paired")[3]
    assert len(sample.paths) == 90
    pixels = np.stack([Image.open(path) for path in sample.paths[:60]])
    assert np.array_equal(pixels, np.concatenate([sample.frames, sample.side_frames]))
    values = [json.loads(Path(path).read_text()) for path in sample.paths[60:]]
    assert np.array_equal(np.float32(values), sample.activations)

    still = emohevrdb.load("static-image", "test", tiny_root)[1]
    folder = tiny_root / "emoji-hero-vr-db-si" / "test_set" / still.emotion.name.capitalize()
    assert still.paths == (str(folder / f"{still.id}.jpg"),)


def test_paths_name_the_table_or_the_archive(tiny_root, tmp_path):
    folder = tiny_root / "emoji-hero-vr-db-dfea-as-csv"
    for sample in emohevrdb.load("dynamic-activations", "train+val+test", folder):
        (path,) = sample.paths
        assert sample.id in Path(path).read_text()
    archive = shutil.make_archive(tmp_path / "si", "zip", tiny_root, "emoji-hero-vr-db-si")
    sample = emohevrdb.load("static-image", "test", archive)[0]
    assert sample.paths[0].startswith(archive) and sample.paths[0].endswith(f"{sample.id}.jpg")
