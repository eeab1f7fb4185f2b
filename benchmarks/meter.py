"""Clocks and memory gauges for the benchmarks. Linux only."""

import ctypes
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

THENAR = [str(Path(sys.executable).with_name("thenar"))]


def milliseconds(job: Callable[[], object], items: int = 1, rounds: int = 1) -> float:
    """The median time for each item."""
    taken = []
    for _ in range(rounds):
        began = time.perf_counter()
        job()
        taken.append(time.perf_counter() - began)
    return statistics.median(taken) * 1000 / items


def peak_megabytes(process: int | str = "self") -> float:
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000


def measured(job: Callable[[], object]) -> tuple[float, float]:
    """Its seconds, and how many megabytes it adds at its peak."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before = peak_megabytes()
    return milliseconds(job) / 1000, peak_megabytes() - before


def watched(*command: str | Path) -> tuple[float, float]:
    """A command's seconds, and the sum of its processes' peak megabytes."""
    began, peaks = time.perf_counter(), {}
    quiet = subprocess.DEVNULL
    with subprocess.Popen(command, stdout=quiet, stderr=quiet) as process:
        while process.returncode is None:
            with suppress(psutil.Error, OSError, IndexError):
                for each in (main := psutil.Process(process.pid), *main.children()):
                    peaks[each.pid] = peak_megabytes(each.pid)
            with suppress(subprocess.TimeoutExpired):
                process.wait(min(max((time.perf_counter() - began) / 50, 0.01), 0.5))
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - began, sum(peaks.values())
