"""Refuse a model that cannot fit in memory before any of it is built."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from steadyfit.errors import InputError

# Asking the system costs more than a small fit, and nothing this small fails.
_ALWAYS_FITS = 32e6
# By version of Linux's control groups: the folder, the files of the limit and of the use, and the prefix of the
# statistics that include descendants.
_VERSION_1 = ("sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_")
_VERSION_2 = ("sys/fs/cgroup", "memory.max", "memory.current", "")


def available_bytes() -> float:
    """Free memory, or what is left under the limit of the process or of its container if that is less."""
    import psutil

    free = float(psutil.virtual_memory().available)
    if sys.platform == "linux":
        process = psutil.Process()
        limit = process.rlimit(psutil.RLIMIT_AS)[0]
        if limit != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
        free = min([free, *container_headroom()])
    return max(free, 0.0)


def container_headroom(root: Path = Path("/")) -> Iterator[int]:
    """The bytes left under each limit of the process's control groups and of their ancestors."""
    memberships = []
    with suppress(OSError):
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    for membership in memberships:
        _, controllers, name = membership.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, limit, use, prefix = _VERSION_1 if controllers else _VERSION_2
        group = PurePosixPath(name.lstrip("/"))
        for level in (group, *group.parents):
            folder = root / mount / level
            # A container sees its own group at the top and none of the others. "max" stands for no limit.
            with suppress(OSError, ValueError):
                left = int((folder / limit).read_text()) - int((folder / use).read_text())
                yield left + _file_cache(folder, prefix)


def _file_cache(folder: Path, prefix: str) -> int:
    """Cached files count as used, but the kernel drops them when memory is needed."""
    with suppress(OSError):
        statistics = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
        return sum(int(statistics.get(prefix + name, 0)) for name in ("inactive_file", "active_file"))
    return 0


def require_memory(n_floats: float, what: str, remedy: str) -> None:
    """Raise unless `n_floats` more float64 values fit."""
    needed = 8.0 * n_floats
    if needed > _ALWAYS_FITS and needed > (free := available_bytes()):
        raise InputError(
            f"{what} needs about {needed / 1e9:.2g} GB of memory, and {free / 1e9:.2g} GB is free. {remedy}"
        )
