"""Orders codes by their likeness to a probe, in passes that look ever closer at ever fewer."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

import faiss
import numpy as np
from numpy.typing import NDArray

from thenar.gallery.codes import (
    BASELINE_STEP,
    BLOCK_BITS,
    BLOCKS,
    COARSE,
    DIGIT_BLOCKS,
    FINE,
    LOWER_PALM,
    OPPOSITE_BITS,
    UPPER_PALM,
    Codes,
    Ids,
    Moved,
    encode,
    moved,
)
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands
from thenar.template.value import Template

# Gives the likeness of the codes with these ids.
_Measure = Callable[[Codes, Ids], Floats]
_Bytes = NDArray[np.uint8]

# The first pass does little for each code, and in small jobs its threads would wait for each other.
_CODES_PER_FIRST_JOB = 32_768
# Few enough for a job's distances to stay in a core's cache.
_CODES_PER_QUICK_JOB, _CODES_PER_CLOSE_JOB = 8192, 1024
# The quick passes take four blocks as one.
_FINGERS = slice(DIGIT_BLOCKS.start, DIGIT_BLOCKS.start + 4)
# faiss counts bits twice as fast in codes of this length as in longer ones.
_PIECE_BYTES = 64
# The first pass keeps this many times what the second does.
_FIRST_PASS_EXCESS = 4
# Of 255, for the upper palm to count as shown.
_LEAST_SHOWN = 100
# Hands with no palm are few, and the quick passes keep this share of their quota for them.
_LEAST_SHARE_OF_A_KIND = 1 / 12
# The correlations that strangers' blocks reach at their best shift: one, and four as one.
_CHANCE, _QUICK_CHANCE = 0.19, 0.09
# What a shift costs, in bits for each squared cell.
_COARSE_COST, _FINE_COST = 0.45, 0.07
_FINE_WEIGHT = 1.5
_BASELINE_WEIGHT = 0.5
_OPPOSITE_WEIGHT = 0.25


class _Reach(NamedTuple):
    """The farthest shift that a quick pass tries, in squared cells."""

    palm: int
    fingers: int
    fine: int | None


_FIRST_REACH = _Reach(palm=1, fingers=1, fine=None)
_SECOND_REACH = _Reach(palm=5, fingers=4, fine=13)


class Shortlister:
    """Compares one probe with search codes.

    Args:
        probe: The hand to look for.
        hands: Whether the same or the opposite hand is wanted.
        threads: How many may share the work.
    """

    def __init__(self, probe: Template, hands: Hands, threads: int) -> None:
        self._hands, self._threads = hands, threads
        self._descriptor = encode([probe])["opposite"] if hands == "opposite" else None
        palm, self._digits, self._fine = moved(probe)
        self._upper, self._lower = palm.part(UPPER_PALM), palm.part(LOWER_PALM)
        self._fingers = self._digits.part(slice(4))

    def ranked(self, codes: Codes, ids: Ids, closely: int) -> Ids:
        """About `closely` of these ids, the likeliest first."""
        if len(ids) > closely:
            ids = self._sifted(codes, ids, closely)
        likeness = self._each(self._closely, codes, ids, _CODES_PER_CLOSE_JOB)
        return ids[np.argsort(-likeness, kind="stable")]

    def _sifted(self, codes: Codes, ids: Ids, count: int) -> Ids:
        if self._upper.shown.mean() < _LEAST_SHOWN:
            return self._best(self._by_fingers, codes, ids, count)
        likeness = self._each(self._by_shown_palm, codes, ids, _CODES_PER_FIRST_JOB)
        hidden = ids[np.isneginf(likeness)]
        share = len(hidden) / len(ids)
        hidden_quota, quota = (
            round(count * max(part, _LEAST_SHARE_OF_A_KIND)) for part in (share, 1 - share)
        )
        palms = _highest(ids, likeness, min(_FIRST_PASS_EXCESS * quota, len(ids) - len(hidden)))
        kept = (
            self._best(partial(self._quickly, _SECOND_REACH), codes, palms, quota),
            self._best(self._by_fingers, codes, hidden, hidden_quota),
        )
        return np.sort(np.concatenate(kept))

    def _closely(self, codes: Codes, ids: Ids) -> Floats:
        """Like the true score: each block at its best shift, over what both photos show."""
        some = codes.take(ids)
        blocks, shown = some["blocks"].swapaxes(0, 1), some["shown"].T
        likeness, weights = np.zeros((2, BLOCKS, len(ids)), np.float32)
        every, fine, coarse = slice(None), some["layout"] == FINE, some["layout"] == COARSE
        for ours, part, among, cost, weight in (
            (self._upper, UPPER_PALM, every, _COARSE_COST, 1),
            (self._lower, LOWER_PALM, coarse, _COARSE_COST, 1),
            (self._fine, LOWER_PALM, fine, _FINE_COST, _FINE_WEIGHT),
            (self._digits, DIGIT_BLOCKS, every, _COARSE_COST, 1),
        ):
            if ours and ours.shown.any() and (theirs := blocks[part, among]).size:
                found = _block_likeness(theirs, ours, cost, together=part != DIGIT_BLOCKS)
                likeness[part, among] = found - _CHANCE
                shared = np.minimum(shown[part, among], ours.shown[:, None])
                weights[part, among] = shared * np.float32(weight / 255)
        spread = np.sqrt(BLOCKS * np.square(weights).sum(axis=0) + 1)
        score = (likeness * weights).sum(axis=0) / spread
        score -= _BASELINE_WEIGHT * BASELINE_STEP * some["baseline"]
        if self._hands == "opposite":
            score += _OPPOSITE_WEIGHT * self._by_descriptor(codes, ids)
        return score

    def _by_shown_palm(self, codes: Codes, ids: Ids) -> Floats:
        likeness = self._quickly(_FIRST_REACH, codes, ids)
        likeness[codes["shown"][:, 2][ids] < _LEAST_SHOWN] = -np.inf
        return likeness

    def _quickly(self, reach: _Reach, codes: Codes, ids: Ids) -> Floats:
        likeness = _as_one(codes, ids, UPPER_PALM, self._upper, reach.palm)
        if shown := self._fingers.shown.mean() / 255:
            fingers = _as_one(codes, ids, _FINGERS, self._fingers, reach.fingers)
            # Fingers that a stored hand does not show must not count against it.
            likeness += np.maximum(fingers, _QUICK_CHANCE) * shown
        if self._fine and reach.fine:
            fine = _as_one(codes, ids, LOWER_PALM, self._fine, reach.fine)
            likeness += (fine - _QUICK_CHANCE) * (codes["layout"][ids] == FINE)
        if self._hands == "opposite":
            likeness += self._by_descriptor(codes, ids)
        return likeness

    def _by_fingers(self, codes: Codes, ids: Ids) -> Floats:
        return _as_one(codes, ids, _FINGERS, self._fingers, _SECOND_REACH.fingers)

    def _by_descriptor(self, codes: Codes, ids: Ids) -> Floats:
        assert self._descriptor is not None
        return _correlation(_distances(codes["opposite"][ids], self._descriptor), OPPOSITE_BITS)

    def _best(self, measure: _Measure, codes: Codes, ids: Ids, count: int) -> Ids:
        if len(ids) <= count:
            return ids
        return _highest(ids, self._each(measure, codes, ids, _CODES_PER_QUICK_JOB), count)

    def _each(self, measure: _Measure, codes: Codes, ids: Ids, per_job: int) -> Floats:
        def work(start: int) -> Floats:
            # This setting is the thread's own. OpenMP's threads would not survive a fork.
            faiss.omp_set_num_threads(1)
            return measure(codes, ids[start : start + per_job])

        with ThreadPoolExecutor(self._threads, "thenar") as pool:
            return np.concatenate(list(pool.map(work, range(0, len(ids), per_job))))


def _highest(ids: Ids, likeness: Floats, count: int) -> Ids:
    """In their order. Of those that tie for the last place, all are kept."""
    return ids[likeness >= np.partition(likeness, -count)[-count]] if count else ids[:0]


def _as_one(codes: Codes, ids: Ids, blocks: slice, ours: Moved, squared_reach: int) -> Floats:
    """Each code's correlation with the probe, with these blocks all at one shift."""
    versions = np.hstack([*ours.bits[:, np.square(ours.shifts).sum(axis=1) <= squared_reach]])
    # Gathered as single items, which is three times as fast.
    pieces = codes.view(f"V{_PIECE_BYTES}")
    starts = (ids * codes.itemsize + blocks.start * BLOCK_BITS // 8) // _PIECE_BYTES
    first, second = (
        _distances(pieces.take(starts + n)[:, None].view(np.uint8), half)
        for n, half in enumerate(np.hsplit(versions, 2))
    )
    first += second
    return _correlation(first, 8 * versions.shape[1])


def _block_likeness(theirs: _Bytes, ours: Moved, cost: float, *, together: bool) -> Floats:
    """From (blocks, codes, bytes) to (blocks, codes): the correlation at the best shift.

    Blocks that lie `together` in the palm move nearly alike, so half of each one's likeness is the
    others' within a step of its shift. Strangers' blocks seldom agree on a shift.
    """
    distances = np.empty((*ours.bits.shape[:2], theirs.shape[1]), np.int16)
    for block, versions in enumerate(ours.bits):
        distances[block] = _distances(theirs[block], versions)
    distances += (cost * np.square(ours.shifts).sum(axis=1, keepdims=True)).round().astype(np.int16)
    bits = BLOCK_BITS
    if together:
        others, near = len(distances) - 1, _within_a_step(distances)
        distances *= others
        distances -= near
        distances += near.sum(axis=0, dtype=np.int16)
        bits *= 2 * others
    likeness = 1 - 2 * distances.min(axis=1).astype(np.float32) / bits
    return likeness.astype(np.float32, copy=False)


def _within_a_step(distances: NDArray[np.int16]) -> NDArray[np.int16]:
    """Of (blocks, a square of shifts, codes): for each shift, the least among those around it."""
    blocks, shifts, codes = distances.shape
    least = distances.reshape(blocks, round(shifts**0.5), -1, codes)
    for _ in range(2):
        source, least = least, least.copy(order="K")
        np.minimum(source[:, 1:], source[:, :-1], out=least[:, 1:])
        np.minimum(least[:, :-1], source[:, 1:], out=least[:, :-1])
        least = least.swapaxes(1, 2)
    return least.reshape(distances.shape)


def _correlation(distances: NDArray[np.int32], bits: int) -> Floats:
    """From (versions, codes): each code's correlation with the nearest version of the probe."""
    return np.asarray(1 - 2 * distances.min(axis=0).astype(np.float32) / bits, np.float32)


def _distances(codes: _Bytes, versions: _Bytes) -> NDArray[np.int32]:
    """(versions, codes). This is several times as fast as faiss's search for the nearest."""
    codes, versions = np.ascontiguousarray(codes), np.ascontiguousarray(versions)
    distances = np.empty((len(versions), len(codes)), np.int32)
    ours, theirs, out = faiss.swig_ptr(versions), faiss.swig_ptr(codes), faiss.swig_ptr(distances)
    faiss.hammings(ours, theirs, *distances.shape, codes.shape[1], out)  # type: ignore[attr-defined]
    return distances
