"""Chooses the people whom training never sees."""

import hashlib
import logging
import os
from collections.abc import Collection
from pathlib import Path

from thenar.support.labels import Label
from thenar_export.data import lab_data, open_data
from thenar_export.recipe import TrainingError

DEFAULT_SHARE = 0.25
# On either side of the split.
_LEAST_PEOPLE = 3
_log = logging.getLogger(__name__)


def choose_people(data: Path, share: float) -> tuple[str, ...]:
    """Picks by a hash of each name, so that the same folder always gives the same people.

    Args:
        data: The training folder. The open data has a split of its own, and gives nobody.
        share: Of its people, from 0 to below 1.

    Raises:
        TrainingError: The share is out of range.
    """
    if not 0 <= share < 1:
        raise TrainingError(f"--hold-out must be from 0 to below 1, not {share}")
    if not share or open_data.is_open_data(data):
        return ()
    people = sorted({photo.person for photo in lab_data.entries(data)}, key=_hash_of)
    if len(people) < 2 * _LEAST_PEOPLE:
        _log.warning("%d people are too few to hold any out for measuring", len(people))
        return ()
    count = min(max(round(share * len(people)), _LEAST_PEOPLE), len(people) - _LEAST_PEOPLE)
    _log.info("holding out %d of %d people, to measure the result on", count, len(people))
    return tuple(sorted(people[:count]))


def photos_of(people: Collection[str], data: Path) -> list[Label]:
    """These people's photos in a training folder."""
    return [
        Label(photo.path.absolute(), photo.person, photo.side)
        for photo in lab_data.entries(data)
        if photo.person in people
    ]


def _hash_of(person: str) -> bytes:
    return hashlib.sha256(os.fsencode(person)).digest()
