"""What the game EmojiHeroVR writes for each participant."""

from typing import Final

from emohevrdb.spec.facts import EMOTION_NAMES

HEADSET_LOG: Final = "faceexpressions.csv"  # no header: time, level, emoji, emotion and JSON
WEIGHTS_KEY: Final = "ExpressionWeights"
WEIGHTS_WITH_TONGUE: Final = 70  # newer SDKs append seven to the dataset's 63

PREDICTION_LOG: Final = "labels.csv"
PREDICTION_TITLES: Final = (
    "Timestamp (Unix)", "Level ID", "Emote ID", "Emote todo", "Emote FER", *EMOTION_NAMES,
    "User ID", "OVR Face Expressions",
)  # fmt: skip

CAMERA_RATE_HZ: Final = 30
FRAME_SIZE: Final = (1280, 720)


def level_number(name: str) -> int | None:
    """That of `Level 1` to `Level 9`. Training and other levels have none."""
    number = name.lower().removeprefix("level").strip()
    return int(number) if name[:1].isalpha() and number in tuple("123456789") else None
