"""Runs readers' processes, and blames a crash or a hang on the one file that caused it."""

import itertools
import json
import math
import queue
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace

from thenar.errors import ArgumentError, BackendError
from thenar.gallery.ledger import Entry
from thenar.indexing.messages import Read, Settings, entries_to_line
from thenar.support.children import Child

PATIENCE_SECONDS = 60.0
# A large file on a slow disk is given longer.
_SLOWEST_BYTES_PER_SECOND = 5e6
_FILES_PER_CPU_BATCH = 16
_FILES_PER_GPU_BATCH = 128
_BATCHES_AHEAD_PER_READER = 16
_MODULE = "thenar.indexing.reader"
# The readers fill the cores already, and damaged videos make FFmpeg chatter.
_ENVIRONMENT = {"OPENCV_FOR_THREADS_NUM": "1", "OPENCV_FFMPEG_LOGLEVEL": "-8"}


class Supervisor:
    """Keeps one reader's process going. One thread at a time may use it, and any may close it."""

    def __init__(self, settings: Settings, patience: float = PATIENCE_SECONDS) -> None:
        check_patience(patience)
        self._settings, self._patience = settings, patience
        self._child: Child | None = None
        self._closed = False
        self._hung = False

    def read(self, files: list[Entry]) -> list[Read]:
        """In the same order. Those that have a `detail` already pass through."""
        done = {file.path: Read(file) for file in files if file.detail}
        done |= self._attempt([file for file in files if not file.detail])
        for file in files:
            if file.path not in done:
                done |= self._attempt([file])
            if file.path not in done:
                # The system may have killed it for memory, so this too is tried again.
                detail = f"the decoder {'hung' if self._hung else 'crashed'}"
                done[file.path] = Read(replace(file, outcome="retry", detail=detail))
        return [done[file.path] for file in files]

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _attempt(self, files: list[Entry]) -> dict[str, Read]:
        """As many as the process gave before it died."""
        done: dict[str, Read] = {}
        if not files:
            return done
        patience = self._patience + sum(file.size for file in files) / _SLOWEST_BYTES_PER_SECOND
        child = self._running()
        child.send(entries_to_line(files))
        while len(done) < len(files):
            line = _receive(child, patience)
            if not line:
                self._hung = child.hung
                self._stop()
                break
            if line.strip():
                read = Read.from_line(line)
                done[read.file.path] = read
        return done

    def _running(self) -> Child:
        if self._closed:
            raise BackendError("indexing was stopped")
        if child := self._child:
            return child
        child = self._child = Child(_MODULE, _ENVIRONMENT)
        child.send(json.dumps(vars(self._settings)).encode() + b"\n")
        # Building TensorRT's engines takes minutes.
        if not _receive(child, math.inf):
            self._stop()
            raise BackendError("a reader's process could not start")
        return child

    def _stop(self) -> None:
        child, self._child = self._child, None
        if child:
            child.close()


def read_here(
    settings: Settings, threads: int, patience: float, files: Iterator[Entry]
) -> Generator[list[Read], None, None]:
    """Reads files on this machine, in a process for each thread or in one for a GPU."""
    on_cpu = settings.backend == "cpu"
    batch_size = _FILES_PER_CPU_BATCH if on_cpu else _FILES_PER_GPU_BATCH
    supervisors = [Supervisor(settings, patience) for _ in range(threads if on_cpu else 1)]
    idle: queue.LifoQueue[Supervisor] = queue.LifoQueue()
    for supervisor in supervisors:
        idle.put(supervisor)

    def work(batch: list[Entry]) -> list[Read]:
        supervisor = idle.get()
        try:
            return supervisor.read(batch)
        finally:
            idle.put(supervisor)

    pool = ThreadPoolExecutor(len(supervisors))
    pending: deque[Future[list[Read]]] = deque()
    try:
        while batch := list(itertools.islice(files, batch_size)):
            pending.append(pool.submit(work, batch))
            if len(pending) >= _BATCHES_AHEAD_PER_READER * len(supervisors):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for supervisor in supervisors:
            supervisor.close()


def check_patience(patience: float) -> None:
    if not patience > 0:
        raise ArgumentError(f"patience must be above zero, not {patience}")


def _receive(child: Child, patience: float) -> bytes:
    line = child.receive(patience)
    if line.startswith(b"!"):
        raise BackendError(json.loads(line[1:]))
    return line
