"""The GPU back ends' own logic and kernels, against stand-ins. None of this touches a GPU."""

import gc
import json
import logging
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image, ImageOps

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER, palm_crop
from thenar.backends.installation import clashes
from thenar.frontend.cli import main
from thenar.model.bundle import DEFAULT, Bundle

pytest.importorskip("cuda.bindings")
from standins import runtimes, tensorrt
from standins.driver import Frame, Status
from thenar.backends.nvidia.runtime import SEARCH_SIZES

BLANK = Image.new("RGB", (99, 99), "grey")
ENGINES = len(Bundle.open().graphs) - 1 + len(SEARCH_SIZES)


@pytest.fixture(scope="module")
def cpu():
    return thenar.Recognizer(backend="cpu", precision="fp32")


@pytest.fixture
def gpu(stand_in):
    with thenar.Recognizer(backend="tensorrt", precision="fp32", threads=2) as recognizer:
        yield recognizer


def assert_same(ours, theirs, score=0.97):
    assert (ours.side, ours.regions) == (theirs.side, theirs.regions)
    assert thenar.match(ours, theirs).score > score
    np.testing.assert_allclose(
        ours.keypoints, theirs.keypoints, atol=(1 - score) * ours.box[2] / 15
    )


@pytest.mark.parametrize(
    ("backend", "precision"),
    [("tensorrt", None), ("tensorrt", "int8"), ("torch", None), ("cuda", None)],
)
def test_each_back_end_agrees_with_the_cpu(stand_in, cpu, backend, precision):
    recognizer = thenar.Recognizer(backend=backend, precision=precision)
    assert (recognizer.backend, recognizer.precision) == (backend, precision or "fp16")
    for path in (PALM, OTHER_HAND):
        assert_same(recognizer.embed(path), cpu.embed(path), 0.7 if precision else 0.97)
    with pytest.raises(thenar.NoHandError):
        recognizer.embed(BLANK)


def test_a_photo_is_one_graph_launch_a_stage_and_allocates_nothing(gpu, stand_in):
    for _ in range(2):
        gpu.embed(PALM)
    stand_in.calls.clear()
    gpu.embed(PALM)
    assert 3 <= stand_in.calls["cuGraphLaunch"] == stand_in.calls["cuStreamSynchronize"] <= 5
    assert not any("Alloc" in name or "Capture" in name for name in stand_in.calls)


def test_hints_crops_and_odd_photos_agree_with_the_cpu(gpu, cpu, picture):
    known = cpu.embed(picture)
    cases = [
        (picture, {"box": known.box}),
        (picture, {"keypoints": known.keypoints}),
        (picture, {"side": "left"}),
        (picture.crop((0, 90, *picture.size)), {}),
        (picture.point(lambda level: min(level * 3 // 2, 255)), {}),
        (picture.resize((2101, 2101)), {}),
        (ImageOps.pad(picture.rotate(70), (3000, 400), color="grey"), {}),
        (picture.crop((-500, -500, 900, 900)), {}),
    ]
    for image, hints in cases:
        assert_same(gpu.embed(image, **hints), cpu.embed(image, **hints))
    crop = palm_crop(PALM)
    assert_same(gpu.embed_palm(crop, side="left"), cpu.embed_palm(crop, side="left"))
    for size in ((1, 1), (3, 5000)):
        with pytest.raises(thenar.NoHandError):
            gpu.embed(Image.new("RGB", size))


def test_batches_keep_order_and_a_bad_item_costs_only_itself(gpu, stand_in, picture):
    wide = ImageOps.pad(picture, (640, 480))
    sources = [PALM, "missing.jpg", wide, BLANK, STRANGER, OTHER_HAND, SAME_HAND] * 2
    outcomes = list(gpu.embed_many(sources))
    assert [outcome.source for outcome in outcomes] == sources
    assert [type(o.error) for o in outcomes[1:4:2]] == [thenar.ImageError, thenar.NoHandError]
    for number, outcome in enumerate(outcomes[:7]):
        for later in outcomes[number::7] if outcome.templates else ():
            assert_same(later.templates[0], outcome.templates[0], 0.99)
        assert (
            not outcome.templates
            or thenar.match(outcome.templates[0], gpu.embed(outcome.source)).score > 0.99
        )


def test_threads_share_two_workspaces_and_closing_frees_all(stand_in):
    recognizer = thenar.Recognizer(backend="tensorrt")
    paths, streams = [PALM, STRANGER, OTHER_HAND] * 4, stand_in.calls["cuStreamCreate"]
    with ThreadPoolExecutor(5) as pool:
        assert list(pool.map(recognizer.embed, paths)) == [*map(recognizer.embed, paths[:3])] * 4
    assert stand_in.calls["cuStreamCreate"] == streams
    recognizer.close()
    gc.collect()
    assert (stand_in.memory, stand_in.host, stand_in.objects) == ({}, {}, {})


def test_a_frame_on_the_gpu_stays_there(gpu, stand_in, picture):
    pixels = np.asarray(ImageOps.pad(picture, (2560, 2048)))
    expected = gpu.embed(pixels)
    planes = stand_in.frame(pixels.transpose(2, 0, 1).copy())
    bgra = stand_in.frame(np.dstack([pixels[::-1, :, ::-1], pixels[..., 0]]))
    for view in (stand_in.frame(pixels), planes.transpose(1, 2, 0), bgra[::-1, :, 2::-1]):
        stand_in.downloaded = 0
        found = gpu.embed(Frame(view))
        assert stand_in.downloaded < pixels.size / 50 and found.source_sha256 is None
        assert_same(found, expected, 0.99)
        assert thenar.Template.from_bytes(found.to_bytes()) == found
    (outcome,) = gpu.embed_many([Frame(view)])
    assert outcome.templates == [found]
    grey = np.asarray(picture.convert("L"))
    assert_same(gpu.embed(Frame(stand_in.frame(grey))), gpu.embed(grey))


def test_a_frame_is_read_after_its_stream_and_before_it_is_reused(gpu, stand_in):
    frames = [np.asarray(Image.open(path)) for path in (PALM, STRANGER, SAME_HAND)]
    buffer, stream = stand_in.frame(frames[0] * 0), int(stand_in.cuStreamCreate(0))

    def camera():
        for frame in frames:
            stand_in.enqueue(stream, lambda frame=frame: np.copyto(buffer, frame))
            yield Frame(buffer, stream=stream)

    for outcome, frame in zip(gpu.embed_many(camera()), frames, strict=True):
        assert_same(outcome.templates[0], gpu.embed(frame), 0.99)


def test_a_bad_frame_says_why(gpu, stand_in, cpu):
    pixels = np.zeros((64, 64, 3), np.uint8)
    for view, reason in [
        (stand_in.frame(pixels.astype(np.float32)), "uint8"),
        (stand_in.frame(pixels).transpose(2, 0, 1), "permute"),
        (stand_in.frame(pixels)[:0], "limit"),
        (stand_in.frame(pixels, device=1), "device=1"),
        (stand_in.frame(pixels, context=77), "autoprimaryctx"),
        (pixels, "not on a GPU"),
    ]:
        with pytest.raises(thenar.ImageError, match=reason):
            gpu.embed(Frame(view))
    with pytest.raises(thenar.ImageError, match="copy it to the host"):
        cpu.embed(Frame(pixels))


def test_engines_are_built_once_for_each_key(stand_in, tmp_path, monkeypatch, caplog):
    def builds(**options):
        tensorrt._built.clear()
        thenar.Recognizer(backend="tensorrt", **options)
        return len(tensorrt._built)

    with caplog.at_level(logging.INFO):
        assert (builds(), builds()) == (ENGINES, 0)
    assert "building the finder" in caplog.text and "step 1 of 1" in caplog.text
    damaged, *others = (tmp_path / "cache").iterdir()
    assert len(others) == ENGINES - 1 and (tmp_path / "cache").stat().st_mode & 0o077 == 0
    damaged.write_bytes(damaged.read_bytes()[:-9])
    assert (builds(), builds(device=1)) == (1, ENGINES)
    monkeypatch.setattr(tensorrt, "__version__", "11.1.0")
    assert builds() == ENGINES
    monkeypatch.setenv("THENAR_CACHE", str(damaged / "below a file"))
    assert builds() == ENGINES and "set THENAR_CACHE" in caplog.text


@pytest.mark.parametrize(
    ("library", "said"),
    [(None, "not built"), (b"junk", "does not load"), (b"plugin", "with the plugin")],
)
def test_it_says_what_it_aligns_with(stand_in, tmp_path, cpu, library, said):
    if library:
        (tmp_path / "plugin.so").write_bytes(library)
    recognizer = thenar.Recognizer(backend="tensorrt")
    assert said in recognizer.details
    used = {node.op_type for model in tensorrt._built for node in model.graph.node}
    assert ("ThenarSampler" in used) == (library == b"plugin") != ("GridSample" in used)
    assert_same(recognizer.embed(PALM), cpu.embed(PALM))


def test_an_engine_that_samples_the_nearest_pixel_never_answers(stand_in, tmp_path, monkeypatch):
    def nearest(model):
        for node in model.graph.node:
            for attribute in node.attribute:
                if (node.op_type, attribute.name) == ("GridSample", "mode"):
                    attribute.s = b"nearest"

    monkeypatch.setattr(tensorrt, "_tamper", nearest)
    with pytest.raises(thenar.BackendError, match="aligner differs from the reference"):
        thenar.Recognizer(backend="tensorrt")
    assert not list((tmp_path / "cache").glob("aligner*"))


def test_auto_takes_the_fastest_that_works_and_a_name_runs_or_raises(stand_in, monkeypatch, caplog):
    monkeypatch.setattr(tensorrt, "_broken", True)
    assert thenar.Recognizer().backend == "torch"
    assert "could not build an engine: out of memory" in caplog.text
    assert thenar.Recognizer(precision="int8").backend == "cpu"
    with pytest.raises(thenar.BackendError, match="no GPU back end works"):
        thenar.Recognizer(precision="int8", device=0)
    with pytest.raises(thenar.BackendError, match="no GPU 2"):
        thenar.Recognizer(backend="cuda", device=2)
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    with pytest.raises(thenar.BackendError, match="thenar doctor"):
        thenar.Recognizer(backend="tensorrt")
    runtimes.install_onnxruntime(monkeypatch, stand_in, falls_back=True)
    with pytest.raises(thenar.BackendError, match="cannot load CUDA"):
        thenar.Recognizer(backend="cuda")
    stand_in.failing["cuInit"] = Status.CUDA_ERROR_NO_DEVICE
    assert thenar.Recognizer().backend == "cpu"
    with pytest.raises(thenar.BackendError, match="NO_DEVICE"):
        thenar.Recognizer(backend="torch")


def test_running_out_of_memory_is_an_error_that_passes(gpu, stand_in, picture, cpu):
    large = picture.resize((1500, 1500))
    stand_in.failing["cuMemAlloc"] = Status.CUDA_ERROR_OUT_OF_MEMORY
    with pytest.raises(thenar.BackendError, match="OUT_OF_MEMORY"):
        gpu.embed(large)
    stand_in.failing.clear()
    assert_same(gpu.embed(large), cpu.embed(large))


def test_a_bundle_without_reference_outputs_still_runs(stand_in, tmp_path, cpu):
    folder = shutil.copytree(DEFAULT, tmp_path / "bundle")
    manifest = json.loads((folder / "manifest.json").read_text())
    del manifest["sha256"]["reference.npz"]
    (folder / "manifest.json").write_text(json.dumps(manifest))
    assert_same(thenar.Recognizer(folder, "cuda").embed(PALM), cpu.embed(PALM))


def test_doctor_verifies_every_back_end(stand_in, capsys, monkeypatch):
    monkeypatch.setattr(
        "thenar.frontend.cli.doctor.PRECISIONS", {"tensorrt": ["fp16"], "cpu": ["int8"]}
    )
    assert main(["doctor", "--verify", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    states = {finding["name"]: finding for finding in report["findings"]}
    assert (report["backend"], states["gpu"]["state"]) == ("tensorrt", "0: Stand-in 0, sm_87")
    assert "THENAR_PLUGIN=1" in states["plugin"]["fix"]
    assert [check["passed"] for check in report["verified"]] == [True, True]
    stand_in.failing["cuGraphLaunch"] = Status.CUDA_ERROR_ILLEGAL_ADDRESS
    assert main(["doctor", "--verify", "--backend", "cpu"]) == 1
    assert "FAILED" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("installed", "jetson", "fix"),
    [
        ({"onnxruntime": "1.28.0", "onnxruntime-gpu": "1.28.0"}, False, "uninstall -y onnxruntime"),
        ({"onnxruntime-gpu": "1.30.0"}, False, "onnxruntime-gpu<1.29"),
        ({"opencv-python": "4", "opencv-python-headless": "5"}, False, "uninstall -y opencv"),
        ({"opencv-python-headless": "5"}, True, "uninstall -y opencv-python-headless"),
        ({"tensorrt-cu12": "10", "tensorrt-cu13": "11"}, False, "tensorrt-cu12-libs"),
    ],
)
def test_each_clash_has_its_fix(installed, jetson, fix):
    (finding,) = clashes(installed, jetson)
    assert fix in finding.fix


def test_a_rehearsal_of_the_gpu_benchmarks(stand_in, monkeypatch):
    import gpu_checks
    import gpu_timings

    sizes = dict.fromkeys(["ROUNDS", "REPEATS", "SMALL_PHOTOS", "LARGE_PHOTOS", "TEMPLATES"], 1)
    for name, value in (sizes | {"DEVICE": "cpu"}).items():
        monkeypatch.setattr(gpu_timings, name, value)
    # The stand-in knows only the addresses of frames that a test has put on it.
    monkeypatch.setattr("thenar.backends.nvidia.frames._check_place", lambda *_: None)
    gpu = gpu_checks.Gpu(0)
    rows = [*gpu_timings.time_sampler(gpu, 3), *gpu_timings.time_backend(gpu, 1)]
    rows += [*gpu_checks.compare("cuda"), *gpu_timings.time_matcher()]
    assert len(rows) == 13 and [row.outcome for row in rows].count("passed") == 3
