"""Static INT8 quantisation for the CPU."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import from_array, to_array
from onnxruntime import quantization

from thenar.backends.trunks import folded, trunk_nodes
from thenar_export.bundling.stems import fold_stems, read_patches_as_bytes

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
        fold_stems(exact.graph)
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
        read_patches_as_bytes(model.graph)
        return model.SerializeToString()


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
