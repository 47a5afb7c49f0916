"""How many cores are this process's to use, among containers, ranks and loader workers."""

import math
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from multiprocessing.context import get_spawning_popen
from pathlib import Path, PurePosixPath
from typing import Any

CGROUP_ROOT = "/sys/fs/cgroup"
# Open MPI, MPICH and Intel MPI, and Slurm. They may give each rank cores of its own.
_BINDING_LAUNCHERS = (
    "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_STEP_TASKS_PER_NODE",
    "SLURM_NTASKS_PER_NODE",
)  # fmt: skip
_DIGITS = re.compile(r"\d+")
_inherited = {"ranks": 1}
_chosen: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    """This rank's cores, or the number given to `using_threads`, divided among loader workers."""
    return max(1, (_chosen.get() or _cores_of_this_rank()) // _loader_workers())


@contextmanager
def using_threads(count: int | None) -> Iterator[None]:
    token = _chosen.set(count)
    try:
        yield
    finally:
        _chosen.reset(token)


def _cores_of_this_rank() -> int:
    own = os.process_cpu_count() or 1
    ranks, shared = _number("LOCAL_WORLD_SIZE"), own
    if not ranks and (ranks := _ranks_of_binding_launcher()):
        shared = max(own, _number("SLURM_CPUS_ON_NODE") or os.cpu_count() or 1)
    quota = _quota(int(time.monotonic())) or shared
    return min(own, min(shared, quota) // (ranks or _ranks_of_the_job()))


def for_spawned_workers() -> dict[str, object]:
    """State for a pickle, which tells the ranks to a spawned worker. It has no process group."""
    return {"_ranks": _Ranks()} if get_spawning_popen() else {}


class _Ranks:
    def __reduce__(self) -> tuple[Any, ...]:
        return _inherit, (_ranks_of_the_job(),)


def _inherit(ranks: int) -> None:
    _inherited["ranks"] = max(_inherited["ranks"], ranks)


def _number(variable: str) -> int:
    digits = _DIGITS.match(os.environ.get(variable, ""))  # Slurm writes 4(x2)
    return int(digits[0]) if digits else 0


def _ranks_of_binding_launcher() -> int:
    # A lone task may itself have started ranks.
    return next((count for name in _BINDING_LAUNCHERS if (count := _number(name)) > 1), 0)


def _ranks_of_the_job() -> int:
    """Lightning and `mp.spawn` tell only the ranks of all machines. Each has a GPU, if any."""
    ranks = max(_number("WORLD_SIZE"), _inherited["ranks"])
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        ranks = distributed.get_world_size()
    if ranks > 1 and (cuda := sys.modules.get("torch.cuda")) and (gpus := cuda.device_count()) > 1:
        return int(min(ranks, gpus))
    return ranks


def _loader_workers() -> int:
    loaders = sys.modules.get("torch.utils.data")  # if it is not imported, this is no worker
    worker = loaders.get_worker_info() if loaders else None
    return int(worker.num_workers) if worker else 1


def list_control_groups(controller: str) -> set[PurePosixPath]:
    """Return this process's control groups for `controller`, with their ancestors."""
    groups = {PurePosixPath("/")}
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                groups |= {PurePosixPath(group), *PurePosixPath(group).parents}
    return groups


@lru_cache(1)
def _quota(second: int) -> int | None:
    """The tightest CPU quota of this process's control groups, in cores. It may change."""
    quotas = []
    for group_path in list_control_groups("cpu"):
        version_2 = [f"{CGROUP_ROOT}{group_path}/cpu.max"]
        version_1 = [f"{CGROUP_ROOT}/cpu{group_path}/cpu.cfs_{n}_us" for n in ("quota", "period")]
        for files in (version_2, version_1):
            with suppress(OSError, ValueError):  # no such version, or "max"
                allowed, period = map(int, " ".join(Path(f).read_text() for f in files).split())
                if allowed > 0:
                    quotas.append(math.ceil(allowed / period))
    return min(quotas, default=None)
