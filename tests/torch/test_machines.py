"""Threads and memory on machines and under launchers that are not ours."""

import os
import time
from pathlib import Path

import pytest
from torch.utils.data import DataLoader

from emohevrdb._support.threads import thread_count
from emohevrdb.torch import EmoHeVRDataset
from emohevrdb.torch.reading import Reader
from emohevrdb.transforms import MirrorFlip, Window
from tests.torch.subclasses import note_threads

V2, V1 = "/sys/fs/cgroup", "/sys/fs/cgroup/cpu"


@pytest.fixture
def machine(monkeypatch):
    """Sets the cores, those of them that we may run on, and the files of control groups."""
    read_text = Path.read_text

    def simulate(cores, allowed=None, files=None):
        def read(path, *arguments):
            if str(path).startswith((V2, "/proc/self/cgroup")):
                return (files or {}).get(str(path)) or read_text(Path("/no such file"))
            return read_text(path, *arguments)

        later = time.monotonic() + hash(str(files)) % 10**6 + 10  # the quota is read once a second
        monkeypatch.setattr(os, "cpu_count", lambda: cores)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(allowed or cores), False)
        monkeypatch.setattr(Path, "read_text", read)
        monkeypatch.setattr(time, "monotonic", lambda start=time.monotonic: start() + later)

    return simulate


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({f"{V2}/cpu.max": "200000 100000"}, 2),
        ({f"{V2}/cpu.max": "50000 100000"}, 1),
        ({f"{V2}/cpu.max": "max 100000"}, 128),
        ({f"{V1}/cpu.cfs_quota_us": "300000", f"{V1}/cpu.cfs_period_us": "100000"}, 3),
        ({f"{V1}/cpu.cfs_quota_us": "-1", f"{V1}/cpu.cfs_period_us": "100000"}, 128),
        ({"/proc/self/cgroup": "0::/pod/job", f"{V2}/pod/cpu.max": "400000 100000"}, 4),
    ],
)
def test_a_containers_quota(machine, files, threads):
    machine(128, files=files)
    assert thread_count() == threads


@pytest.mark.parametrize(
    ("allowed", "variables", "threads"),
    [
        (16, {"LOCAL_WORLD_SIZE": "2", "WORLD_SIZE": "8"}, 8),  # torchrun
        (16, {"WORLD_SIZE": "4", "LOCAL_RANK": "1"}, 4),  # Lightning
        (16, {"WORLD_SIZE": "4", "SLURM_NTASKS_PER_NODE": "1"}, 4),  # the same, in one Slurm task
        (64, {"OMPI_COMM_WORLD_LOCAL_SIZE": "8"}, 8),
        (8, {"OMPI_COMM_WORLD_LOCAL_SIZE": "8", "WORLD_SIZE": "32"}, 8),  # bound to its share
        (4, {"SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_CPUS_ON_NODE": "16"}, 4),
        (16, {"SLURM_STEP_TASKS_PER_NODE": "4(x2)", "SLURM_CPUS_ON_NODE": "16"}, 4),
    ],
)
def test_ranks_of_any_launcher(machine, monkeypatch, allowed, variables, threads):
    machine(64, allowed)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert thread_count() == threads


def test_workers_share_their_ranks_cores(tiny_root, machine, monkeypatch):
    machine(16)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    data = EmoHeVRDataset("static-image", "test", tiny_root, example_transform=note_threads)
    batch = next(iter(DataLoader(data, 2, num_workers=2, multiprocessing_context="fork")))
    assert batch["threads"].tolist() == [4, 4]


@pytest.mark.slow
def test_ranks_of_mp_spawn_and_their_spawned_workers(tiny_root, tmp_path, run_python):
    done = run_python(Path(__file__).with_name("spawned_ranks.py"), tiny_root, tmp_path / "store")
    assert done.stdout.split() == ["8"] * 4


@pytest.mark.parametrize(
    ("transform", "batch_size", "frames"),
    [(None, 8, 30), (None, 70, 30), (MirrorFlip(0), 8, 30), (Window(119), 2, 120)],
)
@pytest.mark.slow
def test_memory_ahead_is_bounded_however_many_cores(
    tiny_root, machine, monkeypatch, transform, batch_size, frames
):
    machine(128)
    data = EmoHeVRDataset("dynamic-image", "train", tiny_root, example_transform=transform)
    started, start_batch = [], Reader.start_batch

    def record_start(self, indices, *arguments):
        started.extend(indices)
        return start_batch(self, indices, *arguments)

    monkeypatch.setattr(Reader, "start_batch", record_start)
    iterator, most = iter(data.loader(batch_sampler=[[0] * batch_size] * 100)), 0
    for taken in range(3):
        next(iterator)
        most = max(most, (len(started) - taken * batch_size) * frames * 224 * 224 * 3)
    batch = batch_size * frames * 224 * 224 * 3
    assert 2 * batch <= most <= max(512e6, 2 * batch)
