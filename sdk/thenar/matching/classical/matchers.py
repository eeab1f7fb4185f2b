"""Kumar and Wang's classical matchers, by name. They need the photos, not only templates."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from thenar.backends.region_pictures import aligned
from thenar.geometry.regions import Floats, Pixels
from thenar.matching.classical import blpoc, nmrt
from thenar.matching.classical.points import dog_points, edge_points
from thenar.media.photo import ImageSource
from thenar.template.value import Template

Classical = Literal["nmrt", "blpoc-dog", "blpoc-dog100", "blpoc-dog64", "blpoc-edges"]


class Matcher(NamedTuple):
    features: Callable[[Pixels], Any]
    """Of a grey 128 x 128 palm, mirrored if it is a left one."""
    score: Callable[[Any, Any], float]

    def features_of(self, image: ImageSource, template: Template) -> Any:
        """None if too much of the palm is hidden: these matchers have no masks."""
        if template.shown["palm"] < _LEAST_PALM:
            return None
        palm = cv2.cvtColor(aligned(image, template)[0], cv2.COLOR_RGB2GRAY)
        return self.features(np.asarray(palm, np.uint8))

    def matrix(
        self,
        probes: Sequence[Any],
        references: Sequence[Any],
        wanted: NDArray[np.bool_] | None = None,
    ) -> Floats:
        scores = np.full((len(probes), len(references)), np.nan, np.float32)
        for row, column in np.argwhere(np.ones_like(scores) if wanted is None else wanted):
            if probes[row] is not None and references[column] is not None:
                scores[row, column] = self.score(probes[row], references[column])
        return scores


def _blpoc(select: Callable[..., Any], **options: int) -> Matcher:
    return Matcher(partial(blpoc.features, select=partial(select, **options)), blpoc.score)


_LEAST_PALM = 0.5
MATCHERS: dict[str, Matcher] = {
    "nmrt": Matcher(nmrt.codes, nmrt.score),
    "blpoc-dog": _blpoc(dog_points, count=144),
    "blpoc-dog100": _blpoc(dog_points, count=100),
    "blpoc-dog64": _blpoc(dog_points, count=64),
    "blpoc-edges": _blpoc(edge_points),
}
