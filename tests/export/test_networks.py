"""The paper's system: its shapes, its sharing and its losses."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from thenar.geometry.regions import REGIONS
from thenar.model.outputs import Seen
from thenar_export.data.invented import drawn
from thenar_export.data.staging import Viewpoint, stage
from thenar_export.drawing.photo import draw_photo
from thenar_export.generator import Generator
from thenar_export.networks.aligner import Aligner
from thenar_export.networks.embedder import Described, Embedder, Embedding
from thenar_export.pixels import lattice, sample
from thenar_export.recipe import load_recipe
from thenar_export.training.losses import IdentityLoss, batch_hard_triplet, keypoint_loss


@pytest.mark.parametrize(("module", "features"), [("conv", 9216), ("fc", 1152)])
def test_the_papers_features_and_sharing(module, features):
    embedder = Embedder(replace(load_recipe("paper").embedder, module=module)).eval()
    result = embedder(
        torch.rand(1, 3, 128, 128), torch.rand(1, 1, 3, 128, 32).repeat(1, 5, 1, 1, 1)
    )
    assert sum(part.features.numel() for part in result) == features
    little, *fingers, thumb = result.digits.features[0]
    assert all(torch.allclose(finger, little, atol=1e-5) for finger in fingers)
    assert not torch.allclose(thumb, little, atol=1e-3)


def test_the_aligner_samples_at_the_keypoints_and_passes_gradients_to_them():
    picture = torch.rand(1, 3, 128, 128)
    keypoints = torch.tensor([point for region in REGIONS for point in region.anchors]) * 2 - 1
    keypoints[9:, 0] /= 4
    palms, digits = Aligner()(picture, keypoints.requires_grad_()[None])
    assert torch.allclose(palms, picture, atol=1e-3)
    assert torch.allclose(digits, picture[:, None, :, :, 48:80].expand_as(digits), atol=1e-3)
    (palms.square().sum() + digits.square().sum()).backward()
    assert keypoints.grad.abs().min() > 0


def test_the_triplet_loss_takes_the_hardest_pairs():
    angles = torch.tensor([0.0, 0.1, 1.0, 1.2, 3.0])
    identity = torch.tensor([0, 0, 0, 1, 1])
    chord = 2 * ((angles[:, None] - angles).abs() / 2).sin()
    hardest = [(0, 2, 3), (1, 2, 3), (2, 0, 3), (3, 4, 2), (4, 3, 2)]
    expected = np.mean([max(chord[a, p] - chord[a, n] + 0.2, 0) for a, p, n in hardest])
    features = 7 * torch.stack([angles.cos(), angles.sin()], dim=1)
    assert batch_hard_triplet(features, identity, 0.2).item() == pytest.approx(expected, abs=1e-5)


def test_how_the_four_losses_are_made_up():
    torch.manual_seed(0)
    palm, digits = torch.randn(4, 1, 8, 1, 1), torch.randn(4, 5, 3, 1, 1)
    embedding = Embedding(Described(palm, None, None), Described(digits, None, None))
    identity = torch.tensor([0, 1, 0, 1])

    def loss(kind, epoch=1):
        torch.manual_seed(0)
        return IdentityLoss(kind, 0.2, embedding, 2)(embedding, identity, epoch).item()

    regions = [palm.flatten(1), *digits.flatten(2).unbind(1)]
    triplets = [
        40 * batch_hard_triplet(f, identity, 0.2).item() for f in [torch.hstack(regions), *regions]
    ]
    assert loss("triplet") == pytest.approx(triplets[0])
    assert loss("ce", epoch=4) == pytest.approx(loss("ce") / 4)
    assert loss("joint") == pytest.approx(loss("ce") + loss("triplet"))
    assert loss("jmf", epoch=10**9) == pytest.approx(sum(triplets))
    assert keypoint_loss(
        torch.zeros(1, 42, 2), torch.full((1, 42, 2), 2.0)
    ).item() == pytest.approx(2.4)


def test_keypoints_stay_on_their_skin_when_a_hand_is_staged():
    rng = Generator(0)
    (hands,) = drawn(4, Seen.RIGHT_PALM, 1, 0, rng)
    # Each pixel's colour is its own place, so a view shows where its skin came from.
    places = torch.cat([lattice(320, rng.device).permute(2, 0, 1), torch.ones(1, 320, 320)])
    at = Viewpoint(
        rng.normal(0.05, 4, 2), rng.normal(2, 4), torch.full((4,), 0.6), rng.chance(0.5, 4)
    )
    view = stage(
        places.expand(4, -1, -1, -1), hands.keypoints, at, torch.zeros(4, 2, 200, 200), rng, 0.012
    )
    found = sample(view.pictures, view.keypoints[:, None])[:, :, 0].mT
    assert (found - hands.keypoints).norm(dim=-1).quantile(0.8) < 0.005


def test_a_drawing_depends_only_on_its_arguments():
    first, again, other = (draw_photo(3, pose=pose, size=96).tobytes() for pose in (0, 0, 1))
    assert first == again != other
