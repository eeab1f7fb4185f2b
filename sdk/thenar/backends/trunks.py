"""Finds the ResNet trunks in an ONNX graph. Only they run in fewer bits than FP32.

The heads are cheap, and keypoints and line filters need the precision.
"""

import tempfile
from pathlib import Path

import onnx


def folded(graph: bytes) -> onnx.ModelProto:
    """With constants worked out, and each batch norm merged into its convolution."""
    import onnxruntime  # The TensorRT back end uses the rest of this file, and must not load it.

    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(Path(folder, "folded.onnx"))
        options.log_severity_level = 3
        onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        return onnx.load(options.optimized_model_filepath)


def trunk_nodes(graph: onnx.GraphProto, spared: int = 0) -> list[str]:
    """All that leads to a ReLU through convolutions, sums and pooling, past the first `spared`."""
    depth: dict[str, int] = {}
    for node in graph.node:
        deepest = max((depth.get(name, 0) for name in node.input), default=0)
        depth |= dict.fromkeys(node.output, deepest + (node.op_type == "Conv"))
    wanted: set[str] = set()
    names = []
    for node in reversed(graph.node):
        feeds_trunk = node.output[0] in wanted and node.op_type in ("Conv", "Add", "MaxPool")
        if (node.op_type == "Relu" or feeds_trunk) and depth[node.output[0]] > spared:
            names.append(node.name)
            wanted.update(node.input)
    return names
