"""Groups a gallery's records by the hand that they show. A wrong join is far worse than a split."""

import math
import sqlite3
import statistics
from dataclasses import dataclass, field
from functools import partial

import rustworkx

from thenar.calibration.scales import Calibration
from thenar.errors import NotComparableError
from thenar.gallery import listing
from thenar.gallery.database import Database
from thenar.gallery.linking import NEIGHBOURS, Linker, Pair, on_every_core
from thenar.gallery.listing import Filter
from thenar.gallery.results import Cluster, Clusters, Link
from thenar.gallery.scope import Scope
from thenar.gallery.segments import LoadedCodes

# How many links between strangers to expect among all of a gallery's pairs, whatever its size.
_FALSE_LINKS = 0.05
# However small the gallery, a link is rarer among strangers than one in ten to this power.
_LEAST_STRENGTH = 4.0
# What most other pairs across two groups must reach, for one link to join them.
_SUPPORT_STRENGTH = 1.5
# How many of each group's hands those pairs are taken from.
_WITNESSES = 3


@dataclass
class _Joined:
    members: list[int]
    links: list[Pair] = field(default_factory=list)


def cluster(
    database: Database, loaded: LoadedCodes, only: Filter, calibration: Calibration | None
) -> Clusters:
    """Holds the gallery's lock only while it reads.

    Raises:
        NotComparableError: No hand passes the filter.
    """
    with database.reading() as db:
        scope = Scope.of(db, database.path, loaded, only)
        if not scope.ids:
            reason = " ".join(scope.all_warnings(db)) or only.why_none_pass(db)
            raise NotComparableError(f"no hand in {database.path} was compared: {reason}")
    pair_count = sum(math.comb(len(ids), 2) for ids in scope.ids.values())
    needed = max(math.log10(max(pair_count, 1) / _FALSE_LINKS), _LEAST_STRENGTH)
    clusters = []
    for ids in scope.ids.values():
        for group in _groups(Linker(database, scope, ids, calibration), needed):
            with database.reading() as db:
                clusters.append(_described(db, scope, group))
    result = Clusters(sorted(filter(None, clusters), key=lambda found: (-len(found), found[0].id)))
    result.searched = sum(map(len, scope.ids.values()))
    result.alone = result.searched - sum(map(len, result))
    with database.reading() as db:
        result.warnings = tuple(scope.all_warnings(db))
    return result


def _groups(linker: Linker, needed: float) -> list[_Joined]:
    group_of: dict[int, _Joined] = {}
    # No group reaches beyond its component of the graph, so the components are joined side by side.
    components = _components(linker.likely_pairs(needed))
    for joined in on_every_core(partial(_joined, linker), components, "groups checked"):
        group_of |= joined
    large = [group for group in _distinct(group_of) if len(group.members) > NEIGHBOURS // 2]
    further = [pair for group in large for pair in linker.pairs_beyond(group.members, needed)]
    return _distinct(_joined(linker, further, group_of))


def _components(links: list[Pair]) -> list[list[Pair]]:
    """The links of each connected component."""
    record_ids = sorted({record_id for link in links for record_id in (link.a, link.b)})
    graph: rustworkx.PyGraph[int, Pair] = rustworkx.PyGraph()
    node_of = dict(zip(record_ids, graph.add_nodes_from(record_ids), strict=True))
    graph.add_edges_from([(node_of[link.a], node_of[link.b], link) for link in links])
    return [
        list({link for node in nodes for _, _, link in graph.out_edges(node)})
        for nodes in rustworkx.connected_components(graph)
    ]


def _joined(
    linker: Linker, links: list[Pair], group_of: dict[int, _Joined] | None = None
) -> dict[int, _Joined]:
    """Takes the links strongest first, and joins two groups if their other hands agree."""
    group_of = group_of or {}
    refused = set()
    for link in sorted(links, key=lambda pair: (-pair.strength, pair.a, pair.b)):
        first, second = (group_of.setdefault(n, _Joined([n])) for n in (link.a, link.b))
        if len(first.members) < len(second.members):
            first, second = second, first
        # They are asked again once either has doubled.
        state = frozenset((g.members[0], len(g.members).bit_length()) for g in (first, second))
        if first is second or state in refused:
            continue
        if not _others_agree(linker, first, second, link):
            refused.add(state)
            continue
        first.members += second.members
        first.links += [*second.links, link]
        group_of.update(dict.fromkeys(second.members, first))
    return group_of


def _others_agree(linker: Linker, first: _Joined, second: _Joined, link: Pair) -> bool:
    """One odd photo may be like two people's, but then their other photos are not alike."""
    if len(first.members) == len(second.members) == 1:
        return True
    ours, theirs = (_witnesses(group, link) for group in (first, second))
    strengths = [pair.strength for pair in linker.pairs(ours, theirs)]
    return bool(strengths) and statistics.median_low(strengths) >= _SUPPORT_STRENGTH


def _witnesses(group: _Joined, link: Pair) -> list[int]:
    """A few of its hands, from early to late, and not the linked one unless it is alone."""
    others = [n for n in group.members if n not in (link.a, link.b)] or group.members
    return others[:: math.ceil(len(others) / _WITNESSES)]


def _distinct(group_of: dict[int, _Joined]) -> list[_Joined]:
    return [group for first, group in group_of.items() if group.links and group.members[0] == first]


def _described(db: sqlite3.Connection, scope: Scope, group: _Joined) -> Cluster | None:
    """None if it fell apart because its records were erased meanwhile."""
    stored = scope.templates(db, group.members)
    found = (listing.stored_hand(db, scope.gallery, n, template) for n, template in stored.items())
    hands = {hand.id: hand for hand in found if hand}
    links = tuple(
        Link(hands[pair.a], hands[pair.b], pair.score, pair.rate)
        for pair in sorted(group.links, reverse=True, key=lambda pair: pair.strength)
        if pair.a in hands and pair.b in hands
    )
    best_first = sorted(hands.values(), key=lambda hand: (-hand.template.quality, hand.id))
    return Cluster(best_first, links) if links else None
