"""How many CPUs this process may really use."""

import math
import os
from contextlib import suppress
from pathlib import Path, PurePosixPath


def cpu_allowance(root: Path = Path("/")) -> int:
    """A container sees all its host's cores, and threads beyond its quota only get throttled."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(math.floor(min([cores or 1, *_quotas(root)])), 1)


def _quotas(root: Path) -> list[float]:
    """Of the process's control group and all above it, in versions 2 and 1."""
    groups = {PurePosixPath("/")}
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                groups |= {PurePosixPath(group), *PurePosixPath(group).parents}
    quotas = []
    for path in groups:
        v2, v1 = (root / "sys/fs/cgroup" / part / path.relative_to("/") for part in ("", "cpu"))
        for files in ([v2 / "cpu.max"], [v1 / "cpu.cfs_quota_us", v1 / "cpu.cfs_period_us"]):
            # No limit reads "max" or -1.
            with suppress(OSError, ValueError):
                quota, period = (int(word) for file in files for word in file.read_text().split())
                quotas += [quota / period] if quota > 0 else []
    return quotas
