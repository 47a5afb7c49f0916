import dataclasses
import pickle

import numpy as np
import pyarrow
import pytest

from emohevrdb import Emotion, load
from tests.trees import assert_same


@pytest.fixture(scope="module")
def clips(tiny_root):
    return load("dynamic-multimodal", "train", tiny_root)


def test_indexing(clips):
    ids = clips.ids
    assert clips[ids[3]] == clips[3] == clips[np.int64(3)] == clips[3 - len(clips)]
    assert clips[2:9:3].ids == ids[2:9:3]
    assert clips[[5, 2, 5]].ids == [ids[5], ids[2], ids[5]]
    assert set(clips[clips.labels == 2].labels) == {2}
    assert ids[0] in clips
    assert ids[0] not in clips[1:]
    with pytest.raises(IndexError):
        clips[len(clips)]
    with pytest.raises(KeyError, match="no sample with the id 'x'"):
        clips["x"]


def test_the_table_of_clips_converts_to_arrow(clips):
    data = clips[:3].with_field("features", np.ones((3, 30, 2, 4), np.float32))
    table = data.to_pandas()
    converted = pyarrow.Table.from_pandas(table)
    for name in "activations", "features", "frame_timestamps_ms":
        assert np.array_equal(converted[name].to_pylist(), data.column(name))
        assert np.array_equal(np.stack(table[name]), data.column(name))


def test_a_batch_keeps_order_and_repeats(clips):
    batch = clips.batch([5, 2, 5])
    for row, position in enumerate([5, 2, 5]):
        assert_same({name: batch[name][row] for name in batch}, clips[position].to_example())


def test_select_combines_conditions(clips):
    person = clips[0].participant
    chosen = clips.select(lambda s: s.view == 1, participants=[person], emotions=["anger", 2, 4])
    assert chosen.ids == [
        s.id for s in clips if s.participant == person and s.label in (0, 2, 4) and s.view == 1
    ]
    assert len(chosen) > 0
    assert clips.select(levels=4).ids == [id_ for id_ in clips.ids if id_.split("-")[3] == "4"]
    assert clips.select(ids=clips.ids[3]).ids == [clips.ids[3]]
    assert clips.select(participants=[]).to_numpy()["frames"].shape == (0, 30, 224, 224, 3)
    with pytest.raises(KeyError):
        clips.select(ids=["unknown"])
    with pytest.raises(ValueError, match="Unknown emotion 'joy'"):
        clips.select(emotions="joy")


def test_samples_are_typed_and_immutable(clips):
    sample = clips[0]
    assert isinstance(sample.emotion, Emotion)
    with pytest.raises(dataclasses.FrozenInstanceError):
        sample.emotion = Emotion.FEAR
    with pytest.raises(AttributeError, match="has no image"):
        _ = sample.image


def test_changing_a_returned_array_changes_no_later_read(clips):
    before = pickle.loads(pickle.dumps(clips[:2].to_numpy()))
    sample = clips[0]
    returned = [sample.frames, sample.activations, sample.frame_timestamps_ms, clips.labels]
    for array in [*returned, *clips[:2].to_numpy().values()]:
        array[...] = 9
    assert_same(clips[:2].to_numpy(), before)


def test_pickles_hold_no_pixels(clips):
    frames = clips[0].frames
    pickled = pickle.dumps(clips)
    assert len(pickled) < frames[0].nbytes * 2
    assert np.array_equal(pickle.loads(pickled)[0].frames, frames)


def test_to_pandas(tiny_root, clips):
    stills = load("static-multimodal", "test", tiny_root)
    table = stills.to_pandas()
    assert table["id"].tolist() == stills.ids
    assert table["emotion"].tolist() == [sample.emotion.name.title() for sample in stills]
    assert table["JawDrop"].tolist() == [sample.activations[24] for sample in stills]
    assert np.array_equal(clips.to_pandas()["activations"][3], clips[3].activations)


def test_repr_says_what_it_is(clips):
    assert repr(clips) == (
        "<synthetic stand-in for EmoHeVRDB: dynamic-multimodal, train, view both, "
        "28 samples of 2 participants>"
    )


@pytest.mark.parametrize(
    "condition",
    [
        {"participants": 3.7},
        {"participants": 999},
        {"participants": [3, 999]},
        {"participants": True},
        {"participants": [1, 8]},  # they are in the test split
        {"levels": 1.5},
        {"levels": [0, 1]},
        {"emotions": True},
    ],
)
def test_a_condition_that_nobody_can_meet_is_refused(tiny_root, condition):
    with pytest.raises(ValueError, match=next(iter(condition))[:-1]):
        load("static-image", "train", tiny_root).select(**condition)


def test_participants_may_be_spelled_as_any_whole_number(tiny_root):
    data = load("static-image", "train", tiny_root)
    expected = [sample.id for sample in data if sample.participant == 3]
    for spelling in (3, 3.0, "3", np.int8(3), [3, 1]):
        assert data.select(participants=spelling).ids == expected != []
    assert len(data[:0].select(participants=3)) == 0
