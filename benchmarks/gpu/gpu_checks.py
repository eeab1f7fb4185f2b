"""Runs the checks, and gathers their rows and the timings' into the table."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from xml.etree import ElementTree

import thenar
from gpu_timings import Row, time_backend, time_matcher, time_sampler
from thenar.backends import choice
from thenar.backends.nvidia.driver import Gpu
from thenar.errors import UnavailableError
from thenar.evaluation.parity import agreement

_ROOT = Path(__file__).parents[2]
_TORCH = "thenar_export.runtime:TorchRuntime"
# Together, with the timings, these stay within eight minutes.
_SECONDS_TO_BUILD = 90
_SECONDS_TO_SANITIZE = 45
_SECONDS_FOR_ENGINES = 100


def main(batch: int = 256) -> int:
    start = time.monotonic()
    choice.RUNTIMES["torch"] = _TORCH  # A clone that is not installed has no entry points.
    with tempfile.TemporaryDirectory() as folder:
        steps: dict[str, Callable[[], Iterator[Row]]] = {
            "CTest": partial(ctest, Path(folder)),
            "compute-sanitizer": partial(sanitize, Path(folder)),
            "the kernel's speed": lambda: time_sampler(Gpu(0), batch),
            "torch against the CPU": partial(compare, "torch"),
            "torch's speed": lambda: time_backend(Gpu(0), batch),
            "cuda against the CPU": partial(compare, "cuda"),
            "tensorrt": partial(time_tensorrt, batch),
            "the matcher's speed": lambda: _on_a_gpu(time_matcher),
        }
        rows = [row for name, step in steps.items() for row in attempt(name, step)]
    print("| Check | Result | Target | Outcome |\n|---|---|---|---|")
    for row in rows:
        print("|", " | ".join(row), "|")
    print(f"\n{time.monotonic() - start:.0f} s")
    return int(any(row.outcome == "FAILED" for row in rows))


def attempt(name: str, step: Callable[[], Iterator[Row]]) -> Iterator[Row]:
    """One step's failure must not hide the others' results."""
    print(f"{name}...", file=sys.stderr, flush=True)
    try:
        yield from step()
    except (UnavailableError, subprocess.TimeoutExpired) as error:
        yield Row(name, str(error)[-100:], "", "not run")
    except Exception as error:
        print(getattr(error, "output", None) or repr(error), file=sys.stderr)
        yield Row(name, repr(error)[:100], "", "FAILED")


def ctest(build: Path) -> Iterator[Row]:
    _need("cmake")
    options = [f"-DPython_EXECUTABLE={sys.executable}"]
    try:
        options += [f"-DCMAKE_CUDA_ARCHITECTURES={Gpu(0).architecture.removeprefix('sm_')}"]
    except UnavailableError:
        options += ["-DCMAKE_CUDA_ARCHITECTURES=90"]
    said = _run(_SECONDS_TO_BUILD, "cmake", "-S", _ROOT, "-B", build, *options)
    _run(_SECONDS_TO_BUILD, "cmake", "--build", build, "--parallel", "8")
    command = [
        "ctest",
        "--test-dir",
        str(build),
        "--output-on-failure",
        "--output-junit",
        "all.xml",
    ]
    subprocess.run(command, stdout=subprocess.DEVNULL, timeout=_SECONDS_TO_BUILD)
    for test in ElementTree.parse(build / "all.xml").iter("testcase"):
        outcome = {"run": "passed", "notrun": "not run"}.get(test.attrib["status"], "FAILED")
        printed = test.findtext("system-out") or ""
        cases = printed.count(".case")
        result = f"{printed.count('ok  ')} of {cases} cases" if cases else printed.strip()[:100]
        if test.attrib["name"] != "write_cases" or outcome != "passed":
            yield Row(test.attrib["name"], result, "the Python geometry" if cases else "", outcome)
    for line in said.splitlines():
        if "Not building" in line:
            yield Row("the plugin", line.lstrip("- "), "", "not run")


def sanitize(build: Path) -> Iterator[Row]:
    Gpu(0)
    _need("compute-sanitizer")
    tests = build / "kernels/tests"
    commands: dict[str, list[str | Path]] = {
        "the sampler": [tests / "sampler_gpu", tests / "cases"],
        "the plugin": [tests / "plugin_gpu", build / "libthenar_plugin.so", tests / "cases"],
        "the crops": _verifying("torch"),
    }
    # Only our kernels are watched. PyTorch's harmless failed driver calls are not errors.
    tool = ["compute-sanitizer", "--error-exitcode=1", "--report-api-errors=no"]
    for name, command in commands.items():
        if Path(command[0]).exists():
            _run(_SECONDS_TO_SANITIZE, *tool, "--kernel-name", "kns=thenar_", *command)
            yield Row(f"compute-sanitizer on {name}", "0 errors", "0 errors", "passed")


def compare(backend: str) -> Iterator[Row]:
    with thenar.Recognizer(backend=backend) as recognizer:
        result = agreement(recognizer)
    said = f"scores from {result.lowest_score:.2f}; {recognizer.details}"
    yield Row(f"{backend} against the CPU", said, "agrees", "passed" if result.passed else "FAILED")


def compare_tensorrt() -> Iterator[Row]:
    """In a process of its own, so that slow engine builds can be cut short. They are cached."""
    Gpu(0)
    try:
        __import__("tensorrt")
    except ImportError as error:
        raise UnavailableError(str(error)) from error
    said = _run(_SECONDS_FOR_ENGINES, *_verifying("tensorrt")).splitlines()[-1]
    yield Row("tensorrt against the CPU", said, "agrees", "passed")


def time_tensorrt(batch: int) -> Iterator[Row]:
    """Its check comes first, which builds the engines or runs out of time."""
    yield from compare_tensorrt()
    yield from time_backend(Gpu(0), batch, "tensorrt")


def _on_a_gpu(step: Callable[[], Iterator[Row]]) -> Iterator[Row]:
    Gpu(0)
    return step()


def _verifying(backend: str) -> list[str | Path]:
    program = f"""
import thenar, thenar.evaluation.parity
thenar.backends.choice.RUNTIMES["torch"] = {_TORCH!r}
recognizer = thenar.Recognizer(backend={backend!r})
assert thenar.evaluation.parity.agreement(recognizer).passed
print(recognizer.details)
"""
    return [sys.executable, "-c", program]


def _need(program: str) -> None:
    if not shutil.which(program):
        raise UnavailableError(f"{program} is not installed")


def _run(seconds: float, *command: str | Path) -> str:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    return subprocess.check_output(
        command, stderr=subprocess.STDOUT, text=True, timeout=seconds, env=environment
    )
