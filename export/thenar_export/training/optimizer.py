"""Updates a stage's weights with AdamW or, for the 3 x 3 convolutions if asked, with Muon."""

from typing import Any

import torch
from torch import Tensor

from thenar_export.recipe import StageSettings
from thenar_export.training.muon import Muon

# Muon's steps are better aimed than AdamW's, so they can be this many times as long.
_MUON_RATE_FACTOR = 4.0


class Optimizer:
    """Both optimizers as one, with a learning rate that follows the schedule."""

    def __init__(self, groups: list[dict[str, Any]], settings: StageSettings) -> None:
        kernels: list[Tensor] = []
        adamw_groups = []
        for group in groups:
            others: list[Tensor] = []
            for weight in group["params"]:
                by_muon = settings.optimizer == "muon" and _is_inner_kernel(weight)
                (kernels if by_muon else others).append(weight)
            adamw_groups.append(group | {"params": others})
        rate, decay = settings.learning_rate, settings.weight_decay
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(adamw_groups, rate, weight_decay=decay, fused=True)
        ]
        if kernels:
            self._parts.append(Muon(kernels, rate * _MUON_RATE_FACTOR, decay))
        self._full_rates = [group["lr"] for group in self._groups()]

    def step(self, pace: float) -> None:
        """Update the weights from their gradients, at `pace` times the full learning rate."""
        for group, rate in zip(self._groups(), self._full_rates, strict=True):
            group["lr"] = rate * pace
        for part in self._parts:
            part.step()

    def state_dict(self) -> list[dict[str, Any]]:
        """What a checkpoint must hold."""
        return [part.state_dict() for part in self._parts]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        """Go on from what `state_dict` gave."""
        for part, state in zip(self._parts, states, strict=True):
            part.load_state_dict(state)

    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self._parts for group in part.param_groups]


def _is_inner_kernel(weight: Tensor) -> bool:
    return weight.requires_grad and weight.shape[2:] == (3, 3)
