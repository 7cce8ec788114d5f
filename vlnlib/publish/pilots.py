"""The trial runs that the protocol was chosen with. Only their held-out scores are kept.

`python -m vlnlib.publish.pilots` trains any that are missing, and writes results/pilots.csv.
"""

from itertools import product

import pandas as pd

from vlnlib.analysis.learning import collapse
from vlnlib.files import shipped, write_atomically
from vlnlib.metrics import HEADLINE
from vlnlib.recipes.l2stop import SIZES
from vlnlib.study import get_runs, label, plan
from vlnlib.study.experiments import Job
from vlnlib.training.declarations import Settings

FILE = "pilots.csv"
SEEDS = (10, 11)  # besides the first few, which reported runs have too
AGENTS = ("ga[weight_decay=0.2]", "rconcat", "arc")
ROOMS: Settings = dict(dataset="r2r-pilot")


def street_pilots() -> list[Job]:
    """How long to train, then L2STOP's λ and γ, and last GA's own weight decay."""
    chosen = ["ga-l2stop[weight_decay=0.2]", "rconcat-l2stop", "arc-l2stop"]
    jobs = plan(AGENTS[:1], "study", range(3), updates=1400)
    jobs += plan(["rconcat", "arc"], "study", range(5), updates=1400)
    jobs += plan(AGENTS, "study", range(3)) + plan(AGENTS, "study", SEEDS, updates=5600)
    jobs += plan(chosen[:2], "study", range(3), updates=5600)
    jobs += plan(chosen[2:], "study", range(5), updates=5600) + plan(chosen, "study", SEEDS)
    jobs += plan(["arc-l2stop"], "study", range(3), stop_weight=20.0, direction_weight=0.6)
    for stop, direction in [(2.0, 0.6), (2.0, 0.8), (5.0, 0.6), (20.0, 0.8)]:
        jobs += plan(["arc-l2stop"], "study", SEEDS, stop_weight=stop, direction_weight=direction)
    return jobs + plan(["ga"], "study", SEEDS)


def room_pilots() -> list[Job]:
    lengths = [*product(["press-lstm-tf", "press-lstm"], [1000, 2000, 4000])]
    lengths += product(["press-lstm-sf"], [2000, 4000, 8000])
    jobs = [x for name, n in lengths for x in plan([name], "study", SEEDS, updates=n, **ROOMS)]
    return jobs + plan(["press-lstm"], "study", SEEDS, updates=4000, dropout=0.5, **ROOMS)


def record() -> None:
    rows = []
    for run in get_runs(street_pilots() + room_pilots()):
        config, streets = run.config, run.config.setting == "streets"
        agent = config.agent.upper() if streets else label(run.name)
        if config.head == "l2stop":
            agent += f" + L2STOP, λ = {config.stop_weight:g}, γ = {config.direction_weight:g}"
        if streets and config.weight_decay != SIZES["study"]["weight_decay"]:
            agent += f", weight decay {config.weight_decay:g}"
        if not streets:
            agent += f", dropout {config.dropout:g}"
        scores = run.scores("dev" if streets else "val_unseen")[HEADLINE[config.setting]]
        about = {"task": config.setting, "agent": agent, "updates": config.updates}
        found = {"score": round(scores.mean(), 2), "learned": not collapse(run)}
        rows.append(about | {"seed": config.seed} | found)
    text = pd.DataFrame(rows).to_csv(index=False, lineterminator="\n")
    write_atomically(shipped("results") / FILE, text.encode())


def table(task: str) -> pd.DataFrame:
    """For each agent and number of updates, the mean held-out score and the seeds' range."""

    def cell(scores: pd.Series) -> str:
        return f"{scores.mean():.1f} ({scores.min():.1f} to {scores.max():.1f})"

    runs = pd.read_csv(shipped("results") / FILE)
    cells = runs[runs.task == task].groupby(["agent", "updates"]).score.agg(cell)
    wide = cells.unstack(fill_value="")
    return wide.rename(columns="{:,} updates".format).reset_index()


if __name__ == "__main__":
    record()
