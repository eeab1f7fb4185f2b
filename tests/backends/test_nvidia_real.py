"""All that NVIDIA's real compilers and libraries can check without a GPU."""

import ast
import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thenar
from thenar.model.bundle import GRAPHS, Bundle
from thenar_export.cli import main

pytest.importorskip("cuda.bindings")
import onnx

from standins import tensorrt as stand_in
from thenar.backends.nvidia import engines
from thenar.backends.nvidia.graphs import derive
from thenar.backends.nvidia.kernels import compiled
from thenar.backends.nvidia.runtime import SEARCH_SIZES
from thenar.backends.nvidia.tensorrt import profile_of

ROOT = Path(__file__).parents[2]


def run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def rtx():
    return pytest.importorskip("tensorrt_rtx")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    if not (shutil.which("cmake") and shutil.which("g++")):
        pytest.skip("building the kernels needs CMake and g++")
    folder = tmp_path_factory.mktemp("build")
    options = [
        f"-DPython_EXECUTABLE={sys.executable}",
        "-DCMAKE_CUDA_ARCHITECTURES=87-real;90-real",
    ]
    said = run("cmake", "-S", ROOT, "-B", folder, *options)
    run("cmake", "--build", folder, "--parallel", "2")
    return folder, said


def test_ctest_passes_and_cmake_says_what_it_left_out(built):
    folder, said = built
    assert "sampler_cpu" in run("ctest", "--test-dir", folder, "--output-on-failure")
    assert (folder / "libthenar_plugin.so").exists() != ("Not building" in said)
    assert (folder / "libthenar_sampler.a").exists() or not shutil.which("nvcc")


def test_the_plugin_loads_in_the_real_registry(built):
    pytest.importorskip("tensorrt_lean")
    if not (plugin := built[0] / "libthenar_plugin.so").exists():
        pytest.skip("TensorRT_ROOT does not name TensorRT's headers")
    program = f"""
import json, pathlib, numpy as np, tensorrt_lean as trt
from thenar.backends.nvidia import tensorrt as ours
from thenar.geometry.regions import region_table
ours.PLUGIN_FILE = pathlib.Path({str(plugin)!r})
said = ours.load_plugin(trt)[1]
creator = trt.get_plugin_registry().get_creator(ours.PLUGIN_NAME, "1", "")
def create(table):
    field = trt.PluginField("regions", table, trt.PluginFieldType.INT32)
    fields = trt.PluginFieldCollection([field])
    return creator.create_plugin("aligner", fields, trt.TensorRTPhase.BUILD) is not None
print(json.dumps([said, create(region_table().ravel()), create(np.zeros(8, np.int32))]))
"""
    printed = run(sys.executable, "-c", program).splitlines()
    assert json.loads(next(x for x in printed if x.startswith('["'))) == ["the plugin", True, False]


@pytest.mark.parametrize("architecture", ["sm_87", "sm_90"])
def test_every_kernel_compiles(architecture):
    code = compiled(architecture)
    assert all(f"thenar_{name}".encode() in code for name in ("crop", "sample_uint8_float16"))


@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
@pytest.mark.parametrize("graph", GRAPHS)
def test_tensorrt_rtx_builds_every_graph(rtx, graph, precision):
    bundle = Bundle.open()
    profile = profile_of(bundle, graph, SEARCH_SIZES[0] if graph == "finder" else None, 512)
    assert len(engines.build(rtx, derive(bundle, graph, precision), profile)) > 10_000


@pytest.mark.parametrize("size", SEARCH_SIZES[1:], ids=str)
def test_tensorrt_rtx_builds_the_larger_searches(rtx, size):
    bundle = Bundle.open()
    profile = profile_of(bundle, "finder", size, 512)
    assert engines.build(rtx, derive(bundle, "finder", "fp16"), profile)


def test_the_build_refuses_sampling_that_is_not_linear(rtx):
    bundle = Bundle.open()
    model = onnx.load_from_string(derive(bundle, "aligner", "fp16"))
    for attribute in (a for node in model.graph.node for a in node.attribute if a.name == "mode"):
        attribute.s = b"nearest"
    with pytest.raises(thenar.BackendError, match="linear sampling"):
        engines.build(rtx, model.SerializeToString(), profile_of(bundle, "aligner", None, 4))
    with pytest.raises(thenar.BackendError, match="cannot parse"):
        engines.build(rtx, bundle.graph("finder", "int8"), {})


def test_each_tensorrt_name_is_real(rtx):
    """The builder's are checked in TensorRT-RTX, and the rest in TensorRT's lean runtime too."""
    lean = pytest.importorskip("tensorrt_lean")
    sources = (ROOT / "sdk/thenar/backends/nvidia").glob("*.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_text())))
    attributes = (node for node in nodes if isinstance(node, ast.Attribute))
    used = {a.attr for a in attributes if ast.unparse(a.value) in ("trt", "self._trt")}
    classes = {name for name, value in vars(stand_in).items() if inspect.isclass(value)}
    assert {"Builder", "Runtime"} <= used <= set(dir(stand_in))
    for module, name in [(rtx, n) for n in used | classes] + [
        (lean, n) for n in classes & {*dir(lean)}
    ]:
        ours, real = getattr(stand_in, name), getattr(module, name)
        for member in getattr(ours, "__members__", vars(ours)) if name in classes else ():
            if not member.startswith("_"):
                documented, function = getattr(real, member).__doc__, getattr(ours, member)
                if inspect.isfunction(function) and member != "log":
                    parameters = [*inspect.signature(function).parameters][1:]
                    assert all(f"{p}:" in documented for p in parameters), (name, member)


def test_the_graphs_can_be_written_for_other_tools(tmp_path):
    assert main(["nvidia", "--out", str(tmp_path / "graphs")]) == 0
    for path in (files := [*(tmp_path / "graphs").iterdir()]):
        onnx.checker.check_model(os.fspath(path), full_check=True)
    assert len(files) == 3 * (len(GRAPHS) + 1)
    graph = onnx.load(tmp_path / "graphs/localizer.int8.onnx").graph
    zeros = [t for t in graph.initializer if t.name.endswith(".zero")]
    assert zeros and not any(onnx.numpy_helper.to_array(t).any() for t in zeros)
