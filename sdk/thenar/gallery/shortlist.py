"""Orders codes by their likeness to a probe: a quick look at all, then a closer one at some."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import faiss
import numpy as np
from numpy.typing import NDArray

from thenar.gallery.codes import (
    BASELINE_STEP,
    BLOCKS,
    PALM_BLOCKS,
    Codes,
    encode,
    shifted,
)
from thenar.geometry.regions import Floats
from thenar.matching.scoring import Hands
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template

Ids = NDArray[np.intp]

CLOSER_LOOKS = 24_000
_CHUNK = 4096
# The quick look takes four blocks as one: the palm's upper half, or else the four fingers.
_UPPER_PALM, _FINGERS = slice(0, 4), slice(PALM_BLOCKS, PALM_BLOCKS + 4)
_LEAST_SHOWN = 100
# The correlation that strangers' blocks reach at their best shift.
_CHANCE = 0.19
_BASELINE_WEIGHT, _OPPOSITE_WEIGHT = 0.5, 0.5


class Shortlister:
    def __init__(self, probe: Template, hands: Hands) -> None:
        self._code, self._hands = encode([probe])[0], hands
        (palm_shifts, palm), (digit_shifts, digits) = shifted(probe)
        self._blocks = [*map(np.ascontiguousarray, (*palm, *digits))]
        self._palm = np.hstack([*palm[_UPPER_PALM, np.abs(palm_shifts).max(axis=1) <= 1]])
        self._fingers = np.hstack([*digits[:4, np.abs(digit_shifts).sum(axis=1) <= 2]])

    def ranked(self, codes: Codes, ids: Ids, at_least: int) -> Ids:
        """The likeliest of these codes, best first."""
        if len(ids) > (kept := max(CLOSER_LOOKS, 4 * at_least)):
            ids = self._sifted(codes, ids, kept / len(ids))
        return ids[np.argsort(-self._each(self._closely, codes, ids), kind="stable")]

    def _sifted(self, codes: Codes, ids: Ids, share: float) -> Ids:
        looks: list[tuple[Callable[[Codes, Ids], Any], Ids]]
        if self._hands == "opposite":
            looks = [(self._descriptors, ids)]
        else:
            has_palm = codes["shown"][:, 2][ids] >= _LEAST_SHOWN
            has_palm &= self._code["shown"][_UPPER_PALM].mean() >= _LEAST_SHOWN
            looks = [
                (
                    lambda c, n: _likeness(_four_blocks(c, n, _UPPER_PALM), self._palm),
                    ids[has_palm],
                ),
                (
                    lambda c, n: _likeness(_four_blocks(c, n, _FINGERS), self._fingers),
                    ids[~has_palm],
                ),
            ]
        kept = []
        for look, some in looks:
            count = max(round(share * len(some)), CLOSER_LOOKS // 12)
            if count < len(some):
                some = some[np.argpartition(self._each(look, codes, some), -count)[-count:]]
            kept.append(some)
        return np.sort(np.concatenate(kept))

    def _closely(self, codes: Codes, ids: Ids) -> Floats:
        """Like the true score: each block at its best shift, over what both photos show."""
        blocks, likeness = codes["blocks"][ids], np.zeros((len(ids), BLOCKS), np.float32)
        for n in np.flatnonzero(self._code["shown"]):
            likeness[:, n] = _likeness(blocks[:, n], self._blocks[n]) - _CHANCE
        shared = np.minimum(codes["shown"][ids], self._code["shown"]) / np.float32(255)
        score = (likeness * shared).sum(axis=1) / np.sqrt(
            BLOCKS * np.square(shared).sum(axis=1) + 1
        )
        score -= _BASELINE_WEIGHT * BASELINE_STEP * codes["baseline"][ids]
        if self._hands == "opposite":
            score += _OPPOSITE_WEIGHT * self._descriptors(codes, ids)
        return score

    def _descriptors(self, codes: Codes, ids: Ids) -> Floats:
        return _likeness(codes["opposite"][ids], self._code["opposite"][None])

    def _each(self, look: Callable[[Codes, Ids], Floats], codes: Codes, ids: Ids) -> Floats:
        def work(start: int) -> Floats:
            # This setting is the thread's own, and the pool already uses every core.
            faiss.omp_set_num_threads(1)
            return look(codes, ids[start : start + _CHUNK])

        with ThreadPoolExecutor(cpu_allowance(), "thenar") as pool:
            return np.concatenate([*pool.map(work, range(0, len(ids), _CHUNK))])


def _likeness(codes: NDArray[np.uint8], versions: NDArray[np.uint8]) -> Floats:
    """Each code's correlation with the nearest of a probe's versions."""
    rows = np.ascontiguousarray(codes).reshape(len(codes), -1)
    table, versions = np.empty((len(versions), len(rows)), np.int32), np.ascontiguousarray(versions)
    # Twice as fast as faiss's search for the nearest.
    ours, theirs, out = faiss.swig_ptr(versions), faiss.swig_ptr(rows), faiss.swig_ptr(table)
    faiss.hammings(ours, theirs, *table.shape, rows.shape[1], out)  # type: ignore[attr-defined]
    return 1 - table.min(axis=0).astype(np.float32) / (4 * rows.shape[1])


def _four_blocks(codes: Codes, ids: Ids, blocks: slice) -> NDArray[np.uint8]:
    """Gathered as single items, which is three times as fast."""
    return codes.view("V128").take(4 * ids + blocks.start // 4).view(np.uint8).reshape(-1, 128)
