"""Results as JSON's types, for the commands, the worker and the server alike."""

import math
from dataclasses import asdict
from typing import Any

from thenar.gallery.results import Candidate, Candidates, Cluster, Clusters, StoredHand
from thenar.geometry.regions import Box
from thenar.matching.scoring import Match
from thenar.pipeline.results import UnusableHand
from thenar.template.value import Template


def of_template(template: Template) -> dict[str, Any]:
    """What a template says of its hand. A keypoint that a cropped palm lacks is None."""
    keypoints = template.keypoints.astype(float).round(2).tolist()
    return {
        "kind": template.kind,
        "surface": template.surface,
        "side": template.side,
        "box": _rounded(template.box),
        "regions": template.regions,
        "quality": round(template.quality, 3),
        "quality_reasons": template.quality_reasons,
        "keypoints": [None if math.isnan(x + y) else [x, y] for x, y in keypoints],
        "timestamp": template.timestamp,
        "picture": template.picture,
        "warnings": template.warnings,
        "model_id": template.model_id,
        "source_sha256": template.source_sha256,
    }


def of_unusable(hand: UnusableHand) -> dict[str, Any]:
    """Where a hand was seen, and why it gave no template."""
    return asdict(hand) | {"box": _rounded(hand.box)}


def of_match(result: Match) -> dict[str, Any]:
    """Every field of a Match."""
    return asdict(result)


def of_hand(hand: StoredHand) -> dict[str, Any]:
    """A gallery's record, without its template's bytes."""
    return {
        "id": hand.id,
        "gallery": hand.gallery,
        "person": hand.person,
        "source": hand.source,
        "copies": hand.copies,
        "source_sha256": hand.sha256,
        "sha1": hand.sha1,
        "md5": hand.md5,
        "surface": hand.surface,
        "side": hand.side,
        "box": _rounded(hand.box),
        "timestamp": hand.timestamp,
        "picture": hand.template.picture,
        "quality": round(hand.template.quality, 3),
        "warnings": hand.warnings,
    }


def of_candidates(found: Candidates) -> dict[str, Any]:
    """A search's candidates, best first, and what it covered."""
    return {
        "searched": found.searched,
        "searched_by_surface": found.searched_by_surface,
        "candidates": [_of_candidate(candidate) for candidate in found],
        "warnings": found.warnings,
    }


def of_clusters(clusters: Clusters) -> dict[str, Any]:
    """The groups, largest first, and what they were made from."""
    return {
        "searched": clusters.searched,
        "alone": clusters.alone,
        "clusters": [_of_cluster(cluster) for cluster in clusters],
        "warnings": clusters.warnings,
    }


def _of_candidate(candidate: Candidate) -> dict[str, Any]:
    rate = candidate.false_match_rate
    return of_hand(candidate) | {
        "score": candidate.score,
        "reference": candidate.reference,
        "scores": candidate.scores,
        "fused_score": candidate.fused_score,
        "false_match_rate": asdict(rate) if rate else None,
        "expected_false_candidates": candidate.expected_false_candidates,
        "other_frames": candidate.other_frames,
    }


def _of_cluster(cluster: Cluster) -> dict[str, Any]:
    link = cluster.weakest_link
    return {
        "hands": [of_hand(hand) for hand in cluster],
        "weakest_link": {
            "a": link.a.id,
            "b": link.b.id,
            "score": link.score,
            "false_match_rate": asdict(link.false_match_rate),
        },
    }


def _rounded(box: Box) -> list[float]:
    return [round(float(length), 2) for length in box]
