"""The array library that the matcher computes with: NumPy, or one on a GPU."""

import logging
import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from thenar.backends.choice import gpu_count, runtime_class
from thenar.errors import BackendError

# Fewer pairs are done on the CPU before a GPU has been reached, or before PyTorch has loaded.
_LEAST_PAIRS = 256
_LEAST_PAIRS_TO_LOAD = 200_000
_log = logging.getLogger("thenar")


@dataclass(frozen=True)
class ArrayLibrary:
    xp: Any
    """A namespace with the NumPy functions that the matcher uses. `asarray` takes host arrays."""
    to_host: Callable[[Any], NDArray[Any]] = np.asarray
    computing: Callable[[], AbstractContextManager[object]] = nullcontext
    """All use of `xp` lies within this."""
    block: tuple[int, int] = (32, 64)
    """How many templates of each side to compare at once. With more, BLAS would start threads."""
    registered: tuple[int, int] = (4, 16)
    """How many of those to register at once. More would outgrow a core's cache."""
    most_threads: int = sys.maxsize


NUMPY = ArrayLibrary(np)


def gpu_library(pairs: int) -> ArrayLibrary | None:
    """PyTorch on the first GPU, if both are there and so many pairs are worth it."""
    least = _LEAST_PAIRS if "torch" in sys.modules else _LEAST_PAIRS_TO_LOAD
    return _gpu_library_of(os.getpid()) if pairs >= least else None


@cache
def _gpu_library_of(process: int) -> ArrayLibrary | None:
    """A forked child cannot use its parent's."""
    try:
        return runtime_class("torch").array_library() if gpu_count() else None
    except (BackendError, ImportError, OSError, RuntimeError) as error:
        _log.info("matching on the CPU: %s", error)
        return None
