"""Which pairs of photos count, and the figures that their scores give."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from thenar.evaluation.rates import Curve, Indices, Rate, Scores, share
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands

Mask = NDArray[np.bool_]

FMRS = (1e-2, 1e-3, 1e-4, 1e-5)
FPIRS = (1e-1, 1e-2, 1e-3)
RANKS = 30


@dataclass(frozen=True)
class Figures:
    """How often probes were ranked first, and how often pairs were misjudged."""

    probes: int
    genuine_pairs: int
    impostor_pairs: int
    rank1: Rate
    rank30: Rate
    eer: Rate
    fnmr_at_fmr: dict[float, Rate]
    """Only at rates that so many pairs can show."""
    fnir_at_fpir: dict[float, Rate]
    cmc: list[float]
    """The share of probes whose hand is found by rank 1, 2 ... 30."""
    det: list[tuple[float, float, float]]
    """Threshold, FMR and FNMR."""


@dataclass(frozen=True)
class Trial:
    """Matrices are (probes, gallery). Photos and people are numbered."""

    probes: Indices
    gallery: Indices
    person: Indices
    """Of every photo, as `hand` is."""
    hand: Indices
    genuine: Mask
    impostor: Mask

    @classmethod
    def of(
        cls,
        people: Sequence[str],
        sides: Sequence[str | None],
        roles: Sequence[str | None],
        hands: Hands = "same",
    ) -> "Trial":
        """A photo with no role is both a probe and in the gallery."""
        person = np.unique(people, return_inverse=True)[1]
        left = np.array([side == "left" for side in sides])
        probes, gallery = (np.flatnonzero([r != no for r in roles]) for no in ("gallery", "probe"))
        related, one_side = (
            person[probes, None] == person[gallery],
            left[probes, None] == left[gallery],
        )
        if hands == "same":
            genuine, impostor = related & one_side & (probes[:, None] != gallery), ~related
        else:
            genuine, impostor = related & ~one_side, ~related & ~one_side
        return cls(probes, gallery, person, 2 * person + left, genuine, impostor)

    @property
    def measurable(self) -> bool:
        return bool(self.genuine.any() and self.impostor.any())

    @property
    def people(self) -> int:
        return int(self.person.max()) + 1

    def among(self, probes: Mask, gallery: Mask | None = None) -> "Trial":
        """Only pairs of these photos."""
        kept = probes[self.probes, None] & (True if gallery is None else gallery[self.gallery])
        return replace(self, genuine=self.genuine & kept, impostor=self.impostor & kept)

    def within(self, groups: Sequence[str]) -> "Trial":
        """Only pairs whose two photos are in one group."""
        names = np.array(groups)
        kept = names[self.probes, None] == names[self.gallery]
        return replace(self, genuine=self.genuine & kept, impostor=self.impostor & kept)

    def pairs(self, kind: Mask) -> tuple[Indices, Indices]:
        """Rows and columns. A pair that stands both ways round counts once."""
        if np.array_equal(self.probes, self.gallery):
            kind = kind & ~np.tril(kind.T)
        rows, columns = np.nonzero(kind)
        return rows, columns

    def curve(self, scores: Floats) -> Curve:
        def of(kind: Mask, persons: int) -> Scores:
            rows, columns = self.pairs(kind)
            people = self.person[self.probes][rows], self.person[self.gallery][columns]
            return Scores(np.fmax(scores[rows, columns], -np.inf), people[:persons])

        return Curve(of(self.genuine, 1), of(self.impostor, 2), self.people)

    def figures(self, scores: Floats) -> Figures:
        """NaN, where a photo was refused or a pair is not comparable, is the lowest score."""
        curve, scores = self.curve(scores), np.fmax(scores, -np.inf)
        mated, searched = self.genuine.any(axis=1), self.impostor.any(axis=1)
        own, who = np.where(self.genuine, scores, -np.inf).max(axis=1), self.person[self.probes]
        # A hand with many photos is one candidate.
        order = self.hand[self.gallery].argsort()
        starts = np.unique(self.hand[self.gallery][order], return_index=True)[1]
        others = np.where(self.impostor, scores, -np.inf)[:, order]
        others = np.maximum.reduceat(others, starts, axis=1)
        # A tie is a miss, and a probe with no score is never found.
        ranks = np.where(np.isfinite(own), 1 + (others >= own[:, None]).sum(axis=1), np.inf)[mated]
        # Each probe is searched twice: with its own person in the gallery, and without.
        open_set = Curve(
            Scores(np.where(ranks == 1, own[mated], -np.inf), (who[mated],)),
            Scores(others.max(axis=1)[searched], (who[searched],)),
            self.people,
        )
        return Figures(
            probes=len(ranks),
            genuine_pairs=len(curve.genuine.values),
            impostor_pairs=len(curve.impostor.values),
            rank1=share(ranks == 1, (who[mated],), self.people),
            rank30=share(ranks <= RANKS, (who[mated],), self.people),
            eer=curve.eer(),
            fnmr_at_fmr={fmr: rate for fmr in FMRS if (rate := curve.fnmr_at(fmr))},
            fnir_at_fpir={fpir: rate for fpir in FPIRS if (rate := open_set.fnmr_at(fpir))},
            cmc=[float((ranks <= rank).mean()) for rank in range(1, RANKS + 1)],
            det=curve.det(),
        )
