"""Simplifies a graph with onnx alone. ONNX Runtime can abort on a Jetson with cores turned off."""

from collections import Counter
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx.numpy_helper import from_array, to_array
from onnx.reference import ReferenceEvaluator

Constants = dict[str, NDArray[Any]]

_DEFAULT_EPSILON = 1e-5


def fold_constants_and_norms(model: onnx.ModelProto) -> None:
    """Works out constants, and merges each batch norm into the convolution before it."""
    graph = model.graph
    opsets = {entry.domain: entry.version for entry in model.opset_import}
    constants: Constants = {tensor.name: to_array(tensor) for tensor in graph.initializer}
    readers = Counter(name for node in graph.node for name in node.input)
    readers.update(output.name for output in graph.output)
    convolutions: dict[str, onnx.NodeProto] = {}
    nodes = []
    for node in graph.node:
        inputs = [name for name in node.input if name]
        if all(name in constants for name in inputs):
            feed = {name: constants[name] for name in inputs}
            results: Any = ReferenceEvaluator(node, opsets=opsets).run(None, feed)
            constants.update(zip(node.output, map(np.asarray, results), strict=True))
        elif node.op_type == "BatchNormalization" and inputs[0] in convolutions:
            _merge(convolutions[inputs[0]], node, constants)
        else:
            nodes.append(node)
            has_fixed_weights = all(name in constants for name in inputs[1:])
            if node.op_type == "Conv" and has_fixed_weights and readers[node.output[0]] == 1:
                convolutions[node.output[0]] = node
    used = {name for node in nodes for name in node.input}
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes)
    graph.initializer.extend(from_array(v, name) for name, v in constants.items() if name in used)


def _merge(convolution: onnx.NodeProto, norm: onnx.NodeProto, constants: Constants) -> None:
    scale, shift, mean, variance = (constants[name] for name in norm.input[1:])
    epsilon = next((a.f for a in norm.attribute if a.name == "epsilon"), _DEFAULT_EPSILON)
    factors = scale / np.sqrt(variance + np.float32(epsilon))  # One for each output channel.
    source, weights_name, *bias_name = filter(None, convolution.input)
    weights = constants[weights_name]
    bias = constants[bias_name[0]] if bias_name else np.float32(0)
    result = norm.output[0]
    constants[f"{result}.weight"] = weights * factors.reshape(-1, *[1] * (weights.ndim - 1))
    constants[f"{result}.bias"] = (bias - mean) * factors + shift
    convolution.input[:] = source, f"{result}.weight", f"{result}.bias"
    convolution.output[0] = result
