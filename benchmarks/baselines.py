"""The paper's localizer and embedder in stock engines, with no decoding, resizing or sampling."""

import importlib.util
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxruntime import quantization

from meter import milliseconds
from thenar.backends.cpu import open_session
from thenar.backends.trunks import folded
from thenar.support.cpus import cpu_allowance
from thenar_export.bundling.quantise import Feed, Reader
from thenar_export.bundling.tracing import to_onnx
from thenar_export.networks.graphs import graphs_of
from thenar_export.networks.model import Model
from thenar_export.recipe import load_recipe

Run = Callable[[Feed], object]

_HANDS = 32


def times() -> dict[str, float]:
    """Milliseconds a hand."""
    found = {}
    for engine, runs in _engines().items():
        for batch in (1, 16):
            job = partial(_repeat, runs, _feeds(batch))
            job(1)
            found[f"{engine}, {batch}"] = milliseconds(partial(job, _HANDS // batch), _HANDS)
    return found


def _repeat(runs: list[Run], feeds: list[Feed], count: int) -> None:
    for run, feed in [*zip(runs, feeds, strict=True)] * count:
        run(feed)


def _feeds(batch: int) -> list[Feed]:
    def random(*shape: int) -> Any:
        return np.random.default_rng(0).random((batch, *shape), np.float32)

    crops = (random(128, 128, 3) * 255).astype(np.uint8)
    return [{"crops": crops}, {"palms": random(3, 128, 128), "digits": random(5, 3, 128, 32)}]


@cache
def _engines() -> dict[str, list[Run]]:
    threads = cpu_allowance()
    torch.set_num_threads(threads)
    every = graphs_of(Model(load_recipe("paper")).eval())
    graphs, pairs = [every["localizer"], every["embedder"]], _feeds(2)
    exact = [
        folded(to_onnx(graph, (*map(torch.from_numpy, feed.values()),)).SerializeToString())
        for graph, feed in zip(graphs, pairs, strict=True)
    ]
    sessions = [open_session(graph.SerializeToString(), threads) for graph in exact]
    engines: dict[str, list[Run]] = {
        "PyTorch": [partial(_eager, graph.module) for graph in graphs],
        "ONNX Runtime": [partial(session.run, None) for session in sessions],
    }
    if importlib.util.find_spec("openvino"):
        engines["OpenVINO INT8"] = [*map(_openvino, exact, pairs)]
    return engines


@torch.inference_mode()
def _eager(module: torch.nn.Module, feed: Feed) -> object:
    inputs = [*map(torch.from_numpy, feed.values())]
    # The paper's own layout: the wrapper's would hand the localizer channels-last pictures.
    if "crops" in feed:
        return module.get_submodule("network")(inputs[0].permute(0, 3, 1, 2).contiguous() / 255)
    return module(*inputs)


def _openvino(graph: Any, feed: Feed) -> Run:
    """Compiled for each batch's own shape, which is its fastest."""
    import openvino

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "int8.onnx")
        quantization.quantize_static(
            graph,
            path,
            Reader([feed]),
            op_types_to_quantize=["Conv", "Add", "MaxPool", "Relu"],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        content = path.read_bytes()

    @cache
    def compiled(batch: int) -> Any:
        core = openvino.Core()
        model = core.read_model(content)
        model.reshape({name: (batch, *value.shape[1:]) for name, value in feed.items()})
        return core.compile_model(model, "CPU")

    return lambda inputs: compiled(len(next(iter(inputs.values()))))(inputs)
