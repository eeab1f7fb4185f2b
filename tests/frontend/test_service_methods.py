"""The methods that the worker and the server share, and their results' documented shapes."""

import json
import shutil
import threading
from contextlib import closing

import msgspec
import pytest

import thenar
from conftest import OTHER_HAND, PALM, SAME_HAND, STRANGER
from thenar.api import shared_recognizer
from thenar.frontend.service.failures import CallError, Code
from thenar.frontend.service.methods import METHODS
from thenar.frontend.service.parsing import checked
from thenar.frontend.service.roots import Roots
from thenar.frontend.service.state import Service


@pytest.fixture
def service(tmp_path):
    gallery = str(tmp_path / "g.db")
    with closing(
        Service(recognizer=shared_recognizer, gallery=gallery, calibration=None, roots=None)
    ) as opened:
        yield opened


@pytest.fixture
def call(service):
    """Also checks that each result has exactly the fields that the OpenAPI document gives it."""

    def run(name, **params):
        method = METHODS[name]
        result = json.loads(json.dumps(method.run(service, checked(params, method.params))))
        described = msgspec.convert(result, method.results[-1 if params.get("all") else 0])
        assert json.loads(msgspec.json.encode(described)) == result
        return result

    return run


def test_embedding_and_info(call):
    assert call("embed", image=str(PALM), all=True)["hands"] == [call("embed", image=str(PALM))]
    assert call("info")["methods"] == list(METHODS)


def test_listing_goes_by_pages(call):
    ids = [call("add", image=str(path))["id"] for path in (PALM, OTHER_HAND, STRANGER)]
    first = call("hands", limit=2)
    second = call("hands", limit=2, after=first["next_after"])
    assert [hand["id"] for hand in first["hands"] + second["hands"]] == ids
    assert second["next_after"] is None
    assert call("erase", source=str(PALM)) == {"erased": 1}


def test_searches_clusters_and_matches_come_with_reports(call):
    ids = [call("add", image=str(path))["id"] for path in (PALM, SAME_HAND, STRANGER)]
    report = {"case": "<b>17</b>"}
    found = call("search", image=[str(OTHER_HAND), str(STRANGER)], report=report)
    assert (found["candidates"][0]["id"], found["candidates"][0]["reference"]) == (ids[2], 1)
    grouped = call("cluster", report=report)
    (cluster,) = grouped["clusters"]
    assert sorted(hand["id"] for hand in cluster["hands"]) == ids[:2]
    matched = call("match", a=str(PALM), b=str(SAME_HAND), report=report)
    for result in (found, grouped, matched):
        assert "17" in result["report"] and "<b>17" not in result["report"]


def test_an_index_is_cancelled_and_resumed(call, service, tmp_path, monkeypatch):
    (folder := tmp_path / "photos").mkdir()
    shutil.copy(PALM, folder)
    may_begin, index = threading.Event(), thenar.index
    monkeypatch.setattr(thenar, "index", lambda *a, **kw: may_begin.wait() and index(*a, **kw))
    job = call("index", folder=str(folder))["job"]
    with pytest.raises(CallError) as refusal:
        call("index", folder=str(folder))
    call("cancel", job=job)
    may_begin.set()
    service.jobs.wait()
    assert (refusal.value.code, call("job", job=job)["state"]) == (Code.BUSY, "cancelled")

    job = call("index", folder=str(folder))["job"]
    service.jobs.wait()
    status = call("job", job=job)
    assert (status["state"], status["done"], status["total"]) == ("finished", 1, 1)
    assert status["totals"]["outcomes"]["hands"] == call("info")["templates"] == 1


def test_a_failed_job_gives_its_error(call, service, tmp_path):
    job = call("index", folder=str(tmp_path), people=str(tmp_path / "missing.csv"))["job"]
    service.jobs.wait()
    assert call("job", job=job)["error"]["code"] == Code.LABEL


def test_a_stored_path_cannot_climb_into_a_root_from_an_archive_outside(tmp_path):
    (root := tmp_path / "root").mkdir()
    roots = Roots([str(root)])
    assert roots.allows(str(root / "a.zip" / "!" / "b.jpg"))
    assert not roots.allows(str(tmp_path / "a.zip" / "!" / ".." / ".." / "root" / "b.jpg"))
    assert not Roots([]).allows(str(root))
