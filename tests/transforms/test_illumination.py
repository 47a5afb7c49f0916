import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist
from skimage.feature import local_binary_pattern
from sklearn.decomposition import KernelPCA

from emohevrdb import transforms as T
from tests.transforms.examples import SEEDED, assert_same, noise

seeds = st.integers(0, 2**32)


def test_chromaticity():
    colours = [(200, 0, 0), (10, 20, 20), (255, 255, 255), (0, 0, 0), (255, 255, 1)]
    result = T.RGChromaticity()({"image": np.array([colours], np.uint8)})["image"][0]
    assert result.tolist() == [[255, 0, 0], [51, 102, 102], [85] * 3, [85] * 3, [127, 127, 0]]


@SEEDED
@given(seeds, st.integers(2, 4))
def test_chromaticity_ignores_the_amount_of_light(seed, factor):
    dim, transform = noise(2, 5, 7, 3, seed=seed) // 4, T.RGChromaticity()
    assert_same(transform({"frames": dim * factor}), transform({"frames": dim}))


@pytest.mark.parametrize("radius", [1, 2.5, 10])
def test_lbp_equals_scikit_image(radius):
    grey = noise(60, 70)
    np.testing.assert_array_equal(T.lbp_codes(grey, radius), local_binary_pattern(grey, 8, radius))


def test_lbp_of_a_flat_area_is_all_ties():
    for level in range(256):
        assert T.lbp_codes(np.full((23, 23), level, np.uint8))[11, 11] == 255


@SEEDED
@given(seeds, st.integers(1, 60))
def test_lbp_ignores_brightness_and_contrast(seed, offset):
    grey = noise(30, 30, seed=seed) // 3
    changed, inner = grey * 2 + offset, np.s_[4:-4, 4:-4]
    np.testing.assert_array_equal(T.lbp_codes(changed, 3)[inner], T.lbp_codes(grey, 3)[inner])


def test_distances_solve_the_transport_problem():
    places = [[place for place in range(8) if code >> place & 1] for code in range(256)]
    distances = T.lbp_distances()
    for a in range(256):
        for b in range(a % 3, 256, 3):
            steps = abs(np.subtract.outer(places[a], places[b]))
            costs = np.minimum(steps, 8 - steps)
            surplus = abs(len(places[a]) - len(places[b]))
            assert distances[a, b] == costs[linear_sum_assignment(costs)].sum() + 2 * surplus


def test_colours_are_the_scaling_that_scikit_learn_finds():
    scaling = KernelPCA(3, kernel="precomputed", eigen_solver="dense")
    expected = pdist(scaling.fit_transform(-(T.lbp_distances() ** 2) / 2))
    found = pdist(T.lbp_colours())
    assert abs(found - expected * found.sum() / expected.sum()).max() < 2  # rounding to levels


def test_colour_axes_are_the_same_on_every_machine():
    colours = T.lbp_colours().astype(int)
    assert colours[[0, 255]].tolist() == [[1, 128, 128], [255, 128, 128]]
    right, up, left, down = np.sign(colours[[1, 4, 16, 64], 1:] - 128).tolist()
    assert (right, up, left, down) == ([1, 0], [0, 1], [-1, 0], [0, -1])


def test_mapped_lbp_colours_the_codes_of_the_luma():
    image = noise(40, 50, 3)
    luma = ((image @ [19595, 38470, 7471] + 0x8000) >> 16).astype(np.uint8)  # ITU-R 601
    expected = T.lbp_colours()[local_binary_pattern(luma, 8, 10).astype(int)]
    assert_same(T.MappedLBP()({"image": image}), {"image": expected})
    fused = T.MappedLBP(keep_rgb=True)({"frames": image[None]})
    assert_same(fused, {"frames": np.dstack([image, expected])[None]})
