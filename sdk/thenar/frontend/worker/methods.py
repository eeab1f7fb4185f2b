"""The worker's methods. Their parameters come from JSON, so may be of any type."""

import base64
import os
from collections.abc import Callable
from typing import Any

from thenar import __version__
from thenar.calibration.compare import Subject, compare
from thenar.calibration.scales import Calibration
from thenar.errors import ArgumentError
from thenar.frontend.inputs import Hints, subject
from thenar.gallery.store import Gallery
from thenar.media.video import is_video
from thenar.recognizer import Recognizer
from thenar.report import plain
from thenar.template.value import Template

PROTOCOL = 1
_FORMS = ("path", "bytes", "template")
_HINTS = ("side", "box", "hand", "palm")

Result = dict[str, Any]


class Methods:
    def __init__(
        self,
        recognizer: Callable[[], Recognizer],
        gallery: str | None,
        calibration: Calibration | None,
    ) -> None:
        self._recognizer, self._default, self._calibration = recognizer, gallery, calibration
        self._open: Gallery | None = None

    def table(self) -> dict[str, Callable[..., Result]]:
        methods = self.embed, self.match, self.add, self.search, self.erase, self.info
        return {method.__name__: method for method in methods}

    def embed(self, image: Any, all: Any = False) -> Result:
        if not _flag("all", all):
            return _with_bytes(self._subject(image).template)
        given, hints = _parsed(image)
        if isinstance(given, Template) or hints != Hints():
            raise ArgumentError("all takes a photo or a video, with no hints")
        if isinstance(given, str) and is_video(given):
            video = self._recognizer().embed_video(given)
            return {"hands": [*map(_with_bytes, video.templates)], "problem": video.problem}
        return {"hands": [*map(_with_bytes, self._recognizer().embed_all(given))], "problem": None}

    def match(self, a: Any, b: Any, hands: Any = "same", method: Any = "elastic") -> Result:
        result = compare(self._subject(a), self._subject(b), method, hands, self._calibration)
        return plain.of_match(result)

    def add(
        self, image: Any, person: Any = None, source: Any = None, gallery: Any = None
    ) -> Result:
        template, given = self._subject(image)
        source = os.path.abspath(given) if source is None and isinstance(given, str) else source
        self._gallery(gallery, create=True).add(template, person, source)
        return plain.of_template(template)

    def search(
        self,
        image: Any,
        k: Any = 30,
        hands: Any = "same",
        by_person: Any = False,
        people: Any = None,
        source: Any = None,
        side: Any = None,
        min_quality: Any = 0.0,
        gallery: Any = None,
    ) -> Result:
        if not isinstance(people, list | None):
            raise ArgumentError("people must be a list of names")
        found = self._gallery(gallery).search(
            self._subject(image).template,
            k,
            hands=hands,
            by_person=_flag("by_person", by_person),
            people=people,
            source=source,
            side=side,
            min_quality=min_quality,
            calibration=self._calibration,
        )
        return plain.of_candidates(found)

    def erase(self, person: Any = None, source: Any = None, gallery: Any = None) -> Result:
        return {"erased": self._gallery(gallery).erase(person, source)}

    def info(self, gallery: Any = None) -> Result:
        recognizer = self._recognizer()
        return {
            "version": __version__,
            "protocol": PROTOCOL,
            "model_id": recognizer.model_id,
            "backend": recognizer.backend,
            "precision": recognizer.precision,
            "calibration": self._calibration and self._calibration.id,
            "templates": len(self._gallery(gallery)) if gallery or self._default else None,
        }

    def close(self) -> None:
        if self._open is not None:
            self._open.close()
        self._open = None

    def _subject(self, value: Any) -> Subject:
        given, hints = _parsed(value)
        return (
            Subject(given)
            if isinstance(given, Template)
            else subject(given, self._recognizer, hints)
        )

    def _gallery(self, path: Any, *, create: bool = False) -> Gallery:
        """The latest stays open, with its codes in memory."""
        create, path = create or path is None, self._default if path is None else path
        if not isinstance(path, str) or not path:
            raise ArgumentError("give a gallery's path, or start the worker with --gallery")
        if self._open is None or os.path.abspath(self._open.database.path) != os.path.abspath(path):
            self.close()
            self._open = Gallery(path, create=create)
        return self._open


def _parsed(value: Any) -> tuple[str | bytes | Template, Hints]:
    if isinstance(value, str):
        return value, Hints()
    forms = [form for form in _FORMS if form in value] if isinstance(value, dict) else []
    if len(forms) != 1 or not isinstance(text := value[forms[0]], str):
        raise ArgumentError("an image is a path, or an object with one of path, bytes and template")
    if unknown := value.keys() - {*_FORMS, *_HINTS}:
        raise ArgumentError(f"an image takes {', '.join(_HINTS)}, and not {min(unknown)!r}")
    hints = Hints(
        value.get("side"),
        value.get("box"),
        value.get("hand"),
        _flag("palm", value.get("palm", False)),
    )
    if forms == ["path"]:
        return text, hints
    try:
        data = base64.b64decode(text.encode("ascii").translate(None, b" \t\r\n"), validate=True)
    except ValueError as error:
        raise ArgumentError(f"{forms[0]} must be base64: {error}") from error
    return Template.from_bytes(data) if forms == ["template"] else data, hints


def _flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise ArgumentError(f"{name} must be true or false")
    return value


def _with_bytes(template: Template) -> Result:
    return plain.of_template(template) | {
        "template": base64.b64encode(template.to_bytes()).decode()
    }
