"""Files and their templates as lines of JSON: what readers send, and what shards hold."""

import base64
import json
from dataclasses import dataclass
from typing import NamedTuple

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
        return json.dumps([vars(self.file), templates]).encode() + b"\n"

    @classmethod
    def from_line(cls, line: bytes) -> "Read":
        file, templates = json.loads(line)
        return cls(
            Entry(**file), tuple(Template.from_bytes(base64.b64decode(t)) for t in templates)
        )
