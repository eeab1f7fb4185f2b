"""Check the installation and the model, and say what is in use."""

import platform
from argparse import ArgumentParser, Namespace
from importlib import import_module
from itertools import chain

import numpy as np

from thenar import ThenarError, __version__
from thenar.backends.cpu import CpuBackend
from thenar.bundle import Bundle
from thenar.cli.common import open_recognizer, print_json, print_table
from thenar.geometry import KEYPOINTS
from thenar.image import Pixels
from thenar.outputs import FINDER_SIZE, LOCALIZER_SIZE

_LIBRARIES = ("numpy", "onnxruntime", "cv2", "PIL", "pillow_heif")


def add_arguments(parser: ArgumentParser) -> None:
    """It has only the options that all commands share."""


def run(options: Namespace) -> None:
    report: dict[str, object] = {"thenar": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        try:
            report[name] = import_module(name).__version__
        except ImportError as error:
            raise ThenarError(
                f"{name} cannot be imported ({error}): install Thenar again"
            ) from error
    bundle = Bundle.open(options.model)
    with open_recognizer(options) as recognizer:
        _run_each_graph(bundle, CpuBackend(bundle, recognizer.precision, 1))
        report |= {
            "backend": recognizer.backend,
            "precision": recognizer.precision,
            "threads": recognizer.threads,
            "model": ascii(str(bundle.folder))[1:-1],
            "model_id": recognizer.model_id,
            "graphs": "intact, and they run",
        }
    (print_json if options.json else print_table)(report)


def _run_each_graph(bundle: Bundle, backend: CpuBackend) -> None:
    def blank(size: int, channels: int = 3) -> Pixels:
        return np.full((1, size, size, channels), 128, dtype=np.uint8)

    keypoints = np.zeros((1, KEYPOINTS, 2), dtype=np.float32)
    outputs = [
        backend.find(blank(FINDER_SIZE)),
        *backend.localize(blank(LOCALIZER_SIZE)),
        *chain(*backend.describe(blank(bundle.crop_size, 1 if bundle.grey else 3), keypoints)),
    ]
    if not all(np.isfinite(output).all() for output in outputs):
        raise ThenarError(f"the model in {bundle.folder} gives numbers that are not finite")
