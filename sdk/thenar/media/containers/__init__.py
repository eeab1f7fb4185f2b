"""Archives and documents that hold other files, told apart by content.

To add one, write a module that fits `ContainerFormat`, and list it in `_CONTAINERS`.
"""

from typing import IO, Protocol

from thenar.media.containers import compressed, pdf, seven_zip, tar_archive, zip_archive
from thenar.media.containers.members import Budget, Members
from thenar.media.failures import unsupported

# How much of a file's start tells its format.
START_BYTES = 1024


class ContainerFormat(Protocol):
    """A kind of container."""

    NAME: str

    def accepts(self, start: bytes) -> bool:
        """Whether a file that starts so is one."""

    def members(self, file: IO[bytes], budget: Budget) -> Members:
        """Its files in their stored order. It spends the budget on each byte that it unpacks."""


_CONTAINERS: tuple[ContainerFormat, ...] = (zip_archive, tar_archive, compressed, seven_zip, pdf)


def container_format(start: bytes) -> ContainerFormat | None:
    """The module that opens a file that starts so."""
    return next((module for module in _CONTAINERS if module.accepts(start)), None)


def open_members(file: IO[bytes], budget: Budget) -> Members:
    """The members of any container.

    Raises:
        ImageError: If the file is none.
    """
    file.seek(0)
    container = container_format(file.read(START_BYTES))
    if container is None:
        raise unsupported("what should hold it is not a container")
    file.seek(0)
    return container.members(file, budget)
