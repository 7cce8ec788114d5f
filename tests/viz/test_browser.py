"""Every widget, driven in JupyterLab. Set VLN_SCREENSHOTS to a folder to keep their pictures."""

import json
import os
import shutil

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook

from tests.helpers import TINY, python, wait_for

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
CELLS = [
    f"""
from vlnlib import study, viz
from vlnlib.datasets import load_dataset
viz.use_theme()
def runs(*names):
    small = {TINY | {"updates": 40}}
    return study.get_runs(study.plan(names, **small), report=lambda text: None)
streets, rooms = runs("arc", "arc-l2stop"), runs("press-lstm", "press-lstm-tf")
town = load_dataset("town")
""",
    "viz.EpisodePlayer(streets)",
    "viz.BeTheAgent(rooms)",
    "viz.OwnInstruction(rooms[0])",
    "viz.MetricPlayground(town, town.episodes('dev')[0])",
    "viz.ThresholdSlider(streets)",
    "viz.EpsilonSlider(rooms)",
]


@pytest.fixture
def lab(tmp_path):
    """A page on which JupyterLab has run CELLS."""
    sync_api = pytest.importorskip("playwright.sync_api")
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = [new_code_cell(source) for source in CELLS]
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), tmp_path / "w.ipynb")
    folders = {f"JUPYTER_{x}_DIR": str(tmp_path / x) for x in ("CONFIG", "DATA", "RUNTIME")}
    options = [
        "--no-browser",
        "--allow-root",
        "--ip=127.0.0.1",
        "--log-level=ERROR",
        "--expose-app-in-browser",
        "--LabApp.extension_manager=readonly",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    ]
    with (
        python(
            "-m",
            "jupyterlab",
            *options,
            cwd=tmp_path,
            env=os.environ | folders | {"VLN_QUIET": "1"},
        ),
        sync_api.sync_playwright() as playwright,
    ):
        found = wait_for(lambda: [*tmp_path.glob("RUNTIME/jpserver-*-open.html")])
        server = json.loads(next(found[0].parent.glob("jpserver-*.json")).read_text())
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        page = browser.new_page(viewport={"width": 1300, "height": 4800})
        page.set_default_timeout(240_000)
        sync_api.expect.set_options(timeout=60_000)
        page.goto(f"{server['url']}lab/tree/w.ipynb?token={server['token']}")
        session = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session"
        page.wait_for_function(f"{session}?.kernel?.status == 'idle'")
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page, sync_api.expect
        browser.close()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on the PATH")
def test_each_widget_answers_its_controls_in_jupyterlab(lab):
    page, expect = lab

    def press(widget, name):
        widget.get_by_role("button", name=name).click()

    names = [source[4:].partition("(")[0] for source in CELLS[1:]]
    player, agent, own, playground, threshold, epsilon = (page.locator(f".vln-{n}") for n in names)

    expect(player).to_contain_text("one of 200")
    first = player.locator("img").get_attribute("src")
    press(player, "next step")
    expect(player).to_contain_text("step 2 of")
    expect(player.locator("img")).not_to_have_attribute("src", first)
    expect(player).to_contain_text("attention:")
    expect(player).to_contain_text("STOP")
    player.get_by_role("combobox").first.select_option("wrong turn")
    expect(player).not_to_contain_text("one of 200")
    expect(player).to_contain_text("step 1 of")

    press(agent, "1: ")
    expect(agent).to_contain_text("Step 2 of at most 8")
    press(agent, "stop")
    expect(agent.get_by_role("row").filter(has_text="you")).to_be_visible()
    expect(agent).to_contain_text("LSTM, teacher forcing")

    own.get_by_label("instruction").fill("")
    press(own, "follow it")
    expect(own).to_contain_text("Write an instruction")
    own.get_by_label("instruction").fill("Go <i>left</i> to the zebra for $5 or $6.")
    press(own, "follow it")
    expect(own).to_contain_text("i left i to the zebra for 5 or 6")

    expect(playground).to_contain_text("100.0")
    press(playground, "take back a step")
    expect(playground).to_contain_text("+1.0")
    press(playground, "take back a step")
    expect(playground).to_contain_text("-100.0")

    for widget, after in ((threshold, "threshold = 0.6"), (epsilon, "ε = 1.0")):
        widget.get_by_role("slider").press("ArrowRight")
        expect(widget).to_contain_text(after)

    expect(page.locator(".jp-OutputArea img")).to_have_count(len(names))
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    if folder := os.environ.get("VLN_SCREENSHOTS"):
        for name in names:
            page.locator(f".vln-{name}").screenshot(path=f"{folder}/{name}.png")
