import ctypes
import os
import shutil
import signal
import sys
import weakref
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from PIL import Image

import thenar
from thenar.frontend.cli import main
from thenar.template.packing import pack
from thenar.template.value import Maps

# These tests are the CPU's. benchmarks/gpu checks a real GPU.
os.environ["CUDA_VISIBLE_DEVICES"] = ""
# A run in the background inherits an ignored Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")
# A default install has no training tree to test.
collect_ignore = [] if find_spec("torch") else ["export"]

EXAMPLES = Path(__file__).parent.parent / "examples"
PALM = EXAMPLES / "person1_right_a.jpg"
SAME_HAND = EXAMPLES / "person1_right_b.jpg"
OTHER_HAND = EXAMPLES / "person1_left.jpg"
STRANGER = EXAMPLES / "person2_right.jpg"
BACK = EXAMPLES / "person2_back.jpg"
# What an altered copy of a photo must still score: far above any stranger.
SAME_PHOTO = 0.5
posix_only = pytest.mark.skipif(
    sys.platform == "win32", reason="needs fork, signals, modes, links or a name that Windows bans"
)


@pytest.fixture
def picture():
    with Image.open(PALM) as image:
        return image.convert("RGB")


@pytest.fixture(scope="session")
def template():
    return thenar.embed(PALM)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("THENAR_DATA"):
        pytest.skip("THENAR_DATA does not name a folder of real photos")
    return Path(os.environ["THENAR_DATA"])


@pytest.fixture
def run(capsys):
    def call(*arguments):
        return main([str(argument) for argument in arguments]), *capsys.readouterr()

    return call


def is_private(path):
    """Whether other users are kept from a file."""
    if sys.platform != "win32":
        return os.stat(path).st_mode & 0o077 == 0
    api, access_list = ctypes.windll.advapi32, 4
    descriptor, text = ctypes.create_string_buffer(4096), ctypes.c_wchar_p()
    needed = ctypes.byref(ctypes.c_ulong())
    assert api.GetFileSecurityW(str(path), access_list, descriptor, len(descriptor), needed)
    assert api.ConvertSecurityDescriptorToStringSecurityDescriptorW(
        descriptor, 1, access_list, ctypes.byref(text), None
    )
    # Everyone, the users, and those who are signed in.
    return not any(f";{group})" in text.value for group in ("WD", "BU", "AU"))


def made_up(seed, hidden=(), slide=0, kind="hand", side="right", baseline=0.0, blur=0.0):
    """Random features, with some regions hidden and the palm's slid down by whole cells."""
    random = np.random.default_rng(seed)
    palm = np.roll(random.normal(size=(1, 32, 32, 8)), slide, axis=1)
    digits = random.normal(size=(5, 32, 8, 4))
    shown = np.array([region not in hidden for region in range(6)])[:, None, None]
    return pack(
        (
            Maps(palm, np.broadcast_to(shown[:1], palm.shape[:3]), np.full(1, baseline)),
            Maps(digits, np.broadcast_to(shown[1:], digits.shape[:3]), np.full(5, baseline)),
        ),
        kind=kind,
        blur=blur,
        side=side,
        box=(0, 0, 1, 1),
        keypoints=np.zeros((42, 2)),
        model_id="00" * 16,
        source_sha256="00" * 32,
    )


@pytest.fixture(scope="session")
def people(tmp_path_factory):
    """A folder for each of six drawn people: three photos of the right hand and one of the left."""
    pytest.importorskip("torch")
    from thenar_export.drawing.photo import draw_photo

    folder = tmp_path_factory.mktemp("people")
    for person in range(6):
        (own := folder / f"person {person}").mkdir()
        for pose, side in enumerate(["right", "right", "right", "left"]):
            draw_photo(100 + person, side, pose, size=256).save(own / f"{pose}.jpg", quality=92)
    return folder


def changed_somewhere(table, data):
    """One value of nested dicts and lists becomes something odd."""
    holder = table
    while True:
        key = data.draw(
            st.sampled_from([*holder] if isinstance(holder, dict) else range(len(holder)))
        )
        if (
            not isinstance(holder[key], dict | list)
            or not holder[key]
            or data.draw(st.integers(0, 5)) == 5
        ):
            break
        holder = holder[key]
    holder[key] = data.draw(st.sampled_from([None, "x", [], {}, -1, 0, 9e5, 10**400, np.nan, True]))
    return table


def side_by_side(*paths, size=480):
    scene = Image.new("RGB", (size * len(paths), size))
    for n, path in enumerate(paths):
        scene.paste(Image.open(path).resize((size, size)), (size * n, 0))
    return scene


def write_video(path, pictures, rate=10):
    codec = cv2.VideoWriter.fourcc(*("MJPG" if path.suffix == ".avi" else "mp4v"))
    writer = cv2.VideoWriter(str(path), codec, rate, pictures[0].size)
    for picture in pictures:
        writer.write(np.ascontiguousarray(np.asarray(picture)[..., ::-1]))
    writer.release()
    return path


def palm_crop(path):
    points = thenar.embed(path).keypoints[:9]
    with Image.open(path) as image:
        return image.crop((*points.min(axis=0).tolist(), *points.max(axis=0).tolist()))


@pytest.fixture(scope="session")
def kernels_on_cpu(tmp_path_factory):
    pytest.importorskip("cuda.bindings")
    if not shutil.which("g++"):
        pytest.skip("the stand-in for a GPU needs g++")
    from standins.driver import build_kernels

    return build_kernels(tmp_path_factory.mktemp("kernels"))


@pytest.fixture
def stand_in(kernels_on_cpu, monkeypatch, tmp_path, template):
    """A stand-in GPU with all three runtimes. `template` makes the default Recognizer before it."""
    from standins import runtimes, tensorrt
    from standins.driver import Driver
    from thenar.backends.nvidia import tensorrt as runtime
    from thenar.backends.nvidia.driver import _release

    driver = Driver(kernels_on_cpu).install(monkeypatch)
    monkeypatch.setenv("THENAR_CACHE", str(tmp_path / "cache"))
    monkeypatch.setitem(sys.modules, "tensorrt", tensorrt)
    monkeypatch.setattr(runtime, "PLUGIN_FILE", tmp_path / "plugin.so")
    for name, value in {"_driver": driver, "_plugins": [], "_built": []}.items():
        monkeypatch.setattr(tensorrt, name, value)
    runtimes.install_onnxruntime(monkeypatch, driver)
    runtimes.install_torch(monkeypatch, driver)
    runtime.load_plugin.cache_clear()
    yield driver
    # Whatever outlives the test must not hand the stand-in's memory to the real driver.
    for finalizer, info in [*weakref.finalize._registry.items()]:
        if info.func is _release:
            finalizer.detach()
    assert not driver.contexts
