"""A few templates against a few others: from their maps to scores of the hand and its parts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from thenar.backends.arrays import NUMPY, ArrayLibrary
from thenar.geometry.regions import REGION_SHARES, REGIONS, Floats
from thenar.matching import fusion
from thenar.matching.fusion import Likenesses, PairTraits
from thenar.matching.opposite import Descriptors
from thenar.matching.registration import DIGIT_GRID, PALM_GRID
from thenar.matching.terms import CoarseBatch, FineBatch, Terms, joined
from thenar.template.value import Template, unpack, unpack_detail

Method = Literal["elastic", "cosine"]
Hands = Literal["same", "opposite"]

# Shares of a whole hand, and of one region, that both photos must show. docs/accuracy.md has the
# measurements behind them.
MIN_OVERLAP = 0.3
MIN_REGION_OVERLAP = 0.3

_PALM = np.array([region.name == "palm" for region in REGIONS])
_DIGITS = ~_PALM
# For each part that has a score, which regions it takes in.
PARTS = {
    "hand": _PALM | _DIGITS,
    **{region.name: np.arange(len(REGIONS)) == n for n, region in enumerate(REGIONS)},
    "digits": _DIGITS,
}
# In an opposite-hand score of coarse maps alone; the elastic score has the rest of the weight.
_DESCRIPTOR_WEIGHT = 0.3
_SHAPE_WEIGHT = 0.35


@dataclass(frozen=True)
class Compared:
    """Arrays are (regions, first templates, second templates), or lack the first axis."""

    shares: Floats
    """How much of each region both show, or zero where that is too little to count."""
    coarse: Terms
    rigid: bool
    descriptor: Terms | None = None
    """Only for opposite hands, as `shape` is."""
    shape: Floats | float = 0.0
    fine: Terms | None = None
    """Only where both sides have fine maps, as `traits` is."""
    traits: PairTraits | None = None

    def overlap(self) -> Floats:
        """The share of a whole hand that both photos show."""
        return _summed(REGION_SHARES[None], self.shares)[0]

    def scores(self, parts: Sequence[str]) -> Floats:
        """(parts, first templates, second templates), with NaN where too little of one shows."""
        regions = _regions_of(parts)
        if self.traits is None:
            scores = self._coarse_scores(regions)
        else:
            scores = fusion.fused(self.likenesses(parts), self.traits)
        whole = np.equal(parts, "hand")[:, None, None]
        scores = np.minimum(scores + whole * np.float32(self.shape), 1)
        overlaps = _summed(regions * REGION_SHARES, self.shares)
        return np.where(overlaps >= np.where(whole, MIN_OVERLAP, 1e-6), scores, np.float32(np.nan))

    def likenesses(self, parts: Sequence[str]) -> Likenesses:
        components = [
            (self.fine, _PALM),
            (self.coarse, _PALM),
            (self.descriptor, PARTS["hand"]),
            (self.fine, _DIGITS),
            (self.coarse, _DIGITS),
        ]  # In the order of `COMPONENTS`.
        regions = _regions_of(parts)
        values = np.zeros((len(parts), len(components), *self.shares.shape[1:]), np.float32)
        shares = np.zeros_like(values)
        for number, (terms, own) in enumerate(components):
            if terms is not None:
                values[:, number] = self._total(terms, regions * own).score()
                areas = own * REGION_SHARES / (own @ REGION_SHARES)
                shares[:, number] = _summed(regions * areas, self.shares)
        return Likenesses(values, shares)

    def _coarse_scores(self, regions: Floats) -> Floats:
        scores = self._total(self.coarse, regions).score()
        if self.descriptor is None:
            return scores
        weight = 1.0 if self.rigid else _DESCRIPTOR_WEIGHT
        return weight * self._total(self.descriptor, regions).score() + (1 - weight) * scores

    def _total(self, terms: Terms, regions: Floats) -> Terms:
        """For each part, the sum over those of its regions that count."""
        return Terms(*_summed(regions, np.stack(terms) * (self.shares > 0)))


class TemplateBlock:
    """Templates of one family, laid out for comparing. With `fine`, all must have fine maps."""

    def __init__(
        self, templates: Sequence[Template], method: Method, hands: Hands, *, fine: bool
    ) -> None:
        maps, blur = unpack(templates), np.array([t.blur for t in templates], dtype=np.float32)
        self.rigid = method == "cosine"
        self.palms, self.digits = (CoarseBatch(part, blur, rigid=self.rigid) for part in maps)
        self.descriptors = Descriptors(templates, maps) if hands == "opposite" else None
        # On cropped palms, what the traits take off is much of what a person's two hands share.
        self.fine = fine and (hands, templates[0].kind) != ("opposite", "palm")
        if self.fine:
            self.detail = unpack_detail(templates)
            self.fine_palms = FineBatch(self.detail.palm, self.palms, PALM_GRID)
            self.fine_digits = FineBatch(self.detail.digits, self.digits, DIGIT_GRID)
            self.weights = _weights(templates[0], hands)

    def against(self, other: "TemplateBlock", library: ArrayLibrary = NUMPY) -> Compared:
        shares = np.concatenate(
            [self.palms.overlap(other.palms), self.digits.overlap(other.digits)]
        )
        shares *= shares >= MIN_REGION_OVERLAP
        coarse = joined(
            self.palms.against(other.palms, library), self.digits.against(other.digits, library)
        )
        descriptor: Terms | None = None
        shape: Floats | float = 0.0
        if self.descriptors and other.descriptors:
            descriptor = self.descriptors.against(other.descriptors)
            if not self.rigid:
                shape = _SHAPE_WEIGHT * self.descriptors.likeness_of_shape(other.descriptors)
        if not self.fine:
            return Compared(shares, coarse, self.rigid, descriptor, shape)
        fine = joined(
            self.fine_palms.against(other.fine_palms, library),
            self.fine_digits.against(other.fine_digits, library),
        )
        traits = fusion.pair_traits(self.detail, other.detail, self.weights)
        return Compared(shares, coarse, self.rigid, descriptor, shape, fine, traits)


def _weights(template: Template, hands: Hands) -> fusion.Weights:
    if hands == "opposite":
        return fusion.OPPOSITE
    return fusion.SAME_BACK if template.surface == "back" else fusion.SAME_PALM


def _regions_of(parts: Sequence[str]) -> Floats:
    return np.array([PARTS[part] for part in parts], np.float32)


def _summed(weights: Floats, by_region: Floats) -> Floats:
    """(parts, regions) and (..., regions, first, second) -> (..., parts, first, second)"""
    return np.einsum("pr,...rab->...pab", weights, by_region)
