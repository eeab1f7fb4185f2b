"""Trains features through the elastic matcher that will score them."""

from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from thenar.elastic import plan

_SHARPNESS = 22.0


def elastic_terms(maps: Tensor, shown: Tensor) -> Tensor:
    """Compare the first half of a batch with the second, as `thenar.matching` does.

    Maps are (n, regions, channels, rows, columns) and `shown` (n, regions, 1, rows, columns).
    Gives (4, regions, n / 2, n / 2): elastic product, plain product and each side's energy.
    """
    partners, windows = _plan(*maps.shape[-2:], maps.device)
    first, second = (maps * shown).flatten(3).permute(1, 3, 0, 2).chunk(2, dim=2)
    shifted = F.pad(first, (0, 0, 0, 0, 0, 1)).index_select(1, partners.flatten())
    shifted = shifted.unflatten(1, partners.shape)
    products = (shifted.flatten(2, 3) @ second.mT).unflatten(2, (len(windows), -1))
    pooled = windows.to(products.dtype) @ products.flatten(3).transpose(1, 2)
    elastic = pooled.amax(dim=1).float().sum(dim=1).unflatten(1, (first.shape[2], -1))
    plain = torch.einsum("rkac,rkbc->rab", first, second).float()
    with torch.autocast(maps.device.type, enabled=False):
        first_shown, second_shown = shown.flatten(2).transpose(0, 1).float().chunk(2, dim=1)
        first_energy = (first.float() ** 2).sum(dim=-1).mT @ second_shown.mT
        second_energy = first_shown @ (second.float() ** 2).sum(dim=-1)
    return torch.stack([elastic, plain, first_energy, second_energy])


def elastic_loss(palm: Tensor, digits: Tensor) -> Tensor:
    """From `elastic_terms`. As in L_JMF, each part must also tell hands apart by itself."""
    hand = palm[:, 0] + digits.sum(dim=1)
    parts = [(hand, 1.0), (palm[:, 0], 0.7), (digits.sum(dim=1), 0.4)]
    parts += [(digit, 0.05) for digit in digits.unbind(1)]
    total = 0.15 * _contrast(hand[1], hand[2], hand[3])
    for (elastic, _, first, second), weight in parts:
        total = total + weight * _contrast(elastic, first, second)
    return total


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
def _plan(rows: int, columns: int, device: torch.device) -> tuple[Tensor, Tensor]:
    shared = plan(rows, columns)
    return torch.tensor(shared.partners, device=device), torch.tensor(shared.windows, device=device)
