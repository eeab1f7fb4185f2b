"""Derives the GPU's graphs from a bundle's, so that none has to be stored twice.

TensorRT 11 has no precision flags: each graph states its own types.
"""

from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array, to_array

from thenar.backends.nvidia.folding import fold_constants_and_norms
from thenar.backends.reference import gpu_precision
from thenar.backends.trunks import trunk_nodes
from thenar.geometry.regions import region_table, sampler_weights
from thenar.model.bundle import GRAPHS, Bundle, Precision

PLUGIN_NAME = "ThenarSampler"
_REGIONS = GRAPHS["aligner"][1]


def derive(bundle: Bundle, name: str, precision: Precision, *, plugin: bool = False) -> bytes:
    """One of the bundle's graphs, for TensorRT or onnxruntime-gpu.

    Args:
        bundle: The model.
        name: The graph's.
        precision: Of its trunks.
        plugin: Whether the aligner is the plugin's one node.

    Returns:
        ONNX with the bundle's inputs and outputs, except that regions are FP16 unless all is FP32.
    """
    model = onnx.load_from_string(bundle.graph(name, "fp32"))
    fold_constants_and_norms(model)
    precision = gpu_precision(bundle, name, precision)
    graph = model.graph
    del graph.value_info[:]
    domains = [entry for entry in model.opset_import if not entry.domain]
    del model.opset_import[:]
    model.opset_import.extend(domains)
    if name == "aligner" and plugin:
        _as_plugin(model, half=precision != "fp32")
        return model.SerializeToString()
    _cast_bytes_first(graph)
    if name != "aligner" and precision == "fp16":
        _halve_trunks(graph)
    if name != "aligner" and precision == "int8":
        _quantise_trunks(graph, onnx.load_from_string(bundle.graph(name, "int8")).graph)
    if precision != "fp32":
        _halve_regions(graph)
    used = {tensor for node in graph.node for tensor in node.input}
    _replace(graph.initializer, [tensor for tensor in graph.initializer if tensor.name in used])
    return model.SerializeToString()


def _as_plugin(model: onnx.ModelProto, *, half: bool) -> None:
    # TensorRT lets only a cast read bytes. FP16 holds every one of them exactly.
    node = helper.make_node(
        PLUGIN_NAME,
        ["pixels", "keypoints", "weights"],
        _REGIONS,
        domain="thenar",
        regions=region_table().ravel().tolist(),
        half=int(half),
        scale=1 / 255,
    )
    _replace(model.graph.node, [_cast("crops", "pixels", TensorProto.FLOAT16), node])
    _replace(model.graph.initializer, [from_array(sampler_weights(), "weights")])
    model.opset_import.append(helper.make_opsetid("thenar", 1))
    for output in model.graph.output:
        output.type.tensor_type.elem_type = TensorProto.FLOAT16 if half else TensorProto.FLOAT


def _cast_bytes_first(graph: onnx.GraphProto) -> None:
    """TensorRT cannot transpose bytes."""
    for given in graph.input:
        if given.type.tensor_type.elem_type == TensorProto.UINT8:
            _rename(graph, given.name, f"{given.name}.float")
            graph.node.insert(0, _cast(given.name, f"{given.name}.float", TensorProto.FLOAT))


def _halve_regions(graph: onnx.GraphProto) -> None:
    for values, incoming in ((graph.input, True), (graph.output, False)):
        for value in values:
            if (name := value.name) in _REGIONS:
                value.type.tensor_type.elem_type = TensorProto.FLOAT16
                _rename(graph, name, f"{name}.float")
                if incoming:
                    graph.node.insert(0, _cast(name, f"{name}.float", TensorProto.FLOAT))
                else:
                    graph.node.append(_cast(f"{name}.float", name, TensorProto.FLOAT16))


def _halve_trunks(graph: onnx.GraphProto) -> None:
    trunk, weights = set(trunk_nodes(graph)), {tensor.name: tensor for tensor in graph.initializer}
    outside = {tensor for node in graph.node if node.name not in trunk for tensor in node.input}
    nodes, halved = [], set()
    for node in graph.node:
        if node.name not in trunk:
            nodes.append(node)
            continue
        for name in node.input:
            if name in weights and name not in halved:
                half = to_array(weights[name]).astype(np.float16)
                graph.initializer.append(from_array(half, f"{name}.half"))
            elif name not in halved:
                nodes.append(_cast(name, f"{name}.half", TensorProto.FLOAT16))
            halved.add(name)
        result = node.output[0]
        halved.add(result)
        node.input[:] = [f"{name}.half" for name in node.input]
        node.output[0] = f"{result}.half"
        nodes.append(node)
        if result in outside:
            nodes.append(_cast(f"{result}.half", result, TensorProto.FLOAT))
    _replace(graph.node, nodes)


def _quantise_trunks(graph: onnx.GraphProto, for_cpu: onnx.GraphProto) -> None:
    """Symmetric Q/DQ pairs, with the ranges that the export measured for the CPU's graph."""
    reach, weights = _reaches(graph, for_cpu), {t.name: t for t in graph.initializer}
    quantised = {node.name.removesuffix("_quant") for node in for_cpu.node if _is_int8(node)}
    nodes: list[onnx.NodeProto] = []
    done: set[str] = set()

    def through_int8(name: str, limit: NDArray[Any]) -> str:
        if name not in done:
            done.add(name)
            scale = np.maximum(limit, 1e-8, dtype=np.float32) / np.float32(127)
            constants = {f"{name}.scale": scale, f"{name}.zero": np.zeros_like(scale, np.int8)}
            graph.initializer.extend(from_array(np.asarray(v), k) for k, v in constants.items())
            for operator, source, target in (
                ("QuantizeLinear", name, f"{name}.q"),
                ("DequantizeLinear", f"{name}.q", f"{name}.dq"),
            ):
                nodes.append(helper.make_node(operator, [source, *constants], [target], axis=0))
        return f"{name}.dq"

    for node in graph.node:
        if node.name in quantised and node.op_type == "Conv":
            kernel = np.abs(to_array(weights[node.input[1]])).max(axis=(1, 2, 3))
            node.input[0] = through_int8(node.input[0], reach[node.input[0]])
            node.input[1] = through_int8(node.input[1], kernel)
        # With its shortcut in INT8, a sum fuses into the convolution before it.
        elif node.name in quantised and node.input[1] in reach:
            node.input[1] = through_int8(node.input[1], reach[node.input[1]])
        nodes.append(node)
    _replace(graph.node, nodes)


def _reaches(graph: onnx.GraphProto, for_cpu: onnx.GraphProto) -> dict[str, NDArray[Any]]:
    """How far from zero each quantised convolution's input and output go."""
    stored = {tensor.name: tensor for tensor in for_cpu.initializer}
    nodes, reach = {f"{node.name}_quant": node for node in graph.node}, {}
    for node in for_cpu.node:
        if node.op_type == "QLinearConv":
            ours = nodes[node.name]
            _, input_scale, input_zero, _, _, _, output_scale, output_zero, *_ = node.input
            for name, scale_name, zero_name in (
                (ours.input[0], input_scale, input_zero),
                (ours.output[0], output_scale, output_zero),
            ):
                scale, zero = to_array(stored[scale_name]), to_array(stored[zero_name])
                reach[name] = scale * max(int(zero), 255 - int(zero))
    return reach


def _is_int8(node: onnx.NodeProto) -> bool:
    return node.op_type in ("QLinearConv", "QLinearAdd")


def _cast(source: str, target: str, to: int) -> onnx.NodeProto:
    return helper.make_node("Cast", [source], [target], to=to)


def _rename(graph: onnx.GraphProto, old: str, new: str) -> None:
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [new if name == old else name for name in names]


def _replace(field: Any, items: list[Any]) -> None:
    del field[:]
    field.extend(items)
