"""Muon (Jordan et al., 2024): momentum, made nearly orthogonal before each step.

PyTorch's own takes only matrices and computes in bfloat16, which takes seconds a step on a
processor without it. This one takes convolutions' kernels, in FP32.
"""

import math
from typing import Any

import torch
from torch import Tensor

_MOMENTUM = 0.9
# Each pass takes a singular value s to s * (a + b * s**2 + c * s**4), which is nearer to one.
_POLYNOMIAL = (3.4445, -4.775, 2.0315)
_PASSES = 5
_ADAMW_STEP_SIZE = 0.2  # root mean square, at a learning rate of one


class Muon(torch.optim.Optimizer):
    """Its steps are scaled to the size of AdamW's, so that learning rates carry over."""

    def __init__(self, kernels: list[Tensor], learning_rate: float, weight_decay: float) -> None:
        super().__init__(kernels, {"lr": learning_rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for kernel in group["params"]:
                if kernel.grad is not None:
                    kernel.mul_(1 - group["lr"] * group["weight_decay"])
                    kernel.sub_(self._direction(kernel, kernel.grad), alpha=group["lr"])

    def _direction(self, kernel: Tensor, gradient: Tensor) -> Tensor:
        average = self.state[kernel].setdefault("average", torch.zeros_like(gradient))
        average.lerp_(gradient, 1 - _MOMENTUM)
        ahead = gradient.lerp(average, _MOMENTUM).flatten(1)
        scale = _ADAMW_STEP_SIZE * math.sqrt(max(ahead.shape))
        return scale * orthogonalised(ahead).view(kernel.shape)


def orthogonalised(matrix: Tensor) -> Tensor:
    """(outputs, inputs), with every singular value moved close to one."""
    a, b, c = _POLYNOMIAL
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    # A kernel has far more inputs than outputs, so the passes work on the small Gram matrix.
    gram = matrix @ matrix.T
    product = identity = torch.eye(len(gram), device=gram.device)
    for _ in range(_PASSES):
        factor = a * identity + b * gram + c * gram @ gram
        product = factor @ product
        gram = factor @ gram @ factor
    return product @ matrix
