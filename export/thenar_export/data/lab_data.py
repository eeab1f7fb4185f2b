"""A lab's own photos: a labels.csv, a folder for each person, or NTU-PI-v1's layout."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.io import loadmat

from thenar import Recognizer, ThenarError
from thenar.geometry.regions import KEYPOINTS, PALM, Floats, Side, side_of
from thenar.media.photo import load
from thenar.model.outputs import Seen
from thenar.support.labels import SIDES, read_labels, visible_files
from thenar.support.progress import Progress
from thenar_export.data.labelled import Labelled
from thenar_export.recipe import TrainingError

_NTU_NAME = re.compile(r"(?P<person>.+)-(?P<side>[LR])\d+", re.IGNORECASE)
_POINT_COLUMNS = [f"{axis}{point}" for point in range(KEYPOINTS) for axis in "xy"]
_log = logging.getLogger(__name__)

_NO_POINTS: Floats = np.empty((0, 2), dtype=np.float32)


class LabPhoto(NamedTuple):
    """What a lab's folder says about one photo."""

    path: Path
    person: str
    side: Side | None
    points: Floats
    """As many of its first keypoints as are given."""
    is_back: bool = False
    """Whether a `surface` column says so."""


def entries(folder: Path) -> list[LabPhoto]:
    """The folder's photos and labels. No model is run.

    Raises:
        TrainingError: It is no folder, or some keypoints are not numbers.
    """
    if not folder.is_dir():
        raise TrainingError(f"{folder} is not a folder")
    if (folder / "img").is_dir() and not (folder / "labels.csv").is_file():
        return list(_from_ntu(folder))
    return [
        LabPhoto(
            label.path,
            label.person,
            label.side,
            _points(label.extra, label.path),
            label.extra.get("surface", "").casefold() == "back",
        )
        for label in read_labels(folder)
    ]


def hands(folder: Path) -> Iterator[Labelled]:
    """The folder's hands. The shipped model labels whatever keypoints and sides it does not give.

    Raises:
        TrainingError: As for `entries`, or no photo has a usable palm.
    """
    photos, palms = entries(folder), 0
    progress = Progress("photos labelled", len(photos), tell_first=True)
    with Recognizer() as recognizer:
        for photo in photos:
            try:
                yield (labelled := _labelled(photo, recognizer))
                palms += labelled.seen == Seen.RIGHT_PALM
            except ThenarError as error:
                _log.warning("left out %s: %s", photo.path, error)
            progress.step()
    if not palms:
        raise TrainingError(
            f"{folder} has no usable palm: expected labels.csv, a folder for each person, or img/"
        )


def _labelled(photo: LabPhoto, recognizer: Recognizer) -> Labelled:
    keypoints, is_back = photo.points, photo.is_back
    if len(keypoints) < KEYPOINTS:
        found = recognizer.embed(photo.path, surface="back" if is_back else None)
        keypoints = np.concatenate([keypoints, found.keypoints[len(keypoints) :]])
        is_back = found.surface == "back"
    # A back's outline is that of its palm in a mirror.
    side = photo.side or side_of(keypoints * np.array([-1 if is_back else 1, 1], np.float32))
    seen = Seen.BACK if is_back else Seen.RIGHT_PALM
    return Labelled(photo.path, f"{photo.person} {side}", seen, keypoints, person=photo.person)


def _points(row: dict[str, str], photo: Path) -> Floats:
    cells = [row.get(column, "").replace(",", ".") for column in _POINT_COLUMNS]
    if not any(cells):
        return _NO_POINTS
    try:
        return np.asarray_chkfinite(cells, dtype=np.float32).reshape(-1, 2)
    except ValueError as error:
        raise TrainingError(
            f"{photo}: x0, y0 ... x41, y41 must all be numbers, or blank"
        ) from error


def _from_ntu(folder: Path) -> Iterator[LabPhoto]:
    for path in visible_files(folder / "img"):
        if not (name := _NTU_NAME.fullmatch(path.stem)):
            _log.warning("left out %s: not named <subject>-<L|R><number>", path)
            continue
        # Even numbers are the probes of NTU-PI-v1's protocol, and must stay unseen.
        if int(path.stem[-1]) % 2 == 0:
            continue
        side, palm = SIDES[name["side"].lower()], _NO_POINTS
        if (landmarks := folder / "landmarks" / f"{path.stem}.mat").is_file():
            palm = loadmat(landmarks)["thetaTps"].reshape(2, len(PALM.anchors)).T
            if side == "left":
                # The file lists a left palm from its thumb side; ours start at the little finger.
                palm = palm.reshape(3, 3, 2)[::-1].reshape(-1, 2)
            palm = ((palm + 1) / 2 * load(path).size).astype(np.float32)
        yield LabPhoto(path, name["person"], side, palm)
