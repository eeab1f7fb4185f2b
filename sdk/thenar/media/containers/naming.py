"""How a file inside containers is named: /case/phone.tgz/!/inner.zip/!/DCIM/a.jpg.

A file has no children on disk, so no real path is spelled so. Members' names are escaped until no
handling of paths changes them, and no two members of a container share one.
"""

import hashlib
import os
import re
from collections import Counter

BOUNDARY = "!"

_SEPARATOR = r"[\\/]" if os.sep == "\\" else "/"
_AT_BOUNDARY = re.compile(f"{_SEPARATOR}{BOUNDARY}{_SEPARATOR}")
_ESCAPED_ANYWHERE = re.compile("[%\\\\\x00-\x1f\x7f\ud800-\udfff]")
# Windows drops these from the end of a name. It covers "." and ".." too.
_ESCAPED_AT_END = (".", " ")


def join_source(container: str, member: str) -> str:
    """The source of a member, given its container's and its name from `Namer`."""
    return os.sep.join([container, BOUNDARY, *member.split("/")])


def split_source(source: str | os.PathLike[str]) -> tuple[str, list[str]]:
    """Gives the file on disk, and the name of the member at each depth in it.

    A real folder that is named "!" is no boundary.
    """
    path = os.fspath(source)
    for boundary in _AT_BOUNDARY.finditer(path):
        if not os.path.isdir(path[: boundary.start()]):
            members = _AT_BOUNDARY.split(path[boundary.end() :])
            return path[: boundary.start()], [name.replace(os.sep, "/") for name in members]
    return path, []


class Namer:
    """Names the members of one container, which it must be given in their stored order."""

    def __init__(self) -> None:
        # Hashes take less memory than names.
        self._seen: Counter[bytes] = Counter()

    def name(self, stored: str) -> str:
        steps = [_escaped(step) for step in stored.split("/") if step not in ("", ".")]
        name = "/".join(steps) or "%"
        key = hashlib.blake2b(name.encode(), digest_size=12).digest()
        self._seen[key] += 1
        # No escaped name holds "%#".
        return name if self._seen[key] == 1 else f"{name}%#{self._seen[key]}"


def _escaped(step: str) -> str:
    step = _ESCAPED_ANYWHERE.sub(lambda match: _percent(match[0]), step)
    if step == BOUNDARY or step.endswith(_ESCAPED_AT_END):
        return step[:-1] + _percent(step[-1])
    return step


def _percent(character: str) -> str:
    # tarfile gives a byte that is not UTF-8 as a surrogate whose low byte it is.
    return f"%{ord(character) & 0xFF:02X}"
