"""Measures each participant's resting face in their first neutral reenactments."""

import numpy as np
from numpy.typing import NDArray

from emohevrdb.core.activations import labelled_activations
from emohevrdb.core.index import Index
from emohevrdb.spec.arrays import ActivationArray, Indices
from emohevrdb.spec.facts import CHANNELS, Emotion


def resting_faces(
    index: Index, rows: Indices, neutrals: int
) -> tuple[ActivationArray, NDArray[np.bool_]]:
    """The 63 values to subtract, by participant's number; and which of `rows` they came from."""
    if not index.task.has_activations:
        raise ValueError(f"{index.task} has no activations to calibrate.")
    if not index.splits:
        raise ValueError(f"{index.provenance.title} does not say whom it shows, to calibrate.")
    if index.resting_faces is not None:
        raise ValueError("These activations are calibrated already.")
    if not isinstance(neutrals, int | np.integer) or neutrals < 1:
        raise ValueError(f"neutrals must be a whole number from 1, not {neutrals!r}.")
    people, reenactments = index.columns["participant"], index.columns["reenactment_id"]
    # Sorting the ids puts reenactments in the order of recording, and keeps one view of each.
    distinct = rows[np.unique(reenactments[rows], return_index=True)[1]]
    neutral = distinct[index.columns["label"][distinct] == Emotion.NEUTRAL]
    chosen = {p: neutral[people[neutral] == p][:neutrals] for p in np.unique(people[rows]).tolist()}
    if short := [f"{p} has {len(own)}" for p, own in chosen.items() if len(own) < neutrals]:
        raise ValueError(
            f"Calibration needs {neutrals} neutral reenactment(s) of each participant, but "
            f"{', '.join(short)}. Calibrate before selecting emotions, ask for fewer, or leave "
            "those participants out."
        )
    faces = np.zeros((people.max() + 1, CHANNELS), np.float32)
    is_used = np.zeros(len(rows), bool)
    for person, own in chosen.items():
        faces[person] = labelled_activations(index.without_pixels(own)).mean(axis=0)
        is_used |= np.isin(reenactments[rows], reenactments[own])
    return faces, is_used
