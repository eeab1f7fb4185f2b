"""The server's queue and its decoding processes, with small limits and stand-in faults."""

import asyncio
import base64
import threading
from contextlib import closing

import pytest

from conftest import PALM

pytest.importorskip("starlette")
import httpx

from thenar.frontend.server import admission, decoder_pool
from thenar.frontend.server.app import Application
from thenar.frontend.server.dispatch import Dispatcher
from thenar.frontend.server.settings import ServerSettings
from thenar.frontend.service import parsing
from thenar.frontend.service.params import EmbedParams
from thenar.support.children import Child

# A decoding process that meets a crash or a hang in files with these contents.
FAULTY = """
import os, time
from thenar.frontend.server.decoder_process import serve
from thenar.frontend.service.state import Service

def opened(self, image, sound=Service.opened):
    if image.content == b"crash":
        os._exit(1)
    time.sleep(600 if image.content == b"hang" else 0)
    return sound(self, image)

Service.opened = opened
"""


def embedding(content):
    return parsing.checked({"image": {"bytes": content}}, EmbedParams)


@pytest.mark.parametrize(
    ("fault", "patience", "message"), [(b"crash", 600, "crashed"), (b"hang", 2, "hung")]
)
def test_a_decoders_fault_costs_one_request(tmp_path, monkeypatch, fault, patience, message):
    (tmp_path / "faulty.py").write_text(FAULTY)
    monkeypatch.syspath_prepend(tmp_path)
    queued = threading.Event()
    monkeypatch.setattr(decoder_pool, "Child", lambda *_: queued.wait() and Child("faulty"))
    settings = ServerSettings(threads=1)
    with closing(
        decoder_pool.DecoderPool(settings, processes=1, batch=8, patience=patience)
    ) as pool:
        photo = PALM.read_bytes()
        first, before, bad, after = [
            pool.submit("embed", embedding(content)) for content in (photo, photo, fault, photo)
        ]
        queued.set()
        assert first.result() == before.result() == after.result()
        assert str(bad.exception()) == f"the decoder {message}"


@pytest.fixture(scope="module")
def exchange():
    """Runs a coroutine that is given a client of the application, with no socket between."""

    async def converse(talk):
        transport = httpx.ASGITransport(Application(dispatcher, "t"))
        async with httpx.AsyncClient(
            transport=transport, base_url="http://here", headers={"Authorization": "Bearer t"}
        ) as client:
            return await talk(client)

    with closing(Dispatcher(ServerSettings(threads=1))) as dispatcher:
        yield lambda talk: asyncio.run(converse(talk))


def test_a_chunked_body_is_bounded_too(exchange, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_REQUEST_BYTES", 1000)

    async def endless():
        while True:
            yield base64.b64encode(bytes(300))

    assert exchange(lambda client: client.post("/v1/embed", content=endless())).status_code == 413


@pytest.mark.parametrize(("limit", "value"), [("MAX_REQUESTS", 1), ("MAX_BYTES_HELD", 11)])
def test_a_full_queue_refuses_until_a_stalled_upload_times_out(exchange, monkeypatch, limit, value):
    monkeypatch.setattr(admission, limit, value)
    monkeypatch.setattr(admission, "BODY_SECONDS", 0.5)

    async def talk(client):
        stalled = asyncio.Event()

        async def stalling():
            yield b" " * 10
            stalled.set()
            await asyncio.sleep(600)

        slow = asyncio.create_task(client.post("/v1/info", content=stalling()))
        await stalled.wait()
        refused = await client.post("/v1/info", json={})
        return refused, await slow, await client.post("/v1/info", json={})

    refused, slow, later = exchange(talk)
    assert (refused.status_code, slow.status_code, later.status_code) == (503, 408, 200)
    assert refused.headers["Retry-After"]


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("application/json", b"{"),
        ("application/json", b"null"),
        ("multipart/form-data", b"no boundary"),
        ("multipart/form-data; boundary=x", b"--x\r\n\xff\xff\r\n\r\n"),
        ("multipart/form-data; boundary=x; charset=nonsense", b"--x\r\nA: b\r\n\r\nc\r\n--x--"),
    ],
)
def test_a_malformed_body_is_the_clients_fault(exchange, content_type, body):
    headers = {"Content-Type": content_type}
    response = exchange(lambda client: client.post("/v1/embed", content=body, headers=headers))
    assert response.status_code == 400 and response.json()["error"]["message"]
