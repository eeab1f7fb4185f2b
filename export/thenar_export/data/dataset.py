"""Loads a training folder, in any of the three layouts, into memory."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from thenar.backends.pyramid import Pyramid
from thenar.geometry.frames import Frame
from thenar.geometry.regions import KEYPOINTS, inside
from thenar.media.photo import load
from thenar.media.pixels import Photo
from thenar.model.outputs import Seen
from thenar_export.data import lab_data, open_data
from thenar_export.data.hands import SIZE, Hands, join
from thenar_export.data.labelled import Labelled
from thenar_export.data.matte import matte
from thenar_export.drawing.body import outline
from thenar_export.pixels import lattice, to_bytes

_BACKGROUND_SIZE = 320  # pixels a side
_MOST_BOXES = 4  # in a scene
_FAR_OUTSIDE = -9.0  # shares of a scene
_JOINTS = 21


@dataclass(frozen=True)
class Dataset:
    """All that training reads, on its device."""

    hands: Hands
    people: Tensor
    """A number for each hand's person, or -1 if that is unknown."""
    backgrounds: Tensor
    """(n, 3, size, size), uint8. A lab's folder has none."""
    scenes: Tensor
    """Like the backgrounds, with their hands left in."""
    boxes: Tensor
    """Each scene's hands: x, y, width and height as shares of it. Spare rows are far outside."""


def load_dataset(
    folder: Path,
    device: torch.device,
    at_most: int | None = None,
    only: Callable[[Labelled], bool] | None = None,
) -> Dataset:
    """Read a training folder.

    Args:
        folder: In any layout that docs/training.md lists.
        device: Where the tensors go.
        at_most: Read no more hands than this, spread evenly over the folder.
        only: Read just the photos that this accepts.
    """
    is_open = open_data.is_open_data(folder)
    photos = list(filter(only, open_data.hands(folder) if is_open else lab_data.hands(folder)))
    if at_most:
        photos = photos[:: math.ceil(len(photos) / at_most)]
    identities = {hand: n for n, hand in enumerate(dict.fromkeys(photo.hand for photo in photos))}
    with ThreadPoolExecutor() as pool:
        crops = pool.map(lambda photo: _cropped(photo, identities[photo.hand]), photos)
        hands = join(list(tqdm(crops, "reading photos", len(photos), disable=None))).to(device)
    for chunk in torch.arange(len(hands), device=device).split(16):
        hands.pictures[chunk, 3:] = _alpha(hands[chunk])
    scenes = list(open_data.scenes(folder)) if is_open else []
    boxes = torch.full((len(scenes), _MOST_BOXES, 4), _FAR_OUTSIDE)
    for row, (_, labelled) in zip(boxes, scenes, strict=True):
        row[: len(labelled)] = torch.tensor([box[1:] for box in labelled[:_MOST_BOXES]])
    people = {person: n for n, person in enumerate(photo.person for photo in photos)} | {"": -1}
    return Dataset(
        hands,
        torch.tensor([people[photo.person] for photo in photos], device=device),
        _squares(open_data.backgrounds(folder) if is_open else ()).to(device),
        _squares(load(path) for path, _ in scenes).to(device),
        boxes.to(device),
    )


def _squares(photos: Iterable[Photo]) -> Tensor:
    size = (_BACKGROUND_SIZE, _BACKGROUND_SIZE)
    squares = [cv2.resize(photo.pixels, size, interpolation=cv2.INTER_AREA) for photo in photos]
    return torch.from_numpy(np.array(squares, np.uint8).reshape(-1, *size, 3)).permute(0, 3, 1, 2)


def _cropped(labelled: Labelled, identity: int) -> Hands:
    """One hand, upright and with its thumb on the right. Alpha is 1 inside the photo, so far."""
    photo = load(labelled.path)
    if labelled.keypoints is None:
        # About where the frame would lie if the fist opened.
        width, height = photo.size
        frame = Frame(np.array([width / 2, height * 0.35]), np.array([0, -0.72 * height]), False)
    else:
        frame = Frame.around(labelled.keypoints)
    pixels = Pyramid(photo).crop(frame.view(SIZE), replicate=True)
    in_photo = inside(
        frame.view(SIZE).to_photo(lattice(SIZE, torch.device("cpu")).numpy()), photo.size
    )
    picture = torch.from_numpy(np.dstack([pixels, in_photo.astype(np.uint8)])).permute(2, 0, 1)
    keypoints, joints = torch.zeros(KEYPOINTS, 2), torch.full((_JOINTS, 2), torch.nan)
    if labelled.keypoints is not None:
        keypoints = torch.tensor(frame.to_crop(labelled.keypoints))
    if labelled.joints is not None:
        joints = torch.tensor(frame.to_crop(labelled.joints))
    # A sharp photo has more to teach than one enlarged from a few pixels.
    weight = min(2 * frame.radius / SIZE, 1.0) ** 2
    labels = (torch.tensor([label]) for label in (int(labelled.seen), identity, weight))
    return Hands(picture[None], keypoints[None], joints[None], *labels)


def _alpha(hands: Hands) -> Tensor:
    """The hand's outline where joints give it, else a disc; never beyond the photo's edge."""
    pictures, size = hands.pictures[:, :3] / 255, SIZE // 2
    jointed = hands.joints[:, :1, :1, None].isfinite()
    fist = (hands.seen == Seen.FIST).view(-1, 1, 1, 1)
    centre = torch.tensor([0, 0.25], device=pictures.device)
    disc = (lattice(size, pictures.device) - centre).norm(dim=-1) - 0.45
    by_joints = matte(pictures, outline(hands.joints.nan_to_num(), 1.0, size), slack=0.06)
    by_disc = matte(pictures, disc.expand(len(hands), 1, -1, -1), slack=0.22)
    alpha = torch.where(jointed, by_joints, torch.where(fist, by_disc, 1))
    return to_bytes(alpha * hands.pictures[:, 3:])
