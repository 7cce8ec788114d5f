"""The class's slides, as a lecturer gets them: one file, with no network."""

import matplotlib.pyplot as plt
import pytest
from bs4 import BeautifulSoup

from tests.helpers import CHROMIUM, QUIET, ROOT
from vlnlib import viz
from vlnlib.analysis import claims
from vlnlib.cli import main
from vlnlib.publish.exhibits import exhibits_of
from vlnlib.publish.notebooks import kept, load
from vlnlib.study import recorded_runs
from vlnlib.viz import diagrams

DECK = (ROOT / "notebooks/slides.md").read_text(encoding="utf-8")
SLIDES = DECK.split("\n---\n")
# `pixels` is the height of the smallest text in the slide's picture, before that is scaled.
PROBLEMS = """pixels => {
    const slide = Reveal.getCurrentSlide(), parts = [...slide.querySelectorAll('*')];
    const outside = box => box.bottom > innerHeight || box.right > innerWidth;
    const size = x => Reveal.getScale() * (x.naturalWidth
        ? pixels * Math.min(x.clientWidth / x.naturalWidth, x.clientHeight / x.naturalHeight)
        : parseFloat(getComputedStyle(x).fontSize));
    return parts.filter(x => outside(x.getBoundingClientRect()) || size(x) < 20)
        .map(x => `${slide.firstElementChild.textContent}: ${x.tagName} of ${size(x)} px`);
}"""


def smallest_text(slide):
    if "picture:walk.png" in slide:
        return 13 * 100 / 72  # as docs/walk.py draws it
    with plt.rc_context():
        viz.use_theme()
        points = plt.rcParams["xtick.labelsize"]
        if "-diagram)" in slide or "agent-loop" in slide:
            points = diagrams.POINTS
        return points * plt.rcParams["figure.dpi"] / 72


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_every_slide_fits_a_projector_in_large_text_and_hides_its_notes(tmp_path):
    assert main(["slides", str(tmp_path / "class.html")]) == 0
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720}, offline=True)
        page.goto((tmp_path / "class.html").as_uri())
        page.wait_for_function("Reveal.isReady()")
        problems, shown = [], ""
        for number, slide in enumerate(SLIDES):
            page.wait_for_function(f"Reveal.getIndices().h == {number}")
            problems += page.evaluate(PROBLEMS, smallest_text(slide))
            shown += page.inner_text("section.present")
            assert page.text_content("section.present .notes").strip(), slide
            page.keyboard.press("ArrowRight")
        assert problems == []
        assert "Homework" in shown and "Minutes 12 to 25" not in shown and "\\frac" not in shown


def test_the_decks_effects_and_conclusions_are_those_of_the_recorded_runs(tmp_path):
    names = [
        "L2STOP helps ARC",
        "a heavier loss on STOP helps",
        "attention helps: ARC beats RCONCAT",
        "after a wrong step, sampling beats teacher forcing",
        "sampling beats teacher forcing",
        "BERT beats LSTM",
        "GPT beats LSTM",
    ]
    chosen = [claim for claim in claims.L2STOP + claims.PRESS if claim.text in names]
    found = claims.findings(recorded_runs(), chosen).set_index("claim")
    l2stop, weight, attention, recovery, sampling, bert, gpt = (found.loc[x] for x in names)
    conclusions = {
        "L2STOP helps its own agent": l2stop.verdict == "holds",
        "by about as much as its paper says": l2stop["size"] == "compatible",
        "heavier loss on STOP clearly matters": weight.verdict == "holds",
        "words matters more than L2STOP does": attention.ours.low > l2stop.ours.high,
        "teaches an agent to recover": recovery.verdict == "holds",
        "gain in SPL is smaller than its paper's": sampling["size"] == "smaller",
        "BERT and GPT bring no clear gain": bert.verdict == gpt.verdict == "inconclusive",
        "less than the paper reports": bert["size"] == gpt["size"] == "smaller",
    }
    assert [text for text, true in conclusions.items() if not (true and text in DECK)] == []

    (deck := tmp_path / "mine.md").write_text(f"![](claims:{names[3]};\n{names[0]})")
    assert main(["slides", str(tmp_path / "mine.html"), "--deck", str(deck)]) == 0
    page = BeautifulSoup((tmp_path / "mine.html").read_bytes(), "html.parser")
    assert [[cell.text for cell in row("td")] for row in page.select("tbody tr")] == [
        [names[3], "SR", "-", str(recovery.ours), "holds"],
        [names[0], "TC", "2.5", str(l2stop.ours), "holds; compatible with the paper's"],
    ]


def test_the_attention_on_the_slides_is_that_of_a_walk_that_succeeds():
    notebook = load(ROOT / "notebooks/03_encoders.ipynb")
    notebook.metadata.papermill = {}
    (shown,) = [x for x in exhibits_of(notebook) if f"(figure:03/{x.name})" in DECK]
    assert "ends on the goal" in kept(shown.output)["title"]


@pytest.mark.parametrize(
    ("reference", "hint"),
    [
        ("figure:04/zebra", "l2stop-diagram"),
        ("picture:zebra.png", "no picture"),
        ("claims:L2STOP helps zebra", "the nearest is 'L2STOP helps "),
    ],
)
def test_what_is_not_there_is_named_with_its_slide(tmp_path, capsys, reference, hint):
    (deck := tmp_path / "mine.md").write_text(f"# Mine\n\n---\n\n![]({reference})\n")
    assert main(["slides", str(tmp_path / "mine.html"), "--deck", str(deck)]) == 1
    message = capsys.readouterr().err
    assert "mine.md, slide 2" in message and "zebra" in message and hint in message
    assert not (tmp_path / "mine.html").exists()


def test_only_the_commands_own_file_is_replaced(tmp_path):
    (deck := tmp_path / "mine.md").write_text("# Mine\n")
    (other := tmp_path / "other.html").write_text("my page")
    codes = [main(["slides", str(tmp_path / x), "--deck", str(deck)]) for x in ["a.html"] * 2]
    assert codes == [0, 0] and main(["slides", str(other), "--deck", str(deck)]) == 1
    assert other.read_text() == "my page"
