"""Whether two templates of one file are of the same hand, though their bytes differ."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from thenar.pipeline.select import shared_area
from thenar.template.value import Template

Key = TypeVar("Key")

# Of two boxes' union. Another precision, processor or model moves a box far less than this allows.
_LEAST_OVERLAP = 0.4


def same_place(a: Template, b: Template) -> bool:
    return _picture(a) == _picture(b) and shared_area(a.box, b.box) >= _LEAST_OVERLAP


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
    pairs: dict[Key, int] = {}
    taken = set()
    for overlap, key, index in sorted(candidates, key=lambda candidate: -candidate[0]):
        if overlap >= _LEAST_OVERLAP and key not in pairs and index not in taken:
            pairs[key] = index
            taken.add(index)
    return pairs


def _picture(template: Template) -> tuple[str, int]:
    """A frame is told by its time alone, since 0.2 numbered no streams."""
    if template.timestamp is None:
        return "still", template.picture
    return "frame", round(template.timestamp * 1000)
