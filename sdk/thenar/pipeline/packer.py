"""Masks, measures and quantises the describers' outputs, so that only a template's worth is left.

A bundle's `packer` graph is this code, exported. For a bundle without one, NumPy runs it.
"""

from collections.abc import Mapping
from typing import Any

from thenar.backends import EXPOSURE
from thenar.geometry.regions import Array
from thenar.matching.blocks import MIN_REGION_OVERLAP
from thenar.template import quantising
from thenar.template.quantising import flat, repeating

BURNT_OUT_LEVEL = 252

_LEAST_SKIN_LOGIT = -0.5
# Where the pixels are flat, features are close to zero.
_LEAST_ENERGY = 1e-3


def packed(tensors: Mapping[str, Array], xp: Any) -> dict[str, Array]:
    """Leaves out what is not visible, burnt out, covered, not skin, or blank.

    Args:
        tensors: What `GRAPHS` lists as the packer's inputs. A model may lack the descriptor or the
            fine maps, and the results then do too.
        xp: The array library.

    Returns:
        The packer's outputs, each (hands, values). "shown" has a byte for each coarse cell,
        "baselines" and "shares" a number for each region, and "smoothness" one for the palm and
        one for the digits. The rest are the template's own bytes.
    """
    # The rims of highlights look alike in every hand.
    exposure = xp.asarray(tensors[EXPOSURE], dtype=xp.float32)
    usable = tensors["visible"] * xp.asarray(exposure < BURNT_OUT_LEVEL, dtype=xp.float32)
    palm_cells = flat(tensors["palm_skin"]).shape[1]
    parts = (
        _part(tensors, "palm", usable[:, :palm_cells] * tensors["uncovered"], xp),
        _part(tensors, "digit", usable[:, palm_cells:], xp),
    )
    maps, shown, baselines = zip(*parts, strict=True)
    stored = {
        "shown": xp.concatenate([*map(flat, shown)], 1),
        "coarse_steps": quantising.coarse_nibbles(maps, shown, xp),
    }
    if "descriptor" in tensors:
        stored["descriptor_steps"] = quantising.to_nibbles(tensors["descriptor"], xp)
    if "shading" in tensors:
        fine = tensors["fine_palm"], tensors["fine_digits"]
        stored["fine_steps"] = quantising.fine_nibbles(fine, tensors["shading"], shown, xp)
    return {name: xp.asarray(values, dtype=xp.uint8) for name, values in stored.items()} | {
        "baselines": xp.concatenate(baselines, 1),
        "shares": xp.concatenate([*map(_shares, shown)], 1),
        "smoothness": xp.concatenate([smoothness(part)[:, None] for part in maps], 1),
    }


def smoothness(maps: Array) -> Array:
    """(hands, regions, rows, columns, channels) -> (hands,): how neighbouring cells correlate."""

    def dot(a: Array, b: Array) -> Array:
        return (a * b).sum((1, 2, 3))

    _, regions, rows, columns, channels = maps.shape
    lines = maps.reshape(-1, regions, rows, columns * channels)
    down = dot(lines[:, :, 1:], lines[:, :, :-1])
    across = dot(lines[..., channels:], lines[..., :-channels])
    return (down + across) / (2 * dot(lines, lines) + 1e-6)


def _part(
    tensors: Mapping[str, Array], part: str, usable: Array, xp: Any
) -> tuple[Array, Array, Array]:
    """The palm's or the digits' masked maps, their masks and their baselines."""

    def where(condition: Array) -> Array:
        return xp.asarray(condition, dtype=xp.float32)

    features = tensors[f"{part}_features"]  # (hands, regions, rows, columns, channels)
    skin = tensors[f"{part}_skin"]  # (hands, regions, fewer rows, fewer columns): logits
    baseline = tensors[f"{part}_baseline"]  # The same: each cell's part in strangers' scores.
    _, regions, rows, columns, channels = features.shape
    mask = usable.reshape(-1, *skin.shape[1:]) * where(skin > _LEAST_SKIN_LOGIT)
    baselines = (baseline * mask).sum((2, 3)) / mask.sum((2, 3)).clip(min=1)
    if rows >= skin.shape[2]:
        mask = repeating(skin.shape[2], rows, xp).T @ mask @ repeating(skin.shape[3], columns, xp)
    else:
        # A dense embedding module gives one cell for the whole region.
        mask = where(_shares(mask) > 0.5)[:, :, None, None]
    lines = features.reshape(-1, regions, rows, columns * channels)
    energy = (lines * lines) @ repeating(columns, columns * channels, xp).T
    mask = mask * where(energy > _LEAST_ENERGY * channels)
    mask = mask * where(_shares(mask) >= MIN_REGION_OVERLAP)[:, :, None, None]
    return quantising.masked(features, mask, xp), mask, baselines


def _shares(mask: Array) -> Array:
    return mask.sum((2, 3)) / (mask.shape[2] * mask.shape[3])
