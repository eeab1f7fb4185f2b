"""Starts a reader's process, watches it, and blames a crash or a hang on the one file."""

import json
import math
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace

from thenar.errors import ArgumentError, BackendError
from thenar.gallery.ledger import Entry
from thenar.indexing.messages import Read, Settings

PATIENCE_SECONDS = 60.0
# A large file on a slow disk is given longer.
_SLOWEST_BYTES_A_SECOND = 5e6
# Not `-m`, which would import from the working folder: that may be the seized disk.
_PROGRAM = "import sys; sys.path[:] = sys.argv[1:]; import thenar.indexing.reading as r; r.serve()"


class Reader:
    """For one thread at a time, but any may `close` it."""

    def __init__(self, settings: Settings, patience: float = PATIENCE_SECONDS) -> None:
        if not patience > 0:
            raise ArgumentError(f"patience must be above zero, not {patience}")
        self._settings, self._patience = settings, patience
        self._process: subprocess.Popen[bytes] | None = None
        self._deadline, self._closed = math.inf, threading.Event()
        self._failed_deadline = math.inf
        threading.Thread(target=self._watch, daemon=True).start()

    def read(self, files: list[Entry]) -> list[Read]:
        """In the same order. Those that have a `detail` already pass through."""
        done = {file.path: Read(file) for file in files if file.detail}
        done |= self._attempt([file for file in files if not file.detail])
        for file in (file for file in files if file.path not in done):
            if not (alone := self._attempt([file])):
                fault = "hung" if time.monotonic() > self._failed_deadline else "crashed"
                alone = {file.path: Read(replace(file, detail=f"the decoder {fault}"))}
            done |= alone
        return [done[file.path] for file in files]

    def close(self) -> None:
        self._closed.set()
        self._stop()

    def _attempt(self, files: list[Entry]) -> dict[str, Read]:
        """As many as the process gave before it died."""
        done: dict[str, Read] = {}
        patience = self._patience + sum(file.size for file in files) / _SLOWEST_BYTES_A_SECOND
        if files:
            self._start()
            self._send([*map(vars, files)])
        while len(done) < len(files):
            if not (line := self._receive(patience)):
                self._stop()
                break
            if line.strip():
                read = Read.from_line(line)
                done[read.file.path] = read
        return done

    def _start(self) -> None:
        if self._closed.is_set():
            raise BackendError("indexing was stopped")
        if self._process is None:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _PROGRAM, *filter(None, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                # The readers fill the cores already, and damaged videos make FFmpeg chatter.
                env={"OPENCV_FOR_THREADS_NUM": "1", "OPENCV_FFMPEG_LOGLEVEL": "-8"} | os.environ,
                # Ctrl-C must not look like a file's crash.
                start_new_session=True,
            )
            self._send(vars(self._settings))
            # Building TensorRT's engines takes minutes.
            if not self._receive(math.inf):
                self._stop()
                raise BackendError("a reader's process could not start")

    def _send(self, message: object) -> None:
        if (process := self._process) and process.stdin:
            with suppress(OSError, ValueError):
                process.stdin.write(json.dumps(message).encode() + b"\n")
                process.stdin.flush()

    def _receive(self, patience: float) -> bytes:
        """A whole line, or nothing if the process has died."""
        process, self._deadline = self._process, time.monotonic() + patience
        line = process.stdout.readline() if process and process.stdout else b""
        self._failed_deadline, self._deadline = self._deadline, math.inf
        if line.startswith(b"!"):
            raise BackendError(json.loads(line[1:]))
        return line if line.endswith(b"\n") else b""

    def _watch(self) -> None:
        while not self._closed.wait(0.2):
            if time.monotonic() > self._deadline and (process := self._process):
                process.kill()

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()
