"""Fits the traits, which say what strangers and the same hand would score against a photo."""

import logging
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.template.detail import (
    BASELINE_RANK,
    COMPONENTS,
    LOG_SIGNAL,
    LOG_SPREAD,
    SHADING_SLOPE,
    TRAITS,
)
from thenar_export.data.dataset import Dataset
from thenar_export.generator import Generator
from thenar_export.networks.detail import Detail, Texture
from thenar_export.networks.model import Model
from thenar_export.training.strangers import DescribedViews, ScoredPairs, scored_pairs, views_of

# Orders of the views. Those by texture pair photos that are alike, as one camera's are.
_RANDOM_ORDERS = 2
_TEXTURE_ORDERS = 3
_STEPS = 1000
_PAIRS_A_STEP = 2048
_LEARNING_RATE = 1e-2
_WEIGHT_DECAY = 0.3
_LEAST_SHARE = 0.3
_FIRST_LOG_SPREAD = -1.7
_log = logging.getLogger(__name__)


def fit_traits(model: Model, dataset: Dataset, rng: Generator) -> None:
    """Through the SDK's own matcher, so the traits are of the likenesses that it will measure."""
    assert model.detail
    _log.info("detail: describing the hands through simulated cameras, which takes minutes")
    views = views_of(model.eval(), dataset, rng)
    detail, rng = model.detail.cpu(), Generator(model.recipe.seed)
    palms = _textures(detail.palm_texture, views.palms, views.surface)
    digits = _textures(detail.digit_texture, views.digits, views.surface)
    orders = _orders(views, torch.cat([palms, digits], dim=1), rng)
    _log.info("detail: scoring pairs of %d views", len(views.templates))
    pairs = scored_pairs(views, orders, "opposite" if model.opposite else "same")
    regress(detail, (palms, digits, views.surface), views.identity, pairs, rng)


def regress(
    detail: Detail,
    inputs: tuple[Tensor, Tensor, Tensor],
    identity: Tensor,
    pairs: ScoredPairs,
    rng: Generator,
) -> None:
    """`inputs` are the views' palm textures, digit textures and surfaces."""
    heads = detail.palm_traits, detail.digit_traits
    for head, textures in zip(heads, inputs, strict=False):
        head.centre.copy_(textures.mean(dim=0))
        head.spread.copy_(textures.std(dim=0) + 1e-4)
        head.output.bias.data.view(-1, TRAITS)[:, LOG_SPREAD] = _FIRST_LOG_SPREAD
    weights = [layer.weight for head in heads for layer in (head.hidden, head.output)]
    biases = [layer.bias for head in heads for layer in (head.hidden, head.output)]
    groups: list[dict[str, Any]] = [{"params": weights}, {"params": biases, "weight_decay": 0.0}]
    optimizer = torch.optim.AdamW(groups, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _LEARNING_RATE, _STEPS)
    related = identity[pairs.first] == identity[pairs.second]
    genuine, impostor = related.nonzero()[:, 0], (~related).nonzero()[:, 0]
    for _ in range(_STEPS):
        traits = detail.traits(*inputs)
        chosen = impostor[rng.indices(len(impostor), _PAIRS_A_STEP)]
        loss = _impostor_loss(traits, ScoredPairs(*(part[chosen] for part in pairs)))
        loss = loss + _genuine_loss(traits, ScoredPairs(*(part[genuine] for part in pairs)))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        schedule.step()
    _log.info("detail: traits of %d views, from %d pairs", len(identity), len(related))


def deviations(traits: Tensor, pairs: ScoredPairs) -> tuple[Tensor, Tensor]:
    """How far each likeness lies above strangers', and the sum of its two photos' traits."""
    # Plain indexing sums its gradient in an order that varies, so a run would not repeat.
    ours, theirs = traits.index_select(0, pairs.first), traits.index_select(0, pairs.second)
    baseline = (ours * theirs)[..., :BASELINE_RANK].sum(dim=-1)
    both = ours + theirs
    baseline = baseline + both[..., SHADING_SLOPE] * pairs.shared_shading
    return (pairs.likenesses - baseline) * pairs.shares.sqrt() / both[..., LOG_SPREAD].exp(), both


def _impostor_loss(traits: Tensor, pairs: ScoredPairs) -> Tensor:
    """The negative log-likelihood of a bell curve."""
    above, both = deviations(traits, pairs)
    return _mean_where_shown(above**2 / 2 + both[..., LOG_SPREAD], pairs)


def _genuine_loss(traits: Tensor, pairs: ScoredPairs) -> Tensor:
    above, both = deviations(traits, pairs)
    signal = above.detach() / pairs.shares.clamp(min=_LEAST_SHARE).sqrt()
    errors = (1 + F.softplus(both[..., LOG_SIGNAL].exp())).log() - (1 + F.softplus(signal)).log()
    return _mean_where_shown(errors.abs(), pairs)


def _mean_where_shown(values: Tensor, pairs: ScoredPairs) -> Tensor:
    shown = pairs.shares >= _LEAST_SHARE
    return ((values * shown).sum(dim=0) / (shown.sum(dim=0) + 1)).sum() / len(COMPONENTS)


@torch.no_grad()
def _textures(network: Texture, parts: tuple[Tensor, Tensor, Tensor], surface: Tensor) -> Tensor:
    """Sets the network's average hands, and gives every view's texture."""
    maps, shares = parts[0].flatten(1).float(), F.normalize(surface, p=1, dim=0)
    network.average.copy_(shares.T @ maps)
    network.average_energy.copy_(shares.T @ maps.square() - 1)
    batches = zip(*(part.split(64) for part in (*parts, surface)), strict=True)
    return torch.cat([network(*(part.float() for part in batch)) for batch in batches])


def _orders(views: DescribedViews, textures: Tensor, rng: Generator) -> list[Tensor]:
    """The first sets each hand's views side by side."""
    textures = (textures - textures.mean(dim=0)) / (textures.std(dim=0) + 1e-4)
    keys = [rng.uniform(0, 1, len(textures)) for _ in range(_RANDOM_ORDERS)]
    keys += [textures @ rng.normal(1, textures.shape[1]) for _ in range(_TEXTURE_ORDERS)]
    return [views.identity.argsort(stable=True), *(key.argsort() for key in keys)]
