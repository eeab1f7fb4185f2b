"""Compares the opposite-hand descriptors and the proportions that templates hold."""

from collections.abc import Sequence

import numpy as np

from thenar.errors import ModelMismatchError
from thenar.geometry.regions import DIGITS, REGIONS, Floats, palm_axes
from thenar.matching.terms import Terms, summed
from thenar.template.value import Maps, Template, unpack_opposite

CELLS_ACROSS = 8
_PALM_CELLS = CELLS_ACROSS**2
_CELLS = _PALM_CELLS + len(DIGITS)
# About how far apart the logs of two strangers' proportions are.
_USUAL_GAP = 0.04


class Descriptors:
    def __init__(self, templates: Sequence[Template], maps: tuple[Maps, Maps]) -> None:
        if (values := unpack_opposite(templates)) is None:
            raise ModelMismatchError(
                f"model {templates[0].model_id} has no opposite-hand descriptor: "
                "embed the photos with the shipped model"
            )
        count, (palm, digits) = len(templates), (part.shown for part in maps)
        if values.shape[1] % _CELLS:
            # A dense layer's output describes the whole palm.
            self.regions = [(values[:, None].astype(np.float32), palm.mean(axis=(2, 3)) > 0)]
        else:
            cells = values.reshape(count, _CELLS, -1).astype(np.float32)
            rows = np.arange(1, 2 * CELLS_ACROSS, 2) * palm.shape[2] // (2 * CELLS_ACROSS)
            self.regions = [
                (cells[:, :_PALM_CELLS], palm[:, 0, rows[:, None], rows].reshape(count, -1))
            ]
            shown = digits.mean(axis=(2, 3)) > 0.5
            self.regions += [
                (cells[:, _PALM_CELLS + n, None], shown[:, n, None]) for n in range(len(DIGITS))
            ]
        self.proportions = np.array([_proportions(t.keypoints) for t in templates])
        # The length of a finger that does not show is a guess.
        self.proportions[digits[:, :-1].mean(axis=(2, 3)).min(axis=1) == 0] = np.nan

    def against(self, other: "Descriptors") -> Terms:
        """The product and each side's energy, where both show."""
        shape = len(Terms._fields), len(REGIONS), len(self.proportions), len(other.proportions)
        terms = Terms(*np.zeros(shape, np.float32))
        for n, ((a, a_shown), (b, b_shown)) in enumerate(
            zip(self.regions, other.regions, strict=True)
        ):
            a, b = a * a_shown[..., None], b * b_shown[..., None]
            terms.product[n] = summed(np.moveaxis(a, 0, -1), np.moveaxis(b, 0, -1))
            terms.first_energy[n] = np.square(a).sum(axis=-1) @ b_shown.T
            terms.second_energy[n] = a_shown @ np.square(b).sum(axis=-1).T
        return terms

    def likeness_of_shape(self, other: "Descriptors") -> Floats:
        """About zero for strangers, and zero where either hand is not whole."""
        gaps = np.abs(self.proportions[:, None] - other.proportions).mean(axis=-1)
        return np.nan_to_num(_USUAL_GAP - gaps).clip(min=-_USUAL_GAP)


def _proportions(keypoints: Floats) -> Floats:
    """The logs of the fingers' twelve bones and the palm's width, whatever the hand's size."""
    fingers = keypoints[DIGITS[0].points.start : DIGITS[-1].points.start].reshape(4, -1, 2)
    joints = np.hstack([fingers[:, :-1].reshape(4, 3, 2, 2).mean(axis=2), fingers[:, -1:]])
    spans = np.vstack([np.diff(joints, axis=1).reshape(-1, 2), palm_axes(keypoints)[0]])
    logs = np.log(np.linalg.norm(spans, axis=1) + 1e-6)
    return logs - logs.mean()
