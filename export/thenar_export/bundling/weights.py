"""Weights in a bundle's FP32 graphs: stored in half the space, and readable for fine-tuning."""

import hashlib

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from thenar.model.bundle import Bundle
from thenar_export.networks.model import Model
from thenar_export.recipe import Recipe, TrainingError

WEIGHT_PREFIX, _STORED = "network.", ".stored"


def round_kernels(network: nn.Module) -> None:
    """To values that 16 bits hold exactly, so that storing them changes nothing."""
    for weight in network.state_dict().values():
        if weight.ndim == 4:
            weight.copy_(weight.half())


def store_kernels_in_half(proto: onnx.ModelProto) -> None:
    """Only the storage: a runtime folds the casts away as it loads, and computes in FP32."""
    for tensor in proto.graph.initializer:
        if len(tensor.dims) == 4 and (name := tensor.name).startswith(WEIGHT_PREFIX):
            half = numpy_helper.to_array(tensor).astype(np.float16)
            tensor.CopyFrom(numpy_helper.from_array(half, name + _STORED))
            cast = helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            proto.graph.node.insert(0, cast)


def load_from_bundle(network: nn.Module, name: str, bundle: Bundle) -> None:
    stored = {
        tensor.name.removeprefix(WEIGHT_PREFIX).removesuffix(_STORED): numpy_helper.to_array(tensor)
        for tensor in onnx.load_from_string(bundle.graph(name, "fp32")).graph.initializer
    }
    weights = network.state_dict()
    try:
        for key in weights.keys() - {key for key in weights if "num_batches" in key}:
            weight = torch.tensor(stored.pop(key))
            if name == "localizer" and key.startswith("classifier."):
                # One that learns backs has a further output, which starts untrained.
                weight = torch.cat([weight, weights[key][len(weight) :]])
            weights[key] = weight
        network.load_state_dict(weights)
        if unused := [key for key in stored if key.endswith(".weight")]:
            raise KeyError(unused[0])
    except (KeyError, RuntimeError) as error:
        raise TrainingError(
            f"the {name} in {bundle.folder} does not fit the recipe: {error}"
        ) from error


def model_of(bundle: Bundle) -> Model:
    # Making the layers draws random weights, which must not disturb the caller's random numbers.
    with torch.random.fork_rng(devices=[]):
        model = Model(Recipe.of(bundle.manifest["recipe"]))
    for name in model.recipe.stages:
        load_from_bundle(getattr(model, name), name, bundle)
    return model.eval().requires_grad_(False)


def sha256_of(model: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, weight in sorted(model.state_dict().items()):
        if weight.is_floating_point():
            digest.update(name.encode() + weight.numpy().tobytes())
    return digest.hexdigest()
