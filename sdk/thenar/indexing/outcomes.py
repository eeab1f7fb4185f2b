"""Words the ledger's entry for whatever became of a file."""

import re
from dataclasses import replace

from thenar.errors import FailureKind, ImageError
from thenar.gallery.ledger import Entry, Result
from thenar.media import formats
from thenar.media.containers.unpacking import Unpacked
from thenar.media.failures import name_of
from thenar.pipeline.results import Outcome

# The detail of a file that was not read whole begins so, even if it gave hands.
PARTLY_READ = "partly read: "
# The detail of a container that is yet to be gone through.
NOT_YET_UNPACKED = "its members have not all been read yet"

_RESULTS: dict[FailureKind, Result] = {
    "unsupported": "unsupported",
    "corrupt": "corrupt",
    "unreadable": "retry",
}
_MEDIA_SUFFIX = re.compile(
    r"\.(jpe?g|jxl|png|webp|avif|hei[cf]|tiff?|dng|bmp|gif|mp4|mov|3gp|mkv|webm|avi|wmv|mpe?g)$",
    re.IGNORECASE,
)


def failed(file: Entry, error: ImageError) -> Entry:
    """The entry of a file of which nothing could be read."""
    if str(error) in (formats.EMPTY, formats.UNKNOWN) and _MEDIA_SUFFIX.search(file.path):
        detail = "it does not begin as a photo or a video does"
        return replace(file, outcome="corrupt", detail=detail)
    return replace(file, outcome=_RESULTS[error.kind], detail=str(error))


def embedded(file: Entry, outcome: Outcome) -> Entry:
    """The entry of a photo or a video."""
    # Copies of the file share its detail, so that must not hold its path.
    reason = str(outcome.error or "").replace(name_of(outcome.source), "the file")
    warnings = file.warnings + outcome.warnings
    failure = outcome.error if isinstance(outcome.error, ImageError) else None
    result: Result
    if failure and (failure.kind == "unreadable" or not outcome.pictures):
        result = _RESULTS[failure.kind]
    elif failure or warnings:
        result = "hands" if outcome.templates else "partly read"
        reason = PARTLY_READ + (reason if failure else " ".join(warnings))
    elif outcome.templates:
        result = "hands"
    else:
        result = "unusable hand" if outcome.unusable else "no hand"
    return replace(
        file,
        outcome=result,
        hands=len(outcome.templates),
        detail=reason,
        warnings=warnings,
        unusable=tuple(outcome.unusable),
    )


def unpacked(file: Entry, found: Unpacked) -> Entry:
    """The entry of a member or a container. That of a photo or a video is still to be read."""
    if found.hashes:
        md5, sha1, sha256 = found.hashes
        file = replace(file, md5=md5, sha1=sha1, sha256=sha256)
    error = found.error
    if found.copy:
        warnings = (f"Its container did not give it intact: {error}.",) if error else ()
        return replace(file, warnings=warnings)
    if error is None:
        members = "1 member" if found.members == 1 else f"{found.members:,} members"
        return replace(file, outcome="container", detail=f"it has {members}")
    if error.kind == "corrupt" and found.members:
        return replace(file, outcome="partly read", detail=PARTLY_READ + str(error))
    return failed(file, error)
