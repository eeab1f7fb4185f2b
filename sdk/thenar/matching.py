"""Scores templates against each other. Needs no model and no back end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from thenar.elastic import plan
from thenar.errors import ModelMismatchError, NotComparableError, check_choice
from thenar.geometry import REGIONS, Floats
from thenar.template import Maps, Template, unpack

Method = Literal["elastic", "cosine"]

# Shares of a whole hand, and of one region, that both photos must show. docs/accuracy.md has the
# measurements behind them.
MIN_OVERLAP = 0.3
MIN_REGION_OVERLAP = 0.3
_AREAS = np.array([np.prod(region.size) for region in REGIONS], dtype=np.float32)
REGION_SHARES: Floats = _AREAS / _AREAS.sum()
# Templates a side that are compared at once: few enough for their products to stay in the cache.
_SHIFTED, _FIXED = 8, 32


@dataclass(frozen=True)
class Match:
    score: float
    """At most 1; higher is more alike. It is neither a probability nor a verdict."""
    regions: dict[str, float]
    """The same for each region that both photos show."""
    overlap: float
    """The share of a whole hand on which the score rests."""


class _Terms(NamedTuple):
    """Each is (regions, first templates, second templates), or sums over the regions."""

    product: Floats
    first_energy: Floats
    second_energy: Floats
    overlap: Floats

    def cosine(self) -> Floats:
        energy = np.maximum(self.first_energy * self.second_energy, 1)
        return np.minimum(self.product / np.sqrt(energy), 1)

    def total(self) -> "_Terms":
        return _Terms(*(term.sum(axis=0) for term in self))


class _Batch:
    """The palms or the digits of a few templates, laid out for matrix products."""

    def __init__(self, maps: Maps) -> None:
        count, regions, rows, columns, channels = maps.features.shape
        self.plan = plan(rows, columns)
        by_cell = maps.features.reshape(count, regions, -1, channels).transpose(1, 2, 0, 3)
        self.features = np.ascontiguousarray(by_cell, dtype=np.float32)
        self.energy = np.einsum("rknc,rknc->rkn", self.features, self.features)
        self.shown = maps.shown.reshape(count, regions, -1).transpose(1, 2, 0).astype(np.float32)

    def shifted(self) -> Floats:
        """(regions, cells, shifts x templates, channels): what each cell meets at each shift."""
        padded = np.pad(self.features, [(0, 0), (0, 1), (0, 0), (0, 0)])
        met = padded.take(self.plan.partners, axis=1)
        return met.reshape(*met.shape[:2], -1, met.shape[-1])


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
    scores = zip(REGIONS, terms.cosine().ravel().tolist(), terms.overlap.ravel(), strict=True)
    regions = {region.name: score for region, score, shared in scores if shared}
    return Match(total.cosine().item(), regions, overlap)


def score_matrix(
    probes: Sequence[Template], references: Sequence[Template], method: Method = "elastic"
) -> Floats:
    """NaN where `match` would raise NotComparableError."""
    if len(probes) > len(references):
        # Shifting is the costly part, and either side can take it.
        return np.ascontiguousarray(score_matrix(references, probes, method).T)
    _check([*probes, *references], method)
    scores = np.empty((len(probes), len(references)), dtype=np.float32)
    for place, terms in _compare(list(probes), list(references), method):
        total = terms.total()
        scores[place] = np.where(total.overlap < MIN_OVERLAP, np.nan, total.cosine())
    scores[_framing(probes)[:, None] != _framing(references)] = np.nan
    return scores


def _compare(
    first: list[Template], second: list[Template], method: Method
) -> Iterator[tuple[tuple[slice, slice], _Terms]]:
    for rows in _slices(len(first), _SHIFTED):
        ours = [_Batch(maps) for maps in unpack(first[rows])]
        shifted = [batch.shifted() if method == "elastic" else None for batch in ours]
        for columns in _slices(len(second), _FIXED):
            theirs = [_Batch(maps) for maps in unpack(second[columns])]
            parts = [_terms(*each) for each in zip(ours, shifted, theirs, strict=True)]
            terms = np.concatenate(parts, axis=1)
            terms *= terms[3] >= MIN_REGION_OVERLAP
            terms[3] *= REGION_SHARES[:, None, None]
            yield (rows, columns), _Terms(*terms)


def _terms(first: _Batch, shifted: Floats | None, second: _Batch) -> Floats:
    regions, cells, count, _ = first.features.shape
    fixed = np.ascontiguousarray(second.features.swapaxes(2, 3))
    if shifted is None:
        product = (first.features @ fixed).sum(axis=1)
    else:
        windows = first.plan.windows
        by_shift = (shifted @ fixed).reshape(regions, cells, len(windows), -1).swapaxes(1, 2)
        product = (windows @ by_shift).max(axis=1).sum(axis=1).reshape(regions, count, -1)
    shown, energy = first.shown.swapaxes(1, 2), first.energy.swapaxes(1, 2)
    return np.stack(
        [product, energy @ second.shown, shown @ second.energy, shown @ second.shown / cells]
    )


def _check(templates: list[Template], method: Method) -> None:
    check_choice("method", method, get_args(Method))
    if len(models := {(t.model_id, t.shapes) for t in templates}) > 1:
        names = " and ".join(sorted(model_id for model_id, _ in models))
        raise ModelMismatchError(f"templates from models {names}: embed the photos with one model")


def _framing(templates: Sequence[Template]) -> NDArray[np.int_]:
    return np.array([(t.kind == "palm") + 2 * (t.side is None) for t in templates], dtype=np.int_)


def _slices(length: int, step: int) -> Iterator[slice]:
    return (slice(start, start + step) for start in range(0, length, step))
