"""Static INT8 quantisation for the CPU."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization

from thenar.backends.trunks import folded, trunk_nodes

Feed = dict[str, NDArray[Any]]


class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self.feeds, None)


def quantise(graph: bytes, feeds: Iterable[Feed], spared: int = 0) -> bytes:
    """The trunks, but for their first `spared` convolutions."""
    with tempfile.TemporaryDirectory() as folder:
        source, result, exact = Path(folder, "exact.onnx"), Path(folder, "int8.onnx"), folded(graph)
        _fold_stems(exact.graph)
        onnx.save(exact, source)
        if not (nodes := trunk_nodes(exact.graph, spared)):
            return graph
        quantization.quantize_static(
            source,
            result,
            Reader(feeds),
            quant_format=quantization.QuantFormat.QOperator,
            nodes_to_quantize=nodes,
            per_channel=True,
            # With full 8-bit weights, sums saturate on x86 processors that lack VNNI.
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
            extra_options={"CalibMovingAverage": True, "ForceQuantizeNoInputCheck": True},
        )
        model = onnx.load(result)
        _round_evenly(model.graph, exact.graph)
        _read_patches_as_bytes(model.graph)
        return model.SerializeToString()


def _fold_stems(graph: onnx.GraphProto) -> None:
    """Rewrite each 7 x 7 stride-2 convolution as a 4 x 4 one over 2 x 2 blocks of pixels.

    The result is the same, but ONNX Runtime's fast INT8 kernels need channels in fours.
    """
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Conv" and (kernel := tensors[node.input[1]]).dims[2:] == [7, 7]:
            even = np.pad(to_array(kernel), [(0, 0), (0, 0), (1, 0), (1, 0)])
            blocks = even.reshape(len(even), -1, 4, 2, 4, 2).transpose(0, 3, 5, 1, 2, 4)
            kernel.CopyFrom(from_array(blocks.reshape(len(even), -1, 4, 4), kernel.name))
            pixels, node.input[0] = node.input[0], f"{node.name}_blocks"
            del node.attribute[:]
            node.attribute.append(helper.make_attribute("pads", [2, 2, 1, 1]))
            graph.node.insert(
                index, helper.make_node("SpaceToDepth", [pixels], node.input[:1], blocksize=2)
            )


def _read_patches_as_bytes(graph: onnx.GraphProto) -> None:
    """Feed a photo's own bytes to a stem of 4 x 4 patches, with no float copy of it.

    Four pixels of a row are twelve channels of one, and the fast kernels need channels in fours.
    """
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    stem = next(node for node in graph.node if node.op_type == "QLinearConv")
    if (kernel := to_array(tensors[stem.input[3]])).shape[1:] != (3, 4, 4):
        return
    scale, photos = np.float32(1 / 255), graph.input[0].name
    replaced = {
        stem.input[1]: scale,
        stem.input[2]: np.uint8(0),
        stem.input[3]: kernel.transpose(0, 3, 1, 2).reshape(len(kernel), 12, 4, 1),
        stem.input[8]: (to_array(tensors[stem.input[8]]) * to_array(tensors[stem.input[1]]) / scale)
        .round()
        .astype(np.int32),
    }
    for name, value in replaced.items():
        tensors[name].CopyFrom(from_array(np.asarray(value), name))
    graph.initializer.append(from_array(np.array([0, 0, -1, 12]), "in_fours"))
    stem.input[0] = "fours_first"
    del stem.attribute[:]
    stem.attribute.append(helper.make_attribute("strides", [4, 1]))
    nodes = [
        helper.make_node("Reshape", [photos, "in_fours"], ["fours"]),
        helper.make_node("Transpose", ["fours"], ["fours_first"], perm=[0, 3, 1, 2]),
        *[*graph.node][[*graph.node].index(stem) :],
    ]
    del graph.node[:], graph.value_info[:]
    graph.node.extend(nodes)


def _round_evenly(graph: onnx.GraphProto, exact: onnx.GraphProto) -> None:
    """Carry each weight's rounding error on to its neighbour.

    Neighbouring inputs are alike, so errors that cancel within a kernel hardly reach its output.
    """
    tensors = {tensor.name: tensor for tensor in (*graph.initializer, *exact.initializer)}
    for node in graph.node:
        if node.op_type == "QLinearConv":
            name, scale = node.input[3:5]
            weights = to_array(tensors[name.removesuffix("_quantized")])
            steps = weights.reshape(len(weights), -1) / to_array(tensors[scale]).reshape(-1, 1)
            rounded = np.diff(steps.cumsum(axis=1, dtype=float).round(), prepend=0).clip(-64, 64)
            tensors[name].CopyFrom(from_array(rounded.astype(np.int8).reshape(weights.shape), name))
