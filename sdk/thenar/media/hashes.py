"""The hashes of a file."""

import hashlib
from typing import IO, NamedTuple

BLOCK_BYTES = 1 << 18


class Hashes(NamedTuple):
    """In hexadecimal. Forensic tools exchange the first two; only the last identifies content."""

    md5: str
    sha1: str
    sha256: str


class Hasher:
    """Computes all three hashes in one pass."""

    def __init__(self) -> None:
        # The flag lets a system in FIPS mode compute the two broken ones.
        self._digests = [hashlib.new(name, usedforsecurity=False) for name in Hashes._fields]

    def update(self, block: bytes) -> None:
        for digest in self._digests:
            digest.update(block)

    def result(self) -> Hashes:
        return Hashes(*(digest.hexdigest() for digest in self._digests))


def sha256_of(file: IO[bytes]) -> str:
    """Of the whole file, wherever its position is."""
    file.seek(0)
    digest = hashlib.sha256()
    while block := file.read(BLOCK_BYTES):
        digest.update(block)
    return digest.hexdigest()
