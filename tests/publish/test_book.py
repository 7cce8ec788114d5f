"""The real study's book, as a reader gets it: from files, with no network, on a phone."""

import json
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup

from tests.helpers import CHROMIUM, QUIET, tiny
from tests.test_notebooks import NOTEBOOKS, REFRESH
from vlnlib.cli import main
from vlnlib.datasets import load_dataset
from vlnlib.envs import StreetEnv
from vlnlib.envs.baselines import demonstrate
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.notebooks import load
from vlnlib.publish.pages import PARTS
from vlnlib.publish.playable import shipped_files, shipped_scripts
from vlnlib.publish.recordings import ROOMS, STREETS
from vlnlib.study import get_runs, plan
from vlnlib.viz import BeTheAgent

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


def play_the_first_page(page, expect):
    """Once by the route, with the keys and no click first, and once astray, with the buttons."""
    game, town = page.locator(".vln-game"), load_dataset("town")
    name = game.get_by_label("episode").input_value()
    episode = next(x for x in town.episodes("test") if x.id == name)
    expect(game).to_contain_text(episode.instruction)
    expect(game).to_be_focused()
    expect(game.locator(".vln-label").first).to_have_text("a generated world")
    expect(game.get_by_role("button", name="stop")).to_be_in_viewport(ratio=1)
    for action in demonstrate(StreetEnv(town.graph, [episode]), [episode])[1][0].tolist():
        page.keyboard.press(("ArrowUp", "ArrowLeft", "ArrowRight", "Space")[action])
    yours = game.get_by_role("row").filter(has_text="you").get_by_role("cell")
    expect(yours).to_have_text(["you", "100.0", "0.0", "100.0", "100.0", "100.0", "100.0"])
    game.get_by_role("button", name="Watch ARC and ARC + L2STOP").click()
    expect(game).to_contain_text("step 3 of")
    assert page.evaluate(CUT_OFF) == []

    game.get_by_role("button", name="start again").click()
    for action in ("forward", "left", "left", "forward", "stop"):  # at a crossroads, and so back
        game.get_by_role("button", name=action).click()
    expect(yours).to_have_text(["you", "0.0", f"{len(episode.route) - 1}.0", *"––––"])
    game.get_by_role("button", name="start again").click()
    for _ in range(12):
        page.keyboard.press("ArrowUp")
    expect(game).to_contain_text("The book holds no more of this world")


def test_the_shipped_recordings_are_those_of_todays_code_and_toys():
    """No weights are shipped, so this checks the toys' settings, and all that needs no agent."""
    renew, files = "stale: python -m vlnlib.publish.recordings", shipped_files()
    for name, file in list(shipped_scripts().items())[:2]:
        found = json.loads(files[file].decode().partition("] = ")[2].removesuffix(";\n"))
        town = "town" in name
        jobs = plan(STREETS if town else ROOMS, "quick", [0])
        assert found["configs"] == [job.config.departures() for job in jobs], renew
        game = BeTheAgent(get_runs(tiny("arc" if town else "press-lstm", updates=1)))
        asked = [x for x in found["answers"] if x.startswith(('["stance"', '["score', '["start"'))]
        for one in asked[::23]:
            assert json.loads(json.dumps(game.answer(one))) == found["answers"][one], renew


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_the_book_can_be_read_and_searched_offline_on_a_phone(tmp_path, capsys):
    assert main(["book", "--out", str(tmp_path / "book")]) == 0
    assert "In the book's" not in capsys.readouterr().out  # Sphinx had no complaint
    check_pages(tmp_path / "book/html")

    sync_api = pytest.importorskip("playwright.sync_api")
    sync_api.expect.set_options(timeout=60_000)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 375, "height": 700}, offline=True)
        page.goto((tmp_path / "book/index.html").as_uri())
        play_the_first_page(page, sync_api.expect)
        captions = page.locator(".bd-docs-nav .caption-text").all_text_contents()
        assert captions == [*PARTS.values(), "Manual"]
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
        found = page.locator("#search-results li:has(a[href^='07_press_sampling.html'])").first
        sync_api.expect(found.locator("p.context")).to_contain_text("Bernoulli")
        found.locator("a").click()
        page.wait_for_url("**/07_press_sampling.html*")
        with page.expect_popup():  # a browser shows a picture from a disk, and does not save it
            page.get_by_role("link", name="PNG").first.click()
        assert "07_press_sampling.html" in page.url

        assert page.locator(".vln-slider").count() == 1, f"{REFRESH} 07"
        page.locator(".vln-slider input").press("ArrowRight")
        sync_api.expect(page.locator(".vln-slider")).to_contain_text("ε = 0.8")
        page.locator("a.right-next").click()
        sync_api.expect(page.locator(".vln-game")).to_have_count(2)
        page.locator(".vln-player").get_by_role("button", name="play").click()
        sync_api.expect(page.locator(".vln-player")).to_contain_text("step 3 of")
        assert page.evaluate(CUT_OFF) == []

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
