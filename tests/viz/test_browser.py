"""Every widget, driven in one session of `make lab` on a screen of 1280×720.

Set VLN_SCREENSHOTS to a folder to keep pictures of them.
"""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from tests.helpers import CHROMIUM, QUIET, ROOT, python, wait_for

CELLS = [
    """
from vlnlib import study, viz
from vlnlib.datasets import load_dataset
viz.use_theme()
def runs(*names):
    return study.get_runs(study.plan(names, updates=40), report=lambda text: None)
streets, rooms = runs("arc", "arc-l2stop"), runs("press-lstm", "press-lstm-tf")
town = load_dataset("town")
""",
    "viz.EpisodePlayer(streets)",
    "viz.BeTheAgent(streets)",
    "viz.BeTheAgent(rooms)",
    "viz.OwnInstruction(rooms)",
    "viz.MetricPlayground(town, town.episodes('dev')[0])",
    "viz.ThresholdSlider(streets)",
    "viz.EpsilonSlider(rooms)",
]

NOTEBOOK = "my-notebooks/w.ipynb"


@pytest.fixture
def lab(tmp_path):
    """A page on which JupyterLab has run CELLS, in a copy that `make lab` has made."""
    sync_api = pytest.importorskip("playwright.sync_api")
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [new_markdown_cell("[the manual](../docs/widgets.md)"), *map(new_code_cell, CELLS)]
    (tmp_path / "notebooks").mkdir()
    notebook = new_notebook(cells=cells, metadata={"kernelspec": kernel})
    nbformat.write(notebook, tmp_path / "notebooks/w.ipynb")
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    folders = {f"JUPYTER_{x}_DIR": str(tmp_path / x) for x in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--log-level=ERROR",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.news_url=None",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    make = ["make", "-f", ROOT / "Makefile", "--assume-old=.venv/.installed", "lab"]
    make += [f"BIN={Path(sys.executable).parent}", f"ARGS={' '.join(options)}"]
    become = "import os, sys; os.execvp(sys.argv[1], sys.argv[1:])"
    with (
        python("-c", become, *make, cwd=tmp_path, env=os.environ | folders | {"VLN_QUIET": "1"}),
        sync_api.sync_playwright() as playwright,
    ):
        found = wait_for(lambda: [*tmp_path.glob("RUNTIME/jpserver-*-open.html")])
        server = json.loads(next(found[0].parent.glob("jpserver-*.json")).read_text())
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        page.set_default_timeout(120_000)
        sync_api.expect.set_options(timeout=60_000)
        page.goto(f"{server['url']}lab/tree/{NOTEBOOK}?token={server['token']}")
        wait_until_idle(page)
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page, sync_api.expect
        browser.close()


def wait_until_idle(page):
    session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
    page.wait_for_function(f"{session}?.kernel?.status == 'idle'")


def scroll_to(page, cell):
    page.evaluate(f"jupyterapp.shell.currentWidget.content.scrollToItem({cell}, 'start')")


def press(widget, name):
    widget.get_by_role("button", name=name).click()


def fits(widget):
    """Whether it fits the notebook's part of the screen, and no button's text is cut off."""
    return widget.evaluate("""box =>
        box.offsetHeight <= box.closest('.jp-WindowedPanel-outer').clientHeight &&
        [...box.querySelectorAll('button')].every(x => x.scrollWidth <= x.clientWidth)""")


def keep_picture(page, name):
    if folder := os.environ.get("VLN_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def try_player(player, expect):
    expect(player).to_contain_text("one of 200")
    press(player, "next step")
    expect(player).to_contain_text("step 2 of")
    expect(player.locator(".vln-layer:not(.vln-passed)")).to_have_count(2)
    assert fits(player)
    player.get_by_label("ARC").first.select_option("wrong turn")
    expect(player).not_to_contain_text("one of 200")
    expect(player.locator(".vln-title").first).to_contain_text("wrong turn")
    expect(player).to_contain_text("step 1 of")
    press(player, "play")
    expect(player.get_by_label("step")).not_to_have_value(re.compile("^[01]$"))


def try_street_game(game, expect):
    """This episode turns left at a T-junction. The keys come faster than the kernel answers."""
    game.get_by_label("episode").select_option("test-10")
    expect(game).to_contain_text("At the junction make a left, and wait by the bank.")
    press(game, "forward")
    expect(game).to_contain_text("No street goes straight on")
    expect(game.get_by_role("button", name="forward")).to_have_count(0)
    game.page.keyboard.press("ArrowLeft")
    expect(game).to_contain_text(
        "You turned 90° left. The street that you came from is to the left"
    )
    expect(game).to_contain_text("Step 2 of at most 55")
    assert fits(game)
    for key in ("ArrowUp", "ArrowUp", "ArrowUp", "Space"):
        game.page.keyboard.press(key)
    expect(game.get_by_role("row").filter(has_text="you")).to_contain_text("100.00.0100.0")
    press(game, "Watch ARC")
    expect(game).to_contain_text("attention: at the junction make a left")


def try_room_game(game, expect):
    for step in range(1, 9):
        expect(game).to_contain_text(f"Step {step} of at most 8")
        assert fits(game)
        press(game, "exit 1")
    expect(game).to_contain_text("Out of steps")
    expect(game.get_by_role("status")).to_contain_text("out of steps")
    expect(game).to_contain_text("LSTM, teacher forcing")


def try_own_instruction(own, expect):
    own.get_by_label("instruction").fill("")
    press(own, "follow it")
    expect(own).to_contain_text("Write an instruction")
    own.get_by_label("instruction").press_sequentially("Go <i>left</i> to the zebra for $5 or $6.")
    own.get_by_label("instruction").press("Enter")
    expect(own).to_contain_text("i left i to the zebra for 5 or 6")
    expect(own).not_to_contain_text("Write an instruction")


def try_playground(playground, expect):
    expect(playground).to_contain_text("Success.")
    for change in ("+1.0", "-100.0"):
        press(playground, "take back a step")
        expect(playground).to_contain_text(change)
    expect(playground).to_contain_text("Failure.")


def try_slider(after):
    def move(widget, expect):
        widget.get_by_role("slider").press("ArrowRight")
        expect(widget).to_contain_text(after)

    return move


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_widgets_links_and_saved_views_work_in_jupyterlab(lab, tmp_path):
    page, expect = lab
    trials = [try_player, try_street_game, try_room_game, try_own_instruction, try_playground]
    trials += [try_slider("threshold = 0.6"), try_slider("ε = 1.0")]
    saved = page.get_by_text("This is a saved picture").filter(visible=True)
    for cell, (source, trial) in enumerate(zip(CELLS[1:], trials, strict=True), 2):
        scroll_to(page, cell)
        name = source[4:].partition("(")[0]
        widget = page.locator(".jp-CodeCell").filter(has_text=source).locator(".vln")
        trial(widget, expect)
        expect(saved).to_have_count(0)
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
        widget.evaluate("box => box.scrollIntoView()")
        keep_picture(page, f"{cell}-{name}")

    # Saved, and opened again with a new kernel that knows none of the widgets.
    page.evaluate(f"""async () => {{
        const panel = jupyterapp.shell.currentWidget;
        await panel.context.save();
        await panel.sessionContext.shutdown();
        panel.dispose();
        await jupyterapp.commands.execute('docmanager:open', {{path: '{NOTEBOOK}'}});
    }}""")
    wait_until_idle(page)
    assert "widgets" not in nbformat.read(tmp_path / NOTEBOOK, 4).metadata  # GitHub fails on it
    scroll_to(page, 2)
    cell = page.locator(".jp-CodeCell").filter(has_text=CELLS[1])
    expect(cell.get_by_text("model not found")).to_be_attached()
    expect(cell.get_by_text("model not found")).to_be_hidden()
    expect(cell.get_by_alt_text("first view")).to_be_visible()
    expect(cell.get_by_text("attention:").first).to_be_visible()
    keep_picture(page, "saved")

    scroll_to(page, 0)
    page.get_by_role("link", name="the manual").click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Cases and widgets")
    keep_picture(page, "manual")
