"""Sorts whatever a decoder raises into unsupported, corrupt and unreadable."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

from thenar.errors import FailureKind, ImageError

# The decoders have no exception types for these two, so their words must tell.
_OUT_OF_MEMORY = re.compile(
    r"(out of|[iu]nsufficient) memory|bad_alloc|failed to allocate|allocation failed", re.IGNORECASE
)
_NOT_SUPPORTED = re.compile(
    r"unsupported|not supported|not implemented|unknown pixel mode|cannot handle", re.IGNORECASE
)


def unsupported(reason: str) -> ImageError:
    """The error for a format that is not read, or a file that is past a limit."""
    return ImageError(reason, "unsupported")


def name_of(source: object) -> str:
    """How messages name a path, or an image that has none."""
    return repr(os.fspath(source)) if isinstance(source, str | os.PathLike) else "the image"


def as_image_error(error: Exception, subject: str | None = None) -> ImageError:
    """Gives a new error, whose lack of a traceback lets the decoder's memory go.

    Args:
        error: Anything that reading or decoding raised.
        subject: What was being read, to begin the message with.
    """
    reason = getattr(error, "strerror", None) or str(error).strip() or type(error).__name__
    kind = _kind(error)
    if isinstance(error, MemoryError):
        reason = "there is not enough memory"
    elif kind == "corrupt" and not isinstance(error, ImageError):
        reason = f"it is damaged ({reason})"
    return ImageError(f"cannot read {subject}: {reason}" if subject else reason, kind)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Turns any failure into an ImageError that names the source."""
    try:
        yield
    # Decoders raise a dozen kinds of exception for damaged files.
    except Exception as error:
        raise as_image_error(error, name_of(source)) from error


def _kind(error: Exception) -> FailureKind:
    if isinstance(error, ImageError):
        return error.kind
    # Decoders raise OSError too, but only the system's have a number.
    from_system = isinstance(error, OSError) and error.errno is not None
    if from_system or isinstance(error, MemoryError) or _OUT_OF_MEMORY.search(str(error)):
        return "unreadable"
    if isinstance(error, NotImplementedError | ImportError) or _NOT_SUPPORTED.search(str(error)):
        return "unsupported"
    return "corrupt"
