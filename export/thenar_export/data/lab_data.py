"""A lab's own photos: a labels.csv, a folder for each person, or NTU-PI-v1's layout."""

import csv
import io
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.io import loadmat

from thenar import Recognizer, ThenarError
from thenar.geometry import KEYPOINTS, PALM, Floats, side_of
from thenar.image import load
from thenar.outputs import Seen
from thenar_export.data.labelled import Labelled
from thenar_export.recipe import TrainingError

_NTU_NAME = re.compile(r"(?P<person>.+)-(?P<side>[LR])\d+", re.IGNORECASE)
_POINT_COLUMNS = [f"{axis}{point}" for point in range(KEYPOINTS) for axis in "xy"]
_SIDES = {"l": "left", "left": "left", "r": "right", "right": "right", "": ""}
_log = logging.getLogger(__name__)

# A photo, its person, its side or "", and as many of its first keypoints as are given.
Entry = tuple[Path, str, str, Floats]
_NO_POINTS: Floats = np.empty((0, 2), dtype=np.float32)


def hands(folder: Path) -> Iterator[Labelled]:
    """The shipped model labels whatever keypoints and sides the folder does not give."""
    if not folder.is_dir():
        raise TrainingError(f"{folder} is not a folder")
    if (folder / "labels.csv").is_file():
        entries = list(_from_table(folder / "labels.csv"))
    elif (folder / "img").is_dir():
        entries = list(_from_ntu(folder))
    else:
        entries = [(path, path.parent.name, "", _NO_POINTS) for path in _files(folder, "*/*")]
    usable = 0
    with Recognizer() as recognizer:
        for path, person, side, given in entries:
            try:
                keypoints = given
                if len(given) < KEYPOINTS:
                    found = recognizer.embed(path).keypoints
                    keypoints = np.concatenate([given, found[len(given) :]])
            except ThenarError as error:
                _log.warning("left out %s: %s", path, error)
                continue
            usable += 1
            yield Labelled(
                path, f"{person} {side or side_of(keypoints)}", Seen.RIGHT_PALM, keypoints
            )
    if not usable:
        raise TrainingError(
            f"{folder} has no usable palm: expected labels.csv, a folder for each person, or img/"
        )


def _from_table(path: Path) -> Iterator[Entry]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeError as error:
        raise TrainingError(f"{path} is not UTF-8: save it as 'CSV UTF-8'") from error
    # The delimiter is whatever follows the first of the header's two required names.
    found = re.search(r'(?i)\b(?:file|person)"? *([,;\t])', text)
    table = csv.reader(
        io.StringIO(text), delimiter=found[1] if found else ",", skipinitialspace=True
    )
    rows = ([cell.strip() for cell in row] for row in table if "".join(row).strip())
    # A spreadsheet may have a title above its header.
    lowered = ([cell.lower() for cell in row] for row in rows)
    if not (header := next((row for row in lowered if {"file", "person"} <= set(row)), None)):
        raise TrainingError(f"{path}: no row names the columns 'file' and 'person'")
    for cells in rows:
        row, where = dict(zip(header, cells, strict=False)), f"{path}, line {table.line_num}"
        if not row.get("file") or not row.get("person"):
            raise TrainingError(f"{where}: 'file' and 'person' must both be given")
        if not (photo := path.parent / row["file"].replace("\\", "/")).is_file():
            raise TrainingError(f"{where}: there is no file {row['file']!r}")
        if (side := _SIDES.get(row.get("side", "").lower())) is None:
            raise TrainingError(f"{where}: side must be left or right, not {row['side']!r}")
        yield photo, " ".join(row["person"].split()), side, _points(row, where)


def _points(row: dict[str, str], where: str) -> Floats:
    cells = [row.get(column, "").replace(",", ".") for column in _POINT_COLUMNS]
    if not any(cells):
        return _NO_POINTS
    try:
        return np.asarray_chkfinite(cells, dtype=np.float32).reshape(-1, 2)
    except ValueError as error:
        raise TrainingError(
            f"{where}: x0, y0 ... x41, y41 must all be numbers, or blank"
        ) from error


def _from_ntu(folder: Path) -> Iterator[Entry]:
    for path in _files(folder / "img", "*"):
        if not (name := _NTU_NAME.fullmatch(path.stem)):
            _log.warning("left out %s: not named <subject>-<L|R><number>", path)
            continue
        # Even numbers are the probes of NTU-PI-v1's protocol, and must stay unseen.
        if int(path.stem[-1]) % 2 == 0:
            continue
        side, palm = _SIDES[name["side"].lower()], _NO_POINTS
        if (landmarks := folder / "landmarks" / f"{path.stem}.mat").is_file():
            palm = loadmat(landmarks)["thetaTps"].reshape(2, len(PALM.anchors)).T
            if side == "left":
                # The file lists a left palm from its thumb side; ours start at the little finger.
                palm = palm.reshape(3, 3, 2)[::-1].reshape(-1, 2)
            palm = ((palm + 1) / 2 * load(path).size).astype(np.float32)
        yield path, name["person"], side, palm


def _files(folder: Path, pattern: str) -> list[Path]:
    return sorted(p for p in folder.glob(pattern) if p.is_file() and not p.name.startswith("."))
