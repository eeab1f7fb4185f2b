"""What the commands share."""

import json
from argparse import Namespace
from typing import Any

import numpy as np

from thenar import Recognizer, Template


def open_recognizer(options: Namespace) -> Recognizer:
    return Recognizer(
        options.model,
        options.backend,
        options.threads,
        precision=options.precision,
        device=options.device,
    )


def summary(template: Template) -> dict[str, Any]:
    keypoints = template.keypoints.astype(float).round(2)
    return {
        "kind": template.kind,
        "side": template.side,
        "box": [round(length, 2) for length in template.box],
        "regions": template.regions,
        "keypoints": [None if np.isnan(point).any() else point.tolist() for point in keypoints],
        "model_id": template.model_id,
        "source_sha256": template.source_sha256,
    }


def print_json(result: dict[str, Any]) -> None:
    print(json.dumps(result, allow_nan=False))


def print_table(rows: dict[str, Any] | list[tuple[str, Any]]) -> None:
    pairs = list(rows.items() if isinstance(rows, dict) else rows)
    width = max(len(name) for name, _ in pairs)
    for name, value in pairs:
        print(f"{name:<{width}}  {value}")
