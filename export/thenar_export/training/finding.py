"""The finder's stage: where hands are in a view, and the frame around each."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.geometry.regions import FRAME
from thenar.model.outputs import FINDER_SIZE, FINDER_STRIDE, Found, Seen
from thenar_export.data.camera import relight
from thenar_export.data.dataset import Dataset
from thenar_export.data.mixture import mixture, shrunk
from thenar_export.data.photographer import Photographer
from thenar_export.data.staging import Viewpoint
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.pixels import blur, heading, lattice, quarter_turn, sample, to_bytes
from thenar_export.training.replay import Replay
from thenar_export.training.stage import TrainingStage, mixed_precision

_CELLS = FINDER_SIZE // FINDER_STRIDE  # along a side of a view
_HELD_SIZE = 144  # pixels a side, of the hands that views are made from
_COARSEST = 0.7  # the least share of a view's pixels, along a side, that hold detail
_RADII = (0.125, 1.6)  # of a hand's frame, in half-widths of the view
_CLOSE_UP_RADII = (0.9, 2.6)
_CLOSE_UP_SHARE = 0.16  # of views
_AT_EDGE_SHARE = 0.15  # of the other views, in which the hand's centre may lie at the very edge
_BLACK_EDGE_SHARE = 0.4  # of the views of large hands, which reach past the photo's edge
_CUT_SHARE = 0.65  # of those, in which that edge cuts well into the hand
_LEAST_EDGED_RADIUS = 0.6
_SCENE_BLUR = 0.6  # pixels, since views shrink the scenes
# A view takes three times as long to make as to learn from, and is as good as new once turned.
_FRESH_SHARE = 0.2  # of a batch
_SCENE_SHARE = 0.05  # of a batch: fresh views of real scenes
_BATCHES_KEPT = 128


class FinderExamples(NamedTuple):
    """Views and what the finder should say of them. Vectors are in cells."""

    pictures: Tensor
    """(n, 3, FINDER_SIZE, FINDER_SIZE) in [0, 1]"""
    presence: Tensor
    """(n, cells, cells), from 0 to 1"""
    centre: Tensor
    """(n, 2): the frame's centre, from the view's."""
    up: Tensor
    """(n, 2): from there to the frame's top edge. Zero where the frame is unknown."""
    to_thumb: Tensor
    """(n, 2): a unit vector. Zero where the side is unknown."""

    def turned(self, rng: Generator) -> "FinderExamples":
        """All turned by the same number of right angles, and maybe mirrored."""
        pictures, presence, vectors = self.pictures, self.presence, torch.stack(self[2:])
        if rng.host.random() < 0.5:
            pictures, presence = pictures.flip(-1), presence.flip(-1)
            vectors = torch.stack([-vectors[..., 0], vectors[..., 1]], dim=-1)
        turns = rng.host.randrange(4)
        for _ in range(turns):
            vectors = quarter_turn(vectors)
        clockwise = (-1, -2)
        return FinderExamples(
            pictures.rot90(turns, clockwise), presence.rot90(turns, clockwise), *vectors
        )


class FinderTraining(TrainingStage):
    """Learns from single hands of every size and angle, and from real scenes with boxes."""

    frame: Tensor

    def __init__(self, model: Model, dataset: Dataset) -> None:
        super().__init__(model, dataset, "finder")
        self.real = shrunk(dataset.hands, _HELD_SIZE)
        parts = dataset.scenes.split(16)
        self.scenes = torch.cat([to_bytes(blur(part / 255, _SCENE_BLUR)) for part in parts])
        self.register_buffer("frame", torch.tensor(FRAME), False)

    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        hands = mixture(self.real, self.recipe.drawn, rng)
        self.photographer = Photographer(hands, self.dataset.backgrounds, FINDER_SIZE, _COARSEST)
        self.replay = Replay(_BATCHES_KEPT)

    def losses(self, rng: Generator) -> dict[str, Tensor]:
        batch = self.recipe.batch
        staged = max(round(_FRESH_SHARE * batch), 2)
        parts = [self._staged(staged, rng)]
        if len(self.scenes):
            parts.append(self._scenes(math.ceil(_SCENE_SHARE * batch), rng))
        fresh = [torch.cat(column) for column in zip(*parts, strict=True)]
        wanted = FinderExamples(*self.replay.extended(fresh, batch, rng)).turned(rng)
        with mixed_precision(rng.device):
            pictures = wanted.pictures.contiguous(memory_format=torch.channels_last)
            found = self.model.finder(pictures).permute(0, 2, 3, 1)

        presence = found[..., Found.PRESENCE]
        surprise = F.binary_cross_entropy_with_logits(presence, wanted.presence, reduction="none")
        losses = {"presence": 16 * surprise.mean(dim=(1, 2))} | _frame_losses(found, wanted)
        self.photographer.keep_hard_negatives(presence[:staged].amax(dim=(1, 2)))
        # A large hand has many cells, so its loss says little about how hard it is.
        miss = (presence.sigmoid() - wanted.presence).abs().amax(dim=(1, 2))
        self.replay.remember(fresh, (miss + 0.5 * losses["angle"] + 0.1)[: len(fresh[0])])
        return {name: loss.mean() for name, loss in losses.items()}

    def _staged(self, count: int, rng: Generator) -> FinderExamples:
        """Simulated snapshots of one hand or none."""
        at = _viewpoints(count, rng)
        views = self.photographer.take(at, _CUT_SHARE, rng)
        # Around a small hand, black edges would give its place away.
        edged = rng.chance(_BLACK_EDGE_SHARE, count) & (at.radius > _LEAST_EDGED_RADIUS)
        pictures = views.pictures * (views.in_photo | ~edged[:, None, None, None])

        hand, fist = (views.seen != Seen.NOTHING)[:, None], (views.seen == Seen.FIST)[:, None]
        of_fist = torch.stack([at.centre, heading(at.angle) * at.radius[:, None]], dim=1)
        frames = torch.where(fist[..., None], of_fist, self.frame @ views.keypoints)
        centre, up = (frames * _CELLS / 2).unbind(1)
        presence = _nearness(_offsets(centre), up.norm(dim=-1)[:, None, None]) * hand[..., None]
        to_thumb = quarter_turn(F.normalize(up, dim=-1)) * (1 - 2 * at.mirrored[:, None].float())
        return FinderExamples(pictures, presence, centre, up * hand, to_thumb * (hand & ~fist))

    def _scenes(self, count: int, rng: Generator) -> FinderExamples:
        """Real scenes at any angle, and where their hands are. Boxes tell no more than that."""
        chosen = rng.indices(len(self.scenes), count)
        zoom = rng.uniform(-1, 0.1, count, 1, 1, 1).exp()
        up = heading(rng.uniform(0, 2 * math.pi, count) * rng.chance(0.5, count))
        axes = torch.stack([quarter_turn(up), -up], dim=1)[:, None] * zoom
        middle = rng.uniform(-1, 1, count, 1, 1, 2) * (1.1 - zoom)
        pixel_places = lattice(FINDER_SIZE, rng.device) @ axes + middle
        pictures = sample(self.scenes[chosen] / 255, pixel_places)

        corners, sizes = self.dataset.boxes[chosen, None, None].split(2, dim=-1)
        cell_places = lattice(_CELLS, rng.device) @ axes + middle
        to_cells = _CELLS / 2 / zoom
        # (n, cells, cells, boxes, 2)
        offsets = (2 * corners + sizes - 1 - cell_places[..., None, :]) * to_cells[..., None]
        presence = _nearness(offsets, sizes.amax(dim=-1).clamp(min=0) * to_cells).amax(dim=-1)
        unknown = torch.zeros_like(up)
        return FinderExamples(relight(pictures, rng), presence, unknown, unknown, unknown)


def _viewpoints(count: int, rng: Generator) -> Viewpoint:
    def log_uniform(least: float, most: float) -> Tensor:
        return rng.uniform(math.log(least), math.log(most), count, 1).exp()

    angle, close_up = rng.uniform(0, 2 * math.pi, count), rng.chance(_CLOSE_UP_SHARE, count, 1)
    radius = torch.where(close_up, log_uniform(*_CLOSE_UP_RADII), log_uniform(*_RADII))
    reach = torch.where(rng.chance(_AT_EDGE_SHARE, count, 1), 1, (1 - 0.7 * radius).clamp(min=0.3))
    anywhere = rng.uniform(-1, 1, count, 2) * reach
    # A close-up is aimed between the knuckles, which are the frame's centre, and the palm's middle.
    aimed = heading(angle) * radius * rng.uniform(-0.1, 0.35, count, 1) + rng.normal(0.25, count, 2)
    centre = torch.where(close_up, aimed, anywhere)
    return Viewpoint(centre, angle, radius[:, 0], rng.chance(0.5, count))


def _frame_losses(found: Tensor, wanted: FinderExamples) -> dict[str, Tensor]:
    """Each (n,), over the cells near the hand. `found` is (n, cells, cells, Found.CHANNELS)."""
    up, to_thumb = wanted.up[:, None, None], wanted.to_thumb[:, None, None]
    radius = up.norm(dim=-1).clamp(min=0.1)
    near = wanted.presence * up.any(dim=-1)
    weights = near / near.sum(dim=(1, 2), keepdim=True).clamp(min=0.05)
    errors = {
        "centre": 2 * (found[..., Found.OFFSET] - _offsets(wanted.centre)).abs().sum(-1) / radius,
        "size": 2 * (found[..., Found.LOG_RADIUS] - radius.log()).abs(),
        "angle": (found[..., Found.TO_FINGERS] - up / radius[..., None]).abs().sum(dim=-1),
        "side": 0.4 * (found[..., Found.TO_THUMB] - to_thumb).square().sum(-1) * to_thumb.any(-1),
    }
    return {name: (error * weights).sum(dim=(1, 2)) for name, error in errors.items()}


def _offsets(centre: Tensor) -> Tensor:
    """(n, 2) -> (n, cells, cells, 2): from each cell to the centre, in cells."""
    return centre[:, None, None] - lattice(_CELLS, centre.device) * _CELLS / 2


def _nearness(offset: Tensor, radius: Tensor) -> Tensor:
    """How much a cell belongs to a hand of this radius, this far away. Both are in cells."""
    return (-((offset.norm(dim=-1) / (0.55 + 0.25 * radius)) ** 4).clamp(max=30)).exp()
