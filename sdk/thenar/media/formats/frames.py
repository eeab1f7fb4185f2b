"""Decodes one video stream with OpenCV's FFmpeg, as a player shows it, and notes its losses."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass, field
from typing import Any

import cv2

from thenar.errors import ImageError
from thenar.media.failures import unsupported
from thenar.media.formats.parts import ClipEnd, Schedule
from thenar.media.pixels import Photo, Turn, check_size, turned
from thenar.media.tracks.layout import VideoTrack

# After a damaged packet, the decoder may recover at a later one.
_RETRIES = 256
_DEFAULT_FRAME_SECONDS = 0.04
# Phones drop the odd frame. A shorter loss than this falls between samples anyway.
_LEAST_LOSS_SECONDS = 0.25
_LEAST_LOSS_FRAMES = 2.5
# Screen recordings pause whenever nothing moves. A camera's frames come as evenly as this.
_STEADY_SHARE = 0.9
_MOST_GAPS_NAMED = 3
_TOLERANCE_SECONDS = 1e-6
# Beyond this ratio a pixel's stated shape is a mistake.
_MOST_STRETCH = 4

# By degrees clockwise.
_TURNS = {
    90: Turn(transpose=True, mirror=True),
    180: Turn(mirror=True, upend=True),
    270: Turn(transpose=True, upend=True),
}


@dataclass
class _Clock:
    """The times of a stream's frames, and the gaps between them."""

    frame_seconds: float
    now: float = 0.0
    frames: int = 0
    steady_frames: int = 0
    gaps: list[tuple[float, float]] = field(default_factory=list)

    @property
    def end(self) -> float:
        return self.now + self.frame_seconds

    @property
    def least_loss(self) -> float:
        return max(_LEAST_LOSS_SECONDS, _LEAST_LOSS_FRAMES * self.frame_seconds)

    def tick(self, stamp: float) -> None:
        expected = self.end if self.frames else 0.0
        # Some frames have no time of their own.
        self.now = stamp if stamp > self.now else expected
        self.frames += 1
        self.steady_frames += abs(self.now - expected) < self.frame_seconds / 2
        if self.now - expected > self.least_loss:
            self.gaps.append((expected, self.now))


def decode_frames(
    name: str, track: VideoTrack, schedule: Schedule, cut_off: bool, *, listed: bool
) -> Generator[Photo | ClipEnd, None, None]:
    """Decodes the first video stream that FFmpeg sees in a file.

    Args:
        name: The file's, safe to give to FFmpeg.
        track: What the headers say of the stream.
        schedule: Which frames are wanted.
        cut_off: Whether the file is known to be incomplete.
        listed: Whether the headers are intact and list the stream.

    Raises:
        ImageError: If no frame can be decoded.
    """
    capture = cv2.VideoCapture(name, cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            if listed and not cut_off:
                raise unsupported("its video is encrypted, or in a codec that FFmpeg does not read")
            raise ImageError("the video is damaged, or its codec is unknown")
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 0)
        check_size(
            int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        )
        rate = capture.get(cv2.CAP_PROP_FPS)
        clock = _Clock(1 / rate if rate > 0 else _DEFAULT_FRAME_SECONDS)
        due, failures = 0.0, 0
        while failures < _RETRIES:
            if not capture.grab():
                failures += 1
                continue
            failures = 0
            clock.tick(capture.get(cv2.CAP_PROP_POS_MSEC) / 1000)
            if clock.now >= due - _TOLERANCE_SECONDS:
                decoded, frame = capture.retrieve()
                if decoded:
                    due = schedule(clock.now)
                    yield _as_shown(frame, capture, track, clock.now)
        if not clock.frames:
            raise ImageError("the video is damaged, or its codec is unknown")
        stated_frames = capture.get(cv2.CAP_PROP_FRAME_COUNT)
        yield ClipEnd(clock.end, tuple(_losses(clock, stated_frames, track, cut_off)))
    finally:
        capture.release()


def _as_shown(frame: Any, capture: cv2.VideoCapture, track: VideoTrack, seconds: float) -> Photo:
    """With square pixels, upright, and mirrored if the file says so."""
    pixels: Any = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    pixel_width = capture.get(cv2.CAP_PROP_SAR_NUM)
    pixel_height = capture.get(cv2.CAP_PROP_SAR_DEN)
    stretch = pixel_width / pixel_height if min(pixel_width, pixel_height) > 0 else 1
    if stretch != 1 and 1 / _MOST_STRETCH <= stretch <= _MOST_STRETCH:
        rows, columns = pixels.shape[:2]
        # Enlarging the short side loses no detail.
        size = (round(columns * max(stretch, 1)), round(rows / min(stretch, 1)))
        check_size(*size)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC)
    # OpenCV's angle is the one that puts the stored rows right. In a mirrored stream, that leaves
    # their order to be reversed.
    pixels = turned(pixels, Turn(upend=track.mirrored))
    degrees = (track.degrees or int(capture.get(cv2.CAP_PROP_ORIENTATION_META))) % 360
    pixels = turned(pixels, _TURNS.get(degrees, Turn()))
    return Photo(pixels, (pixels.shape[1], pixels.shape[0]), timestamp=seconds)


def _losses(clock: _Clock, stated_frames: float, track: VideoTrack, cut_off: bool) -> Iterator[str]:
    """The stated count alone proves nothing: it covers trimmed frames, or the sound's length."""
    lacks_frames = clock.frames < stated_frames
    is_steady = clock.steady_frames + len(clock.gaps) >= _STEADY_SHARE * clock.frames
    # A track that states its own length also states its count of frames exactly.
    if clock.gaps and lacks_frames and (is_steady or track.seconds is not None):
        spans = [f"{start:.1f} to {end:.1f} s" for start, end in clock.gaps[:_MOST_GAPS_NAMED]]
        more = len(clock.gaps) - len(spans)
        yield f"lacks frames from {', '.join(spans)}" + (f", and {more} more times" if more else "")

    stated_seconds = track.seconds or stated_frames * clock.frame_seconds
    ends_early = clock.end + clock.least_loss < stated_seconds
    if cut_off:
        of_all = f" of {stated_seconds:.1f}" if ends_early else ""
        yield f"breaks off after {clock.end:.1f}{of_all} s"
    elif ends_early and lacks_frames and track.seconds is not None:
        yield f"lacks frames: only {clock.end:.1f} of its {stated_seconds:.1f} s can be decoded"
