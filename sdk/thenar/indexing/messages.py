"""Files and their templates as lines of JSON: what readers get and send, and what shards hold.

The JSON is the standard library's, which also carries a name that is not valid Unicode.
"""

import base64
import json
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from thenar.gallery.ledger import Entry
from thenar.model.bundle import Precision
from thenar.template.value import Template


@dataclass(frozen=True)
class ReaderSettings:
    """Of each reader's Recognizer."""

    model: str | None = None
    backend: str = "auto"
    precision: Precision | None = None
    device: int | None = None
    threads: int = 1
    gallery: str | None = None
    """Content that this gallery has seen is not embedded again."""


@dataclass(frozen=True)
class FileJob:
    """A file to read. One whose entry has a `detail` has its outcome already."""

    file: Entry
    copy: str | None = None
    """Where the content of a container's member lies for now."""

    @property
    def location(self) -> str:
        return self.copy or self.file.path

    @property
    def copied_bytes(self) -> int:
        return self.file.size if self.copy else 0


class Read(NamedTuple):
    """What became of a file, and its hands."""

    file: Entry
    templates: tuple[Template, ...] = ()

    def to_line(self) -> bytes:
        templates = [base64.b64encode(t.to_bytes()).decode() for t in self.templates]
        return to_line([self.file, templates])

    @classmethod
    def from_line(cls, line: bytes) -> "Read":
        file, templates = json.loads(line)
        decoded = tuple(Template.from_bytes(base64.b64decode(text)) for text in templates)
        return cls(msgspec.convert(file, Entry), decoded)


def to_line(message: object) -> bytes:
    """Plain values and dataclasses."""
    return json.dumps(message, default=vars).encode() + b"\n"


def jobs_from_line(line: str | bytes) -> list[FileJob]:
    return msgspec.convert(json.loads(line), list[FileJob])
