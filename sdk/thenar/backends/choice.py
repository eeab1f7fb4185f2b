"""Opens a back end by name, or the fastest that works."""

import logging
import pkgutil
from typing import Any, get_args

from thenar.backends import Backend
from thenar.errors import ArgumentError, BackendError, UnavailableError, check_choice
from thenar.model.bundle import Bundle, Precision

# Fastest first, as we expect them to be, with their precisions. The first is the default.
PRECISIONS: dict[str, tuple[Precision, ...]] = {
    "tensorrt": ("fp16", "int8", "fp32"),
    "torch": ("fp16", "fp32"),
    "cuda": ("fp16", "fp32"),
    "cpu": ("int8", "fp32"),
}
# Each is a `Backend` that needs no NVIDIA GPU, made from a bundle, a precision and threads.
HOST_BACKENDS = {"cpu": "thenar.backends.cpu:CpuBackend"}
# Each is a `Runtime`. The rest come from other packages' entry points, as `torch` does.
RUNTIMES = {
    "tensorrt": "thenar.backends.nvidia.tensorrt:TensorRtRuntime",
    "cuda": "thenar.backends.nvidia.onnxruntime:OnnxRuntime",
}
_log = logging.getLogger("thenar")


def open_backend(
    name: str, bundle: Bundle, precision: Precision | None, device: int | None, threads: int
) -> Backend:
    """Opens the named back end or, for "auto", the first of `PRECISIONS` that works.

    Raises:
        ArgumentError: The name, precision and device do not go together.
        BackendError: It cannot run here, or gives other answers than the reference.
    """
    check_choice("backend", name, ("auto", *PRECISIONS))
    check_choice("precision", precision, (None, *PRECISIONS.get(name, get_args(Precision))))
    if name == "auto":
        return _fastest(bundle, precision, device, threads)
    if name not in HOST_BACKENDS:
        return _on_gpu(name, bundle, precision or PRECISIONS[name][0], device or 0)
    if device is not None:
        raise ArgumentError(f"device picks a GPU, and the {name} back end uses none")
    return pkgutil.resolve_name(HOST_BACKENDS[name])(
        bundle, precision or PRECISIONS[name][0], threads
    )


def gpu_count() -> int:
    """How many NVIDIA GPUs this process could use: 0 without the driver or the `gpu` extra."""
    try:
        from thenar.backends.nvidia.driver import count_gpus

        return count_gpus()
    except (ImportError, UnavailableError):
        return 0


def _fastest(
    bundle: Bundle, precision: Precision | None, device: int | None, threads: int
) -> Backend:
    problems = []
    for name, precisions in PRECISIONS.items():
        # Whoever names a GPU never gets the CPU.
        if precision in (None, *precisions) and (name not in HOST_BACKENDS or device is None):
            try:
                backend = open_backend(name, bundle, precision, device, threads)
            except BackendError as error:
                # Not being installed is normal. Being installed and failing is worth a warning.
                level = logging.INFO if isinstance(error, UnavailableError) else logging.WARNING
                _log.log(level, "not using %s", error)
                problems.append(str(error))
            else:
                _log.info("using %s: %s", name, backend.details)
                return backend
    raise BackendError(f"no GPU back end works here. {'. '.join(problems)}")


def _on_gpu(name: str, bundle: Bundle, precision: Precision, device: int) -> Backend:
    try:
        from thenar.backends.nvidia.driver import Gpu

        # The GPU comes first: without one, TensorRT can crash, and PyTorch is slow to import.
        gpu = Gpu(device)
        from thenar.backends.nvidia.backend import GpuBackend

        return GpuBackend(name, gpu, bundle, precision, runtime_class(name))
    except ModuleNotFoundError as error:
        raise UnavailableError(f"{name}: {error}; `thenar doctor` says what to install") from error
    except BackendError as error:
        raise type(error)(f"{name}: {error}") from error
    # A broken installation fails in many ways while its libraries load.
    except (ImportError, OSError, RuntimeError) as error:
        raise BackendError(f"{name}: {error}") from error


def runtime_class(name: str) -> Any:
    """Imports a GPU back end's `Runtime`. Raises UnavailableError if no package has it."""
    from importlib.metadata import entry_points

    plugged = {point.name: point.value for point in entry_points(group="thenar.runtimes")}
    if not (runtime := (plugged | RUNTIMES).get(name)):
        raise UnavailableError("no installed package provides it")
    return pkgutil.resolve_name(runtime)
