"""Logs how far a long job is, every few seconds."""

import logging
import time
from datetime import timedelta

_log = logging.getLogger("thenar.support.progress")
_EVERY = 5.0


class Progress:
    def __init__(self, unit: str, total: int) -> None:
        self._unit, self._total, self._done = unit, total, 0
        self._began = self._told = time.monotonic()

    def skip(self) -> None:
        """For an item that takes no work, and so must not count towards the rate."""
        self._total -= 1

    def step(self, count: int = 1) -> None:
        self._done += count
        if (now := time.monotonic()) - self._told >= _EVERY and self._done:
            self._told, rate = now, self._done / (now - self._began)
            left = timedelta(seconds=round(max(self._total - self._done, 0) / rate))
            done = f"{self._done:,} of {self._total:,} {self._unit}"
            _log.info("%s, %.1f a second, %s left", done, rate, left)
