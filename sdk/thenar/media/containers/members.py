"""What a container's module finds in a file, and the limits on how much that may be."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass

from thenar.errors import ImageError
from thenar.media.failures import as_image_error

# Archives of real files expand to a few times their size, and bombs to many thousand times.
MOST_EXPANSION = 100
FREE_BYTES = 1 << 30
FREE_MEMBERS = 10_000
# A compressed TAR of empty files spends more than this on each.
LEAST_BYTES_A_MEMBER = 16
MAX_MEMBERS = 20_000_000


@dataclass(frozen=True)
class Member:
    """A file in a container.

    Attributes:
        name: As the container has it, which may be anything at all.
        size: In bytes, if the container states it.
        blocks: Gives the content. It can be called once, before the next member is asked for.
    """

    name: str
    size: int | None
    blocks: Callable[[], Iterator[bytes]]

    def blocks_before_damage(self, damage: list[ImageError]) -> Iterator[bytes]:
        """Gives as much of the content as there is, since part of a photo may show a hand.

        Args:
            damage: Gets the error, if the content breaks off or fails its checksum.

        Raises:
            ImageError: If none of it can be read, or for any other kind of failure.
        """
        has_content = False
        try:
            for block in self.blocks():
                has_content |= bool(block)
                yield block
        except LimitError:
            raise
        except Exception as error:
            failure = as_image_error(error)
            if failure.kind != "corrupt" or not has_content:
                raise failure from error
            damage.append(failure)


Members = Generator[Member, None, None]


def refused(name: str, size: int | None, error: ImageError) -> Member:
    """A member that is there but cannot be read."""

    def blocks() -> Iterator[bytes]:
        raise error

    return Member(name, size, blocks)


class LimitError(ImageError):
    """A container has gone past its budget."""

    def __init__(self, message: str, budget: "Budget") -> None:
        super().__init__(message, "unsupported")
        self.budget = budget


class Budget:
    """How many bytes and members one container may give, with all that is nested in it.

    Args:
        size: The container's own, in bytes.
        outer: The budget of the container that it lies in, which pays as well.
        on_spending: Called as a sign of progress.
    """

    def __init__(
        self,
        size: int,
        outer: "Budget | None" = None,
        on_spending: Callable[[], None] = lambda: None,
    ) -> None:
        self._outer = outer
        self._on_spending = on_spending
        self._most_bytes = FREE_BYTES + MOST_EXPANSION * size
        self._most_members = min(FREE_MEMBERS + size // LEAST_BYTES_A_MEMBER, MAX_MEMBERS)
        self._bytes = 0
        self._members = 0

    @property
    def bytes_left(self) -> int:
        own = self._most_bytes - self._bytes
        return min(own, self._outer.bytes_left) if self._outer else own

    @property
    def members_left(self) -> int:
        own = self._most_members - self._members
        return min(own, self._outer.members_left) if self._outer else own

    def spend(self, *, size: int = 0, members: int = 0) -> None:
        """Counts what has been unpacked.

        Raises:
            LimitError: For the outermost container whose budget is spent.
        """
        if self._outer:
            self._outer.spend(size=size, members=members)
        self._on_spending()
        self._bytes += size
        self._members += members
        if self._bytes > self._most_bytes:
            limit = f"{self._most_bytes:,} bytes"
        elif self._members > self._most_members:
            limit = f"{self._most_members:,} members"
        else:
            return
        raise LimitError(f"it expands past the limit of {limit} for a container of its size", self)
