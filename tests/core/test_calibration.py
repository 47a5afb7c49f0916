"""`Dataset.calibrated`, against the same arithmetic in pandas."""

import re
import shutil

import numpy as np
import pytest

import emohevrdb
from emohevrdb import transforms as T
from emohevrdb.evaluation import PredictionError


@pytest.fixture(scope="module")
def root(demo_root, tmp_path_factory):
    """The demo's four test participants as two, so that each has two neutral reenactments."""
    root = tmp_path_factory.mktemp("merged")
    for subset in "si", "dfea":
        for file in demo_root.glob(f"emoji-hero-vr-db-{subset}/test_set/**/*.*"):
            name = re.sub(r"(?<=\d{13}-2-)1[03]-", merged, str(file.relative_to(demo_root)))
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / name)
    return root


def merged(participant):
    return {"10-": "1-", "13-": "8-"}[participant[0]]


def load(task, root, **options):
    return emohevrdb.load(task, "test", root, allow_partial=True, **options)


@pytest.mark.parametrize("neutrals", [1, 2])
def test_the_earliest_neutrals_are_subtracted_and_left_out(root, neutrals):
    raw = load("static-activations", root)
    table, channels = raw.to_pandas().set_index("id"), list(emohevrdb.ACTIVATION_NAMES)
    neutral = table[table.emotion == "Neutral"].sort_values("timestamp_ms")
    used = neutral.groupby("participant").head(neutrals)
    kept = table.drop(used.index)
    resting = used.groupby("participant")[channels].mean().loc[kept.participant]

    data = raw[::-1].calibrated(neutrals)[::-1]
    assert data.ids == kept.index.tolist() and len(used) == 2 * neutrals
    wanted = kept[channels].to_numpy() - resting.to_numpy()
    np.testing.assert_allclose(data.to_numpy()["activations"], wanted, atol=1e-6)
    assert np.array_equal(data[5].activations, data.column("activations")[5])
    assert np.array_equal(raw.to_pandas()[channels], table[channels])
    assert data.is_calibrated and "calibrated" in repr(data) and not raw.is_calibrated
    assert data.fingerprint() != raw[data.ids].fingerprint()


def test_every_task_and_view_has_the_same_resting_face(root):
    stills = load("static-activations", root).calibrated()
    raw_clips = load("dynamic-activations", root)
    for clip in raw_clips.calibrated():
        assert np.array_equal(clip.activations[clip.reference_index], stills[clip.id].activations)
        assert np.ptp(raw_clips[clip.id].activations - clip.activations, axis=0).max() < 1e-6
    for view, count in ("both", 2), ("side", 1), ("paired", 1):
        data = load("static-multimodal", root, view=view).calibrated()
        assert data.column("reenactment_id").tolist() == np.repeat(stills.ids, count).tolist()
        assert np.array_equal(data.column("activations")[::count], stills.column("activations"))


def test_those_used_cannot_be_scored(root):
    raw = load("static-multimodal", root)
    data = raw.calibrated()
    assert emohevrdb.evaluate(data, zip(data.ids, data.labels, strict=True)).total == len(raw) - 4
    with pytest.raises(PredictionError, match=r"4 ids .* unknown to .*calibrated"):
        emohevrdb.evaluate(data, zip(raw.ids, raw.labels, strict=True))


def test_a_flip_mirrors_the_resting_face_too(root):
    raw, flip = load("static-activations", root), T.MirrorFlip(1)
    sample = raw.calibrated()[0]
    neutral = raw.select(participants=sample.participant, emotions="neutral")[0]
    wanted = flip.read(raw[sample.id])["activations"] - flip.read(neutral)["activations"]
    assert np.array_equal(flip.read(sample)["activations"], wanted)


def test_what_cannot_be_calibrated_is_refused(root, tmp_path):
    raw = load("static-activations", root)
    for attempt, message in [
        (lambda: raw.calibrated(3), "1 has 2, 8 has 2"),
        (lambda: raw.select(emotions="fear").calibrated(), "1 has 0"),
        (lambda: raw.calibrated(0), "whole number"),
        (lambda: raw.calibrated().calibrated(), "already"),
        (lambda: load("static-image", root).calibrated(), "no activations"),
        (lambda: emohevrdb.export(raw.calibrated(), tmp_path / "a.npz"), "released activations"),
    ]:
        with pytest.raises(ValueError, match=message):
            attempt()
