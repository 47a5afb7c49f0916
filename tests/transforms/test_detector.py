"""Google's BlazeFace file, on a photograph in the public domain."""

import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import skimage.data

from emohevrdb import CorruptFileError
from emohevrdb.transforms import FaceDetector, SimulatedHeadset

PHOTO = skimage.data.astronaut()[:300, 80:380]
POINTS = [[123, 101], [165, 103], [100, 109], [190, 112]]


@pytest.fixture
def model(reference_dir):
    return reference_dir / "blaze_face_short_range.tflite"


def test_the_known_figures(model):
    face = FaceDetector(model).detect(PHOTO)
    assert round(face.score, 2) == 0.93
    assert np.rint([face.centre, face.size]).tolist() == [[146, 124], [101, 101]]
    assert np.rint(face.keypoints).tolist() == POINTS


@pytest.mark.parametrize(("left", "top"), [(170, 0), (0, 170)])
def test_a_wide_or_tall_image_is_not_distorted(model, left, top):
    face = FaceDetector(model).detect(np.pad(PHOTO, ((top, 0), (left, 0), (0, 0))))
    np.testing.assert_allclose(face.keypoints, np.add(POINTS, (left, top)), atol=12)
    assert face.size == pytest.approx((101, 101), abs=10)


def test_thresholds(model):
    detect = FaceDetector(model).detect
    assert detect(PHOTO, min_score=0.95) is None
    assert detect(PHOTO, min_side=150) is None
    assert detect(np.zeros_like(PHOTO)) is None


def test_threads_share_one(model):
    images, detect = [PHOTO[n:, n:] for n in range(40)], FaceDetector(model).detect
    with ThreadPoolExecutor(4) as pool:
        assert [f.centre for f in pool.map(detect, images)] == [detect(i).centre for i in images]


def test_half_a_model_is_refused(model, tmp_path):
    (tmp_path / "half").write_bytes(model.read_bytes()[:100_000])
    with pytest.raises(CorruptFileError, match="half: is not BlazeFace"):
        FaceDetector(tmp_path / "half")


def test_it_places_the_headset_in_each_frame_even_once_its_file_is_gone(model, tmp_path):
    stored = pickle.dumps(SimulatedHeadset(shutil.copy(model, tmp_path / "model")))
    (tmp_path / "model").unlink()
    clip = np.stack([PHOTO.clip(1), np.full_like(PHOTO, 9)])
    found = pickle.loads(stored)({"frames": clip})["frames"]
    points = [POINTS, np.full((4, 2), np.nan)]
    expected = SimulatedHeadset()({"frames": clip, "keypoints": points})["frames"]
    assert (found[0] != expected[0]).any(axis=-1).sum() < 0.06 * (expected[0, ..., 0] == 0).sum()
    np.testing.assert_array_equal(found[1], expected[1])
