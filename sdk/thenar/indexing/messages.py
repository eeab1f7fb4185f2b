"""Files and their templates as lines of JSON: what readers send, and what shards hold."""

import base64
import json
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from thenar.gallery.ledger import Entry
from thenar.model.bundle import Precision
from thenar.template.value import Template


@dataclass(frozen=True)
class Settings:
    """Of each reader's Recognizer."""

    model: str | None = None
    backend: str = "auto"
    precision: Precision | None = None
    device: int | None = None
    threads: int = 1
    gallery: str | None = None
    """Content that this gallery has seen is not embedded again."""


class Read(NamedTuple):
    file: Entry
    templates: tuple[Template, ...] = ()

    def to_line(self) -> bytes:
        templates = [base64.b64encode(t.to_bytes()).decode() for t in self.templates]
        return json.dumps([self.file, templates], default=vars).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Read":
        file, templates = json.loads(line)
        decoded = tuple(Template.from_bytes(base64.b64decode(text)) for text in templates)
        return cls(msgspec.convert(file, Entry), decoded)


def entries_to_line(files: list[Entry]) -> bytes:
    """By the standard library, whose JSON also carries a name that is not valid Unicode."""
    return json.dumps(files, default=vars).encode() + b"\n"


def entries_from_line(line: str | bytes) -> list[Entry]:
    return msgspec.convert(json.loads(line), list[Entry])
