import hashlib
import json
import shutil

import pytest

from emohevrdb import CorruptFileError, OutputError, validate
from tests.trees import DFEA, DFEA_CSV, DI, SFEA, SI, first, jpeg, put


def summary(report):
    return sorted((type(problem).__name__, problem.path) for problem in report.problems)


def test_a_clean_copy(tiny_root):
    report = validate(tiny_root)
    assert (report.ok, report.problems, report.is_synthetic) == (True, (), True)
    files = [path for path in tiny_root.glob("*/**/*.*") if path.name != "synthetic.json"]
    assert report.files_read == len(files)
    assert "3 reenactments have images but no activations" in str(report)


def test_every_problem_is_reported_at_once_and_only_once(tiny_copy):
    lost, damaged, *_ = sorted(first(tiny_copy, f"{DI}/test_set/Fear/*").iterdir())
    lost.unlink()
    damaged.write_bytes(b"")
    out_of_range = first(tiny_copy, f"{DFEA}/training_set/Anger/*/*")
    out_of_range.write_text(json.dumps([2] * 63))
    stray = put(tiny_copy, f"{SI}/validation_set/Anger/photo\x1b[2J.jpg", jpeg())
    dangling = first(tiny_copy, f"{SFEA}/test_set/Anger/*")
    dangling.unlink()
    dangling.symlink_to("nowhere")
    report = validate(tiny_copy)
    assert summary(report) == sorted(
        [
            ("IncompleteError", str(lost.parent)),
            ("CorruptFileError", str(damaged)),
            ("CorruptFileError", str(out_of_range)),
            ("LayoutError", str(stray)),
            ("NotFoundError", str(dangling)),
        ]
    )
    assert "Damaged content (2)" in str(report)
    assert "\x1b" not in str(report)


def test_a_still_that_is_not_its_clips_labelled_frame(tiny_copy):
    still = first(tiny_copy, f"{SI}/test_set/Fear/*")
    still.write_bytes(jpeg())
    assert summary(validate(tiny_copy)) == [("MismatchError", str(still))]


def test_json_that_disagrees_with_the_csv(tiny_copy):
    path = first(tiny_copy, f"{DFEA}/test_set/Fear/*/*")
    path.write_text(json.dumps([0.123, *json.loads(path.read_text())[1:]]))
    (problem,) = validate(tiny_copy).problems
    assert problem.path == str(path.parent)
    assert "BrowLowererL of frame 0 is 0.123" in problem.cause
    assert DFEA_CSV in problem.cause


def test_counts_by_participant(tiny_root, tmp_path):
    path = first(shutil.copytree(tiny_root / SFEA, tmp_path / SFEA), "test_set/Fear/*")
    fields = path.name.split("-")
    path.rename(path.with_name("-".join([*fields[:2], "27", *fields[3:]])))
    (problem,) = validate(tmp_path).problems
    assert "participant 27 has 1 of 0" in problem.cause


def test_allow_partial_accepts_absent_reenactments(tiny_copy):
    for subset in (DI, DFEA):
        shutil.rmtree(tiny_copy / subset / "test_set/Fear")
    assert not validate(tiny_copy).ok
    assert validate(tiny_copy, allow_partial=True).ok


def test_a_manifest_proves_copies_equal(tiny_root, tiny_copy, tmp_path):
    manifest = tmp_path / "copy.sha256"
    assert validate(tiny_root, write_manifest=manifest).ok
    for line in manifest.read_text().splitlines()[::100]:
        checksum, path = line.split("  ")
        assert hashlib.sha256((tiny_root / path).read_bytes()).hexdigest() == checksum
    manifest.write_bytes(b"\xef\xbb\xbf" + manifest.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert validate(tiny_copy, manifest=manifest).ok

    frame = first(tiny_copy, f"{DI}/test_set/Fear/*/*")
    frame.write_bytes(jpeg())
    shutil.rmtree(tiny_copy / SFEA)
    assert validate(tiny_copy).ok
    assert summary(validate(tiny_copy, manifest=manifest)) == [
        ("MismatchError", frame.relative_to(tiny_copy).as_posix()),
        ("MismatchError", SFEA),
    ]


def test_a_manifest_is_never_misleading_or_in_the_way(tiny_copy, tmp_path):
    taken = put(tmp_path, "taken", "mine")
    for target in (taken, tiny_copy / SI / "sums"):
        with pytest.raises(OutputError):
            validate(tiny_copy, write_manifest=target)
    with pytest.raises(CorruptFileError, match="line 1 is not a SHA-256"):
        validate(tiny_copy, manifest=taken)
    first(tiny_copy, f"{SI}/test_set/Fear/*").unlink()
    assert "No manifest" in str(validate(tiny_copy, write_manifest=taken, overwrite=True))
    assert taken.read_text() == "mine"


@pytest.mark.full
def test_the_known_gaps_are_information(full_root):
    report = validate(full_root)
    assert report.ok
    assert report.files_read == 31 * (3556 + 1727) + 6
    assert report.notes[0].startswith("51 reenactments")
