"""The construction, against the authors' public tables."""

import csv
from collections import Counter, defaultdict

import numpy as np
import pytest

import emohevrdb
from emohevrdb.evaluation import read_annotations
from tests.raw_trees import CROP, record
from tests.trees import CLASSES, DFEA, DI, SI

VALIDATION, TEST = [2, 5, 6, 9, 14, 29, 32, 36], [1, 8, 10, 13, 15, 18, 23, 27]
PER_PARTICIPANT = (
    "47 52 48 62 50 47 50 54 48 46 52 38 46 51 48 42 47 43 49 51 45 29 53 45 "
    "56 40 41 47 50 53 55 38 52 47 61 49 46"
)


def rows_of(path, delimiter=";"):
    return list(csv.DictReader(path.read_text().splitlines(), delimiter=delimiter))


@pytest.mark.slow
def test_the_public_votes_give_the_released_dataset(reference_dir, raw, out):
    for row in rows_of(reference_dir / "annotations.csv"):
        labelled = int(row["image"].removesuffix(".png"))
        times = rows = [labelled + 33 * n for n in range(-29, 1)]
        if row["participant"] == "7" or labelled == 1701188073794:
            rows = [] if row["participant"] == "7" else [time + 6 for time in times]
        where = (row[key] for key in ("participant", "level", "emoji", "target_emotion"))
        record(raw, *where, times, rows=rows)
    votes = reference_dir / "annotations.csv"
    report = emohevrdb.build(raw, out, votes=votes, validation=VALIDATION, test=TEST, crop=CROP)

    assert report.kept == 1921
    assert report.reenactments == {"train": 1015, "validation": 385, "test": 378}
    assert sorted(map(len, report.left_out.values())) == [449 - 385, 457 - 378, 669]
    released = {
        f"{r['image'][:13]}-0-{r['participant']}-{r['level']}-{r['emoji']}-{CLASSES.index(r['label'])}"
        for r in rows_of(reference_dir / "labels.csv")
        if int(r["participant"]) not in VALIDATION + TEST
    }
    assert set(emohevrdb.load("static-image", "train", out, view="paired").ids) == released
    published = {
        ("static-image", "train"): [75, 106, 110, 200, 207, 137, 180],
        ("dynamic-multimodal", "train"): [66, 102, 105, 191, 197, 131, 172],
        ("dynamic-multimodal", "validation"): [55] * 7,
        ("dynamic-multimodal", "test"): [54] * 7,
    }
    for (task, split), counts in published.items():
        assert np.bincount(emohevrdb.load(task, split, out, view="side").labels).tolist() == counts
    everyone = emohevrdb.load("static-image", "train+val+test", out, view="paired")
    people = Counter(everyone.column("participant").tolist())
    assert " ".join(str(people[person]) for person in range(1, 38)) == PER_PARTICIPANT
    assert len(read_annotations(votes).select(everyone)) == 1778


def test_real_frame_times_give_the_published_clips(reference_dir, raw, out):
    clips = defaultdict(list)
    for row in rows_of(reference_dir / "participant7_frame_timestamps.csv", ","):
        clips[row["reenactment_id"]].append(int(row["timestamp"]))
    for id_, times in clips.items():
        labelled, _, person, level, emoji, emotion = map(int, id_.split("-"))
        times.sort()
        # A clip that goes on after its labelled frame began with the recording.
        earlier = [times[0] - 30 * n for n in range(1, 9)] if labelled == times[-1] else []
        later = [times[-1] + 30 * n for n in range(1, 9)]
        record(raw, person, level, emoji, CLASSES[emotion], earlier + times + later, rows=[])
    report = emohevrdb.build(raw, out, votes=reference_dir / "annotations.csv", crop=CROP)

    data = emohevrdb.load("dynamic-image", "train", out, view="paired")
    assert dict(zip(data.ids, data.column("frame_timestamps_ms").tolist(), strict=True)) == clips
    assert (len(data), data.column("reference_index").min() < 29) == (50, True)
    assert {path.name for path in out.iterdir()} == {SI, DI, "report.csv"}
    assert len(report.incomplete["no activations, as the log lacks a frame's row"]) == 50
    assert len(report.left_out["has votes, but no recordings"]) == 36
    assert emohevrdb.validate(out)
    with pytest.raises(emohevrdb.NotFoundError, match=DFEA):
        emohevrdb.load("dynamic-activations", "train", out)
