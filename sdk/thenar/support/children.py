"""A Python process of our own, so that a decoder that crashes or hangs takes only that."""

import math
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

_WATCH_EVERY_SECONDS = 0.2

# Ctrl-C is for the parent: in a child it would look like a file's crash.
if sys.platform == "win32":
    _WINDOWS_FLAGS = subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW
else:
    _WINDOWS_FLAGS = 0


class Child:
    """Runs a module's `serve()`, and talks to it over its standard input and output.

    One thread at a time may send and receive, and any thread may close it.

    Args:
        module: The module's full name. It is found on the parent's import path.
        environment: Variables that the child gets unless the parent has set them.

    Attributes:
        hung: Whether the child was killed for taking too long.
    """

    def __init__(self, module: str, environment: Mapping[str, str] | None = None) -> None:
        # Not `-m`, which would import from the working folder: that may be the seized disk.
        program = f"import sys; sys.path[:] = sys.argv[1:]; import {module} as m; m.serve()"
        self._process = subprocess.Popen(
            [sys.executable, "-c", program, *filter(None, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**(environment or {}), **os.environ},
            start_new_session=True,
            creationflags=_WINDOWS_FLAGS,
        )
        self.hung = False
        self._deadline = math.inf
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, data: bytes) -> None:
        """Writes to the child. If it has died, the next `receive` says so."""
        assert self._process.stdin
        with suppress(OSError, ValueError):
            self._process.stdin.write(data)
            self._process.stdin.flush()

    def receive(self, patience: float) -> bytes:
        """Gives the child's next whole line, or b"" if it has died.

        Args:
            patience: The seconds after which a silent child is killed.
        """
        assert self._process.stdout
        self._deadline = time.monotonic() + patience
        try:
            line = self._process.stdout.readline()
        except ValueError:  # Another thread has closed the pipe.
            line = b""
        self._deadline = math.inf
        return line if line.endswith(b"\n") else b""

    def close(self) -> None:
        """Kills the child, and waits for it to end."""
        self._closed.set()
        with suppress(OSError), self._process:
            self._process.kill()

    def _watch(self) -> None:
        while not self._closed.wait(_WATCH_EVERY_SECONDS):
            if time.monotonic() > self._deadline:
                self.hung = True
                self._process.kill()
