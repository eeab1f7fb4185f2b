"""Logs how far a long job is, every few seconds."""

import logging
import math
import time
from datetime import timedelta

_log = logging.getLogger("thenar.support.progress")
_EVERY_SECONDS = 5.0
# Windows' monotonic clock moves in steps of about 16 ms.
_SHORTEST_SECONDS = 1e-3


class Progress:
    """Counts a job's items.

    Args:
        unit: What they are, in the plural.
        total: How many there are.
        tell_first: Whether to log the first step at once. Otherwise a short job logs nothing.
    """

    def __init__(self, unit: str, total: int, *, tell_first: bool = False) -> None:
        self._unit = unit
        self._total = total
        self._done = 0
        self._began = time.monotonic()
        self._last_told = -math.inf if tell_first else self._began

    def skip(self) -> None:
        """Drops an item that takes no work, and so must not count towards the rate."""
        self._total -= 1

    def grow(self, count: int) -> None:
        """Adds items that were not known at the start."""
        self._total += count

    def step(self, count: int = 1) -> None:
        """Counts finished items, and logs if it is time to."""
        self._done += count
        now = time.monotonic()
        if not self._done or now - self._last_told < _EVERY_SECONDS:
            return
        self._last_told = now
        rate = self._done / max(now - self._began, _SHORTEST_SECONDS)
        left = timedelta(seconds=round(max(self._total - self._done, 0) / rate))
        done = f"{self._done:,} of {self._total:,} {self._unit}"
        _log.info("%s, %.1f a second, %s left", done, rate, left)
