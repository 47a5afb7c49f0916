"""The rules of the construction, and what a build does with bad input."""

import csv
import io
import json
import os
import shlex
import shutil

import cv2
import numpy as np
import pytest
import skimage.data
from PIL import Image, ImageFile

import emohevrdb
from emohevrdb import CorruptFileError, LayoutError, MismatchError, OutputError, build, load
from emohevrdb.evaluation import read_annotations
from emohevrdb.recordings.cropping import square_around
from emohevrdb.transforms import Face
from tests.raw_trees import (
    CROP,
    PREDICTIONS_HEADER,
    VOTES_HEADER,
    append,
    encoded,
    frame_times,
    log_row,
    record,
    study,
    weights_at,
)
from tests.trees import DFEA, DFEA_CSV, DI, SFEA, SFEA_CSV, SI, first, pillow_pixels, put, snapshot

TIMES = frame_times(1, 0, 50)


def votes_on(raw, labelled, votes="Fear;Fear;Fear"):
    return append(
        raw.with_name("votes.csv"), [VOTES_HEADER, f"1;1;0;{labelled}.png;Fear;1;{votes}"]
    )


def contents(root):
    return {p.relative_to(root): p.read_bytes() for p in root.rglob("*") if p.is_file()}


@pytest.mark.parametrize(("labelled", "start"), [(15, 0), (29, 0), (30, 1), (49, 20)])
def test_a_clip_and_its_files(labelled, start, raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES)
    build(raw, out, votes=votes_on(raw, TIMES[labelled]), test=[1], crop=CROP)
    id_, times = f"{TIMES[labelled]}-2-1-1-0-2", TIMES[start : start + 30]
    for camera in (0, 1):
        clip = out / DI / "test_set/Fear" / f"{id_}-{camera}"
        assert sorted(os.listdir(clip)) == [f"{time}-2-1-1-0-2-{camera}.jpg" for time in times]
        colours = [pillow_pixels(path)[0, 0] for path in sorted(clip.iterdir())]
        expected = [(4 * frame, 100, 200 * camera) for frame in range(start, start + 30)]
        np.testing.assert_allclose(colours, expected, atol=1.5)
        still = out / SI / "test_set/Fear" / f"{id_}-{camera}.jpg"
        assert still.read_bytes() == (clip / still.name).read_bytes()
    files = sorted((out / DFEA / "test_set/Fear" / id_).iterdir())
    values = np.float32([json.loads(path.read_text()) for path in files])
    np.testing.assert_array_equal(values, list(map(weights_at, times)))
    for subset, key, count in ((SFEA_CSV, "file_id", 1), (DFEA_CSV, "sequence_id", 30)):
        rows = list(csv.DictReader((out / subset / "test_set.csv").read_text().splitlines()))
        assert [(row[key], row["Label"]) for row in rows] == [(id_, "2")] * count
    assert emohevrdb.validate(out)


@pytest.mark.parametrize(
    ("frame", "offsets", "taken"),
    [
        (29, [4, -1], 4),  # the first in the file, not the nearest or the earliest
        (29, [-6, 5], 5),
        (29, [6], None),
        (0, [-14, -10], -10),
        (0, [-30, -21], -30),
        (0, [-31], None),
    ],
)
def test_which_row_a_frame_gets(frame, offsets, taken, raw, out):
    times = TIMES[:30]
    rows = [time for time in times if time != times[frame]] + [times[frame] + n for n in offsets]
    append(raw / "1/faceexpressions.csv", [f"{times[frame]};Level 1;0;Fear;"])
    record(raw, 1, 1, 0, "Fear", times, rows=rows)
    report = build(raw, out, votes=votes_on(raw, times[29]), crop=CROP)
    assert len(load("dynamic-image", root=out)) == 2
    assert (out / SFEA).exists() == (not report.incomplete) == (taken is not None)
    if taken is not None:
        activations = load("dynamic-activations", root=out)[0].activations
        np.testing.assert_array_equal(activations[frame], weights_at(times[frame] + taken))


def test_pixels_are_opencvs_lanczos_at_quality_95(raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES[:30])
    photo = skimage.data.astronaut()
    for path in raw.glob("1/*/*/*.png"):
        path.write_bytes(encoded(photo, mode="RGBA", compress_level=0))
    build(raw, out, votes=votes_on(raw, TIMES[29]), crop=(50, 10, 400), side_crop=(0, 100, 300))
    regions = photo[10:410, 50:450], photo[100:400, :300]
    for sample, region in zip(load("static-image", root=out), regions, strict=True):
        small = cv2.resize(region, (224, 224), interpolation=cv2.INTER_LANCZOS4)
        expected = pillow_pixels(io.BytesIO(encoded(small, "JPEG", quality=95)))
        np.testing.assert_array_equal(sample.image, expected)


@pytest.mark.parametrize(
    ("centre", "size", "frame", "square"),
    [
        ((640, 400), (300, 300), (1280, 720), (370, 70, 540)),
        ((640, 400), (150, 150), (1280, 720), (440, 170, 400)),
        ((640, 400), (250, 500), (1280, 720), (390, 50, 500)),
        ((1250, 50), (300, 300), (1280, 720), (740, 0, 540)),
        ((100, 400), (500, 500), (1920, 1080), (0, 0, 720)),
        (None, None, (1280, 720), (340, 60, 600)),
        (None, None, (640, 480), (80, 0, 480)),
    ],
)
def test_the_square_around_a_face(centre, size, frame, square):
    assert square_around(centre and Face(1, centre, size, None), *frame) == square


def test_the_detector_follows_a_face_and_reports_frames_without_one(reference_dir, raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES[:30], cameras=[0])
    face = Image.fromarray(skimage.data.astronaut()[:300, 80:380]).resize((720, 720))
    for position, path in enumerate(sorted(raw.glob("1/*/*/*.png"))):
        frame = Image.new("RGBA", (1280, 720), (90, 90, 90))
        if position != 3:
            frame.paste(face, (500 * (position % 2), 0))
        frame.save(path, compress_level=0)
    model = reference_dir / "blaze_face_short_range.tflite"
    report = build(raw, out, votes=votes_on(raw, TIMES[29]), detector=model)
    assert report.frames_without_face == [f"1/Level 1/0-Fear/{TIMES[3]}.png"]
    assert f"./{report.frames_without_face[0]},cropped in" in (out / "report.csv").read_text()
    frames = load("dynamic-image", root=out)[0].frames
    for frame in frames[:2]:  # the face fills 1/1.8 of the square, a fifth of itself below centre
        found = emohevrdb.transforms.FaceDetector(model).detect(frame)
        assert (*found.centre, found.size[0]) == pytest.approx((112, 137, 124), abs=14)
    assert np.ptp(frames[3]) < 3


def test_without_votes_the_games_log_labels_and_a_table_is_written(raw, out, tmp_path):
    record(raw, 1, 1, 0, "Fear", TIMES)
    record(raw, 1, 1, 1, "Anger", frame_times(1, 1))
    chances = {14: "0,99", 15: "0,40", 33: "0,80", 40: "0,80", 45: "0,10"}
    state = log_row(0).split(";")[-1]
    rows = [
        f"{TIMES[n]};Level 1;0;Fear;Anger;0,90;0,00;{fear};0,00;0,00;0,00;0,00;1;{state}"
        for n, fear in chances.items()
    ]
    append(raw / "1/labels.csv", [PREDICTIONS_HEADER, *rows[:2], "", PREDICTIONS_HEADER, *rows[2:]])
    report = build(raw, out)
    assert load("static-activations", root=out).ids == [f"{TIMES[33]}-0-1-1-0-2"]
    assert not (out / SI).exists()
    assert report.left_out == {"no prediction from the 16th frame on": ["1/Level 1/1-Anger"]}
    table = report.votes_to_fill_in
    assert table.read_text() == f"{VOTES_HEADER}\n1;1;0;{TIMES[33]}.png;Fear;0.8;;;\n"
    assert "Nobody has checked" in str(report)

    with pytest.raises(CorruptFileError, match="line 2: label_1 has not been filled in"):
        build(raw, tmp_path / "second", votes=table)
    table.write_text(table.read_text().replace(";;;", ";Fear;anger;fear"))
    second = build(raw, tmp_path / "second", votes=table, offset=100).root
    votes = read_annotations(table).select(load("static-activations", root=second)).votes
    assert votes.tolist() == [[2, 0, 2]]
    append(raw / "1/labels.csv", [rows[0].replace("0,99", "high")])
    with pytest.raises(CorruptFileError, match=r"labels.csv, line 9: Fear is 'high'"):
        build(raw, tmp_path / "third")


def test_what_is_left_out_is_reported(raw, out):
    votes = study(raw, {1: [0]})
    for emoji, count, ballot in ((1, 32, "Fear;Anger;Sadness"), (2, 29, "Fear;Fear;Anger")):
        record(raw, 1, 1, emoji, "Fear", times := frame_times(1, emoji, count))
        append(votes, [f"1;1;{emoji};{times[20]}.png;Fear;1;{ballot}"])
    record(raw, 1, 2, 0, "Fear", frame_times(1, 3))
    for path in (
        "1/Training (Anger)/0-Anger/1.png",
        "=notes/a",
        "backup.csv",
        "2.zip",
        "1/Level 1/Thumbs.db",
    ):
        put(raw, path, "")
    report = build(raw, out, votes=votes)
    assert report.left_out == {
        "not a folder with a numbered level": ["2.zip", "=notes"],
        "not one of the numbered levels": ["1/Training (Anger)"],
        "fewer than two votes for the target": [f"1/Level 1/1-Fear/{frame_times(1, 1)[20]}.png"],
        "fewer than 30 frames": ["1/Level 1/2-Fear"],
        "no row in the table of votes": ["1/Level 2/0-Fear"],
    }
    rows = list(csv.DictReader((out / "report.csv").read_text().splitlines()))
    listed = [(f"./{path}", why) for why, paths in report.left_out.items() for path in paths]
    assert [(row["path"], row["reason"]) for row in rows] == listed
    assert "The train split has no Disgust, Fear," in str(report)
    assert all(reason in str(report) for reason in report.left_out)


def test_a_clip_never_reaches_into_an_earlier_play_of_its_level(raw, out):
    again = [time + 60_000 for time in TIMES]
    record(raw, 1, 1, 0, "Fear", TIMES)
    record(raw, 1, 1, 0, "Fear", again)
    build(raw, out, votes=votes_on(raw, again[20]))
    assert load("dynamic-activations", root=out)[0].frame_timestamps_ms.tolist() == again[:30]


def test_a_long_pause_within_a_clip_is_reported(raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES[:10] + TIMES[20:])
    assert "a pause of over 200 ms" in str(build(raw, out, votes=votes_on(raw, TIMES[40])))


def test_without_images_what_has_activations_is_balanced(raw, out):
    votes = study(raw, {1: [0, 0, 3, 3]})
    log = raw / "1/faceexpressions.csv"
    log.write_text("\n".join(log.read_text().splitlines()[32:]))
    report = build(raw, out, votes=votes, test=1)
    assert load("static-activations", "test", out).labels.tolist() == [0, 3]
    assert (report.kept, len(report.left_out["neither images nor activations"])) == (4, 1)
    with pytest.raises(emohevrdb.NotFoundError, match="A build needs a detector or a crop"):
        load("static-image", "test", out)
    with pytest.raises(emohevrdb.NotFoundError, match="participants for that split"):
        load("static-activations", "train", out)


def test_one_recording_is_never_built_twice(raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES)
    append(raw / "1/labels.csv", [PREDICTIONS_HEADER, f"{TIMES[40]};;;;;0;0;1;0;0;0;0;;"])
    votes = append(votes_on(raw, TIMES[40]), [f"1;1;0;{TIMES[41]}.png;Fear;1;Fear;Fear;Fear"])
    with pytest.raises(MismatchError, match="line 3: line 2 is about"):
        build(raw, out, votes=votes)
    shutil.copytree(raw / "1", raw / "2")
    with pytest.raises(LayoutError, match="2/Level 1/0-Fear: has the same frames"):
        build(raw, out, test=2)
    shutil.copytree(raw / "1/Level 1", raw / "1/Level1")
    with pytest.raises(LayoutError, match="1/Level1/0-Fear: has the same frames"):
        build(raw, out)


@pytest.mark.parametrize("duplicate", [shutil.copytree, os.symlink])
@pytest.mark.parametrize(("labelled_index", "test"), [(29, []), (49, [2])])
def test_one_recording_under_two_participants_is_rejected(
    duplicate, labelled_index, test, raw, out
):
    record(raw, 1, 1, 0, "Fear", TIMES, cameras=[0])
    duplicate(raw / "1", raw / "2")
    votes = votes_on(raw, TIMES[29])
    append(votes, [f"2;1;0;{TIMES[labelled_index]}.png;Fear;1;Fear;Fear;Fear"])
    with pytest.raises(LayoutError, match=r"2/Level 1/0-Fear: has the same frames.*Move the copy"):
        build(raw, out, votes=votes, test=test)
    (raw / "2").rename(raw.with_name("moved"))
    assert build(raw, out, votes=votes).kept == 1


def test_concurrent_participants_may_have_common_timestamps(raw, out):
    other_timestamps = [time + 7 * (index % 3 == 0) for index, time in enumerate(TIMES)]
    record(raw, 1, 1, 0, "Fear", TIMES, cameras=[0])
    record(raw, 2, 1, 0, "Fear", other_timestamps, cameras=[0])
    votes = append(votes_on(raw, TIMES[29]), [f"2;1;0;{TIMES[29]}.png;Fear;1;Fear;Fear;Fear"])
    assert build(raw, out, votes=votes, test=2).kept == 2


def test_two_directories_with_one_number_are_not_simply_renumbered(raw, out):
    votes = study(raw, {1: [0], 2: [3]}, cameras=[0])
    (raw / "2").rename(raw / "it's 1")
    with pytest.raises(LayoutError, match="If both show one person, merge") as error:
        build(raw, out, votes=votes, participants={"it's 1": 1})
    assert shlex.split(error.value.remedy.partition("(")[2])[1].startswith("it's 1=N")
    assert build(raw, out, votes=votes, participants={"it's 1": 2}).kept == 2


def test_failed_predictions_label_no_frame(raw, out):
    failed, angry, fearful = "None;0;0;0;0;0;0;0", "Anger;1;0;0;0;0;0;0", "Fear;0;0;1;0;0;0;0"
    rows = [PREDICTIONS_HEADER]
    for emoji, predictions in enumerate([[failed, failed], [failed, angry], [failed, fearful]]):
        record(raw, 1, 1, emoji, "Fear", times := frame_times(1, emoji), cameras=[0])
        rows += [
            f"{time};Level 1;{emoji};Fear;{cells};1;"
            for time, cells in [*zip(times[20:22], predictions, strict=True), (times[21], failed)]
        ]
    append(raw / "1/labels.csv", rows)
    report = build(raw, out)
    expected = [frame_times(1, emoji)[21] for emoji in (1, 2)]
    assert load("static-activations", root=out).column("timestamp_ms").tolist() == expected
    assert report.left_out == {
        "only failed predictions (seven zeros) from the 16th frame on": ["1/Level 1/0-Fear"]
    }
    assert report.incomplete == {
        "a probability of 0 for the target emotion": [f"1/Level 1/1-Fear/{expected[0]}.png"]
    }


def test_weights_of_zero_are_not_built_as_activations(raw, out):
    record(raw, 1, 1, 0, "Fear", TIMES, cameras=[0], rows=[])
    append(raw / "1/faceexpressions.csv", [log_row(time, weights=[0] * 63) for time in TIMES])
    assert "no activations" in str(build(raw, out, votes=votes_on(raw, TIMES[29]), crop=CROP))
    assert not (out / SFEA).exists()


def test_a_fixed_crop_requires_one_frame_size_per_camera(raw, out, tmp_path):
    votes = study(raw, {1: [0], 2: [3]})
    for path in [*raw.glob("2/*/*/*.png"), *raw.glob("1/*/*/*-1.png")]:
        path.write_bytes(encoded(np.zeros((30, 48, 4), np.uint8)))
    with pytest.raises(MismatchError, match=r"raw/2/.*48x30 .*raw/1/.* 32x20.*separately"):
        build(raw, out, votes=votes, crop=CROP)
    (tmp_path / "large").mkdir()
    (raw / "2").rename(tmp_path / "large/2")
    roots = [
        build(raw, out, votes=votes, crop=CROP, side_crop=(6, 3, 24)).root,
        build(tmp_path / "large", tmp_path / "second", votes=votes, crop=(6, 3, 24)).root,
    ]
    small, large = (load("static-image", root=root) for root in roots)
    assert (small + large).labels.tolist() == [0, 0, 3, 3]


def test_balancing_is_seeded_and_spares_training(raw, tmp_path):
    votes = study(raw, {1: [0, 3, 3, 3, 3, 3, 3], 2: [0, 3], 3: [0, 3, 3]}, cameras=[0])

    def made(folder, **options):
        return build(raw, tmp_path / folder, votes=votes, test=[1, 2], name="a", **options).root

    once = made("once", crop=CROP)
    assert contents(made("twice", crop=CROP)) == contents(once)
    test = load("static-activations", "test", once)
    assert sorted((s.participant, s.label) for s in test) == [(1, 0), (1, 3), (2, 0), (2, 3)]
    assert len(load("static-activations", "train", once)) == 3
    others = {tuple(load(test.task, "test", made(str(n), seed=n)).ids) for n in range(4)}
    assert len(others) > 1
    assert tuple(test.ids) in others
    assert len(load(test.task, "test", made("all", balance=False))) == 9


def test_a_build_is_private_and_leaves_the_recordings_alone(raw, out):
    votes = study(raw, {1: [0]})
    before, umask = snapshot(raw), os.umask(0)
    try:
        build(raw, out, votes=votes, crop=CROP)
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o077 for path in [out, *out.rglob("*")]} == {0}
    with pytest.raises(OutputError, match="is not empty"):
        build(raw, out, votes=votes)
    link = out.with_name("link")
    link.symlink_to(raw)
    for inside in (raw, raw / "1/new", link / "new"):
        with pytest.raises(OutputError, match="inside the recordings"):
            build(raw, inside, votes=votes)
    assert snapshot(raw) == before


def flipped(data):
    return data[:-20] + bytes([data[-20] ^ 1]) + data[-19:]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: b"", "it is empty"),
        (lambda data: b"text", "not an image"),
        (lambda data: data[:-25], "truncated or damaged"),
        (flipped, "truncated or damaged"),
        (lambda data: encoded(np.zeros((8001, 8000), bool)), "over the limit"),
    ],
    ids=range(5),
)
def test_a_damaged_frame_is_named_and_nothing_is_left(change, message, raw, out, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    votes = study(raw, {1: [0]})
    frame = max(raw.glob("1/*/*/*-1.png"))
    frame.write_bytes(change(frame.read_bytes()))
    with pytest.raises(CorruptFileError, match=f"{frame.name}: .*{message}"):
        build(raw, out, votes=votes, crop=CROP)
    assert sorted(os.listdir(out.parent)) == [raw.name, votes.name]


@pytest.mark.parametrize(
    ("damage", "error", "message"),
    [
        (lambda raw: max(raw.glob("1/*/*/*.png")).unlink(), MismatchError, "votes.csv, line 2"),
        (lambda raw: put(raw, "1/Level 1/0-Anger/a (1).png", ""), LayoutError, r"a \(1\).png"),
        (lambda raw: put(raw, "1/Level 1/0-Joy/a.png", ""), LayoutError, "0-Joy"),
        (lambda raw: shutil.copytree(raw / "1", raw / "01"), LayoutError, "01 is 1 too"),
        (lambda raw: (raw / "1").rename(raw / "P1"), LayoutError, "--participant P1=N"),
        (lambda raw: (raw / "1").rename(raw / "1700000000000"), LayoutError, "needs a number"),
        (lambda raw: append(raw / "1/faceexpressions.csv", ["x"]), CorruptFileError, "line 33"),
        (
            lambda raw: (raw / "1/faceexpressions.csv").unlink(),
            emohevrdb.IncompleteError,
            "nothing",
        ),
        (lambda raw: shutil.rmtree(raw / "1"), emohevrdb.NotFoundError, "holds a level"),
    ],
    ids=range(9),
)
def test_bad_recordings(damage, error, message, raw, out):
    votes = study(raw, {1: [0]})
    damage(raw)
    with pytest.raises(error, match=message):
        build(raw, out, votes=votes)
    assert not out.exists()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"test": [2]}, ValueError, r"no participant 2, only \[1\]"),
        ({"test": [1], "validation": [1]}, ValueError, "both validation and test"),
        ({"crop": CROP, "detector": "model"}, ValueError, "exclude each other"),
        ({"side_crop": CROP}, ValueError, "central camera too"),
        ({"crop": (0, 0.5, 9)}, ValueError, "whole pixels"),
        ({"crop": (0, 5, 16)}, MismatchError, "32x20 pixels do not hold"),
        ({"participants": {"P1": 2}}, ValueError, "no participant's folder 'P1'"),
        ({"offset": 999_999}, ValueError, "offset"),
        ({"detector": __file__}, CorruptFileError, "not BlazeFace"),
        ({"votes": None}, emohevrdb.NotFoundError, "has no labels.csv"),
    ],
    ids=range(10),
)
def test_bad_options(options, error, message, raw, out):
    with pytest.raises(error, match=message):
        build(raw, out, **{"votes": study(raw, {1: [0]})} | options)
    assert not out.exists()


def test_the_command(raw, out, cli):
    votes = study(raw, {1: [0], 2: [3], 3: [4]})
    (raw / "3").rename(raw / "P=3")
    frame = first(raw, "1/*/*/*.png")
    frame.rename(frame.with_suffix(".PNG"))
    options = ["--votes", votes, "--participant", "P=3=3", "--crop", "4, 2, 16", "--offset", 40]
    printed = cli("build", raw, out, *options, "--test", "1,2", "--name", "Lab $B").stdout
    assert "Built Lab _B (not EmoHeVRDB)" in printed
    assert load("static-image", "test", out).column("participant").tolist() == [41, 41, 42, 42]
    assert "whole numbers" in cli("build", raw, out, "--test", "a", status=2).stderr


@pytest.mark.slow
def test_the_demo_can_be_built_and_is_called_synthetic(raw, out, tmp_path, cli):
    cli("demo", "--raw", raw)
    assert "--raw has one size" in cli("demo", "--raw", raw, "--full", status=2).stderr
    assert Image.open(first(raw, "1/Level 1/*/*-1.png")).size == (1280, 720)
    assert emohevrdb.read_recording(raw / "2/faceexpressions.csv").untracked == 5
    options = {"validation": [2], "test": [1]}
    report = build(raw, out, votes=raw / "votes.csv", crop=(340, 60, 600), **options)
    assert (report.kept, list(report.reenactments.values())) == (24, [8, 7, 7])
    assert emohevrdb.validate(out)
    test = load("dynamic-multimodal", "test", out)
    assert emohevrdb.evaluate(test, zip(test.ids, test.labels, strict=True)).is_synthetic
    unvoted = build(raw, tmp_path / "unvoted", **options).root
    assert set(load("dynamic-activations", root=out).ids) < set(
        load("static-activations", root=unvoted).ids
    )
