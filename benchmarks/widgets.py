"""How long each widget takes to answer its slowest control, in the kernel."""

import time
from collections.abc import Callable, Sequence
from typing import Any

from vlnlib import viz
from vlnlib.datasets import load_dataset
from vlnlib.study import Run, get_runs, plan
from vlnlib.training.checkpoint import WEIGHTS

CLICKS = 10


def widgets(profile: str) -> list[dict[str, Any]]:
    """Without weights on disk the player only replays, and no instruction can be followed."""
    viz.use_theme()
    rows = []
    for names in (["scout-streets", "scout-streets-stacked"], ["press-bert", "press-bert-tf"]):
        runs = get_runs(plan(names, profile, [0]))
        about = {"task": runs[0].config.setting, "weights": (runs[0].folder / WEIGHTS).exists()}
        for name, click in _clicks(runs).items():
            times = [_milliseconds(click, k) for k in range(1, CLICKS + 1)]
            rows.append(
                about | {"control": name, "mean ms": sum(times) / CLICKS, "most": max(times)}
            )
    return rows


def _clicks(runs: Sequence[Run]) -> dict[str, Callable[[int], object]]:
    player, agent, own = viz.EpisodePlayer(runs), viz.BeTheAgent(runs), viz.OwnInstruction(runs[0])
    playground = viz.MetricPlayground(load_dataset(runs[0].config.dataset), agent.episodes[0])
    slider = (viz.ThresholdSlider if agent.streets else viz.EpsilonSlider)(runs)

    def write(k: int) -> None:
        own.instruction.value = f"Pass {k} doors, turn left, and stop at the second corner."
        own.start.value = k + 1

    def stop(k: int) -> None:
        agent.number.value = k + 1
        agent.stop.click()

    return {
        "player: another episode": lambda k: setattr(player.episode, "index", k),
        "be the agent: another episode, and stop": stop,
        "own instruction: a new one": write,
        "playground: a step": lambda k: playground.extend(0),
        "slider: a move": lambda k: setattr(slider.slider, "index", k % 2),
    }


def _milliseconds(click: Callable[[int], object], k: int) -> float:
    began = time.process_time()
    click(k)
    return 1000 * (time.process_time() - began)
