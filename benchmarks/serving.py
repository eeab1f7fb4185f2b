"""10,000 good and bad requests to one worker.

Each is timed from writing its line to reading the reply, and then as a plain call in this process.
"""

import base64
import json
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

import thenar
from meter import THENAR, milliseconds, peak_megabytes
from protocol import EXAMPLE

_REQUESTS = 10_000


def line(method: str, **params: object) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def refused(path: str) -> None:
    with suppress(thenar.ThenarError):
        thenar.embed(path)


def worker(data: Path, scratch: Path) -> None:
    gallery = thenar.Gallery(scratch / "case.db")
    palm, wall = str(EXAMPLE), str(scratch / "wall.jpg")
    Image.new("RGB", (480, 480), "grey").save(wall)
    stored = thenar.embed(palm).to_bytes()
    sent, read = {"template": base64.b64encode(stored).decode()}, thenar.Template.from_bytes
    gallery.add(palm, "1")
    kinds: dict[str, tuple[bytes, Callable[[], object]]] = {
        "embed": (line("embed", image=palm), lambda: thenar.embed(palm)),
        "match": (line("match", a=sent, b=sent), lambda: thenar.match(read(stored), read(stored))),
        "search": (line("search", image=sent), lambda: gallery.search(read(stored))),
        "no hand": (line("embed", image=wall), lambda: refused(wall)),
        "no file": (line("embed", image="missing"), lambda: refused("missing")),
        "bad template": (line("match", a=sent, b={"template": "AAAA"}), lambda: None),
        "no method": (line("nothing"), lambda: None),
        "not JSON": (b'{"\xff' * 100, lambda: None),
    }
    command, pipe = [*THENAR, "worker", "--gallery", str(gallery.path)], subprocess.PIPE
    added, peaks = defaultdict(list), []
    with subprocess.Popen(command, stdin=pipe, stdout=pipe) as process:

        def ask(request: bytes) -> None:
            assert process.stdin and process.stdout
            process.stdin.write(request + b"\n")
            process.stdin.flush()
            assert process.stdout.readline().endswith(b"}\n")

        for _ in range(_REQUESTS // len(kinds)):
            for name, (request, call) in kinds.items():
                added[name].append(milliseconds(partial(ask, request)) - milliseconds(call))
            peaks.append(peak_megabytes(process.pid))
    for name, times in added.items():
        print(f"{name}: {statistics.median(times):.2f} ms added")
    print(
        f"peak memory: {peaks[len(peaks) // 10]:.0f} MB after a tenth, {peaks[-1]:.0f} MB at last"
    )
