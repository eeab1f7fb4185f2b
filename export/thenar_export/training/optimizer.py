"""Updates a stage's weights with AdamW or, for the 3 x 3 convolutions if asked, with Muon."""

from typing import Any

import torch
from torch import Tensor

from thenar_export.recipe import StageSettings

# Muon's steps are better aimed than AdamW's, so they can be this many times as long.
_MUON_RATE_FACTOR = 4.0


class Optimizer:
    """PyTorch's optimizers as one, with a learning rate that follows the schedule."""

    def __init__(self, groups: list[dict[str, Any]], settings: StageSettings) -> None:
        self._kernels: list[Tensor] = []
        adamw_groups = []
        for group in groups:
            others: list[Tensor] = []
            for weight in group["params"]:
                by_muon = settings.optimizer == "muon" and _is_inner_kernel(weight)
                (self._kernels if by_muon else others).append(weight)
            adamw_groups.append(group | {"params": others})
        rate, decay = settings.learning_rate, settings.weight_decay
        self._parts: list[torch.optim.Optimizer] = [
            torch.optim.AdamW(adamw_groups, rate, weight_decay=decay, fused=True)
        ]
        # Muon takes only matrices, so it is given views of the kernels' own memory.
        self._matrices = [_as_matrix(kernel.detach()) for kernel in self._kernels]
        if self._matrices:
            rate *= _MUON_RATE_FACTOR
            self._parts.append(
                torch.optim.Muon(
                    self._matrices, rate, decay, momentum=0.9, adjust_lr_fn="match_rms_adamw"
                )
            )
        self._full_rates = [group["lr"] for group in self._groups()]

    def step(self, pace: float) -> None:
        """Update the weights from their gradients, at `pace` times the full learning rate."""
        for group, rate in zip(self._groups(), self._full_rates, strict=True):
            group["lr"] = rate * pace
        for matrix, kernel in zip(self._matrices, self._kernels, strict=True):
            matrix.grad = None if kernel.grad is None else _as_matrix(kernel.grad)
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


def _as_matrix(kernel: Tensor) -> Tensor:
    """(outputs, inputs, 3, 3), stored channels last -> a view (outputs, 9 * inputs)."""
    return kernel.permute(0, 2, 3, 1).view(len(kernel), -1)
