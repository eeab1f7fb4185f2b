"""Every palm in a photo: search it, look at each candidate, and return to small ones in full."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import cv2

from thenar.backends import Backend, Sight
from thenar.errors import ImageError, NoHandError
from thenar.geometry.frames import Frame
from thenar.geometry.regions import Box, Floats, Side
from thenar.media.photo import HAND_PIXELS
from thenar.model.bundle import Bundle
from thenar.pipeline.detect import Candidate, candidates, search_view
from thenar.pipeline.embed import extract_hand
from thenar.pipeline.keypoints import NO_HAND, Located, locate, possible
from thenar.template.value import Template

# Two hands' centres are at least this share of the larger one's radius apart.
_APART = 0.55
# A search ends when so many candidates in a row, each below these log-odds, were no palm.
_MOST_MISSES, _LIKELY = 6, 0.7


@dataclass
class Scan:
    templates: list[Template] = field(default_factory=list)
    """From left to right."""
    refusal: str | None = None
    """Why the likeliest candidate that gave no template gave none."""
    palms: list[tuple[Frame, Floats]] = field(default_factory=list)
    """Each with its keypoints."""
    small: list[Candidate] = field(default_factory=list)
    """Those that need more pixels than were decoded."""

    def required(self) -> list[Template]:
        if not self.templates:
            raise NoHandError(self.refusal or NO_HAND)
        return self.templates

    def has(self, frame: Frame) -> bool:
        return any(_overlap(frame, palm) for palm, _ in self.palms)

    def explains(self, candidate: Candidate) -> bool:
        """It is a palm that was found or, being faint and on top of one, a finger or a knuckle."""
        if self.has(candidate.frame):
            return True
        hulls = (cv2.convexHull(keypoints) for _, keypoints in self.palms)
        return candidate.presence < _LIKELY and any(
            cv2.pointPolygonTest(hull, candidate.frame.centre.tolist(), False) > 0 for hull in hulls
        )


@dataclass(frozen=True)
class Scanner:
    backend: Backend
    bundle: Bundle
    side: Side | None = None
    box: Box | None = None

    def scan(self, photos: Sequence[Any]) -> list[Scan]:
        searches = [search_view(photo.size, self.box) for photo in photos]
        scans = self.backend.inspect(photos, searches, self._search)
        for photo, scan in zip(photos, scans, strict=True):
            if scan.small:
                span = 2 * min(candidate.frame.radius for candidate in scan.small)
                try:
                    sharper = self.backend.load(photo.encoded, span, keep=False)
                except ImageError as error:
                    scan.refusal = str(error)
                    continue
                self.backend.inspect([sharper], None, partial(self._return_to, scan))
            scan.templates.sort(key=lambda template: template.box[0] + template.box[2] / 2)
        return scans

    def _search(self, sight: Sight) -> Scan:
        scan, photo, misses = Scan(), sight.photo, 0
        for candidate in candidates(sight, self.box):
            frame = candidate.frame
            if misses == _MOST_MISSES or scan.explains(candidate):
                continue
            try:
                if not photo.encoded or 2 * frame.radius >= HAND_PIXELS * photo.reduction:
                    self._add(scan, sight, locate(sight, candidate, self.side))
                else:
                    # Decoding again costs as much as dozens of looks, so false alarms end here.
                    scan.small.append(possible(sight, candidate))
                misses = 0
            except NoHandError as error:
                scan.refusal = scan.refusal or str(error)
                misses += candidate.presence < _LIKELY
        scan.small = [candidate for candidate in scan.small if not scan.explains(candidate)]
        return scan

    def _return_to(self, scan: Scan, sight: Sight) -> None:
        for candidate in scan.small:
            try:
                if not scan.explains(candidate):
                    self._add(scan, sight, locate(sight, candidate, self.side))
            except NoHandError as error:
                scan.refusal = scan.refusal or str(error)

    def _add(self, scan: Scan, sight: Sight, located: Located) -> None:
        if not scan.has(frame := Frame.around(located.keypoints)):
            scan.palms.append((frame, located.keypoints))
            # Why a real palm is unusable tells more than why something else is no palm.
            scan.refusal = None
            scan.templates.append(extract_hand(self.bundle, sight, located, self.side))


def _overlap(a: Frame, b: Frame) -> bool:
    return math.dist(a.centre, b.centre) < _APART * max(a.radius, b.radius)
