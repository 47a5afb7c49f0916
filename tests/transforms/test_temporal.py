import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emohevrdb import transforms as T
from tests.transforms.examples import (
    SEEDED,
    START_MS,
    assert_same,
    frame_numbers,
    noise,
    numbered_clip,
)


@pytest.mark.parametrize(
    ("transform", "reference", "frames", "new_reference"),
    [
        (T.Subsample(8), 29, [0, 4, 8, 12, 17, 21, 25, 29], 7),
        (T.Subsample(8), 20, [0, 4, 8, 12, 17, 21, 25, 29], -1),
        (T.Subsample(1), 29, [29], 0),
        (T.Subsample(30), 15, list(range(30)), 15),
        (T.Prefix(3), 29, [0, 1, 2], -1),
        (T.Prefix(17), 15, list(range(17)), 15),
        (T.Window(2, 1), 20, [18, 19, 20, 21], 2),
        (T.Window(1, 2), 29, [28, 29, 29, 29], 1),
        (T.Window(3), 1, [0, 0, 0, 1], 3),
        (T.Compose([T.Window(4), T.Subsample(3)]), 15, [11, 13, 15], 2),
        (T.Compose([T.Prefix(3), T.Subsample(2)]), 15, [0, 2], -1),
    ],
)
def test_selections(transform, reference, frames, new_reference):
    result = transform(numbered_clip(reference=reference))
    assert frame_numbers(result) == frames
    assert result["frame_timestamps_ms"].tolist() == [START_MS + 30 * frame for frame in frames]
    assert result["reference_index"] == new_reference


@SEEDED
@given(st.data(), st.integers(1, 40))
def test_the_reference_follows_its_frame(data, length):
    reference = data.draw(st.integers(0, length - 1))
    count = data.draw(st.integers(1, length))
    for select in (T.Subsample(count), T.Prefix(count), T.Window(count, 2), T.FixedShuffle(count)):
        result = select(numbered_clip(length, reference))
        frames = frame_numbers(result)
        assert result["reference_index"] == (frames.index(reference) if reference in frames else -1)


def test_shuffle_is_fixed_per_reenactment_and_seed():
    def order(seed=0, **changes):
        return frame_numbers(T.FixedShuffle(seed)(numbered_clip() | changes))

    assert sorted(order()) == list(range(30)) != order()
    assert order() == order(id="clip-1")
    assert order(seed=1) != order() != order(reenactment_id="other")


def test_shuffle_favours_no_frame():
    clip = numbered_clip(3)
    orders = [tuple(frame_numbers(T.FixedShuffle(seed)(clip))) for seed in range(600)]
    assert len(set(orders)) == 6
    assert all(70 < orders.count(order) < 130 for order in set(orders))


def test_mean():
    result = T.TemporalMean()(numbered_clip(3, gaps=[10, 50]) | {"frames": noise(3, 4, 6, 3)})
    first, second, third = noise(3, 4, 6, 3).astype(int)
    assert result["frames"].tolist() == [((first + second + third + 1) // 3).tolist()]
    np.testing.assert_allclose(result["activations"], np.full((1, 63), 0.01), rtol=1e-6)
    assert result["frame_timestamps_ms"].tolist() == [START_MS + 23]
    assert result["reference_index"] == -1


def test_resample():
    clip = numbered_clip(5, reference=3, gaps=[10, 90, 20, 55])  # at 0, 10, 100, 120 and 175 ms
    result = T.Resample(20, 5)(clip)
    assert (result["frame_timestamps_ms"] - START_MS).tolist() == [-30, 20, 70, 120, 170]
    assert frame_numbers(result) == [0, 1, 2, 3, 4]
    assert result["reference_index"] == 3
    blended = T.Resample(20, 5, interpolate=True)(clip)["activations"][:, 7] * 100
    np.testing.assert_allclose(blended, [0, 1 + 10 / 90, 1 + 60 / 90, 3, 3 + 50 / 55], rtol=1e-5)


@SEEDED
@given(st.data(), st.lists(st.integers(8, 98), max_size=29), st.floats(2, 500), st.integers(1, 60))
def test_resample_is_regular_and_takes_the_nearest_frames(data, gaps, rate, count):
    reference = data.draw(st.integers(0, len(gaps)))
    clip = numbered_clip(len(gaps) + 1, reference, gaps)
    result = T.Resample(rate, count)(clip)
    times, instants = clip["frame_timestamps_ms"], result["frame_timestamps_ms"].tolist()
    assert len(instants) == count
    assert (abs(np.diff(instants) - 1000 / rate) <= 1).all()
    assert 0 <= times[-1] - instants[-1] <= 1000 / rate + 1
    assert frame_numbers(result) == [abs(times - instant).argmin() for instant in instants]
    if instants[0] <= times[reference]:
        assert instants[result["reference_index"]] == times[reference]


@pytest.mark.parametrize(
    "transform",
    [
        T.Subsample(2),
        T.Prefix(2),
        T.Window(1),
        T.FixedShuffle(),
        T.Resample(9, 2),
        T.TemporalMean(),
    ],
)
def test_stills_pass_unchanged(transform):
    still = {"image": noise(4, 4, 3), "activations": np.arange(63.0)}
    assert_same(transform(still), still)


@pytest.mark.parametrize(
    ("steps", "without", "message"),
    [
        ([T.Subsample(31)], (), "more frames than the clip's 30"),
        ([T.Prefix(31)], (), "more frames than the clip's 30"),
        ([T.Prefix(3), T.Window(1)], (), "labelled frame"),
        ([T.Window(1)], ("reference_index",), "labelled frame"),
        ([T.FixedShuffle()], ("id", "reenactment_id"), "reenactment_id"),
        ([T.FixedShuffle(), T.Resample(30, 8)], (), "in order"),
        ([T.Resample(30, 8)], ("frame_timestamps_ms",), "frame_timestamps_ms"),
        (
            [T.Prefix(3)],
            ("frames", "side_frames", "activations", "frame_timestamps_ms"),
            "its clip",
        ),
    ],
)
def test_impossible_requests(steps, without, message):
    clip = {name: value for name, value in numbered_clip().items() if name not in without}
    with pytest.raises(ValueError, match=message):
        T.Compose(steps)(clip)
