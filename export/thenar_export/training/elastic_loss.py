"""Trains features through the elastic matcher that will score them."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.matching.elastic import Plan, elastic_product, plan, tiles_of

_SHARPNESS = 22.0


def elastic_terms(maps: Tensor, shown: Tensor) -> Tensor:
    """Compare the first half of a batch with the second, as `thenar.matching.scoring` does.

    Maps are (n, regions, channels, rows, columns) and `shown` (n, regions, 1, rows, columns).
    Gives (4, regions, n / 2, n / 2): elastic product, plain product and each side's energy.
    """
    layout, windows = _plan(*maps.shape[-2:], maps.device)
    (top, left), maps = layout.margin, (maps * shown).permute(1, 0, 3, 4, 2)
    padded = F.pad(maps, (0, 0, left, left, top, top))
    halves = padded.movedim(1, -1).chunk(2, dim=-1)
    ours, theirs = (tiles_of(half, layout, Tensor.contiguous) for half in halves)
    elastic = elastic_product(ours, theirs, layout, windows, torch.maximum)
    first, second = maps.flatten(2).chunk(2, dim=1)
    first_shown, second_shown = shown.flatten(2).transpose(0, 1).float().chunk(2, dim=1)
    first_energy, second_energy = maps.square().sum(dim=-1).flatten(2).chunk(2, dim=1)
    energies = first_energy @ second_shown.mT, first_shown @ second_energy.mT
    return torch.stack([elastic, first @ second.mT, *energies])


def elastic_loss(palm: Tensor, digits: Tensor) -> Tensor:
    """From `elastic_terms`. As in L_JMF, each part must also tell hands apart by itself."""
    hand = palm[:, 0] + digits.sum(dim=1)
    parts = [(hand, 1.0), (palm[:, 0], 0.7), (digits.sum(dim=1), 0.4)]
    parts += [(digit, 0.05) for digit in digits.unbind(1)]
    total = 0.15 * _contrast(hand[1], hand[2], hand[3])
    for (elastic, _, first, second), weight in parts:
        total = total + weight * _contrast(elastic, first, second)
    return total


def baseline_loss(terms: Tensor, baseline: Tensor, shown: Tensor) -> Tensor:
    """Two strangers' score in a region should be the sum of their baselines there."""
    elastic, _, first, second = terms.detach()
    scores = (elastic / (first * second + 1).sqrt()).clamp(-1, 1)
    shown = F.adaptive_avg_pool2d(
        shown.flatten(0, 1).float(), (baseline.shape[3], baseline.shape[4])
    ).view_as(baseline)
    share = shown.mean(dim=(2, 3, 4))
    ours, theirs = ((baseline * shown).mean(dim=(2, 3, 4)) / (share + 1e-3)).T.chunk(2, dim=1)
    our_share, their_share = share.T.chunk(2, dim=1)
    weight = (our_share[:, :, None] + their_share[:, None] - 1).relu()
    weight = weight * (1 - torch.eye(len(weight[0]), device=weight.device))
    errors = (ours[:, :, None] + theirs[:, None] - scores).square()
    return (errors * weight).sum() / (weight.sum() + 1e-6)


def _contrast(products: Tensor, first_energy: Tensor, second_energy: Tensor) -> Tensor:
    """Each genuine pair must beat all the batch's impostors, so one threshold suits every probe."""
    # With hardly any overlap, shifts bring in more skin than the energies count.
    logits = _SHARPNESS * (products / (first_energy * second_energy + 1).sqrt()).clamp(-1, 1)
    genuine = logits.diagonal()
    itself = torch.eye(len(logits), dtype=torch.bool, device=logits.device)
    impostors = logits.masked_fill(itself, -torch.inf).exp()
    own = (impostors.sum(dim=0) + impostors.sum(dim=1)) / 2
    rivals = (own + own.mean()).log()
    # A pair with little in common teaches little.
    weight = first_energy.diagonal().detach().sqrt()
    return (F.softplus(rivals - genuine) * weight).sum() / (weight.sum() + 1e-6)


@cache
def _plan(rows: int, columns: int, device: torch.device) -> tuple[Plan, Tensor]:
    return plan(rows, columns), torch.tensor(plan(rows, columns).windows, device=device)
