"""`thenar serve` on loopback: its rate against embed_many's, its memory, and a kill.

python benchmarks/http_server.py [--clients 32] [--photos 3000] [--requests 10000] [--adds 300]
"""

import argparse
import base64
import http.client
import json
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import thenar
from meter import THENAR

_EXAMPLES = Path(__file__).parent.parent / "examples"
_PHOTOS = sorted(_EXAMPLES.glob("person?_right*.jpg"))
_TOKEN = "benchmark"
_MEMORY_SAMPLES = 10
_ROUNDS = 3


class Question(NamedTuple):
    method: str
    body: bytes
    status: int = 200
    token: str = _TOKEN


class Server(NamedTuple):
    process: psutil.Process
    port: int

    def connect(self) -> http.client.HTTPConnection:
        """The standard library's client, since it takes the least of the cores that we share."""
        return http.client.HTTPConnection("127.0.0.1", self.port)

    def family(self) -> list[psutil.Process]:
        return [self.process, *self.process.children()]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self.family())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.family()) / 1e6


@contextmanager
def serving(gallery: Path) -> Iterator[Server]:
    command = [*THENAR, "serve", "--port", "0", "--json", "--gallery", str(gallery)]
    environment = os.environ | {"THENAR_TOKEN": _TOKEN}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        assert process.stdout
        try:
            url = json.loads(process.stdout.readline())["url"]
            yield Server(psutil.Process(process.pid), int(url.rpartition(":")[2]))
        finally:
            process.kill()


def body(**params: object) -> bytes:
    return json.dumps(params).encode()


def image(form: str, content: bytes) -> dict[str, str]:
    return {form: base64.b64encode(content).decode()}


def ask(connection: http.client.HTTPConnection, call: Question) -> None:
    headers = {"Authorization": f"Bearer {call.token}"}
    connection.request("POST", f"/v1/{call.method}", call.body, headers)
    response = connection.getresponse()
    text = response.read()
    if response.status != call.status:
        raise SystemExit(f"{call.method} gave {response.status}: {text[:200]!r}")


def ask_all(server: Server, calls: Sequence[Question], total: int, clients: int) -> None:
    waiting = islice(cycle(calls), total)

    def client(_: int) -> None:
        with closing(server.connect()) as connection:
            for call in waiting:
                ask(connection, call)

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))


def rate(server: Server, photos: int, clients: int) -> None:
    files = [path.read_bytes() for path in _PHOTOS]
    calls = [Question("embed", body(image=image("bytes", file))) for file in files]
    ask_all(server, calls, 4 * clients, clients)
    list(thenar.embed_many(files * 4))

    def measured(job: Callable[[], object]) -> tuple[float, float]:
        began, cpu = time.perf_counter(), time.process_time() + server.cpu_seconds()
        job()
        return time.perf_counter() - began, time.process_time() + server.cpu_seconds() - cpu

    def embed_here() -> None:
        outcomes = thenar.embed_many(islice(cycle(files), photos // _ROUNDS))
        assert all(outcome.templates for outcome in outcomes)

    # In turns, so that whatever else the machine does weighs on both alike.
    jobs = embed_here, partial(ask_all, server, calls, photos // _ROUNDS, clients)
    rounds = [[measured(job) for job in jobs] for _ in range(_ROUNDS)]
    (direct, direct_cpu), (served, served_cpu) = np.sum(rounds, axis=0)
    print(f"embed_many: {photos / direct:.0f} photos a second")
    print(f"{clients} clients: {photos / served:.0f} a second, {direct / served:.0%} of that")
    print(f"by CPU time, clients included: {direct_cpu / served_cpu:.0%}")


def memory(server: Server, requests: int, clients: int) -> None:
    photo = image("bytes", _PHOTOS[0].read_bytes())
    stored = image("template", thenar.embed(_PHOTOS[0]).to_bytes())
    ask_all(server, [Question("add", body(image=stored, person="first"))], 1, 1)
    calls = [
        Question("embed", body(image=photo)),
        Question("match", body(a=stored, b=stored)),
        Question("search", body(image=photo)),
        Question("hands", body()),
        Question("embed", body(image=image("bytes", bytes(30_000))), 422),
        Question("match", body(a=stored, b={"template": "AAAA"}), 422),
        Question("embed", body(image="photo.jpg"), 403),
        Question("embed", b'{"\xff' * 1000, 400),
        Question("nothing", body(), 404),
        Question("info", body(), 401, token="wrong"),
    ]
    samples = []
    for _ in range(_MEMORY_SAMPLES):
        ask_all(server, calls, requests // _MEMORY_SAMPLES, clients)
        samples.append(f"{server.megabytes():.0f}")
    print(f"MB in all processes after each tenth of {requests:,} requests: {' '.join(samples)}")


def kill(server: Server, gallery: Path, adds: int, clients: int) -> None:
    stored = image("template", thenar.embed(_PHOTOS[1]).to_bytes())
    names = map(str, count())
    acknowledged: set[str] = set()
    enough = threading.Event()

    def client() -> None:
        with closing(server.connect()) as connection, suppress(OSError, http.client.HTTPException):
            for name in names:
                ask(connection, Question("add", body(image=stored, person=name)))
                acknowledged.add(name)
                if len(acknowledged) >= adds:
                    enough.set()

    with ThreadPoolExecutor(clients) as pool:
        running = [pool.submit(client) for _ in range(clients)]
        for future in running:
            future.add_done_callback(lambda _: enough.set())
        enough.wait()
        server.process.kill()
    for future in running:
        future.result()
    with thenar.Gallery(gallery, create=False) as reopened:
        lost = acknowledged - {hand.person for hand in reopened.hands()}
    print(f"kill -9 after {len(acknowledged)} acknowledged adds: {len(lost)} lost")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--photos", type=int, default=3000)
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--adds", type=int, default=300)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Path(scratch, "case.db")
        with serving(gallery) as server:
            rate(server, options.photos, options.clients)
            memory(server, options.requests, options.clients)
            kill(server, gallery, options.adds, options.clients)


if __name__ == "__main__":
    main()
