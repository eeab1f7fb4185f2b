"""Reads frames from a video file, upright, a few each second."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import cv2
import numpy as np

from thenar.errors import ImageError
from thenar.media.decoding import kind_of
from thenar.media.photo import Photo, check_size, name_of, sha256_of

SAMPLES_PER_SECOND = 5.0
# After a damaged packet, the decoder may recover at a later one.
_RETRIES = 64
_SLACK_SECONDS = 0.25


def is_video(source: object) -> bool:
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):
        with suppress(OSError), open(source, "rb") as file:
            return kind_of(file.read(12)) == "video"
    return False


class VideoReader:
    """Once `frames` has ended, `problem` says whether the file broke off."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        # FFmpeg would follow a playlist or a URL over the network, so it gets only these files.
        if not is_video(path):
            raise ImageError(f"cannot read {name_of(path)}: not an MP4, MOV, MKV or AVI file")
        self.path, self.seconds = path, 0.0
        self.problem: str | None = None

    def frames(self, per_second: float = SAMPLES_PER_SECOND) -> Iterator[tuple[float, Photo]]:
        """Each with its time in seconds."""
        return self._read(lambda now: (math.floor(now * per_second + 1e-3) + 1) / per_second)

    def frames_at(self, times: Sequence[float]) -> list[Photo]:
        """Decodes from the start, since seeking is not exact."""
        found = {}
        for now, photo in self._read(
            lambda now: min((t for t in times if t > now + 1e-6), default=math.inf)
        ):
            found[round(now, 4)] = photo
            if now >= max(times) - 1e-6:
                break
        if missing := [seconds for seconds in times if round(seconds, 4) not in found]:
            raise ImageError(f"{name_of(self.path)} has no frame at {missing[0]:.2f} s")
        return [found[round(seconds, 4)] for seconds in times]

    def _read(self, next_due: Callable[[float], float]) -> Iterator[tuple[float, Photo]]:
        self.seconds = 0.0
        with open(self.path, "rb") as file:
            sha256 = sha256_of(file)
            # OpenCV crashes on a name that is not valid Unicode, and FFmpeg reads "a:b" as a URL.
            name = f"/proc/self/fd/{file.fileno()}"
            capture = cv2.VideoCapture(
                name if os.path.exists(name) else os.path.abspath(self.path), cv2.CAP_FFMPEG
            )
            try:
                yield from self._sampled(capture, next_due, sha256)
            finally:
                capture.release()

    def _sampled(
        self, capture: cv2.VideoCapture, next_due: Callable[[float], float], sha256: str
    ) -> Iterator[tuple[float, Photo]]:
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        size = [int(capture.get(n)) for n in (cv2.CAP_PROP_FRAME_WIDTH, cv2.CAP_PROP_FRAME_HEIGHT)]
        rate, stated = capture.get(cv2.CAP_PROP_FPS), capture.get(cv2.CAP_PROP_FRAME_COUNT)
        if capture.isOpened():
            check_size(*size)
        step, due, read = 1 / rate if rate > 0 else 0.04, 0.0, 0
        while any(capture.grab() for _ in range(_RETRIES)):
            # Some frames have no time of their own.
            stamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            self.seconds = stamp if stamp > self.seconds else self.seconds + step * bool(read)
            read += 1
            if self.seconds >= due - 1e-6 and (frame := capture.retrieve())[0]:
                due = next_due(self.seconds)
                pixels = np.asarray(cv2.cvtColor(frame[1], cv2.COLOR_BGR2RGB), np.uint8)
                yield self.seconds, Photo(pixels, (pixels.shape[1], pixels.shape[0]), 1, sha256)
        if not read:
            raise ImageError(
                f"cannot read {name_of(self.path)}: the video is damaged, or its codec is unknown"
            )
        self.seconds += step
        if read < stated and self.seconds + _SLACK_SECONDS < stated * step:
            self.problem = (
                f"{name_of(self.path)} breaks off after {self.seconds:.1f} of {stated * step:.1f} s"
            )
