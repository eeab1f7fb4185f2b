"""Builds TensorRT engines, and keeps them in a cache."""

import hashlib
import logging
import os
import tempfile
from collections import deque
from functools import cache
from pathlib import Path
from typing import Any

from thenar.errors import BackendError

Profile = dict[str, tuple[tuple[int, ...], ...]]
"""For each input, its least, usual and largest shape."""

_DIGEST_BYTES = hashlib.sha256().digest_size
_log = logging.getLogger("thenar.support.progress")


def build(trt: Any, graph: bytes, profile: Profile) -> bytes:
    """A serialised engine for an ONNX graph. `trt` is the TensorRT module.

    Raises:
        BackendError: TensorRT cannot parse or build it, or misreads its sampling.
    """
    logger = logger_of(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(graph):
        problems = "; ".join(str(parser.get_error(n)) for n in range(parser.num_errors))
        raise BackendError(f"TensorRT cannot parse the graph: {problems}")
    for layer in map(network.get_layer, range(network.num_layers)):
        if layer.type == trt.LayerType.GRID_SAMPLE:
            layer.__class__ = trt.IGridSampleLayer  # The documented way to reach a layer's fields.
            if layer.interpolation_mode != trt.InterpolationMode.LINEAR:
                raise BackendError("TensorRT read the aligner's linear sampling as another kind")
    config, shapes = builder.create_builder_config(), builder.create_optimization_profile()
    for name, limits in profile.items():
        shapes.set_shape(name, *limits)
    config.add_optimization_profile(shapes)
    # With TF32's 10 bits, the line filters would see creases in a flat grey.
    config.clear_flag(trt.BuilderFlag.TF32)
    config.progress_monitor = progress = _progress(trt)
    plan = builder.build_serialized_network(network, config)
    del progress
    if plan is None:
        raise failure(trt, "build an engine")
    return bytes(plan)


def failure(trt: Any, action: str) -> BackendError:
    """TensorRT returns None or False, and tells the reason only to its logger."""
    errors = logger_of(trt).errors
    reasons = "; ".join(errors) or "it gave no reason"
    errors.clear()
    return BackendError(f"TensorRT could not {action}: {reasons}")


@cache
def logger_of(trt: Any) -> Any:
    """One for the process: TensorRT keeps using the first that it is given."""

    class Logger(trt.ILogger):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=3)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.Severity.ERROR):
                self.errors.append(message)
            _log.debug("TensorRT: %s", message)

    return Logger()


def _progress(trt: Any) -> Any:
    class BuildMonitor(trt.IProgressMonitor):  # type: ignore[misc]
        def __init__(self) -> None:
            trt.IProgressMonitor.__init__(self)
            self.steps: dict[str, int] = {}

        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            if not parent_phase:
                self.steps[phase_name] = num_steps

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in self.steps:
                _log.info("%s: step %d of %d", phase_name, step + 1, self.steps[phase_name])
            return True

        def phase_finish(self, phase_name: str) -> None:
            self.steps.pop(phase_name, None)

    return BuildMonitor()


def cache_folder() -> Path:
    if folder := os.environ.get("THENAR_CACHE"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thenar"


def cache_path(name: str, graph: bytes, *key: object) -> Path:
    digest = hashlib.sha256(graph + repr(key).encode()).hexdigest()
    return cache_folder() / f"{name}-{digest[:32]}.engine"


def read_cached(path: Path) -> bytes | None:
    """None if it is missing or damaged: TensorRT may crash on a damaged plan."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    digest, plan = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return plan if hashlib.sha256(plan).digest() == digest else None


def write_cached(path: Path, plan: bytes) -> None:
    try:
        # A plan is code, so no one else may put one here.
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            whole = Path(scratch, path.name)
            whole.write_bytes(hashlib.sha256(plan).digest() + plan)
            whole.replace(path)
    except OSError as error:
        _log.warning("the engine will be built again next time (%s): set THENAR_CACHE", error)
