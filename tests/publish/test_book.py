"""The real study's book, as a reader gets it: from files, with no network, on a phone."""

from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from tests.helpers import CHROMIUM, QUIET
from tests.test_notebooks import NOTEBOOKS, REFRESH
from vlnlib.cli import main
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.notebooks import load

CUT_OFF = """[document.documentElement, ...document.querySelectorAll('.highlight-ipython3 pre, .highlight-python pre')]
    .filter(x => x.scrollWidth > x.clientWidth + 1).map(x => x.textContent.slice(0, 80))"""  # noqa: E501
TOO_WIDE = """[...document.querySelectorAll('article :is(table, .equation, .in-line, :has(> table))')]
    .filter(x => x.scrollWidth > x.clientWidth + 1)
    .map(x => x.closest('figure')?.id ?? x.textContent.slice(0, 80))"""  # noqa: E501


def check_pages(folder):
    pages = {x: BeautifulSoup(x.read_bytes(), "html.parser") for x in folder.glob("*.html")}
    ids = {path: {x["id"] for x in page.select("[id]")} | {""} for path, page in pages.items()}
    for path, page in pages.items():
        assert page.select_one(".bd-header-announcement").text.strip() == "Executed under: study"
        assert not page.select(".unread-maths, .problematic, .system-message"), path.name
        assert all(image.get("alt") for image in page.select("article img")), path.name
        for tag in page.select("a[href], link[href], [src]"):
            link = urlsplit(tag.get("href") or tag["src"])
            assert link.scheme in ("", "data") or tag.name == "a", (path.name, tag)
            if not link.scheme:
                target = (folder / unquote(link.path)).resolve() if link.path else path
                assert target.exists() and link.fragment in ids.get(target, {""}), (path.name, tag)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_the_book_can_be_read_and_searched_offline_on_a_phone(tmp_path, capsys):
    assert main(["book", "--out", str(tmp_path / "book")]) == 0
    assert "In the book's" not in capsys.readouterr().out  # Sphinx had no complaint
    check_pages(tmp_path / "book/html")

    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
        page.goto((tmp_path / "book/index.html").as_uri())
        page.locator("article").get_by_role("link", name="Metrics").click()
        page.wait_for_url("**/02_metrics.html")
        assert page.evaluate(CUT_OFF) == []
        above, below = (x.bounding_box() for x in page.locator("mfrac").first.locator("> *").all())
        assert above["y"] + above["height"] <= below["y"]  # a fraction is drawn as one
        assert "\\frac" not in page.inner_text("article")

        page.locator("a.right-next").click()
        page.wait_for_url("**/03_encoders.html")
        assert page.evaluate(CUT_OFF) == []
        page.locator("button.primary-toggle:visible").click()
        page.locator("dialog").get_by_role("link", name="Glossary").click()
        page.wait_for_url("**/glossary.html")
        assert page.evaluate(CUT_OFF) == []

        page.locator("button.search-button__button:visible").click()
        page.keyboard.type("Bernoulli")
        page.keyboard.press("Enter")
        page.wait_for_url("**/search.html?q=Bernoulli")
        page.locator("#search-results a[href^='07_press_sampling.html']").first.click()
        page.wait_for_url("**/07_press_sampling.html*")

        page.set_viewport_size({"width": 1280, "height": 800})
        too_wide = []
        for path in sorted(tmp_path.glob("book/html/*.html")):
            page.goto(path.as_uri())
            too_wide += [f"{path.name}: {text}" for text in page.evaluate(TOO_WIDE)]
        assert too_wide == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_every_saved_table_and_figure_has_its_name_caption_and_source(path):
    notebook = load(path)
    notebook.metadata.papermill = {}
    unnamed = [x.name for x in exhibits_of(notebook) if not (x.caption and x.source)]
    assert not unnamed, f"see the cells' `exhibits`, or else {REFRESH} {path.stem[:2]}"
