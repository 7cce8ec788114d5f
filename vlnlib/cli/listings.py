"""The commands that list what there is: `experiments` and `results`."""

import argparse
import json
import sys
from statistics import mean, median
from typing import TYPE_CHECKING, Any

from vlnlib.cli.options import PROFILES, add_command, print_rows
from vlnlib.errors import VLNError

if TYPE_CHECKING:
    from vlnlib.records import Run

TOPICS = {  # by the package that declares an experiment
    "vlnlib.recipes": "The papers",
    "vlnlib.extras.templates": "Generated routes",
    "vlnlib.extras.rivals": "The speaker, and PRESS's rivals",
    "vlnlib.extras.scout": "Scout",
    "vlnlib.scenes": "Drawn worlds",
}


def declare(commands: Any) -> None:
    def common(sub: argparse.ArgumentParser) -> None:
        sub.add_argument("--profile", choices=PROFILES, default="study", help="default: study")
        sub.add_argument("--json", action="store_true")

    sub = add_command(commands, "experiments", experiments, "list the experiments, or show one")
    sub.add_argument("name", nargs="?", metavar="EXPERIMENT", help="show its settings and cost")
    common(sub)

    sub = add_command(commands, "results", results, "list the recorded runs' scores")
    sub.add_argument("names", nargs="*", metavar="EXPERIMENT", help="show every score of its runs")
    sub.add_argument("--all", action="store_true", help="also runs of earlier methods and settings")
    common(sub)


def experiments(options: argparse.Namespace) -> None:
    from vlnlib.training.declarations import EXPERIMENTS

    if options.name:
        return _show_experiment(options)
    rows = []
    for name in EXPERIMENTS:
        topic = TOPICS.get(EXPERIMENTS.homes.get(name, ""), "Your own")
        one = EXPERIMENTS[name]
        rows.append({"topic": f"{topic}: {one.setting}", "name": name, "label": one.label})
    topics = list(dict.fromkeys(row["topic"] for row in rows))
    rows.sort(key=lambda row: topics.index(row["topic"]))
    if options.json:
        return print(json.dumps(rows, indent=1))
    for topic in topics:
        lines = (f"  {row['name']:<28} {row['label']}" for row in rows if row["topic"] == topic)
        print(topic, *lines, "", sep="\n")


def _show_experiment(options: argparse.Namespace) -> None:
    from vlnlib.study import label, plan
    from vlnlib.study.stores import find

    jobs = plan([options.name], options.profile)
    name, config = jobs[0].experiment, jobs[0].config
    read = config.reads() - {"seed"}
    settings = {k: x for k, x in (config.defaults | dict(config)).items() if k in read}
    seconds = [run.record["cost"]["seconds"] for run in map(find, jobs) if run]
    minutes = round(median(seconds) / 60, 1) if seconds else None
    if options.json:
        about = {"name": name, "label": label(name), "profile": options.profile, "seeds": len(jobs)}
        return print(json.dumps(about | {"minutes": minutes, "settings": settings}, indent=1))
    cost = f"A recorded run took about {minutes} min." if seconds else "No run is recorded."
    print(f"{name}: {label(name)}. Under {options.profile} it has {len(jobs)} seeds. {cost}")
    print(*(f"  {k} = {x!r}" for k, x in sorted(settings.items())), sep="\n")


def results(options: argparse.Namespace) -> None:
    from vlnlib.edits import edited_since
    from vlnlib.registry import unknown
    from vlnlib.study import pick
    from vlnlib.study.keys import is_current
    from vlnlib.study.stores import every_run
    from vlnlib.training.declarations import EXPERIMENTS

    runs = every_run(options.profile)
    if options.names:
        for name in options.names:
            if not pick(runs, name):
                if name.partition("[")[0] not in EXPERIMENTS:
                    raise unknown("experiment", name, list(EXPERIMENTS))
                raise VLNError(f"{name} has no {options.profile} run")
        runs = pick(runs, *options.names)
    shown = [run for run in runs if options.all or is_current(run)]
    rows = [row for run in shown for row in run.rows()]
    if options.json:
        print(json.dumps(rows, indent=1))
    elif not shown:
        print(f"No {options.profile} runs are recorded.")
    elif options.names:
        print_rows(rows)
    else:
        _print_summary(shown)
    if remark := edited_since(run for run in shown if run.origin == "published"):
        print(f"The published runs stand, but {remark}.", file=sys.stderr)
    if len(shown) < len(runs):
        print(
            f"{len(runs) - len(shown)} more runs are of other code or settings, or need your "
            "--plug file; --all lists them.",
            file=sys.stderr,
        )


def _print_summary(runs: "list[Run]") -> None:
    """A line for each experiment: its headline score on the reported split."""
    import pandas as pd

    from vlnlib.datasets import DATASETS

    scores: dict[tuple[str, ...], list[float]] = {}
    for run in runs:
        # A stored run's data set may not be declared now. Its own walks come before any oracle's.
        split = run.reported if run.config.dataset in DATASETS else run.splits[-1]
        row = next(row for row in run.rows() if row["split"] == split)
        metric = "TC" if "TC" in row else "SPL"
        # Outdated runs of one name may have had different settings, and are not pooled.
        made = json.dumps(
            [run.config.departures() | {"seed": 0}, run.record["inputs"]], sort_keys=True
        )
        key = (run.experiment, row["dataset"], split, metric, run.origin, made)
        scores.setdefault(key, []).append(row[metric])
    lines = [[*key[:-1], len(own), mean(own)] for key, own in scores.items()]
    columns = ["experiment", "dataset", "split", "score", "origin", "seeds", "mean"]
    print(pd.DataFrame(lines, columns=columns).to_string(index=False, float_format="{:.1f}".format))
