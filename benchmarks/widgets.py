"""How long the widgets take to answer: in Python, and from a key to the screen in Chromium."""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from statistics import median
from typing import Any

from vlnlib import viz
from vlnlib.errors import VLNError
from vlnlib.files import read_text
from vlnlib.study import Run, get_runs, plan
from vlnlib.viz.widgets.panel import SCRIPT, STYLE, Panel

PAIRS = {"quick": ["arc", "arc-l2stop"], "study": ["scout-streets", "arc-l2stop"]}
ROOMS = ["press-lstm", "press-bert"]
TRIES = 10
LOOK = 1000  # milliseconds between two keys, in which the widget asks ahead
# From a key until its step, with its picture, has been painted.
PRESS = """async (key) => {
    const began = performance.now();
    const widget = document.querySelector(".vln");
    widget.dispatchEvent(new KeyboardEvent("keydown", {key}));
    const tick = () => new Promise((done) => setTimeout(done));
    do await tick(); while (document.querySelector("[aria-busy=true]"));
    await new Promise(requestAnimationFrame);
    await tick();
    return performance.now() - began;
}"""


def widgets(profile: str) -> list[dict[str, Any]]:
    viz.use_theme()
    rows = []
    for names in (PAIRS[profile], ROOMS):
        runs = get_runs(plan(names, profile, [0]))
        for name, times in [*_in_python(runs).items(), *_in_a_browser(runs)]:
            about = {"task": runs[0].config.setting, "what": name}
            rows.append(about | {"median ms": median(times), "most": max(times)})
    return rows


def _in_python(runs: Sequence[Run]) -> dict[str, list[float]]:
    """Processor time. The first call of each, which loads the agents and the data, is left out."""
    game, own = viz.BeTheAgent(runs), viz.OwnInstruction(runs[0])
    episodes = list(game.episodes.values())[::7]
    playground, start = viz.MetricPlayground(game.dataset, episodes[0]), next(iter(own.starts))
    route = episodes[0].route

    def stop(k: int) -> object:
        name, path = episodes[k].id, episodes[k].route[:3]
        return game.score(name, path), game.maps(name, path), game.rivals(name)

    calls: dict[str, Callable[[int], object]] = {
        "a step of the game": lambda k: game.stance(game.start(episodes[k].id)["to"]),
        "a step of the player": lambda k: game.frame([episodes[0].id], k),
        "a step in the playground": lambda k: playground.change(route, route[: k + 1]),
        "a new spot's picture": lambda k: game.picture(episodes[k].route[1]),
        "stopping, and being scored": stop,
        "another episode in the player": lambda k: game.frame([episodes[k].id], 0),
        "a new instruction": lambda k: own.frame([start, f"Pass {k} doors, and stop."], 0),
    }
    return {
        f"Python: {name}": [_milliseconds(call, k) for k in range(TRIES + 1)][1:]
        for name, call in calls.items()
    }


def _milliseconds(call: Callable[[int], object], k: int) -> float:
    began = time.process_time()
    call(k)
    return 1000 * (time.process_time() - began)


def _in_a_browser(runs: Sequence[Run]) -> Iterator[tuple[str, list[float]]]:
    """Time on the clock. This process answers, as a notebook's kernel does."""
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        raise VLNError("the widgets' benchmark needs Chromium on the PATH")
    game, player = viz.BeTheAgent(runs), viz.EpisodePlayer(runs)
    walk = ["ArrowUp", "ArrowUp", "ArrowLeft"] * 3 if game.streets else ["1", "2"] * 3
    trials: dict[str, tuple[Panel, list[str]]] = {
        "a step of the game": (game, walk),
        "a step of the player": (player, ["ArrowRight"] * 3 + ["ArrowLeft"] * 3),
    }
    with sync_playwright() as playwright:
        options = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=chromium, args=options)
        for name, (panel, keys) in trials.items():
            page = browser.new_page(viewport={"width": 1280, "height": 720})
            page.expose_function("lookUp", lambda x, panel=panel: json.dumps(panel.answer(x)))
            page.add_style_tag(content=read_text(STYLE))
            page.add_script_tag(content=f"{read_text(SCRIPT)}; window.mount = mount", type="module")
            page.wait_for_function("'mount' in window")
            mount = "x => mount(document.body, x, async (q) => JSON.parse(await lookUp(q)))"
            page.evaluate(mount, panel.opening())
            times = []
            for key in keys:
                page.wait_for_timeout(LOOK)
                times.append(page.evaluate(PRESS, key))
            yield f"key to screen: {name}", times
            page.close()
        browser.close()
