"""From photos to templates. `run_stages` is the list of stages; each has a file of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from thenar.backends import Backend, PhotoBatch, Picture
from thenar.errors import ImageError, NoHandError
from thenar.geometry.regions import Box, Floats, Side, Surface
from thenar.model.bundle import Bundle
from thenar.pipeline.align import Aligned, Placement, align, align_cropped_palm
from thenar.pipeline.decode import decode, detached, in_batches, pixel_bytes
from thenar.pipeline.detect import detect
from thenar.pipeline.embed import embed, make_templates
from thenar.pipeline.keypoints import Located, Refused, confirm_keypoints, find_keypoints
from thenar.pipeline.masks import mask
from thenar.pipeline.results import Extraction, UnusableHand
from thenar.template.value import Template


class StageResults(NamedTuple):
    located: list[Located]
    extractions: list[Extraction]


@dataclass(frozen=True)
class Extractor:
    """A model on a back end, with what the caller says of the hands."""

    backend: Backend
    bundle: Bundle
    side: Side | None = None
    box: Box | None = None

    def run_stages(
        self, photos: Sequence[Picture], earlier: Sequence[Located] | None = None
    ) -> StageResults:
        """One pass over a batch of decoded photos. A second takes its candidates from `earlier`."""
        with self.backend.hold(photos) as batch:
            candidates = [first.small for first in earlier] if earlier else detect(batch, self.box)
            known = [first.hands for first in earlier] if earlier else None
            located = find_keypoints(batch, candidates, self.side, known)
            hands = [hand for photo in located for hand in photo.hands]
            aligned = align(photos, hands, self.bundle.crop_size, self.side)
            outputs = embed(batch, aligned)
        masked = mask(aligned, outputs, self.bundle)
        templates = make_templates(photos, masked, outputs, self.bundle)
        refused = masked.refused + aligned.refused
        return StageResults(located, _by_photo(photos, located, templates, refused))

    def extract(self, photos: Sequence[Picture]) -> list[Extraction]:
        """Every hand in a batch of photos.

        A large JPEG is decoded at half its size. Those that show small hands are decoded again,
        and go through the stages as further batches.
        """
        located, extractions = self.run_stages(photos)

        def sharper_photos() -> Iterator[tuple[int, Picture]]:
            for number, (photo, first) in enumerate(zip(photos, located, strict=True)):
                if first.small and photo.encoded:
                    span = 2 * min(candidate.frame.radius for candidate in first.small)
                    try:
                        yield number, decode(photo.encoded, self.backend, span)
                    except ImageError as error:
                        extractions[number] = replace(extractions[number], error=detached(error))

        for batch in in_batches(sharper_photos(), lambda item: pixel_bytes(item[1]), self.backend):
            numbers, sharper = zip(*batch, strict=True)
            second = self.run_stages(sharper, [located[number] for number in numbers])
            for number, extraction in zip(numbers, second.extractions, strict=True):
                extractions[number] = _merged(extractions[number], extraction)
        return extractions

    def extract_at(self, photo: Picture, keypoints: Floats, surface: Surface | None) -> Template:
        """The hand at the caller's own keypoints. Raises NoHandError if there is no usable one."""
        with self.backend.hold([photo]) as batch:
            hand = confirm_keypoints(batch, keypoints, surface)
            return self._only(batch, align([photo], [hand], self.bundle.crop_size, self.side))

    def extract_cropped_palm(self, photo: Picture) -> Template:
        """A photo that is all palm. Raises NoHandError if it is not usable."""
        with self.backend.hold([photo]) as batch:
            return self._only(batch, align_cropped_palm(photo, self.bundle.crop_size, self.side))

    def _only(self, batch: PhotoBatch, aligned: Aligned) -> Template:
        outputs = embed(batch, aligned)
        masked = mask(aligned, outputs, self.bundle)
        if refused := aligned.refused + masked.refused:
            raise NoHandError(refused[0].reason)
        ((_, template),) = make_templates(batch.photos, masked, outputs, self.bundle)
        return template


def _by_photo(
    photos: Sequence[Picture],
    located: Sequence[Located],
    templates: Sequence[tuple[Placement, Template]],
    refused: Sequence[Refused],
) -> list[Extraction]:
    usable: list[list[Template]] = [[] for _ in photos]
    for placement, template in sorted(templates, key=lambda pair: _middle(pair[0].box)):
        usable[placement.photo].append(template)
    unusable: list[list[UnusableHand]] = [[] for _ in photos]
    for number, box, reason in [*refused, *(hand for found in located for hand in found.refused)]:
        photo = photos[number]
        unusable[number].append(UnusableHand(box, reason, photo.picture, photo.timestamp))
    # Why a real hand is unusable tells more than why something else is no hand.
    return [
        Extraction(kept, lost, lost[0].reason if lost else found.refusal)
        for kept, lost, found in zip(usable, unusable, located, strict=True)
    ]


def _merged(first: Extraction, second: Extraction) -> Extraction:
    templates = sorted(first.templates + second.templates, key=lambda hand: _middle(hand.box))
    unusable = first.unusable + second.unusable
    refusal = unusable[0].reason if unusable else first.refusal or second.refusal
    return Extraction(templates, unusable, refusal)


def _middle(box: Box) -> float:
    left, _, width, _ = box
    return left + width / 2
