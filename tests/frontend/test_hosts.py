import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thenar
from conftest import EXAMPLES, PALM, SAME_HAND

HEADERS = [Path("/usr/include", name) for name in ("Poco", "nlohmann")]


def check_host(*host):
    command = [*host, Path(sys.executable).with_name("thenar"), PALM]
    done = subprocess.run([*command, SAME_HAND], capture_output=True, text=True, check=True)
    assert float(done.stdout.split()[1]) == pytest.approx(thenar.match(PALM, SAME_HAND).score)
    done = subprocess.run([*command, EXAMPLES / "Host.java"], capture_output=True, text=True)
    assert done.returncode == 1 and "ImageError" in done.stderr


@pytest.mark.skipif(
    not (shutil.which("g++") and all(folder.is_dir() for folder in HEADERS)),
    reason="needs g++, libpoco-dev and nlohmann-json3-dev",
)
def test_the_cpp_host_drives_a_real_worker(tmp_path):
    build = ["g++", "-std=c++17", "-Wall", "-Werror", EXAMPLES / "host.cpp", "-lPocoFoundation"]
    subprocess.run([*build, "-o", tmp_path / "host"], check=True)
    check_host(tmp_path / "host")


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_the_java_host_drives_a_real_worker():
    check_host("java", EXAMPLES / "Host.java")
