"""The networks as the SDK calls them: bytes in, channels last, and exported to ONNX."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn
from torch.export import Dim

from thenar_export.bundling.weights import WEIGHT_PREFIX
from thenar_export.networks.embedder import Described
from thenar_export.networks.model import Model

OPSET = 18


class _Wrapper(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network


class _Finder(_Wrapper):
    def forward(self, photos: Tensor) -> tuple[Tensor]:
        return (self.network(_floats(photos)).permute(0, 2, 3, 1),)


class _Localizer(_Wrapper):
    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        keypoints, logits = self.network(_floats(crops))
        return keypoints, logits.softmax(dim=1)


class _Aligner(_Wrapper):
    def forward(self, crops: Tensor, keypoints: Tensor) -> tuple[Tensor, Tensor]:
        palms, digits = self.network(_floats(crops), keypoints)
        return palms, digits


class _Embedder(_Wrapper):
    def forward(self, palms: Tensor, digits: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            output
            for features, skin, baseline in self.network(palms, digits)
            for output in (features.movedim(2, -1), skin.flatten(1, 2), baseline.flatten(1, 2))
        )


@dataclass(frozen=True)
class Graph:
    module: nn.Module
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]


def graphs_of(model: Model) -> dict[str, Graph]:
    features = tuple(f"{part}_{name}" for part in ("palm", "digit") for name in Described._fields)
    return {
        "finder": Graph(_Finder(model.finder), ("photos",), ("cells",)),
        "localizer": Graph(_Localizer(model.localizer), ("crops",), ("keypoints", "seen")),
        "aligner": Graph(_Aligner(model.aligner), ("crops", "keypoints"), ("palms", "digits")),
        "embedder": Graph(_Embedder(model.embedder), ("palms", "digits"), features),
    }


def to_onnx(graph: Graph, example: tuple[Tensor, ...]) -> onnx.ModelProto:
    """Nothing is fused, so that weights keep their names and a bundle can be fine-tuned."""
    axes: dict[int, Any] = {0: Dim("batch")}
    if graph.inputs == ("photos",):
        axes |= {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.module.eval(),
            example,
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=[axes] * len(example),
            opset_version=OPSET,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    assert program is not None
    optimizer.fold_constants(program.model, onnx_shape_inference=True, should_fold=_unless_weight)
    optimizer.remove_unused_nodes(program.model)
    proto = program.model_proto
    # The exporter notes each node's source file, which tells of the exporting machine.
    body = proto.graph
    for part in (body, *body.node, *body.input, *body.output, *body.initializer):
        del part.metadata_props[:]
    del body.value_info[:]
    return proto


def _unless_weight(node: ir.Node) -> bool | None:
    names = [value.name or "" for value in node.inputs if value]
    return False if any(name.startswith(WEIGHT_PREFIX) for name in names) else None


def _floats(pictures: Tensor) -> Tensor:
    return pictures.permute(0, 3, 1, 2).float() * (1 / 255)
