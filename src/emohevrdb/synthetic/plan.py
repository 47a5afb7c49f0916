"""Decides who reenacts what and when, with the quirks of the released data."""

from typing import cast

import numpy as np

from emohevrdb.recordings.layout import Take
from emohevrdb.spec import facts
from emohevrdb.spec.facts import FRAMES_PER_CLIP, PARTICIPANT_SPLITS, Emotion, Split
from emohevrdb.spec.names import SampleId, parse_id, reenactment_id

FIRST_SESSION_MS = 1_700_478_000_000
_SLOTS = [(level, emoji) for level, n in facts.EMOJIS_PER_LEVEL.items() for emoji in range(n)]
_LONE_GAP = cast(SampleId, parse_id(facts.REENACTMENT_WITHOUT_ACTIVATIONS))
_SHARE_LABELLED_LAST = 1305 / 1727


def plan_takes(per_class: int | None, seed: int) -> list[Take]:
    """The published counts, or `per_class` test reenactments a class and twice that to train."""
    rng = np.random.default_rng(seed)
    cast_list = _published_cast(rng) if per_class is None else _small_cast(per_class)
    sample_ids = [_LONE_GAP]
    for participant, emotions in cast_list.items():
        slots = [slot for slot in _SLOTS if slot != (_LONE_GAP.level, _LONE_GAP.emoji)]
        chosen = np.sort(rng.permutation(max(len(slots), len(emotions)))[: len(emotions)])
        split = PARTICIPANT_SPLITS[participant]
        for slot, emotion in zip(chosen.tolist(), rng.permutation(emotions).tolist(), strict=True):
            level, emoji = slots[slot % len(slots)]
            time = FIRST_SESSION_MS + participant * 22_000_000 + slot * 3000 + rng.integers(1000)
            sample_ids.append(
                reenactment_id(int(time), split, participant, level, emoji, Emotion(emotion))
            )
    is_last = rng.permutation(len(sample_ids)) < round(len(sample_ids) * _SHARE_LABELLED_LAST)
    return [
        _timed(sample_id, last, rng)
        for sample_id, last in zip(sorted(sample_ids), is_last, strict=True)
    ]


def _people(split: Split) -> list[int]:
    """The split's participants who have activations."""
    people = [person for person, home in PARTICIPANT_SPLITS.items() if home is split]
    return [person for person in people if person != facts.PARTICIPANT_WITHOUT_ACTIVATIONS]


def _published_cast(rng: np.random.Generator) -> dict[int, list[int]]:
    gaps = np.subtract(facts.IMAGE_COUNTS[Split.TRAIN], facts.ACTIVATION_COUNTS[Split.TRAIN])
    gaps[_LONE_GAP.emotion] -= 1
    cast_list = {facts.PARTICIPANT_WITHOUT_ACTIVATIONS: np.repeat(list(Emotion), gaps).tolist()}
    for split in Split:
        deck = rng.permutation(np.repeat(list(Emotion), facts.ACTIVATION_COUNTS[split])).tolist()
        for person in _people(split):
            count = facts.PARTICIPANT_COUNTS[person] - (person == _LONE_GAP.participant)
            cast_list[person], deck = deck[:count], deck[count:]
    return cast_list


def _small_cast(per_class: int) -> dict[int, list[int]]:
    cast_list = {facts.PARTICIPANT_WITHOUT_ACTIVATIONS: [3, 4]}
    rounds = {
        Split.TRAIN: 2 * per_class,
        Split.VALIDATION: -(-per_class // 2),
        Split.TEST: per_class,
    }
    for split, count in rounds.items():
        people = _people(split)[: max(count, 2)]
        for turn in range(count):
            for emotion in Emotion:
                cast_list.setdefault(people[(turn + emotion) % len(people)], []).append(emotion)
    return cast_list


def _timed(sample_id: SampleId, is_labelled_last: bool, rng: np.random.Generator) -> Take:
    gaps = np.clip(rng.lognormal(np.log(28), 0.4, FRAMES_PER_CLIP), 8, 98).astype(int).cumsum()
    reference = FRAMES_PER_CLIP - 1 if is_labelled_last else rng.integers(15, FRAMES_PER_CLIP - 1)
    return Take(sample_id, (gaps - gaps[reference] + sample_id.timestamp_ms).tolist())
