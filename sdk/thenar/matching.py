"""Scores templates against each other. Needs no model and no back end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.elastic import elastic_product, plan, tiles_of
from thenar.errors import ModelMismatchError, NotComparableError, check_choice
from thenar.geometry import REGIONS, Floats
from thenar.template import Maps, Template, unpack

Method = Literal["elastic", "cosine"]

# Shares of a whole hand, and of one region, that both photos must show. docs/accuracy.md has the
# measurements behind them.
MIN_OVERLAP = 0.3
MIN_REGION_OVERLAP = 0.3
_HIGHEST_BASELINE = 0.9
_AREAS = np.array([np.prod(region.size) for region in REGIONS], dtype=np.float32)
REGION_SHARES: Floats = _AREAS / _AREAS.sum()
# Templates a side that are compared at once: few enough for their products to stay in the cache.
_BLOCK = 64


@dataclass(frozen=True)
class Match:
    score: float
    """Near 0 for strangers and at most 1. It is neither a probability nor a verdict."""
    regions: dict[str, float]
    """The same for each region that both photos show."""
    overlap: float
    """The share of a whole hand on which the score rests."""


class _Terms(NamedTuple):
    """Each is (regions, first templates, second templates), or a sum over the regions."""

    product: Floats
    expected: Floats
    """The product that two strangers would have."""
    first_energy: Floats
    second_energy: Floats
    overlap: Floats

    def score(self) -> Floats:
        """The cosine, rescaled so that strangers average zero and identical maps still give one."""
        most = np.sqrt(self.first_energy * self.second_energy)
        return np.minimum((self.product - self.expected) / np.maximum(most - self.expected, 1), 1)

    def total(self) -> "_Terms":
        return _Terms(*(term.sum(axis=0) for term in self))


class _Batch:
    """The palms or the digits of a few templates, laid out for matrix products."""

    def __init__(self, maps: Maps, blur: Floats, method: Method) -> None:
        count, regions, rows, columns, channels = maps.features.shape
        self.plan = plan(rows, columns, rigid=method == "cosine")
        top, left = self.plan.margin
        padded = np.zeros(
            (regions, count, rows + 2 * top, columns + 2 * left, channels), np.float32
        )
        features = padded[:, :, top : top + rows, left : left + columns]
        features[:] = maps.features.swapaxes(0, 1)
        self.tiles = tiles_of(padded, self.plan)
        self.energy = (np.square(features) @ np.ones(channels, np.float32)).reshape(
            regions, count, -1
        )
        self.shown = maps.shown.reshape(count, regions, -1).swapaxes(0, 1).astype(np.float32)
        self.baselines, self.blur = (
            level * (method == "elastic") for level in (maps.baselines.T, blur)
        )

    def against(self, other: "_Batch") -> Floats:
        product = elastic_product(self.tiles, other.tiles, self.plan, self.plan.windows, np.maximum)
        shown, energy = other.shown.swapaxes(1, 2), other.energy.swapaxes(1, 2)
        energies = self.energy @ shown, self.shown @ energy
        baseline = self.baselines[:, :, None] + other.baselines[:, None]
        # Two blurred hands look alike; a blurred one and a sharp one do not.
        baseline += np.minimum.outer(self.blur, other.blur)
        expected = np.minimum(baseline, _HIGHEST_BASELINE) * np.sqrt(energies[0] * energies[1])
        return np.stack([product, expected, *energies, self.shown @ shown / shown.shape[1]])


def match(a: Template, b: Template, method: Method = "elastic") -> Match:
    _check([a, b], method)
    if a.kind != b.kind:
        raise NotComparableError("a cropped palm cannot be compared with a whole hand")
    if (a.side is None) != (b.side is None):
        raise NotComparableError("give the side of both cropped palms, or of neither")
    ((_, terms),) = _compare([a], [b], method)
    total = terms.total()
    if (overlap := total.overlap.item()) < MIN_OVERLAP:
        raise NotComparableError(
            f"the photos share {overlap:.0%} of a hand, and a score needs {MIN_OVERLAP:.0%}"
        )
    scores = zip(REGIONS, terms.score().ravel().tolist(), terms.overlap.ravel(), strict=True)
    regions = {region.name: score for region, score, shared in scores if shared}
    return Match(total.score().item(), regions, overlap)


def score_matrix(
    probes: Sequence[Template], references: Sequence[Template], method: Method = "elastic"
) -> Floats:
    """NaN where `match` would raise NotComparableError."""
    if len(probes) > len(references):
        # The second side is laid out again for each block of the first.
        return np.ascontiguousarray(score_matrix(references, probes, method).T)
    _check([*probes, *references], method)
    scores = np.empty((len(probes), len(references)), dtype=np.float32)
    for place, terms in _compare(list(probes), list(references), method):
        total = terms.total()
        scores[place] = np.where(total.overlap < MIN_OVERLAP, np.nan, total.score())
    scores[_framing(probes)[:, None] != _framing(references)] = np.nan
    return scores


def _compare(
    first: list[Template], second: list[Template], method: Method
) -> Iterator[tuple[tuple[slice, slice], _Terms]]:
    for rows in _slices(len(first), _BLOCK):
        ours = _batches(first[rows], method)
        for columns in _slices(len(second), _BLOCK):
            theirs = _batches(second[columns], method)
            terms = np.hstack([a.against(b) for a, b in zip(ours, theirs, strict=True)])
            terms *= terms[-1] >= MIN_REGION_OVERLAP
            terms[-1] *= REGION_SHARES[:, None, None]
            yield (rows, columns), _Terms(*terms)


def _batches(templates: list[Template], method: Method) -> list[_Batch]:
    blur = np.array([template.blur for template in templates], dtype=np.float32)
    return [_Batch(maps, blur, method) for maps in unpack(templates)]


def _check(templates: list[Template], method: Method) -> None:
    check_choice("method", method, get_args(Method))
    if len(models := {(t.model_id, t.shapes) for t in templates}) > 1:
        names = " and ".join(sorted(model_id for model_id, _ in models))
        raise ModelMismatchError(f"templates from models {names}: embed the photos with one model")


def _framing(templates: Sequence[Template]) -> NDArray[np.int_]:
    return np.array([(t.kind == "palm") + 2 * (t.side is None) for t in templates], dtype=np.int_)


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
