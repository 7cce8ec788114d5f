"""The class's slides, as a lecturer gets them: one file, with no network."""

import pytest

from tests.helpers import CHROMIUM, QUIET, ROOT
from vlnlib.cli import main

PROBLEMS = """() => {
    const slide = Reveal.getCurrentSlide(), parts = [...slide.querySelectorAll('*')];
    const outside = box => box.bottom > innerHeight || box.right > innerWidth;
    const unseen = image => !image.naturalWidth || image.getBoundingClientRect().height < 150;
    return parts.filter(x => outside(x.getBoundingClientRect()) || (x.alt && unseen(x)))
        .map(x => `${slide.firstElementChild.textContent}: ${x.tagName}`);
}"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_every_slide_fits_a_projector_and_hides_its_notes(tmp_path):
    assert main(["slides", str(tmp_path / "class.html")]) == 0
    count = (ROOT / "notebooks/slides.md").read_text(encoding="utf-8").count("\n---\n") + 1
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        page.goto((tmp_path / "class.html").as_uri())
        page.wait_for_function("Reveal.isReady()")
        problems, shown = [], ""
        for number in range(count):
            page.wait_for_function(f"Reveal.getIndices().h == {number}")
            problems += page.evaluate(PROBLEMS)
            shown += page.inner_text("section.present")
            page.keyboard.press("ArrowRight")
        assert problems == []
        assert "Homework" in shown and "Minutes 12 to 25" not in shown and "\\frac" not in shown


def test_a_figure_that_is_not_there_is_named_with_its_slide(tmp_path, capsys):
    (deck := tmp_path / "mine.md").write_text("# Mine\n\n---\n\n![](figure:04/zebra)\n")
    assert main(["slides", str(tmp_path / "mine.html"), "--deck", str(deck)]) == 1
    message = capsys.readouterr().err
    assert "mine.md, slide 2" in message and "'zebra'" in message and "l2stop-diagram" in message
    assert not (tmp_path / "mine.html").exists()


def test_only_the_commands_own_file_is_replaced(tmp_path):
    (deck := tmp_path / "mine.md").write_text("# Mine\n")
    (other := tmp_path / "other.html").write_text("my page")
    codes = [main(["slides", str(tmp_path / x), "--deck", str(deck)]) for x in ["a.html"] * 2]
    assert codes == [0, 0] and main(["slides", str(other), "--deck", str(deck)]) == 1
    assert other.read_text() == "my page"
