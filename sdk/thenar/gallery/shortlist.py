"""Orders codes by their likeness to a probe: a quick pass over all, then a fine one over some."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import faiss
import numpy as np
from numpy.typing import NDArray

from thenar.gallery.codes import BASELINE_STEP, BLOCKS, PALM_BLOCKS, Codes, Ids, encode, shifted
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands
from thenar.template.value import Template

# Gives the likeness of the codes with these ids.
_Measure = Callable[[Codes, Ids], Floats]

_CODES_PER_JOB = 4096
# The quick pass takes four blocks as one: the palm's upper half, or else the four fingers.
_UPPER_PALM = slice(0, 4)
_FINGERS = slice(PALM_BLOCKS, PALM_BLOCKS + 4)
_QUICK_BYTES = 128
# Of 255, for the upper palm to count as shown.
_LEAST_SHOWN = 100
# Hands with no palm are few, and the quick pass keeps this share of its quota for them.
_LEAST_SHARE_OF_A_KIND = 1 / 12
# The correlation that strangers' blocks reach at their best shift.
_CHANCE = 0.19
_BASELINE_WEIGHT = 0.5
_OPPOSITE_WEIGHT = 0.5


class Shortlister:
    """Compares one probe with search codes.

    Args:
        probe: The hand to look for.
        hands: Whether the same or the opposite hand is wanted.
        threads: How many may share the work.
    """

    def __init__(self, probe: Template, hands: Hands, threads: int) -> None:
        self._code, self._hands, self._threads = encode([probe])[0], hands, threads
        (palm_shifts, palm), (digit_shifts, digits) = shifted(probe)
        self._blocks = [np.ascontiguousarray(block) for block in (*palm, *digits)]
        self._palm = np.hstack([*palm[_UPPER_PALM, np.abs(palm_shifts).max(axis=1) <= 1]])
        self._fingers = np.hstack([*digits[:4, np.abs(digit_shifts).sum(axis=1) <= 2]])

    def ranked(self, codes: Codes, ids: Ids, finely: int) -> Ids:
        """About `finely` of these ids, the likeliest first."""
        if len(ids) > finely:
            ids = self._sifted(codes, ids, finely)
        return ids[np.argsort(-self._each(self._finely, codes, ids), kind="stable")]

    def _sifted(self, codes: Codes, ids: Ids, count: int) -> Ids:
        kinds: list[tuple[_Measure, Ids]]
        if self._hands == "opposite":
            kinds = [(self._by_descriptor, ids)]
        else:
            has_palm = codes["shown"][:, 2][ids] >= _LEAST_SHOWN
            has_palm &= self._code["shown"][_UPPER_PALM].mean() >= _LEAST_SHOWN
            kinds = [(self._by_palm, ids[has_palm]), (self._by_fingers, ids[~has_palm])]
        kept = []
        for measure, some in kinds:
            quota = round(count * max(len(some) / len(ids), _LEAST_SHARE_OF_A_KIND))
            if quota < len(some):
                some = some[np.argpartition(self._each(measure, codes, some), -quota)[-quota:]]
            kept.append(some)
        return np.sort(np.concatenate(kept))

    def _finely(self, codes: Codes, ids: Ids) -> Floats:
        """Like the true score: each block at its best shift, over what both photos show."""
        blocks = codes["blocks"][ids]
        likeness = np.zeros((len(ids), BLOCKS), np.float32)
        for block in np.flatnonzero(self._code["shown"]):
            likeness[:, block] = _likeness(blocks[:, block], self._blocks[block]) - _CHANCE
        shared = np.minimum(codes["shown"][ids], self._code["shown"]) / np.float32(255)
        spread = np.sqrt(BLOCKS * np.square(shared).sum(axis=1) + 1)
        score = (likeness * shared).sum(axis=1) / spread
        score -= _BASELINE_WEIGHT * BASELINE_STEP * codes["baseline"][ids]
        if self._hands == "opposite":
            score += _OPPOSITE_WEIGHT * self._by_descriptor(codes, ids)
        return score

    def _by_palm(self, codes: Codes, ids: Ids) -> Floats:
        return _likeness(_four_blocks(codes, ids, _UPPER_PALM), self._palm)

    def _by_fingers(self, codes: Codes, ids: Ids) -> Floats:
        return _likeness(_four_blocks(codes, ids, _FINGERS), self._fingers)

    def _by_descriptor(self, codes: Codes, ids: Ids) -> Floats:
        return _likeness(codes["opposite"][ids], self._code["opposite"][None])

    def _each(self, measure: _Measure, codes: Codes, ids: Ids) -> Floats:
        def work(start: int) -> Floats:
            # This setting is the thread's own. OpenMP's threads would not survive a fork.
            faiss.omp_set_num_threads(1)
            return measure(codes, ids[start : start + _CODES_PER_JOB])

        starts = range(0, len(ids), _CODES_PER_JOB)
        with ThreadPoolExecutor(self._threads, "thenar") as pool:
            return np.concatenate(list(pool.map(work, starts)))


def _likeness(codes: NDArray[np.uint8], versions: NDArray[np.uint8]) -> Floats:
    """Each of (codes, bytes)'s correlation with the nearest of a probe's (versions, bytes)."""
    rows = np.ascontiguousarray(codes).reshape(len(codes), -1)
    versions = np.ascontiguousarray(versions)
    distances = np.empty((len(versions), len(rows)), np.int32)
    # Twice as fast as faiss's search for the nearest.
    ours, theirs, out = faiss.swig_ptr(versions), faiss.swig_ptr(rows), faiss.swig_ptr(distances)
    faiss.hammings(ours, theirs, *distances.shape, rows.shape[1], out)  # type: ignore[attr-defined]
    bits = 8 * rows.shape[1]
    return 1 - 2 * distances.min(axis=0).astype(np.float32) / bits


def _four_blocks(codes: Codes, ids: Ids, blocks: slice) -> NDArray[np.uint8]:
    """Gathered as single items, which is three times as fast."""
    quarters = codes.view(f"V{_QUICK_BYTES}")
    return quarters.take(4 * ids + blocks.start // 4).view(np.uint8).reshape(-1, _QUICK_BYTES)
