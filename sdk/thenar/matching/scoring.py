"""Scores templates against each other. Needs no model and no back end."""

import itertools
import logging
import operator
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from thenar.backends.arrays import NUMPY, ArrayLibrary, gpu_library
from thenar.errors import ModelMismatchError, NotComparableError
from thenar.geometry.regions import REGIONS, Floats
from thenar.matching.blocks import MIN_OVERLAP, PARTS, Hands, Method, TemplateBlock
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template, has_detail, layout

# A GPU must first give the CPU's scores, within this, for so many templates.
_GPU_TOLERANCE = 0.005
_GPU_CHECKED = 2
# glibc gives freed memory back to the system, only to fault it in again for the next block, until
# it has once freed a piece this large. That halves the time.
_KEPT_BYTES = 31 << 20
_log = logging.getLogger("thenar")


@dataclass(frozen=True)
class FalseMatchRate:
    """How often strangers reach a score."""

    value: float
    """The share of strangers who score as high, sharing such regions at such a quality."""
    is_bound: bool
    """The score lies beyond the data, which shows only that the rate is no more than this."""
    population: str


@dataclass(frozen=True)
class LikelihoodRatio:
    """The weight of a score as evidence."""

    value: float
    """How many times as probable the score is from one person as from two."""
    is_bound: bool
    """It was clipped to the most that the data can support."""


@dataclass(frozen=True)
class Match:
    """How alike two hands are."""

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


def match(a: Template, b: Template, method: Method = "elastic", hands: Hands = "same") -> Match:
    """The score and its parts, with no rate yet."""
    check_models([a, b])
    check_framing(a, b)
    fine = method == "elastic" and has_detail(a) and has_detail(b)
    first, second = (TemplateBlock([template], method, hands, fine=fine) for template in (a, b))
    compared = first.against(second)
    overlap = compared.overlap().item()
    if overlap < MIN_OVERLAP:
        raise NotComparableError(
            f"the photos share {overlap:.0%} of a hand, and a score needs {MIN_OVERLAP:.0%}"
        )
    shared = zip(REGIONS, compared.shares.ravel(), strict=True)
    names = [region.name for region, share in shared if share]
    score, *by_region = compared.scores(["hand", *names]).ravel().tolist()
    return Match(score, dict(zip(names, by_region, strict=True)), overlap, hands)


def score_matrix(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method = "elastic",
    hands: Hands = "same",
) -> Floats:
    """(probes, references), with NaN where `match` would raise NotComparableError."""
    return np.ascontiguousarray(_matrices(probes, references, method, hands, ["hand"])[0])


def part_scores(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method = "elastic",
    hands: Hands = "same",
) -> dict[str, Floats]:
    """A score matrix for the whole "hand", each region, and the five "digits" together."""
    return dict(zip(PARTS, _matrices(probes, references, method, hands, [*PARTS]), strict=True))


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
    """(parts, probes, references)"""
    if len(probes) > len(references):
        # The second side is laid out again for each block of the first, so it is the longer one.
        return _matrices(references, probes, method, hands, parts).swapaxes(1, 2)
    check_models([*probes, *references])
    if gpu := gpu_library(len(probes) * len(references)):
        few = references[:_GPU_CHECKED]
        try:
            theirs, ours = (_filled(few, few, method, hands, parts, by) for by in (gpu, NUMPY))
            if np.allclose(theirs, ours, rtol=0, atol=_GPU_TOLERANCE, equal_nan=True):
                return _filled(probes, references, method, hands, parts, gpu)
            _log.warning("matching on the CPU, since the GPU gives other scores")
        except RuntimeError as error:
            _log.warning("matching on the CPU, since the GPU failed: %s", error)
    return _filled(probes, references, method, hands, parts, NUMPY)


def _filled(
    probes: Sequence[Template],
    references: Sequence[Template],
    method: Method,
    hands: Hands,
    parts: list[str],
    library: ArrayLibrary,
) -> Floats:
    scores = np.full((len(parts), len(probes), len(references)), np.nan, dtype=np.float32)
    np.empty(_KEPT_BYTES, np.uint8)
    symmetric = len(probes) == len(references) and all(map(operator.is_, probes, references))

    @lru_cache(4)
    def laid_out(rows: tuple[int, ...], fine: bool) -> TemplateBlock:
        return TemplateBlock([probes[n] for n in rows], method, hands, fine=fine)

    def fill(job: tuple[tuple[int, ...], tuple[int, ...]]) -> None:
        rows, columns = job
        theirs = [references[n] for n in columns]
        fine = method == "elastic" and has_detail(probes[rows[0]]) and has_detail(theirs[0])
        second = TemplateBlock(theirs, method, hands, fine=fine)
        compared = laid_out(rows, fine).against(second, library)
        our_numbers, their_numbers = np.ix_(rows, columns)
        scores[:, our_numbers, their_numbers] = block = compared.scores(parts)
        if symmetric:
            scores[:, their_numbers, our_numbers] = block

    pairs = itertools.product(*map(_blocks, (probes, references), library.block))
    jobs = [(rows, columns) for (ours, rows), (theirs, columns) in pairs if ours == theirs]
    if symmetric:
        jobs = [(rows, columns) for rows, columns in jobs if rows[0] <= columns[-1]]
    if len(jobs) == 1:
        fill(jobs[0])
    else:
        with ThreadPoolExecutor(min(cpu_allowance(), library.most_threads), "thenar") as pool:
            list(pool.map(fill, jobs))
    return scores


def _blocks(templates: Sequence[Template], size: int) -> list[tuple[int, tuple[int, ...]]]:
    """Each block's framing and its templates' numbers. All of a block have fine maps, or none."""
    groups = defaultdict(list)
    for number, template in enumerate(templates):
        groups[framing(template), has_detail(template)].append(number)
    return [
        (framed, tuple(numbers[start : start + size]))
        for (framed, _), numbers in groups.items()
        for start in range(0, len(numbers), size)
    ]
