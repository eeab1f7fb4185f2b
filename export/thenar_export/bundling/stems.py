"""Rewrites the trunks' first convolutions to suit ONNX Runtime's INT8 kernels."""

import numpy as np
import onnx
from onnx import helper
from onnx.numpy_helper import from_array, to_array


def fold_stems(graph: onnx.GraphProto) -> None:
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


def read_patches_as_bytes(graph: onnx.GraphProto) -> None:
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
