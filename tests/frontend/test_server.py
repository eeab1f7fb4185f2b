import base64
import shutil
import socket
import ssl
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

import thenar
from conftest import BACK, OTHER_HAND, PALM, SAME_HAND, STRANGER, posix_only, side_by_side

pytest.importorskip("starlette")
import httpx

from frontend.serving import TOKEN, running_server
from thenar.frontend.server.listening import Address
from thenar.frontend.service.methods import METHODS
from thenar.frontend.service.parsing import MAX_REQUEST_BYTES


def encoded(path):
    return {"bytes": base64.b64encode(path.read_bytes()).decode()}


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    (folder / "root").mkdir()
    shutil.copy(PALM, folder / "root" / "inside.jpg")
    shutil.copy(SAME_HAND, folder / "root-sibling.jpg")
    return folder


@pytest.fixture(scope="module")
def server(case):
    with running_server("--gallery", case / "g.db", "--root", case / "root") as running:
        yield running


def test_it_listens_on_loopback_and_only_health_is_open(server):
    assert server.url.startswith("http://127.0.0.1:")
    with httpx.Client(base_url=server.url, trust_env=False) as stranger:
        assert stranger.get("/health").json() == {"status": "ok"}
        for path in ("/metrics", "/openapi.json", "/nothing", *(f"/v1/{m}" for m in METHODS)):
            assert stranger.post(path).status_code == 401
        for header in (b"Bearer", b"Bearer \xff", f"Basic {TOKEN}", f"Bearer {TOKEN}x"):
            assert stranger.post("/v1/info", headers={"Authorization": header}).status_code == 401


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "192.0.2.1", ""])
def test_another_address_needs_tls(host):
    """An Address only holds its values: nothing is opened here."""
    with pytest.raises(thenar.ArgumentError, match="needs --tls-cert" if host else "IP address"):
        Address(host, 8000)


@pytest.mark.parametrize(
    ("options", "reason"),
    [(["--root", "no such folder"], "no folder"), (["--tls-cert", PALM], "cannot be used")],
)
def test_a_mistyped_start_is_refused(run, options, reason):
    status, _, error = run("serve", "--port", 0, *options)
    assert status == 1 and reason in error


def test_uploads_give_the_sdks_answers(server, template):
    expected = thenar.match(PALM, SAME_HAND).score
    assert server.result("match", a=encoded(PALM), b=encoded(SAME_HAND))["score"] == expected
    files = {"a": template.to_bytes(), "b": SAME_HAND.read_bytes()}
    assert server.client.post("/v1/match", files=files).json()["score"] == expected
    classical = server.client.post(
        "/v1/match", files=files | {"a": PALM.read_bytes()}, data={"method": "blpoc-dog"}
    )
    assert classical.status_code == 200, classical.text
    assert classical.json()["score"] == thenar.match(PALM, SAME_HAND, method="blpoc-dog").score


def test_a_forms_fields_take_their_params_types(server):
    photo = {"image": PALM.read_bytes()}
    fields = {"person": "17", "gallery": "form.db", "image.box": "[0, 0, 480, 480]"}
    assert server.client.post("/v1/add", files=photo, data=fields).status_code == 200
    references = [("image", path.read_bytes()) for path in (SAME_HAND, OTHER_HAND)]
    fields = {"k": "1", "people": "17", "by_person": "true", "gallery": "form.db"}
    (found,) = server.client.post("/v1/search", files=references, data=fields).json()["candidates"]
    assert (found["person"], found["reference"], len(found["scores"])) == ("17", 0, 2)
    assert server.client.post("/v1/embed", files=photo, data={"image.sied": "x"}).status_code == 400


def test_a_batch_gives_each_request_its_own_answer(server, tmp_path):
    side_by_side(PALM, STRANGER).save(two := tmp_path / "two.png")
    Image.new("RGB", (200, 200), "grey").save(wall := tmp_path / "wall.png")
    images = [*map(encoded, (PALM, STRANGER, BACK, two, wall)), {"bytes": "AAAA"}, "../g.db"]
    requests = [{"image": image, "all": every} for image in images for every in (False, True)]
    requests.append({"image": encoded(two) | {"hand": 1}})
    alone = [server.post("embed", **params).json() for params in requests]
    batches = server.metric("thenar_batches_total")
    (decoder, *_) = sorted(server.decoders(), key=lambda process: process.create_time())
    decoder.suspend()
    with ThreadPoolExecutor(len(requests)) as pool:
        together = pool.map(lambda params: server.post("embed", **params).json(), requests)
        wait_until(lambda: server.metric("thenar_requests_under_way") == len(requests))
        decoder.resume()
    assert list(together) == alone
    assert server.metric("thenar_batches_total") - batches <= 3


def test_a_relative_source_starts_at_the_root_too(server):
    server.result("add", image="inside.jpg", gallery="relative.db")
    assert server.result("erase", source="inside.jpg", gallery="relative.db") == {"erased": 1}


def test_no_path_outside_the_root_is_read(server, case):
    assert server.result("embed", image="inside.jpg")["side"] == "right"
    for outside in (str(case / "root-sibling.jpg"), "../root-sibling.jpg", "../missing.jpg"):
        for method, params in [
            ("embed", {"image": outside}),
            ("add", {"image": {"path": outside}}),
            ("match", {"a": "inside.jpg", "b": outside, "report": {}}),
            ("search", {"image": "inside.jpg", "gallery": outside}),
            ("info", {"gallery": outside}),
            ("index", {"folder": outside}),
            ("index", {"folder": ".", "people": outside}),
        ]:
            assert server.post(method, **params).status_code == 403, (method, params)


@posix_only
def test_a_link_does_not_lead_out_of_the_root(server, case):
    (case / "root" / "link.jpg").symlink_to(case / "root-sibling.jpg")
    assert server.post("embed", image="link.jpg").status_code == 403


def test_a_report_pictures_no_record_outside_the_root(server, case):
    shutil.copy(SAME_HAND, case / "root" / "copy.jpg")
    pictures = []
    for number, source in enumerate([case / "root" / "copy.jpg", case / "root-sibling.jpg"]):
        with thenar.Gallery(case / "root" / f"report{number}.db") as gallery:
            gallery.add(source)
        found = server.result("search", image=encoded(PALM), gallery=gallery.path.name, report={})
        pictures.append(found["report"].count("data:image/"))
    assert pictures[0] > pictures[1]


def test_a_body_past_the_limit_is_refused_unread(server):
    address = httpx.URL(server.url)
    with socket.create_connection((address.host, address.port)) as connection:
        connection.sendall(
            f"POST /v1/embed HTTP/1.1\r\nHost: here\r\nAuthorization: Bearer {TOKEN}\r\n"
            f"Content-Length: {MAX_REQUEST_BYTES + 1}\r\n\r\n".encode()
        )
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_with_no_options_it_makes_a_token_takes_no_path_and_logs_nothing():
    with running_server(token="", log=subprocess.PIPE) as server:
        assert server.post("embed", image=str(PALM)).status_code == 403
        assert server.post("embed", image=encoded(PALM)).status_code == 200
        assert server.post("embed", image={"template": "AAAA"}).status_code == 422
        server.client.get("/health?token=careless")
        server.process.kill()
        assert server.process.communicate() == (b"", b"")


@posix_only
def test_stopping_finishes_requests_and_the_job(tmp_path):
    (tmp_path / "photos").mkdir()
    shutil.copy(STRANGER, tmp_path / "photos")
    with running_server("--gallery", tmp_path / "g.db", "--root", tmp_path) as server:
        server.result("index", folder="photos")
        with ThreadPoolExecutor() as pool:
            adding = pool.submit(server.result, "add", image=encoded(PALM), person="ann")
            wait_until(lambda: adding.done() or server.metric("thenar_requests_under_way"))
            server.process.terminate()
        assert adding.result()["id"] and server.process.wait() == 0
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert len(gallery) == 2


def test_over_tls_an_acknowledged_add_survives_a_kill(tmp_path, template):
    authority = pytest.importorskip("trustme").CA()
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "pem")
    authority.configure_trust(context := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    options = "--gallery", tmp_path / "g.db", "--tls-cert", tmp_path / "pem"
    with running_server(*options, verify=context) as server:
        assert server.url.startswith("https://")
        server.client.post("/v1/add", files={"image": template.to_bytes()}).raise_for_status()
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        assert len(gallery) == 1
