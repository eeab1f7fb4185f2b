"""The open training set: studio/, wild/, backs/, backs-more/, fists/, scenes/ and backgrounds/."""

import csv
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from thenar.geometry.regions import Floats, side_of
from thenar.media.photo import load
from thenar.media.pixels import Photo
from thenar.model.outputs import Seen
from thenar_export.data.labelled import Labelled
from thenar_export.drawing.skeleton import keypoints_of

# The backs come with no joints; these are model-labelled by export/label_joints.py.
_BACK_JOINTS = Path(__file__).parent / "back_joints.csv"
_HELD_OUT_EVERY = 5
# The gesture, then x, y, width and height as shares of the photo.
LabelledBox = tuple[str, float, float, float, float]


def is_open_data(folder: Path) -> bool:
    """Whether the folder has this layout, and not a lab's."""
    return all((folder / part / "labels.csv").is_file() for part in ("studio", "wild", "scenes"))


def hands(folder: Path, split: str = "train") -> Iterator[Labelled]:
    """The palms of the "train" or the "calibration" split; for training, backs and fists too."""
    for part in ("studio", "wild"):
        for row in _rows(folder / part / "labels.csv"):
            if row["split"] == split:
                yield _jointed(folder / part / row["file"], row, Seen.RIGHT_PALM)
    if split == "train":
        yield from backs(folder)
        for path in sorted((folder / "fists").glob("*.jpg")):
            yield Labelled(path, str(path), Seen.FIST)


def backs(folder: Path, split: str = "train") -> Iterator[Labelled]:
    """The backs of hands in the "train" or the "calibration" split, which is every fifth."""
    for number, row in enumerate(_rows(_BACK_JOINTS)):
        held_out = number % _HELD_OUT_EVERY == 0
        if held_out == (split == "calibration") and (folder / row["file"]).is_file():
            yield _jointed(folder / row["file"], row, Seen.BACK)


def scenes(folder: Path, *, held_out: bool = False) -> Iterator[tuple[Path, list[LabelledBox]]]:
    """Whole photos and their hands. Every fifth is held out for measuring."""
    for number, row in enumerate(_rows(folder / "scenes" / "labels.csv")):
        if held_out == (number % _HELD_OUT_EVERY == 0):
            yield folder / "scenes" / row["file"], json.loads(row["boxes"])


def backgrounds(folder: Path) -> Iterator[Photo]:
    """Rooms, faces and arms, with hands painted out."""
    for path in sorted((folder / "backgrounds").glob("*.jpg")):
        yield load(path)
    for path, boxes in scenes(folder):
        pixels = load(path).pixels.copy()
        for _, x, y, width, height in boxes:
            corners = np.add([[y, x], [y + height, x + width]], [[-0.02], [0.02]])
            (top, left), (bottom, right) = (corners.clip(0) * pixels.shape[:2]).astype(int)
            pixels[top:bottom, left:right] = pixels[top, left:right]
        yield load(pixels)


def _jointed(path: Path, row: dict[str, str], seen: Seen) -> Labelled:
    joints: Floats = np.array([[row[f"x{i}"], row[f"y{i}"]] for i in range(21)], dtype=np.float32)
    # The outline is defined for right hands: work a left one out in the mirror.
    left = side_of(keypoints_of(torch.from_numpy(joints)[None])[0].numpy()) == "left"
    mirror = np.array([-1 if left else 1, 1], dtype=np.float32)
    keypoints = keypoints_of(torch.from_numpy(joints * mirror)[None])[0].numpy() * mirror
    return Labelled(path, str(path), seen, keypoints, joints, row.get("person", ""))


def _rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))
