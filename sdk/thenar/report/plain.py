"""Results as JSON's types, for the commands and the worker alike."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from thenar.gallery.store import Candidates
from thenar.matching.scoring import Match
from thenar.template.value import Template


def of_template(template: Template) -> dict[str, Any]:
    keypoints = template.keypoints.astype(float).round(2)
    return {
        "kind": template.kind,
        "side": template.side,
        "box": [round(length, 2) for length in template.box],
        "regions": template.regions,
        "quality": round(template.quality, 3),
        "quality_reasons": template.quality_reasons,
        "keypoints": [None if np.isnan(x + y) else [x, y] for x, y in keypoints.tolist()],
        "timestamp": template.timestamp,
        "model_id": template.model_id,
        "source_sha256": template.source_sha256,
    }


def of_match(result: Match) -> dict[str, Any]:
    return asdict(result)


def of_candidates(found: Candidates) -> dict[str, Any]:
    rows = []
    for candidate in found:
        row = asdict(replace(candidate, template=None))  # type: ignore[arg-type]
        del row["template"]
        rows.append(row | {"source_sha256": candidate.template.source_sha256})
    return {"searched": found.searched, "candidates": rows}
