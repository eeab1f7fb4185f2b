"""How many CPUs this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath


def cpu_allowance(root: Path = Path("/")) -> int:
    """A container sees all its host's cores, and threads beyond its quota only get throttled.

    Args:
        root: Where /proc and /sys are.

    Returns:
        The cores that the process may run on, or its quota in whole cores if that is less.
    """
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowance = min([cores or 1, *_quotas(root)])
    return max(math.floor(allowance), 1)


def _quotas(root: Path) -> list[float]:
    """In cores, from control groups of versions 2 and 1."""
    quotas = []
    for group in _control_groups(root):
        version_2 = root / "sys/fs/cgroup" / group.relative_to("/")
        version_1 = root / "sys/fs/cgroup/cpu" / group.relative_to("/")
        quotas.append(_quota(version_2 / "cpu.max"))
        quotas.append(_quota(version_1 / "cpu.cfs_quota_us", version_1 / "cpu.cfs_period_us"))
    return quotas


def _control_groups(root: Path) -> set[PurePosixPath]:
    """The process's own, and all above it."""
    groups = {PurePosixPath("/")}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups |= {PurePosixPath(group), *PurePosixPath(group).parents}
    return groups


def _quota(*files: Path) -> float:
    """The files hold a quota and then a period. No limit reads "max" or -1."""
    try:
        words = " ".join(file.read_text(encoding="ascii") for file in files).split()
        quota, period = map(int, words)
    except (OSError, ValueError):
        return math.inf
    return quota / period if quota > 0 else math.inf
