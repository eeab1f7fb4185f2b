"""From references to candidates: shortlist by the codes, then score exactly as `match` does."""

import math
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from thenar.calibration.compare import EARLIER_CALIBRATION, as_calibrated
from thenar.calibration.scales import Calibration
from thenar.errors import NotComparableError
from thenar.gallery import listing, records
from thenar.gallery.codes import Ids
from thenar.gallery.database import Database
from thenar.gallery.fusion import fuse
from thenar.gallery.listing import Filter
from thenar.gallery.results import Candidate, Candidates
from thenar.gallery.scope import Scope
from thenar.gallery.segments import LoadedCodes
from thenar.geometry.regions import Floats
from thenar.matching.blocks import Hands
from thenar.matching.scoring import framing, score_matrix
from thenar.support.cpus import cpu_allowance
from thenar.template.value import Template, has_detail

# How many hands are scored exactly, and how many codes are compared block by block to find them.
SHORTLIST = 320
CLOSELY_COMPARED = 24_000
_SHORTLISTED_PER_CANDIDATE = 4
_MOST_SPARE = 3000
# Hands that will share a row count towards the shortlist's length only up to this many.
_MOST_PER_ROW = 16
# Bounds the work of filling a shortlist from a gallery that has few people or files.
_MOST_LOOKED_UP = 20_000
# The bits of `framing`.
_CROPPED, _SIDELESS, _BACK = 1, 2, 4


@dataclass(frozen=True)
class Query:
    """A search's arguments, checked."""

    references: tuple[Template, ...]
    k: int
    hands: Hands
    by_person: bool
    every_frame: bool
    only: Filter
    calibration: Calibration | None

    def as_calibrated(self, index: int) -> Template:
        """This reference, as it is compared."""
        return as_calibrated(self.references[index], self.hands, self.calibration)


class _Hit(NamedTuple):
    fused_score: float
    id: int
    template: Template
    scores: tuple[float | None, ...]
    reference: int


def search(database: Database, loaded: LoadedCodes, query: Query) -> Candidates:
    """Searches one gallery, holding its lock only while it reads.

    Raises:
        NotComparableError: No hand could be compared. The message says why.
    """
    with database.reading() as db:
        for family in {reference.family for reference in query.references}:
            records.check_family(db, family)
        scope = Scope.of(db, database.path, loaded, query.only)
        if not scope.ids:
            raise _nothing_compared(db, scope, query)
    result, hits = Candidates(), list[_Hit]()
    for kind, indices in _by_framing(query.references).items():
        if kind in scope.ids:
            found, incomparable = _hits(database, scope, query, indices, scope.ids[kind])
            hits += found
            compared = len(scope.ids[kind]) - incomparable
            surface = query.references[indices[0]].surface
            result.searched_by_surface[surface] = (
                result.searched_by_surface.get(surface, 0) + compared
            )
    hits.sort(key=lambda hit: (-hit.fused_score, hit.id))
    with database.reading() as db:
        if not hits:
            raise _nothing_compared(db, scope, query)
        rows, warnings = _rows(db, scope, query, hits), scope.all_warnings(db)
    result += _with_rates(rows, query)
    result.warnings = (*warnings, *_other_framings(scope, query), *_coarse(scope, query, hits))
    return result


def row_of(hand: Candidate, query: Query) -> Hashable:
    """Candidates for which this is equal share a row, whichever galleries they are from."""
    content = hand.sha256 or (hand.gallery, hand.id)
    if query.by_person:
        return ("person", hand.person) if hand.person else ("file", content)
    if hand.timestamp is not None and not query.every_frame:
        return "video", content, hand.person
    return "hand", hand.gallery, hand.id


def _by_framing(references: Sequence[Template]) -> dict[int, list[int]]:
    indices = defaultdict(list)
    for index, reference in enumerate(references):
        indices[framing(reference)].append(index)
    return indices


def _hits(
    database: Database, scope: Scope, query: Query, indices: list[int], ids: Ids
) -> tuple[list[_Hit], int]:
    """For the references of one framing: the scored hands, and how many proved incomparable."""
    references = [query.as_calibrated(index) for index in indices]
    shortlists = [_shortlist(database, scope, query, reference, ids) for reference in references]
    wanted = shortlists[0]
    if any(shortlist != wanted for shortlist in shortlists):
        wanted = _finalists(database, scope, query, references, shortlists)
    stored, scores = _scored(database, scope, query, references, wanted)
    comparable = np.isfinite(scores).any(axis=0)
    incomparable = len(wanted) - int(comparable.sum())
    record_ids, scores = np.array([*stored])[comparable].tolist(), scores[:, comparable]
    if not record_ids:
        return [], incomparable
    templates = [stored[record_id] for record_id in record_ids]
    if len(query.references) == 1:
        ranking, nearest = scores[0].tolist(), [0] * len(templates)
    else:
        fused = fuse(references, templates, scores, query.hands, query.calibration)
        ranking, nearest = fused.scores.tolist(), fused.nearest.tolist()
    every_score = np.full((len(record_ids), len(query.references)), np.nan)
    every_score[:, indices] = scores.T
    hits = [
        _Hit(
            ranking[n],
            record_ids[n],
            templates[n],
            tuple(None if math.isnan(score) else score for score in every_score[n].tolist()),
            indices[nearest[n]],
        )
        for n in range(len(record_ids))
    ]
    return hits, incomparable


def _finalists(
    database: Database,
    scope: Scope,
    query: Query,
    references: list[Template],
    shortlists: list[set[int]],
) -> set[int]:
    """Each reference scores only its own shortlist, so that the work grows with their number."""
    best: dict[int, float] = defaultdict(lambda: -math.inf)
    for reference, shortlist in zip(references, shortlists, strict=True):
        stored, scores = _scored(database, scope, query, [reference], shortlist)
        for record_id, score in zip(stored, np.nan_to_num(scores[0], nan=-1).tolist(), strict=True):
            best[record_id] = max(best[record_id], score)
    ranked = sorted(best, key=lambda record_id: -best[record_id])
    length = max(map(len, shortlists))
    with database.reading() as db:
        return {*ranked[:length], *_spread(db, ranked, length, query.by_person)}


def _scored(
    database: Database, scope: Scope, query: Query, references: list[Template], ids: set[int]
) -> tuple[dict[int, Template], Floats]:
    """The templates that can be read, and their scores as (references, templates)."""
    with database.reading() as db:
        stored = scope.templates(db, ids)
    if not stored:
        return stored, np.empty((len(references), 0), np.float32)
    return stored, score_matrix(references, list(stored.values()), hands=query.hands)


def _shortlist(
    database: Database, scope: Scope, query: Query, reference: Template, ids: Ids
) -> set[int]:
    # The codes tell less of digits than of a palm.
    least = SHORTLIST if "palm" in reference.regions else 2 * SHORTLIST
    length = max(least, min(_SHORTLISTED_PER_CANDIDATE * query.k, query.k + _MOST_SPARE))
    if len(ids) <= length:
        return set(ids.tolist())
    from thenar.gallery.shortlist import Shortlister  # faiss is slow to import.

    shortlister = Shortlister(reference, query.hands, cpu_allowance())
    ranked = shortlister.ranked(scope.codes, ids, max(CLOSELY_COMPARED, 4 * length))
    with database.reading() as db:
        spread = _spread(db, ranked[: length + _MOST_LOOKED_UP].tolist(), length, query.by_person)
    return {*ranked[:length].tolist(), *spread}


def _spread(db: sqlite3.Connection, ranked: list[int], length: int, by_person: bool) -> list[int]:
    """Keeps one person's many photos, or one video's frames, from crowding out the rest."""
    row = "CASE WHEN named THEN -owner ELSE content END" if by_person else "content"
    counts, taken = Counter[object](), list[int]()
    for record_id in ranked:
        key = db.execute(f"SELECT {row} FROM records WHERE id = ?", (record_id,)).fetchone()
        counts[key] += 1
        if counts[key] <= (_MOST_PER_ROW if len(taken) < length else 1):
            taken.append(record_id)
        if len(taken) >= length and len(counts) >= length // _SHORTLISTED_PER_CANDIDATE:
            break
    return taken


def _rows(db: sqlite3.Connection, scope: Scope, query: Query, hits: list[_Hit]) -> list[Candidate]:
    """The best `k` rows. A video's frames are folded into one, unless the query says otherwise."""
    rows: dict[Hashable, Candidate] = {}
    videos = set()
    for hit in hits:
        is_full = len(rows) == query.k
        if is_full and hit.template.source_sha256 not in videos:
            continue
        hand = listing.stored_hand(db, scope.gallery, hit.id, hit.template)
        if hand is None:
            continue
        candidate = Candidate(
            **vars(hand),
            score=hit.scores[hit.reference] or 0.0,
            reference=hit.reference,
            scores=hit.scores,
            fused_score=hit.fused_score,
        )
        if not is_full or row_of(candidate, query) in rows:
            fold(rows, candidate, query)
        if candidate.timestamp is not None:
            videos.add(candidate.sha256)
    return list(rows.values())


def fold(rows: dict[Hashable, Candidate], candidate: Candidate, query: Query) -> None:
    """Gives a candidate a row of its own, or counts it towards the better one that has its row."""
    key = row_of(candidate, query)
    first = rows.setdefault(key, candidate)
    same_video = first.timestamp is not None and first.sha256 == candidate.sha256
    if first is not candidate and same_video and first.gallery == candidate.gallery:
        rows[key] = replace(first, other_frames=first.other_frames + 1)


def _with_rates(rows: list[Candidate], query: Query) -> list[Candidate]:
    """Rates are slow to work out, and only the hands that have a row need one."""
    rated = list(rows)
    for kind, indices in _by_framing(query.references).items():
        if numbers := [n for n, row in enumerate(rows) if framing(row.template) == kind]:
            scores = np.array([rows[n].scores for n in numbers], np.float32).T[indices]
            references = [query.as_calibrated(index) for index in indices]
            stored = [rows[n].template for n in numbers]
            rates = fuse(references, stored, scores, query.hands, query.calibration).rates
            for n, rate in zip(numbers, rates or (), strict=False):
                rated[n] = replace(rows[n], false_match_rate=rate)
    return rated


def _coarse(scope: Scope, query: Query, hits: list[_Hit]) -> list[str]:
    """Says so if fine creases were left out, since far more true pairs are then missed."""
    fine = [n for n, reference in enumerate(query.references) if has_detail(reference)]
    if not all(has_detail(query.as_calibrated(index)) for index in fine):
        return [EARLIER_CALIBRATION]
    if fine and not all(has_detail(hit.template) for hit in hits):
        return [
            f"Some hands in {scope.gallery} are from an earlier model, so only their coarse "
            "creases were compared. `thenar upgrade` embeds those that still have their files."
        ]
    return []


def _other_framings(scope: Scope, query: Query) -> list[str]:
    kinds = scope.ids.keys() - _by_framing(query.references).keys()
    if not kinds:
        return []
    counts = _counted({kind: scope.ids[kind] for kind in kinds})
    return [f"Not compared, since no reference is of their kind: {counts} in {scope.gallery}."]


def _nothing_compared(db: sqlite3.Connection, scope: Scope, query: Query) -> NotComparableError:
    kinds = _by_framing(query.references).keys()
    if kinds & scope.ids.keys() or scope.damaged:
        reason = " ".join(scope.all_warnings(db)) or "its hands share too little with the reference"
    elif scope.ids:
        reason = f"the search is for {_kinds(kinds)}, and it covers only {_counted(scope.ids)}"
    else:
        reason = query.only.why_none_pass(db)
    return NotComparableError(f"no hand in {scope.gallery} was compared: {reason}")


def _counted(ids: dict[int, Ids]) -> str:
    return " and ".join(f"{_kinds([kind])} ({len(ids[kind]):,})" for kind in sorted(ids))


def _kinds(framings: Iterable[int]) -> str:
    def described(kind: int) -> str:
        if kind & _CROPPED:
            return f"cropped palms of {'unknown' if kind & _SIDELESS else 'known'} side"
        return "backs of hands" if kind & _BACK else "palms of whole hands"

    return " and ".join(map(described, sorted(framings)))
