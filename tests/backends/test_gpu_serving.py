"""What a GPU back end does while it serves, against stand-ins. None of this touches a GPU."""

import io
import json
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageOps

import thenar
from conftest import OTHER_HAND, PALM, STRANGER, side_by_side
from thenar.backends.installation import clashes
from thenar.backends.reference import gpu_precision, tolerance
from thenar.media.pixels import MAX_PIXELS, MAX_SIDE
from thenar.model.bundle import Bundle
from thenar.pipeline.detect import _searches

pytest.importorskip("cuda.bindings")
import onnx

from standins import tensorrt
from standins.driver import Frame
from thenar.backends.nvidia.runtime import search_size_for

ROOT = Path(__file__).parents[2]
EXIF_ORIENTATION = 0x0112


@pytest.fixture(scope="module")
def cpu():
    return thenar.Recognizer(backend="cpu", precision="fp32")


@pytest.fixture
def gpu(stand_in):
    return thenar.Recognizer(backend="cuda", precision="fp32", threads=2)


def assert_alike(ours, theirs):
    assert len(ours) == len(theirs)
    for a, b in zip(ours, theirs, strict=True):
        assert (a.side, a.surface, a.source_sha256) == (b.side, b.surface, b.source_sha256)
        assert thenar.match(a, b).score > 0.9 * thenar.match(b, b).score
        np.testing.assert_allclose(a.box, b.box, atol=b.box[2] / 100)


def jpeg(picture, **options):
    picture.save(file := io.BytesIO(), "JPEG", quality=92, **options)
    return file.getvalue()


def test_tensorrt_never_loads_onnx_runtime():
    program = """
import sys
sys.modules["onnxruntime"] = None
import thenar.backends.nvidia.backend, thenar.recognizer
from thenar.backends.nvidia.tensorrt import derive
from thenar.backends.reference import Bundle, Reference
bundle = Bundle.open()
assert Reference.of(bundle).photo and derive(bundle, "embedder", "int8")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "hosts_choice",
    [
        "torch.set_float32_matmul_precision('high')",
        "matmul.fp32_precision = 'tf32'; torch.backends.cudnn.rnn.fp32_precision = 'ieee'",
    ],
)
def test_torch_turns_tf32_off_however_the_host_turned_it_on(hosts_choice):
    pytest.importorskip("torch")
    program = f"""
import torch
from thenar_export.runtime import _in_full_precision
matmul, conv = torch.backends.cuda.matmul, torch.backends.cudnn.conv
{hosts_choice}
with _in_full_precision():
    assert (matmul.fp32_precision, conv.fp32_precision) == ("ieee", "ieee")
assert (matmul.fp32_precision, conv.fp32_precision) == ("tf32", "tf32")
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize("backend", ["tensorrt", "torch"])
def test_a_spoilt_capture_costs_only_speed(stand_in, cpu, backend):
    stand_in.spoils_captures = True
    (outcome,) = thenar.Recognizer(backend=backend, precision="fp32").embed_many([PALM])
    assert_alike(outcome.templates, cpu.embed_all(PALM))


def test_after_the_build_command_nothing_is_built_or_captured(stand_in, run, picture):
    status, out, _ = run("build", "--device", 0, "--precision", "fp32", "--json")
    assert (status, len(json.loads(out)["ready"])) == (0, 1) and tensorrt._built
    tensorrt._built.clear()
    recognizer = thenar.Recognizer(backend="tensorrt", precision="fp32")
    stand_in.calls.clear()
    photos = [ImageOps.pad(picture, size) for size in ((500, 480), (4500, 480), (480, 1500))]
    assert all(outcome.templates for outcome in recognizer.embed_many(photos))
    assert not tensorrt._built and not stand_in.calls["cuStreamBeginCapture"]
    assert run("build", "--backend", "cpu")[0] == 1


def test_the_fixed_sizes_hold_every_photo_that_can_be_read():
    for long_side in np.geomspace(1, MAX_SIDE, 60).astype(int).tolist():
        for short_side in (1, long_side // 9 + 1, min(long_side, MAX_PIXELS // long_side)):
            for size in ((long_side, short_side), (short_side, long_side)):
                assert all(search_size_for(*search.view.size) for search in _searches(size, None))


@pytest.mark.parametrize("version", ["13.2.0", "13.3.1"])
def test_bindings_that_know_only_one_gpu_are_excluded_and_named(version):
    from packaging.requirements import Requirement

    (finding,) = clashes({"cuda-bindings": version}, jetson=False)
    assert "first GPU" in finding.state
    quoted = (ROOT / "pyproject.toml").read_text(encoding="utf-8").split('"')
    wanted = [Requirement(text) for text in quoted if text.startswith("cuda-bindings")]
    assert wanted and not any(version in requirement.specifier for requirement in wanted)


def test_a_pytorch_frame_costs_no_whole_gpu_wait_and_no_allocation(gpu, stand_in):
    pictures = [np.asarray(Image.open(path).resize((200, 200))) for path in (PALM, STRANGER)]
    buffer = stand_in.frame(pictures[0] * 0)

    class Tensor(Frame):
        def __dlpack__(self, stream):
            # As PyTorch does, it makes this stream wait for the frame to be written.
            stand_in.enqueue(stream, lambda: np.copyto(buffer, self.pixels))

    def camera():
        for pixels in pictures:
            (frame := Tensor(buffer)).pixels = pixels
            yield frame

    for _ in range(3):
        stand_in.calls.clear()
        found = [outcome.templates[0] for outcome in gpu.embed_many(camera())]
    assert not any("Alloc" in name or name == "cuCtxSynchronize" for name in stand_in.calls)
    for template, pixels in zip(found, pictures, strict=True):
        np.testing.assert_allclose(template.keypoints, gpu.embed(pixels).keypoints, atol=0.01)


def test_no_graph_may_err_by_a_tenth_in_int8(stand_in, monkeypatch):
    bundle = Bundle.open()
    for graph in bundle.graphs:
        assert tolerance(bundle, graph, gpu_precision(bundle, graph, "int8")) < 0.08

    def a_tenth_too_large(model):
        graph = model.graph
        if graph.output[0].name == "descriptor":
            (last,) = [node for node in graph.node if "descriptor" in node.output]
            last.output[0] = "right"
            graph.initializer.append(onnx.numpy_helper.from_array(np.float32(1.1), "more"))
            graph.node.append(onnx.helper.make_node("Mul", ["right", "more"], ["descriptor"]))

    monkeypatch.setattr(tensorrt, "_tamper", a_tenth_too_large)
    with pytest.raises(thenar.BackendError, match="opposite differs"):
        thenar.Recognizer(backend="tensorrt", precision="int8")


def test_second_passes_share_batches_and_agree_with_the_cpu(gpu, cpu, stand_in, picture):
    scene = Image.new("RGB", (2100, 2100), picture.getpixel((0, 0)))
    scene.paste(picture.resize((150, 150)), (300, 1500))
    photos = [jpeg(scene), jpeg(side_by_side(PALM, STRANGER, OTHER_HAND, size=240)), PALM]
    waits = []
    for copies in (1, 3):
        stand_in.calls.clear()
        outcomes = [*gpu.embed_many(photos * copies)]
        waits.append(stand_in.calls["cuStreamSynchronize"])
    assert waits[0] == waits[1]
    for outcome in outcomes[:3]:
        assert outcome.templates
        assert_alike(outcome.templates, cpu.embed_all(outcome.source))


def test_a_batch_holds_a_bounded_number_of_bytes(stand_in, monkeypatch):
    from thenar.backends.nvidia.workspace import Workspace

    stand_in.total_memory = 64 * 3 * (480 * 480 * 3)
    gpu, sizes, load = thenar.Recognizer(backend="cuda", precision="fp32"), [], Workspace.load
    monkeypatch.setattr(Workspace, "load", lambda w, p: (sizes.append(len(p)), load(w, p)))
    assert len([*gpu.embed_many([PALM] * 7)]) == 7 and max(sizes) == 3


def test_a_live_camera_gets_each_answer_before_its_next_frame(gpu, monkeypatch):
    pixels, given = np.zeros((64, 64, 3), np.uint8), []
    # A minute passes for each frame, with no work done.
    clock = SimpleNamespace(monotonic=lambda: 60.0 * len(given), thread_time=lambda: 0.0)
    monkeypatch.setattr("thenar.pipeline.batch.time", clock)

    def camera():
        for number in range(3):
            given.append(number)
            yield pixels

    assert [len(given) for _ in gpu.embed_many(camera())] == [1, 2, 3]


def test_jpegs_are_decoded_in_batches_and_turned_as_on_the_cpu(
    stand_in, monkeypatch, cpu, picture, tmp_path
):
    monkeypatch.delitem(sys.modules, "nvidia.nvimgcodec")
    pytest.importorskip("nvidia.nvimgcodec")
    from standins import nvimgcodec

    batches = nvimgcodec.install(monkeypatch, stand_in, lambda p: None if len(p) == 201 else p)
    gpu = thenar.Recognizer(backend="cuda", precision="fp32")
    assert "nvImageCodec" in gpu.details
    small, plain = ImageOps.pad(picture, (260, 200)), []
    for orientation in range(1, 9):
        (exif := Image.Exif())[EXIF_ORIENTATION] = orientation
        plain.append(jpeg(small, exif=exif))
    plain += [jpeg(small.convert("L")), jpeg(picture.resize((201, 201)))]
    plain.append(jpeg(picture.resize((2101, 2101))))
    small.save(tmp_path / "a.png")
    others = [tmp_path / "a.png", PALM.read_bytes()[:-2000], b"\xff\xd8\xff junk \xff\xd9"]
    batches.clear()
    sources = [*others, *plain]
    for ours, theirs in zip(gpu.embed_many(sources), cpu.embed_many(sources), strict=True):
        assert (type(ours.error), ours.warnings) == (type(theirs.error), theirs.warnings)
        assert_alike(ours.templates, theirs.templates)
    assert batches == [len(plain)]

    nvimgcodec.install(monkeypatch, stand_in, lambda pixels: pixels[::-1])
    assert "nvImageCodec" not in thenar.Recognizer(backend="cuda", precision="fp32").details
