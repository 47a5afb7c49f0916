"""Writes what the game writes, from literal names and without the library."""

import io
import json
from functools import cache

import numpy as np
from PIL import Image

from tests.trees import CLASSES, put

START = 1_700_000_000_000
CROP = (4, 2, 16)
PREDICTIONS_HEADER = (
    "Timestamp (Unix);Level ID;Emote ID;Emote todo;Emote FER;Anger;Disgust;Fear;Happiness;"
    "Neutral;Sadness;Surprise;User ID;OVR Face Expressions"
)
VOTES_HEADER = (
    "participant;level;emoji;image;target_emotion;model_probability;label_1;label_2;label_3"
)


def encoded(pixels, format="PNG", mode=None, **options):
    image, file = Image.fromarray(pixels), io.BytesIO()
    image.convert(mode or image.mode).save(file, format, **options)
    return file.getvalue()


@cache
def png(red, camera=0):
    """32x20 pixels, whose red tells the frame and whose blue the camera."""
    return encoded(np.full((20, 32, 4), (red, 100, 200 * camera, 255), np.uint8))


def weights_at(time, count=63):
    """The first tells the row's time. None has a short decimal form."""
    return np.float32([time % 10_000 / 10_000, *np.arange(1, count) / 71])


def log_row(time, prompt="Level 1;0;Anger", weights=None):
    state = {
        "ExpressionWeights": weights_at(time).tolist() if weights is None else weights,
        "ExpressionWeightConfidences": [0.99, 1.0],
    }
    return f"{time};{prompt};{json.dumps(state, separators=(',', ':'))}"


def append(file, lines):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("a", newline="") as text:
        text.writelines(f"{line}\r\n" for line in lines)
    return file


def record(raw, person, level, emoji, emotion, times, cameras=(0, 1), rows=None):
    """One emoji's frames and, unless `rows` names other times, a row of the log for each."""
    for position, time in enumerate(times):
        for camera in cameras:
            name = f"{time}-1.png" if camera else f"{time}.png"
            put(raw, f"{person}/Level {level}/{emoji}-{emotion}/{name}", png(4 * position, camera))
    prompt = f"Level {level};{emoji};{emotion}"
    if lines := [log_row(time, prompt) for time in (times if rows is None else rows)]:
        append(raw / str(person) / "faceexpressions.csv", lines)


def frame_times(person, emoji, count=32):
    return [START + person * 1_000_000 + emoji * 10_000 + 33 * n for n in range(count)]


def study(raw, emotions_by_person, start=0, **options):
    """Level 1 for each person. Returns a table that keeps all, labelled at their last frame."""
    lines = [VOTES_HEADER]
    for person, emotions in emotions_by_person.items():
        for emoji, emotion in enumerate(emotions):
            name, times = CLASSES[emotion], [start + t for t in frame_times(person, emoji)]
            record(raw, person, 1, emoji, name, times, **options)
            lines.append(f"{person};1;{emoji};{times[-1]}.png;{name};0.5;{name};{name};{name}")
    return append(raw.with_name(f"{raw.name}-votes.csv"), lines)
