"""What the dataset's authors published about it."""

from enum import IntEnum, StrEnum
from typing import Final


class Emotion(IntEnum):
    """The seven classes, numbered as in the released file names."""

    ANGER = 0
    DISGUST = 1
    FEAR = 2
    HAPPINESS = 3
    NEUTRAL = 4
    SADNESS = 5
    SURPRISE = 6


class View(IntEnum):
    """The two cameras. The side camera stands at 45 degrees."""

    CENTRAL = 0
    SIDE = 1


class ViewMode(StrEnum):
    """How the two cameras become samples.

    With `BOTH`, each camera gives a sample of its own. `CENTRAL` and `SIDE` keep one camera, and
    `PAIRED` gives one sample with the pixels of both.
    """

    BOTH = "both"
    CENTRAL = "central"
    SIDE = "side"
    PAIRED = "paired"


class Split(StrEnum):
    """The three sets, in the order of the set id in file names. No participant is in two.

    `val` is another spelling of `validation`.
    """

    TRAIN = "train"
    VALIDATION = "validation"
    TEST = "test"

    @property
    def folder(self) -> str:
        """The name of the split's folder in the release, such as `training_set`."""
        return "training_set" if self is Split.TRAIN else f"{self}_set"

    @classmethod
    def _missing_(cls, value: object) -> Split | None:
        return SPLIT_ALIASES.get(value) if isinstance(value, str) else None


# Accepted wherever a split is named, and never listed.
SPLIT_ALIASES: Final = {"val": Split.VALIDATION}

#: The names of the seven classes, in the order of their labels.
EMOTION_NAMES: Final = tuple(emotion.name.capitalize() for emotion in Emotion)
VIEW_NAMES: Final = tuple(view.name.lower() for view in View)
FRAMES_PER_CLIP: Final = 30
IMAGE_SHAPE: Final = (224, 224, 3)
UNKNOWN: Final = -1  # in a field that data from outside the released layout does not have

#: The names of the 63 activations, in the order of the arrays and of OpenXR's XrFaceExpressionFB.
ACTIVATION_NAMES: Final = (
    "BrowLowererL", "BrowLowererR", "CheekPuffL", "CheekPuffR", "CheekRaiserL", "CheekRaiserR",
    "CheekSuckL", "CheekSuckR", "ChinRaiserB", "ChinRaiserT", "DimplerL", "DimplerR",
    "EyesClosedL", "EyesClosedR", "EyesLookDownL", "EyesLookDownR", "EyesLookLeftL",
    "EyesLookLeftR", "EyesLookRightL", "EyesLookRightR", "EyesLookUpL", "EyesLookUpR",
    "InnerBrowRaiserL", "InnerBrowRaiserR", "JawDrop", "JawSidewaysLeft", "JawSidewaysRight",
    "JawThrust", "LidTightenerL", "LidTightenerR", "LipCornerDepressorL", "LipCornerDepressorR",
    "LipCornerPullerL", "LipCornerPullerR", "LipFunnelerLB", "LipFunnelerLT", "LipFunnelerRB",
    "LipFunnelerRT", "LipPressorL", "LipPressorR", "LipPuckerL", "LipPuckerR", "LipStretcherL",
    "LipStretcherR", "LipSuckLB", "LipSuckLT", "LipSuckRB", "LipSuckRT", "LipTightenerL",
    "LipTightenerR", "LipsToward", "LowerLipDepressorL", "LowerLipDepressorR", "MouthLeft",
    "MouthRight", "NoseWrinklerL", "NoseWrinklerR", "OuterBrowRaiserL", "OuterBrowRaiserR",
    "UpperLidRaiserL", "UpperLidRaiserR", "UpperLipRaiserL", "UpperLipRaiserR",
)  # fmt: skip
CHANNELS: Final = len(ACTIVATION_NAMES)

EMOJIS_PER_LEVEL: Final = {1: 9, 2: 12, 3: 21, 4: 28}

# Reenactments per class.
IMAGE_COUNTS: Final[dict[Split, tuple[int, ...]]] = {
    Split.TRAIN: (75, 106, 110, 200, 207, 137, 180),
    Split.VALIDATION: (55,) * 7,
    Split.TEST: (54,) * 7,
}
ACTIVATION_COUNTS: Final = {**IMAGE_COUNTS, Split.TRAIN: (66, 102, 105, 191, 197, 131, 172)}

# Reenactments with images, for participants 1 to 37.
PARTICIPANT_COUNTS: Final = dict(enumerate((
    47, 52, 48, 62, 50, 47, 50, 54, 48, 46, 52, 38, 46, 51, 48, 42, 47, 43, 49,
    51, 45, 29, 53, 45, 56, 40, 41, 47, 50, 53, 55, 38, 52, 47, 61, 49, 46,
), start=1))  # fmt: skip
PARTICIPANT_SPLITS: Final = {
    **dict.fromkeys(PARTICIPANT_COUNTS, Split.TRAIN),
    **dict.fromkeys((2, 5, 6, 9, 14, 29, 32, 36), Split.VALIDATION),
    **dict.fromkeys((1, 8, 10, 13, 15, 18, 23, 27), Split.TEST),
}

# The 51 reenactments that were released with images but no activations.
PARTICIPANT_WITHOUT_ACTIVATIONS: Final = 7
REENACTMENT_WITHOUT_ACTIVATIONS: Final = "1701188073794-0-31-2-5-1"

HOMEPAGE: Final = "https://github.com/thorbenortmann/emoji-hero-vr-database"
DESCRIPTION: Final = (
    "EmoHeVRDB: seven emotions reenacted by 37 people wearing a VR headset, seen by two cameras "
    "as stills and 30-frame clips, with the headset's 63 facial expression activations."
)
LICENCE_NOTICE: Final = (
    "EmoHeVRDB is personal data under a research licence that forbids redistribution. "
    f"The licence covers everything derived here. Do not upload or share it. Terms: {HOMEPAGE}"
)
SYNTHETIC_NOTICE: Final = "This is synthetic stand-in data, not EmoHeVRDB."
CITATION: Final = """@inproceedings{ortmann2024emojiherovr,
  author    = {Ortmann, Thorben and Wang, Qi and Putzar, Larissa},
  title     = {{EmojiHeroVR}: A Study on Facial Expression Recognition Under Partial Occlusion
               from Head-Mounted Displays},
  booktitle = {International Conference on Affective Computing and Intelligent Interaction (ACII)},
  year      = {2024},
  pages     = {80--88},
  doi       = {10.1109/ACII63134.2024.00014}
}"""
