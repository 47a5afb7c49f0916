"""How much memory this process may still allocate, within a container's or a job's limit."""

from contextlib import suppress
from pathlib import Path

from emohevrdb._support.cores import CGROUP_ROOT, list_control_groups
from emohevrdb.spec.errors import needs_extra

# For versions 2 and 1: the directory, the limit, the usage, and the reclaimable part of the usage.
_CGROUP_FILES = (
    ("", "memory.max", "memory.current", ("inactive_file", "active_file")),
    (
        "/memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
)


def get_available_host_bytes() -> int:
    with needs_extra("torch"):
        import psutil
    available = [int(psutil.virtual_memory().available)]
    for group in list_control_groups("memory"):
        for prefix, limit_name, usage_name, cache_keys in _CGROUP_FILES:
            directory = Path(f"{CGROUP_ROOT}{prefix}{group}")
            with suppress(OSError, ValueError, KeyError):  # the other version, or "max"
                limit, usage = (int((directory / n).read_text()) for n in (limit_name, usage_name))
                lines = (directory / "memory.stat").read_text().splitlines()
                statistics = dict(line.split() for line in lines)
                available.append(limit - usage + sum(int(statistics[key]) for key in cache_keys))
    return min(available)
