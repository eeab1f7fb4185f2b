"""PyTorch under the NumPy names that the SDK's matcher uses."""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MAKERS = ("arange", "empty", "full", "ones", "zeros")


class TorchNamespace:
    """What is not defined here has the same name and meaning in both libraries."""

    def __init__(self, device: torch.device) -> None:
        self._device = device

    def __getattr__(self, name: str) -> Any:
        member = getattr(torch, name)
        return partial(member, device=self._device) if name in _MAKERS else member

    def asarray(self, values: NDArray[Any] | Tensor, dtype: torch.dtype | None = None) -> Tensor:
        if isinstance(values, np.ndarray):
            # PyTorch takes neither negative strides nor memory that is read-only.
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        return values.to(self._device, dtype)

    def take(self, values: Tensor, indices: Tensor, mode: str) -> Tensor:
        """The mode only spares NumPy a check, since every index is in range."""
        return values.take(indices)


def to_host(values: Tensor) -> NDArray[Any]:
    return values.cpu().numpy()
