"""A child process's side of the talk with its supervisor."""

import math
import threading
import time

from thenar.support.streams import take_stdout

_SECONDS_BETWEEN_BEATS = 0.2


class Speaker:
    """Takes over standard output. Any thread may use it."""

    def __init__(self) -> None:
        self._output = take_stdout()
        self._lock = threading.Lock()
        self._last_spoke = -math.inf

    def send(self, line: bytes) -> None:
        with self._lock:
            self._output.write(line)
            self._output.flush()
            self._last_spoke = time.monotonic()

    def beat(self) -> None:
        """Now and then sends a blank line, which means "still busy"."""
        if time.monotonic() - self._last_spoke > _SECONDS_BETWEEN_BEATS:
            self.send(b"\n")
