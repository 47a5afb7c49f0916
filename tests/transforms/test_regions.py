import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage import draw
from skimage.transform import estimate_transform, warp

from emohevrdb import transforms as T
from tests.transforms.examples import SEEDED, assert_same, noise, waves

WHITE = np.full((100, 200, 3), 255, np.uint8)
LEVEL_FACE = np.array([(80, 39.5), (119, 39.5), (50, 50), (150, 50)])
CORNERS = np.array([(10, 8), (80, 15), (70, 60), (20, 50)])


def hidden(**fields):
    return T.SimulatedHeadset()({"image": WHITE, **fields})["image"].max(axis=-1) == 0


def box(top, bottom, left, right):
    mask = np.zeros(WHITE.shape[:2], bool)
    mask[top:bottom, left:right] = True
    return mask


def landmarks(shift=0):
    points = np.full((68, 2), 50.0)
    numbered = {1: (10, 30), 17: (90, 31), 20: (30, 12), 25: (70, 14), 2: (11, 44), 16: (89, 41)}
    for number, point in numbered.items():
        points[number - 1] = point
    return points + shift


@pytest.mark.parametrize("fields", [{}, {"keypoints": None}, {"keypoints": LEVEL_FACE * np.nan}])
def test_headset_without_keypoints(fields):
    assert (hidden(**fields) == box(0, 54, 10, 190)).all()


def test_headset_on_a_level_face():
    assert (hidden(keypoints=LEVEL_FACE.tolist()) == box(10, 70, 50, 150)).all()


@SEEDED
@given(st.floats(-3.1, 3.1), st.floats(20, 120), st.floats(10, 190), st.floats(10, 90))
def test_headset_is_the_rectangle_that_scikit_image_draws(angle, width, x, y):
    along, centre = np.exp(1j * angle) * width / 2, complex(x, y)
    points = np.array([centre - 9, centre + 9, centre + 5j - along, centre + 5j + along])

    def rectangle(scale):
        corners = centre + scale * along * np.array([1 + 0.6j, -1 + 0.6j, -1 - 0.6j, 1 - 0.6j])
        return draw.polygon2mask(WHITE.shape[:2], np.column_stack([corners.imag, corners.real]))

    mask = hidden(keypoints=np.column_stack([points.real, points.imag]))
    assert (rectangle(0.999) <= mask).all()
    assert (mask <= rectangle(1.001)).all()


def test_points_per_frame_follow_their_frames():
    moving = [LEVEL_FACE, LEVEL_FACE + 5, LEVEL_FACE * np.nan]
    clip = {"frames": np.stack([WHITE] * 3), "keypoints": moving}
    result = T.Compose([T.Subsample(2), T.SimulatedHeadset()])(clip)
    assert list(result) == ["frames"]
    assert ((result["frames"][..., 0] == 0) == [box(10, 70, 50, 150), box(0, 54, 10, 190)]).all()


def test_lower_face_crop():
    image = waves(100, 80)
    assert_same(T.LowerFaceCrop(size=None)({"image": image}), {"image": image[54:]})
    for height, width, method in ((224, 224, Image.BILINEAR), (23, 20, Image.BILINEAR)):
        expected = Image.fromarray(image[54:]).resize((width, height), method)
        result = T.LowerFaceCrop(size=(height, width))({"frames": image[None]})["frames"][0]
        assert abs(result.astype(int) - np.asarray(expected))[1:-1, 1:-1].max() <= 2


def test_eye_region_lies_between_the_papers_landmarks():
    frames = noise(2, 100, 100, 3)
    crop = T.EyeRegionCrop(size=(27, 80))
    expected = np.stack([frames[0, 14:41, 10:90], frames[1, 17:44, 13:93]])
    assert_same(crop({"image": frames[0], "landmarks": landmarks()}), {"image": expected[0]})
    moving = np.stack([landmarks(), landmarks(3)])
    assert_same(crop({"frames": frames, "landmarks": moving}), {"frames": expected})


def test_eye_region_stops_at_the_edge_of_the_image():
    image = noise(100, 100, 3)
    result = T.EyeRegionCrop(size=(21, 70))({"image": image, "landmarks": landmarks(-20)})
    assert_same(result, {"image": image[:21, :70]})


@SEEDED
@given(st.integers(0, 2**32))
def test_rectify_equals_scikit_image(seed):
    image, corners = waves(72, 96), CORNERS + np.random.default_rng(seed).uniform(-7, 7, (4, 2))
    target = np.array([(0, 0), (49, 0), (49, 29), (0, 29)])
    projection = estimate_transform("projective", target, corners)
    expected = warp(image, projection, output_shape=(30, 50), order=1, preserve_range=True)
    result = T.Rectify(corners, size=(30, 50))({"image": image})
    assert abs(result["image"] - expected).max() < 1.5
    assert_same(T.Rectify(CORNERS, size=(30, 50))({"image": image, "corners": corners}), result)


@pytest.mark.parametrize(
    ("transform", "fields", "message"),
    [
        (T.SimulatedHeadset(), {"keypoints": LEVEL_FACE / 200}, "multiply them"),
        (T.SimulatedHeadset(), {"keypoints": LEVEL_FACE + 500}, "hide none"),
        (T.SimulatedHeadset(), {"keypoints": np.ones((6, 2))}, r"shape \(4, 2\)"),
        (T.SimulatedHeadset(), {"keypoints": LEVEL_FACE[None]}, "A still's"),
        (T.SimulatedHeadset(), {"keypoints": LEVEL_FACE, "side_image": WHITE}, "one camera"),
        (T.EyeRegionCrop(), {}, "needs example"),
        (T.EyeRegionCrop(), {"landmarks": landmarks() * np.nan}, "finite"),
        (T.EyeRegionCrop(), {"landmarks": 100 - landmarks()}, "no eye region"),
        (T.Rectify(), {}, "needs example"),
        (T.Rectify(), {"corners": CORNERS[::-1]}, "clockwise"),
        (T.Rectify(), {"corners": CORNERS[[0, 1, 3, 2]]}, "convex"),
        (T.MirrorFlip(), {"keypoints": LEVEL_FACE}, "leave the example's keypoints behind"),
        (T.StaticAugmentation(), {"landmarks": landmarks()}, "behind"),
        (T.LowerFaceCrop(), {"corners": CORNERS}, "behind"),
    ],
)
def test_points_that_would_mislead_are_refused(transform, fields, message):
    with pytest.raises(ValueError, match=message):
        transform({"image": WHITE, **fields})
