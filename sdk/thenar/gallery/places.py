"""Whether two templates of one file are of the same hand, though their bytes differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from thenar.matching.scoring import score_matrix
from thenar.pipeline.select import shared_area
from thenar.pipeline.track import SAME_HAND
from thenar.template.value import Template

Key = TypeVar("Key")

# Of two boxes' union. Another precision, processor or model moves a box far less than this allows.
_LEAST_OVERLAP = 0.4
_LONGEST_SECONDS = 1e15


def same_place(a: Template, b: Template) -> bool:
    return _picture(a) == _picture(b) and shared_area(a.box, b.box) >= _LEAST_OVERLAP


def moment_of(template: Template) -> int | None:
    """A frame's time in milliseconds, within what SQLite can hold. None for a photo."""
    if template.timestamp is None:
        return None
    return round(min(max(template.timestamp, -_LONGEST_SECONDS), _LONGEST_SECONDS) * 1000)


def paired(found: Sequence[Template], stored: Mapping[Key, Template]) -> dict[Key, int]:
    """For each stored hand that was found again, its index in `found`. No index comes twice."""
    by_picture = defaultdict(list)
    for index, template in enumerate(found):
        by_picture[_picture(template)].append(index)
    candidates = [
        (shared_area(found[index].box, template.box), key, index)
        for key, template in stored.items()
        for index in by_picture[_picture(template)]
    ]
    return _best_pairs(candidates, _LEAST_OVERLAP)


def paired_frames(found: Mapping[int, Template], stored: Mapping[Key, Template]) -> dict[Key, int]:
    """As `paired`, but by likeness: another model keeps other frames of a video's hand."""
    ours = [(key, template) for key, template in stored.items() if template.timestamp is not None]
    theirs = [(n, template) for n, template in found.items() if template.timestamp is not None]
    if not ours or not theirs:
        return {}
    scores = score_matrix([template for _, template in ours], [template for _, template in theirs])
    candidates = [
        (float(scores[row, column]), ours[row][0], theirs[column][0])
        for row, column in np.argwhere(scores >= SAME_HAND)
    ]
    return _best_pairs(candidates, SAME_HAND)


def _best_pairs(candidates: list[tuple[float, Key, int]], least: float) -> dict[Key, int]:
    pairs: dict[Key, int] = {}
    taken = set()
    for likeness, key, index in sorted(candidates, key=lambda candidate: -candidate[0]):
        if likeness >= least and key not in pairs and index not in taken:
            pairs[key] = index
            taken.add(index)
    return pairs


def _picture(template: Template) -> tuple[str, int]:
    """A frame is told by its time alone, since 0.2 numbered no streams."""
    moment = moment_of(template)
    return ("still", template.picture) if moment is None else ("frame", moment)
