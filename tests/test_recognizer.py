import itertools
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

import thenar
from conftest import PALM, SAME_HAND, SAME_PHOTO, STRANGER
from made_files import saved


def test_one_bad_item_costs_only_itself(template):
    sources = [PALM, "missing.jpg", Image.new("RGB", (99, 99)), None, b"junk", PALM] * 4
    outcomes = list(thenar.embed_many(sources))
    assert [outcome.source for outcome in outcomes] == sources
    kinds = [type(outcome.error).__name__ for outcome in outcomes[:5]]
    assert kinds == ["NoneType", "ImageError", "NoHandError", "ImageError", "ImageError"]
    assert [outcome.templates for outcome in outcomes] == [
        [template],
        [],
        [],
        [],
        [],
        [template],
    ] * 4


def test_embed_many_is_lazy():
    taken = itertools.count()
    with thenar.Recognizer(threads=2) as recognizer:
        assert next(recognizer.embed_many(PALM for _ in taken)).templates
    assert next(taken) <= 10


def test_a_reused_buffer_gives_each_frames_own_template():
    frames = [np.asarray(Image.open(path)) for path in (PALM, STRANGER, SAME_HAND)]
    buffer = np.empty_like(frames[0])

    def camera():
        for frame in frames:
            buffer[:] = frame
            yield buffer

    found = [outcome.templates for outcome in thenar.embed_many(camera())]
    assert found == [[thenar.embed(frame)] for frame in frames]


def test_threads_share_a_recognizer():
    paths = [PALM, STRANGER, SAME_HAND] * 8
    with thenar.Recognizer() as recognizer, ThreadPoolExecutor(6) as pool:
        assert list(pool.map(recognizer.embed, paths)) == [thenar.embed(path) for path in paths]
    with pytest.raises(thenar.ThenarError, match="closed"):
        recognizer.embed(PALM)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork")
def test_a_forked_child_works_and_exits():
    program = f"""
import os, signal, sys, numpy as np, PIL.Image, thenar
large = np.asarray(PIL.Image.open({str(PALM)!r}).resize((900, 900)))
recognizer = thenar.Recognizer(threads=2)
def work():
    many = next(recognizer.embed_many([large])).templates
    return recognizer.embed(large), many, thenar.embed(large)
expected = work()
for child in (lambda: work() == expected, lambda: True):
    if not (process := os.fork()):
        signal.alarm(30)
        sys.exit(not child())
    assert os.waitpid(process, 0)[1] == 0
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_precisions_agree(template):
    assert (
        thenar.match(thenar.Recognizer(precision="fp32").embed(PALM), template).score > SAME_PHOTO
    )


@pytest.mark.parametrize("options", [{"backend": "tpu"}, {"threads": 0}, {"precision": "fp4"}])
def test_a_bad_option_is_named(options):
    with pytest.raises(thenar.ArgumentError, match=next(iter(options))):
        thenar.Recognizer(**options)


def test_the_sdk_is_quiet_and_leaves_the_process_alone(tmp_path, picture):
    (tmp_path / "hand.heic").write_bytes(saved(picture, "HEIF"))
    program = f"""
import logging, os, sys, cv2, PIL.Image, PIL.ImageFile
def state():
    return (dict(os.environ), cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS,
            "HEIF" in PIL.Image.OPEN, PIL.ImageFile.LOAD_TRUNCATED_IMAGES, logging.root.handlers[:])
before = state()
def audit(event, _):
    # On Windows, platform.system() asks for the machine's own name, which sends nothing.
    if event.startswith(("socket.", "pickle.")) and event != "socket.gethostname":
        os._exit(9)
sys.addaudithook(audit)
import thenar
assert thenar.match({str(PALM)!r}, "hand.heic").score > {SAME_PHOTO}
assert state() == before and "torch" not in sys.modules
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_the_runtime_has_no_telemetry_uploader():
    (library,) = Path(onnxruntime.__file__).parent.glob("capi/onnxruntime_pybind11_state*")
    assert b"events.data.microsoft.com" not in library.read_bytes()
