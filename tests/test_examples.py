import runpy
import sys
from types import SimpleNamespace

import cv2

import thenar
from conftest import BACK, EXAMPLES, PALM, SAME_HAND


def run(name, monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out.splitlines()


def test_comparing_a_pair(monkeypatch, capsys):
    score, rate = run("compare.py", monkeypatch, capsys, PALM, SAME_HAND)
    assert score == f"score {thenar.match(PALM, SAME_HAND).score:.3f}" and "at most" in rate


def test_indexing_and_searching(people, tmp_path, monkeypatch, capsys):
    photo = people / "person 2" / "0.jpg"
    totals, *found = run(
        "index_and_search.py", monkeypatch, capsys, people, tmp_path / "g.db", photo
    )
    assert "'hands': 24" in totals and len(found) == 3 and all("person 2" in line for line in found)


def test_the_camera_loop_on_a_video_file(tmp_path, monkeypatch, capsys):
    frames = [cv2.imread(str(path)) for path in (SAME_HAND, BACK)]
    video, size = str(tmp_path / "camera.avi"), frames[0].shape[1::-1]
    writer = cv2.VideoWriter(video, cv2.VideoWriter.fourcc(*"MJPG"), 5, size)
    for frame in frames:
        writer.write(frame)
    writer.release()
    _, palm, back = run("camera_loop.py", monkeypatch, capsys, PALM, video)
    assert palm.startswith("right palm") and float(palm.split()[-1]) > 0.25
    assert "back" in back and "score" not in back


def test_the_pycuda_example_on_a_stand_in(stand_in, monkeypatch, capsys):
    from standins.driver import Frame

    gpuarray = SimpleNamespace(to_gpu=lambda pixels: Frame(stand_in.frame(pixels)))
    monkeypatch.setitem(sys.modules, "pycuda", SimpleNamespace(gpuarray=gpuarray))
    monkeypatch.setitem(sys.modules, "pycuda.autoprimaryctx", SimpleNamespace())
    (line,) = run("pycuda_frame.py", monkeypatch, capsys, PALM)
    assert line.startswith("right palm") and line.endswith("tensorrt")
