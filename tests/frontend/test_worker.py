import base64
import io
import json
import subprocess
import sys
from contextlib import closing
from functools import partial

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import thenar
from conftest import PALM, SAME_HAND, STRANGER, side_by_side
from thenar.api import shared_recognizer
from thenar.frontend import worker
from thenar.frontend.service import parsing
from thenar.frontend.service.failures import Code
from thenar.frontend.service.methods import METHODS
from thenar.frontend.service.state import Service


def request(name, number=1, **params):
    return json.dumps({"jsonrpc": "2.0", "id": number, "method": name, "params": params}).encode()


def service_for(gallery):
    return closing(
        Service(recognizer=shared_recognizer, gallery=str(gallery), calibration=None, roots=None)
    )


def exchange(service, *lines):
    worker.serve(io.BytesIO(b"\n".join(lines)), out := io.BytesIO(), service)
    return [json.loads(line) for line in out.getvalue().splitlines()]


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with service_for(tmp_path_factory.mktemp("worker") / "g.db") as service:
        exchange(service, request("add", image=str(STRANGER)))
        yield partial(exchange, service)


def test_a_real_worker_answers_every_line_and_prints_nothing_else(tmp_path, template):
    encoded = {"bytes": base64.b64encode(SAME_HAND.read_bytes()).decode()}
    stored = {"template": base64.b64encode(template.to_bytes()).decode()}
    lines = [
        b"\xef\xbb\xbf" + request("embed", image=str(PALM)) + b"\r",
        b"{nonsense",
        b"",
        request("match", a=stored, b=encoded),
        request("add", image=encoded, person="ann"),
        request("search", image=str(PALM), k=1),
        request("info"),
        request("erase", person="ann"),
    ]
    command = [sys.executable, "-m", "thenar", "worker", "--gallery", tmp_path / "g.db"]
    done = subprocess.run(command, input=b"\n".join(lines), capture_output=True, check=True)
    replies = [json.loads(line).get("result") for line in done.stdout.splitlines()]
    embedded, bad, matched, _, found, info, erased = replies
    assert (embedded["template"], bad) == (stored["template"], None)
    assert matched["score"] == thenar.match(PALM, SAME_HAND).score
    assert (found["candidates"][0]["person"], info["templates"], erased) == (
        "ann",
        1,
        {"erased": 1},
    )


@pytest.mark.parametrize(
    ("line", "code"),
    [
        (b"\xff", -32700),
        (b"[" * 100_000, -32700),
        (b'{"id": NaN}', -32700),
        (b"[]", -32600),
        (b'{"jsonrpc": "2.0", "method": "info", "id": 1e999}', -32600),
        (b'{"jsonrpc": "2.0", "method": "info", "id": 1, "params": null}', -32600),
        (b'{"jsonrpc": "2.0", "method": "info", "id": 1, "params": "gallery"}', -32600),
        (request("erase", persons="ann"), -32602),
        (request("close"), -32601),
        (request("match", a=str(PALM)), -32602),
        (request("embed", image={"bytes": "é"}), -32602),
        (request("embed", image="missing.jpg"), 1),
        (request("embed", image={"path": str(PALM), "surface": "back"}), 2),
        (request("embed", image={"template": "AAAA"}), 6),
        (request("search", image=str(PALM), gallery="missing.db"), 7),
        (b"[" + b"0," * 200_000 + b"0]", 13),
    ],
    ids=lambda value: str(value)[:20],
)
def test_errors_have_stable_codes(ask, line, code):
    error, after = ask(line, request("info"))
    assert (error["error"]["code"], after["result"]["protocol"]) == (code, 1)


def test_an_oversized_line_is_skipped(ask, monkeypatch):
    monkeypatch.setattr(parsing, "MAX_REQUEST_BYTES", 100)
    error, after = ask(b"x" * 3_000_000, request("info"))
    assert error["error"]["code"] == 13 and "result" in after


def test_batches_and_notifications(ask):
    quiet = b'{"jsonrpc": "2.0", "method": "info"}'
    (batch,) = ask(quiet, b"[" + b",".join([request("info", "a"), quiet, b"7"]) + b"]")
    assert [reply["id"] for reply in batch] == ["a", None]


def test_several_hands(ask, tmp_path):
    side_by_side(PALM, STRANGER).save(path := str(tmp_path / "two.png"))
    several, every, one = ask(
        request("embed", image=path),
        request("embed", image=path, all=True),
        request("embed", image={"path": path, "hand": 1}),
    )
    assert (several["error"]["code"], len(several["error"]["data"]["hands"])) == (3, 2)
    assert every["result"]["hands"][1] == one["result"]


def test_params_by_position_and_base64_in_lines(ask, template):
    image = {"bytes": base64.encodebytes(PALM.read_bytes()).decode()}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "embed", "params": [image, True]})
    (hand,) = ask(line.encode())[0]["result"]["hands"]
    assert base64.b64decode(hand["template"]) == template.to_bytes()


def test_given_keypoints_are_used(ask, template):
    points = (template.keypoints.round() + 2).tolist()
    (reply,) = ask(request("embed", image={"path": str(PALM), "keypoints": points}))
    assert reply["result"]["keypoints"] == points


def test_a_mistyped_gallery_is_an_error_and_is_not_made(tmp_path):
    with service_for(tmp_path / "mistyped.db") as service:
        found, erased, info = exchange(
            service,
            request("search", image=str(PALM)),
            request("erase", person="a"),
            request("info"),
        )
    assert (found["error"]["code"], erased["error"]["code"]) == (Code.GALLERY, Code.GALLERY)
    assert info["result"]["templates"] is None and not list(tmp_path.iterdir())


def test_a_gallery_that_was_deleted_and_made_again_is_the_new_one(tmp_path):
    search = request("search", image=str(PALM))
    with service_for(path := tmp_path / "g.db") as service:
        exchange(service, request("add", image=str(PALM), person="old"), search)
        for file in tmp_path.iterdir():
            file.unlink()
        with thenar.Gallery(path) as gallery:
            gallery.add(SAME_HAND, "new")
        (found,) = exchange(service, search)
    assert [candidate["person"] for candidate in found["result"]["candidates"]] == ["new"]


ODD = st.sampled_from(
    [
        None,
        True,
        -1,
        10**400,
        0.5,
        "",
        "\0",
        "\ud800",
        "x" * 5000,
        [],
        [[]],
        [10**400] * 4,
        {},
        {"path": 1},
    ]
)
HINT_NAMES = st.sampled_from(["side", "box", "hand", "palm", "surface", "keypoints", "\ud800"])
HINTS = st.dictionaries(HINT_NAMES, ODD, max_size=2)
IMAGES = ODD | HINTS.map(lambda hints: {"path": str(PALM)} | hints)


@settings(max_examples=400)
@given(st.data())
def test_odd_parameters_are_never_an_internal_error(ask, data):
    name = data.draw(st.sampled_from([*METHODS]))
    fields = [field.name for field in msgspec.structs.fields(METHODS[name].params)]
    params = data.draw(st.dictionaries(st.sampled_from(fields), ODD, max_size=2))
    for image in sorted({"a", "b", "image"}.intersection(fields)):
        params[image] = data.draw(st.just(str(PALM)) | IMAGES)
    (reply,) = ask(request(name, **params))
    assert reply.get("error", {}).get("code") != Code.INTERNAL, reply
