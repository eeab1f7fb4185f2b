"""The OpenAPI document, as other people's tools use it."""

import base64
import io
import subprocess
import sys
from importlib import import_module

import pytest

from conftest import PALM, SAME_HAND, STRANGER

pytest.importorskip("starlette")
from frontend.serving import TOKEN, running_server


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("openapi")


@pytest.fixture(scope="module")
def server(folder):
    (folder / "root").mkdir()
    with running_server("--gallery", folder / "g.db", "--root", folder / "root") as running:
        (folder / "openapi.json").write_bytes(running.client.get("/openapi.json").content)
        yield running


def test_a_generated_client_enrols_searches_and_erases(server, folder, monkeypatch):
    pytest.importorskip("openapi_python_client")
    (folder / "config.json").write_text('{"post_hooks": []}')
    generate = "generate --path openapi.json --config config.json --meta none --fail-on-warning"
    subprocess.run(
        [sys.executable, "-m", "openapi_python_client", *generate.split()], cwd=folder, check=True
    )
    monkeypatch.syspath_prepend(folder)
    package, models, types = (import_module(f"thenar_client{m}") for m in ("", ".models", ".types"))
    add, search, erase = (
        import_module(f"thenar_client.api.default.{name}") for name in ("add", "search", "erase")
    )
    probe = models.ImageSpec.from_dict({"bytes": base64.b64encode(SAME_HAND.read_bytes()).decode()})
    with package.AuthenticatedClient(server.url, TOKEN, httpx_args={"trust_env": False}) as client:
        upload = types.File(io.BytesIO(PALM.read_bytes()), "palm.jpg")
        added = add.sync(client=client, body=models.AddForm(image=upload, person="ann"))
        (best, *_) = search.sync(client=client, body=models.SearchParams(image=probe)).candidates
        assert (best.id, best.person) == (added.id, "ann")
        assert erase.sync(client=client, body=models.EraseParams(person="ann")).erased == 1


def test_schemathesis_finds_no_server_error(server, folder):
    pytest.importorskip("schemathesis")
    server.client.post("/v1/add", files={"image": STRANGER.read_bytes()}).raise_for_status()
    # 503 is the right answer to an index while another runs.
    (folder / "schemathesis.toml").write_text(
        '[checks.not_a_server_error]\nexpected-statuses = ["2xx", "4xx", "503"]\n'
    )
    checks = "not_a_server_error,status_code_conformance,response_schema_conformance"
    command = [sys.executable, "-c", "import schemathesis.cli as cli; cli.schemathesis()"]
    command += ["run", "openapi.json", "--url", server.url, "--checks", checks]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--phases", "fuzzing"]
    command += ["--max-examples", "15", "--generation-deterministic"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
