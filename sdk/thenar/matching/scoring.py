"""Scores templates against each other. Needs no model and no back end."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thenar.errors import ModelMismatchError, NotComparableError
from thenar.geometry.regions import REGION_SHARES, REGIONS, Floats
from thenar.matching.opposite import Descriptors
from thenar.matching.terms import Batch, Terms
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template, layout, unpack

Method = Literal["elastic", "cosine"]
Hands = Literal["same", "opposite"]

# Shares of a whole hand, and of one region, that both photos must show. docs/accuracy.md has the
# measurements behind them.
MIN_OVERLAP = 0.3
MIN_REGION_OVERLAP = 0.3
_PARTS = {
    "hand": slice(None),
    **{region.name: slice(n, n + 1) for n, region in enumerate(REGIONS)},
    "digits": slice(1, None),
}
# In an opposite-hand score; the same-hand score has the rest of the weight.
_DESCRIPTOR_WEIGHT, _SHAPE_WEIGHT = 0.3, 0.35
# Templates that are compared at once. With more, OpenBLAS would start threads that fight ours.
_ROWS, _COLUMNS = 32, 64


@dataclass(frozen=True)
class FalseMatchRate:
    value: float
    """The share of strangers who score as high, sharing such regions at such a quality."""
    is_bound: bool
    """The score lies beyond the data, which shows only that the rate is no more than this."""
    population: str


@dataclass(frozen=True)
class LikelihoodRatio:
    value: float
    """How many times as probable the score is from one person as from two."""
    is_bound: bool
    """It was clipped to the most that the data can support."""


@dataclass(frozen=True)
class Match:
    score: float
    """Near 0 for strangers and at most 1. It is neither a probability nor a verdict."""
    regions: dict[str, float]
    """The same for each region that both photos show."""
    overlap: float
    """The share of a whole hand on which the score rests."""
    hands: Hands = "same"
    notes: tuple[str, ...] = ()
    """What a reader of this score must know."""
    false_match_rate: FalseMatchRate | None = None
    """None if the model or the method has no calibration."""
    likelihood_ratio: LikelihoodRatio | None = None
    """Only with a lab's own calibration."""


class _Compared(NamedTuple):
    terms: Terms
    descriptor: Floats | None = None
    """Only for opposite hands, as are the rest."""
    shape: Floats | float = 0.0
    weight: float = 1.0

    def score(self, part: str) -> Floats:
        """NaN where too little of the part shows in both."""
        total = self.terms.total(_PARTS[part])
        score = total.score()
        if self.descriptor is not None:
            product, ours, theirs = self.descriptor[:, _PARTS[part]].sum(axis=1)
            cosine = product / np.sqrt(ours * theirs + 1e-6)
            score = self.weight * cosine + (1 - self.weight) * score
            score = np.minimum(score + self.shape * (part == "hand"), 1)
        return np.where(total.overlap < (MIN_OVERLAP if part == "hand" else 1e-6), np.nan, score)


class _Block:
    def __init__(self, templates: Sequence[Template], method: Method, hands: Hands) -> None:
        maps, blur = unpack(templates), np.array([t.blur for t in templates], dtype=np.float32)
        self.rigid = method == "cosine"
        self.batches = [Batch(part, blur, rigid=self.rigid) for part in maps]
        self.descriptors = Descriptors(templates, maps) if hands == "opposite" else None

    def against(self, other: "_Block") -> _Compared:
        sums = np.hstack([a.against(b) for a, b in zip(self.batches, other.batches, strict=True)])
        sums *= (counted := sums[-1] >= MIN_REGION_OVERLAP)
        sums[-1] *= REGION_SHARES[:, None, None]
        if not (self.descriptors and other.descriptors):
            return _Compared(Terms(*sums))
        descriptor = self.descriptors.against(other.descriptors) * counted
        if self.rigid:
            return _Compared(Terms(*sums), descriptor)
        shape = _SHAPE_WEIGHT * self.descriptors.likeness_of_shape(other.descriptors)
        return _Compared(Terms(*sums), descriptor, shape, _DESCRIPTOR_WEIGHT)


def match(a: Template, b: Template, method: Method = "elastic", hands: Hands = "same") -> Match:
    check_models([a, b])
    check_framing(a, b)
    compared = _Block([a], method, hands).against(_Block([b], method, hands))
    if (overlap := compared.terms.total().overlap.item()) < MIN_OVERLAP:
        raise NotComparableError(
            f"the photos share {overlap:.0%} of a hand, and a score needs {MIN_OVERLAP:.0%}"
        )
    shared = zip(REGIONS, compared.terms.overlap.ravel(), strict=True)
    regions = {region.name: compared.score(region.name).item() for region, share in shared if share}
    return Match(compared.score("hand").item(), regions, overlap, hands)


def score_matrix(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method = "elastic",
    hands: Hands = "same",
) -> Floats:
    """NaN where `match` would raise NotComparableError."""
    return np.ascontiguousarray(_matrices(probes, references, method, hands, ["hand"])[0])


def part_scores(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method = "elastic",
    hands: Hands = "same",
) -> dict[str, Floats]:
    """A score matrix for the whole "hand", each region, and the five "digits" together."""
    return dict(zip(_PARTS, _matrices(probes, references, method, hands, [*_PARTS]), strict=True))


def check_models(templates: Sequence[Template]) -> None:
    if len(set(map(layout, templates))) > 1:
        names = " and ".join(sorted({template.model_id for template in templates}))
        raise ModelMismatchError(f"templates from models {names}: embed the photos with one model")


def check_framing(a: Template, b: Template) -> None:
    if a.surface != b.surface:
        raise NotComparableError("a palm cannot be compared with the back of a hand")
    if a.kind != b.kind:
        raise NotComparableError("a cropped palm cannot be compared with a whole hand")
    if (a.side is None) != (b.side is None):
        raise NotComparableError("give the side of both cropped palms, or of neither")


def framed_alike(probes: Sequence[Template], references: Sequence[Template]) -> NDArray[np.bool_]:
    ours, theirs = (np.array([*map(framing, side)], np.int_) for side in (probes, references))
    return ours[:, None] == theirs


def framing(template: Template) -> int:
    """A number from 0 to 7 that two templates must share to be compared."""
    cropped, sideless, back = (
        template.kind == "palm",
        template.side is None,
        template.surface == "back",
    )
    return cropped + 2 * sideless + 4 * back


def _matrices(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method,
    hands: Hands,
    parts: list[str],
) -> Floats:
    if len(probes) > len(references):
        # The second side is laid out again for each block of the first.
        return _matrices(references, probes, method, hands, parts).swapaxes(1, 2)
    check_models([*probes, *references])
    scores = np.empty((len(parts), len(probes), len(references)), dtype=np.float32)

    @lru_cache(2)
    def ours(row: int) -> _Block:
        return _Block(probes[row : row + _ROWS], method, hands)

    def fill(corner: tuple[int, ...]) -> None:
        row, column = corner
        compared = ours(row).against(_Block(references[column : column + _COLUMNS], method, hands))
        for part, matrix in zip(parts, scores, strict=True):
            matrix[row : row + _ROWS, column : column + _COLUMNS] = compared.score(part)

    corners = [
        *itertools.product(range(0, len(probes), _ROWS), range(0, len(references), _COLUMNS))
    ]
    if len(corners) == 1:
        fill(corners[0])
    else:
        with ThreadPoolExecutor(cpu_allowance(), "thenar") as pool:
            list(pool.map(fill, corners))
    scores[:, ~framed_alike(probes, references)] = np.nan
    return scores
