"""One search of many galleries."""

import os
from collections.abc import Iterable
from typing import Any

from thenar.errors import ArgumentError, NotComparableError
from thenar.gallery.actors import search_on_ray
from thenar.gallery.merging import merged
from thenar.gallery.references import Probe
from thenar.gallery.results import Candidates
from thenar.gallery.searching import Query
from thenar.gallery.store import Gallery, checked_query

GalleryOrPath = Gallery | str | os.PathLike[str]


def search_galleries(
    galleries: Iterable[GalleryOrPath],
    probe: Probe | Iterable[Probe],
    k: int = 30,
    *,
    ray: str | None = None,
    **options: Any,
) -> Candidates:
    """Searches several galleries as if they were one.

    Args:
        galleries: Open galleries, which keep their codes in memory, or paths, which are opened one
            at a time. The first one's recognizer embeds the references.
        probe: One reference or several, as for `Gallery.search`.
        k: How many candidates to give in all.
        ray: A Ray cluster's address, or "local". Its actors then keep the galleries in memory.
        **options: Those of `Gallery.search`.

    Returns:
        The best candidates, with the false candidates to expect among all the hands compared. A
        gallery of which no hand could be compared is named in the warnings.

    Raises:
        BackendError: The cluster cannot be reached, or failed.
        GalleryError: One of them is missing or cannot be read.
        NotComparableError: No hand of any gallery could be compared.
    """
    if isinstance(galleries, Gallery | str | os.PathLike):
        raise ArgumentError("search_galleries takes several galleries; put a single one in a list")
    distinct: dict[str, tuple[Gallery, bool]] = {}
    for given in galleries:
        is_open = isinstance(given, Gallery)
        gallery = given if isinstance(given, Gallery) else Gallery(given, create=False)
        distinct.setdefault(os.path.realpath(gallery.path), (gallery, is_open))
    if not distinct:
        raise ArgumentError("search_galleries needs at least one gallery")
    first, _ = next(iter(distinct.values()))
    query, warnings = checked_query(first, probe, k, **options)
    if ray is None:
        parts = [_part(gallery, query, keep_open=keep) for gallery, keep in distinct.values()]
    else:
        parts = search_on_ray(ray, [gallery.path for gallery, _ in distinct.values()], query)
    return merged(parts, query, warnings)


def _part(gallery: Gallery, query: Query, *, keep_open: bool) -> Candidates | NotComparableError:
    try:
        return gallery._candidates(query)
    except NotComparableError as error:
        return NotComparableError(str(error))
    finally:
        if not keep_open:
            gallery.close()
