"""The contact sheets and the printed report, used in Chromium as an examiner would."""

import csv
import re
import shutil
import zipfile

import pytest

import thenar
from conftest import EXAMPLES, PALM, SAME_HAND, STRANGER
from thenar.calibration.compare import Subject
from thenar.frontend.cli import main
from thenar.report import sheet
from thenar.report.record import Record

HOSTILE = "</style></template><img src=x onerror=alert(1)>&amp;\"'"
AWKWARD_NOTE = '=1+1, "ring"; né\nsecond line'


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """The example phone, indexed, with a search's sheet and the groups' sheet."""
    folder = tmp_path_factory.mktemp("case")
    gallery = folder / "case.db"
    with thenar.Gallery(gallery) as opened:
        thenar.index(shutil.copytree(EXAMPLES / "case" / "phone", folder / "phone"), opened)
        opened.add(STRANGER, HOSTILE + "\u202e")
    for name, command in {
        "search": ["search", PALM, SAME_HAND, "--case", HOSTILE, "--notes", HOSTILE],
        "other": ["search", STRANGER],
        "groups": ["cluster"],
    }.items():
        arguments = [*command, "--gallery", gallery, "--report", folder / f"{name}.html"]
        assert main([*map(str, arguments)]) == 0
    return folder


@pytest.fixture(scope="module")
def browser():
    pytest.importorskip("playwright")
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from browser import chromium

    with chromium() as opened:
        yield opened


@pytest.fixture
def visit(browser):
    """Opens a page. No page may raise an error, break its own policy, or ask for anything."""
    context, faults = browser.new_context(), []

    def call(path):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: faults.append(message.text))
        own = path.as_uri(), "data:", "blob:"
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request))
        page.goto(path.as_uri())
        return page

    yield call
    context.close()
    assert not faults


def of_cards(page, name):
    script = "(cards, name) => cards.map(card => card.dataset[name] ?? '')"
    return page.eval_on_selector_all(".card:not([hidden])", script, name)


def saved(page, path):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as(path)
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def loaded(page, path):
    """What the page says of it."""
    page.evaluate("document.getElementById('message').textContent = ''")
    page.set_input_files("#marks-file", path)
    return page.wait_for_selector("#message:has-text('loaded')").inner_text()


def test_an_examiner_sorts_filters_marks_saves_and_loads_again(case, visit, tmp_path):
    page = visit(case / "search.html")
    ranks = of_cards(page, "label")
    assert ranks == [str(n + 1) for n in range(len(ranks))] and len(ranks) >= 8
    assert page.locator(".card img.crop").count() == len(ranks)

    page.select_option("#sort", "captured")
    *dated, undated = of_cards(page, "captured")
    assert dated == sorted(dated) and not undated and of_cards(page, "label") != ranks
    page.select_option("#sort", "score")
    assert of_cards(page, "score") == sorted(of_cards(page, "score"), key=float)
    page.select_option("#sort", "rank")

    page.fill("#find", "sent PHOTO")
    assert [path[-12:] for path in of_cards(page, "source")] == ["IMG_0002.jpg"], "by its copy"
    page.fill("#find", "")
    page.select_option("#rarity", "0.01")
    assert 3 <= len(of_cards(page, "rate")) < len(ranks)
    page.select_option("#rarity", "1")

    page.focus("#hand-1")
    for key in ("s", "ArrowRight", "d", "ArrowRight", "s", "x", "ArrowRight", "u", "n"):
        page.keyboard.press(key)
    page.keyboard.type(AWKWARD_NOTE)
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    marks = of_cards(page, "mark")
    assert marks[:5] == ["same", "different", "", "unsure", ""]
    assert "1 same, 1 different, 1 unsure. Not saved." in page.inner_text("#tally")
    page.select_option("#marked", "different")
    assert of_cards(page, "label") == ["2"]

    rows = saved(page, tmp_path / "marks.csv")
    assert [row["mark"] for row in rows] == ["same", "different", "unsure"]
    assert rows[2]["note"] == "'" + AWKWARD_NOTE and len(rows[0]["md5"]) == 32

    again = visit(case / "search.html")
    assert loaded(again, tmp_path / "marks.csv") == "3 marks were loaded."
    assert of_cards(again, "mark") == marks
    assert again.text_content("#hand-4 .remark") == AWKWARD_NOTE

    somebody_else = visit(case / "other.html")
    assert "3 marks were left out" in loaded(somebody_else, tmp_path / "marks.csv")
    assert not any(of_cards(somebody_else, "mark"))


def test_marks_come_back_from_a_spreadsheet_and_a_bad_file_changes_nothing(case, visit, tmp_path):
    page = visit(case / "search.html")
    first, second = of_cards(page, "hand")[:2]
    reference = page.get_attribute("#hand-R1", "data-hand")
    header = "Review\r\n\r\nMark; Hand ;Compared_With;Note\r\n"
    good = f"{header}Same ;{first};{reference};1,5 cm scar\r\n;;;\r\n"
    for content, cause in {
        f"{good}maybe;{second};{reference}".encode(): 'line 6 has the mark "maybe"',
        f'{good}same;{second};{reference};"open'.encode(): "line 6 opens a quote",
        good.encode("utf-16"): "not UTF-8",
        b"rank,score\n1,0.5": "no row names the columns",
    }.items():
        (tmp_path / "marks.csv").write_bytes(content)
        assert cause in loaded(page, tmp_path / "marks.csv") and not any(of_cards(page, "mark"))

    (tmp_path / "marks.csv").write_bytes(good.encode())
    page.click("#hand-1 [data-set=different]")
    page.once("dialog", lambda question: question.dismiss())
    assert loaded(page, tmp_path / "marks.csv") == "No marks were loaded."
    page.once("dialog", lambda question: question.accept())
    loaded(page, tmp_path / "marks.csv")
    assert of_cards(page, "mark")[0] == "same" and "1,5 cm scar" in page.text_content("#hand-1")


def test_the_whole_picture_shows_only_on_a_click(case, visit):
    page = visit(case / "search.html")
    page.click("#hand-1 .crop")
    assert page.locator("#viewer img.crop").count() == 2 and not page.locator("img.whole").count()
    page.keyboard.press("3")
    assert page.locator("#viewer img[data-view=palm_creases]").count() == 2
    page.click(".pane[data-side=right] .reveal")
    assert page.locator("img.whole").count() == 1
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    assert "Hit 2" in page.inner_text("#viewer") and not page.locator("img.whole").count()


def test_names_stay_text(case, visit):
    page = visit(case / "search.html")
    assert page.inner_text("header").count(HOSTILE) == 2
    page.click(".card:has-text('onerror') .crop")
    assert HOSTILE + "\\u202e" in page.inner_text("#viewer")
    assert "\u202e" not in (case / "search.html").read_text(encoding="utf-8")


def test_each_hand_of_a_group_is_shown_beside_its_link(case, visit, tmp_path):
    page = visit(case / "groups.html")
    assert page.locator("main section").count() == page.locator(".flag").count() == 2
    for label, partner in zip(of_cards(page, "label"), of_cards(page, "partner"), strict=True):
        assert partner != f"hand-{label}" and partner.startswith(f"hand-{label[:2]}")
    page.click(".card:has(.flag) .crop")
    page.keyboard.press("d")
    page.keyboard.press("Escape")
    saved(page, tmp_path / "marks.csv")
    assert loaded(visit(case / "groups.html"), tmp_path / "marks.csv") == "1 mark was loaded."


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_report_for_court_prints_on_four_pages(visit, run, tmp_path, paper):
    run("match", PALM, SAME_HAND, "--case", HOSTILE, "--report", tmp_path / "match.html")
    page = visit(tmp_path / "match.html")
    assert HOSTILE in page.inner_text(".details")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format=paper))) == 4


def test_a_changed_file_is_never_shown_and_a_copy_stands_in_for_it(template, tmp_path):
    (folder := tmp_path / "phone").mkdir()
    for name, photo in {"a": SAME_HAND, "a copy": SAME_HAND, "b": STRANGER}.items():
        shutil.copy(photo, folder / f"{name}.jpg")
    with thenar.Gallery(tmp_path / "case.db") as gallery:
        thenar.index(folder, gallery)
        found = gallery.search(template)
    for hit in found:
        shutil.copy(PALM, hit.source)
    text = sheet.search_page([Subject(template, PALM)], found, "same", Record("", "")).decode()
    assert text.count('<img class="crop"') == 2
    assert text.count("not the file that the template was made from") == 1

    closed = Record("", "", may_read=lambda path: False)
    assert b"data:image" not in sheet.search_page([Subject(template, PALM)], found, "same", closed)


def test_a_hand_inside_a_container_is_pictured(run, tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.write(SAME_HAND, "DCIM/a.jpg")
    with thenar.Gallery(tmp_path / "case.db") as gallery:
        gallery.add(tmp_path / "export.zip" / "!" / "DCIM" / "a.jpg")
    assert (
        run("search", PALM, "--gallery", gallery.path, "--report", tmp_path / "hits.html")[0] == 0
    )
    text = (tmp_path / "hits.html").read_text(encoding="utf-8")
    assert text.count('<img class="crop"') == 2 and "export.zip" in text


def test_a_sheet_says_which_groups_it_has_no_room_for(case, monkeypatch):
    with thenar.Gallery(case / "case.db") as gallery:
        clusters = gallery.cluster()
    monkeypatch.setattr(sheet, "MAX_HANDS", len(clusters[0]))
    text = sheet.cluster_page(clusters, Record("", "")).decode()
    assert "leaves out 1 of the groups" in text and text.count("<article") == len(clusters[0])
