"""The stages of the finder and the localizer, which see the same mix of hands."""

import math
from collections import deque
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import FRAME, PALM, spline_weights
from thenar.model.outputs import FINDER_SIZE, FINDER_STRIDE, LOCALIZER_SIZE, Found, Seen
from thenar_export.data.camera import photograph, relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.hands import Hands, join
from thenar_export.data.invented import drawn, reposed
from thenar_export.data.staging import View, Viewpoint, scenery, stage
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.pixels import blur, heading, lattice, quarter_turn, resize, sample, to_bytes
from thenar_export.training.losses import keypoint_loss
from thenar_export.training.stage import TrainingStage, mixed_precision

# Empty views that were nearly taken for a hand are shown again: faces and arms, mostly.
_LURES_KEPT, _LURES_SHOWN = 96, 4


class _Locating(TrainingStage):
    coarsest: float
    """The least share of their size that views keep."""

    def __init__(self, model: Model, dataset: Dataset, name: str, held_size: int) -> None:
        super().__init__(model, dataset, name)
        self.held_size = held_size
        self.real = self._shrunk(dataset.hands)

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        real, count = self.dataset.hands, self.recipe.drawn
        weights = real.weight.sqrt()
        palm, back, fist = (real.seen == seen for seen in (Seen.RIGHT_PALM, Seen.BACK, Seen.FIST))
        shares = [
            (0.41, [replace(self.real, weight=weights * palm)]),
            (0.09, [replace(self.real, weight=weights * back)]),
            (0.06, [replace(self.real, weight=weights * fist)]),
            (0.15, reposed(real, weights * palm, count // 2, rng)),
            (0.13, reposed(real, weights * back, count // 2, rng)),
            (0.09, drawn(count // 2, Seen.RIGHT_PALM, 1, 0, rng)),
            (0.07, drawn(count - count // 2, Seen.BACK, 1, 0, rng)),
        ]
        groups = [(share, join([*map(self._shrunk, parts)])) for share, parts in shares if parts]
        self.lures: deque[Tensor] = deque(maxlen=_LURES_KEPT)
        self.hands = join(
            [replace(g, weight=share * F.normalize(g.weight.float(), 1, 0)) for share, g in groups]
        )

    def show(self, at: Viewpoint, size: int, rng: Generator) -> tuple[View, Tensor]:
        """A batch of views, a few of them with no hand, and what each shows."""
        count = len(at.angle)
        hands = self.hands[rng.weighted(self.hands.weight, count)]
        pictures, fist = hands.pictures / 255, hands.seen == Seen.FIST
        closer = 1 + fist * rng.uniform(-0.6, 0.6, count).clamp(min=0)
        # A small part of a hand is no hand.
        part = rng.chance(0.03, count)
        radius = torch.where(part, rng.uniform(3.2, 7, count), at.radius * closer)
        centre = torch.where(part[:, None], rng.normal(1.3, count, 2), at.centre)
        at = at._replace(centre=centre, radius=radius)
        if self.name == "finder":
            # Its hands can be small, and would alias.
            pictures = blur(
                pictures, 0.4 * (self.held_size / (size * at.radius) - 1.2).clamp(min=0)
            )
        # Skin is tinted apart from its background, so that neither predicts the other.
        pictures[:, :3] = (pictures[:, :3] + 1e-3) ** rng.uniform(-0.5, 0.35, count, 1, 1, 1).exp()
        behind = scenery(self.dataset.backgrounds, count, size, 3, rng)
        view = stage(pictures, hands.keypoints, at, behind, rng, bend=0.012)
        empty = rng.chance(0.15, count)
        if len(self.lures) >= _LURES_SHOWN:
            again = rng.host.sample(range(count), _LURES_SHOWN)
            turned = torch.stack(rng.host.sample(self.lures, _LURES_SHOWN)).flip(-1)
            behind[again], empty[again] = turned.rot90(rng.host.randrange(4), (2, 3)), True
        self.behind, self.empty = behind, empty
        pictures = torch.where(empty[:, None, None, None], behind, view.pictures)
        pictures = photograph(relight(pictures, rng), self.coarsest, rng)
        seen = torch.where(empty | part, Seen.NOTHING, hands.seen)
        return view._replace(pictures=pictures), seen

    def keep_lures(self, belief: Tensor) -> None:
        """`belief` is how much each view of the last batch was taken for a hand."""
        worst = belief.detach().masked_fill(~self.empty, -torch.inf).topk(2).indices
        self.lures += self.behind[worst].unbind()

    def _shrunk(self, hands: Hands) -> Hands:
        if hands.pictures.shape[-1] == self.held_size:
            return hands
        parts = [to_bytes(resize(part / 255, self.held_size)) for part in hands.pictures.split(32)]
        return replace(hands, pictures=torch.cat(parts))


class FinderTraining(_Locating):
    frame: Tensor
    coarsest = 0.6

    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "finder", held_size=112)
        self.register_buffer("frame", torch.tensor(FRAME), False)

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        count, cells = self.recipe.batch, FINDER_SIZE // FINDER_STRIDE
        radius = rng.uniform(math.log(0.14), math.log(1.6), count).exp()
        centre = rng.uniform(-1, 1, count, 2) * (1 - 0.7 * radius[:, None]).clamp(min=0.3)
        at = Viewpoint(centre, rng.uniform(0, 2 * math.pi, count), radius, rng.chance(0.5, count))
        view, seen = self.show(at, FINDER_SIZE, rng)
        scenes, in_scenes = self._scenes(count // 6, rng)
        with mixed_precision(rng.device):
            both = self.model.finder(torch.cat([view.pictures, scenes])).permute(0, 2, 3, 1)
        found, presence = both[:count], both[..., Found.PRESENCE]
        self.keep_lures(presence[:count].amax(dim=(1, 2)))

        placed = torch.stack([at.centre, heading(at.angle) * at.radius[:, None]], dim=1)
        frames = torch.where(
            (seen == Seen.FIST)[:, None, None], placed, self.frame @ view.keypoints
        )
        centre, up = (frames * cells / 2)[:, None, None].unbind(3)
        radius = up.norm(dim=-1).clamp(min=0.1)  # A view with no hand may have no frame.
        offset = centre - lattice(cells, rng.device) * cells / 2
        near = _nearness(offset, radius) * (seen != Seen.NOTHING)[:, None, None]

        def mean_near(errors: Tensor) -> Tensor:
            weights = F.normalize(near, 1, dim=(1, 2))  # type: ignore[arg-type]
            return (errors * weights).sum() / count

        to_fingers = up / radius[..., None]
        to_thumb = quarter_turn(to_fingers) * (1 - 2 * at.mirrored.float()).view(-1, 1, 1, 1)
        side = (found[..., Found.TO_THUMB] - to_thumb).square().sum(dim=-1)
        return {
            "presence": 16
            * F.binary_cross_entropy_with_logits(presence, torch.cat([near, in_scenes])),
            "centre": 2 * mean_near((found[..., Found.OFFSET] - offset).abs().sum(-1) / radius),
            "size": 2 * mean_near((found[..., Found.LOG_RADIUS] - radius.log()).abs()),
            "angle": mean_near((found[..., Found.TO_FINGERS] - to_fingers).abs().sum(dim=-1)),
            "side": 0.4 * mean_near(side * (seen != Seen.FIST)[:, None, None]),
        }

    def _scenes(self, count: int, rng: Generator) -> tuple[Tensor, Tensor]:
        """Real scenes at any angle, and where their hands are. Boxes tell no more than that."""
        scenes, cells = self.dataset.scenes, FINDER_SIZE // FINDER_STRIDE
        count = count if len(scenes) else 0
        chosen, zoom = rng.indices(max(len(scenes), 1), count), rng.uniform(-1, 0.1, count).exp()
        up = heading(rng.uniform(0, 2 * math.pi, count) * rng.chance(0.5, count))
        right = quarter_turn(up) * (1 - 2 * rng.chance(0.5, count, 1).float())
        axes = torch.stack([right, -up], dim=1) * zoom[:, None, None]
        middle = rng.uniform(-1, 1, count, 1, 1, 2) * (1.1 - zoom).view(-1, 1, 1, 1)
        places, centres = (
            lattice(size, rng.device) @ axes[:, None] + middle for size in (FINDER_SIZE, cells)
        )
        pictures = sample(blur(scenes[chosen] / 255, 0.9 * zoom), places)
        boxes, to_cells = self.dataset.boxes[chosen], cells / 2 / zoom.view(-1, 1, 1, 1)
        hands = 2 * boxes[:, None, None, :, :2] + boxes[:, None, None, :, 2:] - 1
        offsets = (hands - centres[..., None, :]) * to_cells[..., None]
        radii = boxes[:, None, None, :, 2:].amax(dim=-1).clamp(min=0) * to_cells
        return relight(pictures, rng) if count else pictures, _nearness(offsets, radii).amax(-1)


def _nearness(offset: Tensor, radius: Tensor) -> Tensor:
    """How much a cell belongs to a hand of this radius, this far away. Both are in cells."""
    return (-((offset.norm(dim=-1) / (0.55 + 0.25 * radius)) ** 4).clamp(max=30)).exp()


class LocalizerTraining(_Locating):
    palm_grid: Tensor
    coarsest = 0.38

    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "localizer", held_size=160)
        self.register_buffer("palm_grid", torch.tensor(spline_weights(PALM, (6, 6))), False)

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        count = self.recipe.batch
        mirrored = rng.chance(0.15, count)
        if self.model.recipe.localizer.any_angle:
            angle, radius = rng.uniform(0, 2 * math.pi, count), rng.uniform(0.8, 1.2, count)
            at = Viewpoint(rng.uniform(-0.25, 0.25, count, 2), angle, radius, mirrored)
        else:
            # The finder is usually close, and now and then far off.
            error = 1 + 1.8 * rng.chance(0.15, count)
            centre, angle = rng.normal(0.06, count, 2), rng.normal(0.16, count)
            radius = (rng.normal(0.09, count) * error).exp()
            at = Viewpoint(centre * error[:, None], angle * error, radius, mirrored)
        view, seen = self.show(at, LOCALIZER_SIZE, rng)
        seen = torch.where(mirrored & (seen == Seen.RIGHT_PALM), Seen.LEFT_PALM, seen)
        with mixed_precision(rng.device):
            keypoints, logits = self.model.localizer(view.pictures * view.in_frame)
        logits, cover = logits[:, : len(Seen)], logits[:, len(Seen) :]
        self.keep_lures(logits[:, :2].amax(dim=1) - logits[:, Seen.NOTHING])
        errors, palm = keypoint_loss(keypoints, view.keypoints), seen == Seen.RIGHT_PALM
        grid = self.palm_grid @ view.keypoints[:, PALM.points]
        hidden = sample(view.covered.float(), grid[:, None]).mean(dim=(2, 3)).expand_as(cover)
        noticing = F.binary_cross_entropy_with_logits(cover, hidden, reduction="none").sum(dim=1)
        return {
            "keypoints": (errors * palm).mean(),
            "seen": 0.05 * F.cross_entropy(logits, seen, label_smoothing=0.01),
            "cover": 0.02 * (noticing * palm).mean(),
        }
