"""From a probe to candidates: shortlist by the codes, then score exactly as `match` does."""

import json
import math
import os
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from thenar.errors import ArgumentError, check_choice
from thenar.gallery.codes import Codes
from thenar.gallery.records import Source, checked_person, within
from thenar.geometry.regions import Box, Side
from thenar.matching.scoring import FalseMatchRate, Hands, framing, score_matrix
from thenar.template.value import Template

SHORTLIST = 320
# Six jobs to a shortlist, each within one of the matcher's blocks.
_CHUNK = 54
# When grouping, one person's many photos must not fill the shortlist.
_MOST_OF_A_PERSON = 16


@dataclass(frozen=True)
class Candidate:
    score: float
    person: str | None
    source: str | None
    """The file that it was added from."""
    copies: tuple[str, ...]
    """Other indexed paths with the same content."""
    box: Box
    timestamp: float | None
    side: Side | None
    template: Template = field(repr=False)
    false_match_rate: FalseMatchRate | None = None
    expected_false_candidates: float | None = None
    """How many strangers would score as high among as many hands. A bound if the rate is."""


@dataclass(frozen=True)
class Query:
    probe: Template
    k: int
    hands: Hands
    by_person: bool


def allowed(
    db: sqlite3.Connection,
    people: Iterable[str] | None,
    source: Source | None,
    side: Side | None,
    min_quality: float,
) -> list[int] | None:
    """The ids that pass these filters, or None if there is no filter."""
    check_choice("side", side, ("left", "right", None))
    if not (isinstance(min_quality, int | float) and 0 <= min_quality <= 1):
        raise ArgumentError(f"min_quality must be from 0 to 1, not {min_quality!r}")
    tests: list[tuple[str, list[object]]] = []
    if people is not None:
        names = [*map(checked_person, [people] if isinstance(people, str) else people)]
        tests.append(("person IN (SELECT value FROM json_each(?))", [json.dumps(names)]))
    if source is not None:
        (ours, values), (copies, more) = within("source", source), within("path", source)
        tests.append(
            (f"({ours} OR sha256 IN (SELECT sha256 FROM files WHERE {copies}))", [*values, *more])
        )
    tests += [("side = ?", [side])] if side else []
    tests += [("quality >= ?", [min_quality])] if min_quality else []
    if not tests:
        return None
    query = "SELECT json_group_array(id) FROM hands WHERE " + " AND ".join(t for t, _ in tests)
    return json.loads(db.execute(query, [v for _, values in tests for v in values]).fetchone()[0])


def search(
    db: sqlite3.Connection, codes: Codes, query: Query, only: list[int] | None, pool: Executor
) -> tuple[list[Candidate], int]:
    """The candidates, and how many templates they were chosen from."""
    # One pass over each code's last two bytes: its framing, and that it is present.
    wanted = codes.view("<u2").reshape(len(codes), 256)[:, -1] == framing(query.probe) + 256
    ids = np.flatnonzero(wanted) if only is None else np.array(only, np.intp)[wanted[only]]
    # The codes tell less of digits than of a palm.
    least = SHORTLIST * (1 if "palm" in query.probe.regions else 2)
    searched, length = len(ids), max(least, 4 * query.k)
    if searched > length:
        from thenar.gallery.shortlist import Shortlister  # faiss is slow to import.

        ids = Shortlister(query.probe, query.hands, pool).ranked(codes, ids, length)
        ids = (
            np.fromiter(_spread(db, ids.tolist(), length), np.intp)
            if query.by_person
            else ids[:length]
        )
    cursor = db.execute(
        "SELECT data, person, source, sha256, id FROM hands JOIN templates USING (id) "
        "WHERE id IN (SELECT value FROM json_each(?)) ORDER BY id",
        (json.dumps(ids.tolist()),),
    )
    rows, jobs = list[tuple[Any, ...]](), []
    while chunk := [(Template.from_bytes(data), *rest) for data, *rest in cursor.fetchmany(_CHUNK)]:
        rows += chunk
        jobs.append(
            pool.submit(score_matrix, [query.probe], [r[0] for r in chunk], hands=query.hands)
        )
    scores = [score for job in jobs for score in job.result()[0].tolist()]
    scored = [pair for pair in zip(scores, rows, strict=True) if not math.isnan(pair[0])]
    best: dict[object, Candidate] = {}
    for score, (template, person, source, sha256, number) in sorted(scored, key=lambda s: -s[0]):
        if (key := (person or source or number) if query.by_person else number) not in best:
            paths = db.execute("SELECT path FROM files WHERE sha256 = ? ORDER BY 1", (sha256,))
            copies = tuple(os.fsdecode(path) for (path,) in paths if path != source)
            place = template.box, template.timestamp, template.side
            name = None if source is None else os.fsdecode(source)
            best[key] = Candidate(score, person, name, copies, *place, template)
        if len(best) == query.k:
            break
    return [*best.values()], searched


def _spread(db: sqlite3.Connection, ranked: list[int], length: int) -> Iterator[int]:
    """The first `length`, and more until a quarter as many people or files are among them."""
    counts, taken = Counter[object](), 0
    for number in ranked:
        query = "SELECT coalesce(person, source, id) FROM hands WHERE id = ?"
        counts[key := db.execute(query, (number,)).fetchone()[0]] += 1
        if counts[key] <= (_MOST_OF_A_PERSON if taken < length else 1):
            yield number
            taken += 1
        if taken >= length and len(counts) >= length // 4:
            return
