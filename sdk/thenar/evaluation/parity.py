"""Compares a back end with the CPU in FP32, from photo to template."""

import os
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from thenar.backends.reference import Reference
from thenar.geometry.regions import Pixels
from thenar.matching.scoring import match
from thenar.model.bundle import Bundle
from thenar.recognizer import Recognizer

_LEAST_SCORE = 0.5  # Strangers score about 0.05.
_FARTHEST = 0.02  # that keypoints may move, as a share of the hand's size


@dataclass(frozen=True)
class Agreement:
    photos: int
    same_refusals: bool
    lowest_score: float
    """Of a photo's template against the CPU's template of it."""
    keypoint_error: float

    @property
    def passed(self) -> bool:
        close = self.lowest_score >= _LEAST_SCORE and self.keypoint_error <= _FARTHEST
        return self.same_refusals and close


def agreement(recognizer: Recognizer, model: str | os.PathLike[str] | None = None) -> Agreement:
    photos = _photos(Image.fromarray(Reference.of(Bundle.open(model)).photo.pixels))
    ours = [outcome.templates for outcome in recognizer.embed_many(photos)]
    with Recognizer(model, "cpu", precision="fp32") as cpu:
        theirs = [outcome.templates for outcome in cpu.embed_many(photos)]
    pairs = [(a[0], b[0]) for a, b in zip(ours, theirs, strict=True) if a and b]
    errors = [np.abs(a.keypoints - b.keypoints).mean() / max(b.box[2:]) for a, b in pairs]
    return Agreement(
        len(photos),
        [*map(len, ours)] == [*map(len, theirs)],
        min((match(a, b).score for a, b in pairs), default=0.0),
        float(max(errors, default=0.0)),
    )


def _photos(hand: Image.Image) -> list[Pixels]:
    """One drawn hand, at several sizes, shapes and angles, and a photo with none."""
    wall = tuple(np.asarray(hand)[0, 0].tolist())
    photos = [
        hand,
        ImageOps.mirror(hand),
        hand.rotate(130, Image.Resampling.BICUBIC, fillcolor=wall),
        hand.resize((201, 201)),
        ImageOps.pad(hand, (1280, 720), color=wall),
        ImageOps.pad(hand.rotate(90), (480, 1111), color=wall),
        Image.new("RGB", (320, 240), wall),
    ]
    return [np.asarray(photo) for photo in photos]
