"""Reads an unpacked stream within a budget."""

from collections.abc import Iterator
from typing import IO

from thenar.media.containers.members import Budget
from thenar.media.hashes import BLOCK_BYTES


def blocks_of(
    stream: IO[bytes], budget: Budget | None, block_bytes: int = BLOCK_BYTES
) -> Iterator[bytes]:
    """Gives all that can be read before any damage, and spends the budget on it."""
    # `read` would drop what it had gathered when it met the damage.
    read = getattr(stream, "read1", stream.read)
    while block := read(block_bytes):
        if budget:
            budget.spend(size=len(block))
        yield block
