"""Which hand each member of a group is shown beside."""

from collections import defaultdict
from typing import NamedTuple

from thenar.gallery.results import Cluster, Link, StoredHand


class Linked(NamedTuple):
    hand: StoredHand
    partner: StoredHand
    link: Link


def joining_links(cluster: Cluster) -> list[Linked]:
    """Each hand, in the group's order, with its link towards the group's first hand.

    The links are a tree, so every one of them is given, and judging them all judges the group.
    The first hand gets its strongest link.
    """
    neighbours: dict[int, list[Linked]] = defaultdict(list)
    for link in cluster.links:
        neighbours[link.a.id].append(Linked(link.b, link.a, link))
        neighbours[link.b.id].append(Linked(link.a, link.b, link))

    first = cluster[0]
    strongest = max(neighbours[first.id], key=lambda linked: linked.link.score)
    reached = {first.id: Linked(first, strongest.hand, strongest.link)}
    waiting = [first.id]
    while waiting:
        for linked in neighbours[waiting.pop()]:
            if linked.hand.id not in reached:
                reached[linked.hand.id] = linked
                waiting.append(linked.hand.id)
    return [reached[hand.id] for hand in cluster]
