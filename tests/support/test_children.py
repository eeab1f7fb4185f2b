from contextlib import closing

import pytest

from thenar.support.children import Child

ECHO = """
import os, sys, time

def serve():
    for line in sys.stdin.buffer:
        if line == b"crash\\n":
            os.write(1, b"half a line")
            os._exit(1)
        time.sleep(60 if line == b"hang\\n" else 0)
        sys.stdout.buffer.write(line)
        sys.stdout.flush()
"""


@pytest.mark.parametrize(("fault", "patience"), [(b"crash\n", 60), (b"hang\n", 0.1)])
def test_a_crash_is_told_from_a_hang(tmp_path, monkeypatch, fault, patience):
    (tmp_path / "echo.py").write_text(ECHO)
    monkeypatch.syspath_prepend(tmp_path)
    with closing(Child("echo")) as child:
        child.send(b"hello\n")
        assert child.receive(60) == b"hello\n"
        child.send(fault)
        assert (child.receive(patience), child.hung) == (b"", fault == b"hang\n")
        child.send(b"to nobody\n")
        assert child.receive(60) == b""
