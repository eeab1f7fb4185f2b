"""Finds the pairs in a gallery that may be one hand, without scoring all pairs."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

import numpy as np

from thenar.calibration.compare import as_calibrated, false_match_rates
from thenar.calibration.scales import Calibration
from thenar.errors import CalibrationError
from thenar.gallery.codes import Ids
from thenar.gallery.database import Database
from thenar.gallery.rarity import rarities
from thenar.gallery.scope import Scope
from thenar.gallery.shortlist import Shortlister
from thenar.matching.scoring import FalseMatchRate, score_matrix
from thenar.support.cpus import cpu_allowance
from thenar.support.progress import Progress
from thenar.template.value import Template

Item = TypeVar("Item")
Result = TypeVar("Result")

# Each hand is scored against this many, or against more while the pairs stay within the budget.
NEIGHBOURS = 16
PAIR_BUDGET = 10_000
_CLOSELY_COMPARED = 1500
_JOBS_AT_ONCE = 256


class Pair(NamedTuple):
    """Two records, and how alike they are."""

    strength: float
    """One pair of strangers in ten to this power would score as high."""
    a: int
    b: int
    score: float
    rate: FalseMatchRate


class Linker:
    """Scores records of one framing against each other."""

    def __init__(
        self, database: Database, scope: Scope, ids: Ids, calibration: Calibration | None
    ) -> None:
        self._database, self._scope = database, scope
        self._ids, self._calibration = ids, calibration

    def likely_pairs(self, least_strength: float) -> list[Pair]:
        """Scores each hand against those that its code is most like, and each pair once."""
        ids = self._ids.tolist()
        count = max(NEIGHBOURS, PAIR_BUDGET // len(ids))
        if 2 * count >= len(ids):
            partners = {a: self._ids[index + 1 :] for index, a in enumerate(ids)}
        else:
            nearest = on_every_core(lambda a: self._nearest(a, [a], count), ids, "hands searched")
            partners = _each_pair_once(ids, list(nearest))
        rows = on_every_core(
            lambda a: self.pairs([a], partners[a].tolist()), [*partners], "hands scored"
        )
        return [pair for row in rows for pair in row if pair.strength >= least_strength]

    def pairs_beyond(self, group: list[int], least_strength: float) -> list[Pair]:
        """For a group so large that its hands' nearest may all be its own."""
        nearest = self._nearest(group[0], group, NEIGHBOURS).tolist()
        return [pair for pair in self.pairs(group[:1], nearest) if pair.strength >= least_strength]

    def pairs(self, ours: Sequence[int], theirs: Sequence[int]) -> list[Pair]:
        """Every pair that can be compared."""
        stored = self.templates([*ours, *theirs])
        ours, theirs = ([n for n in side if n in stored] for side in (ours, theirs))
        if not ours or not theirs:
            return []
        probes, references = ([stored[n] for n in side] for side in (ours, theirs))
        scores = score_matrix(probes, references)
        rates = false_match_rates(probes, references, scores, "same", self._calibration)
        if rates is None:
            raise CalibrationError(
                "clusters need false-match rates, and this model has none: run `thenar calibrate`"
            )
        strengths = rarities(rates)
        return [
            Pair(float(strengths[i, j]), ours[i], theirs[j], float(scores[i, j]), rates.of(i, j))
            for i, j in np.argwhere(np.isfinite(scores)).tolist()
        ]

    def templates(self, ids: Sequence[int]) -> dict[int, Template]:
        with self._database.reading() as db:
            stored = self._scope.templates(db, ids)
        return {n: as_calibrated(t, "same", self._calibration) for n, t in stored.items()}

    def _nearest(self, record_id: int, left_out: list[int], count: int) -> Ids:
        template = self.templates([record_id]).get(record_id)
        if template is None:
            return self._ids[:0]
        closely = _CLOSELY_COMPARED + len(left_out)
        ranked = Shortlister(template, "same", 1).ranked(self._scope.codes, self._ids, closely)
        return ranked[~np.isin(ranked, left_out)][:count].copy()


def _each_pair_once(ids: list[int], nearest: list[Ids]) -> dict[int, Ids]:
    """Each record's partners, without a pair that a record with a lower id has already."""
    of = dict(zip(ids, nearest, strict=True))
    return {
        a: own[[b > a or a not in of[b] for b in own.tolist()]] for a, own in of.items() if len(own)
    }


def on_every_core(work: Callable[[Item], Result], items: list[Item], unit: str) -> Iterator[Result]:
    """The results in order. It takes a few at a time, so that Ctrl-C need not wait for the rest."""
    progress, waiting = Progress(unit, len(items)), iter(items)
    with ThreadPoolExecutor(cpu_allowance(), "thenar") as pool:
        while batch := list(itertools.islice(waiting, _JOBS_AT_ONCE)):
            yield from pool.map(work, batch)
            progress.step(len(batch))
