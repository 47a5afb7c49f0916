import argparse
import os
import sys
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from benchmarks import every_transform, report, scale
from benchmarks.comparisons import COMPARISONS, SUMMARY
from benchmarks.harness import compare
from benchmarks.step import calibrated_step
from benchmarks.work import CORES, Work

OFFLINE = {
    "HF_HUB_OFFLINE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "NO_ALBUMENTATIONS_UPDATE": "1",
}
# Modules that make a table of their own, and whether they read clips.
TABLES = {"own-data": ("own_data", False), "cores": ("cores", True), "gpu": ("on_gpu", True)}


def main() -> None:
    in_summary = list(dict.fromkeys(name for name, _, _ in SUMMARY))
    choices = [*COMPARISONS, *TABLES, "scale", "transforms"]
    parser = argparse.ArgumentParser("python -m benchmarks")
    parser.add_argument("root", type=Path, help="what `emohevrdb demo --full` wrote")
    parser.add_argument("--clips-root", type=Path, help="smaller data, for comparisons of clips")
    parser.add_argument("--only", nargs="+", choices=choices, default=in_summary)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--chart", type=Path, help="a PNG file to draw")
    parser.add_argument("--scratch", type=Path, help="a disk with 15 GB free")
    arguments = parser.parse_args()

    has_ffcv = find_spec("ffcv") is not None
    results, sizes = {}, []
    for name in arguments.only:
        print(name, file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
            os.environ.update(OFFLINE, HF_HOME=f"{scratch}/hf", EMOHEVRDB_CACHE=f"{scratch}/cache")
            folders = arguments.root.resolve(), Path(scratch)
            if name == "scale":
                sizes = scale.measure(Work(*folders, "train", clips=True))
                continue
            if name == "transforms":
                print(every_transform.table(Work(*folders, "train", clips=True)), end="\n\n")
                continue
            if name in TABLES:
                module, clips = TABLES[name]
                table = import_module(f"benchmarks.{module}").table
                print(table(Work(*folders, "train", clips), arguments.rounds), end="\n\n")
                continue
            comparison = COMPARISONS[name]
            readers = comparison.library | comparison.peers
            readers = {
                k: reader for k, reader in readers.items() if has_ffcv or "ffcv" not in reader
            }
            step = calibrated_step() if comparison.has_step else None
            if comparison.clips and arguments.clips_root:
                folders = arguments.clips_root.resolve(), Path(scratch)
            work = Work(*folders, comparison.split, comparison.clips, step, **comparison.options)
            results[name] = compare(readers, work, arguments.rounds, comparison.pause)
            print(report.tables({name: results[name]}, []), file=sys.stderr)
    print(f"{CORES} cores{'' if has_ffcv else '; FFCV is not installed'}\n")
    print(report.tables(results, sizes))
    if arguments.chart:
        report.chart(results, arguments.chart)


if __name__ == "__main__":
    main()
