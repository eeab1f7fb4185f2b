import html
import os
import re
import shlex
import shutil
import subprocess

import pytest

import thenar
from conftest import PALM, SAME_HAND, STRANGER

HOSTILE = "<img src=x onerror=document.write('ran')>&amp;"


@pytest.fixture
def pages(run, tmp_path, template):
    photo, gone = (
        shutil.copy(path, tmp_path / name)
        for path, name in ((SAME_HAND, f"{HOSTILE}.jpg"), (STRANGER, "gone.jpg"))
    )
    with thenar.Gallery(tmp_path / "g.db") as gallery:
        gallery.add(photo, HOSTILE)
        gallery.add(gone)
    shutil.copy(PALM, gone)
    assert run("match", PALM, photo, "--report", tmp_path / "m.html")[0] == 0
    assert (
        run("search", PALM, "--gallery", tmp_path / "g.db", "--report", tmp_path / "s.html")[0] == 0
    )
    return tmp_path / "m.html", tmp_path / "s.html"


def test_a_report_records_how_to_reproduce_it(pages, template, run):
    text, result = pages[0].read_text(), thenar.match(PALM, SAME_HAND)
    facts = template.source_sha256, template.model_id, thenar.__version__, f"{result.score:.3f}"
    assert all(fact in text for fact in (*facts, "cpu, int8", result.false_match_rate.population))
    assert (text.count("<img"), text.count("<svg"), pages[0].stat().st_mode & 0o077) == (5, 1, 0)
    command = shlex.split(html.unescape(re.search("<code>(.*)</code>", text)[1]))
    assert run(*command[1:])[0] == 1 and pages[0].read_text() == text
    pages[0].unlink()
    assert f"{result.score:.3f}" in run(*command[1:])[1]


def test_a_search_never_shows_another_picture_than_was_indexed(pages):
    assert "is not the file that the template was made from" in pages[1].read_text()


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_names_stay_text_in_chromium_and_the_page_prints(pages, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync"
    flags += " --disable-background-networking --disable-component-update"
    browser = ["chromium", *flags.split(), f"--user-data-dir={tmp_path / 'profile'}"]
    browser += ["--no-sandbox"] if os.geteuid() == 0 else []
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    for page in pages:
        done = subprocess.run(
            [*browser, "--dump-dom", page.as_uri()], capture_output=True, text=True
        )
        assert "&lt;img src=x" in done.stdout
        assert {source[:5] for source in re.findall('<img src="([^"]*)', done.stdout)} == {"data:"}
    subprocess.run(
        [*browser, f"--print-to-pdf={tmp_path / 'm.pdf'}", pages[0].as_uri()], capture_output=True
    )
    assert 1 <= len(re.findall(rb"/Type /Page\b", (tmp_path / "m.pdf").read_bytes())) <= 3
