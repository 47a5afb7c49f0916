import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from emohevrdb import ACTIVATION_NAMES
from emohevrdb import transforms as T
from tests.transforms.examples import SEEDED, assert_same, noise

COLUMNS = {"activations": np.arange(63, dtype=np.float32)}
SIMPLE_PAIRS = """
    BrowLowerer CheekPuff CheekRaiser CheekSuck Dimpler EyesClosed EyesLookDown EyesLookUp
    InnerBrowRaiser LidTightener LipCornerDepressor LipCornerPuller LipPressor LipPucker
    LipStretcher LipTightener LowerLipDepressor NoseWrinkler OuterBrowRaiser UpperLidRaiser
    UpperLipRaiser
"""
OPPOSITES = [
    *((f"{stem}L", f"{stem}R") for stem in SIMPLE_PAIRS.split()),
    ("EyesLookLeftL", "EyesLookRightR"),
    ("EyesLookLeftR", "EyesLookRightL"),
    ("JawSidewaysLeft", "JawSidewaysRight"),
    ("LipFunnelerLB", "LipFunnelerRB"),
    ("LipFunnelerLT", "LipFunnelerRT"),
    ("LipSuckLB", "LipSuckRB"),
    ("LipSuckLT", "LipSuckRT"),
    ("MouthLeft", "MouthRight"),
    *((name, name) for name in ("ChinRaiserB", "ChinRaiserT", "JawDrop", "JawThrust")),
    ("LipsToward", "LipsToward"),
]


def names_after(transform):
    return [ACTIVATION_NAMES[int(column)] for column in transform(COLUMNS)["activations"]]


def test_flip_swaps_each_activation_with_its_opposite():
    expected = dict(OPPOSITES) | {right: left for left, right in OPPOSITES}
    assert dict(zip(ACTIVATION_NAMES, names_after(T.MirrorFlip(1)), strict=True)) == expected


def test_flip_mirrors_pixels_as_pillow_does():
    frames = noise(2, 5, 7, 3)
    mirrored = np.stack([ImageOps.mirror(Image.fromarray(frame)) for frame in frames])
    assert_same(
        T.MirrorFlip(1)({"frames": frames, "side_frames": frames}),
        {"frames": mirrored, "side_frames": mirrored},
    )
    assert_same(T.MirrorFlip(1)({"image": frames[0]}), {"image": mirrored[0]})


@SEEDED
@given(seed=st.integers(0, 2**32), length=st.integers(1, 4), width=st.integers(1, 9))
def test_flipping_twice_changes_nothing(seed, length, width):
    values = np.random.default_rng(seed).random((length, 63), np.float32)
    clip = {"frames": noise(length, 3, width, 3, seed=seed), "activations": values}
    assert_same(T.Compose([T.MirrorFlip(1)] * 2)(clip), clip)


@pytest.mark.parametrize(("p", "low", "high"), [(0, 0, 0), (0.25, 75, 125), (1, 400, 400)])
def test_flip_takes_all_fields_or_none(p, low, high):
    still = COLUMNS | {"image": np.arange(2, dtype=np.uint8).repeat(3).reshape(1, 2, 3)}
    results = [T.MirrorFlip(p)(still, seed) for seed in range(400)]
    assert all(result["image"][0, 0, 0] == result["activations"][0] for result in results)
    assert low <= sum(result["activations"][0] for result in results) <= high


def test_selection_keeps_the_given_order():
    select = T.SelectActivations(["jawdrop ", "Nose", "BrowLowererR", "JawDrop"])
    expected = ["JawDrop", "NoseWrinklerL", "NoseWrinklerR", "BrowLowererR"]
    assert names_after(select) == list(select.names) == expected
    assert select({"activations": np.zeros((30, 63))})["activations"].shape == (30, 4)


def test_regions_divide_the_face():
    def joined(*regions):
        return sorted(name for region in regions for name in T.REGIONS[region])

    assert joined("upper", "lower") == sorted(ACTIVATION_NAMES)
    assert joined("upper") == joined("brows", "eyelids", "gaze")
    assert joined("lower") == joined("cheeks", "nose", "mouth", "jaw")
    assert names_after(T.SelectActivations("eyelids")) == [
        stem + side for stem in ("EyesClosed", "LidTightener", "UpperLidRaiser") for side in "LR"
    ]


@pytest.mark.parametrize(
    ("names", "message"),
    [("JawDorp", "Did you mean JawDrop"), ([], "at least one"), (["lower", "upper"], "reorders")],
)
def test_bad_selections(names, message):
    with pytest.raises(ValueError, match=message):
        T.SelectActivations(names)


@pytest.mark.parametrize(
    "later", [T.MirrorFlip(), T.ClipAugmentation(), T.SelectActivations("jaw")]
)
def test_a_subset_is_never_taken_for_all_columns(later):
    for seed in range(4):
        with pytest.raises(ValueError, match="Put SelectActivations after"):
            T.Compose([T.SelectActivations("lower"), later])(COLUMNS, seed)
