"""The networks as the SDK calls them: bytes in, and channels last."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from thenar.model.bundle import GRAPHS
from thenar.model.outputs import Seen
from thenar.pipeline.packer import packed
from thenar_export.networks.model import Model
from thenar_export.torch_arrays import TorchNamespace


class _Wrapper(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class _FinderGraph(_Wrapper):
    def forward(self, photos: Tensor) -> tuple[Tensor]:
        return (self.network(_floats(photos)).permute(0, 2, 3, 1),)


class _LocalizerGraph(_Wrapper):
    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        keypoints, logits = self.network(_floats(crops))
        classes, cover = logits[:, : len(Seen)], logits[:, len(Seen) :]
        parts = [classes.softmax(dim=1), cover.sigmoid()]
        return keypoints, torch.cat(parts, dim=1) if cover.shape[1] else parts[0]


class AlignerGraph(_Wrapper):
    def forward(self, crops: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
        palms, digits = self.network(_floats(crops), keypoints)
        return palms, digits


class _EmbedderGraph(_Wrapper):
    def forward(self, palms: Tensor, digits: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            output
            for features, skin, baseline in self.network(palms, digits)
            for output in (features.movedim(2, -1), skin.flatten(1, 2), baseline.flatten(1, 2))
        )


class _OppositeGraph(_Wrapper):
    def forward(self, palms: Tensor, digits: Tensor) -> tuple[Tensor]:
        return (self.network(palms, digits),)


class _DetailGraph(_Wrapper):
    def forward(
        self, palms: Tensor, digits: Tensor, visible: Tensor, surface: Tensor
    ) -> tuple[Tensor, ...]:
        palm_map, digit_maps, shading, traits = self.network(palms, digits, visible, surface)
        return palm_map.movedim(2, -1), digit_maps.movedim(2, -1), shading, traits


class _PackerGraph(nn.Module):
    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        inputs, outputs = GRAPHS["packer"]
        results = packed(dict(zip(inputs, tensors, strict=True)), TorchNamespace(tensors[0].device))
        return tuple(results[name] for name in outputs)


@dataclass(frozen=True)
class Graph:
    module: nn.Module
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def graphs_of(model: Model) -> dict[str, Graph]:
    wrappers = {
        "finder": _FinderGraph,
        "localizer": _LocalizerGraph,
        "aligner": AlignerGraph,
        "embedder": _EmbedderGraph,
        "opposite": _OppositeGraph,
        "detail": _DetailGraph,
    }
    modules: dict[str, nn.Module] = {
        name: wrapper(network)
        for name, wrapper in wrappers.items()
        if (network := getattr(model, name)) is not None
    }
    # The packer reads every describer's outputs.
    if modules.keys() == wrappers.keys():
        modules["packer"] = _PackerGraph()
    return {name: Graph(module, *GRAPHS[name]) for name, module in modules.items()}


def _floats(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float() * (1 / 255)
