"""Runs readers' processes, and blames a crash or a hang on the one file that caused it."""

import json
import math
import queue
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from thenar.backends.choice import HOST_BACKENDS, gpu_count
from thenar.errors import ArgumentError, BackendError
from thenar.gallery.ledger import Entry
from thenar.indexing.members import Unpacking, read_with_members
from thenar.indexing.messages import FileJob, Read, ReaderSettings, to_line
from thenar.support.children import Child

PATIENCE_SECONDS = 60.0
# Of the copies of containers' members that wait to be read.
MOST_COPIED_BYTES = 4 << 30
# A large file on a slow disk is given longer.
_SLOWEST_BYTES_PER_SECOND = 5e6
_FILES_PER_CPU_BATCH = 16
# Several of the GPU's own batches, so that it seldom waits for the next.
_FILES_PER_GPU_BATCH = 2048
_COPIED_BYTES_PER_BATCH = 256 << 20
_WAIT_SECONDS = 1.0
_BATCHES_AHEAD_PER_READER = 16
_MODULE = "thenar.indexing.reader"
# The readers fill the cores already, and damaged videos make FFmpeg chatter.
_ENVIRONMENT = {"OPENCV_FOR_THREADS_NUM": "1", "OPENCV_FFMPEG_LOGLEVEL": "-8"}


class _Pending(NamedTuple):
    reads: Future[list[Read]]
    copied_bytes: int


class Supervisor:
    """Keeps one reader's process going. One thread at a time may use it, and any may close it."""

    def __init__(self, settings: ReaderSettings, patience: float = PATIENCE_SECONDS) -> None:
        check_patience(patience)
        self._settings, self._patience = settings, patience
        self._child: Child | None = None
        self._closed = False
        self._hung = False

    def read(self, jobs: list[FileJob]) -> list[Read]:
        """In the same order. Those that have a `detail` already pass through."""
        done = {job.file.path: Read(job.file) for job in jobs if job.file.detail}
        done |= self._attempt([job for job in jobs if not job.file.detail])
        for job in jobs:
            file = job.file
            if file.path not in done:
                done |= self._attempt([job])
            if file.path not in done:
                # The system may have killed it for memory, so this too is tried again.
                detail = f"the decoder {'hung' if self._hung else 'crashed'}"
                done[file.path] = Read(replace(file, outcome="retry", detail=detail))
        return [done[job.file.path] for job in jobs]

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _attempt(self, jobs: list[FileJob]) -> dict[str, Read]:
        """As many as the process gave before it died."""
        done: dict[str, Read] = {}
        if not jobs:
            return done
        patience = self._patience + max(job.file.size for job in jobs) / _SLOWEST_BYTES_PER_SECOND
        child = self._running()
        child.send(to_line(jobs))
        while len(done) < len(jobs):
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
        child.send(to_line(self._settings))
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
    settings: ReaderSettings, threads: int, patience: float, files: Iterator[Entry]
) -> Generator[list[Read], None, None]:
    """Reads files on this machine, and then the members of those that are containers."""
    read_jobs = partial(read_jobs_here, settings, threads, patience)
    return read_with_members(read_jobs, files, Unpacking(patience))


def read_jobs_here(
    settings: ReaderSettings, threads: int, patience: float, jobs: Iterator[FileJob]
) -> Generator[list[Read], None, None]:
    """Gives batches in order, and an empty one for each second in which none is ready."""
    batch_size = _FILES_PER_CPU_BATCH if settings.backend in HOST_BACKENDS else _FILES_PER_GPU_BATCH
    supervisors = [Supervisor(each, patience) for each in reader_settings(settings, threads)]
    idle: queue.LifoQueue[Supervisor] = queue.LifoQueue()
    for supervisor in supervisors:
        idle.put(supervisor)

    def work(batch: list[FileJob]) -> list[Read]:
        supervisor = idle.get()
        try:
            return supervisor.read(batch)
        finally:
            idle.put(supervisor)

    pool = ThreadPoolExecutor(len(supervisors))
    pending: deque[_Pending] = deque()

    def is_far_ahead() -> bool:
        is_many = len(pending) >= _BATCHES_AHEAD_PER_READER * len(supervisors)
        return is_many or sum(batch.copied_bytes for batch in pending) > MOST_COPIED_BYTES

    def oldest() -> list[Read]:
        finished, _ = wait([pending[0].reads], _WAIT_SECONDS)
        return pending.popleft().reads.result() if finished else []

    try:
        for batch in batched(jobs, batch_size):
            pending.append(_Pending(pool.submit(work, batch), copied_bytes(batch)))
            while pending and (is_far_ahead() or pending[0].reads.done()):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for supervisor in supervisors:
            supervisor.close()


def reader_settings(settings: ReaderSettings, threads: int) -> list[ReaderSettings]:
    """A reader for each core, or one for each GPU with its share of the cores to decode on."""
    if settings.backend in HOST_BACKENDS:
        return [settings] * threads
    devices = range(max(gpu_count(), 1)) if settings.device is None else [settings.device]
    share = max(threads // len(devices), 1)
    return [replace(settings, device=device, threads=share) for device in devices]


def batched(jobs: Iterator[FileJob], most_files: int) -> Iterator[list[FileJob]]:
    """A batch also ends once its members' copies take much room."""
    batch, room = [], 0
    for job in jobs:
        batch.append(job)
        room += job.copied_bytes
        if len(batch) == most_files or room > _COPIED_BYTES_PER_BATCH:
            yield batch
            batch, room = [], 0
    if batch:
        yield batch


def copied_bytes(jobs: list[FileJob]) -> int:
    return sum(job.copied_bytes for job in jobs)


def check_patience(patience: float) -> None:
    if not patience > 0:
        raise ArgumentError(f"patience must be above zero, not {patience}")


def _receive(child: Child, patience: float) -> bytes:
    line = child.receive(patience)
    if line.startswith(b"!"):
        raise BackendError(json.loads(line[1:]))
    return line
