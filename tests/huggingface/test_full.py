"""Every task at the published size, in bounded memory."""

import json
import shutil
import sys

import pytest

pytestmark = [pytest.mark.full, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]

# Peak resident memory, which also counts the pages of Arrow files that were mapped.
PRELUDE = """
import json, re, sys, time
import datasets, pyarrow.parquet

def peak_bytes():
    return 1024 * int(re.search(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[1])

framework = peak_bytes()
import emohevrdb
from emohevrdb.huggingface import prepare, with_decoder
found = {}
"""
REPORT = """
print(json.dumps(found | {"bytes": peak_bytes() - framework}))
"""


@pytest.fixture
def measure(full_root, run_python, tmp_path):
    def run(code):
        env = {"HF_HOME": tmp_path / "hf", "EMOHEVRDB_CACHE": tmp_path / "cache"}
        done = run_python("-c", PRELUDE + code + REPORT, full_root, env=env, cwd=tmp_path)
        print(done.stdout)
        return json.loads(done.stdout)

    yield run
    shutil.rmtree(tmp_path)


def test_every_task_is_prepared_and_read_in_under_2_gb(measure):
    found = measure("""
for call in ("first", "second"):
    start = time.process_time()
    folder = prepare(sys.argv[1])
    found[f"cpu seconds of the {call} call"] = time.process_time() - start
for task in map(str, emohevrdb.Task):
    splits = with_decoder(datasets.load_dataset(folder, task)).values()
    found[task] = [sum(len(batch["label"]) for batch in split.iter(8)) for split in splits]
""")
    counts = {"image": 2030, "activations": 964, "multimodal": 1928}
    for modality, train in counts.items():
        others = [385, 378] if modality == "activations" else [770, 756]
        assert found[f"static-{modality}"] == found[f"dynamic-{modality}"] == [train, *others]
    assert found["bytes"] < 2e9


def test_embedded_clips_are_written_and_streamed_in_under_2_gb(measure):
    found = measure("""
task = "dynamic-multimodal"
options = {"split": "train", "view": "paired", "embed_images": True}
folder = emohevrdb.export(sys.argv[1], "out", tasks=task, **options)
stream = datasets.load_dataset(str(folder), split="train", streaming=True)
found["frames"] = sum(len(row["frames"] + row["side_frames"]) for row in stream.decode(False))
""")
    assert found["frames"] == 964 * 60
    assert found["bytes"] < 2e9
