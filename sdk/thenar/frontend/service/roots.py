"""Which paths a request may name."""

import os
from collections.abc import Iterable
from pathlib import Path

from thenar.errors import ArgumentError
from thenar.frontend.service.failures import CallError, Code


class Roots:
    """The folders that a server's clients may use. There may be none.

    Raises:
        ArgumentError: One of them is not a folder.
    """

    def __init__(self, folders: Iterable[str]) -> None:
        self._spelled = [os.path.abspath(folder) for folder in folders]
        self._real = [os.path.realpath(folder) for folder in self._spelled]
        for folder in self._spelled:
            if not os.path.isdir(folder):
                raise ArgumentError(f"there is no folder {folder!r}")

    def resolve(self, path: str) -> str:
        """Gives the real path to open. A relative one starts at the first root.

        Raises:
            CallError: It leads outside the roots. The message is the same whether or not it exists.
        """
        if not self._real:
            raise CallError(Code.OUTSIDE_ROOTS, "this server has no --root, so it takes no path")
        real = self._inside(path)
        if real is None:
            raise CallError(Code.OUTSIDE_ROOTS, f"{path!r} is outside the server's --root")
        return real

    def allows(self, path: str) -> bool:
        """Whether a path that a gallery has stored may be opened as it is."""
        # After a link, ".." leads elsewhere than its spelling says.
        if not self._real or os.pardir in Path(path).parts:
            return False
        return self._inside(os.path.abspath(path)) is not None

    def _inside(self, path: str) -> str | None:
        spelled = os.path.normpath(os.path.join(self._real[0], path))
        # By its spelling first: on Windows, even resolving \\host\share would call that host.
        if not _is_below(spelled, self._spelled + self._real):
            return None
        try:
            real = os.path.realpath(spelled)
        except (OSError, ValueError):
            return None
        return real if _is_below(real, self._real) else None


def _is_below(path: str, folders: list[str]) -> bool:
    return any(Path(path).is_relative_to(folder) for folder in folders)
