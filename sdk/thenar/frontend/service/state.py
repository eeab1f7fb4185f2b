"""What the methods work with: the model, the open galleries and the jobs."""

import os
import threading
from collections.abc import Callable
from typing import Any

from thenar.calibration.compare import Subject
from thenar.calibration.scales import Calibration
from thenar.errors import ArgumentError
from thenar.frontend.inputs import Hints, check_against_stored, subject
from thenar.frontend.service.jobs import Jobs
from thenar.frontend.service.params import AnyImage, spec_of
from thenar.frontend.service.roots import Roots
from thenar.gallery.store import Gallery
from thenar.recognizer import Recognizer
from thenar.template.value import Template

Result = dict[str, Any]

# Each keeps its search codes in memory.
_OPEN_GALLERIES = 4


class Service:
    """Safe to share among threads.

    Args:
        recognizer: Gives the Recognizer. It is called only for work that needs a model.
        gallery: The path of the gallery for requests that name none.
        calibration: A lab's own, or None for the model's.
        roots: The folders that requests may name, or None if they may name any path.
    """

    def __init__(
        self,
        *,
        recognizer: Callable[[], Recognizer],
        gallery: str | None,
        calibration: Calibration | None,
        roots: Roots | None,
    ) -> None:
        self.recognizer = recognizer
        self.default_gallery = gallery
        self.calibration = calibration
        self.jobs = Jobs()
        self._roots = roots
        self._galleries: dict[str, Gallery] = {}
        self._lock = threading.Lock()

    def path(self, given: str) -> str:
        """The path to open for one that a request gave. Every such path must pass through here.

        Raises:
            CallError: It is outside the roots.
        """
        return self._roots.resolve(given) if self._roots else given

    def may_read(self, stored_path: str) -> bool:
        """Whether a report may open a file that a gallery's record names."""
        return self._roots is None or self._roots.allows(stored_path)

    def opened(self, image: AnyImage) -> tuple[str | bytes | Template, Hints]:
        """An image as the SDK takes it, and its hints."""
        spec = spec_of(image)
        hints = Hints(
            side=spec.side,
            box=spec.box,
            hand=spec.hand,
            palm=spec.palm,
            surface=spec.surface,
            keypoints=spec.keypoints,
        )
        if spec.path is not None:
            return self.path(spec.path), hints
        if spec.content is not None:
            return spec.content, hints
        assert spec.template is not None
        return Template.from_bytes(bytes(spec.template)), hints

    def subject(self, image: AnyImage) -> Subject:
        """The one hand of an image."""
        given, hints = self.opened(image)
        if not isinstance(given, Template):
            return subject(given, self.recognizer, hints)
        check_against_stored(hints, given, "the image")
        return Subject(given)

    def gallery(self, given: str | None, *, create: bool = False) -> Gallery:
        """The gallery that a request names, or else the default one.

        Only calls that add hands may `create` it: a mistyped name must not look like an empty one.
        """
        path = self.default_gallery if given is None else given and self.path(given)
        if not path:
            raise ArgumentError("give a gallery's path, or start with --gallery")
        key = os.path.abspath(path)
        with self._lock:
            gallery = self._galleries.pop(key, None)
            if gallery is None or not os.path.exists(path):
                gallery = Gallery(path, create=create)
            self._galleries[key] = gallery
            if len(self._galleries) > _OPEN_GALLERIES:
                # Not closed, since another thread may be using it. It ends with its last user.
                del self._galleries[next(iter(self._galleries))]
        return gallery

    def close(self) -> None:
        """Cancels a job that is still running, and closes the galleries."""
        self.jobs.cancel()
        self.jobs.wait()
        while self._galleries:
            self._galleries.popitem()[1].close()
