"""One list from the searches of one or more galleries."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace

from thenar.errors import NotComparableError
from thenar.gallery.results import Candidate, Candidates
from thenar.gallery.searching import Query, fold
from thenar.geometry.regions import Surface


def merged(
    parts: Sequence[Candidates | NotComparableError], query: Query, warnings: Sequence[str]
) -> Candidates:
    """A pair's score does not depend on its gallery, but the false candidates to expect do.

    Args:
        parts: Each gallery's candidates, or the reason that none of its hands was compared.
        query: What they were asked.
        warnings: What must be said of the references.

    Raises:
        NotComparableError: No hand of any gallery was compared.
    """
    lists = [part for part in parts if isinstance(part, Candidates)]
    refusals = [str(part) for part in parts if isinstance(part, NotComparableError)]
    if not lists:
        raise NotComparableError("; ".join(refusals))
    searched = Counter[Surface]()
    for part in lists:
        searched.update(part.searched_by_surface)
    rows: dict[Hashable, Candidate] = {}
    for candidate in sorted((c for part in lists for c in part), key=lambda c: -c.fused_score):
        fold(rows, candidate, query)
    best = list(rows.values())[: query.k]
    result = Candidates([_among(candidate, searched.total()) for candidate in best])
    result.searched = searched.total()
    result.searched_by_surface = dict(searched)
    result.references = query.references
    result.warnings = (
        *warnings,
        *dict.fromkeys(warning for part in lists for warning in part.warnings),
        *(f"{refusal[0].upper()}{refusal[1:].rstrip('.')}." for refusal in refusals),
    )
    return result


def _among(candidate: Candidate, searched: int) -> Candidate:
    rate = candidate.false_match_rate
    return replace(candidate, expected_false_candidates=rate.value * searched if rate else None)
