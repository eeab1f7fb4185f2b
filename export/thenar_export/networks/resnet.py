"""A ResNet cut to any number of stages and blocks, named so that timm's weights load."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from thenar_export.recipe import Backbone, TrainingError


class ImageNetScale(nn.Module):
    """From RGB in [0, 1] to what ImageNet's weights expect."""

    mean: Tensor
    variance: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]), False)
        self.register_buffer("variance", torch.tensor([0.229, 0.224, 0.225]) ** 2, False)

    def forward(self, pictures: Tensor) -> Tensor:
        # As one operator: ONNX Runtime is slow to broadcast over three channels.
        return F.batch_norm(pictures, self.mean, self.variance)


class Block(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        shapes = (
            [(inputs, width, 1, 1), (width, width, 3, stride), (width, self.outputs, 1, 1)]
            if bottleneck
            else [(inputs, width, 3, stride), (width, width, 3, 1)]
        )
        self.depth = len(shapes)
        for number, shape in enumerate(shapes, 1):
            convolution, norm = _convolution(*shape)
            self.add_module(f"conv{number}", convolution)
            self.add_module(f"bn{number}", norm)
        reshapes = stride != 1 or inputs != self.outputs
        self.downsample = (
            _convolution(inputs, self.outputs, 1, stride) if reshapes else nn.Identity()
        )

    def forward(self, x: Tensor) -> Tensor:
        shortcut: Tensor = self.downsample(x)
        for number in range(1, self.depth + 1):
            x = getattr(self, f"bn{number}")(getattr(self, f"conv{number}")(x))
            x = (x + shortcut if number == self.depth else x).relu()
        return x


class ResNet(nn.Sequential):
    def __init__(self, backbone: Backbone, inputs: int = 3) -> None:
        super().__init__()
        self.pretrained, self.outputs = backbone.pretrained, backbone.width
        if backbone.patches:
            # On a large photo, the usual stem costs more than all the blocks together.
            self.conv1 = nn.Conv2d(inputs, backbone.width, 4, 4, bias=False)
            self.bn1, self.act1 = nn.BatchNorm2d(backbone.width), nn.ReLU()
        else:
            self.conv1 = nn.Conv2d(inputs, backbone.width, 7, 2, 3, bias=False)
            self.bn1 = nn.BatchNorm2d(backbone.width)
            self.act1, self.maxpool = nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        for layer_of_stem in self:
            layer_of_stem.requires_grad_(not backbone.frozen_stem)
        for stage, count in enumerate(backbone.blocks):
            layer = nn.Sequential()
            for index in range(count):
                stride = 2 if stage and not index else 1
                block = Block(self.outputs, backbone.width << stage, stride, backbone.bottleneck)
                layer.append(block)
                self.outputs = block.outputs
            self.add_module(f"layer{stage + 1}", layer)

    def load_pretrained(self) -> None:
        """Take the initial weights that the recipe names: a model on the hub, or a local file."""
        if not (source := self.pretrained):
            return
        # Only training needs these.
        from huggingface_hub import hf_hub_download
        from safetensors.torch import load_file

        path = source if Path(source).is_file() else hf_hub_download(source, "model.safetensors")
        weights = load_file(path)
        if self.state_dict()["conv1.weight"].shape[1] == 1:
            weights["conv1.weight"] = weights["conv1.weight"].sum(dim=1, keepdim=True)
        try:
            self.load_state_dict({name: weights[name] for name in self.state_dict()})
        except (KeyError, RuntimeError) as error:
            raise TrainingError(f"{source} does not fit the recipe's backbone: {error}") from error


def _convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )
