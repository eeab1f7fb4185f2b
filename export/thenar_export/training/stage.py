"""What the training loop needs from each stage."""

from abc import ABC, abstractmethod
from typing import Any

import torch
from torch import Tensor, nn

from thenar_export.data.dataset import Dataset
from thenar_export.generator import Generator
from thenar_export.networks.model import Model
from thenar_export.recipe import StageSettings


class TrainingStage(nn.Module, ABC):
    """Its `state_dict` is all that it learns, so a checkpoint of it resumes the stage."""

    def __init__(self, model: Model, dataset: Dataset, name: str) -> None:
        super().__init__()
        self.model, self.dataset, self.name = model, dataset, name
        self.recipe: StageSettings = getattr(model.recipe, name)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """What learns, as PyTorch's optimizers take it."""
        return [{"params": getattr(self.model, self.name).parameters()}]

    @abstractmethod
    def begin_epoch(self, epoch: int, rng: Generator) -> None:
        """Make this epoch's hands. Epochs count from one."""

    @abstractmethod
    def losses(self, rng: Generator) -> dict[str, Tensor]:
        """Named losses on a new batch; the loop minimises their sum."""


def mixed_precision(device: torch.device) -> torch.autocast:
    """A context that computes in bfloat16 where the device has it."""
    # bfloat16 is emulated, and far slower than FP32, on hardware without it.
    native = (
        torch.cuda.is_bf16_supported(including_emulation=False)
        if device.type == "cuda"
        else torch.cpu._is_avx512_bf16_supported()
    )
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
