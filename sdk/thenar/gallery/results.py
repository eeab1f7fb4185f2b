"""What a gallery gives back."""

from dataclasses import dataclass, field

from thenar.geometry.regions import Box, Side, Surface
from thenar.matching.scoring import FalseMatchRate
from thenar.template.value import Template


@dataclass(frozen=True, kw_only=True)
class StoredHand:
    """One record of a gallery."""

    id: int
    """What `add` gave for it. It stays through an upgrade, and is never used again."""
    gallery: str
    """The path of the gallery that holds it."""
    person: str | None
    source: str | None
    """The file that it was added from or, if that is gone, a copy that is still there."""
    copies: tuple[str, ...]
    """Other indexed paths with the same content."""
    template: Template = field(repr=False)
    md5: str | None = None
    """Of its file, as are the other hashes. None if the file is not in the ledger."""
    sha1: str | None = None
    sha256: str | None = None
    warnings: tuple[str, ...] = ()
    """What was odd about its file, such as a cut-off end."""

    @property
    def box(self) -> Box:
        """(x, y, width, height) in the upright photo's pixels."""
        return self.template.box

    @property
    def timestamp(self) -> float | None:
        """Seconds from the start of its video, or None for a photo."""
        return self.template.timestamp

    @property
    def side(self) -> Side | None:
        """None only for a cropped palm whose side was not given."""
        return self.template.side

    @property
    def surface(self) -> Surface:
        """Whether the photo shows the hand's "palm" or its "back"."""
        return self.template.surface


@dataclass(frozen=True, kw_only=True)
class Candidate(StoredHand):
    """A stored hand that a search found."""

    score: float
    """Exactly what `match` gives for it and the reference that it is most like."""
    reference: int = 0
    """That reference's index in `Candidates.references`."""
    scores: tuple[float | None, ...] = ()
    """Against each reference, with None where the two cannot be compared."""
    fused_score: float = 0.0
    """What the list is ordered by. With one reference it is `score`."""
    false_match_rate: FalseMatchRate | None = None
    """The share of strangers who would do as well against as many references."""
    expected_false_candidates: float | None = None
    """How many strangers would do as well among as many hands. A bound if the rate is."""
    other_frames: int = 0
    """How many other stored frames of its video were scored, and have no row."""


class Candidates(list[Candidate]):
    """Best first."""

    def __init__(self, *items: list[Candidate]) -> None:
        super().__init__(*items)
        self.searched = 0
        """How many hands they were chosen from."""
        self.searched_by_surface: dict[Surface, int] = {}
        self.references: tuple[Template, ...] = ()
        self.warnings: tuple[str, ...] = ()
        """What the search could not cover, such as damaged records. Show them to the user."""


@dataclass(frozen=True)
class Link:
    """Two hands of a cluster, and how alike they are."""

    a: StoredHand
    b: StoredHand
    score: float
    false_match_rate: FalseMatchRate


class Cluster(list[StoredHand]):
    """Two or more records that show one hand, with the best quality first.

    Attributes:
        links: The strongest links that join them all, strongest first.
    """

    def __init__(self, hands: list[StoredHand], links: tuple[Link, ...]) -> None:
        super().__init__(hands)
        self.links = links

    @property
    def weakest_link(self) -> Link:
        """The link to check first: if the cluster holds two people, it most likely joins them."""
        return self.links[-1]


class Clusters(list[Cluster]):
    """Largest first."""

    def __init__(self, *items: list[Cluster]) -> None:
        super().__init__(*items)
        self.searched = 0
        """How many hands were considered."""
        self.alone = 0
        """How many of them are in no cluster."""
        self.warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Problem:
    """Something that `check` found."""

    hand: int | None
    """The id of the record that it concerns."""
    source: str | None
    description: str
    repaired: bool = False


@dataclass(frozen=True)
class CheckReport:
    """What `check` found."""

    hands: int
    """How many records the gallery has."""
    problems: tuple[Problem, ...]

    @property
    def ok(self) -> bool:
        """Whether no damage is left."""
        return all(problem.repaired for problem in self.problems)
