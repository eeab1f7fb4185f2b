"""From PyTorch to ONNX."""

import inspect
import logging
import warnings
from typing import Any

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor
from torch.export import Dim

from thenar_export.bundling.weights import WEIGHT_PREFIX
from thenar_export.networks.graphs import Graph

OPSET = 18


def to_onnx(graph: Graph, example: tuple[Tensor, ...]) -> onnx.ModelProto:
    """Nothing is fused, so that weights keep their names and a bundle can be fine-tuned."""
    axes: dict[int, Any] = {0: Dim("batch")}
    if graph.inputs == ("photos",):
        axes |= {1: Dim.DYNAMIC, 2: Dim.DYNAMIC}
    # The exporter sees a module's `*tensors` as one argument.
    shapes: list[Any] = [axes] * len(example)
    if inspect.getfullargspec(graph.module.forward).varargs:
        shapes = [tuple(shapes)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        program = torch.onnx.export(
            graph.module.eval(),
            example,
            input_names=graph.inputs,
            output_names=graph.outputs,
            dynamic_shapes=shapes,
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
