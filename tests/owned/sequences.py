"""Runs a random sequence of commands among a user's own files: `sequences.py ZIP FOLDER SEED`.

Each command has a process of its own, which may be killed at any call to the file system.
"""

import os
import random
import signal
import sys
import traceback
from collections import Counter
from pathlib import Path

ARCHIVE, WORLD, SEED = sys.argv[1], Path(sys.argv[2]), int(sys.argv[3])
os.environ |= {"HF_DATASETS_CACHE": str(WORLD / "shared"), "EMOHEVRDB_CACHE": str(WORLD / "mine")}

import datasets  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow_datasets as tfds  # noqa: E402

import emohevrdb.huggingface  # noqa: E402
import emohevrdb.tfds  # noqa: E402
from emohevrdb.cli import app  # noqa: E402

TASK, STEPS, REFUSED = "static-image", 45, 3
PLACES = ["shared", "shared/parquet", "shared/stills", "empty", "link", "mine", "new/a", "new/b"]
NAMES = ["notes.txt", "README.md", "train.parquet", "my.arrow", "emohevrdb-pixels", TASK, "link"]
WRITES = {"open", "os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.chmod", "os.link"}
rng = random.Random(SEED)


def expect_faces(images):
    assert np.array_equal(images, [s.image for s in emohevrdb.load(TASK, "test", ARCHIVE)])


def export_folder(place):
    emohevrdb.export(ARCHIVE, place, split="test", overwrite=True, progress=False)


def export_file(place):
    emohevrdb.export(ARCHIVE, place / "train.parquet", tasks=TASK, split="test", progress=False)


def cache_pixels(place):
    expect_faces([sample.image for sample in emohevrdb.load(TASK, "test", ARCHIVE).cached(place)])


def prepare_hugging_face(place):
    folder = emohevrdb.huggingface.prepare(ARCHIVE, datasets_cache=place, progress=False)
    rows = datasets.load_dataset(folder, split="test", cache_dir=str(place))
    expect_faces([np.asarray(row["image"]) for row in rows])


def prepare_tfds(place):
    options = {"root": ARCHIVE, "file_format": "array_record"}
    rows = tfds.data_source(f"emohevrdb/{TASK}", data_dir=place, builder_kwargs=options)
    expect_faces([row["image"] for row in rows["test"]])


def demo(place):
    emohevrdb.synthetic.write(place, per_class=1)


def outdate(_):
    os.utime(ARCHIVE)


def clear(_):
    assert not app(["cache", "clear"], standalone_mode=False)


COMMANDS = [export_folder, export_file, cache_pixels, prepare_hugging_face, prepare_tfds, demo]


def run(command, place, lives=-1):
    """`lives` counts down the calls that change something in the world."""
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])

    def count_down(event, arguments):
        nonlocal lives
        if event in WRITES and str(arguments[0]).startswith(str(WORLD)):
            lives -= event != "open" or bool(arguments[2] & os.O_CREAT)
            if lives == 0:
                os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(count_down)
    try:
        command(place)
    except emohevrdb.OutputError:
        os._exit(REFUSED)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def state(path):
    content = os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes()
    return content, path.lstat().st_mode


def visible(top):
    for parent, folders, files in os.walk(top):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "emoji-")))
        yield Path(parent), sorted(files)


def act_as_the_user(theirs):
    """Put something into any folder, ours too, or edit the card of an export."""
    folder, files = rng.choice(list(visible(WORLD)))
    path = folder / rng.choice(NAMES)
    if "emohevrdb.json" in files and "emohevrdb-" not in folder.name and rng.random() < 0.5:
        (path := folder / "README.md").write_text("edited")
    elif os.path.lexists(path):
        return
    elif path.name == "link":
        path.symlink_to(WORLD / "precious")
    else:
        path.write_text(f"mine {rng.random()}")
        path.chmod(rng.choice([0o444, 0o600, 0o664]))
    theirs[path] = state(path)


def main():
    os.umask(0o022)
    for name in ("shared/parquet", "empty", "mine", "precious", "linked"):
        (WORLD / name).mkdir(parents=True)
        (WORLD / name).chmod(0o2775)
    (WORLD / "precious/thesis.tex").write_text("years")
    (WORLD / "link").symlink_to("linked")
    theirs = {path: state(path) for path in WORLD.rglob("*")}
    outcomes = Counter()
    for _ in range(STEPS):
        if rng.random() < 0.3:
            act_as_the_user(theirs)
        command, place = rng.choice([*COMMANDS, outdate, clear]), WORLD / rng.choice(PLACES)
        lives = int(1.5 ** rng.uniform(0, 10)) if rng.random() < 0.4 else -1
        status = run(command, place, lives)
        print(command.__name__, place, lives, status, flush=True)
        assert status in (0, REFUSED, -signal.SIGKILL)
        assert {path: os.path.lexists(path) and state(path) for path in theirs} == theirs
        outcomes[status] += 1
    assert outcomes[0] > 10 and outcomes[-signal.SIGKILL] > 2, outcomes

    # Whatever has happened, the caches work, and then go without leaving a face.
    assert [run(command, WORLD / "last") for command in (*COMMANDS[2:5], clear)] == [0] * 4
    assert {path: os.path.lexists(path) and state(path) for path in theirs} == theirs
    for parent, _, files in os.walk(WORLD):
        is_ours = "emohevrdb-" in os.path.relpath(parent, WORLD)
        for path in (Path(parent, name) for name in files if is_ours):
            assert path in theirs or path.stat().st_size < 1000, path


main()
